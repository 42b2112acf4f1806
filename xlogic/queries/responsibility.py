"""Causal responsibility (Bertossi, 2020): 1 / (1 + k), where k other groups must change first.

Under that contingency the class must still be the row's, and some change of the group itself must then flip
it. That is a question about two points, but most of it is settled by questions about one: if the smallest flip
changes m groups, then k is at least m - 1, and it is m - 1 only for the groups of such a flip.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from xlogic.arrays import Floats, Ints, same
from xlogic.clock import Deadline, Unsettled
from xlogic.conditions import names_in
from xlogic.engines.base import Limit
from xlogic.engines.descent import minimise
from xlogic.engines.walk import Refuted, Witness
from xlogic.model.problem import Problem
from xlogic.model.rules import cell_box, outside
from xlogic.model.twins import Copy, twin_domain, twin_problem
from xlogic.queries.case import Board, Case
from xlogic.queries.near_ties import pairs_near
from xlogic.queries.writing import nearest, readable
from xlogic.results.scores import Cause, Responsibility, Tie

KEPT_RUNS = 5_000_000  # About 250 MB, with what the search derives from them.


@dataclass
class Contingency:
    """Bounds on the fewest other groups that must change, and the two points that reach the upper one."""

    fewest: float
    size: float = np.inf
    kept: Floats | None = None
    flipped: Floats | None = None

    @property
    def is_settled(self) -> bool:
        return self.fewest >= self.size

    def offer(self, size: float, kept: Floats, flipped: Floats) -> None:
        if size < self.size:
            self.size, self.kept, self.flipped = size, kept, flipped


class Pair(NamedTuple):
    """The problem of a contingency for some groups. Its own variables are the flipped point's."""

    board: Board
    twin: Copy

    @classmethod
    def of(cls, case: Case, groups: Collection[int]) -> "Pair":
        own = sorted({v for group in groups for v in case.level.members[group]})
        others = [members for group, members in enumerate(case.level.members) if group not in groups]
        exclusive = [v for v in own if not any(v in members for members in others)]
        problem, twin = _twins(case, own, case.cells[exclusive])
        values = np.empty(len(problem.space))
        values[twin.variables] = values[: len(case.values)] = case.values
        return cls(case.counted(problem, [twin.variables[list(m)].tolist() for m in others], values), twin)


def _twins(case: Case, own: list[int], cells: Ints) -> tuple[Problem, Copy]:
    """Rows that agree in these features share the problem, so the most recent ones are kept."""
    kept = case.keep("twins", lambda: LRUCache(KEPT_RUNS, lambda one: len(one[0].leaves.runs) + len(one[0].space.open)))
    if (twins := kept.get(key := (case.label, tuple(own), *cells.tolist()))) is None:
        twins = twin_problem(case.scope, case.label, np.array(own), cells)
        with suppress(ValueError):  # It is larger than the whole cache.
            kept[key] = twins
    return twins


def responsibility(case: Case, deadline: Deadline) -> Responsibility:
    return with_ties(case, "contingency", as_causes(case, contingencies(case, deadline)), deadline)


def contingencies(case: Case, deadline: Deadline) -> list[Contingency]:
    board = case.counting
    smallest = minimise(board.engine, board.box([]), board.cost(), deadline.share(0.4))
    fewest = max(smallest.lower_bound - 1, 0)
    found = [Contingency(fewest if _may_flip(case, group, deadline) else np.inf) for group in range(len(case.level))]
    if smallest.values is not None:
        _take_back_each(case, smallest.values, found)
        if smallest.proved:
            _try_smallest_flips(case, smallest.cost, found, deadline.share(0.5))
    if all(map(case.level.is_alone, range(len(found)))) and not case.scope.continuous.any():
        _try_near_ties(case, found, deadline)
    for group, turn in in_turns(case, found, deadline):
        _settle(case, [group], found[group], turn)
    return found


def _may_flip(case: Case, group: int, deadline: Deadline) -> bool:
    """False if the model does not read a group, or the constraints never let it change alone."""
    if not case.flips.problem.reads[list(case.level.members[group])].any():
        return False
    with suppress(Unsettled):
        return group not in _constrained_together(case) or case.level.overlaps or _changes_alone(case, group, deadline)
    return True


def in_turns(case: Case, found: Sequence[Contingency], deadline: Deadline) -> Iterator[tuple[int, Deadline]]:
    """Each unsettled group with an equal part of the time, and then those that remain with a larger part."""
    for patience in 1.0, 3.0:
        waiting = [group for group in reversed(case.order) if not found[group].is_settled]
        for done, group in enumerate(waiting):
            if deadline.remaining:
                yield group, deadline.share(min(1.0, patience / (len(waiting) - done)))


def take_back(case: Case, flipped: Floats, group: int, changed: Collection[int]) -> tuple[Floats, Floats]:
    """A flip without one group's change, and the flip. A feature that another changed group holds stays changed."""
    flipped = nearest(case, flipped)
    others = {v for other in changed if other != group for v in case.level.members[other]}
    kept, own = flipped.copy(), [v for v in case.level.members[group] if v not in others]
    kept[own] = case.values[own]
    return kept, flipped


def _take_back_each(case: Case, flipped: Floats, found: Sequence[Contingency]) -> None:
    """A flip gives a contingency for each group without whose change it would not flip."""
    changed = case.counting.changed(flipped)
    for group in changed:
        kept, point = take_back(case, flipped, group, changed)
        if case.class_of(kept) == case.label and case.obeys(kept):
            found[group].offer(len(changed) - 1, kept, point)


