"""Typed access to a schema document, where each failure says its place."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from xlogic.errors import SchemaError, suggestion
from xlogic.schema.origin import Origin, Place

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Cursor:
    """One value in a schema document, with the place that an error about it should name."""

    value: Any
    origin: Origin
    place: Place = ()

    def error(self, message: str) -> SchemaError:
        return self.origin.error(self.place, message)

    def expected(self, what: str) -> SchemaError:
        found = {dict: "a mapping", list: "a list", type(None): "nothing"}.get(type(self.value))
        return self.error(f"expected {what}, found {found or repr(self.value)[:60]}")

    def pairs(self) -> list[tuple["Cursor", "Cursor"]]:
        if not isinstance(self.value, dict | None):
            raise self.expected("a mapping of `name: value`")
        return [(self._child(key, str(key)), self._child(value, str(key))) for key, value in (self.value or {}).items()]

    def named(self) -> list[tuple[str, "Cursor"]]:
        """The entries of a mapping, or of a list of names and mappings."""
        if not isinstance(self.value, list | tuple):
            return [(key.name(), value) for key, value in self.pairs()]
        entries = []
        for item in self.items():
            bare = not isinstance(item.value, dict)
            entries += [(item.name(), Cursor(None, self.origin, item.place))] if bare else item.named()
        return entries

    def definitions(self) -> dict[str, "Cursor"]:
        found = {}
        for name, body in self.named():
            if name in found:
                raise body.error(f"{name!r} is defined twice")
            found[name] = body
        return found

    def fields(self, known: Collection[str]) -> dict[str, "Cursor"]:
        """The entries of a mapping with fixed keys, without the empty ones."""
        for key, _ in self.pairs():
            if key.value not in known:
                raise key.error(f"unknown key {key.value!r}; {suggestion(key.value, known)}")
        return {key.value: value for key, value in self.pairs() if value.value is not None}

    def items(self) -> list["Cursor"]:
        """The items of a list; a lone value is a list of one."""
        if not isinstance(self.value, list | tuple):
            return [] if self.value is None else [self]
        return [self._child(item, position) for position, item in enumerate(self.value)]

    def name(self) -> str:
        if type(self.value) is not int and not (isinstance(self.value, str) and self.value):
            raise self.expected("a name (in quotes, if it looks like something else)")
        return str(self.value)

    def text(self) -> str:
        if not (isinstance(self.value, str) and self.value.strip()):
            raise self.expected("some words (in quotes, if they look like something else)")
        return self.value.strip()

    def names(self) -> tuple[str, ...]:
        return tuple(item.name() for item in self.items())

    def choice(self, known: Collection[str], what: str) -> str:
        if (name := self.name()) not in known:
            raise self.error(f"unknown {what} {name!r}; {suggestion(name, known)}")
        return name

    def flag(self) -> bool:
        if (flag := _FLAGS.get(str(self.value).lower())) is None:
            raise self.expected("true or false")
        return flag

    def number(self) -> float:
        numeric = isinstance(self.value, int | float) and not isinstance(self.value, bool)
        if not (numeric and abs(self.value) <= sys.float_info.max):
            raise self.expected("a finite number")
        return float(self.value)

    def level(self) -> Any:
        if not isinstance(self.value, str | int | float):
            raise self.expected("text, a number, true or false (`missing: true` allows no value)")
        return self.value

    def levels(self) -> tuple[Any, ...]:
        levels = tuple(item.level() for item in self.items())
        if not levels or len(set(levels)) < len(levels):
            raise self.error("list one value or more, each once")
        return levels

    def _child(self, value: Any, key: object) -> "Cursor":
        return Cursor(value, self.origin, (*self.place, key))
