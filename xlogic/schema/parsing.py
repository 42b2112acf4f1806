"""From a schema document, as plain dicts and lists, to a checked EER model."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import datetime, timedelta
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar, get_args

from xlogic.conditions import And, Condition, Constraint, Not, Or, parse_condition
from xlogic.errors import SchemaError, suggestion
from xlogic.formulas import Formula, names_in, parse_formula
from xlogic.schema.aggregates import aggregations
from xlogic.schema.cursor import Cursor
from xlogic.schema.eer import (
    BUILT_IN_LEVELS,
    EER,
    Aggregate,
    Attribute,
    Entity,
    Function,
    Relationship,
    Rule,
    flattened,
)

Parsed = TypeVar("Parsed")

VERSION = 1
MAX_ENTITIES = 10_000
_SECTIONS = (
    "version", "target", "declined", "entities", "relationships", "attributes",
    "hierarchies", "constraints", "proposed_constraints",
)  # fmt: skip
_RULE_FORMS = [("if", "then"), ("if", "then", "else"), ("iff", "then")]
_COUNT = re.compile(r"(\d+\.\.)?(\d+|[MNP*])")
_DATE = re.compile(r"""([<>]=?\s*)?(["'])(\d{4}-\d\d-\d\d(?:[ T][\d:.]+)?)\2(?=(\s*[<>])?)""")
_CALL = re.compile(r"\s*(\w+)\s*\((.*)\)\s*")


def parse(document: Cursor) -> dict[str, Any]:
    """The fields of an EER."""
    # Before the keys are checked, since a newer format may have new ones.
    for key, version in document.pairs():
        if key.value == "version" and version.number() != VERSION:
            raise version.error(f"this xlogic reads schema version {VERSION}, not {version.value}; upgrade xlogic")
    sections = dict.fromkeys(_SECTIONS, Cursor(None, document.origin)) | document.fields(_SECTIONS)
    entities = sections["entities"].definitions()
    if len(entities) > MAX_ENTITIES:
        raise sections["entities"].error(f"there are {len(entities):,} entities, and the limit is {MAX_ENTITIES:,}")
    return {
        "entities": {name: _entity(name, body, entities) for name, body in entities.items()},
        "relationships": {
            name: _relationship(name, body, entities) for name, body in sections["relationships"].definitions().items()
        },
        "unowned": _attributes(sections["attributes"], None),
        "target": None if sections["target"].value is None else sections["target"].name(),
        "declined": () if sections["declined"].value is None else sections["declined"].levels(),
        "hierarchies": _hierarchies(sections["hierarchies"]),
        "constraints": tuple(map(_rule, sections["constraints"].items())),
        "proposed_constraints": tuple(map(_rule, sections["proposed_constraints"].items())),
        "origin": document.origin,
    }


def check_references(schema: EER) -> None:
    """Refuse cycles, and keys and sources that name nothing."""
    for name, entity in schema.entities.items():
        lineage = schema.lineage(name)
        if any(name in schema.entities[step].is_a for step in lineage):
            raise schema.origin.error(("entities", name, "is_a"), f"{name!r} is a kind of itself")
        held = [a.name for owner in lineage for a in flattened(schema.entities[owner].attributes)]
        for key in entity.key:
            if key not in held:
                message = f"{name!r} has no attribute {key!r}; {suggestion(key, held)}"
                raise schema.origin.error(("entities", name, "key"), message)
    try:
        TopologicalSorter({attribute: schema.parents(attribute) for attribute in schema.attributes}).prepare()
    except CycleError as error:
        attribute, *between, _ = reversed(error.args[1])
        way = f", by way of {', '.join(repr(step.name) for step in between)}" if between else ""
        raise schema.origin.error(attribute.place, f"{attribute.name!r} is derived from itself{way}") from None
    if schema.target is not None:
        schema.find(schema.target, ("target",))
    aggregations(schema)


def _read(body: Cursor, readers: dict[str, Callable[[Cursor], Any]]) -> dict[str, Any]:
    return {key: readers[key](value) for key, value in body.fields(readers).items()}


def _entity(name: str, body: Cursor, entities: Collection[str]) -> Entity:
    readers: dict[str, Callable[[Cursor], Any]] = {
        "attributes": lambda listed: _attributes(listed, name),
        "key": Cursor.names,
        "is_a": lambda parents: tuple(parent.choice(entities, "entity") for parent in parents.items()),
        "when": _condition,
        "disjoint": Cursor.flag,
        "total": Cursor.flag,
        "table": Cursor.name,
    }
    entity = Entity(name, **_read(body, readers))
    if entity.when and not entity.is_a:
        raise body.error("`when` defines a subtype; name its supertype with `is_a`")
    return entity


def _relationship(name: str, body: Cursor, entities: Collection[str]) -> Relationship:
    readers: dict[str, Callable[[Cursor], Any]] = {
        "between": lambda ends: tuple(None if e.value is None else e.choice(entities, "entity") for e in ends.items()),
        "cardinality": _cardinality,
        "attributes": lambda listed: _attributes(listed, name),
        "label": Cursor.name,
        "join": _join,
    }
    relationship = Relationship(name, **{"between": (), **_read(body, readers)})
    if len(relationship.between) < 2:
        raise body.error("a relationship needs `between: [A, B]`, with two entities or more")
    if len(relationship.cardinality) not in (0, len(relationship.between)):
        raise body.error("`cardinality` needs one count for each entity in `between`")
    if relationship.join and (len(relationship.between) > 2 or None in relationship.between):
        raise body.error("`join` needs a relationship between exactly two entities")
    if relationship.attributes and name in entities:
        raise body.error(f"an entity is also called {name!r}; rename one, so that attributes have one owner")
    return relationship


def _cardinality(written: Cursor) -> tuple[str, ...]:
    counts = tuple(written.name().upper().replace(" ", "").split(":"))
    if not all(map(_COUNT.fullmatch, counts)):
        raise written.expected('a cardinality such as "1:N", "M:N" or "0..1:1..N"')
    return counts


def _join(written: Cursor) -> tuple[tuple[str, str], ...]:
    """A name that both ends have, a list of such names, or pairs of the first end's name and the second's."""
    if isinstance(written.value, dict):
        return tuple((first.name(), second.name()) for first, second in written.pairs())
    return tuple((name, name) for name in written.names())


def _aggregate(written: Cursor) -> Aggregate:
    if not (call := _CALL.fullmatch(written.value if isinstance(written.value, str) else "")):
        raise written.expected("an aggregate such as count(Payment) or sum(Payment.amount)")
    function: Any = call[1].lower()
    if function not in get_args(Function):
        raise written.error(f"unknown aggregate {call[1]!r}; {suggestion(call[1], get_args(Function))}")
    # The last dot ends the entity, whose own name may hold one, as `sales.order` does.
    entity, dot, attribute = (part.strip(" `") for part in call[2].rpartition("."))
    if not dot and function != "count":
        raise written.error(f"{function} needs an entity and its attribute, as in {function}(Payment.amount)")
    return Aggregate(function, entity, attribute) if dot else Aggregate(function, attribute)


def _attributes(listed: Cursor, owner: str | None, inherited: Collection[str] = ()) -> tuple[Attribute, ...]:
    attributes = tuple(_attribute(name, body, owner, inherited) for name, body in listed.named())
    seen = set()
    for attribute in flattened(attributes):
        if attribute.name in seen:
            raise listed.origin.error(attribute.place, f"{attribute.name!r} is defined twice")
        seen.add(attribute.name)
    return attributes


def _attribute(name: str, body: Cursor, owner: str | None, inherited: Collection[str]) -> Attribute:
    readers: dict[str, Callable[[Cursor], Any]] = {
        "column": Cursor.name,
        "type": lambda kind: kind.choice(("number", "integer", "category", "boolean"), "type"),
        "min": Cursor.number,
        "max": Cursor.number,
        "levels": Cursor.levels,
        "missing": Cursor.flag,
        "immutable": Cursor.flag,
        "direction": lambda way: way.choice(("up", "down"), "direction"),
        "step": Cursor.number,
        "protected": Cursor.flag,
        "derived_from": Cursor.names,
        "formula": _formula,
        "aggregate": _aggregate,
        "where": _where,
        "via": Cursor.names,
        **dict.fromkeys(("label", "unit", "reason"), Cursor.text),
        "level_labels": lambda labels: {level.level(): label.text() for level, label in labels.pairs()},
        # These three depend on the other facts, and are read below.
        **dict.fromkeys(("dummies", "value_groups", "parts"), lambda later: later),
    }
    facts: dict[str, Any] = _read(body, readers) | dict.fromkeys(inherited, True)
    if "parts" in facts:
        if extra := facts.keys() - {"parts", "protected", "immutable", "label", "reason"}:
            raise body.error(f"a composite has no value of its own; move `{min(extra)}` to its parts")
        flags = [flag for flag in ("protected", "immutable") if facts.get(flag)]
        facts["parts"] = _attributes(facts["parts"], owner, flags)
    if "aggregate" not in facts and (extra := facts.keys() & {"where", "via"}):
        raise body.error(f"`{min(extra)}` picks the records of an aggregate; add `aggregate`")
    if "aggregate" in facts and (extra := facts.keys() & {"derived_from", "formula", "dummies"}):
        raise body.error(f"an aggregate is a number that its records determine; remove `{min(extra)}`")
    if "formula" in facts:
        facts["derived_from"] = _sources(body, facts, inherited)
    if "dummies" in facts:
        facts["dummies"] = _dummies(facts["dummies"], facts.get("column", name), facts.get("levels"))
        facts["levels"] = tuple(facts["dummies"])
    if "value_groups" in facts:
        facts["value_groups"] = _value_groups(facts["value_groups"], facts.get("levels"))
    if "levels" in facts and "level_labels" in facts:
        _check_levels(body, facts["level_labels"], facts["levels"])
    if facts.get("min", -float("inf")) > facts.get("max", float("inf")):
        raise body.error(f"`min` {facts['min']:g} is above `max` {facts['max']:g}")
    if facts.get("step", 1) <= 0:
        raise body.error("`step` must be above 0")
    return Attribute(name, owner=owner, place=body.place, **facts)


def _parsed(written: Cursor, parse: Callable[[str], Parsed], expected: str) -> Parsed:
    if not isinstance(written.value, str):
        raise written.expected(expected)
    try:
        return parse(written.value)
    except SchemaError as error:
        raise written.error(str(error)) from None


def _formula(written: Cursor) -> Formula:
    return _parsed(written, parse_formula, "a formula such as `debt / income`")


def _sources(body: Cursor, facts: dict[str, Any], inherited: Collection[str]) -> tuple[str, ...]:
    """The names in an attribute's formula. It changes only through those, so the limits on changes belong to them."""
    if not (names := names_in(facts["formula"])):
        raise body.error("a formula must read some attribute or column")
    for key in ("immutable", "direction", "step", "protected"):
        if facts.get(key) and key not in inherited:
            raise body.error(f"a formula's value follows from its sources; move `{key}` to {' or '.join(names)}")
    if "dummies" in facts:
        raise body.error("a formula gives one column, so it cannot have `dummies`; give each dummy a formula")
    if set(facts.get("derived_from", names)) != set(names):
        raise body.error(f"the formula reads {', '.join(names)}, and says so itself; remove `derived_from`")
    return names


def _dummies(written: Cursor, prefix: str, levels: tuple[Any, ...] | None) -> dict[Any, str | None]:
    if isinstance(written.value, dict):
        columns = {key.level(): None if to.value is None else to.name() for key, to in written.pairs()}
    else:
        by_suffix = {str(level): level for level in levels or ()}
        columns = {}
        for item in written.items():
            if (suffix := item.name().removeprefix(f"{prefix}_")) == item.name():
                raise item.expected(f"a column named {prefix}_<level>, or else `level: column` pairs")
            columns[by_suffix.get(suffix, suffix)] = item.name()
    if levels:
        _check_levels(written, columns, levels)
        columns = {level: columns.get(level) for level in levels}
    if len(set(columns.values())) < len(columns) or not any(columns.values()):
        raise written.error("each level needs a column of its own, except one that drop_first dropped")
    return columns


def _check_levels(written: Cursor, values: Collection[Any], levels: tuple[Any, ...]) -> None:
    for value in values:
        if value not in levels:
            raise written.error(f"{value!r} is not among `levels`; {suggestion(value, levels)}")


def _value_groups(written: Cursor, levels: tuple[Any, ...] | None) -> dict[str, dict[str, tuple[Any, ...]]]:
    hierarchy: dict[str, dict[str, tuple[Any, ...]]] = {}
    below: dict[str, tuple[Any, ...]] = {}
    for level, body in written.definitions().items():
        groups = {
            name: tuple(value for member in members.levels() for value in below.get(member, (member,)))
            for name, members in body.definitions().items()
        }
        values = [value for group in groups.values() for value in group]
        if len(set(values)) < len(values):
            raise body.error(f"{max(values, key=values.count)!r} is in two groups")
        if levels:
            _check_levels(body, values, levels)
        hierarchy[level] = below = groups
    return hierarchy


def _hierarchies(written: Cursor) -> dict[str, dict[str, tuple[str, ...]]]:
    hierarchies = {}
    for level, body in written.definitions().items():
        if level in BUILT_IN_LEVELS:
            raise body.error(f"the level {level!r} is built in; choose another name")
        hierarchies[level] = {name: members.names() for name, members in body.definitions().items()}
    return hierarchies


def _condition(written: Cursor) -> Condition:
    return _parsed(written, parse_condition, 'a condition such as `age >= 18` or `plan == "Basic"`')


def _where(written: Cursor) -> Constraint:
    """Records' dates are compared as days since 1970, so a quoted date beside < or > is read as that number."""

    def days(found: re.Match[str]) -> str:
        if not (found[1] or found[4]):
            return found[0]
        try:
            return f"{found[1] or ''}{(datetime.fromisoformat(found[3]) - datetime(1970, 1, 1)) / timedelta(1)!r}"
        except ValueError:
            raise written.error(f"{found[3]!r} is not a date") from None

    in_days = _DATE.sub(days, written.value) if isinstance(written.value, str) else written.value
    return Constraint(condition=_condition(replace(written, value=in_days)), label=written.value.strip())


def _rule(written: Cursor) -> Rule:
    if not isinstance(written.value, dict):
        condition = _condition(written)
        return Rule(written.value.strip(), condition, written.value)
    fields = written.fields(("if", "iff", "then", "else"))
    if (form := next((form for form in _RULE_FORMS if set(form) == set(fields)), None)) is None:
        raise written.error("a constraint has `if` and `then`, perhaps with `else`; or `iff` and `then`")
    premise, consequence, *otherwise = (_condition(fields[key]) for key in form)
    words = {key: fields[key].value.strip() for key in form}
    label = " ".join(f"{key} {words[key]}" for key in form)
    if "iff" in form:
        label, otherwise = f"{words['then']} if and only if {words['iff']}", [Not(consequence)]
    implication = Or((Not(premise), consequence))
    return Rule(label, And((implication, Or((premise, *otherwise)))) if otherwise else implication, words)
