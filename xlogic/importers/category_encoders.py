"""The encoders of category_encoders, each tabulated through its own `transform`."""

from collections.abc import Hashable
from typing import Any

from xlogic.importers.columns import Column, Columns
from xlogic.importers.registry import register_step
from xlogic.importers.spec import require_fitted, step_refusal
from xlogic.importers.steps.named import by_name, narrowed
from xlogic.importers.steps.tabulated import Outputs, by_level
from xlogic.importers.steps.trace import gives_frames
from xlogic.importers.storage import as_array

ENCODERS = (
    *("BackwardDifference", "BaseN", "Binary", "CatBoost", "Count", "CountTarget", "GLMM", "Gray", "Helmert"),
    *("JamesStein", "LeaveOneOut", "MEstimate", "OneHot", "Ordinal", "Polynomial", "Quantile", "RankHot", "Sum"),
    *("Target", "WOE"),
)


@register_step(*(f"category_encoders.{name}Encoder" for name in ENCODERS))
def _encoder(step: Any, columns: Columns) -> Columns:
    require_fitted(step)
    if getattr(step, "composite_cols", None):
        raise step_refusal(step, "with composite_cols, an output depends on several columns")

    def encoded(name: Hashable, column: Column) -> Outputs:
        single = _single(step, name)
        return by_level(column, lambda levels: single.transform(levels.to_frame(name)), _levels(single, name))

    made = by_name(step, columns, step.cols, encoded)
    outputs = [column for column in made if not column.is_guard]
    return made if step.return_df or gives_frames(step) else as_array(outputs) + made[len(outputs) :]


def _single(step: Any, name: Hashable) -> Any:
    """A copy of the encoder for one column, which keeps all its outputs."""
    single = narrowed(step, name)
    single.cols, single._dim, single.drop_invariant, single.return_df = [name], 1, False, True
    if isinstance(step.mapping, list):
        single.mapping = [part for part in step.mapping if part["col"] == name]
    if getattr(step, "ordinal_encoder", None):
        single.ordinal_encoder = _single(step.ordinal_encoder, name)
    return single


def _levels(single: Any, name: Hashable) -> list[Any]:
    """The levels of training. Rare ones may have been lumped under a new name, which is no level."""
    mapping = (getattr(single, "ordinal_encoder", None) or single).mapping
    stored = mapping[0]["mapping"].keys() if isinstance(mapping, list) else mapping[name].index
    lumped = getattr(single, "min_group_lumping_", {}).get(name, {})
    return [*lumped, *(level for level in stored if level not in lumped.values())]
