"""A problem about one network as a VNN-LIB property, with the ONNX graph that the property is about.

The graph has the preprocessing folded into its first layer. A feature that enters it along one straight line is one
input. Any other has a 0/1 input for each of its lines, such as a level or missing, and a further input for its value
on each line that has a slope. Each output is one of the problem's sums: the lead of a rival class.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.errors import QueryError, require
from xlogic.model.network import Layer
from xlogic.problem.problem import Problem
from xlogic.solvers.encodings.files import Legend

MOST_LISTED = 100  # VNN-LIB knows only real numbers, so a whole number's values are listed, up to this many.
OPSET, IR_VERSION = 13, 7  # Old enough for every verifier.


class Piece(NamedTuple):
    """A line of a variable: its cells, and the inputs that say that the value lies on it and what that value is."""

    cells: Ints
    flag: int | None
    value: int | None


class Property:
    """Each disjunct of the problem must be one sum of its one network."""

    def __init__(self, problem: Problem) -> None:
        if not problem.networks:
            raise QueryError("VNN-LIB states properties of neural networks; for this model, use the format smtlib")
        if problem.constraints.tree_count or problem.leaves.tree_count or problem.comparisons:
            raise QueryError("VNN-LIB cannot hold constraints or a plausible region; use the format smtlib")
        self.problem, self.space, (self.network,) = problem, problem.space, problem.networks
        self.sums = [total for (total,) in problem.disjuncts]
        self.biases, self.columns = self.network.tables[0].copy(), list[Floats]()
        self.pieces = [list(self._pieces(v)) for v in range(len(self.space))]

    def _pieces(self, v: int) -> Iterator[Piece]:
        (_, offsets, slopes), grid = self.network.tables, self.space.grid
        cells = grid.starts[v] + np.flatnonzero(self.space.open[grid.cells(v)])
        changes = np.diff(np.column_stack([offsets[cells], slopes[cells], grid.missing[cells]]), axis=0).any(axis=1)
        if self.space.ordered[v] and slopes[cells].any() and not changes.any():
            self.biases += offsets[cells[0]]
            yield Piece(cells, None, self._input(slopes[cells[0]]))
            return
        for run in np.split(cells, 1 + np.flatnonzero(changes | ~self.space.ordered[v])):
            yield Piece(
                run, self._input(offsets[run[0]]), self._input(slopes[run[0]]) if slopes[run[0]].any() else None
            )

    def _input(self, weights: Floats) -> int:
        self.columns.append(weights)
        return len(self.columns) - 1

    def text(self, box: Bools, heading: Sequence[str], legend: Legend) -> str:
        remarks, assertions = list(heading), []
        for v, pieces in enumerate(self.pieces):
            remarks += self._described(pieces, *legend[v])
            if self._has_many_values(v, box):
                remarks.append(
                    f"But {legend[v][0]} is whole, which VNN-LIB cannot say. A solution may make it a fraction."
                )
            assertions += self._assertions(list(self._choices(v, box)))
        leads = (f"(and (>= Y_{k} {_decimal(-total.margin)}))" for k, total in enumerate(self.sums))
        names = [*(f"X_{k}" for k in range(len(self.columns))), *(f"Y_{k}" for k in range(len(self.sums)))]
        lines = [
            *(f"; {line}" for line in (*remarks, "Each Y is how far one rival is ahead of the prediction.")),
            *(f"(declare-const {name} Real)" for name in names),
            *(f"(assert {one})" for one in (*assertions, f"(or {' '.join(leads)})")),
        ]
        return "\n".join([*lines, ""])

    def _described(self, pieces: list[Piece], name: str, decode: Callable[[float], Any]) -> Iterator[str]:
        for cells, flag, value in pieces:
            low, high = decode(self.space.low[cells[0]]), decode(self.space.high[cells[-1]])
            is_missing = self.space.grid.missing[cells[0]]
            values = "missing" if is_missing else json.dumps(low if low == high else [low, high], default=str)
            if flag is not None:
                yield f"X_{flag} is 1 if {name} is {values}, and otherwise 0"
            if value is not None:
                yield f"X_{value} is {name}" + f" if X_{flag} is 1, and otherwise 0" * (flag is not None)

    def _has_many_values(self, v: int, box: Bools) -> bool:
        ends = (self.space.high - self.space.low)[self.space.grid.cells(v)][box[self.space.grid.cells(v)]]
        return bool(self.space.unit[v] and self.problem.sloped[v] and np.nansum(ends + 1) > MOST_LISTED)

    def _choices(self, v: int, box: Bools) -> Iterator[dict[int, tuple[float, float]]]:
        """Boxes over a variable's inputs, of which one must hold."""
        off = {k: (0.0, 0.0) for piece in self.pieces[v] for k in piece[1:] if k is not None}
        for cells, flag, value in self.pieces[v]:
            if not len(cells := cells[box[cells]]):
                continue
            on, low, high = (
                off | ({} if flag is None else {flag: (1.0, 1.0)}),
                self.space.low[cells[0]],
                self.space.high[cells[-1]],
            )
            if value is None:
                yield on
            elif self.space.unit[v] and not self._has_many_values(v, box):
                yield from (on | {value: (whole, whole)} for whole in np.arange(low, high + 1))
            else:
                yield on | {value: (low, high)}

    @staticmethod
    def _assertions(choices: list[dict[int, tuple[float, float]]]) -> list[str]:
        """Verifiers want bounds on every input, so the hull of the choices comes first."""

        def bounds(ranges: dict[int, tuple[float, float]]) -> list[str]:
            pairs = ((k, zip((">=", "<="), ends, strict=True)) for k, ends in ranges.items())
            return [f"({sign} X_{k} {_decimal(end)})" for k, ends in pairs for sign, end in ends]

        hull = {k: (min(one[k][0] for one in choices), max(one[k][1] for one in choices)) for k in choices[0]}
        either = " ".join(f"(and {' '.join(bounds(one))})" for one in choices)
        return bounds(hull) + [f"(or {either})"] * (len(choices) > 1)

    def graph(self) -> bytes:
        """The network in float64, which keeps the weights as they are."""
        onnx = require("onnx", "onnx")
        make, double = onnx.helper, onnx.TensorProto.DOUBLE
        last = Layer(np.array([total.networks[0][1] for total in self.sums]), np.array([s.constant for s in self.sums]))
        layers = [Layer(np.array(self.columns).T, self.biases), *self.network.layers, last]
        nodes, constants = list[Any](), list[Any]()
        for k, layer in enumerate(layers):
            names = f"weights{k}", f"biases{k}"
            constants += map(onnx.numpy_helper.from_array, layer, names)
            given, made = f"h{k}" if k else "X", "Y" if layer is last else f"z{k + 1}"
            nodes.append(make.make_node("Gemm", [given, *names], [made], transB=1))
            nodes += [] if layer is last else [make.make_node("Relu", [made], [f"h{k + 1}"])]
        ends = (
            [make.make_tensor_value_info(name, double, [1, len(some)])]
            for name, some in (("X", self.columns), ("Y", self.sums))
        )
        graph, opsets = make.make_graph(nodes, "xlogic", *ends, constants), [make.make_opsetid("", OPSET)]
        return bytes(make.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString())


def _decimal(value: float) -> str:
    return np.format_float_positional(value + 0.0, trim="0")
