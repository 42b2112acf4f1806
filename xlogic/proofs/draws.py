"""Claims of expected responsibility.

That no smallest contingency has a greater chance is shown by dividing the contingencies into *parts*. In each, only
some of the values that are drawn can flip the class, and those are not drawn more often than the chance says.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.model.leaves import CellSets
from xlogic.problem.boxes import cell_box
from xlogic.problem.constraints import around
from xlogic.problem.cost import Budget
from xlogic.problem.problem import Comparison
from xlogic.proofs.causes import witness
from xlogic.proofs.checker import Json
from xlogic.proofs.prover import Prover, Sought
from xlogic.proofs.refusal import refuse
from xlogic.proofs.rows import Claim, about, groups_of
from xlogic.queries.context import QueryContext
from xlogic.queries.domain_rows import fitting
from xlogic.queries.readable import nearest
from xlogic.queries.responsibility import Pair
from xlogic.results.scores import Cause
from xlogic.solvers.oracle import Oracle, Sat

NOT_BY_CELLS = (
    "the checker cannot tell from cells alone which values may be drawn, as under a formula or a plausible region"
)


def expected_responsibility(context: QueryContext, causes: Mapping[str, Cause], prover: Prover) -> Claim:
    prover.require_checker("no formula counts the values that are drawn")
    # The checker keeps a number between its least and greatest draws. That is too loose for several at once, and
    # what a comparison allows must be the same throughout a cell.
    jointly = {v for some in context.level.members if len(some) > 1 for v in some if context.model.continuous[v]}
    if jointly := jointly | {v for comparison in context.model.comparisons for v, _ in comparison.terms}:
        context = context.finer({v: around(np.unique(context.reference.sorted_column(v))) for v in jointly})
    claim = about("responsibility", context, prover) | {"groups": groups_of(context), "expected": True}
    own = {name: Draws(context, group, prover).claim(causes[name]) for group, name in enumerate(context.level.names)}
    return context.model, claim | {"causes": own}


class Tried(NamedTuple):
    """A contingency's cells, the draws that the domain allows under it, and those that flip the class."""

    cells: Ints
    allowed: Bools
    flips: Bools


