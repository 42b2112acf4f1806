"""Ensembles of whole models: what each member gives, as curves of its scores, and the spec of their average or vote.

An ensemble's spec has `Members` for a body, and its scores are the totals. So thresholds, bands and calibrators treat
it like any other, and an average can be a member of another average.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from xlogic.arrays import Array, Floats, starts_of
from xlogic.errors import Unsupported
from xlogic.importers.estimators import read
from xlogic.importers.layers import Layers
from xlogic.importers.spec import Members, ModelSpec, Response, Weights
from xlogic.importers.thresholds import thresholded
from xlogic.importers.wrappers import unwrapped
from xlogic.model.curves import Curve, Line, Link, Logistic, Polyline
from xlogic.model.decision import FirstMaximum, PairwiseVotes
from xlogic.model.ensembles import Replay, Term, winning_coalitions

# A link's rounding, by the size of the floats that the library computes it in. A logistic function of a float32 is
# within two of its epsilons. In float64 the bound covers xlogic's own arithmetic too.
ROUNDING = {4: 2.0**-22, 8: 4e-15}
MOST_VOTES, MOST_COALITIONS = 20_000, 300  # The first counts partial votes. Each coalition is a search of its own.


class Outputs(NamedTuple):
    """What a method of a member gives. With two classes there is one column, which is about the second."""

    specs: tuple[ModelSpec, ...]
    columns: tuple[tuple[Term, ...], ...]  # Each column is the sum of its terms.
    replay: Replay | None  # It gives all the method's columns bit for bit, and so two for two probabilities.
    dtype: np.dtype

    def through(self, *links: Link) -> "Outputs":
        """Each term followed by links."""
        columns = (tuple(term._replace(curve=term.curve.then(*links)) for term in some) for some in self.columns)
        return self._replace(columns=tuple(columns))


def member_spec(model: Any, decides: bool = False) -> tuple[ModelSpec, str]:
    """A member's spec, with the steps before it, and its name. A threshold round it matters only if it `decides`."""
    steps, estimator, threshold = unwrapped(model)
    spec, name = read(estimator), type(estimator).__name__
    if spec.score or any(spec.limits):
        raise Unsupported(f"{name} is not supported as a member of an ensemble; leave it out, or use a classifier")
    if isinstance(spec.body, Layers):
        raise Unsupported(f"a network, such as {name}, is not supported as a member of an ensemble; pass it by itself")
    if decides and threshold:
        spec = thresholded(spec, threshold, threshold.method_of(estimator), name)
    return replace(spec, steps=(*steps, *spec.steps)), name


def prediction_of(model: Any, owner: str) -> Outputs:
    """What a member that is a regressor predicts, which must be a multiple of its sum."""
    steps, estimator, _ = unwrapped(model)
    spec, probes = read(estimator), np.array([1.0, -1e6, -0.3, 0.0, 7.0, 1e6])
    with np.errstate(all="ignore"):
        given = spec.score.link(probes) if spec.score else np.full(len(probes), np.nan)
    if (
        not np.allclose(given, given[0] * probes, rtol=1e-15, atol=0)
        or isinstance(spec.body, Members | Layers)
        or any(spec.limits)
    ):
        raise Unsupported(
            f"{owner} is not supported on this {type(estimator).__name__}; use trees or linear regressors that have no "
            "link function, such as those with squared error"
        )
    # A multiple of the member's own margin covers the rounding of the mean, so its sums must not pass for exact.
    rule = replace(spec.rule, margin=spec.rule.margin + float(np.finfo(np.float64).tiny))
    spec = replace(spec, steps=(*steps, *spec.steps), rule=rule)
    return Outputs((spec,), ((Term(0, 1, Curve((Line(float(given[0])),))),),), None, _type_of(spec))


