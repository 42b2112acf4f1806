"""The text of bounds on a score. A bound is rounded outwards, so that the text claims no more than is proved."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from xlogic import results
from xlogic.presentation.text import changed, lines, present
from xlogic.presentation.verdicts import NO_PAIRS, NO_ROWS, among, claim, details, outcomes, values_of
from xlogic.render.values import joined, shown
from xlogic.results.bounds import Bounds, Limited

DIGITS = 5


def _rounded(value: float, rounding: str) -> str:
    return shown(float(Context(DIGITS, rounding).create_decimal(repr(value))))


def _score(result: Bounds | Limited) -> str:
    return f"the {result.measure}" + ("" if result.target is None else f" of {shown(result.target)}")


def _heading(result: Bounds, statement: str) -> str:
    return f"{'Proved' if result.proved else 'Proved, but not as tight as it could be'}: {among(result)}{statement}."


def _blocked(result: results.Sensitivity | results.SensitivityClaim) -> list[str]:
    return [f"A constraint blocks some such changes, which are not measured: {label}" for label in result.blocked_by]


@lines.register
def _range(result: results.ScoreRange) -> list[str]:
    low, high = _rounded(result.low, ROUND_FLOOR), _rounded(result.high, ROUND_CEILING)
    found = zip(("least", "greatest"), result.scores, result.points, strict=False)
    seen = "" if result.proved else " that was found"
    rows = [
        f"The {end}{seen} is {score:.{DIGITS}g}, at: {values_of(result.subject, row)}." for end, score, row in found
    ]
    more = present(not result.proved and "A longer time limit may narrow the bounds.")
    return [_heading(result, f"{_score(result)} lies between {low} and {high}"), *(f"  {one}" for one in rows + more)]


@lines.register
def _sensitivity(result: results.Sensitivity) -> list[str]:
    moves = f"moves {_score(result)} by at most {_rounded(result.upper, ROUND_CEILING)}"
    rows = present(not result.upper and "That shows no direct dependence. It does not exclude proxies.")
    if result.gap:
        (first, second), (low, high) = result.points, result.scores
        changes = changed(result.subject._replace(row=result.subject.layout.row_at(first)).changes(second))
        rows += [
            f"This row scores {low:.{DIGITS}g}: {values_of(result.subject, first)}.",
            f"With {changes}, it scores {high:.{DIGITS}g}, which is {result.gap:.{DIGITS}g} more.",
        ]
    rows += _blocked(result) + present(not result.proved and "A longer time limit may narrow the bounds.")
    return [_heading(result, f"changing only {joined(result.features)} {moves}"), *(f"  {one}" for one in rows)]


@claim.register
def _range_claim(verdict: results.ScoreClaim) -> str:
    limits = (("at least", verdict.at_least), ("at most", verdict.at_most))
    stated = joined((f"{words} {shown(limit)}" for words, limit in limits if limit is not None), " and ")
    return f"{among(verdict)}{_score(verdict)} is always {stated}"


@claim.register
def _gap_claim(verdict: results.SensitivityClaim) -> str:
    moves = f"moves {_score(verdict)} by at most {shown(verdict.at_most)}"
    return f"{among(verdict)}changing only {joined(verdict.features)} {moves}"


@outcomes.register
def _scores(verdict: Limited) -> tuple[str, ...]:
    """More digits are given here, since a counterexample may be only just beyond its limit."""
    return tuple(f"scores {score:.8g}" for score in verdict.scores)


@details.register
def _range_details(verdict: results.ScoreClaim) -> list[str]:
    return present(verdict.vacuous and NO_ROWS)


@details.register
def _gap_details(verdict: results.SensitivityClaim) -> list[str]:
    return present(
        verdict.holds and "That bounds direct dependence. It does not exclude proxies.",
        verdict.vacuous and NO_PAIRS,
        *_blocked(verdict),
    )
