"""The text of verdicts: a headline that states the claim, then its counterexample and details."""

from functools import singledispatch
from typing import Any

from xlogic import results
from xlogic.arrays import Floats
from xlogic.presentation.explanations import restrictions
from xlogic.presentation.groups import rates_in_short
from xlogic.presentation.records import without
from xlogic.presentation.text import OUTCOMES, changed, lines, present, told, whose
from xlogic.render.values import counted, joined, shown
from xlogic.results.properties import Property
from xlogic.results.subject import Subject
from xlogic.results.verdicts import Judgement

NO_PAIRS = "No two rows of the domain differ in just that way, so there is nothing to compare."
NO_ROWS = "No row of the domain meets the condition, so there is nothing to judge."
MOST_ROWS_SHOWN = 10  # So many positions fit on a line. The rest are in `affected`.


def among(answer: object) -> str:
    """How a statement begins if it is only about the rows that meet a condition."""
    return f"among rows where {where}, " if (where := getattr(answer, "where", None)) else ""


@singledispatch
def claim(verdict: Judgement) -> str:
    match verdict:
        case results.Sufficiency(features=features, claims_minimal=minimal):
            return f"{{{joined(features)}}} is {'sufficient and minimal' if minimal else 'sufficient'}"
        case results.Recourse(changes=changes, claims_nearest=nearest):
            values = joined(f"{name} = {shown(value)}" for name, value in changes.items())
            if verdict.subject.records:
                return f"deleting {{{joined(changes)}}} is {'a nearest' if nearest else 'a feasible'} counterfactual"
            return f"{{{values}}} is {'a nearest' if nearest else 'a feasible'} counterfactual"
        case results.Irrelevance():
            return f"{verdict.feature} is irrelevant"
        case results.Score():
            return f"{verdict.feature} has {verdict.responsibility.kind} responsibility {verdict.claimed:.4g}"
        case results.DecisionFairness():
            return f"changing only {joined(verdict.protected)} cannot flip this prediction"
        case results.Implication(rule=rule):
            return f"{f'if {rule} then' if rule else 'always'} the prediction is {shown(verdict.target)}"
        case results.Fairness():
            return f"{among(verdict)}changing only {joined(verdict.protected)} never flips a prediction"
    assert isinstance(verdict, results.Monotonicity)
    move = f"{'raising' if verdict.direction == 'up' else 'lowering'} {verdict.feature}"
    least = f" by {verdict.step:.3g} or more" if verdict.step else ""
    return f"{among(verdict)}{move}{least} never loses the prediction {shown(verdict.target)}"


@lines.register
def _verdict(verdict: Judgement) -> list[str]:
    as_solved = (verdict.surrogate or verdict).holds
    outcome = OUTCOMES[as_solved] + whose(verdict)
    if as_solved != verdict.holds:
        outcome = f"Undecided ({outcome.lower()} only)"
    headline = f"{outcome}: the claim that {claim(verdict)}."  # A refuted claim must not read as a finding.
    why = isinstance(verdict, Property) and verdict.why and f"That is because {verdict.why}."
    rows = _counterexample(verdict) if isinstance(verdict, Property) and verdict.points else []
    return [headline, *(f"  {line}" for line in rows + details(verdict) + present(verdict.origin, why))]


def positions(rows: tuple[int, ...]) -> str:
    return joined([*rows[:MOST_ROWS_SHOWN], "..."] if len(rows) > MOST_ROWS_SHOWN else rows)


def values_of(subject: Subject, point: Floats) -> str:
    """A whole row, without what the model does not read."""
    pairs = zip(subject.layout.names, subject.layout.row_at(point).raw, strict=True)
    return joined(f"{name} = {shown(value)}" for name, value in pairs if name not in subject.layout.unread)


@singledispatch
def outcomes(verdict: Any) -> tuple[str, ...]:
    """What the model makes of each row of a counterexample."""
    return tuple(f"is {'' if k else 'predicted '}{shown(label)}" for k, label in enumerate(verdict.predictions))


def _counterexample(verdict: Property) -> list[str]:
    (first, *later), told = verdict.points, iter(outcomes(verdict))
    subject = verdict.subject._replace(row=verdict.subject.layout.row_at(first))
    row = f"This row {next(told)}: {values_of(subject, first)}."
    return [row, *(f"With {changed(subject.changes(point))}, it {next(told)}." for point in later)]


