"""What every engine offers: find a witness in a box, and walk a box to its limit.

An engine has only to list `candidates`. Replaying them and rejecting those that rounding undoes are the same
for all, as is closing in on a least cost (`descent`).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, starts_of
from xlogic.clock import Deadline, Unsettled
from xlogic.model.problem import Cost, Problem

UNDECIDED, TAKEN, REFUSED = range(3)  # The fate of a step of a walk.


class TooClose(Unsettled):
    """The only candidates lie where the library's answer depends on more than the row."""


class Witness(NamedTuple):
    values: Floats


class Refuted(NamedTuple):
    core: Bools | None  # If known: the variables whose limits in the box were enough to refute it.


@dataclass
class Limit:
    """What a candidate may cost. The budget may be lowered between candidates."""

    cost: Cost | None = None
    budget: float = np.inf


class Steps:
    """Sets of variables, in the order in which to try them."""

    def __init__(self, sets: Sequence[Sequence[int]]) -> None:
        self.starts = starts_of(list(map(len, sets)))
        self.variables = np.array([variable for some in sets for variable in some], np.int64)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, place: int) -> Ints:
        return self.variables[self.starts[place] : self.starts[place + 1]]


class Walk:
    """A box on its way to a goal, a step at a time, for as long as its answer stays the same.

    A refuted box widens; a box with a witness narrows. A step sets its variables as they are in the goal.
    """

    def __init__(self, box: Bools, goal: Bools, steps: Steps, evidence: Witness | Refuted) -> None:
        self.box, self.goal, self.steps, self.evidence = box.copy(), goal, steps, evidence
        self.fates = np.zeros(len(steps), np.int64)

    @property
    def is_settled(self) -> bool:
        return np.count_nonzero(self.fates) == len(self.fates)


class Engine(ABC):
    name: str

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.core: Bools | None = None

    @abstractmethod
    def candidates(self, box: Bools, limit: Limit, deadline: Deadline) -> Iterator[Floats]:
        """Points that may be witnesses. Asking again at the same budget rejects the last one's leaves.

        Ends, perhaps leaving a `core`, when no other witness is within the budget.
        """

    def witnesses(self, box: Bools, limit: Limit, deadline: Deadline) -> Iterator[Floats]:
        doubted = False
        for values in self.candidates(box, limit, deadline):
            verdict = self.problem.verdict(values)
            doubted |= verdict is None
            if verdict:
                yield values
        if doubted:
            raise TooClose

    def find(self, box: Bools, deadline: Deadline, limit: Limit | None = None) -> Witness | Refuted:
        """Raises Unsettled rather than guess."""
        values = next(self.witnesses(box, limit or Limit(), deadline), None)
        return Refuted(self.core) if values is None else Witness(values)

    def walk(self, walk: Walk, deadline: Deadline) -> None:
        """Try each step once. That is enough: a step refused now would be refused after any others too."""
        self.sweep(walk, deadline)
        for patience in 0.25, 1.0:  # At first, no one step may use up the time of all the others.
            for place in () if walk.is_settled else np.flatnonzero(walk.fates == UNDECIDED):
                with suppress(Unsettled):
                    self._try_step(walk, place, deadline.share(patience))

    def _try_step(self, walk: Walk, place: int, deadline: Deadline) -> None:
        space, variables = self.problem.space, walk.steps[place]
        box = np.where(np.isin(space.grid.owners, variables), walk.goal, walk.box)
        match walk.evidence:
            case Witness(values) if box[space.locate(values)].all():
                answer = walk.evidence
            case Refuted(core) if core is not None and not core[variables].any():
                answer = walk.evidence
            case _:
                answer = self.find(box, deadline)
        walk.fates[place] = TAKEN if type(answer) is type(walk.evidence) else REFUSED
        if walk.fates[place] == TAKEN:
            walk.box, walk.evidence = box, answer

    def sweep(self, walk: Walk, deadline: Deadline) -> None:  # noqa: B027
        """Settle whichever steps of a walk this engine has a shortcut for."""

    def next_budget(self, lower: float, just_below: float) -> float:
        """What to ask for after a witness."""
        return (lower + just_below) / 2
