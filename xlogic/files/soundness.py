"""Checks of a skops file's objects, before any is used. Native code reads and writes at their indices blindly."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble._gb import BaseGradientBoosting
from sklearn.ensemble._hist_gradient_boosting.gradient_boosting import BaseHistGradientBoosting
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC
from sklearn.tree import BaseDecisionTree, DecisionTreeRegressor
from sklearn.tree._tree import Tree

from xlogic.arrays import Array, Bools
from xlogic.errors import ModelError
from xlogic.importers.nodes import require_sound


def make_sound(item: Any) -> None:
    """Check an object after its parts. What only served its fitting is dropped, and what can be is built again."""
    attributes = {} if isinstance(item, type | np.ndarray) else getattr(item, "__dict__", {})
    for part in *_members(item), *attributes.values():
        make_sound(part)
    for name, value in attributes.items():
        is_method = callable(value) and hasattr(type(item), name)
        if is_method or (name == "importance_getter" and "._" in f".{value}"):
            raise ModelError(f"its {type(item).__name__} sets {name} in a way that could run code")
    match item:
        case Pipeline():
            item.memory = None  # A folder of pickles.
        case Tree():
            nodes = item.__getstate__()["nodes"]
            _check_nodes(nodes["left_child"], nodes["right_child"], nodes["feature"], item.n_features)
        case BaseDecisionTree(tree_=tree):
            require_sound(tree.n_features == item.n_features_in_, "a node tests a column that does not exist")
        case BaseGradientBoosting(estimators_=members):
            _check_stages(item, members)
        case BaseHistGradientBoosting(_predictors=rounds):
            for tree in (tree for trees in rounds for tree in trees):
                _check_predictor(tree, item.n_features_in_)
        case SVC(support_vectors_=vectors) | NuSVC(support_vectors_=vectors):
            _check_vectors(item, *vectors.shape)
        case KNeighborsClassifier(_fit_X=rows) | RadiusNeighborsClassifier(_fit_X=rows):
            names = {name: value for name, value in vars(item).items() if name == "feature_names_in_"}
            vars(item.fit(rows, item.classes_[item._y])).update(names)
        case _ if sparse.issparse(item) and hasattr(item, "check_format"):
            item.check_format()


def _members(item: Any) -> Iterable[Any]:
    match item:
        case dict():
            return item.values()
        case list() | tuple() | set():
            return item
        case np.ndarray():
            return np.asarray(item).flat if item.dtype == object else ()
    return ()


def _check_nodes(left: Array, right: Array, column: Array, width: int, is_leaf: Bools | None = None) -> None:
    """Each child comes after its parent, so every walk ends."""
    tests = np.flatnonzero(left != -1 if is_leaf is None else ~is_leaf)
    children = np.stack([left[tests], right[tests]])
    require_sound(len(left) and ((tests < children) & (children < len(left))).all(), "a child lies outside its tree")
    require_sound(((column[tests] >= 0) & (column[tests] < width)).all(), "a node tests a column that does not exist")


def _check_predictor(tree: Any, width: int) -> None:
    nodes = tree.nodes
    _check_nodes(nodes["left"], nodes["right"], nodes["feature_idx"], width, nodes["is_leaf"] != 0)
    sets = nodes["bitset_idx"][(nodes["is_categorical"] != 0) & (nodes["is_leaf"] == 0)]
    require_sound((sets < len(tree.raw_left_cat_bitsets)).all(), "a node's set of levels does not exist")


def _check_stages(model: Any, members: Array) -> None:
    """Each column of trees adds to a column of the first scores."""
    if model.init_ != "zero" and not isinstance(model.init_, DummyClassifier | DummyRegressor):
        raise ModelError("gradient boosting with an init estimator is not loaded from a file; use xlogic from Python")
    require_sound(all(type(one) is DecisionTreeRegressor for one in members.flat), "a stage is no tree")
    require_sound({one.tree_.n_features for one in members.flat} == {model.n_features_in_}, "its trees differ in width")
    for count in 2, 3:
        scores = model._raw_predict_init(np.zeros((count, model.n_features_in_)))
        require_sound(scores.shape == (count, members.shape[1]), "a tree adds to a class that does not exist")


def _check_vectors(model: Any, count: int, width: int) -> None:
    classes = len(model._n_support)
    pairs = classes * (classes - 1) // 2
    if model.kernel not in ("linear", "poly", "rbf", "sigmoid"):
        raise ModelError("an SVM with a kernel of your own is not loaded from a file; use xlogic from Python")
    require_sound(
        width == model.n_features_in_
        and model._n_support.min() >= 0
        and sum(model._n_support.tolist()) == count == len(model.support_)
        and model._dual_coef_.shape == (classes - 1, count)
        and model._dual_coef_.size == (classes - 1) * count  # A sparse one's entries are read as if it were dense.
        and len(model._intercept_) == pairs
        and len(model._probA) == len(model._probB) == pairs * (len(model._probA) > 0),
        "its arrays differ in length",
    )
