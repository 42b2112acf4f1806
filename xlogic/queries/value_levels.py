"""Reasons at a level of a hierarchy over values, where fixing a district means fixing only its city."""

from collections.abc import Callable
from dataclasses import replace

from xlogic.clock import Deadline, Unsettled
from xlogic.engines.walk import Witness
from xlogic.queries.case import Case
from xlogic.queries.conditions import condition_of
from xlogic.results.condition import Condition
from xlogic.results.grounds import Forces
from xlogic.results.reasons import Abductive


def coarse_reason(case: Case, deadline: Deadline, find_reason: Callable[[], Abductive]) -> Abductive:
    """`features` is None if even all the features, fixed so loosely, do not suffice."""
    board, layout, space, coarse = case.board, case.scope.layout, case.scope.space, set()
    for v, feature in enumerate(layout.features):
        for values in case.subject.mapping.value_groups(feature.name).get(case.subject.level, {}).values():
            if case.subject.value(v) in values:
                cells = [space.grid.starts[v] + int(feature.codes[x]) for x in values if x in feature.codes]
                board.row_box[cells] = space.open[cells]
                coarse.add(v)
    try:
        if isinstance(board.engine.find(board.row_box, deadline), Witness):
            return Abductive(*case.answered(True), None, False)
    except Unsettled:
        return Abductive(*case.answered(False), None, False)
    if (reason := find_reason()).features is None:
        return reason
    box = board.box(fixed := case.level.groups(reason.features, "features"))
    conditions = tuple(
        condition_of(case, v, box) if v in coarse else Condition.exactly(layout.names[v], case.subject.value(v))
        for v in fixed
    )
    return replace(reason, inflated=conditions, region=Forces(case.scope, box, case.label))
