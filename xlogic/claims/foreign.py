"""What the results of shap, lime and anchor-exp claim, in the model's raw features.

They are recognised by the package of their class, so none of those is ever imported.
"""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.arrays import Floats
from xlogic.binding.binding import Binding
from xlogic.binding.spelling import spelt
from xlogic.claims.names import names_of
from xlogic.conditions import Compare, Condition, Member
from xlogic.errors import QueryError, suggestion
from xlogic.model.features import Feature, plain
from xlogic.queries.case import Case, place_of

_NUMBER = r"-?\d+(?:\.\d+)?"
_MADE_UP = re.compile(r"(Feature )?\d+")  # How shap and lime name the columns of an array.


class Weights(NamedTuple):
    values: Floats
    names: Sequence[str] | None = None  # None if they go by position.


def library_of(result: Any) -> str:
    return type(result).__module__.partition(".")[0]


def claimed_groups(binding: Binding, case: Case, given: Any, top: int | None) -> list[str]:
    """The groups named or, given weights, the `top` whose summed weights are largest in size, and not 0."""
    if top is not None and (not isinstance(top, Integral) or top < 0):
        raise QueryError(f"top is {top!r}; it must be a whole number, at least 0")
    if (weights := _weights(binding, case, given)) is None:
        return names_of(given, "features")[:top]
    if top is None and library_of(given) not in ("lime", "anchor"):
        raise QueryError("weights rank the features but do not choose any; say how many to take, as in top=5")
    if not np.isfinite(weights.values).all():
        raise QueryError("some of the weights are missing or infinite")
    sizes = abs(_by_group(binding, case, weights))
    return [case.level.names[group] for group in np.argsort(-sizes, kind="stable")[:top] if sizes[group]]


def _weights(binding: Binding, case: Case, given: Any) -> Weights | None:
    if reader := {"shap": _shap, "lime": _lime, "anchor": _anchor}.get(library_of(given)):
        try:
            values, names = reader(case, given)
        except (AttributeError, KeyError, TypeError) as error:
            raise QueryError(f"this {type(given).__name__} is not the explanation of one row of a table") from error
        return Weights(values, names if names is not None and _are_names(binding, names) else None)
    if isinstance(given, Mapping) or (isinstance(given, pd.Series) and given.dtype.kind in "iuf"):
        if (values := np.array(list(dict(given).values()))).dtype.kind not in "iuf" or values.ndim != 1:
            raise QueryError("each weight must be a number; to name features, give a list")
        return Weights(values.astype(float), list(map(str, given.keys())))
    return Weights(_of_one_row(case, given)) if isinstance(given, np.ndarray) and given.dtype.kind == "f" else None


def _are_names(binding: Binding, names: Sequence[str]) -> bool:
    return set(names) <= set(map(str, binding.inputs)) or not all(map(_MADE_UP.fullmatch, names))


def _shap(case: Case, explanation: Any) -> Weights:
    names = explanation.feature_names
    return Weights(_of_one_row(case, np.asarray(explanation.values)), None if names is None else list(map(str, names)))


def _of_one_row(case: Case, values: Floats) -> Floats:
    """From an array by column, and perhaps by class."""
    values = values[0] if values.ndim > 1 and len(values) == 1 else values
    if values.ndim == 2 and values.shape[1] == len(case.reference.labels):
        return values[:, case.label]
    if values.ndim != 1:
        raise QueryError(f"the weights have shape {values.shape}; give those of one row, as in explanation[0]")
    return values


def _lime(case: Case, explanation: Any) -> Weights:
    by_class, mapper = explanation.local_exp, explanation.domain_mapper
    if case.label not in by_class and len(case.reference.labels) > 2:
        raise QueryError(f"LIME did not explain the predicted class; run it with labels=[{case.label}]")
    values = np.zeros(len(mapper.feature_names))
    for column, weight in by_class.get(case.label, next(iter(by_class.values()))):
        values[column] = weight
    # LIME renames a category's column to "name=level".
    known = case.scope.layout.names
    names = [
        name if name in known else max((one for one in known if name.startswith(f"{one}=")), key=len, default=name)
        for name in map(str, mapper.feature_names)
    ]
    is_made_up = all(_MADE_UP.fullmatch(name.partition("=")[0]) for name in names)
    return Weights(values, [name.partition("=")[0] for name in names] if is_made_up else names)


