"""What cannot be certified says so."""

from typing import NoReturn

from xlogic.errors import QueryError


def refuse(reason: str) -> NoReturn:
    raise QueryError(f"no certificate was written: {reason}")
