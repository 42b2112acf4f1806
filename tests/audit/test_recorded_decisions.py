"""A row whose recorded decision the model does not give is refused, and an audit reports such rows first."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.cli import main
from xlogic.errors import DataError, DecisionDiffers, XlogicError

ROWS = pd.DataFrame({"a": [1.0, 2, 3, 4, 4, np.nan], "b": [0, 1, 0, 1, 1, 0]})
MODEL = DecisionTreeClassifier(random_state=0).fit(ROWS, ["no", "no", "yes", "yes", "yes", "yes"])
MADE = ["no", "yes", None, "yes", "no", "no"]  # Rows 1, 4 and 5 differ, and row 3 is the twin of row 4.
DATA = ROWS.assign(made=MADE, id=[f"<c{k}>" for k in range(6)])


def refused(explainer, rows):
    def is_refused(row):
        try:
            return not explainer.abductive(row).features
        except DecisionDiffers:
            return True

    return [k for k in range(len(rows)) if is_refused(rows.iloc[[k]])]


def test_a_row_that_differs_is_refused(caplog):
    explainer = xlogic.Explainer(MODEL, DATA, decisions="made")
    assert "differs from 3 of the 5 recorded decisions" in caplog.text
    assert refused(explainer, DATA) == refused(pickle.loads(pickle.dumps(explainer)), DATA) == [1, 4, 5]
    assert refused(explainer, ROWS) == [1, 3, 4, 5]  # Without their decisions, twins cannot be told apart.
    for ask in explainer.explain, explainer.counterfactual, explainer.all_contrastive, explainer.responsibility:
        with pytest.raises(DecisionDiffers, match="predicts no for this row, but the recorded decision is yes"):
            ask({"a": 0.5, "b": 0, "made": " Yes"})


@pytest.mark.parametrize("made", [MADE, np.array(MADE)[:, None], pd.Series(MADE)[::-1]])
def test_decisions_apart_from_the_rows(made):
    assert refused(xlogic.Explainer(MODEL, ROWS, decisions=made), ROWS) == [1, 3, 4, 5]


def test_a_model_without_column_names():
    model = DecisionTreeClassifier(random_state=0).fit(ROWS.to_numpy(), MODEL.predict(ROWS))
    data = DATA.drop(columns="id")
    assert refused(xlogic.Explainer(model, data, decisions="made"), data) == [1, 4, 5]


def test_a_surrogate_compares_the_opaque_model():
    rows = pd.DataFrame({"a": np.arange(200.0)})
    model = KNeighborsClassifier(1).fit(rows, rows.a >= 100)
    data = rows.assign(made=(rows.a >= 100) | (rows.a == 1))
    assert refused(xlogic.Surrogate(model, data, kind="tree", samples=5, decisions="made"), data[:3]) == [1]


@pytest.mark.parametrize(
    ("made", "message"),
    [
        ("mad", "did you mean 'made'"),
        (["no"], "there are 6 rows"),
        (["No", "approved"] * 3, "'approved' is not a class"),
    ],
)
def test_decisions_that_make_no_sense(made, message):
    with pytest.raises(DataError, match=message):
        xlogic.Explainer(MODEL, DATA, decisions=made)


def test_an_audit_reports_them_first(tmp_path):
    explainer = xlogic.Explainer(MODEL, ROWS)
    audit = explainer.audit(DATA, 1, decisions="made", key="id", out=tmp_path)
    for one in audit, xlogic.Audit.load(tmp_path):
        assert one.differing.to_numpy().tolist() == [
            [1, "<c1>", "yes", "no"],
            [4, "<c4>", "no", "yes"],
            [5, "<c5>", "no", "yes"],
        ]
        assert one.statuses == {"proved": 3, "differs": 3} and not one.proved
        assert str(one).split("\n")[3] == "The model differs from 3 of the 5 recorded decisions."
    assert [row["key"] for row in audit.to_dict()["differing"]] == ["<c1>", "<c4>", "<c5>"]
    sheet = pd.read_csv(tmp_path / "results.csv")
    assert list(sheet.decision.fillna("")) == [one or "" for one in MADE]
    assert list(sheet.prediction) == list(MODEL.predict(ROWS))
    page = (tmp_path / "report.html").read_text()
    assert page.index("<td>&lt;c4&gt;</td><td>no</td><td>yes</td>") < page.index('id="findings"')
    with pytest.raises(XlogicError, match="the record of decisions differs"):
        explainer.audit(DATA, 1, decisions=MODEL.predict(ROWS), out=tmp_path)


def test_an_audit_takes_the_explainers_decisions():
    assert list(xlogic.Explainer(MODEL, DATA, decisions="made").audit(DATA[3:], 1).differing.row) == [1, 2]
    explainer = xlogic.Explainer(MODEL, ROWS, decisions=MADE)
    assert list(explainer.audit(ROWS, 1).differing.row) == [1, 4, 5]
    assert list(explainer.audit(ROWS[:3], 1).differing.row) == [1]
    agreeing = explainer.audit(ROWS, 1, decisions=MODEL.predict(ROWS))
    assert "The model gives all 6 recorded decisions." in [finding.headline for finding in agreeing.findings]
    assert str(explainer.audit(ROWS[1:2], 1)).count("differs from 1 of the 1") == 1


def test_the_commands_catch_what_a_file_leaves_out(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"a": [-1.0, 1, 2, 8] * 20})
    model = xgboost.XGBClassifier(n_estimators=3, missing=-1, n_jobs=1).fit(rows, [1, 0, 0, 1] * 20)
    model.save_model("m.json")
    rows[:4].assign(Made=model.predict(rows[:4])).to_csv("rows.csv", index=False)
    rows.to_csv("all.csv", index=False)
    for more in [], ["--reference", "all.csv"]:
        words = ["m.json", "rows.csv", "--decisions", "made", *more]
        assert [main(["abductive", *words, "--row", row]) for row in "01"] == [2, 0]
        assert "recorded decision is 1" in capsys.readouterr().err
        assert main(["audit", *words, "--out", f"out{len(more)}", "--json", "--no-progress"]) == 1
        differing = json.loads(capsys.readouterr().out)["differing"]
        assert differing == [{"row": 0, "key": None, "decision": 1, "prediction": 0}]


def test_the_commands_with_a_model_that_names_no_columns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"a": [1.0, 2, 8, 9] * 20, "b": 0.5})
    xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(rows.to_numpy(), rows.a > 5).save_model("m.json")
    rows[:4].assign(made=[0, 1, 1, 1])[["a", "made", "b"]].to_csv("rows.csv", index=False)
    words = ["m.json", "rows.csv", "--decisions", "made"]
    assert [main(["abductive", *words, "--row", row]) for row in "012"] == [0, 2, 0]
    assert main(["audit", *words, "--out", "out", "--no-progress"]) == 1
    assert xlogic.Audit.load("out").statuses == {"proved": 3, "differs": 1}
