"""The C library's functions, as the boosters call them. numpy's own differ in the last bit."""

import math

import numpy as np

from xlogic.arrays import Array
from xlogic.compiled import compiled


@compiled
def exp(values: Array) -> Array:
    """Of a 1-D array, in its own precision."""
    powers = np.empty_like(values)
    for place in range(len(values)):
        powers[place] = math.exp(values[place])
    return powers


@compiled
def log(value: np.float32) -> float:
    return math.log(value)


@compiled
def logit(probability: np.float32) -> float:
    return -math.log(np.float32(1) / probability - np.float32(1))
