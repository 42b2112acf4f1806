"""Sets that hit some sets and contain none of some others, from a SAT or a MaxSAT solver."""

from collections.abc import Collection, Iterable
from fractions import Fraction
from math import lcm

from pysat.examples.rc2 import RC2
from pysat.formula import WCNF
from pysat.solvers import Minisat22

from xlogic.arrays import Floats
from xlogic.clock import Deadline
from xlogic.solvers.sat import solve_in_time


def _literals(groups: Iterable[int], sign: int = 1) -> list[int]:
    return [sign * (group + 1) for group in groups]


def _chosen(model: list[int]) -> frozenset[int]:
    return frozenset([literal - 1 for literal in model if literal > 0])


class MapSolver:
    """Subset-maximal or subset-minimal such sets. Fixing the solver's phases is enough to make them so."""

    def __init__(self, count: int, *, maximal: bool) -> None:
        self.solver = Minisat22()
        self.solver.set_phases(_literals(range(count), 1 if maximal else -1))  # This also declares the variables.

    def hit(self, groups: Iterable[int]) -> None:
        self.solver.add_clause(_literals(groups))

    def block(self, groups: Iterable[int]) -> None:
        self.solver.add_clause(_literals(groups, -1))

    def next(self, deadline: Deadline, having: Collection[int] = ()) -> frozenset[int] | None:
        return _chosen(self.solver.get_model()) if solve_in_time(self.solver, _literals(having), deadline) else None


class MinimumHittingSet(RC2):
    """Such a set of least weight, from the core-guided MaxSAT solver RC2.

    Each set to hit or block is a hard clause, and each group has the soft clause "not chosen". Weights are scaled to
    whole numbers.
    """

    def __init__(self, weights: Floats, deadline: Deadline) -> None:
        exact = {weight: Fraction(repr(weight)) for weight in set(weights.tolist())}
        scale, formula = lcm(*(weight.denominator for weight in exact.values())), WCNF()
        whole = {weight: int(value * scale) for weight, value in exact.items()}
        self.deadline, self.weights = deadline, [whole[weight] for weight in weights.tolist()]
        for group, weight in enumerate(self.weights):
            formula.append([-group - 1] if weight else [-group - 1, group + 1], weight or None)
        super().__init__(formula, solver="minisat22", exhaust=True, minz=True)

    def _call_oracle(self, assumptions: list[int] = [], expect_interrupt: bool = False) -> bool:  # noqa: B006
        return solve_in_time(self.oracle, assumptions, self.deadline)

    def hit(self, groups: Iterable[int]) -> None:
        self.add_clause(_literals(groups))

    def block(self, groups: Iterable[int]) -> None:
        self.add_clause(_literals(groups, -1))

    def next(self) -> frozenset[int] | None:
        return None if (model := self.compute()) is None else _chosen(model)

    def weight(self, groups: Iterable[int]) -> int:
        return sum([self.weights[group] for group in groups])
