"""The claims of a file, put to an explainer."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from xlogic.claims.groups import column_named
from xlogic.files.claims import Claim
from xlogic.files.tables import pick_row


class RowFinder:
    """Finds the rows that a claim names, by their key or, if there is no key column, by their number."""

    def __init__(self, table: pd.DataFrame, key: str | None) -> None:
        self.table, self.key = table, key

    def __call__(self, claim: Claim) -> Sequence[int]:
        """The positions of the rows that a claim is about; none, if it is about the whole model."""
        if [row.casefold() for row in claim.rows] == ["all"]:
            return range(len(self.table))
        named = claim.rows if self.key else [row.removesuffix(".0") for row in claim.rows]  # pandas writes 3.0.
        return [self._unique[row] if row in self._unique else pick_row(self.table, row, self.key) for row in named]

    @cached_property
    def _unique(self) -> dict[str, int]:
        """A file may hold a claim for every row, so keys are not searched for one by one."""
        if self.key is None:
            return {}
        keys = self.table[column_named(self.table, self.key, "key")].astype(str).str.strip()
        return {text: position for position, text in keys.reset_index(drop=True).drop_duplicates(keep=False).items()}


def verdict_on(claim: Claim, explainer: Any, level: str, row: Any = None, time_limit: float | None = None) -> Any:
    has_level = claim.method not in ("monotonicity", "verify_score")
    arguments: dict[str, Any] = ({"level": level} if has_level else {}) | claim.arguments
    arguments |= {"other": arguments["other"].model} if "other" in arguments else {}
    return getattr(explainer, claim.method)(*([] if row is None else [row]), **arguments, time_limit=time_limit)
