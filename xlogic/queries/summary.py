"""Responsibility, necessity and relevance, averaged over rows."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from xlogic.clock import Deadline
from xlogic.queries.context import QueryContext
from xlogic.queries.membership import relevance
from xlogic.queries.responsibility import contingencies
from xlogic.results import Summary
from xlogic.results.subject import Subject
from xlogic.results.summary import MEASURES


class Measures(NamedTuple):
    """One row's bounds, and the engine that gave them."""

    engine: str
    bounds: pd.DataFrame


def measures(context: QueryContext, deadline: Deadline) -> Measures:
    """Bounds on each group's measures in one row. A group is necessary exactly if it needs no contingency."""
    # The contingencies give two of the three measures, and so get most of the time.
    relevant, found = relevance(context, deadline.share(0.3)), contingencies(context, deadline)
    columns = {
        "responsibility": [1 / (1 + own.size) for own in found],
        "responsibility_upper": [1 / (1 + own.fewest) for own in found],
        "necessary": [own.size == 0 for own in found],
        "necessary_upper": [own.fewest == 0 for own in found],
        "relevant": [holds is True for holds in relevant],
        "relevant_upper": [holds is not False for holds in relevant],
    }
    table = pd.DataFrame(columns, index=context.level.names, dtype=float)
    unknown = {} if context.sure else {name: float(name.endswith("upper")) for name in table}
    return Measures(context.answered(True)[1], table.assign(**unknown))


def summarised(rows: Sequence[Measures], subject: Subject) -> Summary:
    means = pd.concat([row.bounds for row in rows]).groupby(level=0, sort=False).mean()
    proved = all(row.bounds[name].equals(row.bounds[f"{name}_upper"]) for row in rows for name in MEASURES)
    return Summary(subject, max(row.engine for row in rows), proved, len(rows), means)
