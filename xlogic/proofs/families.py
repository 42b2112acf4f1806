"""Claims about all of a row's explanations. Each lists some reasons and flips, with a cover for the rest."""

import json
from collections.abc import Iterable, Mapping
from fractions import Fraction
from math import lcm

from xlogic.algorithms.deletion import AXp, CXp
from xlogic.algorithms.smallest import smallest_axp
from xlogic.arrays import Floats
from xlogic.proofs.causes import contingencies_of, fewest_of
from xlogic.proofs.checker import Json
from xlogic.proofs.covering import BUDGET, Goal, Remembering, Step, cover
from xlogic.proofs.prover import Prover
from xlogic.proofs.refusal import UNPROVABLE, refuse
from xlogic.proofs.rows import about, flip_of, groups_of
from xlogic.proofs.whole import ignores
from xlogic.queries.context import QueryContext
from xlogic.queries.minimal_responsibility import smallest_cxps
from xlogic.queries.readable import nearest
from xlogic.results.obligations import Independent
from xlogic.results.scores import Cause
from xlogic.solvers.oracle import Unsat


def attribution(context: QueryContext, shares: Mapping[str, float], prover: Prover) -> Json:
    family = Family(context, prover, rough=True)
    steps = family.cover(Goal(), "is left undecided")
    reasons = [one.groups for one in family.extract.found if isinstance(one, AXp)]
    for group, name in enumerate(context.level.names):
        if sum(group in reason for reason in reasons) / len(reasons) != shares[name]:
            refuse(f"the reasons that were found again give {name!r} another share")
    return family.claim() | {"facts": [{"kind": "attribution", "cover": family.numbered(steps)}]}


def smallest(context: QueryContext, groups: list[int], weights: Floats, excluded: list[int], prover: Prover) -> Json:
    family, decimals = Family(context, prover, rough=True), [Fraction(repr(weight)) for weight in weights.tolist()]
    # Implicit hitting sets find the few flips that matter, which makes the cover small.
    smallest_axp(family.extract, AXp(frozenset(groups), True), context.others(excluded), weights, prover.deadline)
    whole = [int(weight * lcm(*(one.denominator for one in decimals))) for weight in decimals]
    goal = Goal(frozenset(excluded), None, whole, sum(whole[group] for group in groups) - 1, pays_for_fixed=True)
    steps = family.cover(goal, "that is lighter could suffice")
    fact = {"kind": "smallest", "groups": groups, "weights": weights.tolist(), "excluded": excluded}
    return family.claim() | {"facts": [fact | {"cover": family.numbered(steps)}]}


def irrelevance(context: QueryContext, group: int, prover: Prover) -> Json:
    steps = (family := Family(context, prover)).in_none(group, None)
    return family.claim() | {"facts": [{"kind": "irrelevance", "group": group, "cover": family.numbered(steps)}]}


def minimal_responsibility(context: QueryContext, causes: Mapping[str, Cause], prover: Prover) -> Json:
    family, own = Family(context, prover), [causes[name] for name in context.level.names]
    if all(cause.score == cause.upper for cause in own):  # The query's own search finds the sets that are quickest.
        smallest_cxps(context, family.extract, prover.deadline)
    covers = [family.in_none(group, fewest_of(cause)) for group, cause in enumerate(own)]
    pairs = [family.needing(group, cause) if cause.pair else None for group, cause in enumerate(own)]
    claim, flips = family.claim(), [place for place in family.used if isinstance(family.extract.found[place], CXp)]
    stated = [
        {"fewest": fewest_of(cause), "cover": family.numbered(steps), "flip": None}
        | ({"flip": flips.index(pair[0]), "reason": family.used[pair[1]]} if pair else {})
        for cause, steps, pair in zip(own, covers, pairs, strict=True)
    ]
    return claim | {"facts": [{"kind": "responsibility", "causes": stated}]}


class Family:
    """The reasons and flips that some covers use."""

    def __init__(self, context: QueryContext, prover: Prover, rough: bool = False) -> None:
        self.context, self.prover = context, prover
        self.extract = Remembering(context.grouped, context.ranking, rough=rough)
        self.used: dict[int, int] = {}  # For each by its place among those found, its number once the claim is made.

    def cover(self, goal: Goal, words: str) -> list[Step]:
        steps = list(cover(goal, self.extract, self.prover.deadline))
        places = sorted({place for step in steps if isinstance(step, dict) for place in step} - {BUDGET})
        self.used |= dict.fromkeys(places, 0)
        self.prover.covered(words, self.context.level.names, goal, [self.extract.found[place] for place in places])
        return steps

    def in_none(self, group: int, size: int | None) -> list[Step] | None:
        """A cover that shows a group to be in no CXp of at most this size, unless none is needed."""
        context = self.context
        if size != 0 and not context.may_matter(group) and not self.prover.has_checker:  # The checker sees it alone.
            ignores(Independent(context.model, context.level.members[group]), self.prover)
        if size == 0 or not context.may_matter(group):
            return None
        goal = Goal(frozenset([group]), group, [1] * len(context.level) if size else (), size or 0)
        return self.cover(
            goal, f"could leave free a minimal flipping set with {json.dumps(context.level.names[group])}"
        )

    def needing(self, group: int, cause: Cause) -> tuple[int, int]:
        """The places of a flip that has a group, and of a reason which shows that the flip needs it.

        That reason is as large as can be, and so is quick to prove. It would be a poor clause, so covers come first.
        """
        found, every, grouped = self.extract.found, frozenset(self.context.order), self.context.grouped
        # The first witness is the row itself if the group changes only along with others, so the flip must name those.
        own, flipped = list(self.context.level.members[group]), cause.pair[1]
        kept = flipped.copy()
        kept[own] = self.context.values[own]
        for others in map(frozenset, contingencies_of(self.context, [group], cause._replace(pair=(kept, flipped)))):
            if isinstance(grouped.oracle.solve(grouped.box(every - others), self.prover.deadline), Unsat):
                found += [AXp(every - others, False), CXp(others | {group}, True, flipped)]
                self.used |= {len(found) - 1: 0, len(found) - 2: 0}
                return len(found) - 1, len(found) - 2
        return refuse(UNPROVABLE)

    def claim(self) -> Json:
        """All of the claim but its facts. It numbers the sets, so it must come after the last cover."""
        context, prover, found = self.context, self.prover, self.extract.found
        order = sorted(self.used, key=lambda place: isinstance(found[place], CXp))
        self.used = {place: number for number, place in enumerate(order)}
        sets = [found[place] for place in order]
        return about("family", context, prover) | {
            "groups": groups_of(context),
            "reasons": [self._reason(one.groups) for one in sets if isinstance(one, AXp)],
            "flips": [self._flip(one) for one in sets if isinstance(one, CXp)],
        }

    def _reason(self, fixed: Iterable[int]) -> Json:
        return {"fixed": sorted(fixed), "proofs": self.prover.none(flip_of(self.context, fixed), self.context.oracle)}

    def _flip(self, flip: CXp) -> Json:
        context, sought = self.context, flip_of(self.context, self.context.others(flip.groups))
        row = self.prover.one(sought, context.oracle.problem, nearest(context, flip.point))
        return {"free": sorted(flip.groups), "row": row}

    def numbered(self, steps: list[Step] | None) -> Json:
        numbers = self.used | {BUDGET: len(self.used)}
        return steps and [
            {"split": step} if isinstance(step, int) else {"farkas": [[numbers[k], share] for k, share in step.items()]}
            for step in steps
        ]
