"""Which way each defined variable moves when one feature rises, as far as the signs in its formula show.

Correct rounding is monotone, so what holds of each step over the reals holds in floats too. The functions that
libraries round in their own ways need not be monotone in the last digit, and so nothing is said of them.
"""

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.model.definitions import Definitions
from xlogic.model.space import Space
from xlogic.problem import intervals as code
from xlogic.problem.intervals import HIGH, LOW, MISSING, enclose_each
from xlogic.problem.tape import ANYTHING, Tape, hulls

UNKNOWN = np.nan  # A way is 1 if a value never falls, -1 if it never rises, and 0 if it stays.


def drifts(definitions: Definitions, space: Space, feature: int) -> dict[int, int]:
    """The way of each defined variable that is known to move only one way, between points where it is not missing."""
    tape, given = Tape(definitions, len(space)), hulls(space, space.open)
    given[definitions.variables], given[feature, MISSING] = ANYTHING, 0.0
    enclose_each(tape.steps, intervals := tape.intervals(given[None]))
    ways = (np.arange(len(tape.unknown)) == feature).astype(float)
    for step in tape.steps:
        ways[step[code.RESULT]] = _way(step, ways, intervals[0])
    return {v: int(ways[v]) for v in definitions.variables if abs(ways[v]) == 1}


def _way(step: Ints, ways: Floats, intervals: Floats) -> float:
    operation, _, first, second, third, _ = step.tolist()
    x, y = ways[first], ways[second]
    if x == y == ways[third] == 0:
        return 0.0
    match operation:
        case code.COPY | code.ROOT | code.FLOAT32:
            return x
        case code.NEGATE:
            return -x
        case code.ADD | code.LEAST | code.GREATEST:
            return _joined(x, y)
        case code.SUBTRACT:
            return _joined(x, -y)
        case code.ABS | code.SQUARE:
            return _times(x, intervals[first])
        case code.MULTIPLY:
            return _joined(_times(x, intervals[second]), _times(y, intervals[first]))
        case code.DIVIDE if not np.isnan(_times(1.0, intervals[second])):
            return _joined(_times(x, intervals[second]), _times(-y, intervals[first]))
        case code.IF if x == 0:
            return _joined(y, ways[third])
    return UNKNOWN


def _times(way: float, factor: Floats) -> float:
    """The way of a product with a factor in an interval. A zero counts with its sign, as it does in a division."""
    low, high = np.copysign(1.0, factor[[LOW, HIGH]])
    return 0.0 if way == 0 else way * low if low == high else UNKNOWN


def _joined(one: float, other: float) -> float:
    return one if other in (0, one) else other if one == 0 else UNKNOWN
