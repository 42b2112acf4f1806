"""Two other ways to ask whether some features of a row suffice for a ReLU network, with deletion on top.

Both work on the network's own inputs. A category is a set of 0/1 inputs of which one is on, and a number is real.
"""

from collections.abc import Callable, Sequence
from math import ceil
from time import process_time
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from benchmarks.cases import LIMIT, Case
from xlogic.clock import OutOfTime

STARTS, STEPS = 16, 20  # Of the gradient search.


class Question(NamedTuple):
    """Is relu(x @ first + biases) @ last + constant >= 0 for some x in the box that has one level of each category?"""

    first: np.ndarray
    biases: np.ndarray
    last: np.ndarray
    constant: float
    low: np.ndarray
    high: np.ndarray
    categories: list[np.ndarray]  # The inputs of those that are free.

    def leads(self, points: np.ndarray) -> np.ndarray:
        return np.maximum(points @ self.first + self.biases, 0) @ self.last + self.constant

    def best_corners(self, gradients: np.ndarray) -> np.ndarray:
        corners = np.where(gradients > 0, self.high, self.low)
        for inputs in self.categories:
            corners[:, inputs] = np.eye(len(inputs))[gradients[:, inputs].argmax(axis=1)]
        return corners

    def unit_bounds(self) -> list[np.ndarray]:
        return [(self.best_corners(way * self.first.T) * self.first.T).sum(axis=1) + self.biases for way in (-1, 1)]


def reason(case: Case, place: int, order: Sequence[str], flips: Callable[[Question, float], bool]) -> set[str]:
    """Deletion in a given order, over the data's ranges and the row's own values. It raises OutOfTime."""
    steps, network, row = *case.model, case.test.iloc[[place]]
    seen, (own,) = steps.transform(case.train), steps.transform(row)
    encoder, texts = steps.transformers_[0][1:]
    sizes = [len(levels) for levels in encoder.categories_] if texts else []
    owners = np.array([*np.repeat(texts, sizes), *(name for name in row if name not in texts)])
    low, high, end = np.minimum(seen.min(axis=0), own), np.maximum(seen.max(axis=0), own), process_time() + LIMIT
    (first, last), (biases, constant), sign = network.coefs_, network.intercepts_, 1 - 2 * case.model.predict(row)[0]
    fixed = set(order)
    for name in order:
        is_fixed = np.isin(owners, list(fixed - {name}))
        free = [np.flatnonzero(owners == text) for text in texts if text not in fixed - {name}]
        box = np.where(is_fixed, own, low), np.where(is_fixed, own, high)
        if (left := end - process_time()) <= 0:
            raise OutOfTime
        if not flips(Question(first, biases, sign * last[:, 0], sign * constant[0], *box, free), left):
            fixed.remove(name)
    return fixed


def baseline(question: Question, seconds: float) -> bool:
    """CROWN's bound, then a gradient search, and HiGHS on a big-M programme for what those leave."""
    lower, upper = question.unit_bounds()
    is_open = (lower < 0) & (upper > 0)
    has_chord = is_open & (question.last > 0)
    slopes = np.where(has_chord, upper / np.where(is_open, upper - lower, 1), upper > -lower) * question.last
    gradient = question.first @ slopes
    (corner,) = question.best_corners(gradient[None])
    if corner @ gradient + slopes @ (question.biases - has_chord * lower) + question.constant < 0:
        return False
    return _is_found(question, corner) or _is_feasible(question, lower, upper, seconds)


def _is_found(question: Question, corner: np.ndarray) -> bool:
    """Frank-Wolfe steps from CROWN's corner and from random ones. Categories are rounded before each test."""
    points = question.best_corners(np.random.default_rng(0).normal(size=(STARTS, len(corner))))
    points[0] = corner
    for step in range(STEPS):
        rounded = points.copy()
        for inputs in question.categories:
            rounded[:, inputs] = np.eye(len(inputs))[points[:, inputs].argmax(axis=1)]
        if (question.leads(rounded) > 0).any():
            return True
        gradients = ((points @ question.first + question.biases > 0) * question.last) @ question.first.T
        points += (question.best_corners(gradients) - points) * 2 / (step + 2)
    return False


def _is_feasible(question: Question, lower: np.ndarray, upper: np.ndarray, seconds: float) -> bool:
    """Only an open unit with a positive weight needs a binary variable."""
    first, biases, last, constant, low, high, categories = question
    units = np.flatnonzero((lower < 0) & (upper > 0))
    helps, is_active = last[units] > 0, lower >= 0
    inputs, outputs, phases = np.split(np.eye(len(low) + len(units) + helps.sum()), np.cumsum([len(low), len(units)]))
    above, own = outputs - first[:, units].T @ inputs, units[helps]
    lead = last[units] @ outputs + (first @ (last * is_active)) @ inputs
    rows = [
        LinearConstraint(lead, -constant - biases @ (last * is_active)),
        LinearConstraint(above, biases[units]),
        LinearConstraint(above[helps] - lower[own, None] * phases, ub=biases[own] - lower[own]),
        LinearConstraint(outputs[helps] - upper[own, None] * phases, ub=0),
        *(LinearConstraint(inputs[some].sum(axis=0), 1, 1) for some in categories),
    ]
    whole = phases.sum(axis=0) + sum(inputs[some].sum(axis=0) for some in categories)
    bounds = Bounds(np.r_[low, np.zeros(len(units) + len(own))], np.r_[high, upper[units], np.ones(len(own))])
    options = {"time_limit": seconds, "mip_rel_gap": 1e9}  # Any solution ends the search.
    found = milp(-lead, constraints=rows, bounds=bounds, integrality=whole, options=options)
    if found.x is None and found.status != 2:
        raise OutOfTime
    return found.x is not None


def marabou(question: Question, seconds: float) -> bool:
    """Marabou with its default settings. A free category is a disjunction."""
    from maraboupy import Marabou, MarabouCore

    def equation(terms: Sequence[tuple[float, int]], scalar: float) -> object:
        made = MarabouCore.Equation()
        for factor, variable in terms:
            made.addAddend(factor, variable)
        made.setScalar(scalar)
        return made

    (count, units), query = question.first.shape, MarabouCore.InputQuery()
    query.setNumberOfVariables((lead := count + 2 * units) + 1)
    for k in range(count):
        query.markInputVariable(k, k)
        query.setLowerBound(k, question.low[k])
        query.setUpperBound(k, question.high[k])
    for unit in range(units):
        terms = [*zip(question.first[:, unit].tolist(), range(count), strict=True), (-1.0, count + unit)]
        query.addEquation(equation(terms, -question.biases[unit]))
        query.setLowerBound(count + units + unit, 0.0)
        MarabouCore.addReluConstraint(query, count + unit, count + units + unit)
    terms = [*zip(question.last.tolist(), range(count + units, lead), strict=True), (-1.0, lead)]
    query.addEquation(equation(terms, -question.constant))
    query.markOutputVariable(lead, 0)
    query.setLowerBound(lead, 0.0)
    for inputs in (some.tolist() for some in question.categories):
        query.addEquation(equation([(1.0, k) for k in inputs], 1.0))
        MarabouCore.addDisjunctionConstraint(query, [[equation([(1.0, k)], 1.0)] for k in inputs])
    answer = MarabouCore.solve(query, Marabou.createOptions(verbosity=0, timeoutInSeconds=ceil(seconds)))[0]
    if answer not in ("sat", "unsat"):
        raise OutOfTime
    return answer == "sat"
