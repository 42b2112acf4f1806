"""scikit-learn's boosters: leaves added in float64, in tree order."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from xlogic.arrays import Array, Floats, Ints
from xlogic.errors import Unsupported
from xlogic.importers.columns import Columns
from xlogic.importers.nodes import Nodes, bits_of, sending
from xlogic.importers.registry import register_model
from xlogic.importers.sklearn_linear import score_of
from xlogic.importers.sklearn_trees import as_read_by_trees, nodes_of, plain_members
from xlogic.importers.spec import ModelSpec, Response, decision, library_name, regressor
from xlogic.importers.steps.discrete import encoded
from xlogic.importers.storage import as_array
from xlogic.importers.thresholds import deciding_by
from xlogic.model.decision import FirstMaximum


def _scores_fed(rounds: int, per_round: int) -> Ints:
    return np.tile(np.arange(per_round), rounds) + (per_round == 1)


def _gradient(model: Any, nodes: Nodes, start: Floats) -> ModelSpec:
    if is_regressor(model):
        return regressor(nodes, start, score_of(model._loss))
    if len(start) > 1:
        return ModelSpec(nodes, start, FirstMaximum(len(start)), model.classes_, scores_method="decision_function")
    responses = {
        "predict_proba": Response(lambda scores, label: model._loss.predict_proba(scores)[:, label]),
        "decision_function": decision(),
    }
    return ModelSpec(nodes, np.append(0.0, start), FirstMaximum(2), model.classes_, responses=responses)


@register_model("sklearn.GradientBoostingClassifier", "sklearn.GradientBoostingRegressor")
def read_gradient_boosting(model: Any) -> ModelSpec:
    first = model.init_
    is_dummy = library_name(first, "sklearn") in ("DummyClassifier", "DummyRegressor")
    if not (isinstance(first, str) or (is_dummy and first.strategy != "stratified")):
        raise Unsupported(f"{type(model).__name__} with init={type(first).__name__} is not supported; leave init unset")
    members = model.estimators_.ravel()
    values = [model.learning_rate * member.tree_.value[:, 0] for member in members]
    nodes = nodes_of(members, values, _scores_fed(*model.estimators_.shape))
    spec = replace(
        _gradient(model, nodes, model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]),
        takes_missing=model.__sklearn_tags__().input_tags.allow_nan,
        prepare=as_read_by_trees,
    )
    return deciding_by(spec, lambda scores: scores >= 0) if spec.responses else spec


@register_model("sklearn.HistGradientBoostingClassifier", "sklearn.HistGradientBoostingRegressor")
def read_histogram_boosting(model: Any) -> ModelSpec:
    trees = [tree for stage in model._predictors for tree in stage]
    fields = np.concatenate([tree.nodes for tree in trees])
    is_leaf = fields["is_leaf"] != 0
    owners = np.repeat(trees, [len(tree.nodes) for tree in trees])
    sets = {
        node: sending(bits_of(owners[node].raw_left_cat_bitsets[fields["bitset_idx"][node]]), left=True)
        for node in np.flatnonzero((fields["is_categorical"] != 0) & ~is_leaf).tolist()
    }
    nodes = Nodes.of(
        [len(tree.nodes) for tree in trees],
        np.where(is_leaf, -1, fields["left"].astype(np.int64)),
        fields["right"].astype(np.int64),
        fields["feature_idx"],
        fields["num_threshold"],
        fields["missing_go_to_left"],
        fields["value"],
        _scores_fed(len(model._predictors), model.n_trees_per_iteration_),
        sets,
    )

    def categories_first(columns: Columns) -> Columns:
        if model._preprocessor is None:
            return columns
        chosen, others = ([columns[j] for j in np.flatnonzero(model.is_categorical_ == k)] for k in (1, 0))
        return encoded(model._preprocessor.named_transformers_["encoder"], chosen) + others

    spec = _gradient(model, nodes, model._baseline_prediction.ravel())
    return replace(spec, takes_missing=True, takes_infinite=True, prepare=categories_first)


@register_model("sklearn.AdaBoostClassifier")
def read_adaboost(model: Any) -> ModelSpec:
    members, classes, total = plain_members(model), len(model.classes_), model.estimator_weights_.sum()

    def votes(member: Any, weight: float) -> Array:
        chosen = member.classes_[member.tree_.value[:, 0].argmax(axis=1)]
        shares = np.where(chosen[:, None] == model.classes_, weight, -1 / max(classes - 1, 1) * weight)
        return shares[:, 1:] if classes == 2 else shares  # Of two scores, one is exactly minus the other.

    def of_score(scores: Array) -> Array:
        return 2 * (scores / total)

    def probabilities(scores: Array, label: int) -> Array:
        return model._compute_proba_from_decision(of_score(scores), 2)[:, label]

    values = list(map(votes, members, model.estimator_weights_))
    return ModelSpec(
        nodes_of(members, values, [int(classes == 2)] * len(members)),
        np.zeros(classes),
        FirstMaximum(2) if classes == 2 else FirstMaximum(classes, margin=total * 1e-15, divisor=total),
        model.classes_,
        prepare=lambda columns: as_read_by_trees(as_array(columns)),
        # Its softmax is not quite monotone in the last bits.
        responses={"predict_proba": Response(probabilities, 1e-14), "decision_function": decision(of_score)},
    )
