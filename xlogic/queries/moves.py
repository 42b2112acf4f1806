"""What a counterfactual may do to each feature: the schema's limits, and the caller's on top of them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.errors import QueryError, suggestion
from xlogic.model.features import Feature
from xlogic.model.space import Space
from xlogic.problem.constraints import around
from xlogic.queries.context import QueryContext, listed, place_of
from xlogic.render.values import joined, shown
from xlogic.schema import Attribute

LIMITS = ("direction", "min", "max", "step", "values")
MOST_LISTED = 4  # More of a feature's allowed values than this would swamp the other restrictions.
# These are the reasons for which a feature is held.
IMMUTABLE, PROTECTED = "immutable", "protected"
DERIVED, SOURCE = "derived, with no formula to recompute it by", "a derived feature depends on it"

Allowed = bool | Iterable[str]  # It allows all the protected features to change, none, or those that it names.
Held = Mapping[int, str]  # The features that may not change, each with the reason.
Limits = Mapping[str, Mapping[str, Any]]


class Moves(NamedTuple):
    """The changes that a counterfactual of one row may make.

    `box` holds the cells that are allowed, and is all that a solver needs, since a value that stays in its cell is
    left as it is. A row from elsewhere may move within a cell, so it must also lie between `low` and `high`.
    """

    context: QueryContext
    space: Space
    box: Bools
    low: Floats
    high: Floats
    held: Held
    restrictions: tuple[str, ...]  # These say the same in words.


def moves_allowed(context: QueryContext, immutable: Iterable[str], allow_protected: Allowed, given: Limits) -> Moves:
    layout = context.layout
    attributes = [context.subject.mapping.attribute(name) for name in layout.names]
    given = {name: own for name, own in given.items() if name not in layout.unread}  # Those never change.
    limits = {place_of(name, layout.names, "limits"): _checked(context, name, own) for name, own in given.items()}
    for v, attribute in enumerate(attributes):
        if attribute.step and "step" not in limits.get(v, {}) and not layout.features[v].unread:
            limits[v] = _checked(context, layout.names[v], {**limits.get(v, {}), "step": attribute.step})
    bounded = {v: own for v, own in limits.items() if own.keys() - {"direction"}}
    if bounded:
        context = context.finer({v: around([context.values[v], *_codes(context, v, bounded[v])]) for v in bounded})
    space = _limited(context, bounded) if bounded else context.space
    held = _held(context, attributes, immutable, allow_protected)
    said = [
        f"no change to {', '.join(names)}{'' if reason == IMMUTABLE else f' ({reason})'}"
        for reason in (IMMUTABLE, PROTECTED, DERIVED, SOURCE)
        if (names := [layout.names[v] for v in sorted(held) if held[v] == reason])
    ]
    box, missing = space.fixing(context.cells[list(held)]), space.grid.missing & (space.grid.owners < len(attributes))
    low, high = np.full((2, len(attributes)), [[-np.inf], [np.inf]])
    low[list(held)] = high[list(held)] = context.values[list(held)]
    for v, feature in enumerate(layout.features):
        if None in feature.codes:
            missing[space.grid.starts[v] + int(feature.codes[None])] = True
        for direction in filter(None, [attributes[v].direction, limits.get(v, {}).get("direction")]):
            box[space.grid.cells(v)][_behind(context, v, direction)] = False
            if feature.levels is None:
                (low if direction == "up" else high)[v] = context.values[v]
            said.append(f"{feature.name} only goes {direction}")
        bounds = bounded.get(v, {}).items()
        said += [f"a new {feature.name} {_in_words(key, value)}" for key, value in bounds if key != "direction"]
    box[context.cells], missing[context.cells] = True, False
    if (box & missing).any():  # Otherwise the domain's own assumptions say so.
        said.append("no value is made missing")
    return Moves(context, space, box & ~missing, low, high, held, tuple(said))


def _in_words(key: str, limit: Any) -> str:
    if key != "values":
        return f"has {key} {limit:.15g}"
    choices = joined(map(shown, limit), " or ")
    return f"is {choices}" if 0 < len(limit) <= MOST_LISTED else f"is one of {len(limit)} given values"


def features_named(context: QueryContext, names: Iterable[str], argument: str) -> set[int]:
    """Each name is a group of the level or, failing that, a feature."""
    groups: dict[str, tuple[int, ...]] = {}
    if names := listed(names):
        groups = {name: (v,) for name, v in context.layout.index.items()}
        groups |= zip(context.level.names, context.level.members, strict=True)
    known = list(groups)
    return {v for name in names for v in groups[known[place_of(name, known, argument)]]}


def unless_allowed(context: QueryContext, protected: Iterable[int], allow_protected: Allowed) -> set[int]:
    """Those of some protected features that a counterfactual was not asked to change."""
    if isinstance(allow_protected, bool):
        return set() if allow_protected else set(protected)
    return set(protected) - features_named(context, allow_protected, "allow_protected")


def _held(context: QueryContext, attributes: list[Attribute], immutable: Iterable[str], allowed: Allowed) -> Held:
    """The features that may not change. Of several reasons, the one that is hardest to lift is given.

    The schema has no formula for a derived feature, so a change of it or of any source would give a row that
    cannot exist. `ancestry` also reaches sources by way of attributes that the model does not read. If it
    does not read the derived feature itself, nothing can go stale, and the sources are free.
    """
    mapping, index = context.subject.mapping, context.layout.index
    protected = unless_allowed(context, (index[name] for name in mapping.protected), allowed)
    derived = [v for name, v in index.items() if attributes[v].derived_from and name not in context.layout.unread]
    ancestors = (mapping.feature(step) for v in derived for step in mapping.schema.ancestry(attributes[v]))
    declared = {v for v, attribute in enumerate(attributes) if attribute.immutable}
    return (
        dict.fromkeys(protected, PROTECTED)
        | {index[name]: SOURCE for name in ancestors if name is not None}
        | dict.fromkeys(derived, DERIVED)
        | dict.fromkeys(declared | features_named(context, immutable, "immutable"), IMMUTABLE)
    )


def _checked(context: QueryContext, name: str, limits: Mapping[str, Any]) -> Mapping[str, Any]:
    v = context.layout.index[name]
    if not isinstance(limits, Mapping):
        raise QueryError(f"the limits of {name!r} must be a dict with any of the keys {', '.join(LIMITS)}")
    for key, value in limits.items():
        if key not in LIMITS:
            raise QueryError(f"{key!r} is not a limit; {suggestion(key, LIMITS)}")
        if key == "direction":
            if value not in ("up", "down"):
                raise QueryError(f"the direction of {name!r} is {value!r}; choose 'up' or 'down'")
        elif key == "values":
            _require_values(context.layout.features[v], value)
        elif not context.space.ordered[v]:
            raise QueryError(f"{name!r} is a category, so it has no {key}")
        elif not isinstance(value, int | float | np.number) or np.isnan(value):
            raise QueryError(f"the {key} of {name!r} is {value!r}; it must be a number")
        elif key == "step" and (not 0 < value < np.inf or (context.space.unit[v] and float(value) % 1)):
            raise QueryError(f"the step of {name!r} is {value!r}; it must be positive, and whole if the column is")
    if limits.get("min", -np.inf) > limits.get("max", np.inf):
        raise QueryError(f"the min of {name!r} is above its max")
    return limits


def _require_values(feature: Feature, values: Any) -> None:
    if not isinstance(values, list | tuple):
        raise QueryError(f"the values of {feature.name!r} are {values!r}; give a list")
    for value in values:
        if feature.levels is None and not (isinstance(value, int | float | np.number) and np.isfinite(value)):
            raise QueryError(f"the values of {feature.name!r} hold {value!r}; each must be a finite number")
        if feature.levels is not None and value not in feature.levels:
            raise QueryError(f"{feature.name!r} has no level {value!r}; {suggestion(value, feature.levels)}")


def _codes(context: QueryContext, v: int, limits: Mapping[str, Any]) -> list[float]:
    return list(map(context.layout.features[v].encode, limits.get("values", ())))


def _limited(context: QueryContext, limits: Mapping[int, Mapping[str, Any]]) -> Space:
    """Bounds and steps bind new values only, so the row's own cells stay as they are."""
    space = context.space
    low, high = np.full((2, len(space)), [[-np.inf], [np.inf]])
    unit, anchor = space.unit.copy(), space.anchor.copy()
    for v, own in limits.items():
        low[v], high[v] = own.get("min", -np.inf), own.get("max", np.inf)
        if "step" in own:
            unit[v], anchor[v] = own["step"], np.nan_to_num(context.values[v])
    limited = space.limited(low, high, unit, anchor)
    is_own = np.isin(np.arange(len(space.open)), context.cells[list(limits)])
    lows, highs = np.where(is_own, space.low, limited.low), np.where(is_own, space.high, limited.high)
    is_open = limited.open.copy()
    for v in (v for v, own in limits.items() if "values" in own):
        cells = space.grid.cells(v)
        is_open[cells] &= np.isin(space.low[cells], _codes(context, v, limits[v]))
    return replace(limited, open=is_open | is_own, low=lows, high=highs)


def _behind(context: QueryContext, v: int, direction: str) -> Bools:
    """A variable's cells that lie against its direction."""
    ranks = ranks_of(context, v)
    own = ranks[context.cells[v] - context.space.grid.starts[v]]
    return ranks < own if direction == "up" else ranks > own


def ranks_of(context: QueryContext, v: int) -> Floats:
    """The order of a feature's cells, NaN for a missing value. Levels rise as the schema lists them."""
    feature, grid = context.layout.features[v], context.space.grid
    if feature.levels is None:
        return grid.tops[grid.cells(v)]
    if feature.unread:
        return np.full(len(grid.tops[grid.cells(v)]), np.nan)
    order, present = context.subject.mapping.attribute(feature.name).levels, set(feature.levels) - {None}
    if order is None and not all(isinstance(level, int | float) for level in present):
        raise QueryError(f"{feature.name!r} is a category with no order; list its levels in order in the schema")
    ranked = order or sorted(level for level in present if level == level)
    return np.array([*(ranked.index(level) if level in ranked else np.nan for level in feature.levels), np.nan])
