"""Whatever a certificate declares about the columns, the real model has the last word."""

import json
from contextlib import nullcontext, suppress
from functools import cache
from random import Random

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, OneHotEncoder
from xgboost import XGBClassifier

import xlogic
from xlogic.importers.source import Source
from xlogic.model.features import Feature, Layout
from xlogic.proofs import checker
from xlogic.proofs.confirming import ModelJudge
from xlogic.proofs.form import form_of
from xlogic.proofs.identity import fingerprint

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "sex": RANDOM.choice(["Female", "Male"], 300),
        "grade": RANDOM.integers(1, 4, 300),
        "income": RANDOM.integers(100, 60_000, 300).astype(float),
    }
)
CLASSES = ((ROWS.sex == "Male") * 1.0 + (ROWS.grade == 2) + ROWS.income / 30_000 > 1.9).astype(int)
HONEST = {"sex": {"dtype": "object", "levels": ["Female", "Male"]}, "grade": {"dtype": "int64", "levels": [1, 2, 3]}}


@cache
def fitted(kind):
    """A model, and the rows as it takes them."""
    if kind == "lightgbm":
        rows = ROWS.astype({"sex": "category", "grade": "category"})
        return LGBMClassifier(n_estimators=4, learning_rate=0.5, n_jobs=1, verbose=-1).fit(rows, CLASSES), rows
    if kind == "catboost":
        model = CatBoostClassifier(6, 0.5, 3, cat_features=["sex", "grade"], one_hot_max_size=3, thread_count=1)
        return model.set_params(verbose=0, allow_writing_files=False).fit(ROWS, CLASSES), ROWS
    steps = (OneHotEncoder(handle_unknown="ignore"), ["sex", "grade"]), (FunctionTransformer(np.log1p), ["income"])
    last = LogisticRegression() if kind == "linear" else RandomForestClassifier(3, max_depth=4, random_state=0)
    return make_pipeline(make_column_transformer(*steps), last).fit(ROWS, CLASSES), ROWS


def forge(kind, **changes):
    """A certificate with the model's true fingerprint, and the form that follows from any declarations."""
    source, features, extents = Source(fitted(kind)[0]), [], []
    for name in ROWS:
        given = {"name": name, "dtype": "float64", "levels": None, "dummies": None, "span": (100.0, 60_000.0)}
        given |= HONEST.get(name, {}) | ({"dtype": "category"} if kind == "lightgbm" and name in HONEST else {})
        given |= changes.get(name, {})
        levels, dummies = (given[part] and tuple(given[part]) for part in ("levels", "dummies"))
        dtype = (
            pd.CategoricalDtype(levels) if given["dtype"] == "category" else pd.api.types.pandas_dtype(given["dtype"])
        )
        features.append(Feature(given["name"], dtype, levels, dummies, span=given["span"]))
        low, high = (0, len(levels) - 1) if levels else given.get("range", (100, 60_000))
        extents.append({"cuts": list(range(len(levels or ()) - 1)), "min": low, "max": high, "whole": True})
    layout = Layout(tuple(ROWS), tuple(features))
    form = form_of(source.classifier(layout, list(ROWS)), layout, [0, 1], list(ROWS))
    for extent, cuts in zip(extents, form.outline.cuts, strict=True):
        extent["open"] = [[0, len({*cuts, *extent["cuts"]}) + 1]]
    head = {"format": "xlogic certificate", "version": 1, "fingerprint": fingerprint(source), "threshold": None}
    return head | {"model": json.loads(form.text), "domains": [{"features": extents, "constraints": []}]}


def about_a_row(given, row=None):
    """The claim that the rows in the same cells as this one have the class that the form gives it."""
    world = checker.World(given["model"], checker.Outline.of(given["model"]), given["domains"][0], np.inf)
    row = row or world.row_at(world.open)
    box = {str(f): [[cell.bit_length() - 1, cell.bit_length()]] for f, cell in world.locate(row).items()}
    claim = {"kind": "forces", "class": int(world.has_class(row, 1)), "box": box, "counterexample": None}
    return given | {"claims": [claim | {"proofs": [{"steps": [{}]}], "domain": 0}]}


