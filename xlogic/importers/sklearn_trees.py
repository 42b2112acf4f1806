"""scikit-learn's trees, and their averages: float32 inputs, and leaf fractions added in float64."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from xlogic.arrays import Array, Floats, owners_of
from xlogic.errors import Unsupported
from xlogic.importers.columns import Columns
from xlogic.importers.floats import at_most
from xlogic.importers.nodes import Nodes, bits_of, require_sound, sending
from xlogic.importers.registry import register_model
from xlogic.importers.sklearn_ensembles import read_bagged_models
from xlogic.importers.spec import ModelSpec, Response, Score, library_name, regressor, several_targets
from xlogic.importers.steps.discrete import encoded
from xlogic.importers.storage import as_array, cast_by_sklearn
from xlogic.importers.wrappers import unwrapped
from xlogic.model.decision import FirstMaximum
from xlogic.model.trees import LEAF

TREES = ("DecisionTreeClassifier", "ExtraTreeClassifier", "DecisionTreeRegressor", "ExtraTreeRegressor")
FORESTS = ("RandomForestClassifier", "ExtraTreesClassifier", "RandomForestRegressor", "ExtraTreesRegressor")
NUMERIC, BITSET, HASHED = range(3)  # The kinds of split, from scikit-learn 1.10.


def nodes_of(members: Sequence[Any], values: Sequence[Array], first_score: Any, levels: Any = None) -> Nodes:
    """`levels` has the number of levels of each column, if some are categories."""
    trees = [member.tree_ for member in members]
    require_sound(all(0 < tree.node_count <= tree.capacity for tree in trees), "a tree miscounts its nodes")
    fields = np.concatenate([tree.__getstate__()["nodes"] for tree in trees])
    left, right, column = fields["left_child"], fields["right_child"], fields["feature"]
    kinds = fields["split_kind"] if "split_kind" in (fields.dtype.names or ()) else np.zeros(len(left))
    sets = {
        node: _sent_left(kinds[node], fields["left_cat_bitset"][node], levels[column[node]])
        for node in np.flatnonzero((kinds != NUMERIC) & (left != -1)).tolist()
    }
    sizes, thresholds = [tree.node_count for tree in trees], at_most(fields["threshold"], np.float32)
    missing_left, leaves = fields["missing_go_to_left"], np.concatenate(values)
    return Nodes.of(sizes, left, right, column, thresholds, missing_left, leaves, first_score, sets)


def _sent_left(kind: int, words: Array, levels: int) -> Floats:
    require_sound(kind in (BITSET, HASHED), f"a node is of the unknown kind {kind}")
    if kind == BITSET:
        return sending(bits_of(words), left=True)
    mixed = np.arange(levels, dtype=np.uint32) ^ np.uint32(words[0])
    for shift, factor in (16, 0x7FEB352D), (15, 0x846CA68B), (16, 1):
        mixed = (mixed ^ (mixed >> shift)) * np.uint32(factor)
    return sending(np.flatnonzero(mixed & 1), left=True)


def plain_members(model: Any) -> list[Any]:
    """The trees of an ensemble that could hold other estimators."""
    # imbalanced-learn puts each tree at the end of a Pipeline, after a sampler that does nothing to predictions.
    opened = zip(model.estimators_, map(unwrapped, model.estimators_), strict=True)
    members = [member if steps or threshold else inner for member, (steps, inner, threshold) in opened]
    for member in members:
        if library_name(member, "sklearn") not in TREES:
            raise Unsupported(f"{type(model).__name__} of {type(member).__name__} is not supported; use decision trees")
        if getattr(member, "is_categorical_", None) is not None:
            raise Unsupported(
                f"{type(model).__name__} of trees with categorical_features is not supported; "
                "encode those columns before it, or use a forest"
            )
    return members


def as_read_by_trees(columns: Columns) -> Columns:
    """A sparse matrix may not hold NaN."""
    return cast_by_sklearn([column.checked(False) if column.zeros else column for column in columns])


def _average(model: Any, members: list[Any], nodes: Nodes, prepare: Any = as_read_by_trees) -> ModelSpec:
    count = len(members)
    common: dict[str, Any] = {
        "takes_missing": members[0]._support_missing_values(np.zeros((1, 1))),
        "repeatable": count < 3 or model.n_jobs in (None, 1),  # Threads add their trees in another order.
        "prepare": prepare,
    }
    if is_regressor(model):
        body = replace(nodes, first_score=nodes.first_score + 1)
        return regressor(body, 0.0, Score(lambda sums: sums / count), **common)
    classes = len(model.classes_)

    def on_one_score(spec: ModelSpec, label: int) -> ModelSpec:
        values = nodes.values[:, label : label + 1] * (1 if label else -1)
        body = replace(nodes, values=values, first_score=nodes.first_score + 1)
        return replace(spec, body=body, rule=FirstMaximum(2))

    return ModelSpec(
        nodes,
        np.zeros(classes),
        FirstMaximum(classes, margin=count * 1e-15, divisor=count),
        model.classes_,
        responses={"predict_proba": Response(lambda scores, label: (scores if label else -scores) / count)},
        on_one_score=on_one_score,
        scores_method="predict_proba",
        **common,
    )


@register_model(*(f"sklearn.{name}" for name in (*TREES, *FORESTS)))
def read_forest(model: Any) -> ModelSpec:
    if model.n_outputs_ != 1:
        raise several_targets(model)
    members = getattr(model, "estimators_", [model])
    values = [member.tree_.value[:, 0] for member in members]
    if getattr(model, "is_categorical_", None) is None:
        return _average(model, members, nodes_of(members, values, [0] * len(members)))
    encoder, places = model._categorical_encoder, np.flatnonzero(model.is_categorical_).tolist()
    levels = dict(zip(places, map(len, encoder.categories_), strict=True))

    def prepare(columns: Columns) -> Columns:
        others = [j for j in range(len(columns)) if j not in levels]
        made = encoded(encoder, [columns[j] for j in places]) + cast_by_sklearn([columns[j] for j in others])
        return [made[j] for j in np.argsort(places + others)]

    return _average(model, members, nodes_of(members, values, [0] * len(members), levels), prepare)


@register_model("sklearn.BaggingClassifier", "sklearn.BaggingRegressor")
def read_bagging(model: Any) -> ModelSpec:
    inner = [unwrapped(member) for member in model.estimators_]
    if not is_regressor(model) and any(steps or library_name(one, "sklearn") not in TREES for steps, one, _ in inner):
        return read_bagged_models(model)
    members = plain_members(model)
    if any(member.n_outputs_ != 1 for member in members):
        raise several_targets(model)
    values, width = [member.tree_.value[:, 0] for member in members], len(getattr(model, "classes_", [0]))
    if not is_regressor(model):  # A member knows only the classes in its sample.
        values = [own @ np.eye(width)[m.classes_.astype(int)] for own, m in zip(values, members, strict=True)]
    nodes = nodes_of(members, values, [0] * len(members))
    drawn = np.array(model.estimators_features_)
    nodes.require_within(drawn.shape[1], width)
    require_sound(drawn.min() >= 0, "a tree draws a column that does not exist")
    column = np.where(nodes.column == LEAF, LEAF, drawn[owners_of(nodes.starts), nodes.column])
    nodes = replace(nodes, column=column)
    return _average(model, members, nodes, lambda columns: as_read_by_trees(as_array(columns)))
