"""What a model expects of a column, and what a file holds in one."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from xlogic.errors import DataError

if TYPE_CHECKING:
    from xlogic.importers.columns import Keys


@dataclass(frozen=True)
class Expected:
    """What the model knows of one input column.

    A "category" is encoded by the model, which knows its `levels` or only their `hashes`; beside those, the
    levels are the schema's. A "number" goes into arithmetic or a split. An "unknown" kind is inferred. A column that
    is not `required` may be absent.
    """

    name: str
    kind: Literal["number", "category", "unknown"] = "unknown"
    levels: tuple = ()
    required: bool = True
    hashes: "Keys | None" = None


@dataclass(frozen=True)
class Uncomputed:
    """A spreadsheet's formula whose result the file does not hold."""

    def __str__(self) -> str:
        return "=..."


def is_number(value: Any) -> bool:
    """Whether the file has typed a cell as a number, so that its text must not be interpreted."""
    return isinstance(value, int | float | Decimal | np.number | np.bool_) and not isinstance(value, np.timedelta64)


class Column:
    """A column as its distinct values, so that each is interpreted once however long the file is.

    In a `typed` format, a cell that holds text is meant as text.
    """

    def __init__(self, name: str, cells: pd.Series, typed: bool = False) -> None:
        self.name, self.cells, self.typed = name, cells, typed
        try:
            self._codes, distinct = pd.factorize(cells.to_numpy())
        except TypeError as error:
            raise DataError(f"column {name!r} holds lists or objects; give one value a cell") from error
        self.values: list[Any] = list(pd.Index(distinct) if distinct.dtype.kind in "mM" else distinct)
        self.texts: list[str] = list(map(str, self.values))
        self.respelled: dict[str, Any] = {}  # The texts that were read as a level of another spelling.
        if Uncomputed in set(map(type, self.values)):
            raise DataError(
                f"{self.place_of(self.values.index(Uncomputed()))} is a formula whose result is not in the file; "
                "open the workbook in a spreadsheet program and save it, or write values"
            )

    def fill(self, values: Sequence[Any] | np.ndarray, dtype: Any = None) -> pd.Series:
        """The column with each distinct value replaced by its reading. Null cells become NaN."""
        distinct = pd.Series(values, dtype=dtype)
        stored = distinct.to_numpy() if isinstance(distinct.dtype, np.dtype) else distinct.array
        return pd.Series(pd.api.extensions.take(stored, self._codes, allow_fill=True), dtype=dtype)

    def counts(self) -> dict[str, int]:
        """In how many cells each distinct text stands."""
        return dict(zip(self.texts, np.bincount(self._codes[self._codes >= 0]).tolist(), strict=True))

    def place_of(self, position: int) -> str:
        """Where a distinct value first occurs."""
        line = self.cells.index[np.argmax(self._codes == position)]
        return f"{self.cells.index.name} {line}, column {self.name!r}"

    def locate(self, position: int) -> str:
        """Where a distinct value first occurs, and what it is."""
        return f"{self.place_of(position)}: {self.texts[position][:80]!r}"
