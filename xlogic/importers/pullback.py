"""An estimator's spec, pulled back through its preprocessing onto cells of the raw features."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from xlogic.arrays import Array, Floats, Ints, ranges, starts_of
from xlogic.errors import DataError
from xlogic.importers.columns import STEP_ROUNDINGS, Column, Columns, flat
from xlogic.importers.joint import JointNodes, trees_of
from xlogic.importers.layers import Layers
from xlogic.importers.mixes import AffineMix, unmixed
from xlogic.importers.nodes import Nodes, require_sound
from xlogic.importers.piecewise_linear import knots, piecewise_linear
from xlogic.importers.spec import Members, ModelSpec, Weights
from xlogic.importers.tree_terms import TreesAndWeights
from xlogic.model.classifier import Classifier, Linear, quantum_of
from xlogic.model.features import Feature
from xlogic.model.grid import LARGEST, Grid
from xlogic.model.trees import LEAF, Trees

SINGLE, DOUBLE = float(np.finfo(np.float32).eps), float(np.finfo(np.float64).eps)


def pull_back(spec: ModelSpec, columns: Columns, guards: list[Column], features: Sequence[Feature]) -> Classifier:
    """`guards` are columns that the estimator never sees, but whose steps can reject a value."""
    if isinstance(spec.body, Layers):
        first = replace(spec, body=spec.body.first, start=spec.body.stages[0].biases)
        return spec.body.completed(pull_back(first, columns, guards, features), spec)
    if isinstance(spec.body, Weights):
        require_sound(spec.body.matrix.shape[1] == len(columns), "its weights and its columns differ in number")
        return _linear(spec, spec.body, columns, guards, features)
    assert not isinstance(spec.body, Members)  # Those are pulled back one by one.
    cells, trees = _on_cells(spec, spec.body, columns, guards, features)
    return Classifier(cells.grid, cells.accepted, spec.start, trees, None, spec.rule, spec.repeatable)


def _on_cells(
    spec: ModelSpec,
    nodes: Nodes | JointNodes,
    columns: Sequence[Column],
    guards: list[Column],
    features: Sequence[Feature],
) -> tuple["_Cells", Trees]:
    require_sound(nodes.last_column() < len(columns), "a node tests a column that does not exist")
    tested, thresholds = nodes.column_cuts()
    chosen = list(_by_column(tested, thresholds, len(columns)))
    cells = _Cells(spec, features, columns, [thresholds[some] for some in chosen], guards)
    if isinstance(nodes, JointNodes):
        sources = [column.source for column in columns]
        return cells, trees_of(nodes, sources, lambda j: cells.accepted_values(columns[j]), cells.grid)
    return cells, _trees(nodes, [(thresholds[some], nodes.threshold_nodes[some]) for some in chosen], columns, cells)


class _Cells:
    """The grid that the columns need, and each column's value in each cell of its source."""

    def __init__(
        self,
        spec: ModelSpec,
        features: Sequence[Feature],
        columns: Sequence[Column],
        thresholds: Sequence[Floats],
        guards: Sequence[Column],
    ) -> None:
        cuts = [[np.arange(len(feature.levels or ()) - 1.0)] for feature in features]
        for column, some in zip((*columns, *guards), chain(thresholds, repeat(np.zeros(0))), strict=False):
            if features[column.source].levels is None:
                cuts[column.source].append(column.cuts(some))
        for column in columns if isinstance(spec.body, Weights) else ():
            if column.slope is None and features[column.source].levels is None:
                cuts[column.source].append(knots(column, features[column.source].span))
        self.grid = grid = Grid.cut_at([np.concatenate(some) for some in cuts])
        # The value nearest to zero is the one that is least likely to overflow a step.
        inside = np.clip(0.0, grid.bottoms, grid.tops)
        self.samples = [
            inside[grid.cells(v)]
            if feature.levels is None
            else np.array([*(feature.levels or [np.nan]), np.nan], object)
            for v, feature in enumerate(features)
        ]
        self.accepted = np.ones(len(grid.tops), bool)
        self.features = features
        for column in guards:
            self.accepted[grid.cells(column.source)] &= ~np.isinf(self.values(column))
        for column in columns:
            values = self.values(column)
            fits = np.isfinite(values) if spec.takes_infinite else abs(values) < LARGEST
            self.accepted[grid.cells(column.source)] &= fits | (np.isnan(values) & spec.takes_missing)

    def values(self, column: Column) -> Floats:
        try:
            return column.numbers(self.samples[column.source])
        except (TypeError, ValueError) as error:
            name = self.features[column.source].name
            raise DataError(
                f"the model needs numbers in the column {name!r}, but it holds text ({error}); "
                "convert it as in training"
            ) from None

    def accepted_values(self, column: Column) -> Floats:
        """The same, but a rejected cell copies an accepted one, so that no split is spent on telling it apart."""
        values, accepted = self.values(column), np.flatnonzero(self.accepted[self.grid.cells(column.source)])
        if not len(accepted):
            return values
        return values[accepted[np.searchsorted(accepted, np.arange(len(values)), "right") - 1]]


