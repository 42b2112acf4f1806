"""Whether a certificate is about a given model."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import pandas_dtype

from xlogic.arrays import above
from xlogic.conditions import text
from xlogic.errors import DataError, XlogicError
from xlogic.importers.columns import Column
from xlogic.importers.reading import Reading
from xlogic.importers.source import Source
from xlogic.model.features import Feature, Layout, plain
from xlogic.proofs.checker import Invalid, Json, require
from xlogic.proofs.form import form_of

# Private attributes of scikit-learn's steps that change what they do. The others are caches and version numbers.
TELLING = {"_fill_dtype", "_fit_dtype", "_infrequent_indices", "_scaler", "_transformer_to_input_indices"}


def fingerprint(source: Source) -> str:
    """A digest of all in the steps and the estimator that bears on a class. It depends on no data, schema or file."""
    reading = (source if source.threshold is None else Source(source.model)).reading
    learnt = [source.names, source.steps, reading.body, reading.start, reading.labels, reading.takes_missing]
    limits = sorted(reading.limits.wholes), [text(constraint.condition) for constraint in reading.limits.constraints]
    digest = sha256()
    for part in _parts([*learnt, *limits, list(_inner_steps(reading))]):
        digest.update(len(part).to_bytes(8, "little") + part)
    return digest.hexdigest()


def _inner_steps(reading: Reading) -> Iterator[Any]:
    """What the estimator itself does to its columns: its mark for missing, its codes for levels, its cuts."""
    with suppress(DataError):  # Only the data can tell which columns are categories.
        for column in reading.prepare([Column(place, np.dtype(float)) for place in range(reading.width)]):
            numbers = np.concatenate([column.turns, above(column.turns), [np.nan]])
            probes = numbers if column.levels is None else np.array(column.levels or [0], object)
            yield column.source, column.levels, column.turns, column.numbers(probes).tolist()


def _parts(value: Any) -> Iterator[bytes]:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield repr(value.shape).encode() + np.ascontiguousarray(value, np.float64).tobytes()
    elif isinstance(value, np.ndarray | pd.Index | list | tuple):
        yield f"{len(value)} items".encode()
        yield from (part for item in list(value) for part in _parts(item))
    elif value is None or isinstance(value, str | int | float | np.generic | np.dtype):
        yield repr(plain(value)).encode()
    elif callable(value):
        yield getattr(value, "__name__", "").encode()
    elif isinstance(value, dict):
        yield from _parts([(key, value[key]) for key in sorted(value, key=str)])
    elif hasattr(value, "__dict__"):
        telling = {name: part for name, part in vars(value).items() if name[0] != "_" or name in TELLING}
        yield from _parts([type(value).__name__, telling])


def confirm(model: Any, certificate: Json) -> str:
    """Import the model again, over the certificate's features, and require the very same form."""
    try:
        form, threshold = certificate["model"], certificate["threshold"]
        source = Source(model, threshold)
        layout = Layout(tuple(form["inputs"]), tuple(map(_feature, form["features"])))
        require(len(set(form["inputs"])) == len(form["inputs"]) == source.width, "it is about another model")
        names = map(source.spelled, form["inputs"])
        require(source.names in (None, tuple(names), tuple(form["inputs"])), "it is about another model")
        columns = [name for f in layout.features for name in f.dummies or [f.name] if name is not None]
        require(Counter(columns) <= Counter(set(form["inputs"])), "its features are not the model's columns")
        again = form_of(source.classifier(layout, form["inputs"]), layout, list(source.reading.labels), form["inputs"])
        require(
            certificate["fingerprint"] == fingerprint(source) and json.loads(again.text) == form,
            "it is about another model",
        )
    except (XlogicError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise Invalid(f"it is about another model ({error})") from None
    confirmed = f"The model in the certificate is the given one{'' if threshold is None else f', cut at {threshold}'}."
    if source.names is None:  # Then nothing but the certificate says which column is which.
        confirmed += f" It names no columns, so these are taken on trust, in order: {json.dumps(form['inputs'])}."
    return confirmed


def _feature(given: Json) -> Feature:
    levels, dummies = (None if given[part] is None else tuple(given[part]) for part in ("levels", "dummies"))
    casts = given["cast_once"], given["narrowed"]
    return Feature(given["name"], pandas_dtype(given["dtype"]), levels, dummies, *casts, tuple(given["span"]))
