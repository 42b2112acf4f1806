"""Affine mixes of columns, such as principal components. Only a linear model can come after one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from xlogic.arrays import Floats
from xlogic.errors import ModelError
from xlogic.importers.columns import Column, Columns


@dataclass(frozen=True, eq=False)
class Blend:
    parts: tuple[Column, ...]
    weights: Floats
    constant: float
    sizes: Floats  # The weights and, last, the constant as if nothing had cancelled. They bound its rounding.
    dtype: np.dtype
    made_by: str = ""
    coarse: bool = False  # Some step has computed it in float32.
    framed: bool = False
    zeros = None
    is_guard = False

    def scaled(self, factor: float, shift: float) -> "Blend":
        sizes = self.sizes * abs(factor)
        sizes[-1] += abs(shift)
        return replace(self, weights=self.weights * factor, constant=self.constant * factor + shift, sizes=sizes)


def refuse_blends(columns: Columns, reader: str) -> None:
    if blend := next((column for column in columns if isinstance(column, Blend)), None):
        raise ModelError(
            f"{blend.made_by} mixes columns, which is supported only before a linear model, not before "
            f"{reader}; remove that step, or pass the model and the columns that come after it"
        )


def unblended(columns: Columns) -> tuple[tuple[Column, ...], Any, Floats, Any]:
    """Plain columns, and the weights, constants and sizes that make the given ones out of them."""
    if not any(isinstance(column, Blend) for column in columns):
        count = len(columns)
        return tuple(columns), sparse.eye_array(count), np.zeros(count), sparse.eye_array(count, count + 1)
    blends = [
        c if isinstance(c, Blend) else Blend((c,), np.ones(1), 0.0, np.array([1.0, 0.0]), c.dtype) for c in columns
    ]
    parts = tuple(dict.fromkeys(part for blend in blends for part in blend.parts))
    place = {part: j for j, part in enumerate(parts)}
    mix, sizes = np.zeros((len(blends), len(parts))), np.zeros((len(blends), len(parts) + 1))
    for row, blend in enumerate(blends):
        places = [place[part] for part in blend.parts]
        np.add.at(mix[row], places, blend.weights)
        np.add.at(sizes[row], [*places, -1], blend.sizes)
    return parts, mix, np.array([blend.constant for blend in blends]), sizes
