"""Pseudo-Boolean constraints for a SAT solver, by lazy clause generation.

A term's *shortfall* is how far it is below its best weight, so that sum(terms) >= bound becomes

    sum of shortfalls <= allowance,   where allowance = sum of best weights - bound.

Terms are order encoded: each literal, or *rung*, says that a term's shortfall is at least some amount. When the true
rungs exceed the allowance, the propagator gives the solver the clause that forbids enough of them. Amounts are whole
numbers of the weights' own binary unit, so nothing is rounded.
"""

from fractions import Fraction
from math import floor

from pysat.engines import Propagator

from xlogic.solvers.encodings.tree_encoding import TRUE, OrderEncodedTerm


class PseudoBooleanSum:
    """The shortfall of each term of one sum under the solver's current assignment, with a trail to undo it."""

    def __init__(self, terms: list[OrderEncodedTerm]) -> None:
        ratios = [[weight.as_integer_ratio() for weight in order_encoded.weights] for order_encoded in terms]
        self.scale = max((denominator for some in ratios for _, denominator in some), default=1)
        weights = [[top * (self.scale // bottom) for top, bottom in some] for some in ratios]
        self.best = sum(some[0] for some in weights)
        self.rungs = {
            literal: (term, some[0] - weight)
            for term, (order_encoded, some) in enumerate(zip(terms, weights, strict=True))
            for literal, weight in zip(order_encoded.literals[1:], some[1:], strict=True)
        }
        self.amounts, self.literals, self.total = [0] * len(terms), [TRUE] * len(terms), 0
        self.trail: list[tuple[int, int, int]] = []  # Each entry has a term, its fall, and the rung that it left.

    def allowance(self, bound: Fraction) -> int:
        return floor(self.best - bound * self.scale)

    def reach(self, literal: int) -> None:
        term, amount = self.rungs[literal]
        if (fall := amount - self.amounts[term]) > 0:
            self.trail.append((term, fall, self.literals[term]))
            self.amounts[term], self.literals[term] = amount, literal
            self.total += fall

    def undo(self, kept: int) -> None:
        for term, fall, literal in reversed(self.trail[kept:]):
            self.amounts[term] -= fall
            self.literals[term] = literal
            self.total -= fall
        del self.trail[kept:]

    def explain_conflict(self, allowance: int) -> list[int]:
        """Rungs that together overdraw the allowance. The latest that are not needed for that are left out."""
        excess, literals, needed = self.total - allowance, self.literals.copy(), {}
        for term, fall, earlier in reversed(self.trail):
            if term not in needed:
                if fall < excess:
                    excess, literals[term] = excess - fall, earlier
                else:
                    needed[term] = literals[term]
        return list(needed.values())


class PbPropagator(Propagator):
    """Follows the solver's assignments, and answers an overdrawn allowance with a clause.

    Each clause follows from the weights alone, whatever the solver has reported.
    """

    def __init__(self) -> None:
        super().__init__()
        self.sums: list[PseudoBooleanSum] = []
        self.sum_of: dict[int, PseudoBooleanSum] = {}  # For each rung.
        self.limits: list[tuple[PseudoBooleanSum, int, int]] = []  # Those in force: each with its allowance and guard.
        self.levels: list[list[int]] = []  # At each decision: the length of each sum's trail.
        self.fixed: list[int] = []  # Rungs that stay true although their level is undone.
        self.has_changed = False

    def watch(self, watched: PseudoBooleanSum) -> None:
        self.sums.append(watched)
        self.sum_of |= dict.fromkeys(watched.rungs, watched)
        for counts in self.levels:
            counts.append(0)

    def on_assignment(self, lit: int, fixed: bool = False) -> None:
        if lit in self.sum_of:
            self.sum_of[lit].reach(lit)
            self.has_changed = True
            if fixed and self.levels:
                self.fixed.append(lit)

    def on_new_level(self) -> None:
        self.levels.append([len(watched.trail) for watched in self.sums])

    def on_backtrack(self, to: int) -> None:
        if to < len(self.levels):
            for watched, kept in zip(self.sums, self.levels[to], strict=True):
                watched.undo(kept)
            del self.levels[to:]
            fixed, self.fixed, self.has_changed = self.fixed, [], True
            for literal in fixed:
                self.on_assignment(literal, True)

    def check_model(self, model: list[int]) -> bool:
        for literal in model:
            self.on_assignment(literal)
        self.has_changed = True
        return all(watched.total <= allowance for watched, allowance, _ in self.limits)

    def add_clause(self) -> list[int]:
        if self.has_changed:
            self.has_changed = False
            for watched, allowance, guard in self.limits:
                if watched.total > allowance:
                    return [-guard, *(-literal for literal in watched.explain_conflict(allowance))]
        return []
