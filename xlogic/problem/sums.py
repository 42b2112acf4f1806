"""Arithmetic on the sums of a problem."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.model.curves import Line, RisingCurve
from xlogic.model.leaves import Leaves
from xlogic.problem.problem import Problem, Sum


def shifted(total: Sum, amount: float) -> Sum:
    return replace(total, constant=total.constant + amount)


def by_leaf(total: Sum, leaves: Leaves) -> Floats:
    """The weight of every leaf, which is 0 in the trees that the sum leaves out."""
    weights = np.zeros(len(leaves))
    weights[leaves.of_trees(total.trees)] = total.weights
    return weights


def added(leaves: Leaves, terms: Sequence[tuple[float, Sum]]) -> Sum:
    """The total of some sums, each times a positive factor. It holds wherever they all do."""
    trees = np.unique(np.concatenate([total.trees for _, total in terms]))
    weights = np.sum([factor * by_leaf(total, leaves) for factor, total in terms], axis=0)[leaves.of_trees(trees)]
    constant, margin = np.sum([(factor * one.constant, factor * one.margin) for factor, one in terms], axis=0).tolist()
    curves = tuple((own, _scaled(curve, factor)) for factor, total in terms for own, curve in total.curves)
    networks = tuple((own, factor * weights) for factor, total in terms for own, weights in total.networks)

    def table(name: str) -> Floats | None:
        parts = [factor * part for factor, total in terms if (part := getattr(total, name)) is not None]
        return np.sum(parts, axis=0) if parts else None

    return Sum(
        constant, trees, weights, margin, False, table("offsets"), table("slopes"), curves=curves, networks=networks
    )


def _scaled(curve: RisingCurve, factor: float) -> RisingCurve:
    return curve if factor == 1 else curve.curve.then(Line(factor)).signed[curve.sign]


def plain_bound(problem: Problem, total: Sum, box: Bools) -> float:
    """The most that the library can make of a sum in a box, if each tree and each variable does its best."""
    space, leaves = problem.space, problem.leaves
    weights = np.where(leaves.meeting(box, space.grid), by_leaf(total, leaves), -np.inf)
    best = np.full(leaves.tree_count, -np.inf)
    np.maximum.at(best, leaves.owners, weights)
    bound = total.constant + total.margin + best[total.trees].sum()
    bound += sum(network.highest(weights, space, box) for network, weights in total.networks)
    if total.offsets is not None:
        bound += np.maximum.reduceat(
            np.where(box, total.cell_upper_bounds(space), -np.inf), space.grid.starts[:-1]
        ).sum()
    return float(bound + sum(curve.bounds(np.array(plain_bound(problem, own, box)))[1] for own, curve in total.curves))
