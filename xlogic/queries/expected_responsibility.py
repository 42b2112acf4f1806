"""Expected responsibility (Resp; Bertossi and others, 2020).

Among the smallest contingencies under which some value from the data flips the class, take the one under which
a redrawn value is most likely to. The values that flip most easily are set aside, up to the best chance so far,
and the search asks for a contingency that flips another. If that is no better, two branches are followed: that one
of its new values flips, and that none does.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.clock import Deadline, Unsettled
from xlogic.conditions import names_in
from xlogic.model.decision import UNSURE
from xlogic.model.leaves import Leaves
from xlogic.problem.boxes import cell_box, outside
from xlogic.problem.builder import ProblemBuilder
from xlogic.problem.constraints import around
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem
from xlogic.problem.tape import limited_variables
from xlogic.queries.context import QueryContext
from xlogic.queries.readable import nearest
from xlogic.queries.responsibility import Contingency, Pair, contingencies, in_turns, with_ties
from xlogic.results import Responsibility
from xlogic.results.scores import Cause
from xlogic.solvers.oracle import Oracle, Sat


@dataclass
class Draw(Contingency):
    """A contingency, with the chance that a redrawn value flips the class under it."""

    chance: float = 0.0
    exhausted: bool = False

    @property
    def is_settled(self) -> bool:
        return self.exhausted or self.fewest == np.inf


class Outcome(NamedTuple):
    """Which of the data's values a contingency allows, and which of those flip the class."""

    allowed: Bools
    flips: Bools


def expected_responsibility(context: QueryContext, deadline: Deadline) -> Responsibility:
    # Plain contingencies only give the sizes to start from, so they get the smaller part of the time.
    found = [Draw(any_value.fewest) for any_value in contingencies(context, deadline.share(0.3))]
    for group, turn in in_turns(context, found, deadline):
        with suppress(Unsettled):
            turn.check()
            _Redrawing(context, group, found[group], turn).run()
    return with_ties(context, "expected", dict(zip(context.level.names, map(_cause, found), strict=True)), deadline)


def _cause(own: Draw) -> Cause:
    """The points are left as found, since shorter values could change the chance."""
    score = own.chance / (1 + own.size)
    return Cause(score, score if own.is_settled else 1 / (1 + own.fewest), own.pair)


