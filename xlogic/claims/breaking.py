"""Which of some rows break a claim about the whole model: each is a counterexample, or the first row of one."""

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.claims.affected import Affected
from xlogic.claims.comparison import Difference
from xlogic.claims.gaps import Gap
from xlogic.claims.monotonicity import Move
from xlogic.claims.whole import over
from xlogic.clock import Deadline
from xlogic.model.decision import UNSURE
from xlogic.queries.context import QueryContext
from xlogic.queries.domain_rows import in_domain
from xlogic.results.obligations import Agree, BoxImpliesClass, GapAtMost, Independent, IsMonotone, ScoreWithin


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


@breaking.register
def _score(claim: ScoreWithin, whole: QueryContext, rows: Floats, deadline: Deadline) -> Breaking:
    covered = np.flatnonzero(in_domain(claim.model, rows))
    scores, (least, most) = claim.scorer.scores(rows[covered]) if len(covered) else np.zeros(0), claim.limits
    return Breaking(covered[(scores < least) | (scores > most)], True)


@breaking.register
def _gap(claim: GapAtMost, whole: QueryContext, rows: Floats, deadline: Deadline) -> Breaking:
    gap, covered = Gap(over(whole, claim.model), claim.scorer, np.array(claim.features)), in_domain(claim.model, rows)
    widest, is_complete = gap.widest_from(rows[covered], deadline)
    return Breaking(np.flatnonzero(covered)[widest > claim.bound], is_complete)


@breaking.register
def _comparison(claim: Agree, whole: QueryContext, rows: Floats, deadline: Deadline) -> Breaking | None:
    """The rows have only the first model's columns. If ties are left out, a row that differs need not break it."""
    if claim.model.layout.features != whole.layout.features:
        return None
    difference = Difference(over(whole, claim.model), claim.joint)
    covered = np.flatnonzero(in_domain(claim.model, rows))
    found = covered[difference.differs(rows[covered])]
    if not claim.but_for_ties:
        return Breaking(found, True)
    kept = [row for row in found if deadline.remaining and difference.is_beyond_rounding(rows[row])]
    return Breaking(np.array(kept, np.int64), bool(deadline.remaining))
