"""A shortcut for one sum over one hidden layer, with no budget: split only variables, under a far cheaper bound.

Over wide ranges the chords are loose whatever the multipliers, so a proof takes many splits, and most of its nodes
need no linear programme. The bound here is that of `dual_bound`. A unit with a positive weight has its chord's slope
for a multiplier. Any other starts with its parent's, which a few subgradient steps improve. The parts of the node that
this does not refute are handed back: those that hold a likely witness, and those that have become very small.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.clock import Deadline
from xlogic.compiled import apart, compiled, inlined
from xlogic.solvers.relu.forms import Forms
from xlogic.solvers.relu.nodes import Node, Variables
from xlogic.solvers.simplex import add_multiple

DONE, PAUSED, FOUND, STUCK, OPEN = range(5)
UNDECIDED = -1  # In place of a variable's piece.
QUOTA = 5_000  # Boxes between two looks at the clock, which take some 20 ms.
HALVINGS = 6  # On average for each number. A box that is still open after that is left to the linear programme.
STEPS = 3  # Subgradient steps for one box. With more, fewer boxes take as long.
OVERSHOOT = 1.5  # Each step goes this many times as far as would refute the box if nothing else changed.


class Pieces(NamedTuple):
    """Each variable's values in a node, as a range on each of its lines."""

    starts: Ints
    lines: Ints
    low: Floats
    high: Floats
    least: Floats  # (variables, forms): the least that a variable adds to each form.
    spreads: Floats  # How much more than that it can add.
    steepness: Floats  # (pieces, forms): the absolute slopes.
    unit: Floats  # For each variable, 1 if it is a whole number and otherwise 0.


class Boxes(NamedTuple):
    """A stack of boxes. In each, a variable is undecided, or else has a range within one piece."""

    size: Ints  # Its one entry is the height of the stack.
    depths: Ints  # The halvings that each box has left.
    pieces: Ints
    low: Floats
    high: Floats
    centres: Floats  # Each form with the decided variables at their midpoints, and without the others.
    lower: Floats
    upper: Floats
    multipliers: Floats


class Best(NamedTuple):
    """The point of a box that attains its bound, and room for the work on it."""

    pieces: Ints
    values: Floats
    slopes: Floats  # The bound's slope along each decided variable.
    forms: Floats
    work: Floats


def suits(forms: Forms) -> bool:
    return len(forms.constants) == forms.units + 1 == forms.units + forms.sums and not forms.weights[:-1].any()


def sifted(
    forms: Forms, variables: Variables, node: Node, multipliers: Floats, clear: float, deadline: Deadline
) -> Iterator[Node]:
    """Parts of a node outside which the sum surely fails. A point at which it reaches `clear` comes before its part."""
    if not np.logical_or.reduceat(node.box, variables.starts[:-1]).all():
        return
    pieces = _pieces_of(forms, variables, node)
    boxes, count = _stack(forms, pieces, multipliers), len(pieces.unit)
    best = Best(np.zeros(count, np.int64), *np.zeros((2, count)), *np.zeros((2, len(forms.constants))))
    while (outcome := _sift(forms, pieces, boxes, best, clear)) != DONE:
        deadline.check()
        top = boxes.size[0]
        if outcome == FOUND:
            yield _part(forms, variables, node, pieces, best.pieces, best.values, best.values)
        if outcome != PAUSED:
            yield _part(forms, variables, node, pieces, boxes.pieces[top], boxes.low[top], boxes.high[top])


def _pieces_of(forms: Forms, variables: Variables, node: Node) -> Pieces:
    cells = np.flatnonzero(node.box)
    lines, firsts = np.unique(forms.lines[cells], return_index=True)
    low = node.low[cells[firsts]]
    high = np.where(forms.flat[lines], low, np.maximum.reduceat(node.high[cells], firsts))
    starts = np.searchsorted(cells[firsts], variables.starts)
    ends = forms.offsets[lines] + forms.slopes[lines] * np.array([low, high])[:, :, None]
    least, most = np.minimum.reduceat(ends.min(axis=0), starts[:-1]), np.maximum.reduceat(ends.max(axis=0), starts[:-1])
    is_whole = (variables.unit == 1) & (variables.anchor % 1 == 0)
    return Pieces(starts, lines, low, high, least, most - least, abs(forms.slopes[lines]), is_whole.astype(float))


