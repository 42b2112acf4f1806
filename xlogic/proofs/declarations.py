"""What a certificate declares about a model's columns, held against the model itself.

The model settles which columns are categories, which levels they have, and which values it rejects. It cannot know a
column's type or the values that occur, so those only have to make sense, and are said aloud.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import pandas_dtype

from xlogic.binding.formulas import classifier_of
from xlogic.importers.columns import Keys
from xlogic.importers.source import Need, Source
from xlogic.model.classifier import Classifier
from xlogic.model.features import Feature, Layout, is_missing
from xlogic.proofs.checker import Invalid, Json, World, require, variables_in
from xlogic.proofs.form import form_of
from xlogic.proofs.limits import obeys
from xlogic.render.values import as_json

ANOTHER_MODEL = "it is about another model"
BOUNDS, WITH_BOUNDS = ("margin", "blur", "errors"), ("linear", "members")  # These are keys in a form.


class Declarations:
    """A model, imported again over a certificate's features. Raises Invalid unless that gives the same form."""

    def __init__(self, source: Source, form: Json, is_compared: bool = False) -> None:
        """The form of a model that `is_compared` also has the features that only the other model reads."""
        self.source, self.inputs, self.form = source, form["inputs"], form
        require(len(set(self.inputs)) == len(self.inputs) == source.width, ANOTHER_MODEL)
        require(source.names in (None, tuple(map(source.spelled, self.inputs)), tuple(self.inputs)), ANOTHER_MODEL)
        # A formula of the schema's is an assumption, and the model takes its column like any other.
        features = [_feature(given) for given in form["features"] if not given.get("in_model")]
        formulas = {f: given["formula"] for f, given in enumerate(form["features"]) if "formula" in given}
        tied = set(formulas).union(*map(variables_in, formulas.values()))
        taken = [one for f, one in enumerate(features) if f not in tied or set(_columns(one)) & set(self.inputs)]
        columns = [column for feature in taken for column in _columns(feature)]
        columns = [column for column in columns if column in self.inputs or not is_compared]
        require(Counter(columns) <= Counter(self.inputs), "its features are not the model's columns")
        types = {column: feature.dtype for feature in features for column in _columns(feature)}
        needs = source.needs([types.get(name, np.dtype(float)) for name in self.inputs])
        # Some libraries tell categories by their type, so the model is also asked without the declared types.
        needs |= {
            place: Need(())
            for place, levels in source.known_levels().items()
            if levels is not None and needs.get(place, Need()).levels is None
        }
        self.needs = {self.inputs[place]: need for place, need in needs.items()}
        given = set(columns)
        self.layout = Layout(tuple(name for name in self.inputs if name in given), tuple(map(self._read, features)))
        self.layout = self._with_own_formulas(self.layout)
        self.classifier = classifier_of(source, self.layout, self.inputs)
        own_form = _as_wary(self._form_of(self.classifier, self.layout), form)
        require(_untyped(own_form) == _untyped(form), ANOTHER_MODEL)
        self._require_roomy_types()
        self.keys = source.keys(self.layout.flat, self.inputs)

    def _with_own_formulas(self, layout: Layout) -> Layout:
        """The layout with the values that the model itself computes from several columns."""
        given = [_feature(one) for one in self.form["features"] if one.get("in_model")]
        pairs = zip(self.source.definitions(layout, self.inputs), given, strict=False)
        # A name or a span changes no class. A span only says where a curve is followed closely.
        own = [replace(one, name=declared.name, span=declared.span) for one, declared in pairs]
        return layout.with_derived(own)

    def _form_of(self, classifier: Classifier, layout: Layout) -> Json:
        return form_of(classifier, layout, list(self.source.spec.labels), self.inputs).model

    def _read(self, feature: Feature) -> Feature:
        """A declared feature as the model reads it."""
        name = _shown(feature.name)
        if feature.dummies:
            require(feature.name in feature.dummies or feature.name not in self.inputs, f"{name} is another column")
            for column in _columns(feature):
                known = self.needs.get(column, Need()).levels
                require(not known or {0, 1} & set(known), f"the model does not read {_shown(column)} as 0 or 1")
            return feature
        need = self.needs.get(feature.name, Need())
        if feature.levels is None:
            require(need.levels is None, f"it calls {name} a number, but the model reads it as a category")
            require(feature.dtype.kind in "iuf", f"it gives the number {name} the type {feature.dtype}")
            return feature
        # JSON has no dates or intervals, so the certificate holds their text.
        by_text = {text: level for level in need.levels or () if (text := as_json(level)) != level}
        levels = tuple(by_text.get(level, level) for level in feature.levels)
        absent = set(need.levels or ()).difference(levels, need.marks)
        require(not absent, f"it hides levels that the model has for {name}: {_listed(sorted(absent, key=str))}")
        if need.categories is not None and len(need.categories):
            return replace(feature, levels=levels, dtype=pd.CategoricalDtype(need.categories))
        return replace(feature, levels=levels, dtype=_typed(feature.dtype, levels))

    def _require_roomy_types(self) -> None:
        """A small type must hold a category's levels, and the values at which the model splits a number."""
        small = [f for f, feature in enumerate(self.layout.features) if _is_small(feature.dtype)]
        wide = self._widened(small) if small else None
        for f in small:
            feature = self.layout.features[f]
            # A split's earlier thresholds only mark where a step starts to accept the value.
            values = feature.levels or [node[2][-1] for node in _terms(wide, f)[0] if node[2]]
            # The span includes the schema's bounds, which may lie beyond an integer type and do no harm there.
            self._require_fit(f, [*values, *(feature.span if feature.dtype.kind == "f" else ())])

    def _require_fit(self, f: int, values: Iterable[Any]) -> None:
        """Some steps compute in a type as small as that which they are given. To others it makes no difference."""
        feature, numbers = self.layout.features[f], (value for value in values if isinstance(value, int | float))
        low, high = range_of(feature.dtype)
        if beyond := [value for value in numbers if not low - 1 < value < high + 1]:
            require(
                _terms(self._widened([f]), f) == _terms(self.form, f),
                f"it gives {_shown(feature.name)} the type {feature.dtype}, which cannot hold {beyond[0]:g} "
                "and changes what the model computes",
            )

    def _widened(self, places: list[int]) -> Json:
        """The model's form if these features were stored as float64."""
        features = list(self.layout.features)
        for f in places:
            features[f] = replace(features[f], dtype=np.dtype(float))
        layout = self._with_own_formulas(replace(self.layout, features=tuple(features), derived=()))
        return self._form_of(classifier_of(self.source, layout, self.inputs), layout)

    @property
    def remarks(self) -> list[str]:
        """What only the certificate says about the model's columns."""
        if self.source.names is not None:
            return []
        return [f"It names no columns, so these are taken on trust, in order: {json.dumps(self.inputs)}."]

    def about(self, world: World) -> Iterator[str]:
        """Where a domain is narrower or wider than what the model knows. Raises Invalid if the model rejects any."""
        for constraint in self.source.spec.limits.constraints:
            require(
                obeys(world, self.layout, constraint),
                f"it leaves out the model's constraint {_shown(constraint.label)}",
            )
        wholes, takes_missing = self.source.limits(self.inputs).wholes, []
        rows = [next(world.completed(row)) for row, _ in world.shown]
        for f, feature in enumerate(self.layout.flat.features):
            name, grid = world.name(f), self.classifier.grid
            accepted, cuts = self.classifier.accepted[grid.cells(f)], grid.cuts(f)
            for low, high in world.ranges(f):
                if not accepted[np.searchsorted(cuts, low) : np.searchsorted(cuts, high) + 1].all():
                    values = " to ".join(dict.fromkeys((world.value(f, low), world.value(f, high))))
                    raise Invalid(f"its domain has values of {name} that the model rejects, among {values}")
            if world.may_be_missing(f):
                require(accepted[-1], f"its domain has a missing {name}, which the model rejects")
            elif accepted[-1] and any(column in self.needs for column in _columns(feature)):
                takes_missing.append(feature.name)
            if feature.name in wholes:
                require(world.whole[f], f"the model takes only whole numbers for {name}")
            if feature.levels is None and _is_small(feature.dtype):
                self._require_fit(f, [row[f] for row in rows])
                yield _about_type(feature)
            if feature.levels is not None:
                yield from self._about_levels(feature, [feature.levels[code] for code in world.codes(f)])
        for f, keys in self.keys:
            if levels := self.layout.features[f].levels:
                yield from _about_keys(world.name(f), keys, levels, [levels[code] for code in world.codes(f)])
        if takes_missing:
            yield f"the model also takes missing values of {_listed(takes_missing)}, which are left out"

    def _about_levels(self, feature: Feature, levels: list[Any]) -> Iterator[str]:
        name = _shown(feature.name)
        for column in _columns(feature) if feature.dummies else ():
            if others := set(self.needs.get(column, Need()).levels or ()) - {0, 1}:
                yield f"the model also knows {_listed(others)} for {_shown(column)}, which are left out"
        if feature.dummies or feature.name not in self.needs:
            return
        if isinstance(feature.dtype, pd.StringDtype):
            require(all(isinstance(v, str | None) for v in levels), f"the levels of {name} do not fit its type")
        if (known := self.needs[feature.name].levels) is None:
            yield f"the model reads {name} as a number, and numbers other than those listed are left out"
        elif not known:
            yield f"the model does not name the levels of {name}, so those listed are taken on trust"
        elif unknown := sorted(set(levels).difference(known), key=str):
            yield f"the model does not know these levels of {name}: {_listed(unknown)}"


