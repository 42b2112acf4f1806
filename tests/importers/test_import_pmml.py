"""PMML: xlogic's form against the plain evaluation, and through the queries, audits and certificates."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from brute_force import World
from pmml_documents import (
    CUTS,
    KINDS,
    LEVELS,
    SCORES,
    TRANSFORMATIONS,
    Drawn,
    X,
    apply,
    ask,
    compound,
    derived,
    document,
    drawn,
    field,
    grid,
    interval,
    model,
    node,
    ref,
    segments,
    table,
    tag,
    values,
)

import xlogic
from xlogic.binding.binding import Binding
from xlogic.cli import main
from xlogic.importers.source import Source
from xlogic.model.decision import UNSURE
from xlogic.plugins import check_importer
from xlogic.pmml.model import PmmlModel

ROWS = grid()


def loaded(text, name=None):
    return PmmlModel(text.encode(), name)


def assert_conforms(pmml, rows=ROWS, decided=0.9, **cut):
    """The domain has no row without a prediction, every full row that has one, and the same classes."""
    answers = pmml.predict(rows)
    has_answer = pd.notna(answers)
    binding = Binding(Source(pmml, **cut), rows[has_answer], xlogic.Schema.from_dict({}), 10)
    points = binding.layout.encode(binding.layout.collapsed(rows))
    inside = binding.classifier.accepted[binding.classifier.grid.locate(points)].all(axis=1)
    if binding.model.domain.constraints:
        inside &= np.array([not binding.model.broken(point) for point in points])
    assert has_answer[inside].all()
    assert inside[has_answer & rows.notna().all(axis=1)].all()
    ours, theirs = binding.classifier.classify(points[inside]), Source(pmml, **cut).predict(rows[inside])
    is_sure = ours != UNSURE
    assert is_sure.mean() >= decided
    assert binding.source.spec.labels[ours[is_sure]].tolist() == theirs[is_sure].tolist()
    return inside


def cut_for(kind, pmml):
    """A score is cut at one of its own values, so that rows lie on the cut."""
    return (
        {"threshold": np.quantile(np.unique(pmml.predict(ROWS.dropna())), 0.5, method="higher")}
        if kind in SCORES
        else {}
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_on_and_round_its_thresholds(kind, seed):
    pmml = loaded(drawn(kind, seed))
    assert_conforms(pmml, decided=0.5 if kind in SCORES else 0.9, **cut_for(kind, pmml))


@pytest.mark.parametrize("kind", ["tree, aggregateNodes", "average", "booster in float", "logit", "naive Bayes"])
def test_the_public_conformance_check_and_probabilities(kind):
    pmml, rows = loaded(drawn(kind, 2)), grid(gaps=False).sample(200, random_state=0)
    exact = kind not in ("logit", "naive Bayes")
    check_importer(pmml, rows, cuts=[(name, cut) for name in "xz" for cut in CUTS], exact=exact)
    low, high = np.quantile(pmml.predict_proba(rows)[:, 1], [0.3, 0.7], method="higher")
    assert_conforms(pmml, threshold=low, decided=1 if exact else 0.8)
    assert_conforms(pmml, bands={"a": None, "b": low, "c": high + 1e-3}, decided=1 if exact else 0.8)


@pytest.mark.parametrize("kind", ["tree, lastPrediction", "tree, weightedConfidence", "booster", "scorecard"])
def test_missing_values_stay_in_the_domain_where_they_always_have_a_prediction(kind):
    pmml = loaded(drawn(kind, 0))
    assert assert_conforms(pmml, decided=1, **cut_for(kind, pmml)).all()


@pytest.mark.parametrize("name", TRANSFORMATIONS)
def test_transformations(name):
    expression, expected = TRANSFORMATIONS[name]
    own, rows = derived("d", expression), pd.DataFrame({"x": [-2, 0, 0.5, 3, np.nan], "z": 0.0, "c": "red"})
    pmml = loaded(document(model("RegressionModel", table(d=1), scores=True), own, classes=()))
    assert pmml.predict(rows) == pytest.approx(expected, nan_ok=True)
    linear = model("RegressionModel", table(0.013, "yes", d=1, z=-0.7), table(0, "no"), normalizationMethod="logit")
    assert_conforms(
        loaded(document(linear, own)),
        ROWS[ROWS.x.abs() != 5e-324],
        decided=0.1 if name in ("rounded", "inverse", "logarithm", "branched") else 0.8,
    )
    for kind, value in ("double", 0.25), ("float", 0.1), ("double", 0):
        stump = node("<True/>", "no", node(ask("d", "lessThan", value), "yes"), node(ask("d", "equal", 1), "yes"))
        tree = model("TreeModel", stump, noTrueChildStrategy="returnLastPrediction")
        pmml = loaded(document(tree, derived("d", expression, kind)))
        assert_conforms(pmml, decided=1)


def test_the_very_float_at_which_a_derived_field_passes_a_threshold():
    stump = node("<True/>", None, node(ask("d", "lessOrEqual", 0.3), "no"), node("<True/>", "yes"))
    own = derived("d", apply("/", apply("-", apply("ln", X), 0.7), 1.3), "float")
    rows = pd.DataFrame({"x": np.linspace(1, 9, 50), "z": 0.0, "c": "red"})
    check_importer(loaded(document(model("TreeModel", stump), own)), rows[["x", "z", "c"]], exact=True)


TREATMENTS = {
    "invalid": ({}, [np.nan, 0, 1, np.nan, np.nan, np.nan]),
    "as is": ({"invalidValueTreatment": "asIs"}, [-2, 0, 1, 3, np.nan, np.nan]),
    "as missing": ({"invalidValueTreatment": "asMissing", "missingValueReplacement": 7}, [7, 0, 1, 7, 7, 7]),
    "as a value": ({"invalidValueTreatment": "asValue", "invalidValueReplacement": 2}, [2, 0, 1, 2, np.nan, np.nan]),
    "extremes": ({"outliers": "asExtremeValues", "lowValue": 0.2, "highValue": 0.5}, [np.nan, 0.2, 0.5, *[np.nan] * 3]),
    "outliers": ({"outliers": "asMissingValues", "highValue": 0.5}, [np.nan, 0, *[np.nan] * 4]),
}  # fmt: skip


@pytest.mark.parametrize("name", TREATMENTS)
def test_treatments(name):
    treatment, expected = TREATMENTS[name]
    x = field("x", "double", interval("closedOpen", -1, 3), values(2.5, "?", property="missing"))
    line = model("RegressionModel", table(x=1), scores=True, treatments={"x": treatment})
    pmml, rows = (
        loaded(document(line, classes=(), x=x)),
        pd.DataFrame({"x": [-2, 0, 1, 3, 2.5, None], "z": 0, "c": "red"}),
    )
    assert pmml.predict(rows) == pytest.approx(expected, nan_ok=True)
    assert_conforms(pmml, threshold=0.35)


def golf(strategy):
    """Without x, the leaves hold 30 to 50 records, but the confidences of the inner nodes' leaves differ by weight."""
    left = node(ask("x", "lessThan", 0), "no", counts={"no": 30, "yes": 10}, id="left")
    right = node(ask("x", "greaterOrEqual", 0), "yes", counts={"no": 0, "yes": 40}, id="right")
    root = node("<True/>", "no", left, right, counts={"no": 70, "yes": 10}, defaultChild="right")
    return loaded(document(model("TreeModel", root, missingValueStrategy=strategy)))


