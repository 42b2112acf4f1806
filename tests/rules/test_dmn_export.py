"""Exported rules are valid DMN, and mean the same to an outside engine and to xlogic's own reader."""

from itertools import combinations, product
from xml.etree.ElementTree import fromstring

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from small_models import schema, world

import xlogic
from xlogic.dmn.reading import read_table
from xlogic.results.surrogate_check import StandIn

AWKWARD = ['say "hi"', "back\\slash", "a, b", "<b>&amp;", "line\nbreak", "bell\a", "-", "null", "é😀", " padded ", ""]


def outside_answers(xml, inputs, decision):
    """pyDMNrules takes an input expression for a name, so its own FEEL evaluator works those out first."""
    # Its import builds FEEL's parsing tables, which takes seconds. So no other test file, and process, uses it.
    engine = pytest.importorskip("pyDMNrules").DMN()
    assert engine.useXML(xml) == {}
    computed = [name for name in engine.glossary if " " in name]
    answers = []
    for row in inputs:
        flat = {name: value for name, value in row.items() if not isinstance(value, dict)}
        flat |= {f"{name}.{part}": v for name, parts in row.items() if name not in flat for part, v in parts.items()}
        flat |= {expression: _evaluated(engine, expression, flat) for expression in computed}
        status, results = engine.decide(flat)
        assert status == {}
        answers.append(results[-1]["Result"][decision])
    return answers


def _evaluated(engine, expression, values):
    words = expression.replace("-", " - ").replace("(", "( ").replace(")", " )").split()
    if any(values.get(word, 0) is None for word in words):
        return None
    failed, value = engine.sfeel(" ".join(f"({values[word]})" if word in values else word for word in words))
    assert not failed
    return value


def small(kind, seed, constrained, described=True, stand_in=None, **options):
    known = world(kind, seed, constrained)
    explainer = xlogic.Explainer(known.model, known.data, schema(kind, constrained) if described else None)
    explainer.core.binding.stand_in = stand_in
    return explainer, explainer.rules(**options)


def awkward():
    names = ["1st €", "if", "a b", "a-b", "Prediction", "x\0<y>"]
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 6)) * 1e-7, columns=names)
    data["if"] = np.resize(AWKWARD, 200)
    data["a b"] *= 1e25
    labels = np.where(data["a b"] > 0, data["if"], np.where(data["a b"] > -1e18, "]]>", "<!--"))
    steps = ColumnTransformer([("levels", OneHotEncoder(), ["if"])], remainder="passthrough")
    model = make_pipeline(steps, DecisionTreeClassifier(random_state=0)).fit(data, labels)
    return data, model, xlogic.Explainer(model, data, {"entities": {"An entity": {"attributes": names[1:4]}}})


@pytest.mark.parametrize(
    ("kind", "seed", "constrained", "described", "complete"),
    [("tree", 1, True, True, True), ("xgboost", 2, False, False, False), ("linear", 0, False, True, False)],
)
def test_an_outside_engine_agrees(kind, seed, constrained, described, complete):
    _, rules = small(kind, seed, constrained, described, coverage=0.8, complete=complete)
    points = world(kind, seed).points.astype({"count": float})
    points = points[points["size"].abs() != 1e-6].sample(60, random_state=0)  # pyDMNrules cannot read 1e-06.
    strays = [{"colour": "pink"}, {"count": 0.5}, {"count": np.nan}, {"age": 7}, {"age": -1}, {"flag": None}]
    rows = pd.concat([points, *(points[:2].assign(**change) for change in strays)])
    expected = rules.predict(rows).tolist()
    assert outside_answers(rules.to_dmn(), rules.dmn_inputs(rows), "Prediction") == expected
    assert len(set(expected)) >= 3


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("complete", [False, True])
def test_thresholds_survive_to_the_last_bit(dtype, complete):
    values = np.array([*np.random.default_rng(1).uniform(-9, 9, 40), *[np.nan] * 4], dtype)
    data = pd.DataFrame({"x": values})
    model = RandomForestClassifier(1, bootstrap=False).fit(data.astype(float), ~(abs(abs(values) - 4) > 2))
    rules = xlogic.Explainer(model, data).rules(coverage=0.7, complete=complete)
    ends = np.array([end for rule in rules for c in rule.conditions for end in (c.low, c.high) if end], dtype)
    rows = pd.DataFrame({"x": np.concatenate([ends, np.nextafter(ends, 99), np.nextafter(ends, -99), values[-1:]])})
    expected, inputs = rules.predict(rows), rules.dmn_inputs(rows)
    assert len(ends) >= 4 and pd.notna(expected).all() == complete
    assert (expected == model.predict(rows.astype(float)))[pd.notna(expected)].all()
    assert outside_answers(rules.to_dmn(), inputs, "Prediction") == expected.tolist()
    table = read_table(rules.to_dmn().encode())
    for answers in table.predict(inputs), table.predict(rows), xlogic.Explainer(table, data).predict(rows):
        assert answers.tolist() == expected.tolist()


