"""Time limits. Running out raises, so that it can never pass for a proof."""

from dataclasses import dataclass
from numbers import Real
from time import monotonic
from typing import Any

from xlogic.errors import QueryError


class Unsettled(Exception):
    """There is neither a witness nor a proof that none exists."""


class OutOfTime(Unsettled):
    """The deadline passed first."""


class _Clock:
    """The monotonic clock, less the time spent compiling. A kernel that few queries need is compiled by the first."""

    stopped = 0.0

    def now(self) -> float:
        return monotonic() - self.stopped


CLOCK = _Clock()


@dataclass(frozen=True, slots=True)
class Deadline:
    """A moment on the clock.

    How a query divides its time never affects what it proves. It decides how good an unproved answer is, and which of
    several equally good witnesses a hard query shows.
    """

    end: float

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(CLOCK.now() + seconds)

    @property
    def remaining(self) -> float:
        return max(0.0, self.end - CLOCK.now())

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline, after this fraction of the remaining time."""
        return Deadline.after(self.remaining * fraction)

    def turn(self, waiting: int, patience: float = 1.0) -> "Deadline":
        """The deadline of the first of several tasks, which may take `patience` times an equal part of the time."""
        return self.share(min(1.0, patience / waiting))

    def check(self) -> None:
        if CLOCK.now() >= self.end:
            raise OutOfTime


NEVER = Deadline(float("inf"))


def seconds_of(time_limit: Any, argument: str = "time_limit") -> float:
    if not isinstance(time_limit, Real) or not float(time_limit) >= 0:
        raise QueryError(f"{argument} is {time_limit!r}; it must be a number of seconds, at least 0")
    return float(time_limit)
