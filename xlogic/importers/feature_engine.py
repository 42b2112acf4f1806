"""feature-engine's encoders, discretisers, imputers, cappers, curves, arithmetic and selectors."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Array, below
from xlogic.importers.columns import Column, Columns
from xlogic.importers.constructors import bins, clip, fill
from xlogic.importers.registry import register_step, register_wrapper
from xlogic.importers.sklearn_wrappers import read_pipeline
from xlogic.importers.spec import require_fitted
from xlogic.importers.steps.arithmetic import Code, Compute, traced_step
from xlogic.importers.steps.curves import curved
from xlogic.importers.steps.missing import flagged
from xlogic.importers.steps.named import by_name, narrowed
from xlogic.importers.steps.tabulated import Outputs, Transform, by_bin, by_level
from xlogic.importers.steps.trace import in_frame, through
from xlogic.importers.storage import working_type
from xlogic.importers.symbolic_frames import STATISTICS
from xlogic.importers.symbols import NoFormula

Read = Callable[[Any, Any, Column], Outputs]  # It takes the step, and the name and column of one of its variables.
SELECTORS = (
    *("DropConstantFeatures", "DropCorrelatedFeatures", "DropDuplicateFeatures", "DropFeatures", "DropHighPSIFeatures"),
    *("MRMR", "ProbeFeatureSelection", "RecursiveFeatureAddition", "RecursiveFeatureElimination", "SelectByShuffling"),
    *("SelectByInformationValue", "SelectBySingleFeaturePerformance", "SelectByTargetMeanPerformance"),
    "SmartCorrelatedSelection",
)

register_wrapper("feature_engine.Pipeline")(read_pipeline)


def _each_variable(*classes: str) -> Callable[[Read], Read]:
    """Register a reader of steps that change each of their `variables_` by itself."""

    def register(read: Read) -> Read:
        @register_step(*(f"feature_engine.{name}" for name in classes))
        def whole(step: Any, columns: Columns) -> Columns:
            require_fitted(step)
            return by_name(step, columns, step.variables_, lambda name, column: read(step, name, column))

        return read

    return register


def _transform(step: Any, name: Hashable) -> Transform:
    single = narrowed(step, name)
    single.variables_ = [name]
    return lambda values: single.transform(values.to_frame(name))


@_each_variable(
    *("CountFrequencyEncoder", "DecisionTreeEncoder", "MeanEncoder", "OneHotEncoder", "OrdinalEncoder"),
    *("RareLabelEncoder", "WoEEncoder"),
)
def _encoder(step: Any, name: Hashable, column: Column) -> Outputs:
    # These settings leave some levels of training out of what the step stores.
    omits = any(getattr(step, setting, 0) for setting in ("top_categories", "drop_last", "drop_last_binary"))
    complete = not (omits or hasattr(step, "replace_with"))
    return by_level(column, _transform(step, name), step.encoder_dict_[name], complete)


@_each_variable(
    *(f"{kind}Discretiser" for kind in ("Arbitrary", "DecisionTree", "EqualFrequency", "EqualWidth", "GeometricWidth"))
)
def _discretiser(step: Any, name: Hashable, column: Column) -> Outputs:
    binner = step.binner_dict_[name]
    if search := getattr(binner, "best_estimator_", None):
        binner = search.tree_.threshold[search.tree_.feature >= 0]
    return by_bin(column, _transform(step, name), binner)


@_each_variable("ArbitraryNumberImputer", "CategoricalImputer", "EndTailImputer", "MeanMedianImputer")
def _imputer(step: Any, name: Hashable, column: Column) -> Outputs:
    made = fill(column, step.imputer_dict_[name])
    is_new_level = getattr(step, "imputation_method", None) == "missing"
    return {name: made if is_new_level else replace(made, fill=None)}


@_each_variable("AddMissingIndicator")
def _indicator(step: Any, name: Hashable, column: Column) -> Outputs:
    return {name: column, f"{name}_na": flagged(column, pd.isna, np.dtype(np.int8))}


@_each_variable("ArbitraryOutlierCapper", "Winsorizer")
def _capper(step: Any, name: Hashable, column: Column) -> Outputs:
    low, high = step.left_tail_caps_.get(name, -np.inf), step.right_tail_caps_.get(name, np.inf)
    column = column.checked(step.missing_values != "raise")
    made = {name: clip(column, low, high)}
    if getattr(step, "add_indicators", False):
        if name in step.left_tail_caps_:
            made[f"{name}_left"] = bins(column, [low], [1, 0], missing=0)
        if name in step.right_tail_caps_:
            made[f"{name}_right"] = bins(column, [high], [0, 1], right=True, missing=0)
    return made


@_each_variable("BoxCoxTransformer", "LogCpTransformer", "LogTransformer", "YeoJohnsonTransformer")
def _curve(step: Any, name: Hashable, column: Column) -> Outputs:
    transform, given, kind = _transform(step, name), working_type([column]), type(step).__name__
    shift = getattr(step, "C_", 0.0)
    edge = None if kind == "YeoJohnsonTransformer" else -float(shift[name] if isinstance(shift, dict) else shift)
    inside = 0.0 if edge is None else edge + abs(edge) + 1  # It stands in for the values that the step rejects.

    def bent(values: Array) -> Array:
        values = values.astype(given)
        taken = np.isfinite(values) & (edge is None or values > edge)
        made = transform(pd.Series(np.where(taken, values, inside)))[name].to_numpy()
        return np.where(taken, made, np.where(values == np.inf, np.inf, -np.inf))

    made = curved(column, bent, bent(np.array([inside])).dtype, kind, edge)
    if getattr(step, "base", None) == "e":
        made = replace(made, traced=lambda x: np.log(column.traced(x) - edge if edge else column.traced(x)))
    return {name: replace(made, coarse=made.coarse or given.itemsize < 8)}


def _arithmetic(step: Any, columns: Columns, compute: Compute, read: list[Any], divisors: list[Any]) -> Columns:
    """The outputs of a step that `compute` imitates.

    It raises on a zero among the `divisors` and, unless it ignores them, on a missing value in the columns it `read`s.
    """
    given, is_strict = (
        dict(zip(step.feature_names_in_, columns, strict=True)),
        vars(step).get("missing_values") != "ignore",
    )
    given |= {name: given[name].checked(False) for name in read if is_strict}
    cut = (replace(given[name], turns=given[name].cuts(np.array([below(0.0), 0.0]))) for name in divisors)

    def taken(probes: pd.DataFrame) -> pd.DataFrame:
        probes = probes.fillna(1) if is_strict else probes
        return probes.replace(0, 1) if divisors else probes

    made = traced_step(step, list(given.values()), Code(compute, step.transform, taken))
    return made + [column.guard(lambda values: values == 0) for column in cut]


@register_step("feature_engine.MathFeatures")
def _math(step: Any, columns: Columns) -> Columns:
    def compute(rows: Any) -> Any:
        read, functions = rows[step.variables], step.func if isinstance(step.func, list) else [step.func]
        for name, function in zip(step._get_new_features_name(), functions, strict=True):
            if (known := getattr(function, "__name__", function)) not in STATISTICS:
                raise NoFormula(f"computes {known}, which is none of {', '.join(STATISTICS)}")
            rows[name] = getattr(read, function)(axis=1) if isinstance(function, str) else function(read, axis=1)
        return rows.drop(columns=step.variables) if step.drop_original else rows

    require_fitted(step)
    return _arithmetic(step, columns, compute, step.variables, [])


@register_step("feature_engine.RelativeFeatures")
def _relative(step: Any, columns: Columns) -> Columns:
    read, divisions = [*step.variables, *step.reference], {"div", "truediv"}.intersection(step.func)

    def compute(rows: Any) -> Any:
        for function, reference, variable in product(step.func, step.reference, step.variables):
            made = getattr(rows[variable], function)(rows[reference])
            if function in divisions and step.fill_value is not None:
                made = made.mask(rows[reference] == 0, step.fill_value)
            rows[f"{variable}_{function}_{reference}"] = made
        return rows.drop(columns=read) if step.drop_original else rows

    require_fitted(step)
    return _arithmetic(step, columns, compute, read, step.reference if divisions and step.fill_value is None else [])


@register_step("feature_engine.PowerTransformer", "feature_engine.ReciprocalTransformer")
def _power(step: Any, columns: Columns) -> Columns:
    def compute(rows: Any) -> Any:
        wide = rows[step.variables_].astype(float)
        rows[step.variables_] = wide**step.exp if hasattr(step, "exp") else 1 / wide
        return rows

    require_fitted(step)
    return _arithmetic(step, columns, compute, step.variables_, [] if hasattr(step, "exp") else step.variables_)


@register_step(*(f"feature_engine.{name}" for name in SELECTORS))
def _selector(step: Any, columns: Columns) -> Columns:
    require_fitted(step)
    return by_name(step, columns, (), lambda name, column: {})


@register_step("feature_engine.SklearnTransformerWrapper")
def _wrapper(step: Any, columns: Columns) -> Columns:
    require_fitted(step)
    if hasattr(step, "features_to_drop_"):  # It holds a selector.
        return _selector(step, columns)
    given = dict(zip(step.feature_names_in_, columns, strict=True))
    made, guards = through([step.transformer_], [given[name] for name in step.variables_])
    if type(step.transformer_).__name__ == "OneHotEncoder":
        return in_frame([column for name, column in given.items() if name not in step.variables_] + made) + guards
    return in_frame(list((given | dict(zip(step.variables_, made, strict=True))).values())) + guards
