"""What all results share."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from html import escape
from os import PathLike
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pandas as pd

from xlogic import schema
from xlogic.arrays import Floats, same
from xlogic.errors import QueryError
from xlogic.model.bands import Bands
from xlogic.model.domain import Domain
from xlogic.model.features import Layout, Row, is_missing, plain
from xlogic.render.diagram import Diagram, Layer
from xlogic.render.diagram.layer import overlaid, scores_layer
from xlogic.render.rdf import explanation_graph
from xlogic.results.surrogate_check import StandIn, SurrogateCheck


class Certifier(Protocol):
    def __call__(self, obligations: Iterable[Any], path: str | PathLike[str], seconds: float) -> None: ...

    def smtlib(self, obligations: Iterable[Any], path: str | PathLike[str], seconds: float) -> None: ...


class Change(NamedTuple):
    old: Any
    new: Any

    def __str__(self) -> str:
        return f"{shown(self.old)} -> {shown(self.new)}"


class Subject(NamedTuple):
    """The row that a result is about, and all that is needed to speak of it."""

    layout: Layout
    mapping: schema.Mapping
    domain: Domain
    row: Row
    prediction: Any
    level: str
    certifier: Certifier | None = None
    threshold: float | None = None
    stand_in: StandIn | None = None
    counted_on: tuple[int, int] | None = None  # If not all of the data is kept: how many rows are, and of how many.
    bands: Bands | None = None

    def value(self, feature: int) -> Any:
        given, encoded = self.row.raw[feature], self.row.values[feature]
        exact = isinstance(given, int) and self.layout.features[feature].levels is None
        return given if exact else plain(self.layout.features[feature].decode(encoded))

    def changes(self, point: Floats) -> dict[str, Change]:
        before, features = self.row.values, self.layout.features
        after = point[: len(before)]
        changed = np.flatnonzero(~same(before, after)).tolist()
        return {features[v].name: Change(self.value(v), plain(features[v].decode(after[v]))) for v in changed}

    def frame(self, *points: Floats) -> pd.DataFrame:
        return self.layout.frame(np.array([point[: len(self.row.values)] for point in points]), self.row)

    def members(self, groups: Iterable[str]) -> list[str]:
        """The features of some groups at this level."""
        features = self.mapping.groups(self.level)
        return list(dict.fromkeys(feature for group in groups for feature in features[group]))

    def entities(self, groups: Iterable[str]) -> tuple[str, ...]:
        if self.level == "entity":
            return tuple(group for group in groups if group not in self.mapping.unmapped)
        return self.mapping.entities_of(self.members(groups))

    def remarks(self) -> list[str]:
        """What of the schema and of the model the other does not cover."""
        unmapped = self.mapping.unmapped if self.mapping.schema.entities else ()
        partly = "what is counted on the data is counted on its first {:,} rows, of {:,}"
        return [
            *([] if self.counted_on is None else [partly.format(*self.counted_on)]),
            *([] if self.stand_in is None else [str(self.stand_in)]),
            *([] if self.threshold is None else [f"the model decides at the threshold {self.threshold}"]),
            *([] if self.bands is None else [f"the classes are bands of the model's score: {self.bands}"]),
            *([f"unmapped, so each a group of its own: {', '.join(unmapped)}"] if unmapped else []),
            *(f"not assumed, as the model lacks a column: {rule.label}" for rule in self.mapping.ignored_constraints),
        ]

    def assumptions(self) -> list[str]:
        return [*self.domain.assumptions, *self.remarks()]

    def scored(self, legend: str, scores: Mapping[str, float]) -> Layer:
        return scores_layer(self.mapping, self.level, scores, legend)

    def noted(self, point: Floats | None) -> Layer:
        changes = {} if point is None else self.changes(point)
        return Layer(notes={name: f"{shown(old)} → {shown(new)}" for name, (old, new) in changes.items()})

    def listed(self, lines: Mapping[str, str]) -> list[str]:
        """A line for each feature, under its entity if the schema gives it one."""
        homes = {feature: " + ".join(self.mapping.entities_of([feature])) for feature in lines}
        if not any(homes.values()):
            return [f"  {line}" for line in lines.values()]
        homes = {feature: home or "(unmapped)" for feature, home in homes.items()}
        width, text = max(map(len, homes.values())), []
        for home in dict.fromkeys(homes.values()):
            own = [line for feature, line in lines.items() if homes[feature] == home]
            text += [f"  {home if k == 0 else '':{width}}  {line}" for k, line in enumerate(own)]
        return text


@dataclass(frozen=True, eq=False, repr=False)
class Solved:
    """What was solved, and by which engine."""

    subject: Subject
    engine: str

    @property
    def level(self) -> str:
        return self.subject.level

    @property
    def domain(self) -> Domain:
        return self.subject.domain


@dataclass(frozen=True, eq=False, repr=False)
class Answer(Solved):
    proved: bool
    surrogate: SurrogateCheck | None = field(
        default=None, kw_only=True
    )  # If a surrogate was solved in the model's place.

    leading: ClassVar[tuple[str, ...]] = ()  # The attributes that `to_dict` starts with ...
    reported: ClassVar[tuple[str, ...]] = ()  # ... and those that each kind of answer adds.

    @property
    def settled(self) -> bool:
        """Whether all is proved of the model that was solved, even if that is only a surrogate."""
        return self.surrogate.proved if self.surrogate else self.proved

    def to_dict(self) -> dict[str, Any]:
        names = (*self.leading, *self.reported, "proved", "engine", "level", "domain")
        names += ("surrogate",) * bool(self.surrogate)
        return {name: as_json(getattr(self, name)) for name in names}

    def certificate(self, path: str | PathLike[str], time_limit: float = 60.0) -> None:
        """Save what this answer claims, with proofs that `xlogic check` confirms."""
        self._certifier()([self], path, time_limit)

    def smtlib(self, path: str | PathLike[str], time_limit: float = 60.0) -> None:
        """Save what this answer claims as SMT-LIB queries, each with its expected status, for a second opinion."""
        self._certifier().smtlib([self], path, time_limit)

    def _certifier(self) -> Certifier:
        if self.subject.certifier is None:
            raise QueryError("a result that was pickled has lost its Explainer; ask for it again to certify it")
        return self.subject.certifier

    @property
    def _of_whom(self) -> str:
        return " for the surrogate" if self.surrogate else ""

    def heading(self) -> list[str]:
        return []

    def lines(self) -> list[str]:
        """The answer in plain English, without the heading and the assumptions."""
        raise NotImplementedError

    def told(self) -> list[str]:
        """Those lines, and what an opaque model makes of them."""
        return self.lines() + (self.surrogate.lines() if self.surrogate else [])

    def text(self, *others: "Answer") -> str:
        """The answer, and any others about the same thing, between the heading and the assumptions."""
        answers = [line for result in (self, *others) for line in (*result.told(), "")]
        return "\n".join([*map(printable, self.heading() + answers), *assumed(self.subject.assumptions())])

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"


@dataclass(frozen=True, eq=False, repr=False)
class Result(Answer):
    """An answer about one row."""

    leading = ("prediction",)

    @property
    def prediction(self) -> Any:
        return self.subject.prediction

    def heading(self) -> list[str]:
        agreed = f", by both the {self.surrogate.opaque} and its surrogate" if self.surrogate else ""
        return [f"Prediction: {shown(self.prediction)}{agreed}", ""]

    def layer(self) -> Layer:
        """What the answer adds to the EER diagram."""
        return Layer()

    def diagram(self, *others: "Result") -> Diagram:
        """The schema with this answer drawn on it, and any others about the same row, such as at another level."""
        title = Layer(title=f"Prediction: {shown(self.prediction)}{'' if self.settled else ' (not fully proved)'}")
        layer = overlaid([title, *(result.layer() for result in (self, *others))])
        return Diagram(self.subject.mapping, self.subject.stand_in.captioned(layer) if self.subject.stand_in else layer)

    def graph(self) -> Any:
        """The schema and this answer as an `rdflib.Graph`, to query or to serialise as Turtle or JSON-LD."""
        return explanation_graph(self.subject.mapping, type(self).__name__, self.to_dict())

    def _standing(self, claim: str) -> str:
        return f"{'' if self.settled else 'not '}proved {claim}{self._of_whom}"


@dataclass(frozen=True, eq=False, repr=False)
class Changed(Result):
    """An answer that holds another row, if one was found."""

    point: Floats | None

    @property
    def changes(self) -> dict[str, Change]:
        return {} if self.point is None else self.subject.changes(self.point)

    def layer(self) -> Layer:
        return self.subject.noted(self.point)


def printable(line: str) -> str:
    """A name must not be able to forge a line or move the terminal's cursor."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def assumed(assumptions: Iterable[str]) -> list[str]:
    """The lines that every answer ends with."""
    return ["Assumed:", *(f"  {printable(one)}" for one in assumptions)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown(value: Any) -> str:
    if is_missing(value):
        return "missing"
    return f"{value:.0f}" if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else str(value)


def as_json(value: Any) -> Any:
    """Plain JSON types. JSON has no NaN and no infinity, so both become null."""
    match value:
        case Change(old, new):
            return {"old": as_json(old), "new": as_json(new)}
        case pd.DataFrame():
            return as_json(value.to_dict("records"))
        case pd.Series() | Mapping():
            return {str(key): as_json(item) for key, item in value.items()}
        case _ if hasattr(value, "to_dict"):
            return as_json(value.to_dict())
        case list() | tuple():
            return list(map(as_json, value))
    value = plain(value)
    if is_missing(value) or (isinstance(value, float) and math.isinf(value)):
        return None
    return value if isinstance(value, str | int | float) else str(value)
