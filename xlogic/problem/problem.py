"""The one question that the solvers answer.

A problem asks for a point x of a box such that, for some *disjunct* D,

    S(x) >= 0 for every sum S in D, where
    S(x) = constant + sum over trees t of weight(leaf of t at x)
                    + sum over variables v of (offset(cell of x_v) + slope(cell of x_v) * x_v),

and such that x obeys the constraints. That is a disjunction of pseudo-Boolean constraints over the leaves, with
linear terms. Such a point is a *witness*. A sum may also add rising curves of other sums, its *arguments*, as an
average of probabilities does. Or it may add the last hidden layer of a ReLU network, whose first layer is made of sums.

A *defined* variable is bound to the value that its formula gives, in floats, from other variables.

Sums are taken over the real numbers, and the library's own are rounded, so each has a margin. Above the margin a sum
surely holds, below minus the margin it surely fails, and in between `judge` replays the library's arithmetic.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from xlogic.arrays import Array, Bools, Floats, Ints, ranges, starts_of
from xlogic.model.classifier import FINEST_QUANTUM
from xlogic.model.curves import RisingCurve
from xlogic.model.grid import Grid
from xlogic.model.leaves import CellSets, Leaves
from xlogic.model.network import Layer, activations
from xlogic.model.space import Space

if TYPE_CHECKING:  # The kernels would be compiled again after each edit to a file that this one imports.
    from xlogic.model.definitions import Definitions


@dataclass(frozen=True, eq=False)
class Sum:
    """One inequality S(x) >= 0. Most say that one class's score is at least another's."""

    constant: float
    trees: Ints
    weights: Floats  # One for each leaf of those trees.
    margin: float  # The most by which the library's rounding can change the sum.
    strict: bool = False  # Whether it fails at exactly 0, where the library's arithmetic is exact.
    offsets: Floats | None = None  # In each cell, the sum gains `offset + slope * value`.
    slopes: Floats | None = None
    strictness_epsilon: float = 0.0  # It is positive only in a difference cut; see `self_composition`.
    curves: tuple[tuple["Sum", RisingCurve], ...] = ()  # Each with its argument, which has no curves itself.
    # For a sum of one member of an ensemble, at a witness: a value that the library's own arithmetic leaves no doubt
    # of. That is an argument's very value, or else 1 or -1 as the sum holds or fails.
    replay: Callable[[Floats], float] | None = None
    of_domain: bool = False  # Whether it keeps a point in the plausible region, and so says nothing of its class.
    networks: tuple[
        tuple["HiddenLayers", Floats], ...
    ] = ()  # Each with a weight for every unit of its last hidden layer.

    @property
    def arguments(self) -> list["Sum"]:
        """The sums that its curves and its networks read."""
        return [*(one for one, _ in self.curves), *(one for network, _ in self.networks for one in network.inputs)]

    @property
    def implied(self) -> bool:
        """Whether it follows from the other sums of its disjunct, and is there only to help refute them."""
        return self.strictness_epsilon > 0

    def scale(self, leaves: Leaves) -> float:
        """The most that the weights can add up to."""
        largest = np.zeros(leaves.tree_count)
        np.maximum.at(largest, leaves.owners[leaves.of_trees(self.trees)], abs(self.weights))
        return float(largest.sum()) or 1.0

    def cell_upper_bounds(self, space: Space) -> Floats:
        """The most that each open cell can add."""
        assert self.offsets is not None and self.slopes is not None
        ends = np.where(space.open & ~space.grid.missing, [space.low, space.high], 0.0)
        return self.offsets + (self.slopes * ends).max(axis=0)


@dataclass(frozen=True, eq=False)
class HiddenLayers:
    """A network's hidden units at one point. Sums that share this object share those units."""

    inputs: tuple[Sum, ...]  # The first layer's pre-activations, which have linear terms and nothing else.
    layers: tuple[Layer, ...]

    def with_inputs(self, change: Callable[[Sum], Sum]) -> "HiddenLayers":
        return HiddenLayers(tuple(map(change, self.inputs)), self.layers)

    @cached_property
    def tables(self) -> tuple[Floats, Floats, Floats]:
        """The inputs' constants, and their offsets and slopes with a row for each cell."""
        constants, offsets, slopes = zip(*((one.constant, one.offsets, one.slopes) for one in self.inputs), strict=True)
        return np.array(constants), np.array(offsets).T, np.array(slopes).T

    def terms(self, cells: Ints, values: Floats) -> Floats:
        """What a value in each of some cells adds to each input."""
        _, offsets, slopes = self.tables
        return offsets[cells] + slopes[cells] * np.nan_to_num(values)[:, None]

    def outputs(self, cells: Ints, values: Floats, changes: Floats | float = 0.0) -> Floats:
        """The last hidden layer at a point, after each of some changes to the inputs."""
        return activations(self.tables[0] + self.terms(cells, values).sum(axis=0) + changes, self.layers)

    def highest(self, weights: Floats, space: Space, box: Bools) -> float:
        """A bound on the weighted outputs in a box, by interval arithmetic."""
        cells, starts = np.arange(len(box)), space.grid.starts[:-1]
        ends = np.array([self.terms(cells, np.where(box, end, 0.0)) for end in (space.low, space.high)])
        low = self.tables[0] + np.minimum.reduceat(np.where(box[:, None], ends.min(axis=0), np.inf), starts).sum(axis=0)
        high = self.tables[0] + np.maximum.reduceat(np.where(box[:, None], ends.max(axis=0), -np.inf), starts).sum(
            axis=0
        )
        for matrix, biases in *self.layers, Layer(weights[None], np.zeros(1)):
            ends = np.maximum([low, high], 0.0)
            low, high = biases + ends @ np.maximum(matrix, 0.0).T + ends[::-1] @ np.minimum(matrix, 0.0).T
        return float(high[0] + OWN_ROUNDING * max(abs(low[0]), abs(high[0])))

    def influence(self, weights: Floats, values: Floats, space: Space) -> Floats:
        """How far each variable alone can raise the weighted outputs, by going to an end of some cell."""
        cells, owners, every = space.locate(values), space.grid.owners, np.arange(len(space.open))
        ends, own = np.where(space.open, [space.low, space.high], 0.0), self.terms(cells, values)[owners]
        reached = [self.outputs(cells, values, self.terms(every, end) - own) @ weights for end in ends]
        best = np.maximum.reduceat(np.where(space.open, np.maximum(*reached), -np.inf), space.grid.starts[:-1])
        return best - self.outputs(cells, values) @ weights


