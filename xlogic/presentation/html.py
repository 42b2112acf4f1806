"""A result's text as HTML for a notebook. It has the same words, no script, and takes the notebook's own colours."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby

from xlogic.presentation.tables import Share, TableLine, Text
from xlogic.render.values import ASSUMED, printable

CELL = "text-align:left;padding:2px 14px 2px 0;vertical-align:top"
BAR = "display:inline-block;width:80px;height:9px;margin-right:8px;background:linear-gradient(90deg,{})"


def as_html(words: str) -> str:
    """A paragraph starts with its heading. The assumptions are folded, since they can run to hundreds."""
    lines = words.lines if isinstance(words, Text) else words.splitlines()
    paragraphs = (list(some) for has_words, some in groupby(lines, bool) if has_words)
    return f'<div class="xlogic">{"".join(map(_paragraph, paragraphs))}</div>'


def _paragraph(lines: list[str]) -> str:
    if lines[0] == ASSUMED:
        items = "".join(f"<li>{_safe(line)}</li>" for line in lines[1:])
        return f"<details><summary>What this assumes</summary><ul>{items}</ul></details>"
    return f'<div style="margin:0 0 12px">{"".join(_blocks(lines))}</div>'


def _blocks(lines: list[str]) -> Iterator[str]:
    for columns, some in groupby(lines, lambda line: len(line.cells) if isinstance(line, TableLine) else 0):
        if columns:
            yield _table(line for line in some if isinstance(line, TableLine))
            continue
        for line in some:
            depth = len(line) - len(line.lstrip(" "))
            style = f"margin-left:{depth / 2:g}em" if depth else "font-weight:600"
            yield f'<div style="{style}">{_safe(line)}</div>'


def _table(lines: Iterable[TableLine]) -> str:
    rows = ("".join(_cell(cell, "th" if line.is_head else "td") for cell in line.cells) for line in lines)
    return f'<table style="margin:4px 0 4px 1em">{"".join(f"<tr>{row}</tr>" for row in rows)}</table>'


def _cell(cell: str, tag: str) -> str:
    if not isinstance(cell, Share):
        return f'<{tag} style="{CELL}">{_safe(cell)}</{tag}>'
    low, high = (f"{bound:.1%}" for bound in cell.bounds)
    bar = BAR.format(f"#2166ac {low},#a6c4e2 {low} {high},#8882 {high}")
    return f'<td style="{CELL};white-space:nowrap"><span style="{bar}"></span>{_safe(cell)}</td>'


def _safe(words: str) -> str:
    """Notebooks typeset what stands between two dollar signs or after a backslash, unless an element parts them."""
    return escape(printable(words.strip())).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
