"""The new values that advice may propose: round numbers and common levels that the data says are for the better.

The *effect* of a value is the mean lead of the wanted class over rows of the data that are all given that value, as
in partial dependence. A new value must have a greater effect than the row's own. A number must also follow its
*trend*, the way in which it helps over the whole data, so that a bump in the model cannot lead to advice to earn less.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from cachetools import LRUCache

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.model.mixing import KEPT, Mixing, blocks, leads_of, mixed_leads
from xlogic.model.space import on_lattice
from xlogic.queries.context import QueryContext
from xlogic.queries.domain_rows import fitting
from xlogic.queries.precision import sample_of
from xlogic.spelling import caseless, is_missing

MOST_LEVELS = 40  # Only the commonest levels of a category are proposed. Each costs a pass over the sample.
TAIL, RARE_LEVEL = 0.05, 0.01  # Advice asks for no number in such a tail, and no level that is rarer than this.
FEW_VALUES = 12  # A number with no more values than this, such as a loan's term, is offered in just those.
STEPS = 20  # A round step is about this part of the span of a number's values, as 5 is of 100.
QUANTILES = np.linspace(0, 1, 2 * STEPS + 1)  # These are close enough together to fall in every step of that span.
MOST_EFFECTS = 50_000  # Each explained row adds its own values, so only the most recent are kept.
CONSISTENT = 0.8  # Of all that a number moves the scores, a consistent model sends this share the same way.
NEGLIGIBLE = 1e-9  # Effects that differ by less than this differ by rounding alone.


def better_values(
    context: QueryContext,
    wanted: int,
    limits: Mapping[int, Mapping[str, Any]],
    deadline: Deadline,
    *,
    only_common: bool,
) -> dict[int, Floats]:
    """For each feature that may change, given with its limits, the values that advice may give it."""
    offered = {v: _offered(context, v, _usual(context, wanted, v, only_common), own) for v, own in limits.items()}
    for v, values in offered.items():
        if context.space.ordered[v] and not np.isnan(context.row[v]):
            deadline.check()
            offered[v] = values[(values - context.row[v]) * trend(context, wanted, v) > 0]
    effects = _effects(context, wanted, {v: np.append(context.row[v], some) for v, some in offered.items()}, deadline)
    return {v: values[effects[v][1:] > effects[v][0] + NEGLIGIBLE] for v, values in offered.items()}


def trend(context: QueryContext, wanted: int, v: int) -> int:
    """1 if more of a number helps the wanted class on average, -1 if less does, and 0 if that is unclear.

    Each row of the sample gets another's value. A model also fits noise, so if the rows that have more of the number
    fare the opposite way, the model must be consistent. Otherwise people would be advised to offend once more.
    """
    memo = context.reference.memo
    if (trend, wanted, v) not in memo:
        rows = (sample := _sample(context))[~np.isnan(sample[:, v])]
        moved = rows.copy()
        moved[:, v] = np.random.default_rng(0).permutation(rows[:, v])
        before, after = (leads_of(context.model.coarse, wanted, some) for some in (rows, moved))
        gains = (after - before) * np.sign(moved[:, v] - rows[:, v])
        ranks = sum(np.searchsorted(np.sort(rows[:, v]), rows[:, v], side) for side in ("left", "right")) - len(rows)
        way = int(np.sign(gains.sum())) if abs(gains.sum()) > NEGLIGIBLE * len(rows) else 0
        is_consistent = np.maximum(way * gains, 0).sum() >= CONSISTENT * abs(gains).sum()
        memo[trend, wanted, v] = way if is_consistent or way * (ranks @ before) > 0 else 0
    return int(memo[trend, wanted, v])


def _usual(context: QueryContext, wanted: int, v: int, only_common: bool) -> Floats:
    values = _candidates(context, v)
    return values[_is_common(context, wanted, v, values)] if only_common else values


def _candidates(context: QueryContext, v: int) -> Floats:
    """A category's commonest levels, or round numbers from all over a number's range in the data."""
    memo, feature = context.reference.memo, context.layout.features[v]
    if (_candidates, v) not in memo:
        seen = context.reference.sorted_column(v)
        if feature.levels is None:
            values = round_numbers(seen[np.isfinite(seen)])
            values = np.unique([feature.encode(value) for value in values.tolist()])
        else:
            codes, counts = np.unique(seen, return_counts=True)
            values = np.sort(codes[np.argsort(-counts, kind="stable")[:MOST_LEVELS]])
            values = values[[not _is_placeholder(feature.decode(code)) for code in values]]
        rows = np.tile(context.row, (len(values), 1))
        rows[:, v] = values
        memo[_candidates, v] = values[fitting(context.space, rows)[:, v]]
    return np.asarray(memo[_candidates, v])


def _is_placeholder(level: Any) -> bool:
    """Nobody can be advised to have the occupation "?". But "none" is often a real answer, as for other loans."""
    return isinstance(level, str) and is_missing(level) and caseless(level) != "none"


def _is_common(context: QueryContext, wanted: int, v: int, values: Floats) -> Bools:
    """Which values are common in the data, or among its rows of the wanted class.

    The plausible region judges whole rows, and so still lets in the few who work 95 hours a week.
    """
    memo = context.reference.memo
    if (_is_common, wanted) not in memo:
        rows = _sample(context)
        memo[_is_common, wanted] = rows, rows[context.model.coarse.classify(rows) == wanted]
    columns = [seen for rows in memo[_is_common, wanted] if len(seen := rows[~np.isnan(rows[:, v]), v])]
    if not columns:
        return np.zeros(len(values), bool)
    if not context.space.ordered[v]:
        return np.any([(seen == values[:, None]).mean(axis=1) >= RARE_LEVEL for seen in columns], axis=0)
    ends = np.array([np.quantile(seen, [TAIL, 1 - TAIL]) for seen in columns])
    return np.asarray((ends.min() <= values) & (values <= ends.max()))


def _sample(context: QueryContext) -> Floats:
    memo = context.reference.memo
    if _sample not in memo:
        rows = sample_of(context.reference.rows)
        memo[_sample] = rows[fitting(context.space, rows).all(axis=1)]
    return np.asarray(memo[_sample])


def round_numbers(seen: Floats) -> Floats:
    """Multiples of 1, 5, 10, 50 and so on that lie among some sorted values. Steps are finer near zero.

    >>> round_numbers(np.arange(18.0, 81)).tolist()
    [20.0, 25.0, 30.0, 35.0, 40.0, 45.0, 50.0, 55.0, 60.0, 65.0, 70.0, 75.0, 80.0]
    """
    distinct, whole = np.unique(seen), not (seen % 1).any()
    if len(distinct) < 2 or (len(distinct) <= FEW_VALUES and np.allclose(distinct, _shortened(distinct, 4), 1e-7, 0)):
        return _shortened(distinct, 4)
    # The distinct values are not swamped by one that most rows share, and their middle is not stretched by outliers.
    marks = np.concatenate([np.quantile(values, QUANTILES) for values in (distinct, seen)])
    step = np.ptp(np.quantile(distinct, [0.05, 0.95])) / STEPS
    sizes = np.clip(abs(marks) / 4, step / STEPS, step)  # So a step is seldom more than a quarter of the value.
    powers = 10 ** np.floor(np.log10(sizes))
    steps = np.maximum(powers * np.select([sizes < 5**0.5 * powers, sizes < 50**0.5 * powers], [1, 5], 10), whole)
    values = np.unique(_shortened(np.append(np.floor(marks / steps) * steps, np.ceil(marks / steps) * steps), 12))
    return values[(distinct[0] <= values) & (values <= distinct[-1])]


def _shortened(values: Floats, digits: int) -> Floats:
    return np.array([float(f"{value:.{digits}g}") + 0.0 for value in values.tolist()])


def _offered(context: QueryContext, v: int, usual: Floats, limits: Mapping[str, Any]) -> Floats:
    """The caller's own values if there are any. A step is counted from the row's value, so it replaces roundness."""
    feature, own = context.layout.features[v], np.nan_to_num(context.row[v])
    if "values" in limits:
        return np.array([feature.encode(value) for value in limits["values"]])
    step = limits.get("step", context.subject.mapping.attribute(feature.name).step)
    if not step:
        return usual
    counts = (usual - own) / step
    values = on_lattice(np.unique([np.floor(counts), np.ceil(counts)]), np.array(step), np.array(own))
    return np.array([feature.encode(value) for value in values.tolist()])


def _effects(context: QueryContext, wanted: int, asked: Mapping[int, Floats], deadline: Deadline) -> dict[int, Floats]:
    """The effects of some values of each feature. One pass over the sample gives one new value of every feature."""
    model, rows = context.model.coarse, _sample(context)
    recent = context.reference.memo.setdefault(_effects, LRUCache(MOST_EFFECTS))
    # A value is known by its spelling, since a missing one equals nothing, and a new level's code is not its own.
    keys = {v: [(wanted, v, repr(context.layout.features[v].decode(x))) for x in asked[v].tolist()] for v in asked}
    known = {key: recent[key] for some in keys.values() for key in some if key in recent}
    waiting = {v: {key: x for key, x in zip(keys[v], asked[v], strict=True) if key not in known} for v in asked}
    while turn := {v: some.popitem() for v, some in waiting.items() if some}:
        donor, takers, totals = context.row.copy(), np.full(len(context.row), KEPT), np.zeros(1 + len(turn))
        donor[list(turn)], takers[list(turn)] = [value for _, value in turn.values()], range(1, len(totals))
        for block in blocks(model, len(rows), len(totals)):
            deadline.check()
            totals += mixed_leads(model, wanted, rows[block], Mixing(donor, takers, len(totals)))[0].sum(axis=1)
        for (key, _), total in zip(turn.values(), totals[1:].tolist(), strict=True):
            known[key] = recent[key] = total / max(len(rows), 1)
    return {v: np.array([known[key] for key in keys[v]]) for v in asked}
