"""The importer of PMML models."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from xlogic.arrays import Array
from xlogic.errors import Unsupported
from xlogic.importers.pmml.bodies import Body
from xlogic.importers.pmml.diagrams import TooManyCases
from xlogic.importers.pmml.gaps import TooManyGaps
from xlogic.importers.pmml.leaves import SeveralColumns
from xlogic.importers.pmml.lowering import Lowering, Reach
from xlogic.importers.pmml.sums import Sum
from xlogic.importers.registry import register_model
from xlogic.importers.spec import ModelSpec, Response, Score
from xlogic.importers.thresholds import deciding_by
from xlogic.pmml.model import PmmlModel

_log = logging.getLogger("xlogic")


@register_model("xlogic.PmmlModel")
def read_pmml(model: PmmlModel) -> ModelSpec:
    try:
        return _read(model, Reach())
    except RecursionError:
        raise Unsupported("this PMML model's trees or predicates are nested too deeply; export a simpler one") from None


def _read(model: PmmlModel, reach: Reach) -> ModelSpec:
    """Formulas are brought in only if the document needs them, and rows are given up only if they must be."""
    try:
        spec = _spec(model, Lowering(model.document, reach))
    except (SeveralColumns, TooManyCases, TooManyGaps) as error:
        if isinstance(error, SeveralColumns):
            other = reach._replace(formulas=True)
        elif isinstance(error, TooManyGaps) and (reach.poles or not reach.formulas):
            other = reach._replace(poles=not reach.formulas)
        else:
            other = reach._replace(missing=False)
        if other == reach:
            raise
        return _read(model, other)
    if not reach.poles:
        _log.warning(
            "only rows in which all that this PMML model's trees test is valid, as no division by 0 is, are explained"
        )
    if not reach.missing:
        _log.warning("this PMML model has too many ways round missing values, so only rows without any are explained")
    return spec


def _spec(model: PmmlModel, lowering: Lowering) -> ModelSpec:
    value, classes, probabilities = model.document.outcome
    if not classes:
        total = lowering.sum(value)
        return replace(Body(lowering, [total]).spec(), score=Score(total.link))
    if len(classes) < 2:
        raise Unsupported("this PMML model has only one class, so there is nothing to explain; list the others")
    ranking = lowering.ranking(value, classes)
    spec = replace(_deciding(lowering, [ranking[label] for label in classes]), labels=model.classes_)
    if len(classes) > 2 or not probabilities:
        return spec
    try:
        chance = _rising(lowering.sum(probabilities[classes[1]]), True)
    except Unsupported:  # The classes can be explained all the same, but not at another threshold.
        return spec

    def on_one_score(spec: ModelSpec, _: int) -> ModelSpec:
        lowering.required += [term.diagram for rank in ranking.values() for term in rank.terms]
        return replace(Body(lowering, [chance]).spec(), labels=spec.labels)

    def probability(sums: Array, label: int) -> Array:
        return chance.link(sums) if label else 1 - chance.link(sums)

    return replace(spec, responses={"predict_proba": Response(probability)}, on_one_score=on_one_score)


def _deciding(lowering: Lowering, ranks: list[Sum]) -> ModelSpec:
    """Where one of two ranks is a constant, the other is cut at the very float at which the winner changes."""
    if len(ranks) > 2 or bool(ranks[0].terms) == bool(ranks[1].terms):
        return Body(lowering, [rank.unlinked() for rank in ranks]).spec()
    is_second = bool(ranks[1].terms)
    total, bar = _rising(ranks[is_second], is_second), ranks[not is_second].link(np.array(ranks[not is_second].start))
    spec = Body(lowering, [total]).spec()
    return deciding_by(spec, lambda sums: total.link(sums) > bar if is_second else total.link(sums) < bar)


def _rising(total: Sum, rising: bool) -> Sum:
    """The same value as a function that rises, or falls, with its sum. Negating every term negates a sum exactly."""
    if total.link.rising == rising:
        return total
    steps: tuple[Any, ...] = (np.negative, *total.link.steps)
    terms = tuple(term._replace(weight=-term.weight) for term in total.terms)
    return replace(
        total, terms=terms, start=-total.start, link=replace(total.link, steps=steps, rising=rising, slope=None)
    )
