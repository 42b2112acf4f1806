"""LightGBM: float64 inputs, `x <= threshold` goes left, and float64 sums from zero."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array, Floats, below, owners_of, starts_of
from xlogic.errors import DataError, ModelError, Unsupported
from xlogic.importers import libm
from xlogic.importers.columns import Column, Columns
from xlogic.importers.nodes import Nodes, bits_of, require_sound, sending
from xlogic.importers.registry import register_model
from xlogic.importers.spec import EXP_ERROR, ModelSpec, Native, Score, decision, probability, ranker, several_targets
from xlogic.importers.storage import as_category, by_position, cast_by_column, is_category
from xlogic.importers.thresholds import deciding_by
from xlogic.model.decision import FirstMaximum

KNOWN_VERSIONS = ("v2", "v3", "v4")
ZERO = float(np.float32(1e-35))  # Values no larger than this are read as zero.
CATEGORICAL, DEFAULT_LEFT = 1, 2  # These are bits of a node's kind. The next two bits say what is missing.
NOTHING_MISSING, ZERO_MISSING, NAN_MISSING = range(3)
CLASSIFYING = ("binary", "cross_entropy", "multiclass", "multiclassova")
PLAIN = ("regression", "regression_l1", "huber", "fair", "quantile", "mape", "custom")  # They predict the sum itself.
Fields = dict[str, str]


@register_model("lightgbm.LGBMClassifier")
def read_wrapper(model: Any) -> ModelSpec:
    _require_all_trees(model)
    return replace(_deciding(*_read(model.booster_)), labels=model.classes_)


@register_model("lightgbm.LGBMRegressor")
def read_regressor(model: Any) -> ModelSpec:
    _require_all_trees(model)
    return _scoring(model, *_read(model.booster_))


@register_model("lightgbm.Booster")
def read_booster(booster: Any) -> ModelSpec:
    spec, objective = _read(booster)
    if objective.name in CLASSIFYING:
        return replace(_deciding(spec, objective), native=Native(booster.predict))
    return _scoring(booster, spec, objective)


def _require_all_trees(model: Any) -> None:
    if model.get_params().get("pred_early_stop"):
        raise Unsupported("LightGBM's pred_early_stop is not supported; turn it off with set_params")


class _Objective(NamedTuple):
    """What a model does to its sums."""

    name: str
    options: dict[str, str]
    divisor: int  # A random forest takes the mean of its rounds.
    sums: int

    @property
    def steepness(self) -> float:
        return float(self.options.get("sigmoid", 1))

    def sigmoid(self, scores: Array) -> Array:
        return 1 / (1 + libm.exp(-self.steepness * (scores.ravel() / self.divisor)).reshape(scores.shape))


def _read(booster: Any) -> tuple[ModelSpec, _Objective]:
    text = booster.model_to_string()
    head, nodes = parse(text)
    scores, names = max(int(head["num_tree_per_iteration"]), 2), head["feature_names"].split(" ")
    coded = _coded_columns(head, text)
    spec = ModelSpec(
        nodes,
        np.zeros(scores),
        FirstMaximum(scores),
        np.arange(scores),
        width=len(names),
        names=None if names == [f"Column_{j}" for j in range(len(names))] else tuple(names),
        spelled=lambda label: str(label).replace(" ", "_"),
        takes_missing=True,
        takes_infinite=True,
        prepare=lambda columns: _prepared(columns, coded, booster.pandas_categorical),
    )
    sums, (name, *options) = int(head["num_tree_per_iteration"]), head.get("objective", "custom").split()
    divisor = len(nodes.first_score) // sums if "average_output" in head else 1
    return spec, _Objective(name, dict(option.partition(":")[::2] for option in options), divisor, sums)


def _scoring(model: Any, spec: ModelSpec, objective: _Objective) -> ModelSpec:
    name, options, divisor, sums = objective
    if sums > 1:
        raise several_targets(model)
    if name in ("lambdarank", "rank_xendcg"):
        raise ranker(f"this LightGBM model, with the objective {name!r},")
    if name in PLAIN:
        score = Score(lambda scores: scores / divisor * (abs(scores / divisor) if "sqrt" in options else 1))
    elif name in ("poisson", "gamma", "tweedie"):
        score = Score(lambda scores: libm.exp(scores / divisor))
    elif name in ("binary", "cross_entropy"):
        score = Score(objective.sigmoid)
    elif name == "cross_entropy_lambda":
        score = Score(lambda scores: np.log1p(np.exp(scores / divisor)), EXP_ERROR)
    else:
        raise Unsupported(f"LightGBM's objective {name!r} is not supported in a regressor; use regression")
    return replace(spec, labels=np.zeros(0), score=score)


def _deciding(spec: ModelSpec, objective: _Objective) -> ModelSpec:
    name, divisor, steepness, sigmoid = objective.name, objective.divisor, objective.steepness, objective.sigmoid
    nodes = spec.body
    assert isinstance(nodes, Nodes)
    if name in ("binary", "cross_entropy"):
        spec = replace(spec, responses={"predict_proba": probability(sigmoid), "decision_function": decision()})
        return deciding_by(spec, lambda scores: sigmoid(scores) > 0.5)
    largest = np.maximum.reduceat(abs(nodes.values[:, 0]), nodes.starts[:-1])
    reach, classes = float(np.bincount(nodes.first_score, largest).max()), len(spec.labels)
    spec = replace(spec, scores_method="decision_function")
    if name == "multiclass":
        softmax_tolerance = 2e-15 * (divisor + reach * (divisor > 1))
        return replace(spec, rule=FirstMaximum(classes, margin=softmax_tolerance, softmax_tolerance=softmax_tolerance))
    if name == "multiclassova":  # Large scores all round to a probability of 1.
        erased = 4e-15 * np.exp(min(steepness * reach / divisor, 100)) * divisor / steepness
        return replace(spec, rule=FirstMaximum(classes, sigmoid, margin=float(min(erased, 2 * reach))))
    if name == "custom":
        raise ModelError("a LightGBM model with a custom objective gives no classes; use binary or multiclass")
    raise Unsupported(f"LightGBM's objective {name!r} is not supported in a classifier; use binary or multiclass")


def parse(text: str) -> tuple[Fields, Nodes]:
    """The header and the trees of a model's text, checked."""
    head, *trees = (
        dict(line.partition("=")[::2] for line in block.split("\n"))
        for block in text.partition("\nend of trees")[0].split("\nTree=")
    )
    require_sound(head.get("version") in KNOWN_VERSIONS, f"its LightGBM format is {head.get('version')!r}")
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise Unsupported("LightGBM's linear_tree is not supported; fit with linear_tree=False")
    per_round = int(head["num_tree_per_iteration"])
    nodes = _nodes(trees, np.arange(len(trees)) % per_round + (per_round == 1))
    nodes.require_within(int(head["max_feature_idx"]) + 1, max(per_round, 2))
    return head, nodes


