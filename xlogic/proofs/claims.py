"""Each obligation as claims that the checker knows. A prover shows each row that they need, or its absence."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from xlogic.algorithms.deletion import guessed
from xlogic.algorithms.group_oracle import GroupOracle
from xlogic.arrays import Bools, Floats
from xlogic.problem.builder import class_lost
from xlogic.problem.cost import PRECISION, Budget
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.problem import Problem, Sum
from xlogic.proofs.checker import ONE, Json
from xlogic.proofs.form import box_of
from xlogic.proofs.prover import Prover, Sought
from xlogic.proofs.refusal import NEAR_TIE, refuse
from xlogic.queries.context import QueryContext, weights_of
from xlogic.queries.costs import distance_factors
from xlogic.queries.counterfactual import question_of
from xlogic.queries.radius import numbers_free, within_radius
from xlogic.queries.readable import nearest
from xlogic.queries.responsibility import Pair
from xlogic.results.obligations import (
    BoxImpliesClass,
    HasResponsibility,
    Independent,
    IsAxp,
    IsCxp,
    IsNearest,
    IsRobust,
)
from xlogic.results.scores import Cause
from xlogic.solvers import open_oracle
from xlogic.solvers.oracle import Sat

Claim = tuple[ModelOnDomain, Json]
AboutRow = IsAxp | IsCxp | IsNearest | IsRobust | HasResponsibility


def claims_about_row(obligation: AboutRow, context: QueryContext, prover: Prover) -> Iterator[Claim]:
    model, level = context.model, context.level
    match obligation:
        case IsAxp(smallest=True) | IsCxp(smallest=True):
            refuse("no claim states that an explanation is smallest; ask without smallest or weights")
        case IsAxp(_, names, minimal):
            yield model, _reason(context, level.groups(names, "features"), minimal, prover)
        case IsCxp(_, names, minimal, _, point):
            if level.overlaps:
                refuse("there is no claim for this Contrastive result")
            fixed = context.others(free := level.groups(names, "features"))
            yield forces(BoxImpliesClass(model, context.grouped.box(fixed), context.label, point), prover)
            for group in free if minimal else ():
                yield forces(BoxImpliesClass(model, context.grouped.box([*fixed, group]), context.label), prover)
        case IsNearest():
            yield _nearest(context, obligation, prover)
        case IsRobust(_, radius, point):
            if point is not None:
                yield forces(BoxImpliesClass(model, numbers_free(context), context.label, point), prover)
            if radius:  # A flip may lie at the radius itself.
                inner = context if radius == np.inf else within_radius(context, radius * (1 - PRECISION))
                yield forces(BoxImpliesClass(inner.model, numbers_free(inner), context.label), prover)
        case HasResponsibility(_, "contingency", causes):
            claim = _about("responsibility", context, prover) | {"groups": _groups(context)}
            causes = {name: _cause(context, group, causes[name], prover) for group, name in enumerate(level.names)}
            yield model, claim | {"causes": causes}
        case _:
            refuse("there is no claim for this Responsibility result")


def forces(obligation: BoxImpliesClass, prover: Prover) -> Claim:
    model, box, label, point, _ = obligation
    sought = Sought(f"in the box that is not predicted {prover.named(label)}", model, box)
    claim = {"kind": "forces", "class": label, "box": box_of(model, box), "counterexample": None, "proofs": None}
    if point is None:
        claim |= _example(model, box, prover)
        return model, claim | {"proofs": prover.none(sought, open_oracle(model.not_class(label)))}
    return model, claim | {"counterexample": prover.one(sought, model.not_class(label), point)}


def ignores(obligation: Independent, prover: Prover) -> Claim:
    model, features, pair = obligation
    box, proofs, differing = model.space.open, [], np.array(sorted(features))
    only = f"only in {json.dumps([model.layout.names[v] for v in differing])}"
    for label in () if pair else range(model.classifier.rule.count - 1):
        problem, twin = class_lost(model, label, differing)
        both = problem.space.open.copy()
        both[twin.cells] = both[: len(box)] = box
        words = f"of another class whose twin, which differs {only}, is predicted {prover.named(label)}"
        if not model.not_class(label).reads[differing].any():
            problem, words = _motionless(problem), f"{words}. No term of the model reads those"
        proofs.append(prover.none(Sought(words, model, both, twin=twin), open_oracle(problem)))
    claim = {"kind": "ignores", "features": differing.tolist(), "box": box_of(model, box), "proofs": proofs}
    if not pair:
        return model, claim | {"pair": None} | _example(model, box, prover)
    label = int(model.classifier.classify(pair[0][None])[0])
    first = Sought(f"that is predicted {prover.named(label)}", model, box)
    second = Sought(f"of another class that differs from the last {only}", model, box & _near(model, pair[0], features))
    rows = [prover.one(first, model.is_class(label), pair[0]), prover.one(second, model.not_class(label), pair[1])]
    return model, claim | {"pair": rows}


def _example(model: ModelOnDomain, box: Bools, prover: Prover) -> Json:
    """A row of the box, or None. The checker's own judges find one only where cells decide what is in the domain."""
    if not (model.domain.region or model.comparisons):
        return {}
    if not isinstance(answer := open_oracle(model.any_class()).solve(box, prover.deadline), Sat):
        return {"example": None}
    small = model.space.nearest(model.space.locate(answer.values), np.zeros(len(model.space)))
    row = model.point.read(small if model.obeys(small) else answer.values)
    return {"example": [value if value == value else None for value in row.tolist()]}


