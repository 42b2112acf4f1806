"""Causal responsibility (Bertossi, 2020): 1 / (1 + k), where k other groups must change first.

Under that contingency the class must still be the row's, and some change of the group itself must then flip
it. That is a question about two points, but most of it is settled by questions about one: if the smallest flip
changes m groups, then k is at least m - 1, and it is m - 1 only for the groups of such a flip.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, singledispatch
from typing import NamedTuple

import numpy as np

from xlogic.algorithms.group_oracle import GroupOracle
from xlogic.arrays import Bools, Floats, same
from xlogic.clock import Deadline, Unsettled
from xlogic.conditions import names_in
from xlogic.model.leaves import Reach
from xlogic.problem.boxes import cell_box, outside
from xlogic.problem.builder import ProblemBuilder, class_lost
from xlogic.problem.cost import Budget
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.variables import Point
from xlogic.queries import linear_bounds, near_ties
from xlogic.queries.context import QueryContext, over_records
from xlogic.queries.costs import cuts_for
from xlogic.queries.pivots import Pivots
from xlogic.queries.readable import nearest, readable
from xlogic.results import Responsibility
from xlogic.results.scores import Cause, Tie
from xlogic.solvers.oracle import Optimum, Sat

# The one-point steps come first, each with a share of the time that is left. They give bounds for every group at once,
# but only the two-point problems can settle all the groups, so most of the time is kept for those.
SMALLEST_SHARE, OTHER_SMALLEST_SHARE, USEFUL_SHARE = 0.4, 0.5, 0.5
SPARE_GROUPS = 5  # The strongest changes alone may step over a narrow band of scores, so a few more are free.
PIVOT_SHARE = 0.5  # The search for pivots nearly always stops sooner, on its limit of work.
IDLE_ROUNDS = 2  # The search for near ties stops after so many rounds in a row that bring nothing.
DEEP_RUNS = 150_000  # From this size on, a two-point problem takes longer to build than to solve.
NEAR_SHARE = 0.8  # A reach that has a larger share of the runs saves too little, and rows could not share its problem.


@dataclass
class Contingency:
    """Bounds on the fewest other groups that must change, and the two points that reach the upper one."""

    fewest: float
    size: float = np.inf
    pair: tuple[Floats, ...] = ()  # The first point keeps the class, and the second flips it.

    @property
    def is_settled(self) -> bool:
        return self.fewest >= self.size

    def offer(self, size: float, kept: Floats, flipped: Floats) -> None:
        if size < self.size:
            self.size, self.pair = size, (kept, flipped)


class Pair(NamedTuple):
    """The problem of a contingency for some groups: the first point flips, and its twin keeps the class."""

    grouped: GroupOracle
    twin: Point

    @classmethod
    def of(cls, context: QueryContext, groups: Collection[int], near: ModelOnDomain | None = None) -> "Pair":
        """The twin has the row's values in these groups. What is counted is the other groups that it changes.

        Given the model within a reach of the row, the problem has only the contingencies in that reach.
        """
        own = sorted({v for group in groups for v in context.level.members[group]})
        others = [members for group, members in enumerate(context.level.members) if group not in groups]
        cells = context.cells[[v for v in own if not any(v in members for members in others)]]
        key = context.label, tuple(own), *cells.tolist()  # Rows that agree in these cells share the problem.
        if not (pair := class_lost(near, context.label, own, cells) if near else context.cache.pairs.get(key)):
            pair = context.cache.pairs[key] = class_lost(context.model, context.label, own, cells)
        problem, twin = pair
        values = np.empty(len(problem.space))
        values[twin.variables] = values[context.model.point.variables] = context.values
        return cls(context.counted(problem, [[twin[v] for v in members] for members in others], values), twin)


@over_records
def responsibility(context: QueryContext, deadline: Deadline) -> Responsibility:
    return with_ties(context, "contingency", as_causes(context, contingencies(context, deadline)), deadline)


@singledispatch
def contingencies(context: QueryContext, deadline: Deadline) -> list[Contingency]:
    """Bounds for each group, from the cheapest steps to the dearest."""
    pivots = Pivots.of(context)
    smallest = _smallest_flip(context, pivots, deadline.share(SMALLEST_SHARE))
    fewest = max(smallest.lower_bound - 1, 0)
    groups, tied = range(len(context.level)), _constrained_together(context)
    found = [Contingency(fewest if _may_flip(context, group, group in tied, deadline) else np.inf) for group in groups]
    if is_linear := context.options.linear_bounds and linear_bounds.suits(context):
        for own, least in zip(found, linear_bounds.fewest_changes(context).tolist(), strict=True):
            own.fewest = max(own.fewest, least)
    if pivots:
        _try_pivots(pivots, found, deadline.share(PIVOT_SHARE))
    if all(own.is_settled for own in found):
        return found
    if smallest.values is not None:
        _take_back_each(context, smallest.values, found)
        if context.options.near_ties and near_ties.suits(context):
            _try_near_ties(context, nearest(context, smallest.values), found, deadline)
        if smallest.proved and context.options.smallest_cxps:
            _try_smallest_cxps(context, smallest.cost, found, deadline.share(OTHER_SMALLEST_SHARE))
    if is_linear and deadline.remaining and not all(own.is_settled for own in found):
        _try_most_useful(context, found, deadline.share(USEFUL_SHARE))
    if context.options.within_reach and _is_deep(context):
        _try_within_reach(context, found, deadline)
    if any(own.pair and not own.is_settled for own in found) and (cuts := cuts_for(context, "l2")):
        context = context.finer(cuts)  # A step can pass over the narrow band of scores in which a group flips.
    for group, turn in in_turns(context, found, deadline):
        _settle(context, [group], found[group], turn)
    return found


def _smallest_flip(context: QueryContext, pivots: Pivots | None, deadline: Deadline) -> Optimum:
    fewest = 0.0
    with suppress(Unsettled):
        for fewest, flipped in pivots.flips(deadline.share(PIVOT_SHARE)) if pivots else ():
            if flipped is not None or fewest == np.inf:
                return Optimum(flipped, fewest, fewest, 0.0)
    grouped = context.counting
    return grouped.oracle.minimize(grouped.box([]), grouped.cost(), deadline, fewest)


def _try_pivots(pivots: Pivots, found: Sequence[Contingency], deadline: Deadline) -> None:
    waiting = [group for group in reversed(pivots.context.order) if not found[group].is_settled]
    for done, group in enumerate(waiting):
        _raise_by_pivots(pivots, group, found[group], deadline.turn(len(waiting) - done, 3.0))


def _raise_by_pivots(pivots: Pivots, group: int, own: Contingency, deadline: Deadline) -> None:
    with suppress(Unsettled):
        for size, pair in pivots.contingencies(group, int(own.fewest), deadline):
            own.fewest = size
            if pair:
                own.offer(size, *pair)


def _may_flip(context: QueryContext, group: int, is_tied: bool, deadline: Deadline) -> bool:
    """False if the model does not read a group, or the constraints never let it change alone."""
    if not context.oracle.problem.reads[list(context.level.members[group])].any():
        return False
    with suppress(Unsettled):
        if is_tied and not context.level.overlaps:
            return _changes_alone(context, group, deadline)
    return True


def in_turns(context: QueryContext, found: Sequence[Contingency], deadline: Deadline) -> Iterator[tuple[int, Deadline]]:
    """Each unsettled group with an equal part of the time, and then those that remain with a larger part."""
    for patience in 1.0, 3.0:
        waiting = [group for group in reversed(context.order) if not found[group].is_settled]
        for done, group in enumerate(waiting):
            if deadline.remaining:
                yield group, deadline.turn(len(waiting) - done, patience)


def take_back(context: QueryContext, flipped: Floats, group: int, changed: Collection[int]) -> tuple[Floats, Floats]:
    """A flip without one group's change, and the flip. A feature that another changed group holds stays changed."""
    flipped = nearest(context, flipped)
    others = {v for other in changed if other != group for v in context.level.members[other]}
    kept, own = flipped.copy(), [v for v in context.level.members[group] if v not in others]
    kept[own] = context.values[own]
    return kept, flipped


