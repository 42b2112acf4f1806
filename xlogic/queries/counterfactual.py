"""The cheapest change that gives another class."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.engines.base import Engine
from xlogic.engines.descent import minimise
from xlogic.engines.walk import Steps
from xlogic.errors import QueryError, suggestion
from xlogic.model.leaves import CellSets
from xlogic.model.problem import Cost, Problem, Sum
from xlogic.model.rules import cell_box, either
from xlogic.queries.case import Board, Case, listed, weights_of
from xlogic.queries.inflation import region_around
from xlogic.queries.moves import Moves, moves_allowed
from xlogic.queries.writing import readable
from xlogic.results.base import counted
from xlogic.results.counterfactual import Counterfactual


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

    def moves(self, case: Case) -> Moves:
        return moves_allowed(case, self.immutable, self.allow_protected, self.limits or {})

    def __post_init__(self) -> None:
        if not isinstance(self.allow_protected, bool | Iterable | None):
            raise QueryError(f"allow_protected is {self.allow_protected!r}; give True, False or a list of names")
        # The names are read again for a repair or a certificate, so they cannot stay an iterator.
        object.__setattr__(self, "immutable", listed(self.immutable))
        if not isinstance(self.allow_protected, bool):
            object.__setattr__(self, "allow_protected", listed(self.allow_protected))
        if self.cost not in ("l1", "l0"):
            raise QueryError(f"the cost {self.cost!r} is unknown; choose 'l1' or 'l0'")
        if self.max_changes is not None and not (
            isinstance(self.max_changes, int | np.integer) and self.max_changes >= 0
        ):
            raise QueryError(f"max_changes is {self.max_changes!r}; it must be a whole number, at least 0")


def counterfactuals(case: Case, deadline: Deadline, request: Request, count: int) -> tuple[Counterfactual, ...]:
    """Each is the cheapest that does not make all the changes of any before it."""
    if not isinstance(count, int | np.integer) or count < 1:
        raise QueryError(f"count is {count!r}; it must be a whole number, at least 1")
    return tuple(_cheapest(case, request, (deadline.share(min(1.0, 1.5 / left)) for left in range(count, 0, -1))))


class Question(NamedTuple):
    moves: Moves
    leaves: bool  # Whether any other class will do.
    board: Board
    box: Bools
    distance: Cost
    cost: Cost


def question_of(case: Case, request: Request) -> Question:
    moves, labels = request.moves(case), case.reference.labels
    case, target = moves.case, request.target
    if target is not None and target not in labels:
        raise QueryError(f"the target {target!r} is not one of the model's classes; {suggestion(target, labels)}")
    if leaves := target is None or (len(labels) == 2 and labels.index(target) != case.label):
        engine = case.flips
    else:
        engine = case.keep(("reaching", target), lambda: case.open(case.scope.reaching(labels.index(target))))
    if moves.space is not case.scope.space:
        engine = case.open(replace(engine.problem, space=moves.space))
    board = Board(engine, Steps([], moves.space.grid), case.values, case.cells)
    if request.cost == "l0" or request.max_changes is not None:
        board = case.counted(engine.problem, case.level.members, case.values, engine)
    box = np.append(moves.box, board.engine.problem.space.open[len(moves.box) :])
    distance = _distance(case, board, request.weights if request.cost == "l1" else None)
    cost = distance if request.cost == "l1" else board.cost(weights_of(request.weights, case.level.names))
    return Question(moves, leaves, board, box, distance, cost)


def _cheapest(case: Case, request: Request, deadlines: Iterable[Deadline]) -> Iterator[Counterfactual]:
    moves, _, board, box, distance, cost = question_of(case, request)
    case, problem = moves.case, board.engine.problem
    if request.max_changes is not None:
        cap = Sum(request.max_changes + 0.5, np.zeros(0, np.int64), np.zeros(0), 0.0, offsets=-board.cost().fees)
        problem = replace(problem, ways=tuple((*way, cap) for way in problem.ways))
    said = [*([] if request.target is None else [f"the class is {request.target}"]), *moves.restrictions]
    said += [] if request.max_changes is None else [f"at most {counted(request.max_changes, 'change')}"]
    at_least, proved = 0.0, True
    for deadline in deadlines:
        engine = board.engine if problem is board.engine.problem else case.open(problem)
        best = minimise(engine, box, cost, deadline.share(0.7 if request.region else 0.97), at_least)
        at_least, proved = best.lower_bound, proved and best.proved
        asked = request if problem.rules is board.engine.problem.rules else None
        if best.values is None:
            yield Counterfactual(
                *case.answered(proved), None, None, np.inf, best.lower_bound, np.inf, tuple(said), None, asked
            )
            return
        values = (
            best.values if cost is distance else _nearest_alike(engine, board, box, distance, best.values, deadline)
        )
        point = readable(case, values, problem.judge, moves.space)
        label = case.class_of(point)
        row_cost = distance.of(np.append(point, values[len(point) :]), problem.space) if cost is distance else best.cost
        new_prediction = case.reference.labels[label] if label >= 0 else None
        region = region_around(moves, point, label, deadline) if request.region and label >= 0 else None
        yield Counterfactual(
            *case.answered(proved),
            point,
            new_prediction,
            best.cost,
            best.lower_bound,
            row_cost,
            tuple(said),
            region,
            asked,
        )
        problem = problem.obeying(_without_one(case, problem, point))
        said.append(f"not all of these change: {', '.join(case.subject.changes(point)) or 'nothing'}")


def distance_factors(case: Case, weights: Mapping[str, float] | None) -> tuple[Floats, Floats]:
    """Each feature's fee and rate. A number costs its rate per unit, a category its fee, and filling a gap 1."""
    gaps = np.isnan(case.subject.row.values)
    ordered = case.scope.space.ordered[: len(gaps)]
    factors = weights_of(weights, case.scope.layout.names, np.where(ordered, 1 / case.reference.spreads, 1.0))
    return np.where(ordered, gaps, factors), np.where(ordered & ~gaps, factors, 0.0)


def _distance(case: Case, board: Board, weights: Mapping[str, float] | None) -> Cost:
    space = board.engine.problem.space
    fees, rates = (np.pad(factors, (0, len(space) - len(factors))) for factors in distance_factors(case, weights))
    by_cell = fees[space.grid.owners]
    by_cell[board.cells] = 0
    spans = np.append(fees, rates[: len(case.reference.spreads)] * case.reference.spreads)
    return Cost(by_cell, rates, board.values, spans[spans > 0].min(initial=1.0))


def _nearest_alike(
    engine: Engine, board: Board, box: Bools, distance: Cost, values: Floats, deadline: Deadline
) -> Floats:
    """Counting changes leaves their sizes open, so make them small."""
    unchanged = set(range(len(board.steps))) - board.changed(values)
    within = Deadline.after(min(deadline.remaining, 0.5))
    nearest = minimise(engine, box & board.box(unchanged), distance, within, known=values).values
    return values if nearest is None else nearest


def _without_one(case: Case, problem: Problem, point: Floats) -> list[CellSets]:
    """The boxes in which at least one of the groups that a point changes stays as it is."""
    grid, changed = (problem.space.grid, {case.scope.layout.index[name] for name in case.subject.changes(point)})
    stays = [[cell_box(case.cells[list(group)], grid)] for group in case.level.members if changed & set(group)]
    return reduce(either, stays, [])
