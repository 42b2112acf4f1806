"""The best score in any range of cells, in constant time: a sparse table whose row 0 holds the scores."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from xlogic.arrays import Array, Floats
from xlogic.compiled import step


@step
def larger(a: float, b: float) -> float:
    """`max` without its care for NaN, so that it is one instruction."""
    return a if a > b else b


@step
def copy(source: Array, target: Array) -> None:
    """Slice assignment takes long to compile, and may allocate."""
    for place in range(len(source)):
        target[place] = source[place]


@step
def clear(values: Array) -> None:
    for place in range(len(values)):
        values[place] = 0


@step
def index_scores(table: Floats, count: int) -> None:
    level, width = 0, 1
    while 2 * width <= count:
        left, right, best = table[level], table[level, width:], table[level + 1]
        for cell in range(count - 2 * width + 1):
            best[cell] = larger(left[cell], right[cell])
        level, width = level + 1, 2 * width


@step
def best_between(table: Floats, first: int, end: int) -> float:
    level = np.uint32(63 - leading_zeros(np.int64(end - first)))  # type: ignore[call-arg]
    return larger(table[level, np.uint32(first)], table[level, np.uint32(end - (1 << level))])
