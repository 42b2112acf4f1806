"""Whether a certificate is about a given model."""

import json
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import numpy as np
from pandas.api.types import pandas_dtype

from xlogic.errors import XlogicError
from xlogic.importers.source import Source
from xlogic.model.features import Feature, Layout, plain
from xlogic.proofs.checker import Invalid, Json, require
from xlogic.proofs.form import form_of


def fingerprint(source: Source) -> str:
    """A digest of what the steps and the estimator have learnt. It does not depend on data, schema or file."""
    reading = (source if source.threshold is None else Source(source.model)).reading
    digest = sha256()
    for part in _parts([source.names, source.steps, reading.body, reading.start, reading.labels]):
        digest.update(len(part).to_bytes(8, "little") + part)
    return digest.hexdigest()


def _parts(value: Any) -> Iterator[bytes]:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield np.ascontiguousarray(value, np.float64).tobytes()
    elif isinstance(value, np.ndarray | list | tuple):
        yield from (part for item in list(value) for part in _parts(item))
    elif value is None or isinstance(value, str | int | float | np.generic):
        yield repr(plain(value)).encode()
    elif callable(value):
        yield getattr(value, "__name__", "").encode()
    elif isinstance(value, dict) or hasattr(value, "__dict__"):
        attributes = value if isinstance(value, dict) else vars(value)
        # Private attributes hold caches and version numbers.
        yield from _parts([(key, attributes[key]) for key in sorted(attributes, key=str) if str(key)[:1] != "_"])


def confirm(model: Any, certificate: Json) -> str:
    """Import the model again, over the certificate's features, and require the very same form."""
    try:
        form, threshold = certificate["model"], certificate["threshold"]
        source = Source(model, threshold)
        layout = Layout(tuple(form["inputs"]), tuple(map(_feature, form["features"])))
        require(len(form["inputs"]) == source.width, "it is about another model")
        names = map(source.spelled, form["inputs"])
        require(source.names in (None, tuple(names), tuple(form["inputs"])), "it is about another model")
        again = form_of(source.classifier(layout, form["inputs"]), layout, list(source.reading.labels), form["inputs"])
        require(
            certificate["fingerprint"] == fingerprint(source) and json.loads(again.text) == form,
            "it is about another model",
        )
    except (XlogicError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise Invalid(f"it is about another model ({error})") from None
    return f"The model in the certificate is the given one{'' if threshold is None else f', cut at {threshold}'}."


def _feature(given: Json) -> Feature:
    levels, dummies = (None if given[part] is None else tuple(given[part]) for part in ("levels", "dummies"))
    casts = given["cast_once"], given["narrowed"]
    return Feature(given["name"], pandas_dtype(given["dtype"]), levels, dummies, *casts, tuple(given["span"]))
