"""An ONNX model that predicts from a DataFrame, through onnxruntime on one thread."""

import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from google.protobuf.message import DecodeError
from sklearn.utils.metaestimators import available_if

from xlogic.arrays import Array
from xlogic.errors import DataError, ModelError, Unsupported, require
from xlogic.heap import release_freed_memory
from xlogic.importers.onnx.graph import Graph, Input, onnx, read_graph, runnable_part
from xlogic.importers.onnx.preprocessing import text_of
from xlogic.importers.onnx.reading import Reading, read_model
from xlogic.importers.onnx.trees import ENSEMBLES, labels_of, read_ensemble
from xlogic.importers.registry import register_model, register_wrapper
from xlogic.importers.spec import Limits, ModelSpec, unnamed
from xlogic.importers.wrappers import Wrapped
from xlogic.model.features import require_columns

CELLS_AT_ONCE = 2_000_000  # Rows times the estimator's columns in one run, which bounds onnxruntime's memory.
FATAL = 4  # onnxruntime logs every error that it also raises, unless it is set to this level.
REOPEN = "open the file with xlogic.load_model, or make the session from its bytes"
DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    DecodeError,
    onnx.checker.ValidationError,
)


class OnnxModel:
    """The model in an ONNX file. `predict` gives its classes, or a regressor's numbers.

    With an input for each column, columns go by name. Otherwise they go by position, unless they are given `names`.
    `opened_as` is a session that was made from the same file earlier, and must still give the same outputs.
    """

    def __init__(self, content: bytes, names: Sequence[str] | None = None, opened_as: Any = None) -> None:
        self._packed, self._opened_as, self._sessions = zlib.compress(content, 1), opened_as, dict[str, Any]()
        try:
            graph = read_graph(content)
            self.reading = _read_or_refused(graph)
        except DAMAGE as error:
            reason = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
            raise ModelError(f"the ONNX model is damaged or cut short ({reason}); export it again") from error
        named = next(filter(len, map(labels_of, reversed(graph.nodes))), np.zeros(0))
        self._graph = graph = replace(graph, nodes=tuple(node._replace(attributes={}) for node in graph.nodes))
        release_freed_memory()
        self.n_features_in_ = sum(one.width for one in graph.inputs)
        if len(graph.inputs) == self.n_features_in_ > 1:
            names = [one.name for one in graph.inputs]
        self.names = tuple(names) if names and len(names) == self.n_features_in_ else None
        self.feature_names_in_ = self.names
        self._spec = self.reading.spec if isinstance(self.reading, Reading) else None
        self.classes_ = self._spec.labels if self._spec else np.array(named.tolist())

    @property
    def content(self) -> bytes:
        """The file. It is seldom needed again, and a forest's packs into a fraction of its size."""
        return zlib.decompress(self._packed)

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxModel, (self.content, self.names)

    def __repr__(self) -> str:
        return f"OnnxModel({self.n_features_in_} columns)"

    def predict(self, rows: Any) -> Array:
        answers = self._run(self._graph.answer, rows)
        if isinstance(self.reading, Reading) and self.reading.lacks_arg_max:
            return answers.argmax(axis=1)
        return answers.ravel() if answers.shape[1] == 1 else answers

    def _has_scores(self, are_probabilities: bool) -> bool:
        gives_probabilities = not isinstance(self.reading, Reading) or self.reading.gives_probabilities
        return self._graph.scores is not None and gives_probabilities == are_probabilities

    @available_if(lambda model: model._has_scores(True))
    def predict_proba(self, rows: Any) -> Array:
        """The graph's second output."""
        return self._run(str(self._graph.scores), rows)

    @available_if(lambda model: model._has_scores(False))
    def decision_function(self, rows: Any) -> Array:
        """The graph's second output, where that is known not to hold probabilities."""
        scores = self._run(str(self._graph.scores), rows)
        return scores[:, -1] if len(self.classes_) == 2 else scores

    def spelled(self, label: Any) -> str:
        """The input that a column feeds. skl2onnx puts underscores in place of what a C name cannot hold."""
        return str(label) if str(label) in (self.names or ()) else re.sub(r"[^\w+]|^(?=\d)", "_", str(label))

    def feeds(self, rows: Any) -> dict[str, Array]:
        """Rows as onnxruntime takes them. A column that the model ignores may hold anything, or be absent."""
        columns = iter(self._columns(rows))
        return {
            one.name: np.stack([_fed(next(columns), one) for _ in range(one.width)], axis=1).reshape(-1, *one.shape[1:])
            for one in self._graph.inputs
        }

    def _columns(self, rows: Any) -> list[pd.Series | int]:
        """The model's columns in order, with the number of rows in place of each that it ignores."""
        table = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(np.atleast_2d(rows)).infer_objects()
        ignored, width = self._spec.ignored if self._spec else (), self.n_features_in_
        names, labels = self.names or unnamed(width), list(map(self.spelled, table.columns))
        if table.shape[1] == width and not (self.names and isinstance(rows, pd.DataFrame)):
            labels = list(names)
        elif not self.names and not set(names) <= set(labels):
            raise DataError(f"the model takes {width} unnamed columns, not {table.shape[1]}; give them in its order")
        require_columns([name for place, name in enumerate(names) if place not in ignored], labels)
        places = {label: place for place, label in enumerate(labels)}
        return [len(table) if j in ignored else table.iloc[:, places[name]] for j, name in enumerate(names)]

    def _run(self, output: str, rows: Any) -> Array:
        session, feeds = self.session(output), self.feeds(rows)
        count = len(next(iter(feeds.values())))
        if self._opened_as and count:
            self._require_unchanged(feeds)
        prepared = self._spec.prepared_width if self._spec else None
        step = max(1, CELLS_AT_ONCE // max(self.n_features_in_, prepared or 0))
        parts = []
        for first in range(0, count, step):
            try:
                (part,) = session.run(None, {name: array[first : first + step] for name, array in feeds.items()})
            except Exception as error:  # Its errors share no base class.
                raise DataError(f"onnxruntime fails on these rows: {_reason(error)}") from error
            parts.append(np.reshape(part, (min(step, count - first), -1)))
        return np.concatenate(parts) if parts else np.zeros((0, 1), self.classes_.dtype)

    def _require_unchanged(self, feeds: dict[str, Array]) -> None:
        old = self._opened_as
        new = type(old)(self.content, old.get_session_options(), old.get_providers())
        try:
            np.testing.assert_equal(old.run(None, feeds), new.run(None, feeds))
        except Exception as error:  # Its inputs may have changed too.
            raise ModelError(f"the file has changed since the InferenceSession was made from it; {REOPEN}") from error
        self._opened_as = None

    def session(self, output: str | None = None) -> Any:
        """A session that computes only one output: by default the answer."""
        output = output or self._graph.answer
        if output not in self._sessions:
            # By default onnxruntime reports on its sessions to Microsoft. It reads this when it is first imported.
            os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
            runtime = require("onnxruntime", "onnx")
            options = runtime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = 1, FATAL
            options.enable_cpu_mem_arena = False  # An arena would keep the memory of the largest batch.
            part = runnable_part(self.content, output, self._graph)
            release_freed_memory()
            try:
                self._sessions[output] = runtime.InferenceSession(part, options, ["CPUExecutionProvider"])
            except Exception as error:  # Its errors share no base class.
                raise ModelError(
                    f"onnxruntime cannot load the model ({_reason(error)}); export it again, with float32 for "
                    "numbers, since several operators lack a version for float64"
                ) from error
            # It keeps the bytes only in order to fall back on another provider, and there is none.
            self._sessions[output].disable_fallback()
            self._sessions[output]._model_bytes = None
            del part
            release_freed_memory()
        return self._sessions[output]

    @property
    def wholes(self) -> list[int]:
        """The places of the columns that feed inputs of integers."""
        kinds = [one.dtype.kind for one in self._graph.inputs for _ in range(one.width)]
        return [place for place, kind in enumerate(kinds) if kind == "i"]


def _read_or_refused(graph: Graph) -> Reading | str:
    """A graph that cannot be traced still predicts, so that a surrogate can be fitted to it."""
    try:
        return read_model(graph)
    except Unsupported as error:
        for node in (node for node in graph.nodes if node.operator in ENSEMBLES):
            read_ensemble(node)
        return str(error)


def _reason(error: Exception) -> str:
    return " ".join(str(error).split())[-300:]


def _fed(column: pd.Series | int, given: Input) -> Array:
    if isinstance(column, int):
        return np.full(column, "" if given.dtype.kind == "O" else 0, given.dtype)
    if given.dtype.kind == "O":
        texts = np.array(list(map(text_of, column.tolist())), object)
        _require_all(column, [isinstance(text, str) for text in texts], "text; convert the column with astype(str)")
        return texts
    try:
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
        numbers = column.to_numpy() if is_plain else column.astype(object).to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        raise DataError(f"the model needs numbers in the column {column.name!r}; convert it as in training") from None
    with np.errstate(all="ignore"):
        values = numbers.astype(given.dtype)
    if given.dtype.kind != "f":
        _require_all(column, values == numbers, "true or false" if given.dtype.kind == "b" else "whole numbers")
    return values


def _require_all(column: pd.Series, fits: Any, wanted: str) -> None:
    if not np.all(fits):
        raise DataError(
            f"{column.name!r} holds {column.tolist()[np.argmin(fits)]!r}, but the model takes only {wanted}"
        )


@register_model(OnnxModel)
def read_onnx(model: OnnxModel) -> ModelSpec:
    if not isinstance(model.reading, Reading):
        raise Unsupported(model.reading)
    model.session()  # A graph that onnxruntime cannot load is the model's fault, not that of the first rows.
    spec, names = model.reading.spec, model.names or unnamed(model.n_features_in_)
    wholes = frozenset(names[place] for place in model.wholes if place not in spec.ignored)
    return replace(spec, names=model.names, spelled=model.spelled, limits=Limits(wholes))


@register_wrapper(onnx.ModelProto)
def _open_proto(proto: Any) -> Wrapped:
    return Wrapped(OnnxModel(proto.SerializeToString()))


@register_wrapper("onnxruntime.InferenceSession")
def _open_session(session: Any) -> Wrapped:
    """A session has no public way to its graph. One that was opened from a file keeps only the path."""
    if session._model_bytes:
        return Wrapped(OnnxModel(session._model_bytes))
    try:
        return Wrapped(OnnxModel(Path(session._model_path).read_bytes(), opened_as=session))
    except OSError as error:
        raise ModelError(f"the file of this InferenceSession cannot be read again ({error}); {REOPEN}") from error
