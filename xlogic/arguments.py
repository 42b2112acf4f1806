"""Checks on the arguments of the public methods."""

from collections.abc import Iterable
from numbers import Integral, Real

from xlogic.errors import QueryError, suggestion


def require_choice(argument: str, given: object, choices: Iterable[str]) -> None:
    if given not in list(choices):
        raise QueryError(f"unknown {argument} {given!r}; {suggestion(given, choices)}")


def require_count(argument: str, given: object, least: int) -> None:
    if not isinstance(given, Integral) or int(given) < least:
        raise QueryError(f"{argument} is {given!r}; it must be a whole number, at least {least}")


def require_amount(argument: str, given: object) -> None:
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 <= float(given) < float("inf"):
        raise QueryError(f"{argument} is {given!r}; it must be a finite number, at least 0")
