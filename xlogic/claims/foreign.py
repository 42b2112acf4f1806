"""What the results of shap, lime and anchor-exp claim, in the model's raw features.

They are recognised by the package of their class, so none of those is ever imported.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.arguments import require_count
from xlogic.arrays import Floats
from xlogic.binding.binding import Binding
from xlogic.claims.anchors import NUMBER, feature_in
from xlogic.claims.names import names_of
from xlogic.errors import QueryError
from xlogic.model.features import Layout
from xlogic.queries.context import QueryContext, place_of

_BINNED = re.compile(rf"(?:{NUMBER} < )?(.+) (?:<=|>) {NUMBER}", re.S)  # How LIME describes a number's bin.
_MADE_UP = re.compile(r"(Feature )?\d+")  # How shap and lime name the columns of an array.


class Weights(NamedTuple):
    """How much an explanation says that each column matters."""

    values: Floats
    names: Sequence[str] | None = None  # None if they go by position.


def library_of(result: Any) -> str:
    return type(result).__module__.partition(".")[0]


def claimed_groups(binding: Binding, context: QueryContext, given: Any, top: int | None) -> list[str]:
    """The groups named or, given weights, the `top` whose summed weights are largest in size, and not 0."""
    if top is not None:
        require_count("top", top, 0)
    if (weights := _weights(binding, context, given)) is None:
        return names_of(given, "features")[:top]
    if top is None and library_of(given) not in ("lime", "anchor") and not _are_pairs(given):
        raise QueryError("weights rank the features but do not choose any; say how many to take, as in top=5")
    if not np.isfinite(weights.values).all():
        raise QueryError("some of the weights are missing or infinite")
    sizes = abs(_by_group(binding, context, weights))
    return [context.level.names[group] for group in np.argsort(-sizes, kind="stable")[:top] if sizes[group]]


def _weights(binding: Binding, context: QueryContext, given: Any) -> Weights | None:
    if reader := {"shap": _shap, "lime": _lime, "anchor": _anchor}.get(library_of(given)):
        try:
            values, names = reader(context, given)
        except (AttributeError, KeyError, TypeError) as error:
            raise QueryError(f"this {type(given).__name__} is not the explanation of one row of a table") from error
        return Weights(values, names if names is not None and _are_names(binding, names) else None)
    if _are_pairs(given):
        return _described(binding, context, [str(text) for text, _ in given], np.array([w for _, w in given], float))
    if isinstance(given, list | tuple) and (listed := _listed(context, given)) is not None:
        return Weights(_of_one_row(context, listed))
    if isinstance(given, Mapping) or (isinstance(given, pd.Series) and given.dtype.kind in "iuf"):
        if (values := np.array(list(dict(given).values()))).dtype.kind not in "iuf" or values.ndim != 1:
            raise QueryError("each weight must be a number; to name features, give a list")
        return _described(binding, context, list(map(str, given.keys())), values.astype(float))
    return Weights(_of_one_row(context, given)) if isinstance(given, np.ndarray) and given.dtype.kind == "f" else None


def _are_pairs(given: Any) -> bool:
    """Whether this is a list of (description, weight), as LIME's `as_list()` gives."""

    def is_pair(item: Any) -> bool:
        is_two = isinstance(item, list | tuple) and len(item) == 2
        return is_two and isinstance(item[0], str | Integral) and isinstance(item[1], Real)

    return isinstance(given, list | tuple) and bool(given) and all(map(is_pair, given))


def _described(binding: Binding, context: QueryContext, texts: list[str], values: Floats) -> Weights:
    """Weights of some columns, each given by its name or by LIME's description of its value."""
    source, known = binding.source, {*_homes(context.layout), *context.level.names, *map(str, binding.inputs)}
    if known.issuperset(names := [_column_in(text, known) for text in texts]):
        return Weights(values, names)
    # The columns may be the estimator's, of which LIME lists only some. The others then weigh 0.
    made = _made_names(binding)
    if set(renamed := [_column_in(text, made) for text in texts]) <= set(made):
        return Weights(np.bincount([made.index(name) for name in renamed], values, len(made)).astype(float), made)
    numbers = [name.partition("=")[0] for name in names]  # LIME numbers the columns that it has no names for.
    columns = list(map(int, numbers)) if all(map(str.isdecimal, numbers)) else []
    widths = {width for width in (source.width, source.spec.width) if columns and max(columns) < width}
    if len(widths) > 1:
        raise QueryError("these numbered columns could be raw or transformed; give LIME's explanation itself")
    return Weights(np.bincount(columns, values, widths.pop()).astype(float)) if widths else Weights(values, names)


def _homes(layout: Layout) -> dict[str, int]:
    """The feature that each name belongs to, be it that of the feature or of one of its 0/1 columns."""
    return {str(name): v for v, f in enumerate(layout.features) for name in (f.name, *filter(None, f.dummies or ()))}


def _column_in(text: str, known: Collection[str]) -> str:
    """The column that LIME describes as "name", "name=level" or "1.00 < name <= 2.00"."""
    if text in known:
        return text
    unbinned = binned[1] if (binned := _BINNED.fullmatch(text)) else text
    if unbinned in known:
        return unbinned
    return max((name for name in known if text.startswith(f"{name}=")), key=len, default=unbinned)


