"""Formulas before a network. To the linear programme a defined variable is free, within the interval that its formula
gives it in the node. Where its value there is not its formula's, the range of one of its operands is halved.
"""

from dataclasses import replace

import numpy as np

from xlogic.arrays import Floats
from xlogic.model.grid import LARGEST
from xlogic.problem.problem import Problem
from xlogic.problem.tape import Tape, cells_meeting, hulls
from xlogic.solvers.relu.nodes import Node

CLOSE = 1e-12  # A defined variable that is within this share of its formula's value counts as having it.


class Operands:
    """The definitions of a problem, as the search needs them."""

    def __init__(self, problem: Problem) -> None:
        assert problem.definitions
        self.problem, self.space, self.definitions = problem, problem.space, problem.definitions
        self.tape = Tape(self.definitions, len(self.space))
        self.is_defined = np.isin(np.arange(len(self.space)), self.definitions.variables)
        self.whole_widths = self._widths(hulls(self.space, self.space.open))

    def narrow(self, node: Node) -> None:
        """Confine each defined variable to the values that its formula can have in a node."""
        grid, inside = self.space.grid, replace(self.space, low=node.low, high=node.high)
        if not grid.holding(node.box).all():
            return
        given = np.where(self.problem.tied[:, None], hulls(inside, node.box), 0.0)
        intervals, own = self.tape.enclosed(given[None])[0], self.is_defined[grid.owners]
        node.box[:] &= ~own | cells_meeting(inside, intervals)
        low, high, _ = np.clip(intervals, -LARGEST, LARGEST)[grid.owners].T
        np.maximum(node.low, low, out=node.low, where=own & node.box & ~grid.missing)
        np.minimum(node.high, high, out=node.high, where=own & node.box & ~grid.missing)

    def widest(self, node: Node, assumed: Floats, true: Floats) -> int | None:
        """Among the operands behind the values that a programme has wrongly assumed, that with most range left."""
        is_wrong = self.is_defined & ~np.isclose(assumed, true, CLOSE, 0.0, equal_nan=True)
        is_operand = self.definitions.ancestors(is_wrong) & ~self.is_defined
        widths = self._widths(hulls(replace(self.space, low=node.low, high=node.high), node.box))
        shares = np.where(is_operand & (widths > 0), widths / np.maximum(self.whole_widths, 1e-300), 0.0)
        return int(shares.argmax()) if shares.any() else None

    @staticmethod
    def _widths(intervals: Floats) -> Floats:
        """Half of each range, which cannot overflow. That a number may also be missing counts as much as any."""
        low, high, missing = intervals.T
        return np.where(low > high, 0.0, np.where(missing > 0, LARGEST, high / 2 - low / 2))
