"""Affine mixes of columns, such as principal components. Only a linear model can come after one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from xlogic.arrays import Floats
from xlogic.errors import Unsupported
from xlogic.importers.columns import Column, Columns


@dataclass(frozen=True, eq=False)
class AffineMix:
    """A column that equals `weights @ parts + constant`, where each part comes from a single raw feature."""

    parts: tuple[Column, ...]
    weights: Floats
    constant: float
    sizes: Floats  # These are the weights and then the constant as if nothing had cancelled; they bound rounding.
    dtype: np.dtype
    made_by: str = ""  # It names the step, for messages.
    coarse: bool = False  # Some step has computed it in float32.
    framed: bool = False
    zeros = None
    is_guard = False

    def scaled(self, factor: float, shift: float) -> "AffineMix":
        sizes = self.sizes * abs(factor)
        sizes[-1] += abs(shift)
        return replace(self, weights=self.weights * factor, constant=self.constant * factor + shift, sizes=sizes)


def refuse_mixes(columns: Columns, reader: str) -> None:
    if mix := next((column for column in columns if isinstance(column, AffineMix)), None):
        raise Unsupported(
            f"{mix.made_by} mixes columns, which is supported only before a linear model, not before {reader}"
        )


def projected(columns: Columns, weights: Floats, center: Floats, dtype: np.dtype, name: str, coarse: bool) -> Columns:
    """The mixes `weights @ (columns - center)`, made by the step with this name."""
    parts, mix, constants, sizes = unmixed(columns)
    sizes = sizes + np.pad(abs(center)[:, None], ((0, 0), (len(parts), 0)))
    return [
        AffineMix(parts, row @ mix, row @ (constants - center), abs(row) @ sizes, dtype, name, coarse)
        for row in weights
    ]


def unmixed(columns: Columns) -> tuple[tuple[Column, ...], Any, Floats, Any]:
    """Plain columns, and the weights, constants and sizes that make the given ones out of them."""
    if not any(isinstance(column, AffineMix) for column in columns):
        count = len(columns)
        return tuple(columns), sparse.eye_array(count), np.zeros(count), sparse.eye_array(count, count + 1)
    mixes = [
        c if isinstance(c, AffineMix) else AffineMix((c,), np.ones(1), 0.0, np.array([1.0, 0.0]), c.dtype)
        for c in columns
    ]
    parts = tuple(dict.fromkeys(part for mix in mixes for part in mix.parts))
    place = {part: j for j, part in enumerate(parts)}
    matrix, sizes = np.zeros((len(mixes), len(parts))), np.zeros((len(mixes), len(parts) + 1))
    for row, mix in enumerate(mixes):
        places = [place[part] for part in mix.parts]
        np.add.at(matrix[row], places, mix.weights)
        np.add.at(sizes[row], [*places, -1], mix.sizes)
    return parts, matrix, np.array([mix.constant for mix in mixes]), sizes
