"""The record level as users meet it: its text, its refusals, rounding, time limits, commands and audits."""

import json
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import yaml
from ledgers import ledger

import xlogic
from xlogic.cli import main
from xlogic.plugins import Split, register_model, trees

RECORD = {"level": "record"}


class Limit:
    """Class 1 if the total is above a limit."""

    def __init__(self, limit):
        self.limit = limit

    def predict(self, rows):
        return np.where(rows.total > self.limit, 1, 0)


@pytest.fixture(autouse=True)
def plugin():
    register_model(Limit)(read_limit)


def read_limit(model):
    return trees([Split(0, model.limit, -1, 1)], [0, 1], names=["total"])


def over(amounts, limit, **attribute):
    """An explainer of two accounts, of which the first has these payments, and that one's row."""
    payments = pd.DataFrame({"id": range(len(amounts)), "account": 0, "amount": amounts, "memo": "secret"})
    rows = pd.DataFrame({"account": [0, 1], "total": [payments.amount.sum(), 0.0]})
    entities = {
        "Account": {"attributes": {"total": {"aggregate": "sum(Payment.amount)", **attribute}}},
        "Payment": {"key": "id", "attributes": ["id", "amount"]},
    }
    links = {"has": {"between": ["Account", "Payment"], "cardinality": "1:N", "join": "account"}}
    schema = {"entities": entities, "relationships": links}
    return xlogic.Explainer(Limit(limit), rows, schema, tables={"Payment": payments}), rows.iloc[0]


def test_an_answer_names_the_records_and_what_moves():
    explainer, row = over([5.5, 40.25, 1.0, 30.0], 10)
    found = explainer.counterfactual(row, **RECORD)
    assert [" ".join(line.split()) for line in str(found).splitlines()[2:]] == [
        "Counterfactual (proved smallest): delete 2 of 4 records",
        "amount",
        "Payment 1 40.25",
        "Payment 3 30",
        "That moves:",
        "total: 76.75 -> 6.5",
        "The prediction becomes 0.",
        "",
        "Assumed:",
        "the row's own attributes are held, and any of its 4 Payment records may be deleted",
    ]
    assert found.records["Payment"].memo.tolist() == ["secret"] * 2 and found.entities == ("Payment",)
    assert found.to_dict()["records"] == {"Payment": {"Payment 1": {"amount": 40.25}, "Payment 3": {"amount": 30}}}
    whole = explainer.explain(row, **RECORD)
    assert "secret" not in str(whole) + json.dumps(whole.to_dict()) + whole._repr_html_()
    assert str(pickle.loads(pickle.dumps(whole))) == str(whole)


def test_a_row_without_records_needs_none():
    explainer, _ = over([20.0], 10)
    found = explainer.explain({"account": 1, "total": 0.0}, **RECORD)
    assert found.proved and found.abductive.features == () and found.counterfactual.row is None
    assert "no record is needed" in str(found)


def test_an_answer_that_hangs_on_the_order_of_addition_is_not_proved():
    assert (0.1 + 0.2) + 0.3 > 0.6 >= 0.1 + (0.2 + 0.3)
    explainer, row = over([0.1, 0.2, 0.3, 5.0], 0.6)
    found = explainer.counterfactual(row, **RECORD)
    assert not found.proved and (found.lower_bound, found.cost) == (1, 2)
    assert explainer.verify(row, ["Payment 0", "Payment 1", "Payment 2"], **RECORD).holds is None
    explainer, row = over([1.0, 2.0, 3.0, 50.0], 6)
    assert explainer.counterfactual(row, **RECORD).deleted == ("Payment 3",)


def test_thousands_of_records_get_exact_answers_or_valid_bounds():
    amounts = np.random.default_rng(0).gamma(2, 50, 3000).round(2)
    explainer, row = over(amounts, 0.97 * amounts.sum())
    fewest = 1 + np.searchsorted(np.cumsum(np.sort(amounts)[::-1]), 0.03 * amounts.sum())
    for seconds in 0, 0.05, 30:
        found = explainer.counterfactual(row, time_limit=seconds, **RECORD)
        assert found.lower_bound <= fewest <= found.cost and found.proved >= (seconds == 30)
    reason = explainer.abductive(row, time_limit=0.3, **RECORD)
    assert reason.records["Payment"].amount.sum() > 0.97 * amounts.sum()


