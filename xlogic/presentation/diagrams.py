"""Results as layers over the schema's diagram."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from xlogic import results
from xlogic.arguments import require_choice
from xlogic.arrays import Floats
from xlogic.presentation.records import cell_text, moves_of
from xlogic.render.diagram import Diagram, Layer, Record
from xlogic.render.diagram.layer import overlaid, scores_layer
from xlogic.render.values import counted, shortened, shown
from xlogic.results.base import Changed
from xlogic.results.subject import Subject
from xlogic.results.summary import MEASURES
from xlogic.results.verdicts import Verdict


def answer_diagram(*answers: results.Result) -> Diagram:
    first = answers[0]
    title = f"Prediction: {shown(first.prediction)}{'' if first.settled else ' (not fully proved)'}"
    return captioned(first.subject, overlaid([Layer(title), *map(_layer, answers)]))


def summary_diagram(measure: str, *summaries: results.Summary) -> Diagram:
    require_choice("measure", measure, MEASURES)
    first, bounds = summaries[0], "" if all(one.settled for one in summaries) else " (lower bounds)"
    layers = (_scored(one, one.means[measure].to_dict(), MEASURES[measure]) for one in summaries)
    return captioned(first.subject, overlaid([Layer(f"Over {counted(first.count, 'row')}{bounds}"), *layers]))


def captioned(subject: Subject, layer: Layer) -> Diagram:
    """The diagram of a layer. If the model only stands in for another, its title says so."""
    if note := subject.stand_in:
        layer = replace(layer, title=f"{layer.title} ({note})" if layer.title else f"Note: {note}")
    return Diagram(subject.mapping, layer)


def _layer(answer: results.Result) -> Layer:
    match answer:
        case results.Explanation():
            return overlaid(map(_layer, (answer.abductive, answer.counterfactual, answer.responsibility)))
        case results.Abductive() if answer.subject.records:
            return _records(answer.subject, {name: Record(name, marked=True) for name in answer.features or ()})
        case results.Abductive() | results.CountedReason():
            return Layer(marked=tuple(condition.feature for condition in answer.conditions))
        case results.Notice():
            return overlaid(map(_layer, (answer.reasons, *answer.advice[:1])))
        case results.Membership(explanation=results.Result() as explanation):
            return _layer(explanation)
        case results.Responsibility():
            return _scored(answer, answer.scores.to_dict(), "responsibility")
        case results.Attribution():
            return _scored(answer, dict(answer.shares), "share of reasons")
        case Changed(point=point) | Verdict(points=[*_, point]) if point is not None:
            return _changes(answer.subject, point)
    return Layer()


def _changes(subject: Subject, point: Floats) -> Layer:
    if not subject.records:
        changes = subject.changes(point)
        # What the model computes for itself has no place in the schema.
        derived = {name: shortened(*one) for name, one in changes.derived.items() if name in subject.mapping.formulas}
        return Layer(notes={name: f"{shown(old)} → {shown(new)}" for name, (old, new) in (changes | derived).items()})
    deleted = _records(subject, {name: Record(name, note="deleted") for name in subject.records.deleted(point)})
    return replace(deleted, notes={name: move.replace("->", "→") for name, move in moves_of(subject, point).items()})


def _records(subject: Subject, named: dict[str, Record]) -> Layer:
    """These records, each with its values."""
    assert subject.records

    def described(name: str, values: dict[Hashable, Any]) -> Record:
        return named[name]._replace(values=", ".join(f"{key} = {cell_text(value)}" for key, value in values.items()))

    frames = subject.records.described(named).items()
    return Layer(records={e: tuple(described(*row) for row in frame.to_dict("index").items()) for e, frame in frames})


def _scored(result: results.Result | results.Summary, scores: dict[str, float], legend: str) -> Layer:
    if result.subject.records:
        causes = {name: Record(name, value=score) for name, score in scores.items() if score > 0}
        return replace(_records(result.subject, causes), legend=legend)
    return scores_layer(result.subject.mapping, result.level, scores, legend)
