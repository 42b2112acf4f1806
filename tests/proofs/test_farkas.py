"""Farkas steps: the game that finds their multipliers, and the checker's reading of them."""

import random
from fractions import Fraction
from itertools import product
from math import inf

import numpy as np
import pytest
from scipy.optimize import linprog

from xlogic.clock import NEVER
from xlogic.proofs import checker
from xlogic.proofs.checker import Inequality, Lattice, Question
from xlogic.proofs.filling import filled
from xlogic.proofs.game import Game
from xlogic.proofs.refusal import Refusal
from xlogic.solvers.oracle import GAP


def question_over(count, low, high, whole):
    """Numbers with one cut each, under a model that says nothing."""
    features = [{"name": f"x{f}", "levels": None, "float32": False} for f in range(count)]
    model = {"features": features, "classes": [0, 1], "start": [0.0, 0.0], "linear": [], "trees": []}
    model |= {"bits": 64, "margin": 0.0, "divisor": 1.0, "repeatable": True}
    extents = [{"cuts": [0.0], "open": [[0, 2]], "min": low, "max": high, "whole": whole}] * count
    return Question(checker.World(model, checker.Outline.of(model), {"features": extents, "constraints": []}, inf), {})


def refutes(question, steps):
    try:
        question.refute([[]], [{"steps": steps}])
    except checker.Invalid:
        return False
    return True


def proof_of(question):
    try:
        return list(filled(question, [], [GAP], NEVER))
    except Refusal:
        return None


@pytest.mark.parametrize("seed", range(20))
def test_a_game_has_the_value_that_a_linear_programme_gives_it(seed):
    table = np.random.default_rng(seed).integers(-4, 5, (8, 1 + seed % 5))
    game, rows = Game(table[0].tolist()), table.shape[1]
    while any(game.add(column) for column in table.tolist()):
        pass
    bounds = [(0, None)] * 8 + [(None, None)]
    best = linprog([0] * 8 + [-1], np.c_[-table.T, np.ones(rows)], np.zeros(rows), [[1] * 8 + [0]], [1], bounds)
    assert float(game.value) == pytest.approx(-best.fun, abs=1e-9)
    assert max(table @ game.multipliers) == game.value * sum(game.multipliers)


def test_whole_inequalities_are_refuted_exactly_if_no_point_meets_them():
    generator, refuted, previous = random.Random(0), 0, [{}]
    for _ in range(150):
        question = question_over(3, -3.0, 3.0, True)
        for _ in range(generator.randint(2, 5)):
            factors = {v: Fraction(generator.randint(-6, 6), generator.randint(1, 3)) for v in range(3)}
            guard = {generator.randrange(3): generator.choice([1, 2, 3, 3])}
            question.inequalities.append(
                Inequality(factors, Fraction(generator.randint(-9, 1)), generator.random() < 0.3, guard)
            )

        def meets(point, one):
            total = one.constant + sum(factor * point[v] for v, factor in one.factors.items())
            is_guarded = all(cells >> (point[v] > 0) & 1 for v, cells in one.guard.items())
            return not is_guarded or total > 0 or (total == 0 and not one.strict)

        is_met = any(all(meets(p, one) for one in question.inequalities) for p in product(range(-3, 4), repeat=3))
        steps = proof_of(question)
        assert (steps is None) == is_met
        assert refutes(question, steps or previous) != is_met
        refuted, previous = refuted + (not is_met), steps or previous
    assert 30 < refuted < 120


@pytest.mark.parametrize("strict", [False, True])
def test_a_cycle_over_all_floats_is_refuted_only_if_it_is_strict(strict):
    question = question_over(3, -1.7e308, 1.7e308, False)
    for a, b in (0, 1), (1, 2), (2, 0):
        question.inequalities.append(Inequality({a: Fraction(a + 1, 3), b: Fraction(-b - 1, 3)}, 0, strict and not a))
    assert refutes(question, [{"mix": [], "farkas": [[0, 1], [1, 1], [2, 1]]}]) == strict
    assert not refutes(question, [{"mix": [], "farkas": [[0, 0]]}])
    assert not refutes(question, [{"mix": [], "farkas": [[0, -1], [1, -1], [2, -1]]}])
    assert (proof_of(question) is not None) == strict


def test_a_real_variable_loses_no_value_in_a_split():
    question = question_over(1, 0.0, 0.0, True)
    v = question.new_variable([(0.0, 2.0)], Lattice(0))
    tiny = Fraction(1, 2**70)
    question.inequalities += [Inequality({v: 1}, -1 - tiny), Inequality({v: -1}, 1 + tiny)]
    steps = [{"split": v, "at": 1.0}, {"mix": [], "farkas": [[0, 1]]}, {"mix": [], "farkas": [[1, 1]]}]
    assert not refutes(question, steps)
    question.lattices[v] = Lattice(64)
    assert refutes(question, steps)


def test_a_split_at_a_value_loses_no_missing_one():
    """Missing counts as 0, which is on neither side of a split between two steps."""
    question = question_over(1, -3.0, 3.0, False)
    question.box[0], question.lattices[0] = 0b111, Lattice(64, 1.0, 0.5)
    question.inequalities += [Inequality({0: 1}, 0), Inequality({0: -1}, 0)]
    steps = [{"split": 0, "at": 0.25}, {"mix": [], "farkas": [[0, 1]]}, {"mix": [], "farkas": [[1, 1]]}]
    assert not refutes(question, steps)
    question.box[0] = 0b011
    assert refutes(question, steps)
