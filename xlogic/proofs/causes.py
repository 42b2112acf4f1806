"""Claims of responsibility: for each cause a contingency, and a proof that none is smaller."""

import json
from collections.abc import Collection, Iterator, Mapping
from itertools import combinations

import numpy as np

from xlogic.problem.cost import Budget
from xlogic.proofs.checker import Json
from xlogic.proofs.prover import Prover, Sought
from xlogic.proofs.rows import about, counted, groups_of, keeping, near
from xlogic.queries.context import QueryContext
from xlogic.queries.readable import nearest
from xlogic.queries.responsibility import Pair
from xlogic.results.scores import Cause, Tie
from xlogic.solvers.oracle import Sat


def responsibility(context: QueryContext, causes: Mapping[str, Cause], ties: Collection[Tie], prover: Prover) -> Json:
    names = context.level.names
    claim = about("responsibility", context, prover) | {"groups": groups_of(context)}
    claim["causes"] = {name: _cause(context, [group], causes[name], prover) for group, name in enumerate(names)}
    joint = [[tie.features, _joint(context, tie, prover)] for tie in dict.fromkeys(ties)]
    return claim | ({"joint": joint} if joint else {})


def fewest_of(cause: Cause) -> int | None:
    """The fewest other groups that must change, as far as that is proved. None if no contingency will do."""
    return round(1 / cause.upper) - 1 if cause.upper else None


def _cause(context: QueryContext, groups: list[int], cause: Cause, prover: Prover) -> Json:
    claim = {"fewest": (fewest := fewest_of(cause)), "witness": None}
    if cause.pair:
        claim |= witness(context, groups, cause, prover)
    return claim if fewest == 0 else claim | _no_contingency(context, groups, fewest, prover)


def _joint(context: QueryContext, tie: Tie, prover: Prover) -> Json:
    """A result keeps no witness for a joint score, so one is found again."""
    groups, cause = context.level.groups(tie.features, "features"), Cause(tie.score, tie.score)
    if tie.score:
        grouped, twin = Pair.of(context, groups)
        found = grouped.oracle.solve(grouped.box([]), prover.deadline, Budget(grouped.cost(), round(1 / tie.score) - 1))
        assert isinstance(found, Sat)
        cause = cause._replace(pair=(nearest(context, twin.read(found.values)), nearest(context, found.values)))
    return _cause(context, groups, cause, prover)


def contingencies_of(context: QueryContext, groups: Collection[int], cause: Cause) -> Iterator[tuple[int, ...]]:
    """The sets of other groups, no larger than its score says, that hold the changes of a cause's contingency."""
    members, size = context.level.members, round(1 / cause.score) - 1
    changed = {context.layout.index[name] for name in context.subject.changes(cause.pair[0])}
    touching = [other for other in range(len(members)) if other not in groups and changed & set(members[other])]
    choices = (some for count in range(min(size, len(touching)), -1, -1) for some in combinations(touching, count))
    return (some for some in choices if changed <= {f for group in some for f in members[group]})


def witness(context: QueryContext, groups: list[int], cause: Cause, prover: Prover) -> Json:
    model, level, (kept, flipped) = context.model, context.level, cause.pair
    changed = [model.layout.index[name] for name in context.subject.changes(kept)]
    names = level.named(next(contingencies_of(context, groups, cause)))
    keeps = f"that changes only {json.dumps(names)} and keeps the class"
    flips = f"of another class that differs from the last only in {_named(context, groups)}"
    own = {f for group in groups for f in level.members[group]}
    rows = [
        prover.one(Sought(keeps, model, near(model, context.values, changed)), keeping(context), kept),
        prover.one(Sought(flips, model, near(model, kept, own)), context.oracle.problem, flipped),
    ]
    return {"witness": rows, "contingency": names}


def _no_contingency(context: QueryContext, groups: list[int], fewest: int | None, prover: Prover) -> Json:
    names, own = context.level.names, context.cells[list(context.level.members[groups[0]])]
    is_alone, budget = len(groups) == 1 and context.level.is_alone(*groups), np.inf if fewest is None else fewest - 1
    name, others = _named(context, groups), "any others" if fewest is None else f"at most {budget} others"
    if is_alone:  # A question about one point is far cheaper, and often enough.
        grouped, box = context.counting, context.counting.box([])
        box[own] = False
        limit = Budget(grouped.cost(np.arange(len(context.level)) != groups[0]), budget)
        if not isinstance(grouped.oracle.solve(box, prover.deadline, limit), Sat):
            words = f"of another class that changes {name} and {others}"
            sought = Sought(words, context.model, box, limit, counted(grouped, names))
            return {"pairs": False, "proofs": prover.none(sought, grouped.oracle)}
    grouped, twin = Pair.of(context, groups)
    box = grouped.box([])
    box[own] &= not is_alone
    words = f"of another class whose twin differs from it only in {name}, changes {others} and keeps the class"
    others_named = counted(grouped, (name for group, name in enumerate(names) if group not in groups))
    sought = Sought(words, context.model, box, Budget(grouped.cost(), budget), others_named, twin)
    return {"pairs": True, "proofs": prover.none(sought, grouped.oracle)}


def _named(context: QueryContext, groups: list[int]) -> str:
    return ", ".join(map(json.dumps, context.level.named(groups)))