def _by_column(column: Ints, thresholds: Floats, count: int) -> Iterator[Ints]:
    """For each column, the places of its thresholds, in ascending order of those."""
    for chosen in np.split(np.argsort(column), starts_of(np.bincount(column, minlength=count))[1:-1]):
        yield chosen[np.argsort(thresholds[chosen])]


def _trees(nodes: Nodes, tests: list[tuple[Floats, Ints]], columns: Sequence[Column], cells: _Cells) -> Trees:
    size = len(cells.grid.tops)
    keys = [np.zeros(0, np.int64)]
    for column, (thresholds, owners) in zip(columns, tests, strict=True):
        if len(owners):
            missing_right = np.unique(owners[~nodes.missing_left[owners]])
            node, cell = _toggles(cells.values(column), thresholds, owners, missing_right)
            keys.append(node * size + cells.grid.starts[column.source] + cell)
    distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
    node, toggles = np.divmod(distinct[counts % 2 == 1], size)
    sources = np.array([*(column.source for column in columns), LEAF])
    toggle_starts = starts_of(np.bincount(node, minlength=len(nodes.column)))
    return Trees(
        nodes.starts, nodes.children, sources[nodes.column], toggle_starts, toggles, nodes.values, nodes.first_score
    )


def _toggles(values: Floats, thresholds: Floats, owners: Ints, missing_right: Ints) -> tuple[Ints, Ints]:
    """The nodes and cells at which a side changes, going up the cells. Two changes at one place cancel."""
    is_missing = np.isnan(values)
    passed = np.where(is_missing, 0, np.searchsorted(thresholds, np.maximum(values, -LARGEST)))
    before = np.append(0, passed[:-1])
    firsts, ends = np.minimum(before, passed), np.maximum(before, passed)
    gaps = np.flatnonzero(np.diff(is_missing, prepend=False))
    return (
        np.append(owners[ranges(firsts, ends)], np.repeat(missing_right, len(gaps))),
        np.append(np.repeat(np.arange(len(values)), ends - firsts), np.tile(gaps, len(missing_right))),
    )


