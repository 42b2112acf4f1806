"""A record's responsibility (Meliou and others, 2010): 1 / (1 + k), where k other records must be deleted first.

The steps are those for features. The smallest flips give every record a lower bound on k, and settle their own
records. A beam search then finds contingencies for many records at once. What is left is minimised on each record's
two-point problem, in which the aggregates are taken both with the record and without it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints
from xlogic.clock import Deadline, Unsettled
from xlogic.problem.aggregates import NOBODY, present_after
from xlogic.problem.builder import class_lost
from xlogic.problem.cost import Budget
from xlogic.problem.problem import Problem
from xlogic.problem.records import RecordProblem
from xlogic.problem.variables import Point
from xlogic.queries.records.context import RecordContext, lead_of
from xlogic.queries.responsibility import (
    OTHER_SMALLEST_SHARE,
    SMALLEST_SHARE,
    Contingency,
    as_causes,
    contingencies,
    in_turns,
    with_ties,
)
from xlogic.results import Responsibility
from xlogic.results.scores import Cause
from xlogic.solvers.oracle import Oracle, Sat
from xlogic.solvers.records.backend import RecordSearch

BEAM = 24  # At each size, the search goes on from so many deletions: those that come nearest to a flip.
BEAM_WORK = 3e8  # It ends after this many values are read, which takes about half a second.
Pairs = dict[tuple[int, ...], tuple[Problem, Point, Oracle | None]]  # By the aggregates that a record counts in.


@contingencies.register
def _contingencies(context: RecordContext, deadline: Deadline) -> list[Contingency]:
    """Records of one kind can be exchanged, so the first of each stands for the others until the end."""
    grouped, kinds = context.grouped, context.oracle.records(context.grouped.cost()).kinds
    firsts = np.unique(kinds, return_index=True)[1]
    smallest = grouped.oracle.minimize(grouped.box([]), grouped.cost(), deadline.share(SMALLEST_SHARE))
    fewest = max(smallest.lower_bound - 1, 0)
    by_kind = [Contingency(fewest if context.may_matter(record) else np.inf) for record in firsts.tolist()]
    if smallest.values is not None:
        _take_back_each(context, smallest.values != 0, by_kind, deadline.share(0.5))
    _try_near_flips(context, by_kind, deadline.share(0.3))
    if smallest.proved and smallest.values is not None:
        _try_smallest_flips(context, smallest.cost, firsts, by_kind, deadline.share(OTHER_SMALLEST_SHARE))
    pairs: Pairs = {}
    standing = [by_kind[kind] if firsts[kind] == record else Contingency(np.inf) for record, kind in enumerate(kinds)]
    for record, turn in in_turns(context, standing, deadline):
        _settle(context, record, standing[record], pairs, turn)
    return [_exchanged(by_kind[kind], record) for record, kind in enumerate(kinds.tolist())]


def _offer(context: RecordContext, own: Contingency, kept: Array, record: int) -> None:
    """Note some deletions, if they keep the class and with the record flip it."""
    flipped = kept | (np.arange(len(kept)) == record)
    if kept.sum() < own.size and context.class_of(kept) == context.label and context.oracle.over.verdict(flipped):
        own.offer(int(kept.sum()), kept, flipped)


def _exchanged(own: Contingency, record: int) -> Contingency:
    """A kind's contingency for one of its records, which changes places with the record that it was found for."""
    if not own.pair:
        return own
    places, other = np.arange(len(own.pair[0])), int(np.argmax(own.pair[0] != own.pair[1]))
    places[[record, other]] = other, record
    return replace(own, pair=tuple(point[places] for point in own.pair))


def _take_back_each(context: RecordContext, flipped: Bools, by_kind: Sequence[Contingency], deadline: Deadline) -> None:
    kinds = context.oracle.records(None).kinds
    for record in np.flatnonzero(flipped).tolist():
        if deadline.remaining:
            _offer(context, by_kind[kinds[record]], flipped & (np.arange(len(flipped)) != record), record)


def _try_smallest_flips(
    context: RecordContext, size: float, firsts: Ints, by_kind: Sequence[Contingency], deadline: Deadline
) -> None:
    """A record is either in a smallest flip, which gives it the least contingency, or needs one deletion more."""
    grouped, budget = context.grouped, Budget(context.grouped.cost(), size)
    for record, own in zip(firsts.tolist(), by_kind, strict=True):
        if not own.is_settled and deadline.remaining:
            box = grouped.box([])
            box[grouped.cells[record]] = False
            with suppress(Unsettled):
                if isinstance(answer := grouped.oracle.solve(box, deadline.turn(2), budget), Sat):
                    _take_back_each(context, answer.values != 0, by_kind, deadline)
                else:
                    own.fewest = size


