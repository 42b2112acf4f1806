"""The two things that any claim needs shown, and the prover that shows them for a certificate."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from xlogic.algorithms.deletion import AXp, CXp
from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.problem.cost import Budget
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.problem import Problem, Sum
from xlogic.problem.variables import Point
from xlogic.proofs.checker import Json, limit_pairs
from xlogic.proofs.covering import Goal
from xlogic.proofs.lemmas import with_lemmas
from xlogic.proofs.refusal import UNPROVABLE, refuse
from xlogic.render.values import as_json
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import GAP, NoProof, Oracle, Proof, Unsat


class Sought(NamedTuple):
    """The rows that a claim asks for: those in a box, and within any budget. `words` describe them."""

    words: str
    model: ModelOnDomain
    box: Bools
    limit: Budget | None = None
    groups: Mapping[int, str] = {}  # The variables that count as changes, each with its group's name.
    twin: Point | None = None


class Prover(ABC):
    """Shows that a row exists, or that none does, in the form of one kind of file."""

    has_checker = True  # Whether the checker will read the claims. An outside solver sees only the queries.

    def __init__(self, labels: Sequence[Any], deadline: Deadline) -> None:
        self.labels, self.deadline = labels, deadline

    def named(self, label: int) -> str:
        return json.dumps(as_json(self.labels[label]))

    def require_checker(self, reason: str) -> None:
        if not self.has_checker:
            refuse(reason)

    def covered(self, words: str, names: Sequence[str], goal: Goal, sets: Sequence[AXp | CXp]) -> None:  # noqa: B027
        """These reasons and flips decide every set of the goal. A certificate has the steps of that in its claim."""

    @abstractmethod
    def none(self, sought: Sought, oracle: Oracle) -> Json:
        """No point that is sought solves the oracle's problem."""

    @abstractmethod
    def one(self, sought: Sought, problem: Problem, point: Floats) -> Json:
        """This point is sought, and solves the problem."""


class Recorder(Prover):
    """Proves afresh, by a search that records its steps."""

    def none(self, sought: Sought, oracle: Oracle) -> Json:
        if sought.twin:
            leaves = oracle.problem.leaves
            limit_pairs(len(leaves), len(leaves.runs), int(np.diff(oracle.problem.space.grid.starts).max()))
        if all(total.implied for total in oracle.problem.sums):  # These plainly fail, so the checker needs no help.
            return [{"steps": [{}], "bonus": total.strictness_epsilon} for (total,) in oracle.problem.disjuncts]
        steps, lemmas = (
            with_lemmas(oracle.problem, sought.box, sought.limit or Budget(), self.deadline)
            if oracle.problem.definitions
            else (self._steps(sought, oracle), [])
        )
        return [
            {"steps": some, "bonus": bonus_of(disjunct), **({"lemmas": list(map(dict, lemmas))} if lemmas else {})}
            for some, disjunct in zip(steps, oracle.problem.disjuncts, strict=True)
        ]

    def _steps(self, sought: Sought, oracle: Oracle) -> Proof:
        """Where values matter within cells, the search leaves gaps. They are filled when the claim is first checked."""
        with suppress(NoProof):
            if isinstance(answer := oracle.solve(sought.box, self.deadline, sought.limit, prove=True), Unsat):
                return answer.proof or refuse(UNPROVABLE)
        problem = oracle.problem
        if problem.networks and problem.comparisons:
            refuse("no proof about a network can use a comparison between two numbers")
        if problem.networks or not problem.continuous.any():
            refuse(UNPROVABLE)
        if not len(problem.leaves.runs):  # Only trees need the search's messages.
            return [[GAP] for _ in problem.disjuncts]
        from xlogic.solvers.bnb.backend import BranchAndBound  # It is slow to load.

        return BranchAndBound(problem.relaxed(), Options()).sketch(sought.box, sought.limit or Budget(), self.deadline)

    def one(self, sought: Sought, problem: Problem, point: Floats) -> Json:
        return [value if value == value else None for value in sought.model.point.read(point).tolist()]


def bonus_of(disjunct: tuple[Sum, ...]) -> Json:
    """The epsilon of its difference cut, or 0. A vote can have several cuts."""
    epsilons = [total.strictness_epsilon for total in disjunct if total.implied]
    return epsilons if len(epsilons) > 1 else sum(epsilons, 0.0)
