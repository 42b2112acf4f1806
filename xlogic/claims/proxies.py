"""Proxies: features that reveal a protected column, and that the model's decisions also turn on.

How well a feature reveals a group is the AUC of a table of frequencies. Each row is scored by the table of the other
folds, so no row is used to predict itself.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from xlogic.arrays import Array, Floats, Ints
from xlogic.claims.affected import Affected
from xlogic.claims.group_rates import require_share
from xlogic.claims.names import protected_columns
from xlogic.claims.population import FEWEST_ROWS, Groups, Population
from xlogic.clock import Deadline, Unsettled
from xlogic.errors import QueryError
from xlogic.queries.context import QueryContext
from xlogic.queries.domain_rows import in_domain
from xlogic.results.groups import Proxies, title

FOLDS = 5
MOST_ROWS = 5_000  # Of one group. This many put an AUC within about 0.01, and a share within 0.015.
BINS = 12  # A number is cut into this many ranges, so that a pair's table has rows in most of its cells.
PRIOR_ROWS = 2.0  # A cell's frequency starts from this many rows at the group's overall share.
PAIR_GAIN = 0.1  # A pair is listed only if its AUC is this far above that of each part. Most pairs gain a little.
MOST_PAIRED = 60  # Only so many of the strongest are paired, which makes 1,770 pairs.
NORMAL_95 = 1.96


class Reveal(NamedTuple):
    """How well some features reveal the group that they reveal best."""

    auc: float
    low: float
    high: float
    group: int


class Sample(NamedTuple):
    """Rows in a random order that is always the same, and the group of each."""

    rows: Floats
    groups: Groups

    @property
    def folds(self) -> Ints:
        """Each group is spread evenly over the folds."""
        return np.argsort(np.argsort(self.groups.codes, kind="stable")) % FOLDS


def proxies(
    context: QueryContext,
    deadline: Deadline,
    population: Population,
    protected: Iterable[str] | None,
    max_auc: float | None,
) -> Proxies:
    require_share("max_auc", max_auc)
    names = protected_columns(context, protected)
    (groups := population.groups(names)).require_two(names)
    sample, candidates = _sample(context.reference.rows, groups), _candidates(context, names)
    cells = {name: _cells(context, sample.rows, features) for name, features in candidates.items()}
    found: dict[tuple[str, ...], Reveal] = {(name,): _revealed(own, sample) for name, own in cells.items()}
    is_searched = False
    with suppress(Unsettled):
        found.update(_telling_pairs(cells, found.copy(), sample, deadline.share(0.3)))
        is_searched = True
    order = sorted(found, key=lambda names: -found[names].auc)
    strongest = [v for names in order for name in names for v in candidates[name]]
    together = _together(sample, list(dict.fromkeys(strongest))[:MOST_PAIRED]) if deadline.remaining else np.nan
    flips = [_flips(context, sample, np.unique([v for n in own for v in candidates[n]]), deadline) for own in order]

    table = pd.DataFrame(
        [found[names] for names in order], pd.Index(list(map(title, order)), name=context.subject.level)
    )
    table["group"] = [title(sample.groups.names[k]) for k in table["group"]]
    table[[f"flips: {title(name)}" for name in sample.groups.names]] = flips
    holds = None if max_auc is None else False if table["auc"].max() > max_auc else is_searched or None
    is_complete = is_searched and not np.isnan([together, *np.ravel(flips)]).any()
    measured = partial(Proxies, *context.answered(is_complete), names, holds, groups.too_small, table)
    return measured(together=together, rows=len(sample.rows), max_auc=max_auc)


def _sample(rows: Floats, groups: Groups) -> Sample:
    order, large = np.random.default_rng(0).permutation(len(rows)), np.flatnonzero(groups.sizes >= FEWEST_ROWS)
    members = [order[groups.codes[order] == group][:MOST_ROWS] for group in large]
    codes = np.repeat(np.arange(len(large)), list(map(len, members)))
    return Sample(rows[np.concatenate(members)], Groups(codes, [groups.names[group] for group in large]))


def _candidates(context: QueryContext, protected: tuple[str, ...]) -> dict[str, list[int]]:
    """The level's groups, without the protected columns themselves and without what the model does not read."""
    kept = {v for v, name in enumerate(context.layout.names) if name not in {*protected, *context.layout.unread}}
    groups = zip(context.level.names, context.level.members, strict=True)
    if not (found := {name: some for name, members in groups if (some := [v for v in members if v in kept])}):
        raise QueryError("the model reads nothing but the protected columns, so nothing can be a proxy for them")
    return found


