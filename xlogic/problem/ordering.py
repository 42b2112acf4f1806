"""Pairs of leaves that two points cannot reach when one of them lies beyond the other in some feature.

A constraint can say that order, but the bound sees it only through messages, and then needs many splits. With those
pairs gone, a model whose every tree is monotone has no leaf left that helps, and the difference cut refutes it at once.
"""

from dataclasses import replace

import numpy as np

from xlogic.arrays import Floats
from xlogic.problem.builder import Inequality, ProblemBuilder
from xlogic.problem.drift import drifts
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.problem import Problem
from xlogic.problem.variables import Point


def moved_beyond(
    model: ModelOnDomain, v: int, ranks: Floats, sign: int, step: float, label: int | None, keeps_apart: bool = True
) -> tuple[Problem, Point]:
    """The points that lie beyond a twin in one feature, and lose this class of the twin's. Also that twin.

    With a step, or with no class, one cell may hold both. Unless `keeps_apart`, their values are then in any order.
    """
    p, space, cells = ProblemBuilder(model), model.space, model.space.grid.cells(v)
    ways = drifts(model.layout.definitions, space, v) if step and keeps_apart and model.layout.derived else {}
    ways = {defined: sign * way for defined, way in ways.items()}
    after, before = p.first, replace(p.point(same_as=p.first, except_for=[v]), order=(ranks, sign), drifts=ways)
    if label is not None:
        p.require(model.differs(after, label), model.predicts(before, label))
    is_wide = (space.low[cells] < space.high[cells]) & bool(label is None or step)
    each = zip(np.eye(len(ranks), dtype=bool), ranks, strict=True)
    later = [(cell, (ranks > rank) | cell & is_wide) for cell, rank in each]
    p.require([{before[v]: cell, after[v]: beyond} for cell, beyond in later if beyond.any()])
    if step and keeps_apart:
        p.require(Inequality({after[v]: sign, before[v]: -sign}, step))
    for defined, way in ways.items():
        _follow(p, before, defined, way)
    return in_order(p.problem, before[v], after[v], ranks, bool(is_wide.any())), before


def _follow(p: ProblemBuilder, before: Point, v: int, sign: int) -> None:
    """Say that a defined variable moves this way or stays. Intervals could only show it one threshold at a time."""
    space, after = p.model.space, p.first
    ranks = sign * space.grid.tops[space.grid.cells(v)]
    each = zip(np.eye(len(ranks), dtype=bool), ranks, strict=True)
    p.require([{before[v]: cell, after[v]: ~(ranks < rank)} for cell, rank in each])
    if p.model.classifier.sloped[v]:
        p.require(Inequality({after[v]: sign, before[v]: -sign}, 0.0))


def in_order(problem: Problem, before: int, after: int, ranks: Floats, may_tie: bool) -> Problem:
    """The problem without the leaves in which `after` has no cell that ranks above one of `before`, or ties with it.

    The two variables have the same cells, and one without a rank (NaN) takes no part.
    """
    highest, lowest = _highest(problem, after, ranks), -_highest(problem, before, -ranks)
    alive, leaves = highest >= lowest if may_tie else highest > lowest, problem.leaves
    kept = problem.with_sums(lambda total: replace(total, weights=total.weights[alive[leaves.of_trees(total.trees)]]))
    return replace(kept, leaves=leaves.only(alive), quanta=problem.quanta[alive])


def _highest(problem: Problem, variable: int, ranks: Floats) -> Floats:
    """For each leaf, the highest rank among the open cells that it allows a variable."""
    leaves, cells = problem.leaves, problem.space.grid.cells(variable)
    ranks = np.append(np.where(problem.space.open[cells] & ~np.isnan(ranks), ranks, -np.inf), -np.inf)
    own = np.flatnonzero((cells.start <= leaves.runs[:, 0]) & (leaves.runs[:, 0] < cells.stop))
    # Few runs are distinct, and each is packed into one number so that those are quick to find.
    distinct, kinds = np.unique((leaves.runs[own] - cells.start) @ np.array([len(ranks), 1]), return_inverse=True)
    tops = np.maximum.reduceat(ranks, np.stack(np.divmod(distinct, len(ranks)), axis=1).ravel())[::2]
    highest = np.full(len(leaves), ranks.max())
    highest[leaves.run_owners[own]] = -np.inf
    np.maximum.at(highest, leaves.run_owners[own], tops[kinds])
    return highest
