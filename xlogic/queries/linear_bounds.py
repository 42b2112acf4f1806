"""Lower bounds on all the contingencies of a linear model at once, from one pass over the cells.

A group's *gain* is the most that it can add to a sum, whatever the others do. If it has none, it never flips the class.
Otherwise its contingency must leave the sum short of a flip by no more than the gain. The values that one change can
give are known, and where those are far apart, as for counts and categories, they may all miss so narrow a band.
"""

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.model.classifier import Classifier
from xlogic.problem.problem import OWN_ROUNDING, Sum
from xlogic.problem.self_composition import adds_more
from xlogic.queries.context import QueryContext


def suits(context: QueryContext) -> bool:
    """Whether the sums have only linear terms, which read nothing but features, and no groups overlap."""
    problem, classifier = context.oracle.problem, context.model.classifier
    is_linear = type(classifier) is Classifier and not len(problem.leaves) and not context.level.overlaps
    has_tables = all(total.offsets is not None and not total.arguments for total in problem.sums)
    return is_linear and has_tables and len(context.space) == len(context.row)


def fewest_changes(context: QueryContext) -> Floats:
    """For each group, a lower bound on its contingency: 0, 1, 2 or infinity."""
    fewest = np.full(len(context.level), np.inf)
    for total in context.oracle.problem.sums:  # Some sum must come to hold that did not before.
        fewest = np.minimum(fewest, _fewest_for(context, total))
    return fewest


def _fewest_for(context: QueryContext, total: Sum) -> Floats:
    assert total.offsets is not None and total.slopes is not None
    space, count, cells = context.space, len(context.level), np.flatnonzero(context.space.open)
    variables, groups = space.grid.owners[cells], context.grouped.groups.of_cell[cells]
    terms = total.offsets[context.cells] + total.slopes[context.cells] * np.nan_to_num(context.values)
    slopes, ends = total.slopes[cells], np.nan_to_num([space.low[cells], space.high[cells]])
    bases = total.offsets[cells] - terms[variables]
    slack = total.margin + OWN_ROUNDING * (abs(terms).sum() + abs(total.constant))
    # A point that keeps the class lies at most `room` above the row, and one that flips at least `needed`.
    room, needed = slack - total.constant - terms.sum(), -slack - total.constant - terms.sum()

    most = np.zeros(len(space))
    np.maximum.at(most, variables, bases + (slopes * ends).max(axis=0))
    gains = np.bincount(context.grouped.groups.of_cell[context.cells], most, count + 1)[:count]
    helps = adds_more(total.offsets, total.slopes, space, cells, context.cells[variables])

    nearest = np.zeros(count + 1)
    np.maximum.at(nearest, groups, _highest_below(room, bases, slopes, ends, space.unit[variables] == 1))
    if any(len(members) > 1 for members in context.level.members):
        nearest[:] = room  # Several features can change for the price of one.
    best, second = np.sort(np.append(nearest, 0.0))[[-1, -2]]
    others = np.where(nearest[:count] == best, second, best)
    fewest = (gains < needed).astype(float) + (gains + others < needed)
    return np.where(np.bincount(groups, helps, count + 1)[:count] > 0, fewest, np.inf)


def _highest_below(limit: float, bases: Floats, slopes: Floats, ends: Floats, is_whole: Bools) -> Floats:
    """For each cell, a bound on the most that `base + slope * value` can be without passing a limit."""
    low, high = np.sort(bases + slopes * ends, axis=0)
    with np.errstate(all="ignore"):
        stepped = low + abs(slopes) * np.floor((limit - low) / abs(slopes) + 1e-6)
    # From a far end, the steps would be lost in rounding.
    within = np.where(is_whole & (abs(ends).max(axis=0) < 1e5), stepped, limit)
    return np.where(high <= limit, high, np.where(low <= limit, within, -np.inf))
