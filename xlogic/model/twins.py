"""Problems about two points at once: one keeps a class, and the other, which shares most of it, does not.

The variables in which they may differ get a *twin* for the keeping point. Each tree is walked for both
points, so that one leaf holds both of their weights and whatever they have in common cancels exactly.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from xlogic.arrays import Bools, Floats, Ints, ranges
from xlogic.clock import OutOfTime
from xlogic.model.decision import Lead
from xlogic.model.leaves import Leaves, leaves_of
from xlogic.model.problem import Comparison, Problem, Sum
from xlogic.model.scope import Scope
from xlogic.model.space import Space

MOST_RUNS = 3_000_000  # A larger problem takes too long to set up between two looks at the clock.


@dataclass(frozen=True, eq=False)
class Copy:
    """Where the variables and cells of a scope lie for one more point."""

    variables: Ints
    cells: Ints

    @classmethod
    def added(cls, space: Space, scope: Scope, differing: Ints, fixed: Ints) -> tuple[Space, "Copy"]:
        """A larger space with twins of the differing variables, some of them fixed to these cells."""
        starts, larger = scope.space.grid.starts, space.with_copies(differing)
        variables, cells = np.arange(len(scope.space)), np.arange(starts[-1])
        variables[differing] = np.arange(len(space), len(larger))
        cells[ranges(starts[differing], starts[differing + 1])] = np.arange(len(space.open), len(larger.open))
        return replace(larger, open=larger.fixing(cells[fixed])), cls(variables, cells)

    def of_sum(self, total: Sum, size: int) -> Sum:
        def placed(table: Floats | None) -> Floats | None:
            return None if table is None else np.bincount(self.cells, table[: len(self.cells)], size).astype(float)

        return replace(total, offsets=placed(total.offsets), slopes=placed(total.slopes))

    def of_comparison(self, comparison: Comparison) -> Comparison:
        terms = tuple((int(self.variables[v]), factor) for v, factor in comparison.terms)
        return replace(comparison, switch=int(self.variables[comparison.switch]), terms=terms)

    def of_leaves(self, leaves: Leaves, space: Space) -> tuple[Leaves, Bools]:
        moved = leaves.moved(self.cells)
        alive = moved.meeting(space.open, space.grid)
        return moved.only(alive), alive


def twin_domain(scope: Scope, differing: Ints, fixed: Ints) -> tuple[Problem, Copy]:
    """Points that obey the constraints, as do their twins. `fixed` gives the cells of those twins that are known."""
    single, doubled = scope.anything(), np.append(differing, np.arange(len(scope.layout.features), len(scope.space)))
    space, twin = Copy.added(scope.space, scope, doubled, fixed)
    problem = replace(
        single,
        space=space,
        rules=Leaves.joined([scope.rules, twin.of_leaves(scope.rules, space)[0]]),
        comparisons=(*scope.comparisons, *map(twin.of_comparison, scope.comparisons)),
        origin=None if single.origin is None else np.append(single.origin, single.origin[doubled]),
    )
    return problem, twin


def twin_problem(scope: Scope, label: int, differing: Ints, fixed: Ints) -> tuple[Problem, Copy]:
    """Points of another class whose twin has this one."""
    model, leaving, keeping = scope.classifier, scope.leaving(label), scope.reaching(label)
    if len(scope.leaves[0].runs) > MOST_RUNS:
        raise OutOfTime
    domain, twin = twin_domain(scope, differing, fixed)
    space = domain.space
    size, itself = len(space.open), Copy(np.arange(len(scope.space)), np.arange(len(scope.space.open)))
    seeds, alive = twin.of_leaves(scope.leaves[0], space)
    leaves, nodes, seed = leaves_of(model.trees, space.grid, seeds, MOST_RUNS)
    twin_nodes = scope.leaves[1][alive][seed]

    def gains(lead: Lead, trees: Ints) -> tuple[Bools, Bools]:
        """The leaves and the cells in which the change helps a lead. A class cannot be lost without one."""
        members = leaves.of_trees(trees)
        rises = [model.trees.addends(nodes[members], k) - model.trees.addends(twin_nodes[members], k) for k in lead[:2]]
        return (rises[0] > 0) | (rises[1] < 0), _helpful_cells(scope, lead, differing, fixed, size)

    ways = []
    for leave, keep in product(model.rule.ways_from(label), model.rule.ways_to(label)):
        flips = {lead: itself.of_sum(scope.sum_of(lead, leaves, nodes), size) for lead in leave}
        stays = {lead[:2]: twin.of_sum(scope.sum_of(lead, leaves, twin_nodes), size) for lead in keep}
        swings = [
            _swing(flip, stays[lead.behind, lead.ahead], *gains(lead, flip.trees))
            for lead, flip in flips.items()
            if (lead.behind, lead.ahead) in stays
        ]
        ways.append((*flips.values(), *stays.values(), *swings))
    problem = replace(
        domain,
        leaves=leaves,
        grains=np.minimum(model.grains[nodes], model.grains[twin_nodes]),
        ways=tuple(ways),
        judge=lambda values: all_of(leaving.judge(values), keeping.judge(values[twin.variables])),
    )
    return problem, twin


def also_leaving(problem: Problem, scope: Scope, label: int, fixed: Ints) -> Problem:
    """The same problem, where the point must also have another class when these cells replace its own."""
    leaving, variables = scope.leaving(label), scope.space.grid.owners[fixed]
    space, copy = Copy.added(problem.space, scope, variables, fixed)
    leaves, alive = copy.of_leaves(leaving.leaves, space)
    grown = problem.in_larger(space)

    def copied(total: Sum) -> Sum:
        weights = total.weights[alive[leaving.leaves.of_trees(total.trees)]]
        return copy.of_sum(
            replace(total, trees=total.trees + problem.leaves.tree_count, weights=weights), len(space.open)
        )

    return replace(
        grown,
        leaves=Leaves.joined([problem.leaves, leaves]),
        grains=np.append(problem.grains, leaving.grains[alive]),
        ways=tuple(old + new for old, new in product(grown.ways, leaving.with_sums(copied).ways)),
        judge=lambda values: all_of(problem.judge(values), leaving.judge(values[copy.variables])),
    )


def all_of(*verdicts: bool | None) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True


def _helpful_cells(scope: Scope, lead: Lead, differing: Ints, fixed: Ints, size: int) -> Bools:
    helpful, space = np.zeros(size, bool), scope.space
    if linear := scope.classifier.linear:
        offsets, slopes = (table[:, lead.ahead] - table[:, lead.behind] for table in (linear.offsets, linear.slopes))
        before = {int(space.grid.owners[cell]): cell for cell in fixed}
        for variable in differing:
            cells = np.arange(space.grid.starts[variable], space.grid.starts[variable + 1])
            ends = offsets[cells] + slopes[cells] * np.nan_to_num([space.low[cells], space.high[cells]])
            own = before.get(variable)
            if own is None:
                helpful[cells] = True
            else:
                # On one line, the slope's sign tells, even where the sums round to the same float.
                same_line = (offsets[cells] == offsets[own]) & (slopes[cells] == slopes[own])
                rises = ends.max(axis=0) > ends[0, own - cells[0]]
                helpful[cells] = np.where(same_line, slopes[cells] * (cells - own) > 0, rises)
    return helpful


def _swing(flip: Sum, stay: Sum, helpful_leaves: Bools, helpful_cells: Bools) -> Sum:
    """The two sums added, with a small bonus for each helpful leaf or cell, of which one is required."""
    margin, weights = flip.margin + stay.margin, flip.weights + stay.weights
    tables = [
        None if a is None or b is None else a + b for a, b in ((flip.offsets, stay.offsets), (flip.slopes, stay.slopes))
    ]
    sizes = [abs(part).max(initial=0.0) for part in (flip.weights, flip.offsets, flip.slopes) if part is not None]
    bonus = max(4 * margin, 1e-5 * max(sizes), 1e-9)
    offsets = None if tables[0] is None else tables[0] + bonus * helpful_cells
    constant = flip.constant + stay.constant - bonus
    return Sum(
        constant, flip.trees, weights + bonus * helpful_leaves, margin + bonus / 4, False, offsets, tables[1], bonus
    )
