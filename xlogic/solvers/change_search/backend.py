"""The search for few changes as a back end."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints
from xlogic.clock import Deadline, OutOfTime
from xlogic.compiled import hold
from xlogic.model.leaves import Leaves
from xlogic.problem.cost import Budget
from xlogic.problem.problem import OWN_ROUNDING, Problem, Sum, floor_of
from xlogic.solvers.backend import Backend, Candidate
from xlogic.solvers.change_search.kernel import EXHAUSTED, FOUND, FULL, PAUSED, advance
from xlogic.solvers.change_search.state import CELL, LEAF, NODE, NONE, PROGRESS, RUN, TREE, VARIABLE, State
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Unsat

QUOTA = 2_000_000  # This many runs are visited between two looks at the clock, in some tens of milliseconds.
EFFORT = 20_000  # After this much work for each run of the problem, the dual bound is the better bet.
ROOM = 4, 200_000  # Each stack has room for this many copies of the root, and this many entries more.
MOST_VARIABLES = 2**15 - 1  # A tally has room to count this many.
MOST_ENTRIES = 10_000_000  # This many runs and weights take some 100 MB.
MOST_DEPTH = 1_000


def suits(problem: Problem) -> bool:
    """Whether the problem is not too large."""
    weights = len(problem.leaves) * sum(map(len, problem.disjuncts))
    return len(problem.space) <= MOST_VARIABLES and len(problem.leaves.runs) + weights <= MOST_ENTRIES


class Root(NamedTuple):
    """One disjunct's trees, and the weights and floors of its sums. The constraints are one more sum."""

    trees: Array
    weights: Floats
    floors: Floats


class ChangeSearch(Backend):
    """An incomplete back end: it raises OutOfTime once it has spent its effort.

    The problem must have no offsets, and each variable must be free or cost 1 in all cells but the origin's.
    """

    engine = "search"

    def __init__(self, problem: Problem, options: Options) -> None:
        super().__init__(problem, options)
        leaves = Leaves.joined([problem.leaves, problem.constraints])
        quantum = problem.quanta.min(initial=1.0)
        disjuncts = (problem if quantum or not problem.quanta.any() else problem.without_quanta()).disjuncts
        self.roots = list(_roots_of(disjuncts, problem, leaves, quantum))
        self.state = _state_for(problem, leaves, max((len(root.floors) for root in self.roots), default=0))
        self.held = [hold(self.state._replace(weights=root.weights)) for root in self.roots]
        self.effort = int(EFFORT * (len(leaves.runs) + 100))

    def candidates(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Candidate | Unsat]:
        progress = self.state.progress[0]
        for root, held in zip(self.roots, self.held, strict=True):
            outcome, amount = PAUSED, None
            while outcome != EXHAUSTED:
                deadline.check()
                if outcome == FULL or progress["work"] >= self.effort:
                    raise OutOfTime
                if budget.amount != amount:
                    amount = budget.amount
                    self._start(root, box, budget)
                if (outcome := advance(held, int(min(progress["work"] + QUOTA, self.effort)))) == FOUND:
                    yield Candidate(self.problem.space.low[self.state.point])
        yield Unsat()

    def _start(self, root: Root, box: Bools, budget: Budget) -> None:
        """Set the root to a disjunct and a box. A variable whose origin is closed starts in its first open cell."""
        assert budget.cost
        s, grid, fees = self.state, self.problem.space.grid, budget.cost.fees
        s.progress["depth"], variables, firsts = 0, s.variables[: len(grid)], grid.starts[:-1]
        s.trees[: len(root.trees)], s.shortfalls[0] = root.trees, root.floors
        s.cells["state"][: len(box)], cells = box, s.cells["id"][: len(box)]
        variables["best"] = np.minimum.reduceat(np.where(box, cells, NONE), firsts)
        s.nodes["end_tree"][0], s.nodes["spare"][0] = len(root.trees), np.floor(min(budget.amount, len(grid)))
        variables["at"], variables["unpaid"] = self.problem.space.locate(budget.cost.origin), grid.holding(fees > 0)


def _roots_of(disjuncts: Sequence[tuple[Sum, ...]], problem: Problem, leaves: Leaves, quantum: float) -> Iterator[Root]:
    @cache  # A vote has thousands of disjuncts, which are made of the same few sums.
    def placed(total: Sum) -> tuple[Ints, float]:
        rounding = OWN_ROUNDING * (abs(total.weights).sum() + abs(total.constant))
        return leaves.of_trees(total.trees), floor_of(total, quantum) - rounding

    constraints = np.arange(problem.leaves.tree_count, leaves.tree_count)
    most = max([1, *map(len, disjuncts)]) + bool(len(constraints))
    for disjunct in disjuncts:
        weights, floors = np.zeros((len(leaves), most)), np.zeros(most)
        for j, total in enumerate(disjunct):
            members, floors[j] = placed(total)
            weights[members, j] = total.weights
        if len(constraints):
            weights[len(problem.leaves) :, -1], floors[-1] = 1.0, len(constraints) - 0.01
        own = np.unique(np.concatenate([constraints, *(total.trees for total in disjunct)]))
        trees = np.zeros(len(own), TREE)
        trees["first_leaf"], trees["end_leaf"] = leaves.starts[own], leaves.starts[own + 1]
        yield Root(trees, weights, floors)


def _state_for(problem: Problem, leaves: Leaves, sums: int) -> State:
    """The tables with the root's leaves, runs, variables and cells filled in. Untouched room takes no memory."""
    grid, count = problem.space.grid, len(leaves.runs)
    sizes = leaves.tree_count, len(leaves), count, len(grid), len(grid.tops)
    kinds = TREE, LEAF, RUN, VARIABLE, CELL
    trees, table, runs, variables, cells = (
        np.empty(ROOM[0] * size + ROOM[1] * (1 + 4 * (kind is RUN)), kind)
        for size, kind in zip(sizes, kinds, strict=True)
    )
    own, owners = table[: len(leaves)], grid.owners[leaves.runs[:, 0]]
    own["id"], own["first_run"], own["end_run"] = np.arange(len(leaves)), leaves.run_starts[:-1], leaves.run_starts[1:]
    is_last = np.append(owners[1:] != owners[:-1], [True, True])
    is_last[leaves.run_starts[1:] - 1] = True
    own = runs[:count]
    own["low"], own["high"], own["variable"], own["last"] = *leaves.runs.T, owners, is_last[:count]
    own = variables[: len(grid)]
    own["id"], own["first_cell"], own["end_cell"] = np.arange(len(grid)), grid.starts[:-1], grid.starts[1:]
    cells["id"][: len(grid.tops)] = np.arange(len(grid.tops))
    nodes = np.zeros(MOST_DEPTH, NODE)
    nodes[["end_leaf", "end_run", "end_variable", "end_cell"]][0] = sizes[1:]
    return State(
        nodes=nodes,
        shortfalls=np.empty((MOST_DEPTH, sums)),
        deficits=np.empty((MOST_DEPTH, sums)),
        trees=trees,
        leaves=table,
        weights=np.zeros((0, sums)),
        runs=runs,
        variables=variables,
        cells=cells,
        gains=np.empty((sums, len(cells))),
        earlier=np.empty(len(cells)),
        tallies=np.empty(len(cells), np.int64),
        totals=np.empty(len(grid), np.int64),
        largest=np.empty(len(grid) + 1),
        point=np.empty(len(grid), np.int64),
        progress=np.zeros(1, PROGRESS),
    )
