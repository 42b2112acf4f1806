"""What holds over many rows, in quantities that do not depend on which of a row's reasons is found first."""

from typing import Any

import pandas as pd

from xlogic.render.diagram import Diagram
from xlogic.render.values import as_json
from xlogic.results.base import Plotted, Solved

MEASURES = {"responsibility": "mean responsibility", "necessary": "share necessary", "relevant": "share relevant"}


class Summary(Solved, Plotted):
    """Each feature's mean responsibility over some rows, and the shares in which it is necessary and relevant.

    Attributes:
        count: How many rows it is over.
        left_out: For a `Surrogate`, how many more were left out because the two models disagree on them.
    """

    count: int
    means: pd.DataFrame
    left_out: int = 0

    leading = ("count",)

    def to_frame(self) -> pd.DataFrame:
        """A line for each feature. Each measure is a lower bound, and its `_upper` differs only where time ran out."""
        return self.means.copy()

    def to_dict(self) -> dict[str, Any]:
        own = super().to_dict()
        check = {"surrogate": own.pop("surrogate"), "left_out": self.left_out} if self.surrogate else {}
        return own | as_json(dict(self.means.items())) | check

    def diagram(self, *others: "Summary", measure: str = "responsibility") -> Diagram:
        """The schema shaded by a `measure`, with any `others` that summarise the same rows at other levels."""
        from xlogic.presentation import summary_diagram

        return summary_diagram(measure, self, *others)
