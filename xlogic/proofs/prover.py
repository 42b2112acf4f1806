"""The two things that any claim needs shown, and the prover that shows them for a certificate."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats
from xlogic.clock import Deadline
from xlogic.engines.base import Engine, Limit
from xlogic.engines.relaxing import Relaxing
from xlogic.engines.search.engine import SearchEngine
from xlogic.model.problem import Problem
from xlogic.model.scope import Scope
from xlogic.model.twins import Copy
from xlogic.proofs.checker import Json, limit_pairs
from xlogic.proofs.refusal import refuse
from xlogic.results.base import as_json


class Sought(NamedTuple):
    """A row in a box."""

    words: str
    scope: Scope
    box: Bools
    limit: Limit | None = None
    groups: Mapping[int, str] = {}  # The variables that count as changes, each with its group's name.
    twin: Copy | None = None


class Prover(ABC):
    def __init__(self, labels: Sequence[Any], deadline: Deadline) -> None:
        self.labels, self.deadline = labels, deadline

    def named(self, label: int) -> str:
        return json.dumps(as_json(self.labels[label]))

    @abstractmethod
    def none(self, sought: Sought, engine: Engine) -> Json:
        """No point that is sought solves the engine's problem."""

    @abstractmethod
    def one(self, sought: Sought, problem: Problem, point: Floats) -> Json:
        """This point is sought, and solves the problem."""


class Recorder(Prover):
    """Proves afresh, by a search that records its steps."""

    def none(self, sought: Sought, engine: Engine) -> Json:
        if sought.twin:
            leaves = engine.problem.leaves
            limit_pairs(len(leaves), len(leaves.runs), int(np.diff(engine.problem.space.grid.starts).max()))
        if all(total.implied for total in engine.problem.sums):  # These plainly fail, so the checker needs no help.
            return [{"steps": [{}], "bonus": total.bonus} for (total,) in engine.problem.ways]
        search = engine.discrete if isinstance(engine, Relaxing) else engine
        assert isinstance(search, SearchEngine)
        if (steps := search.proofs(sought.box, sought.limit or Limit(), self.deadline)) is None:
            refuse(
                "its proof hangs on the values inside a linear model's cells, or on rounding that cannot be replayed"
            )
        return [{"steps": some, "bonus": way[-1].bonus} for some, way in zip(steps, engine.problem.ways, strict=True)]

    def one(self, sought: Sought, problem: Problem, point: Floats) -> Json:
        return [value if value == value else None for value in point[: len(sought.scope.layout.features)].tolist()]
