"""The search over ReLU networks as an oracle."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import NEVER, Deadline
from xlogic.model.grid import Grid
from xlogic.model.leaves import NO_LEAVES
from xlogic.model.space import Space
from xlogic.problem.cost import PRECISION, Budget, Cost
from xlogic.problem.problem import ALWAYS, HiddenLayers, Problem, Sum
from xlogic.solvers.backend import Backend, Candidate
from xlogic.solvers.knapsack.search import WIDEST_TOLERANCE
from xlogic.solvers.optimize import CostBounds
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import NoProof, Optimum, Oracle, Proof, Sat, TooClose, Unsat
from xlogic.solvers.relu.forms import UNBOUNDED, Forms, forms_of, is_condition
from xlogic.solvers.relu.search import Search

WIDENING = 4  # The gap that rounding leaves below a least cost is looked for in steps of this factor.


class Part(NamedTuple):
    """A disjunct's forms, and an oracle for its trees and the constraints if there are any."""

    forms: Forms
    discrete: Oracle | None


class ReluSearch(Backend):
    """The engine "search", for a problem that holds networks. `reopen` gives an oracle for a problem of cells alone."""

    engine, resumes = "search", True

    def __init__(self, problem: Problem, options: Options, reopen: Callable[[Problem, Options], Oracle]) -> None:
        super().__init__(problem, options)
        self._reopen = reopen

    @cached_property
    def _parts(self) -> list[Part]:
        return [Part(forms_of(self.problem, sums), self._discrete(sums)) for sums in self.problem.disjuncts]

    def _discrete(self, disjunct: tuple[Sum, ...]) -> Oracle | None:
        """A sum that has both trees and networks is in neither part, and is left to the judge."""
        problem = self.problem
        if all(map(is_condition, disjunct)) and not problem.constraints.tree_count:
            return None
        sums = tuple(total for total in disjunct if not total.networks)
        # It is asked under a new cost each time, for which the bitset search would have to be set up again.
        options = replace(self.options, bitset_search=False)
        return self._reopen(replace(problem, disjuncts=(sums,), judge=lambda _: True).relaxed(), options)

    def candidates(
        self, box: Bools, budget: Budget, deadline: Deadline, proof: Proof | None = None
    ) -> Iterator[Candidate | Unsat]:
        is_doubted = False
        for place, (forms, discrete) in enumerate(self._parts):
            if not forms.sizes.max(initial=0) < UNBOUNDED:
                raise TooClose  # So large a value leaves no digit of the others.
            search = Search(self.problem, forms, discrete, box, budget, deadline, proof[place] if proof else None)
            yield from search.candidates()
            is_doubted |= search.is_doubted
        if is_doubted:
            raise TooClose
        yield Unsat(proof=proof)

    def solve(self, box: Bools, deadline: Deadline, budget: Budget | None = None, prove: bool = False) -> Sat | Unsat:
        if not prove:
            return super().solve(box, deadline, budget)
        if self.problem.comparisons or self.problem.definitions:
            raise NoProof
        found = next(self.candidates(box, budget or Budget(), deadline, [[] for _ in self.problem.disjuncts]))
        if isinstance(found, Candidate) and not found.is_sure:
            raise NoProof
        return found if isinstance(found, Unsat) else Sat(found.values)

    def minimize(
        self, box: Bools, cost: Cost, deadline: Deadline, at_least: float = 0.0, known: Floats | None = None
    ) -> Optimum:
        """If only the library's rounding parts the two bounds, the optimum's precision says so."""
        bounds = _NearBounds(self.problem, box, cost, at_least, known)
        found = bounds.closed(self, deadline)
        return (
            found._replace(precision=max(found.precision, found.cost - found.lower_bound)) if bounds.is_near else found
        )


class _NearBounds(CostBounds):
    """Points that cannot be replayed lie just below the cheapest witness, so the lower bound is looked for there."""

    is_near = False

    def _bisect_doubts(self, backend: Backend, deadline: Deadline) -> None:
        size = self.cost.size(self.upper)
        gap = PRECISION * size
        while not self.cost.whole and gap <= WIDEST_TOLERANCE * size and self.lower < self.upper - gap < np.inf:
            budget = Budget(self.cost, self.upper - gap * (1 - PRECISION))
            if isinstance(next(backend.candidates(self.box, budget, deadline)), Unsat):
                self.lower = budget.amount
            gap *= WIDENING
        self.is_near = self.best is not None and self.upper - self.lower <= WIDEST_TOLERANCE * size
        if not self.is_near:
            super()._bisect_doubts(backend, deadline)


@cache
def load_kernels() -> None:
    """Compile the kernels, or load them from the cache, on two questions about the units relu(x) and relu(x)."""
    space = Space.everything(Grid.cut_at([np.zeros(0)]), np.ones(1, bool), np.zeros(1, bool))
    space = replace(space, open=~space.grid.missing).limited(-np.ones(1), np.ones(1), np.zeros(1), np.zeros(1))
    unit = replace(ALWAYS, constant=0.0, offsets=np.zeros(2), slopes=np.array([1.0, 0.0]))
    for weights in [1.0, 1.0], [1.0, -1.0]:  # The first has a witness to make cheaper, and the second needs a split.
        total = replace(ALWAYS, constant=-0.25, networks=((HiddenLayers((unit, unit), ()), np.array(weights)),))
        problem = Problem(space, NO_LEAVES, np.zeros(0), ((total,),), NO_LEAVES, (), lambda _: True)
        budget = Budget(Cost(np.zeros(2), np.ones(1), np.zeros(1)))
        next(Search(problem, forms_of(problem, [total]), None, space.open, budget, NEVER).candidates(), None)
