"""What cannot be certified says so."""

from typing import NoReturn

from xlogic.errors import QueryError

NEAR_TIE = "the row lies so near a tie that the model's own answer can vary"


class Refusal(QueryError):
    """Why a claim cannot be written down."""


def refuse(reason: str) -> NoReturn:
    raise Refusal(reason)
