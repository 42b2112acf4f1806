"""How one decision depends on protected features: through every sufficient reason, some, or none."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from xlogic.algorithms.deletion import extract_axp
from xlogic.arrays import Ints
from xlogic.claims.group_rates import rates_beside
from xlogic.claims.names import absent_columns, names_of, protected_features
from xlogic.claims.population import Population
from xlogic.claims.sufficiency import suffices
from xlogic.clock import Deadline, Unsettled
from xlogic.problem.boxes import cell_box, outside
from xlogic.problem.builder import ProblemBuilder
from xlogic.queries.context import QueryContext
from xlogic.queries.membership import relevant
from xlogic.results import Abductive, DecisionFairness
from xlogic.solvers.oracle import Sat


def decision_fairness(
    context: QueryContext, deadline: Deadline, population: Population, protected: Iterable[str] | None
) -> DecisionFairness:
    """Every reason uses a protected group exactly when the other groups do not suffice."""
    protected = None if protected is None else names_of(protected, "protected")
    features = protected_features(context, protected)
    groups = _protected_groups(context, set(features.tolist()), protected or [])
    rates = rates_beside(context, deadline.share(0.2), population, protected, None)
    finding, _ = suffices(context, context.others(groups), deadline)
    stand_ins, settled = {}, False
    with suppress(Unsettled):
        stand_ins = {context.layout.names[v]: some for v in features if (some := _pins(context, features, v, deadline))}
        settled = True
    uses, reason = "every" if finding.holds is False else None, None
    if finding.holds:
        uses, reason = _use(context, groups, deadline)
    verdict = finding.about(context, settled and uses is not None)
    names = *context.level.named(groups), *absent_columns(context, protected)
    return DecisionFairness(*verdict, protected=names, uses=uses, explanation=reason, stand_ins=stand_ins, groups=rates)


def _protected_groups(context: QueryContext, features: set[int], named: list[str]) -> list[int]:
    """Those that are named or hold a protected feature, unless that is derived and one of those holds it too."""
    holding = {group: features & set(members) for group, members in enumerate(context.level.members)}
    chosen = [group for group, name in enumerate(context.level.names) if name in named]
    chosen += [group for group, own in holding.items() if any(sum(v in o for o in holding.values()) == 1 for v in own)]
    left = features.difference(*(holding[group] for group in chosen))
    return sorted({*chosen, *(group for group, own in holding.items() if own & left)})


def _use(context: QueryContext, groups: list[int], deadline: Deadline) -> tuple[str | None, Abductive | None]:
    uses: str | None = "no"
    for done, group in enumerate(groups):
        found = relevant(context, deadline.turn(len(groups) - done), context.level.names[group])
        if isinstance(found.explanation, Abductive):
            return "some", found.explanation
        uses = None if found.holds is None else uses
    return uses, None


def _pins(context: QueryContext, protected: Ints, v: int, deadline: Deadline) -> tuple[str, ...]:
    """A minimal set of unprotected features whose values leave a protected one no cell but its own."""
    model, others = context.model, np.setdiff1d(np.arange(len(context.row)), protected)
    if not model.domain.ties_features:
        return ()
    elsewhere = ProblemBuilder(model).require(outside(cell_box([context.cells[v]], model.space.grid))).problem
    grouped = context.counted(elsewhere, others[:, None].tolist(), context.values)
    if isinstance(grouped.oracle.solve(grouped.box(every := np.arange(len(others))), deadline), Sat):
        return ()
    if not (axp := extract_axp(grouped, every, deadline, keeps_order=True)).minimal:
        raise Unsettled
    return tuple(model.layout.names[other] for other in others[sorted(axp.groups)])
