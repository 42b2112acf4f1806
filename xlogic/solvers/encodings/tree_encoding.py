"""The clauses that CNF and SMT share: which cell each variable is in, and which leaf each tree reaches.

Cells use the order encoding: a literal for each open cell says that the variable is in that cell or a later one, and
implies the literal before it. Each leaf has a literal that implies its box, and each tree has a clause over its leaves.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.clock import Deadline
from xlogic.model.leaves import Leaves
from xlogic.problem.problem import Problem, Sum

TRUE, FALSE = 1, -1


class Term(NamedTuple):
    """One addend of a sum. At least one of the literals is true, and it is worth that literal's weight."""

    literals: list[int]
    weights: list[float]


class OrderEncodedTerm(NamedTuple):
    """A term's distinct weights, falling. Literal k is forced true when it is worth weight k or less."""

    literals: list[int]
    weights: list[float]


class TreeEncoding:
    """The clauses of a problem within a box. A tree is encoded when a sum first needs it."""

    def __init__(self, problem: Problem, box: Bools) -> None:
        self.problem, self.box, self.grid = problem, box, problem.space.grid
        self.count = 1
        self.clauses: list[list[int]] = [[TRUE]]  # Those that the reader has not taken yet.
        # For each cell, the literal that its variable is there or later, and the literal that it is later.
        self.at_least, self.beyond = np.full((2, len(box)), FALSE)
        for variable in range(len(self.grid)):
            self._order(variable)
        self._alive = problem.leaves.meeting(box, self.grid)
        self._leaf_literals: dict[int, list[int]] = {}
        self._cell_literals: dict[int, int] = {}
        alive = problem.constraints.meeting(box, self.grid)
        for tree in range(problem.constraints.tree_count):
            self._choose_leaf(problem.constraints, tree, alive)

    def new(self) -> int:
        self.count += 1
        return self.count

    def add(self, literals: Iterable[int]) -> None:
        clause = [literal for literal in literals if literal != FALSE]
        if TRUE not in clause:
            self.clauses.append(clause or [FALSE])

    def open_cells(self, variable: int) -> Ints:
        return self.grid.starts[variable] + np.flatnonzero(self.box[self.grid.cells(variable)])

    def _order(self, variable: int) -> None:
        cells, open_cells = self.grid.cells(variable), self.open_cells(variable)
        literals = np.array([TRUE, *(self.new() for _ in open_cells[1:]), FALSE])
        for earlier, later in pairwise(literals.tolist()):
            self.add([-later, earlier])
        if not len(open_cells):
            self.add([])
        every = np.arange(cells.start, cells.stop)
        self.at_least[cells] = literals[np.searchsorted(open_cells, every)]
        self.beyond[cells] = literals[np.searchsorted(open_cells, every, side="right")]

    def _choose_leaf(self, leaves: Leaves, tree: int, alive: Bools) -> list[int]:
        """A literal for each live leaf, which implies the leaf's box. One of them is true."""
        members = leaves.starts[tree] + np.flatnonzero(alive[leaves.starts[tree] : leaves.starts[tree + 1]])
        literals = [self.new() for _ in members]
        for literal, leaf in zip(literals, members, strict=True):
            runs = leaves.runs[leaves.run_starts[leaf] : leaves.run_starts[leaf + 1]]
            enters, leaves_behind = self.at_least[runs[:, 0]].tolist(), self.beyond[runs[:, 1] - 1].tolist()
            joined = [False, *(np.diff(self.grid.owners[runs[:, 0]]) == 0).tolist(), False]
            for k in range(len(runs)):
                self.add([-literal, -leaves_behind[k - 1] if joined[k] else FALSE, enters[k]])
                if not joined[k + 1]:
                    self.add([-literal, -leaves_behind[k]])
        self.add(literals)
        return literals

    def is_in(self, cell: int) -> int:
        if cell not in self._cell_literals:
            literal, reached, passed = self.new(), int(self.at_least[cell]), int(self.beyond[cell])
            for clause in [-literal, reached], [-literal, -passed], [literal, -reached, passed]:
                self.add(clause)
            self._cell_literals[cell] = literal
        return self._cell_literals[cell]

    def terms(self, total: Sum, deadline: Deadline) -> list[Term]:
        leaves, terms, place = self.problem.leaves, [], 0
        for tree in total.trees.tolist():
            deadline.check()
            if tree not in self._leaf_literals:
                self._leaf_literals[tree] = self._choose_leaf(leaves, tree, self._alive)
            alive = self._alive[leaves.starts[tree] : leaves.starts[tree + 1]]
            terms.append(Term(self._leaf_literals[tree], total.weights[place : place + len(alive)][alive].tolist()))
            place += len(alive)
        return terms + (self.table_terms(total.offsets) if total.offsets is not None else [])

    def table_terms(self, table: Floats) -> list[Term]:
        """A term for each variable that is worth something in some cell."""
        variables = np.unique(self.grid.owners[self.box & (table != 0)])
        cells = [self.open_cells(variable).tolist() for variable in variables]
        return [Term(list(map(self.is_in, some)), table[some].tolist()) for some in cells]

    def order_encoded(self, term: Term) -> OrderEncodedTerm:
        """As the better choices are ruled out, unit propagation moves the term down through its weights."""
        rungs: dict[float, list[int]] = {}
        for weight, literal in sorted(zip(term.weights, term.literals, strict=True), reverse=True):
            rungs.setdefault(weight, []).append(literal)
        literals = [TRUE, *(self.new() for _ in range(len(rungs) - 1))]
        for choices, (here, lower) in zip(rungs.values(), pairwise([*literals, FALSE]), strict=False):
            self.add([-here, *choices, lower])
            self.add([-lower, here])
            for choice in choices:
                self.add([-choice, here])
        return OrderEncodedTerm(literals, list(rungs) or [0.0])

    def assumptions(self, box: Bools) -> dict[int, int]:
        """Literals that confine the point to a smaller box, and the variable that each is about."""
        literals = {}
        for variable in np.unique(self.grid.owners[self.box & ~box]).tolist():
            cells = self.open_cells(variable)
            if not len(inside := cells[box[cells]]):
                return {FALSE: variable}
            holes = cells[~box[cells] & (inside[0] < cells) & (cells < inside[-1])].tolist()
            limits = [int(self.at_least[inside[0]]), -int(self.beyond[inside[-1]]), *(-self.is_in(c) for c in holes)]
            literals.update({literal: variable for literal in limits if literal != TRUE})
        return literals

    def elsewhere(self, values: Floats) -> list[int]:
        """A clause that excludes a point and the points round it that reach the same leaves."""
        firsts, ends = self.problem.surroundings(values)
        return [*(-self.at_least[firsts]).tolist(), *self.beyond[ends - 1].tolist()]

    def cells(self, is_true: Callable[[int], bool]) -> Ints:
        """The cell of each variable in a solution."""
        found = []
        for variable in range(len(self.grid)):
            cells = self.open_cells(variable)
            found.append(cells[bisect_left(cells, True, lo=1, key=lambda c: not is_true(int(self.at_least[c]))) - 1])
        return np.array(found)
