"""The input columns that a model never reads: those that it drops before any step computes with them."""

from collections.abc import Collection, Sequence
from typing import Any

from xlogic.importers.spec import library_name

Untouched = dict[int, int]  # For each place that still holds an input column as it was given: that column.


def unread_columns(steps: Sequence[Any], width: int, ignored: Collection[int] = ()) -> set[int]:
    """The steps need not be supported, since any that does more than hand columns on counts as reading them all.

    `ignored` are the places, among the columns that the steps make, that the estimator does not look at.
    """
    read: set[int] = set()
    reaching = _through_all(steps, {place: place for place in range(width)}, read)
    return set(range(width)) - read - {column for place, column in reaching.items() if place not in ignored}


def computed_columns(steps: Sequence[Any], width: int) -> set[int]:
    """The input columns that some step does more with than hand on."""
    read: set[int] = set()
    _through_all(steps, {place: place for place in range(width)}, read)
    return read


def _through_all(steps: Sequence[Any], columns: Untouched, read: set[int]) -> Untouched:
    for step in steps:
        columns = _through(step, columns, read)
    return columns


def _through(step: Any, columns: Untouched, read: set[int]) -> Untouched:
    """The columns that a step hands on untouched. Those that it computes with are added to `read`."""
    if step is None or isinstance(step, str):
        return {} if step == "drop" else columns
    match library_name(step, "sklearn"):
        case "Pipeline":
            return _through_all([inner for _, inner in step.steps], columns, read)
        case "FrozenEstimator":
            return _through(step.estimator, columns, read)
        case "FunctionTransformer" if step.func is None and not step.validate:
            return columns
        case "FeatureUnion":
            for _, inner in step.transformer_list:
                read.update(_through(inner, columns, read).values())
        case "ColumnTransformer" if hasattr(step, "transformers_"):
            made: Untouched = {}
            for name, inner, _ in step.transformers_:
                chosen = enumerate(step._transformer_to_input_indices[name])
                kept = _through(inner, {k: columns[j] for k, j in chosen if j in columns}, read)
                made |= {step.output_indices_[name].start + k: column for k, column in kept.items()}
            if step.sparse_output_ or step.transformer_weights:  # Either one makes numbers of its columns.
                read.update(made.values())
            return made
        case _:
            read.update(columns.values())
    return {}
