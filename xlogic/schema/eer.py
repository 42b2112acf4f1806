"""The parts of an enhanced entity-relationship (EER) model, and how names refer to them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from xlogic.conditions import Condition, Constraint
from xlogic.errors import suggestion
from xlogic.formulas import Formula
from xlogic.schema.origin import Origin, Place

BUILT_IN_LEVELS = ("feature", "attribute", "entity")
RECORD_LEVEL = "record"  # Its groups are a row's related records, so they differ from row to row.
MAX_SUPERTYPES = 100

Function = Literal["count", "sum", "mean", "min", "max"]


@dataclass(frozen=True)
class Aggregate:
    """A function of an attribute over the related records of an entity. A count needs no attribute."""

    function: Function
    entity: str
    attribute: str | None = None

    def __str__(self) -> str:
        return f"{self.function}({self.entity}{'' if self.attribute is None else '.' + self.attribute})"


@dataclass(frozen=True)
class Attribute:
    """A property of an entity or a relationship. `None` leaves a fact to the model and the data."""

    name: str
    column: str | None = None
    type: Literal["number", "integer", "category", "boolean"] | None = None
    min: float | None = None
    max: float | None = None
    levels: tuple[Any, ...] | None = None
    missing: bool | None = None
    immutable: bool = False
    direction: Literal["up", "down"] | None = None
    step: float | None = None
    protected: bool = False
    dummies: dict[Any, str | None] | None = field(default=None, hash=False)  # level -> column
    derived_from: tuple[str, ...] = ()  # With a formula, these are the names in it.
    formula: Formula | None = None
    aggregate: Aggregate | None = None
    where: Constraint | None = None  # Which records the aggregate is taken over.
    via: tuple[str, ...] = ()  # The relationships that lead to them, if several chains do.
    parts: tuple["Attribute", ...] = ()
    value_groups: dict[str, dict[str, tuple[Any, ...]]] = field(default_factory=dict, hash=False)
    label: str | None = None  # This and the next three are its words in a notice.
    unit: str | None = None
    reason: str | None = None
    level_labels: dict[Any, str] = field(default_factory=dict, hash=False)
    owner: str | None = None  # The entity or relationship that declares it.
    place: Place = field(default=(), compare=False, repr=False)

    @property
    def qualified(self) -> str:
        return self.name if self.owner is None else f"{self.owner}.{self.name}"


@dataclass(frozen=True)
class Entity:
    """A kind of thing that rows describe. It inherits the attributes of the supertypes in `is_a`."""

    name: str
    attributes: tuple[Attribute, ...] = ()
    key: tuple[str, ...] = ()
    is_a: tuple[str, ...] = ()
    when: Condition | None = None  # Which members of the supertypes belong to this subtype.
    disjoint: bool = False  # Nothing belongs to two of its subtypes.
    total: bool = False  # Each member belongs to one of its subtypes.
    table: str | None = None  # Its table in a database, where the names differ.


@dataclass(frozen=True)
class Relationship:
    """A link between two entities or more, which may have attributes of its own."""

    name: str
    between: tuple[str | None, ...]  # None is an end outside the schema, as ontologies have.
    cardinality: tuple[str, ...] = ()  # How many at each end, such as ("1", "0..N").
    attributes: tuple[Attribute, ...] = ()
    label: str | None = None  # Shown in place of the name, and need not be unique.
    join: tuple[tuple[str, str], ...] = ()  # Pairs of attributes, one of each end, in which related records agree.


@dataclass(frozen=True)
class Rule(Constraint):
    """A constraint together with the form in which the schema states it."""

    written: str | dict[str, Any] = field(compare=False)


def flattened(attributes: Iterable[Attribute]) -> Iterator[Attribute]:
    """Each attribute, followed by its parts."""
    for attribute in attributes:
        yield attribute
        yield from flattened(attribute.parts)


@dataclass(frozen=True)
class EER:
    """A whole model: its entities, relationships and constraints, with look-up by name."""

    entities: dict[str, Entity] = field(default_factory=dict)
    relationships: dict[str, Relationship] = field(default_factory=dict)
    unowned: tuple[Attribute, ...] = ()
    target: str | None = None
    hierarchies: dict[str, dict[str, tuple[str, ...]]] = field(default_factory=dict)
    constraints: tuple[Rule, ...] = ()
    proposed_constraints: tuple[Rule, ...] = ()  # Awaiting review; nothing obeys them.
    declined: tuple[Any, ...] = ()  # The classes whose rows get a notice.
    origin: Origin = field(default_factory=Origin, compare=False, repr=False)

    @cached_property
    def outermost(self) -> tuple[Attribute, ...]:
        """The attributes that are not part of another."""
        owners: list[Entity | Relationship] = [*self.entities.values(), *self.relationships.values()]
        return (*(attribute for owner in owners for attribute in owner.attributes), *self.unowned)

    @cached_property
    def attributes(self) -> tuple[Attribute, ...]:
        return tuple(flattened(self.outermost))

    @cached_property
    def _by_name(self) -> dict[str, list[Attribute]]:
        by_name = defaultdict(list)
        for attribute in self.attributes:
            for name in {attribute.name, attribute.qualified}:
                by_name[name].append(attribute)
        return dict(by_name)

    def lineage(self, entity: str) -> list[str]:
        """The entity and all its supertypes, nearest first."""
        found = [entity]
        for name in found:
            found += [parent for parent in self.entities[name].is_a if parent not in found]
            if len(found) > MAX_SUPERTYPES + 1:
                raise self.origin.error(("entities", entity), f"too many supertypes; the limit is {MAX_SUPERTYPES}")
        return found

    @cached_property
    def _subtypes(self) -> dict[str, list[Entity]]:
        subtypes = defaultdict(list)
        for entity in self.entities.values():
            for parent in set(entity.is_a):
                subtypes[parent].append(entity)
        return dict(subtypes)

    def subtypes(self, entity: str) -> list[Entity]:
        return self._subtypes.get(entity, [])

    def find(self, name: str, place: Place = (), within: str | None = None) -> Attribute | None:
        """The attribute called `name` or `Entity.name`; one that `within` has or inherits comes first."""
        prefix, _, rest = name.partition(".")
        for owner, short in (within, name), (prefix, rest):
            for holder in self.lineage(owner) if owner and owner in self.entities else [owner]:
                for attribute in self._by_name.get(short, []):
                    if attribute.owner == holder:
                        return attribute
        candidates = self._by_name.get(name, [])
        if len(candidates) > 1:
            choices = " or ".join(repr(candidate.qualified) for candidate in candidates)
            raise self.origin.error(place, f"{name!r} is ambiguous; write {choices}")
        return candidates[0] if candidates else None

    def parents(self, attribute: Attribute) -> list[Attribute]:
        """What a derived attribute is directly computed from; a composite stands for its parts.

        A formula may also name a column that the schema does not declare.
        """
        place = (*attribute.place, "formula" if attribute.formula else "derived_from")
        found: list[Attribute] = []
        for name in attribute.derived_from:
            source = self.find(name, place, within=attribute.owner)
            if attribute.formula and (source := source or Attribute(name)).parts:
                raise self.origin.error(place, f"{name!r} is a composite; name one of its parts")
            if source is None:
                raise self.origin.error(place, f"no attribute is called {name!r}; {suggestion(name, self._by_name)}")
            found += [part for part in flattened([source]) if not part.parts]
        return found

    def ancestry(self, attribute: Attribute) -> list[Attribute]:
        """The attribute and all that it is derived from, however indirectly."""
        found, seen = [attribute], {attribute}
        for step in found:
            new = [parent for parent in dict.fromkeys(self.parents(step)) if parent not in seen]
            found += new
            seen.update(new)
        return found

    @cached_property
    def target_attribute(self) -> Attribute | None:
        """The target, which need not be declared as an attribute."""
        if self.target is None:
            return None
        return self.find(self.target, ("target",)) or Attribute(self.target)
