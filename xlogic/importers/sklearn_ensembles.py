"""scikit-learn's ensembles of whole models: calibration, voting, stacking, and bagging of anything but trees."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from importlib.metadata import version
from typing import Any

import numpy as np
from scipy.special import logit

from xlogic.arrays import Array, Floats
from xlogic.errors import Unsupported
from xlogic.importers.columns import Columns
from xlogic.importers.estimators import read
from xlogic.importers.floats import Function
from xlogic.importers.members import ROUNDING, Outputs, added, averaged, member_spec, outputs_of, prediction_of, voted
from xlogic.importers.nodes import require_sound
from xlogic.importers.registry import register_model, register_step
from xlogic.importers.spec import (
    Members,
    ModelSpec,
    Score,
    Weights,
    library_name,
    probability,
    regressor,
    several_targets,
)
from xlogic.importers.storage import as_array
from xlogic.importers.thresholds import Threshold, thresholded
from xlogic.importers.wrappers import unwrapped
from xlogic.model.curves import Curve, Line, Link, Logistic, Logit, Polyline
from xlogic.model.decision import FirstMaximum
from xlogic.model.ensembles import Term

ABOVE_HALF = Threshold(float(np.nextafter(0.5, 1)))  # In float64, p > 1 - p exactly where p > 0.5.
LOGIT_SIZE = (
    16  # A clipped logit reaches 16 in float32, and rounds in proportion. In float64, ROUNDING has more to spare.
)


def _member(model: Any, owner: Any, decides: bool = False) -> tuple[ModelSpec, str]:
    spec, name = member_spec(model, decides)
    if len(spec.labels) != len(owner.classes_):
        raise Unsupported(
            f"a {name} in this {type(owner).__name__} has seen only {len(spec.labels)} of its {len(owner.classes_)} "
            "classes; fit it again so that every member gets rows of each"
        )
    return spec, name


def _outputs(model: Any, method: str, owner: Any) -> Outputs:
    spec, name = _member(model, owner)
    return outputs_of(spec, method, name, type(owner).__name__)


def _mean(probabilities: list[Array]) -> Array:
    return reduce(np.add, probabilities, np.zeros(probabilities[0].shape)) / len(probabilities)


@register_model("sklearn.CalibratedClassifierCV")
def read_calibrated(model: Any) -> ModelSpec:
    folds, labels = model.calibrated_classifiers_, model.classes_
    if folds[0].method not in ("sigmoid", "isotonic"):
        raise Unsupported(f"CalibratedClassifierCV with method={folds[0].method!r} is not supported; use 'sigmoid'")
    if len(folds) > 1 and len(labels) > 2:
        raise Unsupported(
            f"CalibratedClassifierCV of {len(labels)} classes is not supported as an average of several models, each "
            "of which divides by its own total; fit it with ensemble=False, or on a FrozenEstimator"
        )
    if len(folds) == 1 and len(labels) == 2 and (spec := _with_moved_cut(folds[0], model)):
        return spec
    return averaged([_calibrated(fold, model) for fold in folds], np.ones(len(folds)), labels, _mean)


def _prefers_probabilities() -> bool:
    """From 1.10 on, scikit-learn calibrates a member's probabilities if it has any. A sigmoid gets their logits."""
    return tuple(map(int, version("scikit-learn").split(".")[:2])) >= (1, 10)


def _method_of(fold: Any) -> str:
    methods = ("predict_proba", "decision_function")[:: 1 if _prefers_probabilities() else -1]
    return next(method for method in methods if hasattr(fold.estimator, method))


def _calibration(fold: Any, calibrator: Any, given: np.dtype) -> tuple[Function, tuple[Link, ...]]:
    """What a calibrator makes of a member's response of this type: in the library's own arithmetic, and as links."""
    link = _link_of(calibrator, given)
    if not (_prefers_probabilities() and fold.method == "sigmoid" and _method_of(fold) == "predict_proba"):
        return calibrator.predict, (link,)
    least = np.finfo(given).eps
    logits = Logit(float(least), float(1 - least), LOGIT_SIZE * ROUNDING[given.itemsize])
    return lambda responses: calibrator.predict(logit(np.clip(responses, least, 1 - least))), (logits, link)


def _link_of(calibrator: Any, given: np.dtype) -> Link:
    """The error of a sigmoid grows with the terms that cancel in its argument."""
    rounding = ROUNDING[calibrator.predict(np.zeros(1, given)).dtype.itemsize]
    if hasattr(calibrator, "a_"):
        slope, intercept = -float(calibrator.a_), -float(calibrator.b_)
        require_sound(np.isfinite([slope, intercept]).all(), "a calibrator is not finite")
        return Logistic(slope, intercept, rounding * (1 + abs(intercept) / 2))
    xs, ys = calibrator.X_thresholds_.astype(np.float64), calibrator.y_thresholds_.astype(np.float64)
    is_sound = calibrator.out_of_bounds == "clip" and (np.diff(xs) > 0).all() and (np.diff(ys) >= 0).all()
    require_sound(is_sound and np.isfinite([xs, ys]).all(), "an isotonic calibrator does not rise")
    return Polyline(xs, ys, 2 * rounding)


