"""All reasons or all flips, lazily, and the share of the reasons that each feature is in."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from xlogic.clock import Deadline, Unsettled
from xlogic.queries.abductive import as_abductive
from xlogic.queries.case import Case
from xlogic.queries.contrastive import as_contrastive
from xlogic.queries.duality import Explorer
from xlogic.queries.minimal import Flip, Reason
from xlogic.results.reasons import Abductive, Contrastive
from xlogic.results.scores import Attribution


def explanations(case: Case, seconds: float, *, abductive: bool) -> Iterator[Abductive | Contrastive | None]:
    """Ends with None if all are out. Time runs only while one is being looked for."""
    explorer, deadline = Explorer(case, reasons_first=abductive), Deadline.after(seconds)
    with suppress(Unsettled):
        while (found := explorer.next(deadline)) is not None:
            if isinstance(found, Reason) == abductive:
                result = as_contrastive(case, found) if isinstance(found, Flip) else as_abductive(case, found)
                seconds = deadline.remaining
                yield result
                deadline = Deadline.after(seconds)
        if case.sure:
            yield None


def attribution(case: Case, deadline: Deadline) -> Attribution:
    """Formal feature attribution (Yu, Ignatiev and Stuckey, 2023)."""
    tally: Counter[int] = Counter()
    count, complete = 0, False
    with suppress(Unsettled):
        for found in Explorer(case, reasons_first=True).all(deadline):
            if isinstance(found, Reason):
                tally.update(found.groups)
                count += 1
        complete = True
    shares = {name: tally[group] / count if count else float("nan") for group, name in enumerate(case.level.names)}
    return Attribution(*case.answered(complete), shares, count)
