"""The SAT back end: CDCL with lazy clause generation, on CaDiCaL through python-sat.

The trees are clauses (`encodings.tree_encoding`). The sums are not encoded: a propagator (`pseudo_boolean`) watches
them, and adds a clause for each conflict. Each bound on a sum has a guard literal, which is assumed to put it in force.

A solver that is chosen by name need not take a propagator, so it gets the sums as clauses (`encodings.cnf`).
"""

from abc import abstractmethod
from collections.abc import Mapping
from fractions import Fraction
from math import inf
from threading import Event
from time import monotonic
from weakref import finalize

import pysolvers
from pysat.solvers import Solver

from xlogic.arrays import Floats
from xlogic.clock import Deadline, OutOfTime
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem, Sum
from xlogic.solvers.encodings.cnf import PbEncoding
from xlogic.solvers.encodings.tree_encoding import Term, TreeEncoding
from xlogic.solvers.incremental import DisjunctSolver, IncrementalBackend, Sums, in_background
from xlogic.solvers.pseudo_boolean import PbPropagator, PseudoBooleanSum

BATCH = 20_000  # This many clauses are added between two looks at the clock.
SLICE = 0.05  # The number of conflicts in one call adapts, so that a call takes about this many seconds.
FEWEST_CONFLICTS = 50  # With fewer, restarting the solver would take most of the time.


class SatBackend(IncrementalBackend):
    """The engine "sat"."""

    engine = "sat"

    def open(self, disjunct: Sums) -> DisjunctSolver:
        name = self.options.solver
        return (
            LazySolver(self.problem, disjunct, "cadical195")
            if name is None
            else EagerSolver(self.problem, disjunct, name)
        )


class SatSolver(DisjunctSolver):
    """One of python-sat's solvers, with the trees of one disjunct."""

    def __init__(self, problem: Problem, disjunct: Sums, name: str) -> None:
        self.space, self.encoding = problem.space, TreeEncoding(problem, problem.space.open)
        self.bounds = loosest_bounds(disjunct)
        self.solver = Solver(name=name)
        finalize(self, self.solver.delete)  # Left until Python exits, it would outlive the module that deletes it.

    @abstractmethod
    def guards(self, bounds: Mapping[Sum | Cost, Fraction], deadline: Deadline) -> list[int]:
        """Literals that hold each sum, and minus a cost, to at least its bound."""

    def solve(self, budget: Budget, assumed: list[int], deadline: Deadline) -> Floats | set[int]:
        bounds: dict[Sum | Cost, Fraction] = dict(self.bounds.items())
        if budget.cost is not None and budget.amount < inf:
            bounds[budget.cost] = -Fraction(budget.amount)
        guards, clauses = self.guards(bounds, deadline), self.encoding.clauses
        while clauses:
            deadline.check()
            self.solver.append_formula(clauses[-BATCH:])
            del clauses[-BATCH:]
        if not self.is_satisfiable([*guards, *assumed], deadline):
            return set(self.solver.get_core() or ())
        model = set(self.solver.get_model())
        return self.space.low[self.encoding.cells(lambda literal: literal in model)]

    def terms(self, key: Sum | Cost, deadline: Deadline) -> list[Term]:
        encoding = self.encoding
        return encoding.terms(key, deadline) if isinstance(key, Sum) else encoding.table_terms(-key.least(self.space))

    def is_satisfiable(self, assumed: list[int], deadline: Deadline) -> bool:
        """In the main thread, python-sat would answer Ctrl-C by jumping out of the propagator's Python frames."""
        stopped = Event()
        return in_background(lambda: solve_in_time(self.solver, assumed, deadline, stopped), stopped.set, deadline)


class EagerSolver(SatSolver):
    """Any solver, with the sums as clauses."""

    def __init__(self, problem: Problem, disjunct: Sums, name: str) -> None:
        super().__init__(problem, disjunct, name)
        self.sums: dict[Sum | Cost, PbEncoding] = {}
        self.literals: dict[tuple[Sum | Cost, Fraction], int] = {}

    def guards(self, bounds: Mapping[Sum | Cost, Fraction], deadline: Deadline) -> list[int]:
        for key, bound in bounds.items():
            if key not in self.sums:
                self.sums[key] = PbEncoding(self.encoding, self.terms(key, deadline), deadline)
            if (key, bound) not in self.literals:
                self.literals[key, bound] = self.sums[key].at_least(bound)
        return [self.literals[limit] for limit in bounds.items()]


class LazySolver(SatSolver):
    """CaDiCaL, with the propagator of the sums."""

    def __init__(self, problem: Problem, disjunct: Sums, name: str) -> None:
        super().__init__(problem, disjunct, name)
        self.propagator = PbPropagator()
        self.solver.connect_propagator(self.propagator)
        self.sums: dict[Sum | Cost, tuple[PseudoBooleanSum, dict[int, int]]] = {}  # With the guard of each allowance.

    def guards(self, bounds: Mapping[Sum | Cost, Fraction], deadline: Deadline) -> list[int]:
        self.propagator.limits = [self._limit(key, bound, deadline) for key, bound in bounds.items()]
        return [guard for _, _, guard in self.propagator.limits]

    def _limit(self, key: Sum | Cost, bound: Fraction, deadline: Deadline) -> tuple[PseudoBooleanSum, int, int]:
        if key not in self.sums:
            self.sums[key] = self._watched(key, deadline), {}
        watched, guards = self.sums[key]
        if (allowance := watched.allowance(bound)) not in guards:
            guard = self.encoding.new()
            if looser := [other for other in guards if other > allowance]:  # What was learnt there holds here.
                self.encoding.add([-guard, guards[min(looser)]])
            self.solver.observe(guard)
            guards[allowance] = guard
        return watched, allowance, guards[allowance]

    def _watched(self, key: Sum | Cost, deadline: Deadline) -> PseudoBooleanSum:
        encoding, encoded = self.encoding, []
        for term in self.terms(key, deadline):
            deadline.check()
            encoded.append(encoding.order_encoded(term))
        self.propagator.watch(watched := PseudoBooleanSum(encoded))
        for literal in watched.rungs:
            self.solver.observe(literal)
        self.solver.set_phases([-literal for literal in watched.rungs])  # Each term tries its best first.
        return watched


def loosest_bounds(disjunct: Sums) -> dict[Sum, Fraction]:
    """The least that each sum's terms can add up to at a witness."""
    return {total: -Fraction(total.constant) - Fraction(total.margin) for total in disjunct}


def solve_in_time(solver: Solver, assumed: list[int], deadline: Deadline, stopped: Event | None = None) -> bool:
    """Solve a few conflicts at a time, since not every solver can be interrupted."""
    conflicts = FEWEST_CONFLICTS
    while not (stopped and stopped.is_set()):
        deadline.check()
        solver.conf_budget(conflicts)
        began = monotonic()
        try:
            if (answer := solver.solve_limited(assumed)) is not None:
                return bool(answer)
        except pysolvers.error as error:  # This is how python-sat reports Ctrl-C.
            raise KeyboardInterrupt from error
        conflicts = 2 * conflicts if monotonic() - began < SLICE else max(FEWEST_CONFLICTS, conflicts // 2)
    raise OutOfTime