def _stack(forms: Forms, pieces: Pieces, multipliers: Floats) -> Boxes:
    """A stack that holds the whole node. Each variable that has only one piece is decided."""
    firsts, halvings = (
        pieces.starts[:-1],
        HALVINGS * int(np.logical_or.reduceat(pieces.low < pieces.high, pieces.starts[:-1]).sum()),
    )
    is_decided, room = np.diff(pieces.starts) == 1, len(pieces.lines) + halvings + 2
    chosen = np.where(is_decided, firsts, UNDECIDED)
    centre = forms.constants + (pieces.least + pieces.spreads / 2)[is_decided].sum(axis=0)
    lower = forms.constants + pieces.least.sum(axis=0)
    start = np.append(multipliers[:-1] / (multipliers[-1] or 1.0), 1.0)
    root = (
        halvings,
        chosen,
        pieces.low[firsts],
        pieces.high[firsts],
        centre,
        lower,
        lower + pieces.spreads.sum(axis=0),
        start,
    )
    return Boxes(np.ones(1, np.int64), *(np.repeat(np.array([part]), room, axis=0) for part in root))


def _part(
    forms: Forms, variables: Variables, node: Node, pieces: Pieces, chosen: Ints, low: Floats, high: Floats
) -> Node:
    """The node with some variables confined to a range of one piece."""
    owners = np.repeat(np.arange(len(chosen)), np.diff(variables.starts))
    part, is_decided = node.copied(), chosen[owners] != UNDECIDED
    part.box[:] &= ~is_decided | (forms.lines == pieces.lines[chosen[owners]])
    is_ranged = is_decided & ~forms.flat[forms.lines]
    np.maximum(part.low, low[owners], out=part.low, where=is_ranged)
    np.minimum(part.high, high[owners], out=part.high, where=is_ranged)
    part.box[:] &= part.low <= part.high
    return part


@compiled
def _sift(forms: Forms, pieces: Pieces, boxes: Boxes, best: Best, clear: float) -> int:
    """Go on until the stack is empty or a box must be handed back, which then lies just above the stack."""
    for _ in range(QUOTA):
        if not boxes.size[0]:
            return DONE
        boxes.size[0] = top = boxes.size[0] - 1
        outcome = _settle(forms, pieces, boxes, top, best, clear)
        if outcome == OPEN:
            v = _widest(forms, pieces, boxes, top, best)
            if v < 0 or (boxes.pieces[top, v] != UNDECIDED and not boxes.depths[top]):
                return STUCK
            if boxes.pieces[top, v] == UNDECIDED:
                _push_pieces(forms, pieces, boxes, v, best.pieces[v])
            else:
                _push_halves(forms, pieces, boxes, v, best.values[v])
        elif outcome == FOUND:
            return FOUND
    return PAUSED


@apart
def _settle(forms: Forms, pieces: Pieces, boxes: Boxes, top: int, best: Best, clear: float) -> int:
    """DONE if a box is refuted, FOUND if its best point is clear, and otherwise OPEN."""
    weights, multipliers, lower, upper = forms.weights[-1], boxes.multipliers[top], boxes.lower[top], boxes.upper[top]
    # A box inherits the rounding of those before it, each of which may have narrowed every variable.
    constant = forms.margins[-1] + (1 + HALVINGS) * (1 + len(best.values)) * forms.errors[-1]
    constant += _set_chords(weights, lower, upper, multipliers, best.work)
    bound = np.inf
    for _ in range(STEPS):
        bound = constant + _highest(forms, pieces, boxes, top, best)
        if bound < 0:
            return DONE
        value, gap, norm = _evaluate(forms, pieces, boxes, top, best)
        if value >= clear:
            return FOUND
        if not norm > 0:
            break
        step = OVERSHOOT * min(bound, gap) / norm
        for unit, weight in enumerate(weights):
            moved = min(max(multipliers[unit] - step * best.work[unit], weight), 0.0)
            multipliers[unit] = moved if best.work[unit] else multipliers[unit]
        if bound > gap:  # No multipliers could refute this point.
            break
    for v, piece in enumerate(boxes.pieces[top]):
        low, high, slope = boxes.low[top, v], boxes.high[top, v], best.slopes[v]
        if piece != UNDECIDED and bound < abs(slope) * (high - low):  # Further from its best end, it loses too much.
            reach = bound / abs(slope) * (1 + 1e-9)
            reach = np.floor(reach) if pieces.unit[v] else reach
            _narrow(
                forms, pieces, boxes, top, v, high - reach if slope > 0 else low, high if slope > 0 else low + reach
            )
    return OPEN


