"""What an aggregate ranges over: the chain of relationships to its records, and the attributes that it reads."""

from dataclasses import dataclass, field

from xlogic.conditions import Condition, Constraint, Member, atoms, names_in, renamed
from xlogic.errors import suggestion
from xlogic.schema.eer import EER, RECORD_LEVEL, Aggregate, Attribute, Function, Relationship, flattened
from xlogic.schema.origin import Place


@dataclass(frozen=True)
class Link:
    """One step of a chain: from the records of the entity `start` to those of `end` that agree with them."""

    relationship: str
    start: str
    end: str
    start_columns: tuple[str, ...]
    end_columns: tuple[str, ...]
    to_many: bool


Chain = tuple[Link, ...]


@dataclass(frozen=True)
class Reading:
    """An attribute that an aggregate reads, and the entity of the chain whose table holds it."""

    entity: str
    attribute: Attribute

    @property
    def name(self) -> str:
        return f"{self.entity}.{self.attribute.name}"

    @property
    def column(self) -> str:
        return self.attribute.column or self.attribute.name


@dataclass(frozen=True)
class Aggregation:
    """An aggregate with its names resolved. As in a join, it has one term for each way along the chain."""

    attribute: Attribute
    function: Function
    chain: Chain
    value: Reading | None  # A plain count has none.
    where: Condition | None  # Its names are the keys of `readings`.
    readings: dict[str, Reading] = field(hash=False)  # Those of the value and of the condition.

    @property
    def entity(self) -> str:
        return self.chain[-1].end

    @property
    def related(self) -> tuple[str, ...]:
        """The entities whose records can be deleted. Those of which the row has only one describe the row itself."""
        first = next((k for k, link in enumerate(self.chain) if link.to_many), len(self.chain) - 1)
        return tuple(link.end for link in self.chain[first:])

    def __str__(self) -> str:
        return f"{self.attribute.aggregate}{f' where {self.attribute.where.label}' if self.attribute.where else ''}"


@dataclass(frozen=True)
class Tie(Constraint):
    """A constraint that holds between aggregates, whatever their records are."""

    from_tables: bool = False  # Whether it rests on what the tables hold, and not on the schema alone.
    test: str | None = None  # If it multiplies two aggregates, this is the hidden variable that says whether it holds.


def aggregations(schema: EER) -> dict[Attribute, Aggregation]:
    """Every aggregate of a schema. One that cannot be resolved is an error."""
    return {attribute: _resolved(schema, attribute) for attribute in schema.attributes if attribute.aggregate}


def column_of(schema: EER, entity: str, name: str) -> str:
    """The column of an entity's table that a key or a join names. A foreign key need not be listed as an attribute."""
    attribute = _held(schema, entity).get(name)
    return attribute.column or name if attribute else name


def _held(schema: EER, entity: str) -> dict[str, Attribute]:
    owners = reversed(schema.lineage(entity))
    return {a.name: a for owner in owners for a in flattened(schema.entities[owner].attributes) if not a.parts}


def _resolved(schema: EER, attribute: Attribute) -> Aggregation:
    assert attribute.aggregate is not None
    aggregate, place = attribute.aggregate, (*attribute.place, "aggregate")
    if attribute.owner not in schema.entities:
        raise schema.origin.error(place, "an aggregate must be an attribute of the entity that has the records")
    if aggregate.function == "count" and f"{aggregate.entity}.{aggregate.attribute}" in schema.entities:
        aggregate = Aggregate("count", f"{aggregate.entity}.{aggregate.attribute}")
    if RECORD_LEVEL in schema.hierarchies:
        message = f"beside aggregates, the level {RECORD_LEVEL!r} is built in; choose another name"
        raise schema.origin.error(("hierarchies", RECORD_LEVEL), message)
    if aggregate.entity not in schema.entities:
        hint = suggestion(aggregate.entity, schema.entities)
        raise schema.origin.error(place, f"unknown entity {aggregate.entity!r}; {hint}")
    chain = _chain(schema, attribute, aggregate.entity)
    value = None if aggregate.attribute is None else _reading(schema, aggregate.attribute, [aggregate.entity], place)
    if value and aggregate.function != "count" and value.attribute.type == "category":
        raise schema.origin.error(place, f"{value.name!r} is a category, so it can only be counted")
    where, named = _condition(schema, attribute, chain)
    readings = {reading.name: reading for reading in [*([value] if value else []), *named]}
    return Aggregation(attribute, aggregate.function, chain, value, where, readings)


