"""Sums of diagrams as the trees and the linear terms of a spec."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import pairwise
from math import ceil, inf
from operator import or_
from typing import Any

import numpy as np

from xlogic.arrays import Array, Floats
from xlogic.errors import Unsupported
from xlogic.importers.columns import Column, Columns, flat
from xlogic.importers.nodes import Nodes, require_sound
from xlogic.importers.pmml.derived import Derived
from xlogic.importers.pmml.diagrams import Diagram, Fork, leaves, variables
from xlogic.importers.pmml.gaps import answered
from xlogic.importers.pmml.leaves import is_gap
from xlogic.importers.pmml.lowering import Lowering
from xlogic.importers.pmml.monotone import DOUBLE, Curve, computed
from xlogic.importers.pmml.sums import Sum, Term
from xlogic.importers.pmml.variables import Number, Variable
from xlogic.importers.spec import Limits, ModelSpec, Weights
from xlogic.importers.tree_terms import TreesAndWeights
from xlogic.model.decision import FirstMaximum

Group = dict[int, Term]  # The terms that share one diagram, by the score that each adds to.


class Body:
    """The spec of some scores, without its labels. The first of two may be left out, and is then zero."""

    def __init__(self, lowering: Lowering, sums: Sequence[Sum]) -> None:
        self.sums = [Sum(type=sums[0].type), *sums] if len(sums) == 1 else list(sums)
        diagrams = [*lowering.required, *(_diagram(group) for group in _grouped(self.sums)[0])]
        tested, self.constraints = answered(list(dict.fromkeys(diagrams)))
        self.formulas, in_one = lowering.formulas, cache(partial(_in_one_variable, lowering))
        self.sums = [replace(one, terms=tuple(map(in_one, one.terms))) for one in self.sums]
        self.groups, self.is_in_order = _grouped(self.sums)
        derived = (
            v for group in self.groups if type(d := _diagram(group)) is Fork and isinstance(v := d.variable, Derived)
        )
        tested = {variable: variable.everything for variable in derived} | tested
        self.accepted: dict[Variable, Any] = {one: one.everything for one in lowering.variables.values()}
        self.accepted |= tested
        self.places = {variable: place for place, variable in enumerate(self.accepted)}
        self.inputs, self.digest = list(lowering.variables.values()), lowering.document.digest
        # Without a curve, everything is a tree, so that the document's additions can be replayed.
        has_curves = any(isinstance(leaf, Curve) for group in self.groups for leaf in leaves(_diagram(group)))
        self.linear = [group for group in self.groups if has_curves and _is_linear(_diagram(group))]
        others = (group for group in self.groups if self.linear and not _is_linear(_diagram(group)))
        self.beside = [{score: term} for group in others for score, term in group.items()]  # Trees among linear terms.

    def spec(self) -> ModelSpec:
        kind = self.sums[0].type
        is_replayed = all(one.is_replayed and one.type == kind for one in self.sums) and self.is_in_order
        is_replayed = is_replayed and not self.linear
        body = self._weights() if self.linear else self._nodes(self.groups, kind if is_replayed else "double")
        margin = 0.0 if is_replayed else 2 * max(map(self._rounding, self.sums))
        start = np.array([one.start for one in self.sums], np.float32 if is_replayed and kind == "float" else float)
        require_sound(np.isfinite(start).all() and margin < inf, "its numbers are too large")
        wholes = (one.input.name for one in self.inputs if isinstance(one, Number) and one.input.type == "integer")
        return ModelSpec(
            body,
            start,
            FirstMaximum(len(start), margin=margin),
            np.zeros(0),
            len(self.inputs),
            tuple(one.input.name for one in self.inputs),
            takes_missing=True,
            repeatable=is_replayed,
            prepare=self.prepare,
            prepared_width=len(self.places),
            limits=Limits(frozenset(wholes), self.constraints),
            may_abstain=True,
            digest=self.digest,
        )

    def prepare(self, raw: Columns) -> Columns:
        """A column for each variable, which trees test and which rejects values, and then one for each linear term."""
        sources = {one: raw[one.place] for one in self.accepted if not isinstance(one, Derived)}
        own = {one: one.column(source, self.accepted[one]) for one, source in sources.items()}
        for one in (one for one in self.accepted if isinstance(one, Derived)):
            sources[one] = self.formulas.column(one, raw, own)
            own[one] = one.column(sources[one], self.accepted[one])
        zero = own[self.inputs[0]].then(np.zeros_like, float)
        terms = (_column(_diagram(group), sources, own) for group in self.linear)
        return [*map(own.get, self.accepted), *terms, *[zero] * len(self.beside)]

    def _weights(self) -> Weights:
        matrix = np.zeros((len(self.sums), len(self.places) + len(self.linear) + len(self.beside)))
        for place, group in enumerate(self.linear + self.beside, len(self.places)):
            for score, term in group.items():
                matrix[score, place] = term.weight
        require_sound(np.isfinite(matrix).all(), "its numbers are too large")
        curves = [leaf for group in self.linear for leaf in leaves(_diagram(group)) if isinstance(leaf, Curve)]
        rounding = max(one.rounding for one in self.sums) + 2 * max(curve.function.rounding for curve in curves)
        parts = matrix, abs(matrix), ceil(2 * rounding / DOUBLE)
        unweighted = [{0: term._replace(weight=1.0)} for group in self.beside for term in group.values()]
        return TreesAndWeights(*parts, trees=self._nodes(unweighted, "double")) if unweighted else Weights(*parts)

    def _rounding(self, total: Sum) -> float:
        """How far rounding can move a score, apart from the share that grows with the values of curves."""
        error = total.rounding * total.size
        for term in total.terms:
            values = [term.pick(leaf) for leaf in set(leaves(term.diagram)) if not is_gap(leaf)]
            curves = [one.function for one in values if isinstance(one, Curve)]
            largest = max((one.function.size if isinstance(one, Curve) else abs(one) for one in values), default=0.0)
            error += abs(term.weight) * largest * (total.rounding + 2 * max((c.rounding for c in curves), default=0.0))
        return error

    def _nodes(self, groups: list[Group], kind: Any) -> Nodes:
        groups = groups or [{len(self.sums) - 1: Term(0.0)}]
        width = 1 if all(len(group) == 1 for group in groups) else len(self.sums)
        sizes, rows, values, thresholds = [], list[tuple[int, int, bool]](), [], dict[int, Any]()
        for group in groups:
            nodes = [self._pruned(_diagram(group))]
            for node in nodes:  # The list grows as it is walked, which numbers the nodes breadth first.
                if type(node) is Fork:
                    half, variable = len(node.branches) // 2, node.variable
                    right = reduce(or_, (some for some, _ in node.branches[half:]))
                    thresholds[len(rows)] = variable.edges(right) or [inf]  # Only a missing value may go right.
                    rows.append((len(nodes), self.places[variable], not right & variable.missing))
                    nodes += [
                        self._pruned(Fork(variable, part)) for part in (node.branches[:half], node.branches[half:])
                    ]
                else:
                    rows.append((-1, 0, False))
            own = np.zeros((len(nodes), width))
            ends = [place for place, node in enumerate(nodes) if type(node) is not Fork and not is_gap(node)]
            for score, term in group.items():
                picked = computed("cast", kind, np.array([term.pick(nodes[place]) for place in ends], float))
                own[ends, score % width] = computed("*", kind, term.weight, picked)
            sizes.append(len(nodes))
            values.append(own)
        left, column, missing_left = np.array(rows).T
        first = [min(group) if width == 1 else 0 for group in groups]
        unused = np.zeros(len(rows))
        return Nodes.of(sizes, left, left + 1, column, unused, missing_left, np.vstack(values), first, thresholds)

    def _pruned(self, diagram: Diagram) -> Diagram:
        """The first fork or leaf that is left without the branches that no row of the domain takes."""
        while type(diagram) is Fork:
            accepted = self.accepted[diagram.variable]
            live = [(some, child) for some, child in diagram.branches if not is_gap(child) and some & accepted]
            if len(live) > 1:
                return Fork(diagram.variable, live)
            diagram = live[0][1] if live else None
        return diagram


def _diagram(group: Group) -> Diagram:
    return next(iter(group.values())).diagram


def _grouped(sums: Sequence[Sum]) -> tuple[list[Group], bool]:
    """The terms by their diagrams, and whether the groups keep the order of each score's terms."""
    places: dict[Any, int] = {}
    groups: list[Group] = []
    is_in_order = True
    for score, total in enumerate(sums):
        seen, order = Counter[Any](), []
        for term in total.terms:
            seen[term.diagram] += 1
            # Equal constants have nothing to share, and would tie the order of one score to that of another.
            key = (term.diagram if type(term.diagram) is Fork else (score, term.diagram), seen[term.diagram])
            order.append(places.setdefault(key, len(groups)))
            groups += [{}] * (order[-1] == len(groups))
            groups[order[-1]][score] = term
        is_in_order &= all(one < other for one, other in pairwise(order))
    return groups, is_in_order


