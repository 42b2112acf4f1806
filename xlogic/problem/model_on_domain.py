"""A classifier and its domain on one grid, from which problems about its classes are made."""

from copy import copy
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial, reduce
from itertools import permutations
from math import fsum

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.errors import DataError
from xlogic.model.classifier import Classifier
from xlogic.model.decision import Disjunct, ScoreComparison
from xlogic.model.domain import Domain
from xlogic.model.ensembles import Ensemble, Summed, Voted
from xlogic.model.features import Layout
from xlogic.model.grid import Grid
from xlogic.model.leaves import NO_LEAVES, Leaves, Reach
from xlogic.model.network import Network
from xlogic.model.paired import Paired
from xlogic.model.plausible import UNIT
from xlogic.model.space import Space
from xlogic.problem.constraints import Lowering, around, borders, compared, staircase
from xlogic.problem.lining_up import lined_up
from xlogic.problem.problem import ALWAYS, HiddenLayers, Problem, Sum, floor_of
from xlogic.problem.rounding import RoundedSum
from xlogic.problem.tape import finite_ranges
from xlogic.problem.variables import Point

Cuts = dict[int, Floats]
# An ensemble's linear terms are bounded cell by cell, so their ranges are cut into this many. With more the bounds are
# tighter, and with fewer there are fewer combinations to list.
SLICES = 32
# A formula's linear term is bounded in the same way, between these multiples of its value away from the row's.
STRIDES = np.outer([-1, 1], 2.0 ** np.arange(-5, 4, 0.25)).ravel()
MOST_SLICED = 8  # More formulas than this leave each too small a table to use those cuts.


