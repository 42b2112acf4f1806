"""The kinds of variable that a problem has, and the points that are made of them.

Each variable is an integer, its position in the problem's space. Its type says what may be asked of it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints, owners_of, starts_of
from xlogic.model.grid import Grid
from xlogic.model.leaves import CellSets, Leaves
from xlogic.model.space import Space
from xlogic.problem.problem import Comparison, Sum

ON = np.array([False, True, False])  # An indicator's cells are off, on and missing. The last is never open.


class FeatureVariable(int):
    """A variable that holds one point's value of a number or of a category."""


class Indicator(int):
    """A Boolean variable. A constraint turns it on to demand something that cells cannot say, or to count a change."""

    @property
    def on(self) -> CellSets:
        return {self: ON}


@dataclass(frozen=True, eq=False)
class Point:
    """One row among a problem's variables. It maps what a model says about a row onto those variables."""

    features: int  # How many of the model's variables are features. Defined variables and indicators follow them.
    variables: Ints  # For each of the model's variables, the problem's.
    cells: Ints  # For each of the model's cells, the problem's.
    own: Ints  # The features in which it may differ from the point that it is a twin of.
    fixed: Ints  # The model's cells to which some of those are fixed.
    # If it has one feature of its own and is required to come before the other point there: the rank of each of that
    # feature's cells, and whether values rise (1) or fall (-1) with the rank.
    order: tuple[Floats, int] | None = None
    # For some defined variables: whether the other point's value is then no lower (1) or no higher (-1).
    drifts: Mapping[int, int] = field(default_factory=dict)

    def __getitem__(self, feature: int) -> FeatureVariable:
        return FeatureVariable(self.variables[feature])

    def read(self, witness: Array) -> Array:
        """The row that a witness gives this point, or its features' entries in any table by variable."""
        return witness[self.variables[: self.features]]

    def of_sum(self, total: Sum, space: Space) -> Sum:
        def placed(table: Floats | None) -> Floats | None:
            return None if table is None else np.bincount(self.cells, table, len(space.open)).astype(float)

        replay = (own := total.replay) and (lambda witness: own(witness[self.variables]))
        return replace(total, offsets=placed(total.offsets), slopes=placed(total.slopes), replay=replay)

    def of_whole_sum(self, total: Sum, space: Space) -> Sum:
        """The same for a sum together with its arguments."""
        curves = tuple((self.of_sum(argument, space), curve) for argument, curve in total.curves)
        placed = partial(self.of_sum, space=space)
        networks = tuple((network.with_inputs(placed), weights) for network, weights in total.networks)
        return replace(placed(total), curves=curves, networks=networks)

    def of_comparison(self, comparison: Comparison) -> Comparison:
        terms = tuple((int(self.variables[v]), factor) for v, factor in comparison.terms)
        return replace(comparison, indicator=int(self.variables[comparison.indicator]), terms=terms)

    def of_leaves(self, leaves: Leaves, space: Space) -> tuple[Leaves, Bools]:
        """The leaves that this point can reach, over its own variables, and which of the given ones those are."""
        moved = leaves.moved(self.cells)
        alive = moved.meeting(space.open, space.grid)
        return moved.only(alive), alive


class VariableGroups:
    """Disjoint sets of variables, each of which is fixed or freed as a whole. They are numbered from 0."""

    def __init__(self, sets: Sequence[Sequence[int]], grid: Grid) -> None:
        self.starts = starts_of(list(map(len, sets)))
        self.variables = np.array([variable for some in sets for variable in some], np.int64)
        of_variable = np.full(len(grid), len(sets))
        of_variable[self.variables] = owners_of(self.starts)
        self.all_variables = np.append(self.variables, np.flatnonzero(of_variable == len(sets)))
        self.of_cell = of_variable[grid.owners]  # A cell that is in no group gets the number after the last.

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, group: int) -> Ints:
        return self.variables[self.starts[group] : self.starts[group + 1]]
