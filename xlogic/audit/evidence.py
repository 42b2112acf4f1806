"""What a report needs to show a verdict: its counterexample, the deciding values, and the rows that break it."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Floats, same
from xlogic.claims.breaking import breaking
from xlogic.claims.rows import moved_to
from xlogic.claims.whole import whole_context
from xlogic.clock import Deadline
from xlogic.core import Core
from xlogic.errors import XlogicError
from xlogic.model.decision import UNSURE
from xlogic.presentation import told
from xlogic.presentation.verdicts import positions
from xlogic.queries.abductive import abductive
from xlogic.queries.context import QueryContext
from xlogic.render.values import as_json, shown
from xlogic.results import Comparison, Fairness
from xlogic.results.bounds import Limited
from xlogic.results.properties import Property


class Evidence:
    """A verdict counts on the reference data. This finds it again among the audited rows, which may be others."""

    def __init__(self, core: Core, inputs: pd.DataFrame, seconds: float) -> None:
        self.core, self.inputs, self.seconds = core, inputs, seconds

    def __call__(self, verdict: Any) -> dict[str, Any]:
        """The fields to add to the record of a verdict on the whole model."""
        if not isinstance(verdict, Property):
            return {}
        bare = replace(
            replace(verdict, groups=()) if isinstance(verdict, Fairness) else verdict, points=(), origin=None
        )
        # Positions in the reference data would be taken for those of audited rows.
        listed = f" ({positions(getattr(verdict, 'affected', ()))})"
        evidence: dict[str, Any] = {"notes": [line.strip().replace(listed, "") for line in told(bare)[1:]]}
        if verdict.points:
            with self.core.lock:
                whole = whole_context(self.core.binding, "feature")
                evidence |= self._counterexample(whole, verdict) | self._breaking(whole, verdict)
        return {"evidence": as_json(evidence)}

    @cached_property
    def _rows(self) -> tuple[np.ndarray, Floats]:
        """The positions of the rows that can be read, and those rows. One bad cell must not lose the others."""
        layout, read = self.core.binding.layout, {}
        for position, cells in enumerate(self.inputs.to_numpy(object)):
            with suppress(XlogicError):
                read[position] = layout.row(dict(zip(self.inputs.columns, cells, strict=True))).values
        return np.array(list(read), np.int64), np.array(list(read.values())).reshape(len(read), len(layout.features))

    def _counterexample(self, whole: QueryContext, verdict: Property) -> dict[str, Any]:
        layout, (audited, rows) = verdict.subject.layout, self._rows
        points = [point[: len(layout.features)] for point in verdict.points]
        raw = [layout.row_at(point).raw for point in points]
        values = {name: [own[v] for own in raw] for v, name in enumerate(layout.names) if name not in layout.unread}
        changed = verdict.subject._replace(row=layout.row_at(points[0])).changes(points[-1])
        forcing = self._forcing(whole, verdict, points[0])
        deciding = dict.fromkeys([*changed, *(values if forcing is None else forcing)])
        found = {"values": values, "deciding": list(deciding), "outcomes": _outcomes(verdict)}
        if layout.features != whole.layout.features:  # It has another model's columns too, and the audited rows do not.
            return found
        return found | {"row": next(iter(audited[same(rows, points[0]).all(axis=1)]), None)}

    def _forcing(self, whole: QueryContext, verdict: Property, row: Floats) -> tuple[str, ...] | None:
        """A reason for the row's class. That explains neither a score nor a second model, where every value counts."""
        if isinstance(verdict, Limited | Comparison) or (label := whole.class_of(row)) == UNSURE:
            return None
        return abductive(moved_to(whole, row, label), Deadline.after(self.seconds)).features

    def _breaking(self, whole: QueryContext, verdict: Property) -> dict[str, Any]:
        audited, rows = self._rows
        found = len(rows) and breaking(verdict.basis[0], whole, rows, Deadline.after(self.seconds))
        return {"rows": audited[found.positions].tolist(), "complete": found.complete} if found else {}


def _outcomes(verdict: Property) -> dict[str, list[str]]:
    """The last lines of a counterexample's table, with a cell for each of its rows."""
    if isinstance(verdict, Limited):
        of_class = "" if verdict.target is None else f" of “{shown(verdict.target)}”"
        return {verdict.measure.capitalize() + of_class: [f"{score:.8g}" for score in verdict.scores]}
    labels = list(map(shown, verdict.predictions))
    if isinstance(verdict, Comparison):
        return {"Predicted by this model": labels[:1], "Predicted by the other": labels[1:]}
    return {"Predicted": labels}
