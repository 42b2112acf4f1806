"""The cheapest change that gives another class."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce, singledispatch
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from xlogic.algorithms.group_oracle import GroupOracle
from xlogic.algorithms.norms import Norm, minimize
from xlogic.arguments import require_amount, require_choice, require_count
from xlogic.arrays import Bools, Floats, same
from xlogic.clock import Deadline
from xlogic.errors import QueryError, suggestion
from xlogic.model.leaves import CellSets
from xlogic.model.space import Space
from xlogic.problem.boxes import cell_box, either
from xlogic.problem.builder import ProblemBuilder
from xlogic.problem.cost import Cost
from xlogic.problem.neighbours import neighbour_cuts
from xlogic.problem.problem import Problem, Sum
from xlogic.queries.context import QueryContext, listed, over_records, weights_of
from xlogic.queries.costs import NORMS, cuts_for, distance_of, quantile_cost, quantile_terms
from xlogic.queries.first_witness import witness_in_data
from xlogic.queries.inflation import region_around
from xlogic.queries.margin import Margin, widths_of
from xlogic.queries.moves import Moves, moves_allowed
from xlogic.queries.readable import readable, without_hairs
from xlogic.render.values import counted
from xlogic.results.counterfactual import Counterfactual
from xlogic.solvers.oracle import Optimum

COURTESY = 0.5  # Making changes smaller at the same cost promises nothing, so it gets at most this many seconds.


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
    margin: float = 0.0

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Request":
        for name in options.keys() - (known := cls.__dataclass_fields__):
            raise QueryError(f"{name!r} is not an option of a counterfactual; {suggestion(name, known)}")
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
        require_choice("cost", self.cost, NORMS)
        require_amount("margin", self.margin)
        if self.max_changes is not None:
            require_count("max_changes", self.max_changes, 0)


@over_records
@singledispatch
def counterfactuals(
    context: QueryContext, deadline: Deadline, request: Request, count: int
) -> tuple[Counterfactual, ...]:
    """Each is the cheapest that does not make all the changes of any before it."""
    require_count("count", count, 1)
    # The first may take half as long again as an equal part, since the later ones start from its lower bound.
    deadlines = (deadline.turn(left, 1.5) for left in range(count, 0, -1))
    return tuple(islice(_cheapest(context, request, deadlines), count))  # Nothing is prepared for one more.


class Question(NamedTuple):
    """A request as a problem, a box and a cost."""

    moves: Moves
    leaves: bool  # Whether any other class will do.
    grouped: GroupOracle
    box: Bools
    distance: Cost  # Among the changes that cost the same, the shortest by this is shown.
    norm: Norm
    margin: Margin | None


def question_of(context: QueryContext, request: Request, counts_changes: bool = False) -> Question:
    """Each group has a variable if the request counts changes, or with `counts_changes`."""
    labels, target, weights = context.labels, request.target, request.weights
    if target is not None and target not in labels:
        raise QueryError(f"the target {target!r} is not one of the model's classes; {suggestion(target, labels)}")
    leaves = target is None or (len(labels) == 2 and labels.index(target) != context.label)
    wanted = (context.label, False) if leaves else (labels.index(target), True)
    if cuts := cuts_for(context, request.cost):
        context = context.finer(cuts)
    if request.margin:
        context = context.finer(neighbour_cuts(context.model, context.row, widths_of(context, request.margin)))
    moves = request.moves(context)
    context, margin = moves.context, Margin(moves.context, request.margin, *wanted) if request.margin else None
    if margin:
        oracle = context.open(margin.required(replace(context.model.any_class(), space=moves.space)))
    else:
        oracle = context.class_oracle(*wanted)
        oracle = oracle if moves.space is context.space else context.open(replace(oracle.problem, space=moves.space))
    counts_changes |= request.cost == "l0" or request.max_changes is not None
    grouped = context.counted(oracle.problem, context.level.members if counts_changes else [], context.values, oracle)
    box = np.append(moves.box, grouped.problem.space.open[len(moves.box) :])
    terms = distance = distance_of(context, grouped, None if request.cost in ("l0", "quantile") else weights)
    if request.cost == "l0":
        terms = grouped.cost(weights_of(weights, context.level.names))
    elif request.cost == "quantile":
        terms = quantile_cost(context, grouped, weights)
    return Question(moves, leaves, grouped, box, distance, Norm(terms, NORMS[request.cost]), margin)


def cost_of(question: Question, request: Request, row: Floats) -> float:
    """What an allowed row costs. Derived features, which alone can be in several groups, are never changed in one."""
    context, grouped = question.moves.context, question.grouped
    if request.cost == "l0":
        changed = [~same(row, context.row)[list(members)].all() for members in context.level.members]
        return float(weights_of(request.weights, context.level.names) @ changed)
    if request.cost == "quantile":
        return float(sum(quantile_terms(context, request.weights, v, row[v : v + 1])[0] for v in range(len(row))))
    return question.norm.of(np.append(row, grouped.values[len(row) :]), grouped.problem.space)


def capped(question: Question, problem: Problem, most: int | None) -> Problem:
    """The problem in which at most so many groups change."""
    if most is None:
        return problem
    count, space, judge = question.grouped.cost(), problem.space, problem.judge
    cap = Sum(most + 0.5, np.zeros(0, np.int64), np.zeros(0), 0.0, offsets=-count.fees)
    problem = ProblemBuilder(question.moves.context.model, problem).require(cap).problem
    # A shortcut may propose a point without a look at this sum, and then asks only the judge.
    return replace(problem, judge=lambda values: count.of(values, space) <= most and judge(values))


def _cheapest(context: QueryContext, request: Request, deadlines: Iterable[Deadline]) -> Iterator[Counterfactual]:
    question = question_of(context, request)
    moves, grouped, margin = question.moves, question.grouped, question.margin
    context, problem = moves.context, capped(question, grouped.problem, request.max_changes)
    said = [*([] if request.target is None else [f"the class is {request.target}"]), *moves.restrictions]
    if request.max_changes is not None:
        said.append(f"at most {counted(request.max_changes, 'change')}")
    if margin:
        said.append(f"each new number may be off by {100 * request.margin:.4g}% of its range")
    at_least, proved, avoided = 0.0, True, list[tuple[str, ...]]()
    for deadline in deadlines:
        # Some time is kept back to make the row readable, and more if it is also to be widened into a region.
        solve = partial(_solved, question, deadline.share(0.7 if request.region or margin else 0.97), at_least)
        problem, best = margin.refined(problem, solve, deadline) if margin else (problem, solve(problem, 0.0))
        at_least, proved = best.lower_bound, proved and best.proved
        outcome = partial(Counterfactual, *context.answered(proved), restrictions=tuple(said), request=request)
        outcome = partial(outcome, lower_bound=at_least, tolerance=best.precision, avoided=tuple(avoided))
        if best.values is None:
            yield outcome(None)
            return
        accepts = partial(margin.holds, deadline=deadline) if margin else grouped.problem.judge
        point = readable(context, without_hairs(context, best.values, accepts, moves.space), accepts, moves.space)
        label = context.class_of(point)
        row_cost = best.cost if request.cost == "l0" else cost_of(question, request, point)
        new_prediction = context.labels[label] if label >= 0 else None
        region, wider = region_around(moves, point, label, deadline) if request.region and label >= 0 else (None, None)
        yield outcome(
            point, new_prediction=new_prediction, cost=best.cost, row_cost=row_cost, region=region, wider=wider
        )
        avoided.append(context.level.named(changed := _changed_groups(context, point)))
        problem = problem.obeying(_without_one(context, problem, changed))
        said.append(f"not all of these change: {', '.join(context.subject.changes(point)) or 'nothing'}")


def _solved(question: Question, deadline: Deadline, earlier: float, problem: Problem, at_least: float) -> Optimum:
    """The optimum, given two lower bounds. Fees leave the sizes of its changes open, so those are then made small."""
    context, grouped, space = question.moves.context, question.grouped, problem.space
    # Each further neighbour of a formula's sources has added variables, which are free and cost nothing.
    box = np.append(question.box, space.open[len(question.box) :])
    terms, distance = (_padded(cost, space) for cost in (question.norm.terms, question.distance))
    oracle = grouped.oracle if problem is grouped.problem else context.open(problem)
    norm, known = question.norm._replace(terms=terms), witness_in_data(context, problem, box, terms)
    best = minimize(oracle, context.open, box, norm, deadline, max(earlier, at_least), known)
    if best.values is None or question.norm.terms is question.distance:
        return best
    no_dearer = terms.fees <= terms.fees[problem.space.locate(best.values)][problem.space.grid.owners]
    if len(grouped.groups):
        changed = grouped.changed(best.values[: len(grouped.values)])
        no_dearer[: len(question.box)] &= grouped.box(set(range(len(grouped.groups))) - changed)
    within = Deadline.after(min(deadline.remaining, COURTESY))
    return best._replace(values=oracle.minimize(box & no_dearer, distance, within, known=best.values).values)


def _padded(cost: Cost, space: Space) -> Cost:
    if not (more := len(space) - len(cost.rates)):
        return cost
    fees = np.pad(cost.fees, (0, len(space.open) - len(cost.fees)))
    return replace(cost, fees=fees, rates=np.pad(cost.rates, (0, more)), origin=np.pad(cost.origin, (0, more)))


def _changed_groups(context: QueryContext, point: Floats) -> list[int]:
    changed = {context.layout.index[name] for name in context.subject.changes(point)}
    return [group for group, members in enumerate(context.level.members) if changed & set(members)]


def _without_one(context: QueryContext, problem: Problem, groups: list[int]) -> list[CellSets]:
    """The boxes in which at least one of some groups stays as it is."""
    stays = [[cell_box(context.cells[list(context.level.members[group])], problem.space.grid)] for group in groups]
    return reduce(either, stays, [])
