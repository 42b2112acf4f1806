"""Notices: their advice against brute force, their words, their templates, and their files."""

import csv
import json
import pickle
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from bs4 import BeautifulSoup
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from small_models import world

import xlogic
from xlogic.cli import main
from xlogic.errors import TooLittleData
from xlogic.queries.advice import round_numbers

HOSTILE = "<script>alert(1)</script>{{ 7 * 7 }}\nForged line"
VALUES = {"income": range(8), "debt": range(5), "home": ["own", "rent", HOSTILE, "?"], "sex": ["f", "m"]}
SCHEMA = {"declined": "no", "attributes": {"sex": {"protected": True, "immutable": True}}}
PLAIN = {"plausible": False, "margin": 0}


@cache
def loans(kind="boosted"):
    """Income helps on the whole, but has a bump at 1. The level "?" helps most."""
    random = np.random.default_rng(0)
    data = pd.DataFrame({name: random.choice(list(values), 400) for name, values in VALUES.items()})
    score = data.income + 4 * (data.income == 1) - data.debt + 2 * (data.sex == "m") + random.normal(size=400)
    score += data.home.map({"own": 2, "rent": 0, HOSTILE: -2, "?": 3})
    steps = make_column_transformer((OneHotEncoder(), ["home", "sex"]), remainder=StandardScaler())
    last = {
        "boosted": GradientBoostingClassifier(n_estimators=20, learning_rate=0.3, random_state=0),
        "linear": LogisticRegression(),
        "opaque": KNeighborsClassifier(),
    }[kind]
    model = make_pipeline(steps, last).fit(data, np.where(score > 4, "yes", "no"))
    return model, data, data[model.predict(data) == "no"]


@cache
def explainer_of(kind="boosted"):
    return xlogic.Explainer(*loans(kind)[:2], SCHEMA)


def row_with(**values):
    return loans()[2].query(" and ".join(f"{name} == {value!r}" for name, value in values.items())).iloc[0]


@pytest.mark.parametrize("kind", ["boosted", "linear"])
def test_advice_is_the_cheapest_that_goes_the_right_way(kind):
    model, data, declined = loans(kind)
    points = pd.DataFrame(product(*VALUES.values()), columns=list(VALUES))
    effect = {
        name: {value: model.decision_function(data.assign(**{name: value})).mean() for value in values}
        for name, values in VALUES.items()
    }
    points, pieces = points[model.predict(points) == "yes"], 0
    for _, row in declined[:12].iterrows():
        changed = points != row
        allowed = ~changed.sex & (points.income >= row.income) & (points.debt <= row.debt) & (changed.sum(axis=1) <= 2)
        allowed &= ~changed.home | (points.home != "?")
        costs = 1.0 * changed.home
        for name in "income", "debt", "home":
            allowed &= ~changed[name] | (points[name].map(effect[name]) > effect[name][row[name]] + 1e-9)
        for name in "income", "debt":
            rank = {value: (data[name] < value).sum() + (data[name] <= value).sum() for value in VALUES[name]}
            costs += np.ceil(100 * abs(points[name].map(rank) - rank[row[name]]) / (2 * len(data))) / 100
        notice = explainer_of(kind).notice(row, max_changes=2, **PLAIN)
        assert notice.proved and notice.reasons.features == explainer_of(kind).principal_reasons(row).features
        for piece in notice.advice:
            (place,) = points.index[(points == piece.row.iloc[0]).all(axis=1)]
            assert allowed[place] and costs[place] == pytest.approx(costs[allowed].min())
            allowed &= ~changed[list(piece.changes)].all(axis=1)
            pieces += 1
        assert len(notice.advice) == 3 or not allowed.any()
    assert pieces >= 12


def test_nobody_is_told_to_earn_less():
    row = next(row for _, row in loans()[2].iterrows() if explainer_of().counterfactual(row).row.income[0] < row.income)
    assert all(piece.row.income[0] >= row.income for piece in explainer_of().notice(row, **PLAIN).advice)


def test_a_quirk_that_the_data_contradicts_is_no_advice_but_a_consistent_model_is():
    """Those with a loan or a fine are mostly poor. A loan always helps, but a fine helps only the rich."""
    every = pd.DataFrame(product([0, 1, 2], [0, 1], [0, 1]), columns=["wealth", "loan", "fine"])
    score = 4 * every.wealth + every.loan + every.fine * np.where(every.wealth > 0, 1, -1)
    data = every.loc[every.index.repeat(np.where((every.loan + every.fine > 0) & (every.wealth > 0), 10, 40))]
    explainer = xlogic.Explainer(DecisionTreeRegressor().fit(every, score), data, threshold=4.5)
    notice = explainer.notice({"wealth": 1, "loan": 0, "fine": 0}, 0, immutable=["wealth"], **PLAIN)
    assert [list(piece.changes) for piece in notice.advice] == [["loan"]] and "Loan: yes instead of no" in notice.text


