"""Results as layers over the schema's diagram."""

from dataclasses import replace

from xlogic import results
from xlogic.arguments import require_choice
from xlogic.render.diagram import Diagram, Layer
from xlogic.render.diagram.layer import overlaid, scores_layer
from xlogic.render.values import counted, shown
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
            changes = answer.subject.changes(point).items()
            return Layer(notes={name: f"{shown(old)} → {shown(new)}" for name, (old, new) in changes})
    return Layer()


def _scored(result: results.Result | results.Summary, scores: dict[str, float], legend: str) -> Layer:
    return scores_layer(result.subject.mapping, result.level, scores, legend)
