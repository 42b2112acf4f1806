"""A refutation at the record level, in the steps that the checker knows.

The checker has a 0/1 variable for each record, after the problem's own, and a list of inequalities: the budget, six for
each of the problem's variables, and two for each record that has a parent. Those of the relaxation are among them.

The checker does not propagate. So where propagation would close the cell of the model's witness, the proof splits that
cell off, and a Farkas step closes it there.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.clock import Deadline
from xlogic.problem.aggregates import NOBODY, SUM, present_after
from xlogic.problem.records import RecordProblem
from xlogic.solvers.oracle import NoProof, Oracle, Proof, Unsat
from xlogic.solvers.records.by_cells import CellBound
from xlogic.solvers.records.ranges import narrow
from xlogic.solvers.records.search import Farkas, Records, Rounded
from xlogic.solvers.records.splits import open_cells
from xlogic.solvers.records.tables import Node

Step = dict[str, Any]
KINDS = 6  # The checker has so many inequalities for each variable.
BITS = 60  # The largest multiplier becomes a whole number of so many bits.


class Refutation:
    """The proof that no deletions within a box and a budget give a witness. The model must know only cells."""

    def __init__(self, problem: RecordProblem, by_cells: Oracle, prices: Floats, budget: float) -> None:
        self.records, self.budget = Records(problem, prices, apart=True), float(budget)
        self.bound, self.grid = CellBound(self.records, by_cells), problem.features.space.grid
        self.sizes = [len(disjunct) for disjunct in problem.features.disjuncts]

    def steps(self, may_keep: Bools, may_delete: Bools, deadline: Deadline) -> Proof:
        """Every disjunct's proof has the same splits and Farkas steps, and its own bounds on the trees."""
        proof: Proof = [[] for _ in self.sizes]
        stack = [self.records.root(may_keep, may_delete)]
        stack[0].keep[0] = ~may_delete
        while stack:
            deadline.check()
            narrow(self.records.held, *(node := stack.pop().copy())[:3], self.budget, False)
            found = self.records.relax(node, self.budget, self.records.no_rows)
            if isinstance(found, Farkas):
                farkas = [list(pair) for pair in self._multipliers(node, found, ~may_delete) if pair[1] > 0]
                more = [[{"mix": [0] * size, "farkas": farkas}] for size in self.sizes]
            elif self.bound.allows(node, deadline):
                step, inside, outside = self._split(node, found)
                more, stack = [[step]] * len(proof), [*stack, outside, inside]
            elif isinstance(answer := self.bound.oracle.solve(node.box, deadline, prove=True), Unsat) and answer.proof:
                more = answer.proof
            else:
                raise NoProof
            for steps, own in zip(proof, more, strict=True):
                steps += own
        return proof

    def _multipliers(self, node: Node, farkas: Farkas, is_kept: Bools) -> Iterator[tuple[int, int]]:
        """Each of the checker's inequalities with its multiplier. A child's worth goes to its parent along a link."""
        aggregates, parents = self.records.tables.aggregates, self.records.tables.parents
        scale = 2.0**BITS / farkas.multipliers.max()
        ends = scale * farkas.multipliers[:-1].reshape(-1, 2)
        yield 0, int(scale * farkas.multipliers[-1])
        for one, own in zip(aggregates, ends, strict=True):
            shares = [*own, *(ends[one["counter"]] if one["function"] > SUM else ())]
            for kind, share in enumerate(shares) if one["variable"] != NOBODY else ():
                yield 1 + KINDS * int(one["variable"]) + kind, int(share)
        for link, record in enumerate(np.flatnonzero(parents != NOBODY).tolist()):
            worth = int(scale * farkas.worths[record]) * int(node.keep[1, record])
            if worth > 0 or is_kept[record]:
                yield 1 + KINDS * len(self.grid) + 2 * link + (worth < 0), abs(worth)

    def _split(self, node: Node, rounded: Rounded) -> tuple[Step, Node, Node]:
        """A step, the part of the node that it names, and the rest."""
        inside, outside = node.copy(), node.copy()
        inside.ends[0] = outside.ends[0] = -np.inf
        inside.ends[1] = outside.ends[1] = np.inf
        if (cells := self._cells_to_split_off(node, rounded)) is not None:
            variable = int(self.grid.owners[cells[0]])
            start, first, end = int(self.grid.starts[variable]), int(cells[0]), int(cells[-1]) + 1
            outside.box[first:end] = False
            inside.box[self.grid.cells(variable)] &= ~outside.box[self.grid.cells(variable)]
            return {"split": variable, "cells": [first - start, end - start], "order": 1}, inside, outside
        record = self._record_to_split(node, rounded)
        inside.keep[1, record], outside.keep[0, record] = 0, 1
        return {"split": len(self.grid) + record, "cells": [0, 1], "order": 1}, inside, outside

    def _cells_to_split_off(self, node: Node, rounded: Rounded) -> Ints | None:
        """Some neighbouring cells of one variable, which are not all that it has."""
        self.records.narrow(narrowed := node.copy(), self.budget)
        for cell in () if self.bound.witness is None else self.bound.witness[~narrowed.box[self.bound.witness]]:
            own = open_cells(node.box, self.grid, self.grid.owners[cell])
            runs = 2 * np.cumsum(narrowed.box[own]) + self.grid.missing[own]
            closed = own[~narrowed.box[own] & (runs == runs[own == cell])]
            if len(closed) < len(own):
                return closed
        for part in self.bound.split(node, rounded):
            for cell in np.flatnonzero(part.box != node.box)[:1]:
                return open_cells(part.box, self.grid, self.grid.owners[cell])
        return None

    def _record_to_split(self, node: Node, rounded: Rounded) -> int:
        """The checker's variable says if a record is present, so a record is split only once its ancestors are."""
        parents, (fewest, most) = self.records.tables.parents, node.keep
        is_open = (fewest < most) & present_after(most == 0, parents)
        is_ready = is_open & np.append(present_after(fewest == 0, parents), True)[parents]
        if not is_open.any():
            raise NoProof
        record = int(np.argmax(np.where(is_open, abs(rounded.fractional - rounded.kept[0]), -1.0)))
        while not is_ready[record]:
            record = int(parents[record])
        return record