def test_default_advice_is_round_plausible_and_safe():
    random = np.random.default_rng(1)
    data = pd.DataFrame({"income": random.lognormal(10.5, 0.5, 600).round(2), "hours": random.normal(40, 6, 600)})
    data.loc[:5, "hours"] = 95
    model = DecisionTreeClassifier(max_depth=4, random_state=0).fit(data, (data.income > 51_234) | (data.hours > 80))
    explainer, off = xlogic.Explainer(model, data), 0.01 * np.ptp(data.income)
    for _, row in data[~model.predict(data)][:4].iterrows():
        (piece,) = explainer.notice(row, False, immutable=()).advice
        income = piece.changes["income"].new
        assert list(piece.changes) == ["income"] and income % 5000 == 0 and income <= 60_000
        assert model.predict(piece.row.assign(income=income - off))[0] and explainer.is_plausible(piece.row)[0]
    stepped = explainer.notice(row, False, immutable=(), limits={"income": {"step": 700}}, plausible=False).advice
    (change,) = (piece.changes["income"] for piece in stepped if "income" in piece.changes)
    assert (change.new - change.old) / 700 == pytest.approx(round((change.new - change.old) / 700))


@pytest.mark.parametrize(
    ("seen", "some"),
    [
        (np.linspace(0.013, 0.987, 200), {0.25, 0.3, 0.95}),
        (np.repeat([12.0, 24, 36], 9), {12, 24, 36}),
        (np.append(np.zeros(900), np.geomspace(101, 99_999, 100).round()), {0, 5000}),
        (np.arange(-300.0, 300), {-100, 0, 250}),
    ],
)
def test_round_numbers(seen, some):
    values = round_numbers(seen)
    assert some <= set(values) and seen.min() <= values.min() and values.max() <= seen.max()
    assert all(float(f"{value:.2g}") == value for value in values)


@pytest.mark.parametrize(("kind", "seed"), [("forest", 0), ("linear", 2)])
def test_a_list_of_new_values(kind, seed):
    small, values = world(kind, seed), {"count": [0, 3], "colour": ["blue"], "size": []}
    explainer = xlogic.Explainer(small.model, small.data)
    for _, row in small.data[:6].iterrows():
        truth = small.about(row)
        allowed = truth.reachable()
        for name, some in values.items():
            allowed = allowed & (~truth.changed[name] | truth.points[name].isin(some)).to_numpy()
        found = explainer.counterfactual(row, limits={name: {"values": some} for name, some in values.items()})
        assert found.proved and found.cost == pytest.approx(truth.distances()[allowed].min(initial=np.inf))
    with pytest.raises(xlogic.QueryError, match="did you mean 'blue'"):
        explainer.counterfactual(row, limits={"colour": {"values": ["Blue"]}})


def test_which_class_is_declined_is_never_guessed():
    model, data, declined = loans()
    accepted, bare = data.drop(declined.index).iloc[0], xlogic.Explainer(model, data)
    with pytest.raises(xlogic.QueryError, match="predicted yes, so it gets no notice"):
        explainer_of().notice(accepted)
    neutral = bare.notice(accepted, **PLAIN)
    assert "declined" not in neutral.text and "No class was named as declined" in neutral.review[0]
    assert "Our decision: declined" in bare.notice(declined.iloc[0], "No", advice=0).text
    for wrong, message in ("nay", "not a class"), (["no", "yes"], "every class"):
        with pytest.raises(xlogic.QueryError, match=message):
            bare.notice(accepted, wrong)
    with pytest.raises(xlogic.QueryError, match="say which of no, yes is declined"):
        bare.audit(data[:2], 1, queries="notice")


def test_nobody_is_told_to_change_their_age():
    data = pd.DataFrame(product(range(20, 70, 5), range(30), "fm"), columns=["age", "income", "sex"])
    model = DecisionTreeClassifier().fit(data[["age", "income"]], (data.age > 40) | (data.income > 20))
    explainer, row = xlogic.Explainer(model, data, {"attributes": {"sex": {"protected": True}}}), data.iloc[260]
    unsaid = explainer.notice(row, False)
    assert not unsaid.advice and "instead of" not in unsaid.text and "found none" not in unsaid.text
    assert unsaid.reasons.features and "say what a person cannot change" in unsaid.review[0]
    with pytest.raises(xlogic.QueryError, match="say what a person cannot change"):
        explainer.audit(data[:2], 1, queries="notice", notice={"declined": False})
    for immutable, advised in ("age", {"income"}), ((), {"age", "income"}):
        notice = explainer.notice(row, False, immutable=immutable, **PLAIN)
        assert {name for piece in notice.advice for name in piece.changes} == advised and not notice.review


