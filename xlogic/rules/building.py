"""From a request to a rule set."""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from xlogic.arguments import require_count
from xlogic.arrays import Floats
from xlogic.binding.binding import Binding
from xlogic.binding.layout import rows_to_predict
from xlogic.claims.rows import in_domain
from xlogic.clock import Deadline
from xlogic.errors import DataError, QueryError
from xlogic.queries.conditions import short, within
from xlogic.queries.context import QueryContext
from xlogic.queries.readable import STRAY
from xlogic.results import Condition
from xlogic.rules.cover import covering
from xlogic.rules.gaps import completed
from xlogic.rules.rule import Rule, bounds, meeting
from xlogic.rules.ruleset import Reach, RuleSet


class Budget(NamedTuple):
    """When to stop adding rules, as `Explainer.rules` takes it."""

    coverage: float
    max_rules: int | None
    complete: bool
    total_time: float


def rule_set(
    whole: QueryContext, deadline: Deadline, binding: Binding, given: Any, held_out: Any, budget: Budget
) -> RuleSet:
    """The time that the deadline leaves is for each candidate rule."""
    (coverage, most, to_complete, total_time), seconds, layout = budget, deadline.remaining, binding.layout
    if not isinstance(coverage, Real) or not 0 < float(coverage) <= 1:
        raise QueryError(f"coverage is {coverage!r}; it must be a share above 0 and at most 1, such as 0.95")
    if most is not None:
        require_count("max_rules", most, 1)
    end = Deadline.after(total_time)
    table_of = partial(rows_to_predict, layout=layout, inputs=binding.inputs, source=binding.source)
    rows = binding.reference.rows if given is None else layout.encode(table_of(given))
    if isinstance(held_out, Real):
        rows, unseen = _split(rows, float(held_out))
    else:
        unseen = None if held_out is None else layout.encode(table_of(held_out))
    if not len(rows) or (unseen is not None and not len(unseen)):
        raise DataError(f"there are no {'held-out rows' if len(rows) else 'rows to cover'}; give more rows")

    rules = covering(whole, rows, 1 if to_complete else coverage, most, seconds, end)
    _, reach = _measured(whole, rules, rows)
    complete: bool | None = False
    if to_complete:
        rules, complete = completed(whole, rules, most or np.inf, seconds, end)
    elif reach.covered + reach.outside == reach.rows:
        _, complete = completed(whole, rules, 0, 0, Deadline.after(min(seconds, end.remaining)))
    falls_short = not complete if to_complete else reach.covered / reach.rows < coverage
    out_of_time = falls_short and not end.remaining and len(rules) != most
    if not complete:  # Short bounds leave slivers between rules.
        rules = _with_short_bounds(whole, rules, rows)

    shares, reach = _measured(whole, rules, rows)
    held_shares, held_reach = ([(None, None)] * len(rules), None) if unseen is None else _measured(whole, rules, unseen)
    measured = tuple(
        Rule(rule.conditions, rule.prediction, rule.entities, rule.obligation, *own, *held)
        for rule, own, held in zip(rules, shares, held_shares, strict=True)
    )
    proved = not (falls_short if to_complete else out_of_time)
    return RuleSet(*whole.answered(proved), measured, complete, out_of_time, reach, held_reach, binding.model, table_of)


def finished(whole: QueryContext, rules: list[Rule], rows: Floats) -> tuple[Rule, ...]:
    """The rules with bounds that a person would write, and with their coverage of some rows."""
    rules = _with_short_bounds(whole, rules, rows)
    shares = zip(rules, _measured(whole, rules, rows)[0], strict=True)
    return tuple(replace(rule, coverage=own, cumulative=so_far) for rule, (own, so_far) in shares)


def _with_short_bounds(whole: QueryContext, rules: list[Rule], rows: Floats) -> list[Rule]:
    columns = np.sort(np.vstack([whole.reference.rows, rows]), axis=0)
    return [replace(rule, conditions=tuple(_shortened(whole, c, columns) for c in rule.conditions)) for rule in rules]


def _split(rows: Floats, share: float) -> tuple[Floats, Floats]:
    if not 0 < share < 1:
        raise QueryError(f"held_out is {share!r}; give rows, or the share of them to set aside, such as 0.2")
    is_held = np.random.default_rng(0).permutation(len(rows)) < round(share * len(rows))
    return rows[~is_held], rows[is_held]


def _measured(whole: QueryContext, rules: list[Rule], rows: Floats) -> tuple[list[tuple[Any, Any]], Reach]:
    """Each rule's share of the rows, alone and with the earlier ones."""
    inside = np.asfortranarray(rows[in_domain(whole.model, rows)])
    covered, shares = np.zeros(len(inside), bool), []
    for rule in rules:
        covered |= (meets := meeting(rule.conditions, whole.layout, inside))
        shares.append((int(meets.sum()) / len(rows), int(covered.sum()) / len(rows)))
    return shares, Reach(len(rows), int(covered.sum()), len(rows) - len(inside))


def _shortened(whole: QueryContext, condition: Condition, columns: Floats) -> Condition:
    """A range with its bounds moved inwards to numbers that a person would write, but past no value of the data."""
    v = whole.layout.index[condition.feature]
    feature, values = whole.layout.features[v], columns[:, v]
    if condition.levels is not None or whole.space.unit[v]:
        return condition
    low, high = bounds(condition, feature)
    inside = values[np.searchsorted(values, low) : np.searchsorted(values, high, "right")]

    def moved(bound: float, upward: bool) -> float | None:
        if np.isinf(bound):
            return None
        room = abs(inside[0 if upward else -1] - bound) if len(inside) else (high - low) / 2
        stray = min(room, STRAY * whole.reference.spreads[v])
        return feature.decode(feature.encode(short(bound, stray, upward)))

    return within(condition, moved(low, True), moved(high, False))
