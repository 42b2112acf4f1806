"""Decision tables as classifiers and as claims, against the TCK and against a plain loop over their rules."""

import random
from itertools import product
from xml.etree.ElementTree import parse

import numpy as np
import pandas as pd
import pytest
from brute_force import World
from decision_tables import table_xml
from small_models import world

import xlogic
from xlogic.dmn import reading
from xlogic.dmn.reading import read_table
from xlogic.importers import dmn

# Each entry with its meaning. A comparison with null is never true.
NUMBERS = {
    "-": lambda x: x is not None,
    "": lambda x: True,
    "< 2": lambda x: x is not None and x < 2,
    "[1..2]": lambda x: x in (1, 2),
    "]0..3[": lambda x: x in (1, 2),
    "0, >= 3, null": lambda x: x in (0, 3, None),
    "not(1)": lambda x: x != 1,
    "not(> 1)": lambda x: x in (0, 1),
    "null": lambda x: x is None,
}
COLOURS = {
    "": lambda x: True,
    '"red"': lambda x: x == "red",
    '"green","blue"': lambda x: x != "red",
    'not("blue")': lambda x: x != "blue",
}
FLAGS = {"-": lambda x: True, "true": lambda x: x, "false": lambda x: not x}
MEANINGS, INPUTS = (NUMBERS, COLOURS, FLAGS), [("size", "number"), ("Item.colour", "string"), ("flag", "boolean")]
VALUES = {"size": [0, 1, 2, 3, None], "colour": ["red", "green", "blue"], "flag": [False, True]}
WHOLE = {"entities": {"Item": {"attributes": {"size": {"type": "integer", "min": 0, "max": 3}}}}}


def random_table(policy, seed):
    choose = random.Random(seed).choice
    rules = [[*(choose(list(entries)) for entries in MEANINGS), choose("012")] for _ in range(5)]
    default = choose([None, "1"])

    def decide(row):
        fired = [int(rule[-1]) for rule in rules if all(m[e](x) for m, e, x in zip(MEANINGS, rule, row, strict=False))]
        if not fired:
            return default and int(default)
        if len(fired if policy == "UNIQUE" else set(fired)) > 1 and policy in ("UNIQUE", "ANY"):
            return None
        return min(fired, key=[2, 0, 1].index) if policy == "PRIORITY" else fired[0]

    return read_table(table_xml(INPUTS, rules, policy, "2, 0, 1", default).encode()), decide


@pytest.mark.parametrize(("policy", "seed"), list(product(["UNIQUE", "ANY", "FIRST", "PRIORITY"], range(6))))
def test_random_tables_are_explained_exactly(policy, seed, monkeypatch):
    if seed % 2:  # As for a long table.
        monkeypatch.setattr(dmn, "VOTE_BITS", 2)
    table, decide = random_table(policy, seed)
    rows = list(product(*VALUES.values()))
    data = pd.DataFrame(rows, columns=list(VALUES))
    explainer = xlogic.Explainer(table, data, WHOLE)
    assert table.predict(data).tolist() == explainer.predict(data).tolist() == list(map(decide, rows))
    row = data.iloc[seed * 5]
    assert {frozenset(r.features) for r in explainer.all_abductive(row)} == World(table, data, VALUES).about(
        row
    ).reasons
    if policy in ("FIRST", "PRIORITY"):
        assert all(explainer.verify_rule(claim).holds for claim in table.claims)


@pytest.mark.parametrize("seed", range(8))
def test_claims_hold_exactly_when_the_table_agrees_with_the_model(seed):
    model, _ = random_table("FIRST", 3)
    table, decide = random_table("FIRST", seed)
    rows = list(product(*VALUES.values()))
    data = pd.DataFrame(rows, columns=list(VALUES))
    explainer, truth = xlogic.Explainer(model, data, WHOLE), model.predict(data)
    for label in set(model.classes) - {None}:
        verdicts = [explainer.verify_rule(claim) for claim in table.claims if claim.target == label]
        agrees = all(actual == label for row, actual in zip(rows, truth, strict=True) if decide(row) == label)
        assert all(verdict.holds for verdict in verdicts) == agrees
        for example in (verdict.counterexample for verdict in verdicts if not verdict.holds):
            assert table.predict(example)[0] == label != model.predict(example)[0]


