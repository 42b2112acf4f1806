"""A decision table as trees. Each test is a column of 0 and 1, and each rule a tree that votes where it decides."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xlogic.arrays import Array, Floats
from xlogic.conditions import Constraint, text
from xlogic.dmn.feel import ANYTHING, Test
from xlogic.dmn.meaning import escapes
from xlogic.dmn.table import DecisionTable, Input, Tests, cuts_of, levels_in
from xlogic.errors import ModelError
from xlogic.importers.columns import Column, Columns
from xlogic.importers.nodes import Nodes
from xlogic.importers.registry import register_model
from xlogic.importers.spec import Limits, ModelSpec
from xlogic.model.decision import FirstMaximum

MOST_NODES, MOST_SCORES = 400_000, 20_000_000
VOTE_BITS = 26  # Thousands of votes of this size still add exactly.

Known = dict[str, int]  # Each input has a bit for each sample value that the tests so far allow.
Asked = list[tuple[str, int, int]]  # A test is its input, the bits that pass it, and its column.


class Forest:
    """The trees of a table, built one rule at a time as flat lists of nodes."""

    def __init__(self, table: DecisionTable) -> None:
        self.table, self.most = table, min(MOST_NODES, MOST_SCORES // len(table.classes))
        self.columns = {pair: place for place, pair in enumerate(table.masks)}
        self.bits = {pair: int.from_bytes(np.packbits(mask).tobytes()) for pair, mask in table.masks.items()}
        self.everything = {name: self.bits[name, ANYTHING] for name in table.names}
        self.sizes: list[int] = []
        self.nodes: list[list[int]] = []  # Each holds its left and right child, column, class and votes.

    def asked(self, tests: Tests) -> Asked:
        return [(pair[0], self.bits[pair], self.columns[pair]) for pair in tests]

    def add(self, tests: Asked, label: Any, votes: int, rivals: Sequence[Asked] = ()) -> None:
        """A tree that votes where the tests pass and no rival's do. Where a rival conflicts, it votes for None."""
        root, classes = len(self.nodes), self.table.classes
        waiting = [(-1, 0, self.everything, rivals)]
        while waiting:
            parent, side, known, rivals = waiting.pop()
            if len(self.nodes) >= self.most:
                raise ModelError(f"this table's rules overlap in over {self.most:,} ways; make fewer of them overlap")
            if parent >= 0:
                self.nodes[parent][side] = len(self.nodes) - root
            undecided, winner, weight = _undecided(tests, known), label, votes
            if undecided is None:
                weight = 0
            elif not undecided:
                rivals = [some for rival in rivals if (some := _undecided(rival, known)) is not None]
                # Ties go to the last rival, because among rising thresholds its test covers all the earlier ones.
                if rivals and not (undecided := min(reversed(rivals), key=len)):
                    winner, weight = (label, 0) if self.table.takes_first else (None, votes)
            if undecided:
                name, bits, column = undecided[0]
                for side, left in enumerate((known[name] & ~bits, known[name] & bits)):
                    waiting.append((len(self.nodes), side, known | {name: left}, rivals))
                self.nodes.append([-1, -1, column, 0, 0])
            else:
                self.nodes.append([-1, -1, 0, classes.index(winner), weight])
        self.sizes.append(len(self.nodes) - root)

    def body(self) -> Nodes:
        left, right, column, label, votes = np.array(self.nodes).T
        values = np.zeros((len(left), len(self.table.classes)))
        values[np.arange(len(left)), label] = votes
        halves = np.full(len(left), 0.5)
        return Nodes.of(self.sizes, left, right, column, halves, halves > 0, values, [0] * len(self.sizes))


def _undecided(tests: Asked, known: Known) -> Asked | None:
    """The tests that can still fail, or None if one must."""
    undecided = []
    for test in tests:
        if not (passing := known[test[0]] & test[1]):
            return None
        if passing != known[test[0]]:
            undecided.append(test)
    return undecided