class _Redrawing:
    """The search for one group's best contingency."""

    def __init__(self, context: QueryContext, group: int, own: Draw, deadline: Deadline) -> None:
        self.members, self.own, self.deadline = list(context.level.members[group]), own, deadline
        cuts = _cuts_at_data(context, self.members)
        self.context = context = context.finer(cuts) if cuts else context
        cells = context.model.classifier.grid.locate(context.reference.rows)[:, self.members]
        usable = context.space.open[cells].all(axis=1)
        self.cells, first, counts = np.unique(cells[usable], axis=0, return_index=True, return_counts=True)
        self.values, self.masses = context.reference.rows[usable][first][:, self.members], counts / max(1, counts.sum())
        self.is_own = (self.cells == context.cells[self.members]).all(axis=1)
        self.ease = np.zeros(len(self.cells))  # For each value, under how many contingencies it has flipped.
        self.opened: tuple[Problem, Oracle, Cost] | None = None  # Only the latest is kept, since each is large.
        self.comparisons = [one for one in context.model.comparisons if dict(one.terms).keys() & self.members]
        self.runs, self.neighbours = self._ties()
        self.grouped, self.twin = Pair.of(context, [group])

    def run(self) -> None:
        own = self.own
        while own.fewest < len(self.context.level) and not self.is_own.all():
            for box in self._boxes():
                self._explore(self.grouped.problem, box, self.is_own, None)
            if own.chance:
                own.exhausted = not (self._is_limited_by_comparison or self._is_limited_by_formula) or own.chance == 1
                return
            own.fewest += 1
        own.fewest = np.inf

    def _ties(self) -> tuple[Ints, set[int]]:
        """The runs of the domain's trees that bear on which values may be drawn, and the other variables in them."""
        model = self.context.model
        ties = Leaves.joined([model.constraints, model.any_class().leaves])
        owners, trees = model.space.grid.owners[ties.runs[:, 0]], ties.owners[ties.run_owners]
        moved = [*self.members, *(one.indicator for one in self.comparisons)]
        linked, of_region = np.isin(trees, trees[np.isin(owners, moved)]), trees >= model.constraints.tree_count
        if (linked & of_region).any():  # A plausible region adds its trees up, so each of them has a say.
            linked |= of_region
        neighbours = set(owners[linked].tolist()).union(*(dict(one.terms) for one in self.comparisons))
        return ties.runs[linked], neighbours - set(moved)

    @property
    def _is_limited_by_comparison(self) -> bool:
        """Whether a comparison allows different values within one box. It may have three columns, or only others."""
        indicators = {one.indicator for one in self.context.model.comparisons}
        return any(len(one.terms) > 2 for one in self.comparisons) or not indicators.isdisjoint(self.neighbours)

    @property
    def _is_limited_by_formula(self) -> bool:
        """Whether a formula can rule out a drawn value. Which ones it does then differs within a box too."""
        model, layout = self.context.model, self.context.layout
        named = {layout.flat.index[name] for one in model.domain.constraints for name in names_in(one.condition)}
        limited = named | set(limited_variables(layout.definitions, model.space)) if layout.derived else named
        return not limited.isdisjoint(layout.definitions.downstream(self.members).variables)

    def _boxes(self) -> Iterator[Bools]:
        """Boxes in each of which the domain allows the same values to be drawn.

        There may be very many, so only those that hold a contingency are listed, and only until one is certain to flip.
        """
        problem = self.grouped.problem
        space, grid = problem.space, problem.space.grid
        stretch = np.searchsorted(np.unique(self.runs), np.arange(len(space.open)), side="right")
        if not (variables := [v for v in sorted(self.neighbours) if v < len(self.context.model.coarse.grid)]):
            yield space.open
            return
        while self.own.chance < 1 and (found := self._find(problem, space.open, ~self.is_own)) is not None:
            is_alike = stretch == stretch[space.locate(found)][grid.owners]
            yield space.open & (is_alike | ~np.isin(grid.owners, variables))
            problem = problem.obeying(outside({v: is_alike[grid.cells(v)] for v in variables}))

    def _explore(self, problem: Problem, box: Bools, given_up: Bools, known: Outcome | None) -> None:
        """Raise the best chance, among contingencies that satisfy the problem and flip no value that is given up.

        `known` is the outcome of a contingency in the box, which is not to be found again.
        """
        ranks = self._ranks(known)
        while (wanted := self._wanted(given_up, known, ranks)).any():
            if (found := self._find(problem, box, wanted)) is None:
                return
            drawn, before = (self.cells == problem.space.locate(found)[self.members]).all(axis=1), self.own.chance
            outcome = self._measure(found)
            outcome.flips[drawn] = True
            if self.own.chance > before or known is None:
                known, ranks = outcome, self._ranks(outcome)
            else:
                flipping = self._flipping(problem, outcome.flips & wanted)
                for disjunct in flipping.disjuncts:  # Together, they would multiply by the rivals with each copy.
                    self._explore(replace(flipping, disjuncts=(disjunct,)), box, given_up, outcome)
                given_up = given_up | (outcome.flips & wanted)

    def _ranks(self, known: Outcome | None) -> Ints:
        """The values, from those that flip under a contingency to those that have flipped least often."""
        return np.lexsort((-self.ease, ~known.flips)) if known else np.arange(len(self.ease))

    def _wanted(self, given_up: Bools, known: Outcome | None, ranks: Ints) -> Bools:
        """Values of which a better contingency must flip one, since the easier ones add up to no better chance."""
        if known is None:
            return ~given_up
        is_left, is_enough = known.allowed & ~given_up, np.zeros(len(ranks), bool)
        best = self.own.chance * self.masses[known.allowed].sum()
        is_enough[ranks] = (self.masses * is_left)[ranks].cumsum() > best * (1 + 1e-12)
        return is_enough & is_left & ~known.flips

    def _flipping(self, problem: Problem, values: Bools) -> Problem:
        """The problem in which one of these values flips too."""
        p, cells = ProblemBuilder(model := self.context.model, problem), self.cells[values]
        other = p.point(same_as=p.first, except_for=self.members, fixed=cells.ravel(), constrained=False)
        if len(self.members) > 1:
            p.require([cell_box(other.cells[own], p.problem.space.grid) for own in cells])
        return p.require(model.differs(other, self.context.label)).problem

    def _find(self, problem: Problem, box: Bools, wanted: Bools) -> Floats | None:
        """A contingency in a box under which a wanted value flips, if there is one."""
        self.deadline.check()
        space, cells = problem.space, self.cells[wanted]
        box = np.append(box, space.open[len(box) :]) & space.fixing(cells.ravel())
        if len(self.members) > 1:  # Only the values of one feature are a box.
            problem = problem.obeying([cell_box(own, space.grid) for own in cells])
        if not self.opened or self.opened[0] is not problem:
            grouped = self.context.counted(
                problem, self.grouped.groups.variables[:, None].tolist(), self.grouped.values
            )
            self.opened = problem, grouped.oracle, grouped.cost()
        _, oracle, cost = self.opened
        answer = oracle.solve(box, self.deadline, Budget(cost, self.own.fewest))
        return answer.values if isinstance(answer, Sat) else None

    def _measure(self, found: Floats) -> Outcome:
        """The outcome of a contingency, which is kept if it is the best."""
        context, flipped = self.context, nearest(self.context, found)
        points = np.tile(flipped, (len(self.values), 1))
        points[:, self.members] = self.values
        allowed = np.array(list(map(context.obeys, points)))
        classes = context.model.classifier.classify(points)
        flips = allowed & (classes != context.label)
        for place in np.flatnonzero(flips & (classes == UNSURE)):
            flips[place] = bool(context.oracle.problem.judge(points[place]))
        self.ease += flips
        if flips.any() and (chance := self.masses[flips].sum() / self.masses[allowed].sum()) > self.own.chance:
            own = self.own
            own.chance, own.size = float(chance), own.fewest
            own.pair = nearest(context, self.twin.read(found)), points[np.argmax(self.masses * flips)]
        return Outcome(allowed, flips)


def _cuts_at_data(context: QueryContext, members: list[int]) -> dict[int, Floats]:
    """Where values within a cell differ, for the model or for the domain, each in the data gets a cell of its own."""
    cuts = {}
    for v in members:
        seen, extent = context.reference.sorted_column(v), context.model.domain.extents[v]
        if context.model.continuous[v]:
            cuts[v] = around(np.unique(seen))
        elif ((seen < extent.low) | (seen > extent.high)).any():
            cuts[v] = around([extent.low, extent.high])
    return cuts
