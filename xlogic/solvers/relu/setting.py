"""What stays the same throughout one search: a disjunct's forms, the cost, and what a witness must reach."""

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.problem.cost import Cost
from xlogic.problem.problem import Problem
from xlogic.solvers.relu.forms import UNBOUNDED, Forms, bounded_comparisons
from xlogic.solvers.relu.nodes import Node, Variables

CLEARANCE = 1e-11  # As a share of a sum's size. A witness clears the margin by this, for the programme's own rounding.
LEEWAY = 1e-9  # The same for a comparison: a point that misses it by less can be mended.


class Setting:
    """`priced` has the variables with their costs, and `free` without."""

    def __init__(self, problem: Problem, forms: Forms, cost: Cost | None) -> None:
        self.problem, self.space, self.forms, self.cost = problem, problem.space, forms, cost
        self.comparisons = bounded_comparisons(problem)
        self.free, self.priced = self._variables(None), self._variables(cost)
        self.is_read = self.space.grid.holding(~forms.flat[forms.lines]) | problem.tied  # By value, and not by cell.
        is_sum = np.arange(len(forms.sizes)) < forms.units + forms.sums
        leeway = np.where(forms.ample > 0, LEEWAY, 0.0) * forms.sizes
        # The cheapest witnesses are made to reach `enough`. The search asks more, or each would be undercut by a hair.
        self.enough = np.where(is_sum, forms.margins + CLEARANCE * forms.sizes + forms.errors, leeway)
        self.clear = np.where(is_sum, 2 * self.enough, -LEEWAY * forms.sizes - forms.margins)

    def _variables(self, cost: Cost | None) -> Variables:
        """A variable with no rate gets an origin below its values, so that its base is the first of its corners."""
        space, grid = self.space, self.space.grid
        fees, rates, origin = np.zeros(len(space.open)), np.zeros(len(space)), np.full(len(space), -UNBOUNDED)
        if cost is not None:
            fees, rates = cost.fees.astype(np.float64), np.where(np.isnan(cost.origin), 0.0, cost.rates)
            origin = np.where(rates > 0, cost.origin, origin)
        return Variables(grid.starts, grid.missing, space.ordered, space.unit, space.anchor, fees, rates, origin)

    def root(self, box: Bools) -> Node:
        """A variable whose value matters only to the cost is put at the cheapest value of each cell."""
        space, sizes, owners = self.space, self.forms.sizes[: self.forms.units], self.space.grid.owners
        origin = self.cost.origin if self.cost else self.problem.instance
        nearest = space.nearest(np.arange(len(box)), np.zeros(len(box)) if origin is None else origin[owners])
        box = box & space.open
        ends = np.where(self.is_read[owners], [space.low, space.high], nearest)
        low, high = np.where(box & ~space.grid.missing, ends, 0.0)
        return Node(box, low, high, -2 * sizes, 2 * sizes, *np.zeros((2, len(sizes)), np.int64))

    def binding(self, node: Node, floors: Floats) -> Floats:
        """The floors, without those of each comparison whose indicator may be off or whose operand may be missing."""
        starts, floors = self.space.grid.starts, floors.copy()
        for form, one in enumerate(self.comparisons, self.forms.units + self.forms.sums):
            if node.box[starts[one.indicator]] or any(node.box[starts[v + 1] - 1] for v, _ in one.terms):
                floors[form] = -np.inf
        return floors

    def is_one_point(self, node: Node) -> bool:
        is_single = node.box.sum() == len(self.space) and (node.low == node.high)[node.box].all()
        return bool(is_single and not (self.problem.continuous & ~self.is_read).any())
