"""Putting a question about models in the form of a problem.

A builder starts with one point that ranges over a model's domain. Further points, and requirements on them, are added
in any order. This asks whether changing only the first feature can turn class 1 into another:

>>> import numpy as np, xlogic
>>> from sklearn.tree import DecisionTreeClassifier
>>> from xlogic.clock import Deadline
>>> from xlogic.solvers import open_oracle
>>> rows = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
>>> model = xlogic.Explainer(DecisionTreeClassifier().fit(rows, [0, 0, 0, 1]), rows).core.binding.model
>>> p = ProblemBuilder(model)
>>> x = p.first
>>> y = p.point(same_as=x, except_for=[0])
>>> problem = p.require(model.differs(x, 1), model.predicts(y, 1)).problem
>>> witness = open_oracle(problem).solve(problem.space.open, Deadline.after(60)).values
>>> model.classifier.classify(np.array([x.read(witness), y.read(witness)]))
array([0, 1])
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from xlogic.arrays import Array, Floats, Ints, ranges
from xlogic.formulas import Formula
from xlogic.model.definitions import Definition, Definitions
from xlogic.model.leaves import CellSets, Leaves
from xlogic.model.network import Network
from xlogic.model.space import Space
from xlogic.problem.boxes import cell_box, either, outside
from xlogic.problem.model_on_domain import ClassCondition, ModelOnDomain
from xlogic.problem.problem import Comparison, Problem, Sum
from xlogic.problem.self_composition import linear_cuts, self_composed
from xlogic.problem.variables import ON, FeatureVariable, Indicator, Point, VariableGroups


class Inequality(NamedTuple):
    """The requirement that sum(factor * value) >= least, over variables that hold numbers."""

    factors: Mapping[FeatureVariable, float]
    least: float


class ProblemBuilder:
    """Builds on `start`, which by default is the model's whole domain. `problem` is what has been built so far.

    Variables are numbered in the order in which they are added, and certificates rely on that.
    """

    def __init__(self, model: ModelOnDomain, start: Problem | None = None) -> None:
        self.model, self.first, self.problem = model, model.point, start or model.any_class()

    def point(self, same_as: Point, except_for: ArrayLike, fixed: ArrayLike = (), constrained: bool = True) -> Point:
        """A twin of a point: it shares all that point's variables, except for some features.

        `fixed` lists cells to which some of those are fixed. If `constrained`, the twin lies in the domain.
        """
        model, problem, starts = self.model, self.problem, self.model.space.grid.starts
        own, fixed = np.array(except_for, np.int64), np.array(fixed, np.int64)
        redefined = model.layout.definitions.downstream(own)
        indicators = range(len(model.coarse.grid), len(model.space)) if constrained else ()
        copied = np.array([*own, *(one.variable for one in redefined), *indicators], np.int64)
        space, variables, cells = problem.space.with_copies(copied), same_as.variables.copy(), same_as.cells.copy()
        variables[copied] = np.arange(len(problem.space), len(space))
        cells[ranges(starts[copied], starts[copied + 1])] = np.arange(len(problem.space.open), len(space.open))
        space = replace(space, open=space.fixing(cells[fixed]))
        twin = Point(same_as.features, variables, cells, own, fixed)
        instance = None if problem.instance is None else np.append(problem.instance, problem.instance[copied])
        self.problem = replace(problem.in_larger(space), instance=instance)
        self.define(*(one.moved(variables) for one in redefined))
        if constrained:
            constraints = Leaves.joined([problem.constraints, twin.of_leaves(model.constraints, space)[0]])
            comparisons = (*problem.comparisons, *map(twin.of_comparison, model.comparisons))
            self.problem = replace(self.problem, constraints=constraints, comparisons=comparisons)
        if constrained and model.domain.region:
            plausible = model.any_class()
            self._conjoin(self._placed(plausible, twin), lambda witness: plausible.judge(twin.read(witness)))
        return twin

    def computed(self, formulas: Mapping[int, Formula]) -> Point:
        """A twin of the first point, in which each of some features has a formula of its value there, named "x".

        Those may take any value of the model's domain, even if the first point's own were limited further.
        """
        judge, known = self.problem.judge, len(self.problem.space)
        self.problem = replace(self.problem, judge=lambda witness: judge(witness[:known]))
        twin, earlier = self.point(self.first, list(formulas), constrained=False), self.problem.definitions or ()
        own = [Definition(twin[v], formula, {"x": v}, False) for v, formula in formulas.items()]
        space = _as_in(self.problem.space, self.model.space, twin)
        self.problem = replace(self.problem, space=space, definitions=Definitions((*own, *earlier)))
        return twin

    def require_at(self, point: Point, alone: Problem) -> "ProblemBuilder":
        """Require that a point satisfies the sums of a problem about one row."""
        self._conjoin(
            self._placed(alone.in_larger(self.model.space), point), lambda found: alone.judge(found[point.variables])
        )
        return self

    def define(self, *definitions: Definition) -> None:
        """Bind some variables to formulas, which may read those that are defined already."""
        if definitions:
            self.problem = replace(
                self.problem, definitions=Definitions((*(self.problem.definitions or ()), *definitions))
            )

    def indicators(self, count: int) -> list[Indicator]:
        known = len(self.problem.space)
        self.problem = self.problem.in_larger(self.problem.space.with_indicators(count))
        return list(map(Indicator, range(known, known + count)))

    def require(self, *requirements: ClassCondition | Inequality | Sum | Problem | list[CellSets]) -> "ProblemBuilder":
        """Add requirements. A list of disjoint boxes requires that one of them holds, and a problem that its sums do.

        A condition's model may be any that has this model's grid. That the first point loses a class and a twin keeps
        it is far easier to solve if it is required in one call, in that order, since the two are then self-composed.
        """
        match conditions := [one for one in requirements if isinstance(one, ClassCondition)]:
            case [loses, keeps] if (
                loses.model is keeps.model
                and loses.point is self.first
                and not loses.has_class
                and keeps.has_class
                and loses.label == keeps.label
                and not isinstance(loses.model.classifier, Network)  # Nothing cancels between its two copies.
            ):
                self._conjoin(self_composed(loses, keeps, self.problem), loses.judge, keeps.judge)
            case _:
                for condition in conditions:
                    self._conjoin(self._placed(condition.model.problem_of(condition), condition.point), condition.judge)
        if constraints := [one for one in requirements if isinstance(one, list)]:
            self.problem = self.problem.obeying(*constraints)
        for one in requirements:
            if isinstance(one, Sum):
                self.problem = replace(self.problem, disjuncts=tuple((*sums, one) for sums in self.problem.disjuncts))
            elif isinstance(one, Problem):
                self._conjoin(one.in_larger(self.problem.space), one.judge)
            elif isinstance(one, Inequality):
                self._compare(one)
        return self

    def groups(self, members: Sequence[Sequence[int]], instance: Floats) -> VariableGroups:
        """One variable for each set of variables, which differs from the instance's whenever the set has changed.

        A lone variable stands for itself. Any other set gets an indicator, and a variable may leave its cell in the
        instance only while the indicator of a set that holds it is on.
        """
        owners: dict[int, list[int]] = {}
        for group, variables in enumerate(members):
            for variable in variables:
                owners.setdefault(variable, []).append(group)
        shared = [group for group, own in enumerate(members) if len(own) != 1 or len(owners[own[0]]) > 1]
        indicator = dict(zip(shared, self.indicators(len(shared)), strict=True)) if shared else {}
        cells, grid = self.problem.space.locate(instance), self.problem.space.grid
        all_off = {v: {indicator[g]: ~ON for g in groups} for v, groups in owners.items() if groups[0] in indicator}
        self.require(*(either([cell_box([cells[v]], grid)], outside(box)) for v, box in all_off.items()))
        return VariableGroups([[indicator[g]] if g in indicator else own for g, own in enumerate(members)], grid)

    def _placed(self, alone: Problem, point: Point) -> Problem:
        """A copy of the trees and sums of a problem about one row, over the variables of a point."""
        space = self.problem.space
        leaves, alive = point.of_leaves(alone.leaves, space)

        def placed(total: Sum) -> Sum:
            return point.of_sum(replace(total, weights=total.weights[alive[alone.leaves.of_trees(total.trees)]]), space)

        return replace(alone.with_sums(placed), leaves=leaves, quanta=alone.quanta[alive])

    def _conjoin(self, added: Problem, *judges: Callable[[Floats], bool | None]) -> None:
        self.problem = self.problem.conjoined(added, *judges)

    def _compare(self, inequality: Inequality) -> None:
        (indicator,), terms = self.indicators(1), tuple((v, Fraction(k)) for v, k in inequality.factors.items())
        comparison = Comparison(indicator, terms, -Fraction(inequality.least), False, (2.0**-52,) * len(terms))
        problem = self.problem.obeying([indicator.on])
        disjuncts = tuple((*sums, *linear_cuts(sums)) for sums in problem.disjuncts)
        self.problem = replace(problem, comparisons=(*problem.comparisons, comparison), disjuncts=disjuncts)


def _as_in(space: Space, model: Space, twin: Point) -> Space:
    """A problem's space, in which a twin's own variables have the cells and the lattices that the model gives them."""

    def copied(part: str, places: Ints) -> Array:
        table, is_own = getattr(space, part).copy(), places != np.arange(len(places))
        table[places[is_own]] = getattr(model, part)[is_own]
        return table

    parts = dict.fromkeys(("open", "low", "high"), twin.cells) | dict.fromkeys(("unit", "anchor"), twin.variables)
    tables: dict[str, Any] = {part: copied(part, places) for part, places in parts.items()}
    return replace(space, **tables)


def class_lost(model: ModelOnDomain, label: int, differing: ArrayLike, fixed: ArrayLike = ()) -> tuple[Problem, Point]:
    """The points that lack a class although a twin, which differs only in some features, has it. Also that twin."""
    p = ProblemBuilder(model)
    twin = p.point(same_as=p.first, except_for=differing, fixed=fixed)
    return p.require(model.differs(p.first, label), model.predicts(twin, label)).problem, twin
