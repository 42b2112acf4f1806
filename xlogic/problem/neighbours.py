"""Problems about a point's neighbours: the points at which each of its changed numbers is off by a small amount.

"Every neighbour has the class" quantifies over neighbours, which no problem can say. But for any fixed `aim`, the
*neighbour towards the aim*, clip(aim, x - width, x + width), is a function of x, and "that neighbour has the class" is
a problem over x itself: the model's leaves pulled back through the function. Counterexample-guided refinement then adds
one such condition for each neighbour that turns out to fail.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, above, below, starts_of
from xlogic.formulas import Formula, Name, apply
from xlogic.model.grid import LARGEST
from xlogic.model.leaves import Leaves
from xlogic.model.space import Space
from xlogic.problem.constraints import around
from xlogic.problem.model_on_domain import Cuts, ModelOnDomain
from xlogic.problem.problem import Problem, Sum


def neighbour_cuts(model: ModelOnDomain, row: Floats, widths: Floats) -> Cuts:
    """The cuts after which all the points of a cell have their neighbours in the same cells of the classifier."""
    cuts = {}
    for v in np.flatnonzero(widths > 0).tolist():
        extent, own = model.domain.extents[v], around([row[v]])
        edges = np.concatenate([model.coarse.grid.cuts(v), own, below(np.array([extent.low])), [extent.high]])
        edges = edges[abs(edges) < LARGEST]  # A cut out there would make a cell of values that the model rejects.
        cuts[v] = np.concatenate([own, edges - widths[v], edges + widths[v]])
    return cuts


class Neighbour(NamedTuple):
    """For each cell, where its points' neighbours towards an aim lie."""

    moves: Bools  # Whether its values may be off at all.
    reaches: Bools  # Whether the neighbour is `goal`. Otherwise it is the point plus `shift`.
    goal: Floats
    shift: Floats
    images: Floats  # The neighbour of its middle.
    targets: Ints  # The cell of that.


@np.errstate(over="ignore")  # An unbounded cell ends at the largest float, and an infinity compares as it should.
def neighbour_of(problem: Problem, row: Floats, widths: Floats, aim: Floats) -> Neighbour:
    """A number that keeps the row's value is exact."""
    space, grid = problem.space, problem.space.grid
    width, goal, own = (np.pad(table, (0, len(space) - len(row)))[grid.owners] for table in (widths, aim, row))
    moves = space.open & (width > 0) & ~grid.missing & ~((space.low == own) & (space.high == own))
    middle = space.low / 2 + space.high / 2
    # Within reach of the aim, the neighbour is the aim. If that holds only for part of a cell, the point stays put.
    reaches = moves & (goal - width <= above(space.low)) & (below(space.high) <= goal + width)
    reaches |= moves & ~problem.continuous[grid.owners] & (abs(middle - goal) <= width)
    shift = np.where(space.high <= above(goal - width), width, np.where(space.low >= below(goal + width), -width, 0.0))
    shift = np.where(problem.continuous[grid.owners], shift, np.sign(goal - middle) * width) * (moves & ~reaches)
    images = np.where(reaches, goal, middle + np.nan_to_num(shift))
    targets = np.arange(len(moves))
    for v in np.unique(grid.owners[moves]).tolist():
        cells = np.flatnonzero(moves & (grid.owners == v))
        targets[cells] = grid.starts[v] + np.searchsorted(grid.tops[grid.cells(v)], images[cells])
    return Neighbour(moves, reaches, goal, shift, images, targets)


@np.errstate(over="ignore")
def towards(problem: Problem, row: Floats, widths: Floats, aim: Floats) -> Problem:
    """The points whose neighbour towards the aim solves a problem."""
    space, (moves, reaches, goal, shift, images, targets) = problem.space, neighbour_of(problem, row, widths, aim)
    leaves, alive = _pulled_back(problem.leaves, targets, space)

    def pulled(total: Sum) -> Sum:
        total = replace(total, weights=total.weights[alive[problem.leaves.of_trees(total.trees)]])
        if total.offsets is None or total.slopes is None:
            return total
        slopes = total.slopes[targets]
        offsets = total.offsets[targets] + slopes * np.where(reaches, goal, np.nan_to_num(shift))
        return replace(total, offsets=offsets, slopes=np.where(reaches, 0.0, slopes))

    def judge(values: Floats) -> bool | None:
        cells = space.locate(values[: len(space)])
        moved = np.where(reaches[cells], goal[cells], values[: len(space)] + np.nan_to_num(shift[cells]))
        return problem.judge(np.where(problem.continuous | ~moves[cells], moved, images[cells]))

    return replace(problem.with_sums(pulled), leaves=leaves, quanta=problem.quanta[alive], judge=judge)


def _pulled_back(leaves: Leaves, targets: Ints, space: Space) -> tuple[Leaves, Bools]:
    """The leaves over the cells whose targets they hold, and which leaves have any.

    Targets rise along each of a few stretches of a variable's open cells, so a run gives one run in each stretch.
    """
    grid, cells = space.grid, np.flatnonzero(space.open)
    starts = np.flatnonzero((np.diff(targets[cells], prepend=0) < 0) | (np.diff(grid.owners[cells], prepend=-1) > 0))
    variables, pieces = grid.owners[leaves.runs[:, 0]], [np.zeros((0, 3), np.int64)]
    for stretch in np.split(cells, starts[1:]):
        runs = np.flatnonzero(variables == grid.owners[stretch[0]])
        first, end = np.searchsorted(targets[stretch], leaves.runs[runs]).T
        runs, first, end = (some[first < end] for some in (runs, first, end))
        pieces.append(np.column_stack([leaves.run_owners[runs], stretch[first], stretch[end - 1] + 1]))
    leaf, first, end = (found := np.concatenate(pieces))[np.lexsort((found[:, 1], found[:, 0]))].T
    is_first = (np.diff(leaf, prepend=-1) > 0) | (first != np.roll(end, 1)) | np.isin(first, grid.starts)
    leaf, runs = leaf[is_first], np.column_stack([first[is_first], end[np.roll(is_first, -1)]])

    def tested(owners: Ints, firsts: Ints) -> Ints:
        return np.bincount(np.unique(owners * len(grid) + grid.owners[firsts]) // len(grid), minlength=len(leaves))

    alive = tested(leaf, runs[:, 0]) == tested(leaves.run_owners, leaves.runs[:, 0])
    return Leaves(leaves.starts, starts_of(np.bincount(leaf, minlength=len(leaves))), runs).only(alive), alive


def neighbour_formula(own: float, width: float, aim: float, is_single: bool) -> Formula:
    """A source's neighbour towards the aim. No cells say what that does to a formula, so it is a formula too."""
    x = Name("x")
    moved = apply("min", apply("max", aim, apply("-", x, width)), apply("+", x, width))
    return apply("if", apply("==", x, own), x, apply("float32", moved) if is_single else moved)