def outputs_of(spec: ModelSpec, method: str, name: str, owner: str) -> Outputs:
    if method == spec.scores_method:
        return _scores_themselves(spec)
    if len(spec.labels) > 2:
        raise Unsupported(
            f"{owner} of {len(spec.labels)} classes is not supported on the {method} of {name}, in which each class "
            "depends on the scores of all; use trees or forests as its members, or pass one member by itself"
        )
    if method not in spec.responses:
        raise Unsupported(f"{owner} is not supported on the {method} of this {name}; {_instead(spec, name)}")
    (respond, *errors), whole = spec.responses[method], spec
    spec = replace(spec.on_one_score(spec, 1), steps=spec.steps) if spec.on_one_score else spec
    curve, dtype = spec.probability_curve, _type_of(spec, spec.responses[method])
    if curve is None or method != "predict_proba":
        curve = Curve((_link_like(spec, spec.responses[method], dtype, f"the {method} of {name}"),))
    if isinstance(whole.body, Members):
        return _flattened(whole, spec, curve, dtype, f"{owner} of several models is not supported on this {name}")

    def replay(scores: Sequence[Floats]) -> Array:
        own = scores[0][:, 1].astype(spec.start.dtype)
        return np.stack([respond(own, label) for label in ((0, 1) if method == "predict_proba" else (1,))], axis=1)

    return Outputs((spec,), ((Term(0, 1, curve),),), None if any(errors) else replay, dtype)


def _instead(spec: ModelSpec, name: str) -> str:
    if isinstance(spec.body, Members):
        return "use its members in its place"
    if "decision_function" in spec.responses:
        return f"use CalibratedClassifierCV({name}(...), ensemble=False) in its place"
    return "leave that member out"


def _scores_themselves(spec: ModelSpec) -> Outputs:
    count, divisor = len(spec.labels), getattr(spec.rule, "divisor", 1.0)
    curve = Curve((Line(1 / divisor, 0.0, ROUNDING[8]),))
    columns = tuple((Term(0, k, curve),) for k in range(count == 2, count))
    return Outputs((spec,), columns, lambda scores: scores[0] / divisor, _type_of(spec))


def _flattened(whole: ModelSpec, spec: ModelSpec, curve: Curve, dtype: np.dtype, refusal: str) -> Outputs:
    """An ensemble whose output is straight in its total gives its own terms."""
    if not (line := curve.line):
        raise Unsupported(f"{refusal}, whose output is a curve of its own members' curves; use those in its place")
    assert isinstance(spec.body, Members) and isinstance(whole.body, Members)
    (terms,), specs = spec.body.terms, tuple(spec.branches)
    rest = Line(
        1.0, line.intercept + line.slope * float(spec.start[1]), line.error + abs(line.slope) * spec.rule.margin
    )
    first, *others = (term._replace(curve=term.curve.then(Line(line.slope))) for term in terms)
    return Outputs(specs, ((first._replace(curve=first.curve.then(rest)), *others),), whole.body.replay, dtype)


def _type_of(spec: ModelSpec, response: Response | None = None) -> np.dtype:
    """The coarsest type that the library may give."""
    if isinstance(spec.body, Weights) and spec.body.matrix.dtype == np.float32:
        return np.dtype(np.float32)
    return spec.start.dtype if response is None else response.of(spec.start[1:], 1).dtype


