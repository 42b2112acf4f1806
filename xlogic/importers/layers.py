"""A feed-forward network as an importer reads it: affine stages, each of which may be followed by a ReLU.

Rounding is bounded by the *absolute network*, which has the absolute value of every weight and bias and no ReLU. No
value in the network is larger than there, and no error grows faster. A stage that adds n terms errs by less than n
half-epsilons of its absolute value. So a score errs by less than its absolute value times the total of those counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from xlogic.arrays import Array, Floats
from xlogic.errors import Unsupported
from xlogic.importers.nodes import require_sound
from xlogic.importers.spec import ModelSpec, Weights
from xlogic.model.classifier import Classifier
from xlogic.model.network import Layer, Network

MOST_UNITS = 2_000  # The solver's tables grow with the square of this, and no network near it could be solved.
SPARE_TERMS = 6  # For a stage's products, its bias, and the square root and division of a batch normalisation.


class Stage(NamedTuple):
    """`matrix @ inputs + biases`, in the library's precision."""

    matrix: Array
    biases: Array
    relu: bool = False


@dataclass(frozen=True, eq=False)
class Layers(Weights):
    """`matrix` is the last stage, which gives the scores, and `stages` are those before it."""

    stages: tuple[Stage, ...] = field(kw_only=True)

    @classmethod
    def of(cls, stages: Sequence[Stage], last: Array) -> "Layers":
        for (matrix, biases, _), following in zip(stages, [*(one.matrix for one in stages[1:]), last], strict=True):
            require_sound(len(matrix) == len(biases) == following.shape[1], "its layers do not fit together")
            require_sound(np.isfinite(matrix).all() and np.isfinite(biases).all(), "a weight is not a finite number")
        require_few_units(sum(len(stage.biases) for stage in stages if stage.relu))
        return cls(last, stages=tuple(stages))

    def silenced(self) -> Weights:
        return replace(self, matrix=0 * self.matrix)

    @property
    def first(self) -> "FirstStage":
        """The stage that reads the columns, with what the rest of the network makes of its rounding."""
        reach, constants = abs(self.matrix).astype(np.float64), np.zeros(len(self.matrix))
        for stage in self.stages[:0:-1]:
            reach, constants = reach @ abs(stage.matrix), constants + reach @ abs(stage.biases)
        matrices = [*(stage.matrix for stage in self.stages[1:]), self.matrix]
        terms = sum(int(np.count_nonzero(matrix, axis=1).max()) + SPARE_TERMS for matrix in matrices)
        first = self.stages[0]
        constants = constants + reach @ abs(first.biases)
        return FirstStage(first.matrix, reach=reach, constant=float(constants.max()), later_terms=terms)

    def completed(self, first: Classifier, spec: ModelSpec) -> Classifier:
        """The whole model, given its first stage as a linear one. Stages with no ReLU between them are merged."""
        assert first.linear is not None
        merged = [Layer(np.eye(len(first.start)), first.start)]
        for before, (matrix, biases, _) in zip(self.stages, [*self.stages[1:], Stage(self.matrix, spec.start)]):  # noqa: B905
            layer = Layer(matrix.astype(np.float64), biases.astype(np.float64))
            merged.append(layer if before.relu else _composed(merged.pop(), layer))
        (entry, biases), *later = merged
        offsets, slopes = (table @ entry.T for table in (first.linear.offsets, first.linear.slopes))
        whole = replace(first, linear=replace(first.linear, offsets=offsets, slopes=slopes, quantum=0.0), start=biases)
        if not later:
            return whole
        output, start = later.pop()
        return Network(
            first.grid,
            first.accepted,
            start,
            first.trees,
            whole.linear,
            first.rule,
            False,
            biases,
            tuple(later),
            output,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class FirstStage(Weights):
    """The first stage of a network as linear scores, whose errors are measured at the network's own scores."""

    reach: Floats  # The absolute network from this stage's outputs to the scores.
    constant: float  # The largest score of the absolute network where every column is 0.
    later_terms: int

    def gain(self, weights: Array) -> Array:
        return (self.reach @ abs(weights)).max(axis=0)

    def constant_gain(self, start: Array) -> float:
        return self.constant

    def terms(self, columns: int) -> int:
        """In float64, xlogic's own evaluation errs as much as the library's."""
        return (super().terms(columns) + self.later_terms) * (1 if self.matrix.dtype == np.float32 else 2)


def require_few_units(count: int) -> None:
    if count > MOST_UNITS:
        raise Unsupported(f"a network is supported up to {MOST_UNITS:,} hidden units, and this one has {count:,}")


def _composed(inner: Layer, outer: Layer) -> Layer:
    return Layer(outer.weights @ inner.weights, outer.weights @ inner.biases + outer.biases)
