"""A summary that says whom it is about."""

from dataclasses import dataclass
from typing import Any

from xlogic.render.diagram import Diagram
from xlogic.results.base import as_json
from xlogic.results.summary import Summary
from xlogic.results.surrogate_check import SurrogateCheck


@dataclass(frozen=True, eq=False, repr=False)
class SurrogateSummary(Summary):
    surrogate: SurrogateCheck
    left_out: int  # The rows on which the two models disagree.

    @property
    def _as_solved(self) -> Summary:
        return Summary(self.subject, self.engine, self.count, self.surrogate.proved, self._means)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"surrogate": as_json(self.surrogate), "left_out": self.left_out}

    def diagram(self, *others: Summary, measure: str = "responsibility") -> Diagram:
        solved = (getattr(other, "_as_solved", other) for other in others)
        layer = self._as_solved.diagram(*solved, measure=measure).layer
        return Diagram(self.subject.mapping, self.surrogate.stand_in.captioned(layer))

    def __repr__(self) -> str:
        note = f"Rows left out, where the two models disagree: {self.left_out:,}."
        return f"{note}\n{str(self._as_solved).replace('(proved)', '(proved for the surrogate)', 1)}"
