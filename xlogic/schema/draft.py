"""A first schema proposed from data: types, levels, and the formulas and constraints that hold without exception."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

import pandas as pd

from xlogic.conditions import Member, text
from xlogic.errors import DataError, suggestion
from xlogic.schema.derivations import derivations
from xlogic.schema.schema import Schema

MAX_LEVELS = 30
MIN_SUPPORT = 20
MAX_CHANCE = 1e-6  # That independent columns would obey a rule on so many rows.

REVIEW_NOTE = """\
# A draft for review: it describes the rows that were seen, not all that are possible.
# Check the types and levels, and move the attributes under `entities`.
# A `formula` holds in every row, and is obeyed. Check that it is on the column that is really computed.
# Nothing obeys a line of `proposed_constraints` until you move it to `constraints`.
"""


def draft(data: pd.DataFrame, target: str | None = None) -> Schema:
    data = data.rename(columns=str)
    if data.empty or data.columns.has_duplicates:
        raise DataError("a draft needs one row or more, and columns with different names")
    if target is not None and target not in data:
        raise DataError(f"the data has no column {target!r}; {suggestion(target, data.columns)}")
    attributes = {name: _facts(column) for name, column in data.items()}
    formulas = derivations(data.drop(columns=[target] if target else []))
    attributes |= {name: {"formula": formula} for name, formula in formulas.items()}
    discrete = [
        name for name in data if name not in formulas and name != target and 1 < data[name].nunique() <= MAX_LEVELS
    ]
    discrete = [name for name in discrete if attributes[name].get("type") not in (None, "number")]
    rules = list(_rules(data[discrete]))
    return Schema.from_dict({"target": target, "attributes": attributes, "proposed_constraints": rules})


def _facts(column: pd.Series) -> dict[str, Any]:
    facts: dict[str, Any] = {"missing": True} if column.hasnans else {}
    kind = pd.api.types.infer_dtype(column.dropna().astype(object))
    if named := {"boolean": "boolean", "integer": "integer", "floating": "number"}.get(kind):
        return {"type": named} | facts
    if kind == "string" and column.nunique() <= MAX_LEVELS:
        return {"type": "category", "levels": sorted(column.dropna().unique())} | facts
    return facts


def _rules(data: pd.DataFrame) -> Iterator[dict[str, str]]:
    coded = {name: pd.factorize(column) for name, column in data.items()}
    synonyms: set[str] = set()  # Equivalent to an earlier condition, so their rules would repeat its own.
    for cause, effect in permutations(data, 2):
        (causes, values), (effects, outcomes) = coded[cause], coded[effect]
        for code, value in enumerate(values.tolist()):
            seen = effects[causes == code]
            if len(seen) < MIN_SUPPORT or seen[0] < 0 or (seen != seen[0]).any():
                continue
            matching = (effects == seen[0]).sum()
            premise = text(Member(cause, (value,)))
            consequence = text(Member(effect, (outcomes.tolist()[seen[0]],)))
            if (matching / len(data)) ** len(seen) > MAX_CHANCE or synonyms & {premise, consequence}:
                continue
            if matching == len(seen):
                synonyms.add(consequence)
            yield {"iff" if matching == len(seen) else "if": premise, "then": consequence}
