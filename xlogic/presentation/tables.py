"""Lines of text that remember their structure, so that a notebook can show the same words as a real table."""

from collections.abc import Iterable, Sequence
from typing import Self

import pandas as pd

from xlogic.render.values import printable


class Structured(str):
    """A string with more to it. A copy is a plain one."""

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)


class Share(Structured):
    """The text of a number from 0 to 1 that is known to lie between two bounds, and can be drawn as a bar."""

    bounds: tuple[float, float]

    def __new__(cls, words: str, low: float, high: float) -> Self:
        (share := super().__new__(cls, words)).bounds = low, high
        return share


class TableLine(Structured):
    """A line whose cells are aligned with those of its neighbours."""

    cells: tuple[str, ...]
    is_head: bool

    def __new__(cls, line: str, cells: Iterable[str], is_head: bool = False) -> Self:
        made = super().__new__(cls, line)
        made.cells, made.is_head = tuple(cells), is_head
        return made


class Text(Structured):
    """Lines joined into one text, in which no name can forge a line."""

    lines: list[str]

    def __new__(cls, lines: Iterable[str]) -> Self:
        made = super().__new__(cls, "\n".join(map(printable, lines := list(lines))))
        made.lines = lines
        return made


def indented(line: object, *first: str, width: int = 0) -> str:
    """A line under a heading, perhaps after a cell that is padded to a width. A table's line stays one."""
    words = "  ".join(["", *(cell.ljust(width) for cell in first), str(line)])
    if isinstance(line, TableLine):
        return TableLine(words, (*first, *line.cells), line.is_head)
    return TableLine(words, (*first, str(line))) if first else words


def aligned(rows: Sequence[Sequence[str]], has_head: bool = False) -> list[TableLine]:
    """Cells in columns. Under a head they are figures, which are set to the right of their names."""
    widths = [max(len(printable(cell)) for cell in column) for column in zip(*rows, strict=True)]

    def padded(cells: Sequence[str]) -> str:
        each = enumerate(zip(map(printable, cells), widths, strict=True))
        return "  ".join(cell.rjust(width) if has_head and k else cell.ljust(width) for k, (cell, width) in each)

    return [TableLine(padded(cells).rstrip(), cells, has_head and not k) for k, cells in enumerate(rows)]


def frame_lines(table: pd.DataFrame) -> list[TableLine]:
    """A table of texts, with its index and its columns' names."""
    body = ([str(name), *cells] for name, *cells in table.astype(object).itertuples())
    return aligned([["", *map(str, table.columns)], *body], has_head=True)