def _about_keys(name: str, keys: Keys, levels: tuple[Any, ...], allowed: list[Any]) -> Iterator[str]:
    """A model that stores only hashes or codes can still tell that levels are left out."""
    if keys.positional:
        yield f"the model knows the levels of {name} only by position, and this order is on trust: {_listed(levels)}"
    if unnamed := len(keys.tested.difference(keys.of(np.array([*allowed, np.nan], object)).tolist())):
        yield f"the model tests for other levels of {name} ({unnamed} of them), which are left out"
    elif keys.others and keys.recognises(allowed).all():
        yield f"the model may have been fitted on other levels of {name}, which are left out"


def _about_type(feature: Feature) -> str:
    (low, high), held = range_of(feature.dtype), "whole" if feature.dtype.kind in "iu" else "rounded"
    return (
        f"{_shown(feature.name)} reaches the model as {feature.dtype}, which holds {held} numbers "
        f"from {low:.10g} to {high:.10g}; other values are not covered"
    )


def _feature(given: Json) -> Feature:
    levels, dummies = (None if given[part] is None else tuple(given[part]) for part in ("levels", "dummies"))
    require(dummies is None or len(dummies) == len(levels or ()) > 0, "a feature's 0/1 columns and levels do not match")
    dtype, casts = _typed(_dtype(given["dtype"], levels is None), levels), (given["cast_once"], given["narrowed"])
    return Feature(given["name"], dtype, levels, dummies, *casts, tuple(given["span"]))


