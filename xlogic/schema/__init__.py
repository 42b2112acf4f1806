"""The EER schema of a domain, and its mapping onto a model's columns."""

from xlogic.schema.eer import Attribute, Entity, Relationship
from xlogic.schema.mapping import Mapping
from xlogic.schema.schema import Schema

__all__ = ["Attribute", "Entity", "Mapping", "Relationship", "Schema"]