def _nodes(trees: list[Fields], scores: Array) -> Nodes:
    """Each tree's tests come first, then its leaves."""
    tests = np.array([int(tree["num_leaves"]) - 1 for tree in trees], np.int64)

    def joined(part: str, extra: int = 0) -> Floats:
        counts = [tree[part].count(" ") + bool(tree[part]) for tree in trees]
        require_sound(counts == (tests + extra).tolist(), f"a tree's {part} is of the wrong length")
        return np.fromstring(" ".join(tree[part] for tree in trees if tree[part]), sep=" ")

    leaves, starts = joined("leaf_value", 1), starts_of(2 * tests + 1)
    owners = owners_of(starts)
    is_test = np.arange(starts[-1]) - starts[owners] < tests[owners]

    def spread(values: Array, dtype: Any = np.int64) -> Array:
        everywhere = np.zeros(len(is_test), dtype)
        everywhere[is_test] = values
        return everywhere

    def children(part: str) -> Array:
        child = spread(joined(part))
        require_sound((child < np.maximum(tests[owners], 1)).all(), "a node's child lies outside its tree")
        return np.where(is_test, np.where(child < 0, tests[owners] + ~child, child), -1)

    kinds, given = spread(joined("decision_type")), spread(joined("threshold"), np.float64)
    require_sound(((kinds >= 0) & (kinds >> 2 <= NAN_MISSING)).all(), "a node is of an unknown kind")
    is_set, zero_left = kinds & CATEGORICAL > 0, given >= 0
    thresholds = np.where(zero_left, np.maximum(given, ZERO), np.minimum(given, below(-ZERO)))
    missing_left = np.where(kinds >> 2 == NOTHING_MISSING, zero_left, kinds & DEFAULT_LEFT > 0) & ~is_set
    diverted = np.flatnonzero((kinds >> 2 == ZERO_MISSING) & (missing_left != zero_left) & ~is_set)
    sets = {node: np.array([thresholds[node], below(-ZERO), ZERO]) for node in diverted.tolist()}
    for node in np.flatnonzero(is_set).tolist():
        sets[node] = _sent_left(trees[owners[node]], int(given[node]))
    values = np.zeros(len(is_test))
    values[~is_test] = leaves
    left, right, columns = children("left_child"), children("right_child"), spread(joined("split_feature"))
    return Nodes.of(np.diff(starts), left, right, columns, thresholds, missing_left, values, scores, sets)


