"""Group fairness: how often each group of the data gets a class, and how often it gets a wrong one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from xlogic.arguments import require_amount
from xlogic.arrays import Bools, Floats, Ints
from xlogic.binding.decisions import UNKNOWN, Decisions
from xlogic.claims.names import class_named, protected_columns
from xlogic.claims.population import FEWEST_ROWS, REJECTED, Groups, Population
from xlogic.claims.whole import among, conjuncts
from xlogic.clock import Deadline
from xlogic.errors import DataError, QueryError
from xlogic.queries.context import QueryContext
from xlogic.queries.domain_rows import obeying
from xlogic.queries.notice import NoticeRequest, declined_in
from xlogic.render.values import joined, shown
from xlogic.results import GroupFairness

MISSED = 0.05  # The chance that an interval misses the population's value.
DIGITS = 12  # A ratio is rounded to these, so that 0.24 / 0.3 meets a limit of 0.8.


class Shares(NamedTuple):
    """For each group, how many of its rows have some property, and of how many."""

    counts: Ints
    sizes: Ints

    @classmethod
    def of(cls, groups: Groups, has: Bools) -> "Shares":
        return cls(groups.among(has).sizes, groups.sizes)

    @property
    def rates(self) -> Floats:
        return np.where(self.sizes >= FEWEST_ROWS, self.counts / np.maximum(self.sizes, 1), np.nan)

    def interval(self, missed: float = MISSED) -> tuple[Floats, Floats]:
        """Clopper and Pearson's, for each group that has a rate."""
        counts, others = self.counts, self.sizes - self.counts
        low = np.where(counts > 0, betaincinv(counts, others + 1, missed / 2), 0.0)
        high = np.where(others > 0, betaincinv(counts + 1, others, 1 - missed / 2), 1.0)
        return low + 0 * self.rates, high + 0 * self.rates

    def disparity(self, measure: Callable[[float, float], float]) -> tuple[float, tuple[float, float]]:
        """A measure of the least rate and the greatest, and its interval.

        By Bonferroni's correction the groups' intervals all hold together, and then they bound both of those rates.
        """
        if (compared := int((self.sizes >= FEWEST_ROWS).sum())) < 2:
            return np.nan, (np.nan, np.nan)
        low, high = self.interval(MISSED / compared)
        furthest = measure(np.nanmin(low), np.nanmax(high))
        nearest = measure(np.nanmin(high), max(np.nanmin(high), np.nanmax(low)))
        value = round(float(measure(np.nanmin(self.rates), np.nanmax(self.rates))), DIGITS)
        return value, (float(min(furthest, nearest)), float(max(furthest, nearest)))


def ratio(least: float, greatest: float) -> float:
    return least / greatest if greatest else 1.0


def gap(least: float, greatest: float) -> float:
    return greatest - least


def group_fairness(
    context: QueryContext,
    deadline: Deadline,
    population: Population,
    protected: Iterable[str] | None,
    labels: Any,
    target: Any,
    where: str | None,
    min_ratio: float | None,
    max_gap: float | None,
) -> GroupFairness:
    for argument, limit in ("min_ratio", min_ratio), ("max_gap", max_gap):
        require_share(argument, limit)
    if max_gap is not None and labels is None:
        raise QueryError("max_gap limits the gaps in error rates, which need the true classes; give labels")
    label = favoured(context) if target is None else class_named(context, target)
    if label is None:
        raise QueryError(f"give as the target the class whose rates to count: {joined(map(shown, context.labels))}")
    truth = None if labels is None else _true_classes(population, labels)
    names = protected_columns(context, protected)
    groups, found = _counted(context, deadline, population, names, label, where, truth)
    if found.proved:
        groups.require_two(names)
    slack = [] if min_ratio is None else [found.impact_ratio - min_ratio]
    slack += [] if max_gap is None else [max_gap - one for one in found.gaps.values()]
    is_refuted = any(one < 0 for one in slack)
    is_decided = found.proved and bool(slack) and (is_refuted or not np.isnan(slack).any())
    return replace(found, holds=not is_refuted if is_decided else None, min_ratio=min_ratio, max_gap=max_gap)


