"""Aggregates as functions of the records that are present, with bounds on what rounding does to them."""

from dataclasses import dataclass
from functools import cached_property
from math import fsum

import numpy as np

from xlogic.arrays import Bools, Floats, Ints

FUNCTIONS = "count", "sum", "mean", "min", "max"
COUNT, SUM, MEAN, MIN, MAX = range(5)
NOBODY = -1  # In place of a parent, a variable or an aggregate.
EPSILON, SINGLE_EPSILON = 2.0**-52, 2.0**-23


@dataclass(frozen=True, eq=False)
class Aggregate:
    """One aggregate of a row's records, and the variable that takes its value."""

    function: int
    values: Floats  # One for each record: NaN if the record does not count, and otherwise 1 in a count.
    variable: int = NOBODY
    stored: float | None = None  # The row's own value, which stands while every record that counts is present.
    single: bool = False  # Whether the variable is a float32.
    # If it is another aggregate with one more record, which is never deleted: that one's variable, and the record.
    extends: tuple[int, int] | None = None

    @cached_property
    def members(self) -> Bools:
        return ~np.isnan(self.values)

    @cached_property
    def is_whole(self) -> bool:
        """Whether the values are whole numbers, and so small that no order of adding them rounds."""
        values = self.values[self.members]
        return bool((values % 1 == 0).all() and abs(values).sum() < (2.0**24 if self.single else 2.0**53))

    def exact(self, present: Bools) -> float:
        """The value with a sum rounded only once."""
        values = self.values[present & self.members]
        if self.function in (MIN, MAX):
            return float((np.min if self.function == MIN else np.max)(values)) if len(values) else np.nan
        total = fsum(values.tolist())
        return total if self.function != MEAN else total / len(values) if len(values) else np.nan

    def value(self, present: Bools) -> float:
        """The value that the model is given."""
        if self.stored is not None and present[self.members].all():
            return self.stored
        return float(np.float32(self.exact(present))) if self.single else self.exact(present)

    def doubt(self, present: Bools) -> float:
        """How far another order of addition could move the value."""
        counted = present & self.members
        is_stored = self.stored is not None and present[self.members].all()
        if self.function not in (SUM, MEAN) or self.is_whole or is_stored or counted.sum() < 2:
            return 0.0
        # A column of float32 may have been added up in that precision, with compensation, as pandas does.
        share = EPSILON * counted.sum() + SINGLE_EPSILON * self.single
        return float(share * abs(self.values[counted]).sum() / (1 if self.function == SUM else counted.sum()))

    @cached_property
    def noise(self) -> float:
        """For any records, a bound on how far the model's value, or a solver's, lies from the true aggregate."""
        sizes = abs(self.values[self.members])
        largest = float(sizes.sum() if self.function <= SUM else sizes.max(initial=0.0))
        noise = float(np.nan_to_num(abs(self.value(self.members) - self.exact(self.members))))
        if self.function <= MEAN and not self.is_whole:
            noise += 4 * EPSILON * len(sizes) * float(sizes.sum())
        if self.function == MEAN or (self.function == SUM and not self.is_whole):
            noise += 2 * (SINGLE_EPSILON if self.single else EPSILON) * largest
        return noise


def present_after(deleted: Floats | Bools, parents: Ints) -> Bools:
    """The records that are left by some deletions."""
    present = np.append(np.asarray(deleted) == 0, True)  # The last entry is that of NOBODY.
    while (orphans := present[:-1] & ~present[parents]).any():
        present[:-1] &= ~orphans
    return present[:-1]
