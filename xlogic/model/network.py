"""A ReLU network as a classifier. Its linear terms feed the first hidden layer, and not the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from xlogic.arrays import Floats, Ints
from xlogic.model.classifier import Classifier


class Layer(NamedTuple):
    """The pre-activations of some units are `weights @ inputs + biases`."""

    weights: Floats
    biases: Floats


def activations(first: Floats, layers: Sequence[Layer]) -> Floats:
    """The outputs of the last hidden layer, from the pre-activations of the first. Units lie along the last axis."""
    outputs = np.maximum(first, 0.0)
    for weights, biases in layers:
        outputs = np.maximum(outputs @ weights.T + biases, 0.0)
    return outputs


@dataclass(frozen=True, eq=False)
class Network(Classifier):
    """score = start + output @ the last hidden layer.

    `linear` has a column for each unit of the first hidden layer. Its errors are already those of a score.
    """

    biases: Floats  # Those of the first hidden layer.
    layers: tuple[Layer, ...]  # The hidden layers after it.
    output: Floats  # (scores, units)

    def scores(self, rows: Floats, cells: Ints) -> tuple[Floats, Floats]:
        values = np.nan_to_num(rows)
        return self.onward(self.terms(cells, values)), self.margin + self.errors(cells, values)

    def terms(self, cells: Ints, values: Floats) -> Floats:
        """What some features of each row add to each unit of the first layer."""
        assert self.linear is not None
        places, shape = (cells.ravel(), np.arange(len(cells) + 1) * cells.shape[1]), (len(cells), len(self.accepted))
        present, valued = (csr_array((entries, *places), shape) for entries in (np.ones(cells.size), values.ravel()))
        return present @ self.linear.offsets + valued @ self.linear.slopes

    def onward(self, terms: Floats) -> Floats:
        """The scores, given what all the features add to the first layer."""
        return activations(terms + self.biases, self.layers) @ self.output.T + self.start

    def errors(self, cells: Ints, values: Floats) -> Floats:
        """How far the rounding of each row's terms can move the difference of two scores."""
        assert self.linear is not None
        return 2 * self.linear.errors(cells, values).sum(axis=1)