def test_no_rule_needs_null_to_pass_a_bare_dash():
    """Engines differ on that, so a column that can be null either lists null among its values or has no dash."""
    points = pd.DataFrame(product([0, 1, 2, np.nan], ["a", "b", np.nan], [0.5, 1.5]), columns=["n", "k", "x"])
    steps = ColumnTransformer([("levels", OneHotEncoder(), ["k"])], remainder="passthrough")
    labels = (points["x"] > 1) | ((points["n"] > 0) & (points["k"] == "a"))
    model = make_pipeline(steps, DecisionTreeClassifier(random_state=0)).fit(points, labels.astype(int))
    described = {"attributes": {"n": {"type": "integer"}}, "constraints": ["n + x <= 3"]}
    rules = xlogic.Explainer(model, points[~(points["n"] + points["x"] > 3)], described).rules(coverage=1.0)
    for table in fromstring(rules.to_dmn()).iterfind(".//{*}decisionTable"):
        assert not {"typeRef", "name"} & set(table.find("{*}output").attrib)
        for place, clause in enumerate(table.findall("{*}input")):
            entries = {rule.findall("{*}inputEntry")[place].findtext("{*}text") for rule in table.findall("{*}rule")}
            if {"n", "k"} & set(clause.findtext("{*}inputExpression/{*}text").split()):
                assert "-" not in entries or clause.findtext("{*}inputValues/{*}text") == "< 0, >= 0, null"
    rows = pd.concat([points, points.assign(x=np.nan), points.assign(k="new"), points.assign(n=0.5)])
    expected = rules.predict(rows).tolist()
    assert set(expected) == {0, 1, None} and read_table(rules.to_dmn().encode()).predict(rows).tolist() == expected
    assert outside_answers(rules.to_dmn(), rules.dmn_inputs(rows), "Prediction") == expected


def test_inputs_are_spelt_as_in_the_table():
    _, rules = small("tree", 0, False, described=False, max_rules=1)
    row = world("tree", 0).data[:1]
    assert rules.dmn_inputs(row.assign(flag=1))[0]["flag"] is True
    assert rules.dmn_inputs(row.assign(colour="pink"))[0]["colour"] == "pink"
    with pytest.raises(xlogic.DataError, match="'size' holds an infinite"):
        rules.dmn_inputs(row.assign(size=np.inf))


def test_a_comparison_is_written_as_declared_whatever_the_first_row():
    data = pd.DataFrame({"a": [0.1, 1, 2], "b": [0.2, 1, 2], "c": [0.3, 3, 5]})
    described = {"entities": {"E": {"attributes": list(data)}}, "constraints": ["a + b <= c"]}
    rules = xlogic.Explainer(DecisionTreeClassifier().fit(data, [0, 1, 1]), data, described).rules()
    assert "<text>E.c - E.b - E.a</text>" in rules.to_dmn()


def test_any_text_stays_text(tmp_path):
    data, model, explainer = awkward()
    explainer.rules(complete=True).to_dmn(tmp_path / "rules.dmn")
    table = xlogic.read_dmn(tmp_path / "rules.dmn")
    assert table.predict(data).tolist() == model.predict(data).tolist()
    assert all(explainer.verify_rule(claim).holds for claim in table.claims)
    entries = {node.text for node in fromstring((tmp_path / "rules.dmn").read_bytes()).findall(".//{*}text")}
    assert {r'"say \"hi\""', r'"back\\slash"', r'"line\nbreak"', r'"bell\u0007"', "An_entity.if_2", "x1st"} <= entries


def test_two_kinds_of_missing_are_not_merged_into_null():
    data = pd.DataFrame({"level": pd.Series(["a", None, np.nan], dtype=object)})
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier())
    with pytest.raises(xlogic.DataError, match="only one null"):
        xlogic.Explainer(model.fit(data, [0, 1, 2]), data).rules().to_dmn()
    rules = xlogic.Explainer(model.fit(data[:2], [0, 1]), data[:2]).rules()
    assert outside_answers(rules.to_dmn(), rules.dmn_inputs(data[:2]), "Prediction") == [0, 1]


def test_an_export_reads_back_as_a_model_and_as_claims():
    explainer, rules = small("forest", 1, True)
    table, points = read_table(rules.to_dmn().encode()), world("forest", 1).points
    points = pd.concat([points, points[::9].assign(count=1.5)])
    assert table.predict(points).tolist() == rules.predict(points).tolist()
    assert xlogic.Explainer(table, explainer.data).predict(points).tolist() == rules.predict(points).tolist()
    assert [explainer.verify_rule(claim).holds for claim in table.claims] == [True] * len(rules)


