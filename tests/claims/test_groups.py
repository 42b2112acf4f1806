"""Group rates and proxies, against pandas, scipy and the model's own predict."""

import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.stats import binomtest
from sklearn.compose import ColumnTransformer
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.cli import main

READ = ["hours", "job", "left", "right"]


@pytest.fixture(scope="module")
def data():
    """`job` follows sex, and `left` and `right` reveal the caste only together."""
    random, count = np.random.default_rng(0), 900
    sex, left, right = random.choice(["F", "M"], count), *random.integers(0, 2, (2, count))
    job = np.where(random.random(count) < 0.85, sex == "M", random.integers(0, 2, count))
    rows = pd.DataFrame({"hours": random.integers(0, 5, count), "job": job, "left": left, "right": right})
    paid = np.where(rows.hours + 2 * job + random.normal(0, 1, count) > 3.5, "high", "low")
    return rows.assign(sex=sex, caste=left ^ right, paid=paid, key=[f"person-{k}" for k in range(count)])


@pytest.fixture(scope="module")
def model(data):
    return DecisionTreeClassifier(max_depth=4, random_state=0).fit(data[READ], data.paid)


@pytest.fixture(scope="module")
def explainer(model, data):
    return xlogic.Explainer(model, data)


def rates(model, data, by, label="high"):
    return pd.Series(model.predict(data[READ]) == label, data.index).groupby([data[name] for name in by]).mean()


@pytest.mark.parametrize("by", [["sex"], ["hours"], ["caste"], ["sex", "caste"]])
def test_rates_are_those_of_predict(explainer, model, data, by):
    found, expected = explainer.group_fairness(by, target="high"), rates(model, data, by)
    assert found.rates.to_dict() == pytest.approx(expected.to_dict())
    assert found.impact_ratio == pytest.approx(expected.min() / expected.max())
    low, high = found.intervals["impact_ratio"]
    assert low <= found.impact_ratio <= high and found.proved and found.holds is None
    for line in found.table.to_dict("records"):
        assert (line["low"], line["high"]) == pytest.approx(binomtest(line["count"], line["rows"]).proportion_ci())
    assert "proved" not in str(found).lower()
    assert pickle.loads(pickle.dumps(found)).to_dict() == json.loads(json.dumps(found.to_dict()))


def test_gaps_in_error_rates(explainer, model, data):
    found = explainer.group_fairness("sex", data.paid[::-1], target="high")
    positive = rates(model, data[data.paid == "low"], ["sex"])
    negative = rates(model, data[data.paid == "high"], ["sex"], "low")
    gaps = {"false_positive_rate": np.ptp(positive.to_numpy()), "false_negative_rate": np.ptp(negative.to_numpy())}
    assert found.gaps == pytest.approx(gaps)
    worst = max(found.gaps.values())
    assert [explainer.group_fairness("sex", "paid", max_gap=gap).holds for gap in (worst, worst - 1e-6)] == [
        True,
        False,
    ]


def test_where_counts_only_its_rows(explainer, model, data):
    found = explainer.group_fairness("sex", target="high", where="hours >= 2 and left == 1")
    assert found.rates.to_dict() == pytest.approx(
        rates(model, data.query("hours >= 2 and left == 1"), ["sex"]).to_dict()
    )


def test_the_ratios_interval_covers_the_truth():
    from xlogic.claims.group_rates import Shares, ratio

    random, truth, sizes = np.random.default_rng(0), np.array([0.2, 0.21, 0.5]), np.array([30, 300, 60])
    intervals = [Shares(random.binomial(sizes, truth), sizes).disparity(ratio)[1] for _ in range(300)]
    assert np.mean([low <= 0.4 <= high for low, high in intervals]) >= 0.95


def test_a_small_group_is_named_and_left_out(model, data):
    rows = data.assign(sex=["X"] * 3 + [None] * 2 + list(data.sex[5:]))
    found = xlogic.Explainer(model, rows).group_fairness("sex", target="high")
    expected = rates(model, data[5:], ["sex"])
    assert found.too_small == {"X": 3} and found.left_out == 2 and np.isnan(found.rates["X"])
    assert found.impact_ratio == pytest.approx(expected.min() / expected.max()) and "X (3 rows)" in str(found)


@pytest.mark.parametrize("query", ["group_fairness", "proxies"])
def test_bad_input_names_its_cause(explainer, query):
    with pytest.raises(xlogic.DataError, match=r"two groups of at least 20 rows.*900 groups") as error:
        getattr(explainer, query)("key")
    assert "person" not in str(error.value)
    with pytest.raises(xlogic.QueryError, match="neither the model nor the data has; did you mean 'sex'"):
        getattr(explainer, query)("Sexx")
    assert "person" not in json.dumps(explainer.fairness("key").to_dict())


def dropping(data):
    steps = ColumnTransformer([("kept", "passthrough", READ)])
    return make_pipeline(steps, DecisionTreeClassifier(max_depth=4, random_state=0)).fit(
        data[[*READ, "sex"]], data.paid
    )


