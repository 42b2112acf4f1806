"""Split a file into cells, whatever its format, and interpret none of them."""

import csv
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from io import BytesIO, StringIO, TextIOWrapper
from typing import Any

import pandas as pd
from bs4 import UnicodeDammit

from xlogic.errors import DataError, require
from xlogic.files.columns import Uncomputed
from xlogic.files.content import MAX_BYTES, ZIP_MAGIC, check_size, open_archive, parsing
from xlogic.spelling import Spellings

MAX_CELLS = 100_000_000
TOP_ROWS = 50  # The header is among these.

SEPARATORS = ",;\t|"
# An object, perhaps below a comment or a code fence, which is then named as the fault.
_JSON = re.compile(r'(?:(?:#|//|```)[^\n]*\n){0,5}[\s\[]*\{\s*"')
_FORMULA = re.compile(rb"<(\w+:)?f[\s>/]")
_STALE = re.compile(rb'fullCalcOnLoad="(1|true)"')  # Programs that cannot compute formulas ask Excel to.
_OTHER_FORMATS = {b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file", b"\x1f\x8b": "compressed"}


@dataclass(frozen=True)
class Sheet:
    """Cells in numbered columns, indexed by the line or row number that a person sees."""

    cells: pd.DataFrame
    names: list[str] | None = None  # None if the names are somewhere among the cells.
    decimal_mark: str | None = "."  # What the format implies, where the numbers do not tell.
    widths: pd.Series | None = None  # The cells written on each line, if some lines may have been padded.
    title: str = ""
    typed: bool = False  # The format has numbers, truths and nulls of its own, so a cell of text is meant as text.


def read_sheets(content: bytes, names: Sequence[str] = ()) -> list[Sheet]:
    """The file's one sheet, or those of a workbook. The content tells the format, and the `names` the separator."""
    if content.startswith(b"PAR1"):
        return [_parquet(content)]
    if content.startswith(ZIP_MAGIC):
        return _workbook(content)
    for magic, description in _OTHER_FORMATS.items():
        if content.startswith(magic):
            raise DataError(f"it is {description}; save it as CSV or xlsx")
    # It follows a byte order mark, or else takes the first of these that fits. So valid UTF-8 is never guessed at.
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    is_known = (decoded.original_encoding or "").startswith(("utf-", "windows-1252"))
    if not is_known or decoded.contains_replacement_characters:
        raise DataError("it is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV in UTF-8")
    text = str(decoded.unicode_markup).replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    return [_json_lines(text) if _JSON.match(text) else _delimited(text, names)]


def _delimited(text: str, names: Sequence[str]) -> Sheet:
    top = "\n".join(text[:1_000_000].split("\n", TOP_ROWS)[:TOP_ROWS])
    with parsing("CSV"), _long_cells():
        separator = _separator(top, Spellings(names))
        # Spaces may belong to a level, so they are skipped only where they would hide an opening quote.
        padded = re.search(f'[{separator}] +"[^{separator}\n]', text) is not None
        options: dict = {"delimiter": separator, "skipinitialspace": padded}
        width = max(map(len, csv.reader(StringIO(top), **options)), default=0) or 1
        _check_cells(text.count("\n"), width)
        as_written: dict = {"dtype": object, "na_filter": False, "skip_blank_lines": False}
        encoded = text.encode()
        cells = _numbered(pd.read_csv(BytesIO(encoded), names=range(width), **as_written, **options), "line")
        widths = None
        if (cells[width - 1].to_numpy() == "").any():
            lines = TextIOWrapper(BytesIO(encoded), "utf-8")  # A StringIO would take four bytes for each character.
            widths = pd.Series(map(len, csv.reader(lines, **options)), index=cells.index)
    return Sheet(cells, decimal_mark="." if separator == "," else None, widths=widths)


@contextmanager
def _long_cells() -> Iterator[None]:
    """The csv module refuses a cell of more than 131,072 characters, by a setting of the whole process."""
    before = csv.field_size_limit(MAX_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _separator(top: str, names: Spellings) -> str:
    """The one that gives a line most of the names, or else that gives all lines one width. A sniffer breaks ties."""

    @cache
    def is_name(cell: str) -> bool:
        return any(map(str.isalpha, cell)) and bool(names.find(cell))

    def fit(separator: str) -> tuple[int, bool]:
        lines = [cells for cells in csv.reader(StringIO(top), delimiter=separator, skipinitialspace=True) if cells]
        named = max((sum(map(is_name, set(cells))) for cells in lines), default=0)
        return named, len(set(map(len, lines))) == 1 and len(lines[0]) > 1

    fits = {separator: fit(separator) for separator in SEPARATORS if separator in top}
    best = [separator for separator, own in fits.items() if own == max(fits.values())]
    if len(best) == 1 and any(fits[best[0]]):
        return best[0]
    import clevercsv  # It is slow to import, and seldom needed.

    dialect = clevercsv.Sniffer().sniff(top[:4000].rpartition("\n")[0] or top[:4000], delimiters=best or SEPARATORS)
    return (dialect and dialect.delimiter) or ","


def _json_lines(text: str) -> Sheet:
    records = {}
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            try:
                records[number] = dict(json.loads(line).items())
            except (ValueError, AttributeError, RecursionError) as error:
                raise DataError(f"line {number} is not one JSON object, as JSON Lines requires") from error
    _check_cells(len(records), len(set().union(*records.values())))
    return _named(pd.DataFrame(list(records.values()), pd.Index(list(records), name="line"), dtype=object))


def _parquet(content: bytes) -> Sheet:
    parquet = require("pyarrow.parquet", "parquet")
    with parsing("Parquet"):
        file = parquet.ParquetFile(BytesIO(content))
        _check_cells(file.metadata.num_rows, file.metadata.num_columns)
        check_size(sum(file.metadata.row_group(k).total_byte_size for k in range(file.num_row_groups)))
        _check_texts(parquet, content)
        frame = file.read().to_pandas()
        keys = [name for name in frame.index.names if name is not None and name not in frame]
        return _named(_numbered(frame.reset_index(keys) if keys else frame, "row", start=0))


def _check_texts(parquet: Any, content: bytes) -> None:
    """Parquet stores a repeated text or prefix once, so a small file can hold a vast table."""
    file = parquet.ParquetFile(BytesIO(content))
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    chunks = [group.column(k) for group in groups for k in range(group.num_columns)]
    texts = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    deltas = texts & {chunk.path_in_schema for chunk in chunks if any("DELTA" in name for name in chunk.encodings)}
    coded = sorted(texts - deltas)
    check_size(size := _text_bytes(parquet.ParquetFile(BytesIO(content), read_dictionary=coded).read(coded)))
    # Arrow cannot read these as dictionaries. In small batches, the excess shows before it fills the memory.
    for batch in file.iter_batches(64, columns=sorted(deltas)) if deltas else ():
        check_size(size := size + batch.nbytes)


def _text_bytes(table: Any) -> int:
    compute = require("pyarrow.compute", "parquet")
    chunks = (chunk for column in table.columns for chunk in column.chunks if hasattr(chunk, "dictionary"))
    return sum(compute.binary_length(one.dictionary).take(one.indices).sum().as_py() or 0 for one in chunks)


def _workbook(content: bytes) -> list[Sheet]:
    with parsing("xlsx"), warnings.catch_warnings(action="ignore"):  # openpyxl warns about styles.
        archive = open_archive(content)
        if "xl/workbook.xml" not in archive.namelist():
            raise DataError("this zip archive is not an xlsx workbook")
        load = partial(require("openpyxl", "xlsx").load_workbook, read_only=True)
        book, sheets = load(BytesIO(content), data_only=True), []
        parts = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
        formulas = load(BytesIO(content)) if any(_FORMULA.search(archive.read(name)) for name in parts) else None
        is_stale = _STALE.search(archive.read("xl/workbook.xml")) is not None
        for sheet in book.worksheets:
            rows, width = [], 0
            for row in _values(sheet, formulas and formulas[sheet.title], is_stale):
                rows.append(row)
                width = max(width, len(row))
                _check_cells(len(rows), width)
            if width and sheet.sheet_state == "visible":
                cells = pd.DataFrame(rows, dtype=object)
                sheets.append(Sheet(_numbered(cells.where(cells.notna(), ""), "row"), title=sheet.title))
        return sheets


def _values(results: Any, formulas: Any, is_stale: bool) -> Iterator[Sequence[Any]]:
    """The rows of a sheet. openpyxl gives either the stored results or the `formulas`, so it is opened both ways."""

    def value(result: Any, written: Any) -> Any:
        # A result of empty text is stored with the type "str". XlsxWriter stores 0 for what it cannot compute.
        is_absent = result.data_type != "str" if result.value is None else is_stale and result.value == 0
        return Uncomputed() if written.data_type == "f" and is_absent else result.value

    results.reset_dimensions()  # Some programs record a wrong size.
    if formulas is None:
        return results.iter_rows(values_only=True)
    formulas.reset_dimensions()
    return (list(map(value, *pair)) for pair in zip(results.iter_rows(), formulas.iter_rows(), strict=True))


def _numbered(cells: pd.DataFrame, unit: str, start: int = 1) -> pd.DataFrame:
    return cells.set_axis(pd.RangeIndex(start, start + len(cells), name=unit))


def _named(frame: pd.DataFrame) -> Sheet:
    return Sheet(frame.set_axis(range(frame.shape[1]), axis=1), names=list(map(str, frame.columns)), typed=True)


def _check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise DataError(f"it has {rows:,} rows of {columns:,} cells, and the limit is {MAX_CELLS:,} cells")
