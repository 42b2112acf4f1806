"""Every query under a plausible region, against brute force. The tests are those of queries without one."""

import numpy as np
import pytest
import test_queries as plain
from plausible_worlds import VALUES, explainer_of, region_of, row_of, world_of
from small_models import GROUPS

CASES = [
    ("tree", 0, "feature", False, "search"),
    ("forest", 1, "feature", True, "search"),
    ("tied forest", 2, "entity", False, "search"),
    ("xgboost", 3, "entity", True, "search"),
    ("xgboost", 4, "feature", False, "search"),
    ("linear", 5, "feature", False, "search"),
    ("linear", 6, "entity", True, "search"),
    ("network", 4, "feature", False, "search"),
    ("forest", 8, "feature", False, "sat"),
]


class Asked(plain.Asked):
    def __init__(self, kind, seed, level, odd, engine):
        self.explainer, self.row, self.level = explainer_of(kind, seed, engine), row_of(seed, odd), level
        self.world = world_of(kind, seed, self.row)
        self.truth = self.world.about(self.row, GROUPS if level == "entity" else None)


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "-".join(map(str, case)))
def ask(request):
    return Asked(*request.param)


globals().update({name: test for name, test in vars(plain).items() if name.startswith("test_")})


def test_the_region_leaves_out_much_by_trees_and_by_a_relation():
    assert 20 < len(world_of("tree", 0).points) < np.prod(list(map(len, VALUES.values()))) / 2
    assert any(len(relation["features"]) == 2 for relation in region_of(0).to_dict()["relations"])


def test_the_smt_engine_obeys_it():
    plain.test_abductive(Asked("tree", 0, "feature", False, "smt"))
