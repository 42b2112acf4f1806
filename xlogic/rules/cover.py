"""Few rules for many rows: greedy set cover, over candidates that are grown only from rows not yet covered."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
from tqdm import tqdm

from xlogic.arrays import Bools, Floats, Ints
from xlogic.claims.rows import in_domain
from xlogic.clock import Deadline
from xlogic.model.decision import UNSURE
from xlogic.queries.conditions import short
from xlogic.queries.context import QueryContext
from xlogic.rules.growing import grown
from xlogic.rules.rule import Rule, meeting

MOST_SEEDS = 8  # Each candidate costs many oracle calls, so at most this many are grown before a choice.
MOST_WANTED = 4000  # A candidate grows towards a sample of this many rows, so large data does not slow it.
STEPS = 48  # A number whose value matters is cut at so many quantiles, so that a cell holds about 2% of the rows.


@dataclass(eq=False)
class Candidate:
    """A rule that may be chosen, with the positions of the rows that it covers."""

    rule: Rule
    rows: Ints


class Cover:
    """`rows` lie in the domain. `seconds` is for each candidate, within the deadline for all."""

    def __init__(self, whole: QueryContext, rows: Floats, seconds: float, deadline: Deadline) -> None:
        model, self.random = whole.model.classifier, np.random.default_rng(0)
        self.whole, self.rows, self.seconds, self.deadline = with_steps(whole, rows), rows, seconds, deadline
        self.classes = model.classify(rows)
        scores = model.scores(completed := model.completed(rows), model.grid.locate(completed))[0]
        self.leads = pd.Series(model.rule.closest_call(scores)).rank(pct=True)
        self.ranks = pd.DataFrame(rows).rank(pct=True).fillna(-1).to_numpy()
        self.ordered = whole.model.point.read(whole.space.ordered)
        influence = whole.model.point.read(whole.oracle.problem.influence(whole.values))
        self.weights = influence / (influence.sum() or 1)

    def choices(self, wanted: int) -> Iterator[Candidate]:
        """Each time the candidate that adds most rows, until that many are covered or no more can be."""
        left, pool, gain, leads = self.classes != UNSURE, list[tuple[Ints, Candidate]](), len(self.rows), self.leads
        fresh = left.copy()
        while wanted > 0 and left.any() and self.deadline.remaining:
            patience = self.deadline.share(0.02)  # A set may need many rules, so one choice must not take long.
            # Candidates are worth their cost while a rule adds many rows.
            for turn in range(int(np.clip(np.sqrt(gain) / 2, 1, MOST_SEEDS))):
                if len(seeds := np.flatnonzero(left & fresh)) and (patience.remaining or not turn):
                    # A row that the model is sure of has room round it.
                    seed = leads[self.random.choice(seeds, 1 if turn % 2 else 4)].idxmax()
                    candidate, fresh[seed] = self._grown(seed, left), False
                    pool.append((candidate.rows, candidate))
            pool = [(new, candidate) for rows, candidate in pool if len(new := rows[left[rows]])]
            new, best = max(pool, key=lambda entry: _merit(*entry))
            left[new], gain, wanted = False, len(new), wanted - len(new)
            yield best

    def _grown(self, seed: int, left: Bools) -> Candidate:
        others = np.flatnonzero(left & (self.classes == self.classes[seed]))
        others = self.random.choice(others, min(len(others), MOST_WANTED), replace=False)
        apart, ordered = abs(self.ranks[others] - self.ranks[seed]), self.ordered
        distances = np.where(ordered, 2 * apart, apart > 0) @ self.weights - self.leads.to_numpy()[others] / 2
        wanted = self.rows[others[np.argsort(distances, kind="stable")]]
        rule = grown(self.whole, self.rows[seed], int(self.classes[seed]), wanted, self.seconds, self.deadline)
        return Candidate(rule, np.flatnonzero(meeting(rule.conditions, self.whole.layout, self.rows)))


def _merit(new: Ints, candidate: Candidate) -> tuple[int, ...]:
    return len(new), -len(candidate.rule.conditions), len(candidate.rows)


def with_steps(whole: QueryContext, rows: Floats) -> QueryContext:
    """Rules often end at these cuts, so they are short numbers."""
    steps = {}
    by_value = np.union1d(np.flatnonzero(whole.model.classifier.sloped), whole.layout.definitions.tied).astype(int)
    for v in by_value[by_value < rows.shape[1]].tolist():
        if len(values := rows[~np.isnan(rows[:, v]), v]):
            cuts = np.unique(np.quantile(values, np.linspace(0, 1, STEPS), method="lower"))
            steps[v] = np.array([short(cut, gap / 2, True) for cut, gap in zip(cuts, np.diff(cuts), strict=False)])
    return whole.finer(steps) if steps else whole


def pruned(chosen: list[Candidate], count: int, wanted: int) -> list[Rule]:
    """Without the rules that later ones have made needless, and each adding at least as many rows as the next."""
    times = np.bincount(np.concatenate([np.zeros(0, int), *(one.rows for one in chosen)]), minlength=count)
    kept = []
    for candidate in sorted(chosen, key=lambda one: (times[one.rows] == 1).sum()):
        if (times[candidate.rows] == 1).sum() <= max(np.count_nonzero(times) - wanted, 0):
            times[candidate.rows] -= 1
        else:
            kept.append((candidate.rows, candidate))
    rules, left = [], np.ones(count, bool)
    while kept:
        new, best = max(kept, key=lambda entry: _merit(*entry))
        left[new] = False
        kept = [(rows[left[rows]], candidate) for rows, candidate in kept if candidate is not best]
        rules.append(best.rule)
    return rules


def covering(
    whole: QueryContext, rows: Floats, share: float, most: int | None, seconds: float, deadline: Deadline
) -> list[Rule]:
    """Rules that cover this share of the rows, or as much of it as the budgets and the domain allow."""
    wanted, inside = int(np.ceil(round(share * len(rows), 6))), rows[in_domain(whole.model, rows)]
    if not len(inside):
        return []
    choices = islice(Cover(whole, inside, seconds, deadline).choices(wanted), most)
    return pruned(list(tqdm(choices, unit=" rules", delay=2, disable=None, leave=False)), len(inside), wanted)
