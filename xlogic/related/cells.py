"""The cells of records as numbers, and which records meet a condition."""

from collections.abc import Callable, Hashable
from datetime import date
from unicodedata import normalize

import numpy as np
import pandas as pd

from xlogic.arrays import Bools, Floats
from xlogic.conditions import TESTS, And, Compare, Condition, Member, Missing, Not, Or
from xlogic.errors import DataError
from xlogic.related.keys import canonical, coded

Columns = Callable[[str], pd.Series]  # The cells of the attribute that has a given name.
_EPOCH = pd.Timestamp(0, tz="UTC")


def numbers(column: pd.Series) -> Floats:
    """A column as floats. A date counts as its days since 1970, so that `date >= Loan.date - 90` means 90 days."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    if column.dtype.kind == "M":
        return _days(column)
    codes, distinct = pd.factorize(column)
    values = pd.Series(distinct.tolist(), dtype=object)
    read = pd.to_numeric(values, errors="coerce").to_numpy(np.float64, copy=True)
    is_date = np.isnan(read) & np.array([isinstance(value, str | date) for value in values], bool)
    read[is_date] = _days(values[is_date])
    for value in values[np.isnan(read)]:
        raise DataError(f"{column.name} holds {value!r}, but a number, or a date such as 2024-12-31, is needed")
    return np.append(read, np.nan)[codes]


def _days(dates: pd.Series) -> Floats:
    moments = pd.to_datetime(dates, utc=True, format="ISO8601", errors="coerce")
    return ((moments.dt.as_unit("us") - _EPOCH.as_unit("us")) / pd.Timedelta(days=1)).to_numpy(np.float64)


def meets(condition: Condition, columns: Columns, truth: bool = True) -> Bools:
    """Where a condition has the given truth value. As in SQL, a test on a missing value has neither."""
    match condition:
        case Not(operand):
            return meets(operand, columns, not truth)
        case And(operands) | Or(operands):
            join = np.logical_and if isinstance(condition, And) == truth else np.logical_or
            return join.reduce([meets(operand, columns, truth) for operand in operands])
        case Missing(name):
            return columns(name).isna().to_numpy() == truth
        case Member(name, values):
            codes, distinct = coded([columns(name)])
            wanted = {_composed(canonical(value)) for value in values}
            return np.array([*((_composed(value) in wanted) == truth for value in distinct), False])[codes]
    left, right = _sides(condition, columns)
    return (TESTS[condition.op](left, right) == truth) & ~np.isnan(left) & ~np.isnan(right)


def _composed(value: Hashable) -> Hashable:
    """Some systems save an accent apart from its letter, which looks the same."""
    return normalize("NFC", value) if isinstance(value, str) else value


def _sides(comparison: Compare, columns: Columns) -> tuple[Floats, Floats | float]:
    """The first term, and all the others moved to the right, where people usually write them."""
    (first, factor), *others = comparison.terms
    cells = columns(first)
    right = sum(float(-other) * numbers(columns(name)) for name, other in others) + np.float64(comparison.constant)
    if cells.dtype == np.float32 and not others:  # There 0.1 means the float32 that is nearest to it.
        return np.sign(float(factor)) * numbers(cells), np.float32(right / abs(float(factor))).astype(np.float64)
    return float(factor) * numbers(cells), right