def _dtype(name: str, is_number: bool) -> Any:
    """The type with this name. pandas cannot read all the names that it writes."""
    if sparse := re.fullmatch(r"Sparse\[(\w+), (0|0\.0|False|nan)\]", name):
        return pd.SparseDtype(sparse[1], np.nan if sparse[2] == "nan" else np.dtype(sparse[1]).type(0))
    if re.fullmatch(r"(decimal|dictionary|timestamp).*\[pyarrow\]", name):
        return np.dtype(float if is_number else object)
    try:
        return pandas_dtype(name)
    except TypeError:
        raise Invalid(f"it gives a column the type {_shown(name)}, which is unknown") from None


def _as_wary(own: Json, given: Json, is_bound: bool = False) -> Json:
    """Our form, with each bound on rounding that a given one has wider. What is proved under those holds under ours."""
    if isinstance(own, dict) and isinstance(given, dict):
        inner = {key: _as_wary(own[key], given.get(key), key in BOUNDS) for key in own.keys() & {*BOUNDS, *WITH_BOUNDS}}
        return own | inner
    if isinstance(own, list) and isinstance(given, list) and len(own) == len(given):
        return [_as_wary(*pair, is_bound) for pair in zip(own, given, strict=True)]
    return max(own, given) if is_bound and isinstance(own, float) and isinstance(given, float) else own


def _untyped(form: Json) -> Json:
    """A form without the names of its types, since one type can have several.

    Its curves' knots are left out too. Any are sound, and their last bits depend on the machine. So are the
    formulas that are not the model's own, which the checker states as assumptions.
    """
    terms = [term | {"knots": None} for term in form.get("terms", ())]
    features = [
        one | {"dtype": None} | ({} if one.get("in_model") else {"formula": None, "in_model": False, "infinite": None})
        for one in form["features"]
    ]
    return form | {"features": features, "terms": terms}


def _typed(dtype: Any, levels: tuple[Any, ...] | None) -> Any:
    """The name of a pandas category does not give its levels."""
    return pd.CategoricalDtype([v for v in levels or () if not is_missing(v)]) if _is_category(dtype) else dtype


def _is_category(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype)


def _columns(feature: Feature) -> list[str]:
    return [name for name in feature.dummies or [feature.name] if name is not None]


def _stored(dtype: Any) -> Any:
    return getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))


def _is_small(dtype: Any) -> bool:
    """float32 is not counted: the checker itself keeps such a column's values to it."""
    return dtype.kind in "biuf" and _stored(dtype).itemsize < (4 if dtype.kind == "f" else 8)


def range_of(dtype: Any) -> tuple[float, float]:
    """The least and the greatest number that a type holds."""
    if dtype.kind not in "iuf":
        return (0.0, 1.0) if dtype.kind == "b" else (-np.inf, np.inf)
    limits = (np.finfo if dtype.kind == "f" else np.iinfo)(_stored(dtype))
    return float(limits.min), float(limits.max)


def _terms(form: Json, f: int) -> Json:
    """All that a form says about one feature, but for rounding errors."""
    splits = [node for tree in form["trees"] for node in tree["nodes"] if node[0] == f]
    return splits, [terms | {"errors": None} for terms in form["linear"][f : f + 1]]


def _shown(value: Any) -> str:
    return json.dumps(as_json(value))


def _listed(values: Iterable[Any]) -> str:
    return ", ".join(map(_shown, values))
