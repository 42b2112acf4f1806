"""What holds over many rows, in quantities that do not depend on which of a row's reasons is found first."""

from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from xlogic.errors import QueryError, suggestion
from xlogic.render.diagram.diagram import Diagram
from xlogic.render.diagram.layer import Layer, overlaid
from xlogic.results.base import Solved, as_json, assumed, counted, printable

MEASURES = {"responsibility": "mean responsibility", "necessary": "share necessary", "relevant": "share relevant"}


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Solved):
    """Each measure is a proved lower bound, and its `_upper` column differs only where time ran out.

    The subject's row and prediction mean nothing.
    """

    count: int
    proved: bool
    _means: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        return self._means.copy()

    def to_dict(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("count", "proved", "engine", "level", "domain")}
        return dict(as_json(own | dict(self._means.items())))

    def diagram(self, *others: "Summary", measure: str = "responsibility") -> Diagram:
        """The schema shaded by one measure, with any summaries of the same rows at other levels."""
        if measure not in MEASURES:
            raise QueryError(f"unknown measure {measure!r}; {suggestion(measure, MEASURES)}")
        every = (self, *others)
        title = f"Over {counted(self.count, 'row')}{'' if all(one.proved for one in every) else ' (lower bounds)'}"
        layers = (one.subject.scored(MEASURES[measure], one._means[measure].to_dict()) for one in every)
        return Diagram(self.subject.mapping, overlaid([Layer(title=title), *layers]))

    def __repr__(self) -> str:
        shown = self._means[list(MEASURES)] if self.proved else self._means
        table = (
            shown.sort_values("responsibility", ascending=False).rename(index=printable).to_string(float_format="%.3f")
        )
        title = f"Means over {counted(self.count, 'row')} ({'proved' if self.proved else 'bounds; not all is proved'}):"
        return "\n".join([title, table, "", *assumed(self.subject.assumptions())])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"
