"""What the names in a claim stand for."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from xlogic.arrays import Ints
from xlogic.errors import QueryError, UnknownName, suggestion
from xlogic.queries.context import QueryContext
from xlogic.schema import Attribute
from xlogic.spelling import spelt


def class_named(context: QueryContext, target: Any) -> int:
    labels = context.labels
    if target is None and None not in labels:
        raise QueryError(f"the claim names no class; give one as its target: {', '.join(map(repr, labels))}")
    if np.ndim(target) or (label := spelt(target, labels)) not in labels:
        raise QueryError(f"{target!r} is not one of the model's classes; {suggestion(target, labels)}")
    return labels.index(label)


def names_of(given: Any, argument: str) -> list[str]:
    if not isinstance(given, Iterable):
        raise QueryError(f"{argument} is {given!r}; give a list of names")
    return [given] if isinstance(given, str) else list(map(str, given))


def protected_features(context: QueryContext, protected: Iterable[str] | None) -> Ints:
    """The features that these name, or that the schema protects, with all that are derived from them.

    There are none if only columns that the model lacks are protected.
    """
    mapping = context.subject.mapping
    chosen = {feature for members in protected_members(context, protected).values() for feature in members}

    def is_protected(feature: str) -> bool:
        ancestry = mapping.schema.ancestry(mapping.attribute(feature))
        return feature in chosen or any(mapping.feature(step) in chosen for step in ancestry)

    return np.flatnonzero([is_protected(name) for name in context.layout.names])


def protected_members(context: QueryContext, protected: Iterable[str] | None) -> dict[str, tuple[str, ...]]:
    """The features that each protected name stands for.

    A name is a group of the level, else a feature, else an attribute, else an entity, else another column of the data.
    """
    mapping = context.subject.mapping
    levels = ("feature",) if protected is None else ("entity", "attribute", "feature", context.subject.level)
    known = {name: members for level in levels for name, members in mapping.groups(level).items()}
    names = protected_by_schema(context) if protected is None else names_of(protected, "protected")
    if not names:
        raise QueryError("no feature is protected; name some, or mark them `protected: true` in the schema")
    if not known.keys() >= set(names):
        ancestry = {feature: mapping.schema.ancestry(mapping.attribute(feature)) for feature in mapping.features}
        for column, attribute in _other_columns(context).items():
            known.setdefault(column, tuple(feature for feature, steps in ancestry.items() if attribute in steps))
    for name in (name for name in names if name not in known):
        raise UnknownName(
            f"protected names {name!r}, which neither the model nor the data has; {suggestion(name, known)}", name
        )
    return {name: known[name] for name in names}


def protected_by_schema(context: QueryContext) -> tuple[str, ...]:
    """The model's protected features, and the data's protected columns that the model lacks."""
    mapping = context.subject.mapping
    if not any(attribute.protected for attribute in mapping.schema.attributes):
        return ()
    others = ((column, mapping.schema.ancestry(held)) for column, held in _other_columns(context).items() if held)
    return (*mapping.protected, *(column for column, steps in others if any(step.protected for step in steps)))


def protected_columns(context: QueryContext, protected: Iterable[str] | None) -> tuple[str, ...]:
    """The columns by which rows are grouped. A name that is no column, as an entity is, stands for its features."""
    columns, members = set(map(str, context.reference.table)), protected_members(context, protected)
    return tuple(dict.fromkeys(one for name, own in members.items() for one in ([name] if name in columns else own)))


def absent_columns(context: QueryContext, protected: Iterable[str] | None) -> tuple[str, ...]:
    """The protected columns that the model lacks, and from which none of its features is derived."""
    return tuple(name for name, members in protected_members(context, protected).items() if not members)


def _other_columns(context: QueryContext) -> dict[str, Attribute | None]:
    """The data's columns that are not the model's, each with the attribute that it holds."""
    mapping = context.subject.mapping
    taken = set(mapping.columns)
    columns = [column for column in map(str, context.reference.table) if column not in taken]
    unplaced = (attribute for attribute in mapping.schema.attributes if not mapping.feature(attribute))
    held = {spelt(attribute.column or attribute.name, columns): attribute for attribute in unplaced}
    return {column: held.get(column) for column in columns}
