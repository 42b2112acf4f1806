"""The claim that moving one feature in one direction never loses a class."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from xlogic.arrays import Floats
from xlogic.claims.names import class_named
from xlogic.claims.origins import Points, most_telling
from xlogic.claims.rows import lifelike, lifelike_pair
from xlogic.claims.undecided import why_undecided
from xlogic.claims.verdict import Finding
from xlogic.claims.whole import among, conjuncts, witness
from xlogic.clock import Deadline, Unsettled
from xlogic.errors import QueryError
from xlogic.model.decision import UNSURE
from xlogic.problem.ordering import moved_beyond
from xlogic.problem.problem import Problem
from xlogic.problem.variables import Point
from xlogic.queries.context import QueryContext, place_of
from xlogic.queries.domain_rows import in_domain
from xlogic.queries.moves import ranks_of
from xlogic.results import Monotonicity
from xlogic.results.obligations import IsMonotone

SIGNS = {"up": 1, "down": -1}
LEAST_MOVE = 1e-6  # Beside the hyperplane, rounding can outweigh a move by a smaller share of a number's range.
MOST_VARIANTS = 20_000  # So many changed rows of the data are classified between two looks at the clock.
DATA_SHARE = 0.2  # The claim is refuted by then, so a real counterexample gets only this share of the time.


def monotonicity(
    whole: QueryContext, deadline: Deadline, name: str, direction: str, target: Any, where: str | None
) -> Monotonicity:
    labels = whole.labels
    if direction not in list(SIGNS):
        raise QueryError(f"the direction is {direction!r}; choose 'up' or 'down'")
    if target is None and len(labels) != 2:
        raise QueryError(f"the model has {len(labels)} classes; give the target that must not be lost")
    label, context = 1 if target is None else class_named(whole, target), among(whole, conjuncts(where))
    model, move = context.model, Move(context, place_of(name, context.layout.names, "feature"), SIGNS[direction])

    def refuting(within: QueryContext, turn: Deadline) -> Points:
        return Move(within, move.v, move.sign).any_pair(label, turn)

    finding, vacuous, why = Finding(), False, None
    try:
        # A column that the model does not read can move, though its values are not kept.
        pairs = model.any_class() if model.layout.features[move.v].unread else move.problem(None)[0]
        if not (vacuous := witness(context, pairs, deadline) is None):
            pair = move.telling_pair(label, deadline) if model.not_class(label).reads[move.v] else ()
            pair, origin = most_telling(context, pair, deadline, refuting)
            finding = Finding(
                not pair, (IsMonotone(model, move.v, move.sign, label, pair, move.ranks, move.step),), pair, origin
            )
    except Unsettled as stop:
        why = why_undecided(stop, context, deadline)
    step = 0.0 if model.space.unit[move.v] else move.step
    verdict = partial(Monotonicity, *finding.about(context), finding.predictions(context), why=why)
    return verdict(vacuous=vacuous, feature=name, direction=direction, target=labels[label], where=where, step=step)


class Move:
    """One feature's move: to a later cell or, if its value matters within a cell, by at least `step`."""

    def __init__(self, context: QueryContext, v: int, sign: int) -> None:
        self.context, self.model, self.space, self.v, self.sign = context, context.model, context.space, v, sign
        self.ranks = sign * ranks_of(context, v)
        is_sloped = (context.model.classifier.sloped[v] or v in context.layout.definitions.tied) and self.space.ordered[
            v
        ]
        self.step = float(self.space.unit[v] or LEAST_MOVE * context.reference.spreads[v]) if is_sloped else 0.0

    def loses(self, label: int, first: Floats, second: Floats) -> bool:
        is_lost = self.context.class_of(first) == label and self.context.class_of(second) not in (label, UNSURE)
        before, after = self._ranks_at(np.array([first[self.v], second[self.v]]))
        return is_lost and bool(before < after)

    def telling_pair(self, label: int, deadline: Deadline) -> Points:
        """A pair from the data if there is one, and else any. The data may refute what the solver cannot settle."""
        try:
            pair = self.any_pair(label, deadline)
        except Unsettled:
            if pair := self.pair_in_data(label, deadline):
                return pair
            raise
        return pair and (self.pair_in_data(label, deadline.share(DATA_SHARE)) or pair)

    def any_pair(self, label: int, deadline: Deadline) -> Points:
        """A point of the class and its move that loses it, or none if that is proved. Raises Unsettled."""
        (problem, twin), loses = self.problem(label), partial(self.loses, label)
        if (found := witness(self.context, problem, deadline)) is None:
            return ()
        if not loses(before := twin.read(found), after := self.model.point.read(found)):
            raise Unsettled
        return lifelike_pair(self.context, before, after, np.array([self.v]), loses)

    def pair_in_data(self, label: int, deadline: Deadline) -> Points:
        """The same for the first such row of the data, if there is one and time allows."""
        for position, moved in self.losses(label, data := self.context.reference.rows, deadline):
            first = data[position]
            return first, lifelike(self.context, moved, partial(self.loses, label, first), like=first)
        return ()

    def losses(self, label: int, data: Floats, deadline: Deadline) -> Iterator[tuple[int, Floats]]:
        """The position of each row that a move makes lose the class, with that moved row, as far as time allows."""
        space, v, classify = self.space, self.v, self.model.classifier.classify
        cells = space.grid.starts[v] + np.flatnonzero(space.open[space.grid.cells(v)] & ~np.isnan(self.ranks))
        ends = [space.low[cells], space.high[cells]] if self.step else space.nearest(cells, np.zeros(len(cells)))
        values = np.unique(ends)
        ranks, count = self._ranks_at(values), 1 + MOST_VARIANTS // len(values)
        for start in range(0, len(data), count):
            rows = data[start : start + count]
            rows = rows[places := np.flatnonzero(in_domain(self.model, rows) & (classify(rows) == label))]
            row, value = np.nonzero(self._ranks_at(rows[:, v])[:, None] < ranks)
            variants = rows[row]
            variants[:, v] = values[value]
            lost = np.flatnonzero(~np.isin(classify(variants), (label, UNSURE)))
            lost = lost[in_domain(self.model, variants[lost])]
            for k in lost[np.unique(row[lost], return_index=True)[1]]:
                yield start + int(places[row[k]]), variants[k]
            if not deadline.remaining:
                return

    def _ranks_at(self, values: Floats) -> Floats:
        """Values that rise along the move."""
        tops = self.space.grid.tops[self.space.grid.cells(self.v)]
        return self.sign * values if self.step else self.ranks[np.searchsorted(tops, values)]

    def problem(self, label: int | None) -> tuple[Problem, Point]:
        return moved_beyond(self.model, self.v, self.ranks, self.sign, self.step, label)