def test_several_classes_need_a_target():
    model, data, _ = loans()
    explainer = xlogic.Explainer(model, data, SCHEMA, bands={"decline": None, "refer": 0.3, "accept": 0.7})
    row = data[explainer.predict(data) == "refer"].iloc[0]
    with pytest.raises(xlogic.QueryError, match="decline or accept; give one"):
        explainer.notice(row, "refer")
    notice = explainer.notice(row, ["decline", "refer"], **PLAIN)
    assert "Our decision: refer" in notice.text and 'the decision "accept"' in notice.text
    assert notice.advice and all(model.predict_proba(piece.row)[0, 1] >= 0.7 for piece in notice.advice)


def test_a_protected_reason_is_stated_and_flagged():
    notice = explainer_of().notice(row_with(sex="f", income=5, home="rent"), **PLAIN)
    assert notice.protected == ("sex",) and "Sex: f" in notice.text and "protected: sex" in notice.review[0]
    assert "REVIEW" in str(notice) and "REVIEW" not in notice.text + notice.html


def test_no_advice_is_not_the_same_as_no_time():
    row = row_with(sex="m")
    none, late = explainer_of().notice(row, immutable=list(VALUES), **PLAIN), explainer_of().notice(row, time_limit=0)
    assert (
        none.proved and not none.advice and not none.review and all("found none" in t for t in (none.text, none.html))
    )
    assert not late.proved and "found none" not in late.text and "some may exist" in late.review[-1]


def test_too_little_data():
    model, data, declined = loans()
    with pytest.raises(TooLittleData, match=r"200.*plausible=False"):
        xlogic.Explainer(model, data[:100], SCHEMA).notice(declined.iloc[0])


def test_the_schemas_words():
    attributes = {
        "income": {"label": "Pay", "unit": "$ a day", "reason": "Your pay is low."},
        "debt": {"unit": "loan(s)"},
        "Person": {"parts": ["home", "sex"], "label": "About you", "immutable": True},
        "outcome": {"label": "your loan", "level_labels": {"no": "refused", "yes": "granted"}},
    }
    explainer = xlogic.Explainer(*loans()[:2], {"target": "outcome", "declined": "no", "attributes": attributes})
    row = {"income": 2, "debt": 1, "home": "rent", "sex": "f"}
    notice = explainer.notice(row, level="attribute", **PLAIN)
    page = " ".join(BeautifulSoup(notice.html, "html.parser").get_text().split())
    for words in "on your loan: refused", "Your pay is low.", "Pay: $2 a day (lower", "About you", '"granted"':
        assert words in notice.text and words in page
    assert "a day instead of $2 a day" in notice.text
    assert "Debt: 4 loans (higher than for most" in explainer.notice(row | {"debt": 4, "income": 6}, advice=0).text
    assert pickle.loads(pickle.dumps(notice)).text == notice.text == json.loads(json.dumps(notice.to_dict()))["text"]


def test_values_stay_text(tmp_path):
    notice = explainer_of().notice(row_with(home=HOSTILE, income=5), **PLAIN)
    (template := tmp_path / "own.html.j2").write_text("<p>{{ fields.name }} {{ reasons[0].facts[0].value }}</p>")
    for html in notice.html, notice.render(template, {"name": HOSTILE}):
        page = BeautifulSoup(html, "html.parser")
        assert not page.find("script") and "</script>{{ 7 * 7 }} Forged line" in page.get_text()
    assert "{{ 7 * 7 }} Forged line" in notice.text


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("a.txt", "{{ decision.__class__.__mro__ }}", "unsafe"),
        ("a.txt", "{{ reasons.clear() }}", "unsafe"),
        ("a.txt", "{% include 'a.txt' %}", "failed: a.txt"),
        ("a.txt", "{{ fields.nmae }}", "nmae"),
        ("a.txt", "Dear\n{% if %}", "line 2"),
        ("a.html", "", "makes html"),
        ("a.j2", "", "text or HTML"),
    ],
)
def test_bad_templates(tmp_path, name, source, message):
    (tmp_path / name).write_text(source)
    with pytest.raises(xlogic.QueryError, match=message):
        explainer_of().notice(row_with(sex="m"), advice=0).save(tmp_path / "letter.txt", tmp_path / name)
    assert not (tmp_path / "letter.txt").exists()


