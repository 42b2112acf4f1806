"""Each obligation as claims that the checker knows. A prover shows each row that they need, or its absence."""

from collections.abc import Iterator

import numpy as np

from xlogic.algorithms.deletion import guessed
from xlogic.arrays import Floats
from xlogic.problem.cost import PRECISION
from xlogic.proofs import causes, families
from xlogic.proofs.checker import Json
from xlogic.proofs.draws import expected_responsibility
from xlogic.proofs.nearest import fewest_changes, nearest_claim
from xlogic.proofs.prover import Prover
from xlogic.proofs.rows import Claim, about, flip_of, groups_of
from xlogic.proofs.whole import forces
from xlogic.queries.context import QueryContext, weights_of
from xlogic.queries.radius import numbers_free, within_radius
from xlogic.queries.readable import nearest
from xlogic.results.obligations import (
    BoxImpliesClass,
    HasAttribution,
    HasResponsibility,
    IsAxp,
    IsCxp,
    IsIrrelevant,
    IsNearest,
    IsRobust,
)
from xlogic.solvers.oracle import Sat

AboutRow = IsAxp | IsCxp | IsIrrelevant | HasAttribution | IsNearest | IsRobust | HasResponsibility


def claims_about_row(obligation: AboutRow, context: QueryContext, prover: Prover) -> Iterator[Claim]:
    model, level = context.model, context.level
    match obligation:
        case IsAxp(_, names, minimal, smallest, _, excluded, weights):
            yield model, _reason(context, fixed := level.groups(names, "features"), minimal, prover)
            if smallest and minimal:
                costs = weights_of(weights, level.names)
                yield model, families.smallest(context, fixed, costs, level.groups(excluded, "exclude"), prover)
        case IsCxp(_, names, minimal, smallest, point, excluded):
            fixed = context.others(free := level.groups(names, "features"))
            point = _flip(context, set(fixed), prover) if point is None else point
            yield forces(BoxImpliesClass(model, flip_of(context, fixed).box, context.label, point), prover)
            if smallest and minimal:  # That makes it minimal too.
                yield fewest_changes(context, len(free), level.groups(excluded, "exclude"), prover)
            for group in free if minimal and not smallest else ():
                yield forces(BoxImpliesClass(model, flip_of(context, [*fixed, group]).box, context.label), prover)
        case IsIrrelevant(_, name):
            yield model, families.irrelevance(context, level.names.index(name), prover)
        case HasAttribution(_, shares):
            yield model, families.attribution(context, shares, prover)
        case IsNearest():
            yield nearest_claim(context, obligation, prover)
        case IsRobust(_, radius, point):
            if point is not None:
                yield forces(BoxImpliesClass(model, numbers_free(context), context.label, point), prover)
            if radius:  # A flip may lie at the radius itself.
                inner = context if radius == np.inf else within_radius(context, radius * (1 - PRECISION))
                yield forces(BoxImpliesClass(inner.model, numbers_free(inner), context.label), prover)
        case HasResponsibility(_, "contingency", scores, ties):
            yield model, causes.responsibility(context, scores, ties, prover)
        case HasResponsibility(_, "minimal", scores):
            yield model, families.minimal_responsibility(context, scores, prover)
        case HasResponsibility(_, _, scores):
            yield expected_responsibility(context, scores, prover)


def _reason(context: QueryContext, fixed: list[int], minimal: bool, prover: Prover) -> Json:
    def witness(groups: set[int]) -> Json:
        return prover.one(flip_of(context, groups), context.oracle.problem, _flip(context, groups, prover))

    return about("reason", context, prover) | {
        "groups": groups_of(context),
        "fixed": context.level.named(fixed),
        "proofs": prover.none(flip_of(context, fixed), context.oracle),
        "needed": {context.level.names[g]: witness(set(fixed) - {g}) for g in fixed} if minimal else None,
    }


def _flip(context: QueryContext, fixed: set[int], prover: Prover) -> Floats:
    """A row of another class that keeps the values of some groups, which are known not to suffice."""
    guess = guessed(context.grouped, context.ranking, np.fromiter(fixed, np.int64), prover.deadline)
    answer = (guess and guess.witness) or context.oracle.solve(flip_of(context, fixed).box, prover.deadline)
    assert isinstance(answer, Sat)
    return nearest(context, answer.values)
