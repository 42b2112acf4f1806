"""The types that a DMN file defines, each with all that it inherits."""

from typing import NamedTuple
from xml.etree.ElementTree import Element


class Type(NamedTuple):
    """A chain of item definitions, each of which refines the next, down to one of FEEL's own types."""

    definitions: list[Element]
    base: str  # Such as "number". It is empty for a structure, and for a type that is not stated.

    @property
    def constraints(self) -> list[Element]:
        """The tests that a value must all pass. DMN 1.5 calls them typeConstraint, and earlier ones allowedValues."""
        tags = "{*}typeConstraint", "{*}allowedValues"
        return [test for one in self.definitions for tag in tags for test in one.findall(tag)]

    @property
    def is_collection(self) -> bool:
        return any(one.get("isCollection") in ("true", "1") for one in self.definitions)


class Types:
    """A file's item definitions."""

    def __init__(self, root: Element) -> None:
        self.definitions = {one.get("name"): one for one in root.findall("{*}itemDefinition")}

    def named(self, reference: str) -> Type:
        chain: dict[str, Element] = {}
        while (name := reference.strip().rpartition(":")[2]) in self.definitions and name not in chain:
            chain[name] = self.definitions[name]
            reference = chain[name].findtext("{*}typeRef", "")
        return Type(list(chain.values()), name)

    def part(self, whole: Type, name: str) -> Type:
        """The type of one component of a structure."""
        components = (one for holder in whole.definitions for one in holder.findall("{*}itemComponent"))
        if (component := next((one for one in components if one.get("name") == name), None)) is None:
            return Type([], "")
        refined = self.named(component.findtext("{*}typeRef", ""))
        return Type([component, *refined.definitions], refined.base)
