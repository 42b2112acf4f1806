"""Definitions as a flat list of steps on numbered slots, which is how interval arithmetic runs them.

The first slots are a problem's own variables. Those after them hold constants and intermediate results.
"""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.formulas import Apply, Formula, Name, Number
from xlogic.model.definitions import Definition, Definitions
from xlogic.model.space import Space
from xlogic.problem.intervals import (
    COPY,
    HIGH,
    LARGEST,
    LESS,
    LOG,
    LOW,
    MISSING,
    NAMES,
    NOT,
    OPERATION,
    RESULT,
    TINY,
    enclose_each,
)

ANYTHING = -np.inf, np.inf, 1.0
NO_NUMBER = np.inf, -np.inf
MOST_SIGNED = 6  # The signs of this many sources are told apart, in up to 3 ** 6 cases.


class Tape:
    """The steps of some definitions. Equal parts of their formulas share a slot.

    If an operand is itself defined, by a formula that is left out, `defined` lists that one too.
    """

    def __init__(self, definitions: Sequence[Definition], variables: int, defined: Sequence[Definition] = ()) -> None:
        self.defined, self.variables = defined or definitions, variables
        self._intervals: list[tuple[float, float, float]] = [ANYTHING] * variables
        self._steps: list[tuple[int, ...]] = []
        self._slots: dict[object, int] = {}
        for definition in definitions:
            self._slot(definition.formula, definition.operands, definition.variable)
        self.steps: Ints = np.array(self._steps, np.int64).reshape(-1, 6)
        self.unknown: Floats = np.array(self._intervals)  # The intervals before anything is known.
        self.computed: Bools = np.isin(np.arange(len(self.unknown)), self.steps[:, RESULT])
        operations = self.steps[:, OPERATION]
        self.tests: Ints = self.steps[(operations >= LESS) & (operations <= NOT), RESULT]
        self.is_exact = not (operations >= LOG).any()

    def _slot(self, formula: Formula, operands: Mapping[str, int], result: int | None = None) -> int:
        """The slot of a formula's value. That is `result`, if one is given."""
        if isinstance(formula, Apply):
            key = self._step(formula, operands)
            if key not in self._slots:
                self._slots[key] = slot = self._new(ANYTHING) if result is None else result
                self._steps.append((key[0], slot, *key[1:]))
            slot = self._slots[key]
        elif isinstance(formula, Number):
            slot = self._constant(formula.value)
        else:
            assert isinstance(formula, Name)
            slot = operands[formula.name]
        if result is None or result == slot:
            return slot
        self._steps.append((COPY, result, slot, self._constant(0.0), self._constant(0.0), 0))
        return result

    def _step(self, formula: Apply, operands: Mapping[str, int]) -> tuple[int, ...]:
        name, parts = simplest(formula)
        slots = [self._slot(part, operands) for part in (*parts, *[Number(0.0)] * (3 - len(parts)))]
        return NAMES.index(name.removesuffix("_32")), *slots, int(name not in NAMES)

    def _constant(self, value: float) -> int:
        if (key := float(value).hex()) not in self._slots:
            self._slots[key] = self._new((value, value, 0.0) if value == value else (*NO_NUMBER, 1.0))
        return self._slots[key]

    def _new(self, interval: tuple[float, float, float]) -> int:
        self._intervals.append(interval)
        return len(self._intervals) - 1

    def intervals(self, given: Floats) -> Floats:
        """The intervals of all slots, given those of the variables. There may be many sets of them.

        A defined variable's zero may have either sign, and its range holds infinity if it has no other bound.
        """
        intervals = np.empty((*given.shape[:-2], *self.unknown.shape))
        intervals[..., self.variables :, :], intervals[..., : self.variables, :] = (
            self.unknown[self.variables :],
            given + 0.0,
        )
        for definition in self.defined:
            own = intervals[..., definition.variable, :]
            own[..., LOW] = np.where(own[..., LOW] == 0, -0.0, own[..., LOW])
            if definition.may_be_infinite:
                own[..., LOW] = np.where(own[..., LOW] == -LARGEST, -np.inf, own[..., LOW])
                own[..., HIGH] = np.where(own[..., HIGH] == LARGEST, np.inf, own[..., HIGH])
        return intervals

    def enclosed(self, given: Floats) -> Floats:
        """For each of many sets of the variables' intervals, the same with the defined ones cut down to their formulas.

        A set has a row for each variable: its least value, its greatest, and 1 if it may be missing.
        """
        enclose_each(self.steps, intervals := self.intervals(given))
        return intervals[:, : self.variables]

    def at(self, point: Floats) -> Floats:
        """About the value of each slot at a point, or 0 where a formula has no finite one."""
        intervals = self.unknown.copy()
        given = np.flatnonzero(~self.computed[: self.variables])
        intervals[given, LOW], intervals[given, HIGH], intervals[given, MISSING] = point[given], point[given], 0.0
        enclose_each(self.steps, intervals[None])
        return np.where(abs(intervals[:, LOW]) < LARGEST, intervals[:, LOW], 0.0)


