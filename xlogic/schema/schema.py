"""The schema as users meet it: loaded, saved, and mapped onto columns."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Self

from xlogic.schema import parsing, readers, writing, yaml_text
from xlogic.schema.cursor import Cursor
from xlogic.schema.eer import EER
from xlogic.schema.mapping import Mapping
from xlogic.schema.origin import Origin


class Schema(EER):
    """Entities, relationships and domain knowledge. `Schema.load` and `Schema.from_dict` make one.

    Attributes:
        entities: The entities by name.
        relationships: The relationships by name.
    """

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read YAML, JSON, SQL DDL, a Mermaid erDiagram or an OWL/RDFS ontology, by the file's suffix.

        Given the URL or the file of a database, read its tables and their keys.
        """
        return cls.from_dict(*readers.read(path))

    @classmethod
    def from_dict(cls, document: Any, origin: Origin | None = None) -> Self:
        """Read a `document` with the keys of the YAML form. An `origin` lets errors name their file and line."""
        schema = cls(**parsing.parse(Cursor(document, origin or Origin())))
        parsing.check_references(schema)
        return schema

    def to_dict(self) -> dict[str, Any]:
        """The schema in the form that `from_dict` reads."""
        return writing.document(self)

    def to_yaml(self) -> str:
        """The same, as YAML text."""
        return yaml_text.write(self.to_dict())

    def mapping(self, columns: Sequence[str], others: Sequence[str] | None = None) -> Mapping:
        """How a model with these input `columns` relates to the schema. Formulas may read the data's `others` too."""
        return Mapping(self, columns, others)
