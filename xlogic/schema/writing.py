"""From an EER model back to a schema document of plain dicts and lists."""

from dataclasses import fields
from typing import Any

from xlogic.conditions import text
from xlogic.formulas import text as formula_text
from xlogic.schema.eer import EER, Attribute, Entity, Relationship
from xlogic.schema.parsing import VERSION


def document(schema: EER) -> dict[str, Any]:
    sections = {
        "version": VERSION,
        "target": schema.target,
        "declined": schema.declined,
        "entities": {name: _facts(entity) for name, entity in schema.entities.items()},
        "relationships": {name: _facts(link) for name, link in schema.relationships.items()},
        "attributes": _attributes(schema.unowned),
        "hierarchies": schema.hierarchies,
        "constraints": [rule.written for rule in schema.constraints],
        "proposed_constraints": [rule.written for rule in schema.proposed_constraints],
    }
    return {key: _plain(section) for key, section in sections.items() if section}


def _attributes(attributes: tuple[Attribute, ...]) -> dict[str, Any] | list[str]:
    facts = {attribute.name: _facts(attribute) for attribute in attributes}
    return facts if any(facts.values()) else list(facts)


def _facts(part: Attribute | Entity | Relationship) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    writers: dict[str, Any] = {"attributes": _attributes, "parts": _attributes, "when": text, "cardinality": ":".join}
    writers |= {"aggregate": str, "where": lambda where: where.label, "join": _join, "formula": formula_text}
    implied = ("derived_from",) if isinstance(part, Attribute) and part.formula else ()
    return {
        field.name: writers.get(field.name, _plain)(value)
        for field in fields(part)
        if field.name not in ("name", "owner", "place", *implied)
        and (value := getattr(part, field.name)) not in (field.default, {})
    }


def _join(pairs: tuple[tuple[str, str], ...]) -> str | list[str] | dict[str, str]:
    if any(first != second for first, second in pairs):
        return dict(pairs)
    return [name for name, _ in pairs] if len(pairs) > 1 else pairs[0][0]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
