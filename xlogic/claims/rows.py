"""The data's rows as points of the domain, and solver points made to look like them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, same
from xlogic.clock import Deadline
from xlogic.model.decision import UNSURE
from xlogic.queries.context import QueryContext
from xlogic.queries.domain_rows import fitting, in_domain
from xlogic.queries.moves import Moves
from xlogic.queries.readable import nearest, readable
from xlogic.results.verdicts import Tally
from xlogic.solvers.oracle import Sat

BLOCK_ROWS = 4096  # This is enough for numpy to pay, and misses a deadline by only hundredths of a second.
MOST_COMPARED = 20_000  # A lifelike row is only a nicety, so it must not take time that grows with the data.
NO_FEATURES = np.zeros(0, np.int64)


def allowed(moves: Moves, rows: Floats) -> Bools:
    """For each value of each row, whether a counterfactual may have it."""
    is_beyond = (rows < moves.low) | (rows > moves.high)
    return fitting(moves.space, rows) & moves.box[moves.space.grid.locate(rows)] & ~is_beyond


class Census(NamedTuple):
    """How a claim that some rows have a class fares on the data."""

    tally: Tally
    failures: Floats  # The rows that surely have another class.
    agreeing: Floats


def census(context: QueryContext, label: int, deadline: Deadline, held: Ints = NO_FEATURES) -> Census:
    """Of the data's rows that lie in the domain and have the explained row's values of `held`, as many as time allows.

    The first block is always counted, so small data gets exact figures under any limit.
    """
    data, own = context.reference.rows, context.row[held]
    covered, failures, agreeing = 0, [], []
    deadline = deadline.share(0.5)  # The other half is kept for the proof.
    for start in range(0, len(data), BLOCK_ROWS):
        rows = data[start : start + BLOCK_ROWS]
        rows = rows[same(rows[:, held], own).all(axis=1)]
        rows = rows[in_domain(context.model, rows)]
        classes = context.model.classifier.classify(rows) if len(rows) else np.zeros(0, np.int64)
        covered += len(rows)
        failures.append(rows[(classes != label) & (classes != UNSURE)])
        agreeing.append(rows[classes == label])
        if not deadline.remaining:
            break
    tally = Tally(covered, sum(map(len, failures)), complete=start + BLOCK_ROWS >= len(data))
    return Census(tally, np.vstack(failures), np.vstack(agreeing))


def flip_by(context: QueryContext, features: Ints, deadline: Deadline) -> Floats | None:
    """A point of another class that differs from the row only in these features, or None. Raises Unsettled."""
    held = np.delete(context.model.point.read(context.cells), features)
    answer = context.oracle.solve(context.space.fixing(held), deadline)
    return answer.values if isinstance(answer, Sat) else None


def moved_to(context: QueryContext, point: Floats, label: int) -> QueryContext:
    """The context of another point of the domain, which has this class."""
    subject = _seen_from(context, point).subject._replace(prediction=context.labels[label])
    there = replace(context, subject=subject, values=context.model.completed(point), label=label)
    if context.model.continuous.any():
        return there.finer({})
    return replace(there, cells=context.space.locate(there.values))


def _seen_from(context: QueryContext, point: Floats) -> QueryContext:
    row = context.layout.row_at(point)
    return replace(context, subject=context.subject._replace(row=row))


def lifelike(
    context: QueryContext, point: Floats, accepts: Callable[[Floats], object], like: Floats | None = None
) -> Floats:
    """An accepted point, brought near to `like`: by default, the most similar of a sample of the data."""
    space, rows = context.space, context.reference.rows[:: 1 + len(context.reference.rows) // MOST_COMPARED]
    if like is None:
        rows = np.vstack([rows[fitting(space, rows).all(axis=1)], context.row])
        cells = space.grid.locate(context.model.point.read(point)[None])
        like = rows[(space.grid.locate(rows) != cells).sum(axis=1).argmin()]
    there = _seen_from(context, like)
    point = nearest(there, point)
    for v in np.flatnonzero(~same(point, like)):
        variant = np.where(np.arange(len(point)) == v, like, point)
        point = variant if context.obeys(variant) and accepts(variant) else point
    return readable(there, point, accepts)


def lifelike_pair(
    context: QueryContext, first: Floats, second: Floats, differing: Ints, accepts: Callable[[Floats, Floats], object]
) -> tuple[Floats, Floats]:
    """The same for two points that may differ only in some features."""
    is_own = np.isin(np.arange(len(second)), differing)

    def partner(point: Floats) -> Floats:
        return np.where(is_own, second, point)

    first = lifelike(context, first, lambda point: context.obeys(partner(point)) and accepts(point, partner(point)))
    return first, lifelike(context, partner(first), lambda variant: accepts(first, variant), like=first)
