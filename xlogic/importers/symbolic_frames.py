"""Running pandas code on symbols. A frame has one row of them, which stands for every row.

pandas itself selects, assigns and joins columns of objects, and does their arithmetic. Only the methods that would look
at a value are written here.
"""

from collections.abc import Callable, Mapping
from functools import partial, partialmethod, reduce
from typing import Any

import numpy as np
import pandas as pd

from xlogic.importers import symbols
from xlogic.importers.symbols import DOUBLE, Symbols, along, cast, chosen, each, filled, folded


def _count(values: list[Any]) -> Any:
    return folded(np.add, [~np.isnan(value) for value in values])


def _sum(values: list[Any]) -> Any:
    return folded(np.add, [filled(value, 0) for value in values])


def _mean(values: list[Any]) -> Any:
    total = _sum(values)
    return total / cast(_count(values), total.dtype if total.dtype.kind == "f" else DOUBLE)


def _variance(values: list[Any], ddof: int = 1) -> Any:
    wide = [cast(value, DOUBLE) for value in values]
    mean, count = _mean(wide), _count(values)
    squares = [chosen(np.isnan(value), 0, (mean - value) ** 2) for value in wide]
    variance = chosen(count > ddof, folded(np.add, squares) / (count - ddof), np.nan)
    return cast(variance, np.float32) if _sum(values).dtype == np.float32 else variance


def _extreme(ufunc: np.ufunc, last: float, values: list[Any]) -> Any:
    return chosen(_count(values) > 0, folded(ufunc, [filled(value, last) for value in values]), np.nan)


# Each skips the missing values.
STATISTICS: dict[str, Callable[..., Any]] = {
    "sum": _sum,
    "prod": lambda values: folded(np.multiply, [filled(value, 1) for value in values]),
    "mean": _mean,
    "min": partial(_extreme, np.minimum, np.inf),
    "max": partial(_extreme, np.maximum, -np.inf),
    "var": _variance,
    "std": lambda values, ddof=1: np.sqrt(_variance(values, ddof)),
}


class _Symbolic:
    """What a Series and a DataFrame of symbols share."""

    def _like(self: Any, values: Any) -> Any:
        return self._constructor(np.asarray(values), *self.axes).__finalize__(self)

    def _each(self, function: Callable[..., Any], *others: Any, inplace: bool = False) -> Any:
        made = self._like(each(function, self, *others))
        return self._update_inplace(made) if inplace else made  # type: ignore[attr-defined]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        return self._like(symbols.call(ufunc, method, *operands, **options))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return symbols.call_function(function, *arguments, **options)

    def _cmp_method(self, other: Any, operator: Callable[[Any, Any], Any]) -> Any:
        return self._each(operator, other)

    _logical_method = _cmp_method

    def to_numpy(self: Any, dtype: Any = None, copy: bool = False) -> Symbols:
        values = symbols.in_one_type(super().to_numpy(object, copy=True))  # type: ignore[misc]
        return values if dtype is None else values.astype(dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(super().values, dtype)  # type: ignore[misc]

    values = property(to_numpy)

    def astype(self, dtype: Any) -> Any:
        return self._by_column(cast, dtype)

    def fillna(self, value: Any, inplace: bool = False) -> Any:
        return self._by_column(filled, value, inplace)

    def _by_column(self: Any, function: Callable[[Any, Any], Any], setting: Any, inplace: bool = False) -> Any:
        """A dict has the setting of each column that changes."""
        if isinstance(setting, Mapping):
            names = np.array(self.columns, object)
            return self._each(
                lambda x, name: function(x, setting[name]) if name in setting else x, names, inplace=inplace
            )
        if isinstance(setting, _Symbolic):
            return self._each(function, setting, inplace=inplace)
        return self._each(lambda x: function(x, setting), inplace=inplace)

    def isna(self) -> Any:
        return self._each(np.isnan)

    def notna(self) -> Any:
        return ~self.isna()

    isnull, notnull = isna, notna

    def where(self, cond: Any, other: Any = np.nan, inplace: bool = False) -> Any:
        return self._each(lambda own, test, new: chosen(test, own, new), cond, other, inplace=inplace)

    def mask(self, cond: Any, other: Any = np.nan, inplace: bool = False) -> Any:
        return self.where(~cond, other, inplace)

    def clip(self, lower: Any = None, upper: Any = None, **_: None) -> Any:
        return symbols.clipped(self, lower, upper)

    def between(self: Any, left: Any, right: Any) -> Any:
        return (self >= left) & (self <= right)

    def isin(self: Any, values: Any) -> Any:
        return reduce(np.logical_or, (self == value for value in values))

    def replace(self, to_replace: Any, value: Any = None, inplace: bool = False) -> Any:
        if isinstance(to_replace, Mapping):
            pairs = list(to_replace.items())
        else:
            pairs = [(old.item(), new.item()) for old, new in np.broadcast(to_replace, value)]

        def replaced(own: Any) -> Any:
            result = own
            for old, new in pairs if own.dtype.kind in "iuf" else ():
                result = chosen(np.isnan(own) if np.isnan(old) else own == old, new, result)
            return result

        return self._each(replaced, inplace=inplace)

    def _statistic(self: Any, name: str, axis: Any = 0, dtype: None = None, out: None = None, **options: Any) -> Any:
        return SymbolicSeries(np.asarray(along(partial(STATISTICS[name], **options), self, axis)), self.index)

    sum, prod, mean, min, max, var, std = map(partial(partialmethod, _statistic), STATISTICS)


class SymbolicSeries(_Symbolic, pd.Series):
    """A column of a `SymbolicFrame`."""

    _constructor = property(lambda _: SymbolicSeries)
    _constructor_expanddim = property(lambda _: SymbolicFrame)


class SymbolicFrame(_Symbolic, pd.DataFrame):
    """A DataFrame with one row, of symbols."""

    _constructor = property(lambda _: SymbolicFrame)
    _constructor_sliced = property(lambda _: SymbolicSeries)
