"""Smallest explanations, by implicit hitting sets.

AXps and CXps are each other's minimal hitting sets. So a minimum hitting set of the CXps found so far is a lower bound
on every AXp. If it suffices, it is a smallest AXp. If not, it gives a new CXp to hit. The same holds the other way
round.
"""

from collections.abc import Sequence
from contextlib import suppress

from xlogic.algorithms.deletion import AXp, CXp, extract_axp
from xlogic.algorithms.hitting_set import MinimumHittingSet
from xlogic.algorithms.marco import Extractor
from xlogic.arrays import Floats
from xlogic.clock import Deadline, Unsettled


def smallest_axp(extract: Extractor, best: AXp, allowed: Sequence[int], weights: Floats, deadline: Deadline) -> AXp:
    """An AXp of least weight among the allowed groups, given any one. Out of time, the lightest so far."""
    ranks, order = {group: (weights[group], -place) for place, group in enumerate(allowed)}, extract.order.tolist()
    with suppress(Unsettled), MinimumHittingSet(weights, deadline) as sets:
        for group in set(order) - set(allowed):
            sets.block([group])
        while (seed := sets.next()) is not None and sets.weight(seed) < sets.weight(best.groups):
            # A CXp is cheaper than a minimum hitting set, so several are gathered by extending the seed greedily.
            while isinstance(found := extract(seed, deadline), CXp):
                sets.hit(found.groups)
                seed |= {min(found.groups & ranks.keys(), key=ranks.__getitem__)}
            best = min(found, best, key=lambda axp: sets.weight(axp.groups))
        return best if best.minimal else extract_axp(extract.grouped, [g for g in order if g in best.groups], deadline)
    return best._replace(minimal=False)
