"""Filling the gaps of a proof with Farkas steps, by branch and bound on the checker's own question.

The search for proofs knows only cells, and leaves a gap where it cannot go on. There each sum, the budget and each
inequality is a *row*, and each variable and each tree has a few *options*: the ends of its cells, or its leaves. If a
mixture of rows is negative whatever is chosen, that is a Farkas step. If not, a mixture of options meets every row,
and the branch is split so as to exclude that mixture. The checker then checks the steps, so none of this is trusted.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from math import inf, lcm, nextafter
from typing import NamedTuple

from xlogic.clock import Deadline
from xlogic.proofs.checker import (
    FREE,
    ONE,
    Box,
    Branch,
    Corners,
    Json,
    Question,
    Room,
    Sum,
    World,
    lies_in,
    meets,
    nearest_in,
    runs,
)
from xlogic.proofs.game import Game, dot
from xlogic.proofs.lemmas import cases_of
from xlogic.proofs.refusal import UNPROVABLE, refuse
from xlogic.solvers.oracle import GAP

MOST_REPLIES = 200  # Only a squared cost has options without end, and each reply about halves its error.
FINEST = Fraction(1, 2**44)  # A smaller error in a curve is only rounding.
HAIR = Fraction(1, 2**64)
SHORT = 16, 60  # Multipliers are rounded to so many bits if they then still serve, which keeps the file small.


class FillingWorld(World):
    """A world that finishes each proof when the checker asks for it."""

    seconds = inf  # The time that is left for that.

    def steps(self, question: Question, sums: list[Sum], proof: Json) -> Json:
        if GAP in proof["steps"]:
            deadline = Deadline.after(self.seconds)
            proof["steps"] = list(filled(question, sums, proof["steps"], deadline))
            self.seconds = deadline.remaining
        return proof["steps"]

    def cases(self, room: Room, lemma: Json) -> Json:
        if "cases" not in lemma:
            deadline = Deadline.after(self.seconds)
            lemma["cases"], self.seconds = list(cases_of(room, deadline)), deadline.remaining
        return lemma["cases"]


def filled(question: Question, sums: list[Sum], given: list[Json], deadline: Deadline) -> Iterator[Json]:
    steps, pending = given[::-1], [question.root()]
    while steps:
        deadline.check()
        step, branch = steps.pop(), pending.pop()
        if step == GAP or "split" in step:
            branch = question.settled(branch)
        if step == GAP:
            step = _next_step(question, sums, branch)
            steps += [GAP, GAP] * ("split" in step)
        if "split" in step:
            pending += question.sides(sums, branch, step)
        yield step


def _next_step(question: Question, sums: list[Sum], branch: Branch) -> Json:
    if not all(branch.box.values()) or not all(question.corners(sums, branch)):
        return {}
    if not all(corners := question.fine_corners(sums, branch)):
        return {"mix": [0] * len(sums), "farkas": []}
    programme = Programme(question, sums, branch, corners)
    if step := programme.solve():
        return step
    if question.rules_out(sums, branch, {}):
        return {}
    # What ties a mean or an extreme to its records is exact only once they are all decided.
    records = ({"split": p, "cells": [0, 1], "order": 1} for p in question.records if branch.box[p].bit_count() > 1)
    return next(records, None) or programme.split() or refuse(UNPROVABLE)


class Option(NamedTuple):
    """A value of a variable, in a cell, and what it adds to each row."""

    cell: int
    value: Fraction
    adds: list[int]


class Programme:
    """The linear relaxation of one branch. Its rows are in whole multiples of 1 / `scale` of the checker's weights."""

    def __init__(self, question: Question, sums: list[Sum], branch: Branch, corners: Corners) -> None:
        self.question, self.branch, self.own, self.corners = question, branch, sums, corners
        # Each curve chooses a corner, and has a row which says that its argument gets that far.
        self.curves = [(place, *one) for place, total in enumerate(sums) for one in total.curves]
        self.sums = [*sums, *(argument for _, argument, _, _ in self.curves)]
        self.every = [question.inequality(branch, place) for place in range(len(question.inequalities))]
        self.active = {place: one for place, one in enumerate(self.every) if lies_in(branch.box, one.guard)}
        self.is_priced = bool(question.costs)
        constants = self._constants()
        found = [list(self._options(v)) for v in range(len(branch.box))]
        numbers = [*constants, *(number for some in found for _, _, adds in some for number in adds)]
        self.scale = lcm(*{number.denominator for number in numbers})
        self.constants = self._whole(constants)
        self.options = [[Option(cell, value, self._whole(adds)) for cell, value, adds in some] for some in found]
        self.leaves = [[self._whole(adds) for adds in some] for some in self._leaf_options()]
        self.stairs = [list(self._corner_options(k)) for k in range(len(self.curves))]
        self.mixed: list[tuple[Fraction, list[Option]]] = []  # An option for each variable, and then for each curve.
        self.surplus = Fraction(0)  # The least that the mixture gives any row.

    def _whole(self, numbers: list[Fraction | int]) -> list[int]:
        return [number.numerator * self.scale // number.denominator for number in numbers]

    def _constants(self) -> list[Fraction | int]:
        """A strict inequality must be met by a hair."""
        leaves = [leaf for tree in self.branch.trees for leaf in tree if leaf.values]
        own = [-ONE * total.floor(leaves) for total in self.own] + [Fraction(0)] * len(self.curves)
        budget = [self.question.budget] * self.is_priced
        return [*own, *budget, *(ONE * one.constant - HAIR * one.strict for one in self.active.values())]

    def _leaf_options(self) -> Iterator[list[list[Fraction | int]]]:
        others = [0] * (len(self.constants) - len(self.sums))
        for tree in self.branch.trees:
            reading = [total.of_region != bool(tree[0].values) for total in self.sums]
            weights = {
                tuple(s.weigh(leaf) if r else 0 for s, r in zip(self.sums, reading, strict=True)) for leaf in tree
            }
            yield [[*some, *others] for some in sorted(weights)]

    def _corner_options(self, k: int) -> Iterator[Option]:
        for step, (least, most) in enumerate(self.corners[k]):
            adds = [0] * len(self.constants)
            adds[self.curves[k][0]], adds[len(self.own) + k] = most * self.scale, -least * self.scale
            yield Option(step, Fraction(least), adds)

    def _options(self, v: int) -> Iterator[tuple[int, Fraction, list[Fraction | int]]]:
        question = self.question
        is_read = any(v in total.lines for total in self.sums) or any(v in one.factors for one in self.every)
        for cell in World.cells(self.branch.box[v]):
            low, high = question.range_in(self.branch, v, cell)
            price = question.prices[v][cell] if v in question.prices else FREE
            nearest = nearest_in(price.origin, low, high)
            for value in dict.fromkeys([nearest, Fraction(low), Fraction(high)]) if is_read else [nearest]:
                yield cell, value, self._adds(v, cell, value)

    def _adds(self, v: int, cell: int, value: Fraction) -> list[Fraction | int]:
        question, adds = self.question, list[Fraction | int]()
        for total in self.sums:
            if v in total.lines:
                adds.append(ONE * (total.lines[v][cell][0] + total.lines[v][cell][1] * value))
            else:
                adds.append(total.tables[v][cell] if v in total.tables else 0)
        if v in question.prices:
            adds.append(-ONE * question.prices[v][cell].at(value))
        elif self.is_priced:
            adds.append(-question.costs[v][cell] if v in question.costs else 0)
        return adds + [ONE * one.factors[v] * value if v in one.factors else 0 for one in self.active.values()]

    def solve(self) -> Json:
        """A Farkas step, or else None, and then `mixed` holds the points whose mixture meets the rows best."""
        if not self.constants:
            self.mixed = [(Fraction(1), [some[0] for some in (*self.options, *self.stairs)])]
            return None
        column, point = self._reply([1] * len(self.constants))
        game, points = Game(column), [point]
        for _ in range(MOST_REPLIES):
            multipliers = game.multipliers
            column, point = self._reply(multipliers)
            if dot(multipliers, column) < 0 and (step := self._checked(multipliers)):
                return step
            if not game.add(column):
                break
            points.append(point)
        self.mixed = [(share, points[place]) for place, share in game.shares.items()]
        self.surplus = game.value
        return None

    def _reply(self, multipliers: list[int]) -> tuple[list[int], list[Option]]:
        """The point that does best against some multipliers, after what it gives each row."""
        point = [
            max(self._with_peaks(v, multipliers), key=lambda one: dot(multipliers, one.adds)) for v in self.branch.box
        ]
        point += [max(some, key=lambda one: dot(multipliers, one.adds)) for some in self.stairs]
        leaves = [max(some, key=lambda adds: dot(multipliers, adds)) for some in self.leaves]
        return list(map(sum, zip(self.constants, *leaves, *(one.adds for one in point), strict=True))), point

    def _with_peaks(self, v: int, multipliers: list[int]) -> Iterator[Option]:
        """Under a squared cost the best value lies anywhere in a cell."""
        yield from self.options[v]
        prices = self.question.prices.get(v)
        for cell in World.cells(self.branch.box[v]) if prices and prices[0].power == 2 else ():
            slopes = [total.lines[v][cell][1] if v in total.lines else 0 for total in self.sums]
            slopes += [0, *(one.factors.get(v, 0) for one in self.active.values())]
            slope = sum(share * own for share, own in zip(multipliers, slopes, strict=True))
            low, high = self.question.range_in(self.branch, v, cell)
            for peak in self.question.prices[v][cell].peaks(slope, multipliers[len(self.sums)], low, high):
                if low < peak < high:
                    yield Option(cell, value := Fraction(float(peak)), self._whole(self._adds(v, cell, value)))

    def _checked(self, exact: list[int]) -> Json:
        """The step with the shortest form of these multipliers that the checker takes, if it takes any."""
        size = max(exact).bit_length()
        for some in [*([share >> size - bits for share in exact] for bits in SHORT if bits < size), exact]:
            if dot(some, self._reply(some)[0]) >= 0:
                continue
            count = len(self.sums)
            farkas = zip(self.active, some[count + self.is_priced :], strict=True)
            step = {"mix": some[: len(self.own)], "farkas": [[place, share] for place, share in farkas if share]}
            step |= {"price": some[count]} if self.is_priced else {}  # type: ignore[dict-item]
            step |= {"slopes": some[len(self.own) : count]} if self.curves else {}
            if self.question.rules_out(self.own, self.branch, step):
                return step
        return None

    def split(self) -> Json:
        """A split that excludes the mixture, or None if it is a row that only rounding could rule out."""
        first = self.mixed[0][1]
        means = [sum(share * point[v].value for share, point in self.mixed) for v in range(len(first))]
        cells = {v: 1 << option.cell for v, option in enumerate(first[: len(self.options)])}
        if step := self._of_curve(means[len(cells) :]):
            return step
        for v in sorted(cells, key=self._spread, reverse=True):
            if len(chosen := sorted({point[v].cell for _, point in self.mixed})) > 1:
                return {"split": v, "cells": [0, (chosen[0] + chosen[-1] + 1) // 2], "order": 1}
            if self.question.lattices[v].unit and (step := self._off_lattice(v, first[v].cell, means[v])):
                return step
        broken = [one.guard for one in self.every if meets(one.guard, cells) and not one.holds(means)]
        # Each tree is bounded by its best leaf. Constraints that the point breaks come before those that it meets.
        trees = sorted(self.branch.trees, key=lambda tree: any(meets(leaf.box, cells) for leaf in tree))
        is_broken = not all(any(meets(leaf.box, cells) for leaf in tree) for tree in trees[:1])
        weighed = (tree for tree in trees if len(tree) > 1 and (tree[0].values or any(tree[0].plausibility)))
        boxes = [*broken, *(leaf.box for tree in (*trees[:is_broken], *weighed) for leaf in tree)]
        rounded = (self._off_lattice(v, first[v].cell, means[v]) for v in cells if self.question.lattices[v].bits == 32)
        return next(filter(None, map(self._parting, boxes)), None) or next(filter(None, rounded), None)

    def _of_curve(self, arguments: Sequence[Fraction | int]) -> Json:
        """A split of the curve that its corners overrate most, if the mixture owes its success to such errors."""
        errors = []
        for k, ((place, argument, curve, sign), mean) in enumerate(zip(self.curves, arguments, strict=True)):
            height = sum(share * point[len(self.options) + k].adds[place] for share, point in self.mixed) / self.scale
            errors.append(height - curve.most(sign, float(mean / ONE - argument.floor([]))))
        if not errors or sum(errors) < max(self.surplus / self.scale, ONE * FINEST):
            return None
        k = errors.index(max(errors))
        low, high = self.corners[k][0][0], self.corners[k][-1][0]
        at = float(min(max(arguments[k], (4 * low + high) // 5), (low + 4 * high) // 5) / ONE)
        return {"split": k, "argument": at} if low < at * ONE < high else None

    def _spread(self, v: int) -> int:
        """How far the mixed points differ in a variable, by what it adds to the first row."""
        adds = [abs(point[v].adds[0]) for _, point in self.mixed] if self.constants else [0]
        return max(adds) - min(adds)

    def _off_lattice(self, v: int, cell: int, mean: Fraction | int) -> Json:
        """A split at a mean that is no value of its variable. The cell must first be set apart."""
        low, high = self.question.range_in(self.branch, v, cell)
        at = float(mean) if float(mean) <= mean else nextafter(float(mean), -inf)
        if not low <= at < high or self.question.lattices[v].halves(low, at, high)[0][1] == mean:
            return None
        return self._parting({v: 1 << cell}) or {"split": v, "at": at}

    def _parting(self, box: Box) -> Json:
        """A split along one side of a box, unless the branch lies in it."""
        for v, cells in box.items():
            if (own := self.branch.box[v]) & ~cells:
                return {"split": v, "cells": list(next(runs(own & cells))), "order": 1}
        return None
