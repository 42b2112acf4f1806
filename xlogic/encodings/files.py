"""A problem in a box, written out as DIMACS or SMT-LIB. Names go into comments only, as JSON strings."""

import json
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.encodings.cnf import Tally
from xlogic.encodings.skeleton import Skeleton
from xlogic.encodings.smt import Arithmetic
from xlogic.model.features import Layout
from xlogic.model.problem import Problem

NEVER = Deadline(np.inf)


def dimacs(problem: Problem, box: Bools, ties: Sequence[Floats], heading: Sequence[str], layout: Layout) -> str:
    """Each way must be one sum if any has slopes: then a cell's best value stands for the cell exactly."""
    skeleton = Skeleton(problem.relaxed(), box)
    guards = {}
    for total in skeleton.problem.sums:
        tally = Tally(skeleton, skeleton.terms(total, NEVER), NEVER)
        tally.refine(NEVER, fully=True)
        guards[total] = tally.at_least(-Fraction(total.constant) - Fraction(total.margin))
    _require_a_way(skeleton, [[guards[total] for total in way] for way in skeleton.problem.ways], ties)
    comments = [f"c {line}" for line in (*heading, *_legend(skeleton, layout, ""))]
    clauses = [" ".join(map(str, [*clause, 0])) for clause in skeleton.clauses]
    return "\n".join([*comments, f"p cnf {skeleton.count} {len(clauses)}", *clauses, ""])


def smtlib(problem: Problem, box: Bools, ties: Sequence[Floats], heading: Sequence[str], layout: Layout) -> str:
    arithmetic = Arithmetic(problem, box)
    guards = {total: arithmetic.at_least(arithmetic.value_of(total, NEVER), -total.margin) for total in problem.sums}
    _require_a_way(arithmetic.skeleton, [[guards[total] for total in way] for way in problem.ways], ties)
    numbers = [f"x{v} is {json.dumps(layout.names[v])}" for v in arithmetic.numbers]
    comments = [f"; {line}" for line in (*heading, *_legend(arithmetic.skeleton, layout, "b"), *numbers)]
    logic = "QF_LIRA" if problem.space.unit[list(arithmetic.numbers)].any() else "QF_LRA"
    return "\n".join([*comments, f"(set-logic {logic})", *arithmetic.take(NEVER), "(check-sat)", ""])


def _require_a_way(skeleton: Skeleton, ways: list[list[int]], ties: Sequence[Floats]) -> None:
    chosen = [skeleton.new() for _ in ways]
    for choice, guards in zip(chosen, ways, strict=True):
        for guard in guards:
            skeleton.add([-choice, guard])
    skeleton.add(chosen)
    for values in ties:
        skeleton.add(skeleton.elsewhere(values))


def _legend(skeleton: Skeleton, layout: Layout, prefix: str) -> Iterator[str]:
    space = skeleton.problem.space
    for v, feature in enumerate(layout.features):
        for place, cell in enumerate(skeleton.open_cells(v)):
            low, high = (feature.decode(end[cell]) for end in (space.low, space.high))
            values = (
                "missing" if np.isnan(space.low[cell]) else json.dumps(low if low == high else [low, high], default=str)
            )
            later = " or a later value" * bool(place or skeleton.beyond[cell] > 0)
            yield f"{prefix}{skeleton.at_least[cell]}: {json.dumps(feature.name)} is {values}{later}"