def test_values_that_a_table_does_not_allow():
    data = pd.DataFrame({"age": [10, 30]})
    narrow = read_table(table_xml([("age", "number", "[0..120]")], [["< 18", '"no"'], [">= 18", '"yes"']]).encode())
    assert narrow.predict({"age": [17, 18, 121, None]}).tolist() == ["no", "yes", None, None]
    explainer = xlogic.Explainer(narrow, data)
    assert explainer.counterfactual({"age": 119}).changes["age"].new == 17
    with pytest.raises(xlogic.DataError, match="age = 121"):
        explainer.abductive({"age": 121})
    wide = read_table(table_xml([("age", "number")], [["[18..150]", '"yes"']], default='"no"').encode())
    assert [xlogic.Explainer(wide, data).verify_rule(claim).holds for claim in narrow.claims] == [True, True]
    with pytest.raises(xlogic.DataError, match="'age' holds 'old'"):
        narrow.predict({"age": "old"})
    with pytest.raises(xlogic.DataError, match="expected a table"):
        narrow.predict(3)


@pytest.mark.parametrize(("path", "kind"), [("Person.age", "number"), ("age", "number"), ("Other.age", "tYears")])
def test_allowed_values_in_item_definitions(path, kind):
    declarations = """
        <itemDefinition name="tAge"><typeRef>number</typeRef><allowedValues><text>[0..120]</text></allowedValues>
        </itemDefinition>
        <itemDefinition name="tYears"><typeRef>tAge</typeRef></itemDefinition>
        <itemDefinition name="tPerson"><itemComponent name="age"><typeRef>tYears</typeRef></itemComponent>
        </itemDefinition>
        <inputData name="Person"><variable name="Person" typeRef="tPerson"/></inputData>
        <inputData name="age"><variable name="age" typeRef="tAge"/></inputData>
        <decision """
    text = table_xml([(path, kind)], [[">= 18", "1"]]).replace("<decision ", declarations)
    assert read_table(text.encode()).predict({"age": [120, 121]}).tolist() == [1, None]


def with_types(table, definitions):
    return read_table(table.replace("<decision ", f"{definitions}<decision ").encode())


def definition(name, base, test="", tag="allowedValues"):
    constraint = test and f"<{tag}><text>{test}</text></{tag}>"
    return f'<itemDefinition name="{name}"><typeRef>{base}</typeRef>{constraint}</itemDefinition>'


@pytest.mark.parametrize("tag", ["allowedValues", "typeConstraint"])
@pytest.mark.parametrize("holder", ["", "inputData", "decision"])
def test_every_inherited_constraint_holds(tag, holder):
    types = definition("tAge", "number", "[0..120]", tag) + definition("tAdult", "tAge", "&gt;= 18", tag)
    types += holder and f'<{holder} name="age"><variable name="age" typeRef="tAdult"/></{holder}>'
    inputs = [("age", "" if holder else "tAdult", "not(50)")]
    table = with_types(table_xml(inputs, [["null", "0"], ["-", "1"]], "FIRST"), types)
    assert table.inputs[0].type == "number"
    assert table.predict({"age": [17, 18, 50, 120, 121, None]}).tolist() == [None, 1, None, 1, None, 0]


@pytest.mark.parametrize(
    ("entry", "values", "expected"), [("-", None, 0), ("-", "[0..9], null", 1), ("", None, 1), ("not(3)", None, 1)]
)
def test_null_passes_a_dash_only_if_the_input_lists_it(entry, values, expected):
    table = read_table(table_xml([("x", "number", values)], [[entry, "1"]], default="0").encode())
    data = pd.DataFrame({"x": [1, None]})
    assert table.predict(data).tolist() == xlogic.Explainer(table, data).predict(data).tolist() == [1, expected]


def test_priorities_come_from_the_type_of_the_result():
    text = table_xml([("x", "number")], [["> 0", '"low"'], ["> 5", '"high"']], "PRIORITY")
    text = text.replace("<decisionTable", '<variable name="Result" typeRef="tRisk"/><decisionTable')
    table = with_types(text, definition("tRisk", "string", '"high", "low"', "typeConstraint"))
    assert table.predict({"x": [1, 6]}).tolist() == ["low", "high"]