def _try_smallest_flips(case: Case, size: float, found: Sequence[Contingency], deadline: Deadline) -> None:
    board, cost = case.counting, case.counting.cost()
    for group in reversed(case.order):
        if not found[group].is_settled and deadline.remaining:
            box = board.box([])
            box[board.cells[board.steps[group]]] = False
            with suppress(Unsettled):
                answer = board.engine.find(box, deadline.share(0.5), Limit(cost, size))
                if isinstance(answer, Witness):
                    _take_back_each(case, answer.values, found)
                else:
                    found[group].fewest = size


def _try_near_ties(case: Case, found: Sequence[Contingency], deadline: Deadline) -> None:
    group_of = {members[0]: group for group, members in enumerate(case.level.members)}
    flips = {own.flipped.tobytes(): own.flipped for own in found if own.flipped is not None}
    for flip in flips.values():
        waiting = sum(not own.is_settled for own in found)
        for feature, kept, flipped in pairs_near(case, flip, deadline) if waiting else ():
            own, size = found[group_of[feature]], int((~same(kept, case.subject.row.values)).sum())
            if size < own.size and case.obeys(flipped):
                own.offer(size, kept, flipped)
        if waiting == sum(not own.is_settled for own in found):  # Other flips would fare no better.
            return


def _settle(case: Case, groups: Collection[int], own: Contingency, deadline: Deadline) -> None:
    with suppress(Unsettled):
        deadline.check()
        members = sorted(v for group in groups for v in case.level.members[group])
        # That there is no contingency at all depends only on the groups' own values, so rows share the proof.
        question = (
            "never flips",
            case.label,
            case.level,
            *(case.cells if case.level.overlaps else case.cells[members]),
            *groups,
        )
        if question in case.kept:
            own.fewest = np.inf
            return
        board, twin = Pair.of(case, groups)
        box = board.box([])
        if len(groups) == 1 and case.level.is_alone(*groups):
            box[case.cells[members]] = False
        best = minimise(board.engine, box, board.cost(), deadline, own.fewest, _known(case, own, board, twin))
        own.fewest = best.lower_bound
        if best.values is not None:
            own.offer(best.cost, nearest(case, best.values[twin.variables]), nearest(case, best.values))
        if best.values is None and best.proved:
            case.kept[question] = True


def _known(case: Case, own: Contingency, board: Board, twin: Copy) -> Floats | None:
    """The best pair so far as a point of the problem, if that has no switches to set."""
    if (
        own.kept is None
        or own.flipped is None
        or case.scope.comparisons
        or board.values.size > twin.variables.max() + 1
    ):
        return None
    values = np.empty(len(board.values))
    values[twin.variables], values[: len(own.flipped)] = own.kept, own.flipped
    return values


def as_causes(case: Case, found: Sequence[Contingency]) -> dict[str, Cause]:
    return {name: _as_cause(case, own) for name, own in zip(case.level.names, found, strict=True)}


def _as_cause(case: Case, own: Contingency) -> Cause:
    score, upper = 1 / (1 + own.size), 1 / (1 + own.fewest)
    if own.kept is None or own.flipped is None:
        return Cause(score, upper)
    kept, flipped, judge = own.kept, own.flipped, case.flips.problem.judge
    shared = same(kept, flipped)

    def is_pair(trial: Floats) -> bool:
        other = np.where(shared, trial, kept)
        return bool(judge(trial)) and case.class_of(other) == case.label and case.obeys(other)

    for v in np.flatnonzero((flipped != case.subject.row.values) & (shared | (kept == case.subject.row.values))):
        trial = np.where(np.arange(len(flipped)) == v, case.subject.row.values, flipped)
        flipped = trial if case.obeys(trial) and is_pair(trial) else flipped  # A group need not change whole.
    flipped = readable(case, flipped, is_pair)
    return Cause(score, upper, np.where(shared, flipped, kept), flipped)


def with_ties(case: Case, kind: str, causes: dict[str, Cause], deadline: Deadline) -> Responsibility:
    """Beside each group that constraints never let change alone, give the score of all that it is tied to."""
    proved, ties = all(cause.score == cause.upper for cause in causes.values()), {}
    joint: dict[frozenset[int], Contingency] = {}
    for group, tied in _constrained_together(case).items():
        try:
            if causes[case.level.names[group]].upper == 0 and not _changes_alone(case, group, deadline):
                if tied not in joint:
                    _settle(case, tied, joint.setdefault(tied, Contingency(0)), deadline)
                ties[case.level.names[group]] = Tie(case.level.named(tied), 1 / (1 + joint[tied].size))
        except Unsettled:
            proved = False
    return Responsibility(*case.answered(proved and all(own.is_settled for own in joint.values())), kind, causes, ties)


def _constrained_together(case: Case) -> dict[int, frozenset[int]]:
    linked: dict[int, frozenset[int]] = {}
    for constraint in case.scope.domain.constraints:
        features = {case.scope.layout.index[name] for name in names_in(constraint.condition)}
        groups = frozenset(group for group, members in enumerate(case.level.members) if features & set(members))
        groups = groups.union(*(linked.get(group, ()) for group in groups))
        linked |= dict.fromkeys(groups, groups)
    return {group: linked[group] for group in sorted(linked) if len(linked[group]) > 1}


def _changes_alone(case: Case, group: int, deadline: Deadline) -> bool:
    own, space = list(case.level.members[group]), case.scope.space
    if (space.ordered[own] & (space.low[case.cells[own]] < space.high[case.cells[own]])).any():
        return True  # No rule tells the values of one cell apart.

    def search() -> bool:
        deadline.check()
        problem, _ = twin_domain(case.scope, np.array(own), case.cells[own])
        problem = problem.obeying(outside(cell_box(case.cells[own], space.grid)))
        return not isinstance(case.open(problem).find(problem.space.open, deadline), Refuted)

    return case.keep(("changes alone", *case.cells[own].tolist()), search)