def _condition(schema: EER, attribute: Attribute, chain: Chain) -> tuple[Condition | None, list[Reading]]:
    if attribute.where is None:
        return None, []
    place, condition = (*attribute.place, "where"), attribute.where.condition
    nearest_first = [chain[-1].end, *(link.start for link in reversed(chain))]
    named = {name: _reading(schema, name, nearest_first, place) for name in sorted(names_in(condition))}
    for atom in atoms(condition):
        if isinstance(atom, Member) and (levels := named[atom.name].attribute.levels):
            for value in (value for value in atom.values if value not in levels):
                message = f"{value!r} is not a level of {atom.name!r}; {suggestion(value, levels)}"
                raise schema.origin.error(place, message)
    return renamed(condition, {name: reading.name for name, reading in named.items()}), list(named.values())


def _reading(schema: EER, name: str, entities: list[str], place: Place) -> Reading:
    """The attribute that a name means, in the first of the entities to have one."""
    known = [Reading(entity, attribute) for entity in entities for attribute in _held(schema, entity).values()]
    reading = next((one for one in known if name in (one.attribute.name, one.name, one.attribute.qualified)), None)
    if reading is None:
        hint = suggestion(name, [one.name if "." in name else one.attribute.name for one in known])
        raise schema.origin.error(place, f"{name!r} is not an attribute of {' or '.join(entities)}; {hint}")
    if inner := reading.attribute.aggregate:
        message = f"{reading.name!r} is itself an aggregate, and aggregates do not nest"
        raise schema.origin.error(place, f"{message}; aggregate the records of {inner.entity} directly")
    return reading


def _chain(schema: EER, attribute: Attribute, entity: str) -> Chain:
    """The shortest chain from the attribute's owner to an entity, over the relationships in `via` if there are any."""
    owner, place = str(attribute.owner), (*attribute.place, "via" if attribute.via else "aggregate")
    if entity == owner:
        raise schema.origin.error(place, f"{owner} cannot aggregate its own kind; make the related ones another entity")
    for name in (name for name in attribute.via if name not in schema.relationships):
        raise schema.origin.error(place, f"unknown relationship {name!r}; {suggestion(name, schema.relationships)}")
    joined = [schema.relationships[name] for name in dict.fromkeys(attribute.via or schema.relationships)]
    reached: dict[str, list[Chain]] = {owner: [()]}
    frontier = [owner]
    while frontier and entity not in reached:
        further: dict[str, list[Chain]] = {}
        for link in (link for start in frontier for one in joined for link in _links(schema, one, start)):
            if link.end not in reached:  # Two chains to an entity are enough to show that it is ambiguous.
                further.setdefault(link.end, []).extend((*chain, link) for chain in reached[link.start][:2])
        reached |= further
        frontier = list(further)
    if entity not in reached:
        advice = "each relationship on the way needs `join`, the column in which its two tables agree"
        raise schema.origin.error(place, f"no chain of relationships leads from {owner} to {entity}; {advice}")
    chain, *others = reached[entity]
    if others:
        choices = " or ".join(f"`via: [{', '.join(link.relationship for link in c)}]`" for c in (chain, others[0]))
        raise schema.origin.error(place, f"several chains lead from {owner} to {entity}; choose one, as in {choices}")
    return chain


def _links(schema: EER, relationship: Relationship, start: str) -> list[Link]:
    """The steps that a relationship offers from an entity, which inherits the relationships of its supertypes."""
    links = []
    for near, far in ((0, 1), (1, 0)) if relationship.join else ():
        if relationship.between[near] in schema.lineage(start):
            end = str(relationship.between[far])
            start_columns = tuple(column_of(schema, start, pair[near]) for pair in relationship.join)
            end_columns = tuple(column_of(schema, end, pair[far]) for pair in relationship.join)
            links.append(
                Link(relationship.name, start, end, start_columns, end_columns, _is_many(schema, relationship, far))
            )
    return links


def _is_many(schema: EER, relationship: Relationship, end: int) -> bool:
    """By the cardinality or, without one, by whether the join leaves part of that end's key open."""
    if relationship.cardinality:
        return relationship.cardinality[end].rpartition("..")[2] != "1"
    key = schema.entities[str(relationship.between[end])].key
    return not key or not set(key) <= {pair[end] for pair in relationship.join}