def _anchor(case: Case, explanation: Any) -> Weights:
    """Each condition weighs more than all the later ones together."""
    columns = list(dict.fromkeys(explanation.features()))
    weights, named = (
        np.array([0.5**k for k in range(len(columns))]),
        [_anchor_feature(case, text) for text in explanation.names()],
    )
    if all(named):
        return Weights(weights, [feature.name for feature in named if feature])
    return Weights(np.bincount(columns, weights, len(explanation.exp_map["instance"])).astype(float))


def _by_group(binding: Binding, case: Case, weights: Weights) -> Floats:
    layout, level, (values, names) = case.scope.layout, case.level, weights
    if names is not None and len(names) != len(values):
        raise QueryError(f"there are {len(values)} weights for {len(names)} names; give those of one row")
    if names is not None and set(names) <= set(level.names) and not set(names) <= set(layout.names):
        return np.bincount(level.groups(names, "features"), values, len(level)).astype(float)
    homes = {
        str(column): v for v, f in enumerate(layout.features) for column in (f.name, *filter(None, f.dummies or ()))
    }
    if names is None or not set(names) <= {*homes, *map(str, binding.inputs)}:
        values, names = _on_inputs(binding, weights, list(homes)), list(map(str, binding.inputs))
    by_feature = np.zeros(len(layout.features))
    for name, value in zip(names, values, strict=True):
        if name in homes:
            by_feature[homes[name]] += value
    return np.array([by_feature[list(members)].sum() for members in level.members])


def _on_inputs(binding: Binding, weights: Weights, known: Sequence[str]) -> Floats:
    """By position: on the estimator's columns, or else on the raw ones."""
    source, (values, names) = binding.source, weights
    made = source.reading.width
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


def anchor_rule(case: Case, explanation: Any, target: Any) -> tuple[tuple[Condition, ...], Any]:
    """An Anchor's conditions as it prints them, and its class unless one is given."""
    if not hasattr(explanation, "exp_map"):
        raise QueryError(f"this {type(explanation).__name__} is not the explanation of one row of a table")
    parts = tuple(part for text in explanation.names() for part in _anchor_conditions(case, text))
    if target is not None:
        return parts, target
    labels, predicted = case.reference.labels, plain(explanation.exp_map["prediction"])
    meanings = {label for place, label in enumerate(labels) if predicted in (label, place)}
    if len(meanings) != 1:
        raise QueryError(f"the Anchor's prediction {predicted!r} does not name one class; give the target")
    return parts, meanings.pop()


def _anchor_match(feature: Feature, text: str) -> re.Match[str] | None:
    name = re.escape(feature.name)
    bounded = rf"(?:(?P<low>{_NUMBER}) < )?{name} <= (?P<high>{_NUMBER})|{name} > (?P<above>{_NUMBER})"
    # Anchor leaves the feature's name out before a level that holds < or >.
    bare = [re.escape(level) for level in feature.levels or () if isinstance(level, str) and set(level) & set("<>")]
    return re.fullmatch("|".join([bounded, rf"{name} = (?P<level>.*)", *bare]), text, re.S)


def _anchor_feature(case: Case, text: str) -> Feature | None:
    features = [feature for feature in case.scope.layout.features if _anchor_match(feature, text)]
    return features[0] if len(features) == 1 else None


def _anchor_conditions(case: Case, text: str) -> list[Condition]:
    feature = _anchor_feature(case, text)
    if feature is None or (found := _anchor_match(feature, text)) is None:
        hint = suggestion(text, case.scope.layout.names)
        raise QueryError(f"the Anchor's condition {text!r} is not about one raw feature; {hint}")
    term, low, high = ((feature.name, Fraction(1)),), found["low"] or found["above"], found["high"]
    if low or high:
        above = [Compare(term, ">", Fraction(low))] if low else []
        return [*above, *([Compare(term, "<=", Fraction(high))] if high else [])]
    level = spelt(text if found["level"] is None else found["level"], feature.levels or ())
    is_number = isinstance(level, str) and level not in (feature.levels or ()) and re.fullmatch(_NUMBER, level)
    return [Compare(term, "==", Fraction(level)) if is_number else Member(feature.name, (level,))]
