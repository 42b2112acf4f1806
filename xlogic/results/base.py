"""What all results share. The presentation layer imports the results, so they import it only when they are shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, ClassVar, dataclass_transform

import pandas as pd

from xlogic.arrays import Floats
from xlogic.effort import EFFORT, Statistics
from xlogic.errors import QueryError
from xlogic.model.domain import Domain
from xlogic.render.diagram import Diagram
from xlogic.render.values import as_json
from xlogic.results.obligations import Obligations, Replayed, Uncertifiable
from xlogic.results.subject import Change, Subject
from xlogic.results.surrogate_check import SurrogateCheck

# Other layers of xlogic read these attributes, but users are promised none of them, so `dir` leaves them out.
INTERNAL = {"subject", "leading", "reported", "settled", "point", "points", "basis", "wider", "request", "causes"}
INTERNAL |= {"excluded", "weights", "avoided"}
INTERNAL |= {"witnessed", "shares", "means", "model", "table_of"}
INTERNAL |= {"searches", "max_changes", "flags", "comparisons", "is_binary", "is_withheld"}


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
class Frozen:
    """Each subclass is a frozen dataclass that prints as plain English and lists only its documented attributes."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, eq=False, repr=False)  # type: ignore[call-overload]

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name[0] != "_" and name not in INTERNAL]

    def __repr__(self) -> str:
        from xlogic.presentation import text

        return str(text(self))

    def _repr_html_(self) -> str:
        from xlogic.presentation import as_html, text

        return as_html(text(self))


class Plotted:
    """A result that has a chart."""

    def plot(self, ax: Any = None) -> Any:
        """Draw it on the matplotlib axes `ax`, or on new ones, and return them. This needs the extra `plot`."""
        from xlogic.presentation.plots import plot

        return plot(self, ax)


class Solved(Frozen):
    """What every result has. Results are immutable, and `str` gives them in plain English.

    Attributes:
        engine: The engine that answered: `"search"`, `"sat"` or `"smt"`.
        proved: Whether all that the call promised is proved. If not, the answer is still valid.
        statistics: The `Statistics` of the call.
        surrogate: For a `Surrogate`, the answer's `SurrogateCheck`. Otherwise None.
    """

    subject: Subject
    engine: str
    proved: bool
    surrogate: SurrogateCheck | None = field(default=None, kw_only=True)
    statistics: Statistics = field(init=False)

    leading: ClassVar[tuple[str, ...]] = ()  # `to_dict` starts with these attributes.
    reported: ClassVar[tuple[str, ...]] = ()  # It goes on with these, which each kind of answer adds.

    def __post_init__(self) -> None:
        object.__setattr__(self, "statistics", EFFORT.so_far(self.engine))

    @property
    def level(self) -> str:
        """The level that it was solved at. Names in the result are those of this level's groups."""
        return self.subject.level

    @property
    def domain(self) -> Domain:
        """The values that "any other values" ranges over. It has `assumptions` in words, and `to_dict()`."""
        return self.subject.domain

    @property
    def settled(self) -> bool:
        """Whether all is proved of the model that was solved, even if that is only a surrogate."""
        return self.surrogate.proved if self.surrogate else self.proved

    def to_dict(self) -> dict[str, Any]:
        """The result in plain JSON types. Missing and infinite values are None."""
        names = [*self.leading, *self.reported, "proved", "engine", "level", "domain"]
        return {name: as_json(getattr(self, name)) for name in ([*names, "surrogate"] if self.surrogate else names)}


class Answer(Solved):
    """A result whose claims can be saved, for others to check."""

    @property
    def obligations(self) -> Obligations:
        """What the answer claims, as the records that certificates are made from. Their fields may change."""
        return (Uncertifiable(f"there is no claim for this {type(self).__name__} result"),)

    def certificate(self, path: str | PathLike[str], time_limit: float = 60.0) -> None:
        """Save what this answer claims at `path`, with proofs that `xlogic check` confirms.

        The proofs are found again, within `time_limit` seconds. What cannot be certified raises a `QueryError`.
        """
        self._certifier().save_certificate(self.obligations, path, time_limit)

    def smtlib(self, path: str | PathLike[str], time_limit: float = 60.0) -> None:
        """Save what this answer claims at `path`, within `time_limit` seconds, as SMT-LIB queries with their status."""
        self._certifier().save_smtlib(self.obligations, path, time_limit)

    def _certifier(self) -> Any:
        if self.subject.certifier is None:
            raise QueryError("a result that was pickled has lost its Explainer; ask for it again to certify it")
        return self.subject.certifier


class Result(Answer):
    """An answer about one row."""

    leading: ClassVar[tuple[str, ...]] = ("prediction",)

    @property
    def prediction(self) -> Any:
        """The class of the row."""
        return self.subject.prediction

    @property
    def records(self) -> dict[str, pd.DataFrame]:
        """At the record level, for each related entity, the records that the answer names, indexed by their names."""
        return self.subject.records.named(self._named) if self.subject.records else {}

    @property
    def _named(self) -> Sequence[str]:
        """The groups that it singles out."""
        return ()

    def to_dict(self) -> dict[str, Any]:
        """The result in plain JSON types. Missing and infinite values are None."""
        if not (records := self.subject.records):
            return super().to_dict()
        frames = records.described(self._named).items()
        more = {"records": {entity: frame.to_dict("index") for entity, frame in frames}}
        return super().to_dict() | as_json(more | ({"deleted": self.deleted} if hasattr(self, "deleted") else {}))

    def diagram(self, *others: "Result") -> Diagram:
        """The schema with this answer drawn on it, and any `others` about the same row, such as at another level."""
        from xlogic.presentation import answer_diagram

        return answer_diagram(self, *others)

    def graph(self) -> Any:
        """The schema and this answer as an `rdflib.Graph`, to query or to serialise as Turtle or JSON-LD."""
        from xlogic.render.rdf import explanation_graph

        return explanation_graph(self.subject.mapping, type(self).__name__, self.to_dict())


class Changed(Result, Plotted):
    """An answer that holds another row, if one was found."""

    point: Floats | None

    @property
    def changes(self) -> dict[str, Change]:
        """A `Change` for each feature in which the other row differs."""
        return {} if self.point is None else self.subject.changes(self.point)

    @property
    def derived(self) -> dict[str, Change]:
        """The same for each column that a formula computes from those features."""
        return {} if self.point is None else self.subject.changes(self.point).derived

    def to_dict(self) -> dict[str, Any]:
        """The result in plain JSON types. Missing and infinite values are None."""
        return super().to_dict() | ({"derived": as_json(self.derived)} if self.subject.mapping.formulas else {})

    @property
    def deleted(self) -> tuple[str, ...]:
        """At the record level, the names of the records that are deleted."""
        return self.subject.records.deleted(self.point) if self.subject.records and self.point is not None else ()

    @property
    def _named(self) -> Sequence[str]:
        return self.deleted

    @property
    def _witness(self) -> Obligations:
        return () if self.point is None else (Replayed("the changed row", [self.point]),)
