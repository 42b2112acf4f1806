"""A user's model, taken apart into preprocessing steps, a final estimator and perhaps a threshold."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from xlogic.importers.registry import importer_of
from xlogic.importers.spec import reading
from xlogic.importers.thresholds import Threshold


class Wrapped(NamedTuple):
    """What a wrapper does: it sends rows through `steps` to `inner`, and may cut the response at a `threshold`."""

    inner: Any
    steps: Sequence[Any] = ()
    threshold: Threshold | None = None


def unwrapped(model: Any) -> tuple[list[Any], Any, Threshold | None]:
    """Of several thresholds the outermost decides, since each wrapper hands on the responses from within."""
    steps, threshold = [], None
    while wrapped := _opened(model):
        steps += flattened(wrapped.steps)
        model, threshold = wrapped.inner, threshold or wrapped.threshold
    return steps, model, threshold


def runnable(model: Any) -> Any:
    """A container that cannot predict and adds nothing, such as an ONNX graph, stands for the model inside it."""
    wrapped = None if hasattr(model, "predict") else _opened(model)
    return wrapped.inner if wrapped and not (wrapped.steps or wrapped.threshold) else model


def flattened(steps: Sequence[Any]) -> list[Any]:
    """The steps that do something, with any wrapper among them, such as a Pipeline, replaced by its contents."""
    flat = []
    for step in steps:
        if step is None or isinstance(step, str):  # These are scikit-learn's two spellings of "passthrough".
            continue
        wrapped = None if importer_of("step", step) else _opened(step)
        flat += flattened([*wrapped.steps, wrapped.inner]) if wrapped else [step]
    return flat


def _opened(model: Any) -> Wrapped | None:
    if importer := importer_of("wrapper", model):
        with reading(model):
            return importer.read(model)
    return None
