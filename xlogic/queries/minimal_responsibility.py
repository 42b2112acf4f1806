"""Responsibility as 1 / the size of the smallest contrastive explanation that contains a group."""

from contextlib import suppress

import numpy as np

from xlogic.algorithms.deletion import AXp, CXp
from xlogic.algorithms.hitting_set import MinimumHittingSet
from xlogic.algorithms.marco import Extractor
from xlogic.clock import Deadline, Unsettled
from xlogic.queries.context import QueryContext, over_records
from xlogic.queries.readable import nearest
from xlogic.queries.responsibility import Contingency, as_causes, in_turns, take_back, with_ties
from xlogic.results import Responsibility


@over_records
def minimal_responsibility(context: QueryContext, deadline: Deadline) -> Responsibility:
    found = smallest_cxps(context, Extractor(context.grouped, context.ranking), deadline)
    for own in found:
        # Where a group can change only along with the others, no row of the domain lies between the row and the flip.
        if own.pair and not (context.obeys(own.pair[0]) and context.class_of(own.pair[0]) == context.label):
            own.pair = nearest(context, context.values), own.pair[1]
    return with_ties(context, "minimal", as_causes(context, found), deadline)


def smallest_cxps(context: QueryContext, extract: Extractor, deadline: Deadline) -> list[Contingency]:
    """For each group, bounds on how many others the smallest CXp with it has."""
    found = [Contingency(0 if context.may_matter(group) else np.inf) for group in range(len(context.level))]
    known: list[AXp | CXp] = []
    every = frozenset(context.order)

    def settle(own: Contingency, sets: MinimumHittingSet) -> None:
        """Implicit hitting sets over the free groups: a new CXp hits every AXp, and contains no other CXp."""
        noted = 0
        while not own.is_settled:
            for earlier in known[noted:]:
                (sets.hit if isinstance(earlier, AXp) else sets.block)(earlier.groups)
            noted, seed = len(known), sets.next()
            own.fewest = min(own.size, np.inf if seed is None else len(seed) - 1)
            if seed is not None and not own.is_settled:
                known.append(latest := extract(every - seed, sets.deadline))
                if isinstance(latest, CXp):
                    for group in (changed := latest.groups):
                        found[group].offer(len(changed) - 1, *take_back(context, latest.point, group, changed))

    for group, turn in in_turns(context, found, deadline):
        with suppress(Unsettled), MinimumHittingSet(np.ones(len(every)), turn) as sets:
            sets.hit([group])
            settle(found[group], sets)
    return found