@register_model("xlogic.DecisionTable")
def read_table(table: DecisionTable) -> ModelSpec:
    forest, inputs = Forest(table), {one.name: (place, one) for place, one in enumerate(table.inputs)}
    lines = [forest.asked(line.tests) for line in table.lines]
    votes, rivals = _precedence(table) if table.takes_first else ([2] * len(lines), table.rivals)
    for tests, line, weight, others in zip(lines, table.lines, votes, rivals, strict=True):
        forest.add(tests, line.result, weight, [lines[other] for other in others])
    plain = tuple(veto for veto in table.vetoes if not veto.comparisons)
    for veto in plain:
        forest.add(forest.asked(veto.tests), None, 2 + sum(votes))
    conditions = (escapes(veto, table.names[0]) for veto in table.vetoes if veto.comparisons)
    wholes = frozenset(one.name for one in table.inputs if one.whole)
    limits = Limits(wholes, tuple(Constraint(text(condition), condition) for condition in conditions))
    unlimited = replace(table, inputs=tuple(one._replace(whole=False) for one in table.inputs), vetoes=plain)

    def prepare(columns: Columns) -> Columns:
        meant = {name: _meant(table, name, columns[place]) for name, (place, _) in inputs.items()}
        return [_tested(meant[name], inputs[name][1], test) for name, test in forest.columns]

    start = np.eye(1, len(table.classes), table.classes.index(table.default))[0]
    labels, rule = np.array(table.classes, object), FirstMaximum(len(table.classes))
    return ModelSpec(
        forest.body(),
        start,
        rule,
        labels,
        len(inputs),
        table.names,
        prepare=prepare,
        prepared_width=len(forest.columns),
        native=unlimited if any(limits) else None,
        limits=limits,
    )


def _precedence(table: DecisionTable) -> tuple[list[int], list[Any]]:
    """Each rule's votes, and the earlier rules that its tree must ask about.

    Where possible, a rule gets more votes than all those that it overrides, and so need not ask about any. Such votes
    can grow exponentially; if they grow too large, the rules are put in blocks instead.
    """
    classes = np.array([table.classes.index(line.result) for line in table.lines])
    beaten, votes = np.zeros((len(classes), len(table.classes))), np.zeros(len(classes))
    for place in reversed(range(len(classes))):
        votes[place] = 2 + beaten[place].max()
        if votes[place] > 2**VOTE_BITS:
            return in_blocks(len(classes))
        beaten[table.rivals[place], classes[place]] += votes[place]
    return votes.astype(int).tolist(), [()] * len(classes)


def in_blocks(count: int) -> tuple[list[int], list[range]]:
    """In each block only the first rule that fires votes, and it outvotes all later blocks."""
    size = -(-count // VOTE_BITS)
    return [2 ** (VOTE_BITS - k // size) for k in range(count)], [range(k - k % size, k) for k in range(count)]


def _meant(table: DecisionTable, name: str, column: Column) -> Column:
    if str(column.dtype).lower() != "float32":
        return column
    return column.then(lambda values: np.array(table.meant(name, values.astype(np.float32))), float, slope=None)


def _tested(column: Column, given: Input, test: Test) -> Column:
    """A test as a column of 0 and 1. The column for ANYTHING also rejects values that the input does not allow."""
    tests = given.allowed if test == ANYTHING else (test,)
    flags = partial(_flags, tests, np.inf if test == ANYTHING else 0.0)
    if given.whole and test == ANYTHING and column.levels is not None:  # For numbers, the domain ensures this.
        column = column.then(lambda values: np.where(values % 1 > 0, np.inf, values), float)
    if given.type == "number":
        return column.then(flags, float, jumps=cuts_of(tests))
    return column.looked_up([False, True] if given.type == "boolean" else levels_in(tests), flags)


def _flags(tests: Sequence[Test], failure: float, values: Array) -> Floats:
    return np.where(np.all([np.ones(len(values), bool), *(test.passes(values) for test in tests)], 0), 1.0, failure)
