"""Depth-first branch and bound over one disjunct.

The linear programme holds the networks, the linear sums and the comparisons. Trees and constraints are left to the
search over cells, which is asked only when they reject a point that the programme offers. It is asked for a point whose
losses, in the node's dual bound, add up to no more than the slack. If it has none, the node is refuted. Otherwise the
node is split between the two points.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.clock import Deadline
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem
from xlogic.solvers.backend import Candidate
from xlogic.solvers.oracle import Oracle, Unsat
from xlogic.solvers.relu import sieve, splits
from xlogic.solvers.relu.branching import gaps_of
from xlogic.solvers.relu.dual_bound import Bound, bound_of, drop_losers
from xlogic.solvers.relu.forms import Forms
from xlogic.solvers.relu.nodes import Atoms, Node, Variables, atoms_of
from xlogic.solvers.relu.operands import Operands
from xlogic.solvers.relu.points import AFFORDABLE, Decoded, ascend, decoded
from xlogic.solvers.relu.programme import Multipliers, Programme, multipliers_of, relaxed
from xlogic.solvers.relu.setting import Setting
from xlogic.solvers.relu.splits import Split
from xlogic.solvers.relu.unit_bounds import tighten
from xlogic.solvers.relu.witnesses import real, witness_at

Step = dict[str, Any]
CUTOFF = -1e-7  # A programme stops here, clearly below 0, so that the dual bound refutes in spite of its own margin.
# The share of the gaps that a variable's range causes which a split of it is expected to remove.
CATEGORY_CREDIT, NUMBER_CREDIT, PRICED_CREDIT = 2.0, 1.0, 0.25


class Relaxed(NamedTuple):
    """A node that its programme has not refuted."""

    node: Node
    atoms: Atoms
    programme: Programme
    columns: Floats
    multipliers: Multipliers
    bound: Bound
    point: Decoded


class Search:
    """`discrete` solves the disjunct's trees and the constraints, if it has any. With `steps`, a proof is recorded."""

    def __init__(
        self,
        problem: Problem,
        forms: Forms,
        discrete: Oracle | None,
        box: Bools,
        budget: Budget,
        deadline: Deadline,
        steps: list[Step] | None = None,
    ) -> None:
        self.problem, self.space, self.forms, self.discrete = problem, problem.space, forms, discrete
        self.budget, self.deadline, self.steps = budget, deadline, steps
        self.setting, self.box = Setting(problem, forms, budget.cost), box
        self.operands = Operands(problem) if problem.definitions else None
        is_paid = self.space.grid.holding(self.setting.priced.fees > 0)
        self.paid_indicators = np.flatnonzero(is_paid & ~problem.reads).tolist()
        self.credits = np.where(self.space.ordered, NUMBER_CREDIT, CATEGORY_CREDIT)
        if self.operands:  # Its range comes from its operands' ranges, so a split of it gains little.
            self.credits[self.operands.is_defined] = 0.0
        self.has_sieve = steps is None and not self.operands and sieve.suits(forms)
        self.is_doubted = False  # Whether some node has been neither refuted nor searched to its end.

    @property
    def has_budget(self) -> bool:
        return self.budget.amount < np.inf

    @property
    def variables(self) -> Variables:
        return self.setting.priced if self.has_budget else self.setting.free

    def candidates(self) -> Iterator[Candidate]:
        pending = [iter([self.setting.root(self.box)])]
        while pending:
            self.deadline.check()
            if (node := next(pending[-1], None)) is None:
                pending.pop()
                continue
            amount, outcome = self.budget.amount, self._examined(node)
            if isinstance(outcome, Candidate):
                yield outcome
                if outcome.is_sure and self.budget.amount < amount:
                    pending.append(iter([node]))
                elif outcome.is_sure or not self.setting.is_one_point(node):
                    self.is_doubted = True
                continue
            if isinstance(outcome, Split):
                pending.append(iter(outcome.halves))
            if self.steps is not None:
                self.steps.append(outcome.step if isinstance(outcome, Split) else outcome)

    def _examined(self, node: Node) -> Step | Split | Candidate:
        """The step that refutes a node, or else a split of it, or a candidate."""
        if self.operands:
            self._atoms(node)  # It cuts the operands down to the budget.
            self.operands.narrow(node)
        if self.problem.constraints.tree_count:
            node.box[:] = self.problem.constraints.supporting(node.box, self.space.grid)
        if self.steps is not None:  # The checker works out the units' bounds from the splits alone.
            sizes = 2 * self.forms.sizes[: self.forms.units]
            node.lower[:], node.upper[:] = -sizes * (node.phases <= 0), sizes * (node.phases >= 0)
        if not isinstance(found := self._relaxed(node), Relaxed):
            return found
        if split := self._by_indicator(found):
            return split
        cells, values = found.point.cells.copy(), found.point.values.copy()
        is_clear = self._ascends(found, cells, values)
        if is_clear and (witness := self._witness(cells, values)) is not None:
            return Candidate(witness, True)
        if is_clear and (split := self._by_operand(node, cells, values)):
            return split
        if is_clear and (outcome := self._by_discrete_part(found, cells, values)) is not None:
            return outcome
        if split := self._by_gap(found):
            return self._sifted(split, found)
        return self._by_operand(node, *found.point[:2]) or self._last_resort(found, is_clear)

    def _sifted(self, split: Split, found: Relaxed) -> Split:
        """What the sieve leaves of each half, if it applies. Its work cannot be put in a proof."""
        if not self.has_sieve or self.has_budget or "phase" in split.step or found.node.phases.any():
            return split
        given = found.multipliers.forms, float(self.setting.clear[-1]), self.deadline
        parts = (part for half in split.halves for part in sieve.sifted(self.forms, self.variables, half, *given))
        return split._replace(halves=parts)

    def _atoms(self, node: Node) -> Atoms:
        return atoms_of(self.forms, self.variables, node, float(self.budget.amount) if self.has_budget else 1.0)

    def _relaxed(self, node: Node) -> Relaxed | Step:
        forms, variables = self.forms, self.variables
        if not (atoms := self._atoms(node)).spare > 0:
            return {}
        tighten(forms, atoms, node)
        programme = relaxed(forms, atoms, node, self.setting.binding(node, -forms.margins), False)
        solution = programme.solved(CUTOFF)
        multipliers = multipliers_of(forms, node, programme, solution)
        bound = bound_of(forms, variables, node, atoms, multipliers)
        if bound.slack < 0:
            return self._step(multipliers)
        if self.steps is None:
            drop_losers(variables, node, bound)
        point = decoded(forms, variables, node, atoms, solution.columns)
        return Relaxed(node, atoms, programme, solution.columns, multipliers, bound, point)

    def _step(self, multipliers: Multipliers) -> Step:
        if self.steps is None:
            return {}
        units, mix = np.split(multipliers.forms, [self.forms.units])
        cuts = {str(unit): float(multipliers.cuts[unit]) for unit in np.flatnonzero(multipliers.cuts)}
        return {"units": units.tolist(), "mix": mix.tolist(), "cuts": cuts, "price": multipliers.price}

    def _ascends(self, found: Relaxed, cells: Ints, values: Floats) -> bool:
        """Improve a point in place. Whether it then clearly meets the conditions."""
        floors = self.setting.binding(found.node, self.setting.clear)
        return ascend(self.forms, self.variables, found.atoms, floors, cells, values) >= 0

    def _witness(self, cells: Ints, values: Floats) -> Floats | None:
        return witness_at(self.setting, self.box, cells, values, self.budget.amount)

    def _by_operand(self, node: Node, cells: Ints, values: Floats) -> Split | None:
        """A split of an operand, if some defined variable does not have its formula's value at a point."""
        if self.operands is None:
            return None
        v = self.operands.widest(node, self.space.nearest(cells, values), real(self.setting, cells, values))
        return None if v is None else splits.halved(node, self.space, v, cells[v], values[v])

    def _by_indicator(self, found: Relaxed) -> Split | None:
        """An indicator that has a fee is decided first, since the programme does not see what it allows."""
        if self.discrete is None or not self.has_budget:
            return None
        for v in self.paid_indicators:
            if found.node.box[self.space.grid.cells(v)].sum() > 1:
                return splits.halved(found.node, self.space, v, found.point.cells[v], found.point.values[v])
        return None

    def _by_gap(self, found: Relaxed) -> Split | None:
        """The split that is expected to lower the bound most, or None if the programme's optimum is a real point."""
        node, atoms, programme, columns, multipliers, bound, point = found
        gaps = gaps_of(self.forms, self.variables, node, atoms, programme, columns, multipliers, bound, point)
        credit = np.where(self.variables.rates > 0, PRICED_CREDIT, self.credits)
        v = int((scores := gaps.mixes + credit * gaps.widths).argmax())
        if self.forms.units and gaps.phases[unit := int(gaps.phases.argmax())] > scores[v]:
            return splits.by_phase(node, unit, gaps.inputs[unit] > 0)
        if not scores[v] > 0:
            return None
        cell, value = point.cells[v], point.values[v]
        if gaps.mixes[v] > credit[v] * gaps.widths[v]:
            split = splits.unmixed(node, self.space, v, cell, atoms.base_cells[v], value, point.means[v])
        else:
            split = splits.halved(node, self.space, v, cell, value)
        return split or Split((node,), {})  # The variable has just lost all its values but one.

    def _by_discrete_part(self, found: Relaxed, cells: Ints, values: Floats) -> Step | Split | Candidate | None:
        """For a point that meets the conditions but is no witness. None if the trees and constraints accept it."""
        if self.discrete is None:
            return None
        node, space, proves, zeros = found.node, self.space, self.steps is not None, np.zeros(len(self.space))
        if not isinstance(self.discrete.solve(space.fixing(cells), self.deadline), Unsat):
            return None
        losses = Cost(np.where(node.box, found.bound.losses.min(axis=1), 0.0), zeros, zeros)
        answer = self.discrete.solve(node.box, self.deadline, Budget(losses, found.bound.slack * AFFORDABLE), proves)
        if isinstance(answer, Unsat):
            return self._step(found.multipliers) | {"discrete": answer.proof and answer.proof[0]}
        cost, amount = self.budget.cost, self.budget.amount
        if cost and self.has_budget and cost.least(space)[space.locate(answer.values)].sum() > amount:
            answer = self.discrete.solve(node.box, self.deadline, Budget(cost, amount), proves)
            if isinstance(answer, Unsat):
                return {"discrete": answer.proof and answer.proof[0]}
        other = space.locate(answer.values)
        if isinstance(inside := self._relaxed(node.copied()._replace(box=space.fixing(other))), Relaxed):
            there = inside.point.cells, inside.point.values
            if self._ascends(inside, *there) and (witness := self._witness(*there)) is not None:
                return Candidate(witness, True)
        return self._apart(found, cells, values, other)

    def _apart(self, found: Relaxed, cells: Ints, values: Floats, other: Ints) -> Split:
        """Split on the variable in which two points differ most, as the multipliers weigh it."""
        forms, node = self.forms, found.node
        terms = (
            forms.offsets[forms.lines[some]] + forms.slopes[forms.lines[some]] * at[:, None]
            for some, at in ((cells, values), (other, np.clip(values, node.low[other], node.high[other])))
        )
        distances = abs(next(terms) - next(terms)) @ abs(found.multipliers.forms)
        is_apart = (cells != other) & node.box[cells]
        if not is_apart.any():  # The first point lies among the values that the node has just lost.
            return Split((node,), {})
        v = int(np.where(is_apart, np.where(self.problem.reads, distances, np.inf), -1.0).argmax())
        return splits.between(node, self.space, other[v], cells[v])

    def _last_resort(self, found: Relaxed, is_clear: bool) -> Split | Candidate:
        """The programme's optimum is a real point, but no witness: it lies within rounding of a tie, or fails a test
        that only the judge knows. Cells and lattices can still be split, and a single point can be replayed.
        """
        node, space, (cells, values, _) = found.node, self.space, found.point
        point, starts = real(self.setting, cells, values), space.grid.starts[:-1]
        is_wide = space.grid.holding(node.box & (node.low < node.high))
        is_divisible = (np.add.reduceat(node.box, starts) > 1) | is_wide & (space.unit > 0)
        is_finite = not (is_wide & (space.unit == 0)).any()
        if self.problem.verdict(point) is False:
            for v in np.flatnonzero(is_divisible & (is_clear or is_finite)).tolist():
                if split := splits.halved(node, space, v, cells[v], values[v]):
                    return split
        return Candidate(point)
