"""The bound of a model that knows only cells, as trees do: an ordinary oracle is asked about the node's box.

Its witness treats the aggregates as independent, so no records may give it. The node is then split between that
witness and the point that the records do give, on the variable where the difference matters most.
"""

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.clock import Deadline
from xlogic.solvers.oracle import Oracle, Sat, TooClose
from xlogic.solvers.records.ratios import ratios_of
from xlogic.solvers.records.search import Records, Rounded
from xlogic.solvers.records.splits import open_cells, split_cells
from xlogic.solvers.records.tables import Node

REMEMBERED = 64  # The latest witnesses are tried before the oracle is asked.


class CellBound:
    """A `ModelBound` for one search."""

    def __init__(self, records: Records, oracle: Oracle) -> None:
        self.records, self.oracle, self.space = records, oracle, oracle.problem.space
        self.moving = np.flatnonzero(~records.problem.held)
        self.witness: Ints | None = None  # The cells of one in the node last allowed.
        self.ratios = ratios_of(records)
        self._unenforced: set[int] = set()  # The defined variables that the last rows did not keep to their cells.
        self._known = np.zeros((0, len(self.space)), np.int64)

    def rows(self, node: Node) -> Floats:
        rows = {v: ratio.rows(node) for v, ratio in self.ratios.items()}
        self._unenforced = set(self.records.problem.defined.variables) - {v for v in rows if rows[v] is not None}
        listed = [row for some in rows.values() for row in some or ()]
        return np.array(listed) if listed else self.records.no_rows

    def allows(self, node: Node, deadline: Deadline) -> bool:
        if (is_inside := node.box[self._known].all(axis=1)).any():
            self.witness = self._known[np.argmax(is_inside)]
            return True
        try:
            answer = self.oracle.solve(node.box, deadline)
        except TooClose:  # The records may not reach the point in doubt, so the search goes on without a guide.
            self.witness = None
            return True
        if isinstance(answer, Sat):
            self.witness = self.space.locate(answer.values)
            self._known = np.vstack([self.witness, self._known[: REMEMBERED - 1]])
        return isinstance(answer, Sat)

    def split(self, node: Node, rounded: Rounded) -> list[Node]:
        point = rounded.points[0]
        grid, cells = self.space.grid, self.space.locate(point)
        for v in self.moving[~node.box[cells[self.moving]]].tolist():
            own = open_cells(node.box, grid, v)
            if len(own) > 1 and grid.missing[own[-1]]:  # Some rows hold only once it is known not to be missing.
                return split_cells(node, grid, v, own[-1], own[0])
            is_loose = v in self._unenforced or (v in self.ratios and rounded.is_whole)
            if is_loose and (parts := self.records.split_source(node, v, point)):
                return parts
            cells[v] = own[np.argmin(abs(own - cells[v]))]
        if self.witness is None:
            v = max(self.moving.tolist(), key=lambda v: len(open_cells(node.box, grid, v)))
            own = open_cells(node.box, grid, v)
            return split_cells(node, grid, v, own[len(own) // 2], own[0]) if len(own) > 1 else []
        differing = self.moving[cells[self.moving] != self.witness[self.moving]]
        # Each variable in turn is moved from the point to the witness, and from the witness to the point.
        trials, steps = np.array([cells, self.witness]).repeat(len(differing) + 1, axis=0), np.arange(len(differing))
        trials[steps, differing] = self.witness[differing]
        trials[steps + len(differing) + 1, differing] = cells[differing]
        forth, back = self.records.problem.lead(self.space.low[trials]).reshape(2, -1)
        if not len(differing) or (forth[-1] >= 0 and node.box[cells].all() and not self._breaks(cells)):
            return []
        v = int(differing[np.argmax((forth - back)[:-1])])
        here, there = cells[v], self.witness[v]
        if grid.missing[here] or grid.missing[there]:
            return split_cells(node, grid, v, max(here, there), there)
        return split_cells(node, grid, v, self._halfway(v, here, there), there)

    def _halfway(self, v: int, here: int, there: int) -> int:
        """The cut between two cells at which a variable has brought the witness half of what it gains by it."""
        line = np.linspace(here, there, abs(there - here) + 1).round().astype(np.int64)
        trials = np.array([self.witness]).repeat(len(line), axis=0)
        trials[:, v] = line
        leads = self.records.problem.lead(self.space.low[trials])
        place = max(1, int(np.argmax(leads >= (leads[0] + leads[-1]) / 2)))
        return int(max(line[place], line[place - 1]))

    def _breaks(self, cells: Ints) -> bool:
        return bool(len(self.oracle.problem.broken_constraints(self.space.low[cells])))
