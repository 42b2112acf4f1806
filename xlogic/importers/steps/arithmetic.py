"""Steps that do arithmetic on columns. Their code is run on symbols, and the formulas are then checked against it."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.arrays import above, below
from xlogic.conditions import Member
from xlogic.errors import ModelError, Unsupported
from xlogic.formulas import Apply, Formula, Name, Number, evaluated
from xlogic.importers.columns import Column, Columns
from xlogic.importers.defined import DECLARE, column_of, is_same, parts_of, symbols_for
from xlogic.importers.mixes import unmixed
from xlogic.importers.registry import name_of
from xlogic.importers.steps.trace import in_frame
from xlogic.importers.storage import as_array, common_type
from xlogic.importers.symbolic_frames import SymbolicFrame
from xlogic.importers.symbols import NoFormula, Symbol, Symbols, symbol_of

PROBES, PROBES_ALONE = 600, 3
Compute = Callable[[Any], Any]  # From a table to a table.


class Code(NamedTuple):
    """What a step computes."""

    traced: Compute  # It is run on symbols.
    truth: Compute  # It is run on numbers.
    taken: Compute = lambda probes: probes  # It replaces the numbers on which the step is known to raise.


def formula(function: Callable[..., Any], *columns: Column, name: str = "") -> Column:
    """A number that `function` computes from an array of each column, as in `lambda debt, income: debt / income`.

    The function is traced, so it must be plain numpy arithmetic. Answers show the number under its `name`.
    """

    def compute(rows: pd.DataFrame) -> Any:
        return np.reshape(function(*(rows[label].to_numpy() for label in rows)), (-1, 1))

    try:
        (symbol,), _ = _symbols(list(columns), range(len(columns)), Code(compute, compute))
    except NoFormula as error:
        raise Unsupported(f"a function that a plugin gives to `formula` cannot be followed, as it {error}") from None
    return replace(column_of(symbol, list(columns), name), framed=columns[0].framed)


def traced(step: Any, columns: Columns) -> Columns:
    """The outputs of a step whose own `transform` is plain arithmetic on the columns of a DataFrame or an array."""
    return traced_step(step, columns, Code(step.transform, step.transform))


def own_function(step: Any, columns: Columns) -> Columns:
    """The outputs of a FunctionTransformer."""
    if not hasattr(step, "n_features_in_"):
        raise ModelError("this FunctionTransformer has not seen its columns; fit the whole Pipeline together")
    function = partial(step.func, **(step.kw_args or {}))
    name = getattr(step.func, "__name__", type(step.func).__name__)
    return traced_step(step, columns, Code(function, function), f"its function {name}")


def traced_step(step: Any, columns: Columns, code: Code, subject: str = "it") -> Columns:
    """The columns that a step's code makes, and guards for those that it drops."""
    labels, is_framed = getattr(step, "feature_names_in_", None), all(column.framed for column in columns)
    if labels is None or not is_framed:
        # A step that was fitted on an array must not be given the DataFrame in which xlogic keeps rows.
        labels, columns = None, [replace(c, arrays_only=True) if is_framed else c for c in as_array(columns)]
    try:
        symbols, real = _symbols(columns, labels if labels is None else list(labels), code)
    except NoFormula as error:
        raise Unsupported(
            f"the step {name_of(step)} is not supported: {subject} {error}. If it is arithmetic, {DECLARE}; "
            f"or describe it with xlogic.plugins.register_step({name_of(step)!r}) and xlogic.plugins.formula"
        ) from None
    given = set(() if labels is None else labels)
    names = (label if isinstance(label, str) and label not in given else "" for label in pd.DataFrame(real))
    made = [column_of(symbol, columns, name) for symbol, name in zip(symbols, names, strict=True)]
    dropped = set(unmixed(columns)[0]).difference(parts_of(made))
    guards = [column.guard() for column in unmixed(columns)[0] if column in dropped]
    return (in_frame(made) if isinstance(real, pd.DataFrame) else as_array(made)) + guards


