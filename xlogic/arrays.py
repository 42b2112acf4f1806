"""Array types, and the few operations on arrays that every layer needs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Array = NDArray[Any]


def same(values: Floats, others: Floats) -> Bools:
    """Equality, under which two missing values are equal."""
    return (values == others) | np.isnan(values) & np.isnan(others)


def starts_of(sizes: ArrayLike) -> Ints:
    """Where each of several consecutive parts starts, followed by their common end."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def owners_of(starts: Ints) -> Ints:
    """For each item, the part that holds it."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def ranges(firsts: Ints, ends: Ints) -> Ints:
    """All of `range(first, end)` for each pair, joined."""
    starts = starts_of(ends - firsts)
    return np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], ends - firsts)


def below(values: ArrayLike) -> Floats:
    """The next float64 down, which turns `x < t` into `x <= below(t)`."""
    return np.nextafter(np.asarray(values, np.float64), -np.inf)


def above(values: ArrayLike) -> Floats:
    """The next float64 up."""
    return np.nextafter(np.asarray(values, np.float64), np.inf)
