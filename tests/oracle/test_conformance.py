"""What every back end must do, on random problems. One oracle answers all of a test's questions."""

from dataclasses import fields, replace
from itertools import starmap

import numpy as np
import pytest
from random_problems import POINTS, VARIABLES, place_of, random_problem

from xlogic.algorithms.deletion import extract_axp, extract_cxp
from xlogic.algorithms.group_oracle import GroupOracle
from xlogic.clock import NEVER, Deadline, OutOfTime
from xlogic.problem.cost import Budget, Cost
from xlogic.problem.variables import VariableGroups
from xlogic.solvers import ENGINES, open_oracle
from xlogic.solvers.optimize import CostBounds
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Sat, Unsat

BACK_ENDS = {engine: Options(engine) for engine in ENGINES}
BACK_ENDS |= {"sat:glucose4": Options("sat", "glucose4"), "smt:cvc5": Options("smt", "cvc5")}
BACK_ENDS["auto"] = Options(race=True)
BACK_ENDS["no shortcuts"] = Options(**{field.name: False for field in fields(Options) if field.type is bool})
PROBLEMS = [*((seed, "cells") for seed in range(12)), *((s, kind) for s in range(4) for kind in ("linear", "compared"))]


@pytest.fixture(params=PROBLEMS, ids=str)
def given(request):
    return random_problem(*request.param)


@pytest.fixture(params=BACK_ENDS)
def options(request):
    return BACK_ENDS[request.param]


def test_the_problems_are_neither_all_easy_nor_all_impossible():
    answers = [one.witnesses_in(box).any() for one in starmap(random_problem, PROBLEMS) for box in one.boxes(8)]
    assert 0.3 < np.mean(answers) < 0.8


def test_solve_gives_a_witness_or_a_true_core(given, options):
    oracle, space = open_oracle(given.problem, options), given.problem.space
    for box in given.boxes(8):
        answer = oracle.solve(box, NEVER)
        if isinstance(answer, Sat):
            assert given.witnesses_in(box)[place_of(answer.values)]
        else:
            wider = box if answer.core is None else np.where(answer.core[space.grid.owners], box, space.open)
            assert not given.witnesses_in(wider).any()


@pytest.mark.parametrize("counts", [True, False], ids=["changes", "distance"])
def test_minimize_and_budgets_agree_with_the_cheapest_witness(given, options, counts):
    oracle, space, random = open_oracle(given.problem, options), given.problem.space, np.random.default_rng(0)
    origin = np.append(POINTS[random.integers(len(POINTS))], np.ones(len(space) - VARIABLES))
    fees = random.integers(3, size=len(space.open)) * (space.grid.owners < VARIABLES) * (1.0 if counts else 0.3)
    rates = np.pad(random.random(VARIABLES), (0, len(space) - VARIABLES)) * (not counts)
    cost = Cost(fees, rates, origin)
    costs = fees[given.cells].sum(axis=1) + abs(POINTS - origin[:VARIABLES]) @ rates[:VARIABLES]
    for box in given.boxes(3):
        least, best = costs[given.witnesses_in(box)].min(initial=np.inf), oracle.minimize(box, cost, NEVER)
        assert best.proved and best.cost == pytest.approx(least) and best.lower_bound <= least + 1e-12
        if best.values is not None:
            assert given.witnesses_in(box)[place_of(best.values)] and costs[place_of(best.values)] == pytest.approx(
                least
            )
            assert isinstance(oracle.solve(box, NEVER, Budget(cost, least + 0.01)), Sat)
            assert isinstance(oracle.solve(box, NEVER, Budget(cost, least - 0.01)), Unsat)


def test_running_out_of_time_is_never_a_refutation(given, options):
    oracle, space, past = open_oracle(given.problem, options), given.problem.space, Deadline.after(0)
    with pytest.raises(OutOfTime):
        oracle.solve(space.open, past)
    best = oracle.minimize(
        space.open, Cost(np.ones(len(space.open)), np.zeros(len(space)), given.problem.instance), past
    )
    assert not best.proved and best.lower_bound == 0


@pytest.mark.parametrize("seed", range(12))
def test_a_refutation_has_a_proof_for_each_disjunct_if_asked(seed):
    given = random_problem(seed, "cells")
    oracle = open_oracle(given.problem)
    for box in given.boxes(8):
        answer = oracle.solve(box, NEVER, prove=True)
        assert isinstance(answer, Sat) == given.witnesses_in(box).any()
        assert isinstance(answer, Sat) or (len(answer.proof) == len(given.problem.disjuncts) and all(answer.proof))


@pytest.mark.parametrize("seed", range(12))
def test_deletion_in_a_given_order_is_the_same_whatever_its_shortcuts(seed, options):
    given, random = random_problem(seed, "cells"), np.random.default_rng(seed)
    oracle, space = open_oracle(given.problem, options), given.problem.space
    groups = VariableGroups([[v] for v in range(VARIABLES)], space.grid)
    for instance in random.permutation(POINTS[given.obeys & ~given.is_witness])[:3]:
        grouped, order = GroupOracle(oracle, groups, instance, space.locate(instance), options), random.permutation(5)

        def suffices(fixed, instance=instance):
            return not given.is_witness[(instance == POINTS)[:, sorted(fixed)].all(axis=1)].any()

        axp, cxp = set(order), set(order)
        for group in order:
            axp -= {group} if suffices(axp - {group}) else set()
            cxp -= set() if suffices(set(order) - (cxp - {group})) else {group}
        assert extract_axp(grouped, order, NEVER, keeps_order=True) == (axp, True)
        found = extract_axp(grouped, order, NEVER)  # Without the order, any minimal set will do.
        assert suffices(found.groups) and not any(suffices(found.groups - {group}) for group in found.groups)
        if isinstance(answer := oracle.solve(space.open, NEVER), Sat):
            assert extract_cxp(grouped, space.open.copy(), order, answer, NEVER, keeps_order=True)[:2] == (cxp, True)
            free = extract_cxp(grouped, space.open.copy(), order, answer, NEVER).groups
            assert not suffices(set(order) - free) and all(suffices(set(order) - free | {group}) for group in free)


def test_oracles_that_share_memory_do_not_disturb_each_other():
    given = random_problem(1, "cells")
    first = open_oracle(given.problem)
    second = open_oracle(given.problem.with_sums(lambda total: replace(total, constant=-99.0)), beside=[first])
    assert second.workspace is first.workspace is not open_oracle(given.problem).workspace
    for box in given.boxes(8):
        assert isinstance(second.solve(box, NEVER), Unsat)
        assert isinstance(first.solve(box, NEVER), Sat) == given.witnesses_in(box).any()


@pytest.mark.parametrize("seed", range(12))
def test_searching_near_a_witness_ends_at_one_that_no_single_move_makes_cheaper(seed):
    given = random_problem(seed, "cells")
    space, witnesses = given.problem.space, POINTS[given.is_witness]
    cost = Cost(np.zeros(len(space.open)), np.full(VARIABLES, 0.3), np.zeros(VARIABLES))
    for dearest in witnesses[-1:]:
        bounds = CostBounds(given.problem, space.open, cost, 0.0, dearest)
        bounds._improve_locally(open_oracle(given.problem), NEVER)
        neighbours = witnesses[(witnesses != bounds.best).sum(axis=1) <= 1]
        assert given.is_witness[place_of(bounds.best)] and bounds.best.sum() == neighbours.sum(axis=1).min()
        assert bounds.lower == 0
