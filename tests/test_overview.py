"""The short text of `explain`."""

import numpy as np
import pandas as pd
import skops.io
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.cli import main


def test_ties_are_ranked_by_the_data():
    """Each feature can flip the class alone, but it is mostly `c` that other rows lack, and then `a`."""
    data = pd.DataFrame([[1, 1, 1]] * 5 + [[0, 1, 1]] * 10 + [[1, 0, 1]] * 3 + [[1, 1, 0]] * 30, columns=list("abc"))
    result = xlogic.Explainer(DecisionTreeClassifier().fit(data, data.all(axis=1)), data).explain(data.iloc[0])
    assert result.responsibility.scores.tolist() == [1, 1, 1] and result.ranking == ("c", "a", "b")
    assert [line.split()[0] for line in str(result).splitlines()[3:6]] == ["c", "a", "b"] and "more" not in str(result)


def test_the_long_tail_is_folded_and_the_details_have_it(tmp_path, capfd):
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (300, 24)), columns=[f"f{k:02}" for k in range(24)])
    model = LogisticRegression(C=100).fit(data, data.sum(axis=1) > 12)
    result = xlogic.Explainer(model, data).explain(data.iloc[0])
    short, scores, held = str(result), result.responsibility.scores, len(result.abductive.conditions)
    assert scores[list(result.ranking)].is_monotonic_decreasing and set(result.ranking) == set(data)
    assert "And 19 more" in short and f"And {held - 8} more conditions" in short and "24 ranges" in short
    assert len(short.splitlines()) <= 40 and all(f"{name}: " in short for name in result.counterfactual.changes)
    assert all(str(part) in result.details for part in (*result.abductive.conditions, *result.domain.assumptions))
    skops.io.dump(model, tmp_path / "model.skops")
    data.to_csv(tmp_path / "data.csv", index=False)
    for options, text in ([], short), (["--full"], result.details):
        assert main(["explain", str(tmp_path / "model.skops"), str(tmp_path / "data.csv"), "--row=0", *options]) == 0
        assert capfd.readouterr().out == text + "\n"
