"""Farkas multipliers in exact arithmetic, as the solution of a zero-sum game.

A point gives each of a few rows a value. Either some mixture of the rows is negative at every point, or some mixture
of points makes every row at least 0. The points are too many to list, so they are generated: each is the best reply to
the multipliers so far (Dantzig-Wolfe decomposition). Floats will not do, since two cells may be one float apart and
another may be 1e308 wide.
"""

from collections.abc import Sequence
from fractions import Fraction
from math import gcd


class Game:
    """The revised simplex method on: maximise t, where a mixture of the columns is at least t in every row.

    The basis holds t, some columns, and the surpluses of some rows. Its inverse is kept in whole numbers, times the
    determinant, so that no step needs a common divisor.
    """

    def __init__(self, first: Sequence[int]) -> None:
        count = len(first)
        self.columns = [first]
        # A surplus is named by the complement of its row's number. t is basic in the first place, and never leaves.
        self.basis: list[int | None] = [*(~row for row in range(count)), None]
        self.inverse = [[int(i == j) for j in range(count + 1)] for i in range(count + 1)]
        self.determinant = 1
        self._pivot(count, 0, self._solved(self._entries(0)))
        self.top = min(range(count), key=first.__getitem__)
        self._pivot(self.top, None, self._solved([1] * count + [0]))

    @property
    def value(self) -> Fraction:
        return Fraction(self.inverse[self.top][-1], self.determinant)

    @property
    def multipliers(self) -> list[int]:
        """The mixture of rows under which no column so far is worth more than the value, in lowest terms."""
        prices = self.inverse[self.top][:-1]
        divisor = gcd(*prices)
        return [price // divisor for price in prices]

    @property
    def shares(self) -> dict[int, Fraction]:
        """The best mixture of the columns so far."""
        basic = ((name, row[-1]) for name, row in zip(self.basis, self.inverse, strict=True) if name is not None)
        return {name: Fraction(share, self.determinant) for name, share in basic if name >= 0 and share}

    def add(self, column: Sequence[int]) -> bool:
        """Solve again with one more column. Returns False if it is of no use."""
        if not self._gains(self._entries_of(column)):
            return False
        self.columns.append(column)
        names = range(-len(column), len(self.columns))  # Bland's rule takes them in order, and so never cycles.
        while (name := next((name for name in names if self._gains(self._entries(name))), None)) is not None:
            rates = self._solved(self._entries(name))
            limiting = (place for place, rate in enumerate(rates) if rate > 0 and place != self.top)
            self._pivot(
                min(limiting, key=lambda k: (Fraction(self.inverse[k][-1], rates[k]), self.basis[k])), name, rates
            )
        return True

    def _entries(self, name: int) -> list[int]:
        """A variable's factors in `t - sum(share * column) + surplus = 0` for each row, and in `sum(share) = 1`."""
        if name >= 0:
            return self._entries_of(self.columns[name])
        return [int(row == ~name) for row in range(len(self.basis))]

    @staticmethod
    def _entries_of(column: Sequence[int]) -> list[int]:
        return [*(-value for value in column), 1]

    def _gains(self, entries: list[int]) -> bool:
        return dot(self.inverse[self.top], entries) < 0

    def _solved(self, entries: list[int]) -> list[int]:
        return [dot(row, entries) for row in self.inverse]

    def _pivot(self, place: int, name: int | None, rates: list[int]) -> None:
        """Bareiss's step, whose division is exact. Every pivot is positive, and so the determinant is."""
        pivot, own = rates[place], self.inverse[place]
        for k, (row, rate) in enumerate(zip(self.inverse, rates, strict=True)):
            if k != place:
                self.inverse[k] = [(pivot * a - rate * b) // self.determinant for a, b in zip(row, own, strict=True)]
        self.basis[place], self.determinant = name, pivot


def dot(first: Sequence[int], second: Sequence[int]) -> int:
    return sum([a * b for a, b in zip(first, second, strict=True)])
