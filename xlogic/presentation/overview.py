"""The short text of `explain`. It starts with what matters most, and says how much it leaves out."""

from collections import Counter

from xlogic import results
from xlogic.presentation.explanations import cause_lines, reason_lines, score_of, standing
from xlogic.presentation.tables import indented
from xlogic.presentation.text import findings, folded_assumptions, framed, text, told
from xlogic.render.values import joined

# These keep the whole text to about one screen.
MOST_CAUSES, MOST_CONDITIONS, MOST_GIVEN, MOST_SCORES = 5, 8, 2, 4
IN_FULL = ".details, or --full"


@text.register
def _explanation(result: results.Explanation, *_: results.Answer) -> str:
    return framed(result, paragraphs(result), folded_assumptions(result.subject, IN_FULL))


def paragraphs(result: results.Explanation) -> list[list[str]]:
    """Every change of the counterfactual is given, since a part of it would not work."""
    causes, reason = result.responsibility, result.abductive
    if result.subject.records:
        return [told(reason), told(result.counterfactual), told(causes)]
    return [
        _strongest(causes, result.ranking) + (findings(causes.surrogate) if causes.surrogate else []),
        told(result.counterfactual),
        reason_lines(reason, _weakest(result)) + (findings(reason.surrogate) if reason.surrogate else []),
    ]


def _strongest(causes: results.Responsibility, ranking: tuple[str, ...]) -> list[str]:
    """A fold takes a line itself, so it never stands for just one."""
    count = MOST_CAUSES if len(ranking) > MOST_CAUSES + 1 else len(ranking)
    heading = f"Responsibility ({standing(causes, 'exact')}; ties are ranked by the data):"
    body = list(map(indented, cause_lines(causes, ranking[:count], MOST_GIVEN).values()))
    if not (rest := ranking[count:]):
        return [heading, *body]
    alike = Counter(
        "that cannot change alone" if name in causes.tied else f"at {score_of(causes, name)}" for name in rest
    )
    parts = [f"{number} {words}" for words, number in alike.items()]
    parts[MOST_SCORES:] = ["and others"] if len(parts) > MOST_SCORES else []
    return [heading, *body, f"  And {len(rest)} more: {joined(parts)}. See {IN_FULL}."]


def _weakest(result: results.Explanation) -> list[str]:
    """The features of the reason that there is no room for."""
    held = {condition.feature for condition in result.abductive.conditions}
    ranked = [name for name in result.subject.members(result.ranking) if name in held]
    return ranked[MOST_CONDITIONS:] if len(ranked) > MOST_CONDITIONS + 1 else []
