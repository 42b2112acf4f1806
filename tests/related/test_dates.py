"""Dates in a table of records and in the data, as people write them."""

import banks
import pandas as pd
import pytest
import skops.io
import yaml
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.cli import main

PAYMENTS = banks.tables()["Payment"]
SCHEMA = banks.schema({"earlier": {"aggregate": "count(Payment)", "where": "day < Loan.day"}}, "Loan")
LOANS = pd.DataFrame({"account_id": PAYMENTS.account_id.unique()})
LOANS["day"] = pd.Timestamp("2020-03-01") + pd.to_timedelta(LOANS.index * 3, "D")
LOANS["earlier"] = [((PAYMENTS.account_id == one) & (PAYMENTS.day < day)).sum() for one, day in LOANS.to_numpy()]
MODEL = DecisionTreeClassifier(random_state=0).fit(LOANS[["earlier"]], LOANS.earlier > 1)


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d %b %Y", "%B %d, %Y", "%d-%m-%Y %H:%M"])
def test_another_spelling_gives_the_same_answer(form, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    skops.io.dump(MODEL, "model.skops")
    (tmp_path / "schema.yaml").write_text(yaml.safe_dump(SCHEMA))
    line = "abductive model.skops loans.csv --schema schema.yaml --table Payment=payments.csv --level record --json"
    answers = []
    for date_format in "%Y-%m-%d", form:
        LOANS.to_csv("loans.csv", index=False, date_format=date_format)
        PAYMENTS.to_csv("payments.csv", index=False, date_format=date_format)
        assert main([*line.split(), "--row", str(LOANS.earlier.idxmax())]) == 0
        answers.append(capsys.readouterr().out)
    assert answers[0] == answers[1] and "Payment" in answers[0]


def test_a_column_that_fits_both_orders_is_refused():
    days = PAYMENTS.day.map(lambda day: day.replace(day=3)).dt.strftime("%d/%m/%Y")
    with pytest.raises(xlogic.DataError, match=r"Payment\.day holds .* whether the day or the month comes first"):
        xlogic.Explainer(MODEL, LOANS, SCHEMA, tables={"Payment": PAYMENTS.assign(day=days)})


def test_the_users_frame_is_not_changed():
    given = PAYMENTS.assign(day=PAYMENTS.day.dt.strftime("%d.%m.%Y"))
    before = given.copy()
    xlogic.Explainer(MODEL, LOANS, SCHEMA, tables={"Payment": given})
    pd.testing.assert_frame_equal(given, before)
