"""A problem in a box, written out as DIMACS or SMT-LIB. Names go into comments only, as JSON strings."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import NEVER, Deadline
from xlogic.model.features import Layout
from xlogic.problem.cost import Cost
from xlogic.problem.problem import Problem, Sum
from xlogic.problem.variables import Point
from xlogic.solvers.encodings.cnf import PbEncoding
from xlogic.solvers.encodings.smt import Arithmetic
from xlogic.solvers.encodings.tree_encoding import TreeEncoding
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
    """Each disjunct must be one sum if any has slopes: then a cell's best value stands for the cell exactly."""
    require_no_curves(problem)
    encoding = TreeEncoding(problem.relaxed(), box)
    guards = {}
    for total in encoding.problem.sums:
        sums = PbEncoding(encoding, encoding.terms(total, NEVER), NEVER)
        guards[total] = sums.at_least(-Fraction(total.constant) - Fraction(total.margin))
    _require_a_disjunct(encoding, guards, ties)
    comments = [f"c {line}" for line in (*heading, *_cells(encoding, legend, ""))]
    clauses = [" ".join(map(str, [*clause, 0])) for clause in encoding.clauses]
    return "\n".join([*comments, f"p cnf {encoding.count} {len(clauses)}", *clauses, ""])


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