def _motionless(twins: Problem) -> Problem:
    """Where no term tells two rows apart, each difference cut is the constant -epsilon.

    A search is slow to see that.
    """
    nothing = np.zeros(0, np.int64), np.zeros(0)
    epsilons = (disjunct[-1].strictness_epsilon for disjunct in twins.disjuncts)
    return replace(twins, disjuncts=tuple((Sum(-e, *nothing, 0.0, strictness_epsilon=e),) for e in epsilons))


def _reason(context: QueryContext, fixed: list[int], minimal: bool, prover: Prover) -> Json:
    def flip(groups: set[int]) -> Sought:
        words = f"of another class that keeps the values of {json.dumps(context.level.named(groups))}"
        return Sought(words, context.model, context.space.fixing(context.cells[context.held(groups)]))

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


def _nearest(context: QueryContext, obligation: IsNearest, prover: Prover) -> Claim:
    _, request, point, least, row_cost = obligation
    question = question_of(context, request)
    context, cost, oracle = question.moves.context, question.norm.terms, question.grouped.oracle
    if request.max_changes is not None or question.moves.space is not context.space:
        refuse("no claim states a counterfactual's max_changes, min, max or step")
    if request.margin or request.cost not in ("l1", "l0"):
        refuse("no claim states a counterfactual's margin, or a cost other than l1 and l0")
    target = None if request.target is None or question.leaves else context.labels.index(request.target)
    wanted = "of another class" if target is None else f"predicted {prover.named(target)}"

    def within(budget: float) -> Sought:
        words = f"{wanted} that the allowed changes reach" + f" at a cost of {budget} or less" * bool(budget < np.inf)
        groups = _counted(question.grouped, context.level.names)
        return Sought(words, context.model, question.box, Budget(cost, budget), groups)

    is_nil = least * ONE < 2**20  # The checker rounds such a cost to nothing, or nearly.
    budget = least - 1 if cost.whole or is_nil or least == np.inf else float(np.nextafter(least, -1))
    paid = row_cost * (1 if cost.whole else 1 + 1e-9)  # It was added up in floating point.
    claim = _about("nearest", context, prover) | {
        "target": target,
        "moves": box_of(context.model, question.moves.box),
        "point": None if point is None else prover.one(within(paid), oracle.problem, point),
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
    if cause.pair:
        claim |= _contingency(context, group, cause, prover)
    return claim if fewest == 0 else claim | _no_contingency(context, group, fewest, prover)


def _contingency(context: QueryContext, group: int, cause: Cause, prover: Prover) -> Json:
    model, members, (kept, flipped), size = context.model, context.level.members, cause.pair, round(1 / cause.score) - 1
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
    words = f"that is predicted {prover.named(context.label)}: the one explained"
    sought = Sought(words, context.model, context.space.open)
    return {"kind": kind, "row": prover.one(sought, _keeping(context), context.values), "class": context.label}


def _keeping(context: QueryContext) -> Problem:
    return context.class_oracle(context.label, True).problem


def _near(model: ModelOnDomain, point: Floats, free: Iterable[int]) -> Bools:
    """The box of the points that differ from one only in some features."""
    cells = model.point.read(model.space.locate(model.completed(point)))
    return model.space.fixing(np.delete(cells, list(free)))


def _counted(grouped: GroupOracle, names: Iterable[str]) -> dict[int, str]:
    return dict(zip(grouped.groups.variables.tolist(), names, strict=False))


def _groups(context: QueryContext) -> Json:
    return dict(zip(context.level.names, context.level.members, strict=True))
