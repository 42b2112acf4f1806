"""The claim that two models give every row the same class."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.binding.joining import Joint
from xlogic.claims.origins import Points
from xlogic.claims.rows import lifelike
from xlogic.claims.undecided import first_found
from xlogic.clock import Deadline
from xlogic.model.decision import UNSURE
from xlogic.model.paired import Paired
from xlogic.problem.problem import Problem
from xlogic.problem.two_models import TwoModels
from xlogic.queries.context import QueryContext
from xlogic.queries.readable import nearest
from xlogic.solvers.oracle import Sat, TooClose

MOST_DOUBTS = 300  # After one row that cannot be replayed no proof is possible, and only so many more are tried.


class Difference:
    """The rows of a context to which two models give different classes."""

    def __init__(self, context: QueryContext, joint: Joint) -> None:
        assert isinstance(context.model.classifier, Paired)
        self.context, self.joint, self.paired, self._doubts = context, joint, context.model.classifier, 0

    def classes(self, rows: Floats) -> Ints:
        """A line for each model. Within rounding of a tie only the model itself can say, and so it is asked."""
        classes = self.paired.classes(rows)
        for k, (part, layout) in enumerate(zip(self.joint.parts, self.joint.layouts, strict=True)):
            if (unsure := classes[k] == UNSURE).any():
                own = [part.reference.labels.index(label) for label in part.source.predict(layout.frame(rows[unsure]))]
                classes[k, unsure] = np.argsort(self.paired.places)[own] if k else own
        return classes

    def differs(self, rows: Floats) -> Bools:
        return np.not_equal(*self.classes(rows)) if len(rows) else np.zeros(0, bool)

    def is_beyond_rounding(self, row: Floats) -> bool:
        """For a row that differs: whether the two scores are further apart than rounding can put them."""
        problem, values = self._problem(int(self.classes(row[None])[0, 0]), True), self.context.model.completed(row)
        return any(all(problem.value_of(one, values) >= -one.margin for one in sums) for sums in problem.disjuncts)

    def any_row(self, beyond_rounding: bool, deadline: Deadline) -> Points:
        """One such row, or none if that is proved. Raises Unsettled."""
        labels = range(len(self.paired.places))
        return first_found([partial(self._row_of, label, beyond_rounding) for label in labels], deadline)

    def _row_of(self, label: int, beyond_rounding: bool, deadline: Deadline) -> Points:
        deadline.check()
        problem = self._problem(label, beyond_rounding)
        # A leaf that the constraints rule out could hide that all the others cancel.
        box = problem.constraints.supporting(problem.space.open, problem.space.grid)
        oracle = replace(self.context, options=replace(self.context.options, whole_domain=True)).open(problem)
        if not isinstance(answer := oracle.solve(box, deadline), Sat):
            return ()
        if not self.differs((row := nearest(self.context, answer.values))[None])[0]:
            raise TooClose
        return (lifelike(self.context, row, lambda one: self._stays(one, beyond_rounding)),)

    def _stays(self, row: Floats, beyond_rounding: bool) -> bool:
        """Whether a variant of a counterexample is surely one too. Moving it must not leave it differing by a hair."""
        first, second = self.paired.classes(row[None])[:, 0]
        return UNSURE != first != second != UNSURE and (not beyond_rounding or self.is_beyond_rounding(row))

    @cached_property
    def _problems(self) -> tuple[TwoModels, dict[tuple[int, bool], Problem]]:
        return TwoModels(self.context.model), {}

    def _problem(self, label: int, beyond_rounding: bool) -> Problem:
        two, known = self._problems
        if (label, beyond_rounding) not in known:
            known[label, beyond_rounding] = two.differing(label, beyond_rounding, self._judge)
        return known[label, beyond_rounding]

    def _judge(self, point: Floats) -> bool | None:
        row = nearest(self.context, point)[None]
        if UNSURE not in (classes := self.paired.classes(row)):
            return bool(classes[0, 0] != classes[1, 0])
        if (doubts := self._doubts) > MOST_DOUBTS:
            raise TooClose
        self._doubts = doubts + 1
        return True if self.differs(row)[0] else None


def same_form(one: Any, other: Any) -> bool:
    """Whether two classifiers hold the same numbers in the same places."""
    mine, theirs = list(_arrays(one)), list(_arrays(other))
    return len(mine) == len(theirs) and all(map(_same_array, mine, theirs))


def _same_array(one: np.ndarray, other: np.ndarray) -> bool:
    return one.dtype == other.dtype and one.shape == other.shape and one.tobytes() == other.tobytes()


def _arrays(form: Any) -> Iterator[np.ndarray]:
    if is_dataclass(form):
        form = [getattr(form, field.name) for field in fields(form)]
    if isinstance(form, list | tuple):
        yield from (array for part in form for array in _arrays(part))
    elif isinstance(form, np.ndarray | np.number | int | float):
        yield np.asarray(form)
