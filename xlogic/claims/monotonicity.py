"""The claim that moving one feature in one direction never loses a class."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import combinations
from typing import Any

import numpy as np

from xlogic.arrays import Floats
from xlogic.claims.fairness import NO_CELLS
from xlogic.claims.names import class_named
from xlogic.claims.rows import lifelike_pair, located
from xlogic.claims.whole import among, conjuncts, witness
from xlogic.clock import Deadline, Unsettled
from xlogic.errors import QueryError
from xlogic.model.classifier import UNSURE
from xlogic.model.problem import Comparison, Problem, Sum
from xlogic.model.rules import ON
from xlogic.model.twins import Copy, twin_domain, twin_problem
from xlogic.queries.case import Case, place_of
from xlogic.queries.moves import ranks_of
from xlogic.results.grounds import Uncertifiable
from xlogic.results.properties import Monotonicity

SIGNS = {"up": 1, "down": -1}
LEAST_MOVE = 1e-6  # Of a sloped number's range. Rounding can outweigh a smaller one beside the hyperplane.


def monotonicity(
    whole: Case, deadline: Deadline, name: str, direction: str, target: Any, where: str | None
) -> Monotonicity:
    labels = whole.reference.labels
    if direction not in list(SIGNS):
        raise QueryError(f"the direction is {direction!r}; choose 'up' or 'down'")
    if target is None and len(labels) != 2:
        raise QueryError(f"the model has {len(labels)} classes; give the target that must not be lost")
    label, case = 1 if target is None else class_named(whole, target), among(whole, conjuncts(where))
    scope, move = case.scope, _Move(case, place_of(name, case.scope.layout.names, "feature"), SIGNS[direction])
    differing = np.array([move.v])

    def loses(first: Floats, second: Floats) -> bool:
        is_lost = case.class_of(first) == label and case.class_of(second) not in (label, UNSURE)
        return is_lost and move.leads(first, second)

    holds, vacuous = None, False
    pair: tuple[Floats, ...] = ()
    with suppress(Unsettled):
        pairs = move.required(*twin_domain(scope, differing, NO_CELLS), within=True)
        # A column that the model does not read can move, though its values are not kept.
        vacuous = witness(case, scope.anything() if scope.layout.features[move.v].unread else pairs, deadline) is None
        problem, twin = twin_problem(scope, label, differing, NO_CELLS)
        is_read = not vacuous and scope.leaving(label).reads[move.v]
        if not is_read or (found := witness(case, move.required(problem, twin), deadline)) is None:
            holds = None if vacuous else True
        elif loses(found[twin.variables], found):
            holds, pair = False, lifelike_pair(case, found[twin.variables], found, differing, loses)
    grounds = () if holds is None else (Uncertifiable("a certificate cannot state monotonicity"),)
    predictions = tuple(labels[case.class_of(point)] for point in pair)
    verdict = (*case.answered(holds is not None), holds, grounds, pair, predictions)
    step = 0.0 if scope.space.unit[move.v] else move.step
    return Monotonicity(*verdict, name, direction, labels[label], where, step, vacuous)


class _Move:
    """One feature going one way: to a later cell or, if its value matters within a cell, by at least `step`."""

    def __init__(self, case: Case, v: int, sign: int) -> None:
        self.space, self.v, self.sign, self.ranks = case.scope.space, v, sign, sign * ranks_of(case, v)
        is_sloped = case.scope.classifier.sloped[v] and self.space.ordered[v]
        self.step = float(self.space.unit[v] or LEAST_MOVE * case.reference.spreads[v]) if is_sloped else 0.0

    def leads(self, first: Floats, second: Floats) -> bool:
        if self.step:
            return bool(self.sign * (second[self.v] - first[self.v]) > 0)
        pair = np.array([first[: self.v + 1], second[: self.v + 1]])
        before, after = self.ranks[located(self.space, pair)[:, self.v] - self.space.grid.starts[self.v]]
        return bool(before < after)

    def required(self, problem: Problem, twin: Copy, within: bool = False) -> Problem:
        """The same problem, where the point lies beyond its twin; with `within`, perhaps in the same cell."""
        before, cells = int(twin.variables[self.v]), self.space.grid.cells(self.v)
        is_wide = (self.space.low[cells] < self.space.high[cells]) & bool(within or self.step)
        ordered = [
            {before: cell, self.v: (self.ranks > rank) | cell & is_wide}
            for cell, rank in zip(np.eye(len(self.ranks), dtype=bool), self.ranks, strict=True)
        ]
        problem = problem.obeying([box for box in ordered if box[self.v].any()])
        if not self.step:
            return problem
        switch, terms = len(problem.space), ((self.v, Fraction(self.sign)), (before, Fraction(-self.sign)))
        problem = problem.in_larger(problem.space.with_switches(1)).obeying([{switch: ON}])
        apart = Comparison(switch, terms, -Fraction(self.step), False, (2.0**-52,) * 2)
        ways = tuple((*way, *_cancelled(way)) for way in problem.ways)
        return replace(problem, comparisons=(*problem.comparisons, apart), ways=ways)


def _cancelled(way: tuple[Sum, ...]) -> Iterator[Sum]:
    """Each lead added to its twin's opposite, so that only the move is left. Without it, a proof tries every level."""
    for a, b in combinations([total for total in way if not total.implied and not len(total.trees)], 2):
        first, second = (np.array([total.offsets, total.slopes]) for total in (a, b))
        if a.constant == -b.constant and ((first == 0) | (second == 0) | (first == -second)).all():  # So it is exact.
            offsets, slopes = first + second
            yield Sum(0.0, a.trees, a.weights, a.margin + b.margin, False, offsets, slopes)
