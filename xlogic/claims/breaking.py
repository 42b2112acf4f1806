"""Which of some rows break a claim about the whole model: each is a counterexample, or the first row of one."""

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.claims.affected import Affected
from xlogic.claims.monotonicity import Move
from xlogic.claims.whole import over
from xlogic.clock import Deadline
from xlogic.model.decision import UNSURE
from xlogic.queries.context import QueryContext
from xlogic.queries.domain_rows import in_domain
from xlogic.results.obligations import BoxImpliesClass, Independent, IsMonotone


class Breaking(NamedTuple):
    """The positions of the rows that were found, and whether there are surely no more."""

    positions: Ints
    complete: bool


@singledispatch
def breaking(claim: Any, whole: QueryContext, rows: Floats, deadline: Deadline) -> Breaking | None:
    """`claim` is an obligation of a refuted verdict. None if it is of a kind that no single row breaks."""
    return None


@breaking.register
def _rule(claim: BoxImpliesClass, whole: QueryContext, rows: Floats, deadline: Deadline) -> Breaking:
    covered = np.flatnonzero(in_domain(claim.model, rows))
    classes = claim.model.classifier.classify(rows[covered])
    return Breaking(covered[(classes != claim.label) & (classes != UNSURE)], UNSURE not in classes)


@breaking.register
def _fairness(claim: Independent, whole: QueryContext, rows: Floats, deadline: Deadline) -> Breaking:
    affected = Affected.among(over(whole, claim.model), rows, np.array(claim.features), deadline)
    return Breaking(np.flatnonzero(affected.flipped), affected.is_complete)


@breaking.register
def _monotonicity(claim: IsMonotone, whole: QueryContext, rows: Floats, deadline: Deadline) -> Breaking:
    move = Move(over(whole, claim.model), claim.feature, claim.sign)
    found = np.unique([position for position, _ in move.losses(claim.label, rows, deadline)]).astype(np.int64)
    # Only the ends of cells are tried, and between them an ensemble or a constraint may hide a loss.
    return Breaking(found, bool(deadline.remaining) and not claim.model.continuous[claim.feature])
