"""The SAT engine: CaDiCaL through python-sat, with each sum refined only as far as the question needs."""

from fractions import Fraction
from time import monotonic

import numpy as np
import pysolvers
from pysat.solvers import Solver

from xlogic.arrays import Floats
from xlogic.clock import Deadline
from xlogic.encodings.cnf import Tally
from xlogic.encodings.skeleton import Skeleton
from xlogic.engines.base import Limit
from xlogic.engines.formulas import FormulaEngine
from xlogic.model.problem import Cost, Problem, Sum


class SatEngine(FormulaEngine):
    name = "sat"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem := problem.without_grains())
        self.skeleton = Skeleton(problem, problem.space.open)
        self.solver = Solver(name="cadical195")
        self.tallies: dict[Sum | Cost, Tally] = {}

    def solve(self, way: tuple[Sum, ...], limit: Limit, assumed: list[int], deadline: Deadline) -> Floats | set[int]:
        bounds = {self._tally(total, deadline): -Fraction(total.constant) - Fraction(total.margin) for total in way}
        if limit.cost is not None and limit.budget < np.inf:
            bounds[self._tally(limit.cost, deadline)] = -Fraction(limit.budget)
        assumed = assumed + [tally.at_least(bound) for tally, bound in bounds.items()]
        while self._is_satisfiable(assumed, deadline):
            true = set(self.solver.get_model())
            short = [tally for tally, bound in bounds.items() if tally.value(true) < bound]
            if not short:
                return self.problem.space.low[self.skeleton.cells(true.__contains__)]
            for tally in short:
                tally.refine(deadline)
        return set(self.solver.get_core() or ())

    def _tally(self, key: Sum | Cost, deadline: Deadline) -> Tally:
        if key not in self.tallies:
            if isinstance(key, Sum):
                terms = self.skeleton.terms(key, deadline)
            else:
                terms = self.skeleton.table_terms(-key.least(self.problem.space))
            self.tallies[key] = Tally(self.skeleton, terms, deadline)
        return self.tallies[key]

    def _is_satisfiable(self, assumed: list[int], deadline: Deadline) -> bool:
        clauses = self.skeleton.clauses
        while clauses:
            deadline.check()
            self.solver.append_formula(clauses[-20_000:])
            del clauses[-20_000:]
        return solve_in_time(self.solver, assumed, deadline)


def solve_in_time(solver: Solver, assumed: list[int], deadline: Deadline) -> bool:
    """Solve a few conflicts at a time, since not every solver can be interrupted."""
    conflicts = 50
    while True:
        deadline.check()
        solver.conf_budget(conflicts)
        began = monotonic()
        try:
            if (answer := solver.solve_limited(assumed)) is not None:
                return bool(answer)
        except pysolvers.error as error:  # python-sat's word for Ctrl-C.
            raise KeyboardInterrupt from error
        conflicts = 2 * conflicts if monotonic() - began < 0.05 else max(50, conflicts // 2)