def _take_back_each(context: QueryContext, flipped: Floats, found: Sequence[Contingency]) -> None:
    """A flip gives a contingency for each group without whose change it would not flip."""
    has_switches = len(flipped) > len(context.values)  # The search for pivots counts groups without them.
    changed = (context.counting if has_switches else context.grouped).changed(flipped)
    for group in changed:
        kept, point = take_back(context, flipped, group, changed)
        if context.class_of(kept) == context.label and context.obeys(kept):
            found[group].offer(len(changed) - 1, kept, point)


def _try_smallest_cxps(context: QueryContext, size: float, found: Sequence[Contingency], deadline: Deadline) -> None:
    """A group is either in a smallest CXp, which gives it the least contingency, or needs one change more."""
    grouped, cost = context.counting, context.counting.cost()
    # Where the domain ties features, a group may have to change along with others, though it has no small contingency.
    is_free = not context.model.domain.ties_features
    in_none = [group for group, own in enumerate(found) if is_free and own.fewest >= size]
    for group in reversed(context.order):
        if found[group].fewest < min(size, found[group].size) and deadline.remaining:
            box = grouped.box(in_none)
            box[grouped.cells[grouped.groups[group]]] = False
            with suppress(Unsettled):
                answer = grouped.oracle.solve(box, deadline.turn(2), Budget(cost, size))
                if isinstance(answer, Sat):
                    _take_back_each(context, answer.values, found)
                else:
                    found[group].fewest = size
                    in_none.append(group)


