"""Ties hold of every set of records, and keep answers from contradicting themselves."""

import banks
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.tree import DecisionTreeClassifier

from xlogic import DataError, Explainer
from xlogic.cli import main
from xlogic.proofs.rows import near_zero

TABLES = banks.tables()
ROWS = banks.features(TABLES)
MODEL = banks.fitted(LGBMClassifier(n_estimators=10, min_child_samples=5, verbose=-1, n_jobs=1), ROWS)

# Each condition, and the records that meet it by pandas. A test on a missing value is never met.
CONDITIONS = {
    None: lambda p: p.payment_id.notna(),
    'kind == "out"': lambda p: p.kind.eq("out"),
    'kind == "in"': lambda p: p.kind.eq("in"),
    'kind != "out"': lambda p: p.kind.isin(["in", "fee"]),
    "kind is None": lambda p: p.kind.isna(),
    "amount > 0": lambda p: p.amount > 0,
    "amount <= 0": lambda p: p.amount <= 0,
    'kind == "out" and amount >= 0.2': lambda p: p.kind.eq("out") & (p.amount >= 0.2),
    'not (kind == "in" or amount < 0.2)': lambda p: p.kind.isin(["out", "fee"]) & (p.amount >= 0.2),
    "amount > day": lambda p: p.amount > p.day,
    "day >= amount - 0.125": lambda p: p.day >= p.amount - 0.125,
}


def random_world(seed):
    """Accounts with up to four payments each, of so few kinds that every corner of the ties is reached."""
    random, count = np.random.default_rng(seed), 1500
    amounts = [[0, 0.1, 0.2, 0.7], [-0.3, 0, 0.1, 0.2], [0.1, 0.2, np.nan], [-0.7, -0.1, 0]][seed % 4]
    payments = pd.DataFrame({"account_id": np.repeat(np.arange(count), random.integers(0, 5, count))})
    for name, values in {"kind": ["in", "out", "fee", None][: 2 + seed % 3], "amount": amounts, "day": [0, 1]}.items():
        payments[name] = pd.Series(values).sample(len(payments), replace=True, random_state=random).array
    payments, rows, aggregates = payments.reset_index(names="payment_id"), {}, {}
    wheres = [None, *random.choice(list(CONDITIONS)[1:], 3, replace=False).tolist()]
    for k, where in enumerate(wheres):
        for function in random.choice(["size", "count", "sum", "mean", "min", "max"], 4, replace=False).tolist():
            grouped = payments[CONDITIONS[where](payments)].groupby("account_id").amount.agg(function)
            empty = np.nan if function in ("mean", "min", "max") else 0
            rows[f"{function}{k}"] = grouped.reindex(pd.RangeIndex(count, name="account_id"), fill_value=empty)
            call = "count(Payment)" if function == "size" else f"{function}(Payment.amount)"
            aggregates[f"{function}{k}"] = {"aggregate": call, "where": where}
    return pd.DataFrame(rows), banks.schema(aggregates, "Account"), {"Payment": payments}


@pytest.mark.parametrize("seed", range(6))
def test_no_set_of_records_breaks_a_tie(seed):
    rows, schema, tables = random_world(seed)
    model = DecisionTreeClassifier(max_depth=1).fit(rows, rows.index % 2)
    binding = Explainer(model, rows, schema, tables=tables).core.binding  # This refuses a row that breaks one.
    assert len(binding.ties) > 15
    for _, row in rows.drop_duplicates().iloc[:8].iterrows():
        binding.context(row, "feature")


