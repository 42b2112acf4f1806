"""Reasons at a level of a hierarchy over values, where fixing a district means fixing only its city."""

from collections.abc import Callable
from dataclasses import replace

from xlogic.clock import Deadline, Unsettled
from xlogic.queries.conditions import condition_of
from xlogic.queries.context import QueryContext
from xlogic.results import Abductive
from xlogic.results.obligations import BoxImpliesClass
from xlogic.solvers.oracle import Sat


def coarse_reason(context: QueryContext, deadline: Deadline, find_reason: Callable[[], Abductive]) -> Abductive:
    """`features` is None if even all the features, fixed so loosely, do not suffice."""
    grouped, layout, space, coarse = context.grouped, context.layout, context.space, set()
    for v, feature in enumerate(layout.features):
        for values in context.subject.mapping.value_groups(feature.name).get(context.subject.level, {}).values():
            if context.subject.value(v) in values:
                cells = [space.grid.starts[v] + int(feature.codes[x]) for x in values if x in feature.codes]
                grouped.instance_box[cells] = space.open[cells]
                coarse.add(v)
    try:
        if isinstance(grouped.oracle.solve(grouped.instance_box, deadline), Sat):
            return Abductive(*context.answered(True), None, False)
    except Unsettled:
        return Abductive(*context.answered(False), None, False)
    if (reason := find_reason()).features is None:
        return reason
    box = grouped.box(fixed := context.level.groups(reason.features, "features"))
    conditions = tuple(condition_of(context, v, box) if v in coarse else context.exactly(v) for v in fixed)
    return replace(reason, wider=BoxImpliesClass(context.model, box, context.label, conditions=conditions))