class ModelOnDomain:
    """A classifier whose grid is also cut wherever the domain's constraints and its plausible region need it.

    Its variables are the features, then the defined variables, and then an indicator for each comparison between
    columns. Given a `row`, each continuous feature gets a cell that holds only the row's value, so that fixing the cell
    fixes the value.
    """

    reach: Reach | None = None  # If it is set, the trees have no leaves beyond it.

    def __init__(
        self,
        classifier: Classifier,
        layout: Layout,
        domain: Domain,
        row: Floats | None = None,
        cuts: Cuts | None = None,
    ) -> None:
        self.coarse, self.layout, self.domain, self.row, self.cuts = classifier, layout, domain, row, cuts or {}
        self.classifier = classifier.split_at(self._all_cuts())
        lowering = Lowering(layout.flat, self._space())
        self.constraint_boxes = [lowering.boxes(constraint) for constraint in domain.constraints]
        self.space = lowering.space.with_indicators(len(lowering.comparisons))
        self.comparisons = tuple(lowering.comparisons)
        stairs = [staircase(comparison, self.space) for comparison in self.comparisons if len(comparison.terms) == 2]
        self.constraints = Leaves.from_boxes(self.constraint_boxes + stairs, self.space.grid)
        if domain.region:
            self.constraints = Leaves.joined([self.constraints, self.of_region(domain.region.constraints)])

    def of_region(self, leaves: Leaves) -> Leaves:
        """Leaves over the plausible region's own grid, moved onto this finer one."""
        assert self.domain.region
        grid, count = self.classifier.grid, len(self.layout.features)
        parents = self.domain.region.grid.parents_of(Grid(grid.starts[: count + 1], grid.tops[: grid.starts[count]]))
        return replace(leaves, runs=np.searchsorted(parents, leaves.runs))

    @cached_property
    def continuous(self) -> Bools:
        """The features whose value matters even within a cell."""
        count = len(self.layout.features)
        return self._by_value[:count] | np.isin(np.arange(count), self.layout.definitions.tied)

    @cached_property
    def _by_value(self) -> Bools:
        """The features and the defined variables that a linear term or a comparison reads."""
        pairs = compared(self.domain.constraints, self.layout.flat)
        is_compared = np.isin(np.arange(len(self.coarse.grid)), [v for factors, _ in pairs for v in factors])
        return self.coarse.sloped | is_compared

    def finer(self, cuts: Cuts, row: Floats) -> "ModelOnDomain":
        """The same model with further cuts, around another row."""
        joined = {v: np.append(self.cuts.get(v, []), cuts.get(v, [])) for v in self.cuts | cuts}
        return ModelOnDomain(self.coarse, self.layout, self.domain, row, joined)

    def within(self, reach: Reach) -> "ModelOnDomain":
        """The same model for questions about points within a reach, where deep trees have few of their leaves."""
        near, (leaves, nodes) = copy(self), self.leaves
        is_near = reach.spare(leaves, self.space.grid) >= 0
        near.reach, near.leaves = reach, (leaves.only(is_near), nodes[is_near])
        return near

    def _all_cuts(self) -> Cuts:
        cuts = {v: around(values) for v, values in borders(self.domain.constraints, self.layout.flat).items()}
        own: Cuts = {}
        if self.row is not None:
            with np.errstate(over="ignore"):  # A defined variable may be at the largest float.
                pairs = around(self._defined(self.row)).reshape(2, -1).T
            own = {v: pairs[v] for v in np.union1d(*map(np.flatnonzero, (self.continuous, self._by_value))).tolist()}
        region = self.domain.region
        plausible = {v: region.grid.cuts(v) for v in range(len(region.grid))} if region else {}
        for more in own, *self._for_formulas(cuts), self._slices(), plausible, self.cuts:
            cuts |= {v: np.append(cuts[v], some) if v in cuts else some for v, some in more.items()}
        if self.row is not None:
            cuts |= self._lined_up(cuts)
        return {v: some for v, some in cuts.items() if self.layout.flat.features[v].levels is None}

    def _for_formulas(self, borders: Cuts) -> list[Cuts]:
        """Each source is cut round 0, where a formula may jump, and wherever it alone moves a formula across a cut."""
        definitions, extents = self.layout.definitions, self.domain.extents
        numbers = [v for v in definitions.tied if v < len(self.layout.features) and extents[v].levels is None]
        found, ends = [{v: around([0.0]) for v in numbers}], {v: (extents[v].low, extents[v].high) for v in numbers}
        for v in (definition.variable for definition in definitions if self.row is not None):
            cuts = np.union1d(self.coarse.grid.cuts(v), borders.get(v, []))
            if self.row is not None and not self.coarse.sloped[v]:
                found.append(lined_up(definitions, v, cuts, self.row, ends))
            elif self.row is not None and len(definitions) <= MOST_SLICED:
                own = self._defined(self.row)[v]
                found.append({v: own + (abs(own) or 1.0) * STRIDES} if abs(own) < 1e300 else {})
        return [{v: np.floor(cuts) if extents[v].whole else cuts for v, cuts in some.items()} for some in found]

    def _slices(self) -> Cuts:
        if self.row is None or not isinstance(self.coarse, Ensemble):
            return {}
        extents = {v: self.domain.extents[v] for v in np.flatnonzero(self.coarse.sloped[: len(self.row)]).tolist()}
        even = {v: np.linspace(extent.low, extent.high, SLICES + 1)[1:-1] for v, extent in extents.items()}
        return {v: np.floor(cuts) if extents[v].whole else cuts for v, cuts in even.items()}

    def _lined_up(self, cuts: Cuts) -> Cuts:
        """Cells that line up across a comparison of two columns let the solvers that know only cells answer it."""
        more = dict(cuts)
        for factors, constant in compared(self.domain.constraints, self.layout.flat):
            for source, target in permutations(factors) if len(factors) == 2 else ():
                own = np.append(self.coarse.grid.cuts(source), cuts[source])
                images = (float(constant) - float(factors[source]) * own) / float(factors[target])
                more[target] = np.append(more[target], images)
        return more

    def _space(self) -> Space:
        grid, features, extents = self.classifier.grid, self.layout.flat.features, self.domain.extents
        is_open = self.classifier.accepted & (~grid.missing | np.array([e.missing for e in extents])[grid.owners])
        low, high = np.array([(extent.low, extent.high) for extent in extents]).T
        ordered = np.array([feature.levels is None for feature in features])
        for v in np.flatnonzero(~ordered).tolist():
            allowed = set(extents[v].levels or ())
            is_open[grid.cells(v)][:-1] &= [level in allowed for level in features[v].levels or [np.nan]]
            low[v], high[v] = 0, len(features[v].levels or ()) - 1
        if self.row is not None:
            is_open[grid.locate(self.row[None])[0]] = True
        # A formula rounds by itself, and its infinity lies in a cell that no float32 may reach.
        single = np.array([f.single and f.formula is None for f in features])
        space = replace(Space.everything(grid, ordered, single), open=is_open)
        whole = ~ordered | np.array([extent.whole for extent in extents])
        space = space.limited(low, high, whole.astype(float), np.zeros(len(grid)))
        if sloped := [one.variable for one in self.layout.definitions if self.coarse.sloped[one.variable]]:
            low[sloped], high[sloped] = finite_ranges(self.layout.definitions, sloped, space).T
            space = space.limited(low, high, space.unit, space.anchor)
        return space

    def _defined(self, features: Floats) -> Floats:
        return self.layout.definitions.completed(features[: len(self.layout.features)])

    def completed(self, features: Floats) -> Floats:
        """The features' values, the defined variables', and the indicators, each on if its comparison holds."""
        features = self._defined(features)
        return np.append(features, [c.holds(features) for c in self.comparisons]) if self.comparisons else features

    def broken(self, values: Floats) -> list[str]:
        """The constraints that a completed point breaks."""
        constraints = self.domain.constraints
        missed = self.constraints.missed(self.space.locate(values), self.space.grid).tolist() if constraints else []
        return [constraints[tree].label for tree in missed if tree < len(constraints)]

    def obeys(self, row: Floats) -> bool:
        """Whether a row's formulas give what they may, it meets the constraints, and it is plausible if need be."""
        if self.layout.derived and not self.layout.definitions.allow(self.point.read(row)[None], self.space)[0]:
            return False
        return not (self.domain.constraints and self.broken(self.completed(row))) and self._is_plausible(row)

    def _is_plausible(self, row: Floats) -> bool:
        return not self.domain.region or bool(self.domain.region.holds(self.point.read(row)[None])[0])

    def require_obedient(self, values: Floats) -> None:
        if self.domain.constraints and (broken := self.broken(values)):
            listed = "; ".join(f"`{label}`" for label in broken)
            raise DataError(f"the row breaks the schema's constraint {listed}; mend the row or the schema")

    def predicts(self, point: Point, label: int) -> "ClassCondition":
        return ClassCondition(self, point, label, True)

    def differs(self, point: Point, label: int) -> "ClassCondition":
        return ClassCondition(self, point, label, False)

    def not_class(self, label: int) -> Problem:
        """The points of any other class."""
        return self._in_domain(self.problem_of(self.differs(self.point, label)))

    def is_class(self, label: int) -> Problem:
        return self._in_domain(self.problem_of(self.predicts(self.point, label)))

    def _in_domain(self, problem: Problem) -> Problem:
        return self.any_class().conjoined(problem, problem.judge) if self.domain.region else problem

    def any_class(self) -> Problem:
        """The points of the domain, whatever their class. A plausible region is one sum, which is never rounded."""
        if not (region := self.domain.region):
            return self.constrained()
        leaves, weights = self._region_leaves
        total = Sum(UNIT / 2 - region.floor, np.arange(leaves.tree_count), weights, 0.0, of_domain=True)
        sums, quanta = ((total,),), np.full(len(leaves), UNIT)
        return replace(self.constrained(), leaves=leaves, quanta=quanta, disjuncts=sums, judge=self._is_plausible)

    @cached_property
    def _region_leaves(self) -> tuple[Leaves, Floats]:
        assert self.domain.region
        leaves, weights = self.domain.region.leaves
        alive = (leaves := self.of_region(leaves)).meeting(self.space.open, self.space.grid)
        return leaves.only(alive), weights[alive]

    def constrained(self) -> Problem:
        """The points that obey the constraints, whether or not they reach the floor of a plausible region."""
        instance = None if self.row is None else self.completed(self.row)
        domain = self.constraints, self.comparisons, lambda _: True, instance, self.layout.definitions or None
        return Problem(self.space, NO_LEAVES, np.zeros(0), ((),), *domain)

    @cached_property
    def point(self) -> Point:
        """The first point of every problem. Its variables are the model's own."""
        none = np.zeros(0, np.int64)
        return Point(len(self.layout.features), np.arange(len(self.space)), np.arange(len(self.space.open)), none, none)

    def problem_of(self, condition: "ClassCondition") -> Problem:
        """The condition over the model's own variables, without the sum of a plausible region.

        The judge reads a witness at the condition's point.
        """
        if isinstance(self.classifier, Paired):
            return self._of_both(condition, self.classifier.own_classes(condition.label))
        (leaves, nodes), disjuncts = self.leaves, condition.disjuncts
        sums = {comparison: self.sum_of(comparison, leaves, nodes) for disjunct in disjuncts for comparison in disjunct}
        as_sums = tuple(tuple(sums[comparison] for comparison in disjunct) for disjunct in disjuncts)
        quanta = self.classifier.quanta[nodes]
        return replace(self.constrained(), leaves=leaves, quanta=quanta, disjuncts=as_sums, judge=condition.judge)

    def _of_both(self, condition: "ClassCondition", labels: tuple[int, int]) -> Problem:
        """A point has a pair of classes if each member gives its own, and lacks it if either does not."""
        one, other = (
            side.problem_of(replace(condition, model=side, label=label))
            for side, label in zip(self.sides, labels, strict=True)
        )
        both = replace(one.conjoined(other), judge=condition.judge)
        later = other.with_sums(lambda total: replace(total, trees=total.trees + one.leaves.tree_count))
        return both if condition.has_class else replace(both, disjuncts=one.disjuncts + later.disjuncts)

    @cached_property
    def sides(self) -> tuple["ModelOnDomain", ...]:
        """Each member of a paired classifier, on this very space."""
        assert isinstance(self.coarse, Paired) and isinstance(self.classifier, Paired)
        sides = copy(self), copy(self)
        for side, coarse, member in zip(sides, self.coarse.members, self.classifier.members, strict=True):
            side.coarse, side.classifier = coarse, member
            vars(side).pop("leaves", None)  # Nothing else that is cached depends on a paired classifier's members.
        return sides

    @cached_property
    def leaves(self) -> tuple[Leaves, Ints]:
        """The leaves that the domain can reach, and the node of each."""
        leaves, nodes = self.classifier.reachable
        alive = leaves.meeting(self.space.open, self.space.grid)
        return leaves.only(alive), nodes[alive]

    def sum_of(self, comparison: ScoreComparison, leaves: Leaves, nodes: Ints) -> Sum:
        """The difference of two scores as a sum over some leaves, given the tree node of each."""
        classifier, (ahead, behind, strict) = self.classifier, comparison
        if isinstance(classifier, Summed):
            return self._difference_of_totals(classifier, comparison, leaves, nodes)
        if isinstance(classifier, Network):
            term = self._hidden_layers, classifier.output[ahead] - classifier.output[behind]
            constant, margin = float(classifier.start[ahead] - classifier.start[behind]), self._margin_of(classifier)
            return replace(ALWAYS, constant=constant, margin=margin, strict=strict, networks=(term,))
        own = classifier.member_of(ahead) if isinstance(classifier, Voted) else classifier
        total = self._weighted({ahead: 1.0, behind: -1.0}, self._margin_of(own), leaves, nodes, bool(own.linear))
        exact = Fraction(float(classifier.start[ahead])) - Fraction(float(classifier.start[behind]))
        total = replace(total, strict=strict if total.constant == exact else exact < total.constant)
        if isinstance(classifier, Voted) and own.repeatable:
            total = replace(total, replay=partial(classifier.replayed, comparison))
        quantum = own.quantum if own is classifier or not own.linear else 0.0
        if total.margin < quantum and self.space.unit[np.flatnonzero(own.sloped)].all():
            total = replace(total, constant=-floor_of(total, quantum), margin=0.0)
        elif own is classifier and classifier.linear:
            return RoundedSum(**vars(total), terms=classifier.linear, original=total)
        return total

    @cached_property
    def _hidden_layers(self) -> HiddenLayers:
        network = self.classifier
        assert isinstance(network, Network) and network.linear
        padding = (0, 0), (0, len(self.space.open) - len(network.accepted))
        tables = (np.pad(table.T, padding) for table in (network.linear.offsets, network.linear.slopes))
        units = zip(network.biases.tolist(), *tables, strict=True)
        inputs = (replace(ALWAYS, constant=bias, offsets=offsets, slopes=slopes) for bias, offsets, slopes in units)
        return HiddenLayers(tuple(inputs), network.layers)

    def _difference_of_totals(self, model: Summed, comparison: ScoreComparison, leaves: Leaves, nodes: Ints) -> Sum:
        """Straight terms join in one sum, and each other term is a curve of a sum of its own."""
        factors, curves = {comparison.ahead: 1.0, comparison.behind: -1.0}, []
        constant, margin, is_linear = 0.0, model.rule.margin, False
        for score, curve, sign in model.signed_terms(comparison):
            member = model.member_of(score)
            if line := curve.line:
                factors[score] = factors.get(score, 0.0) + sign * line.slope
                margin += line.error + abs(line.slope) * model.straight_margin * self._margin_of(member)
                constant, is_linear = constant + sign * line.intercept, is_linear or bool(member.linear)
            else:
                direction = (rising := curve.signed[sign]).direction
                argument = self._weighted(
                    {score: direction}, self._margin_of(member), leaves, nodes, bool(member.linear)
                )
                replay = partial(model.replayed, score, direction) if member.repeatable else None
                curves.append((replace(argument, replay=replay), rising))
        total = self._weighted(factors, margin, leaves, nodes, is_linear)
        return replace(total, constant=total.constant + constant, curves=tuple(curves))

    def _weighted(self, factors: dict[int, float], margin: float, leaves: Leaves, nodes: Ints, is_linear: bool) -> Sum:
        """The sum of some scores, each times a factor."""
        classifier, linear = self.classifier, self.classifier.linear
        trees = np.unique(np.concatenate([classifier.trees.feeding(score) for score in factors]))
        members = nodes[leaves.of_trees(trees)]
        weights = reduce(np.add, (factor * classifier.trees.addends(members, k) for k, factor in factors.items()))
        total = Sum(fsum(factor * float(classifier.start[k]) for k, factor in factors.items()), trees, weights, margin)
        if not (linear and is_linear):
            return total
        padding = (0, len(self.space.open) - len(classifier.accepted))
        offsets, slopes = (
            np.pad(reduce(np.add, (factor * table[:, k] for k, factor in factors.items())), padding)
            for table in (linear.offsets, linear.slopes)
        )
        return replace(total, offsets=offsets, slopes=slopes)

    def _margin_of(self, model: Classifier) -> float:
        """How far rounding can move the difference of two scores of the classifier, or of a member, in the domain."""
        return model.margin + (self._linear_margin if model.linear else 0.0)

    @cached_property
    def _linear_margin(self) -> float:
        classifier = self.classifier
        assert classifier.linear is not None
        cells = np.arange(len(classifier.accepted))
        errors = classifier.linear.errors(cells, self.space.reach[cells]) * self.space.open[cells]
        return 2 * float(np.maximum.reduceat(errors, classifier.grid.starts[:-1]).sum())


@dataclass(frozen=True, eq=False)
class ClassCondition:
    """That a model gives a point a class or, unless `has_class`, any other class."""

    model: ModelOnDomain
    point: Point
    label: int
    has_class: bool

    @cached_property
    def disjuncts(self) -> list[Disjunct]:
        rule = self.model.classifier.rule
        return rule.disjuncts_for(self.label) if self.has_class else rule.disjuncts_against(self.label)

    def judge(self, witness: Floats) -> bool | None:
        """Whether it holds under the library's own arithmetic. None if that cannot be known."""
        row = self.point.read(witness)
        return self.model.classifier.verdict(row, self.disjuncts, lambda found: (found == self.label) == self.has_class)
