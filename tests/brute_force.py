"""The definitions, by asking the original `predict` about every cell. Shares no code with xlogic."""

from functools import cached_property
from itertools import combinations, product

import numpy as np
import pandas as pd


def subsets(items):
    return [frozenset(some) for size in range(len(items) + 1) for some in combinations(items, size)]


def minimal(sets):
    return {one for one in sets if not any(other < one for other in sets)}


def same(column, value):
    return column.isna().to_numpy() if pd.isna(value) else (column == value).to_numpy()


class World:
    """Every point of a small domain, with its class."""

    def __init__(self, model, data, values, obeys=None):
        self.model, self.data, self.obeys = model, data, obeys or (lambda table: np.ones(len(table), bool))
        table = pd.DataFrame(list(product(*values.values())), columns=list(values)).astype(data.dtypes.to_dict())
        self.points = table[self.obeys(table)].reset_index(drop=True)
        self.classes = model.predict(self.points)

    def about(self, row, groups=None):
        return Truth(self, row, groups or {name: [name] for name in self.points})


class Truth:
    def __init__(self, world, row, groups):
        self.world, self.row, self.groups, self.points = world, row, groups, world.points
        self.label = world.model.predict(pd.DataFrame([dict(row)]).astype(world.data.dtypes.to_dict()))[0]
        self.flips = world.classes != self.label
        self.changed = pd.DataFrame({name: ~same(self.points[name], row[name]) for name in self.points})

    def features(self, groups):
        return {name for group in groups for name in self.groups[group]}

    def within(self, free):
        """The points that change only features of these groups."""
        return ~self.changed[[name for name in self.points if name not in self.features(free)]].to_numpy().any(axis=1)

    def suffices(self, fixed):
        return not self.flips[self.within(set(self.groups) - set(fixed))].any()

    @cached_property
    def reasons(self):
        return minimal([some for some in subsets(list(self.groups)) if self.suffices(some)])

    @cached_property
    def contrasts(self):
        return minimal([some for some in subsets(list(self.groups)) if self.flips[self.within(some)].any()])

    @cached_property
    def group_counts(self):
        counts = np.full(len(self.points), np.inf)
        for some in reversed(subsets(list(self.groups))):
            counts[self.within(some)] = len(some)
        return counts

    def _lines(self, group):
        """A number for each point, the same for points that differ only in this group."""
        others = [name for name in self.points if name not in self.groups[group]]
        return (
            self.points.groupby(others, dropna=False).ngroup().to_numpy() if others else np.zeros(len(self.points), int)
        )

    def _smallest_contingencies(self, group, chances):
        for size in range(len(self.groups)):
            choices = combinations([other for other in self.groups if other != group], size)
            kept = np.any([self.within(some) for some in choices], axis=0) & ~self.flips
            if (chances[kept] > 0).any():
                return chances[kept].max() / (1 + size)
        return 0.0

    def responsibility(self, group):
        line = self._lines(group)
        return self._smallest_contingencies(group, 1.0 * (np.bincount(line, self.flips) > 0)[line])

    def expected_responsibility(self, group):
        names, line = self.groups[group], self._lines(group)
        counts = self.world.data.groupby(names, dropna=False).size().rename("mass").reset_index()
        mass = self.points[names].merge(counts, how="left")["mass"].fillna(0).to_numpy()
        chances = np.bincount(line, mass * self.flips) / np.maximum(np.bincount(line, mass), 1)
        return self._smallest_contingencies(group, chances[line])

    def minimal_responsibility(self, group):
        return 1 / min((len(some) for some in self.contrasts if group in some), default=np.inf)

    def distances(self, weights=None):
        total = np.zeros(len(self.points))
        for name, column in self.points.items():
            seen, weight = self.world.data[name], (weights or {}).get(name)
            if column.dtype.kind not in "if":
                total += self.changed[name].to_numpy() * (1 if weight is None else weight)
            elif pd.isna(self.row[name]):
                total += self.changed[name].to_numpy()
            else:
                rate = 1 / (seen.max() - seen.min()) if weight is None else weight
                total += (column - self.row[name]).abs().fillna(0).to_numpy() * rate
        return total

    def reachable(self, target=None, immutable=()):
        """The points that a counterfactual may be."""
        wanted = self.flips if target is None else self.world.classes == target
        blanked = (self.points.isna() & self.changed).to_numpy().any(axis=1)
        return wanted & ~blanked & ~self.changed[list(immutable)].to_numpy().any(axis=1)

    def is_flip(self, table):
        return bool(self.world.model.predict(table)[0] != self.label and self.world.obeys(table).all())

    def differing(self, table):
        return {name for name in self.points if not same(table[name], self.row[name])[0]}
