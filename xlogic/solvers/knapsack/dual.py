"""The bound on one node, which is a list of *pieces*: for each variable, the stretches of its cells that are left.

For any multiplier m >= 0,

    m * need + sum_v min over x_v of (cost_v(x_v) - m * gain_v(x_v))

is a lower bound, and each minimum has a closed form in each piece. The best m is found by chords: given a minimiser
that falls short and one that suffices, m is set to the slope between them. If those two differ only in real numbers on
one line, a point between them attains the bound.
"""

from typing import Any

import numpy as np

from xlogic.arrays import Array, Bools
from xlogic.compiled import compiled, inlined

# A piece takes the values from `low` to `high`, in steps of `unit` if that is positive.
_NUMBERS = "low high unit offset slope fee rate origin"
PIECE = np.dtype([("variable", "i8"), ("cell", "i8"), *((name, "f8") for name in _NUMBERS.split())])
CHOICE = np.dtype([("piece", "i8"), ("value", "f8"), ("gain", "f8"), ("cost", "f8"), ("score", "f8")])
SHORT, ENOUGH, FOUND = range(3)  # The rows of a table of choices, which has a column for each variable.
GAP = 1e-9  # A node is closed once its bound is within this share of the best cost, which is well within PRECISION.
MOST_CHORDS = 60  # On a quadratic cost each chord halves the bracket, so this reaches the precision of a float.


@compiled
def bounded(pieces: Array, need: float, squared: bool, upper: float, choices: Array, kept: Bools) -> float:
    """The bound, which is infinite if no point has that much gain.

    It fills in the minimisers on either side of the need, a point between them that meets it, and the pieces that a
    point cheaper than `upper` may lie in.
    """
    short, enough, trial = choices[SHORT], choices[ENOUGH], choices[FOUND]
    most_gain, dearest = _minimise(pieces, np.inf, squared, enough)
    if most_gain < need:
        return np.inf
    gain, cost = _minimise(pieces, 0.0, squared, short)
    bound, best_multiplier = cost, 0.0
    for _ in range(MOST_CHORDS * (gain < need)):
        multiplier = max(dearest - cost, 0.0) / (most_gain - gain)
        new_gain, new_cost = _minimise(pieces, multiplier, squared, trial)
        if new_cost + multiplier * (need - new_gain) > bound:
            bound, best_multiplier = new_cost + multiplier * (need - new_gain), multiplier
        if bound >= (cost + multiplier * (need - gain)) * (1 - GAP / 10):
            break
        _copy(trial, short if new_gain < need else enough)
        if new_gain < need:
            gain, cost = new_gain, new_cost
        else:
            most_gain, dearest = new_gain, new_cost
    _minimise(pieces, best_multiplier, squared, trial)
    for p in range(len(pieces)):  # This is reduced-cost fixing.
        _, own_gain, own_cost = _best_in(pieces[p], best_multiplier, squared)
        kept[p] = bound + own_cost - best_multiplier * own_gain - trial[pieces[p].variable].score <= upper * (1 + GAP)
    _copy(short, trial)
    _fill_up(pieces, need - gain, squared, enough, trial)
    return bound


@inlined
def _minimise(pieces: Array, multiplier: float, squared: bool, choices: Array) -> tuple[float, float]:
    """Choose the point that minimises cost - multiplier * gain, and return its gain and cost.

    At an infinite multiplier it is that of the most gain. A variable with no piece gains minus infinity.
    """
    for choice in choices:
        choice.score, choice.gain, choice.cost = np.inf, -np.inf, 0.0
    for p in range(len(pieces)):
        value, gain, cost = _best_in(pieces[p], multiplier, squared)
        choice, score = choices[pieces[p].variable], -gain if multiplier == np.inf else cost - multiplier * gain
        if score < choice.score:
            choice.piece, choice.value, choice.gain, choice.cost, choice.score = p, value, gain, cost, score
    gain = cost = 0.0
    for choice in choices:
        gain, cost = gain + choice.gain, cost + choice.cost
    return gain, cost


@inlined
def _best_in(piece: Any, multiplier: float, squared: bool) -> tuple[float, float, float]:
    pull, wanted = multiplier * piece.slope if piece.slope else 0.0, piece.origin
    if squared and pull:
        wanted += pull / (2 * piece.rate**2)
        if piece.unit and piece.low < wanted < piece.high:
            wanted = piece.low + piece.unit * np.floor((wanted - piece.low) / piece.unit + 0.5)
    elif abs(pull) > piece.rate:
        wanted = pull * np.inf
    return _at(piece, wanted, squared)


@inlined
def _at(piece: Any, wanted: float, squared: bool) -> tuple[float, float, float]:
    """The piece's nearest value to this one, with its gain and its cost."""
    value = piece.low if wanted < piece.low else piece.high if wanted > piece.high else wanted
    cost = piece.fee + piece.rate * abs(value - piece.origin)
    return value, piece.offset + piece.slope * value, cost * cost if squared else cost


@inlined
def _fill_up(pieces: Array, lacking: float, squared: bool, enough: Array, choices: Array) -> None:
    """Move one variable after another to its choice in `enough`, and the last only as far as it must."""
    for v in range(len(choices)):
        choice, piece, value = choices[v], pieces[enough[v].piece], enough[v].value
        if lacking > 0 and enough[v].gain > choice.gain:
            if piece.slope and (enough[v].gain - choice.gain) > lacking:
                back = (enough[v].gain - choice.gain - lacking) / abs(piece.slope)
                least = (choice.gain + lacking - piece.offset) / piece.slope
                value = value - np.sign(piece.slope) * piece.unit * np.floor(back / piece.unit) if piece.unit else least
            lacking += choice.gain
            choice.piece, (choice.value, choice.gain, choice.cost) = enough[v].piece, _at(piece, value, squared)
            lacking = min(lacking - choice.gain, 0.0) if value != enough[v].value else lacking - choice.gain


@inlined
def _copy(source: Array, target: Array) -> None:
    for v in range(len(source)):
        target[v] = source[v]
