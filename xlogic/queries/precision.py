"""The precision of a set of features, counted on the data.

Every row of the data that has another class is given the explained row's values of those features. The precision is
the share of these *mixes* that get the explained row's class. A mix that breaks a constraint is left out.

A mix outside the plausible region still counts. If it did not, the search would choose the features that leave the
fewest mixes, since a handful of rows much like the explained one all get its class. So does one that breaks a
tie, as nearly every mix of two rows' aggregates does.
"""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.conditions import names_in
from xlogic.errors import TooLittleData
from xlogic.model.decision import UNSURE
from xlogic.model.mixing import BLOCK_ROWS, KEPT, SHARED, Mixing, blocks, mixed_classes, warm_up
from xlogic.queries.context import QueryContext
from xlogic.queries.domain_rows import obeying, takes
from xlogic.render.values import shown
from xlogic.results.counted import FEWEST_ROWS
from xlogic.schema.aggregates import Tie

SAMPLE_ROWS = 2 * BLOCK_ROWS  # Enough to rank features and to tell which way they act, in a few milliseconds.
Groups = frozenset[int]


class Count(NamedTuple):
    """How the mixes of one set of groups fare."""

    hits: int = 0
    mixes: int = 0
    lead: float = 0.0  # The sum of the leads of the explained row's class.

    @property
    def precision(self) -> float:
        return self.hits / self.mixes if self.mixes else 0.0

    @property
    def strength(self) -> tuple[float, float]:
        """Of two sets with the same precision, the one that brings the mixes nearer to the class is stronger."""
        return self.precision, self.lead / self.mixes if self.mixes else -np.inf


class Check(NamedTuple):
    """A test that a mix must pass, and the features that it reads."""

    features: list[int]
    passes: Callable[[Floats], Bools]


def after_compiling(deadline: Deadline) -> Deadline:
    """The deadline, put off by the time that the kernel takes to load. Start-up does not load it, since few need it."""
    seconds = deadline.remaining
    if seconds:
        warm_up()
    return Deadline.after(seconds)


def sample_of(rows: Floats) -> Floats:
    """At most SAMPLE_ROWS rows, from all over the data."""
    if len(rows) <= SAMPLE_ROWS:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), SAMPLE_ROWS, replace=False))]


def of_other_classes(context: QueryContext, rows: Floats) -> Bools:
    """Which of some rows surely have another class, and only values that the domain allows."""
    wanted = takes(context.model, rows)
    wanted[wanted] = ~np.isin(context.model.coarse.classify(rows[wanted]), [context.label, UNSURE])
    return wanted


def rows_to_mix(context: QueryContext, deadline: Deadline) -> Floats:
    """All such rows of the data. They are found once for each class, and the search goes on where time ran out."""
    data, found = context.reference.rows, context.reference.memo.setdefault((rows_to_mix, context.label), [])
    for first in range(len(found) * BLOCK_ROWS, len(data), BLOCK_ROWS):
        if first:  # Small data is refused under any time limit.
            deadline.check()
        found.append(of_other_classes(context, data[first : first + BLOCK_ROWS]))
    if len(rows := data[np.concatenate(found)]) < FEWEST_ROWS:
        raise TooLittleData(
            f"counting a precision needs at least {FEWEST_ROWS} rows in the data that are not predicted "
            f"{shown(context.subject.prediction)}, and there are {len(rows)} among its {len(data):,}; "
            "give more reference data"
        )
    return rows


class Mixes:
    """Counts the mixes of one explained row with some rows of other classes, and remembers each count."""

    def __init__(self, context: QueryContext, rows: Floats) -> None:
        self.context, self.rows, self.checks = context, rows, _checks(context)
        self.known: dict[Groups, Count] = {}
        self._passing: dict[tuple[int, bytes], Bools] = {}  # By a check, and which of its features are taken.

    def count(self, groups: Iterable[int], deadline: Deadline) -> Count:
        self.extended(fixed := frozenset(groups), (), deadline)
        return self.known[fixed]

    def extended(self, groups: Iterable[int], others: Collection[int], deadline: Deadline) -> dict[int, Count]:
        """The count of some groups together with each of some others in turn, from one pass over the rows."""
        fixed = frozenset(groups)
        new = [group for group in others if fixed | {group} not in self.known]
        if new or fixed not in self.known:
            sets = [fixed, *(fixed | {group} for group in new)]
            self.known = dict(zip(sets, self._counted(self._mixing(fixed, new), deadline), strict=True)) | self.known
        return {group: self.known[fixed | {group}] for group in others}

    def _mixing(self, fixed: Groups, others: list[int]) -> Mixing:
        """A derived feature is taken only with all its groups, so no two of the others bring the same feature."""
        mixes, takers = {group: mix for mix, group in enumerate(others, 1)}, np.full(len(self.context.row), SHARED)
        for group, members in enumerate(self.context.level.members):
            for v in () if group in fixed else members:
                takers[v] = mixes.get(group, KEPT) if takers[v] == SHARED else KEPT
        return Mixing(self.context.row, takers, 1 + len(others))

    def _counted(self, mixing: Mixing, deadline: Deadline) -> list[Count]:
        model, totals = self.context.model.coarse, np.zeros((3, mixing.size))
        checked = [
            (mix, self._passed(number, taken, deadline))
            for mix, taken in enumerate(mixing.taken(np.arange(mixing.size)) if self.checks else ())
            for number in range(len(self.checks))
        ]
        for block in blocks(model, len(self.rows), mixing.size):
            deadline.check()
            has_class, counts, leads = mixed_classes(model, self.context.label, self.rows[block], mixing)
            for mix, passed in checked:
                counts[mix] &= passed[block]
            totals += [(has_class & counts).sum(axis=1), counts.sum(axis=1), leads.sum(axis=1, where=counts)]
        return [Count(int(hits), int(mixes), lead) for hits, mixes, lead in totals.T.tolist()]

    def _passed(self, number: int, taken: Bools, deadline: Deadline) -> Bools:
        features, passes = self.checks[number]
        if (key := (number, taken[features].tobytes())) not in self._passing:
            deadline.check()
            self._passing[key] = passes(np.where(taken, self.context.row, self.rows))
        return self._passing[key]


def _checks(context: QueryContext) -> list[Check]:
    model, layout = context.model, context.layout
    sources = layout.sources_of(column.name for column in layout.derived)
    return [Check(sources, partial(layout.definitions.allow, space=model.space))] * bool(layout.derived) + [
        Check(layout.sources_of(names_in(constraint.condition)), partial(obeying, model, constraints=[boxes]))
        for constraint, boxes in zip(model.domain.constraints, model.constraint_boxes, strict=True)
        if not isinstance(constraint, Tie)
    ]
