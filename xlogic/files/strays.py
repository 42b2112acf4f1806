"""Read a table in which a few cells hold words where the model needs numbers, for a job that can skip those rows."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from xlogic.files.columns import Column, Expected
from xlogic.files.numerals import Numerals
from xlogic.files.tables import read_table


def read_with_strays(
    path: Path, expected: Sequence[Expected], by_position: bool, besides: Sequence[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every row, with such words left in; and the rows without any, typed as if the others were not there."""
    strays: dict[str, pd.Series] = {}

    def patched(column: Expected, cells: pd.Series) -> pd.Series:
        """Another cell's number stands in for each word. A column that is mostly words is refused as usual."""
        if column.kind != "number" or cells.dtype.kind in "biuf":
            return cells
        words = Numerals(Column(column.name, cells)).words()
        is_stray = (cells.astype(str).isin(words) & cells.notna()).to_numpy()
        if not 0 < is_stray.mean() < 0.5:
            return cells
        strays[column.name] = cells.reset_index(drop=True)[is_stray].astype(str)
        return cells.mask(is_stray, cells[~is_stray].iloc[0])

    table = read_table(path, expected, by_position=by_position, besides=besides, patched=patched)
    sound = table.drop(index={row for words in strays.values() for row in words.index}) if strays else table
    kept = {name: table[name].astype(object).mask(table.index.isin(some.index), some) for name, some in strays.items()}
    return table.assign(**kept), sound
