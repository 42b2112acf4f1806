"""The part of a counterfactual's claim that says its class holds wherever each changed number is off by a margin.

That the counterfactual is safe is one more refutation. That no cheaper row is safe is shown for a few of each row's
neighbours, which the claim names cell by cell.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from xlogic.arrays import Floats, above, same
from xlogic.problem.neighbours import neighbour_of
from xlogic.problem.problem import Problem
from xlogic.proofs.checker import Json
from xlogic.proofs.prover import Prover, Sought
from xlogic.proofs.refusal import UNPROVABLE, refuse
from xlogic.queries.counterfactual import Question
from xlogic.queries.margin import SAFETY
from xlogic.queries.readable import nearest
from xlogic.solvers.oracle import Sat


def aimed(
    question: Question, within: Callable[[Problem], tuple[Sought, Problem]], prover: Prover
) -> tuple[Problem, list[Floats]]:
    """The problem with enough neighbours that no row within the budget solves it, and their aims."""
    prover.require_checker("no formula states a margin")
    margin, context, problem = question.margin, question.moves.context, question.grouped.problem
    assert margin
    if context.layout.derived or problem.networks:
        refuse("no claim states a margin beside a formula or for a network; ask with margin=0")
    aims = [margin.back]
    while True:
        sought, limited = within(problem)
        if not isinstance(found := context.open(limited).solve(sought.box, prover.deadline, sought.limit), Sat):
            return problem, aims
        if (aim := margin.failing(nearest(context, found.values, limited.space), prover.deadline)) is None:
            refuse(UNPROVABLE)
        problem, aims = margin.required(problem, aim), [*aims, aim]


def margin_of(question: Question, share: float, aims: list[Floats], point: Floats | None, prover: Prover) -> Json:
    """The search widens each width by a hair, so the bound is for slightly wider ones than the counterfactual."""
    margin, context = question.margin, question.moves.context
    assert margin
    space = margin.wanted.space
    widths = np.where(space.unit > 0, margin.widths, np.minimum(margin.widths, share * context.reference.spreads))
    sizes = np.maximum.reduceat(np.where(space.reach < 1e30, space.reach, 0.0), space.grid.starts[:-1])
    hairs = SAFETY * margin.widths + np.where(space.single, 2.0**-21, 2.0**-50) * sizes
    wider = margin.widths + hairs * ((space.unit == 0) & (widths > 0))
    claim = {"widths": widths.tolist(), "wider": wider.tolist(), "neighbours": [_images(question, aim) for aim in aims]}
    return claim | {"proofs": None if point is None else _safe(question, point, widths, prover)}


def _safe(question: Question, point: Floats, widths: Floats, prover: Prover) -> Json:
    assert question.margin
    context, problem = question.moves.context, question.margin.unwanted.problem
    reach, space = np.where(same(point, context.row), 0.0, widths), problem.space
    ends = np.nan_to_num(point) - reach, np.nan_to_num(point) + reach
    space = space.limited(-above(above(-ends[0])), above(above(ends[1])), space.unit, space.anchor)
    box = space.fixing(space.locate(point)[reach == 0]) & (~space.grid.missing | np.isnan(point)[space.grid.owners])
    oracle = context.open(replace(problem, space=space)) if problem.continuous.any() else question.margin.unwanted
    return prover.none(Sought("", context.model, box), oracle)


def _images(question: Question, aim: Floats) -> Json:
    """For each cell that may be off: the least and the greatest of its neighbours, and any shift that gives them."""
    margin, context = question.margin, question.moves.context
    assert margin
    space, images = margin.wanted.space, []
    moves, reaches, goal, shift, _, targets = neighbour_of(margin.wanted, context.row, margin.widths, aim)
    parents = context.model.coarse.grid.parents_of(space.grid)
    for cell in np.flatnonzero(moves & question.box[: len(moves)] & (reaches | (shift != 0))).tolist():
        v = int(space.grid.owners[cell])
        if not margin.wanted.continuous[v]:  # Any value will do that the model cannot tell from the neighbour.
            alike = space.open & (parents == parents[targets[cell]])
            image = [space.low[alike].min(), space.high[alike].max()]
        else:
            ends = np.where(reaches[cell], goal[cell], np.array([space.low[cell], space.high[cell]]) + shift[cell])
            ends = np.clip(ends.astype(np.float32) if space.single[v] else ends, margin.lowest[v], margin.highest[v])
            image = [*ends, *[shift[cell]] * int(not reaches[cell])]
        images.append([v, int(cell - space.grid.starts[v]), *map(float, image)])
    return images
