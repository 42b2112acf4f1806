"""PMML files: real ones with their authors' own outputs, and ones that must be refused."""

import random
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pmml_documents import (
    KINDS,
    TRANSFORMATIONS,
    Drawn,
    X,
    apply,
    ask,
    derived,
    document,
    drawn,
    field,
    grid,
    model,
    node,
    ref,
    segments,
    table,
    tag,
)

import xlogic
from xlogic.importers.source import Source
from xlogic.plugins import check_importer
from xlogic.pmml import reading
from xlogic.pmml.model import PmmlModel

RATTLE = ["DecisionTree", "GeneralRegression", "LogisticRegression", "NaiveBayes", "RandomForest"]
RATTLE = [
    *(f"{one}Audit" for one in RATTLE),
    "DecisionTreeXformIris",
    "LogisticRegressionIris",
    "RandomForestXformIris",
]
ROWS = grid().sample(60, random_state=0)


@pytest.mark.parametrize("name", RATTLE)
def test_rs_own_outputs_are_reproduced(shared_data, name):
    folder = shared_data / "formats" / "pmml" / "rattle"
    pmml, expected = xlogic.load_model(folder / f"{name}.pmml"), pd.read_csv(folder / f"{name}.csv")
    rows = pd.read_csv(folder / ("Iris.csv" if "Iris" in name else "Audit.csv"))[list(pmml.feature_names_in_)]
    assert pmml.predict_proba(rows) == pytest.approx(expected.iloc[:, 2:].to_numpy(), abs=1e-9)
    explainer = xlogic.Explainer(pmml, rows)
    assert pmml.predict(rows).tolist() == explainer.predict(rows).tolist() == expected.iloc[:, 1].astype(str).tolist()
    check_importer(pmml, rows.iloc[::5])
    reasons = [explainer.abductive(row, time_limit=1) for _, row in rows.iloc[:5].iterrows()]
    assert sum(one.proved for one in reasons) >= (4 if "Bayes" in name else 5)  # A Gaussian is followed by chords.


def test_every_other_real_file_is_explained(shared_data):
    paths = [
        *(shared_data / "formats" / "pmml").glob("standard/*.xml"),
        *shared_data.glob("formats/pmml/boosters/*.pmml"),
    ]
    assert len(paths) == 10
    for path in paths:
        pmml, chance = xlogic.load_model(path), np.random.default_rng(0)
        tested = {getattr(one, "name", None): values for one, values in pmml.document.tested.items()}
        columns = {}
        for one in pmml.document.inputs:
            high = 0.079 if one.name == "K" else 4000 if one.name == "income" else 7 if "al_" in one.name else 130
            numbers = np.append(chance.uniform(0.021, high, 99), [*tested.get(one.name, ())])
            options = numbers.astype(int) if one.type == "integer" else numbers
            columns[one.name] = chance.choice(
                options if one.levels is None else one.levels or ["business", "asia"], 200
            )
        rows = pd.DataFrame(columns)
        rows = rows[pd.notna(pmml.predict(rows))]
        cut = {} if hasattr(pmml, "classes_") else {"threshold": np.median(pmml.predict(rows)) + 1e-3}
        check_importer(pmml, rows, **cut)
        found = xlogic.Explainer(pmml, rows, **cut).explain(rows.iloc[0])
        assert found.proved, path


def test_the_range_in_which_a_model_answers_is_stated():
    x = field("x", "double", tag("Interval", closure="closedClosed", leftMargin=-1, rightMargin=2.5))
    explainer = xlogic.Explainer(PmmlModel(document(stump(ask("x", "lessThan", 1)), x=x).encode()), ROWS)
    assert "-1 <= x <= 2.5\n" in f"{explainer.abductive([0, 0, 'red'])}\n"
    with pytest.raises(xlogic.DataError, match="x = 3"):
        explainer.abductive([3, 0, "red"])


