"""Each result as claims that the checker knows. A prover shows the rows that a claim needs, or that there are none."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.engines import open_engine
from xlogic.engines.base import Limit
from xlogic.engines.walk import Witness
from xlogic.model.problem import Problem, Sum
from xlogic.model.scope import Scope
from xlogic.model.twins import twin_problem
from xlogic.proofs.checker import ONE, Json
from xlogic.proofs.form import box_of
from xlogic.proofs.prover import Prover, Sought
from xlogic.proofs.refusal import NEAR_TIE, refuse
from xlogic.queries.case import Board, Case, weights_of
from xlogic.queries.counterfactual import Request, distance_factors, question_of
from xlogic.queries.duality import Prober
from xlogic.queries.responsibility import Pair
from xlogic.queries.writing import nearest
from xlogic.results.base import Result
from xlogic.results.counterfactual import Counterfactual
from xlogic.results.explanation import Explanation
from xlogic.results.grounds import Forces, Ignores
from xlogic.results.reasons import Abductive, Contrastive, Membership
from xlogic.results.scores import Cause, Responsibility

Claim = tuple[Scope, Json]


def claims_of(result: Result, case: Case, prover: Prover) -> Iterator[Claim | Any]:
    """Yields claims, and further grounds for the caller to turn into claims."""
    match result:
        case Explanation():
            yield from (result.abductive, result.counterfactual, result.responsibility)
        case Abductive(smallest=True) | Contrastive(smallest=True):
            refuse("no claim states that an explanation is smallest; ask without smallest or weights")
        case Abductive(region=Forces() as region) if result.level in case.subject.mapping.value_levels:
            yield region
        case Abductive(features=tuple(features)):
            yield case.scope, _reason(case, case.level.groups(features, "features"), result.settled, prover)
            yield from filter(None, [result.region])
        case Contrastive(features=tuple(features)) if not case.level.overlaps:
            fixed = set(case.order) - set(free := case.level.groups(features, "features"))
            yield Forces(case.scope, case.board.box(fixed), case.label, result.point)
            for group in free if result.settled else ():
                yield Forces(case.scope, case.board.box(fixed | {group}), case.label)
        case Counterfactual(request=Request() as request):
            yield _nearest(case, result, request, prover)
        case Responsibility(kind="contingency"):
            claim = _about("responsibility", case, prover) | {"groups": _groups(case)}
            causes = {name: _cause(case, g, result.causes[name], prover) for g, name in enumerate(case.level.names)}
            yield case.scope, claim | {"causes": causes}
        case Membership(explanation=Result() as explanation):
            yield explanation
        case _:
            refuse(f"there is no claim for this {type(result).__name__} result")


def forces(ground: Forces, prover: Prover) -> Claim:
    scope, box, label, point = ground
    sought = Sought(f"in the box that is not predicted {prover.named(label)}", scope, box)
    claim = {"kind": "forces", "class": label, "box": box_of(scope, box), "counterexample": None, "proofs": None}
    if point is None:
        return scope, claim | {"proofs": prover.none(sought, open_engine("search", scope.leaving(label)))}
    return scope, claim | {"counterexample": prover.one(sought, scope.leaving(label), point)}


def ignores(ground: Ignores, prover: Prover) -> Claim:
    scope, box, features, pair = ground
    proofs, differing = [], np.array(sorted(features))
    only = f"only in {json.dumps([scope.layout.names[v] for v in differing])}"
    for label in range(scope.classifier.rule.count - 1) if pair is None else ():
        problem, twin = twin_problem(scope, label, differing, differing[:0])
        both = problem.space.open.copy()
        both[twin.cells] = both[: len(box)] = box
        words = f"of another class whose twin, which differs {only}, is predicted {prover.named(label)}"
        if not scope.leaving(label).reads[differing].any():
            problem, words = _motionless(problem), f"{words}. No term of the model reads those"
        proofs.append(prover.none(Sought(words, scope, both, twin=twin), open_engine("search", problem)))
    claim = {"kind": "ignores", "features": differing.tolist(), "box": box_of(scope, box), "proofs": proofs}
    if pair is None:
        return scope, claim | {"pair": None}
    label = int(scope.classifier.classify(pair[0][None, : len(scope.layout.features)])[0])
    first = Sought(f"that is predicted {prover.named(label)}", scope, box)
    second = Sought(f"of another class that differs from the last {only}", scope, box & _near(scope, pair[0], features))
    rows = [prover.one(first, scope.reaching(label), pair[0]), prover.one(second, scope.leaving(label), pair[1])]
    return scope, claim | {"pair": rows}


def _motionless(twins: Problem) -> Problem:
    """Where no term tells two rows apart, each swing is only the bonus that it lacks. A search is slow to see that."""
    nothing = np.zeros(0, np.int64), np.zeros(0)
    return replace(twins, ways=tuple((Sum(-way[-1].bonus, *nothing, 0.0, bonus=way[-1].bonus),) for way in twins.ways))


def _reason(case: Case, fixed: list[int], minimal: bool, prover: Prover) -> Json:
    def flip(groups: set[int]) -> Sought:
        words = f"of another class that keeps the values of {json.dumps(case.level.named(groups))}"
        return Sought(words, case.scope, case.scope.space.fixing(case.cells[case.held(groups)]))

    def witness(groups: set[int]) -> Json:
        sought, guess = flip(groups), Prober(case).guess(groups, prover.deadline)
        answer = (guess and guess.witness) or case.flips.find(sought.box, prover.deadline)
        assert isinstance(answer, Witness)
        return prover.one(sought, case.flips.problem, nearest(case, answer.values))

    return _about("reason", case, prover) | {
        "groups": _groups(case),
        "fixed": case.level.named(fixed),
        "proofs": prover.none(flip(set(fixed)), case.flips),
        "needed": {case.level.names[g]: witness(set(fixed) - {g}) for g in fixed} if minimal else None,
    }


def _nearest(case: Case, result: Counterfactual, request: Request, prover: Prover) -> Claim:
    question = question_of(case, request)
    case, cost, engine, least = question.moves.case, question.cost, question.board.engine, result.lower_bound
    if request.max_changes is not None or question.moves.space is not case.scope.space:
        refuse("no claim states a counterfactual's max_changes, min, max or step")
    target = None if request.target is None or question.leaves else case.reference.labels.index(request.target)
    wanted = "of another class" if target is None else f"predicted {prover.named(target)}"

    def within(budget: float) -> Sought:
        words = f"{wanted} that the allowed changes reach" + f" at a cost of {budget} or less" * bool(budget < np.inf)
        return Sought(words, case.scope, question.box, Limit(cost, budget), _counted(question.board, case.level.names))

    is_nil = least * ONE < 2**20  # The checker rounds such a cost to nothing, or nearly.
    budget = least - 1 if cost.whole or is_nil or least == np.inf else float(np.nextafter(least, -1))
    paid = result.row_cost * (1 if cost.whole else 1 + 1e-9)  # It was added up in floating point.
    claim = _about("nearest", case, prover) | {
        "target": target,
        "moves": box_of(case.scope, question.moves.box),
        "point": None if result.point is None else prover.one(within(paid), engine.problem, result.point),
        "budget": float(budget) if np.isfinite(budget) else None,
        "proofs": prover.none(within(budget), engine),
    }
    if request.cost == "l0":
        weights = weights_of(request.weights, case.level.names).tolist()
        return case.scope, claim | {"groups": _groups(case), "weights": weights}
    return case.scope, claim | {"weights": np.transpose(distance_factors(case, request.weights)).tolist()}


def _cause(case: Case, group: int, cause: Cause, prover: Prover) -> Json:
    fewest = round(1 / cause.upper) - 1 if cause.upper else None
    claim = {"fewest": fewest, "witness": None}
    if cause.kept is not None and cause.flipped is not None:
        claim |= _contingency(case, group, round(1 / cause.score) - 1, cause.kept, cause.flipped, prover)
    return claim if fewest == 0 else claim | _no_contingency(case, group, fewest, prover)


def _contingency(case: Case, group: int, size: int, kept: Floats, flipped: Floats, prover: Prover) -> Json:
    scope, members = case.scope, case.level.members
    changed = {scope.layout.index[name] for name in case.subject.changes(kept)}
    touching = [other for other in range(len(members)) if other != group and changed & set(members[other])]
    choices = (some for count in range(min(size, len(touching)), -1, -1) for some in combinations(touching, count))
    names = case.level.named(next(some for some in choices if changed <= {f for g in some for f in members[g]}))
    keeps = f"that changes only {json.dumps(names)} and keeps the class"
    flips = f"of another class that differs from the last only in {json.dumps(case.level.names[group])}"
    witness = [
        prover.one(Sought(keeps, scope, _near(scope, case.values, changed)), _keeping(case), kept),
        prover.one(Sought(flips, scope, _near(scope, kept, members[group])), case.flips.problem, flipped),
    ]
    return {"witness": witness, "contingency": names}


def _no_contingency(case: Case, group: int, fewest: int | None, prover: Prover) -> Json:
    names, own = case.level.names, case.cells[list(case.level.members[group])]
    is_alone, budget = case.level.is_alone(group), np.inf if fewest is None else fewest - 1
    name, others = json.dumps(names[group]), "any others" if fewest is None else f"at most {budget} others"
    if is_alone:  # A question about one point is far cheaper, and often enough.
        board, box = case.counting, case.counting.box([])
        box[own] = False
        limit = Limit(board.cost(np.arange(len(case.level)) != group), budget)
        if not isinstance(board.engine.find(box, prover.deadline, limit), Witness):
            words = f"of another class that changes {name} and {others}"
            sought = Sought(words, case.scope, box, limit, _counted(board, names))
            return {"pairs": False, "proofs": prover.none(sought, board.engine)}
    board, twin = Pair.of(case, [group])
    box = board.box([])
    box[own] &= not is_alone
    words = f"of another class whose twin differs from it only in {name}, changes {others} and keeps the class"
    counted = _counted(board, names[:group] + names[group + 1 :])
    sought = Sought(words, case.scope, box, Limit(board.cost(), budget), counted, twin)
    return {"pairs": True, "proofs": prover.none(sought, board.engine)}


def _about(kind: str, case: Case, prover: Prover) -> Json:
    if not case.sure:
        refuse(NEAR_TIE)
    sought = Sought(
        f"that is predicted {prover.named(case.label)}: the one explained", case.scope, case.scope.space.open
    )
    return {"kind": kind, "row": prover.one(sought, _keeping(case), case.values), "class": case.label}


def _keeping(case: Case) -> Problem:
    return case.keep(("keeping", case.label), lambda: case.scope.reaching(case.label))


def _near(scope: Scope, point: Floats, free: Iterable[int]) -> Bools:
    """The box of the points that differ from one only in some features."""
    cells = scope.space.locate(scope.completed(point))[: len(scope.layout.features)]
    return scope.space.fixing(np.delete(cells, list(free)))


def _counted(board: Board, names: Iterable[str]) -> dict[int, str]:
    return dict(zip(board.steps.variables.tolist(), names, strict=False))


def _groups(case: Case) -> Json:
    return dict(zip(case.level.names, case.level.members, strict=True))
