"""What the names in a claim stand for."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from xlogic.arrays import Ints
from xlogic.errors import QueryError, suggestion
from xlogic.queries.context import QueryContext, place_of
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

    A name is a group of the level, else a feature, else an attribute, else an entity.
    """
    mapping = context.subject.mapping
    levels = ("feature",) if protected is None else ("entity", "attribute", "feature", context.subject.level)
    known = {name: members for level in levels for name, members in mapping.groups(level).items()}
    names = mapping.protected if protected is None else names_of(protected, "protected")
    if not names:
        raise QueryError("no feature is protected; name some, or mark them `protected: true` in the schema")
    members = list(known.values())
    chosen = {feature for name in names for feature in members[place_of(name, list(known), "protected")]}

    def is_protected(feature: str) -> bool:
        ancestry = mapping.schema.ancestry(mapping.attribute(feature))
        return feature in chosen or any(mapping.feature(step) in chosen for step in ancestry)

    return np.flatnonzero([is_protected(name) for name in context.layout.names])