def _flip(verdict: Judgement, title: str = "The prediction flips with") -> str:
    if not verdict.points:
        return ""
    subject, point = verdict.subject, verdict.points[-1]
    return f"{title} {without(subject, point) if subject.records else changed(subject.changes(point))}."


def _on_data(verdict: results.Sufficiency | results.Implication, holds: bool | None) -> object:
    """A count of no failures must not seem to deny the refutation above it."""
    tally = verdict.on_data
    if holds is False and tally and tally.complete and tally.covered and not tally.failures:
        rows = counted(tally.covered, "row")
        return f"It is right for the {rows} of the data that it covers, but it speaks of every possible row."
    return tally


@singledispatch
def details(verdict: Any) -> list[str]:
    """What a verdict says beyond its headline. Monotonicity has the least to say, so it is the default."""
    return present(verdict.vacuous and NO_PAIRS)


@details.register
def _sufficiency(verdict: results.Sufficiency) -> list[str]:
    standing = {True: "and minimal", False: "but not minimal", None: "but it is undecided whether minimal"}
    return present(
        _flip(verdict),
        verdict.sufficient and f"It is sufficient {standing[verdict.minimal]}.",
        verdict.add and f"To make it sufficient, add: {joined(verdict.add)}.",
        verdict.redundant and f"{'Then redundant' if verdict.add else 'Redundant'}: {joined(verdict.redundant)}.",
        not verdict.sufficient and _on_data(verdict, verdict.sufficient),
    )


@details.register
def _recourse(verdict: results.Recourse) -> list[str]:
    gives = {True: "It gives", False: "It does not give", None: "It is undecided whether it gives"}[verdict.flips]
    cost = "" if verdict.cost is None else f", and costs {verdict.cost:.4g}"
    repair = (restrictions if verdict.holds else told)(verdict.repair) if verdict.repair else []
    return [f"{gives} the class sought{cost}.", *(f"Not feasible: {why}." for why in verdict.violations), *repair]


@details.register
def _irrelevance(verdict: results.Irrelevance) -> list[str]:
    if verdict.explanation is None:
        return present(verdict.holds and "It is in no sufficient reason.")
    reason = f"It is in the sufficient reason {{{joined(verdict.explanation.features or ())}}}."
    return present(reason, _flip(verdict, "With only the rest fixed, the prediction flips with"))


@details.register
def _score(verdict: results.Score) -> list[str]:
    low, high = verdict.score, verdict.upper
    return present(f"It is {low:.4g}." if low == high else f"It is between {low:.4g} and {high:.4g}.", _flip(verdict))


@details.register
def _decision_fairness(verdict: results.DecisionFairness) -> list[str]:
    which = {"every": "Every", "some": "Some, but not every,", "no": "No", None: "It is undecided whether any"}
    example = verdict.explanation and f"One that does: {joined(verdict.explanation.features or ())}."
    ties = (f"By the constraints, {joined(others)} may stand in for {p}." for p, others in verdict.stand_ins.items())
    uses = f"{which[verdict.uses]} sufficient reason uses a protected feature."
    return present(uses, example, _flip(verdict), *ties, *map(rates_in_short, verdict.groups))


@details.register
def _implication(verdict: results.Implication) -> list[str]:
    return present(
        "No row of the domain meets the rule, so it says nothing."
        if verdict.vacuous
        else _on_data(verdict, verdict.holds),
        verdict.add and f"To make it hold, add: {joined(verdict.add, '; ')}.",
        verdict.redundant and f"Redundant: {joined(verdict.redundant, '; ')}.",
    )


@details.register
def _fairness(verdict: results.Fairness) -> list[str]:
    affected = verdict.affected
    rows = positions(affected)
    count = f"{'' if verdict.all_affected else 'at least '}{len(affected):,}"
    return present(
        verdict.absent and f"The model is not given {joined(verdict.absent)}.",
        verdict.holds and "That shows no direct dependence. It does not exclude proxies.",
        *map(rates_in_short, verdict.groups),
        verdict.holds and verdict.domain.region and "It says nothing of changes that lead to an implausible row.",
        verdict.points and f"Rows of the data affected: {count}{f' ({rows})' if rows else ''}.",
        verdict.vacuous and NO_PAIRS,
        *(f"A constraint blocks some such changes: {label}" for label in verdict.blocked_by),
        *(f"So {joined(others)} may stand in for {name}." for name, others in verdict.stand_ins.items()),
    )