def contradictions(row):
    """What is wrong with a client's features, by rules that are written out here."""
    rules = {
        "order": row.least > row.usual or row.usual > row.largest or row.least > row.top_spend,
        "total": row.largest > row.total or row.top_spend > row.spent,
        "part": row.withdrawals > row.payments or row.spent > row.total or row.top_spend > row.largest,
        "empty": (row.payments == 0) != pd.isna(row.usual) or (row.withdrawals == 0) != pd.isna(row.top_spend),
        "product": row.payments > 0 and row.total != pytest.approx(row.payments * row.usual, rel=1e-9, abs=1e-8),
        "room": row.spent > row.withdrawals * row.top_spend + 1e-8,
        "one": row.payments == 1 and not row.total == row.least == row.largest,
    }
    return {name for name, is_broken in rules.items() if is_broken}


def test_counterfactuals_contradict_themselves_only_without_ties():
    def faults(explainer):
        found = [explainer.counterfactual(ROWS.iloc[k]) for k in range(8)]
        assert all(one.proved for one in found)
        return set().union(*(contradictions(one.row.iloc[0]) for one in found))

    assert faults(Explainer(MODEL, ROWS)) >= {"part", "total"}
    assert not faults(Explainer(MODEL, ROWS, banks.schema(), tables=TABLES))


def cheapest_by_grid(model, rows, row):
    """The least cost over every count and mean, in tenths, of which the total is the product."""
    grid = pd.MultiIndex.from_product([range(1, 13), np.arange(0, 201) / 10], names=["n", "usual"]).to_frame(False)
    grid["total"] = grid.n * grid.usual
    flipped = grid[model.predict(grid) != model.predict(rows.iloc[[row]])[0]]
    return (abs(flipped - rows.iloc[row]) / (rows.max() - rows.min())).sum(axis=1).min()


def test_a_sum_is_the_count_times_the_mean():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"n": random.integers(1, 7, 200), "usual": random.integers(1, 11, 200) * 1.0})
    rows["total"] = rows.n * rows.usual
    calls = {"n": "count(Payment)", "usual": "mean(Payment.amount)", "total": "sum(Payment.amount)"}
    schema = banks.schema({name: {"aggregate": call} for name, call in calls.items()})
    model = DecisionTreeClassifier(random_state=0).fit(rows, (rows.total > 20) & (rows.n > 2))
    explainer = Explainer(model, rows, schema)
    for row in range(6):
        found, by_grid = explainer.counterfactual(rows.iloc[row]), cheapest_by_grid(model, rows, row)
        (n, usual, total), step = found.row.iloc[0], 0.1 / 9 + 0.1 * found.row.n.iloc[0] / 59
        assert found.proved and total == pytest.approx(n * usual, abs=1e-8)
        assert by_grid - step - 1e-3 <= found.cost <= by_grid + 1e-3
    large = rows[model.predict(rows)].iloc[0]
    assert (
        explainer.verify(large, ["n", "usual"]).holds
        and Explainer(model, rows).verify(large, ["n", "usual"]).holds is False
    )


def test_an_answer_under_ties_is_certified(tmp_path):
    Explainer(MODEL, ROWS, banks.schema()).abductive(ROWS.iloc[1]).certificate(tmp_path / "reason.json")
    assert main(["check", str(tmp_path / "reason.json")]) == 0


def test_principal_reasons_are_counted_on_all_rows_of_other_classes():
    tied, plain = (Explainer(MODEL, ROWS, schema).principal_reasons(ROWS.iloc[0]) for schema in (banks.schema(), None))
    assert (tied.features, tied.precision) == (plain.features, plain.precision)


def labels(schema, tables=None, rows=ROWS, model=MODEL):
    return Explainer(model, rows, schema, tables=tables).core.binding.model.domain.to_dict()["constraints"]


def test_a_sign_is_taken_from_the_schema_or_else_from_the_table():
    schema = banks.schema()
    assert "least <= usual" in labels(schema) and not any("<= total" in label for label in labels(schema))
    assert "largest <= total (as in the tables)" in labels(schema, TABLES)
    refund = TABLES["Payment"][:1].assign(payment_id=1, account_id=1, amount=-5.0)
    with_refund = TABLES | {"Payment": pd.concat([TABLES["Payment"], refund])}
    assert not any("<= total" in label for label in labels(schema, with_refund))
    schema["entities"]["Payment"]["attributes"]["amount"] = {"min": 0}
    assert "largest <= total" in labels(schema)


