"""A model's score, such as a probability or a regressor's prediction, as a rising *link* of one *raw* number."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, logsumexp

from xlogic.arrays import Array, Floats
from xlogic.model.classifier import Classifier
from xlogic.model.decision import FirstMaximum
from xlogic.model.ensembles import Summed
from xlogic.model.network import Network

SOFTMAX_ERROR = 1e-6  # A softmax in float32 is within this of the true one.


class Shape(NamedTuple):
    """A link that is known in closed form: `curve(slope * raw + intercept)`, to within a share `error` of its size."""

    kind: str
    slope: float
    intercept: float
    error: float


class Form(NamedTuple):
    """A rising curve, its inverse, its slope at a given height, and the heights that it lies between."""

    curve: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    steepness: Callable[[float], float]
    low: float
    high: float
    touching: Callable[[float, float], float]  # The height at which it is `ratio` times less steep than `gap` higher.


def _logistic_touching(ratio: float, gap: float) -> float:
    """The root of (p + gap) * (1 - p - gap) = ratio * p * (1 - p) that lies between 0 and 1 - gap."""
    linear, constant = 1 - 2 * gap - ratio, gap * (1 - gap)
    root = sqrt(linear**2 - 4 * (ratio - 1) * constant)
    return 2 * constant / (root - linear) if linear <= 0 else (linear + root) / (2 * (1 - ratio))


# For each of these, the pairs (a, b) with curve(a) - curve(b) >= gap are a convex set.
FORMS = {
    "line": Form(np.asarray, np.asarray, lambda _: 1.0, -np.inf, np.inf, lambda ratio, gap: 0.0),
    "logistic": Form(expit, logit, lambda height: height * (1 - height), 0.0, 1.0, _logistic_touching),
    "exp": Form(np.exp, np.log, lambda height: height, 0.0, np.inf, lambda ratio, gap: gap / (ratio - 1)),
}


@dataclass(frozen=True, eq=False)
class Scorer:
    """The raw number is the lead of the classifier's score `label` over its other one.

    With more than two scores it is the log odds of `label` under a softmax.
    """

    classifier: Classifier
    label: int
    link: Callable[[Array], Array]  # It takes raw numbers in the precision of the classifier's sums.
    relative: float  # The library's score is within `absolute + relative * abs(score)` of the link's.
    absolute: float
    measure: str  # What the score is, in words.
    target: Any = None  # The class that it is a score of, if any.
    method: str = ""  # The model's own method that gives it.
    origin: tuple[Classifier, int] | None = None  # The classifier and the score that it was isolated from.

    def __reduce__(self) -> tuple[Any, ...]:
        """A link is a library's own function. Only a certificate needs it, and a pickled result cannot give one."""
        return type(None), ()

    @property
    def is_softmax(self) -> bool:
        return self.classifier.rule.count > 2

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float64) if self.is_softmax else self.classifier.start.dtype

    def raw(self, rows: Floats) -> Floats:
        rows = self.classifier.completed(rows)
        scores = self.classifier.scores(rows, self.classifier.grid.locate(rows))[0]
        rivals = np.delete(scores, self.label, axis=1)
        return scores[:, self.label] - (logsumexp(rivals, axis=1) if self.is_softmax else rivals[:, 0])

    def linked(self, raw: Any) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.link(np.ravel(raw).astype(self.dtype)), np.float64).reshape(np.shape(raw))

    def scores(self, rows: Floats) -> Floats:
        return self.linked(self.raw(rows))

    def error(self, score: Any) -> Any:
        return self.absolute + self.relative * np.minimum(abs(score), 1e300)

    def bounds(self, raw: Any, margin: float | Floats) -> tuple[Floats, Floats]:
        """The least and the most that the library's score can be, if its own raw number is within a margin."""
        low, high = self.linked(raw - margin), self.linked(raw + margin)
        ends = (0.0, 1.0) if self.measure == "probability" else (-np.inf, np.inf)
        return np.clip(low - self.error(low), *ends), np.clip(high + self.error(high), *ends)

    @cached_property
    def shape(self) -> Shape | None:
        """Importers give a link only as a function. It is recognised by two of its values, and confirmed on many."""
        dtype, (low, high) = self.dtype, self.linked(np.array([0.0, 1.0]))
        error = 64 * float(np.finfo(dtype).eps) * (1 if dtype == np.float32 else 1e3)
        for kind, form in FORMS.items():
            with np.errstate(all="ignore"):
                intercept, slope = float(form.inverse(low)), float(form.inverse(high) - form.inverse(low))
            if not 0 < slope < np.inf:
                continue
            reach = 1e9 if kind == "line" else 60 / slope
            raw = (reach * np.linspace(-1, 1, 401) ** 9 - intercept / slope).astype(dtype).astype(np.float64)
            for own in round(slope, 4), slope:
                exact = form.curve(own * raw + intercept)
                if (off := (abs(exact - self.linked(raw)) / np.maximum(abs(exact), 1.0)).max()) <= error:
                    return Shape(kind, own, intercept, 2 * float(off) + float(np.finfo(dtype).eps) * bool(off))
        return None


def isolated(classifier: Classifier, score: int) -> Classifier:
    """A classifier whose score 1 is this one of another's, and whose score 0 is zero."""
    start, rule = (
        np.array([0, classifier.start[score]], classifier.start.dtype),
        FirstMaximum(2, None, classifier.rule.margin),
    )
    if isinstance(classifier, Summed):
        alone = Summed.of(classifier.members, start, rule, (classifier.terms_of(score),), None)
        return replace(alone, definitions=classifier.definitions)
    if isinstance(classifier, Network):
        return replace(classifier, start=start, rule=rule, output=np.pad(classifier.output[[score]], ((1, 0), (0, 0))))
    trees, linear = classifier.trees, classifier.linear
    values = trees.addends(np.arange(len(trees.variable)), score)[:, None]
    trees = replace(trees, values=values, first_score=np.ones(len(trees), np.int64))
    if linear:
        offsets, slopes = (np.pad(table[:, [score]], ((0, 0), (1, 0))) for table in (linear.offsets, linear.slopes))
        linear = replace(linear, offsets=offsets, slopes=slopes)
    return replace(classifier, start=start, trees=trees, linear=linear, rule=rule)
