"""What an importer reads from an estimator, in terms of the estimator's own input columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints, owners_of, starts_of
from xlogic.importers.columns import last_where
from xlogic.model.decision import FirstMaximum, Rule
from xlogic.model.grid import LARGEST
from xlogic.model.trees import LEAF


def library_name(thing: object, library: str) -> str | None:
    """The name of an object's class if that library defines it. A user's subclass may compute anything."""
    return type(thing).__name__ if type(thing).__module__.partition(".")[0] == library else None


@dataclass(frozen=True, eq=False)
class Nodes:
    """Trees. A value goes right if it exceeds an odd number of its node's thresholds, so most have just one."""

    starts: Ints
    children: Ints
    column: Ints  # LEAF at a leaf.
    missing_left: Bools
    thresholds: Floats  # On the float64 value, whatever the library casts it to.
    threshold_nodes: Ints
    values: Floats
    first_score: Ints

    @classmethod
    def of(
        cls,
        sizes: Sequence[int] | Ints,
        left: Array,
        right: Array,
        column: Array,
        threshold: Floats,
        missing_left: Array,
        values: Array,
        first_score: Sequence[int] | Ints,
        sets: Mapping[int, Floats] | None = None,
    ) -> "Nodes":
        """From the trees' joined arrays. Children count from their own root, and a leaf's are negative.

        `sets` gives the thresholds of the nodes that have not exactly one.
        """
        starts, sets, is_leaf = starts_of(sizes), sets or {}, left < 0
        children = np.stack([left, right], axis=1) + starts[owners_of(starts)][:, None]
        simple = np.setdiff1d(np.flatnonzero(~is_leaf), list(sets), assume_unique=True).astype(np.int64)
        return cls(
            starts,
            children,
            np.where(is_leaf, LEAF, column).astype(np.int64),
            missing_left.astype(bool),
            np.concatenate([threshold[simple], *sets.values()]),
            np.concatenate([simple, *(np.full(len(some), node) for node, some in sets.items())]),
            np.where(is_leaf[:, None], values.reshape(len(left), -1), 0.0).astype(np.float64),
            np.asarray(first_score, np.int64),
        )


def sending(codes: Any, *, left: bool) -> Floats:
    """The thresholds of a node that sends these whole numbers one way and all others the other."""
    codes = np.asarray(codes, np.float64)
    return np.concatenate([[-np.inf] if left else [], codes - 0.5, codes + 0.5])


@dataclass(frozen=True, eq=False)
class Weights:
    """Linear scores."""

    matrix: Array  # (scores, columns), in the library's precision.
    sizes: Floats | None = (
        None  # If the library reaches each weight by sums: what it would be if none cancelled.
    )
    extra_terms: int = 0  # How many such terms it adds.


Response = Callable[[Array, int], Array]  # From class 1's score, what a method says for the class 0 or 1.


@dataclass(frozen=True, eq=False)
class Reading:
    body: Nodes | Weights
    start: Array  # Each score's constant, in the precision that the library adds in.
    rule: Rule
    labels: Array
    takes_missing: bool = False
    absent: float = 0  # What it reads where a sparse matrix has no entry.
    repeatable: bool = True
    prepare: Callable[[list[Any]], list[Any]] = lambda columns: columns  # Steps inside the estimator itself.
    responses: Mapping[str, Response] = field(default_factory=dict)  # Of a binary model, by method name.

    def deciding_by(self, says_one: Callable[[Array], Array]) -> "Reading":
        """For a binary model whose terms feed score 1: make score 0 the last value that still gives class 0."""

        def says_zero(scores: Floats) -> Array:
            with np.errstate(all="ignore"):
                return ~says_one(scores.ravel().astype(self.start.dtype)).reshape(scores.shape)

        ends = np.array([-1e30, 1e30])
        at_ends = says_zero(ends)
        cut = (
            last_where(says_zero, ends[:1], ends[1:])[0]
            if at_ends[0] != at_ends[1]
            else ends[int(at_ends[0])]
        )
        start = np.array([min(cut, LARGEST), self.start[1]], self.start.dtype)
        start[0] = (
            np.nextafter(start[0], start.dtype.type(-np.inf)) if not says_zero(start[:1])[0] else start[0]
        )
        return replace(self, start=start, rule=FirstMaximum(2, margin=self.rule.margin))