def _cells(context: QueryContext, rows: Floats, features: list[int]) -> Ints:
    """Each row's cell in the table of some features. A missing value has a cell of its own."""
    cells = np.zeros(len(rows), np.int64)
    for v in features:
        column = rows[:, v]
        distinct = np.unique(column[~np.isnan(column)])
        if context.layout.features[v].levels is None and len(distinct) > BINS:
            distinct = np.nanquantile(column, np.linspace(0, 1, BINS + 1)[1:], method="lower")
        cells = _paired(cells, np.searchsorted(distinct, column))
    return cells


def _paired(first: Ints, second: Ints) -> Ints:
    return pd.factorize(first * (second.max() + 1) + second)[0]


def _revealed(cells: Ints, sample: Sample) -> Reveal:
    codes, sizes = sample.groups.codes, sample.groups.sizes
    shape = FOLDS, cells.max() + 1, len(sizes)
    held_out = np.bincount(np.ravel_multi_index((sample.folds, cells, codes), shape), minlength=np.prod(shape))
    held_out = held_out.reshape(shape)
    learnt = held_out.sum(axis=0) - held_out
    scores = (learnt + PRIOR_ROWS * sizes / sizes.sum()) / (learnt.sum(axis=2, keepdims=True) + PRIOR_ROWS)
    others = held_out.sum(axis=2, keepdims=True) - held_out
    aucs = [
        np.mean([_auc(scores[k, :, group], held_out[k, :, group], others[k, :, group]) for k in range(FOLDS)])
        for group in range(len(sizes))
    ]
    # Of two groups each is revealed exactly as well as the other, and the first is named.
    group = int(np.argmax(np.round(aucs, 9)))
    error = _standard_error(auc := float(aucs[group]), sizes[group], sizes.sum() - sizes[group])
    return Reveal(auc, max(auc - NORMAL_95 * error, 0.0), min(auc + NORMAL_95 * error, 1.0), group)


def _auc(scores: Floats, members: Array, others: Array) -> float:
    """The chance that a member scores above another row, with ties as half. Each score stands for so many of both."""
    ranks = np.unique(scores, return_inverse=True)[1]
    own, rest = np.bincount(ranks, members), np.bincount(ranks, others)
    return float(own @ (np.cumsum(rest) - rest / 2) / (own.sum() * rest.sum()))


def _standard_error(auc: float, members: int, others: int) -> float:
    """Hanley and McNeil's approximation."""
    both_members, both_others = auc / (2 - auc) - auc**2, 2 * auc**2 / (1 + auc) - auc**2
    variance = (auc * (1 - auc) + (members - 1) * both_members + (others - 1) * both_others) / (members * others)
    return float(np.sqrt(max(variance, 0.0)))


def _telling_pairs(
    cells: dict[str, Ints], alone: dict[tuple[str, ...], Reveal], sample: Sample, deadline: Deadline
) -> Iterator[tuple[tuple[str, ...], Reveal]]:
    """The pairs that reveal clearly more than either part does."""
    strongest = sorted(cells, key=lambda name: -alone[name,].auc)[:MOST_PAIRED]
    for first, second in combinations(strongest, 2):
        if (needed := max(alone[first,].auc, 0.5) + PAIR_GAIN) <= 1:
            deadline.check()
            if (pair := _revealed(_paired(cells[first], cells[second]), sample)).low >= needed:
                yield (first, second), pair


def _together(sample: Sample, features: list[int]) -> float:
    """Too many cells would be empty in one table of them all, so a small booster is fitted on half of the rows."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # Few commands need it, and it is slow to import.

    rows, codes, is_held = sample.rows[:, features], sample.groups.codes, np.arange(len(sample.rows)) % 2 == 0
    rows = np.where(np.isnan(rows[~is_held]).all(axis=0), 0.0, rows)
    booster = HistGradientBoostingClassifier(max_iter=30, learning_rate=0.2, min_samples_leaf=5, early_stopping=False)
    scores = booster.fit(rows[~is_held], codes[~is_held]).predict_proba(rows[is_held])
    members = [codes[is_held] == group for group in range(scores.shape[1])]
    return max(_auc(own, is_in, ~is_in) for own, is_in in zip(scores.T, members, strict=True))


def _flips(context: QueryContext, sample: Sample, features: Ints, deadline: Deadline) -> Floats:
    """For each group, the share of its rows that a change of these features alone can flip."""
    affected = Affected.among(context, sample.rows, features, deadline.share(0.5))  # The strongest come first.
    counted = sample.groups.among(in_domain(context.model, sample.rows))
    shares = counted.among(affected.flipped).sizes / np.maximum(counted.sizes, 1)
    return shares if affected.is_complete else np.full(len(shares), np.nan)
