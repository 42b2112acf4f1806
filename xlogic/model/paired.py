"""Two classifiers on one grid as one, whose classes are the pairs of theirs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.model.classifier import Classifier
from xlogic.model.decision import UNSURE, FirstMaximum
from xlogic.model.grid import Grid
from xlogic.model.leaves import Leaves
from xlogic.model.trees import Trees


@dataclass(frozen=True, eq=False)
class Paired(Classifier):
    """With n classes, the pair of classes (i, j) is the class n * i + j. It has no trees of its own."""

    members: tuple[Classifier, Classifier]
    places: tuple[int, ...]  # For each class of the first member, its position among the second's.

    @classmethod
    def of(cls, one: Classifier, other: Classifier, places: tuple[int, ...]) -> "Paired":
        grid = Grid.cut_at([np.append(one.grid.cuts(v), other.grid.cuts(v)) for v in range(len(one.grid))])
        one, other, count = one.on_grid(grid), other.on_grid(grid), len(places) ** 2
        accepted, linear = one.accepted & other.accepted, one.linear or other.linear
        return cls(
            grid,
            accepted,
            np.zeros(count),
            Trees.none(),
            linear,
            FirstMaximum(count),
            False,
            (one, other),
            places,
            definitions=one.definitions,
        )

    def on_grid(self, grid: Grid) -> Self:
        one, other = (member.on_grid(grid) for member in self.members)
        return replace(super().on_grid(grid), members=(one, other))

    def own_classes(self, label: int) -> tuple[int, int]:
        """Each member's own position of its class in a pair."""
        first, second = divmod(label, len(self.places))
        return first, self.places[second]

    def classes(self, rows: Floats) -> Ints:
        """A line for each member, with each row's class as the first member numbers them, or UNSURE."""
        first, second = (member.classify(rows) for member in self.members)
        return np.array([first, np.append(np.argsort(self.places), UNSURE)[second]])

    def classify(self, rows: Floats, cells: Ints | None = None) -> Ints:
        first, second = self.classes(rows)
        return np.where((first == UNSURE) | (second == UNSURE), UNSURE, len(self.places) * first + second)

    def scores(self, rows: Floats, cells: Ints) -> tuple[Floats, Floats]:
        """A row's pair of classes scores the product of the members' leads, and each other pair scores 0."""
        cells = self.grid.locate(rows := self.completed(rows))
        one, other = (member.rule.closest_call(member.scores(rows, cells)[0]) for member in self.members)
        return (one * other)[:, None] * (self.classify(rows)[:, None] == np.arange(self.rule.count)), np.zeros(
            len(rows)
        )

    @cached_property
    def reachable(self) -> tuple[Leaves, Ints]:
        leaves, nodes = zip(*(member.reachable for member in self.members), strict=True)
        return Leaves.joined(leaves), np.concatenate(nodes)

    @cached_property
    def sloped(self) -> Bools:
        return self.members[0].sloped | self.members[1].sloped
