"""Problems that the builder composes, against the models' own `predict` on every pair of points."""

from itertools import product

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.clock import NEVER
from xlogic.problem.builder import Inequality, ProblemBuilder
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.solvers import ENGINES, open_oracle
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Sat

POINTS = np.array(list(product(range(4), repeat=3)))
SCHEMA = {"attributes": {f"x{v}": {"min": 0, "max": 3} for v in range(3)}}


def fitted(seed, kind=RandomForestClassifier):
    """A model, and its form on a grid that has a cell for each value."""
    random = np.random.default_rng(seed)
    signal = POINTS @ random.normal(size=3) + random.normal(size=len(POINTS)) / 2
    model = kind(max_depth=2, random_state=seed).fit(POINTS, signal > np.median(signal))
    return model, xlogic.Explainer(model, POINTS, SCHEMA).core.binding.model


def on_one_grid(*forms):
    cuts = {v: np.concatenate([np.arange(4.0), *(form.space.grid.cuts(v) for form in forms)]) for v in range(3)}
    return [ModelOnDomain(form.coarse, form.layout, form.domain, np.zeros(3), cuts) for form in forms]


def witness(builder, engine):
    answer = open_oracle(builder.problem, Options(engine)).solve(builder.problem.space.open, NEVER)
    return answer.values if isinstance(answer, Sat) else None


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(4))
def test_two_models_at_one_point(seed, engine):
    models, forms = zip(fitted(seed), fitted(seed, DecisionTreeClassifier), strict=True)
    first, second = on_one_grid(*forms)
    for labels in product(range(2), repeat=2):
        p = ProblemBuilder(first)
        found = witness(p.require(first.predicts(p.first, labels[0]), second.predicts(p.first, labels[1])), engine)
        points = POINTS if found is None else [p.first.read(found)]
        fits = (models[0].predict(points) == labels[0]) & (models[1].predict(points) == labels[1])
        assert fits.any() == (found is not None)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("self_composed", [True, False])
def test_a_twin_that_lies_some_way_off(seed, engine, self_composed):
    model, form = fitted(seed)
    (form,), classes = on_one_grid(form), model.predict(POINTS).reshape(4, 4, 4)
    for v, least in product(range(3), (1, 3)):
        p = ProblemBuilder(form)
        x, y = p.first, p.point(same_as=p.first, except_for=[v])
        conditions = [form.differs(x, 1), form.predicts(y, 1)][:: 1 if self_composed else -1]
        found = witness(p.require(*conditions, Inequality({x[v]: 1, y[v]: -1}, least)), engine)
        along = np.moveaxis(classes, v, 0)
        exists = any((along[low] & ~along[high]).any() for low in range(4) for high in range(low + least, 4))
        assert exists == (found is not None)
        if exists:
            first, twin = x.read(found), y.read(found)
            assert model.predict([first, twin]).tolist() == [False, True]
            assert first[v] - twin[v] >= least and (np.delete(first, v) == np.delete(twin, v)).all()