def _with_moved_cut(fold: Any, model: Any) -> ModelSpec | None:
    """One rising curve of one score only moves its cut. None if that cut cannot be found to the last bit."""
    (spec, name), method, (calibrator,) = _member(fold.estimator, model), _method_of(fold), fold.calibrators
    if method not in spec.responses or spec.responses[method].error or spec.responses[method].absolute:
        return None
    respond = spec.responses[method].of
    base = replace(spec.on_one_score(spec, 1), steps=spec.steps) if spec.on_one_score else spec
    calibrate, links = _calibration(fold, calibrator, respond(base.start[1:], 1).dtype)
    if links[-1].slope < 0:
        return None
    calibrated = probability(lambda scores: calibrate(respond(scores, 1)).astype(np.float64))
    curve = Curve(links)  # Of an ensemble's total, it only needs to be known that this is not straight.
    if not isinstance(base.body, Members):
        ((term,),) = outputs_of(replace(base, on_one_score=None, scores_method=""), method, name, "").columns
        curve = term.curve.then(*links)
    base = replace(base, on_one_score=None, scores_method="", points=None, native=None)  # Those are the member's.
    base = replace(base, labels=model.classes_, responses={"predict_proba": calibrated}, probability_curve=curve)
    # If no score reaches one half, the cut spec forgets its terms, which a lower threshold will need.
    return replace(thresholded(base, ABOVE_HALF, "predict_proba", name), on_one_score=lambda spec, label: base)


def _calibrated(fold: Any, model: Any) -> Outputs:
    """With several classes the library then divides by their total, which does not change their order."""
    given = _outputs(fold.estimator, _method_of(fold), model)
    if any(len(terms) > 1 for terms in given.columns):
        raise Unsupported(
            "this CalibratedClassifierCV is not supported, since it averages curves of models that are themselves "
            "averages; fit it with ensemble=False, or on a FrozenEstimator"
        )
    calibrators, chains = zip(*(_calibration(fold, one, given.dtype) for one in fold.calibrators), strict=True)
    pairs = zip(given.columns, chains, strict=True)
    columns = tuple((term._replace(curve=term.curve.then(*links)),) for (term,), links in pairs)
    replay = (inner := given.replay) and (lambda scores: _probabilities(calibrators, inner(scores)))
    return Outputs(given.specs, columns, replay, np.dtype(np.float64))


def _probabilities(calibrators: Sequence[Function], responses: Array) -> Floats:
    pairs = zip(calibrators, responses.T[-len(calibrators) :], strict=True)
    own = np.stack([calibrate(column) for calibrate, column in pairs], axis=1).astype(np.float64)
    if len(calibrators) == 1:
        own = np.hstack([1.0 - own, own])
    else:
        total = own.sum(axis=1, keepdims=True)
        own = np.divide(own, total, out=np.full_like(own, 1 / len(calibrators)), where=total != 0)
    return np.minimum(own, 1.0)


@register_model("sklearn.VotingClassifier")
def read_voting(model: Any) -> ModelSpec:
    members, given = model.estimators_, model._weights_not_none
    weights = np.ones(len(members)) if given is None else np.asarray(given, np.float64)
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.sum() > 0):
        raise Unsupported(f"VotingClassifier with weights={given} is not supported; give weights of at least 0")
    if model.voting == "soft":
        parts = [_outputs(member, "predict_proba", model) for member in members]
        mean = partial(np.average, axis=0, weights=given)
        dtype = mean(np.asarray([np.zeros(1, part.dtype) for part in parts])).dtype
        return averaged(parts, weights, model.classes_, mean, dtype)
    specs = [_member(member, model, decides=True) for member in members]
    for spec, name in specs:
        if spec.labels.tolist() != list(range(len(model.classes_))):
            raise Unsupported(f"the classes of a {name} in this hard vote are not 0, 1, ...; fit it on those")
    return voted(specs, weights, model.classes_, "VotingClassifier")


@register_model("sklearn.StackingClassifier")
def read_stacking(model: Any) -> ModelSpec:
    if isinstance(model._label_encoder, list):
        raise several_targets(model)
    final, name = member_spec(model.final_estimator_)
    is_plain = (
        isinstance(final.rule, FirstMaximum) and final.prepare is list and not (final.steps or final.on_one_score)
    )
    if not (isinstance(final.body, Weights) and is_plain and final.body.sizes is None):
        raise Unsupported(
            f"StackingClassifier is not supported with this final {name}, or with steps before it; "
            "use a linear final_estimator such as the default, LogisticRegression"
        )
    if unwrapped(model.final_estimator_)[2]:
        raise Unsupported("a threshold on a final_estimator is not supported; put it round the StackingClassifier")
    kept = [(member, method) for member, method in zip(model.estimators_, model.stack_method_) if member != "drop"]  # noqa: B905
    parts = [_outputs(member, method, model) for member, method in kept]
    matrix = final.body.matrix[len(model.classes_) == 2 :]
    blocks = np.split(matrix.astype(np.float64), np.cumsum([len(part.columns) for part in parts]), axis=1)
    weighted = [_weighted(part, block) for part, block in zip(parts, blocks, strict=False)]
    if model.passthrough:
        weighted.append(_passed_through(model, matrix[:, matrix.shape[1] - blocks[-1].shape[1] :]))
    # Probabilities are at most 1. What a member's score adds to the rounding is within that member's own margin.
    size = float(abs(matrix[:, : matrix.shape[1] - blocks[-1].shape[1]]).sum(axis=1).max() + abs(final.start).max())
    margin = final.rule.margin + (matrix.shape[1] + 2) * float(np.finfo(matrix.dtype).eps) * 2 * size
    rule, body = FirstMaximum(len(model.classes_), margin=margin), added(weighted, None)
    width = body.specs[0].width
    return replace(final, body=body, rule=rule, labels=model.classes_, width=width, names=None, scores_method="")


