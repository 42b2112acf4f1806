"""The highest value of an objective, by a sequence of decision problems: does any witness exceed this level?

Each witness raises the level to just above its own value, after local search has improved it, and one refutation ends
the search. If that is not reached in time, bisection from above leaves a proved upper bound.
"""

from contextlib import suppress
from typing import NamedTuple, Protocol

from xlogic.arrays import Floats
from xlogic.clock import Deadline, Unsettled

CLOSING = 0.75  # The share of the time that goes to proving the optimum. The rest is for an upper bound, if needed.
STREAK = 3  # After so many witnesses in a row, a continuous objective is only creeping, and the level leaps.
MOST_BISECTIONS = 40
STEPS = 4  # A level that falls within rounding of the optimum cannot be settled, so a bound may lie so many steps up.


class Objective(Protocol):
    """A number that each witness has."""

    ceiling: float  # No witness exceeds it.
    is_continuous: bool

    def value(self, witness: Floats) -> float: ...

    def step(self, witness: Floats) -> float:
        """The least gain over a witness that is worth looking for."""

    def improved(self, witness: Floats, deadline: Deadline) -> Floats:
        """One that is at least as good."""

    def exceeding(self, level: float, deadline: Deadline, known: Floats) -> Floats | None:
        """A better witness than a known one, or None if it is proved that none exceeds the level. Raises Unsettled."""


class Maximum(NamedTuple):
    """The best witness that was found, and a proved bound on the value of any."""

    witness: Floats
    upper: float
    proved: bool


def maximum(objective: Objective, start: Floats, deadline: Deadline) -> Maximum:
    best, upper, streak = objective.improved(start, deadline), objective.ceiling, 0

    def ask(level: float, turn: Deadline) -> bool:
        nonlocal best, upper
        if (found := objective.exceeding(level, turn, best)) is None:
            upper = level
        else:
            best = objective.improved(found, deadline)
        return found is not None

    def is_within(steps: int) -> bool:
        return upper <= objective.value(best) + steps * objective.step(best)

    closing = deadline.share(CLOSING)
    with suppress(Unsettled):
        while not is_within(1):
            value = objective.value(best)
            leap = (upper - value) / 2 if objective.is_continuous and streak >= STREAK else 0.0
            streak = streak + 1 if ask(value + max(objective.step(best), leap), closing) else 0
    unsettled = objective.value(best)
    for _ in range(MOST_BISECTIONS):
        if is_within(STEPS) or not deadline.remaining:
            break
        try:
            ask(level := (max(unsettled, objective.value(best)) + upper) / 2, deadline.turn(3))
        except Unsettled:
            unsettled = level
    return Maximum(best, max(upper, objective.value(best)), is_within(STEPS))
