"""The data's rows as points of the domain, and solver points made to look like them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, same
from xlogic.model.features import NEW_LEVEL
from xlogic.model.scope import Scope
from xlogic.model.space import Space
from xlogic.queries.case import Case
from xlogic.queries.moves import Moves
from xlogic.queries.writing import nearest, readable


def located(space: Space, rows: Floats) -> Ints:
    """The cell of each feature of each row."""
    count = rows.shape[1]
    return space.grid.locate(np.pad(rows, ((0, 0), (0, len(space) - count))))[:, :count]


def fitting(space: Space, rows: Floats) -> Bools:
    """For each value of each row, whether its feature may take it."""
    cells, count = located(space, rows), rows.shape[1]
    snapped = space.snapped(np.pad(rows, ((0, 0), (0, len(space) - count))))[:, :count]
    is_within = (space.low[cells] <= rows) & (rows <= space.high[cells]) & (snapped == rows)
    return space.open[cells] & (is_within | np.isnan(rows)) & (space.ordered[:count] | (rows != NEW_LEVEL))


def allowed(moves: Moves, rows: Floats) -> Bools:
    """For each value of each row, whether a counterfactual may have it."""
    is_beyond = (rows < moves.low) | (rows > moves.high)
    return fitting(moves.space, rows) & moves.box[located(moves.space, rows)] & ~is_beyond


def in_domain(scope: Scope, rows: Floats) -> Bools:
    inside, grid = np.asarray(fitting(scope.space, rows).all(axis=1)), scope.space.grid
    if scope.domain.constraints and len(rows):
        completed = np.array([scope.completed(row) for row in rows]) if scope.comparisons else rows
        places = grid.locate(completed) - grid.starts[:-1]
        for boxes in scope.trees_of_rules:
            obeys = np.zeros(len(rows), bool)
            for box in boxes:
                obeys |= np.all([inside, *(cells[places[:, v]] for v, cells in box.items())], axis=0)
            inside = obeys
    return inside


def classified(case: Case, among: Bools | np.bool | bool = True) -> tuple[Ints, Floats, Ints]:
    """Those of some rows of the data that lie in the domain: their positions, values and classes, or UNSURE."""
    rows = case.reference.rows
    positions = np.flatnonzero(np.broadcast_to(among, len(rows)))
    positions = positions[in_domain(case.scope, rows[positions])]
    classes = case.scope.classifier.classify(rows[positions]) if len(positions) else positions
    return positions, rows[positions], classes


def moved_to(case: Case, point: Floats, label: int) -> Case:
    """The case of another point of the domain, which has this class."""
    subject = _seen_from(case, point).subject._replace(prediction=case.reference.labels[label])
    there = replace(case, subject=subject, values=case.scope.completed(point), label=label)
    if case.scope.continuous.any():
        return there.finer({})
    return replace(there, cells=case.scope.space.locate(there.values))


def _seen_from(case: Case, point: Floats) -> Case:
    row = case.scope.layout.row_at(point)
    return replace(case, subject=case.subject._replace(row=row))


def lifelike(case: Case, point: Floats, accepts: Callable[[Floats], object], like: Floats | None = None) -> Floats:
    """An accepted point, brought as near as it can be to `like`: by default, the most similar row of the data."""
    space, rows = case.scope.space, case.reference.rows
    if like is None:
        rows = np.vstack([rows[fitting(space, rows).all(axis=1)], case.subject.row.values])
        like = rows[(located(space, rows) != located(space, point[None, : rows.shape[1]])).sum(axis=1).argmin()]
    there = _seen_from(case, like)
    point = nearest(there, point)
    for v in np.flatnonzero(~same(point, like)):
        trial = np.where(np.arange(len(point)) == v, like, point)
        point = trial if case.obeys(trial) and accepts(trial) else point
    return readable(there, point, accepts)


def lifelike_pair(
    case: Case, first: Floats, second: Floats, differing: Ints, accepts: Callable[[Floats, Floats], object]
) -> tuple[Floats, Floats]:
    """The same for two points that may differ only in some features."""
    count = len(case.scope.layout.features)
    is_own = np.isin(np.arange(count), differing)

    def partner(point: Floats) -> Floats:
        return np.where(is_own, second[:count], point)

    first = lifelike(case, first, lambda trial: case.obeys(partner(trial)) and accepts(trial, partner(trial)))
    return first, lifelike(case, partner(first), lambda trial: accepts(first, trial), like=first)
