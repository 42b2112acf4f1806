"""The text of reasons, counterfactuals and scores."""

from collections.abc import Collection, Sequence
from decimal import ROUND_FLOOR, Context
from fractions import Fraction

from xlogic import results
from xlogic.presentation.tables import Share, aligned, indented
from xlogic.presentation.text import by_entity, changed, consequences, lines, present, told, whose
from xlogic.problem.cost import PRECISION
from xlogic.render.values import counted, joined, shown
from xlogic.results.base import Changed
from xlogic.results.reasons import FeatureSet

MEANINGS = {
    ("necessary", True): "it is in every sufficient reason",
    ("necessary", False): "some sufficient reason does without it",
    ("relevant", True): "it is in some sufficient reason",
    ("relevant", False): "it is in no sufficient reason",
}


def standing(result: results.Result, quality: str) -> str:
    return f"{'' if result.settled else 'not '}proved {quality}{whose(result)}"


def _extent(result: results.Result, complete: bool) -> str:
    return f"proved{whose(result)} to be all" if complete else "there may be more"


def _none(result: FeatureSet) -> str:
    return f"it is proved{whose(result)} that there is none" if result.settled else "none was found"


def _heading(result: FeatureSet, title: str) -> str:
    """Features have a line each, so only groups are named here."""
    is_grouped = result.level not in ("feature", *result.subject.mapping.value_levels)
    groups = f" {joined(result.features or ())}" if is_grouped else ""
    return f"{title} ({standing(result, 'smallest' if result.smallest else 'minimal')}):{groups}"


@lines.register
def reason_lines(reason: results.Abductive, folded: Collection[str] = ()) -> list[str]:
    """The conditions on the `folded` features are counted, and not stated."""
    prediction, of_whom = shown(reason.prediction), whose(reason)
    if reason.features is None:
        coarsely = f"fixes only the {reason.level} and " if reason.level in reason.subject.mapping.value_levels else ""
        return [f"Sufficient reason: {_none(reason)} that {coarsely}leaves out the excluded features."]
    if not reason.features:
        return [f"Sufficient reason: none is needed. Every row is predicted {prediction}{of_whom}."]
    covered = "" if reason.coverage is None else f" This covers {reason.coverage:.1%} of the data."
    conditions = by_entity(reason.subject, {one.feature: one for one in reason.conditions if one.feature not in folded})
    conditions += [f"  And {len(folded)} more conditions, which it needs as well."] if folded else []
    conclusion = f"  Whatever the other values, the prediction{of_whom} is {prediction}.{covered}"
    return [_heading(reason, "Sufficient reason"), *conditions, conclusion]


@lines.register
def _contrastive(result: results.Contrastive) -> list[str]:
    if result.features is None:
        return [f"Contrastive explanation: {_none(result)}."]
    changes = by_entity(result.subject, {name: f"{name}: {change}" for name, change in result.changes.items()})
    return [_heading(result, "Contrastive explanation"), *changes, *_so(result), "  That flips the prediction."]


@lines.register
def _membership(result: results.Membership) -> list[str]:
    feature, question, holds = result.feature, result.question, result.holds
    if holds is None:
        return [f"Whether {feature} is {question} is undecided."]
    verdict = f"{feature} is {'' if holds else 'not '}{question}{whose(result)}: {MEANINGS[question, holds]}."
    return [verdict, *(told(result.explanation) if result.explanation else [])]


@lines.register
def _listing(result: results.Listing) -> list[str]:
    found = [f"  {joined(one.features or ['(no feature)'])}" for one in result.explanations]
    return [f"{counted(len(found), result.noun)} ({_extent(result, result.complete)}){':' if found else '.'}", *found]


