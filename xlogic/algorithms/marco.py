"""All AXps and CXps, each once, by MARCO (Liffiton, Previti, Malik and Marques-Silva, "Fast, Flexible MUS
Enumeration").

A *map solver* holds a formula over one variable for each group, whose models are the sets of fixed groups that nothing
found so far accounts for. Each model, or *seed*, either suffices and shrinks to a new AXp, or does not and gives a new
CXp outside it. An AXp A then adds the clause OR(not g for g in A), and a CXp C adds OR(g for g in C). When no model is
left, all are found.
"""

import numpy as np

from xlogic.algorithms.deletion import AXp, CXp, axp_from, extract_cxp, guessed
from xlogic.algorithms.group_oracle import GroupOracle
from xlogic.algorithms.hitting_set import MapSolver
from xlogic.arrays import Ints
from xlogic.clock import Deadline, Unsettled
from xlogic.solvers.fast_deletion import KnownDuals
from xlogic.solvers.oracle import Sat, Unsat


class Extractor:
    """Turns any set of fixed groups into an AXp or a CXp. Each one that it finds shortens its later deletions.

    Where CXps only guide a search for AXps, `rough` spares the proofs that they are minimal.
    """

    def __init__(self, grouped: GroupOracle, order: Ints, *, rough: bool = False) -> None:
        self.grouped, self.order, self.rough = grouped, order, rough and grouped.options.rough_cxps
        self.axps, self.cxps = KnownDuals(len(order)), KnownDuals(len(order))

    def __call__(self, fixed: frozenset[int], deadline: Deadline) -> AXp | CXp:
        """An AXp within the fixed groups or, if there is none, a CXp outside them."""
        guess = guessed(self.grouped, self.order, np.fromiter(fixed, np.int64), deadline, self.cxps)
        found: AXp | CXp
        if guess and not guess.witness:
            found = AXp(guess.groups, True)
        elif guess and guess.witness and self.rough:
            found = CXp(guess.groups, False, guess.witness.values)
        elif not (found := self._by_deletion(fixed, guess.witness if guess else None, deadline)).minimal:
            raise Unsettled
        if self.grouped.options.known_duals:
            (self.cxps if isinstance(found, CXp) else self.axps).add(found.groups)
        return found

    def _by_deletion(self, fixed: frozenset[int], witness: Sat | None, deadline: Deadline) -> AXp | CXp:
        grouped, is_fixed = self.grouped, np.array([group in fixed for group in self.order.tolist()], bool)
        box = grouped.box(self.order[is_fixed])
        answer = witness or grouped.oracle.solve(box, deadline, grouped.nearby)
        if isinstance(answer, Unsat):
            return axp_from(grouped, self.order[is_fixed], answer, deadline, self.cxps)
        return extract_cxp(grouped, box, self.order[~is_fixed].tolist(), answer, deadline, self.axps)


class Marco:
    """The enumerator. With `axps_first` its seeds are maximal, which favours AXps. Minimal seeds favour CXps."""

    def __init__(self, grouped: GroupOracle, order: Ints, *, axps_first: bool) -> None:
        self.extract, self.map = Extractor(grouped, order, rough=axps_first), MapSolver(len(order), maximal=axps_first)
        self.seen: set[int] = set()  # The groups of all that has been found.

    def note(self, found: AXp | CXp) -> None:
        (self.map.block if isinstance(found, AXp) else self.map.hit)(found.groups)
        self.seen |= found.groups

    def next(self, deadline: Deadline) -> AXp | CXp | None:
        if (seed := self.map.next(deadline)) is None:
            return None
        self.note(found := self.extract(seed, deadline))
        return found

    def cxp_with(self, group: int, deadline: Deadline) -> CXp | None:
        """A CXp that holds a group, if there is one.

        Each seed may be an AXp with the group, and is tried without it.
        """
        while (seed := self.map.next(deadline, having=[group])) is not None:
            self.note(found := self.extract(seed - {group}, deadline))
            if isinstance(found, CXp) and group in found.groups:
                return found
        return None