def _symbols(columns: Columns, labels: Sequence[Any] | None, code: Code) -> tuple[list[Symbol], Any]:
    """The code's outputs, checked, and a table that it really returned. It is given a DataFrame if there are labels."""
    given = Symbols.of(symbols_for(columns))
    found = _run(code.traced, given if labels is None else SymbolicFrame(np.asarray(given), columns=labels), "symbols")
    if np.shape(found)[:-1] != (1,):
        raise NoFormula("does not return a table with a row for each row that it is given")
    symbols = list(map(symbol_of, np.asarray(found)[0]))

    def answers(probes: pd.DataFrame) -> Any:
        rows = probes.to_numpy(common_type(columns), True) if labels is None else probes.copy().set_axis(labels, axis=1)
        return _run(code.truth, rows, "some numbers")

    return symbols, require_same([symbol.formula for symbol in symbols], columns, answers, code.taken)


def _run(function: Compute, rows: Any, given: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return function(rows)
    except NoFormula:
        raise
    except Exception as error:  # It is the user's own code.
        reason = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
        raise NoFormula(f"is not plain arithmetic on columns, since it fails on {given} ({reason})") from error


def require_same(formulas: Sequence[Formula], columns: Columns, answers: Compute, taken: Compute) -> Any:
    """Compare formulas, bit for bit, with the `answers` for some rows alone, and for many, which are returned."""
    probes = taken(_probes(formulas, columns))
    ours = [None if isinstance(one, Name) else np.broadcast_to(evaluated(one, probes), PROBES) for one in formulas]
    for rows in *(slice(k, k + 1) for k in range(PROBES_ALONE)), slice(PROBES):
        real = answers(some := probes.iloc[rows])
        if np.shape(real) != (len(some), len(formulas)):
            raise NoFormula("does not return a table with a row for each row that it is given")
        for place, (_, theirs) in enumerate(pd.DataFrame(real).items()):
            own = some[formulas[place].name] if ours[place] is None else ours[place][rows]  # type: ignore[union-attr, index]
            if not _are_alike(pd.Series(own), theirs):
                raise NoFormula(
                    f"does not give what its traced formula gives for output {theirs.name!r}, as when it mixes rows "
                    "or fills gaps in a new DataFrame"
                )
    return real


def _are_alike(ours: pd.Series, theirs: pd.Series) -> bool:
    try:
        return is_same(*(one.to_numpy(np.float64, na_value=np.nan) for one in (ours, theirs)))
    except (TypeError, ValueError):  # A column of text is only ever handed on.
        return ours.astype(str).tolist() == theirs.astype(str).tolist()


def _probes(formulas: Sequence[Formula], columns: Columns) -> pd.DataFrame:
    """Numbers of all sizes, among them those at which formulas behave oddly, and the levels that they name."""
    atoms = [atom for one in formulas for atom in _atoms(one)]
    constants = np.array([atom.value for atom in atoms if isinstance(atom, Number) and abs(atom.value) < 1e30])
    special = np.concatenate([constants, -constants, above(constants), below(constants)])
    random = np.random.default_rng(0)

    def values(name: str, column: Column) -> pd.Series:
        if levels := [
            level for atom in atoms if isinstance(atom, Member) and atom.name == name for level in atom.values
        ]:
            return pd.Series(random.choice(np.array([*levels, "another", np.nan], object), PROBES), dtype=object)
        wide = random.lognormal(1, 3, PROBES) * random.choice([1, 1, 1, -1], PROBES)
        small = random.choice([0, 0, 0, 1, 2, -1, np.nan], PROBES)
        numbers = np.choose(
            random.choice(3, PROBES, p=[0.5, 0.4, 0.1]), [wide, small, random.choice([0, *special], PROBES)]
        )
        numbers[:PROBES_ALONE] = abs(wide[:PROBES_ALONE])
        if column.dtype.kind in "biu":
            whole = np.nan_to_num(numbers).clip(-1000, 1000).astype(np.int64)
            return pd.Series(whole.astype(getattr(column.dtype, "numpy_dtype", column.dtype)), dtype=column.dtype)
        return pd.Series(numbers).astype(column.dtype if column.dtype.kind == "f" else object)

    return pd.DataFrame({str(place): values(str(place), column) for place, column in enumerate(columns)})


def _atoms(formula: Formula) -> Iterator[Formula]:
    if isinstance(formula, Apply):
        for operand in formula.operands:
            yield from _atoms(operand)
    else:
        yield formula
