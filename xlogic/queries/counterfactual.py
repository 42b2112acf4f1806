"""The cheapest change that gives another class."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from xlogic.algorithms.group_oracle import GroupOracle
from xlogic.arguments import require_count
from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.errors import QueryError, suggestion
from xlogic.model.leaves import CellSets
from xlogic.problem.boxes import cell_box, either
from xlogic.problem.builder import ProblemBuilder
from xlogic.problem.cost import Cost
from xlogic.problem.problem import Problem, Sum
from xlogic.problem.variables import VariableGroups
from xlogic.queries.context import QueryContext, listed, weights_of
from xlogic.queries.inflation import region_around
from xlogic.queries.moves import Moves, moves_allowed
from xlogic.queries.readable import readable
from xlogic.render.values import counted
from xlogic.results import Counterfactual
from xlogic.solvers.oracle import Oracle


@dataclass(frozen=True)
class Request:
    """The options of a counterfactual, as `Explainer.counterfactual` takes them."""

    target: Any = None
    cost: str = "l1"
    weights: Mapping[str, float] | None = None
    immutable: Iterable[str] = ()
    max_changes: int | None = None
    limits: Mapping[str, Mapping[str, Any]] | None = None
    region: bool = False
    allow_protected: bool | Iterable[str] = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Request":
        for name in options.keys() - cls.__dataclass_fields__.keys():
            raise QueryError(
                f"{name!r} is not an option of a counterfactual; {suggestion(name, cls.__dataclass_fields__)}"
            )
        return cls(**options)

    def moves(self, context: QueryContext) -> Moves:
        return moves_allowed(context, self.immutable, self.allow_protected, self.limits or {})

    def __post_init__(self) -> None:
        if not isinstance(self.allow_protected, bool | Iterable | None):
            raise QueryError(f"allow_protected is {self.allow_protected!r}; give True, False or a list of names")
        # The names are read again for a repair or a certificate, so they cannot stay an iterator.
        object.__setattr__(self, "immutable", listed(self.immutable))
        if not isinstance(self.allow_protected, bool):
            object.__setattr__(self, "allow_protected", listed(self.allow_protected))
        if self.cost not in ("l1", "l0"):
            raise QueryError(f"the cost {self.cost!r} is unknown; choose 'l1' or 'l0'")
        if self.max_changes is not None:
            require_count("max_changes", self.max_changes, 0)


def counterfactuals(
    context: QueryContext, deadline: Deadline, request: Request, count: int
) -> tuple[Counterfactual, ...]:
    """Each is the cheapest that does not make all the changes of any before it."""
    require_count("count", count, 1)
    # The first may take half as long again as an equal part, since the later ones start from its lower bound.
    return tuple(_cheapest(context, request, (deadline.turn(left, 1.5) for left in range(count, 0, -1))))


class Question(NamedTuple):
    moves: Moves
    leaves: bool  # Whether any other class will do.
    grouped: GroupOracle
    box: Bools
    distance: Cost
    cost: Cost


def question_of(context: QueryContext, request: Request) -> Question:
    moves, labels = request.moves(context), context.labels
    context, target = moves.context, request.target
    if target is not None and target not in labels:
        raise QueryError(f"the target {target!r} is not one of the model's classes; {suggestion(target, labels)}")
    if leaves := target is None or (len(labels) == 2 and labels.index(target) != context.label):
        oracle = context.oracle
    else:
        oracle = context.class_oracle(labels.index(target), True)
    if moves.space is not context.space:
        oracle = context.open(replace(oracle.problem, space=moves.space))
    grouped = GroupOracle(oracle, VariableGroups([], moves.space.grid), context.values, context.cells, context.options)
    if request.cost == "l0" or request.max_changes is not None:
        grouped = context.counted(oracle.problem, context.level.members, context.values, oracle)
    box = np.append(moves.box, grouped.problem.space.open[len(moves.box) :])
    distance = _distance(context, grouped, request.weights if request.cost == "l1" else None)
    cost = distance if request.cost == "l1" else grouped.cost(weights_of(request.weights, context.level.names))
    return Question(moves, leaves, grouped, box, distance, cost)


def _cheapest(context: QueryContext, request: Request, deadlines: Iterable[Deadline]) -> Iterator[Counterfactual]:
    moves, _, grouped, box, distance, cost = question_of(context, request)
    context, problem = moves.context, grouped.problem
    if request.max_changes is not None:
        cap = Sum(request.max_changes + 0.5, np.zeros(0, np.int64), np.zeros(0), 0.0, offsets=-grouped.cost().fees)
        problem = ProblemBuilder(context.model, problem).require(cap).problem
    said = [*([] if request.target is None else [f"the class is {request.target}"]), *moves.restrictions]
    said += [] if request.max_changes is None else [f"at most {counted(request.max_changes, 'change')}"]
    at_least, proved = 0.0, True
    for deadline in deadlines:
        oracle = grouped.oracle if problem is grouped.problem else context.open(problem)
        # Some time is kept back to make the row readable, and more if it is also to be widened into a region.
        best = oracle.minimize(box, cost, deadline.share(0.7 if request.region else 0.97), at_least)
        at_least, proved = best.lower_bound, proved and best.proved
        asked = request if problem.constraints is grouped.problem.constraints else None
        answered = context.answered(proved)
        outcome = partial(Counterfactual, *answered, lower_bound=at_least, restrictions=tuple(said), request=asked)
        if best.values is None:
            yield outcome(None)
            return
        values = best.values
        if cost is not distance:
            values = _nearest_alike(oracle, grouped, box, distance, values, deadline)
        point = readable(context, values, problem.judge, moves.space)
        label = context.class_of(point)
        row_cost = distance.of(np.append(point, values[len(point) :]), problem.space) if cost is distance else best.cost
        new_prediction = context.labels[label] if label >= 0 else None
        region = region_around(moves, point, label, deadline) if request.region and label >= 0 else None
        yield outcome(point, new_prediction=new_prediction, cost=best.cost, row_cost=row_cost, region=region)
        problem = problem.obeying(_without_one(context, problem, point))
        said.append(f"not all of these change: {', '.join(context.subject.changes(point)) or 'nothing'}")


def distance_factors(context: QueryContext, weights: Mapping[str, float] | None) -> tuple[Floats, Floats]:
    """Each feature's fee and rate. A number costs its rate per unit, a category its fee, and filling a gap 1."""
    gaps = np.isnan(context.row)
    ordered = context.space.ordered[: len(gaps)]
    factors = weights_of(weights, context.layout.names, np.where(ordered, 1 / context.reference.spreads, 1.0))
    return np.where(ordered, gaps, factors), np.where(ordered & ~gaps, factors, 0.0)