def _try_near_flips(context: RecordContext, by_kind: Sequence[Contingency], deadline: Deadline) -> None:
    search, every = context.oracle.records(None), np.ones(len(context.level), bool)
    for kept, flipping in _near_flips(context, deadline):
        size = (search.tables.sizes - kept).sum()
        if kinds := [kind for kind in flipping.tolist() if size < by_kind[kind].size]:
            deleted = search.deletions(kept, every, every) != 0
            for kind in kinds:
                _offer(context, by_kind[kind], deleted, int(np.argmax(search.kinds == kind)))
        if all(own.is_settled for own in by_kind):
            return


def _near_flips(context: RecordContext, deadline: Deadline) -> Iterator[tuple[Ints, Ints]]:
    """Ever more deletions that keep the class, as what they leave of each kind, with the kinds that then flip it."""
    search, every = context.oracle.records(None), np.ones(len(context.level), bool)
    beam = search.root(every, every).keep[1:]
    steps = int(BEAM_WORK / (BEAM * beam.size * search.tables.values.size + 1))
    for _ in range(min(steps, len(every))):
        reached, leads = [], []
        for kept in beam:
            kinds = np.flatnonzero(kept)
            further = kept - (kinds[:, None] == np.arange(len(kept)))
            lead = search.problem.lead(search.measure(further)[0])
            if not deadline.remaining:
                return
            yield kept, kinds[lead > 0]
            reached.append(further[lead < 0])
            leads.append(lead[lead < 0])
        nearest = np.vstack(reached)[np.argsort(-np.concatenate(leads), kind="stable")[: 4 * BEAM]]
        if not len(beam := np.array(list({kept.tobytes(): kept for kept in nearest}.values())[:BEAM])):
            return


def _settle(context: RecordContext, record: int, own: Contingency, pairs: Pairs, deadline: Deadline) -> None:
    """Close a record's bounds. In its two-point problem it is kept, and so are its ancestors."""
    lineage, parents = lineage_of(context, record), context.records.parents
    grouped, known = context.asking(two_points(context, record, pairs)[0]), own.pair[0] * 1.0 if own.pair else None
    if known is not None and known[record]:  # It was found for another record of the kind.
        known = _exchanged(own, record).pair[0] * 1.0
    best = grouped.oracle.minimize(grouped.box(lineage), grouped.cost(), deadline, own.fewest, known)
    own.fewest = best.lower_bound
    if best.values is not None:
        own.offer(best.cost, best.values != 0, (best.values != 0) | (np.arange(len(parents)) == record))


def lineage_of(context: RecordContext, record: int) -> list[int]:
    """A record, and then its ancestors."""
    parent = int(context.records.parents[record])
    return [record, *([] if parent == NOBODY else lineage_of(context, parent))]


def two_points(context: RecordContext, record: int, pairs: Pairs) -> tuple[RecordSearch, list[int]]:
    """The deletions after which the class is lost without a record and kept with it, and the features that it moves."""
    model, parents = context.model, context.records.parents
    gone = ~present_after(np.arange(len(parents)) == record, parents)
    touched = [one for one in context.aggregates if one.members[gone].any()]
    if (own := tuple(one.variable for one in touched)) not in pairs:
        pairs[own] = *class_lost(model, context.label, sorted(own)), None
    (features, twin, by_cells), aggregates = pairs[own], [one for one in context.aggregates if one not in touched]
    aggregates += [replace(one, values=np.where(gone, np.nan, one.values), stored=None) for one in touched]
    for one in touched:
        extends = (one.variable, record) if gone.sum() == 1 else None
        aggregates.append(replace(one, variable=twin[one.variable], extends=extends))
    row = np.empty(len(features.space))
    row[twin.variables] = row[model.point.variables] = model.completed(context.row)
    lead = partial(_both_leads, context, twin)
    search = RecordSearch(RecordProblem(features, row, parents, tuple(aggregates), lead), context.options, by_cells)
    pairs[own] = features, twin, search.by_cells
    return search, sorted(own)


def _both_leads(context: RecordContext, twin: Point, points: Floats) -> Floats:
    lead = partial(lead_of, context.model.classifier, context.label)
    return np.minimum(lead(False, points[:, context.model.point.variables]), lead(True, points[:, twin.variables]))


@as_causes.register
def _as_causes(context: RecordContext, found: Sequence[Contingency]) -> dict[str, Cause]:
    causes = (Cause(1 / (1 + own.size), 1 / (1 + own.fewest), own.pair) for own in found)
    return dict(zip(context.level.names, causes, strict=True))


@with_ties.register
def _without_ties(context: RecordContext, kind: str, causes: dict[str, Cause], deadline: Deadline) -> Responsibility:
    """Constraints tie features together, and not records."""
    proved = all(cause.score == cause.upper for cause in causes.values())
    return Responsibility(*context.answered(proved), kind, causes, {})
