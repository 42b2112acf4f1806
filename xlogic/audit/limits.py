"""How large an audit may be. An audit that would be too large to open is not written."""

from pathlib import Path

from xlogic.errors import XlogicError

# A folder may come from someone else, so these bound the memory and time that opening it can take.
LIMITS = {
    "bytes in a manifest or a record": 100_000_000,
    "cells in its table": 200_000_000,
    "columns to group by": 100,
    "levels of scores": 100,
    "mean scores": 10_000_000,
}
MOST_BYTES = LIMITS["bytes in a manifest or a record"]


def limit(count: int, what: str) -> None:
    if count > LIMITS[what]:
        raise XlogicError(f"the audit is too large: the limit is {LIMITS[what]:,} {what}")


def within_limit(content: bytes) -> bytes:
    limit(len(content), "bytes in a manifest or a record")
    return content


def require_inside(path: Path) -> None:
    """The folder may be someone else's. Nothing is read or written by way of a link out of it, a pipe or a device."""
    if path.is_symlink() or (path.exists() and not path.is_file() and not path.is_dir()):
        raise XlogicError(f"{path} is a link or a special file; put a copy of what it stands for in its place")
