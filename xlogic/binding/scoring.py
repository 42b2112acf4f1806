"""Which score a bound model has, and the check that xlogic's form of it is the model's own."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from xlogic.arrays import Array, Floats
from xlogic.binding.agreement import sample_of, within_small_types
from xlogic.binding.binding import Binding
from xlogic.binding.formulas import classifier_of
from xlogic.errors import QueryError
from xlogic.importers.source import Source
from xlogic.importers.spec import ModelSpec
from xlogic.importers.thresholds import FAR, Threshold
from xlogic.model.classifier import Classifier
from xlogic.model.decision import FirstMaximum
from xlogic.model.ensembles import Summed, Voted
from xlogic.model.network import Network
from xlogic.model.scoring import SOFTMAX_ERROR, Scorer, isolated
from xlogic.queries.domain_rows import in_domain

MEASURES = {"predict_proba": "probability", "decision_function": "decision function", "predict": "prediction"}
SHARE_ERROR = 1e-12  # A mean of many probabilities, or one minus another, is within this of the library's.


def scorer_of(binding: Binding, label: int | None) -> Scorer:
    """The score that bands or a regressor's threshold cut, or else that of a class."""
    source, name = binding.source, type(binding.source.estimator).__name__
    scorer: Scorer | None
    if binding.stand_in:
        raise QueryError("a surrogate imitates only the classes of a model, so its scores say nothing of that model's")
    if source.spec.score:
        link, relative, method, absolute = source.spec.score
        scorer = _of_last(binding.classifier, _rising(link), relative, absolute, MEASURES.get(method, "score"))
    else:
        assert label is not None
        method = Threshold(None).method_of(model := source.uncut.native or source.estimator)
        if not hasattr(model, method) or isinstance(binding.classifier, Voted):
            raise QueryError(f"this {name} gives classes and no score; ask verify_rule or fairness about its classes")
        scorer = _of_class(binding, label, method)
    if scorer is None or not _agrees(binding, scorer, method, -1 if label is None else label):
        raise QueryError(
            f"the {method} of this {name} is neither a rising curve of one sum nor a softmax, so it cannot be bounded; "
            "ask verify_rule or fairness about its classes"
        )
    return replace(scorer, method=method)


def _falls(link: Callable[[Array], Array], dtype: Any = np.float64) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.greater(*link(np.array([-FAR, FAR], dtype))))


def _rising(link: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Under bands, the terms of a falling link have been negated."""
    return (lambda sums: link(-sums)) if _falls(link) else link


def _of_last(classifier: Classifier, link: Callable[[Array], Array], *about: Any) -> Scorer:
    origin = classifier, classifier.rule.count - 1
    if _falls(link, classifier.start.dtype):
        return replace(Scorer(isolated(*origin), 0, lambda raw: link(-raw), *about), origin=origin)
    return replace(Scorer(isolated(*origin), 1, link, *about), origin=origin)


def _responding(classifier: Classifier, spec: ModelSpec, label: int, method: str, *about: Any) -> Scorer:
    """A binary model whose terms all feed the second class's score."""
    respond, relative, absolute = spec.responses[method]
    if label:
        return _of_last(classifier, lambda sums: respond(sums, 1), relative, absolute, *about)
    if not spec.on_one_score:  # A relative error is then one of the other probability.
        return _of_last(classifier, lambda sums: respond(sums, 0), 0.0, absolute + relative, *about)
    return _of_last(classifier, lambda sums: 1 - respond(sums, 1), 0.0, absolute + relative + SHARE_ERROR, *about)


def _of_class(binding: Binding, label: int, method: str) -> Scorer | None:
    source, classifier, spec = binding.source, binding.classifier, binding.source.uncut
    about = MEASURES[method], binding.reference.labels[label]
    is_plain = source.spec is spec and method == spec.scores_method
    if len(spec.labels) == 2 and method in spec.responses and not is_plain:
        own = _responding(classifier, spec, label, method, *about)
        if (source.spec is spec and not spec.on_one_score) or _agrees(binding, own, method, label):
            return own
        # Under a threshold, all the terms are put on the second class's score.
        halved = classifier_of(Source(source.model, 0.5), binding.layout, binding.inputs)
        return _responding(halved, spec, label, method, *about)
    if not isinstance(rule := classifier.rule, FirstMaximum):
        return None
    plain = Scorer(isolated(classifier, label), 1, lambda sums: sums / rule.divisor, 0.0, 0.0, *about)
    plain = replace(plain, origin=(classifier, label))
    if is_plain or isinstance(classifier, Summed) or _agrees(binding, plain, method, label):
        return plain
    if isinstance(classifier, Network) and rule.count > 2:
        raise QueryError(
            "the probability of one of a neural network's many classes cannot be bounded; ask verify_rule or fairness "
            "about its classes"
        )
    return Scorer(classifier, label, expit, 0.0, SOFTMAX_ERROR, *about)


def _agrees(binding: Binding, scorer: Scorer, method: str, label: int) -> bool:
    """On real rows and at the edges of cells, as for the classes."""
    classifier, model = scorer.classifier, binding.model
    rows = binding._answerable(sample_of(classifier, model.space, binding.reference.rows))
    rows = within_small_types(binding.layout, rows)
    rows = rows[in_domain(model, rows)] if binding.source.spec.may_abstain else rows
    if not len(rows):
        return True
    margins = classifier.scores(full := classifier.completed(rows), classifier.grid.locate(full))[1]
    low, high = scorer.bounds(scorer.raw(rows), np.maximum(margins, classifier.margin))
    return is_between(low, high, binding.source, binding.layout.frame(rows), method, label)


def is_between(low: Floats, high: Floats, source: Source, table: pd.DataFrame, method: str, label: int) -> bool:
    """Whether the model's own scores of a class, or its last ones, lie within some bounds."""
    given = source.scores(table, method)
    theirs = (given if given.shape[1] > 1 else given * [-1, 1])[:, label]  # One column is about the second class.
    slack = SOFTMAX_ERROR * np.maximum(abs(theirs), 1.0)
    return bool(((low - slack <= theirs) & (theirs <= high + slack)).all())
