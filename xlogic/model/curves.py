"""Monotone curves of a score, such as the probability that a calibrator makes of it.

A curve is a chain of *links*, each monotone and each with a bound on the library's rounding. Bounds on a score are
carried through them as in interval arithmetic:

>>> curve = Curve((Logistic(1.0, 0.0), Line(100.0)))
>>> curve.bounds(np.array(0.0), np.array(np.inf))
(np.float64(50.0), np.float64(100.0))
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats

FAR = 1e100  # It stands for an infinite score. Every link is flat long before, and no product with it overflows.
# A staircase has this many steps of equal height. The search reads them at each node, and points that are within one
# step of a tie must be judged one by one.
STEPS = 1024
HALVINGS = 64  # They take the stretch in which a curve moves down to neighbouring floats.
SATURATED = 40.0  # Beyond this, the logistic function is within 1e-17 of 0 or 1.


class Line(NamedTuple):
    """slope * x + intercept."""

    slope: float
    intercept: float = 0.0
    error: float = 0.0  # In every link, this is the most by which the library's result can differ from the true one.

    def of(self, x: Floats) -> Floats:
        return self.slope * x + self.intercept


class Logistic(NamedTuple):
    """1 / (1 + exp(-(slope * x + intercept)))."""

    slope: float
    intercept: float
    error: float = 0.0

    def of(self, x: Floats) -> Floats:
        return 1 / (1 + np.exp(np.minimum(-(self.slope * x + self.intercept), 700.0)))


class Logit(NamedTuple):
    """log(x / (1 - x)), where x is first clipped to two bounds that lie between 0 and 1."""

    low: float
    high: float
    error: float = 0.0

    @property
    def slope(self) -> float:
        """Only its sign is read."""
        return 1.0

    def of(self, x: Floats) -> Floats:
        clipped = np.clip(x, self.low, self.high)
        return np.log(clipped / (1 - clipped))


class Polyline(NamedTuple):
    """Straight lines through points that never fall. It is level before the first point and after the last."""

    xs: Floats
    ys: Floats
    error: float = 0.0

    @property
    def slope(self) -> float:
        """Only its sign is read."""
        return 1.0

    def of(self, x: Floats) -> Floats:
        return np.interp(x, self.xs, self.ys)


Link = Line | Logistic | Logit | Polyline


@dataclass(frozen=True, eq=False)
class Curve:
    """Links, of which the first takes the score."""

    links: tuple[Link, ...] = ()

    def then(self, *links: Link) -> "Curve":
        return Curve((*self.links, *links))

    def bounds(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The least and the most that the library can make of scores between these."""
        for link in self.links:
            low, high = (low, high) if link.slope >= 0 else (high, low)
            low, high = link.of(low) - link.error, link.of(high) + link.error
        return low, high

    @property
    def direction(self) -> int:
        """1 if it never falls, and otherwise -1."""
        return (-1) ** sum(link.slope < 0 for link in self.links)

    @cached_property
    def line(self) -> Line | None:
        """The whole curve as one line, if it is straight."""
        whole = Line(1.0)
        for link in self.links:
            if not isinstance(link, Line):
                return None
            error = abs(link.slope) * whole.error + link.error
            whole = Line(link.slope * whole.slope, link.slope * whole.intercept + link.intercept, error)
        return whole

    @cached_property
    def knots(self) -> Floats:
        """Scores at equal rises of the curve, and at both ends of each level stretch, so that its bound is tight."""
        low, high = self.bounds(np.array(-FAR), np.array(FAR))
        levels = np.linspace(low, high, STEPS + 1)[1:-1]
        wanted = [(levels, 1)]
        for place, link in enumerate(self.links):
            if isinstance(link, Polyline):
                heights = np.unique(link.ys)
                lows, highs = Curve(self.links[place + 1 :]).bounds(heights - link.error, heights + link.error)
                wanted += [(lows, 0), (highs, 1)]
        return np.unique(np.concatenate([self._reaching(*some) for some in wanted]))

    def _reaching(self, levels: Floats, end: int) -> Floats:
        """The outermost scores at which the upper bound (end 1) is at most each level, or the lower (0) at least."""
        ends = self._moving_range()[:: self.direction * (1 if end else -1)]
        inside, outside = (np.full(len(levels), score) for score in ends)
        for _ in range(HALVINGS):
            middle = (inside + outside) / 2
            bound = self.bounds(middle, middle)[end]
            holds = bound <= levels if end else bound >= levels
            inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
        return inside

    def _moving_range(self) -> Floats:
        """Two scores beyond which the first link that is not straight hardly moves."""
        place = next(place for place, link in enumerate(self.links) if not isinstance(link, Line))
        link, line = self.links[place], Curve(self.links[:place]).line
        assert line is not None
        if isinstance(link, Polyline):
            ends = link.xs[[0, -1]] + [-1.0, 1.0]
        elif isinstance(link, Logit):
            ends = np.array([-1.0, 2.0])
        else:
            ends = (np.array([-SATURATED, SATURATED]) - link.intercept) / (link.slope or 1.0)
        return np.sort((ends - line.intercept) / (line.slope or 1.0))

    @cached_property
    def signed(self) -> dict[int, "RisingCurve"]:
        """The curve (1) and its negative (-1)."""
        return {sign: RisingCurve(self, sign) for sign in (1, -1)}


@dataclass(frozen=True, eq=False)
class RisingCurve:
    """`sign * curve`, as a function of `direction * score`, so that it never falls."""

    curve: Curve
    sign: int

    @property
    def direction(self) -> int:
        return self.sign * self.curve.direction

    def bounds(self, arguments: Floats) -> tuple[Floats, Floats]:
        scores = self.direction * arguments
        low, high = self.curve.bounds(scores, scores)
        return (low, high) if self.sign > 0 else (-high, -low)

    @cached_property
    def staircase(self) -> tuple[Floats, Floats, Floats]:
        """For each step between two knots: where it starts, and the least and the most that the curve is on it."""
        edges = np.concatenate([[-FAR], (self.direction * self.curve.knots)[:: self.direction], [FAR]])
        lows, highs = self.bounds(edges)
        return edges[:-1], lows[:-1], highs[1:]