@pytest.mark.parametrize(
    ("strategy", "label", "chance"),
    [
        ("none", None, np.nan),
        ("nullPrediction", None, np.nan),
        ("lastPrediction", "no", 1 / 8),
        ("defaultChild", "yes", 1),
        ("weightedConfidence", "yes", 5 / 8),
        ("aggregateNodes", "yes", 5 / 8),
    ],
)
def test_missing_value_strategies(strategy, label, chance):
    row = {"x": None, "z": 0, "c": "red"}
    assert golf(strategy).predict(row).tolist() == [label]
    assert golf(strategy).predict_proba(row)[0, 1] == pytest.approx(chance, nan_ok=True)


@pytest.mark.parametrize(
    ("operator", "truths"),
    [("and", "TFU FFF UFU"), ("or", "TTT TFU TUU"), ("xor", "FTU TFU UUU"), ("surrogate", "TTT FFF TFU")],
)
def test_the_logic_of_three_values(operator, truths):
    predicate = compound(operator, ask("x", "equal", 1), ask("z", "equal", 1))
    root = node("<True/>", "U", node(predicate, "T"), node("<True/>", "F"))
    pmml = loaded(document(model("TreeModel", root, missingValueStrategy="lastPrediction"), classes="TFU"))
    rows = pd.DataFrame({"x": np.repeat([1, 0, np.nan], 3), "z": [1, 0, np.nan] * 3, "c": "red"})
    assert "".join(pmml.predict(rows)) == truths.replace(" ", "")


def stump_on(predicate, **attributes):
    return model("TreeModel", node("<True/>", None, node(predicate, "yes"), node("<True/>", "no")), **attributes)


