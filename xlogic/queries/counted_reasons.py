"""Reasons that are chosen by their precision on the data: the principal few, and enough for a stated precision."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real

from xlogic.arguments import require_count
from xlogic.clock import Deadline, OutOfTime
from xlogic.errors import QueryError
from xlogic.queries.context import QueryContext
from xlogic.queries.precision import Count, Mixes, after_compiling, of_other_classes, rows_to_mix, sample_of
from xlogic.results.counted import CountedReason, PrincipalReasons
from xlogic.results.subject import Subject

Chosen = tuple[int, ...]


def principal_reasons(context: QueryContext, deadline: Deadline, count: int) -> PrincipalReasons:
    """A greedy choice of groups, improved by local search, and then put in order."""
    require_count("count", count, 1)
    chosen: Chosen = ()
    deadline = after_compiling(deadline)
    last, is_done = Count(), False
    with suppress(OutOfTime):
        mixes = Mixes(context, rows_to_mix(context, deadline))
        # A group is taken even if it only brings the mixes nearer to the class, since the next may then tip them.
        for larger, counted in _greedily(mixes, range(len(context.level)), deadline):
            if counted.precision < last.precision:
                break
            chosen, last = larger, counted
            if len(chosen) == count or last.precision == 1:
                break
        while (better := _improved(mixes, chosen, count, deadline)) is not None:
            chosen, last = better, mixes.count(better, deadline)
        chosen, is_done = max((some for some, _ in _greedily(mixes, chosen, deadline)), key=len, default=()), True
    return PrincipalReasons(
        *_answered(context, is_done), _names(context, chosen), last.precision, last.hits, last.mixes
    )


def precise_reason(context: QueryContext, deadline: Deadline, precision: float) -> CountedReason:
    """A greedy choice of groups that reaches a precision, from which each that is not needed is then dropped."""
    if isinstance(precision, bool) or not isinstance(precision, Real) or not 0 < float(precision) <= 1:
        raise QueryError(f"precision is {precision!r}; it must be above 0 and at most 1, as 0.9 is")
    deadline = after_compiling(deadline)
    # With all the groups, every mix is the row itself. So they have precision 1 before anything is counted.
    chosen, last, is_done = tuple(range(len(context.level))), None, False
    with suppress(OutOfTime):
        mixes = Mixes(context, rows_to_mix(context, deadline))
        reaching = (pair for pair in _greedily(mixes, chosen, deadline) if pair[1].precision >= precision)
        chosen, last = next(reaching, (chosen, None))
        while (fewer := _without_one(mixes, chosen, precision, deadline)) is not None:
            chosen, last = fewer, mixes.count(fewer, deadline)
        is_done = True
    figures = (1.0, 0, 0) if last is None else (last.precision, last.hits, last.mixes)
    return CountedReason(*_answered(context, is_done), _names(context, chosen), *figures)


def ranked_alone(context: QueryContext, deadline: Deadline) -> tuple[str, ...]:
    """The groups by the precision that each has alone, on a sample of the data. Out of time, there are none."""
    rows = sample_of(context.reference.rows)
    with suppress(OutOfTime):
        deadline.check()
        if len(rows := rows[of_other_classes(context, rows)]):
            counts = Mixes(context, rows).extended((), range(len(context.level)), deadline)
            return _names(context, sorted(counts, key=lambda group: counts[group].strength, reverse=True))
    return ()


def _answered(context: QueryContext, is_done: bool) -> tuple[Subject, str, bool]:
    """A count does not assume the plausible region, so its answer must not say that it does."""
    subject, engine, proved = context.answered(is_done)
    return subject._replace(domain=replace(subject.domain, region=None)), engine, proved


def _names(context: QueryContext, groups: Iterable[int]) -> tuple[str, ...]:
    return tuple(context.level.names[group] for group in groups)


def _greedily(mixes: Mixes, groups: Sequence[int], deadline: Deadline) -> Iterator[tuple[Chosen, Count]]:
    """Ever larger sets of some groups, each with the strongest of the rest added."""
    chosen: Chosen = ()
    while len(chosen) < len(groups):
        chosen, counted = _with_strongest(mixes, chosen, groups, deadline)
        yield chosen, counted


def _with_strongest(mixes: Mixes, chosen: Chosen, groups: Iterable[int], deadline: Deadline) -> tuple[Chosen, Count]:
    counts = mixes.extended(chosen, sorted(set(groups) - set(chosen)), deadline)
    best = max(counts, key=lambda group: counts[group].strength)
    return (*chosen, best), counts[best]


def _without_each(chosen: Chosen) -> list[Chosen]:
    """The later groups are the weaker, and so are tried first."""
    return [chosen[:k] + chosen[k + 1 :] for k in reversed(range(len(chosen)))]


def _without_one(mixes: Mixes, chosen: Chosen, precision: float, deadline: Deadline) -> Chosen | None:
    """A set with one group fewer that reaches a precision, if there is one."""
    return next((some for some in _without_each(chosen) if mixes.count(some, deadline).precision >= precision), None)


def _improved(mixes: Mixes, chosen: Chosen, most: int, deadline: Deadline) -> Chosen | None:
    """A smaller set that is as precise, or else the most precise that one exchange or addition gives, if it gains."""
    groups, precision = range(len(mixes.context.level)), mixes.count(chosen, deadline).precision
    bases = _without_each(chosen) + [chosen] * (len(chosen) < min(most, len(groups)))
    # Nothing can raise a precision of 1. The passes for the exchanges also count each smaller set.
    options = [_with_strongest(mixes, base, groups, deadline) for base in bases if precision < 1]
    if (fewer := _without_one(mixes, chosen, precision, deadline)) is not None:
        return fewer
    best, counted = max(options, key=lambda option: option[1].strength, default=(chosen, Count()))
    return best if counted.precision > precision else None
