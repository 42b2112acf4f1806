"""Following columns through steps, and what all of scikit-learn's steps have in common."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from sklearn.utils._set_output import _get_output_config

from xlogic.importers.columns import Columns
from xlogic.importers.mixes import refuse_mixes
from xlogic.importers.registry import Reader, importer_of, register_step
from xlogic.importers.spec import reading, require_fitted, step_refusal
from xlogic.importers.storage import as_array
from xlogic.importers.wrappers import flattened


def through(steps: Sequence[Any], columns: Columns) -> tuple[Columns, Columns]:
    """The columns that fitted steps make of these in turn, and the guards that record what else they reject."""
    guards = []
    for step in flattened(steps):
        if (importer := importer_of("step", step)) is None:
            raise step_refusal(step, "xlogic cannot follow it back to the raw columns")
        if not importer.mixes:
            refuse_mixes(columns, type(step).__name__)
        with reading(step):
            columns, more = _parted(list(importer.read(step, list(columns))))
        guards += more
    return columns, guards


def follow(step: Any, columns: Columns) -> Columns:
    """For a step that holds another: the inner step's output columns, followed by its guards. Return them all."""
    made, guards = through([step], columns)
    return made + guards


def _parted(columns: Columns) -> tuple[Columns, Columns]:
    return [column for column in columns if not column.is_guard], [column for column in columns if column.is_guard]


def sklearn_step(*names: str, mixes: bool = False) -> Callable[[Reader], Reader]:
    """Register a reader of steps that must be fitted, and that give an array unless `set_output` says otherwise."""

    def register(read: Reader) -> Reader:
        @register_step(*(f"sklearn.{name}" for name in names), mixes=mixes)
        def checked(step: Any, columns: Columns) -> Columns:
            require_fitted(step)
            made, guards = _parted(read(step, columns))
            return (in_frame(made) if gives_frames(step) else as_array(made)) + guards

        return read

    return register


def in_frame(columns: Columns) -> Columns:
    return [replace(column, framed=True) for column in columns]


def gives_frames(step: Any) -> bool:
    container = _get_output_config("transform", step)["dense"]
    if container not in ("default", "pandas", "polars"):
        raise step_refusal(step, f"its output is set to {container}, not to pandas or polars")
    return container != "default"
