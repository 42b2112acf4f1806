"""The text of answers at the record level: the records as a table, and the aggregates that move with them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from xlogic import results
from xlogic.arrays import Floats
from xlogic.presentation.explanations import restrictions, score_of, standing
from xlogic.presentation.tables import aligned, indented
from xlogic.presentation.text import present, record_lines
from xlogic.render.values import counted, joined, printable, shortened, shown
from xlogic.results.related import RelatedRecords
from xlogic.results.subject import Subject

# These keep an answer to about one screen, however many records there are.
MOST_RECORDS, MOST_NAMED, MOST_SCORES, WIDEST = 12, 3, 4, 32


@record_lines.register
def _reason(reason: results.Abductive) -> list[str]:
    prediction, records = shown(reason.prediction), _records(reason.subject)
    if reason.features is None:
        return [f"Sufficient reason: {_none(reason)} that leaves out the excluded records."]
    if not reason.features:
        return [f"Sufficient reason: no record is needed. Whichever are deleted, the prediction is {prediction}."]
    heading = f"Sufficient reason ({_standing(reason)}): {_share(reason.features, records)}"
    conclusion = f"  Whichever of the others are deleted, the prediction is {prediction}."
    return [heading, *_tables(records, reason.features), conclusion]


@record_lines.register
def _contrastive(found: results.Contrastive) -> list[str]:
    if found.point is None:
        return [f"Contrastive explanation: {_none(found)}."]
    heading = f"Contrastive explanation ({_standing(found)})"
    return [*_deletion(heading, found.subject, found.point), "  That flips the prediction."]


@record_lines.register
def _counterfactual(found: results.Counterfactual) -> list[str]:
    is_count = found.request is None or found.request.weights is None
    least = (
        f"no fewer than {found.lower_bound:,.0f} will do"
        if is_count
        else f"none costs less than {found.lower_bound:.4g}"
    )
    bound = f"; {least}" if found.lower_bound and not found.settled else ""
    if found.point is None:
        outcome = "gives the class sought (proved)" if found.settled else f"was found, but one may exist{bound}"
        return [f"Counterfactual: no deletion of records {outcome}.", *restrictions(found)]
    quality = f"{standing(found, 'smallest')}" if is_count else f"{standing(found, 'cheapest')}, cost {found.cost:.4g}"
    outcome = f"  The prediction {'becomes' if found.deleted else 'already is'} {shown(found.new_prediction)}."
    return [*_deletion(f"Counterfactual ({quality}{bound})", found.subject, found.point), outcome, *restrictions(found)]


@record_lines.register
def _responsibility(result: results.Responsibility) -> list[str]:
    records, kind = _records(result.subject), "" if result.kind == "contingency" else f", {result.kind}"
    ranked = sorted(result.causes, key=lambda name: -result.causes[name].score)
    heading = f"Responsibility ({standing(result, 'exact')}{kind}):"
    if not (first := [name for name in ranked[:MOST_RECORDS] if result.causes[name].score]):
        return [f"{heading} {'no record is a cause' if result.settled else 'no record was found to be a cause'}."]
    scores = {name: score_of(result, name) for name in ranked}
    stories = {name: _story(name, *map(records.deleted, result.causes[name].pair)) for name in first}
    rest = [f"{count:,} at {score}" for score, count in Counter(scores[name] for name in ranked[len(first) :]).items()]
    rest[MOST_SCORES:] = ["and others"] if len(rest) > MOST_SCORES else []
    more = rest and f"  And {len(ranked) - len(first):,} more: {joined(rest)}."
    return [
        heading,
        *_tables(records, first, {"score": scores, "deleting it flips the prediction": stories}),
        *present(more),
    ]


def _story(name: str, contingency: Sequence[str], flip: Sequence[str]) -> str:
    if not contingency and (others := [one for one in flip if one != name]):
        return f"together with {listing(others)}"
    return f"after {listing(contingency)}" if contingency else "by itself"


def listing(names: Sequence[str]) -> str:
    """Some records by name or, if they are many, by their number."""
    return joined(names) if 0 < len(names) <= MOST_NAMED else counted(len(names), "record")


def without(subject: Subject, point: Floats) -> str:
    """Some deletions and what they do, to follow "the prediction flips with"."""
    moved = joined(f"{name} {change}" for name, change in moves_of(subject, point).items())
    return f"{listing(_records(subject).deleted(point))} deleted{f': {moved}' if moved else ''}"


def _records(subject: Subject) -> RelatedRecords:
    assert subject.records
    return subject.records


def _standing(result: results.Abductive | results.Contrastive) -> str:
    return standing(result, "smallest" if result.smallest else "minimal")


def _none(result: results.Result) -> str:
    return "it is proved that there is none" if result.settled else "none was found"


def _share(names: Sequence[str], records: RelatedRecords) -> str:
    return f"{len(names):,} of {counted(len(records.names), 'record')}"


def _deletion(heading: str, subject: Subject, point: Floats) -> list[str]:
    records = _records(subject)
    deleted, along = records.deleted(point), records.taken_along(point)
    moves = [f"    {name}: {change}" for name, change in moves_of(subject, point).items()]
    effects = present(
        along and f"  Below them, {counted(along, 'more record')} would go too.", moves and "  That moves:"
    )
    return [f"{heading}: delete {_share(deleted, records)}", *_tables(records, deleted), *effects, *moves]


def moves_of(subject: Subject, point: Floats) -> dict[str, str]:
    """The change of each aggregate, and then of each formula over them, in short numbers."""
    changes = subject.changes(point)
    return {name: str(results.Change(*shortened(*change))) for name, change in (changes | changes.derived).items()}


def _tables(
    records: RelatedRecords, names: Sequence[str], more: Mapping[str, Mapping[str, str]] | None = None
) -> list[str]:
    """The first of some records, in a table for each entity, with any `more` columns by name."""
    count = MOST_RECORDS if len(names) > MOST_RECORDS + 1 else len(names)  # A fold never stands for just one.
    tables = []
    for frame in (frame for frame in records.described(names[:count]).values() if len(frame)):
        columns = [["", *frame.index], *([str(label), *map(cell_text, frame[label].tolist())] for label in frame)]
        columns += [[title, *(cells[name] for name in frame.index)] for title, cells in (more or {}).items()]
        tables += [indented(line) for line in aligned(list(zip(*columns, strict=True))) if line]
    return [*tables, *present(names[count:] and f"  And {len(names) - count:,} more, in .records or --json.")]


def cell_text(value: Any) -> str:
    text = printable(shown(value)).removesuffix(" 00:00:00")
    return text if len(text) <= WIDEST else f"{text[: WIDEST - 3]}..."
