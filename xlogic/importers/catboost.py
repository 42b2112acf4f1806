"""CatBoost: float32 inputs, `x > border` goes right, and float64 sums to which the bias is added last."""

import json
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import catboost
import numpy as np
from scipy.special import expit, logit

from xlogic.arrays import Array, Floats
from xlogic.errors import ModelError, Unsupported
from xlogic.importers.catboost_ctrs import ADVICE, Ctr, ctrs_of, stored_levels
from xlogic.importers.columns import Columns
from xlogic.importers.floats import at_most
from xlogic.importers.joint import Alone, JointNodes, Part
from xlogic.importers.nodes import Nodes, require_sound
from xlogic.importers.registry import register_model
from xlogic.importers.spec import EXP_ERROR, ModelSpec, Score, probability, ranker, several_targets, unfitted
from xlogic.importers.storage import cast_by_column
from xlogic.importers.thresholds import deciding_at
from xlogic.model.decision import FirstMaximum

LOSSES = ("Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll")
RANKING = ("PairLogit", "YetiRank", "Query", "GroupQuantile", "LambdaMart", "Stochastic")  # Such losses begin so.
Json = dict[str, Any]
Tree = tuple[list[int], list[Json | None], Floats]  # It lists each node's left child, test and values.


@register_model("catboost.CatBoostClassifier")
def read_classifier(model: Any) -> ModelSpec:
    return _deciding(model, *_read(model))


@register_model("catboost.CatBoostRegressor")
def read_regressor(model: Any) -> ModelSpec:
    spec, about = _read(model)
    is_logarithmic = model._get_default_prediction_type() == "Exponent"
    return _scoring(model, spec, about, Score(np.exp, EXP_ERROR) if is_logarithmic else Score())


@register_model("catboost.CatBoost")
def read_base(model: Any) -> ModelSpec:
    """The base class, whose `predict` gives raw sums unless it is asked for something else."""
    spec, about = _read(model)
    if not is_classifier(about):
        return _scoring(model, spec, about, Score())
    native = SimpleNamespace(
        predict=partial(model.predict, prediction_type="Class"),
        predict_proba=partial(model.predict, prediction_type="Probability"),
    )
    return replace(_deciding(model, spec, about), native=native)


def _read(model: Any) -> tuple[ModelSpec, Json]:
    """The model's sums, and its notes on how it was fitted."""
    if not model.is_fitted():
        raise unfitted(model)
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unsupported("CatBoost's text and embedding features are not supported; fit without them")
    document = _exported(model)
    if _loss(document["model_info"]) in ("MultiLogloss", "MultiCrossEntropy"):
        raise several_targets(model)
    scale, bias = document["scale_and_bias"]
    classes, names = max(len(bias), 2), tuple(model.feature_names_)
    ctrs = ctrs_of(document, _Parts(document["features_info"]))
    levels = stored_levels(ctrs)
    spec = ModelSpec(
        _nodes(_trees(document), document["features_info"], ctrs, len(bias) == 1),
        np.zeros(classes),
        FirstMaximum(classes),
        np.arange(classes),
        width=len(names),
        names=None if names == tuple(map(str, range(len(names)))) else names,
        takes_missing=True,
        takes_infinite=True,
        ignored=_ignored(document).difference(levels),
        repeatable=scale == 1,
        prepare=partial(_prepared, _categories(document, levels)),
    )
    return spec, document["model_info"] | {"sums": len(bias)}


def _deciding(model: Any, spec: ModelSpec, about: Json) -> ModelSpec:
    if not is_classifier(about):
        raise ModelError(f"this {type(model).__name__} has the loss {_loss(about)}; load it as a CatBoostRegressor")
    if len(model.classes_):
        require_sound(len(model.classes_) == len(spec.labels), "it has classes that training never saw")
        spec = replace(spec, labels=np.asarray(model.classes_))
    if about["sums"] > 1:
        return spec
    spec = replace(spec, responses={"predict_proba": probability(expit, error=1e-12)})
    chance = float(about.get("binclass_probability_threshold", 0.5))
    return spec if chance == 0.5 else deciding_at(spec, logit(chance), 1e-14 / max(1 - chance, 1e-14))


def _scoring(model: Any, spec: ModelSpec, about: Json, score: Score) -> ModelSpec:
    if about["sums"] > 1:
        raise several_targets(model)
    if _loss(about).startswith(RANKING):
        raise ranker(f"this CatBoost model, with the loss {_loss(about)},")
    return replace(spec, labels=np.zeros(0), score=score)


