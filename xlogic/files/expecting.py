"""What a model expects of each column of a file."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from xlogic.files.columns import Expected
from xlogic.importers.columns import Keys
from xlogic.importers.source import Need
from xlogic.importers.spec import unnamed
from xlogic.model.features import is_missing
from xlogic.schema import Schema


class Model(Protocol):
    """A model as far as it tells of its columns."""

    @property
    def names(self) -> Sequence[str] | None: ...

    width: int
    dropped: set[int]

    def known_needs(self) -> Mapping[int, Need]: ...


def expected_by(model: Model, schema: Schema | None = None) -> list[Expected]:
    needs, names = model.known_needs(), model.names or unnamed(model.width)
    mapping = schema.mapping(names) if schema and any(need.keys for need in needs.values()) else None

    def column(place: int, name: str) -> Expected:
        if (need := needs.get(place)) is None:
            return Expected(name, required=place not in model.dropped)
        if need.levels is None:
            return Expected(name, "number")
        if levels := tuple(level for level in need.levels if level is None or not is_missing(level)):
            return Expected(name, "category", tuple(dict.fromkeys((*levels, *need.marks))))
        if not (need.keys and _hashes_text(need.keys)):
            return Expected(name)
        declared = mapping.attribute(name).levels if mapping and name in mapping.features else None
        return Expected(name, "category", tuple(declared or ()), hashes=need.keys)

    # The formulas' sources are features too, though the model does not read them. Unnamed columns go by position.
    has_sources = model.names and schema and any(attribute.formula for attribute in schema.attributes)
    sources = schema.mapping(names).beside if schema and has_sources else ()
    return [*(column(*pair) for pair in enumerate(names)), *(Expected(name, required=False) for name in sources)]


def _hashes_text(keys: Keys) -> bool:
    """False for codes, and for keys that a step computes from numbers."""
    try:
        keys.recognises(["text"])
    except (TypeError, ValueError):
        return False
    return not keys.positional
