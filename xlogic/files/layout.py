"""Find the table on a sheet: its header under any title, and its rows without gaps, totals and notes."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from xlogic.errors import DataError
from xlogic.files.columns import Expected
from xlogic.files.numerals import TRUTHS, readings
from xlogic.files.sheets import TOP_ROWS, Sheet
from xlogic.spelling import Spellings, is_missing

_log = logging.getLogger("xlogic")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|average|mean):?", re.I)


def find_table(sheets: list[Sheet], expected: Sequence[Expected], by_position: bool) -> Sheet:
    """The sheet that holds the model's columns, cut down to its data rows and given its names."""
    if sheets and sheets[0].names is not None:
        return sheets[0]
    sheets = [replace(sheet, cells=_without_empty_rows(sheet.cells)) for sheet in sheets]
    sheets = [sheet for sheet in sheets if len(sheet.cells)]
    if not sheets:
        raise DataError("it has no data rows")
    names = Spellings(column.name for column in expected)
    hits = [list(_count_names(sheet, names, len(expected))) for sheet in sheets]
    most = max(map(max, hits))
    best = [(sheet, counts) for sheet, counts in zip(sheets, hits, strict=True) if max(counts) == most]
    if len(best) > 1:
        titles = " and ".join(repr(sheet.title) for sheet, _ in best)
        raise DataError(f"the table could be on the sheets {titles}; save the one you mean as its own file")
    sheet, counts = best[0]
    levels = Spellings(str(level) for column in expected for level in column.levels)
    if most:
        return _below_header(sheet, counts.index(most), levels, {column.name for column in expected})
    return _by_shape(sheet, levels, by_position)


def _count_names(sheet: Sheet, names: Spellings, enough: int) -> Iterator[int]:
    """How many of the names each top row holds, down to a row that holds them all."""
    for row in _top(sheet):
        yield (count := sum(bool(names.find(cell)) for cell in set(row)))
        if count >= enough:
            return


def _top(sheet: Sheet) -> list[list[str]]:
    return [list(map(str, row)) for row in sheet.cells.head(TOP_ROWS).to_numpy()]


def _by_shape(sheet: Sheet, levels: Spellings, by_position: bool) -> Sheet:
    """With no name to go by, the table starts at the first row that is full or holds only values."""

    def is_value(text: str) -> bool:
        return bool(readings(text) or levels.find(text)) or is_missing(text) or text.casefold() in TRUTHS

    rows = _top(sheet)
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    # pandas leaves the first cell of a header empty, above its index.
    sizes = [len(cells) + (not row[0].strip()) for row, cells in zip(rows, filled, strict=True)]
    start = next(at for at, cells in enumerate(filled) if sizes[at] == max(sizes) or all(map(is_value, cells)))
    first = filled[start]
    is_data = (any if by_position else all)(map(is_value, first))
    if len(first) > 1 and first == [str(number) for number in range(len(first))]:
        _require_numbering(first, rows[start + 1 :])
        is_data = False
    if not is_data:
        return _below_header(sheet, start, levels)
    cells = sheet.cells.iloc[start:]
    width = 1 + max(position for position in cells if not _blank(cells[position]).all())
    prefix = "column " if by_position else "x"  # Made-up names must not pass for the model's own.
    return _body(sheet, cells, [f"{prefix}{position}" for position in range(width)], levels)


def _require_numbering(first: list[str], below: list[list[str]]) -> None:
    """pandas numbers the columns of an array, but a short row of whole numbers may count up by chance."""
    columns = ([cell.strip() for cell in column if cell.strip()] for column in zip(*below, strict=True))
    if len(first) < 6 and not any(cells and not any(map(str.isdecimal, cells)) for cells in columns):
        names = ",".join(f"x{number}" for number in first)
        raise DataError(f"the first row, {','.join(first)}, could be a header or data; use the header {names}")


def _below_header(sheet: Sheet, header: int, levels: Spellings, wanted: Collection[str] = ()) -> Sheet:
    names = _top(sheet)[header]
    names = [alias if alias in wanted else name for name, alias in zip(names, _named_by_pandas(names), strict=True)]
    while not names[-1].strip():
        names.pop()
    return _body(sheet, sheet.cells.iloc[header + 1 :], names, levels)


def _named_by_pandas(names: list[str]) -> Iterator[str]:
    """A model that was fitted on this file knows an unnamed or a repeated column by the name that pandas gave it."""
    earlier: Counter[str] = Counter()
    for position, name in enumerate(names):
        if not name:
            yield f"Unnamed: {position}"
        else:
            yield f"{name}.{earlier[name]}" if earlier[name] and f"{name}.{earlier[name]}" not in names else name
        earlier[name] += 1


def _body(sheet: Sheet, cells: pd.DataFrame, names: list[str], levels: Spellings) -> Sheet:
    unit = cells.index.name
    while len(cells) > 1 and _is_footer([str(cell).strip() for cell in cells.iloc[-1]], levels):
        _log.warning("%s %s is a total or a note, not data, and is skipped", unit, cells.index[-1])
        cells = cells.iloc[:-1]
    for position in cells.columns[len(names) :]:
        if len(extra := cells[position][~_blank(cells[position])]):
            raise DataError(
                f"{unit} {extra.index[0]} has {extra.iloc[0]!r} beyond the last named column; "
                "name the column, or put quotes round values that hold the separator"
            )
    if sheet.widths is not None and len(short := cells.index[sheet.widths[cells.index] < len(names)]):
        raise DataError(
            f"{unit} {short[0]} has only {sheet.widths[short[0]]} of {len(names)} cells; "
            "complete it, with an empty cell for each missing value"
        )
    unused = [at for at, name in enumerate(names) if not name.strip() and _blank(cells[at]).all()]
    used = [at for at in range(len(names)) if at not in unused]
    return replace(sheet, cells=cells[used].set_axis(range(len(used)), axis=1), names=[names[at] for at in used])


def _is_footer(row: list[str], levels: Spellings) -> bool:
    label, *rest = filter(None, row)
    if levels.find(label) or readings(label) or is_missing(label):
        return False
    if _TOTAL.fullmatch(label):
        return all(readings(cell) or not any(map(str.isalpha, cell)) for cell in rest)
    # A lone word may be the key of a row whose values are all missing.
    return len(row) > 2 and not rest and label == row[0] and (" " in label or not label[0].isalnum())


def _blank(cells: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(cells.to_numpy())
    return np.array([not str(value).strip() for value in distinct], dtype=bool)[codes]


def _without_empty_rows(cells: pd.DataFrame) -> pd.DataFrame:
    empty = np.arange(len(cells))
    for position in cells:
        empty = empty[_blank(cells[position].iloc[empty])]
        if not len(empty):
            return cells
    return cells.drop(cells.index[empty])
