"""What a model expects of a column, and what a file holds in one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from xlogic.errors import DataError


@dataclass(frozen=True)
class Expected:
    """What the model knows of one input column.

    A "category" is encoded by the model, which knows its `levels`. A "number" goes into arithmetic or a
    split. An "unknown" kind is inferred. A column that is not `required` may be absent.
    """

    name: str
    kind: Literal["number", "category", "unknown"] = "unknown"
    levels: tuple = ()
    required: bool = True


class Column:
    """A column as its distinct texts, so that each is interpreted once however long the file is."""

    def __init__(self, name: str, cells: pd.Series) -> None:
        self.name = name
        self.cells = cells
        try:
            self._codes, distinct = pd.factorize(cells.to_numpy())
        except TypeError as error:
            raise DataError(f"column {name!r} holds lists or objects; give one value a cell") from error
        self.texts: list[str] = list(map(str, distinct))

    def fill(self, values: Sequence[Any] | np.ndarray, dtype: Any = None) -> pd.Series:
        """The column with each distinct text replaced by its value. Null cells become NaN."""
        distinct = pd.Series(values, dtype=dtype)
        return pd.Series(pd.api.extensions.take(distinct.values, self._codes, allow_fill=True))

    def locate(self, position: int) -> str:
        """Where a distinct text first occurs, and what it is."""
        line = self.cells.index[np.argmax(self._codes == position)]
        return f"{self.cells.index.name} {line}, column {self.name!r}: {self.texts[position][:80]!r}"
