"""scikit-learn's trees and forests: float32 inputs, and leaf fractions averaged in float64."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xlogic.arrays import Array
from xlogic.errors import ModelError
from xlogic.importers.reading import Nodes, Reading
from xlogic.importers.steps import at_most
from xlogic.model.decision import FirstMaximum


def nodes_of(members: Sequence[Any], values: Sequence[Array], first_score: Sequence[int]) -> Nodes:
    trees = [member.tree_ for member in members]
    if any((getattr(tree, "split_kind", np.zeros(1)) > 0).any() for tree in trees):
        raise ModelError(
            "trees with categorical splits are not supported; one-hot encode those columns instead"
        )
    left, right, column, threshold, missing_left = (
        np.concatenate([getattr(tree, part) for tree in trees])
        for part in ("children_left", "children_right", "feature", "threshold", "missing_go_to_left")
    )
    sizes = [tree.node_count for tree in trees]
    thresholds = at_most(threshold, np.float32)
    return Nodes.of(sizes, left, right, column, thresholds, missing_left, np.concatenate(values), first_score)


def read_forest(model: Any) -> Reading:
    if model.n_outputs_ != 1:
        raise ModelError(f"this {type(model).__name__} predicts several targets; fit one model for each")
    members = getattr(model, "estimators_", [model])
    count, classes = len(members), len(model.classes_)
    return Reading(
        nodes_of(members, [member.tree_.value[:, 0] for member in members], [0] * count),
        np.zeros(classes),
        FirstMaximum(classes, lambda scores: scores / count, margin=count * 1e-15),
        model.classes_,
        takes_missing=model.__sklearn_tags__().input_tags.allow_nan,
        # Threads add their trees in whatever order they finish.
        repeatable=count < 3 or model.n_jobs in (None, 1),
        responses={"predict_proba": lambda score, label: (score if label else -score) / count},
    )


READERS = dict.fromkeys(
    ("DecisionTreeClassifier", "ExtraTreeClassifier", "RandomForestClassifier", "ExtraTreesClassifier"),
    read_forest,
)
