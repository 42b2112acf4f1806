"""An oracle for problems with defined variables, by abstraction refinement.

The search over cells solves the relaxation in which a defined variable is free. Round each of its candidates, a room of
values either holds a witness or rules out a box of cells. When candidates keep falling in such boxes, the search starts
again with the boxes as constraints, and with a table for each definition. There is no witness once it finds no
candidate at all.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, above
from xlogic.clock import Deadline
from xlogic.model.leaves import Leaves
from xlogic.problem.boxes import outside
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem
from xlogic.problem.tape import cells_meeting, hulls
from xlogic.solvers.backend import Backend, Candidate
from xlogic.solvers.defined.narrowing import Demands, narrow
from xlogic.solvers.defined.programme import relax
from xlogic.solvers.defined.rooms import DefinedRoom
from xlogic.solvers.defined.spatial import Spatial
from xlogic.solvers.defined.tables import tables_of
from xlogic.solvers.optimize import CostBounds
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Optimum, TooClose, Unsat

# Starting again costs about as much as this many candidates that fall in a box which is ruled out already.
PATIENCE = 50


class Defined(Backend):
    """`opened` gives the search over cells for a relaxation."""

    engine, resumes = "search", True

    def __init__(self, problem: Problem, options: Options, opened: Callable[[Problem], Backend]) -> None:
        if problem.instance is None:
            problem = replace(problem, instance=np.zeros(len(problem.space)))
        super().__init__(problem, options)
        self.opened, self.relaxed = opened, problem.relaxed()

    @cached_property
    def plain(self) -> Backend:
        """The search without tables, which settles most boxes."""
        return self.opened(self.relaxed)

    @cached_property
    def spatial(self) -> Spatial:
        return Spatial(self.problem)

    @cached_property
    def pieces(self) -> Ints:
        """It changes between two cells of a variable if values that the variable may not take lie between them."""
        space = self.problem.space
        with np.errstate(over="ignore"):
            following = space.rounded(space.grid.owners, above(space.high), 1)
        return np.cumsum(np.append(False, space.low[1:] > following[:-1]))

    def minimize(
        self, box: Bools, cost: Cost, deadline: Deadline, at_least: float = 0.0, known: Floats | None = None
    ) -> Optimum:
        return CostBounds(self.problem, box, cost, at_least, known).closed(self, deadline)

    def candidates(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Candidate | Unsat]:
        assert self.problem.instance is not None
        near = self.spatial.demands(self.problem.instance if budget.cost is None else budget.cost.origin)
        excluded, constraints = np.zeros((0, len(box)), bool), []
        search, doubted, is_settled = self.plain, False, False
        while not is_settled and (window := self._narrowed(box, budget, near)) is not None:
            if len(excluded):
                constraints += [self._outside(cells, box) for cells in excluded[len(constraints) :]]
                search = self.opened(self._refined(window, constraints))
            is_settled, repeats = True, 0
            for rough in search.candidates(window, budget, deadline):
                if isinstance(rough, Unsat):
                    break
                is_settled, cells = False, self.problem.space.locate(rough.values)
                if excluded[:, cells].all(axis=1).any():
                    if (repeats := repeats + 1) > PATIENCE + len(excluded):
                        break
                    continue
                room = DefinedRoom(self.spatial, cells, box, budget, near, self.pieces)
                yield from room.witnesses(deadline)
                excluded, doubted = np.vstack([excluded, room.excluded]), doubted or room.doubted
                if is_settled := bool(room.excluded[window].all()):
                    break
                if search is self.plain:
                    break
        if doubted:
            raise TooClose
        yield Unsat()

    def _narrowed(self, box: Bools, budget: Budget, near: Demands) -> Bools | None:
        """The box without the cells that the formulas or the budget put out of reach. None if nothing is left."""
        space, cost = self.problem.space, budget.cost
        if cost is not None and budget.amount < np.inf:
            box = box & (cost.least(space) <= (spare := budget.amount * (1 + 1e-13)))
            near = near._replace(rates=cost.rates * (self.problem.tied & ~np.isnan(cost.origin)), spare=float(spare))
        given = hulls(space, box)
        given[~self.problem.tied] = 0.0
        if not space.grid.holding(box).all() or not narrow(
            self.spatial.system, near, intervals := self.spatial.tape.intervals(given)
        ):
            return None
        box = box & (cells_meeting(space, intervals) | ~self.problem.tied[space.grid.owners])
        return box if space.grid.holding(box).all() else None

    def _outside(self, cells: Bools, box: Bools) -> Leaves:
        grid = self.problem.space.grid
        limited = {v: cells[grid.cells(v)] for v in np.flatnonzero(grid.holding(box & ~cells)).tolist()}
        return Leaves.from_boxes([outside(limited)], grid)

    def _refined(self, window: Bools, constraints: list[Leaves]) -> Problem:
        """The relaxation within a box, with a table for each definition and some further constraints."""
        problem, relaxed = self.problem, self.relaxed
        assert problem.instance is not None
        tables = tables_of(self.spatial.definitions, problem.space, window, problem.space.locate(problem.instance))
        return replace(
            relaxed, constraints=Leaves.joined([relaxed.constraints, *(t.leaves for t in tables), *constraints])
        )


def load_kernels(problem: Problem) -> None:
    """Compile the interval kernels, or load them from the cache, which would take a query's time."""
    spatial = Spatial(problem)
    demands, node = (
        spatial.demands(np.zeros(len(problem.space))),
        spatial.tape.intervals(hulls(problem.space, problem.space.open)),
    )
    narrow(spatial.system, demands, node.copy())
    spatial.dived(node, demands, relax(spatial.system, demands, node, 0)[1])
