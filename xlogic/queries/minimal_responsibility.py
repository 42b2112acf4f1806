"""Responsibility as 1 / the size of the smallest contrastive explanation that contains a group."""

from contextlib import suppress

import numpy as np

from xlogic.clock import Deadline, Unsettled
from xlogic.queries.case import Case
from xlogic.queries.duality import Prober
from xlogic.queries.minimal import Flip, Reason
from xlogic.queries.responsibility import Contingency, as_causes, in_turns, take_back, with_ties
from xlogic.queries.seeds import LightestSeeds
from xlogic.results.scores import Responsibility


def minimal_responsibility(case: Case, deadline: Deadline) -> Responsibility:
    found = [Contingency(0 if case.may_matter(group) else np.inf) for group in range(len(case.level))]
    known: list[Reason | Flip] = []
    probe = Prober(case)
    for group, turn in in_turns(case, found, deadline):
        with suppress(Unsettled):
            _smallest_with(case, probe, group, found, known, turn)
    return with_ties(case, "minimal", as_causes(case, found), deadline)


def _smallest_with(
    case: Case, probe: Prober, group: int, found: list[Contingency], known: list[Reason | Flip], deadline: Deadline
) -> None:
    """The seeds are free groups: a new minimal flip meets every reason and contains no other minimal flip."""
    own, every = found[group], frozenset(case.order)
    with LightestSeeds(np.ones(len(every)), deadline) as seeds:
        seeds.meet([group])
        noted = 0
        while not own.is_settled:
            for earlier in known[noted:]:
                (seeds.meet if isinstance(earlier, Reason) else seeds.avoid)(earlier.groups)
            noted, seed = len(known), seeds.next()
            own.fewest = min(own.size, np.inf if seed is None else len(seed) - 1)
            if seed is not None and not own.is_settled:
                known.append(latest := probe(every - seed, deadline))
                if isinstance(latest, Flip):
                    _credit(case, latest, found)


def _credit(case: Case, flip: Flip, found: list[Contingency]) -> None:
    for group in flip.groups:
        found[group].offer(len(flip.groups) - 1, *take_back(case, flip.point, group, flip.groups))
