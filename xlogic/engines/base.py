"""What every engine offers: find a witness in a box, and walk a box to its limit.

An engine has only to list `candidates`. Replaying them and rejecting those that rounding undoes are the same
for all, as is closing in on a least cost (`descent`).
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.clock import Deadline, Unsettled
from xlogic.engines.walk import REFUSED, TAKEN, UNDECIDED, Guess, Obstacles, Refuted, Steps, Walk, Witness
from xlogic.model.problem import Cost, Problem


class TooClose(Unsettled):
    """The only candidates lie where the library's answer depends on more than the row."""


@dataclass
class Limit:
    """What a candidate may cost. The budget may be lowered between candidates."""

    cost: Cost | None = None
    budget: float = np.inf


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
        return self._judged((values, False) for values in self.candidates(box, limit, deadline))

    def _judged(self, candidates: Iterator[tuple[Floats, bool]]) -> Iterator[Floats]:
        """Each comes with whether it is sure to be a witness."""
        doubted = False
        for values, is_sure in candidates:
            verdict = is_sure or self.problem.verdict(values)
            doubted |= verdict is None
            if verdict:
                yield values
        if doubted:
            raise TooClose

    def find(self, box: Bools, deadline: Deadline, limit: Limit | None = None) -> Witness | Refuted:
        """Raises Unsettled rather than guess."""
        if limit and limit.cost and limit.budget < np.inf and (scout := self.scout(limit.cost)):
            with suppress(Unsettled):
                return scout.find(box, deadline, limit)
        values = next(self.witnesses(box, limit or Limit(), deadline), None)
        return Refuted(self.core) if values is None else Witness(values)

    def walk(self, walk: Walk, deadline: Deadline) -> None:
        """Try each step once. That is enough: a step refused now would be refused after any others too."""
        if not walk.keeps_order:
            self.sweep(walk, deadline)
        # At first, no one step may use up the time of all the others.
        for patience in () if walk.is_settled else (0.25, 1.0):
            for place in np.flatnonzero(walk.fates == UNDECIDED).tolist():
                if not deadline.remaining:
                    return
                with suppress(Unsettled):
                    self._try_step(walk, place, deadline.share(patience))

    def _try_step(self, walk: Walk, place: int, deadline: Deadline) -> None:
        space, variables = self.problem.space, walk.steps[walk.order[place]]
        box = np.where(walk.steps.of_cell == walk.order[place], walk.goal, walk.box)
        answer: Witness | Refuted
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

    def guess(
        self, steps: Steps, order: Ints, fixed: Ints, home: Ints, obstacles: Obstacles | None, deadline: Deadline
    ) -> Guess | None:
        """Try to settle at one go the walk that frees, in `order`, the steps that are `fixed` at the cells of `home`.

        If even the first box has a witness, try to give one that stays near home.
        """
        return None

    def scout(self, cost: Cost) -> "Engine | None":
        """An engine that settles small budgets sooner than this one, and soon gives up on others."""
        return None

    def head_start(self, box: Bools, cost: Cost, deadline: Deadline) -> tuple[float, Floats | None]:
        """A quick lower bound on the least cost, and perhaps a witness."""
        return 0.0, None

    def next_budget(self, lower: float, just_below: float) -> float:
        """What to ask for after a witness."""
        return (lower + just_below) / 2
