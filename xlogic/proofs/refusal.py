"""What cannot be certified says so."""

from typing import NoReturn

from xlogic.errors import QueryError

NEAR_TIE = "the row lies so near a tie that the model's own answer can vary"
UNPROVABLE = "its proof hangs on rounding that cannot be replayed"


class Refusal(QueryError):
    """Why a claim cannot be written down."""


class NotWritten(QueryError):
    """A certificate or an export was not written. Its `args` are what it was to be, and the reason."""

    @property
    def reason(self) -> str:
        return str(self.args[1])

    def __str__(self) -> str:
        return f"no {self.args[0]} was written: {self.reason}"


def refuse(reason: str) -> NoReturn:
    raise Refusal(reason)
