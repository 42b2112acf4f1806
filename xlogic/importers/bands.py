"""Scores with cut-offs: classes that are bands of one number, such as a regressor's prediction or a probability."""

from dataclasses import replace

import numpy as np

from xlogic.errors import ModelError, Unsupported
from xlogic.importers.nodes import Nodes
from xlogic.importers.spec import ModelSpec, Response, Score, Weights
from xlogic.importers.thresholds import FAR, cut_of
from xlogic.model.bands import Bands
from xlogic.model.decision import FirstMaximum, Intervals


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
    respond, error, absolute = spec.responses[method]
    spec = spec.on_one_score(spec, 1) if spec.on_one_score else spec
    return replace(spec, score=Score(lambda sums: respond(sums, 1), error, method, absolute))


def banded(spec: ModelSpec, bands: Bands, name: str) -> ModelSpec:
    """The classifier whose classes are bands of a spec's score. Each cut-off becomes the very float of the raw sum."""
    assert spec.score is not None
    link, error, method, absolute = spec.score
    with np.errstate(all="ignore"):
        lowest, highest = link(np.array([-FAR, FAR], spec.start.dtype))
    sign = -1 if lowest > highest else 1  # Negating every term negates the sum exactly, so the score then rises.
    response = Response(lambda sums, _: link(sign * sums), error, absolute)
    cuts: list[float] = []
    doubt, body = 0.0, spec.body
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
    elif isinstance(body, Nodes):  # An ensemble's terms are those of the last score already, and its link rises.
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
