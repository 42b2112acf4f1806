"""A problem in a box, written out as DIMACS, WCNF, OPB or SMT-LIB. Names go into comments only, as JSON strings."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from math import floor
from typing import Any

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.clock import NEVER, Deadline
from xlogic.model.features import Layout
from xlogic.problem.cost import Cost
from xlogic.problem.problem import Problem, Sum
from xlogic.problem.variables import Point
from xlogic.solvers.encodings.cnf import PbEncoding
from xlogic.solvers.encodings.smt import Arithmetic
from xlogic.solvers.encodings.tree_encoding import Term, TreeEncoding
from xlogic.solvers.ties import require_no_curves

Legend = dict[int, tuple[str, Callable[[float], Any]]]  # For a variable: what to call it, and how to read its values.


def legend_of(layout: Layout, twin: Point | None = None, groups: Mapping[int, str] | None = None) -> Legend:
    """A variable of `groups` that is no feature and no twin is a group's indicator."""
    legend: Legend = {v: (json.dumps(feature.name), feature.decode) for v, feature in enumerate(layout.features)}
    for feature, v in zip(layout.features, twin.variables.tolist() if twin else (), strict=False):
        legend.setdefault(v, (f"the twin's {json.dumps(feature.name)}", feature.decode))
    for v, name in (groups or {}).items():
        legend.setdefault(v, (f"that {json.dumps(name)} changes", bool))
    return legend


def dimacs(problem: Problem, box: Bools, ties: Sequence[Floats], heading: Sequence[str], legend: Legend) -> str:
    encoding = _in_clauses(problem, box, ties)
    comments = [f"c {line}" for line in (*heading, *_cells(encoding, legend, ""))]
    return "\n".join(
        [*comments, f"p cnf {encoding.count} {len(encoding.clauses)}", *map(_clause, encoding.clauses), ""]
    )


def wcnf(
    problem: Problem, box: Bools, ties: Sequence[Floats], heading: Sequence[str], legend: Legend, stays: Ints
) -> str:
    """The same clauses as hard ones, and for each cell of `stays` a soft one, that its variable is in it."""
    encoding = _in_clauses(problem, box, ties)
    soft = [f"1 {encoding.is_in(cell)} 0" for cell in stays.tolist()]
    comments = [f"c {line}" for line in (*heading, *_cells(encoding, legend, ""))]
    return "\n".join([*comments, *(f"h {_clause(clause)}" for clause in encoding.clauses), *soft, ""])


def opb(
    problem: Problem, box: Bools, ties: Sequence[Floats], heading: Sequence[str], legend: Legend, stays: Ints
) -> str:
    """The same with each sum as one constraint, whose whole coefficients are the exact weights in a common unit."""
    require_no_curves(problem)
    encoding = TreeEncoding(problem.relaxed(), box)
    guards = {total: encoding.new() for total in encoding.problem.sums}
    rows = [_guarded(encoding.terms(total, NEVER), _bound(total), guard) for total, guard in guards.items()]
    _require_a_disjunct(encoding, guards, ties)
    # A literal of its own for each change keeps the objective free of a constant.
    changes = [encoding.new() for _ in stays]
    for cell, change in zip(stays.tolist(), changes, strict=True):
        encoding.add([encoding.is_in(cell), change])
    lines = [*(_at_least([(1, literal) for literal in clause], 1) for clause in encoding.clauses), *rows]
    comments = [f"* {line}" for line in (*heading, *_cells(encoding, legend, "x"))]
    objective = [f"min: {' '.join(f'+1 x{change}' for change in changes)} ;"] if changes else []
    return "\n".join([f"* #variable= {encoding.count} #constraint= {len(lines)}", *comments, *objective, *lines, ""])


