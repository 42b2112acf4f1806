"""Steps that change the columns of a DataFrame one by one, by name, and hand on the others."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from xlogic.importers.columns import Column, Columns
from xlogic.importers.spec import step_refusal
from xlogic.importers.steps.alone import unnamed
from xlogic.importers.steps.tabulated import Outputs
from xlogic.importers.steps.trace import in_frame


def by_name(
    step: Any, columns: Columns, changed: Iterable[Hashable], read: Callable[[Any, Column], Outputs]
) -> Columns:
    """The step's output columns in its own order, where `read` gives those that come from each changed one."""
    given = dict(zip(step.feature_names_in_, columns, strict=True))
    outputs = [pair for name in changed for pair in read(name, given.pop(name)).items()]
    made = given | dict(outputs)
    if len(made) < len(given) + len(outputs):
        raise step_refusal(step, "it gives two columns the same name")
    kept = [made.pop(name) for name in step.get_feature_names_out()]
    return in_frame(kept) + [column.guard() for column in made.values()]


def narrowed(step: Any, name: Hashable) -> Any:
    """A copy of the step that takes only this column. What it stores by column name is cut down to that one."""
    names, single = set(step.feature_names_in_), unnamed(step)
    for attribute, value in vars(step).items():
        if isinstance(value, dict) and value and names.issuperset(value):
            setattr(single, attribute, {key: part for key, part in value.items() if key == name})
    single.feature_names_in_, single.n_features_in_ = [name], 1
    return single
