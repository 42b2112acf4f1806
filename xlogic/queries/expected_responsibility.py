"""Expected responsibility (Resp; Bertossi and others, 2020).

Among the smallest contingencies under which some value from the data flips the class, take the one under which
a redrawn value is most likely to. The search asks for a contingency that flips a value which the last one did
not. If it also loses some, two branches are followed: with that value required, and with it given up.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline, Unsettled
from xlogic.conditions import names_in
from xlogic.model.leaves import Leaves
from xlogic.problem.boxes import cell_box, outside
from xlogic.problem.builder import ProblemBuilder
from xlogic.problem.constraints import around, compared
from xlogic.problem.cost import Budget
from xlogic.problem.problem import Problem
from xlogic.problem.tape import limited_variables
from xlogic.queries.context import QueryContext
from xlogic.queries.readable import nearest
from xlogic.queries.responsibility import Contingency, Pair, contingencies, in_turns, with_ties
from xlogic.results import Responsibility
from xlogic.results.scores import Cause
from xlogic.solvers.oracle import Sat


@dataclass
class Draw(Contingency):
    """A contingency, with the chance that a redrawn value flips the class under it."""

    chance: float = 0.0
    exhausted: bool = False

    @property
    def is_settled(self) -> bool:
        return self.exhausted or self.fewest == np.inf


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
        self.context = context = context.finer(_cuts_at_data(context, self.members))
        cells = context.model.classifier.grid.locate(context.reference.rows)[:, self.members]
        usable = context.space.open[cells].all(axis=1)
        self.cells, first, counts = np.unique(cells[usable], axis=0, return_index=True, return_counts=True)
        self.values, self.masses = context.reference.rows[usable][first][:, self.members], counts / max(1, counts.sum())
        pairs = compared(context.model.domain.constraints, context.layout.flat)
        self.comparisons = [pair for pair in pairs if pair[0].keys() & self.members]
        self.grouped, self.twin = Pair.of(context, [group])

    def run(self) -> None:
        own, counts = self.own, [len(factors) for factors, _ in self.comparisons]
        while own.fewest < len(self.context.level):
            for box in self._boxes():
                self._explore(self.grouped.problem, box, np.zeros(len(self.cells), bool), None)
            if own.chance:
                # A comparison of three columns allows different values within one box.
                own.exhausted = (max(counts, default=0) < 3 and not self._is_limited_by_formula) or own.chance == 1
                return
            own.fewest += 1
        own.fewest = np.inf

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
        problem, model = self.grouped.problem, self.context.model
        space, grid, ties = (
            problem.space,
            problem.space.grid,
            Leaves.joined([model.constraints, model.any_class().leaves]),
        )
        owners, trees = grid.owners[ties.runs[:, 0]], ties.owners[ties.run_owners]
        linked = np.isin(trees, trees[np.isin(owners, self.members)])
        neighbours = set(owners[linked].tolist()).union(*(factors for factors, _ in self.comparisons))
        stretch = np.searchsorted(np.unique(ties.runs[linked]), np.arange(len(space.open)), side="right")
        if not (variables := [v for v in sorted(neighbours - set(self.members)) if v < len(self.context.row)]):
            yield space.open
            return
        others = (self.cells != self.context.cells[self.members]).any(axis=1)
        while self.own.chance < 1 and others.any() and (found := self._find(problem, space.open, others)) is not None:
            is_alike = stretch == stretch[space.locate(found)][grid.owners]
            yield space.open & (is_alike | ~np.isin(grid.owners, variables))
            problem = problem.obeying(outside({v: is_alike[grid.cells(v)] for v in variables}))

    def _explore(self, problem: Problem, box: Bools, given_up: Bools, known: tuple[Bools, Bools] | None) -> None:
        """Raise the best chance, among contingencies that satisfy the problem and flip no value given up."""
        given_up = given_up | (self.cells == self.context.cells[self.members]).all(axis=1)
        allowed, flips = known or (np.ones(len(self.cells), bool), np.zeros(len(self.cells), bool))
        while (wanted := allowed & ~flips & ~given_up).any():
            at_most = self.masses[allowed & ~given_up].sum() / self.masses[allowed].sum()
            if known and at_most <= self.own.chance * (1 + 1e-12):
                return
            if (found := self._find(problem, box, wanted)) is None:
                return
            drawn = (self.cells == problem.space.locate(found)[self.members]).all(axis=1)
            known = allowed, others = self._measure(found)
            if (flips & ~others & ~given_up).any():
                p = ProblemBuilder(model := self.context.model, problem)
                other = p.point(same_as=p.first, except_for=self.members, fixed=self.cells[drawn][0], constrained=False)
                self._explore(p.require(model.differs(other, self.context.label)).problem, box, given_up, known)
                given_up = given_up | drawn
            else:
                flips = others | drawn

    def _find(self, problem: Problem, box: Bools, wanted: Bools) -> Floats | None:
        self.deadline.check()
        grid = problem.space.grid
        if len(self.members) == 1:
            (v,) = self.members
            drawable = [{v: np.isin(np.arange(len(grid.tops)), self.cells[wanted])[grid.cells(v)]}]
        else:
            drawable = [cell_box(cells, grid) for cells in self.cells[wanted]]
        members = self.grouped.groups.variables[:, None].tolist()
        grouped = self.context.counted(problem.obeying(drawable), members, self.grouped.values)
        box = np.append(box, problem.space.open[len(box) :])
        answer = grouped.oracle.solve(box, self.deadline, Budget(grouped.cost(), self.own.fewest))
        return answer.values if isinstance(answer, Sat) else None

    def _measure(self, found: Floats) -> tuple[Bools, Bools]:
        """Which values a contingency allows, and which of those flip the class."""
        context, flipped = self.context, nearest(self.context, found)
        points = np.tile(flipped, (len(self.values), 1))
        points[:, self.members] = self.values
        allowed = np.array(list(map(context.obeys, points)))
        flips = allowed & np.array([bool(context.oracle.problem.judge(point)) for point in points])
        if flips.any() and (chance := self.masses[flips].sum() / self.masses[allowed].sum()) > self.own.chance:
            own = self.own
            own.chance, own.size = float(chance), own.fewest
            own.pair = nearest(context, self.twin.read(found)), points[np.argmax(self.masses * flips)]
        return allowed, flips


def _cuts_at_data(context: QueryContext, members: list[int]) -> dict[int, Floats]:
    """Where values within a cell differ, for the model or for the domain, each in the data gets a cell of its own."""
    cuts = {}
    for v in members:
        seen, extent = np.unique(context.reference.rows[:, v]), context.model.domain.extents[v]
        cuts[v] = around(seen if context.model.continuous[v] else [extent.low, extent.high])
    return cuts