def _made_names(binding: Binding) -> list[str]:
    """What a Pipeline calls the columns that it gives its estimator, if it can say."""
    try:
        return list(map(str, binding.source.model[:-1].get_feature_names_out())) if binding.source.steps else []
    except (AttributeError, TypeError, ValueError):
        return []


def _listed(context: QueryContext, given: Sequence[Any]) -> Floats | None:
    """A list of weights as an array by column, and perhaps by class. None for a list of names, which may be integers.

    shap's `shap_values` may give a list with an array for each class. The `tolist()` of an array has classes last.
    """
    if not any(isinstance(item, float | np.floating | list | tuple | np.ndarray) for item in given):
        return None
    try:
        values = np.array(given, float)
    except (TypeError, ValueError):
        raise QueryError("give a list of names, a list of weights, or an array of weights for each class") from None
    count = len(context.labels)
    if values.ndim == 1 or len(values) != count:
        return values
    if values.shape == (count, count) and not isinstance(given[0], np.ndarray):
        raise QueryError("these lists could be by class or by column; give the weights for one class")
    if values.ndim > 2 and values.shape[1] != 1:
        raise QueryError(f"the weights are of {values.shape[1]} rows; give those of one row")
    return np.asarray(values[context.label])


def _are_names(binding: Binding, names: Sequence[str]) -> bool:
    return set(names) <= set(map(str, binding.inputs)) or not all(map(_MADE_UP.fullmatch, names))


def _shap(context: QueryContext, explanation: Any) -> Weights:
    names = explanation.feature_names
    return Weights(_of_one_row(context, np.asarray(explanation.values)), names if names is None else [*map(str, names)])


def _of_one_row(context: QueryContext, values: Floats) -> Floats:
    """One weight for each column, from an array that may also have an axis of one row, and one of classes."""
    values = values[0] if values.ndim > 1 and len(values) == 1 else values
    if values.ndim == 2 and values.shape[1] == len(context.labels):
        return values[:, context.label]
    if values.ndim != 1:
        raise QueryError(f"the weights have shape {values.shape}; give those of one row, as in explanation[0]")
    return values


def _lime(context: QueryContext, explanation: Any) -> Weights:
    by_class, mapper = explanation.local_exp, explanation.domain_mapper
    if context.label not in by_class and len(context.labels) > 2:
        raise QueryError(f"LIME did not explain the predicted class; run it with labels=[{context.label}]")
    values = np.zeros(len(mapper.feature_names))
    for column, weight in by_class.get(context.label, next(iter(by_class.values()))):
        values[column] = weight
    # LIME renames a category's column to "name=level".
    names = [_column_in(str(name), context.layout.names) for name in mapper.feature_names]
    is_made_up = all(_MADE_UP.fullmatch(name.partition("=")[0]) for name in names)
    return Weights(values, [name.partition("=")[0] for name in names] if is_made_up else names)


def _anchor(context: QueryContext, explanation: Any) -> Weights:
    """Each condition weighs more than all the later ones together."""
    columns = list(dict.fromkeys(explanation.features()))
    weights, named = (
        np.exp2(-np.arange(len(columns), dtype=np.float64)),
        [feature_in(context, text) for text in explanation.names()],
    )
    if all(named):
        return Weights(weights, [feature.name for feature in named if feature])
    return Weights(np.bincount(columns, weights, len(explanation.exp_map["instance"])).astype(float))


def _by_group(binding: Binding, context: QueryContext, weights: Weights) -> Floats:
    layout, level, (values, names) = context.layout, context.level, weights
    if names is not None and len(names) != len(values):
        raise QueryError(f"there are {len(values)} weights for {len(names)} names; give those of one row")
    if names is not None and set(names) <= set(level.names) and not set(names) <= set(layout.names):
        return np.bincount(level.groups(names, "features"), values, len(level)).astype(float)
    homes = _homes(layout)
    if names is None or not set(names) <= {*homes, *map(str, binding.inputs)}:
        values, names = _on_inputs(binding, weights, list(homes)), list(map(str, binding.inputs))
    by_feature = np.zeros(len(layout.features))
    for name, value in zip(names, values, strict=True):
        if name in homes:
            by_feature[homes[name]] += value
    return np.array([by_feature[list(members)].sum() for members in level.members])


def _on_inputs(binding: Binding, weights: Weights, known: Sequence[str]) -> Floats:
    """Weights that go by position, on the raw columns. Those of the estimator's columns are traced back."""
    source, (values, names) = binding.source, weights
    made = source.spec.width
    is_renamed = names is not None and bool(source.steps) and all("__" in name for name in names)
    if names is not None and not (len(values) == made and (is_renamed or made != source.width)):
        for name in names:
            place_of(name, known, "the explanation")
    if len(values) not in (made, source.width):
        counts = f"{source.width} raw columns" + f", which it turns into {made}" * (made != source.width)
        raise QueryError(f"there are {len(values)} weights, but the model has {counts}")
    if len(values) != made:
        return values
    traced = source.traced_back(values)
    if made == source.width and not is_renamed and not np.allclose(traced, values, atol=0):
        raise QueryError("the Pipeline reorders its columns, so these weights could be for either order; name them")
    return traced
