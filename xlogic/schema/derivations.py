"""The formulas that a table obeys in every row.

Trying each formula on each column would take time cubic in the width. So on a few rows, every column and every formula
of two columns is reduced to one number, its *signature*, and only those that share a signature are compared.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from xlogic.arrays import Bools, Floats, Ints, ranges
from xlogic.conditions import name_text
from xlogic.formulas import Apply, Formula, Name, apply, evaluated, names_in, parse_formula, renamed, text, typed
from xlogic.schema.formulas import obeyed

# A column may also be any of these times a round number, plus another.
FORMS = (
    *("a", "log(a)", "log1p(a)", "log10(a)", "sqrt(a)", "exp(a)", "abs(a)", "a ** 2", "1 / a", "max(a, 0)"),
    *("a + b", "a - b", "a * b", "a / b", "min(a, b)", "max(a, b)", "abs(a - b)", "max(a - b, 0)"),
    *("a / (b + 1)", "a / max(b, 1)", "a / b ** 2", "(a - b) / b", "a / (a + b)", "log(a / b)"),
    *("0 if b == 0 else a / b", "None if b == 0 else a / b"),
)
MOST_COLUMNS = 500  # The time grows with the square of their number.
FEWEST_ROWS = 20  # In which a derived column differs from its commonest value. Fewer could fit a formula by chance.
MOST_TERMS = 50
SIGNED_ROWS, TELLING_ROWS = 32, 5
MOST_WORK = 10_000_000  # Rows times pairs of columns.
NEAR = 1e-6  # Signatures and constants must be told apart by more than the rounding of float32.
DIGITS = 4  # Of a round number.
ANNOUNCING = re.compile(r"total|(?<![a-z])(sum|net|ratio|per|diff|log|share|pct|percent)(?![a-z])", re.I)


class Found(NamedTuple):
    """A formula that holds. Of several that say the same, the one that sorts first is proposed."""

    inexact: float  # The column that was computed is the one that its formula gives to the last bit.
    whole_by_chance: bool  # It is whole although a source is not, so it is more likely that one's source.
    length: int
    dependence: int  # Sources tend to be less alike than either is to their result.
    unannounced: bool  # Its name has no word such as "total", and none of a source.
    earliness: int  # A derived column is usually added after its sources.
    written: str
    column: str


def derivations(data: pd.DataFrame) -> dict[str, str]:
    """A formula for as many columns as can have one without a cycle."""
    numbers = data.select_dtypes("number", exclude=["timedelta", "complex"])
    numbers = numbers.loc[:, numbers.nunique() > 1].iloc[:, :MOST_COLUMNS]
    is_telling = {name: _is_telling(column) for name, column in numbers.items()}
    derivable = {name for name, rows in is_telling.items() if rows.sum() >= FEWEST_ROWS and numbers[name].nunique() > 2}
    if not derivable:
        return {}
    sample = numbers.iloc[np.random.default_rng(0).permutation(len(numbers))[: 4 * MOST_COLUMNS]]
    # A copy is left out of the search, where it would double every formula of its original.
    firsts: dict[bytes, str] = {}
    original = {name: firsts.setdefault(_floats(column).tobytes(), name) for name, column in sample.items()}
    candidates: list[tuple[str, Formula]] = [(name, Name(first)) for name, first in original.items() if name != first]
    distinct = list(firsts.values())
    rows = _telling_rows([is_telling[name] for name in distinct])
    signed = [name for name in distinct if is_telling[name][rows].sum() >= TELLING_ROWS]
    finite = sample[distinct].replace([np.inf, -np.inf], np.nan)
    candidates += [
        *_by_signature(numbers.iloc[rows][signed]),
        *_long_sums(finite.dropna(axis=1)),
        *_long_sums(finite.dropna()),
    ]
    ranks = sample.rank()
    found = (_tried(formula, name, numbers, ranks) for name, formula in dict.fromkeys(candidates) if name in derivable)
    return _without_cycles(sorted(filter(None, found)))


def _floats(table: pd.Series | pd.DataFrame) -> Floats:
    return table.to_numpy(np.float64, na_value=np.nan)


def _is_telling(column: pd.Series) -> Bools:
    """The rows in which a column is finite, and has another value than its commonest."""
    return np.isfinite(values := _floats(column)) & (values != column.mode().iloc[0])


def _telling_rows(columns: list[Bools]) -> Ints:
    """Some rows at random and, as far as time allows, more until each column tells something in a few."""
    order = np.random.default_rng(0).permutation(len(columns[0]))
    rows = order[:SIGNED_ROWS]
    for is_telling in columns:
        if is_telling[rows].sum() < TELLING_ROWS and len(rows) * len(columns) ** 2 < MOST_WORK:
            rows = np.union1d(rows, order[is_telling[order]][:TELLING_ROWS])
    return rows


def _signatures(values: Floats) -> Floats:
    """For each row of values, a number that does not change when they are scaled or shifted. A constant has NaN."""
    weights, finite = np.random.default_rng(0).random(values.shape[1]), np.isfinite(values)
    with np.errstate(all="ignore"):
        present = np.where(finite, values, 0.0)
        centred = (present - (present.sum(axis=1) / finite.sum(axis=1))[:, None]) * finite
        return abs(centred @ weights) / np.linalg.norm(centred, axis=1) + ~finite @ weights


def _by_signature(rows: pd.DataFrame) -> Iterator[tuple[str, Formula]]:
    """Each column with the formulas that give it on these rows."""
    columns, names = np.ascontiguousarray(_floats(rows).T), rows.columns.tolist()
    own = _signatures(columns)
    order = np.argsort(own)
    for form in map(parse_formula, FORMS if names else ()):
        is_binary = len(names_in(form)) == 2
        for b in range(len(names)) if is_binary else [-1]:
            made = evaluated(form, {"a": columns.ravel(), "b": np.tile(columns[b], len(names))}).reshape(columns.shape)
            signatures = np.nan_to_num(_signatures(made), nan=-1.0)
            firsts, ends = (np.searchsorted(own[order], signatures + side) for side in (-NEAR, NEAR))
            pairs = zip(np.repeat(np.arange(len(names)), ends - firsts), order[ranges(firsts, ends)], strict=True)
            for a, c in pairs:
                if c not in (a, b) and a != b:
                    formula = renamed(form, {"a": names[a], "b": names[b]})
                    yield from ((names[c], one) for one in _scaled(formula, made[a], columns[c]))


def _scaled(formula: Formula, values: Floats, wanted: Floats) -> Iterator[Formula]:
    """The ways to write the formula with a round factor and a round shift, if some such give the wanted values."""
    if ((finite := np.isfinite(values)) != np.isfinite(wanted)).any():
        return
    values, wanted = values[finite], wanted[finite]
    with np.errstate(all="ignore"):
        slope = (wanted - wanted.mean()) @ (centred := values - values.mean()) / (centred @ centred)
        for operation, constant in ("*", _round(slope)), ("/", _round(1 / slope)):
            rest = wanted - (values * constant if operation == "*" else values / constant)
            noise = NEAR * (abs(wanted) + abs(rest))
            shift = 0.0 if (abs(rest) <= noise).all() else _round(np.median(rest))
            if (abs(rest - shift) <= noise).all():
                made = formula if abs(constant) == 1 else apply(operation, formula, abs(constant))
                if constant < 0:
                    yield apply("-", shift, made) if shift else apply("neg", made)
                else:
                    yield apply("+" if shift > 0 else "-", made, abs(shift)) if shift else made


def _round(number: float) -> float:
    return float(f"{number:.{DIGITS}g}")


def _long_sums(table: pd.DataFrame) -> Iterator[tuple[str, Formula]]:
    """Columns that are sums and differences of three others or more, in a table without gaps."""
    for signs in _dependencies(table.to_numpy(np.float64)):
        terms = dict(zip(table.columns[signs != 0], signs[signs != 0], strict=True))
        for name, own in terms.items() if 3 < len(terms) <= MOST_TERMS + 1 else ():
            added = [name_text(other) for other, sign in terms.items() if sign != own]
            taken = [name_text(other) for other, sign in terms.items() if sign == own and other != name]
            yield name, parse_formula(" - ".join([" + ".join(added), *taken]))


def _dependencies(values: Floats) -> Iterator[Floats]:
    """Factors of 1, 0 and -1 under which the columns add up to 0, by Gram and Schmidt's process."""
    axes, coordinates = np.zeros(values.T.shape), np.zeros((values.shape[1],) * 2)
    kept: list[int] = []
    for place, column in enumerate(values.T[: max(len(values) - FEWEST_ROWS, 0)]):
        basis, count = axes[: len(kept)], len(kept)
        rest = column - (own := basis @ column) @ basis
        rest -= (basis @ rest) @ basis  # Once more, for what rounding left.
        if (size := np.linalg.norm(rest)) > NEAR * np.linalg.norm(column):
            axes[count], coordinates[: count + 1, count] = rest / size, [*own, size]
            kept.append(place)
        elif kept:
            signs = np.zeros(values.shape[1])
            signs[place], signs[kept] = -1, solve_triangular(coordinates[:count, :count], own).round(2)
            if np.isin(signs, (-1, 0, 1)).all():
                yield signs


