"""Three complete back ends behind one oracle. They know nothing of explanations."""

from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module

import numpy as np

from xlogic.clock import NEVER
from xlogic.heap import release_freed_memory
from xlogic.model.ensembles import Ensemble
from xlogic.model.leaves import NO_LEAVES, Leaves
from xlogic.model.network import Network
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.polynomials import has_only_bounds
from xlogic.problem.problem import ALWAYS, Problem
from xlogic.problem.variables import VariableGroups
from xlogic.solvers.backend import Backend
from xlogic.solvers.fast_deletion import NO_DUALS, Deletion, FastDeletion
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Oracle, Unsat
from xlogic.solvers.relaxation import Relaxation
from xlogic.solvers.within_cells import WithinCells, relaxation_of

# A back end is imported only when it is first opened, since its solver's library is slow to load.
ENGINES = {"search": ("bnb.backend", "BranchAndBound"), "sat": ("sat", "SatBackend"), "smt": ("smt", "SmtBackend")}
RACE = "race.backend", "Race"
DEFAULT = Options()


def open_oracle(problem: Problem, options: Options = DEFAULT, beside: Iterable[Oracle] = ()) -> Backend:
    """An oracle of the chosen engine. If the problem needs arithmetic that the engine lacks, SMT stands behind it.

    Only the search knows curves, formulas and networks, so it answers for every engine where there are any. It solves
    their values within cells by itself, and does so too where linear terms stand beside trees, which are slow in SMT.
    Formulas that only bound a polynomial count as comparisons between columns.

    The oracle owns its working memory. It may share that with one `beside` it whose problem has the same trees.
    """
    beside_trees = options.engine == "search" and problem.sloped.any() and len(problem.leaves.runs)
    needs_intervals = problem.definitions and (problem.curved or beside_trees or not has_only_bounds(problem))
    options = replace(options, engine="search") if problem.curved or needs_intervals or problem.networks else options
    if problem.networks:
        from xlogic.solvers.relu.backend import ReluSearch  # Nobody else waits for it to load.

        return ReluSearch(problem, options, open_oracle)
    if needs_intervals:
        from xlogic.solvers.defined.backend import Defined  # Nobody else waits for it to load.

        return Defined(problem, options, lambda relaxed: open_oracle(relaxed, options))
    module, name = RACE if options.race and options.engine == "search" else ENGINES[options.engine]
    backend = getattr(import_module(f"xlogic.solvers.{module}"), name)
    if options.engine == "smt" or not problem.continuous.any():
        return backend(problem, options, beside)
    if problem.curved or beside_trees:
        return WithinCells(problem, backend(relaxation_of(problem), options))
    smt = replace(options, engine="smt")
    return Relaxation(problem, backend(problem.relaxed(), options), lambda: open_oracle(problem, smt))


def warm_up(options: Options, model: ModelOnDomain) -> None:
    """Load an engine's code and list the leaves, which take too long to come out of a query's time limit."""
    space, zeros, groups = model.space, np.zeros(len(model.space)), VariableGroups([[0]], model.space.grid)
    stumps, impossible = Leaves.from_boxes([[{}]] * 2, space.grid), ((replace(ALWAYS, constant=-1.0),),)
    oracle = open_oracle(Problem(space, stumps, np.zeros(2), impossible, NO_LEAVES, (), lambda _: False), options)
    oracle.solve(space.open, NEVER)
    if isinstance(oracle, FastDeletion):
        order, cells = np.zeros(1, np.int64), space.grid.starts[:-1].copy()
        oracle.delete_optimistically(groups, order, order, cells, NO_DUALS, NEVER)
        deletion = Deletion(space.open.copy(), space.open, groups, order, order.copy(), Unsat(), NO_DUALS, None)
        oracle.delete_in_batches(deletion, NEVER)
    oracle.problem.influence(zeros)
    _ = model.leaves
    release_freed_memory()  # Importing a large model frees much that the search's tables could not use.
    if isinstance(model.classifier, Network):
        from xlogic.solvers.relu.backend import load_kernels

        load_kernels()
    if model.layout.derived and (isinstance(model.classifier, Ensemble) or not has_only_bounds(model.constrained())):
        from xlogic.solvers.defined.backend import load_kernels as load_intervals

        load_intervals(model.constrained())
