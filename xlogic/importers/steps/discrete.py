"""Steps with few outcomes: bins and encoders."""

import warnings
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from xlogic.arrays import Array, Floats, below, starts_of
from xlogic.importers.columns import Column, Columns, flat
from xlogic.importers.floats import at_most
from xlogic.importers.steps.alone import unnamed
from xlogic.importers.steps.trace import sklearn_step
from xlogic.importers.storage import common_type, stored, working_type


def _counted(column: Column, edges: Floats, dtype: Any) -> Column:
    """How many edges a column has passed. Missing is rejected."""
    return column.then(lambda x: np.where(np.isnan(x), np.inf, np.searchsorted(edges, x)), dtype, flat, edges)


def _afresh(column: Column, is_sparse: bool) -> Column:
    return stored(replace(column, zeros=None), is_sparse)


def binarized(columns: Columns, threshold: Any) -> Columns:
    dtype, kept = working_type(columns), common_type(columns)
    edges = at_most([np.result_type(dtype, threshold).type(threshold)], dtype)
    made = dtype if kept.kind == "O" else kept
    return [_afresh(_counted(column, edges, made), bool(column.zeros)) for column in columns]


@sklearn_step("Binarizer")
def _binarizer(step: Any, columns: Columns) -> Columns:
    return binarized(columns, step.threshold)


@sklearn_step("KBinsDiscretizer")
def _bins(step: Any, columns: Columns) -> Columns:
    dtype, made = np.dtype(step.dtype or working_type(columns)), []
    for column, borders in zip(columns, step.bin_edges_, strict=True):
        edges = at_most(below(borders[1:-1]), dtype)
        codes = _counted(column, edges, dtype)
        flags = (codes.then(partial(np.equal, k), dtype) for k in range(len(edges) + 1))
        made += [codes] if step.encode == "ordinal" else [_afresh(f, step.encode == "onehot") for f in flags]
    return made


@sklearn_step("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
def encoded(step: Any, columns: Columns) -> Columns:
    """Ask the encoder once about every level of every column, and about one value that it has not seen."""
    takes_unknown = getattr(step, "handle_unknown", "ignore") != "error"
    probes = [_with_unseen(known) if takes_unknown else known for known in step.categories_]
    length = max(map(len, probes))
    frame = pd.DataFrame({j: pd.Series(np.resize(p, length), dtype=_probe_type(p)) for j, p in enumerate(probes)})
    with warnings.catch_warnings(action="ignore"):
        answers = unnamed(step).transform(frame)
    table = sparse.csc_matrix(answers)
    starts = starts_of(getattr(step, "_n_features_outs", [answers.shape[1] // len(columns)] * len(columns)))

    def read(output: int, places: Array) -> Array:
        return table[:, output].toarray()[places.astype(int), 0]

    made = []
    for j, (column, known) in enumerate(zip(columns, step.categories_, strict=True)):
        places = column.numbered(_listed(known), len(known) if takes_unknown else np.inf)
        outputs = (places.then(partial(read, k), answers.dtype) for k in range(starts[j], starts[j + 1]))
        made += [_afresh(output, sparse.issparse(answers)) for output in outputs]
    return made


def _probe_type(probe: Array) -> Any:
    if probe.dtype.kind in "mM":
        return None  # pandas chooses the nearest unit that it has.
    return probe.dtype if probe.dtype.kind in "biuf" else object


def _listed(known: Array) -> list[Any]:
    """numpy lists dates in nanoseconds as integers, and pandas as dates."""
    return pd.Index(known).tolist() if known.dtype.kind in "mM" else known.tolist()


def _with_unseen(known: Array) -> Array:
    if known.dtype.kind in "mM":
        return np.append(known, known[~np.isnat(known)].max() + 1)
    levels = set(known.tolist())
    spelled = str if any(isinstance(level, str) for level in levels) else int
    unseen = next(value for value in map(spelled, count(2)) if value not in levels)
    return np.array([*known, unseen], None if known.dtype.kind in "biuf" else object)
