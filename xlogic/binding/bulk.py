"""Many rows, read together. For a small model, reading one alone takes as long as solving it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pandas as pd

from xlogic.arrays import Ints
from xlogic.binding.agreement import usual
from xlogic.binding.binding import Binding
from xlogic.errors import DataError
from xlogic.model.decision import UNSURE
from xlogic.model.features import Row
from xlogic.queries.context import QueryContext
from xlogic.queries.domain_rows import in_domain
from xlogic.results.subject import Subject


class Ordinary(NamedTuple):
    """A row that lies in the bound model's own domain and surely has its class, so that it needs nothing of its own."""

    subject: Subject
    cells: Ints
    label: int

    def context(self, binding: Binding) -> QueryContext:
        subject, cells, label = self
        about = subject, binding.reference, binding.level(subject.level), binding.model, subject.row.values
        return QueryContext(*about, cells, label, True, binding.options, binding.cache)


def ordinary_rows(binding: Binding, table: pd.DataFrame, level: str) -> Iterator[Ordinary | None]:
    """None for each row that must be read alone."""
    if not (binding.is_continuous or binding.layout.derived):
        with suppress(DataError):  # Alone, the row that is at fault is named.
            return _read(binding, binding.layout.collapsed(table), level)
    return repeat(None, len(table))


def _read(binding: Binding, table: pd.DataFrame, level: str) -> Iterator[Ordinary | None]:
    model, rows = binding.model, np.ascontiguousarray(binding.layout.encode(table))
    is_inside = in_domain(model, rows) & usual(model.classifier, rows).all(axis=1)
    cells, classes = model.space.grid.locate(rows), np.full(len(rows), UNSURE)
    if is_inside.any():
        classes[is_inside] = model.classifier.classify(rows[is_inside], cells[is_inside])
    binding.unknown_levels.warn(binding.layout, rows[is_inside])
    labels = binding.reference.labels
    return (
        None
        if label == UNSURE
        else Ordinary(binding.subject(model, Row(raw, values), labels[label], level), own, label)
        for raw, values, own, label in zip(table.to_numpy(object).tolist(), rows, cells, classes.tolist(), strict=True)
    )
