"""What a notice says: the contents of its letter, and the notes for whoever sends it."""

from typing import Any

from xlogic.presentation.counted import count_of
from xlogic.presentation.text import folded_assumptions, present, text, whose
from xlogic.presentation.words import label_of, one_line, value_of
from xlogic.render.values import assumed, counted, joined, printable, shortened, shown
from xlogic.results import Answer, Counterfactual, Notice
from xlogic.results.counted import FEWEST_ROWS

NAME_IMMUTABLE = (
    "say what a person cannot change, such as an age: give immutable=[...] or --immutable, with no names if everything "
    "can change, or `immutable` in the schema"
)


def contents(notice: Notice) -> dict[str, Any]:
    """All that a template is given about a notice. It is plain JSON, so an audit can store it."""
    subject = notice.subject
    target = subject.mapping.schema.target_attribute
    return {
        "topic": one_line(target.label) if target and target.label else None,
        "declined": notice.declined,
        "decision": _class_in_words(notice, notice.prediction),
        "target": _class_in_words(notice, notice.target),
        "reasons": [_reason(notice, group) for group in notice.reasons.features],
        "advice": [{"changes": _changes(notice, one), "derived": _derived(notice, one)} for one in notice.advice],
        "advice_sought": bool(notice.searches),
        "no_advice_exists": _has_none(notice),
        "max_changes": notice.max_changes,
    }


def _has_none(notice: Notice) -> bool:
    return bool(notice.searches) and notice.searches[0].point is None and notice.searches[0].proved


def _class_in_words(notice: Notice, label: Any) -> str | None:
    """Of two classes, a code such as 0 or "bad" says less than "declined". The other one then needs no name."""
    target = notice.subject.mapping.schema.target_attribute
    if target and label in target.level_labels:
        return one_line(target.level_labels[label])
    if notice.declined and notice.is_binary:
        return "declined" if label == notice.prediction else None
    return one_line(shown(label))


def _value(notice: Notice, name: str, value: Any, *, exactly: bool = False) -> str:
    layout, attribute = notice.subject.layout, notice.subject.mapping.attribute(name)
    value = bool(value) if name in notice.flags and value in (0, 1) and not attribute.unit else value
    return value_of(value, attribute, layout.features[layout.index[name]].levels is None, exactly=exactly)


def _reason(notice: Notice, group: str) -> dict[str, Any]:
    subject, members = notice.subject, notice.subject.members([group])
    mapping = subject.mapping
    composites = (attribute for attribute in mapping.schema.attributes if attribute.parts and attribute.name == group)
    attribute = mapping.attribute(group) if members == [group] else next(composites, None)
    return {
        "name": one_line(group),
        "label": label_of(group, attribute),
        "sentence": one_line(attribute.reason) if attribute and attribute.reason else None,
        "protected": any(name in notice.protected for name in members),
        "facts": [
            {
                "name": one_line(name),
                "label": label_of(name, mapping.attribute(name)),
                "value": _value(notice, name, subject.value(subject.layout.index[name])),
                "comparison": notice.comparisons.get(name),
            }
            for name in members
            if name not in subject.layout.unread
        ],
    }


def _changes(notice: Notice, advice: Counterfactual) -> list[dict[str, str]]:
    subject = notice.subject
    return [
        {
            "name": one_line(name),
            "label": label_of(name, subject.mapping.attribute(name)),
            "old": _value(notice, name, old),
            "new": _value(notice, name, new, exactly=True),
        }
        for name, (old, new) in advice.changes.items()
    ]


def _derived(notice: Notice, advice: Counterfactual) -> list[dict[str, str]]:
    """What the changes do to the derived columns, which is often the reason why they help."""
    attribute, flat = notice.subject.mapping.attribute, notice.subject.layout.flat
    found = []
    for name, change in notice.subject.changes(advice.point).derived.items() if advice.point is not None else ():
        if name not in notice.subject.mapping.formulas:  # The schema has no words for what the model computes itself.
            continue
        is_number = flat.features[flat.index[name]].levels is None
        old, new = (value_of(value, attribute(name), is_number, exactly=True) for value in shortened(*change))
        found += [{"name": one_line(name), "label": label_of(name, attribute(name)), "old": old, "new": new}]
    return found


def review(notice: Notice) -> tuple[str, ...]:
    reasons, protected = notice.reasons, joined(notice.protected)
    subject = notice.subject
    unknown = joined(f.name for v, f in enumerate(subject.layout.features) if f.is_unknown(subject.value(v)))
    causes = present(
        unknown and f"The model does not know this row's value of {unknown}. If misspelt, the decision may be wrong.",
        not notice.declined and "No class was named as declined, so this decision may be a welcome one.",
        protected and f"The decision rests in part on what is protected: {protected}. The letter says so.",
        notice.subject.stand_in and "The reasons are a surrogate's, and not those of the model that decided.",
        not reasons.settled and "The search for reasons was not settled, so stronger ones may exist.",
        reasons.settled and not reasons.features and "No reason was found.",
        0 < reasons.mixes < FEWEST_ROWS and f"Constraints left only {counted(reasons.mixes, 'row')} to count on.",
        notice.is_withheld and f"The letter has no advice. For that, {NAME_IMMUTABLE}.",
        notice.searches and not (notice.advice or _has_none(notice)) and "No advice was found, but some may exist.",
    )
    return tuple(causes)


@text.register
def _notice(notice: Notice, *_: Answer) -> str:
    return with_notes(notice, notice.text)


def with_notes(notice: Notice, letter: str) -> str:
    """A letter, followed by what only its sender should read."""
    notes = [
        *(f"REVIEW: {cause}" for cause in notice.review),
        f"The reasons are counted on the data. {count_of(notice.reasons)}",
        *present(_standing(notice)),
        "No claim is made that the letter meets any law.",
    ]
    subject = notice.searches[-1].subject if notice.searches else notice.subject
    sender = ["For the sender:", *(f"  {printable(note)}" for note in notes)]
    return "\n".join(
        [letter.rstrip(), "", "-" * 20, *sender, *assumed(folded_assumptions(subject, ".domain, or --json"))]
    )


def _standing(notice: Notice) -> str | None:
    if not notice.advice:
        is_narrow = "Advice has more limits than a counterfactual, so there may still be one of those."
        return f"It is proved{whose(notice)} that no allowed change works. {is_narrow}" if _has_none(notice) else None
    cheapest = "proved" if all(one.settled for one in notice.advice) else "not proved"
    return f"All advice gives {shown(notice.target)}, and is {cheapest}{whose(notice)} the cheapest that is allowed."