@lines.register
def _counterfactual(found: results.Counterfactual) -> list[str]:
    bound = f"; none costs less than {found.lower_bound:.4g}" if found.lower_bound and not found.settled else ""
    if found.point is None:
        outcome = f"exists (proved{whose(found)})" if found.settled else f"was found, but one may exist{bound}"
        return [f"Counterfactual: none {outcome}.", *restrictions(found)]
    wider = (one for one in found.region or () if one.levels is None or len(one.levels) > 1)
    ranges = {condition.feature: f"  (works wherever {condition})" for condition in wider}
    changes = {name: f"{name}: {change}{ranges.get(name, '')}" for name, change in found.changes.items()}
    bound += f", to within {found.tolerance:.1g}" if found.settled and found.tolerance > PRECISION else ""
    heading = f"Counterfactual ({standing(found, 'nearest')}, cost {found.cost:.4g}{bound}):"
    outcome = f"  The prediction {'becomes' if changes else 'already is'} {shown(found.new_prediction)}."
    return [heading, *by_entity(found.subject, changes), *_so(found), outcome, *restrictions(found)]


@lines.register
def _robustness(found: results.Robustness) -> list[str]:
    percent = Context(4, ROUND_FLOOR).create_decimal(100 * found.lower_bound)  # Rounding up would claim too much.
    safe = f"No change of numbers alone by less than {float(percent):g}% of each one's range flips it."
    if found.point is None and found.settled:
        return [f"Robustness: no change of numbers alone flips the prediction (proved{whose(found)})."]
    if found.point is None:
        return ["Robustness: no flip was found, but one may exist.", *([f"  {safe}"] if found.lower_bound else [])]
    changes = {name: f"{name}: {change}" for name, change in found.changes.items()}
    heading = f"Robustness ({standing(found, 'exact')}, radius {found.radius:.4g}):"
    return [heading, *by_entity(found.subject, changes), *_so(found), f"  That flips the prediction. {safe}"]


def _so(result: Changed) -> list[str]:
    return [f"  {line}" for line in present(consequences(result.changes))]


def restrictions(found: results.Counterfactual) -> list[str]:
    """The line that says which changes were not considered."""
    return [f"  Given that: {'; '.join(found.restrictions)}."] if found.restrictions else []


@lines.register
def _responsibility(result: results.Responsibility) -> list[str]:
    texts = cause_lines(result, sorted(result.causes, key=lambda name: -result.causes[name].score))
    kind = "" if result.kind == "contingency" else f", {result.kind}"
    body = by_entity(result.subject, texts) if result.level == "feature" else map(indented, texts.values())
    return [f"Responsibility ({standing(result, 'exact')}{kind}):", *body]


def cause_lines(result: results.Responsibility, names: Sequence[str], most_given: int | None = None) -> dict[str, str]:
    """Each name with its score and its witness, in columns. A contingency of over `most_given` changes is counted."""
    rows = [(name, score_of(result, name), _story(result, name, most_given)) for name in names]
    return dict(zip(names, aligned(rows), strict=True))


def _story(result: results.Responsibility, name: str, most_given: int | None) -> str:
    if tie := result.tied.get(name):
        others = [one for one in tie.features if one != name]
        partners = others[0] if len(others) == 1 else f"the {len(others)} others tied to it"
        return f"cannot change alone; together with {partners}: {_fraction(tie.score)}"
    if not (pair := result.causes[name].pair):
        return ""
    given, after = map(result.subject.changes, pair)
    last = {f: c for f, c in after.items() if str(given.get(f)) != str(c)}
    own = (c if list(last) == [name] else f"{f} {c}" for f, c in last.items())
    contingency = changed(given) if len(given) <= (most_given or len(given)) else f"{len(given)} other changes"
    return f"{joined(own)} flips it{', given ' + contingency if given else ''}"


def score_of(result: results.Responsibility, name: str) -> str:
    cause = result.causes[name]
    upper = "" if cause.score == cause.upper else f" to {_fraction(cause.upper)}"
    return Share(_fraction(cause.score) + upper, cause.score, cause.upper)


def _fraction(score: float) -> str:
    simple = Fraction(score).limit_denominator(100)  # A longer fraction is harder to read than a decimal.
    return str(simple) if abs(simple - score) < 1e-12 else f"{score:.3g}"


@lines.register
def _attribution(result: results.Attribution) -> list[str]:
    if not result.count:
        return ["Attribution: no sufficient reason was found in time."]
    ranked = sorted(result.shares.items(), key=lambda item: -item[1])
    heading = f"Attribution, over {counted(result.count, 'sufficient reason')} ({_extent(result, result.settled)}):"
    return [heading, *map(indented, aligned([(name, Share(f"{share:.3f}", share, share)) for name, share in ranked]))]