def test_the_records_of_an_immutable_aggregate_stay():
    explainer, row = over([5.0, 40.0], 10, immutable=True)
    found = explainer.counterfactual(row, **RECORD)
    assert found.proved and found.row is None and found.restrictions == ("no deletion of any record of total",)


def test_what_is_not_solved_is_refused():
    explainer, row = over([5.0, 40.0], 10)
    refusals = {
        "answers only reasons": lambda: explainer.robustness(row, **RECORD),
        "answers only reasons,": lambda: explainer.responsibility(row, "expected", **RECORD),
        "answers only": lambda: explainer.fairness(["total"], **RECORD),
        "inflate and radius": lambda: explainer.abductive(row, radius=0.1, **RECORD),
        "does not take cost='l2'": lambda: explainer.counterfactual(row, cost="l2", **RECORD),
        "not one of the row's records; did you mean": lambda: explainer.verify(row, ["Payment 7"], **RECORD),
        "needs the related records": lambda: xlogic.Explainer(
            explainer.model, explainer.data, explainer.schema
        ).abductive(row, **RECORD),
    }
    for words, call in refusals.items():
        with pytest.raises(xlogic.QueryError, match=words):
            call()


def test_the_command_line(tmp_path, monkeypatch, capsys):
    world = ledger("lightgbm")
    monkeypatch.chdir(tmp_path)
    joblib.dump(world.model, "model.joblib")
    world.rows.to_csv("data.csv")
    world.payments.to_csv("payments.csv", index=False)
    (tmp_path / "schema.yaml").write_text(yaml.safe_dump(world.schema({})))
    account = next(a for a in world.accounts(9, most=6) if world.truth(a).flips)
    given = f"model.joblib data.csv --trust-pickle --schema schema.yaml --table Payment=payments.csv --row {account}"
    assert main(f"counterfactual {given} --level record --json --certificate proof.json".split()) == 0
    deleted, flips = frozenset(json.loads(capsys.readouterr().out)["deleted"]), world.truth(account).flips
    assert deleted in flips and len(deleted) == len(flips[0])
    assert main(["check", "proof.json", "--model", "model.joblib", "--trust-pickle"]) == 0
    assert "Deleting " in capsys.readouterr().out


def test_an_audit(tmp_path):
    world = ledger("lightgbm")
    accounts = [account for account in world.accounts(9, most=5) if world.truth(account).flips][:1]
    options = {"out": tmp_path, "certificates": True, "score_levels": [], "time_limit": 3, **RECORD}
    audit = world.explainer.audit(world.rows.loc[accounts], 1, **options)
    for account, record, line in zip(accounts, audit.records(), audit.to_frame().to_dict("records"), strict=True):
        assert record["status"] != "failed", record["problem"]
        truth, deleted = world.truth(account), record["counterfactual"]["deleted"]
        assert frozenset(record["abductive"]["features"]) in truth.reasons and frozenset(deleted) in truth.flips
        assert record["responsibility"]["record"]["scores"] == {n: float(truth.responsibility(n)) for n in truth.names}
        assert line["deleted"] == ", ".join(deleted) and deleted[0] in line["responsible records"]
        assert record["certificate"] and record["abductive"]["proved"] and record["counterfactual"]["proved"]
    assert set(audit.scores().index) == set(world.rows.columns)
    renamed = {"Payment": world.payments.assign(payment=world.payments.payment + 1)}
    other = xlogic.Explainer(world.model, world.rows, world.schema({}), tables=renamed, time_limit=60)
    with pytest.raises(xlogic.XlogicError, match="the table of related records differs"):
        other.audit(world.rows.loc[accounts], 1, **options)
    with pytest.raises(xlogic.QueryError, match="answers only reasons"):
        other.audit(world.rows, queries=["robustness"], **RECORD)