def _exported(model: Any, pool: Any = None) -> Json:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _loss(about: Json) -> str:
    return about.get("params", {}).get("loss_function", {}).get("type", "")


def is_classifier(about: Json) -> bool:
    loss = _loss(about)
    return loss in LOSSES or (loss in ("", "PythonUserDefinedPerObject") and "class_params" in about)


def check_document(document: Json) -> None:
    """For a JSON model not yet loaded, since CatBoost follows the indices in one blindly."""
    about = document["features_info"]
    kinds = [about.get(f"{kind}_features", []) for kind in ("float", "categorical", "text", "embedding")]
    count = sum(map(len, kinds))
    for features in kinds:
        numbered = [feature["feature_index"] for feature in features] == list(range(len(features)))
        placed = all(0 <= feature["flat_feature_index"] < count for feature in features)
        require_sound(numbered and placed, "its columns are misnumbered")
    tested = [*(feature for features in kinds for feature in features), *about.get("ctrs", [])]
    splits = sum(len(feature.get("borders") or feature.get("values") or ()) for feature in tested)
    indices = (test["split_index"] for _, tests, _ in _trees(document) for test in tests if test)
    require_sound(all(0 <= index < splits for index in indices), "a node's test does not exist")
    ctrs_of(document, _Parts(about))


def _trees(document: Json) -> list[Tree]:
    """The scaled trees, and then one leaf that holds the bias."""
    scale, bias = document["scale_and_bias"]
    trees = [_oblivious(tree, len(bias)) for tree in document.get("oblivious_trees", ())]
    trees += [_nested(tree, len(bias)) for tree in document.get("trees", ())]
    scaled = [(left, tests, scale * values) for left, tests, values in trees]
    return [*scaled, ([-1], [None], np.array([bias], float))]


def _oblivious(tree: Json, width: int) -> Tree:
    """The last split gives the highest bit of a leaf's index, so it goes at the root."""
    splits, leaves = tree["splits"] or [], np.reshape(tree["leaf_values"], (-1, width))
    require_sound(len(leaves) == 2 ** len(splits), "a tree has the wrong number of leaves")
    tests = [split for depth, split in enumerate(reversed(splits)) for _ in range(2**depth)]
    left = [*range(1, 2 * len(tests), 2), *[-1] * len(leaves)]
    return left, tests + [None] * len(leaves), np.vstack([np.zeros((len(tests), width)), leaves])


def _nested(root: Json, width: int) -> Tree:
    nodes, left = [root], []
    for node in nodes:
        left.append(len(nodes) if "split" in node else -1)
        nodes += [node["left"], node["right"]] if "split" in node else []
    values = [np.broadcast_to(node.get("value", 0.0), width) for node in nodes]
    return left, [node.get("split") for node in nodes], np.array(values, float)


class _Parts:
    """Reads a split, or an element of a combination, as the part of a row that it is about."""

    def __init__(self, features: Json) -> None:
        self.numbers, self.levels = (
            {feature["feature_index"]: feature for feature in features.get(kind, ())}
            for kind in ("float_features", "categorical_features")
        )
        self._cut = cache(lambda border: float(at_most(np.float32(border), np.float32)))

    def __call__(self, test: Json) -> Part:
        if "float_feature_index" in test:
            feature = self.numbers[test["float_feature_index"]]
            missing_right = feature["nan_value_treatment"] == "AsTrue"
            return Part(feature["flat_feature_index"], (self._cut(test["border"]),), missing_right)
        if "cat_feature_index" not in test:
            raise Unsupported(f"CatBoost's {test['split_type']} splits are not supported; fit without them")
        column = self.levels[test["cat_feature_index"]]["flat_feature_index"]
        return Part(column, (test["value"] % 2**32 - 0.5, test["value"] % 2**32 + 0.5) if "value" in test else ())


def _nodes(trees: list[Tree], features: Json, ctrs: list[Ctr], is_binary: bool) -> Nodes:
    tests, left = [test for _, some, _ in trees for test in some], np.concatenate([tree[0] for tree in trees])
    columns, borders, missing_left = np.zeros(len(tests), int), np.zeros(len(tests)), np.ones(len(tests), bool)
    part_of, owners, sets = _Parts(features), _ctrs_of_splits(features), {}
    alone: dict[Part, int] = {}  # Beside CTRs, each plain test is a joint column too, and comes after them.
    for node, test in enumerate(tests):
        if test is None:
            continue
        if test["split_type"] == "OnlineCtr":
            columns[node], borders[node] = owners[test["split_index"]]
        elif ctrs:
            columns[node], borders[node] = alone.setdefault(part_of(test), len(ctrs) + len(alone)), 0.5
        else:
            columns[node], thresholds, missing_right = part_of(test)
            if len(thresholds) == 1:
                borders[node], missing_left[node] = thresholds[0], not missing_right
            else:
                sets[node] = np.array(thresholds)
    values, sizes = np.vstack([tree[2] for tree in trees]), [len(tree[0]) for tree in trees]
    nodes = Nodes.of(sizes, left, left + 1, columns, borders, missing_left, values, [is_binary] * len(trees), sets)
    plain = (Alone((part,)) for part in alone)
    return JointNodes(**vars(nodes), joints=(*ctrs, *plain), advice=ADVICE) if ctrs else nodes


