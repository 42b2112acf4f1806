"""Range maximum queries in constant time, by a sparse table: row k holds the maximum of each 2**k cells in a row."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from xlogic.arrays import Array, Floats
from xlogic.compiled import inlined


@inlined
def larger(a: float, b: float) -> float:
    """`max` without its care for NaN, so that it is one instruction."""
    return a if a > b else b


@inlined
def copy(source: Array, target: Array) -> None:
    """Slice assignment takes long to compile, and may allocate."""
    for place in range(len(source)):
        target[place] = source[place]


@inlined
def clear(values: Array) -> None:
    for place in range(len(values)):
        values[place] = 0


@inlined
def index_scores(table: Floats, count: int) -> None:
    """Fill the table from the `count` scores in its row 0."""
    level, width = 0, 1
    while 2 * width <= count:
        left, right, best = table[level], table[level, width:], table[level + 1]
        for cell in range(count - 2 * width + 1):
            best[cell] = larger(left[cell], right[cell])
        level, width = level + 1, 2 * width


@inlined
def best_between(table: Floats, first: int, end: int) -> float:
    level = np.uint32(63 - leading_zeros(np.int64(end - first)))  # type: ignore[call-arg]
    return larger(table[level, np.uint32(first)], table[level, np.uint32(end - (1 << level))])
