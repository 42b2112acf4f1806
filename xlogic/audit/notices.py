"""An audit's notices as files: a letter for each declined row, and an index of them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from xlogic.audit.folder import replacing
from xlogic.audit.limits import require_inside
from xlogic.audit.sheet import as_text, notice_cells
from xlogic.audit.solver import Record
from xlogic.audit.tally import Tally
from xlogic.errors import QueryError, XlogicError
from xlogic.presentation.letters import SUFFIXES, Template
from xlogic.render.values import shown

INDEX, REVIEW = "index.csv", "review"
COLUMNS = ["row", "key", "prediction", "status", "files", "review", "principal reasons", "precision", "advice"]
LONGEST_KEY = 60  # Of a key's characters, a file's name keeps this many, which every file system takes.
Paths = Iterable[str | PathLike[str]]


def templates_from(paths: Paths | str | PathLike[str], columns: Iterable[Any]) -> list[Template]:
    """The given templates, each tried out, or else both built-in ones."""
    given = [Template(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
    if len({template.form for template in given}) < len(given):
        raise QueryError("give at most one template for text and one for HTML")
    for template in given:
        template.try_out(columns)
    return given or [Template(None, form) for form in SUFFIXES]


def require_empty(folder: Path) -> None:
    """A letter that is left from another run could be sent by mistake."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise XlogicError(f"{folder} is not an empty folder; give a new one, so that no older letter is among these")


def remove_notices(folder: Path) -> None:
    """Take away the letters of an audit's earlier run, whose keys may have been others."""
    for place in folder, folder / REVIEW:
        require_inside(place)
        for path in (path for suffix in SUFFIXES.values() for path in place.glob(f"row-*{suffix}")):
            path.unlink()


def write_notices(tally: Tally, folder: Path, templates: Sequence[Template]) -> dict[str, int]:
    """Returns how many rows have each status. A row that failed is listed too, since it may be owed a letter."""
    statuses: Counter[str] = Counter()
    make_folder(folder)
    with replacing(folder / INDEX, "x", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        index = csv.writer(file)
        index.writerow(COLUMNS)
        for record in tally.records():
            if "prediction" not in record:
                cells = {"status": "failed", "review": record["problem"]}
            elif notice := record.get("notice"):
                files = [_write_letter(tally, record, folder, template) for template in templates]
                cells = {"status": REVIEW if notice["review"] else "ready", "files": " ".join(files)}
                cells |= notice_cells(notice)
            else:
                continue
            statuses[cells["status"]] += 1
            index.writerow(as_text((record | cells).get(column)) for column in COLUMNS)
    return {status: statuses[status] for status in ("ready", REVIEW, "failed")}


def _write_letter(tally: Tally, record: Record, folder: Path, template: Template) -> str:
    """The row's number keeps names apart. Only a key's plainest characters follow it, so no key can name a path."""
    row, key, notice = int(record["row"]), record["key"], record["notice"]
    words = [] if key is None else re.findall(r"[A-Za-z0-9]+", shown(key)[:LONGEST_KEY])
    name = Path(REVIEW if notice["review"] else "", "-".join(["row", str(row), *words]) + SUFFIXES[template.form])
    fields = None if tally.rows is None else tally.rows.iloc[[row]].astype(object).iloc[0]
    letter = template.filled(notice["letter"], fields, key)
    make_folder((folder / name).parent)
    with replacing(folder / name) as file:
        file.write(letter.encode(errors="backslashreplace"))
    return name.as_posix()


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise XlogicError(f"cannot use {folder} as a folder: {error.strerror}") from None
