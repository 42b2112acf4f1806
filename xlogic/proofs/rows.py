"""What the claims about one row have in common."""

import json
from collections.abc import Iterable

import numpy as np

from xlogic.algorithms.group_oracle import GroupOracle
from xlogic.arrays import Bools, Floats
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.problem import Problem
from xlogic.proofs.checker import Json
from xlogic.proofs.prover import Prover, Sought
from xlogic.proofs.refusal import NEAR_TIE, refuse
from xlogic.queries.context import QueryContext
from xlogic.solvers import open_oracle
from xlogic.solvers.oracle import Sat

Claim = tuple[ModelOnDomain, Json]


def about(kind: str, context: QueryContext, prover: Prover) -> Json:
    if not context.sure:
        refuse(NEAR_TIE)
    words = f"that is predicted {prover.named(context.label)}: the one explained"
    sought = Sought(words, context.model, context.space.open)
    return {"kind": kind, "row": prover.one(sought, keeping(context), context.values), "class": context.label}


def keeping(context: QueryContext) -> Problem:
    return context.class_oracle(context.label, True).problem


def flip_of(context: QueryContext, fixed: Iterable[int]) -> Sought:
    """The rows of another class that keep the values of some groups."""
    words = f"of another class that keeps the values of {json.dumps(context.level.named(fixed := set(fixed)))}"
    return Sought(words, context.model, context.space.fixing(context.cells[context.held(fixed)]))


def near(model: ModelOnDomain, point: Floats, free: Iterable[int]) -> Bools:
    """The box of the points that differ from one only in some features."""
    cells = model.point.read(model.space.locate(model.completed(point)))
    return model.space.fixing(np.delete(cells, list(free)))


def counted(grouped: GroupOracle, names: Iterable[str]) -> dict[int, str]:
    return dict(zip(grouped.groups.variables.tolist(), names, strict=False))


def groups_of(context: QueryContext) -> Json:
    return dict(zip(context.level.names, context.level.members, strict=True))


def example_in(model: ModelOnDomain, box: Bools, prover: Prover) -> Floats:
    """A row of the domain in a box, since anything is true of no rows."""
    if not isinstance(answer := open_oracle(model.any_class()).solve(box, prover.deadline), Sat):
        refuse("no row meets its conditions, so it would prove nothing")
    return near_zero(model, answer.values)


def near_zero(model: ModelOnDomain, point: Floats) -> Floats:
    """A point moved towards 0 within its cells, where the domain allows. A model may reject a cell's far end."""
    small = model.space.nearest(model.space.locate(point), np.zeros(len(model.space)))
    if model.obeys(small):
        return small
    for v in model.point.variables:
        variant = np.where(np.arange(len(point)) == v, small, point)
        point = variant if model.obeys(variant) else point
    return point
