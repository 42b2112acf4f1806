"""Monotone functions of one number, replayed bit for bit: of a raw column, or of a model's sum."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import inf, nextafter
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array, Floats, below
from xlogic.importers.columns import Column
from xlogic.importers.floats import Function
from xlogic.importers.pmml.variables import Number, Spans
from xlogic.model.grid import LARGEST
from xlogic.pmml.expressions import RISING, Type

EPSILON = {"float": float(np.finfo(np.float32).eps)}
DOUBLE = float(np.finfo(np.float64).eps)
ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "lessThan": operator.lt,
    "lessOrEqual": operator.le,
    "greaterThan": operator.gt,
    "greaterOrEqual": operator.ge,
    "equal": operator.eq,
    "notEqual": operator.ne,
}
ARITHMETIC: dict[str, Callable[..., Any]] = {
    **RISING,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": np.divide,
    "pow": np.power,
    "abs": abs,
    "min": np.minimum,
    "max": np.maximum,
    "cast": np.asarray,
}


def computed(name: str, kind: Type, *arguments: Any) -> Any:
    """A function of numbers or arrays in double precision, then rounded to its type."""
    with np.errstate(all="ignore"):
        result = np.float64(ARITHMETIC[name](*map(np.float64, arguments)))
        return np.float64(np.float32(result)) if kind == "float" else result


class Step(NamedTuple):
    """A function that takes a value between some constant arguments."""

    name: str
    kind: Type
    before: tuple[float, ...]
    after: tuple[float, ...]

    def __call__(self, values: Array) -> Array:
        return computed(self.name, self.kind, *self.before, values, *self.after)


@dataclass(frozen=True)
class Monotone:
    """A function that never falls or, unless `rising`, never rises.

    If it has a `slope`, it is `slope * x + offset` to within `rounding * (abs(slope * x) + size)`.
    """

    steps: tuple[Function, ...] = ()
    rising: bool = True
    slope: float | None = 1.0
    offset: float = 0.0
    size: float = 0.0
    rounding: float = 0.0

    def __call__(self, values: Array) -> Floats:
        for step in self.steps:
            values = step(values)
        return values

    def then(
        self, name: str, kind: Type, before: tuple[float, ...], after: tuple[float, ...], rises: bool
    ) -> "Monotone":
        """This, and then a function that takes its value between some constant arguments."""
        step: Any = Step(name, kind, before, after)  # mypy does not see that a named tuple can be called.
        steps: tuple[Function, ...] = (*self.steps, step)
        rising = self.rising == rises
        constant = (*before, *after, 0.0)[0]
        lines = {"cast": (1.0, 0.0), "+": (1.0, constant), "*": (constant, 0.0)}
        lines |= {"-": (-1.0, constant)} if before else {"-": (1.0, -constant), "/": (1 / (constant or 1.0), 0.0)}
        if self.slope is None or name not in lines:
            return Monotone(steps, rising, None)
        factor, shift = lines[name]
        size, rounding = self.size * abs(factor) + abs(shift), self.rounding + EPSILON.get(kind, DOUBLE)
        return Monotone(steps, rising, self.slope * factor, self.offset * factor + shift, size, rounding)


@dataclass(eq=False)
class Curve:
    """A leaf that is a function of a raw number, which is monotone from `low` to `high`."""

    variable: Number
    function: Monotone = field(default_factory=Monotone)
    low: float = -LARGEST
    high: float = LARGEST
    _tabulated: dict[float, tuple[Floats, Floats]] = field(default_factory=dict, init=False)

    def __call__(self, values: Array) -> Floats:
        return self.function(np.clip(values, self.low, self.high))

    def tabulate(self, thresholds: Iterable[float]) -> None:
        """Cut the raw number wherever the curve passes one of the thresholds. That is far quicker for many at once."""
        if self.function.steps and (new := [one for one in thresholds if one not in self._tabulated]):
            bends = "" if self.function.slope else "a derived field"
            cuts = Column(0, float, apply=self, slope=None, raw=False, curved_by=bends).cuts(np.append(new, below(new)))
            self._tabulated |= dict.fromkeys(new, (np.append(-inf, cuts), self(np.append(cuts, LARGEST))))

    def where(self, order: str, threshold: float) -> Spans:
        """The raw numbers at which the curve compares so with a threshold."""
        if not self.function.steps:
            under = nextafter(threshold, -inf)
            edges = {"lessThan": (-inf, under), "lessOrEqual": (-inf, threshold), "greaterThan": (threshold,)}
            edges |= {"greaterOrEqual": (under,), "equal": (under, threshold), "notEqual": (-inf, under, threshold)}
            return Spans(edges[order])
        self.tabulate([threshold])
        bottoms, heights = self._tabulated[threshold]
        holds = ORDERS[order](heights, threshold)
        return Spans((-inf,) * bool(holds[0]) + tuple(bottoms[1:][holds[1:] != holds[:-1]].tolist()))
