"""Answers that serve more than one row.

Where no value matters within its cell, the model and the constraints cannot tell apart two rows in the same
cells, so these have the same reasons and the same responsibility. Their counterfactuals differ, since cost is
measured from the row itself. All else is shared only between identical rows.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from cachetools import LRUCache

from xlogic.arrays import Floats, same
from xlogic.binding.binding import Binding
from xlogic.queries.conditions import condition_of
from xlogic.queries.context import QueryContext
from xlogic.results import Abductive, Responsibility, Result

MOST_KEPT = 4096  # This bounds a worker's memory. Rows that recur often stay among the most recent.


class Shared:
    """A cache of answers. Only proved ones are kept, since another try may prove one that ran out of time."""

    def __init__(self, binding: Binding) -> None:
        self.binding = binding
        self._answers: LRUCache[Any, Result] = LRUCache(MOST_KEPT)

    def answer(self, context: QueryContext, query: str, solve: Callable[[], Result]) -> Result:
        if context.subject.records:  # Rows with the same features still have records of their own.
            return solve()
        # A row has a model of its own if it widens the domain, or if values matter within cells.
        by_cells = query in ("abductive", "responsibility") and context.model is self.binding.model
        key = query, context.subject.level, context.cells.tobytes() if by_cells else repr(context.subject.row.raw)
        if (known := self._answers.get(key)) is not None:
            return _moved(known, context) if by_cells else known
        if (answer := solve()).proved:
            self._answers[key] = answer
        return answer


def _moved(answer: Result, context: QueryContext) -> Result:
    """The answer about another row in the same cells, told in this row's values."""
    if isinstance(answer, Abductive):
        assert answer.wider is not None
        features = [context.layout.index[condition.feature] for condition in answer.conditions]
        conditions = tuple(condition_of(context, v, answer.wider.box) for v in features)
        return replace(answer, subject=context.subject, wider=answer.wider._replace(conditions=conditions))
    assert isinstance(answer, Responsibility)

    def here(point: Floats) -> Floats:
        return np.where(same(point, answer.subject.row.values), context.row, point)

    causes = {name: cause._replace(pair=tuple(map(here, cause.pair))) for name, cause in answer.causes.items()}
    return replace(answer, subject=context.subject, causes=causes)