class Draws:
    """The values of one group in the data. Where only its cell matters, one value stands for all in that cell."""

    def __init__(self, context: QueryContext, group: int, prover: Prover) -> None:
        self.context, self.group, self.prover = context, group, prover
        self.members, space = (members := sorted(context.level.members[group])), context.space
        rows = context.reference.rows
        rows = rows[fitting(space, rows)[:, members].all(axis=1)]
        cells, values = context.model.classifier.grid.locate(rows)[:, members], rows[:, members]
        keys = np.hstack([cells, np.where(context.model.continuous[members], np.nan_to_num(values), 0.0)])
        _, first, self.counts = np.unique(keys, axis=0, return_index=True, return_counts=True)
        self.cells, self.values = cells[first], values[first]
        is_shared = any(set(members) & set(some) for k, some in enumerate(context.level.members) if k != group)
        self.is_the_rows = (self.cells == context.cells[members]).all(axis=1) & (not is_shared)
        self.comparisons = {one.indicator: one for one in context.model.comparisons if dict(one.terms).keys() & members}
        self.grouped, self.twin = Pair.of(context, [group])

    def claim(self, cause: Cause) -> Json:
        values = [[value if value == value else None for value in some] for some in self.values.tolist()]
        claim = {"draws": list(zip(values, self.counts.tolist(), strict=True)), "witness": None, "parts": None}
        fewest = round(1 / cause.upper) - 1 if cause.upper else None
        if cause.pair:
            best = self._tried(cause.pair[0])
            chance = Fraction(int(self.counts[best.flips].sum()), int(self.counts[best.allowed].sum()))
            fewest = round(chance / cause.score) - 1
            claim |= witness(self.context, [self.group], cause._replace(score=1 / (1 + fewest)), self.prover)
            if cause.score == cause.upper and chance < 1:
                claim["parts"] = list(self._parts(best, chance, fewest))
        smaller = np.inf if fewest is None else fewest - 1
        question = self._question(np.zeros(len(self.counts), bool), self.context.space.open, smaller)
        return claim | {"fewest": fewest, "proofs": self.prover.none(*question) if question and fewest != 0 else None}

    def _tried(self, kept: Floats) -> Tried:
        context, points = self.context, np.tile(kept, (len(self.values), 1))
        points[:, self.members] = self.values
        allowed = np.array(list(map(context.obeys, points)))
        flips = allowed & (context.model.classifier.classify(points) != context.label)
        return Tried(context.space.locate(kept), allowed, flips)

    def _question(self, listed: Bools, part: Bools, size: float) -> tuple[Sought, Oracle] | None:
        """Does a draw that is not listed flip the class, under a contingency in a part? None if all are listed."""
        if not (rest := ~listed & ~self.is_the_rows).any():
            return None
        context, problem, box = self.context, self.grouped.problem, self.grouped.box([])
        box[self.twin.cells] &= part
        space, cells = problem.space, self.cells[rest]
        box &= np.isin(np.arange(len(box)), cells) | ~np.isin(space.grid.owners, self.members)
        if context.model.continuous[self.members].any():
            low, high = space.low.copy(), space.high.copy()
            low[cells], high[cells] = np.nan, np.nan
            np.fmin.at(low, cells, self.values[rest])
            np.fmax.at(high, cells, self.values[rest])
            problem = replace(problem, space=replace(space, low=low, high=high))
        if len(self.members) > 1:
            problem = problem.obeying([cell_box(some, space.grid) for some in np.unique(cells, axis=0)])
        oracle = self.grouped.oracle if problem is self.grouped.problem else context.open(problem)
        return Sought("", context.model, box, Budget(self.grouped.cost(), size), twin=self.twin), oracle

    def _parts(self, best: Tried, chance: Fraction, size: int) -> Iterator[Json]:
        """A part lists what flips under the contingencies that were tried in it, and is split if that is too much."""
        grid, pending = self.context.space.grid, [(self.context.space.open, [best])]
        while pending:
            part, tried = pending.pop()
            listed = np.any([np.zeros(len(self.counts), bool), *(one.flips for one in tried)], axis=0)
            flipping, keeping = (int(self.counts[some].sum()) for some in (listed, ~listed & self._allowed_in(part)))
            if flipping > chance * (flipping + keeping):
                v, first, end = self._split(part, tried)
                yield {"split": v, "cells": [int(first - grid.starts[v]), int(end - grid.starts[v])]}
                inside = np.isin(np.arange(len(part)), range(first, end))
                for side in part & ~inside, part & (inside | (grid.owners != v)):
                    pending.append((side, [one for one in tried if side[one.cells].all()]))
            elif (question := self._question(listed, part, size)) and (other := self._another(listed, *question)):
                pending.append((part, [*tried, other]))
            else:
                yield {"flipping": np.flatnonzero(listed).tolist(), "proofs": question and self.prover.none(*question)}

    def _another(self, listed: Bools, sought: Sought, oracle: Oracle) -> Tried | None:
        if not isinstance(found := oracle.solve(sought.box, self.prover.deadline, sought.limit), Sat):
            return None
        other = self._tried(nearest(self.context, self.twin.read(found.values)))
        return other if (other.flips & ~listed).any() else refuse(NOT_BY_CELLS)

    def _constraints(self) -> list[list[CellSets]]:
        """Those that mention the group, or compare it with another column."""
        moved = {*self.members, *self.comparisons}
        return [boxes for boxes in self.context.model.constraint_boxes if any(box.keys() & moved for box in boxes)]

    def _always_meets(self, comparison: Comparison, part: Bools) -> Bools:
        space, worst = self.context.space, np.tile(self.context.values, (len(self.values), 1))
        for v, factor in comparison.terms:
            ends = (space.low if factor > 0 else -space.high)[part & (space.grid.owners == v)]
            worst[:, v] = np.fmin.reduce(ends, initial=np.nan) * (1 if factor > 0 else -1)
        worst[:, self.members] = self.values
        return np.array(list(map(comparison.holds, worst)), bool)

    def _allowed_in(self, part: Bools) -> Bools:
        """The draws that the checker sees to be in the domain under every contingency of a part."""
        grid, is_idle = self.context.space.grid, self.is_the_rows & (not self.comparisons)
        layout = self.context.layout
        sources = layout.sources_of(feature.name for feature in layout.derived)
        if self.context.model.domain.region or set(sources) & set(self.members):
            return is_idle

        def holds(v: int, cells: Bools) -> Bools:
            if v in self.comparisons:
                return cells[1] & (cells[0] | self._always_meets(self.comparisons[v], part))
            if v in self.members:
                return cells[self.cells[:, self.members.index(v)] - grid.starts[v]]
            return np.full(len(self.counts), not (part[grid.cells(v)] & ~cells).any())

        every = np.ones(len(self.counts), bool)
        met = (
            np.any([np.all([every, *(holds(*one) for one in box.items())], axis=0) for box in boxes], axis=0)
            for boxes in self._constraints()
        )
        return is_idle | np.all([every, *met], axis=0)

    def _split(self, part: Bools, tried: list[Tried]) -> tuple[int, int, int]:
        """A feature and a range of its cells: to part the latest contingency from another, or settle a constraint."""
        latest, grid = tried[-1].cells, self.context.space.grid
        for other in sorted(tried, key=lambda one: -self.counts[one.flips & ~tried[-1].flips].sum()):
            for v in np.flatnonzero(other.cells != latest)[:1].tolist():
                return v, grid.starts[v], (other.cells[v] + latest[v] + 1) // 2
        for v, cells in (one for boxes in self._constraints() for box in boxes for one in box.items()):
            own = np.flatnonzero(part[grid.cells(v)])
            if v < len(latest) and len(changes := np.flatnonzero(np.diff(cells[own]))):
                return int(v), grid.starts[v], grid.starts[v] + own[changes[0] + 1]
        for v in sorted({v for one in self.comparisons.values() for v, _ in one.terms} - set(self.members)):
            if len(own := np.flatnonzero(part & (grid.owners == v))) > 1:
                return v, grid.starts[v], own[len(own) // 2]
        return refuse(NOT_BY_CELLS)
