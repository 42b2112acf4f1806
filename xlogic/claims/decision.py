"""How one decision depends on protected features: through every sufficient reason, some, or none."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from xlogic.arrays import Ints
from xlogic.claims.names import names_of, protected_features
from xlogic.claims.sufficiency import suffices
from xlogic.clock import Deadline, Unsettled
from xlogic.engines.walk import Refuted
from xlogic.model.rules import cell_box, outside
from xlogic.queries.case import Case
from xlogic.queries.membership import relevant
from xlogic.results.reasons import Abductive
from xlogic.results.verdicts import DecisionFairness


def decision_fairness(case: Case, deadline: Deadline, protected: Iterable[str] | None) -> DecisionFairness:
    """Every reason uses a protected group exactly when the other groups do not suffice."""
    protected = None if protected is None else names_of(protected, "protected")
    features = protected_features(case, protected)
    groups = _protected_groups(case, set(features.tolist()), protected or [])
    finding, _ = suffices(case, set(case.order) - set(groups), deadline)
    stand_ins, settled = {}, False
    with suppress(Unsettled):
        stand_ins = {case.scope.layout.names[v]: some for v in features if (some := _pins(case, features, v, deadline))}
        settled = True
    uses, reason = "every" if finding.holds is False else None, None
    if finding.holds:
        uses, reason = _use(case, groups, deadline)
    verdict = (*case.answered(settled and uses is not None), *finding)
    return DecisionFairness(*verdict, case.level.named(groups), uses, reason, stand_ins)


def _protected_groups(case: Case, features: set[int], named: list[str]) -> list[int]:
    """Those that are named or hold a protected feature, unless that is derived and one of those holds it too."""
    holding = {group: features & set(members) for group, members in enumerate(case.level.members)}
    chosen = [group for group, name in enumerate(case.level.names) if name in named]
    chosen += [group for group, own in holding.items() if any(sum(v in o for o in holding.values()) == 1 for v in own)]
    left = features.difference(*(holding[group] for group in chosen))
    return sorted({*chosen, *(group for group, own in holding.items() if own & left)})


def _use(case: Case, groups: list[int], deadline: Deadline) -> tuple[str | None, Abductive | None]:
    uses: str | None = "no"
    for done, group in enumerate(groups):
        found = relevant(case, deadline.share(1 / (len(groups) - done)), case.level.names[group])
        if isinstance(found.explanation, Abductive):
            return "some", found.explanation
        uses = None if found.holds is None else uses
    return uses, None


def _pins(case: Case, protected: Ints, v: int, deadline: Deadline) -> tuple[str, ...]:
    """A minimal set of unprotected features whose values leave a protected one no cell but its own."""
    if not case.scope.domain.constraints:
        return ()
    space = case.scope.space
    engine = case.open(case.scope.anything().obeying(outside(cell_box([case.cells[v]], space.grid))))

    def pins(fixed: Ints) -> bool:
        return isinstance(engine.find(space.fixing(case.cells[fixed]), deadline), Refuted)

    fixed = np.setdiff1d(np.arange(len(case.subject.row.values)), protected)
    if not pins(fixed):
        return ()
    for other in fixed:
        fixed = fewer if pins(fewer := fixed[fixed != other]) else fixed
    return tuple(case.scope.layout.names[other] for other in fixed)