def _try_near_ties(context: QueryContext, flip: Floats, found: Sequence[Contingency], deadline: Deadline) -> None:
    """Search from a flip and its contingencies, until some rounds in a row have brought nothing."""
    search, idle = near_ties.NearTies(context, [flip, *(own.pair[0] for own in found if own.pair)]), 0
    while idle < IDLE_ROUNDS and deadline.remaining and (waiting := [own for own in found if not own.is_settled]):
        sizes, idle = np.array([0 if own.is_settled else own.size for own in found]), idle + 1
        for group, size, kept, flipped in search.round(min(own.fewest for own in waiting), sizes):
            found[group].offer(size, kept, flipped)
            idle = 0


def _try_most_useful(context: QueryContext, found: Sequence[Contingency], deadline: Deadline) -> None:
    bounds = linear_bounds.LagrangianBounds(context)
    waiting = [group for group, own in enumerate(found) if not own.is_settled]
    for done, group in enumerate(waiting):
        with suppress(Unsettled):
            _raise_by_lagrangian(context, bounds, group, found[group], deadline.turn(len(waiting) - done, 3.0))


def _raise_by_lagrangian(
    context: QueryContext, bounds: linear_bounds.LagrangianBounds, group: int, own: Contingency, deadline: Deadline
) -> None:
    """Try each size in turn on the few most useful groups, for as long as no others could be of use."""
    pair: Pair | None = None
    while not own.is_settled:
        deadline.check()
        useful = bounds.useful(group, size := int(own.fewest))
        if len(useful) >= size:
            pair, free = pair or Pair.of(context, [group]), useful[: size + SPARE_GROUPS]
            fixed = np.flatnonzero(~np.isin(np.delete(np.arange(bounds.count), group), free))
            box = _changing(context, pair.grouped, [group]) & pair.grouped.box(fixed)
            if _meets_bound(context, pair, box, own, deadline) or (size and len(free) < len(useful)):
                return
        own.fewest = size + 1 if size + 1 < bounds.count else np.inf


