"""Writing a file that the user asked for."""

from os import PathLike
from pathlib import Path

from xlogic.errors import XlogicError


def save(path: str | PathLike[str], content: bytes) -> None:
    try:
        Path(path).write_bytes(content)
    except OSError as error:
        raise XlogicError(f"cannot write {path}: {error.strerror}") from None
