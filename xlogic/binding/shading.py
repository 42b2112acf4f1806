"""Layers for the diagram that come from the model or its data, not from a query."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arguments import require_choice
from xlogic.binding.binding import Binding
from xlogic.model.frames import out_of_index
from xlogic.render.diagram import Layer, missing_layer, weights_layer


def shading_layer(binding: Binding, shading: Any) -> Layer:
    if isinstance(shading, Mapping | pd.Series):
        return weights_layer(binding.mapping, _on_sources(binding, shading))
    if not isinstance(shading, str):
        return weights_layer(binding.mapping, _by_input(binding, np.asarray(shading)))
    require_choice("shading", shading, ["importances", "missing"])
    if shading == "importances":
        weights = _by_input(binding, binding.source.importances())
        return weights_layer(binding.mapping, weights, "The model's own importances", "importance")
    table = out_of_index(binding.layout.frame(binding.reference.rows, with_sources=True), binding.layout.beside)
    table = table.set_axis(list(map(str, table.columns)), axis=1)
    # What the model does not read is held as missing, but is no gap in its input.
    return missing_layer(binding.mapping, table.assign(**dict.fromkeys(binding.layout.unread, 0)))


def _by_input(binding: Binding, weights: np.ndarray) -> dict[str, float]:
    totals = zip(map(str, binding.inputs), binding.source.traced_back(weights), strict=True)
    return _on_sources(binding, {name: total for name, total in totals if name in binding.mapping.columns})


def _on_sources(binding: Binding, weights: Any) -> dict[str, float]:
    """The weights, with that of each derived column shared among its sources."""
    layout, shared = binding.layout, defaultdict[str, float](float)
    for name, weight in weights.items():
        owners = [layout.names[v] for v in layout.sources_of([name])] if name in binding.mapping.formulas else [name]
        for owner in owners:
            shared[owner] += float(weight) / len(owners)
    return shared
