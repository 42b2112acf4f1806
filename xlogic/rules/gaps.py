"""The points of the domain that no rule covers. A rule set is complete when the solver finds none."""

from collections.abc import Iterator, Sequence

import numpy as np

from xlogic.arrays import Bools, Floats, below, ranges
from xlogic.clock import Deadline, Unsettled
from xlogic.model.decision import UNSURE
from xlogic.model.leaves import CellSets
from xlogic.problem.boxes import outside
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.queries.context import QueryContext
from xlogic.queries.readable import nearest
from xlogic.rules.growing import grown
from xlogic.rules.rule import Rule, bounds, meeting, passing
from xlogic.solvers.oracle import Sat


def completed(
    whole: QueryContext, rules: Sequence[Rule], most: float, seconds: float, deadline: Deadline
) -> tuple[list[Rule], bool | None]:
    """The rules and further ones for their gaps, up to `most` in all, and whether that leaves no gap."""
    rules, layout = list(rules), whole.layout
    try:
        while True:
            known = len(rules)
            for point in _gaps(whole, rules[:known], deadline):
                if any(meeting(rule.conditions, layout, point[None])[0] for rule in rules[known:]):
                    continue
                if len(rules) >= most or (label := whole.class_of(point)) == UNSURE:
                    return rules, False
                rules.append(grown(whole, point, label, np.zeros((0, len(point))), seconds, deadline))
            if len(rules) == known:
                return rules, True
    except Unsettled:
        return rules, None


def _gaps(whole: QueryContext, rules: Sequence[Rule], deadline: Deadline) -> Iterator[Floats]:
    """At least one if there is any. Raises Unsettled."""
    deadline.check()
    if not all(rule.conditions for rule in rules):
        return
    layout, cuts = whole.layout, dict[int, list[float]]()
    for condition in (condition for rule in rules for condition in rule.conditions if condition.levels is None):
        low, high = bounds(condition, layout.features[v := layout.index[condition.feature]])
        cuts.setdefault(v, []).extend([float(below(low)), high])
    context = whole.finer({v: np.array(some) for v, some in cuts.items()})
    oracle = context.open(context.model.any_class().obeying(*(outside(_box(rule, context.model)) for rule in rules)))
    for part in _parts(context.model):
        deadline.check()
        if isinstance(answer := oracle.solve(part, deadline), Sat):
            yield nearest(context, answer.values)


def _box(rule: Rule, model: ModelOnDomain) -> CellSets:
    """On a grid that is cut at the rule's bounds, any one value speaks for its cell."""
    space, layout = model.space, model.layout
    tested = ((layout.index[condition.feature], condition) for condition in rule.conditions)
    return {v: passing(condition, layout.features[v], space.low[space.grid.cells(v)]) for v, condition in tested}


def _parts(model: ModelOnDomain) -> Iterator[Bools]:
    """The domain, divided as the first tree divides it. Each part is an easy question, and may give its own gap."""
    space, (leaves, _) = model.space, model.leaves
    if not leaves.tree_count:
        yield space.open
    for leaf in range(leaves.starts[1]) if leaves.tree_count else ():
        runs = leaves.runs[leaves.run_starts[leaf] : leaves.run_starts[leaf + 1]]
        yield space.fixing(ranges(runs[:, 0], runs[:, 1])) & space.open
