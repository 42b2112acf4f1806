"""skrub's TableVectorizer on numbers and categories, and the scaler that `tabular_pipeline` adds to it."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Array, below
from xlogic.importers.columns import Column, Columns
from xlogic.importers.registry import register_step
from xlogic.importers.spec import library_name, require_fitted, step_refusal
from xlogic.importers.steps.affine import affine
from xlogic.importers.steps.alone import alone
from xlogic.importers.steps.tabulated import by_level
from xlogic.importers.steps.trace import gives_frames, in_frame, through
from xlogic.importers.storage import as_array, is_category, working_type

SINGLE = np.dtype(np.float32)
CLEANERS = ("CleanCategories", "CleanNullStrings", "DropUninformative", "PassThrough", "ToCategorical", "ToStr")
TEXT_ENCODERS = ("MinHashEncoder", "StringEncoder")  # Each level's vector depends on nothing else in the batch.
SQUARE_LIMIT = 1e18  # Beyond this, SquashingScaler's square overflows in float32 and its output falls to 0.


@register_step("skrub.TableVectorizer")
def _vectorizer(step: Any, columns: Columns) -> Columns:
    require_fitted(step)
    made: dict[str, Column] = {}
    guards = []
    for name, column in zip(step.feature_names_in_, columns, strict=True):
        outputs, more = _vectorized(step, name, column)
        names = step.input_to_outputs_[name] if outputs else []
        made |= dict(zip(names, outputs, strict=True))
        guards += more
    return in_frame([made[name] for name in step.all_outputs_]) + guards


def _vectorized(step: Any, name: str, column: Column) -> tuple[Columns, Columns]:
    """One column through the chain that the vectorizer fitted for it: cleaners, an encoder and a cast to float32."""
    chain = [part for part in step.all_processing_steps_[name] if library_name(part, "skrub") != "ShortReprDict"]
    is_cast = len(chain) < len(step.all_processing_steps_[name])
    kinds = [library_name(part, "skrub") for part in chain]
    if "Drop" in kinds or any(getattr(part, "drop_", False) for part in chain):
        return [], [column.guard()]
    if "ToDatetime" in kinds or "DurationToFloat" in kinds:
        raise step_refusal(step, f"it reads {name!r} as a date or a duration")
    cleaners = [part for part, kind in zip(chain, kinds, strict=True) if kind in CLEANERS]
    encoders = [part for part, kind in zip(chain, kinds, strict=True) if kind not in (*CLEANERS, "ToFloat")]
    if kinds and kinds[-1] in TEXT_ENCODERS:
        return list(by_level(column, lambda levels: _applied(chain, levels.rename(name)), ()).values()), []
    if "ToFloat" in kinds:
        column = _in_float32(column)
    elif {"CleanCategories", "ToStr"} & set(kinds):
        column = _as_text(column, cleaners, name)
    made, guards = through(encoders, [column])
    return list(map(_in_float32, made)) if is_cast else made, guards


def _applied(chain: list[Any], values: pd.Series) -> Any:
    return reduce(lambda column, part: part.transform(column), chain, values)


def _in_float32(column: Column) -> Column:
    return column if column.dtype == SINGLE else affine(column, lambda values: values.astype(SINGLE), 1.0, SINGLE)


def _as_text(column: Column, cleaners: list[Any], name: str) -> Column:
    """The column with each level spelt as text, and with words such as "N/A" made missing."""
    kinds = {type(part).__name__: part for part in cleaners}
    # A pandas category is not searched for such words.
    given = "category" if is_category(column) else object

    def cleaned(levels: pd.Series) -> Any:
        return _applied(cleaners, levels.astype(given).rename(name)).astype(object)

    (text,) = by_level(column, cleaned, ()).values()
    marks = () if is_category(column) else tuple(getattr(kinds.get("CleanNullStrings"), "null_strings_", ()))
    categories = getattr(column.dtype, "categories", ())
    # Text stays as it is, so the encoder that comes next names the raw levels. Of others it stores only the text.
    is_text = categories is not None and all(isinstance(level, str) for level in categories)
    marks = tuple(mark for mark in marks if isinstance(mark, str))
    return replace(column, apply=text.apply, dtype=text.dtype, raw=column.raw and is_text, marks=marks)


@register_step("skrub.SquashingScaler")
def _squashing(step: Any, columns: Columns) -> Columns:
    """Each column is centred and scaled in one of three ways, and then bent towards a bound."""
    require_fitted(step)
    dtype, bound = working_type(columns), step.max_absolute_value

    def scaled(place: int) -> Column:
        if step.robust_cols_[place]:
            scaler, k = step.robust_scaler_, int(step.robust_cols_[:place].sum())
            return affine(columns[place], alone(scaler, k, dtype), 1 / float(scaler.scale_[k]), dtype)
        if step.minmax_cols_[place]:
            scaler, k = step.minmax_scaler_, int(step.minmax_cols_[:place].sum())
            transform = alone(scaler, k, dtype)
            return affine(columns[place], lambda x: transform(x).astype(dtype), float(scaler.scale_[k]), dtype)
        return columns[place].then(lambda x: 0 * x, dtype)

    def squashed(values: Array) -> Array:
        x = values.astype(dtype)
        return np.where(abs(values) > SQUARE_LIMIT, np.copysign(np.inf, x), x / np.sqrt(1 + (x / bound) ** 2))

    ends = np.array([below(-SQUARE_LIMIT), SQUARE_LIMIT])
    made = [
        replace(scaled(place).then(squashed, dtype, None, ends), curved_by="SquashingScaler")
        for place in range(len(columns))
    ]
    return in_frame(made) if gives_frames(step) else as_array(made)