def _link_like(spec: ModelSpec, response: Response, dtype: np.dtype, what: str) -> Link:
    """Importers give a response only as a function. It is recognised by two of its values, and confirmed on many."""

    def respond(scores: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(response.of(scores.astype(spec.start.dtype), 1), np.float64)

    error = ROUNDING[dtype.itemsize] + response.error + response.absolute
    at_zero, at_one = respond(np.array([0.0, 1.0])).tolist()
    steepness = float(logit(at_one) - logit(at_zero))
    links: list[Link] = [
        Line(at_one - at_zero, at_zero, error),
        Polyline(np.array([-1.0, 1]), np.array([0.0, 1]), error),
    ]
    if 0 < abs(steepness) < np.inf:
        links += [Logistic(slope, float(logit(at_zero)), error) for slope in (round(steepness, 4), steepness)]
    for link in links:
        reach = 50 / abs(link.slope or 1.0)
        scores = (reach * np.linspace(-1, 1, 401) ** 3).astype(spec.start.dtype).astype(np.float64)
        if np.allclose(link.of(scores), respond(scores), rtol=1e-15, atol=error):
            return link
    raise Unsupported(f"{what} is neither straight nor logistic in its score, so it cannot be averaged; leave it out")


def added(parts: Sequence[Outputs], combine: Callable[[list[Array]], Array] | None) -> Members:
    """The column by column sum of members' outputs. `combine` makes that of the replayed ones, as the library does."""
    firsts = starts_of([len(part.specs) for part in parts]).tolist()
    terms = tuple(
        tuple(term._replace(member=first + term.member) for some, first in zip(own, firsts) for term in some)  # noqa: B905
        for own in zip(*(part.columns for part in parts), strict=True)
    )
    specs, replays = (
        tuple(spec for part in parts for spec in part.specs),
        [part.replay for part in parts if part.replay],
    )
    if combine is None or len(replays) < len(parts) or not all(spec.repeatable for spec in specs):
        return Members(specs, terms)
    return Members(
        specs, terms, lambda scores: combine([own(scores[firsts[k] : firsts[k + 1]]) for k, own in enumerate(replays)])
    )


def averaged(
    parts: Sequence[Outputs],
    weights: Floats,
    labels: Array,
    mean: Callable[[list[Array]], Array] | None,
    dtype: Any = np.float64,
) -> ModelSpec:
    """The classifier that gives the first class whose weighted mean probability, taken in `dtype`, is highest.

    No weight is negative.
    """
    body = added([part.through(Line(w / weights.sum())) for part, w in zip(parts, weights.tolist(), strict=True)], mean)
    # A member's two probabilities add up to 1 only to within a quarter of its epsilon, or a forest's margin.
    uneven = max(ROUNDING[part.dtype.itemsize] / 8 for part in parts)
    margin = ROUNDING[np.dtype(dtype).itemsize] * (len(parts) + 2) + uneven
    common: dict[str, Any] = {"width": parts[0].specs[0].width, "rule": FirstMaximum(len(labels), margin=margin)}
    if len(labels) > 2:
        return ModelSpec(body, np.zeros(len(labels), dtype), labels=labels, **common)

    def on_one_score(spec: ModelSpec, label: int) -> ModelSpec:
        """Score 1 is the second class's probability, or minus the first's."""
        replay = (both := body.replay) and (lambda scores: both(scores)[:, [label]] * (1 if label else -1))
        return replace(spec, body=replace(body, replay=replay), start=np.array([0, label - 1], dtype))

    responses = {"predict_proba": Response(lambda scores, label: scores if label else -scores)}
    return ModelSpec(
        body, np.array([0.5, 0], dtype), labels=labels, responses=responses, on_one_score=on_one_score, **common
    )


def voted(members: Sequence[tuple[ModelSpec, str]], weights: Floats, labels: Array, owner: str) -> ModelSpec:
    """The classifier that gives the first class with the most weight. Each member's classes go by their places."""
    for spec, name in members:
        if isinstance(spec.body, Members) or isinstance(spec.rule, PairwiseVotes):
            raise Unsupported(
                f"a hard vote in {owner} is not supported on this {name}, which itself votes or averages; "
                "use single models as members, and give CalibratedClassifierCV ensemble=False"
            )
    count = len(labels)
    if (count + 1) ** len(members) > MOST_VOTES or sum(map(len, winning_coalitions(weights, count))) > MOST_COALITIONS:
        raise Unsupported(
            f"a hard vote of {len(members)} members on {count} classes can fall in too many ways; use fewer members"
        )
    specs = tuple(spec for spec, _ in members)
    return ModelSpec(Members(specs, weights=weights), np.zeros(count), FirstMaximum(count), labels, specs[0].width)