@inlined
def _set_chords(weights: Floats, lower: Floats, upper: Floats, multipliers: Floats, work: Floats) -> float:
    """Put each multiplier where it must be. Returns what the units then add to the bound."""
    for unit, weight in enumerate(weights):
        below, above = min(lower[unit], 0.0), max(upper[unit], 0.0)
        chord = weight * above / (above - below + 1e-300)
        is_free = (weight < 0) & (below < 0) & (above > 0)
        multipliers[unit] = min(max(multipliers[unit], weight), 0.0) if is_free else chord
        work[unit] = max(chord, 0.0) * (below < 0)
    return -_dot(work[: len(weights)], lower)


@inlined
def _highest(forms: Forms, pieces: Pieces, boxes: Boxes, top: int, best: Best) -> float:
    """The most that the forms times their multipliers add up to in a box. It also notes where."""
    multipliers = boxes.multipliers[top]
    total = _dot(multipliers, boxes.centres[top])
    for v, piece in enumerate(boxes.pieces[top]):
        low, high = boxes.low[top, v], boxes.high[top, v]
        best.pieces[v], best.values[v] = piece, low
        if piece == UNDECIDED:
            total += _best_piece(forms, pieces, multipliers, v, best)
        elif low < high:
            best.slopes[v] = slope = _dot(multipliers, forms.slopes[pieces.lines[piece]])
            total, best.values[v] = total + abs(slope) * (high - low) / 2, high if slope > 0 else low
    return total


@inlined
def _best_piece(forms: Forms, pieces: Pieces, multipliers: Floats, v: int, best: Best) -> float:
    most = -np.inf
    for piece in range(pieces.starts[v], pieces.starts[v + 1]):
        line = pieces.lines[piece]
        slope = 0.0 if forms.flat[line] else _dot(multipliers, forms.slopes[line])
        value = pieces.high[piece] if slope > 0 else pieces.low[piece]
        worth = _dot(multipliers, forms.offsets[line]) + slope * value
        if worth > most:
            most, best.pieces[v], best.values[v] = worth, piece, value
    return most


@inlined
def _evaluate(forms: Forms, pieces: Pieces, boxes: Boxes, top: int, best: Best) -> tuple[float, float, float]:
    """The sum at the best point, how much of its bound there is due to the free multipliers, and their subgradient.

    The subgradient is left in `work`, and only its squared norm is returned. Each entry is scaled by the unit's weight.
    """
    totals, weights, multipliers = best.forms, forms.weights[-1], boxes.multipliers[top]
    _copy(boxes.centres[top], totals)
    for v, piece in enumerate(boxes.pieces[top]):
        line, low, high = pieces.lines[best.pieces[v]], boxes.low[top, v], boxes.high[top, v]
        if piece == UNDECIDED:
            add_multiple(totals, 1.0, forms.offsets[line])
        if not forms.flat[line] and (piece == UNDECIDED or low < high):
            add_multiple(totals, best.values[v] - (piece != UNDECIDED) * (low + high) / 2, forms.slopes[line])
    value, gap, norm = totals[-1], 0.0, 0.0
    for unit, weight in enumerate(weights):
        output = weight * max(totals[unit], 0.0)
        excess = max(multipliers[unit] * totals[unit] - output, 0.0) * (weight < 0)
        best.work[unit] = (excess > 1e-9 * abs(totals[unit] * weight)) * totals[unit] * -weight
        value, gap, norm = value + output, gap + excess, norm + best.work[unit] * totals[unit]
    return value, gap, norm


