"""XGBoost: float32 inputs, `x < threshold` goes left, and float32 sums that start from the base margin."""

import json
from dataclasses import replace
from functools import partial
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from xlogic.arrays import Array, Floats, above, below, owners_of, starts_of
from xlogic.errors import DataError, ModelError, Unsupported
from xlogic.importers import libm, ubjson
from xlogic.importers.columns import Column, Columns
from xlogic.importers.floats import Function, at_most
from xlogic.importers.nodes import Nodes, require_sound, sending
from xlogic.importers.registry import register_model
from xlogic.importers.spec import ModelSpec, Native, Score, probability, ranker, several_targets
from xlogic.importers.storage import as_category, by_position, cast_by_column, is_category
from xlogic.importers.thresholds import deciding_by
from xlogic.model.decision import FirstMaximum

KNOWN_VERSIONS = (1, 2, 3)
SOFTMAX_BLUR = 1e-6  # A lead of this size survives a float32 exponential and a division.
LEVEL_TYPES = dict(enumerate(("f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), start=7))
LOGARITHMIC = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
PLAIN = tuple(f"reg:{loss}error" for loss in ("squared", "squaredlog", "absolute", "pseudohuber", "quantile"))
Json = dict[str, Any]


@register_model("xgboost.XGBClassifier", "xgboost.XGBRFClassifier")
def read_wrapper(model: Any) -> ModelSpec:
    learner = _learner(model.get_booster())
    if learner["objective"]["name"] == "multi:softprob" and model.n_classes_ == 2:
        raise ModelError("XGBClassifier gives no classes for multi:softprob on two; use binary:logistic")
    return _deciding(_read(model, learner, _rounds(model), model.missing), learner["objective"]["name"])


@register_model("xgboost.XGBRegressor", "xgboost.XGBRFRegressor")
def read_regressor(model: Any) -> ModelSpec:
    learner = _learner(model.get_booster())
    return _scoring(_read(model, learner, _rounds(model), model.missing), learner["objective"]["name"])


def _rounds(model: Any) -> int | None:
    best = model.get_booster().attr("best_iteration")
    return None if best is None else int(best) + 1


@register_model("xgboost.Booster")
def read_booster(booster: Any) -> ModelSpec:
    learner = _learner(booster)
    objective, spec = learner["objective"]["name"], replace(_read(booster, learner, None, None), takes_infinite=False)

    def outputs(rows: Any) -> Array:
        return booster.predict(xgboost.DMatrix(rows, enable_categorical=True))

    if objective.startswith(("binary:", "multi:")):
        return replace(_deciding(spec, objective), native=Native(outputs, gives_classes=objective == "multi:softmax"))
    return replace(_scoring(spec, objective), native=SimpleNamespace(predict=outputs))


def _learner(booster: Any) -> Json:
    document = ubjson.loads(bytes(booster.save_raw("ubj")))
    check_version(document)
    return document["learner"]


def check_version(document: Json) -> None:
    major = document["version"][0]
    require_sound(major in KNOWN_VERSIONS, f"it is of XGBoost {major}")


def _read(model: Any, learner: Json, rounds: int | None, marker: float | None) -> ModelSpec:
    parameters, booster = learner["learner_model_param"], learner["gradient_booster"]
    forest = booster.get("gbtree", booster)["model"]
    if "trees" not in forest:
        raise Unsupported(f"XGBoost's booster {booster['name']!r} is not supported; use booster='gbtree'")
    if int(parameters["num_target"]) > 1:
        raise several_targets(model)
    count = len(forest["trees"]) if rounds is None else forest["iteration_indptr"][rounds]
    trees, is_binary = forest["trees"][:count], int(parameters["num_class"]) < 2
    classes = max(int(parameters["num_class"]), 2)
    nodes = nodes_of(trees, np.array(forest["tree_info"][:count], int) + is_binary)
    start = np.broadcast_to(np.array(json.loads(parameters["base_score"]), np.float32), classes).copy()
    if (objective := learner["objective"]["name"]).endswith(":logistic"):
        start[1] = libm.logit(start[1])
    elif objective in LOGARITHMIC:
        start[1] = libm.log(start[1])
    margin = 0.0
    if len(shares := booster.get("weight_drop", forest.get("weight_drop", ()))):
        nodes, margin = _dart(nodes, np.array(shares[:count], np.float64), float(abs(start).max()))
    return ModelSpec(
        nodes,
        start,
        FirstMaximum(classes, margin=margin),
        np.arange(classes),
        width=int(parameters["num_feature"]),
        names=tuple(learner["feature_names"]) or None,
        takes_missing=True,
        takes_infinite=True,
        absent=np.nan,
        repeatable=not margin,
        prepare=lambda columns: _prepared(columns, learner, forest, marker),
        adapted=partial(_without_boolean_categories, learner["feature_types"]),
    )


def _link(objective: str) -> Function | None:
    """What an objective with one sum makes of it."""
    links: dict[str, Function] = {
        **dict.fromkeys(("binary:logistic", "reg:logistic"), _sigmoid),
        **dict.fromkeys((*PLAIN, "binary:logitraw"), np.asarray),
        **dict.fromkeys(LOGARITHMIC, libm.exp),
        "binary:hinge": lambda margins: (margins > 0).astype(np.float32),
    }
    return links.get(objective)


def _scoring(spec: ModelSpec, objective: str) -> ModelSpec:
    if objective.startswith("rank:"):
        raise ranker(f"this XGBoost model, with the objective {objective!r},")
    if (link := _link(objective)) is None:
        raise Unsupported(f"XGBoost's objective {objective!r} is not supported in a regressor; use reg:squarederror")
    return replace(spec, labels=np.zeros(0), score=Score(link))


def _deciding(spec: ModelSpec, objective: str) -> ModelSpec:
    if objective not in (*PLAIN, *LOGARITHMIC) and (output := _link(objective)):
        spec = replace(spec, responses={"predict_proba": probability(output)})
        return deciding_by(spec, lambda margins: output(margins) > 0.5)
    if objective == "multi:softprob":
        margin = spec.rule.margin + SOFTMAX_BLUR
        return replace(spec, rule=FirstMaximum(len(spec.labels), margin=margin, softmax_tolerance=SOFTMAX_BLUR))
    if objective == "multi:softmax":
        return spec
    raise Unsupported(f"XGBoost's objective {objective!r} is not supported; use binary:logistic or multi:softprob")


def _sigmoid(margins: Array) -> Array:
    return 1 / (libm.exp(np.minimum(-margins, np.float32(88.7))) + 1)


def _dart(nodes: Nodes, shares: Floats, base: float) -> tuple[Nodes, float]:
    """The weighted trees, and a bound on the rounding of the weights, which depends on the call."""
    largest = np.maximum.reduceat(abs(nodes.values[:, 0]), nodes.starts[:-1])
    margin = 4 * float(np.finfo(np.float32).eps) * float((abs(shares) * (largest + base)).sum())
    return replace(nodes, values=nodes.values * shares[owners_of(nodes.starts), None]), margin


def nodes_of(trees: list[Json], scores: Array) -> Nodes:
    def joined(part: str, dtype: Any = np.int64) -> Array:
        return np.concatenate([np.zeros(0, dtype), *(tree[part] for tree in trees)]).astype(dtype)

    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in trees):
        raise Unsupported("XGBoost's multi_output_tree is not supported; use multi_strategy='one_output_per_tree'")
    sizes = [len(tree["left_children"]) for tree in trees]
    left, right, kinds = joined("left_children"), joined("right_children"), joined("split_type")
    conditions = joined("split_conditions", np.float32)
    sets = {
        int(root + node): sending(codes, left=False)
        for root, tree in zip(starts_of(sizes), trees, strict=False)
        for node, codes in _sets_in(tree)
        if tree["left_children"][node] != -1
    }
    require_sound(kinds.max(initial=0) <= 1, "a node is of an unknown kind")
    require_sound(np.flatnonzero(kinds * (left != -1)).tolist() == sorted(sets), "a node's levels are absent")
    # XGBoost's own walk takes this for granted.
    require_sound(((left == -1) | (right == left + 1)).all(), "a node's children are not neighbours")
    thresholds = at_most(below(conditions), np.float32)
    columns, missing_left = joined("split_indices"), joined("default_left", bool)
    return Nodes.of(sizes, left, right, columns, thresholds, missing_left, conditions, scores, sets)


def _prepared(columns: Columns, learner: Json, forest: Json, marker: float | None) -> Columns:
    stored, kinds = forest.get("cats", {}).get("enc", []), learner["feature_types"]
    # Before 3.1, XGBoost kept only the positions of a DataFrame's categories. It infers the types "int" and "float"
    # from a DataFrame, so a "q" shows that the user listed the types and supplied the codes.
    positional = bool(learner["feature_names"]) and "q" not in kinds

    def prepared(place: int, column: Column) -> Column:
        if stored and len(stored[place]["values"]):
            return _with_gaps(as_category(column, _levels(stored[place], column), np.inf), marker)
        if _is_boolean_category(column.dtype) and not (kinds and kinds[place] == "c"):
            return _with_gaps(column, marker)
        if is_category(column):
            return _with_gaps(by_position(column, _codes_used(forest, place), np.inf), marker)
        column = _with_gaps(column, marker)
        if not kinds or kinds[place] != "c":
            return column
        used = _codes_used(forest, place)
        return column.looked_up(used, _code).keyed(used, bool(used), positional and bool(used) and column.raw)

    return [prepared(place, column) for place, column in enumerate(cast_by_column(columns))]


def _is_boolean_category(dtype: Any) -> bool:
    categories = getattr(dtype, "categories", None)
    return categories is not None and categories.inferred_type == "boolean"


def _without_boolean_categories(kinds: list[str], table: pd.DataFrame) -> pd.DataFrame:
    """XGBoost 3.2 fails on them. It is given the codes where it was fitted on a category, and else the numbers."""
    table = table.copy(deep=False)
    for place, (label, column) in enumerate(table.items()):
        if _is_boolean_category(column.dtype):
            is_coded = bool(kinds) and kinds[place] == "c"
            codes = range(len(column.cat.categories))
            table[label] = column.cat.rename_categories(codes) if is_coded else column.astype(object).astype(float)
    return table


def _levels(stored: Json, column: Column) -> Any:
    if "offsets" not in stored:
        return np.asarray(stored["values"]).astype(LEVEL_TYPES[stored["type"]])
    text, offsets = np.asarray(stored["values"]).astype(np.uint8).tobytes(), list(stored["offsets"])
    names = [text[first:end] for first, end in pairwise(offsets)]
    if text.isascii():
        return [name.decode() for name in names]
    # XGBoost may cut its bytes by counts of characters. Then only the same list of levels reads the same.
    levels = list(map(str, getattr(column.dtype, "categories", ())))
    lengths = [[len(level) for level in levels], [len(level.encode()) for level in levels]]
    is_same = "".join(levels).encode().startswith(text) and np.diff(offsets).tolist() in lengths
    if levels and not (is_same and len(set(names)) == len(names)):
        raise DataError(
            f"XGBoost garbles levels that are not ASCII, and {levels} do not match those it stores; give "
            "that column as a pandas category with just the levels of training, or rename them and fit again"
        )
    return levels


def _codes_used(forest: Json, place: int) -> list[int]:
    used = (codes for tree in forest["trees"] for node, codes in _sets_in(tree) if tree["split_indices"][node] == place)
    return sorted({int(code) for codes in used for code in codes})


def _sets_in(tree: Json) -> list[tuple[int, Any]]:
    """Each node that tests a category, with the codes that it sends right."""
    parts = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    return [(node, tree["categories"][first : first + size]) for node, first, size in parts]


def _code(values: Array) -> Floats:
    codes = values.astype(np.float32).astype(np.float64)
    return np.where(codes < 0, -1.0, np.trunc(codes))


def _with_gaps(column: Column, marker: float | None) -> Column:
    """XGBoost reads as missing both its `missing=` value and the zeros that a sparse matrix leaves out."""
    if column.zeros:
        column = column.blanked(column.zeros, 0.0, 0.0)
    if marker is not None and not np.isnan(marker):
        before, last = at_most([below(np.float32(marker)), np.float32(marker)], np.float32)
        column = column.blanked(column, float(above(before)), last)
    return column