def stump(predicate, *parts):
    return model("TreeModel", *parts, node("<True/>", None, node(predicate, "yes"), node("<True/>", "no")))


def on_derived(expression, *more):
    return document(stump(ask("d", "lessThan", 1)), derived("d", expression), *more)


def doubling(count):
    def function(k):
        body = apply("+", *[apply(f"f{k - 1}", ref("a"))] * 2) if k else ref("a")
        return tag("DefineFunction", tag("ParameterField", name="a"), body, name=f"f{k}")

    return on_derived(apply(f"f{count}", X), *map(function, range(count + 1)))


def logistic(*terms, **coefficients):
    return model(
        "RegressionModel", table(0, "yes", *terms, **coefficients), table(0, "no"), normalizationMethod="logit"
    )


SOUND = document(stump(ask("x", "lessThan", 1)))
OUTSIDE = tag("MapValues", tag("FieldColumnPair", field="c", column="c"), "<TableLocator/>", outputColumn="out")
CHAIN = [derived(f"d{k}", ref(f"d{k + 1}" if k < 2000 else "x")) for k in range(2001)]
REFUSED = {
    "has a DTD": '<!DOCTYPE PMML [<!ENTITY a "b">]>' + SOUND,
    "cut short": SOUND[:-20],
    "<TableLocator> refers to something outside": on_derived(OUTSIDE),
    "<include> refers to something outside": SOUND.replace("<True/>", '<i:include xmlns:i="urn:i" href="a.xml"/>', 1),
    "version '5.0'": SOUND.replace('"4.4"', '"5.0"'),
    "the model <NeuralNetwork>": SOUND.replace("TreeModel", "NeuralNetwork"),
    "the element <Regression> in <Node>": SOUND.replace("<True/>", "<True/><Regression/>", 1),
    "the attribute leafScale": SOUND.replace("<TreeModel", '<TreeModel x-leafScale="2"'),
    "missingValueStrategy='guess'": SOUND.replace("<TreeModel", '<TreeModel missingValueStrategy="guess"'),
    "dataType='date'": SOUND.replace('"double"', '"date"'),
    "no model that is meant for scoring": SOUND.replace("<TreeModel", '<TreeModel isScorable="false"'),
    "'w' is not an active field": SOUND.replace('field="x"', 'field="w"'),
    "'1,5' in <SimplePredicate": SOUND.replace('value="1"', 'value="1,5"'),
    "the class 'perhaps'": SOUND.replace('score="yes"', 'score="perhaps"'),
    "the function 'org.acme.Score'": on_derived(apply("org.acme.Score", X)),
    "the element <TextIndex>": on_derived("<TextIndex/>"),
    "an empty <Constant>": on_derived(apply("+", X, "<Constant/>")),
    "derived from itself": on_derived(ref("d")),
    "expand to over": doubling(40),
    "nested too deeply": on_derived(ref("d0"), *CHAIN),
    "nested over 150 deep": document(model("TreeModel", "<Node><True/>" * 200 + "</Node>" * 200)),
    "multipleModelMethod='median'": document(model("MiningModel", segments("median", stump("<True/>")))),
    "'tanh' inside arithmetic on several columns": on_derived(apply("/", X, apply("tanh", ref("z")))),
    "curves of several scores": document(
        model("MiningModel", segments("average", logistic(x=1, z=1), logistic(x=2, z=1)))
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_their_cause(tmp_path, cause):
    (path := tmp_path / "model").write_text(REFUSED[cause])
    with pytest.raises(xlogic.ModelError, match=re.escape(cause)):
        xlogic.Explainer(xlogic.load_model(path), ROWS)


def test_the_advice_on_a_refused_ratio_works():
    ratio = on_derived(apply("/", X, apply("tanh", ref("z"))))
    with pytest.raises(xlogic.ModelError, match=r"make that value a field of the DataDictionary.*Surrogate"):
        xlogic.Explainer(PmmlModel(ratio.encode()), ROWS)
    rows = grid(gaps=False).query("z > 0.5").assign(d=lambda rows: rows.x / np.tanh(rows.z.astype(np.float32)))
    mended = PmmlModel(
        document(stump(ask("d", "lessThan", 1)), d=field("d"))
        .replace('<MiningField name="x"', '<MiningField name="d"')
        .encode()
    )
    assert xlogic.Explainer(mended, rows).predict(rows).tolist() == PmmlModel(ratio.encode()).predict(rows).tolist()
    assert xlogic.Surrogate(PmmlModel(ratio.encode()), rows).features == ("x", "z", "c")


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_TAGS"])
def test_an_oversized_file_is_refused_before_it_is_parsed(monkeypatch, limit):
    monkeypatch.setattr(reading, limit, 10)
    with pytest.raises(xlogic.ModelError, match="over the limit for PMML"):
        PmmlModel(SOUND[:-20].encode())


def test_what_no_prediction_depends_on_may_be_anything():
    extension = tag("Extension", "<Anything/>")
    text = document(stump(ask("x", "lessThan", 1), extension), derived("unused", apply("org.acme.Score", X)))
    assert PmmlModel(text.encode()).predict(ROWS).tolist() == np.where(ROWS.x < 1, "yes", "no").tolist()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_encodings_prefixes_and_old_versions(tmp_path, encoding):
    text = re.sub(
        r"<(/?)", r"<\1p:", document(stump(ask("x", "lessThan", 1)), version="3.2", classes=("no", "yes", "é"))
    )
    declaration = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n<!-- A comment. -->\r\n'
    (path := tmp_path / "model.txt").write_text(declaration + text.replace("xmlns=", "xmlns:p="), encoding)
    assert xlogic.load_model(path).classes_.tolist() == ["no", "yes", "é"]


def mutated(text, chance):
    """One element is dropped, doubled or moved, or one attribute is dropped or given another value."""
    root = ElementTree.fromstring(text)
    pairs = [(parent, child) for parent in root.iter() for child in parent]
    kind = chance.choice(sorted({child.tag for _, child in pairs}))  # Rare elements get their turn too.
    parent, child = chance.choice([pair for pair in pairs if pair[1].tag == kind])
    way = chance.randrange(7)
    if way < 2 or not child.attrib:
        parent.remove(child)
        parent.extend(
            [[], [child, child], [ElementTree.fromstring(ElementTree.tostring(chance.choice(pairs)[1]))]][way % 3]
        )
    elif way == 2:
        del child.attrib[chance.choice(list(child.attrib))]
    else:
        options = [
            [value for _, one in pairs for value in one.attrib.values()],
            ["", "0", "-1", "1e300", "NaN", "string"],
        ]
        child.set(chance.choice(list(child.attrib)), chance.choice(chance.choice(options)))
    return ElementTree.tostring(root)


def fuzz(text, seed, rounds):
    """A damaged document is refused, or else xlogic's form of it agrees with its evaluation."""
    chance, outcomes = random.Random(seed), set()
    for _ in range(rounds):
        content = mutated(text, chance)
        try:
            pmml = PmmlModel(content)
            pmml.predict(ROWS)
            xlogic.Explainer(Source(pmml, None if hasattr(pmml, "classes_") else 0.4), ROWS)
            outcomes.add("read")
        except xlogic.XlogicError as error:
            assert "disagrees" not in str(error) and "its importer" not in str(error), content
            outcomes.add("refused")
        except Exception as error:
            error.add_note(content.decode())
            raise
    return outcomes


def test_seeded_mutations():
    texts = [drawn(kind, 0) for kind in KINDS]
    for expression, _ in TRANSFORMATIONS.values():
        texts += [on_derived(expression), document(logistic(d=1, z=1), derived("d", expression))]
    texts.append(document(Drawn(0).boosted()))
    assert set().union(*(fuzz(text, seed, 4) for seed, text in enumerate(texts))) == {"read", "refused"}
