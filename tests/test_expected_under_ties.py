"""Which values may be redrawn depends on the contingency, also where the domain ties features only indirectly.

With either p or q on, a = 2 flips the class. Only one of the two, the gate, also rules out the harmless a = 1.
"""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.binding.plausible.saved import FORMAT, VERSION

POINTS = pd.DataFrame(product(range(3), *[range(2)] * 3), columns=list("apqz"))
ATTRIBUTES = {name: {"min": 0, "max": int(POINTS[name].max())} for name in POINTS}
pytestmark = pytest.mark.parametrize("gate", ["p", "q"])


def bounds_and_truth(data, schema, **options):
    model = DecisionTreeClassifier(random_state=0).fit(POINTS, POINTS.eval("a == 2 and p + q > 0"))
    found = xlogic.Explainer(model, data, schema, **options).responsibility(data.iloc[0], "expected")
    counts = np.bincount(data.a)
    return found.scores["a"], found.upper["a"], counts[2] / (counts[0] + counts[2]) / 2


@pytest.mark.parametrize("constraint", ["a != z + 1 or {} == 0", "gap <= 0 or a != 1"])
def test_a_tie_through_a_comparison_or_a_formula(gate, constraint):
    constraint = constraint.format(gate)
    data = POINTS[POINTS.assign(gap=POINTS[gate] - POINTS.z).eval(constraint)]
    formulas = {"gap": {"formula": f"{gate} - z"}} if "gap" in constraint else {}
    score, upper, truth = bounds_and_truth(data, {"attributes": ATTRIBUTES | formulas, "constraints": [constraint]})
    assert score == upper == pytest.approx(truth)


def test_a_tie_to_a_comparison_of_other_columns_gives_true_bounds(gate):
    constraint = f"{gate} <= z or a != 1"
    score, upper, truth = bounds_and_truth(
        POINTS.query(constraint), {"attributes": ATTRIBUTES, "constraints": [constraint]}
    )
    assert 0 < score <= truth + 1e-12 and truth <= upper


def test_a_tie_through_the_sum_of_a_plausible_region(gate):
    """One tree reads only a and the other only the gate. A row may lose a unit in one of them, but not in both."""
    region = {
        "format": FORMAT,
        "version": VERSION,
        "share": 0.8,
        "rows": len(POINTS),
        "features": [{"name": name, "cuts": [0.5, 1.5]} for name in POINTS],
        "trees": [[[POINTS.columns.get_loc(name), [[1, 2]], 1, 2], [0], [-1]] for name in ("a", gate)],
        "floor": -1,
        "relations": [],
    }
    data, plausible = POINTS.query(f"a != 1 or {gate} == 0"), xlogic.PlausibleRegion(region)
    score, upper, truth = bounds_and_truth(data, {"attributes": ATTRIBUTES}, plausible=plausible)
    assert score == upper == pytest.approx(truth)
