"""One disjunct as affine *forms* of the variables and of the hidden units' outputs:

    form = constant + sum over variables (offset + slope * value) + sum over units (weight * relu(unit's form))

The first forms are the units' pre-activations, each after all those that it reads. The others are *conditions*, which
must be at least 0: the sums that have no trees or curves, and the comparisons between columns.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, starts_of
from xlogic.problem.problem import Comparison, HiddenLayers, Problem, Sum

EPSILON = float(np.finfo(np.float64).eps)
UNBOUNDED = 1e30  # A comparison of a variable that reaches this far is no condition, and is left to the judge.
AMPLE = 1e-3  # As a share of its size: a programme gains little by satisfying a sum more amply than this.


class Forms(NamedTuple):
    """A *line* is a run of cells of one variable in which no form changes its offset or its slope."""

    units: int
    constants: Floats
    lines: Ints  # Each cell's line.
    offsets: Floats  # (lines, forms)
    slopes: Floats
    flat: Bools  # The lines that have no slope.
    weights: Floats  # (forms, units)
    reads: Ints  # For each form, the first and the end of the units that it reads.
    feeds: Floats  # The weights again, as (units, forms).
    fed: Ints  # For each unit, the first and the end of the forms that read it.
    helps: Bools  # The units whose output it may pay to overstate.
    hurts: Bools  # Those whose output it may pay to understate.
    sizes: Floats  # The most that each form's terms can add up to, without their signs.
    errors: Floats  # More than the solver's own rounding can change each form by.
    margins: Floats  # The most that the library's rounding can.
    ample: Floats  # For a condition, the surplus that is aimed at. It is 0 for a comparison that may be an equation.
    sums: int  # This many conditions are sums, and the rest are comparisons.


def is_condition(total: Sum) -> bool:
    return not (len(total.trees) or total.curves)


def bounded_comparisons(problem: Problem) -> list[Comparison]:
    reach = np.maximum.reduceat(problem.space.reach, problem.space.grid.starts[:-1])
    return [one for one in problem.comparisons if all(reach[v] < UNBOUNDED for v, _ in one.terms)]


def forms_of(problem: Problem, disjunct: Sequence[Sum]) -> Forms:
    space, sums, comparisons = problem.space, list(filter(is_condition, disjunct)), bounded_comparisons(problem)
    networks = list(dict.fromkeys(network for total in sums for network, _ in total.networks))
    units = sum(sum(_widths(network)) for network in networks)
    count = units + len(sums) + len(comparisons)
    constants, weights = np.zeros(count), np.zeros((count, units))
    offsets, slopes = np.zeros((2, len(space.open), count))
    outputs, first = {}, 0
    for network in networks:
        starts = first + starts_of(_widths(network))
        own, *later = map(slice, starts[:-1], starts[1:])
        constants[own], offsets[:, own], slopes[:, own] = network.tables
        for place, layer in zip(later, network.layers, strict=True):
            weights[place, own], constants[place], own = *layer, place
        outputs[network], first = own, int(starts[-1])
    for form, total in enumerate(sums, units):
        constants[form] = total.constant
        offsets[:, form], slopes[:, form] = (0.0 if table is None else table for table in (total.offsets, total.slopes))
        for network, some in total.networks:
            weights[form, outputs[network]] += some
    for form, comparison in enumerate(comparisons, units + len(sums)):
        constants[form] = comparison.constant
        for v, factor in comparison.terms:
            slopes[space.grid.cells(v), form] = factor

    sizes = _sizes(problem, constants, offsets, slopes, weights)
    noises = np.array([max(one.epsilons) for one in comparisons]) * sizes[units + len(sums) :]
    margins = np.concatenate([np.zeros(units), [total.margin for total in sums], noises])
    shares = np.concatenate(
        [np.zeros(units), np.full(len(sums), AMPLE), [AMPLE**2 * one.strict for one in comparisons]]
    )
    is_new = np.append(True, ((offsets[1:] != offsets[:-1]) | (slopes[1:] != slopes[:-1])).any(axis=1))
    is_new[space.grid.starts[:-1]] = is_new[space.grid.missing] = True
    is_inner = weights[:units].any(axis=0)  # A split of a later unit can make either direction pay.
    return Forms(
        units=units,
        constants=constants,
        lines=np.cumsum(is_new) - 1,
        offsets=offsets[is_new],
        slopes=slopes[is_new],
        flat=np.count_nonzero(slopes[is_new], axis=1) == 0,
        weights=weights,
        reads=_spans(weights),
        feeds=np.ascontiguousarray(weights.T),
        fed=_spans(weights.T),
        helps=np.asarray(is_inner | (weights > 0).any(axis=0)),
        hurts=np.asarray(is_inner | (weights < 0).any(axis=0)),
        sizes=sizes,
        errors=4 * (len(space) + count + 16) * EPSILON * sizes,
        margins=margins,
        ample=shares * sizes,
        sums=len(sums),
    )


def _widths(network: HiddenLayers) -> list[int]:
    return [len(network.inputs), *(len(layer.biases) for layer in network.layers)]


def _sizes(problem: Problem, constants: Floats, offsets: Floats, slopes: Floats, weights: Floats) -> Floats:
    space, units = problem.space, weights.shape[1]
    terms = (abs(offsets) + abs(slopes) * space.reach[:, None]) * space.open[:, None]
    own = sizes = abs(constants) + np.maximum.reduceat(terms, space.grid.starts[:-1]).sum(axis=0)
    for _ in range(1 + max((len(network.layers) for network in problem.networks), default=0)):
        sizes = own + (abs(weights) * sizes[:units]).sum(axis=1)
    return np.maximum(sizes, 1e-100)


def _spans(matrix: Floats) -> Ints:
    """The first and the end of the columns in which each row is not 0."""
    places, is_used = np.arange(matrix.shape[1]), matrix != 0
    ends = np.where(is_used, places + 1, 0).max(axis=1, initial=0)
    return np.column_stack(
        [np.minimum(np.where(is_used, places, len(places)).min(axis=1, initial=len(places)), ends), ends]
    )
