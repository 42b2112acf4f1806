"""A classifier and its domain on one grid, from which problems about classes are made."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import permutations

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.errors import DataError
from xlogic.model.classifier import Classifier
from xlogic.model.decision import Lead, Way
from xlogic.model.domain import Domain
from xlogic.model.features import Layout
from xlogic.model.leaves import Leaves
from xlogic.model.problem import Problem, Sum, floor_of
from xlogic.model.rules import Lowering, around, borders, compared, staircase
from xlogic.model.space import Space

Cuts = dict[int, Floats]


class Scope:
    """Given a row, each continuous variable gets a cell that holds only the row's value."""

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
        lowering = Lowering(layout, self._space())
        self.trees_of_rules = [lowering.boxes(constraint) for constraint in domain.constraints]
        self.space = lowering.space.with_switches(len(lowering.comparisons))
        self.comparisons = tuple(lowering.comparisons)
        stairs = [staircase(comparison, self.space) for comparison in self.comparisons if len(comparison.terms) == 2]
        self.rules = Leaves.from_boxes(self.trees_of_rules + stairs, self.space.grid)

    @cached_property
    def continuous(self) -> Bools:
        """The features whose value matters even within a cell."""
        pairs = compared(self.domain.constraints, self.layout)
        is_compared = np.isin(np.arange(len(self.layout.features)), [v for factors, _ in pairs for v in factors])
        return self.coarse.sloped | is_compared

    def finer(self, cuts: Cuts, row: Floats) -> "Scope":
        joined = {v: np.append(self.cuts.get(v, []), cuts.get(v, [])) for v in self.cuts | cuts}
        return Scope(self.coarse, self.layout, self.domain, row, joined)

    def _all_cuts(self) -> Cuts:
        cuts = {v: around(values) for v, values in borders(self.domain.constraints, self.layout).items()}
        own: Cuts = {}
        if self.row is not None:
            pairs = around(self.row).reshape(2, -1).T
            own = {v: pairs[v] for v in np.flatnonzero(self.continuous).tolist()}
        for more in own, self.cuts:
            cuts |= {v: np.append(cuts[v], some) if v in cuts else some for v, some in more.items()}
        if self.row is not None:
            cuts |= self._lined_up(cuts)
        return {v: some for v, some in cuts.items() if self.layout.features[v].levels is None}

    def _lined_up(self, cuts: Cuts) -> Cuts:
        """Cells that line up across a comparison of two columns let the engines that know only cells answer it."""
        more = dict(cuts)
        for factors, constant in compared(self.domain.constraints, self.layout):
            for source, target in permutations(factors) if len(factors) == 2 else ():
                own = np.append(self.coarse.grid.cuts(source), cuts[source])
                images = (float(constant) - float(factors[source]) * own) / float(factors[target])
                more[target] = np.append(more[target], images)
        return more

    def _space(self) -> Space:
        grid, features, extents = self.classifier.grid, self.layout.features, self.domain.extents
        is_open = self.classifier.accepted & (~grid.missing | np.array([e.missing for e in extents])[grid.owners])
        low, high = np.array([(extent.low, extent.high) for extent in extents]).T
        ordered = np.array([feature.levels is None for feature in features])
        for v in np.flatnonzero(~ordered).tolist():
            allowed = set(extents[v].levels or ())
            is_open[grid.cells(v)][:-1] &= [level in allowed for level in features[v].levels or [np.nan]]
            low[v], high[v] = 0, len(features[v].levels or ()) - 1
        if self.row is not None:
            is_open[grid.locate(self.row[None])[0]] = True
        space = replace(Space.everything(grid, ordered, np.array([f.single for f in features])), open=is_open)
        whole = ~ordered | np.array([extent.whole for extent in extents])
        return space.limited(low, high, whole.astype(float), np.zeros(len(grid)))

    def completed(self, features: Floats) -> Floats:
        """The features' values followed by the switches, each on if its comparison holds."""
        features = features[: len(self.layout.features)]
        return np.append(features, [c.holds(features) for c in self.comparisons]) if self.comparisons else features

    def broken(self, values: Floats) -> list[str]:
        """The constraints that a completed point breaks."""
        constraints = self.domain.constraints
        missed = self.rules.missed(self.space.locate(values), self.space.grid).tolist() if constraints else []
        return [constraints[tree].label for tree in missed if tree < len(constraints)]

    def require_obedient(self, values: Floats) -> None:
        if self.domain.constraints and (broken := self.broken(values)):
            listed = "; ".join(f"`{label}`" for label in broken)
            raise DataError(f"the row breaks the schema's constraint {listed}; mend the row or the schema")

    def leaving(self, label: int) -> Problem:
        """The points of any other class."""
        return self._problem(self.classifier.rule.ways_from(label), lambda found: found != label)

    def reaching(self, label: int) -> Problem:
        return self._problem(self.classifier.rule.ways_to(label), lambda found: found == label)

    def anything(self) -> Problem:
        """The points of the domain, whatever their class."""
        nothing = Leaves.from_boxes([], self.space.grid)
        return Problem(
            self.space, nothing, np.zeros(0), ((),), self.rules, self.comparisons, lambda _: True, self._origin
        )

    @property
    def _origin(self) -> Floats | None:
        return None if self.row is None else self.completed(self.row)

    def _problem(self, ways: Sequence[Way], wanted: Callable[[int], bool]) -> Problem:
        leaves, nodes = self.leaves
        sums = {lead: self.sum_of(lead, leaves, nodes) for way in ways for lead in way}
        count = len(self.layout.features)
        return replace(
            self.anything(),
            leaves=leaves,
            grains=self.classifier.grains[nodes],
            ways=tuple(tuple(sums[lead] for lead in way) for way in ways),
            judge=lambda values: self.classifier.verdict(values[:count], ways, wanted),
        )

    @cached_property
    def leaves(self) -> tuple[Leaves, Ints]:
        """The leaves that the domain can reach, and the node of each."""
        leaves, nodes = self.classifier.reachable
        alive = leaves.meeting(self.space.open, self.space.grid)
        return leaves.only(alive), nodes[alive]

    def sum_of(self, lead: Lead, leaves: Leaves, nodes: Ints) -> Sum:
        """A lead as a sum over some leaves, given the node of each."""
        model, (ahead, behind, strict) = self.classifier, lead
        trees = np.union1d(model.trees.feeding(ahead), model.trees.feeding(behind))
        members = nodes[leaves.of_trees(trees)]
        weights = model.trees.addends(members, ahead) - model.trees.addends(members, behind)
        exact = Fraction(float(model.start[ahead])) - Fraction(float(model.start[behind]))
        constant = float(exact)
        total = Sum(constant, trees, weights, self.margin, strict if constant == exact else exact < constant)
        if model.linear:
            padding = (0, len(self.space.open) - len(model.accepted))
            offsets, slopes = (
                np.pad(t[:, ahead] - t[:, behind], padding) for t in (model.linear.offsets, model.linear.slopes)
            )
            total = replace(total, offsets=offsets, slopes=slopes)
        if self.margin < model.grain and self.space.unit[np.flatnonzero(model.sloped)].all():
            total = replace(total, constant=-floor_of(total, model.grain), margin=0.0)
        return total

    @cached_property
    def margin(self) -> float:
        """How far rounding can move a lead anywhere in the domain."""
        model = self.classifier
        if not model.linear:
            return model.margin
        cells = np.arange(len(model.accepted))
        errors = model.linear.errors(cells, self.space.reach[cells]) * self.space.open[cells]
        return model.margin + 2 * float(np.maximum.reduceat(errors, model.grid.starts[:-1]).sum())