def judged(kind, given):
    return "\n".join(checker.check(given, judge=ModelJudge(fitted(kind)[0])))


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"sex": {"dtype": "int64", "levels": None}}, 'calls "sex" a number'),
        ({"grade": {"levels": None}}, 'calls "grade" a number'),
        ({"sex": {"levels": ["Female"]}}, 'hides levels .*"Male"'),
        ({"sex": {"levels": ["Female", "Male "]}}, 'hides levels .*"Male"'),
        ({"sex": {"dtype": "bool", "levels": ["Female", "Male"], "dummies": [None, "sex"]}}, "as 0 or 1"),
        ({"grade": {"dtype": "string"}}, "do not fit its type"),
        ({"income": {"dtype": "bool"}}, "the type bool"),
        ({"income": {"dtype": "boolean"}}, "the type boolean"),
        ({"income": {"dtype": "int8"}}, "int8, which cannot hold"),
        ({"income": {"dtype": "UInt8"}}, "UInt8, which cannot hold"),
        ({"income": {"dtype": "float16", "span": (0.0, 2e5)}}, "float16, which cannot hold"),
        ({"income": {"dtype": "bool", "levels": range(0, 60_000, 50)}}, "bool, which cannot hold"),
        ({"income": {"range": (-1, 60_000)}}, '"income" that the model rejects'),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_false_declaration_is_invalid(changes, complaint):
    given = about_a_row(forge("forest", **changes))
    with pytest.raises(checker.Invalid, match=complaint):
        judged("forest", given)


def test_a_row_must_fit_a_type_in_which_the_steps_compute():
    given = forge("linear", income={"dtype": "int8", "span": (0.0, 100.0), "range": (5000, 6000)})
    with pytest.raises(checker.Invalid, match="int8, which cannot hold 5000"):
        judged("linear", about_a_row(given, [0, 0, 5000]))


def test_a_missing_value_that_the_model_rejects_is_invalid():
    given = about_a_row(forge("linear"), [0, 0, 500])
    given["domains"][0]["features"][2]["open"][0][1] += 1
    with pytest.raises(checker.Invalid, match='missing "income", which the model rejects'):
        judged("linear", given)


@pytest.mark.parametrize(
    ("changes", "remark"),
    [
        ({"sex": {"levels": ["Female", "Male", "M"]}}, 'does not know these levels of "sex": "M"'),
        ({"income": {"levels": [5, 7]}}, 'reads "income" as a number'),
        ({"income": {"range": (0, 50)}}, '"income" is from 0.0 to 50.0, whole'),
        ({"income": {"dtype": "uint16"}}, "as uint16, which holds whole numbers from 0 to 65535"),
        ({}, 'also takes missing values of "sex", "grade", "income", which are left out'),
    ],
)
def test_what_the_model_cannot_know_is_printed_before_the_claim(changes, remark):
    assert remark in judged("forest", about_a_row(forge("forest", **changes))).partition("Holds:")[0]


def test_levels_that_a_model_knows_only_by_their_hashes_cannot_be_left_out_in_silence():
    remark = 'tests for other levels of "sex"'
    assert remark not in judged("catboost", about_a_row(forge("catboost")))
    assert remark in judged("catboost", about_a_row(forge("catboost", sex={"levels": ["female", "male"]})))


def test_a_threshold_is_printed_before_the_claim(tmp_path):
    xlogic.Explainer(*fitted("forest"), threshold=0.9).abductive(ROWS[:1]).certificate(path := tmp_path / "proof.json")
    assert "cut at 0.9" in judged("forest", checker.read(path.read_bytes())).partition("Sufficient:")[0]


@pytest.mark.parametrize("query", ["abductive", "counterfactual", "responsibility"])
def test_every_witness_is_replayed(query, tmp_path, monkeypatch):
    """The model is made to answer otherwise on one row at a time."""
    model, rows = fitted("forest")
    getattr(xlogic.Explainer(model, rows), query)(rows[:1]).certificate(path := tmp_path / "proof.json")
    given, predict = checker.read(path.read_bytes()), model.predict
    claim, features = given["claims"][0], given["model"]["features"]
    witnesses = [claim["row"], claim.get("point"), *claim.get("needed", {}).values()]
    witnesses += [row for cause in claim.get("causes", {}).values() for row in cause["witness"] or ()]
    witnesses = list(filter(None, witnesses))
    assert len(witnesses) > 1
    for row in witnesses:
        raw = [f["levels"][int(v)] if f["levels"] else v for f, v in zip(features, row, strict=True)]
        monkeypatch.setattr(
            type(model), "predict", lambda _, table, raw=raw: predict(table) ^ (table == raw).all(axis=1)
        )
        with pytest.raises(checker.Invalid, match="own predict contradicts"):
            judged("forest", given)


LIES = {
    "dtype": ["bool", "int8", "uint8", "int16", "uint16", "int64", "Int8", "float16", "float32", "object", "category"],
    "levels": [None, [0, 1], [1, 2], [3, 2, 1], ["1", "2", "3"], ["Male", "Female"], ["Male", "Female", "male"]],
    "span": [(0.0, 1.0), (1e9, -1e9)],
    "range": [(0, 1), (1, 3), (-5, 200_000), (20_000, 40_000)],
}


