"""Continuous problems for a back end that knows only cells, by abstraction with a concrete check.

The relaxation replaces `offset + slope * x` in each cell by its maximum over that cell, and drops the comparisons
between columns. Every witness of the problem is one of the relaxation, so a refutation carries over. A witness of the
relaxation is an answer if some values in its cells really are a witness. Only what is left goes to SMT.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.problem import Problem
from xlogic.solvers.backend import Backend, Candidate, Refinement
from xlogic.solvers.fast_deletion import Deletion, FastDeletion
from xlogic.solvers.oracle import Sat, Unsat
from xlogic.solvers.polishing import polished


class Relaxation(Refinement, FastDeletion):
    """`discrete` solves the relaxation, and SMT is opened only when it is needed."""

    def __init__(self, problem: Problem, discrete: Backend, open_smt: Callable[[], Backend]) -> None:
        super().__init__(problem, discrete)
        self._open_smt = open_smt

    @cached_property
    def _smt(self) -> Backend:
        self.engine, self.resumes = "smt", False
        return self._open_smt()

    def candidates(self, box: Bools, budget: Budget, deadline: Deadline) -> Iterator[Candidate | Unsat]:
        problem, space = self.problem, self.problem.space
        for rough in self.discrete.candidates(box, budget, deadline):
            if isinstance(rough, Unsat):
                yield rough
                return
            if not problem.sloped.any() and problem.judge(rough.values) is False:
                continue
            if (values := self._realised(rough.values, box, budget)) is None:
                break
            yield Candidate(values, True)
            if budget.cost is None or budget.cost.least(space)[space.locate(rough.values)].sum() <= budget.amount:
                break  # These cells may hold cheaper values still, which the relaxation cannot tell.
        yield from self._smt.candidates(box, budget, deadline)

    def _realised(self, rough: Floats, box: Bools, budget: Budget) -> Floats | None:
        """A witness in the cells of a point of the relaxation, if one is easily found."""
        problem, instance = self.problem, self.problem.instance
        assert instance is not None
        for values in self._proposals(rough, box, budget.cost):
            is_affordable = not budget.cost or budget.cost.of(values, problem.space) <= budget.amount * (1 + 1e-13)
            moved = (c for c in problem.comparisons if any(values[v] != instance[v] for v, _ in c.terms))
            is_exact = not any(values[c.indicator] and c.shortfall(values) for c in moved)
            if is_affordable and is_exact and problem.verdict(values):
                return values
        return None

    def _proposals(self, rough: Floats, box: Bools, cost: Cost | None) -> Iterator[Floats]:
        """The point of these cells nearest to the row, the best corner for each disjunct, then points between."""
        space, instance = self.problem.space, self.problem.instance
        assert instance is not None
        cells = space.locate(rough)
        yield (near := space.nearest(cells, instance))
        for total in dict.fromkeys(sums[0] for sums in self.problem.disjuncts if sums):
            if total.slopes is not None:
                slopes = total.slopes[cells]
                yield np.where(slopes > 0, space.high[cells], np.where(slopes < 0, space.low[cells], near))
        yield from polished(self.problem, near, box, cost)

    def delete_in_batches(self, deletion: Deletion, deadline: Deadline) -> None:
        """A single sum does reach the best of each cell, so then the relaxation is exact and can do the deletion."""
        problem, before = self.problem, deletion.evidence
        is_exact = not (problem.comparisons or problem.definitions) and all(
            len(sums) == 1 for sums in problem.disjuncts
        )
        if is_exact and isinstance(self.discrete, FastDeletion):
            self.discrete.delete_in_batches(deletion, deadline)
            if isinstance(before, Sat) and isinstance(deletion.evidence, Sat):
                values = self._realised(deletion.evidence.values, deletion.box, Budget())
                # The first witness may owe its class to a replay that the corner of its cells does not pass.
                assert values is not None or deletion.box[problem.space.locate(before.values)].all()
                deletion.evidence = before if values is None else Sat(values)
