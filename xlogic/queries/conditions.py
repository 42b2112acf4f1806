"""What a box allows one feature, said as a condition."""

from dataclasses import replace
from typing import Any

import numpy as np

from xlogic.arrays import Bools
from xlogic.model.features import Feature, plain
from xlogic.queries.context import QueryContext
from xlogic.queries.readable import shorter
from xlogic.render.values import shown
from xlogic.results import Condition
from xlogic.results.condition import quoted


def condition_of(context: QueryContext, v: int, box: Bools) -> Condition:
    space, feature, value = context.space, context.layout.features[v], context.subject.value(v)
    cells = space.grid.cells(v)
    inside, domain, missing = box[cells][:-1], space.open[cells][:-1], bool(box[cells][-1])
    gap = " or is missing" * missing
    if not inside.any():
        return context.exactly(v)
    if feature.levels is not None:
        levels = tuple(plain(feature.levels[code]) for code in np.flatnonzero(inside))
        others = [feature.levels[code] for code in np.flatnonzero(domain & ~inside)]
        if all(isinstance(level, int | float) for level in feature.levels):
            levels, others = tuple(sorted(levels)), sorted(others)
        text = _levels_text(context, feature, levels, others) + gap
        return Condition(feature.name, value, levels, missing=missing, text=f"{feature.name} {text}")
    first, last = np.flatnonzero(inside)[[0, -1]]
    low = float(space.low[cells][first]) if domain[:first].any() else None
    high = float(space.high[cells][last]) if domain[last + 1 :].any() else None
    text = _range_text(feature.name, _inward(context, v, low, upward=True), _inward(context, v, high, upward=False))
    return Condition(feature.name, value, None, low, high, missing, text + gap)


def within(condition: Condition, low: float | None, high: float | None) -> Condition:
    """A range with other bounds, which its text gives in full."""
    text = _range_text(condition.feature, *(None if bound is None else shown(bound) for bound in (low, high)))
    return replace(condition, low=low, high=high, text=text + " or is missing" * condition.missing)


def _levels_text(context: QueryContext, feature: Feature, levels: tuple[Any, ...], others: list[Any]) -> str:
    names, rest = [], list(levels)
    hierarchy = context.subject.mapping.value_groups(feature.name)
    groups = [(level, name, values) for level, named in hierarchy.items() for name, values in named.items()]
    for level, name, values in sorted(groups, key=lambda group: -len(group[2])):
        if len(values) > 1 and not set(values) & set(others) and set(values) & set(rest):
            names.append(f"anywhere in the {level} {name}")
            rest = [value for value in rest if value not in values]
    if not names and 0 < len(others) < len(levels) - 1:
        return f"is not {' nor '.join(map(quoted, others))}"
    return f"is {' or '.join([*names, *map(quoted, rest)])}"


def _inward(context: QueryContext, v: int, bound: float | None, *, upward: bool) -> str | None:
    """A bound's shortest spelling that claims no more than is proved, and still admits the row."""
    if bound is None:
        return None
    # Rounding inwards may give up a hundred-thousandth of the range, which is too little to mislead.
    stray = min(abs(context.values[v] - bound), 1e-5 * context.reference.spreads[v])
    return shown(context.layout.features[v].decode(short(bound, stray * (not context.space.unit[v]), upward)))


def short(bound: float, stray: float, upward: bool) -> float:
    """The shortest number that lies at most `stray` to one side of a bound."""
    (value,) = next(shorter(np.array([bound]), np.array([stray]), np.array([upward])), [bound])
    return float(value)


def _range_text(name: str, low: str | None, high: str | None) -> str:
    if low is None:
        return f"{name} has any value" if high is None else f"{name} <= {high}"
    return f"{name} >= {low}" if high is None else f"{name} = {low}" if low == high else f"{low} <= {name} <= {high}"
