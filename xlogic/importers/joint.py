"""Trees whose nodes test several columns at once, such as CatBoost's statistics of combined categories.

Such a test passes a set of tuples, which is not a box. Once the cells are known, each test is tabulated, and each tree
is grown again with tests of single variables. The solvers and the checker then see ordinary trees, with the same
leaves' values in the same order.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import NamedTuple, Protocol

import numpy as np

from xlogic.arrays import Array, Floats, Ints, starts_of
from xlogic.errors import ModelError, Unsupported
from xlogic.importers.nodes import Nodes
from xlogic.model.grid import Grid
from xlogic.model.regrowing import AXIS, Tables, regrown
from xlogic.model.trees import LEAF, Trees

MOST_TUPLES = 5_000_000  # Of one joint column. Its values take some hundreds of megabytes to work out.
MOST_ENTRIES = 200_000_000  # Of all tests' tables, at a byte each.
MOST_ADDED_NODES = 2_000_000  # The search needs gigabytes for more, and seldom proves anything in time.


class Part(NamedTuple):
    """One of the estimator's columns as it is or, with `thresholds`, as the side that a node with those sends it to."""

    column: int
    thresholds: tuple[float, ...] = ()
    missing_right: bool = False

    def of(self, values: Floats) -> Floats:
        if not self.thresholds:
            return values
        return np.where(np.isnan(values), self.missing_right, np.searchsorted(self.thresholds, values) % 2.0)


class Joint(Protocol):
    """A column that is a function of several parts."""

    @property
    def parts(self) -> tuple[Part, ...]: ...

    def of(self, values: Sequence[Floats]) -> Array:
        """Its values, given arrays of the parts' values that broadcast together."""


class Alone(NamedTuple):
    """A part as a joint column by itself."""

    parts: tuple[Part]

    def of(self, values: Sequence[Floats]) -> Array:
        return values[0]


@dataclass(frozen=True, eq=False)
class JointNodes(Nodes):
    """Here a node's `column` is a place among `joints`, and the node has exactly one threshold."""

    joints: tuple[Joint, ...]
    advice: str  # How to fit a model that has fewer tuples.

    def column_cuts(self) -> tuple[Ints, Floats]:
        parts = {part for joint in self.joints for part in joint.parts}
        cuts = np.array([(part.column, cut) for part in parts for cut in part.thresholds]).reshape(-1, 2)
        return cuts[:, 0].astype(np.int64), cuts[:, 1]

    def last_column(self) -> int:
        return max((part.column for joint in self.joints for part in joint.parts), default=LEAF)


def too_many_tuples(advice: str) -> ModelError:
    return Unsupported(f"this model's combinations of columns have too many levels to be listed; {advice}")


def trees_of(nodes: JointNodes, sources: Sequence[int], values: Callable[[int], Floats], grid: Grid) -> Trees:
    """`sources` has the variable of each of the estimator's columns, and `values` gives a column in each cell."""
    # As complex numbers, the pairs are sorted far more quickly than as rows.
    pairs, test_of = np.unique(nodes.column[nodes.threshold_nodes] + 1j * nodes.thresholds, return_inverse=True)
    tests = np.full(len(nodes.column), LEAF)
    tests[nodes.threshold_nodes] = test_of
    tables = _tables(nodes, pairs.real.astype(int), pairs.imag, sources, cache(values), grid)
    grown = regrown(tables, tests, nodes.children, nodes.starts, grid.starts, len(tests) + MOST_ADDED_NODES)
    if grown is None:
        raise too_many_tuples(nodes.advice)
    starts, children, variable, toggle_starts, toggles, origin = grown
    return Trees(starts, children, variable, toggle_starts, toggles, nodes.values[origin], nodes.first_score)


class _Axis(NamedTuple):
    """A variable that some parts read. Cells in which all those parts are alike form one group."""

    variable: int
    groups: Ints  # Each cell's group.
    values: dict[Part, Floats]  # Each part's value in each group.
    size: int


def _tables(
    nodes: JointNodes, joints: Ints, cuts: Floats, sources: Sequence[int], values: Callable[[int], Floats], grid: Grid
) -> Tables:
    @cache
    def axis_of(variable: int, parts: tuple[Part, ...]) -> _Axis:
        distinct, groups = np.unique([part.of(values(part.column)) for part in parts], axis=1, return_inverse=True)
        return _Axis(variable, groups.ravel(), dict(zip(parts, distinct, strict=True)), distinct.shape[1])

    def axes_of(joint: Joint) -> list[_Axis]:
        variables = sorted({sources[part.column] for part in joint.parts})
        return [axis_of(v, tuple(part for part in joint.parts if sources[part.column] == v)) for v in variables]

    all_axes = [axes_of(nodes.joints[joint]) for joint in joints.tolist()]
    sizes = [prod(axis.size for axis in axes) for axes in all_axes]
    if max(sizes, default=0) > MOST_TUPLES or sum(sizes) > MOST_ENTRIES:
        raise too_many_tuples(nodes.advice)
    starts, sides = starts_of(sizes), np.empty(sum(sizes), bool)
    for test, (joint, cut, axes) in enumerate(zip(joints.tolist(), cuts, all_axes, strict=True)):
        if not test or joint != joints[test - 1]:  # The tests of one joint column are neighbours.
            column = nodes.joints[joint].of(list(_spread(nodes.joints[joint].parts, axes))).ravel()
        sides[starts[test] : starts[test + 1]] = column > cut
    listed = [axis for axes in all_axes for axis in axes]
    records = np.zeros(len(listed), AXIS)
    records["variable"], records["size"] = [axis.variable for axis in listed], [axis.size for axis in listed]
    records["stride"] = [prod(later.size for later in axes[k + 1 :]) for axes in all_axes for k in range(len(axes))]
    records["groups"] = starts_of([len(axis.groups) for axis in listed])[:-1] - grid.starts[records["variable"]]
    records["slices"] = starts_of(records["size"])[:-1]
    groups = np.concatenate([np.zeros(0, np.int64), *(axis.groups for axis in listed)])
    return Tables(starts, sides, starts_of(list(map(len, all_axes))), records, groups)


def _spread(parts: Sequence[Part], axes: Sequence[_Axis]) -> Iterator[Floats]:
    """Each part's values, along the axis of its variable."""
    for part in parts:
        place = next(place for place, axis in enumerate(axes) if part in axis.values)
        yield axes[place].values[part].reshape([-1 if k == place else 1 for k in range(len(axes))])
