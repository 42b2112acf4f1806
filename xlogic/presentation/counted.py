"""The text of reasons that are counted on the data. It never calls them proved."""

import math

from xlogic.presentation.text import by_entity, lines, whose
from xlogic.render.values import joined, shown
from xlogic.results.counted import CountedReason, PrincipalReasons


@lines.register
def _counted_reason(reason: CountedReason) -> list[str]:
    conditions = by_entity(reason.subject, {condition.feature: condition for condition in reason.conditions})
    groups = "" if reason.level == "feature" else f" {joined(reason.features)}"
    return [f"Reason ({_basis(reason, 'none can be dropped')}):{groups}", *conditions, f"  {count_of(reason)}"]


@lines.register
def _principal_reasons(reasons: PrincipalReasons) -> list[str]:
    if not reasons.features:
        return [f"Principal reasons: {count_of(reasons)}"]
    conditions, members = {one.feature: one for one in reasons.conditions}, reasons.subject.members
    listed = [
        f"  {number}. {'' if reasons.level == 'feature' else f'{group}: '}"
        + joined((conditions[name] for name in members([group]) if name in conditions), "; ")
        for number, group in enumerate(reasons.features, 1)
    ]
    return [f"Principal reasons ({_basis(reasons, 'strongest first')}):", *listed, f"  {count_of(reasons)}"]


def _basis(reason: CountedReason, quality: str) -> str:
    return f"counted on the data{whose(reason)}; {quality if reason.settled else 'the search was cut short'}"


def count_of(reason: CountedReason) -> str:
    """The precision as a sentence. It is rounded down, so 100% means every row."""
    if not reason.features:
        return f"None was found{' that gives other rows this class' if reason.settled else ' in time'}."
    if not reason.mixes:
        return "Nothing was counted, so these are all the row's values."
    share = math.floor(round(1000 * reason.precision, 6)) / 10
    return (
        f"Given these values, {reason.hits:,} of {reason.mixes:,} rows of another class are predicted "
        f"{shown(reason.prediction)}{whose(reason)}: a precision of {share:g}%."
    )
