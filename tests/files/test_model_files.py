import json
import pickle
import sys
from functools import partial
from io import BytesIO
from zipfile import ZipFile

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from sklearn import ensemble, model_selection
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import make_scorer, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from xlogic.errors import ModelError
from xlogic.files.models import load_model

X = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=list("abc")).assign(d=[0, 1, 2] * 20)
Y = (X.a > 0.5).astype(int)


def booster(library):
    module = pytest.importorskip(library)
    if library == "xgboost":
        return module.XGBClassifier(n_estimators=3, n_jobs=1).fit(X, Y)
    if library == "lightgbm":
        return module.LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1).fit(X, Y)
    return module.CatBoostClassifier(3, thread_count=1, verbose=0, allow_writing_files=False).fit(X, Y)


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        (tmp_path / "model.skops").write_bytes(content)
        return load_model(tmp_path / "model.skops", **options)

    return load


@pytest.mark.parametrize(
    "model",
    [
        ensemble.GradientBoostingClassifier(n_estimators=2),
        ensemble.HistGradientBoostingClassifier(max_iter=2, categorical_features=["d"]),
        model_selection.GridSearchCV(
            SGDClassifier(random_state=0),
            {"alpha": [1]},
            scoring=["roc_auc", "f1"],
            refit="f1",
            cv=model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=1, random_state=0),
        ),
        model_selection.TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=5),
        make_pipeline(
            make_column_transformer((SimpleImputer(), make_column_selector(dtype_include=np.number))),
            FunctionTransformer(np.log1p),
            SelectKBest(k=2),
            LogisticRegression(),
        ),
        "xgboost",
        "lightgbm",
        "catboost",
    ],
)
def test_skops(load, model):
    model = booster(model) if isinstance(model, str) else model.fit(X, Y)
    assert np.array_equal(load(skops.io.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("library", "form"),
    [("xgboost", "json"), ("xgboost", "ubj"), ("lightgbm", "txt"), ("catboost", "cbm"), ("catboost", "json")],
)
def test_native_files_whole_and_cut_short(load, tmp_path, library, form):
    model, path = booster(library), tmp_path / f"saved.{form}"
    saver = model.booster_ if library == "lightgbm" else model
    saver.save_model(str(path), **({"format": form} if library == "catboost" else {}))
    content = path.read_bytes()
    loaded = load(content)
    scores = loaded.predict(X) if library == "lightgbm" else loaded.predict_proba(X)[:, 1]
    assert np.allclose(scores, model.predict_proba(X)[:, 1], rtol=1e-12)
    for size in np.linspace(0, len(content) - 3, 40, dtype=int):
        with pytest.raises(ModelError):
            load(content[:size])


def with_booster(model, change):
    """The model's skops file, with the booster's own bytes changed."""
    with ZipFile(BytesIO(skops.io.dumps(model))) as archive, ZipFile(forged := BytesIO(), "w") as target:
        for name in archive.namelist():
            target.writestr(name, change(archive.read(name)) if name.endswith(".bin") else archive.read(name))
    return forged.getvalue()


def test_xgboost_never_sees_a_forged_booster(load):
    model = booster("xgboost")
    with pytest.raises(ModelError, match="end is missing"):
        load(with_booster(model, lambda content: content.replace(b"\0\0\0\6Config", b"\x7f\0\0\6Config")))
    for field, value, message in ("id", 7, "misnumbered"), ("parents", [0, 0, 10**9], "parent does not exist"):
        document = json.loads(model.get_booster().save_raw("json"))
        document["learner"]["gradient_booster"]["model"]["trees"][0][field] = value
        with pytest.raises(ModelError, match=message):
            load(json.dumps(document).encode())


def test_a_crash_of_catboost_is_an_error(load, tmp_path, monkeypatch):
    (model := booster("catboost")).save_model(str(tmp_path / "saved"))
    monkeypatch.setattr("xlogic.files.boosters._EXPORT", "import os; os.abort()")
    for content in (tmp_path / "saved").read_bytes(), skops.io.dumps(model):
        with pytest.raises(ModelError, match="crashes CatBoost"):
            load(content)


def test_a_lightgbm_file_with_a_gap_is_refused(load):
    text = booster("lightgbm").booster_.model_to_string()
    with pytest.raises(ModelError, match="sizes"):
        load(text.replace("left_child=", "", 1).encode())


@pytest.mark.parametrize("form", [0, 5, "zlib", "gzip", "bz2", "xz", "lzma"])
def test_pickles_need_trust_whatever_their_name(load, tmp_path, form):
    model, path = LogisticRegression().fit(X, Y), tmp_path / "saved"
    if isinstance(form, int):
        path.write_bytes(pickle.dumps(model, form))
    else:
        joblib.dump(model, path, compress=(form, 3))
    with pytest.raises(ModelError, match=r"--trust-pickle.*skops\.io\.dump"):
        load(path.read_bytes())
    assert np.array_equal(load(path.read_bytes(), trust_pickle=True).coef_, model.coef_)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (FunctionTransformer(eval), r"builtins\.eval, which xlogic does not trust"),
        (FunctionTransformer(np.load), r"numpy.*load, which xlogic does not trust"),
        (FunctionTransformer(partial), "could run code"),
        (make_scorer(recall_score, response_method=["save_model"]), "could run code"),
        (model_selection.FixedThresholdClassifier(None, response_method="fit"), "could run code"),
    ],
)
def test_untrusted_content_is_refused(load, model, message):
    with pytest.raises(ModelError, match=message):
        load(skops.io.dumps(model))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (b"a,b\n1,2\n", "not a model"), (b'{"a": 1}', "no XGBoost"), (b"PK\x03\x04", "cut short")],
)
def test_wrong_files(load, content, message):
    with pytest.raises(ModelError, match=message):
        load(content)


@pytest.mark.filterwarnings("error::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("dumps", [skops.io.dumps, pickle.dumps])
def test_a_model_of_another_scikit_learn_is_refused_unless_only_the_patch_differs(load, monkeypatch, dumps):
    def saved_by(version):
        with monkeypatch.context() as patch:
            patch.setattr("sklearn.base.__version__", version)
            return dumps(LogisticRegression().fit(X, Y))

    release = ".".join(sklearn.__version__.split(".")[:2])
    assert load(saved_by(f"{release}.99"), trust_pickle=True).score(X, Y) > 0.8
    for version in "1.3.2", f"{release}0.0":
        with pytest.raises(ModelError, match=f'pip install "scikit-learn=={version}"'):
            load(saved_by(version), trust_pickle=True)


def test_a_missing_file(tmp_path):
    with pytest.raises(ModelError, match=r"absent\.skops: No such file"):
        load_model(tmp_path / "absent.skops")


def test_a_missing_library_gives_its_install_command(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ModelError, match=r'xlogic\[lightgbm\].* -m pip install "lightgbm>='):
        load(b"tree\nversion=v4\n")