@pytest.mark.parametrize(
    ("kind", "listed", "column"),
    [
        ("string", ("0", "1"), [0, 1]),
        ("string", ("0.0", "1.0"), [0, 1]),
        ("string", ("false", "true"), [False, True]),
        ("boolean", ("false", "true"), [False, True]),
        ("integer", (0, 1), [0.0, 1.0]),
    ],
)
def test_levels_are_spelt_as_the_data_has_them(kind, listed, column):
    c = field("c", kind, values(*listed), optype="categorical")
    pmml = loaded(document(stump_on(ask("c", "equal", listed[1]), active=["c"]), c=c))
    rows = pd.DataFrame({"c": column})
    assert pmml.predict(rows).tolist() == ["no", "yes"]
    explainer = xlogic.Explainer(pmml, rows)
    assert explainer.abductive(rows.iloc[0]).to_dict()["domain"]["features"]["c"]["levels"] == column
    assert explainer.counterfactual(rows.iloc[0]).row["c"].item() == column[1]


def test_a_level_that_is_not_listed():
    rows, open_field = pd.DataFrame({"c": ["red"]}), field("c", "string")
    tree = stump_on(ask("c", "equal", "red"), active=["c"])
    assert (
        xlogic.Explainer(loaded(document(tree, c=open_field)), rows).counterfactual(["red"]).row["c"].item()
        == "any other level"
    )
    with pytest.raises(xlogic.DataError, match="did you mean 'red'"):
        xlogic.Explainer(loaded(document(tree)), rows).abductive(["redd"])


def test_functions_of_text_and_a_documents_own_functions():
    body = apply("uppercase", apply("trimBlanks", ref("text")))
    own = tag("DefineFunction", tag("ParameterField", name="text"), body, name="tidy", dataType="string")
    tree = stump_on(ask("d", "equal", "RED"), active=["c"])
    pmml = loaded(document(tree, own, derived("d", apply("tidy", ref("c")), "string"), c=field("c", "string")))
    rows = pd.DataFrame({"c": [" red", "Red", "blue"]})
    assert xlogic.Explainer(pmml, rows).predict(rows).tolist() == pmml.predict(rows).tolist() == ["yes", "yes", "no"]


def test_too_many_ways_round_missing_values_leave_those_out(caplog):
    names = [f"x{k}" for k in range(60)]

    def below(predicate, depth):
        own = names[depth * 10 : depth * 10 + 10]
        sides = (compound("surrogate", *(ask(n, test, 0) for n in own)) for test in ("lessThan", "greaterOrEqual"))
        return node(predicate, ["no", "yes"]["lessThan" in predicate], *(below(one, depth + 1) for one in sides if own))

    tree = model("TreeModel", below("<True/>", 0), active=names, missingValueStrategy="lastPrediction")
    pmml = loaded(document(tree, **{name: field(name) for name in names}))
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 60)), columns=names)
    assert xlogic.Explainer(pmml, rows).abductive(rows.iloc[0]).features == ("x50",)
    assert "only rows without any are explained" in caplog.text