def _tried(formula: Formula, name: str, numbers: pd.DataFrame, ranks: pd.DataFrame) -> Found | None:
    """The formula as a finding, if every row obeys it."""
    sources, given = list(names_in(formula)), _floats(numbers[name])
    made = evaluated(typed(formula, numbers.dtypes[sources].to_dict()), numbers)
    is_single = any(dtype == np.float32 for dtype in numbers.dtypes[[name, *sources]])
    if not obeyed(given, made, abs(given[abs(given) < 1e30]).max(initial=0), is_single).all():
        return None
    inexact = round(float(((made != given) & ~np.isnan(given)).mean()), 2)
    alike = ranks[sources].corr().abs().fillna(0).to_numpy()[np.triu_indices(len(sources), 1)]
    dependence = min(int(10 * alike.max(initial=0)), 3)
    is_announced = ANNOUNCING.search(name) or any(len(one) > 2 and one.lower() in name.lower() for one in sources)
    has_fractions = [bool((abs(np.modf(_floats(numbers[one]))[0]) > 0).any()) for one in (name, *sources)]
    return Found(
        inexact,
        not has_fractions[0] and any(has_fractions),
        _length(formula),
        dependence,
        not is_announced,
        -numbers.columns.get_loc(name),
        text(formula),
        name,
    )


def _length(formula: Formula) -> int:
    return 1 + sum(map(_length, formula.operands)) if isinstance(formula, Apply) else 0


def _without_cycles(findings: list[Found]) -> dict[str, str]:
    chosen: dict[str, str] = {}
    sources: dict[str, tuple[str, ...]] = {}
    for found in (found for found in findings if found.column not in chosen):
        reached = list(own := names_in(parse_formula(found.written)))
        for name in reached:  # The list grows as it is walked.
            reached += [source for source in sources.get(name, ()) if source not in reached]
        if found.column not in reached:
            chosen[found.column], sources[found.column] = found.written, own
    return chosen
