"""A user's fitted model: what it needs of its columns, its form over them, and its own answers."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, wraps
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from xlogic.arrays import Array
from xlogic.errors import DataError, ModelError, QueryError, Unsupported
from xlogic.importers.bands import banded, scoring
from xlogic.importers.columns import Column, Columns, Keys
from xlogic.importers.defined import Definitions, parts_of, raw_parts, with_operands
from xlogic.importers.estimators import names_of, read
from xlogic.importers.mixes import refuse_mixes, unmixed
from xlogic.importers.nodes import Nodes
from xlogic.importers.pullback import pull_back
from xlogic.importers.registry import library_of, name_of
from xlogic.importers.spec import Limits, Members, ModelSpec, reading, unnamed
from xlogic.importers.steps.structure import dropped_by
from xlogic.importers.steps.trace import through
from xlogic.importers.storage import as_array, stored
from xlogic.importers.thresholds import Threshold, thresholded
from xlogic.importers.wrappers import runnable, unwrapped
from xlogic.model.bands import bands_for
from xlogic.model.classifier import Classifier
from xlogic.model.ensembles import Summed, Voted
from xlogic.model.features import Feature, Layout

Levels = tuple[Any, ...]
Result = TypeVar("Result")
SURROGATE = "use a surrogate (xlogic.Surrogate or --surrogate)"


@dataclass(frozen=True)
class Need:
    """How the model reads one of its input columns."""

    levels: Levels | None = None  # These are the levels that it knows, or None for a number.
    categories: pd.Index | None = None  # They are set if it takes the column only as a pandas category.
    keys: Keys | None = None  # They are set if it stores something else in place of the levels.
    marks: tuple[Any, ...] = ()  # An imputer reads these values, such as "?", as missing.


def _offering_a_surrogate(method: Callable[..., Result]) -> Callable[..., Result]:
    """What is not supported can still be explained through a surrogate, unlike what is unfitted or damaged."""

    @wraps(method)
    def offering(source: "Source", *arguments: Any, **options: Any) -> Result:
        try:
            return method(source, *arguments, **options)
        except Unsupported as error:
            model = source.estimator
            is_classifier = model is None or hasattr(model, "classes_") or hasattr(model, "predict_proba")
            name = "model" if model is None or library_of(model) == "xlogic" else name_of(model)
            cut = "" if is_classifier else ", with a threshold if it predicts a number"
            raise ModelError(f"{error}. To explain this {name} as it is, {SURROGATE}{cut}") from None

    return offering


class Source:
    """A user's model, taken apart into its `steps` and the `spec` of its final `estimator`.

    Its `branches` are the specs that read columns, each with all the steps before it. An ensemble has one for each
    member, and any other model just one.

    With a `threshold`, the model decides as it would inside a FixedThresholdClassifier, and a regressor gives
    class 1 from there on. `bands` map each class to its least score.
    """

    estimator: Any = None

    @_offering_a_surrogate
    def __init__(self, model: Any, threshold: float | None = None, bands: Mapping[Any, Any] | None = None) -> None:
        model = runnable(model)
        self.model, self.threshold = model, threshold
        outer, estimator, own = unwrapped(model)
        self.estimator = estimator
        self.uncut = self.spec = read(estimator)  # The first is without any threshold or bands.
        name = type(estimator).__name__
        if self.spec.native and estimator is not model:
            raise ModelError(f"a bare {name} gives no classes inside a wrapper; use its library's classifier")
        self._bands = bands_for(threshold, bands, name if self.spec.score else None)
        self.bands = None if bands is None else self._bands  # A regressor's threshold is not shown as bands.
        if self._bands:
            scored = scoring(self.spec, Threshold(None).method_of(self.spec.native or estimator), name)
            self.spec = banded(scored, self._bands, name)
        elif cut := own if threshold is None else Threshold(threshold):
            self._method = cut.method_of(self.spec.native or estimator)
            if threshold is not None and self._method == "predict_proba" and not 0 <= threshold <= 1:
                raise ModelError(f"the threshold {threshold} is not a probability; give a number from 0 to 1")
            self.spec = thresholded(self.spec, cut, self._method, name)
        self.branches = [replace(spec, steps=(*outer, *spec.steps)) for spec in self.spec.branches]
        self.steps = [*outer, *(step for spec in self.spec.branches for step in spec.steps)]
        self.names, self.width, self.dropped, self.spelled = _shared_inputs(self.branches, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.model, self.threshold, self.bands and self.bands.as_dict())

    def known_levels(self) -> dict[int, Levels | None]:
        """For each input column known to be read: the levels that the model knows, or None for a number."""
        return {place: need.levels for place, need in self.known_needs().items()}

    def known_needs(self) -> dict[int, Need]:
        """What the model needs of each input column that it is known to read, before any data is seen."""
        try:
            return self.needs([np.dtype(float)] * self.width)
        except DataError:  # Only the data can tell.
            return {}

    def needs(self, dtypes: Sequence[Any]) -> dict[int, Need]:
        """For each input column that the model reads, given the type of each in the data."""
        columns, guards = self._traced([_root(place, dtype) for place, dtype in enumerate(dtypes)])
        needs: dict[int, Need] = {}
        for column in (*raw_parts(columns), *(c for c in raw_parts(guards) if c.levels is not None)):
            need = needs.get(column.source, Need())
            levels = need.levels
            if column.levels is not None and column.levels is not levels:
                levels = column.levels if levels is None else tuple(dict.fromkeys(levels + column.levels))
            if column.keys and column.keys.positional:  # Its codes are not levels that the data could hold.
                levels = ()
            categories = column.categories if need.categories is None else need.categories
            needs[column.source] = Need(levels, categories, need.keys or column.keys, need.marks or column.marks)
        return needs

    def limits(self, inputs: Sequence[Hashable]) -> Limits:
        """The model's limits, with its columns as `inputs` names them."""
        limits, pairs = self.spec.limits, zip(inputs, self.names or unnamed(self.width), strict=True)
        return limits._replace(wholes=frozenset(str(label) for label, name in pairs if name in limits.wholes))

    def cast_once(self, dtypes: Sequence[Any], framed: bool) -> set[int]:
        """The integer columns that go straight to float32, and meet thresholds so large that it shows."""
        return set().union(*(self._cast_once(spec, dtypes, framed) for spec in self.branches))

    def _cast_once(self, spec: ModelSpec, dtypes: Sequence[Any], framed: bool) -> set[int]:
        nodes = spec.body
        if not isinstance(nodes, Nodes) or not any(dtype.kind in "iu" for dtype in dtypes):
            return set()
        tested, thresholds = nodes.column_cuts()
        if not len(large := tested[(abs(thresholds) >= 2**24) & (abs(thresholds) <= 2**64)]):
            return set()
        columns, _ = self._branch(spec, [replace(_root(j, dtype), framed=framed) for j, dtype in enumerate(dtypes)])
        return {columns[j].source for j in np.unique(large) if columns[j].cast_once}

    @_offering_a_surrogate
    def classifier(self, layout: Layout, inputs: Sequence[Hashable]) -> Classifier:
        """The model over the layout's features. `inputs` names all its columns, those that it drops too."""
        roots, definitions = self._roots(layout, inputs), Definitions(layout.features)
        members = []
        for spec in self.branches:
            columns, guards = map(definitions.placed, self._branch(spec, roots))
            members.append(pull_back(spec, columns, guards, layout.features))
        if not isinstance(body := self.spec.body, Members):
            return members[0]
        if body.weights is not None:
            return Voted.by(members, body.weights)
        replay = body.replay if self.spec.repeatable else None
        return Summed.of(members, self.spec.start, self.spec.rule, body.terms, replay)

    @_offering_a_surrogate
    def definitions(self, layout: Layout, inputs: Sequence[Hashable]) -> list[Feature]:
        """A hidden variable for each value that the model computes from several features. Its form needs them."""
        roots = self._roots(layout, inputs)
        columns = ((one, spec.takes_infinite) for spec in self.branches for one in chain(*self._branch(spec, roots)))
        return Definitions(layout.features).variables(columns)

    def keys(self, layout: Layout, inputs: Sequence[Hashable]) -> list[tuple[int, Keys]]:
        """The features of which the model stores keys in place of levels, by their places in the layout."""
        columns = raw_parts(self._traced(self._roots(layout, inputs))[0])
        return list(dict.fromkeys((column.source, column.keys) for column in columns if column.keys))

    def _roots(self, layout: Layout, inputs: Sequence[Hashable]) -> Columns:
        roots = {}
        for place, feature in enumerate(layout.features):
            dtype = feature.dtype
            if isinstance(dtype, pd.CategoricalDtype) and dtype.categories is None:  # A certificate omits them.
                dtype = pd.CategoricalDtype([level for level in feature.levels or () if level is not None])
            roots[feature.name] = root = _root(place, dtype, None if feature.levels is None else ())
            for level, name in zip(feature.levels or (), feature.dummies or (), strict=False):
                if name is not None:
                    roots[name] = root.looked_up((), partial(_is_level, level), root.dtype)
        return [roots.get(str(name)) for name in inputs]

    def importances(self) -> Array:
        """The estimator's own importances, or the size of its coefficients, for each of its columns."""
        if hasattr(self.estimator, "coef_"):
            return abs(np.atleast_2d(self.estimator.coef_)).mean(axis=0)
        if hasattr(self.estimator, "feature_importances_"):
            return np.asarray(self.estimator.feature_importances_)
        raise ModelError(f"{type(self.estimator).__name__} has no coefficients or importances; give weights instead")

    def traced_back(self, weights: Array) -> Array:
        """Weights of the estimator's columns, summed onto the input columns. The parts of a mix share its weight.

        So do the columns that a formula reads, in equal parts.
        """
        columns, _ = self._from_floats
        if np.shape(weights) != (len(columns),):
            raise QueryError(f"give weights by name, or one for each of the estimator's {len(columns)} columns")
        parts, mix = unmixed(columns)[:2]
        shares = (weights / abs(mix).sum(axis=1)) @ abs(mix)
        totals = np.zeros(self.width)
        for part, share in zip(parts, shares, strict=True):
            sources = list({column.source for column in raw_parts([part])})
            totals[sources] += share / len(sources)
        return totals

    @cached_property
    def _from_floats(self) -> tuple[Columns, Columns]:
        roots = [_root(place, np.dtype(float)) for place in range(self.width)]
        return _side_by_side([through(spec.steps, roots) for spec in self.branches])

    @cached_property
    def _floats_only(self) -> set[int]:
        columns, guards = self._from_floats
        return {column.source for column in raw_parts([*columns, *guards]) if column.floats_only}

    @cached_property
    def _takes_array(self) -> bool:
        """Whether the user's own code, in some step, was fitted on an array and may not work on a DataFrame."""
        return self.names is None and any(column.arrays_only for column in parts_of(chain(*self._from_floats)))

    def floated(self, table: pd.DataFrame) -> pd.DataFrame:
        """The same rows, with floats where a step takes no integers. A file does not tell the two apart."""
        names, places = self.names or table.columns, self._floats_only
        return table.astype({names[j]: float for j in places if table[names[j]].dtype == np.int64}) if places else table

    def _traced(self, columns: Columns) -> tuple[Columns, list[Column]]:
        return _side_by_side([self._branch(spec, columns) for spec in self.branches])

    @_offering_a_surrogate
    def _branch(self, spec: ModelSpec, columns: Columns) -> tuple[Columns, list[Column]]:
        """The columns that an estimator computes with, and the guards of the steps."""
        columns, guards = through(spec.steps, as_array(columns) if self._takes_array else columns)
        if len(columns) != spec.width:
            raise ModelError(
                f"the steps make {len(columns)} columns, but the model needs {spec.width}; "
                "fit the whole Pipeline together"
            )
        if isinstance(spec.body, Nodes):
            refuse_mixes(columns, "trees")
        with reading(self.estimator):
            made = spec.prepare(columns)
        columns = [one for one in made if not one.is_guard]
        return columns, with_operands(columns, guards + [one for one in made if one.is_guard])

    def predict(self, table: pd.DataFrame) -> Array:
        """The truth: the model's own answer."""
        if self._bands and self.spec.score:
            scores = self.scores(table, self.spec.score.method)[:, -1]
            return self._where_scored(self._bands.classify(scores), scores)
        if self.threshold is None:
            return self._output(table, "predict").ravel()
        scores = self.scores(table, self._method)[:, -1]
        return self._where_scored(self.spec.labels[(scores >= self.threshold).astype(int)], scores)

    def scores(self, table: pd.DataFrame, method: str) -> Array:
        """What a method of the model itself gives, with a line for each row."""
        return self._output(table, method).reshape(len(table), -1)

    def _output(self, table: pd.DataFrame, method: str) -> Array:
        model, table = self.spec.native or self.model, self.floated(table)
        table = self.spec.adapted(table) if self.spec.adapted and not self.steps else table
        table = table.to_numpy(copy=True) if self._takes_array else table
        try:
            with warnings.catch_warnings(action="ignore"):
                return np.asarray(getattr(model, method)(table))
        except Exception as error:  # Each library has its own error types.
            reason = str(error).strip().partition("\n")[0]
            raise DataError(f"the model rejects this input: {reason}") from error

    def _where_scored(self, classes: Array, scores: Array) -> Array:
        is_unscored = self.spec.may_abstain and np.isnan(scores).any()
        return np.where(np.isnan(scores), None, classes.astype(object)) if is_unscored else classes  # type: ignore[call-overload]


