"""Counterfactuals at the record level: the fewest records whose deletion gives another class."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from xlogic.algorithms.group_oracle import GroupOracle
from xlogic.arguments import require_count
from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline, Unsettled
from xlogic.errors import QueryError, suggestion
from xlogic.problem.aggregates import NOBODY
from xlogic.problem.cost import PRECISION, Budget, Cost
from xlogic.queries.context import listed, weights_of
from xlogic.queries.counterfactual import Request, counterfactuals
from xlogic.queries.records.context import RecordContext
from xlogic.render.values import counted, joined
from xlogic.results import Counterfactual
from xlogic.solvers.oracle import Optimum, Sat
from xlogic.solvers.records.backend import RecordSearch


class Deletions(NamedTuple):
    """A request as an oracle, the records that may not be deleted, and what each other costs."""

    oracle: RecordSearch
    held: Bools
    prices: Floats
    restrictions: tuple[str, ...]


def deletions_for(context: RecordContext, request: Request) -> Deletions:
    require_supported(request)
    labels, target = context.labels, request.target
    if target is not None and target not in labels:
        raise QueryError(f"the target {target!r} is not one of the model's classes; {suggestion(target, labels)}")
    leaves = target is None or (len(labels) == 2 and labels.index(target) != context.label)
    oracle = context.oracle if leaves else context.class_oracle(labels.index(target), True)
    held, said = _held(context, request)
    said = [*([] if target is None else [f"the class is {target}"]), *said]
    said += [] if request.max_changes is None else [f"at most {counted(request.max_changes, 'deletion')}"]
    for name in request.weights if hasattr(request.weights, "items") else ():  # type: ignore[union-attr]
        context.level.place(name, "weights")
    return Deletions(oracle, held, weights_of(request.weights, context.level.names), tuple(said))


def require_supported(request: Request) -> None:
    unsupported = {"limits": request.limits, "region": request.region, "margin": request.margin}
    unsupported[f"cost={request.cost!r}"] = request.cost not in ("l0", "l1")
    unsupported["max_changes beside weights"] = request.max_changes is not None and request.weights is not None
    for option in (option for option, is_given in unsupported.items() if is_given):
        raise QueryError(f"at the record level a counterfactual only deletes records, and does not take {option}")


def _held(context: RecordContext, request: Request) -> tuple[Bools, list[str]]:
    """The records that are named, or that belong to a named entity or to an aggregate that is held.

    Their ancestors are held too, since they would take them along.
    """
    records, held, names = context.records, np.zeros(len(context.level), bool), listed(request.immutable)
    sets = {context.layout.names[one.variable]: one.members for one in records.aggregates}
    names = [name for name in names if name in sets or name not in context.layout.index]  # The others are held anyway.
    allowed = request.allow_protected
    for name in sets:
        attribute = context.subject.mapping.attribute(name)
        is_allowed = allowed if isinstance(allowed, bool) else name in allowed
        names += (
            [name] if name not in names and (attribute.immutable or (attribute.protected and not is_allowed)) else []
        )
    sets |= {entity: records.entities == entity for entity in records.frames}
    for name in names:
        held[sets[name] if name in sets else context.level.place(name, "immutable")] = True
    for record in np.flatnonzero(records.parents != NOBODY)[::-1].tolist():
        held[records.parents[record]] |= held[record]
    words = [f"any record of {name}" if name in sets else name for name in names]
    return held, [f"no deletion of {joined(words)}"] if words else []


@counterfactuals.register
def _counterfactuals(
    context: RecordContext, deadline: Deadline, request: Request, count: int
) -> tuple[Counterfactual, ...]:
    require_count("count", count, 1)
    return tuple(_cheapest(context, request, deadline, count))


def _cheapest(context: RecordContext, request: Request, deadline: Deadline, count: int) -> Iterator[Counterfactual]:
    """Each leaves present some record of every earlier one."""
    oracle, held, prices, said = deletions_for(context, request)
    at_least, proved = 0.0, True
    for left in range(count, 0, -1):
        grouped, turn = context.asking(oracle), deadline.turn(left, 1.5).share(0.97)
        box, cost = grouped.box(np.flatnonzero(held)), grouped.cost(prices)
        best = _minimum(grouped, box, cost, request.max_changes, at_least, turn)
        at_least, proved = best.lower_bound, proved and best.proved
        outcome = partial(Counterfactual, *context.answered(proved), lower_bound=at_least, tolerance=best.precision)
        outcome = partial(outcome, restrictions=said, request=request if left == count else None)
        if best.values is None:
            yield outcome(None)
            return
        point, label = best.values != 0, context.class_of(best.values)
        yield outcome(
            point, new_prediction=context.labels[label] if label >= 0 else None, cost=best.cost, row_cost=best.cost
        )
        if left > 1:
            spared = replace(oracle.over, spared=(*oracle.over.spared, point))
            oracle = RecordSearch(spared, context.options, oracle.by_cells)
            said += (f"not all of these are deleted: {joined(context.records.deleted(point)) or 'nothing'}",)


def _minimum(
    grouped: GroupOracle, box: Bools, cost: Cost, most: int | None, at_least: float, deadline: Deadline
) -> Optimum:
    if most is None:
        return grouped.oracle.minimize(box, cost, deadline, at_least)
    with suppress(Unsettled):
        if isinstance(answer := grouped.oracle.solve(box, deadline, Budget(cost, most)), Sat):
            return grouped.oracle.minimize(box, cost, deadline, at_least, answer.values)
        at_least = np.inf
    return Optimum(None, np.inf, at_least, PRECISION)
