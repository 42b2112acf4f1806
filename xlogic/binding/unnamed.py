"""Levels that a model was fitted on, but that neither it nor the data names.

Left out of the domain, they would make a category look less important than it is. Those that the model treats alike
enter the domain as one more level. One that it tells apart cannot be put to the model's `predict`, so it is refused.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from xlogic.binding.layout import layout_of
from xlogic.errors import DataError
from xlogic.importers.columns import Keys
from xlogic.importers.source import Source
from xlogic.model.features import Feature, Layout
from xlogic.schema import Mapping

ANY_OTHER = "any other level"


def _with_declared_order(table: pd.DataFrame, label: Hashable, mapping: Mapping) -> pd.DataFrame:
    """The table with the schema's levels as the categories of a column, whose levels the model reads by position."""
    if (levels := mapping.attribute(str(label)).levels) is None:
        raise DataError(
            f"the model was fitted on {label!r} as a pandas category, and stores only the positions of its levels. "
            "List them as `levels` in the schema, in the order of training (pandas sorts them by default), or give "
            "that column the category type of training"
        )
    if strays := list(set(table[label].dropna().tolist()).difference(levels)):
        raise DataError(f"the data has {label} = {strays[0]!r}, but the schema declares the levels {list(levels)}")
    return table.astype({label: pd.CategoricalDtype(list(levels))})


def complete_layout(
    data: Any, table: pd.DataFrame, inputs: Sequence[Hashable], source: Source, mapping: Mapping
) -> tuple[Layout, dict[int, Any]]:
    """The layout, and for each feature that needs one, by its place, the level that stands for all unnamed ones."""
    layout = layout_of(data, table, inputs, source, mapping)
    keyed = source.keys(layout, inputs) if any(feature.levels for feature in layout.features) else []
    if positional := {layout.names[place] for place, keys in keyed if keys.positional}:
        for label in (label for label in inputs if str(label) in positional):
            table = _with_declared_order(table, label, mapping)
        return complete_layout(data, table, inputs, source, mapping)
    features, others = list(layout.features), {}
    for place, keys in keyed:
        feature = features[place]
        # Levels that the schema declares are the user's own choice of domain.
        if feature.levels is None or feature.dummies or mapping.attribute(feature.name).levels is not None:
            continue
        _require_named(feature, keys)
        is_boolean = all(isinstance(level, bool) for level in feature.levels)  # Then it has both already.
        if keys.others and not is_boolean and keys.recognises(feature.levels).all():
            others[place] = _unused_level(feature.levels)
            features[place] = replace(feature, levels=(*feature.levels, others[place]))
    return replace(layout, features=tuple(features)), others


def _require_named(feature: Feature, keys: Keys) -> None:
    levels = np.array([*(feature.levels or ()), np.nan], object)  # An imputer may turn missing into a level.
    if unnamed := len(keys.tested.difference(keys.of(levels).tolist())):
        raise DataError(
            f"the model tests {unnamed} level{'s' * (unnamed > 1)} of {feature.name!r} that the data lacks, or spells "
            "differently, and it does not store their names. Give data with every level of training (on the command "
            "line, as --reference), or list the possible `levels` in the schema"
        )


def _unused_level(levels: Sequence[Any]) -> Any:
    """It has the type of the other levels, so that the model takes it."""
    if any(isinstance(level, str) for level in levels):
        return next(text for text in (ANY_OTHER + "'" * k for k in count()) if text not in levels)
    return next(number for number in count() if number not in levels)
