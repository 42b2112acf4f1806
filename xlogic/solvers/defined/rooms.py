"""The values round one candidate of the relaxation: a witness among them, or the box of cells that they rule out."""

from collections.abc import Generator, Iterator
from functools import cached_property, partial

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.clock import Deadline
from xlogic.problem.cost import Budget
from xlogic.problem.intervals import HIGH, LOW, MISSING
from xlogic.problem.problem import Sum
from xlogic.problem.tape import hulls
from xlogic.solvers.backend import Candidate
from xlogic.solvers.defined.narrowing import ROUNDING, Demands
from xlogic.solvers.defined.programme import Outcome
from xlogic.solvers.defined.spatial import Spatial
from xlogic.solvers.within_cells import Condition, Room

# A dive ends on the very edge of what intervals allow. If the judge disagrees, it is repeated this far inside.
# Functions that another machine may round otherwise get the most clearance that there is room for.
CLEARANCES = 0.0, 1e-13, 1e-9, 1e-5
CONFLICT_SPLITS = 24  # Formulas that contradict each other are refuted within this many, once each sign is known.
DOUBT_EVERY = 8  # At these nodes, the search looks whether it is only chasing points inside the rounding margin.
MOST_DOUBTS = 3


class DefinedRoom(Room):
    """After `witnesses` has run out, `excluded` holds no witness within the budget, unless the room is `doubted`."""

    def __init__(self, spatial: Spatial, cells: Ints, box: Bools, budget: Budget, near: Demands, pieces: Ints) -> None:
        super().__init__(spatial.problem, cells, box, budget, pieces)
        self.spatial, self.box, self.near = spatial, box, near
        owners, every = self.problem.space.grid.owners, np.arange(len(box))
        self.excluded: Bools = (self.firsts[owners] <= every) & (every < self.ends[owners])
        # Only the continuous variables move in it. Another may be in a cell that is no cheaper, and demands no less.
        is_alike = (every == cells[owners]) | ~self._is_bound[owners]
        if budget.cost is not None and budget.amount < np.inf:
            is_alike &= (least := budget.cost.least(self.problem.space)) >= least[cells][owners]
        self.excluded &= is_alike | self.problem.continuous[owners]
        self.doubted = False
        self._is_judged = False  # Whether the library's own rounding, and not a bound, ruled out some point.

    def witnesses(self, deadline: Deadline) -> Iterator[Candidate]:
        """Witnesses, for as long as each lowers the budget, and points that cannot be judged."""
        intervals = self._intervals(self.excluded)
        if (splits := self.spatial.refutes(intervals, self._compared_in(intervals), CONFLICT_SPLITS)) is not None:
            self.excluded = self._conflict(2 * splits, deadline)
            return
        # Without slopes, the sums are the same throughout, and the candidate has passed them.
        for disjunct in self.problem.disjuncts if self.problem.sloped.any() else [()]:
            if (yield from self._search(disjunct, intervals, deadline)):
                return
        if not (self._is_judged or self.doubted):
            self.excluded |= self._no_better()

    def _intervals(self, box: Bools) -> Floats:
        given = hulls(self.problem.space, box)
        given[~self.problem.continuous] = 0.0
        return self.spatial.tape.intervals(given)

    @cached_property
    def _comparisons(self) -> tuple[Floats, Floats, Floats, Floats, Bools]:
        """Of those that must hold: the slopes, the constants, the coarse epsilons, their caps, and the strict ones."""
        held = [one for one in self.problem.comparisons if self.point[one.indicator]]
        slopes, epsilons = np.zeros((2, len(held), len(self.point)))
        for row, one in enumerate(held):
            for (v, factor), epsilon in zip(one.terms, one.epsilons, strict=True):
                # The rounding of float64 is within what every row is allowed.
                slopes[row, v], epsilons[row, v] = float(factor), epsilon * (epsilon > 2.0**-50)
        constants, caps = np.reshape([(float(one.constant), one.max_rounding_error) for one in held], (-1, 2)).T
        return slopes, constants.copy(), epsilons, caps, np.array([one.strict for one in held], bool)

    def _compared_in(self, node: Floats) -> Demands:
        slopes, constants, epsilons, caps, _ = self._comparisons
        if epsilons.any():
            reach = np.nan_to_num(abs(node[: len(self.point), :MISSING]).max(axis=1))
            with np.errstate(over="ignore"):
                constants = constants + np.minimum((epsilons * abs(slopes)) @ reach, caps)
        return self.near._replace(slopes=slopes, constants=constants)

    def _demands(self, conditions: list[Condition], node: Floats) -> Demands:
        """Linear bounds on the conditions, then the comparisons, and the budget."""
        demands = self._compared_in(node)
        if conditions:
            constants, own = zip(*(one.bound(*node[self.free, :MISSING].T) for one in conditions), strict=True)
            slopes = np.zeros((len(conditions), len(self.point)))
            slopes[:, self.free] = own
            demands = demands._replace(
                slopes=np.vstack([slopes, demands.slopes]), constants=np.append(constants, demands.constants)
            )
        rates = np.zeros(len(self.point))
        rates[self.free] = self.rates
        return demands._replace(rates=rates, spare=float(self.budget.amount * (1 + 1e-13) - self.fixed_cost))

    def _search(
        self, disjunct: tuple[Sum, ...], intervals: Floats, deadline: Deadline
    ) -> Generator[Candidate, None, bool]:
        """It returns whether the whole room is done with."""
        needed = [self._condition(total) for total in disjunct if not total.implied]
        conditions = needed + [self._condition(total) for total in disjunct if total.implied]
        doubts, nodes = 0, self.spatial.unrefuted(intervals, partial(self._demands, conditions), len(needed))
        for count, (node, outcome) in enumerate(nodes, 1):
            deadline.check()
            is_point = self.spatial.is_point(node)
            tries_edge = is_point or (count % DOUBT_EVERY == 0 and bool(needed))
            for values in self._proposals(needed, node, intervals, outcome, tries_edge):
                if verdict := self._verdict(values):
                    amount = self.budget.amount
                    yield Candidate(values, True)
                    if self.budget.amount == amount:
                        self.doubted = True
                        return True
                    break
                is_alike = not self.problem.sloped.any() and self.holds(self.problem.space.locate(values))
                if is_alike and not (judged := self.problem.judge(values)):  # It is the same throughout the room.
                    self.doubted = judged is None
                    yield from [Candidate(values)] * self.doubted
                    return True
                self._is_judged |= is_point
                if verdict is None and ((doubts := doubts + 1) >= MOST_DOUBTS or is_point):
                    self.doubted = True
                    yield Candidate(values)
                    if doubts >= MOST_DOUBTS:
                        return False
            else:
                if not is_point and any(self._is_within_margin(one, node) for one in needed):
                    self.doubted = True
                    yield Candidate(self._point_with(outcome.point[: len(self.point)]))
                    return False
        return False

    def _is_within_margin(self, condition: Condition, node: Floats) -> bool:
        """Whether a sum is so near 0 throughout a node of real numbers that no split could settle it."""
        (constant, slopes, margin), (low, high) = condition.straight, node[self.free, :MISSING].T
        read = slopes != 0
        ends = np.sort(slopes[read] * [low[read], high[read]], axis=0)
        band = 3 * (margin + ROUNDING * (abs(constant) + abs(ends).max(axis=0, initial=0.0).sum()))
        is_real = (low < high) & (self.problem.space.unit[self.free] == 0) & self.spatial.is_source[self.free]
        return bool(not condition.curves and is_real.any() and (abs(constant + ends.sum(axis=1)) <= band).all())

    def _proposals(
        self, needed: list[Condition], node: Floats, room: Floats, outcome: Outcome, tries_edge: bool
    ) -> Iterator[Floats]:
        """Points that clear the rounding margins by more and more, and then perhaps one that is inside them."""
        outer, at = self._demands(needed, node), outcome.point[: len(self.point)]
        least = [float(one.least(at[self.free])) for one in needed]
        gaps = outer.constants[: len(needed)] + outer.slopes[: len(needed)] @ at - least
        constants = np.append(outer.constants[: len(needed)] - 1.01 * gaps, self._comparisons[1])
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = np.nan_to_num(abs(outer.constants) + abs(outer.slopes) @ abs(at))
        sizes[len(needed) :] *= self._comparisons[4] | ~self._is_equation
        for clearance in CLEARANCES if self.spatial.tape.is_exact else CLEARANCES[::-1]:
            inner = outer._replace(constants=constants - clearance * sizes, rounding=0.0)
            if (values := self.spatial.dived(self._inside(node, room, clearance), inner, outcome)) is not None:
                yield self._point_with(values)
            elif self.spatial.tape.is_exact:
                break
        if tries_edge and (values := self.spatial.dived(node, outer, outcome)) is not None:
            yield self._point_with(values)

    @cached_property
    def _is_equation(self) -> Bools:
        """Which comparisons have their opposite beside them, and so leave no room to be cleared."""
        slopes = self._comparisons[0]
        return np.asarray((slopes[:, None] == -slopes).all(axis=2).any(axis=1))

    def _inside(self, node: Floats, room: Floats, clearance: float) -> Floats:
        """The node without the edges of the defined variables' ranges, where a function's rounding decides."""
        if self.spatial.tape.is_exact or not clearance:
            return node
        node = node.copy()
        for v in (v for v in self.spatial.definitions.variables if node[v, LOW] < node[v, HIGH]):
            low, high = (end * (1 + way * np.sign(end) * clearance) for end, way in zip(room[v].tolist(), (1, -1)))  # noqa: B905
            if max(low, node[v, LOW]) <= min(high, node[v, HIGH]):
                node[v, :MISSING] = max(low, node[v, LOW]), min(high, node[v, HIGH])
        return node

    def _point_with(self, values: Floats) -> Floats:
        return self.spatial.definitions.completed(np.where(self.problem.continuous, values, self.point))

    def _verdict(self, values: Floats) -> bool | None:
        cost, space = self.budget.cost, self.problem.space
        is_affordable = cost is None or cost.of(values, space) <= self.budget.amount * (1 + 1e-13)
        return bool(is_affordable and self.box[space.locate(values)].all()) and self.problem.verdict(values)

    def _conflict(self, most: int, deadline: Deadline) -> Bools:
        """A box that is as wide as it can be while formulas and comparisons alone refute it."""
        problem, grid = self.problem, self.problem.space.grid
        conflict = self.excluded | ~self._is_bound[grid.owners]

        def is_refuted_with(cells: Ints) -> bool:
            deadline.check()
            wider = conflict.copy()
            wider[cells] = True
            intervals = self._intervals(wider & self.box)
            if is_refuted := self.spatial.refutes(intervals, self._compared_in(intervals), most) is not None:
                conflict[cells] = True
            return is_refuted

        def outside(v: int) -> Ints:
            return grid.starts[v] + np.flatnonzero((self.box & ~conflict)[grid.cells(v)])

        tied = [v for v in np.flatnonzero(problem.continuous & self._is_bound).tolist() if len(outside(v))]
        for v in [v for v in tied if not is_refuted_with(outside(v))]:
            cells = outside(v)[~grid.missing[outside(v)]]
            for side in cells[cells < self.cells[v]][::-1], cells[cells > self.cells[v]]:
                safe, unsafe, trying = 0, len(side) + 1, len(side)
                while trying > safe:
                    safe, unsafe = (trying, unsafe) if is_refuted_with(side[:trying]) else (safe, trying)
                    trying = (safe + unsafe) // 2
        return conflict

    @cached_property
    def _is_bound(self) -> Bools:
        """The variables that formulas or comparisons bind, and the indicators that are on."""
        is_bound = self.problem.tied.copy()
        for one in (one for one in self.problem.comparisons if self.point[one.indicator]):
            is_bound[[one.indicator, *(v for v, _ in one.terms)]] = True
        return is_bound

    def _no_better(self) -> Bools:
        """The cells of unbound variables that cost no less, and add no more to any sum, than some value in the room."""
        problem, space, cost = self.problem, self.problem.space, self.budget.cost
        owners, found = space.grid.owners, np.zeros(len(self.box), bool)
        least = cost.least(space) if cost and self.budget.amount < np.inf else None
        values = np.tile(self.point, (3, 1))
        values[0, self.free], values[1, self.free] = self.low, self.high
        for point in values if problem.sloped.any() else values[2:]:
            with np.errstate(over="ignore", invalid="ignore"):
                is_worse = (
                    np.ones(len(found), bool)
                    if least is None or cost is None
                    else least >= cost.each(point, space)[owners]
                )
                for total in problem.sums if problem.sloped.any() else ():
                    if total.offsets is not None:
                        slopes = 0 * total.offsets if total.slopes is None else total.slopes
                        own = total.offsets[self.cells] + slopes[self.cells] * np.nan_to_num(point)
                        is_worse &= (total.offsets if total.slopes is None else total.cell_upper_bounds(space)) <= own[
                            owners
                        ]
            found |= is_worse
        if problem.sloped.any() and problem.leaves.tree_count:
            found &= problem.leaves.only(self.reached).supporting(space.open, space.grid)
        return found & ~self._is_bound[owners]
