"""Covers: proofs that every set of groups in question holds a known reason, or misses a known flip.

A set that does neither is *undecided*. It frees some group of each reason and fixes some group of each flip, so each of
those is a clause. The search is DPLL on the clauses, with a linear programme for a budget. Where it finds an undecided
set, the oracle gives one more reason or flip.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from xlogic.algorithms.deletion import AXp, CXp
from xlogic.algorithms.marco import Extractor
from xlogic.clock import Deadline
from xlogic.proofs.refusal import refuse

SCALE = 2**12  # The multipliers of a linear programme are rounded to whole multiples of one over this.
BUDGET = -1  # In a Farkas step it stands for the budget, and any other number for a place in `Extractor.found`.

Step = int | dict[int, int]  # A group to split on, or each inequality's multiplier.


class Goal(NamedTuple):
    """The sets in question: they leave some groups free, and the groups on the paid side weigh at most `budget`."""

    free: frozenset[int] = frozenset()
    unused: int | None = None  # No reason or flip that has this group may be used.
    weights: Sequence[int] = ()  # Without any, there is no budget.
    budget: int = 0
    pays_for_fixed: bool = False  # Otherwise it is the free groups that count.

    def allows(self, found: AXp | CXp) -> bool:
        return self.unused not in found.groups and not (self.pays_for_fixed and isinstance(found, AXp))


class Clause(NamedTuple):
    """Some groups of which an undecided set fixes one or, unless `fixes`, frees one."""

    place: int
    groups: frozenset[int]
    fixes: bool


class Remembering(Extractor):
    """An extractor that lists all that it has found."""

    found: list[AXp | CXp]

    def __init__(self, *arguments: object, **options: bool) -> None:
        super().__init__(*arguments, **options)  # type: ignore[arg-type]
        self.found = []

    def __call__(self, fixed: frozenset[int], deadline: Deadline) -> AXp | CXp:
        self.found.append(latest := super().__call__(fixed, deadline))
        return latest


def cover(goal: Goal, extract: Remembering, deadline: Deadline) -> Iterator[Step]:
    """The steps, depth first. The side that frees a group comes before the one that fixes it."""
    every, none = frozenset(range(len(extract.order))), frozenset[int]()
    pending: list[tuple[frozenset[int], frozenset[int], list[Clause], int]] = [(none, goal.free, [], 0)]
    while pending:
        deadline.check()
        fixed, free, clauses, known = pending.pop()
        new = enumerate(extract.found[known:], known)
        clauses = clauses + [Clause(k, one.groups, isinstance(one, CXp)) for k, one in new if goal.allows(one)]
        clauses, known = _unmet(clauses, fixed, free), len(extract.found)
        paid = [clause for clause in clauses if clause.fixes == goal.pays_for_fixed]
        shortest = min(clauses, key=lambda clause: len(clause.groups), default=None)
        if shortest and not shortest.groups:
            yield {shortest.place: 1}
        elif goal.weights and (step := _too_heavy(goal, paid, fixed if goal.pays_for_fixed else free)):
            yield step
        elif shortest and paid:
            counts = Counter(group for clause in clauses for group in clause.groups & shortest.groups)
            yield (group := max(sorted(counts), key=counts.__getitem__))
            pending += [(fixed | {group}, free, clauses, known), (fixed, free | {group}, clauses, known)]
        elif goal.allows(extract(fixed if goal.pays_for_fixed else every - free, deadline)):
            pending.append((fixed, free, clauses, known))
        else:
            refuse("a search for its proof has found an explanation that contradicts it")


def _unmet(clauses: list[Clause], fixed: frozenset[int], free: frozenset[int]) -> list[Clause]:
    """The clauses that are not yet met, each with the groups that could still meet it."""
    left = (clause for clause in clauses if clause.groups.isdisjoint(fixed if clause.fixes else free))
    return [Clause(place, groups - (free if fixes else fixed), fixes) for place, groups, fixes in left]


def _too_heavy(goal: Goal, clauses: list[Clause], bought: frozenset[int]) -> dict[int, int]:
    """Multipliers, if there are any, that show the clauses to cost more than is left: a fractional packing of them."""
    weights = goal.weights
    if (left := goal.budget - sum(weights[group] for group in bought)) < 0:
        return {BUDGET: 1}
    if not clauses or sum(min(weights[group] for group in clause.groups) for clause in clauses) <= left:
        return {}
    table = np.array([[group in clause.groups for clause in clauses] for group in range(len(weights))])
    best = linprog(-np.ones(len(clauses)), table, [weight / max(weights) for weight in weights])
    shares = [max(0, round(share * SCALE)) * max(weights) for share in best.x.tolist()]
    loads = (sum(share for share, has in zip(shares, row, strict=True) if has) for row in table.tolist())
    excess = sum(max(0, load - SCALE * weight) for load, weight in zip(loads, weights, strict=True))
    packing = {clause.place: share for clause, share in zip(clauses, shares, strict=True) if share}
    return packing | {BUDGET: SCALE} if sum(shares) - excess > SCALE * left else {}