ALWAYS = Sum(1.0, np.zeros(0, np.int64), np.zeros(0), 0.0)  # Stands in for a disjunct that has no sum.
OWN_ROUNDING = 1e-10  # As a share of a sum's scale, this is many times what a solver's float64 arithmetic can lose.


def floor_of(total: Sum, quantum: float) -> float:
    """The total of weights below which a sum surely fails.

    In general that is -constant - margin. If all the weights are multiples of a `quantum`, the library adds them
    without rounding, so the floor lies half a quantum below the least multiple that satisfies the sum.
    """
    if quantum and not total.implied:
        needed = np.floor(-total.constant / quantum) + 1 if total.strict else np.ceil(-total.constant / quantum)
        return (needed - 0.5) * quantum
    return -total.constant - total.margin


@dataclass(frozen=True)
class Comparison:
    """A linear inequality: while `indicator` is on and no operand is missing, constant + sum(factor * value) >= 0."""

    indicator: int
    terms: tuple[tuple[int, Fraction], ...]
    constant: Fraction
    strict: bool
    epsilons: tuple[float, ...]  # How much rounding each term's value may carry, unless it is a whole number.
    max_rounding_error: float = np.inf  # Sides that differ by more than this never count as equal.
    # Comparisons of the same sum share a form, and so share one rounding error. It is None if nothing is rounded.
    form: Hashable = None

    def value(self, values: Floats) -> float:
        return float(self.constant) + sum(float(factor) * values[v] for v, factor in self.terms)

    def shortfall(self, values: Floats) -> Fraction:
        """How far below 0 it is, in exact arithmetic."""
        return Fraction(0) if np.isnan(self.value(values)) else max(Fraction(0), -self._exact(values))

    def holds(self, values: Floats) -> bool:
        """Sides that differ only by the rounding of decimals count as equal."""
        if np.isnan(self.value(values)):
            return True
        terms = zip(self.terms, self.epsilons, strict=True)
        noise = float(sum(epsilon * abs(float(factor) * values[v]) for (v, factor), epsilon in terms if values[v] % 1))
        noise = min(noise, self.max_rounding_error)
        return self._exact(values) > noise if self.strict else self._exact(values) >= -noise

    def forgiving(self, values: Floats) -> "Comparison":
        """The comparison, loosened so that a point that meets it in decimals, as 0.1 + 0.2 == 0.3 does, meets it
        exactly.
        """
        return replace(self, constant=self.constant + self.shortfall(values)) if self.holds(values) else self

    def _exact(self, values: Floats) -> Fraction:
        return self.constant + sum(factor * Fraction(values[v]) for v, factor in self.terms)