def require_share(argument: str, limit: float | None) -> None:
    if limit is not None:
        require_amount(argument, limit)
        if limit > 1:
            raise QueryError(f"{argument} is {limit!r}; it must lie between 0 and 1, as 0.8 does")


def rates_beside(
    context: QueryContext,
    deadline: Deadline,
    population: Population,
    protected: Iterable[str] | None,
    where: str | None,
) -> tuple[GroupFairness, ...]:
    """What stands beside a verdict: the rates by each protected column that the data has.

    If no class is the favoured one, they are given for each class.
    """
    names = [name for name in protected_columns(context, protected) if population.column(name) is not None]
    labels = range(len(context.labels)) if (label := favoured(context)) is None else [label]
    return tuple(_counted(context, deadline, population, [name], k, where)[1] for name in names for k in labels)


def favoured(context: QueryContext) -> int | None:
    """The only class that the schema does not call declined, or else a binary model's second."""
    declined = declined_in(context, NoticeRequest())
    others = [k for k, label in enumerate(context.labels) if label not in declined]
    return others[-1] if len(others) == 1 or len(context.labels) == 2 else None


def _true_classes(population: Population, labels: Any) -> Ints:
    try:
        return Decisions(labels, population.table, population.binding).made
    except DataError as error:
        raise DataError(f"labels must give each row's true class, as recorded decisions do: {error}") from None


def _counted(
    context: QueryContext,
    deadline: Deadline,
    population: Population,
    names: Sequence[str],
    label: int,
    where: str | None,
    truth: Ints | None = None,
) -> tuple[Groups, GroupFairness]:
    classes = population.classes(deadline)
    meets = _meeting(context, where, len(classes))
    groups, gets = population.groups(names).among(meets & (classes != REJECTED)), classes == label
    shares = Shares.of(groups, gets)
    low, high = shares.interval()
    columns = {"rows": shares.sizes, "count": shares.counts, "rate": shares.rates, "low": low, "high": high}
    impact_ratio, interval = shares.disparity(ratio)
    gaps, intervals = {}, {"impact_ratio": interval}
    for kind, errors in _errors(groups, gets, label, truth[: len(gets)]).items() if truth is not None else ():
        columns |= dict(zip((kind, f"{kind}_low", f"{kind}_high"), (errors.rates, *errors.interval()), strict=True))
        gaps[kind], intervals[kind] = errors.disparity(gap)
    table = pd.DataFrame(columns, pd.Index(groups.names, name=tuple(names) if len(names) > 1 else names[0]))
    is_named = len(groups.too_small) == (shares.sizes < FEWEST_ROWS).sum()
    return groups, GroupFairness(
        context.subject._replace(stand_in=None),  # The classes are those of the user's own model, even if it is opaque.
        context.options.engine,
        len(classes) == len(context.reference.rows),
        protected=tuple(names),
        holds=None,
        too_small=groups.too_small,
        table=table if is_named else table[shares.sizes >= FEWEST_ROWS],
        target=context.labels[label],
        where=where,
        impact_ratio=impact_ratio,
        gaps=gaps,
        intervals=intervals,
        left_out=int(meets.sum() - shares.sizes.sum()),
    )


def _errors(groups: Groups, gets: Bools, label: int, truth: Ints) -> dict[str, Shares]:
    return {
        "false_positive_rate": Shares.of(groups.among((truth != label) & (truth != UNKNOWN)), gets),
        "false_negative_rate": Shares.of(groups.among(truth == label), ~gets),
    }


def _meeting(context: QueryContext, where: str | None, count: int) -> Bools:
    """Which of the first rows meet a condition. They need not obey the schema's constraints."""
    model = among(context, conjuncts(where)).model
    return obeying(model, context.reference.rows[:count], model.constraint_boxes[len(context.model.constraint_boxes) :])
