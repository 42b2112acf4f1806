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
from xlogic.model.leaves import CellSets, Leaves
from xlogic.problem.boxes import outside
from xlogic.problem.cost import PRECISION, Budget, Cost
from xlogic.problem.intervals import SINGLE
from xlogic.problem.problem import Problem
from xlogic.problem.tape import cells_meeting, hulls
from xlogic.solvers.backend import Backend, Candidate
from xlogic.solvers.defined.narrowing import Demands, narrow
from xlogic.solvers.defined.programme import relax
from xlogic.solvers.defined.rooms import DefinedRoom
from xlogic.solvers.defined.spatial import Spatial
from xlogic.solvers.defined.tables import Table, tables_of
from xlogic.solvers.optimize import CostBounds
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Optimum, TooClose, Unsat

# Starting again costs about as much as this many candidates that fall in a box which is ruled out already.
PATIENCE = 50
ROUGH = 5e-5  # In units of `Cost.size`, this is beyond the band that float32 leaves, and well within what is promised.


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
        is_coarse = self.spatial.tape.steps[:, SINGLE].any() or (
            self.problem.sloped.any() and any(total.margin > PRECISION / 100 for total in self.problem.sums)
        )
        return (_RoughBounds if is_coarse else CostBounds)(self.problem, box, cost, at_least, known).closed(
            self, deadline
        )

    def candidates(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Candidate | Unsat]:
        yield from self.refining(Learnt(self.relaxed, box), budget, deadline, narrows=True)
        yield Unsat()

    def refining(self, learnt: "Learnt", budget: Budget, deadline: Deadline, narrows: bool) -> Iterator[Candidate]:
        """The witnesses in a box, after which what is `learnt` leaves the relaxation no candidate.

        A checker knows nothing of narrowing, so for a proof only the tables keep a formula near its sources.
        """
        assert self.problem.instance is not None
        near = self.spatial.demands(self.problem.instance if budget.cost is None else budget.cost.origin)
        own, doubted, is_settled = self.problem.space.locate(self.problem.instance), False, False
        while not is_settled and (window := self._window(learnt.box, budget, near, narrows)) is not None:
            is_plain, is_settled, repeats = narrows and not len(learnt.excluded), True, 0
            if not is_plain:
                learnt.tables = tables_of(self.spatial.definitions, self.problem.space, window, own)
            for rough in (self.plain if is_plain else self.opened(learnt.problem)).candidates(window, budget, deadline):
                if isinstance(rough, Unsat):
                    break
                is_settled, cells = False, self.problem.space.locate(rough.values)
                if learnt.excluded[:, cells].all(axis=1).any():
                    if (repeats := repeats + 1) > PATIENCE + len(learnt.excluded):
                        break
                    continue
                room = DefinedRoom(self.spatial, cells, learnt.box, budget, near, self.pieces)
                yield from room.witnesses(deadline)
                learnt.excluded, doubted = np.vstack([learnt.excluded, room.excluded]), doubted or room.doubted
                if (is_settled := bool(room.excluded[window].all())) or is_plain:
                    break
        if doubted:
            raise TooClose

    def _window(self, box: Bools, budget: Budget, near: Demands, narrows: bool) -> Bools | None:
        """The box without the cells that the formulas or the budget put out of reach. None if nothing is left."""
        space, cost = self.problem.space, budget.cost
        if cost is not None and budget.amount < np.inf:
            box = box & (cost.least(space) <= (spare := budget.amount * (1 + 1e-13)))
            near = near._replace(rates=cost.rates * (self.problem.tied & ~np.isnan(cost.origin)), spare=float(spare))
        if not narrows:
            return box if space.grid.holding(box).all() else None
        given = hulls(space, box)
        given[~self.problem.tied] = 0.0
        if not space.grid.holding(box).all() or not narrow(
            self.spatial.system, near, intervals := self.spatial.tape.intervals(given)
        ):
            return None
        box = box & (cells_meeting(space, intervals) | ~self.problem.tied[space.grid.owners])
        return box if space.grid.holding(box).all() else None


class _RoughBounds(CostBounds):
    """For arithmetic in float32 that cannot be followed exactly, and so leaves a band round the border undecided."""

    def closed(self, backend: Backend, deadline: Deadline) -> Optimum:
        found = super().closed(backend, deadline)
        return found if self.cost.whole else found._replace(precision=2 * ROUGH * self.cost.size(self.upper))

    @property
    def _just_below(self) -> float:
        is_exact = self.cost.whole or self.best is None
        return super()._just_below if is_exact else self.upper - ROUGH * self.cost.size(self.upper)


class Learnt:
    """What has been learnt about a box: a table for each definition, and the boxes that are ruled out."""

    def __init__(self, relaxed: Problem, box: Bools) -> None:
        self.relaxed, self.box = relaxed, box
        self.tables: list[Table] = []
        self.excluded = np.zeros((0, len(box)), bool)
        self._outsides: list[Leaves] = []

    def sides(self, cells: Bools) -> CellSets:
        """An excluded box, by the variables that it limits."""
        grid = self.relaxed.space.grid
        return {v: cells[grid.cells(v)] for v in np.flatnonzero(grid.holding(self.box & ~cells)).tolist()}

    @property
    def problem(self) -> Problem:
        """The relaxation with all that as constraints."""
        relaxed, new = self.relaxed, self.excluded[len(self._outsides) :]
        self._outsides += [Leaves.from_boxes([outside(self.sides(cells))], relaxed.space.grid) for cells in new]
        tables = (table.leaves for table in self.tables)
        return replace(relaxed, constraints=Leaves.joined([relaxed.constraints, *tables, *self._outsides]))


def load_kernels(problem: Problem) -> None:
    """Compile the interval kernels, or load them from the cache, which would take a query's time."""
    spatial = Spatial(problem)
    demands, node = (
        spatial.demands(np.zeros(len(problem.space))),
        spatial.tape.intervals(hulls(problem.space, problem.space.open)),
    )
    narrow(spatial.system, demands, node.copy())
    spatial.dived(node, demands, relax(spatial.system, demands, node, 0)[1])