@pytest.fixture(scope="module")
def limited():
    """Two of the checks are computed, and the model's class outside them is not its rules'."""
    grid = pd.DataFrame(product(range(4), [0.1, 0.2, np.nan], [0.1, 0.3, 0.5]), columns=["class", "a b", "c"])
    model = DecisionTreeClassifier(random_state=0).fit(grid, (grid["class"] > 1) | (grid["a b"] > grid["c"]))
    constraints = ["`a b` <= c", {"if": "`a b` + 0.2 <= c", "then": "`class` <= 2"}]
    described = {"entities": {"E": {"attributes": list(grid)}}, "constraints": constraints}
    rules = xlogic.Explainer(model, grid, described).rules(coverage=1)
    return pd.concat([grid, grid.assign(**{"class": 1.5})], ignore_index=True), model, rules


def test_computed_checks_are_read_back(limited):
    rows, _, rules = limited
    table, expected = read_table(rules.to_dmn().encode()), rules.predict(rows).tolist()
    assert sum(answer is not None for answer in expected) == 29
    explainer = xlogic.Explainer(table, rows)
    assert table.predict(rows).tolist() == explainer.predict(rows).tolist() == expected
    for (_, row), answer in zip(rows[::2].iterrows(), expected[::2], strict=True):
        if answer is None:
            with pytest.raises(xlogic.DataError, match=r"constraint|whole numbers"):
                explainer.abductive(row)
        else:
            assert table.predict(explainer.contrastive(row).witness)[0] != answer


def test_claims_keep_to_computed_checks(limited):
    rows, model, rules = limited
    table, explainer = read_table(rules.to_dmn().encode()), xlogic.Explainer(model, rows)
    assert all(explainer.verify_rule(claim).holds for claim in table.claims)
    between = DecisionTreeClassifier().fit(pd.DataFrame({"n": [0, 0.5, 1]}), [0, 1, 0])
    table = read_table(xlogic.Explainer(between, pd.DataFrame({"n": [0, 1]})).rules().to_dmn().encode())
    assert [xlogic.Explainer(between, pd.DataFrame({"n": [0.5]})).verify_rule(c).holds for c in table.claims] == [True]


@pytest.mark.parametrize(("old", "new"), [("floor(", "abs("), ("E.c - ", "E.c * E.c - "), ("E.c - ", "E.d - ")])
def test_a_check_that_is_not_understood_is_refused(limited, old, new):
    with pytest.raises(xlogic.ModelError, match=r"InDomain is not as xlogic wrote it.*must be a sum"):
        read_table(limited[2].to_dmn().replace(old, new).encode())


def test_an_edited_input_expression_is_followed(limited):
    edited = limited[2].to_dmn().replace("<text>E.class</text>", "<text>E.a_b</text>", 1)
    tested = [
        {name for line in read_table(one.encode()).lines for name, _ in line.tests}
        for one in (limited[2].to_dmn(), edited)
    ]
    assert "class" in tested[0] and "class" not in tested[1] and "a b" in tested[1]


def test_the_ensemble_of_a_surrogate():
    _, rules = small("tree", 0, False, stand_in=(note := StandIn("MLPClassifier", 0.93)))
    root = fromstring(rules.to_dmn())
    agreement = root.find("{*}decision[@name='Agreement']")
    needed = [link.get("href")[1:] for link in agreement.findall("*/{*}requiredDecision")]
    table, opaque = (root.find(f"{{*}}decision[@id='{name}']") for name in needed)
    assert table.find("{*}decisionTable") is not None and "MLPClassifier" in opaque.findtext("{*}description")
    tops = {s.get("dmnElementRef"): float(s.find("{*}Bounds").get("y")) for s in root.findall(".//{*}DMNShape")}
    assert tops[agreement.get("id")] < min(tops[name] for name in needed)
    assert any(str(note) in node.text for node in root.findall("{*}textAnnotation/{*}text"))
    assert read_table(rules.to_dmn().encode()).name == "Prediction"


@pytest.fixture(scope="module")
def documents():
    return [
        small("tree", 1, True)[1].to_dmn(),
        small("tree", 0, False, described=False, stand_in=StandIn("SVC", 0.9))[1].to_dmn(),
        awkward()[2].rules().to_dmn(),
    ]


def test_the_omg_schema_accepts_them(documents, shared_data):
    etree = pytest.importorskip("lxml.etree")
    standard = etree.XMLSchema(etree.parse(shared_data / "formats/dmn/xsd/DMN13.xsd"))
    for document in documents:
        standard.assertValid(etree.fromstring(document.encode()))


def test_everything_is_drawn_and_nothing_overlaps(documents):
    for root in map(fromstring, documents):
        tags = "decision", "inputData", "informationRequirement", "textAnnotation", "association"
        drawn = sorted(node.get("dmnElementRef") for node in root.findall(".//*[@dmnElementRef]"))
        assert drawn == sorted(node.get("id") for tag in tags for node in root.findall(f".//{{*}}{tag}"))
        boxes = [[float(b.get(k)) for k in ("x", "y", "width", "height")] for b in root.findall(".//{*}Bounds")]
        for (x, y, w, h), (X, Y, W, H) in combinations(boxes, 2):
            assert x + w < X or x > X + W or y + h < Y or y > Y + H
    assert [node.get("name") for node in fromstring(documents[0]).findall("{*}inputData")] == ["Look", "Stock", "Body"]
