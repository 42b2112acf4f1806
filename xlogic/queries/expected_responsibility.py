"""Expected responsibility (Resp; Bertossi and others, 2020).

Among the smallest contingencies under which some value from the data flips the class, take the one under which
a redrawn value is most likely to. The search asks for a contingency that flips a value which the last one did
not. If it also loses some, both cases are followed: with that value required, and with it given up.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline, Unsettled
from xlogic.engines.base import Limit
from xlogic.engines.walk import Witness
from xlogic.model.problem import Problem
from xlogic.model.rules import around, cell_box, compared
from xlogic.model.twins import also_leaving
from xlogic.queries.case import Case
from xlogic.queries.responsibility import Contingency, Pair, contingencies, in_turns, with_ties
from xlogic.queries.writing import nearest
from xlogic.results.scores import Cause, Responsibility


@dataclass
class Draw(Contingency):
    chance: float = 0.0
    exhausted: bool = False

    @property
    def is_settled(self) -> bool:
        return self.exhausted or self.fewest == np.inf


def expected_responsibility(case: Case, deadline: Deadline) -> Responsibility:
    found = [Draw(any_value.fewest) for any_value in contingencies(case, deadline.share(0.3))]
    for group, turn in in_turns(case, found, deadline):
        with suppress(Unsettled):
            turn.check()
            _Redrawing(case, group, found[group], turn).run()
    return with_ties(case, "expected", dict(zip(case.level.names, map(_cause, found), strict=True)), deadline)


def _cause(own: Draw) -> Cause:
    """The points are left as found, since shorter values could change the chance."""
    score = own.chance / (1 + own.size)
    return Cause(score, score if own.is_settled else 1 / (1 + own.fewest), own.kept, own.flipped)


class _Redrawing:
    def __init__(self, case: Case, group: int, own: Draw, deadline: Deadline) -> None:
        self.members, self.own, self.deadline = list(case.level.members[group]), own, deadline
        self.case = case = case.finer(_cuts_at_data(case, self.members))
        cells = case.scope.classifier.grid.locate(case.reference.rows)[:, self.members]
        usable = case.scope.space.open[cells].all(axis=1)
        self.cells, first, counts = np.unique(cells[usable], axis=0, return_index=True, return_counts=True)
        self.values, self.masses = case.reference.rows[usable][first][:, self.members], counts / max(1, counts.sum())
        self.board, self.twin = Pair.of(case, [group])

    def run(self) -> None:
        own, counts = self.own, [len(factors) for factors, _ in _comparisons_with(self.case, self.members)]
        while own.fewest < len(self.case.level):
            for box in self._contexts():
                self._explore(self.board.engine.problem, box, np.zeros(len(self.cells), bool), None)
            if own.chance:
                # A comparison of three columns allows different values within one context.
                own.exhausted = max(counts, default=0) < 3 or own.chance == 1
                return
            own.fewest += 1
        own.fewest = np.inf

    def _contexts(self) -> Iterator[Bools]:
        """Boxes in each of which the constraints allow the same values to be drawn."""
        space, rules = self.board.engine.problem.space, self.case.scope.rules
        owners = space.grid.owners[rules.runs[:, 0]]
        linked = np.isin(rules.owners[rules.run_owners], rules.owners[rules.run_owners[np.isin(owners, self.members)]])
        neighbours = set(owners[linked].tolist()) | {
            v for factors, _ in _comparisons_with(self.case, self.members) for v in factors
        }
        stretch = np.searchsorted(np.unique(rules.runs[linked]), np.arange(len(space.open)), side="right")
        choices = [
            [
                (space.grid.owners != v) | (stretch == k)
                for k in np.unique(stretch[space.open & (space.grid.owners == v)])
            ]
            for v in sorted(neighbours - set(self.members))
            if v < len(self.case.scope.layout.features)
        ]
        return (np.all([space.open, *chosen], axis=0) for chosen in product(*choices))

    def _explore(self, problem: Problem, box: Bools, given_up: Bools, known: tuple[Bools, Bools] | None) -> None:
        """Raise the best chance, among contingencies that satisfy the problem and flip no value given up."""
        given_up = given_up | (self.cells == self.case.cells[self.members]).all(axis=1)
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
                required = also_leaving(problem, self.case.scope, self.case.label, self.cells[drawn][0])
                self._explore(required, box, given_up, known)
                given_up = given_up | drawn
            else:
                flips = others | drawn

    def _find(self, problem: Problem, box: Bools, wanted: Bools) -> Floats | None:
        self.deadline.check()
        grid = problem.space.grid
        if len(self.members) == 1:
            drawable = [
                {self.members[0]: np.isin(np.arange(len(grid.tops)), self.cells[wanted])[grid.cells(self.members[0])]}
            ]
        else:
            drawable = [cell_box(cells, grid) for cells in self.cells[wanted]]
        board = replace(self.board, engine=self.case.open(problem.obeying(drawable)))
        board.values = np.pad(board.values, (0, len(grid) - len(board.values)))
        board.cells = problem.space.locate(board.values)
        answer = board.engine.find(
            np.append(box, problem.space.open[len(box) :]), self.deadline, Limit(board.cost(), self.own.fewest)
        )
        return answer.values if isinstance(answer, Witness) else None

    def _measure(self, found: Floats) -> tuple[Bools, Bools]:
        """Which values a contingency allows, and which of those flip the class."""
        case, flipped = self.case, nearest(self.case, found)
        points = np.tile(flipped, (len(self.values), 1))
        points[:, self.members] = self.values
        allowed = np.array(list(map(case.obeys, points)))
        flips = allowed & np.array([bool(case.flips.problem.judge(point)) for point in points])
        if flips.any() and (chance := self.masses[flips].sum() / self.masses[allowed].sum()) > self.own.chance:
            own = self.own
            own.chance, own.size = float(chance), own.fewest
            own.kept, own.flipped = nearest(case, found[self.twin.variables]), points[np.argmax(self.masses * flips)]
        return allowed, flips


def _comparisons_with(case: Case, members: list[int]) -> list[tuple[dict, object]]:
    return [
        pair for pair in compared(case.scope.domain.constraints, case.scope.layout) if pair[0].keys() & set(members)
    ]


def _cuts_at_data(case: Case, members: list[int]) -> dict[int, Floats]:
    """Where values within a cell differ, for the model or for the domain, each in the data gets a cell of its own."""
    cuts = {}
    for v in members:
        seen, extent = np.unique(case.reference.rows[:, v]), case.scope.domain.extents[v]
        cuts[v] = around(seen if case.scope.continuous[v] else [extent.low, extent.high])
    return cuts