def test_a_type_that_cannot_be_read_is_not_ignored():
    text, listed = table_xml([("x", "t")], [["> 0", "1"]]), definition("t", "number")
    with pytest.raises(xlogic.ModelError, match="placeholder"):
        with_types(text, definition("t", "number", "? = 1", "typeConstraint"))
    with pytest.raises(xlogic.ModelError, match="list of number"):
        with_types(text, listed.replace(" name", ' isCollection="true" name'))


def test_a_claim_about_a_fitted_model():
    known = world("tree", 0)
    table = read_table(table_xml([("count", "number"), ("unread", "number")], [["< 2", "-", "0"]]).encode())
    verdict = xlogic.Explainer(known.model, known.data).verify_rule(table.claims[0])
    assert verdict.claim == "if count < 2 then the prediction is 0" and verdict.holds is False
    assert verdict.counterexample["count"][0] < 2 and known.model.predict(verdict.counterexample)[0] != 0


def test_a_long_ladder_of_overlapping_rules():
    table = read_table(table_xml([("x", "number")], [[f"< {k}", str(k % 3)] for k in range(70)], "FIRST").encode())
    data = pd.DataFrame({"x": np.arange(-0.5, 68)})
    assert xlogic.Explainer(table, data).predict(data).tolist() == [k % 3 for k in range(69)]


def test_hundreds_of_overlapping_rules():
    chance, names = random.Random(0), list("abcdef")
    spans = [{name: (low := chance.randrange(90), low + 40) for name in chance.sample(names, 3)} for _ in range(300)]
    rules = [
        ["[{}..{}]".format(*one[n]) if n in one else "-" for n in names] + [str(k % 3)] for k, one in enumerate(spans)
    ]
    table = read_table(table_xml([(name, "number") for name in names], rules, "FIRST").encode())
    rows = [{name: chance.randrange(130) for name in names} for _ in range(300)]
    firing = (
        (k % 3 for k, one in enumerate(spans) if all(a <= row[n] <= b for n, (a, b) in one.items())) for row in rows
    )
    explainer = xlogic.Explainer(table, data := pd.DataFrame(rows))
    assert explainer.predict(data).tolist() == [next(some, None) for some in firing]
    assert explainer.abductive(rows[0]).proved


@pytest.mark.parametrize("dtype", ["float32", "Float32"])
def test_a_float32_is_the_number_that_it_prints_as(dtype):
    rules = [["<= 0.1", "1"], ["0.3", "2"], [repr(float(np.float32(0.6))), "3"], ["< 0.7", "4"]]
    table = read_table(table_xml([("x", "number")], rules, "FIRST", default="5").encode())
    data = pd.DataFrame({"x": [0.1, 0.10000001, 0.3, 0.6, 0.6999999, 0.7]}, dtype=dtype)
    assert table.predict(data).tolist() == xlogic.Explainer(table, data).predict(data).tolist() == [1, 4, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "name", ["0004-simpletable-U", "0005-simpletable-A", "0006-simpletable-P1", "0108-first-hitpolicy"]
)
def test_the_tck(name, shared_data):
    folder, kinds = (
        shared_data / "formats/dmn/tck",
        {"xsd:decimal": float, "xsd:boolean": "true".__eq__, "xsd:string": str},
    )

    def value(node):
        found = node.find("{*}value")
        return kinds[found.get("{http://www.w3.org/2001/XMLSchema-instance}type")](found.text)

    cases = parse(folder / f"{name}-test-01.xml").findall("{*}testCase")
    data = pd.DataFrame([{node.get("name"): value(node) for node in case.findall("{*}inputNode")} for case in cases])
    assert len(data) >= 3
    for place, case in enumerate(cases):
        expected, decision = case.find("{*}resultNode/{*}expected"), case.find("{*}resultNode").get("name")
        parts = {f"{decision}.{part.get('name')}": value(part) for part in expected.findall("{*}component")}
        for output, answer in (parts or {None: value(expected)}).items():
            table = xlogic.read_dmn(folder / f"{name}.dmn", output)
            assert table.predict(data)[place] == xlogic.Explainer(table, data).predict(data)[place] == answer
    if parts:
        assert xlogic.read_dmn(folder / f"{name}.dmn").predict(data)[0] == "Status=Approved, Rate=Best"