def _linear(
    spec: ModelSpec, body: Weights, given: Columns, guards: list[Column], features: Sequence[Feature]
) -> Classifier:
    columns, mix, constants, mix_sizes = unmixed(given)
    matrix = body.matrix.astype(np.float64)
    weights = matrix @ mix
    if isinstance(body, TreesAndWeights):
        cells, trees = _on_cells(spec, body.weighted_trees(), columns, guards, features)
    else:
        cells, trees = _Cells(spec, features, columns, [], guards), Trees.none()
    units, unit_error = _units_of_rounding(body, given, columns, cells)
    errors = _rounding(body, units, len(given) + len(columns)) @ mix_sizes
    offsets, slopes = np.zeros((2, len(cells.accepted), len(matrix)))
    offset_errors, slope_errors = np.zeros((2, len(cells.accepted)))
    constants_added = spec.start[matrix.any(axis=1)]
    quantum = min(quantum_of(matrix).min(), quantum_of(constants_added).min(initial=1))
    if body.sizes is not None or spec.rule.margin or any(isinstance(column, AffineMix) for column in given):
        quantum = 0.0
    for column, weight, error in zip(columns, weights.T, errors[:-1], strict=True):
        if error:
            place, feature = cells.grid.cells(column.source), features[column.source]
            offset, slope, gap = _line_in_each_cell(column, feature, cells)
            offsets[place] += np.outer(offset, weight)
            slopes[place] += np.outer(slope, weight)
            offset_errors[place] += error * abs(offset) + gap * body.gain(weight)
            # A witness is itself rounded if its column holds float32.
            slope_errors[place] += (error + feature.single * SINGLE * body.gain(weight)) * abs(slope)
            # Only whole numbers that no step has scaled are sure to multiply without rounding.
            if (offset != np.round(offset)).any() or ((slope.any() or gap.any()) and not column.raw):
                quantum = 0.0
    start = spec.start.astype(np.float64) + matrix @ constants
    margin = spec.rule.margin + 2 * float(errors[-1] + unit_error * body.constant_gain(constants_added))
    linear = Linear(offsets, slopes, offset_errors, slope_errors, float(quantum))
    rule = replace(spec.rule, margin=margin)
    return Classifier(cells.grid, cells.accepted, start, trees, linear, rule, repeatable=False)


def _units_of_rounding(
    body: Weights, given: Columns, parts: Sequence[Column], cells: _Cells
) -> tuple[Floats | float, float]:
    """The share of its size by which rounding can move each given column's term, and the same for a constant.

    In float32 the worst case is wide enough to matter, so a term pays only for the roundings that it goes through.
    """
    adds_in_single, extra = body.matrix.dtype == np.float32, body.extra_terms * DOUBLE / 2
    terms = body.terms(len(given) + len(parts))
    if not (adds_in_single or any(column.coarse for column in (*given, *parts))):
        return terms * DOUBLE / 2, terms * DOUBLE / 2 + extra
    if isinstance(body, TreesAndWeights) or any(isinstance(column, AffineMix) for column in given):
        return terms * SINGLE / 2, terms * SINGLE / 2 + extra
    steps = np.array([column.rounded * (adds_in_single or column.coarse) for column in given])
    if not adds_in_single:
        return steps * SINGLE / 2 + terms * DOUBLE / 2, terms * DOUBLE / 2 + extra
    terms = body.terms(_most_nonzero(given, cells))
    return (terms - STEP_ROUNDINGS + steps) * SINGLE / 2, terms * SINGLE / 2 + extra


def _most_nonzero(columns: Sequence[Column], cells: _Cells) -> int:
    """The most columns that are not 0 in any row. Adding a 0 rounds nothing, and most dummies are 0."""
    counts = np.zeros(len(cells.accepted), np.int64)
    for column in columns:
        is_stepped = column.slope is flat or cells.features[column.source].levels is not None
        counts[cells.grid.cells(column.source)] += cells.values(column) != 0 if is_stepped else True
    return int(np.maximum.reduceat(counts * cells.accepted, cells.grid.starts[:-1]).sum())


def _rounding(body: Weights, units: Floats | float, involved: int) -> Floats:
    """How far rounding can move a score for a unit of each given column."""
    errors = units * body.gain(body.matrix).astype(np.float64)
    if body.sizes is not None:
        errors += (body.terms(involved) + body.extra_terms) * DOUBLE / 2 * body.sizes.max(axis=0)
    return errors


def _line_in_each_cell(column: Column, feature: Feature, cells: _Cells) -> Array:
    """The column's offset and slope, and how far from that line it may lie."""
    place = cells.grid.cells(column.source)
    values, zeros = cells.values(column), np.zeros(place.stop - place.start)
    if feature.levels is not None:
        line = values, zeros, zeros
    elif column.slope is None:
        line = piecewise_linear(column, cells.grid.bottoms[place], cells.grid.tops[place])
    else:
        samples = cells.samples[column.source]
        slope = np.where(np.isnan(samples), 0.0, column.slope(samples))
        line = np.where(cells.accepted[place], values, 0.0) - slope * np.nan_to_num(samples), slope, zeros
    return np.where(cells.accepted[place], line, 0.0)
