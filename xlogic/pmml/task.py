"""What a model is to predict, and in which arithmetic."""

from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

from xlogic.pmml import elements as xml
from xlogic.pmml.expressions import Type


@dataclass(frozen=True)
class Task:
    """The setting in which one model element is read."""

    version: tuple[int, ...]
    target: str | None = None
    classes: tuple[Any, ...] = ()  # A regression has none. Of classes that tie, the earliest wins.
    type: Type = "double"  # That of the prediction.
    precision: Type = "double"  # JPMML asks for float in order to add as XGBoost does.
    is_ordinal: bool = False

    def label(self, element: Element, name: str) -> Any:
        """An attribute that holds a prediction: a class, or a number."""
        found = xml.parsed(xml.text(element, name), self.type, element)
        if self.classes and found not in self.classes:
            raise xml.damaged(f"{xml.shown(element)} gives the class {found!r}, which the target field does not list")
        return found
