"""Pseudo-Boolean constraints in CNF, for export: a generalised totalizer beside an adder network.

Each term's *shortfall* is how far it is below its best, and a sum holds if the shortfalls are within an allowance. The
totalizer propagates well, but rounds shortfalls down to stay small. The binary adder makes the bound exact.
"""

from collections import deque
from fractions import Fraction
from itertools import combinations, product
from math import floor, frexp

import numpy as np

from xlogic.arrays import Ints
from xlogic.clock import Deadline
from xlogic.solvers.encodings.tree_encoding import FALSE, TRUE, Term, TreeEncoding

LEVELS = 64  # A node of the totalizer has at most this many outputs. Its clauses grow with the square of that.


class PbEncoding:
    """Some terms, and literals that hold their sum to at least a bound."""

    def __init__(self, encoding: TreeEncoding, terms: list[Term], deadline: Deadline) -> None:
        self.encoding = encoding
        self.best = sum((Fraction(max(term.weights, default=0.0)) for term in terms), Fraction(0))
        self.terms = [term for term in terms if len(set(term.weights)) > 1]
        self.shortfalls: list[list[Fraction]] = []
        for term in self.terms:
            deadline.check()
            best = Fraction(max(term.weights))
            self.shortfalls.append([best - Fraction(weight) for weight in term.weights])
        widest = max(map(max, self.shortfalls), default=Fraction(1))
        magnitude = Fraction(2) ** frexp(widest)[1]
        self.exact = Fraction(1, max((gap.denominator for gaps in self.shortfalls for gap in gaps), default=1))
        self.unit = max(self.exact, magnitude / 2**40)
        self.count = self._count(deadline)
        self.bits = self._add_up(deadline)

    def at_least(self, bound: Fraction) -> int:
        """A literal that, if true, holds the sum to the bound."""
        guard, allowance = self.encoding.new(), self.best - bound
        rungs = zip(*(some.tolist() for some in self.count), strict=True)
        self.encoding.add([-guard, next((-literal for n, literal in rungs if n * self.unit > allowance), TRUE)])
        self._cap(self.bits, floor(allowance / self.exact), guard)
        return guard

    def _count(self, deadline: Deadline) -> tuple[Ints, Ints]:
        """Rising amounts, each with a literal that is forced true if the shortfalls add up to it."""
        nodes: deque[tuple[Ints, Ints]] = deque()
        for term in self.terms:
            deadline.check()
            literals, weights = self.encoding.order_encoded(term)
            amounts = np.array([floor((Fraction(weights[0]) - Fraction(w)) / self.unit) for w in weights])
            kept = np.unique(amounts // _step(amounts[-1]), return_index=True)[1]
            nodes.append((amounts[kept], np.array(literals)[kept]))
        while len(nodes) > 1:
            deadline.check()
            nodes.append(self._merge(nodes.popleft(), nodes.popleft()))
        return nodes[0] if nodes else (np.array([0]), np.array([TRUE]))

    def _merge(self, left: tuple[Ints, Ints], right: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
        totals = left[0][:, None] + right[0]
        _, level = np.unique(totals // _step(totals[-1, -1]), return_inverse=True)
        level = level.reshape(totals.shape)
        amounts = np.full(level.max() + 1, totals[-1, -1])
        np.minimum.at(amounts, level, totals)
        literals = np.array([TRUE, *(self.encoding.new() for _ in amounts[1:])])
        # A pair needs no clause if a smaller pair already reaches its level.
        i, j = np.nonzero((np.diff(level, axis=0, prepend=-1) > 0) & (np.diff(level, axis=1, prepend=-1) > 0))
        for clause in np.stack([-left[1][i], -right[1][j], literals[level[i, j]]], axis=1).tolist():
            self.encoding.add(clause)
        for clause in np.stack([-literals[1:], literals[:-1]], axis=1).tolist():
            self.encoding.add(clause)
        return amounts, literals

    def _add_up(self, deadline: Deadline) -> list[int]:
        """The bits, lowest first, of a number that is at least the sum of the shortfalls, in the `exact` unit."""
        columns: list[deque[int]] = []
        for term, shortfalls in zip(self.terms, self.shortfalls, strict=True):
            deadline.check()
            amounts = [floor(gap / self.exact) for gap in shortfalls]
            columns += [deque() for _ in range(max(amounts).bit_length() - len(columns))]
            for place, column in enumerate(columns):
                if setters := [literal for literal, n in zip(term.literals, amounts, strict=True) if n >> place & 1]:
                    column.append(bit := self.encoding.new())
                    self.encoding.clauses += [[-bit, *setters], *([-literal, bit] for literal in setters)]
        for place, column in enumerate(columns):  # Carries lengthen the list as it is read.
            deadline.check()
            columns += [deque()] * (len(column) > 1 and place + 1 == len(columns))
            while len(column) > 1:
                bit, carry = self._full_adder([column.popleft() if column else FALSE for _ in range(3)])
                column.append(bit)
                columns[place + 1].append(carry)
        return [column[0] if column else FALSE for column in columns]

    def _full_adder(self, inputs: list[int]) -> tuple[int, int]:
        bit, carry = self.encoding.new(), self.encoding.new()
        for signs in product((1, -1), repeat=3):
            parity = bit if signs.count(1) % 2 else -bit
            self.encoding.add([*(-sign * x for sign, x in zip(signs, inputs, strict=True)), parity])
        for a, b in combinations(inputs, 2):
            self.encoding.add([-a, -b, carry])
            self.encoding.add([a, b, -carry])
        return bit, carry

    def _cap(self, bits: list[int], most: int, guard: int) -> None:
        """Where `most` has a 0, the number may have a 1 only if it has a 0 at a higher 1 of `most`."""
        if most < 0:
            self.encoding.add([-guard])
        elif most < 2 ** len(bits):
            for place, bit in enumerate(bits):
                if not most >> place & 1:
                    self.encoding.add([-guard, -bit, *(-bits[k] for k in range(place + 1, len(bits)) if most >> k & 1)])


def _step(largest: int) -> int:
    return int(largest) // LEVELS + 1
