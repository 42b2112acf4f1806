"""Scores with cut-offs: classes that are bands of one number, such as a regressor's prediction or a probability."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from math import inf, isfinite
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array
from xlogic.errors import ModelError, Unsupported
from xlogic.importers.spec import ModelSpec, Response, Score, Weights
from xlogic.importers.thresholds import FAR, cut_of
from xlogic.model.decision import FirstMaximum, Intervals
from xlogic.model.features import plain

EXAMPLE = "{'decline': None, 'refer': 580, 'accept': 660}"


class Bands(NamedTuple):
    """Classes in rising order of score, and the least score of each but the first."""

    labels: tuple[Any, ...]
    least: tuple[float, ...]

    @classmethod
    def of(cls, given: Any) -> "Bands":
        """From a mapping of each band to its least score, in any order. The lowest band has None."""
        if not isinstance(given, Mapping) or len(given) < 2:
            raise ModelError(f"bands is {given!r}; give two or more, each with its least score, as in {EXAMPLE}")
        least = {plain(label): -inf if value is None else value for label, value in given.items()}
        for label, value in least.items():
            if not (isinstance(label, str) or (isinstance(label, Real) and isfinite(label))):
                raise ModelError(f"a band is named {label!r}; name each with text or a number")
            if isinstance(value, bool) or not isinstance(value, Real) or not value < inf:
                raise ModelError(f"the band {label!r} starts at {value!r}; give its least score as a finite number")
        labels = sorted(least, key=least.__getitem__)
        if least[labels[0]] != -inf:
            raise ModelError(f"no band takes a score below {least[labels[0]]}; give the lowest None, as in {EXAMPLE}")
        for lower, upper in pairwise(labels):
            if least[lower] == least[upper]:
                raise ModelError(f"the bands {lower!r} and {upper!r} start at the same score; give each its own")
        return cls(tuple(labels), tuple(float(least[label]) for label in labels[1:]))

    def as_dict(self) -> dict[Any, float | None]:
        return dict(zip(self.labels, (None, *self.least), strict=True))

    @property
    def classes(self) -> Array:
        return np.array(self.labels, None if len(set(map(type, self.labels))) == 1 else object)

    def classify(self, scores: Array) -> Array:
        """Each score's band. As in `scores >= least`, float32 scores are compared in float32."""
        return self.classes[np.sum([scores >= least for least in self.least], axis=0)]

    def __str__(self) -> str:
        upper = (f"{label!r} from {least!r}" for label, least in zip(self.labels[1:], self.least, strict=True))
        return ", ".join([f"{self.labels[0]!r} below {self.least[0]!r}", *upper])


def scoring(spec: ModelSpec, method: str, name: str) -> ModelSpec:
    """The model as one sum with a `score`. For a classifier that is its points, or else the response of `method`."""
    if spec.score:
        return spec
    if spec.points:
        return spec.points
    if len(spec.labels) != 2:
        raise ModelError(f"bands need a single score, but this {name} has {len(spec.labels)} classes; leave them out")
    if method not in spec.responses:
        raise Unsupported(f"bands of the {method} of this {name} are not supported; leave them out")
    respond, error = spec.responses[method]
    spec = spec.on_one_score(spec, 1) if spec.on_one_score else spec
    return replace(spec, score=Score(lambda sums: respond(sums, 1), error, method))


def banded(spec: ModelSpec, bands: Bands, name: str) -> ModelSpec:
    """The classifier whose classes are bands of a spec's score. Each cut-off becomes the very float of the raw sum."""
    assert spec.score is not None
    link, error, method = spec.score
    with np.errstate(all="ignore"):
        lowest, highest = link(np.array([-FAR, FAR], spec.start.dtype))
    sign = -1 if lowest > highest else 1  # Negating every term negates the sum exactly, so the score then rises.
    response, cuts, doubt, body = Response(lambda sums, _: link(sign * sums), error), [], 0.0, spec.body
    for least in bands.least:
        if method == "predict_proba" and not 0 <= least <= 1:
            raise ModelError(f"the cut-off {least:g} is not a probability; give numbers from 0 to 1 for this {name}")
        cut, near, body_there = cut_of(spec, response, least, 1, method, name)
        if np.isinf(cut):
            low, high = sorted((lowest, highest))
            limit = f"above {high:g}" if cut > 0 else f"below {low:g}"
            raise ModelError(f"the cut-off {least:g} divides nothing, as the {method} of this {name} is never {limit}")
        cuts, doubt, body = [*cuts, cut], max(doubt, near), body_there  # The last one has the widest rounding.
    added = len(cuts) - 1
    if isinstance(body, Weights):
        body = replace(body, matrix=np.pad(sign * body.matrix, ((added, 0), (0, 0))))
    else:
        body = replace(body, values=sign * body.values, first_score=body.first_score + added)
    margin = spec.rule.margin + doubt
    return replace(
        spec,
        body=body,
        start=np.array([*cuts, sign * spec.start[1]], spec.start.dtype),
        rule=Intervals(len(bands.labels), margin) if added else FirstMaximum(2, margin=margin),
        labels=bands.classes,
        repeatable=spec.repeatable and not doubt,
    )
