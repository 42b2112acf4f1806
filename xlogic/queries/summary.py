"""Responsibility, necessity and relevance, averaged over rows."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from xlogic.clock import Deadline
from xlogic.queries.case import Case
from xlogic.queries.membership import relevance
from xlogic.queries.responsibility import contingencies
from xlogic.results.base import Subject
from xlogic.results.summary import MEASURES, Summary


class Measures(NamedTuple):
    engine: str
    bounds: pd.DataFrame


def measures(case: Case, deadline: Deadline) -> Measures:
    """Bounds on each group's measures in one row. A group is necessary exactly if it needs no contingency."""
    relevant, found = relevance(case, deadline.share(0.3)), contingencies(case, deadline)
    columns = {
        "responsibility": [1 / (1 + own.size) for own in found],
        "responsibility_upper": [1 / (1 + own.fewest) for own in found],
        "necessary": [own.size == 0 for own in found],
        "necessary_upper": [own.fewest == 0 for own in found],
        "relevant": [holds is True for holds in relevant],
        "relevant_upper": [holds is not False for holds in relevant],
    }
    table = pd.DataFrame(columns, index=case.level.names, dtype=float)
    unknown = {} if case.sure else {name: float(name.endswith("upper")) for name in table}
    return Measures(case.answered(True)[1], table.assign(**unknown))


def summarised(rows: Sequence[Measures], subject: Subject) -> Summary:
    means = pd.concat([row.bounds for row in rows]).groupby(level=0, sort=False).mean()
    proved = all(row.bounds[name].equals(row.bounds[f"{name}_upper"]) for row in rows for name in MEASURES)
    return Summary(subject, max(row.engine for row in rows), len(rows), proved, means)
