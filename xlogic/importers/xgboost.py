"""XGBoost: float32 inputs, `x < threshold` goes left, and float32 sums that start from the base margin."""

import json
import math
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from xlogic.arrays import Array, Floats, below
from xlogic.compiled import compiled
from xlogic.errors import ModelError
from xlogic.importers.columns import Column
from xlogic.importers.reading import Nodes, Reading
from xlogic.importers.steps import at_most
from xlogic.model.decision import FirstMaximum


def read_xgboost(model: Any) -> Reading:
    booster = model.get_booster()
    if (best := booster.attr("best_iteration")) is not None:
        booster = booster[: int(best) + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective, parameters = learner["objective"]["name"], learner["learner_model_param"]
    forest = learner["gradient_booster"].get("model", {})
    if "trees" not in forest or "weight_drop" in forest:
        raise ModelError(f"XGBoost's booster {model.booster!r} is not supported; use booster='gbtree'")
    if int(parameters["num_target"]) > 1:
        raise ModelError("this XGBoost model predicts several targets; fit one model for each")
    base = np.array(json.loads(parameters["base_score"]), np.float32).ravel()
    classes = int(parameters["num_class"])
    reading = Reading(
        _nodes(forest["trees"], np.array(forest["tree_info"], int) + (classes < 2)),
        np.broadcast_to(base, max(classes, 2)).copy(),
        FirstMaximum(max(classes, 2)),
        np.arange(max(classes, 2)),
        takes_missing=True,
        absent=np.nan,
        prepare=lambda columns: [_with_gaps(column, model.missing) for column in columns],
    )
    match objective:
        case "binary:logistic" | "reg:logistic":
            start = np.array([0, _logit(base[0])], np.float32)
            return replace(reading, start=start).deciding_by(lambda margins: _sigmoid(margins) > 0.5)
        case "binary:logitraw":
            return reading.deciding_by(lambda margins: margins > 0.5)
        case "binary:hinge":
            return reading.deciding_by(lambda margins: margins > 0)
        case "multi:softprob" if classes > 2:
            return replace(reading, rule=FirstMaximum(classes, _softmax, margin=1e-6))
        case "multi:softmax":
            return reading
    raise ModelError(
        f"XGBoost's objective {objective!r} is not supported; use binary:logistic or multi:softprob"
    )


def _nodes(trees: list[dict[str, Any]], scores: Array) -> Nodes:
    def joined(part: str, dtype: Any) -> Array:
        return np.fromiter(chain.from_iterable(tree[part] for tree in trees), dtype)

    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in trees):
        raise ModelError(
            "XGBoost's multi_output_tree is not supported; use multi_strategy='one_output_per_tree'"
        )
    if any(any(tree["split_type"]) for tree in trees):
        raise ModelError(
            "XGBoost's categorical splits are not supported; one-hot encode those columns instead"
        )
    conditions = joined("split_conditions", np.float32)
    return Nodes.of(
        [len(tree["left_children"]) for tree in trees],
        joined("left_children", np.int64),
        joined("right_children", np.int64),
        joined("split_indices", np.int64),
        at_most(below(conditions), np.float32),
        joined("default_left", bool),
        conditions,
        scores,
    )


def _with_gaps(column: Column, marker: float | None) -> Column:
    """XGBoost reads as missing both its `missing=` value and the zeros that a sparse matrix leaves out."""
    if getattr(column, "sparse", False):
        column = column.replacing(0.0, 0.0, np.nan)
    if marker is not None and not np.isnan(marker) and isinstance(column, Column):
        before, last = at_most([below(np.float32(marker)), np.float32(marker)], np.float32)
        column = column.replacing(np.nextafter(before, np.inf), last, np.nan)
    return column


# These are compiled so that they call the C library's float32 functions, as XGBoost does and numpy does not.


@compiled
def _logit(probability: np.float32) -> float:
    return -math.log(np.float32(1) / probability - np.float32(1))


@compiled
def _exp(values: Array) -> Array:
    powers = np.empty_like(values)
    for place in range(len(values)):
        powers[place] = math.exp(values[place])
    return powers


def _sigmoid(margins: Array) -> Array:
    return 1 / (_exp(np.minimum(-margins, np.float32(88.7))) + 1)


def _softmax(scores: Floats) -> Floats:
    margins = scores.astype(np.float32)
    powers = _exp((margins - margins.max(axis=1, keepdims=True)).ravel()).reshape(margins.shape)
    return powers / powers.sum(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)


READERS = dict.fromkeys(("XGBClassifier", "XGBRFClassifier"), read_xgboost)
