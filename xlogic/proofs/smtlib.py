"""A second opinion: all that a claim needs shown, as SMT-LIB queries for an outside solver."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xlogic.algorithms.deletion import AXp, CXp
from xlogic.arrays import Floats
from xlogic.clock import Deadline, OutOfTime, Unsettled
from xlogic.problem.cost import Budget
from xlogic.problem.problem import Problem
from xlogic.proofs.covering import Goal
from xlogic.proofs.prover import Prover, Sought
from xlogic.proofs.refusal import refuse
from xlogic.solvers.encodings.files import legend_of, smtlib
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Oracle
from xlogic.solvers.ties import ties_in


class Exporter(Prover):
    """A query's status is what the claim says, not what xlogic finds, so a solver contradicts a false claim."""

    has_checker = False

    def __init__(self, labels: Sequence[Any], deadline: Deadline) -> None:
        super().__init__(labels, deadline)
        self._queries: list[str] = []

    def text(self, remarks: Sequence[str]) -> str:
        heading = [
            f"Written by xlogic. The answer holds exactly if each of {len(self._queries)} queries has its :status.",
            *(f"remark: {json.dumps(remark)}" for remark in remarks),
        ]
        return "".join(f"; {line}\n" for line in heading) + "\n" + "(reset)\n\n".join(self._queries)

    def none(self, sought: Sought, oracle: Oracle) -> None:
        _require_linear(oracle.problem)
        problem = _without_idle_lemmas(oracle.problem).without_quanta()
        try:
            ties = ties_in(problem, sought.box, sought.limit or Budget(), Options(), self.deadline)
        except OutOfTime:
            raise
        except Unsettled:
            refuse("no formula is exact, since it hangs on rounding that cannot be replayed")
        self._ask("unsat", [f"There is no row {sought.words}."], sought, problem, ties)

    def one(self, sought: Sought, problem: Problem, point: Floats) -> None:
        _require_linear(problem)
        count = len(sought.model.layout.features)
        values = np.pad(sought.model.completed(point), (0, len(problem.space) - len(sought.model.space)))
        problem, heading = _pinned(problem, values, count), [f"The row below is one {sought.words}."]
        is_clear = any(all(problem.value_of(s, values) >= 2 * s.margin for s in sums) for sums in problem.disjuncts)
        if is_clear or not problem.judge(values):  # Beyond the margin, a solution owes nothing to xlogic's replay.
            problem = problem.with_sums(lambda total: replace(total, margin=-total.margin))
        else:
            heading.append("It lies on a tie, to within rounding. xlogic replayed the library's arithmetic there.")
        box = problem.space.fixing(problem.space.locate(values)[:count]) & problem.space.open
        box[: len(sought.box)] &= sought.box
        self._ask("sat", heading, sought._replace(box=box), problem, [])

    def covered(self, words: str, names: Sequence[str], goal: Goal, sets: Sequence[AXp | CXp]) -> None:
        def literal(group: int, is_fixed: bool) -> str:
            return f"g{group}" if is_fixed else f"(not g{group})"

        said = [f"There is no set of fixed groups that {words}, given the reasons and flips of the other queries."]
        said += [f"g{group} says that {json.dumps(name)} is fixed" for group, name in enumerate(names)]
        clauses = [[literal(group, isinstance(one, CXp)) for group in sorted(one.groups)] for one in sets]
        required = [*(f"(or false false {' '.join(one)})" for one in clauses), *(literal(g, False) for g in goal.free)]
        if goal.weights:
            paid = (f"(ite {literal(g, goal.pays_for_fixed)} {weight} 0)" for g, weight in enumerate(goal.weights))
            required.append(f"(< (+ 0 {' '.join(paid)}) {goal.budget + 1})")
        lines = [*(f"; {line}" for line in said), "(set-logic QF_LIA)", "(set-info :status unsat)"]
        lines += [f"(declare-const g{group} Bool)" for group in range(len(names))]
        self._queries.append("\n".join([*lines, *(f"(assert {one})" for one in required), "(check-sat)", ""]))

    def _ask(self, status: str, heading: list[str], sought: Sought, problem: Problem, ties: list[Floats]) -> None:
        model, limit = sought.model, sought.limit or Budget()
        rules = [f"constraint: {json.dumps(rule.label)}" for rule in model.domain.constraints]
        region = model.domain.region
        rules += [f"assumed: {json.dumps(one)}" for one in region.assumptions] if region else []
        legend = legend_of(model.layout, sought.twin, sought.groups)
        about = problem, sought.box, ties, [*heading, *rules], legend
        query = smtlib(*about, status=status, cost=limit.cost, budget=limit.amount, deadline=self.deadline)
        self._queries.append(query)


def _require_linear(problem: Problem) -> None:
    if problem.definitions:
        refuse("linear arithmetic cannot hold a formula's floating-point steps; save a certificate instead")


def _without_idle_lemmas(problem: Problem) -> Problem:
    """An implied sum adds nothing to exact ones. Beside rounded ones, it keeps two rows on one tie from differing."""
    own = [tuple(total for total in disjunct if not total.implied) for disjunct in problem.disjuncts]
    disjuncts = (
        some if some and not any(total.margin for total in some) else disjunct
        for some, disjunct in zip(own, problem.disjuncts, strict=True)
    )
    return replace(problem, disjuncts=tuple(disjuncts))


def _pinned(problem: Problem, values: Floats, count: int) -> Problem:
    """The problem in which the first variables have these values, or none if their domain lacks them."""
    space, is_given = problem.space, np.arange(len(values)) < count
    low, high = np.where(is_given, values, -np.inf), np.where(is_given, values, np.inf)
    comparisons = tuple(comparison.forgiving(values) for comparison in problem.comparisons)
    return replace(problem, space=space.limited(low, high, space.unit, space.anchor), comparisons=comparisons)