VALUES = {"x": [-1, 0, 1, 2, 3], "z": [-1, 0, 1, 2, 3], "c": LEVELS}
WHOLE = pd.DataFrame(
    {name: np.random.default_rng(len(name)).permutation(some * (30 // len(some))) for name, some in VALUES.items()}
)
BOUNDS = {"entities": {"Thing": {"attributes": {name: {"min": -1, "max": 3} for name in "xz"}}}}
QUERIED = ["tree, defaultChild", "rules without a default", "weightedSum", "booster in float", "softmax", "naive Bayes"]


@pytest.mark.parametrize("engine", ["search", "sat", "smt"])
@pytest.mark.parametrize("kind", [*QUERIED, "scorecard with a formula", "tree and linear term"])
def test_queries_against_brute_force(kind, engine):
    pmml = loaded(drawn(kind, 5 if kind.startswith("tree,") else 4))
    cut = {"threshold": np.median(pmml.predict(WHOLE)) + 1e-3} if kind in SCORES else {}
    world = World(Source(pmml, **cut), WHOLE, VALUES, lambda rows: pd.notna(pmml.predict(rows)))
    explainer = xlogic.Explainer(pmml, WHOLE, xlogic.Schema.from_dict(BOUNDS), engine, **cut)
    assert len(set(world.classes)) > 1
    for _, row in world.points.iloc[::11].iterrows():
        truth = world.about(row)
        assert {frozenset(one.features) for one in explainer.all_abductive(row)} == truth.reasons
        assert {frozenset(one.features) for one in explainer.all_contrastive(row)} == truth.contrasts
        nearest = explainer.counterfactual(row, cost="l0")
        assert (
            nearest.proved
            and truth.is_flip(nearest.row)
            and nearest.cost == truth.group_counts[truth.reachable()].min()
        )
        assert explainer.responsibility(row).scores.to_dict() == pytest.approx(
            {n: truth.responsibility(n) for n in VALUES}
        )


@pytest.mark.parametrize("kind", [*QUERIED, "scorecard with a formula", "tree and linear term"])
def test_commands_and_certificates(kind, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("model.pmml").write_text(drawn(kind, 4))
    Path("other.pmml").write_text(drawn(kind, 6))
    pmml = xlogic.load_model("model.pmml")
    WHOLE[pd.notna(pmml.predict(WHOLE))].pipe(lambda rows: pd.concat([rows] * 3)).to_csv("rows.csv", index=False)
    cut = [f"--threshold={np.median(pmml.predict(WHOLE)) + 1e-3}"] if kind in SCORES else []
    for query, *options in ["abductive"], ["counterfactual", "--cost", "l0"]:
        assert (
            main([query, "model.pmml", "rows.csv", "--row", "0", *cut, *options, "--certificate", f"{query}.json"]) == 0
        )
        assert main(["check", f"{query}.json", "--model", "model.pmml"]) == 0, capsys.readouterr()
        assert main(["check", f"{query}.json", "--model", "other.pmml"]) == 1


def test_a_certificate_must_keep_to_the_rows_that_have_a_prediction(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    inner = node(ask("x", "lessThan", 1), None, node(ask("c", "notEqual", "red"), "yes"))
    Path("model.pmml").write_text(document(model("TreeModel", node("<True/>", None, inner, node("<True/>", "no")))))
    explainer = xlogic.Explainer(xlogic.load_model("model.pmml"), WHOLE)
    reason = explainer.abductive([2, 0, "red"])
    assert 'x >= 1 or c != "red", since the model gives no prediction otherwise' in str(reason)
    with pytest.raises(xlogic.DataError, match="no prediction"):
        explainer.abductive([0, 2, "red"])
    WHOLE.to_csv("rows.csv", index=False)
    row = str(np.flatnonzero(WHOLE.x > 0)[0])
    assert main(["abductive", "model.pmml", "rows.csv", "--row", row, "--certificate", "c.json"]) == 0
    forged = Path("c.json").read_text().replace('"constraints":[{', '"constraints":[],"left":[{')
    assert json.loads(forged) != json.loads(Path("c.json").read_text())
    Path("c.json").write_text(forged)
    assert main(["check", "c.json", "--model", "model.pmml"]) == 1
    assert "leaves out the model's constraint" in "".join(capsys.readouterr())


def test_an_audit_with_workers():
    pmml = pickle.loads(pickle.dumps(loaded(drawn("scorecard", 4))))
    explainer = xlogic.Explainer(pmml, WHOLE, bands={"decline": None, "refer": -1, "accept": 2})
    audit = explainer.audit(WHOLE, n_jobs=2).to_frame()
    expected = np.array(["decline", "refer", "accept"])[np.digitize(pmml.predict(WHOLE), [-1, 2])]
    assert audit["prediction"].tolist() == expected.tolist() and len(set(expected)) > 1


def test_a_named_output_or_model_stands_for_the_prediction(caplog):
    points = tag("OutputField", apply("+", apply("*", ref("p"), -100), 700), name="points", feature="transformedValue")
    outputs = tag("Output", tag("OutputField", name="p", feature="probability", value="yes"), points)
    text = document(Drawn(0).ensemble("average", outputs))
    chances = loaded(text).predict_proba(ROWS)[:, 1]
    assert "the output 'points' is not explained" in caplog.text
    assert loaded(text, "points").predict(ROWS) == pytest.approx(700 - 100 * chances)
    assert_conforms(loaded(text, "points"), threshold=np.median(700 - 100 * chances), decided=1)
    two = document(stump_on("<True/>") + stump_on("<False/>", modelName="second"))
    assert [loaded(two, name).predict(ROWS)[0] for name in (None, "second")] == ["yes", "no"]


def test_votes_that_are_missing():
    def votes(**attributes):
        abstains = stump_on(ask("x", "lessThan", 0), missingValueStrategy="nullPrediction")
        whole = segments("majorityVote", abstains, abstains, stump_on("<True/>"), **attributes)
        return loaded(document(model("MiningModel", whole))).predict({"x": None, "z": 0, "c": "red"})[0]

    assert votes() is votes(missingPredictionTreatment="returnMissing") is None
    assert votes(missingPredictionTreatment="skipSegment") == "yes"
    assert votes(missingPredictionTreatment="skipSegment", missingThreshold=0.5) is None