def test_parts_add_up_and_a_chain_ends_where_it_is_empty():
    counts = {
        kind + "s": {"aggregate": "count(Payment)", "where": f'kind == "{kind}"'} for kind in ("in", "out", "fee")
    }
    counts |= {"every": {"aggregate": "count(Payment)"}, "accounts": {"aggregate": "count(Account)"}}
    rows = pd.DataFrame([[1, 1, 1, 3, 1], [0, 0, 0, 0, 0]], columns=list(counts))
    model, schema = DecisionTreeClassifier().fit(rows, [0, 1]), banks.schema(counts)
    assert {"ins + outs + fees <= every", "if accounts == 0 then every == 0"} <= set(labels(schema, None, rows, model))
    schema["entities"]["Payment"]["attributes"]["kind"] = {"levels": ["in", "out", "fee"], "missing": False}
    assert "ins + outs + fees == every" in labels(schema, None, rows, model)


def test_without_tables_the_data_must_obey_the_ties():
    with pytest.raises(DataError, match=r"row \d+ of the data has payments = 0, \w+ = 0, which no records can give"):
        Explainer(MODEL, ROWS.fillna(0), banks.schema())


def test_a_mean_that_rounding_put_above_the_max_is_explained():
    row = ROWS.iloc[0].copy()
    row[:-1] = 3, 0.1 + 0.1 + 0.1, (0.1 + 0.1 + 0.1) / 3, 0.1, 0.1, 0, 0, np.nan
    explainer = Explainer(MODEL, ROWS, banks.schema())
    reason = explainer.abductive(row)
    assert row.usual > row.largest and reason.proved
    assert "the aggregates agree with each other" in str(reason) and "least <= usual" not in str(reason)
    with pytest.raises(DataError, match="usual <= largest"):
        explainer.abductive({**row, "usual": 0.1001})


@pytest.mark.parametrize(("sign", "end"), [(1, "max"), (-1, "min")])
def test_a_part_may_be_empty_where_every_record_has_the_other_sign(sign, end):
    """Its sum is then 0, which was once held to be at most the count times a negative max."""
    rows = pd.DataFrame({"n": [2, 2, 2], "end": [3.0, 1.0, -1.0], "part": [3.0, 1.0, 0.0]}) * [1, sign, sign]
    aggregates = {
        "n": {"aggregate": "count(Payment)"},
        "end": {"aggregate": f"{end}(Payment.amount)"},
        "part": {"aggregate": "sum(Payment.amount)", "where": "amount > 0" if sign > 0 else "amount < 0"},
    }
    tree = DecisionTreeClassifier().fit(pd.DataFrame({"n": 2, "end": [0.0, -sign], "part": 0.0}), [0, 1])
    explainer = Explainer(tree, rows[:2], banks.schema(aggregates))
    assert tree.predict(rows).tolist() == [0, 0, 1]
    assert explainer.verify(rows.iloc[0], ["n"]).holds is False
    assert explainer.abductive(rows.iloc[2]).proved


def test_a_certificates_example_has_no_value_that_the_model_rejects():
    """A tie keeps the count from 0, and the lowest float was then left in the other feature too."""
    rows = pd.DataFrame({"part": [1, 2, 4], "whole": [2, 3, 5], "other": [0.0, 1.0, 2.0]})
    counts = {"part": {"aggregate": "count(Payment)", "where": "amount > 0"}, "whole": {"aggregate": "count(Payment)"}}
    tree = DecisionTreeClassifier().fit(rows.assign(whole=2, other=0.0), [0, 0, 1])
    model = Explainer(tree, rows, banks.schema(counts)).core.binding.model
    point = near_zero(model, model.completed(np.array([4, 5, np.finfo(float).min])))
    assert point[:3].tolist() == [4, 5, 0]
