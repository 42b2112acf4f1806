"""A box on its way to a goal, a step at a time, for as long as its answer stays the same.

A refuted box widens, and a box with a witness narrows. A step is a set of variables, and taking it sets them
as they are in the goal.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, owners_of, starts_of
from xlogic.model.grid import Grid
from xlogic.model.problem import Cost

UNDECIDED, TAKEN, REFUSED = range(3)  # The fate of a step.


class Witness(NamedTuple):
    values: Floats


class Refuted(NamedTuple):
    core: Bools | None  # If known: the variables whose limits in the box were enough to refute it.


class Steps:
    """Disjoint sets of variables."""

    def __init__(self, sets: Sequence[Sequence[int]], grid: Grid) -> None:
        self.starts = starts_of(list(map(len, sets)))
        self.variables = np.array([variable for some in sets for variable in some], np.int64)
        of_variable = np.full(len(grid), len(sets))
        of_variable[self.variables] = owners_of(self.starts)
        self.all_variables = np.append(self.variables, np.flatnonzero(of_variable == len(sets)))
        self.of_cell = of_variable[grid.owners]  # One past the last step, for a cell of none.

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, step: int) -> Ints:
        return self.variables[self.starts[step] : self.starts[step + 1]]


class Obstacles:
    """Sets of steps that are known to change the answer once all of them are taken. They only save time.

    Each row of `bits` serves 64 of them, with a word for each step that says which hold it. A last word marks
    the unused bits, as if for a step that is never taken.
    """

    def __init__(self, steps: int) -> None:
        self.bits, self._count = np.zeros((0, steps + 1), np.uint64), 0

    def add(self, steps: Iterable[int]) -> None:
        if self._count % 64 == 0:
            self.bits = np.concatenate([self.bits, np.zeros((1, self.bits.shape[1]), np.uint64)])
            self._last_row = self.bits[-1].data
            self._last_row[-1] = 2**64 - 1
        words, bit = self._last_row, 1 << self._count % 64
        for step in steps:
            words[step] |= bit
        words[-1] ^= bit
        self._count += 1


class Guess(NamedTuple):
    steps: frozenset[int]  # Those that cannot be taken; or, with a witness, those that lead to it.
    witness: Witness | None


@dataclass(slots=True)
class Walk:
    """The steps in `order` are tried in turn. All others count as taken already."""

    box: Bools
    goal: Bools
    steps: Steps
    order: Ints
    evidence: Witness | Refuted
    obstacles: Obstacles | None = None
    preference: Cost | None = None  # Among witnesses, which is best to have.
    keeps_order: bool = False  # The order is the user's, so a step that is hard or near a tie must not wait.
    fates: Ints = field(init=False)

    def __post_init__(self) -> None:
        self.fates = np.zeros(len(self.order), np.int64)

    @property
    def is_settled(self) -> bool:
        return UNDECIDED not in self.fates.tolist()

    @property
    def untaken(self) -> frozenset[int]:
        return frozenset(self.order[self.fates != TAKEN].tolist())