def _in_one_variable(lowering: Lowering, term: Term) -> Term:
    """A term whose slope depends on another column becomes a variable with a formula."""
    curves = {leaf.variable for leaf in leaves(term.diagram) if isinstance(leaf, Curve)}
    if not curves or (len(variables(term.diagram) | curves) == 1 and not isinstance(curves.pop(), Derived)):
        return term
    numbers = lowering.leaves.map(term.diagram, lambda leaf: leaf if is_gap(leaf) else term.pick(leaf))
    variable = lowering.formulas.derived(lowering.formulas.of(numbers))
    return Term(Fork(variable, [(variable.everything, Curve(variable))]), term.weight)


def _is_linear(diagram: Diagram) -> bool:
    """Whether a term is a function of one column, and has plain numbers or curves as its leaves."""
    curves = any(isinstance(leaf, Curve) for leaf in leaves(diagram))
    is_plain = all(isinstance(leaf, float | Curve) or is_gap(leaf) for leaf in leaves(diagram))
    if curves and not is_plain:
        raise Unsupported("this PMML model has a linear model in only some segments; export each as a model of its own")
    return is_plain and len(variables(diagram)) == 1


def _column(fork: Fork, sources: dict[Variable, Column], own: dict[Variable, Column]) -> Column:
    """A term's value as a column. Where it has none it is zero, since its variable's own column rejects the row."""
    variable = fork.variable
    branches = [(some, leaf) for some, leaf in fork.branches if not is_gap(leaf)]
    slopes = [leaf.function.slope if isinstance(leaf, Curve) else 0.0 for _, leaf in branches]

    def piecewise(pieces: Sequence[Any], values: Array) -> Floats:
        result = np.zeros(len(values))
        for (some, _), piece in zip(branches, pieces, strict=True):
            inside = variable.contains(some, values)
            result[inside] = piece(values[inside]) if isinstance(piece, Curve) else piece
        return result

    heights = partial(piecewise, [leaf for _, leaf in branches])
    if not isinstance(variable, Number):
        return own[variable].then(heights, float)
    jumps = [edge for some, _ in fork.branches for edge in some.edges if edge > -inf]
    slope = None if None in slopes else partial(piecewise, slopes) if any(slopes) else flat
    source = sources[variable]
    # `then` would take the largest float for a rejection, which could break a piece's monotony at its very end.
    return replace(source.then(heights, float, slope, jumps), apply=lambda values: heights(source.numbers(values)))