def _is_deep(context: QueryContext) -> bool:
    """Whether the trees are large, and a contingency's size is the number of their variables that it moves."""
    is_plain = all(map(context.level.is_alone, range(len(context.level)))) and len(context.space) == len(context.row)
    return is_plain and len(context.model.leaves[0].runs) > DEEP_RUNS


def _try_within_reach(context: QueryContext, found: Sequence[Contingency], deadline: Deadline) -> None:
    """Try each size in turn, on only the leaves that so many changes can reach."""
    size = min(own.fewest for own in found)
    while size < len(found) and deadline.remaining:
        near = context.model.within(Reach(context.cells, int(size)))
        if len(near.leaves[0].runs) > NEAR_SHARE * len(context.model.leaves[0].runs):
            return
        waiting = [group for group, own in enumerate(found) if own.fewest == size < own.size]
        for done, group in enumerate(waiting):
            with suppress(Unsettled):
                deadline.check()
                pair = Pair.of(context, [group], near)
                box, turn = _changing(context, pair.grouped, [group]), deadline.turn(len(waiting) - done, 3.0)
                if not _meets_bound(context, pair, box, found[group], turn):
                    found[group].fewest += 1
        size = min((own.fewest for own in found if size < own.fewest < own.size), default=np.inf)


def _meets_bound(context: QueryContext, pair: Pair, box: Bools, own: Contingency, deadline: Deadline) -> bool:
    """Look in a box of a two-point problem for a contingency as small as the lower bound, which then settles it."""
    if isinstance(answer := pair.grouped.oracle.solve(box, deadline, Budget(pair.grouped.cost(), own.fewest)), Sat):
        own.offer(own.fewest, nearest(context, pair.twin.read(answer.values)), nearest(context, answer.values))
    return isinstance(answer, Sat)


def _changing(context: QueryContext, grouped: GroupOracle, groups: Collection[int]) -> Bools:
    """The box of a two-point problem. A lone feature must leave its cell."""
    box, (group, *others) = grouped.box([]), groups
    if not others and context.level.is_alone(group):
        box[context.cells[list(context.level.members[group])]] = False
    return box


def _settle(context: QueryContext, groups: Collection[int], own: Contingency, deadline: Deadline) -> None:
    """Close the bounds of some groups, taken as one, by minimising over their two-point problem."""
    with suppress(Unsettled):
        deadline.check()
        members = sorted(v for group in groups for v in context.level.members[group])
        # That there is no contingency at all depends only on the groups' own values, so rows share the proof.
        cells = context.cells if context.level.overlaps else context.cells[members]
        question = "never flips", context.label, context.level, *cells, *groups
        if question in context.cache.facts:
            own.fewest = np.inf
            return
        if len(groups) > 1 and (pivots := Pivots.of(context, groups)):
            _raise_by_pivots(pivots, len(context.level) - len(groups), own, deadline.share(PIVOT_SHARE))
            if own.is_settled:
                return
        grouped, twin = Pair.of(context, groups)
        box = _changing(context, grouped, groups)
        best = grouped.oracle.minimize(box, grouped.cost(), deadline, own.fewest, _known(context, own, grouped, twin))
        own.fewest = best.lower_bound
        if best.values is not None:
            own.offer(best.cost, nearest(context, twin.read(best.values)), nearest(context, best.values))
        if best.values is None and best.proved:
            context.cache.facts[question] = True


def _known(context: QueryContext, own: Contingency, grouped: GroupOracle, twin: Point) -> Floats | None:
    """The best pair so far as a point of the problem, if that has no indicators to set."""
    has_indicators = context.model.comparisons or grouped.values.size > twin.variables.max() + 1
    if not own.pair or has_indicators:
        return None
    values = np.empty(len(grouped.values))
    values[twin.variables], values[context.model.point.variables] = map(context.model.completed, own.pair)
    return values