def _guarded(terms: list[Term], bound: Fraction, guard: int) -> str:
    """While the guard is true, the terms fall short of their best by no more than the bound allows."""
    bests = [Fraction(max(term.weights, default=0.0)) for term in terms]
    gaps = [[best - Fraction(weight) for weight in term.weights] for best, term in zip(bests, terms, strict=True)]
    scale = max((gap.denominator for some in gaps for gap in some), default=1)
    allowance, worst = floor(scale * (sum(bests) - bound)), int(scale * sum(max(some, default=0) for some in gaps))
    each = (pair for term, some in zip(terms, gaps, strict=True) for pair in zip(some, term.literals, strict=True))
    return _at_least([*((-int(scale * gap), x) for gap, x in each), (max(worst - allowance, 1), -guard)], -allowance)


def _at_least(products: list[tuple[int, int]], least: int) -> str:
    """The linear format has no negated literal, so one is written as 1 less its variable."""
    factors: Counter[int] = Counter()
    for factor, literal in products:
        factors[abs(literal)] += factor if literal > 0 else -factor
        least -= factor * (literal < 0)
    return f"{' '.join(f'{factor:+} x{v}' for v, factor in factors.items() if factor) or '+0 x1'} >= {least} ;"


def _bound(total: Sum) -> Fraction:
    return -Fraction(total.constant) - Fraction(total.margin)


def _clause(literals: list[int]) -> str:
    return " ".join(map(str, [*literals, 0]))


def _in_clauses(problem: Problem, box: Bools, ties: Sequence[Floats]) -> TreeEncoding:
    """Each disjunct must be one sum if any has slopes: then a cell's best value stands for the cell exactly."""
    require_no_curves(problem)
    encoding = TreeEncoding(problem.relaxed(), box)
    guards = {}
    for total in encoding.problem.sums:
        sums = PbEncoding(encoding, encoding.terms(total, NEVER), NEVER)
        guards[total] = sums.at_least(_bound(total))
    _require_a_disjunct(encoding, guards, ties)
    return encoding


def smtlib(
    problem: Problem,
    box: Bools,
    ties: Sequence[Floats],
    heading: Sequence[str],
    legend: Legend,
    *,
    status: str | None = None,
    cost: Cost | None = None,
    budget: float = np.inf,
    deadline: Deadline = NEVER,
) -> str:
    require_no_curves(problem)
    arithmetic = Arithmetic(problem, box)
    sums = dict.fromkeys(total for disjunct in problem.disjuncts for total in disjunct)
    guards = {total: arithmetic.at_least(arithmetic.value_of(total, deadline), -total.margin) for total in sums}
    _require_a_disjunct(arithmetic.encoding, guards, ties)
    if cost is not None and budget < np.inf:
        arithmetic.encoding.add([arithmetic.at_least(arithmetic.saving_of(cost), -budget)])
    numbers = [f"x{v} is {legend[v][0]}" for v in arithmetic.numbers]
    comments = [f"; {line}" for line in (*heading, *_cells(arithmetic.encoding, legend, "b"), *numbers)]
    logic = "QF_LIRA" if problem.space.unit[list(arithmetic.numbers)].any() else "QF_LRA"
    expected = [f"(set-info :status {status})"] if status else []
    return "\n".join([*comments, f"(set-logic {logic})", *expected, *arithmetic.take(deadline), "(check-sat)", ""])


def _require_a_disjunct(encoding: TreeEncoding, guards: Mapping[Sum, int], ties: Sequence[Floats]) -> None:
    chosen = [encoding.new() for _ in encoding.problem.disjuncts]
    for choice, disjunct in zip(chosen, encoding.problem.disjuncts, strict=True):
        for total in disjunct:
            encoding.add([-choice, guards[total]])
    encoding.add(chosen)
    for values in ties:
        encoding.add(encoding.elsewhere(values))


def _cells(encoding: TreeEncoding, legend: Legend, prefix: str) -> Iterator[str]:
    space = encoding.problem.space
    for v, (name, decode) in legend.items():
        for place, cell in enumerate(encoding.open_cells(v)):
            low, high = (decode(end[cell]) for end in (space.low, space.high))
            ends = low if low == high else [low, high]
            values = "missing" if np.isnan(space.low[cell]) else json.dumps(ends, default=str)
            later = " or a later value" * bool(place or encoding.beyond[cell] > 0)
            yield f"{prefix}{encoding.at_least[cell]}: {name} is {values}{later}"
