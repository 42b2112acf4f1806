"""Read a table as people save it into the frame that a model expects, and pick a row of it."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from xlogic.errors import DataError, suggestion
from xlogic.files.casting import as_read, cast
from xlogic.files.columns import Expected
from xlogic.files.content import reading
from xlogic.files.layout import find_table
from xlogic.files.sheets import read_sheets
from xlogic.spelling import Spellings

__all__ = ["Expected", "pick_row", "read_table"]


def read_table(
    path: str | PathLike[str],
    expected: Sequence[Expected] = (),
    *,
    by_position: bool = False,
    besides: Sequence[str] = (),
    patched: Callable[[Expected, pd.Series], pd.Series] = lambda _, cells: cells,
) -> pd.DataFrame:
    """The data rows of a CSV, TSV, xlsx, Parquet or JSON Lines file, indexed from 0.

    The expected columns come first, cast and under the model's spelling; the others follow as read.
    If none is expected, the kind of each is inferred. With `by_position`, a file that lacks the expected
    names but has as many columns gives them in order, not counting any named in `besides`.
    `patched` sees each column's cells before they are cast.
    """
    with reading(Path(path), DataError) as content:
        table = find_table(read_sheets(content, [column.name for column in expected]), expected, by_position)
        if table.cells.empty or table.names is None:
            raise DataError("it has no data rows")
        positions = _positions(table.names, expected, by_position, besides)
        others = _other_columns(table.names, positions)
        if not expected:
            positions, others = {Expected(name): at for name, at in others.items()}, {}
        cells = {column: patched(column, table.cells[at]) for column, at in positions.items()}
        columns = cast(cells, table.decimal_mark, table.typed)
    kept = {name: as_read(table.cells[at]) for name, at in others.items()}
    return pd.DataFrame(columns | kept, copy=False)


def pick_row(table: pd.DataFrame, row: str, key: str | None) -> int:
    """The position that `row` names: a number from 0, or with `key` the text in that column."""
    if key is None:
        if not re.fullmatch(r"\s*-?[0-9]{1,18}\s*", row):
            raise DataError(f"row {row!r} is not a row number; to pick a row by a key, add --key COLUMN")
        if not 0 <= int(row) < len(table):
            raise DataError(f"there is no row {int(row)}; rows count from 0 to {len(table) - 1}")
        return int(row)
    columns = Spellings(map(str, table.columns)).find(key)
    if len(columns) != 1:
        raise DataError(f"there is no key column {key!r}; {suggestion(key, table.columns)}")
    keys = table.iloc[:, columns[0]]
    texts = keys.astype(str).str.strip()
    if keys.dtype.kind == "f":  # Whole numbers beside a missing one.
        texts, row = texts.str.removesuffix(".0"), row.removesuffix(".0")
    found = np.flatnonzero(texts == row.strip())
    if len(found) == 0:
        raise DataError(f"no row has {key} {row!r}")
    if len(found) > 1:
        shown = ", ".join(map(str, found[:5])) + (", ..." if len(found) > 5 else "")
        raise DataError(f"{len(found)} rows have {key} {row!r} (rows {shown}); pick one by its number")
    return int(found[0])


def _positions(
    names: list[str], expected: Sequence[Expected], by_position: bool, besides: Sequence[str]
) -> dict[Expected, int]:
    """Where in the file each expected column is, in the model's order."""
    spellings = Spellings(column.name for column in expected)
    candidates = defaultdict(list)
    for position, name in enumerate(names):
        for match in spellings.find(name):
            candidates[expected[match]].append(position)
    absent = [column.name for column in expected if column.required and column not in candidates]
    if absent and by_position:
        aside = Spellings(besides)
        if len(places := [at for at, name in enumerate(names) if not aside.find(name)]) == len(expected):
            return dict(zip(expected, places, strict=True))
        raise DataError(
            f"the model takes {len(expected)} unnamed columns and the file has {len(places)}; keep only the "
            f"model's, in its order, or name them {expected[0].name} to {expected[-1].name}"
        )
    if absent:
        taken = {position for positions in candidates.values() for position in positions}
        spare = [name for position, name in enumerate(names) if position not in taken]
        more = f" and {len(absent) - 1} more" if absent[1:] else ""
        hint = f"among the file's other columns, {suggestion(absent[0], spare)}" if spare else "add it"
        raise DataError(f"it lacks the model's column {absent[0]!r}{more}; {hint}")
    owners: dict[int, Expected] = {}
    for column in filter(candidates.__contains__, expected):
        exact = [at for at in candidates[column] if names[at] == column.name]
        position, *rivals = exact or candidates[column]
        if rivals:
            raise DataError(
                f"the columns {names[position]!r} and {names[rivals[0]]!r} could both be the model's "
                f"{column.name!r}; rename or delete one"
            )
        if (owner := owners.setdefault(position, column)) != column:
            raise DataError(
                f"the column {names[position]!r} could be the model's {owner.name!r} or {column.name!r}; "
                "spell it as the model does"
            )
    return {column: position for position, column in owners.items()}


def _other_columns(names: list[str], positions: dict[Expected, int]) -> dict[str, int]:
    """The remaining columns, each under a name of its own."""
    taken = set(positions.values())
    used = {column.name for column in positions}
    others = {}
    for position, name in enumerate(names):
        if position not in taken:
            name = name.strip() or "unnamed"
            while name in used:
                name += f".{position}"
            used.add(name)
            others[name] = position
    return others
