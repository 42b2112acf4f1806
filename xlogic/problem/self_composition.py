"""Self-composition: one model applied to two points that share most of their variables.

Fairness, monotonicity and responsibility all ask for a point x that loses a class while its *twin* y keeps it. Two
separate copies of the trees would be bounded separately, and the bound would not see that they mostly agree. So each
tree is walked for both points at once. A leaf of the result is a pair of leaves, and holds the weights of both.

That allows a *difference cut*. Let c be the class and r a rival, and let F(x) = score_r(x) - score_c(x) >= 0 and
K(y) = score_c(y) - score_r(y) >= 0 be the two sums. Then F(x) + K(y) >= 0, and in that sum every tree that sends both
points to one leaf adds exactly 0. The cut cannot yet refute a pair for which it is exactly 0. But the library's
arithmetic is monotone, so c cannot be lost to r unless some leaf or cell *helps*: it adds more to r, or less to c, for
x than for y. With H the number of those, H >= 1, and so for any epsilon > 0

    F(x) + K(y) + epsilon * (H - 1) >= 0.

If nothing can help, this is -epsilon, and the pair is refuted at once. Where the sums have curves nothing cancels, and
the cut is only epsilon * (H - 1) >= 0.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations, product

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.clock import OutOfTime
from xlogic.model.decision import ScoreComparison
from xlogic.model.ensembles import Voted
from xlogic.model.leaves import leaves_of
from xlogic.model.space import Space
from xlogic.problem.model_on_domain import ClassCondition, ModelOnDomain
from xlogic.problem.problem import Problem, Sum
from xlogic.problem.variables import Point

MOST_RUNS = 3_000_000  # A larger problem takes too long to set up between two looks at the clock.
MOST_WEIGHTS = 30_000_000  # A vote has a disjunct for each pair of coalitions. Their weights then take some 500 MB.
CURVED_EPSILON = 1e-3  # Any would do. This one keeps the cut about as large as a probability.


def self_composed(loses: ClassCondition, keeps: ClassCondition, base: Problem) -> Problem:
    """Both conditions, in the space of `base`. The first is on the model's own point, and the second on a twin."""
    model, twin, space, classifier = loses.model, keeps.point, base.space, loses.model.classifier
    if len(model.leaves[0].runs) > MOST_RUNS:
        raise OutOfTime
    seeds, alive = twin.of_leaves(model.leaves[0], space)
    # Where the twin's path tests none of its own variables, which come last in a box, both points take it.
    last_cells = np.append(0, seeds.runs[:, 0])[seeds.run_starts[1:]]
    roots = np.where(last_cells < len(model.space.open), model.leaves[1][alive], classifier.trees.starts[seeds.owners])
    reach = model.reach and model.reach._replace(
        cells=np.where(twin.variables < len(model.space), model.reach.cells, -1)
    )
    leaves, nodes, seed = leaves_of(classifier.trees, space.grid, seeds, MOST_RUNS, roots, reach)
    twin_nodes = model.leaves[1][alive][seed]

    pairs = list(product(loses.disjuncts, keeps.disjuncts))
    if isinstance(classifier, Voted) and sum(2 * len(a) + len(b) for a, b in pairs) * len(leaves) > MOST_WEIGHTS:
        raise OutOfTime

    @cache
    def flip(one: ScoreComparison) -> Sum:
        return model.point.of_whole_sum(model.sum_of(one, leaves, nodes), space)

    @cache
    def stay(one: ScoreComparison) -> Sum:
        return twin.of_whole_sum(model.sum_of(one, leaves, twin_nodes), space)

    @cache
    def cut(lost: ScoreComparison, kept: ScoreComparison) -> Sum:
        drivers, addends = classifier.drivers(lost), classifier.trees.addends
        trees = np.unique(np.concatenate([total.trees for total in (flip(lost), *dict(flip(lost).curves))]))
        members = leaves.of_trees(trees)
        helpful_leaves, helpful_cells = np.zeros(len(members), bool), np.zeros(len(space.open), bool)
        for pair in drivers:
            rival, own = (addends(nodes[members], k) - addends(twin_nodes[members], k) for k in pair)
            helpful_leaves |= (rival > 0) | (own < 0)
            helpful_cells |= _helpful_cells(model, *pair, twin, space)
        if flip(lost).curves:
            return _counting_cut(trees, helpful_leaves, helpful_cells)
        return difference_cut(flip(lost), stay(kept), helpful_leaves, helpful_cells)

    disjuncts = []
    for against, towards in pairs:
        cuts = [cut(lost, kept) for lost in against for kept in towards if lost[:2] == (kept.behind, kept.ahead)]
        disjuncts.append((*map(flip, against), *map(stay, towards), *cuts))
    quanta = np.minimum(classifier.quanta[nodes], classifier.quanta[twin_nodes])
    return replace(base, leaves=leaves, quanta=quanta, disjuncts=tuple(disjuncts))


