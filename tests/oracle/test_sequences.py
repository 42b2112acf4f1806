"""Seeded sequences of queries on one Explainer. Whatever it has kept from earlier ones must not change an answer."""

import numpy as np
import pytest
from small_models import GROUPS, schema, world

import xlogic


def abductive(ask, truth):
    assert frozenset(ask("abductive").features) in truth.reasons


def smallest(ask, truth):
    assert len(ask("abductive", smallest=True).features) == min(map(len, truth.reasons))


def contrastive(ask, truth):
    found = ask("contrastive").features
    assert frozenset(found) in truth.contrasts if truth.contrasts else found is None


def counterfactual(ask, truth):
    for target in truth.world.model.classes_:
        nearest = truth.distances()[truth.reachable(target)].min(initial=np.inf)
        assert ask("counterfactual", target).cost == pytest.approx(nearest, abs=1e-5)


def responsibility(ask, truth):
    scores = {group: truth.responsibility(group) for group in truth.groups}
    assert ask("responsibility").scores.to_dict() == pytest.approx(scores)


def abandoned_enumeration(ask, truth):
    assert frozenset(next(ask("all_abductive")).features) in truth.reasons


def out_of_time(ask, truth):
    assert truth.suffices(ask("explain", time_limit=0.001).abductive.features)


QUERIES = abductive, smallest, contrastive, counterfactual, responsibility, abandoned_enumeration, out_of_time


@pytest.mark.parametrize("engine", ["search", "sat", "smt"])
@pytest.mark.parametrize(("kind", "seed"), [("forest", 1), ("xgboost", 2), ("tied forest", 3), ("linear", 4)])
def test_a_sequence_of_queries_equals_brute_force(kind, seed, engine):
    given, random = world(kind, seed, seed > 2), np.random.default_rng(seed)
    explainer = xlogic.Explainer(given.model, given.data, schema(kind, seed > 2), engine, 60)
    for _ in range(30 if engine == "search" else 8):
        row, level = given.data.iloc[random.integers(6)], random.choice(["feature", "entity"])

        def ask(query, *arguments, row=row, level=level, **options):
            result = getattr(explainer, query)(row, *arguments, level=level, **options)
            assert "time_limit" in options or getattr(result, "proved", True)
            return result

        QUERIES[random.integers(len(QUERIES))](ask, given.about(row, GROUPS if level == "entity" else None))