def simplest(formula: Apply) -> tuple[str, tuple[Formula, ...]]:
    """Its operation and operands. Intervals forget that two operands are the same, so such steps get their own."""
    operation, operands = formula.operation, formula.operands
    if (operation == "*" and operands[0] == operands[1]) or (operation == "**" and operands[1] == Number(2.0)):
        return "square", operands[:1]
    return ("present", operands[:1]) if operation == "==" and operands[0] == operands[1] else (operation, operands)


def hulls(space: Space, box: Bools) -> Floats:
    """Each variable's interval in a box."""
    starts, numbers = space.grid.starts, box & ~space.grid.missing
    lows = np.minimum.reduceat(np.where(numbers, space.low, np.inf), starts[:-1])
    highs = np.maximum.reduceat(np.where(numbers, space.high, -np.inf), starts[:-1])
    return np.column_stack([lows, highs, box[starts[1:] - 1]])


def cells_meeting(space: Space, intervals: Floats) -> Bools:
    """The cells that share a value with their variable's interval. An infinity lies in the outermost cell."""
    low, high, missing = intervals[space.grid.owners].T
    is_met = (low <= high) & (np.minimum(low, LARGEST) <= space.high) & (space.low <= np.maximum(high, -LARGEST))
    return np.where(space.grid.missing, missing > 0, is_met)


def finite_ranges(definitions: Definitions, variables: Sequence[int], space: Space) -> Floats:
    """For each of some defined variables, bounds on the finite values that its formula can give it."""
    whole, tape = hulls(space, space.open), Tape(definitions, len(space))
    whole[definitions.variables] = ANYTHING
    found = tape.enclosed(whole[None])[0, variables, :MISSING]
    for place in np.flatnonzero(np.isinf(found).any(axis=1)).tolist():
        is_source = definitions.ancestors(np.arange(len(space)) == variables[place]) & ~tape.computed[: len(space)]
        low, high, _ = tape.enclosed(_by_sign(whole, is_source, space))[:, variables[place]].T
        has_finite = (low < np.inf) & (high > -np.inf)
        found[place] = low[has_finite].min(initial=np.inf), high[has_finite].max(initial=-np.inf)
    return found


def _by_sign(whole: Floats, is_source: Bools, space: Space) -> Floats:
    """The intervals, divided by the signs of some sources. A whole denominator that is not 0 is at least 1 in size."""
    signed = np.flatnonzero(is_source & (whole[:, LOW] <= 0) & (whole[:, HIGH] >= 0))
    if not 0 < len(signed) <= MOST_SIGNED:
        return whole[None]
    least = space.rounded(signed, np.full(len(signed), TINY), 1)
    sides = ([(whole[v, LOW], -t), (0.0, 0.0), (t, whole[v, HIGH])] for v, t in zip(signed, least, strict=True))
    cases = list(product(*([(low, high) for low, high in some if low <= high] for some in sides)))
    parts = np.repeat(whole[None], len(cases), axis=0)
    parts[:, signed, :MISSING] = cases
    return parts


def limited_variables(definitions: Definitions, space: Space) -> list[int]:
    """The defined variables that may not take every value which their formulas might give."""
    whole, allowed = hulls(space, space.open), space.open | (space.low > space.high)
    given = whole.copy()
    given[definitions.variables] = ANYTHING
    tape = Tape(definitions, len(space))
    reached, taken = tape.enclosed(given[None])[0], tape.intervals(whole)[: len(space)]
    is_limited = (reached[:, LOW] < taken[:, LOW]) | (reached[:, HIGH] > taken[:, HIGH])
    is_limited |= space.grid.holding(cells_meeting(space, reached) & ~allowed)
    return [v for v in definitions.variables if is_limited[v]]