@pytest.mark.parametrize(("name", "policy"), [("0109-ruleOrder", "RULE ORDER"), ("0115-sum-collect", "COLLECT SUM")])
def test_the_tcks_other_policies_are_refused_by_name(name, policy, shared_data):
    with pytest.raises(xlogic.ModelError, match=f"hit policy {policy}"):
        xlogic.read_dmn(shared_data / f"formats/dmn/tck/{name}-hitpolicy.dmn")


PLAIN = table_xml([("x", "number")], [["< 2", '"a"']])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("UNIQUE", "OUTPUT ORDER", "hit policy OUTPUT ORDER"),
        ("UNIQUE", "PRIORITY", "needs the output values"),
        ("&lt; 2", "starts with(?, 1)", "rule 1, input 'x'.*the function starts with"),
        ("&lt; 2", '"two"', "taken for a number and for a string"),
        ('"a"', "x * 2", "output of rule 1.*the name x"),
        ('"a"', '"a", "b"', "is a list"),
        (">x<", ">x + y<", "'x \\+ y' is not a plain name"),
        ('"number"', '"date"', "type date"),
        ("<inputEntry>", '<inputEntry expressionLanguage="groovy">', "language is groovy"),
        ("<rule>", "<rule><inputEntry/>", "rule 1 does not have one entry"),
        ("decisionTable", "literalExpression", "no decision table"),
        ("</definitions>", "", "not well-formed"),
        ("UTF-8", "no-such-encoding", "not well-formed"),
        ("omg.org/spec/DMN", "omg.org/spec/BPMN", "not DMN"),
    ],
)
def test_refusals_name_their_cause(old, new, message):
    with pytest.raises(xlogic.ModelError, match=message):
        read_table(PLAIN.replace(old, new).encode())


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
def test_entities_are_never_resolved(encoding, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("hidden")
    for declared in '"text"', f'SYSTEM "{secret.as_uri()}"':
        text = PLAIN.replace("<definitions", f"<!DOCTYPE definitions [<!ENTITY e {declared}>]><definitions")
        with pytest.raises(xlogic.ModelError, match="has a DTD"):
            read_table(text.replace('"a"', '"&e;"').replace("UTF-8", encoding).encode(encoding))


@pytest.mark.parametrize(
    ("limit", "message"), [("BYTES", "bytes"), ("RULES", "rules"), ("INPUTS", "inputs"), ("VALUES", "values")]
)
def test_limits(limit, message, monkeypatch):
    monkeypatch.setattr(reading, f"MOST_{limit}", 0)
    with pytest.raises(xlogic.ModelError, match=message):
        read_table(PLAIN.encode())


def test_choosing_among_tables(tmp_path):
    other = table_xml([("x", "number")], [["< 2", '"b"']], name="Other")
    (path := tmp_path / "two.dmn").write_text(PLAIN.replace("</definitions>", other[other.index("<decision ") :]))
    with pytest.raises(xlogic.ModelError, match=r"several decision tables.*'Result', 'Other'"):
        xlogic.read_dmn(path)
    assert xlogic.read_dmn(path, "Result").classes[0] + xlogic.read_dmn(f"{path}#Other").classes[0] == "ab"


def test_a_table_that_other_logic_builds_on_must_be_named():
    opposite = (
        '<decision id="Final" name="Final"><informationRequirement><requiredDecision href="#Result"/>'
        '</informationRequirement><literalExpression><text>Result != "a"</text></literalExpression></decision>'
    )
    content = PLAIN.replace("</definitions>", opposite + "</definitions>").encode()
    with pytest.raises(xlogic.ModelError, match=r"final decision is not a table.*'Result'"):
        read_table(content)
    assert read_table(content, "Result").classes[0] == "a"


def test_damaged_files_are_read_or_refused():
    text, chance, refused = (
        table_xml(INPUTS, [["< 2", '"red"', "true", "1"]] * 2, "PRIORITY", "1", "1"),
        random.Random(0),
        0,
    )
    pieces = text.replace("><", ">\0<").split("\0")
    for _ in range(600):
        damaged, start = pieces.copy(), chance.randrange(len(pieces))
        damaged[start : start + chance.randrange(6)] = chance.sample(pieces, chance.randrange(2))
        try:
            assert read_table("".join(damaged).encode()).classes
        except xlogic.ModelError:
            refused += 1
    assert 100 < refused < 580