class _Inputs(NamedTuple):
    """The columns that a model takes."""

    names: tuple[str, ...] | None
    width: int
    dropped: set[int]  # Those that it does not even ask for.
    spelled: Callable[[Any], str]

    @classmethod
    def of(cls, spec: ModelSpec) -> "_Inputs":
        if (first := next((step for step in spec.steps if hasattr(step, "n_features_in_")), None)) is None:
            return cls(spec.names, spec.width, set(), spec.spelled)
        names = names_of(first)
        return cls(names, first.n_features_in_, dropped_by(first) if names and first is spec.steps[0] else set(), str)


def _shared_inputs(branches: Sequence[ModelSpec], name: str) -> _Inputs:
    """The names are those of a member that does not respell them, if there is one."""
    every = [_Inputs.of(spec) for spec in branches]
    best = max(every, key=lambda own: (own.names is not None, own.spelled is str))
    for own in every:
        is_same = own is best or own.names is None or own.names == tuple(map(own.spelled, best.names or ()))
        if own.width != best.width or not is_same:
            raise ModelError(f"the members of this {name} were fitted on different columns; fit them all on the same")
    return best._replace(dropped=set.intersection(*(own.dropped for own in every)))


def _side_by_side(parts: Sequence[tuple[Columns, Columns]]) -> tuple[Columns, Columns]:
    return [column for made, _ in parts for column in made], [guard for _, guards in parts for guard in guards]


def _root(place: int, dtype: Any, levels: Levels | None = None) -> Column:
    is_sparse = isinstance(dtype, pd.SparseDtype)
    return stored(Column(place, dtype.subtype if is_sparse else dtype, not is_sparse, levels=levels), is_sparse)


def _is_level(level: Any, values: Array) -> Array:
    return values == level