@dataclass(frozen=True, eq=False)
class Problem:
    """A question of the form that this module describes. Build one with a `ProblemBuilder`."""

    space: Space
    leaves: Leaves
    quanta: Floats  # For each leaf: a unit of its weights if the library adds it without rounding, else 0.
    disjuncts: tuple[tuple[Sum, ...], ...]
    constraints: Leaves  # Trees without weights whose leaves leave gaps. A point must reach a leaf of each.
    comparisons: tuple[Comparison, ...]
    judge: Callable[[Floats], bool | None]  # Whether a point has the wanted class; None if that is unknowable.
    instance: Floats | None = None  # The row in question, if some variable is continuous.
    definitions: "Definitions | None" = None
    # Tables that a solver has worked out from the problem. They never change, and last as long as it does.
    derived: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    @property
    def sums(self) -> list[Sum]:
        """The sums of all disjuncts, and then their arguments."""
        own = dict.fromkeys(total for disjunct in self.disjuncts for total in disjunct)
        return [*own, *dict.fromkeys(argument for total in own for argument in total.arguments)]

    @cached_property
    def networks(self) -> list[HiddenLayers]:
        return list(dict.fromkeys(network for sums in self.disjuncts for one in sums for network, _ in one.networks))

    @cached_property
    def curved(self) -> bool:
        return any(total.curves for total in self.sums)

    @cached_property
    def sloped(self) -> Bools:
        """The variables that some sum reads by value."""
        cells = [total.slopes != 0 for total in self.sums if total.slopes is not None]
        return self.space.grid.holding(np.any([np.zeros(len(self.space.open), bool), *cells], axis=0))

    @cached_property
    def tied(self) -> Bools:
        """The defined variables, and those that their formulas read."""
        return np.isin(np.arange(len(self.space)), self.definitions.tied if self.definitions else [])

    @cached_property
    def continuous(self) -> Bools:
        """The variables whose value matters even within a cell."""
        continuous = self.sloped | self.tied
        continuous[[variable for comparison in self.comparisons for variable, _ in comparison.terms]] = True
        return continuous

    @cached_property
    def reads(self) -> Bools:
        """The variables that any tree or table, other than the domain's, tells cells of apart."""
        grid, tables = (self.space.grid, [total.offsets != 0 for total in self.sums if total.offsets is not None])
        is_read = np.zeros(len(grid.tops), bool) | np.any(tables, axis=0)
        is_own = np.ones(self.leaves.tree_count, bool)
        is_own[[tree for total in self.sums if total.of_domain for tree in total.trees]] = False
        is_read[self.leaves.only(is_own[self.leaves.owners]).runs[:, 0]] = True
        reads = self.sloped | grid.holding(is_read)
        return self.definitions.ancestors(reads) if self.definitions else reads

    def influence(self, values: Floats) -> Floats:
        """Roughly how far each variable can raise the sums from a point."""
        space, leaves, influence = self.space, self.leaves, np.zeros(len(self.space))
        sizes = np.zeros(len(leaves))
        inputs = {one for network in self.networks for one in network.inputs}
        for total in (total for total in self.sums if not total.of_domain and total not in inputs):
            influence += sum(network.influence(weights, values, space) for network, weights in total.networks)
            members = leaves.of_trees(total.trees)
            tree, tests = leaves.owners[members], np.diff(leaves.run_starts)[members]
            means = np.bincount(tree, total.weights)[tree] / np.bincount(tree)[tree]
            sizes[members] += abs(total.weights - means) * 0.5**tests
            if total.offsets is not None and total.slopes is not None:
                cells = space.locate(values)
                best = np.maximum.reduceat(
                    np.where(space.open, total.cell_upper_bounds(space), -np.inf), space.grid.starts[:-1]
                )
                influence += best - total.offsets[cells] - total.slopes[cells] * np.nan_to_num(values)
        influence += leaves.by_variable(sizes, space.grid)
        for definition in reversed(self.definitions or ()):
            influence[list(definition.operands.values())] += influence[definition.variable]
        return influence

    def value_of(self, total: Sum, values: Floats) -> float:
        cells = self.space.locate(values)
        reached = self.leaves.meeting(self.space.fixing(cells), self.space.grid)
        value = total.constant + total.weights[reached[self.leaves.of_trees(total.trees)]].sum()
        value += 0.0 if total.offsets is None else total.offsets[cells].sum()
        value += sum(curve.bounds(np.array(self.value_of(one, values)))[0] for one, curve in total.curves)
        value += sum(network.outputs(cells, values) @ weights for network, weights in total.networks)
        return float(value + (0.0 if total.slopes is None else total.slopes[cells] @ np.nan_to_num(values)))

    def broken_constraints(self, values: Floats) -> Ints:
        if not self.constraints.tree_count:
            return np.zeros(0, np.int64)
        return self.constraints.missed(self.space.locate(values), self.space.grid)

    def verdict(self, values: Floats) -> bool | None:
        """Whether a point is a witness."""
        if self.definitions and not self.definitions.hold(values, self.space):
            return False
        if len(self.broken_constraints(values)) or any(
            values[c.indicator] and not c.holds(values) for c in self.comparisons
        ):
            return False
        return self.judge(values)

    def mended(self, values: Floats) -> Floats:
        """The point moved within its cells, so as to meet each comparison as nearly as it can."""
        cells = self.space.locate(values)
        for comparison in (one for one in self.comparisons if values[one.indicator]):
            for v, factor in comparison.terms:
                move = float(comparison.shortfall(values) / factor) * (np.arange(len(values)) == v)
                values = self.space.nearest(cells, self.space.snapped(values + move))
        return values

    def surroundings(self, values: Floats) -> tuple[Ints, Ints]:
        """For each variable, the first and the end of a run of cells round a point in which no sum changes."""
        cells, leaves = self.space.locate(values), self.with_offsets_as_trees().leaves
        return self._between(cells, self._runs_at(cells, leaves.only(leaves.meeting(*self._at(cells)))))

    def stretches(self, cells: Ints, reached: Leaves, *tables: Array) -> tuple[Ints, Ints]:
        """The same for runs in which no leaf, no line of a linear term and no entry of these tables changes."""
        changes = np.any([self._line_changes, *(np.diff(table) != 0 for table in tables)], axis=0)
        constraints = self.constraints.only(self.constraints.meeting(*self._at(cells)))
        edges = np.flatnonzero(changes) + 1, self._runs_at(cells, reached), self._runs_at(cells, constraints)
        return self._between(cells, np.concatenate(edges))

    @cached_property
    def _line_changes(self) -> Bools:
        tables = [t for total in self.sums for t in (total.offsets, total.slopes) if t is not None]
        return np.any([np.diff(table) != 0 for table in (self.space.grid.missing, *tables)], axis=0)

    def _at(self, cells: Ints) -> tuple[Bools, Grid]:
        return self.space.fixing(cells), self.space.grid

    def _runs_at(self, cells: Ints, leaves: Leaves) -> Ints:
        """The firsts and the ends of the runs that hold these cells."""
        own = cells[self.space.grid.owners[leaves.runs[:, 0]]]
        return leaves.runs[(leaves.runs[:, 0] <= own) & (own < leaves.runs[:, 1])].ravel()

    def _between(self, cells: Ints, edges: Ints) -> tuple[Ints, Ints]:
        edges = np.union1d(edges, self.space.grid.starts)
        after = np.searchsorted(edges, cells, side="right")
        return edges[after - 1], edges[after]

    def relaxed(self) -> "Problem":
        """A problem of cells alone, in which each is credited with the best that any of its values can do."""
        assert not self.networks  # A higher input may give a lower output.

        def at_its_best(total: Sum) -> Sum:
            return (
                total
                if total.slopes is None
                else replace(total, offsets=total.cell_upper_bounds(self.space), slopes=None)
            )

        return replace(self.with_sums(at_its_best), comparisons=(), definitions=None)

    def without_quanta(self) -> "Problem":
        """The same problem for a solver that ignores quanta, and would otherwise meet every exact tie in turn.

        A strict sum is lowered by a little more than its margin, and each leaf that may be rounded gives it back.
        """

        def lowered(total: Sum) -> Sum:
            rounded = self.quanta[self.leaves.of_trees(total.trees)] == 0
            if not total.strict or total.offsets is not None or rounded.all() or total.constant % FINEST_QUANTUM:
                return total
            step = FINEST_QUANTUM / 16 * bool(total.margin)
            return replace(total, constant=total.constant - step, weights=total.weights + step * rounded)

        return replace(self.with_sums(lowered), quanta=np.zeros(len(self.quanta)))

    def with_offsets_as_trees(self) -> "Problem":
        """The same problem with each variable's offsets written as a tree that has a leaf for each cell."""
        tables = [total.offsets for total in self.sums if total.offsets is not None]
        if not tables:
            return self
        grid = self.space.grid
        variables = np.unique(grid.owners[np.any(tables, axis=0)])
        cells = ranges(grid.starts[variables], grid.starts[variables + 1])
        cells = cells[self.space.open[cells]]
        sizes = np.bincount(grid.owners[cells], minlength=len(grid))[variables]
        added = Leaves(starts_of(sizes), np.arange(len(cells) + 1), np.stack([cells, cells + 1], axis=1))
        trees = self.leaves.tree_count + np.arange(len(variables))

        def lowered(total: Sum) -> Sum:
            if total.offsets is None:
                return total
            weights = np.append(total.weights, total.offsets[cells])
            return replace(total, trees=np.append(total.trees, trees), weights=weights, offsets=None)

        return replace(
            self.with_sums(lowered),
            leaves=Leaves.joined([self.leaves, added]),
            quanta=np.append(self.quanta, np.zeros(len(cells))),
        )

    def in_larger(self, space: Space) -> "Problem":
        """The same problem in a space that has further variables."""

        def padded(table: Floats | None, size: int = len(space.open)) -> Floats | None:
            return None if table is None else np.pad(table, (0, size - len(table)))

        grown = self.with_sums(lambda total: replace(total, offsets=padded(total.offsets), slopes=padded(total.slopes)))
        return replace(grown, space=space, instance=padded(self.instance, len(space)))

    def obeying(self, *trees: Sequence[CellSets]) -> "Problem":
        """The same problem with more constraints, each a list of disjoint boxes of which one must hold."""
        return replace(self, constraints=Leaves.joined([self.constraints, Leaves.from_boxes(trees, self.space.grid)]))

    def conjoined(self, added: "Problem", *judges: Callable[[Floats], bool | None]) -> "Problem":
        """The same problem with another's trees and sums, distributed over the disjuncts of both.

        A search starts from a disjunct's first sum or from its last, so the domain's go between the others and a cut.
        """
        judges = self.judge, *judges
        added = added.with_sums(lambda total: replace(total, trees=total.trees + self.leaves.tree_count))
        joined = (old + new for old, new in product(self.disjuncts, added.disjuncts))
        return replace(
            self,
            leaves=Leaves.joined([self.leaves, added.leaves]),
            quanta=np.append(self.quanta, added.quanta),
            disjuncts=tuple(tuple(sorted(sums, key=lambda one: (one.implied, one.of_domain))) for sums in joined),
            judge=lambda witness: all_of(*(judge(witness) for judge in judges)),
        )

    def with_sums(self, change: Callable[[Sum], Sum]) -> "Problem":
        """The same problem with each sum changed, and each of their arguments too."""
        changed: dict[Sum, Sum] = {}
        rebuilt = cache(lambda network: network.with_inputs(changed.__getitem__))
        for total in reversed(self.sums):  # Arguments are listed last.
            curves = tuple((changed[argument], curve) for argument, curve in total.curves)
            networks = tuple((rebuilt(network), weights) for network, weights in total.networks)
            changed[total] = change(replace(total, curves=curves, networks=networks) if curves or networks else total)
        return replace(
            self, disjuncts=tuple(tuple(changed[total] for total in disjunct) for disjunct in self.disjuncts)
        )


def all_of(*verdicts: bool | None) -> bool | None:
    """The conjunction in three-valued logic, where None is unknown."""
    return False if False in verdicts else None if None in verdicts else True
