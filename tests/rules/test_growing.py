from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import xlogic


@pytest.mark.parametrize("seed", range(4))
def test_a_rule_that_widens_several_features_at_once_holds_in_every_corner(seed):
    points = pd.DataFrame(product(range(5), repeat=4), columns=list("abcd"))
    data = points.sample(60, random_state=seed)
    model = RandomForestClassifier(5, max_depth=4, random_state=seed).fit(data, data.sum(axis=1) % 5 > 2)
    classes, rules = model.predict(points), xlogic.Explainer(model, data).rules(max_rules=8).rules
    assert rules
    for rule in rules:
        inside = np.all([[True] * len(points), *(points[c.feature].map(c.holds) for c in rule.conditions)], axis=0)
        assert set(classes[inside]) == {rule.prediction}