def _distance(context: QueryContext, grouped: GroupOracle, weights: Mapping[str, float] | None) -> Cost:
    space = grouped.problem.space
    fees, rates = (np.pad(factors, (0, len(space) - len(factors))) for factors in distance_factors(context, weights))
    by_cell = fees[space.grid.owners]
    by_cell[grouped.cells] = 0
    spans = np.append(fees, rates[: len(context.reference.spreads)] * context.reference.spreads)
    return Cost(by_cell, rates, grouped.values, spans[spans > 0].min(initial=1.0))


def _nearest_alike(
    oracle: Oracle, grouped: GroupOracle, box: Bools, distance: Cost, values: Floats, deadline: Deadline
) -> Floats:
    """Counting changes leaves their sizes open, so make them small."""
    unchanged = set(range(len(grouped.groups))) - grouped.changed(values)
    within = Deadline.after(min(deadline.remaining, 0.5))  # Smaller changes are a courtesy, and promise nothing.
    nearest = oracle.minimize(box & grouped.box(unchanged), distance, within, known=values).values
    return values if nearest is None else nearest


def _without_one(context: QueryContext, problem: Problem, point: Floats) -> list[CellSets]:
    """The boxes in which at least one of the groups that a point changes stays as it is."""
    grid, changed = (problem.space.grid, {context.layout.index[name] for name in context.subject.changes(point)})
    stays = [[cell_box(context.cells[list(group)], grid)] for group in context.level.members if changed & set(group)]
    return reduce(either, stays, [])