def _ctrs_of_splits(features: Json) -> dict[int, tuple[int, float]]:
    """The CTR and the border of each `split_index`. That counts numeric borders and one-hot levels first."""
    plain = (*features.get("float_features", ()), *features.get("categorical_features", ()))
    first = sum(len(feature.get("borders") or feature.get("values") or ()) for feature in plain)
    borders = ((k, float(np.float32(cut))) for k, ctr in enumerate(features.get("ctrs", ())) for cut in ctr["borders"])
    return dict(enumerate(borders, first))


@cache
def _stump() -> Any:
    stump = catboost.CatBoostClassifier(iterations=1, verbose=0, allow_writing_files=False, thread_count=1)
    return stump.fit([["a"], ["b"]], [0, 1], cat_features=[0])


def _hashes(levels: Array) -> Floats:
    """CatBoost knows a level only by a hash of its text, and tells hashes only when it exports some model."""
    texts = list(map(_text, levels.tolist()))
    pool = catboost.Pool([[text or ""] for text in texts], cat_features=[0], thread_count=1)
    listed = _exported(_stump(), pool)["features_info"]["cat_features_hash"]
    hashes = {entry["value"]: entry["hash"] for entry in listed}
    return np.array([np.inf if text is None else hashes[text] for text in texts], np.float64)


def _text(level: Any) -> str | None:
    """None for a value that CatBoost rejects. Earlier steps hand their whole numbers on as floats."""
    if isinstance(level, int) or (isinstance(level, float) and level.is_integer()):
        return str(int(level))
    return level if isinstance(level, str) else None


def _ignored(document: Json) -> frozenset[int]:
    """The columns of `ignored_features`. The settings are only a note in the file, so the splits must bear them out."""
    options = document["model_info"].get("params", {}).get("data_processing_options", {})
    about = document["features_info"]
    features = (*about.get("float_features", ()), *about.get("categorical_features", ()))
    untested = {one["flat_feature_index"] for one in features if not (one.get("borders") or one.get("values"))}
    return frozenset(untested.intersection(options.get("ignored_features") or ()))


def _categories(document: Json, counted: dict[int, set[int]]) -> dict[int, tuple[set[int], bool]]:
    """For each categorical column: the hashes that splits test, and whether training may have had other levels.

    An oblivious tree's leaf weights tell what share of the training rows passes each of its tests. If the shares
    of a column's tested levels add up to 1, there was no other level. The `counted` levels, which CTRs have
    statistics for, are all those of training, unless CatBoost was told to keep only the commonest.
    """
    shares: dict[tuple[int, int], float] = {}
    for tree in document.get("oblivious_trees", ()):
        weights = np.array(tree.get("leaf_weights", ()), float)
        for bit, split in enumerate(tree["splits"] or ()):
            if split["split_type"] == "OneHotFeature" and weights.sum() > 0:
                passing = weights[np.arange(len(weights)) >> bit & 1 == 1]
                shares[split["cat_feature_index"], split["value"]] = passing.sum() / weights.sum()
    found = {}
    for feature in document["features_info"].get("categorical_features", ()):
        values = feature.get("values") or ()
        share = sum(shares.get((feature["feature_index"], value), 0.0) for value in values)
        found[feature["flat_feature_index"]] = {value % 2**32 for value in values}, bool(values) and share < 1 - 1e-10
    options = document["model_info"].get("params", {}).get("cat_feature_params", {})
    is_cut_short = int(options.get("ctr_leaf_count_limit", 0)) < 2**63
    return found | {column: (found[column][0] | levels, is_cut_short) for column, levels in counted.items()}


def _prepared(categories: dict[int, tuple[set[int], bool]], columns: Columns) -> Columns:
    return [
        column.looked_up((), _hashes).keyed(*categories[place]) if place in categories else column
        for place, column in enumerate(cast_by_column(columns))
    ]