@pytest.mark.parametrize("kind", ["forest", "lightgbm", "catboost", "linear"])
@pytest.mark.filterwarnings("ignore")
def test_no_declaration_makes_a_false_claim_pass(kind):
    """An accepted claim is true of the real model, on each real row that its printed domain and box hold."""
    (model, rows), random, passed, rejected = fitted(kind), Random(0), 0, 0
    for _ in range(70):
        changes = {}
        for key in random.choices(list(LIES), [3, 2, 1, 1], k=random.choice([1, 1, 2])):
            changes.setdefault(random.choice(list(ROWS)), {})[key] = random.choice(LIES[key])
        given = None
        with suppress(xlogic.XlogicError, checker.Invalid, TypeError, ValueError):  # No forger could use these.
            form = forge(kind, **changes)
            points = [_coded(form, row) for row in rows.to_numpy(object).tolist()]
            given = about_a_row(form, random.choice([point for point in points if None not in point] or [None]))
        if given is None:
            continue
        try:
            text = judged(kind, given)
        except checker.Invalid:
            rejected += 1
            continue
        passed += 1
        world = checker.World(given["model"], checker.Outline.of(given["model"]), given["domains"][0], np.inf)
        box = world.box(given["claims"][0]["box"])
        inside = [None not in point and checker.meets(box, world.locate(point)) for point in points]
        # A type that rounds is printed, and the claim is then about rows of that type.
        rounding = {f["name"]: f["dtype"] for f in given["model"]["features"] if f["dtype"] in ("float16", "float32")}
        assert all(f", as {dtype}" in text for dtype in rounding.values())
        typed = rows.astype({name: dtype for name, dtype in rounding.items() if name == "income"})
        assert (model.predict(typed)[inside] == given["claims"][0]["class"]).all(), changes
    assert passed >= 10 and rejected >= 5


def _coded(given, row):
    """A real row as the certificate would hold it, with None for each value outside its domain."""
    codes = []
    for feature, extent, value in zip(given["model"]["features"], given["domains"][0]["features"], row, strict=True):
        if feature["levels"]:
            codes.append(feature["levels"].index(value) if value in feature["levels"] else None)
        else:
            codes.append(value if not isinstance(value, str) and extent["min"] <= value <= extent["max"] else None)
    return codes


def encoding(column):
    return make_column_transformer((OneHotEncoder(), [column]), remainder="passthrough")


NUMBERS = ROWS[["grade", "income"]]
TABLES = {
    "categories": ([], ROWS.astype({"sex": "category", "grade": "category"})),
    "dates": ([encoding("sex")], ROWS.assign(sex=pd.to_datetime(ROWS.grade, unit="D"))),
    "intervals": ([encoding("sex")], ROWS.assign(sex=pd.cut(ROWS.income, 3))),
    "a level None": ([encoding("sex")], ROWS.assign(sex=ROWS.sex.astype(object).mask(ROWS.grade == 1, None))),
    "small integers": ([FunctionTransformer(np.log1p)], (NUMBERS // [1, 2]).astype("int16")),
    "arrow": ([encoding("sex")], ROWS.convert_dtypes(dtype_backend="pyarrow")),
    "sparse": ([MaxAbsScaler()], sparse.csr_matrix(NUMBERS.to_numpy())),
    "a dropped column": ([make_column_transformer(("passthrough", list(NUMBERS)))], ROWS),
}


@pytest.mark.parametrize("name", TABLES)
def test_honest_declarations_are_confirmed(name, tmp_path):
    steps, rows = TABLES[name]
    model = make_pipeline(*steps, XGBClassifier(n_estimators=3, n_jobs=1, enable_categorical=True)).fit(rows, CLASSES)
    xlogic.Explainer(model, rows).explain(rows[:1]).certificate(path := tmp_path / "proof.json")
    assert "is the given one" in checker.check(checker.read(path.read_bytes()), judge=ModelJudge(model))[0]


@pytest.mark.parametrize("factor", [0.5, 2.0])
def test_a_form_may_allow_for_more_rounding_but_not_for_less(factor):
    form = forge("linear")["model"]
    for terms in form["linear"]:
        terms["errors"] = (factor * np.array(terms["errors"])).tolist()
    with pytest.raises(checker.Invalid, match="another model") if factor < 1 else nullcontext():
        ModelJudge(fitted("linear")[0]).declare(Source(fitted("linear")[0]), form)
