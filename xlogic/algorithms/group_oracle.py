"""The oracle as the algorithms see it: they say which groups keep the instance's values, and it makes the box."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem
from xlogic.problem.variables import VariableGroups
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Oracle


@dataclass(eq=False)
class GroupOracle:
    """An oracle, an instance that is no witness, and the groups of variables that may be fixed to the instance."""

    oracle: Oracle
    groups: VariableGroups
    values: Floats  # The instance, with a value for each of the problem's variables.
    cells: Ints
    options: Options

    @property
    def problem(self) -> Problem:
        return self.oracle.problem

    @cached_property
    def instance_box(self) -> Bools:
        """The box in which every group is fixed."""
        box = self.problem.space.open & (self.groups.of_cell == len(self.groups))
        box[self.cells] = True
        return box

    @cached_property
    def nearby(self) -> Budget:
        """No limit, but a preference for witnesses that change little."""
        return Budget(Cost(np.where(self.instance_box, 0.0, 1.0), np.zeros(len(self.values)), self.values))

    def box(self, fixed: Iterable[int] | Ints) -> Bools:
        is_fixed = np.zeros(len(self.groups) + 1, bool)
        is_fixed[fixed if isinstance(fixed, np.ndarray) else np.fromiter(fixed, np.int64)] = True
        return self.instance_box | (self.problem.space.open > is_fixed[self.groups.of_cell])

    def changed(self, values: Floats) -> frozenset[int]:
        cells = self.problem.space.locate(values)
        return frozenset(self.groups.of_cell[cells[cells != self.cells]].tolist()) - {len(self.groups)}

    def cost(self, weights: Floats | Bools | float = 1.0) -> Cost:
        """Each changed group costs its weight. Every group must be a single variable."""
        space = self.problem.space
        fees = np.zeros(len(space))
        fees[self.groups.variables] = weights
        by_cell = fees[space.grid.owners]
        by_cell[self.cells] = 0
        return Cost(by_cell, np.zeros(len(space)), self.values, fees[fees > 0].min(initial=1.0))
