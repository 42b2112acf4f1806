"""Three complete engines behind one interface. They know nothing of explanations."""

from dataclasses import replace
from importlib import import_module

import numpy as np

from xlogic.clock import Deadline
from xlogic.engines.base import Engine, Limit
from xlogic.engines.relaxing import Relaxing
from xlogic.engines.walk import Refuted, Steps, Walk
from xlogic.model.leaves import Leaves
from xlogic.model.problem import ALWAYS, Cost, Problem
from xlogic.model.scope import Scope

# Each is imported only when it is first opened.
ENGINES = {"search": ("search.engine", "SearchEngine"), "sat": ("sat", "SatEngine"), "smt": ("smt", "SmtEngine")}


def open_engine(name: str, problem: Problem) -> Engine:
    name = "search" if name == "auto" else name
    module, kind = ENGINES[name]
    engine = getattr(import_module(f"xlogic.engines.{module}"), kind)
    if name == "smt" or not problem.continuous.any():
        return engine(problem)
    return Relaxing(problem, engine, lambda whole: open_engine("smt", whole))


def warm_up(name: str, scope: Scope) -> None:
    """Load an engine's code and list the leaves, which take too long to come out of a query's time limit."""
    space, never, zeros = scope.space, Deadline.after(np.inf), np.zeros(len(scope.space))
    stumps, no_rules = (Leaves.from_boxes([[{}]] * count, space.grid) for count in (2, 0))
    impossible = ((replace(ALWAYS, constant=-1.0),),)
    engine = open_engine(name, Problem(space, stumps, np.zeros(2), impossible, no_rules, (), lambda _: False))
    engine.find(space.open, never, Limit(Cost(np.zeros(len(space.open)), zeros, zeros), 0.0))
    steps, home = Steps([], space.grid), space.grid.starts[:-1].copy()
    engine.guess(steps, steps.variables, steps.variables, home, None, never)
    engine.walk(Walk(space.open.copy(), space.open, steps, steps.variables, Refuted(None)), never)
    engine.problem.influence(zeros)
    _ = scope.leaves
