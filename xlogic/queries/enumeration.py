"""All AXps or all CXps, lazily, and the share of the AXps that each feature is in."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from xlogic.algorithms.deletion import AXp, CXp
from xlogic.algorithms.marco import Marco
from xlogic.clock import Deadline, Unsettled
from xlogic.queries.abductive import as_abductive
from xlogic.queries.context import QueryContext, over_records
from xlogic.queries.contrastive import as_contrastive
from xlogic.results import Abductive, Attribution, Contrastive


def explanations(context: QueryContext, seconds: float, *, abductive: bool) -> Iterator[Abductive | Contrastive | None]:
    """Ends with None if all are out. Time runs only while one is being looked for."""
    marco, deadline = Marco(context.grouped, context.ranking, axps_first=abductive), Deadline.after(seconds)
    with suppress(Unsettled):
        while (found := marco.next(deadline)) is not None:
            if isinstance(found, AXp) == abductive:
                result = as_contrastive(context, found) if isinstance(found, CXp) else as_abductive(context, found)
                seconds = deadline.remaining
                yield result
                deadline = Deadline.after(seconds)
        if context.sure:
            yield None


@over_records
def attribution(context: QueryContext, deadline: Deadline) -> Attribution:
    """Formal feature attribution (Yu, Ignatiev and Stuckey, 2023)."""
    tally: Counter[int] = Counter()
    marco, count, complete = Marco(context.grouped, context.ranking, axps_first=True), 0, False
    with suppress(Unsettled):
        while (found := marco.next(deadline)) is not None:
            if isinstance(found, AXp):
                tally.update(found.groups)
                count += 1
        complete = True
    shares = {name: tally[group] / count if count else float("nan") for group, name in enumerate(context.level.names)}
    return Attribution(*context.answered(complete), shares, count)
