"""Bands: classes that a user defines by cut-offs on a model's score."""

from collections.abc import Mapping
from itertools import pairwise
from math import inf, isfinite
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array
from xlogic.errors import ModelError
from xlogic.model.features import plain

EXAMPLE = "{'decline': None, 'refer': 580, 'accept': 660}"


class Bands(NamedTuple):
    """Classes in rising order of score, and the least score of each but the first."""

    labels: tuple[Any, ...]
    least: tuple[float, ...]

    @classmethod
    def of(cls, given: Any) -> "Bands":
        """From a mapping of each band to its least score, in any order. The lowest band has None."""
        if not isinstance(given, Mapping) or len(given) < 2:
            raise ModelError(f"bands is {given!r}; give two or more, each with its least score, as in {EXAMPLE}")
        least = {plain(label): -inf if value is None else value for label, value in given.items()}
        for label, value in least.items():
            if not (isinstance(label, str) or (isinstance(label, Real) and isfinite(label))):
                raise ModelError(f"a band is named {label!r}; name each with text or a number")
            if isinstance(value, bool) or not isinstance(value, Real) or not value < inf:
                raise ModelError(f"the band {label!r} starts at {value!r}; give its least score as a finite number")
        labels = sorted(least, key=least.__getitem__)
        if least[labels[0]] != -inf:
            raise ModelError(f"no band takes a score below {least[labels[0]]}; give the lowest None, as in {EXAMPLE}")
        for lower, upper in pairwise(labels):
            if least[lower] == least[upper]:
                raise ModelError(f"the bands {lower!r} and {upper!r} start at the same score; give each its own")
        return cls(tuple(labels), tuple(float(least[label]) for label in labels[1:]))

    def as_dict(self) -> dict[Any, float | None]:
        return dict(zip(self.labels, (None, *self.least), strict=True))

    @property
    def classes(self) -> Array:
        return np.array(self.labels, None if len(set(map(type, self.labels))) == 1 else object)

    def classify(self, scores: Array) -> Array:
        """Each score's band. As in `scores >= least`, float32 scores are compared in float32."""
        return self.classes[np.sum([scores >= least for least in self.least], axis=0)]

    def __str__(self) -> str:
        upper = (f"{label!r} from {least!r}" for label, least in zip(self.labels[1:], self.least, strict=True))
        return ", ".join([f"{self.labels[0]!r} below {self.least[0]!r}", *upper])


def bands_for(threshold: Any, bands: Any, regressor: str | None) -> Bands | None:
    """The bands that a user's options ask for. `regressor` is the model's name if it is one, and so needs some."""
    if threshold is not None and bands is not None:
        raise ModelError("threshold and bands both say where to cut the score; give only one of them")
    if threshold is not None and not (isinstance(threshold, Real) and isfinite(threshold)):
        raise ModelError(f"threshold is {threshold!r}; it must be a finite number")
    if bands is not None:
        return Bands.of(bands)
    if regressor and threshold is None:
        raise ModelError(
            f"this {regressor} is a regressor, and gives no classes; say where its prediction is cut, with threshold= "
            "or bands= (--threshold or --bands)"
        )
    return Bands((0, 1), (float(threshold),)) if regressor and threshold is not None else None
