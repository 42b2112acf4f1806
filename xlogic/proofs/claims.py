"""Each result as claims that the checker knows. A prover shows the rows that a claim needs, or that there are none."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from xlogic.algorithms.deletion import guessed
from xlogic.algorithms.group_oracle import GroupOracle
from xlogic.arrays import Bools, Floats
from xlogic.problem.builder import class_lost
from xlogic.problem.cost import Budget
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.problem import Problem, Sum
from xlogic.proofs.checker import ONE, Json
from xlogic.proofs.form import box_of
from xlogic.proofs.prover import Prover, Sought
from xlogic.proofs.refusal import NEAR_TIE, refuse
from xlogic.queries.context import QueryContext, weights_of
from xlogic.queries.counterfactual import Request, distance_factors, question_of
from xlogic.queries.readable import nearest
from xlogic.queries.responsibility import Pair
from xlogic.results.base import Result
from xlogic.results.counterfactual import Counterfactual
from xlogic.results.explanation import Explanation
from xlogic.results.obligations import BoxImpliesClass, Independent
from xlogic.results.reasons import Abductive, Contrastive, Membership
from xlogic.results.scores import Cause, Responsibility
from xlogic.solvers import open_oracle
from xlogic.solvers.oracle import Sat

Claim = tuple[ModelOnDomain, Json]


def claims_of(result: Result, context: QueryContext, prover: Prover) -> Iterator[Claim | Any]:
    """Yields claims, and further grounds for the caller to turn into claims."""
    match result:
        case Explanation():
            yield from (result.abductive, result.counterfactual, result.responsibility)
        case Abductive(smallest=True) | Contrastive(smallest=True):
            refuse("no claim states that an explanation is smallest; ask without smallest or weights")
        case Abductive(region=BoxImpliesClass() as region) if result.level in context.subject.mapping.value_levels:
            yield region
        case Abductive(features=tuple(features)):
            yield context.model, _reason(context, context.level.groups(features, "features"), result.settled, prover)
            yield from filter(None, [result.region])
        case Contrastive(features=tuple(features)) if not context.level.overlaps:
            fixed = set(context.order) - set(free := context.level.groups(features, "features"))
            yield BoxImpliesClass(context.model, context.grouped.box(fixed), context.label, result.point)
            for group in free if result.settled else ():
                yield BoxImpliesClass(context.model, context.grouped.box(fixed | {group}), context.label)
        case Counterfactual(request=Request() as request):
            yield _nearest(context, result, request, prover)
        case Responsibility(kind="contingency"):
            claim = _about("responsibility", context, prover) | {"groups": _groups(context)}
            causes = {
                name: _cause(context, g, result.causes[name], prover) for g, name in enumerate(context.level.names)
            }
            yield context.model, claim | {"causes": causes}
        case Membership(explanation=Result() as explanation):
            yield explanation
        case _:
            refuse(f"there is no claim for this {type(result).__name__} result")


def forces(ground: BoxImpliesClass, prover: Prover) -> Claim:
    model, box, label, point = ground
    sought = Sought(f"in the box that is not predicted {prover.named(label)}", model, box)
    claim = {"kind": "forces", "class": label, "box": box_of(model, box), "counterexample": None, "proofs": None}
    if point is None:
        return model, claim | {"proofs": prover.none(sought, open_oracle(model.not_class(label)))}
    return model, claim | {"counterexample": prover.one(sought, model.not_class(label), point)}


def ignores(ground: Independent, prover: Prover) -> Claim:
    model, box, features, pair = ground
    proofs, differing = [], np.array(sorted(features))
    only = f"only in {json.dumps([model.layout.names[v] for v in differing])}"
    for label in range(model.classifier.rule.count - 1) if pair is None else ():
        problem, twin = class_lost(model, label, differing)
        both = problem.space.open.copy()
        both[twin.cells] = both[: len(box)] = box
        words = f"of another class whose twin, which differs {only}, is predicted {prover.named(label)}"
        if not model.not_class(label).reads[differing].any():
            problem, words = _motionless(problem), f"{words}. No term of the model reads those"
        proofs.append(prover.none(Sought(words, model, both, twin=twin), open_oracle(problem)))
    claim = {"kind": "ignores", "features": differing.tolist(), "box": box_of(model, box), "proofs": proofs}
    if pair is None:
        return model, claim | {"pair": None}
    label = int(model.classifier.classify(pair[0][None, : len(model.layout.features)])[0])
    first = Sought(f"that is predicted {prover.named(label)}", model, box)
    second = Sought(f"of another class that differs from the last {only}", model, box & _near(model, pair[0], features))
    rows = [prover.one(first, model.is_class(label), pair[0]), prover.one(second, model.not_class(label), pair[1])]
    return model, claim | {"pair": rows}


def _motionless(twins: Problem) -> Problem:
    """Where no term tells two rows apart, each difference cut is the constant -epsilon.

    A search is slow to see that.
    """
    nothing = np.zeros(0, np.int64), np.zeros(0)
    return replace(
        twins,
        disjuncts=tuple(
            (Sum(-disjunct[-1].strictness_epsilon, *nothing, 0.0, strictness_epsilon=disjunct[-1].strictness_epsilon),)
            for disjunct in twins.disjuncts
        ),
    )


def _reason(context: QueryContext, fixed: list[int], minimal: bool, prover: Prover) -> Json:
    def flip(groups: set[int]) -> Sought:
        words = f"of another class that keeps the values of {json.dumps(context.level.named(groups))}"
        return Sought(words, context.model, context.model.space.fixing(context.cells[context.held(groups)]))

    def witness(groups: set[int]) -> Json:
        sought = flip(groups)
        guess = guessed(context.grouped, context.ranking, np.fromiter(groups, np.int64), prover.deadline)
        answer = (guess and guess.witness) or context.oracle.solve(sought.box, prover.deadline)
        assert isinstance(answer, Sat)
        return prover.one(sought, context.oracle.problem, nearest(context, answer.values))

    return _about("reason", context, prover) | {
        "groups": _groups(context),
        "fixed": context.level.named(fixed),
        "proofs": prover.none(flip(set(fixed)), context.oracle),
        "needed": {context.level.names[g]: witness(set(fixed) - {g}) for g in fixed} if minimal else None,
    }


def _nearest(context: QueryContext, result: Counterfactual, request: Request, prover: Prover) -> Claim:
    question = question_of(context, request)
    context, cost, oracle, least = (
        question.moves.context,
        question.cost,
        question.grouped.oracle,
        result.lower_bound,
    )
    if request.max_changes is not None or question.moves.space is not context.model.space:
        refuse("no claim states a counterfactual's max_changes, min, max or step")
    target = None if request.target is None or question.leaves else context.reference.labels.index(request.target)
    wanted = "of another class" if target is None else f"predicted {prover.named(target)}"

    def within(budget: float) -> Sought:
        words = f"{wanted} that the allowed changes reach" + f" at a cost of {budget} or less" * bool(budget < np.inf)
        return Sought(
            words,
            context.model,
            question.box,
            Budget(cost, budget),
            _counted(question.grouped, context.level.names),
        )

    is_nil = least * ONE < 2**20  # The checker rounds such a cost to nothing, or nearly.
    budget = least - 1 if cost.whole or is_nil or least == np.inf else float(np.nextafter(least, -1))
    paid = result.row_cost * (1 if cost.whole else 1 + 1e-9)  # It was added up in floating point.
    claim = _about("nearest", context, prover) | {
        "target": target,
        "moves": box_of(context.model, question.moves.box),
        "point": None if result.point is None else prover.one(within(paid), oracle.problem, result.point),
        "budget": float(budget) if np.isfinite(budget) else None,
        "proofs": prover.none(within(budget), oracle),
    }
    if request.cost == "l0":
        weights = weights_of(request.weights, context.level.names).tolist()
        return context.model, claim | {"groups": _groups(context), "weights": weights}
    return context.model, claim | {"weights": np.transpose(distance_factors(context, request.weights)).tolist()}


def _cause(context: QueryContext, group: int, cause: Cause, prover: Prover) -> Json:
    fewest = round(1 / cause.upper) - 1 if cause.upper else None
    claim = {"fewest": fewest, "witness": None}
    if cause.kept is not None and cause.flipped is not None:
        claim |= _contingency(context, group, round(1 / cause.score) - 1, cause.kept, cause.flipped, prover)
    return claim if fewest == 0 else claim | _no_contingency(context, group, fewest, prover)


def _contingency(context: QueryContext, group: int, size: int, kept: Floats, flipped: Floats, prover: Prover) -> Json:
    model, members = context.model, context.level.members
    changed = {model.layout.index[name] for name in context.subject.changes(kept)}
    touching = [other for other in range(len(members)) if other != group and changed & set(members[other])]
    choices = (some for count in range(min(size, len(touching)), -1, -1) for some in combinations(touching, count))
    names = context.level.named(next(some for some in choices if changed <= {f for g in some for f in members[g]}))
    keeps = f"that changes only {json.dumps(names)} and keeps the class"
    flips = f"of another class that differs from the last only in {json.dumps(context.level.names[group])}"
    witness = [
        prover.one(Sought(keeps, model, _near(model, context.values, changed)), _keeping(context), kept),
        prover.one(Sought(flips, model, _near(model, kept, members[group])), context.oracle.problem, flipped),
    ]
    return {"witness": witness, "contingency": names}


def _no_contingency(context: QueryContext, group: int, fewest: int | None, prover: Prover) -> Json:
    names, own = context.level.names, context.cells[list(context.level.members[group])]
    is_alone, budget = context.level.is_alone(group), np.inf if fewest is None else fewest - 1
    name, others = json.dumps(names[group]), "any others" if fewest is None else f"at most {budget} others"
    if is_alone:  # A question about one point is far cheaper, and often enough.
        grouped, box = context.counting, context.counting.box([])
        box[own] = False
        limit = Budget(grouped.cost(np.arange(len(context.level)) != group), budget)
        if not isinstance(grouped.oracle.solve(box, prover.deadline, limit), Sat):
            words = f"of another class that changes {name} and {others}"
            sought = Sought(words, context.model, box, limit, _counted(grouped, names))
            return {"pairs": False, "proofs": prover.none(sought, grouped.oracle)}
    grouped, twin = Pair.of(context, [group])
    box = grouped.box([])
    box[own] &= not is_alone
    words = f"of another class whose twin differs from it only in {name}, changes {others} and keeps the class"
    counted = _counted(grouped, names[:group] + names[group + 1 :])
    sought = Sought(words, context.model, box, Budget(grouped.cost(), budget), counted, twin)
    return {"pairs": True, "proofs": prover.none(sought, grouped.oracle)}


def _about(kind: str, context: QueryContext, prover: Prover) -> Json:
    if not context.sure:
        refuse(NEAR_TIE)
    sought = Sought(
        f"that is predicted {prover.named(context.label)}: the one explained", context.model, context.model.space.open
    )
    return {"kind": kind, "row": prover.one(sought, _keeping(context), context.values), "class": context.label}


def _keeping(context: QueryContext) -> Problem:
    return context.class_oracle(context.label, True).problem


def _near(model: ModelOnDomain, point: Floats, free: Iterable[int]) -> Bools:
    """The box of the points that differ from one only in some features."""
    cells = model.space.locate(model.completed(point))[: len(model.layout.features)]
    return model.space.fixing(np.delete(cells, list(free)))


def _counted(grouped: GroupOracle, names: Iterable[str]) -> dict[int, str]:
    return dict(zip(grouped.groups.variables.tolist(), names, strict=False))


def _groups(context: QueryContext) -> Json:
    return dict(zip(context.level.names, context.level.members, strict=True))
