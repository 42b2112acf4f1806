"""The claim that moving one feature in one direction never loses a class."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xlogic.arrays import Floats
from xlogic.claims.names import class_named
from xlogic.claims.rows import lifelike_pair
from xlogic.claims.verdict import Finding
from xlogic.claims.whole import among, conjuncts, witness
from xlogic.clock import Deadline, Unsettled
from xlogic.errors import QueryError
from xlogic.model.decision import UNSURE
from xlogic.problem.builder import Inequality, ProblemBuilder
from xlogic.problem.problem import Problem
from xlogic.problem.variables import Point
from xlogic.queries.context import QueryContext, place_of
from xlogic.queries.moves import ranks_of
from xlogic.results import Monotonicity
from xlogic.results.obligations import IsMonotone

SIGNS = {"up": 1, "down": -1}
LEAST_MOVE = 1e-6  # Beside the hyperplane, rounding can outweigh a move by a smaller share of a number's range.


def monotonicity(
    whole: QueryContext, deadline: Deadline, name: str, direction: str, target: Any, where: str | None
) -> Monotonicity:
    labels = whole.labels
    if direction not in list(SIGNS):
        raise QueryError(f"the direction is {direction!r}; choose 'up' or 'down'")
    if target is None and len(labels) != 2:
        raise QueryError(f"the model has {len(labels)} classes; give the target that must not be lost")
    label, context = 1 if target is None else class_named(whole, target), among(whole, conjuncts(where))
    model, move = context.model, _Move(context, place_of(name, context.layout.names, "feature"), SIGNS[direction])
    differing = np.array([move.v])

    def loses(first: Floats, second: Floats) -> bool:
        is_lost = context.class_of(first) == label and context.class_of(second) not in (label, UNSURE)
        return is_lost and move.leads(first, second)

    holds, vacuous = None, False
    pair: tuple[Floats, ...] = ()
    with suppress(Unsettled):
        # A column that the model does not read can move, though its values are not kept.
        pairs = model.any_class() if model.layout.features[move.v].unread else move.problem(None)[0]
        vacuous = witness(context, pairs, deadline) is None
        problem, twin = move.problem(label)
        is_read = not vacuous and model.not_class(label).reads[move.v]
        if not is_read or (found := witness(context, problem, deadline)) is None:
            holds = None if vacuous else True
        elif loses(before := twin.read(found), after := model.point.read(found)):
            holds, pair = False, lifelike_pair(context, before, after, differing, loses)
    finding = Finding() if holds is None else Finding(holds, (IsMonotone(model, move.v, move.sign, label, pair),), pair)
    step = 0.0 if model.space.unit[move.v] else move.step
    verdict = partial(Monotonicity, *finding.about(context), finding.predictions(context))
    return verdict(vacuous=vacuous, feature=name, direction=direction, target=labels[label], where=where, step=step)


class _Move:
    """One feature's move: to a later cell or, if its value matters within a cell, by at least `step`."""

    def __init__(self, context: QueryContext, v: int, sign: int) -> None:
        self.model, self.space, self.v, self.sign = context.model, context.space, v, sign
        self.ranks = sign * ranks_of(context, v)
        is_sloped = context.model.classifier.sloped[v] and self.space.ordered[v]
        self.step = float(self.space.unit[v] or LEAST_MOVE * context.reference.spreads[v]) if is_sloped else 0.0

    def leads(self, first: Floats, second: Floats) -> bool:
        if self.step:
            return bool(self.sign * (second[self.v] - first[self.v]) > 0)
        cells = np.array([self.space.locate(row)[self.v] for row in (first, second)])
        before, after = self.ranks[cells - self.space.grid.starts[self.v]]
        return bool(before < after)

    def problem(self, label: int | None) -> tuple[Problem, Point]:
        """The points that lie beyond a twin, and lose this class of the twin's.

        With no class, one cell may hold both.
        """
        p, model, cells = ProblemBuilder(self.model), self.model, self.space.grid.cells(self.v)
        after, before = p.first, p.point(same_as=p.first, except_for=[self.v])
        before = replace(before, order=(self.ranks, self.sign))
        if label is not None:
            p.require(model.differs(after, label), model.predicts(before, label))
        is_wide = (self.space.low[cells] < self.space.high[cells]) & bool(label is None or self.step)
        each = zip(np.eye(len(self.ranks), dtype=bool), self.ranks, strict=True)
        later = [(cell, (self.ranks > rank) | cell & is_wide) for cell, rank in each]
        p.require([{before[self.v]: cell, after[self.v]: beyond} for cell, beyond in later if beyond.any()])
        if self.step:
            p.require(Inequality({after[self.v]: self.sign, before[self.v]: -self.sign}, self.step))
        return p.problem, before
