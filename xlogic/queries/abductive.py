"""One sufficient reason, or AXp: minimal, or of least weight."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from xlogic.algorithms.deletion import PATIENCE, AXp, extract_axp, guessed
from xlogic.algorithms.marco import Extractor
from xlogic.algorithms.smallest import smallest_axp
from xlogic.arrays import Ints
from xlogic.clock import Deadline, Unsettled
from xlogic.queries.context import QueryContext, weights_of
from xlogic.results import Abductive
from xlogic.results.subject import Subject
from xlogic.solvers.oracle import Sat


def abductive(
    context: QueryContext,
    deadline: Deadline,
    smallest: bool = False,
    weights: Mapping[str, float] | None = None,
    prefer: Iterable[str] = (),
    exclude: Iterable[str] = (),
) -> Abductive:
    smallest = smallest or weights is not None
    if not (smallest or prefer or exclude):
        return as_abductive(context, extract_axp(context.grouped, context.ranking, deadline))
    costs, preferred = weights_of(weights, context.level.names), context.level.groups(prefer, "prefer")
    excluded = context.level.groups(exclude, "exclude")
    allowed = sorted(context.others(excluded), key=lambda g: (g in preferred, -costs[g]))
    try:
        if excluded and isinstance(context.grouped.oracle.solve(context.grouped.box(allowed), deadline), Sat):
            return Abductive(*context.answered(True), None, smallest, excluded=context.level.named(excluded))
    except Unsettled:
        return Abductive(*context.answered(False), None, smallest)
    axp = extract_axp(context.grouped, allowed, deadline, keeps_order=bool(preferred))
    if smallest:
        axp = smallest_axp(Extractor(context.grouped, context.ranking, rough=True), axp, allowed, costs, deadline)
    reason = as_abductive(context, axp, smallest)
    return replace(reason, excluded=context.level.named(excluded), weights=None if weights is None else dict(weights))


class QuickReasons:
    """The plain reasons of other rows that share a context's model and class, with all else looked up only once."""

    def __init__(self, context: QueryContext) -> None:
        self.context, self.grouped, self.order = context, replace(context.grouped), context.ranking

    def __call__(self, subject: Subject, cells: Ints, seconds: float) -> Abductive | None:
        """What `abductive` gives, or None if that takes more than its first shortcut."""
        self.grouped.cells = cells
        if guess := guessed(self.grouped, self.order, self.order, Deadline.after(PATIENCE * seconds)):
            return Abductive(subject, self.context.options.engine, True, self.context.level.named(guess.groups), False)
        return None


def as_abductive(context: QueryContext, axp: AXp, smallest: bool = False) -> Abductive:
    return Abductive(*context.answered(axp.minimal), context.level.named(axp.groups), smallest)