def test_a_surrogates_advice_works_on_the_opaque_model():
    model, data, declined = loans("opaque")
    surrogate = xlogic.Surrogate(model, data, SCHEMA, kind=DecisionTreeClassifier(max_depth=3), samples=10)
    notices = [surrogate.notice(row, **PLAIN) for _, row in declined[surrogate.agrees(declined)][:10].iterrows()]
    pieces = [piece for notice in notices for piece in notice.advice]
    assert 0 < len(pieces) < sum(one.row is not None for notice in notices for one in notice.searches)
    assert all(model.predict(piece.row)[0] == "yes" for piece in pieces)
    assert all(any("surrogate's" in cause for cause in notice.review) for notice in notices)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command on a file of eight applicants, whose keys are awkward."""
    monkeypatch.chdir(tmp_path)
    model, data, declined = loans()
    skops.io.dump(model, "model.skops")
    data.to_csv("all.csv", index=False)
    rows = pd.concat([declined[:6], data.drop(declined.index)[:2]])
    rows.assign(id=["../../up", "=1+1", "a/b", "A/B", "<b>", "x" * 300, "g", "h"]).to_csv("rows.csv", index=False)

    def run(command, options):
        shared = "model.skops rows.csv --reference all.csv --declined no --immutable --key id"
        return main([command, *shared.split(), *options.split()]), *capfd.readouterr()

    return run


def index_of(folder):
    with open(f"{folder}/index.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_command_for_one_row(run):
    status, out, _ = run("notice", "--row <b> --protected sex --no-plausible-advice --out letter.html")
    assert status == 0 and "For the sender" in out
    assert explainer_of().notice(loans()[2].iloc[4], plausible=False).text in out
    assert "Reference: &lt;b&gt;" in Path("letter.html").read_text() and "sender" not in Path("letter.html").read_text()
    Path("own.txt").write_text("Dear {{ fields.id }}: {{ decision }}")
    assert (
        json.loads(run("notice", "--row a/b --advice 0 --template own.txt --json")[1])["text"] == "Dear a/b: declined"
    )
    assert run("notice", "--row a/b --template own.txt --out own.txt")[0] == run("notice", "--row g")[0] == 2


def test_the_command_for_every_declined_row(run, tmp_path):
    options = "--protected sex --no-plausible-advice --jobs 1 --out letters"
    assert run("notices", options)[0] == 0
    index, written = index_of("letters"), set(Path("letters").rglob("row-*"))
    assert [line["row"] for line in index] == list("012345") and index[1]["key"] == "'=1+1"
    assert written == {Path("letters", name) for line in index for name in line["files"].split()} and len(written) == 12
    assert {line["status"] for line in index} == {"ready", "review"} and len(list(tmp_path.iterdir())) == 4
    for line, (_, row) in zip(index, loans()[2].iterrows(), strict=False):
        notice, name = explainer_of().notice(row, plausible=False), line["files"].split()[0]
        assert Path("letters", name).read_text().endswith(notice.text)
        assert name.startswith("review/") == bool(notice.protected) == (line["status"] == "review")
    status, _, error = run("notices", options)
    assert status == 2 and "not an empty folder" in error
    Path("own.txt").write_text("{{ fields.adress }}")
    assert "adress" in run("notices", f"{options}2 --template own.txt")[2] and not Path("letters2").exists()


def test_a_row_that_fails_is_listed(run):
    table = pd.read_csv("rows.csv").astype({"income": object})
    table.loc[2, "income"] = "lots"
    table.to_csv("rows.csv", index=False)
    assert run("notices", "--advice 0 --jobs 1 --out letters")[0] == 3
    assert [(line["row"], "lots" in line["review"]) for line in index_of("letters") if not line["files"]] == [
        ("2", True)
    ]


def test_the_audit_query(run):
    for _ in range(2):  # The second run finds it finished.
        status, out, _ = run("audit", "--queries notice abductive --protected sex --jobs 1 --out audit")
        assert status == 0 and "6 notices for declined rows" in out and "sex is protected, and a principal" in out
    audit = xlogic.Audit.load("audit")
    assert audit.to_frame()["principal reasons"].notna().tolist() == [True] * 6 + [False] * 2
    assert "sex" not in "".join(audit.to_frame()["advice"].dropna())
    assert sum(audit.save_notices("again").values()) == 6 and index_of("again") == index_of("audit/notices")


def test_reasons_that_constraints_leave_few_rows_to_count_on_are_reviewed():
    data = pd.DataFrame({"debt": [0] * 40 + [1] * 5, "limit": [0] * 37 + [1] * 8})
    model = DecisionTreeClassifier().fit(data, data.debt)
    explainer = xlogic.Explainer(model, data, {"constraints": [{"if": "debt > 0", "then": "limit > 0"}]})
    assert explainer.notice(data.iloc[-1], 1, advice=0).review == ("Constraints left only 3 rows to count on.",)


def test_a_name_keeps_its_joiners(tmp_path):
    name = "\u0639\u0644\u06cc\u200c\u0631\u0636\u0627"
    (template := tmp_path / "letter.txt").write_text("{{ fields.name }}")
    notice = explainer_of().notice(loans()[2].iloc[0], advice=0)
    assert notice.render(template, {"name": f"{name}\x1b"}) == f"{name}\\x1b"