def _helpful_cells(model: ModelOnDomain, ahead: int, behind: int, twin: Point, both: Space) -> Bools:
    """The cells of a linear model in which the first point can add more to the comparison than its twin does."""
    helpful, space = np.zeros(len(both.open), bool), model.space
    if linear := model.classifier.linear:
        offsets, slopes = (table[:, ahead] - table[:, behind] for table in (linear.offsets, linear.slopes))
        before = {int(space.grid.owners[cell]): cell for cell in twin.fixed}
        for variable in twin.own:
            cells = np.arange(space.grid.starts[variable], space.grid.starts[variable + 1])
            ends = offsets[cells] + slopes[cells] * np.nan_to_num([space.low[cells], space.high[cells]])
            own = before.get(variable)
            valued = cells[space.open[cells] & ~space.grid.missing[cells]]
            # Where a sloped term has several lines, they may be chords, which hide the moves of the curve itself.
            if twin.order and not (slopes[valued].any() and np.ptp([offsets[valued], slopes[valued]], axis=1).any()):
                helpful[cells] = _above_earlier(ends, slopes[cells], space.open[cells], *twin.order)
            elif own is None:
                helpful[cells] = offsets[cells].any() or slopes[cells].any()
            else:
                helpful[cells] = adds_more(offsets, slopes, space, cells, own)
        for variable in model.layout.definitions.downstream(twin.own).variables:
            place, way = space.grid.cells(variable), twin.drifts.get(variable, 0)
            valued = space.open[place] & ~space.grid.missing[place]
            is_line = not (
                space.open[place][-1] or np.ptp([offsets[place][valued], slopes[place][valued]], axis=1).any()
            )
            is_read = offsets[place].any() or slopes[place].any()
            helpful[place] = slopes[place] * way > 0 if way and is_line else is_read
    return helpful


def adds_more(offsets: Floats, slopes: Floats, space: Space, cells: Ints, own: Ints | int) -> Bools:
    """The cells in which a linear term can add more than at the start of its `own` cell."""
    ends = offsets[cells] + slopes[cells] * np.nan_to_num([space.low[cells], space.high[cells]])
    rises = ends.max(axis=0) > offsets[own] + slopes[own] * np.nan_to_num(space.low[own])
    # On one line, the slope's sign tells, even where the sums round to the same float.
    same_line = (offsets[cells] == offsets[own]) & (slopes[cells] == slopes[own])
    return np.where(same_line, slopes[cells] * (cells - own) > 0, rises)


def _above_earlier(ends: Floats, slopes: Floats, is_open: Bools, ranks: Floats, direction: int) -> Bools:
    """The cells in which a term can be higher than it is earlier in the same cell, or in a cell of lower rank."""
    order = np.argsort(ranks)
    lowest = np.minimum.accumulate(np.where(is_open, ends.min(axis=0), np.inf)[order])
    earlier = np.append(np.inf, lowest[:-1])[np.argsort(order)]
    return (slopes * direction > 0) | (ends.max(axis=0) > earlier)


def difference_cut(flip: Sum, stay: Sum, helpful_leaves: Bools, helpful_cells: Bools) -> Sum:
    """F + K + epsilon * (H - 1). Any epsilon is valid, but it must outweigh the margin in order to refute anything."""
    margin, weights = flip.margin + stay.margin, flip.weights + stay.weights
    sizes = [abs(part).max(initial=0.0) for part in (flip.weights, flip.offsets, flip.slopes) if part is not None]
    epsilon = max(4 * margin, 1e-5 * max(sizes), 1e-9)
    constant, margin = flip.constant + stay.constant - epsilon, margin + epsilon / 4
    cut = Sum(constant, flip.trees, weights + epsilon * helpful_leaves, margin, strictness_epsilon=epsilon)
    if flip.offsets is None or flip.slopes is None or stay.offsets is None or stay.slopes is None:
        return cut
    return replace(cut, offsets=flip.offsets + stay.offsets + epsilon * helpful_cells, slopes=flip.slopes + stay.slopes)


def _counting_cut(trees: Ints, helpful_leaves: Bools, helpful_cells: Bools) -> Sum:
    """epsilon * (H - 1)."""
    epsilon = CURVED_EPSILON
    cut = Sum(-epsilon, trees, np.where(helpful_leaves, epsilon, 0.0), epsilon / 4, strictness_epsilon=epsilon)
    return replace(cut, offsets=np.where(helpful_cells, epsilon, 0.0)) if helpful_cells.any() else cut


def linear_cuts(disjunct: tuple[Sum, ...]) -> Iterator[Sum]:
    """F + K for a linear model, with no epsilon, wherever the two cancel exactly.

    When an inequality keeps the points apart, this sum is negative by that distance times the slope. Without it, a
    proof would have to try every level of the other features.
    """
    linear = [one for one in disjunct if not (one.implied or len(one.trees) or one.curves or one.slopes is None)]
    for a, b in combinations(linear, 2):
        first, second = (np.array([total.offsets, total.slopes]) for total in (a, b))
        if a.constant == -b.constant and ((first == 0) | (second == 0) | (first == -second)).all():
            offsets, slopes = first + second
            yield Sum(0.0, a.trees, a.weights, a.margin + b.margin, False, offsets, slopes)
