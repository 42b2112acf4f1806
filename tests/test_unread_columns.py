"""Nothing that xlogic writes holds a value of a column that the model does not read."""

import json
import pickle
from dataclasses import replace

import catboost
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier as Tree

import xlogic
from xlogic.cli import main
from xlogic.errors import QueryError
from xlogic.importers.unread import unread_columns

COUNT = 60
ROWS = pd.DataFrame(
    {
        "key": [f"key{k:02}x" for k in range(COUNT)],
        "email": [f"secret{k}" for k in range(COUNT)],
        "pin": 7654000 + np.arange(COUNT),
        "region": ["north", "south"] * (COUNT // 2),
        "sex": ["f", "m", "m"] * (COUNT // 3),
        "income": np.arange(COUNT) * 1.5,
    }
)
CLASSES = (ROWS["income"] > np.where(ROWS["sex"] == "f", 60, 30)).astype(int)
SCHEMA = {
    "attributes": {
        "sex": {"protected": True},
        "region": {"protected": True},
        "pin": {"min": 0, "direction": "up", "step": 1},
    }
}


def dropping(last, by_position=False):
    sex, income = ([4], [5]) if by_position else (["sex"], ["income"])
    steps = make_column_transformer((OneHotEncoder(), sex), (StandardScaler(), income))
    return make_pipeline(steps, last).fit(ROWS.to_numpy() if by_position else ROWS, CLASSES)


def require_no_leak(text, secrets=("secret", "76540", "key0", "key1", "key5", "north", "south")):
    assert not [secret for secret in secrets if secret in text]


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("kind", ["tree", "linear", "by position"])
def test_answers_hold_no_unread_value(kind, tmp_path):
    model = dropping(LogisticRegression() if kind == "linear" else Tree(random_state=0), kind == "by position")
    explainer, row = xlogic.Explainer(model, ROWS, SCHEMA), ROWS.iloc[30]
    nearest = explainer.counterfactual(row, immutable=["key"], limits={"pin": {"max": 10**8}})
    assert model.predict(nearest.row)[0] == nearest.new_prediction != model.predict(ROWS[30:31])[0]
    certified = [
        explainer.abductive(row, inflate=True),
        explainer.contrastive(row),
        explainer.fairness(["sex"]),
        explainer.fairness(["region"]),
    ]
    about_the_row = [nearest, explainer.explain(row), explainer.verify(row, ["sex", "pin"]), *certified[:2]]
    others = [explainer.verify_rule("income > 40", 1), explainer.rules(), explainer.summary(ROWS[:2])]
    assert set(certified[-1].groups[0].rates.index) == set(ROWS["region"])  # Its groups were asked for by name.
    for answer in *about_the_row, *certified[:-1], replace(certified[-1], groups=()), *others:
        require_no_leak(str(answer) + json.dumps(answer.to_dict()))
    for answer in about_the_row:
        require_no_leak(answer.graph().serialize() + answer.diagram().dot() + answer.diagram().mermaid())
    for answer in certified:
        answer.certificate(tmp_path / "proof.json")
        answer.smtlib(tmp_path / "proof.smt2")
        assert main(["check", str(tmp_path / "proof.json")]) == 0
        require_no_leak((tmp_path / "proof.json").read_text() + (tmp_path / "proof.smt2").read_text())
    require_no_leak(explainer.encode(row) + explainer.encode(row, "smtlib") + str(pickle.dumps(nearest.subject.layout)))
    assert explainer.fairness(["region"]).holds and not explainer.relevant(row, "pin").holds
    assert explainer.monotonicity("pin").holds and explainer.decision_fairness(row, ["region"]).holds


def test_an_audit_holds_only_each_rows_key_and_groups(tmp_path):
    explainer = xlogic.Explainer(dropping(Tree(random_state=0)), ROWS, SCHEMA)
    audit = explainer.audit(ROWS[20:24], n_jobs=1, out=tmp_path / "audit", key="key", certificates=True)
    assert audit.to_frame()["key"].tolist() == ROWS["key"][20:24].tolist()
    assert sorted(set(audit.scores(by="region").index.get_level_values(0))) == ["north", "south"]
    for path in (tmp_path / "audit").rglob("*.*"):
        require_no_leak(path.read_text(), ("secret", "76540", "key0", "key1", "key5"))


@pytest.mark.parametrize("ignored", [["key", "email", "pin", "region"], ["pin", "region"]])
def test_catboost_holds_no_value_that_it_ignores_or_never_tests(ignored, tmp_path, capsys):
    settings = {"iterations": 8, "depth": 2, "one_hot_max_size": 99, "verbose": 0, "allow_writing_files": False}
    model = catboost.CatBoostClassifier(
        cat_features=["key", "email", "region", "sex"], ignored_features=ignored, **settings
    )
    model.fit(ROWS.assign(key=["a", "b"] * 30, email=["a", "b"] * 30), CLASSES)
    model.save_model(path := str(tmp_path / "model.cbm"))
    ROWS.to_csv(rows := str(tmp_path / "rows.csv"), index=False)
    proof = tmp_path / "proof.json"
    assert main(["contrastive", path, rows, "--row", "30", "--json", "--certificate", str(proof)]) == 0
    assert main(["check", str(proof), "--model", path]) == 0
    require_no_leak(capsys.readouterr().out + proof.read_text())
    assert xlogic.Explainer(model, ROWS).predict(ROWS).tolist() == model.predict(ROWS).tolist()


def test_a_surrogate_holds_no_unread_value():
    steps = make_column_transformer((CountVectorizer(token_pattern="."), "sex"), ("passthrough", ["income"]))
    model = make_pipeline(steps, KNeighborsClassifier(1)).fit(ROWS, CLASSES)
    found = xlogic.Surrogate(model, ROWS, kind="tree", samples=10).explain(ROWS.iloc[58])
    require_no_leak(str(found) + json.dumps(found.to_dict()))


def test_a_condition_on_an_unread_column_is_refused_and_a_constraint_keeps_it():
    model = dropping(Tree(random_state=0))
    for condition in "region == 'north'", "pin > 5", "pin is None":
        with pytest.raises(QueryError, match="does not read"):
            xlogic.Explainer(model, ROWS).fairness(["sex"], where=condition)
    linked = xlogic.Explainer(model, ROWS, {"constraints": ["region == 'south' or income < 88"]})
    assert linked.verify_rule("region == 'north' and income > 88", 0).holds is not False


def test_which_columns_are_unread():
    rows, pick = np.ones((2, 4)), make_column_transformer

    def unread(*steps):
        return unread_columns([make_pipeline(*steps).fit(rows)], 4)

    assert unread(pick(("passthrough", [0, 2]), (StandardScaler(), [3]))) == {1}
    assert unread(FunctionTransformer(), pick(("drop", [1]), remainder="passthrough")) == {1}
    assert unread(pick((StandardScaler(), [3]), ("passthrough", [2, 0])), pick(("passthrough", [1]))) == {0, 1}
    assert unread(pick((pick((StandardScaler(), [1])), [2, 3]))) == {0, 1, 2}
    assert unread(StandardScaler(), pick(("passthrough", [0]))) == set()
