"""What a counterfactual may do to each feature: the schema's limits, and the caller's on top of them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.errors import QueryError, suggestion
from xlogic.model.rules import around
from xlogic.model.space import Space
from xlogic.queries.case import Case, listed, place_of
from xlogic.schema import Attribute

LIMITS = ("direction", "min", "max", "step")


class Moves(NamedTuple):
    case: Case
    space: Space
    box: Bools
    restrictions: tuple[str, ...]  # In words.


def moves_allowed(case: Case, immutable: Iterable[str], given: Mapping[str, Mapping[str, Any]]) -> Moves:
    layout = case.scope.layout
    attributes = [case.subject.mapping.attribute(name) for name in layout.names]
    limits = {place_of(name, layout.names, "limits"): _checked(case, name, own) for name, own in given.items()}
    for v, attribute in enumerate(attributes):
        if attribute.step and "step" not in limits.get(v, {}):
            limits[v] = _checked(case, layout.names[v], {**limits.get(v, {}), "step": attribute.step})
    bounded = {v: own for v, own in limits.items() if own.keys() - {"direction"}}
    if bounded:
        case = case.finer({v: around([case.values[v]]) for v in bounded})
    space = _limited(case, bounded) if bounded else case.scope.space
    fixed = _fixed(case, immutable)
    said = [f"no change to {', '.join(layout.names[v] for v in sorted(fixed))}"] * bool(fixed)
    box = space.fixing(case.cells[sorted(fixed)], space.open & ~space.grid.missing)
    for v, feature in enumerate(layout.features):
        cells = box[space.grid.cells(v)]
        if None in feature.codes:
            cells[int(feature.codes[None])] = False
        for direction in filter(None, [attributes[v].direction, limits.get(v, {}).get("direction")]):
            cells[_behind(case, v, direction)] = False
            said.append(f"{feature.name} only goes {direction}")
        said += [
            f"a new {feature.name} has {key} {value:.15g}"
            for key, value in limits.get(v, {}).items()
            if key != "direction"
        ]
    box[case.cells] = True
    return Moves(case, space, box, tuple(said))


def _checked(case: Case, name: str, limits: Mapping[str, Any]) -> Mapping[str, Any]:
    v = case.scope.layout.index[name]
    if not isinstance(limits, Mapping):
        raise QueryError(f"the limits of {name!r} must be a dict with any of the keys {', '.join(LIMITS)}")
    for key, value in limits.items():
        if key not in LIMITS:
            raise QueryError(f"{key!r} is not a limit; {suggestion(key, LIMITS)}")
        if key == "direction":
            if value not in ("up", "down"):
                raise QueryError(f"the direction of {name!r} is {value!r}; choose 'up' or 'down'")
        elif not case.scope.space.ordered[v]:
            raise QueryError(f"{name!r} is a category, so it has no {key}")
        elif not isinstance(value, int | float | np.number) or np.isnan(value):
            raise QueryError(f"the {key} of {name!r} is {value!r}; it must be a number")
        elif key == "step" and (not 0 < value < np.inf or (case.scope.space.unit[v] and float(value) % 1)):
            raise QueryError(f"the step of {name!r} is {value!r}; it must be positive, and whole if the column is")
    if limits.get("min", -np.inf) > limits.get("max", np.inf):
        raise QueryError(f"the min of {name!r} is above its max")
    return limits


def _fixed(case: Case, names: Iterable[str]) -> set[int]:
    """The immutable features. A derived one is immutable if it is named itself, or all its sources are."""
    layout, mapping, level = case.scope.layout, case.subject.mapping, case.level
    named = listed(names)
    for name in named:
        place_of(name, list(dict.fromkeys((*level.names, *layout.names))), "immutable")
    free = {v for name, members in zip(level.names, level.members, strict=True) if name not in named for v in members}
    fixed = {v for v, name in enumerate(layout.names) if v not in free or mapping.attribute(name).immutable}
    fixed |= {layout.index[name] for name in named if name not in level.names}

    def is_fixed(source: Attribute) -> bool:
        return source.immutable or layout.index.get(mapping.feature(source) or "") in fixed

    derived = (name for name in layout.names if mapping.attribute(name).derived_from)
    return fixed | {layout.index[name] for name in derived if all(map(is_fixed, mapping.sources(name)))}


def _limited(case: Case, limits: Mapping[int, Mapping[str, Any]]) -> Space:
    """Bounds and steps bind new values only, so the row's own cells stay as they are."""
    space = case.scope.space
    low, high = np.full((2, len(space)), [[-np.inf], [np.inf]])
    unit, anchor = space.unit.copy(), space.anchor.copy()
    for v, own in limits.items():
        low[v], high[v] = own.get("min", -np.inf), own.get("max", np.inf)
        if "step" in own:
            unit[v], anchor[v] = own["step"], np.nan_to_num(case.values[v])
    limited, is_own = (
        space.limited(low, high, unit, anchor),
        np.isin(np.arange(len(space.open)), case.cells[list(limits)]),
    )
    lows, highs = np.where(is_own, space.low, limited.low), np.where(is_own, space.high, limited.high)
    return replace(limited, open=limited.open | is_own, low=lows, high=highs)


def _behind(case: Case, v: int, direction: str) -> Bools:
    """A variable's cells that lie against its direction."""
    ranks = ranks_of(case, v)
    own = ranks[case.cells[v] - case.scope.space.grid.starts[v]]
    return ranks < own if direction == "up" else ranks > own


def ranks_of(case: Case, v: int) -> Floats:
    """The order of a feature's cells, NaN for a missing value. Levels rise as the schema lists them."""
    feature, grid = case.scope.layout.features[v], case.scope.space.grid
    if feature.levels is None:
        return grid.tops[grid.cells(v)]
    order, present = case.subject.mapping.attribute(feature.name).levels, set(feature.levels) - {None}
    if order is None and not all(isinstance(level, int | float) for level in present):
        raise QueryError(f"{feature.name!r} is a category with no order; list its levels in order in the schema")
    ranked = order or sorted(level for level in present if level == level)
    return np.array([*(ranked.index(level) if level in ranked else np.nan for level in feature.levels), np.nan])
