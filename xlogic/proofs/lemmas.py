"""Proofs about defined variables. What the oracle learns becomes lemmas, after which cells alone are refuted.

A table needs only its splits. A box that is ruled out needs cases, which are found on the checker's own `Room`, by
shaving and bisecting its sources until interval arithmetic refutes each part.
"""

import struct
from collections.abc import Iterator
from functools import partial

import numpy as np

from xlogic.arrays import Bools
from xlogic.clock import Deadline
from xlogic.problem.cost import Budget
from xlogic.problem.problem import Problem
from xlogic.proofs.checker import Interval, Json, Room
from xlogic.proofs.form import ranges_of
from xlogic.proofs.refusal import UNPROVABLE, refuse
from xlogic.solvers import DEFAULT, open_oracle
from xlogic.solvers.oracle import Proof, Unsat

MOST_CASES = 20_000  # Of one lemma. One that needs more hangs on a balance that intervals close in on too slowly.
NEAR_ENOUGH = 256  # A shave is found to within this part of what it leaves.
WORTH_A_CASE = 8  # It is made if it takes off at least this part of the floats in an interval.
Values = dict[int, Interval]


def with_lemmas(problem: Problem, box: Bools, budget: Budget, deadline: Deadline) -> tuple[Proof, list[Json]]:
    """The steps for each disjunct, and the lemmas that they rest on, without their cases."""
    from xlogic.solvers.defined.backend import Defined, Learnt  # It is slow to load.

    if problem.networks:
        refuse("the checker cannot follow a network beside a formula")
    oracle = Defined(problem, DEFAULT, open_oracle)
    learnt = Learnt(oracle.relaxed, box)
    for _ in oracle.refining(learnt, budget, deadline, narrows=False):
        refuse("beside a formula, the checker cannot follow a squared cost, or the order of two values of a source")
    lemmas = [
        {"table": v, "splits": [split if split[0] >= 0 else 0 for split in table.splits.tolist()]}
        for v, table in zip(oracle.spatial.definitions.variables, learnt.tables, strict=False)
    ]
    lemmas += [{"box": _box(learnt.sides(cells), problem)} for cells in learnt.excluded]
    if not isinstance(answer := open_oracle(learnt.problem).solve(box, deadline, budget, prove=True), Unsat):
        refuse(UNPROVABLE)
    return answer.proof or refuse(UNPROVABLE), lemmas


def _box(sides: dict[int, Bools], problem: Problem) -> Json:
    """The checker's indicators have no last cell for missing, which is never open."""
    space = problem.space
    return {
        str(v): ranges_of(cells & (space.open | ~space.grid.missing)[space.grid.cells(v)]) for v, cells in sides.items()
    }


def cases_of(room: Room, deadline: Deadline) -> Iterator[Json]:
    pending, start = [(room.start, 0)], room.start
    for _ in range(MOST_CASES):
        deadline.check()
        values, depth = pending.pop()
        if room.fails(values):
            yield 0
        else:
            yield list(split := _split(room, values, start, depth))
            pending += [(side, depth + 1) for side in room.sides(values, *split)[::-1]]
        if not pending:
            return
    refuse("the balance between its formulas is too fine for interval arithmetic")


def _split(room: Room, values: Values, start: Values, depth: int) -> tuple[int, float | None]:
    """Missing is set apart first. Then comes a shave, or failing that a halving of the widest source."""
    sources = [v for v in values if v not in room.question.definitions and values[v].low <= values[v].high]
    for v in (v for v in sources if values[v].missing and _is_needed(room, values, v)):
        return v, None
    wide = [v for v in sources if values[v].low < values[v].high and not values[v].missing]
    for v in np.roll(wide, -depth).tolist():
        for way in 1, -1:
            if (at := _shave(room, values, v, way)) is not None:
                return v, at
    if not (needed := [v for v in wide if _is_needed(room, values, v)]):
        refuse(UNPROVABLE)
    v = max(needed, key=lambda v: _floats_in(values[v]) / _floats_in(start[v]))
    low, high, _ = values[v]
    return v, -5e-324 if low < 0 <= high else 0.0 if low == 0 else _float_at((_ordinal(low) + _ordinal(high)) // 2)


def _is_needed(room: Room, values: Values, v: int) -> bool:
    """Whether a split of a variable can help: one of its formulas, or an inequality, is not met throughout."""
    definitions, found, reached = room.question.definitions, dict(values), {v}
    for f, definition in definitions.items():
        free = definition.within(Interval(-np.inf, np.inf, True), found)
        found[f] = definition.within(values[f], found)
        if reached & set(definition.operands.values()):
            reached.add(f)
            if free != found[f] or any(f in total.lines for total in room.sums):
                return True
    return any(reached & one.factors.keys() for one in room.inequalities) or (
        bool(room.question.costs) and any(v in total.lines for total in room.sums)
    )


def _shave(room: Room, values: Values, v: int, way: int) -> float | None:
    """Where to split off a part at the low end (1) or the high end (-1) that fails, if a large enough one does."""
    end, far = map(_ordinal, values[v][:2][::way])
    fails = partial(_fails_up_to, room, values, v, way)
    if not fails(good := end + way * (abs(far - end) // WORTH_A_CASE)):
        return None
    bad = far
    while abs(bad - good) > max(1, abs(far - good) // NEAR_ENOUGH):
        good, bad = (middle, bad) if fails(middle := (good + bad) // 2) else (good, middle)
    return _float_at(good - (way < 0))


def _fails_up_to(room: Room, values: Values, v: int, way: int, place: int) -> bool:
    return room.fails(room.sides(values, v, _float_at(place - (way < 0)))[way < 0])


def _floats_in(interval: Interval) -> int:
    return _ordinal(interval.high) - _ordinal(interval.low)


def _ordinal(value: float) -> int:
    """A float's place among all floats, of which only one is zero."""
    (size,) = struct.unpack("q", struct.pack("d", abs(value)))
    return int(size if value > 0 else -size)


def _float_at(place: int) -> float:
    (size,) = struct.unpack("d", struct.pack("q", abs(place)))
    return float(size if place >= 0 else -size)