@apart
def _widest(forms: Forms, pieces: Pieces, boxes: Boxes, top: int, best: Best) -> int:
    """The variable whose range causes most of the chords' gaps, or -1 if there are none."""
    lower, upper = boxes.lower[top], boxes.upper[top]
    for unit, weight in enumerate(forms.weights[-1]):
        below, above = min(lower[unit], 0.0), max(upper[unit], 0.0)
        width = above - below + 1e-300
        best.work[unit] = max(weight, 0.0) * (above / width) * (-below / width)
    best.work[-1], widest, most = 0.0, -1, 0.0
    for v, piece in enumerate(boxes.pieces[top]):
        width, score = boxes.high[top, v] - boxes.low[top, v], 0.0
        if piece == UNDECIDED:
            score = _dot(best.work, pieces.spreads[v])
        elif width > 0:
            score = _dot(best.work, pieces.steepness[piece]) * (width + pieces.unit[v]) / 2
        if score > most:
            widest, most = v, score
    return widest


@apart
def _push_pieces(forms: Forms, pieces: Pieces, boxes: Boxes, v: int, likeliest: int) -> None:
    """Replace the box above the stack by one for each piece of a variable, with the likeliest on top."""
    first, count, top = pieces.starts[v], pieces.starts[v + 1] - pieces.starts[v], boxes.size[0]
    for place in range(count - 1, -1, -1):
        piece, box = first + (likeliest - first + 1 + place) % count, top + place
        _copy_box(boxes, top, box)
        low, high, line = pieces.low[piece], pieces.high[piece], pieces.lines[piece]
        boxes.pieces[box, v], boxes.low[box, v], boxes.high[box, v] = piece, low, high
        for form in range(boxes.centres.shape[1]):
            middle = forms.offsets[line, form] + forms.slopes[line, form] * (low / 2 + high / 2)
            reach = pieces.steepness[piece, form] * (high - low) / 2
            boxes.centres[box, form] += middle
            boxes.lower[box, form] += middle - reach - pieces.least[v, form]
            boxes.upper[box, form] += middle + reach - (pieces.least[v, form] + pieces.spreads[v, form])
    boxes.size[0] += count


@apart
def _push_halves(forms: Forms, pieces: Pieces, boxes: Boxes, v: int, likeliest: float) -> None:
    """The same for the two halves of a variable's range."""
    top = boxes.size[0]
    low, high = boxes.low[top, v], boxes.high[top, v]
    cut = np.floor((low + high) / 2) if pieces.unit[v] else (low + high) / 2
    boxes.depths[top] -= 1
    _copy_box(boxes, top, top + 1)
    for box in top, top + 1:
        new_low, new_high = (low, cut) if (likeliest <= cut) == (box > top) else (cut + pieces.unit[v], high)
        _narrow(forms, pieces, boxes, box, v, new_low, new_high)
    boxes.size[0] += 2


@apart
def _narrow(forms: Forms, pieces: Pieces, boxes: Boxes, box: int, v: int, low: float, high: float) -> None:
    rise, fall = low - boxes.low[box, v], high - boxes.high[box, v]
    boxes.low[box, v], boxes.high[box, v] = low, high
    centres, lower, upper = boxes.centres[box], boxes.lower[box], boxes.upper[box]
    slopes = forms.slopes[pieces.lines[boxes.pieces[box, v]]]
    for form in range(len(slopes)):
        at_low, at_high = slopes[form] * rise, slopes[form] * fall
        centres[form] += (at_low + at_high) / 2
        lower[form] += max(at_low, at_high)
        upper[form] += min(at_low, at_high)


@inlined
def _copy_box(boxes: Boxes, source: int, target: int) -> None:
    boxes.depths[target] = boxes.depths[source]
    _copy(boxes.pieces[source], boxes.pieces[target])
    for table in boxes.low, boxes.high, boxes.centres, boxes.lower, boxes.upper, boxes.multipliers:
        _copy(table[source], table[target])


@inlined
def _copy(source: Floats, target: Floats) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@inlined
def _dot(left: Floats, right: Floats) -> float:
    """Four running totals keep the processor busy, and add in the same order on every machine."""
    first = second = third = fourth = 0.0
    for block in range(len(left) // 4):
        place = 4 * block
        first, second = first + left[place] * right[place], second + left[place + 1] * right[place + 1]
        third, fourth = third + left[place + 2] * right[place + 2], fourth + left[place + 3] * right[place + 3]
    for place in range(len(left) // 4 * 4, len(left)):
        first += left[place] * right[place]
    return first + second + third + fourth