@singledispatch
def as_causes(context: QueryContext, found: Sequence[Contingency]) -> dict[str, Cause]:
    @cache  # Many groups have the same contingency, and so try the same shorter values for it.
    def keeps(values: bytes) -> bool:
        point = np.frombuffer(values).copy()
        return context.class_of(point) == context.label and context.obeys(point)

    return {name: _as_cause(context, own, keeps) for name, own in zip(context.level.names, found, strict=True)}


def _as_cause(context: QueryContext, own: Contingency, keeps: Callable[[bytes], bool]) -> Cause:
    score, upper = 1 / (1 + own.size), 1 / (1 + own.fewest)
    if not (own.pair and context.shows_witnesses):
        return Cause(score, upper)
    (kept, flipped), judge = own.pair, context.oracle.problem.judge
    shared = same(kept, flipped)

    def is_pair(variant: Floats) -> bool:
        return keeps(np.where(shared, variant, kept).tobytes()) and bool(judge(variant))

    # A group need not change as a whole, so each change is taken back if the pair allows it.
    is_least = own.is_settled and all(len(members) == 1 for members in context.level.members)
    for v in () if is_least else np.flatnonzero((flipped != context.row) & (shared | (kept == context.row))):
        variant = np.where(np.arange(len(flipped)) == v, context.row, flipped)
        flipped = variant if context.obeys(variant) and is_pair(variant) else flipped
    cells, is_discrete = context.space.locate(flipped), not context.model.continuous.any()
    flipped = readable(
        context, flipped, lambda one: (is_discrete and (context.space.locate(one) == cells).all()) or is_pair(one)
    )
    return Cause(score, upper, (np.where(shared, flipped, kept), flipped))


@singledispatch
def with_ties(context: QueryContext, kind: str, causes: dict[str, Cause], deadline: Deadline) -> Responsibility:
    """Beside each group that constraints never let change alone, give the score of all that it is tied to."""
    proved, ties = all(cause.score == cause.upper for cause in causes.values()), {}
    joint: dict[frozenset[int], Contingency] = {}
    for group, tied in _constrained_together(context).items():
        try:
            if causes[context.level.names[group]].upper == 0 and not _changes_alone(context, group, deadline):
                if tied not in joint:
                    _settle(context, tied, joint.setdefault(tied, Contingency(0)), deadline)
                ties[context.level.names[group]] = Tie(context.level.named(tied), 1 / (1 + joint[tied].size))
        except Unsettled:
            proved = False
    proved &= all(own.is_settled for own in joint.values())
    return Responsibility(*context.answered(proved), kind, causes, ties)


def _constrained_together(context: QueryContext) -> dict[int, frozenset[int]]:
    if context.level not in context.cache.ties:
        context.cache.ties[context.level] = _linked(context)
    return context.cache.ties[context.level]


def _linked(context: QueryContext) -> dict[int, frozenset[int]]:
    linked: dict[int, frozenset[int]] = {}
    for constraint in context.model.domain.constraints:
        features = set(context.layout.sources_of(names_in(constraint.condition)))
        groups = frozenset(group for group, members in enumerate(context.level.members) if features & set(members))
        groups = groups.union(*(linked.get(group, ()) for group in groups))
        linked |= dict.fromkeys(groups, groups)
    return {group: linked[group] for group in sorted(linked) if len(linked[group]) > 1}


def _changes_alone(context: QueryContext, group: int, deadline: Deadline) -> bool:
    own, space = list(context.level.members[group]), context.space
    cells = context.cells[own]
    if (space.ordered[own] & (space.low[cells] < space.high[cells])).any():
        return True  # No constraint tells the values of one cell apart.
    if (question := ("changes alone", *cells.tolist())) not in context.cache.facts:
        deadline.check()
        p = ProblemBuilder(context.model)
        p.point(same_as=p.first, except_for=own, fixed=cells)
        problem = p.require(outside(cell_box(cells, space.grid))).problem
        context.cache.facts[question] = isinstance(context.open(problem).solve(problem.space.open, deadline), Sat)
    return context.cache.facts[question]
