"""A fingerprint that tells one fitted model from another."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from xlogic import formulas
from xlogic.arrays import Array, above
from xlogic.conditions import text
from xlogic.errors import DataError, ModelError
from xlogic.importers.columns import Column, Defined
from xlogic.importers.mixes import unmixed
from xlogic.importers.registry import library_of
from xlogic.importers.source import Source
from xlogic.importers.spec import Members, ModelSpec, library_name
from xlogic.importers.steps.curves import has_own_function
from xlogic.importers.steps.trace import through
from xlogic.importers.wrappers import flattened
from xlogic.model.curves import Curve
from xlogic.model.features import plain

# Private attributes of scikit-learn's steps that change what they do. The others are caches and version numbers.
TELLING = {"_fill_dtype", "_fit_dtype", "_infrequent_indices", "_scaler", "_transformer_to_input_indices"}


def fingerprint(source: Source) -> str:
    """A digest of all in the steps and the estimator that bears on a class. It depends on no data, schema or file."""
    if source.bands or source.uncut.score:
        spec = source.uncut.points or source.uncut
    else:  # A wrapper's own threshold is part of the model.
        spec = (source if source.threshold is None else Source(source.model)).spec
    learnt = [source.names, source.steps, _body(spec), spec.start, spec.labels, spec.takes_missing]
    learnt += [_links(spec.probability_curve)] if spec.probability_curve else []
    limits = sorted(spec.limits.wholes), [text(constraint.condition) for constraint in spec.limits.constraints]
    digest = sha256()
    for part in _parts([*learnt, *limits, spec.digest or list(_inner_steps(spec))]):
        digest.update(len(part).to_bytes(8, "little") + part)
    return digest.hexdigest()


def _body(spec: ModelSpec) -> Any:
    """For an ensemble, all that is digested of each member, and how they are joined."""
    if not isinstance(body := spec.body, Members):
        return body
    members = [(one.body, one.start, one.takes_missing, one.digest or list(_inner_steps(one))) for one in body.specs]
    terms = [[(member, score, _links(curve)) for member, score, curve in some] for some in body.terms]
    return members, [len(one.steps) for one in body.specs], terms, body.weights


def _links(curve: Curve) -> list[Any]:
    """Bounds on rounding are xlogic's own, and are left out."""
    return [(type(link).__name__, *link[:2]) for link in curve.links]


def _inner_steps(spec: ModelSpec) -> Iterator[Any]:
    """What the estimator itself does to its columns: its mark for missing, its codes for levels, its cuts."""
    with suppress(DataError):  # Only the data can tell which columns are categories.
        for column in spec.prepare([Column(place, np.dtype(float)) for place in range(spec.width)]):
            yield column.source, column.levels, column.turns, column.numbers(_probes(column)).tolist()


def _probes(column: Column) -> Array:
    if column.levels is None:
        return np.concatenate([column.turns, above(column.turns), [np.nan]])
    return np.array(column.levels or [0], object)


def _behaviour(thing: Any) -> Iterator[Any]:
    """What another library's step, or the user's function, does to each column. Its attributes may not tell."""
    is_own_code = library_name(thing, "sklearn") == "FunctionTransformer" and has_own_function(thing)
    if (library_of(thing) == "sklearn" and not is_own_code) or not hasattr(thing, "transform"):
        return
    with suppress(DataError, ModelError), np.errstate(all="ignore"):  # It may be an unfitted original.
        steps = flattened([thing])
        if steps and (width := getattr(steps[0], "n_features_in_", 0)):
            for column in unmixed(through(steps, [Column(place, np.dtype(float)) for place in range(width)])[0])[0]:
                probes = np.append(_probes(column), np.nan)
                yield column.source, column.levels, column.turns, column.apply(probes).tolist()


def _parts(value: Any) -> Iterator[bytes]:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield repr(value.shape).encode() + np.ascontiguousarray(value, np.float64).tobytes()
    elif isinstance(value, np.ndarray | pd.Index | list | tuple):
        yield f"{len(value)} items".encode()
        yield from (part for item in list(value) for part in _parts(item))
    elif isinstance(value, np.datetime64 | np.timedelta64):  # Stored fingerprints spell it as numpy's own item.
        yield repr(value.item()).encode()
    elif value is None or isinstance(value, str | int | float | np.generic | np.dtype):
        yield repr(plain(value)).encode()
    elif isinstance(value, Defined):
        operands = [(one.source, one.levels, one.turns, one.numbers(_probes(one))) for one in value.operands.values()]
        yield from _parts([formulas.text(value.formula), operands])
    elif callable(value):
        yield getattr(value, "__name__", "").encode()
    elif isinstance(value, dict):
        yield from _parts([(key, value[key]) for key in sorted(value, key=str)])
    elif hasattr(value, "__dict__"):
        telling = {name: part for name, part in vars(value).items() if name[0] != "_" or name in TELLING}
        yield from _parts([type(value).__name__, telling, *_behaviour(value)])