@pytest.mark.parametrize("is_dropped", [False, True])
def test_rates_stand_beside_a_verdict_that_holds(model, data, is_dropped):
    schema = {"entities": {"Person": {"attributes": {"Sex": {"protected": True}}}}}
    explainer = xlogic.Explainer(dropping(data) if is_dropped else model, data, schema)
    expected = rates(model, data, ["sex"], "low")
    for verdict in explainer.fairness(), explainer.decision_fairness(data.iloc[0]):
        assert verdict.holds and verdict.protected == ("sex",)
        assert verdict.groups[0].rates.to_dict() == pytest.approx(expected.to_dict())
        assert all(f"{rate:.1%} for {group}" in str(verdict) for group, rate in expected.items())


def test_a_feature_derived_from_an_absent_column_is_protected_too(model, data):
    schema = {"entities": {"Person": {"attributes": {"Sex": {}, "job": {"derived_from": ["Sex"]}}}}}
    verdict = xlogic.Explainer(model, data, schema).fairness("sex")
    assert verdict.holds is False and verdict.protected == ("job",) and verdict.groups[0].protected == ("sex",)


def test_a_surrogates_rates_are_the_opaque_models(data):
    opaque = KNeighborsClassifier(1).fit(data[READ] + np.random.default_rng(0).normal(0, 0.1, (900, 4)), data.paid)
    found = xlogic.Surrogate(opaque, data, kind=DecisionTreeClassifier(max_depth=1)).group_fairness(
        "sex", target="high"
    )
    assert found.rates.to_dict() == pytest.approx(rates(opaque, data, ["sex"]).to_dict())


def test_proxies_rank_by_auc_and_count_flips(explainer, model, data):
    found = explainer.proxies("sex")
    assert found.proved and list(found.table.index[:1]) == ["job"] and len(found.table) == 4
    assert found.table.auc["job"] == pytest.approx(roc_auc_score(data.sex == "M", data.job), abs=0.005)
    assert (found.table.low[1:] < 0.5).all() and found.together > 0.85
    classes = model.predict(data[READ])
    for name in READ:
        flips = np.any([model.predict(data[READ].assign(**{name: k})) != classes for k in data[name].unique()], axis=0)
        for sex in "FM":
            assert found.table[f"flips: {sex}"][name] == pytest.approx(flips[data.sex == sex].mean())


def test_a_pair_that_reveals_what_neither_part_does(explainer):
    found = explainer.proxies("caste", max_auc=0.9)
    assert set(found.table.index[0].split(" + ")) == {"left", "right"} and found.table.auc.iloc[0] == 1
    assert found.table.auc.iloc[1] < 0.6 and found.holds is False


def test_out_of_time_is_no_pass(explainer):
    found = explainer.proxies("caste", max_auc=0.9, time_limit=0)
    assert found.holds is None and not found.proved and found.table["flips: 0"].isna().all()


def test_relationship_is_the_first_proxy_for_sex_in_adult(shared_data):
    lightgbm = pytest.importorskip("lightgbm")
    adult = pd.read_csv(shared_data / "adult.csv")
    adult = adult.astype(dict.fromkeys(adult.select_dtypes(exclude="number"), "category"))
    model = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1).fit(
        adult.drop(columns=["sex", "income"]), adult.income
    )
    assert xlogic.Explainer(model, adult).proxies("sex", time_limit=1).table.index[0] == "relationship"


@pytest.fixture
def files(tmp_path, model, data):
    skops.io.dump(model, tmp_path / "model.skops")
    data.to_csv(tmp_path / "data.csv", index=False)
    return [str(tmp_path / "model.skops"), str(tmp_path / "data.csv")]


def test_the_commands(files, capfd, model, data):
    assert main(["group-fairness", *files, "--protected", "sex", "--labels", "paid", "--target", "high", "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["rates"] == pytest.approx(rates(model, data, ["sex"]).to_dict())
    assert main(["group-fairness", *files, "--protected", "sex", "--min-ratio", "0.8"]) == 1
    assert main(["proxies", *files, "--protected", "sex", "--max-auc", "0.99"]) == 0
    assert main(["fairness", *files, "--protected", "sex"]) == 0
    assert "an impact ratio of" in capfd.readouterr().out


def test_a_gate_writes_junit(files, tmp_path):
    claims, report = tmp_path / "claims.yaml", tmp_path / "verdicts.xml"
    claims.write_text(
        '- {id: "<a>\\a", claim: fair, protected: sex}\n'
        "- {claim: impact ratio, protected: sex, min_ratio: 80%}\n"
        "- {claim: error gap, protected: sex, labels: paid, max_gap: 1}\n"
        "- {claim: no proxy, protected: sex, max_auc: 0.99}\n"
    )

    def outcomes(*options):
        status = main(["verify", *files, str(claims), "--junit", str(report), *options])
        suite = ElementTree.parse(report).find("testsuite")
        assert [len(suite.findall(f"*/{mark}")) for mark in ("failure", "error")] == [
            int(suite.get(name)) for name in ("failures", "errors")
        ]
        return status, [case[0].tag for case in suite], suite

    status, marks, suite = outcomes()
    assert (status, marks) == (1, ["system-out", "failure", "system-out", "system-out"])
    assert suite[0].get("name") == "claim <a>\\x07" and suite[1][0].get("message").startswith("Refuted on the data")
    assert outcomes("--time-limit", "0")[1][3] == "error"
    claims.write_text("- {claim: fair, protected: sex}\n- {claim: fair, protected: nothing}\n")
    assert outcomes()[:2] == (2, ["system-out", "error"])
    assert main(["verify", *files, str(claims), "--junit", files[1]]) == 2 and len(pd.read_csv(files[1])) == 900
