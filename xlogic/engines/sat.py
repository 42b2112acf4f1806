"""The SAT engine: CaDiCaL through python-sat, which learns of each sum only what the questions need."""

from fractions import Fraction
from math import inf
from threading import Event
from time import monotonic
from weakref import finalize

import pysolvers
from pysat.solvers import Solver

from xlogic.arrays import Floats
from xlogic.clock import Deadline, OutOfTime
from xlogic.encodings.skeleton import Skeleton
from xlogic.engines.base import Limit
from xlogic.engines.formulas import FormulaEngine, Way, WaySolver, in_background
from xlogic.engines.shortfalls import Shortfalls, Watcher
from xlogic.model.problem import Cost, Problem, Sum


class SatEngine(FormulaEngine):
    name = "sat"

    def open(self, way: Way) -> WaySolver:
        return SatSolver(self.problem, way)


class SatSolver(WaySolver):
    def __init__(self, problem: Problem, way: Way) -> None:
        self.space, self.skeleton = problem.space, Skeleton(problem, problem.space.open)
        self.bounds = {total: -Fraction(total.constant) - Fraction(total.margin) for total in way}
        self.solver, self.watcher = Solver(name="cadical195"), Watcher()
        self.solver.connect_propagator(self.watcher)
        finalize(self, self.solver.delete)  # Left until Python exits, it would outlive the module that deletes it.
        self.sums: dict[Sum | Cost, tuple[Shortfalls, dict[int, int]]] = {}  # With the guard of each allowance.

    def solve(self, limit: Limit, assumed: list[int], deadline: Deadline) -> Floats | set[int]:
        limits = [self._limit(total, bound, deadline) for total, bound in self.bounds.items()]
        if limit.cost is not None and limit.budget < inf:
            limits.append(self._limit(limit.cost, -Fraction(limit.budget), deadline))
        self.watcher.limits = limits
        if not self._is_satisfiable([*(guard for _, _, guard in limits), *assumed], deadline):
            return set(self.solver.get_core() or ())
        model = self.solver.get_model()
        return self.space.low[self.skeleton.cells(lambda literal: model[abs(literal) - 1] == literal)]

    def _limit(self, key: Sum | Cost, bound: Fraction, deadline: Deadline) -> tuple[Shortfalls, int, int]:
        if key not in self.sums:
            self.sums[key] = self._watched(key, deadline), {}
        shortfalls, guards = self.sums[key]
        if (allowance := shortfalls.allowance(bound)) not in guards:
            guard = self.skeleton.new()
            if looser := [other for other in guards if other > allowance]:  # What was learnt there holds here.
                self.skeleton.add([-guard, guards[min(looser)]])
            self.solver.observe(guard)
            guards[allowance] = guard
        return shortfalls, allowance, guards[allowance]

    def _watched(self, key: Sum | Cost, deadline: Deadline) -> Shortfalls:
        skeleton, ladders = self.skeleton, []
        terms = skeleton.terms(key, deadline) if isinstance(key, Sum) else skeleton.table_terms(-key.least(self.space))
        for term in terms:
            deadline.check()
            ladders.append(skeleton.ladder(term))
        self.watcher.watch(shortfalls := Shortfalls(ladders))
        for literal in shortfalls.rungs:
            self.solver.observe(literal)
        self.solver.set_phases([-literal for literal in shortfalls.rungs])  # Each term tries its best first.
        return shortfalls

    def _is_satisfiable(self, assumed: list[int], deadline: Deadline) -> bool:
        """In the main thread, python-sat would answer Ctrl-C by jumping out of the watcher's Python frames."""
        clauses, stopped = self.skeleton.clauses, Event()
        while clauses:
            deadline.check()
            self.solver.append_formula(clauses[-20_000:])
            del clauses[-20_000:]
        return in_background(lambda: solve_in_time(self.solver, assumed, deadline, stopped), stopped.set, deadline)


def solve_in_time(solver: Solver, assumed: list[int], deadline: Deadline, stopped: Event | None = None) -> bool:
    """Solve a few conflicts at a time, since not every solver can be interrupted."""
    conflicts = 50
    while not (stopped and stopped.is_set()):
        deadline.check()
        solver.conf_budget(conflicts)
        began = monotonic()
        try:
            if (answer := solver.solve_limited(assumed)) is not None:
                return bool(answer)
        except pysolvers.error as error:  # python-sat's word for Ctrl-C.
            raise KeyboardInterrupt from error
        conflicts = 2 * conflicts if monotonic() - began < 0.05 else max(50, conflicts // 2)
    raise OutOfTime