@register_model("sklearn.VotingRegressor")
def read_voting_regressor(model: Any) -> ModelSpec:
    given = model._weights_not_none
    weights = np.ones(len(model.estimators_)) if given is None else np.asarray(given, np.float64)
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.sum() > 0):
        raise Unsupported(f"VotingRegressor with weights={given} is not supported; give weights of at least 0")
    return _mixed(model, weights / weights.sum(), 0.0, Score())


@register_model("sklearn.StackingRegressor")
def read_stacking_regressor(model: Any) -> ModelSpec:
    final = read(model.final_estimator_) if library_name(model.final_estimator_, "sklearn") else None
    if not (final and final.score and isinstance(final.body, Weights) and not final.steps):
        raise Unsupported(
            f"StackingRegressor is not supported with this final {type(model.final_estimator_).__name__}; "
            "use a linear final_estimator such as the default, RidgeCV"
        )
    return _mixed(model, final.body.matrix[1], float(final.start[1]), final.score)


def _mixed(model: Any, weights: Array, constant: float, score: Score) -> ModelSpec:
    """A weighted sum of regressors, plus a constant. Any further weights are on the columns themselves."""
    owner, members = type(model).__name__, [member for member in model.estimators_ if member != "drop"]
    parts = [prediction_of(one, owner).through(Line(w)) for one, w in zip(members, weights.tolist(), strict=False)]
    if len(weights) > len(members):
        parts.append(_passed_through(model, weights[None, len(members) :]))
    margin = (len(weights) + 2) * float(np.finfo(weights.dtype).eps) * abs(constant)
    # If every member predicts in float32, so may the mix, and a cut-off is then rounded too.
    is_single = all(part.dtype == np.float32 for part in parts)
    score = score._replace(error=score.error + is_single * ROUNDING[4])
    body = added(parts, None)
    mix = regressor(body, constant, score, width=body.specs[0].width)
    return replace(mix, rule=FirstMaximum(2, margin=margin))


def _weighted(part: Outputs, weights: Floats) -> Outputs:
    """A column for each row of weights."""

    def times(terms: Sequence[Term], weight: float) -> list[Term]:
        return [term._replace(curve=term.curve.then(Line(weight))) for term in terms]

    rows = (
        [t for terms, w in zip(part.columns, row, strict=True) for t in times(terms, w)] for row in weights.tolist()
    )
    return part._replace(columns=tuple(map(tuple, rows)))


def _passed_through(model: Any, matrix: Array) -> Outputs:
    """The final estimator's weights on the columns themselves, as one more member."""
    body, count = Weights(np.vstack([np.zeros_like(matrix[:1]), matrix])), len(matrix) + 1
    steps = (Drawn(model, range(matrix.shape[1])),)
    spec = ModelSpec(body, np.zeros(count), FirstMaximum(count), np.arange(count), matrix.shape[1], steps=steps)
    return Outputs((spec,), tuple((Term(0, k, Curve()),) for k in range(1, count)), None, matrix.dtype)


class Drawn:
    """The step by which an ensemble makes an array of its rows, and takes the columns at some places."""

    def __init__(self, model: Any, places: Iterable[int]) -> None:
        self.places, self.n_features_in_ = [int(place) for place in places], model.n_features_in_
        self.feature_names_in_ = getattr(model, "feature_names_in_", None)


@register_step(Drawn, mixes=True)
def _drawn(step: Drawn, columns: Columns) -> Columns:
    columns = as_array(columns)
    return [columns[place] for place in step.places]


def read_bagged_models(model: Any) -> ModelSpec:
    """A BaggingClassifier of any members that give probabilities."""
    parts = []
    for member, places in zip(model.estimators_, model.estimators_features_, strict=True):
        require_sound(0 <= min(places) <= max(places) < model.n_features_in_, "a member draws a column that is absent")
        part, step = _outputs(member, "predict_proba", model), Drawn(model, places)
        parts.append(part._replace(specs=tuple(replace(spec, steps=(step, *spec.steps)) for spec in part.specs)))
    return averaged(parts, np.ones(len(parts)), model.classes_, _mean if model.n_jobs in (None, 1) else None)
