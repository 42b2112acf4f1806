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
from xlogic.queries.abductive import abductive
from xlogic.queries.context import QueryContext
from xlogic.render.values import as_json
from xlogic.results import Fairness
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
        evidence: dict[str, Any] = {"notes": [line.strip() for line in told(bare)[1:]]}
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
        layout, (positions, rows) = verdict.subject.layout, self._rows
        points = [point[: len(layout.features)] for point in verdict.points]
        raw = [layout.row_at(point).raw for point in points]
        values = {name: [own[v] for own in raw] for v, name in enumerate(layout.names) if name not in layout.unread}
        deciding = list(verdict.subject._replace(row=layout.row_at(points[0])).changes(points[-1]))
        if layout.features != whole.layout.features:  # It has another model's columns too, and the audited rows do not.
            return {"values": values, "deciding": deciding, "row": None}
        if verdict.predictions and (label := whole.class_of(points[0])) != UNSURE:
            deciding += abductive(moved_to(whole, points[0], label), Deadline.after(self.seconds)).features or ()
        audited = positions[same(rows, points[0]).all(axis=1)]
        return {"values": values, "deciding": list(dict.fromkeys(deciding)), "row": next(iter(audited), None)}

    def _breaking(self, whole: QueryContext, verdict: Property) -> dict[str, Any]:
        positions, rows = self._rows
        found = len(rows) and breaking(verdict.basis[0], whole, rows, Deadline.after(self.seconds))
        return {"rows": positions[found.positions].tolist(), "complete": found.complete} if found else {}
