"""Each result as claims that the checker knows, proved afresh by a search that records its steps."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.engines import open_engine
from xlogic.engines.base import Engine, Limit
from xlogic.engines.relaxing import Relaxing
from xlogic.engines.search.engine import SearchEngine
from xlogic.engines.walk import Witness
from xlogic.model.scope import Scope
from xlogic.model.twins import twin_problem
from xlogic.proofs.form import Json, box_of
from xlogic.proofs.refusal import refuse
from xlogic.queries.case import Case, weights_of
from xlogic.queries.counterfactual import Request, distance_factors, question_of
from xlogic.queries.responsibility import Pair
from xlogic.queries.writing import nearest
from xlogic.results.base import Result
from xlogic.results.counterfactual import Counterfactual
from xlogic.results.explanation import Explanation
from xlogic.results.grounds import Forces, Ignores
from xlogic.results.reasons import Abductive, Contrastive, Membership
from xlogic.results.scores import Cause, Responsibility

Claim = tuple[Scope, Json]


def claims_of(result: Result, case: Case, deadline: Deadline) -> Iterator[Claim | Any]:
    """Yields claims, and further grounds for the caller to turn into claims."""
    match result:
        case Explanation():
            yield from (result.abductive, result.counterfactual, result.responsibility)
        case Abductive(smallest=True) | Contrastive(smallest=True):
            refuse("the checker cannot confirm that an explanation is smallest; ask without smallest or weights")
        case Abductive(region=Forces() as region) if result.level in case.subject.mapping.value_levels:
            yield region
        case Abductive(features=tuple(features)):
            yield case.scope, _reason(case, case.level.groups(features, "features"), result.proved, deadline)
            yield from filter(None, [result.region])
        case Contrastive(features=tuple(features)) if not case.level.overlaps:
            fixed = set(case.order) - set(free := case.level.groups(features, "features"))
            yield Forces(case.scope, case.board.box(fixed), case.label, result.point)
            for group in free if result.proved else ():
                yield Forces(case.scope, case.board.box(fixed | {group}), case.label)
        case Counterfactual(request=Request() as request):
            yield _nearest(case, result, request, deadline)
        case Responsibility(kind="contingency"):
            causes = {name: _cause(case, g, result.causes[name], deadline) for g, name in enumerate(case.level.names)}
            yield case.scope, _about("responsibility", case) | {"groups": _groups(case), "causes": causes}
        case Membership(explanation=Result() as explanation):
            yield explanation
        case _:
            refuse(f"the checker has no claim for this {type(result).__name__} result")


def forces(ground: Forces, deadline: Deadline) -> Claim:
    scope, box, label, point = ground
    proofs = None if point is not None else _proofs(open_engine("search", scope.leaving(label)), box, deadline)
    claim = {"kind": "forces", "class": label, "box": box_of(scope, box), "counterexample": _point(scope, point)}
    return scope, claim | {"proofs": proofs}


def ignores(ground: Ignores, deadline: Deadline) -> Claim:
    scope, box, features, pair = ground
    proofs, differing = [], np.array(sorted(features))
    for label in range(scope.classifier.rule.count - 1) if pair is None else ():
        problem, twin = twin_problem(scope, label, differing, differing[:0])
        both = problem.space.open.copy()
        both[twin.cells] = both[: len(box)] = box
        proofs.append(_proofs(open_engine("search", problem), both, deadline))
    claim = {"kind": "ignores", "features": differing.tolist(), "box": box_of(scope, box), "proofs": proofs}
    return scope, claim | {"pair": pair and [_point(scope, point) for point in pair]}


def _reason(case: Case, fixed: list[int], minimal: bool, deadline: Deadline) -> Json:
    def box(groups: set[int]) -> Bools:
        return case.scope.space.fixing(case.cells[case.held(groups)])

    def witness(group: int) -> Json:
        answer = case.flips.find(box(set(fixed) - {group}), deadline)
        assert isinstance(answer, Witness)
        return _point(case.scope, nearest(case, answer.values))

    return _about("reason", case) | {
        "groups": _groups(case),
        "fixed": case.level.named(fixed),
        "proofs": _proofs(case.flips, box(set(fixed)), deadline),
        "needed": {case.level.names[group]: witness(group) for group in fixed} if minimal else None,
    }


def _nearest(case: Case, result: Counterfactual, request: Request, deadline: Deadline) -> Claim:
    question = question_of(case, request)
    case, cost, labels = question.moves.case, question.cost, case.reference.labels
    if request.max_changes is not None or question.moves.space is not case.scope.space:
        refuse("the checker does not know a counterfactual's max_changes, min, max or step")
    target = None if request.target is None or question.leaves else labels.index(request.target)
    budget = result.lower_bound - 1 if cost.whole or not result.lower_bound else np.nextafter(result.lower_bound, -1)
    claim = _about("nearest", case) | {
        "target": target,
        "moves": box_of(case.scope, question.moves.box),
        "point": _point(case.scope, result.point),
        "budget": float(budget) if np.isfinite(budget) else None,
        "proofs": _proofs(question.board.engine, question.box, deadline, Limit(cost, budget)),
    }
    if request.cost == "l0":
        weights = weights_of(request.weights, case.level.names).tolist()
        return case.scope, claim | {"groups": _groups(case), "weights": weights}
    return case.scope, claim | {"weights": np.transpose(distance_factors(case, request.weights)).tolist()}


def _cause(case: Case, group: int, cause: Cause, deadline: Deadline) -> Json:
    fewest = round(1 / cause.upper) - 1 if cause.upper else None
    claim: Json = {"fewest": fewest, "witness": None}
    if cause.kept is not None:
        changed = {case.scope.layout.index[name] for name in case.subject.changes(cause.kept)}
        members, size = case.level.members, round(1 / cause.score) - 1
        touching = [other for other in range(len(members)) if other != group and changed & set(members[other])]
        choices = (some for count in range(min(size, len(touching)), -1, -1) for some in combinations(touching, count))
        contingency = next(some for some in choices if changed <= {f for other in some for f in members[other]})
        witness = [_point(case.scope, point) for point in (cause.kept, cause.flipped)]
        claim |= {"witness": witness, "contingency": case.level.named(contingency)}
    if fewest == 0:
        return claim
    own = case.cells[list(case.level.members[group])]
    is_alone, budget = case.level.is_alone(group), np.inf if fewest is None else fewest - 1
    if is_alone:  # A question about one point is far cheaper, and often enough.
        board, box = case.counting, case.counting.box([])
        box[own] = False
        limit = Limit(board.cost(np.arange(len(case.level)) != group), budget)
        if not isinstance(board.engine.find(box, deadline, limit), Witness):
            return claim | {"pairs": False, "proofs": _proofs(board.engine, box, deadline, limit)}
    board = Pair.of(case, [group]).board
    box = board.box([])
    box[own] &= not is_alone
    return claim | {"pairs": True, "proofs": _proofs(board.engine, box, deadline, Limit(board.cost(), budget))}


def _proofs(engine: Engine, box: Bools, deadline: Deadline, limit: Limit | None = None) -> Json:
    search = engine.discrete if isinstance(engine, Relaxing) else engine
    assert isinstance(search, SearchEngine)
    if (steps := search.proofs(box, limit or Limit(), deadline)) is None:
        refuse("its proof hangs on the values inside a linear model's cells, or on rounding that cannot be replayed")
    return [{"steps": some, "bonus": way[-1].bonus} for some, way in zip(steps, engine.problem.ways, strict=True)]


def _about(kind: str, case: Case) -> Json:
    if not case.sure:
        refuse("the row lies so near a tie that the model's own answer can vary")
    return {"kind": kind, "row": _point(case.scope, case.values), "class": case.label}


def _groups(case: Case) -> Json:
    return dict(zip(case.level.names, case.level.members, strict=True))


def _point(scope: Scope, values: Floats | None) -> Json:
    return None if values is None else [v if v == v else None for v in values[: len(scope.layout.features)].tolist()]