def _sent_left(tree: Fields, number: int) -> Floats:
    bounds, words = tree["cat_boundaries"].split(), tree["cat_threshold"].split()
    require_sound(0 <= number < len(bounds) - 1 == int(tree["num_cat"]), "a node's levels are absent")
    first, end = map(int, bounds[number : number + 2])
    require_sound(0 <= first <= end <= len(words), "a node's levels are absent")
    return sending(bits_of(list(map(int, words[first:end]))), left=True)


def _coded_columns(head: Fields, text: str) -> dict[int, list[int]]:
    """The columns that are split by level, each with the codes that training saw."""
    listed = re.search(r"\[categorical_feature: ([\d,]+)\]", text)
    coded: dict[int, list[int]] = {int(place): [] for place in listed[1].split(",")} if listed else {}
    for place, summary in enumerate(head["feature_infos"].split(" ")):
        if summary != "none" and not summary.startswith("["):
            coded[place] = sorted(code for code in map(int, summary.split(":")) if code >= 0)
    return coded


def _prepared(columns: Columns, coded: dict[int, list[int]], stored: list[list[Any]] | None) -> Columns:
    levels = _pandas_levels(columns, set(coded), stored)

    def prepared(place: int, column: Column) -> Column:
        if stored is None and is_category(column):
            return by_position(column, coded.get(place, ()), np.nan)
        if place in levels:
            return as_category(column, levels[place], np.nan)
        if place in coded:
            return column.looked_up(coded[place], lambda values: np.trunc(values.astype(np.float64)))
        return _in_float32(column) if not column.framed and column.dtype.kind in "iu" else column

    return [prepared(place, column) for place, column in enumerate(columns)]


def _in_float32(column: Column) -> Column:
    """An array of integers is cast to float32, unlike the same columns in a DataFrame."""
    (marked,) = cast_by_column([column])
    return marked.then(lambda values: values.astype(np.float32), np.float32, None)


def _pandas_levels(columns: Columns, coded: set[int], stored: list[list[Any]] | None) -> dict[int, Any]:
    """LightGBM stores the levels of each pandas category in order, but not which columns those were."""
    if not stored:
        return {}
    categories = {place for place, column in enumerate(columns) if is_category(column)}
    texts = {place for place, column in enumerate(columns) if column.dtype.kind == "O"}
    for places in categories, coded | texts, texts, coded:
        if len(places) == len(stored):
            return dict(zip(sorted(places), stored, strict=True))
    raise DataError(
        f"this LightGBM model was fitted on {len(stored)} pandas categories, and does not say which columns "
        "they are; give those columns of the data the dtype 'category'"
    )
