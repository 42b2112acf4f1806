"""Folders as the real MLflow writes them."""

import catboost
import lightgbm
import mlflow.catboost
import mlflow.lightgbm
import mlflow.onnx
import mlflow.sklearn
import mlflow.xgboost
import numpy as np
import pytest
import xgboost
import yaml
from conformance import sample
from mlflow.models import infer_signature
from onnx_models import exported, prepared, truth
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import xlogic
from xlogic.cli import main
from xlogic.plugins import check_importer

MIXED, TARGET = sample(text=True)
DATA = MIXED[["real", "price", "count"]]
QUICKLY = {"pip_requirements": []}  # Otherwise MLflow loads the model in another process, to see what it imports.
LIGHTGBM = {"n_jobs": 1, "verbose": -1}


def boosted():
    return xgboost.XGBClassifier(n_estimators=5, n_jobs=1)


def cat():
    return catboost.CatBoostClassifier(iterations=5, thread_count=1, verbose=0, allow_writing_files=False)


FOLDERS = {
    "skops": (mlflow.sklearn, lambda: prepared(LogisticRegression()), {"serialization_format": "skops"}),
    "pickle": (mlflow.sklearn, DecisionTreeClassifier, {"serialization_format": "pickle"}),
    "cloudpickle": (mlflow.sklearn, DecisionTreeClassifier, {"serialization_format": "cloudpickle"}),
    "ubj": (mlflow.xgboost, boosted, {}),
    "json": (mlflow.xgboost, boosted, {"model_format": "json"}),
    "lightgbm": (mlflow.lightgbm, lambda: lightgbm.LGBMClassifier(n_estimators=5, **LIGHTGBM), {}),
    "cbm": (mlflow.catboost, cat, {}),
}


@pytest.mark.parametrize("name", FOLDERS)
def test_each_flavor(name, tmp_path):
    (flavor, make, options), data = FOLDERS[name], MIXED if name == "skops" else DATA
    options = options | ({"skops_trusted_types": ["numpy.dtype"]} if name == "skops" else {})
    flavor.save_model(model := make().fit(data, TARGET), tmp_path, input_example=None, **options, **QUICKLY)
    if "pickle" in name:
        with pytest.raises(xlogic.ModelError, match="--trust-pickle"):
            xlogic.load_model(tmp_path)
    check_importer(xlogic.load_model(tmp_path, trust_pickle="pickle" in name), data, predict=model.predict)


def test_a_lightgbm_booster(tmp_path):
    booster = lightgbm.train({"objective": "binary", **LIGHTGBM}, lightgbm.Dataset(DATA, TARGET), 5)
    mlflow.lightgbm.save_model(booster, tmp_path, **QUICKLY)
    check_importer(xlogic.load_model(tmp_path), DATA, predict=lambda rows: (booster.predict(rows) > 0.5).astype(int))


def test_a_signature_names_the_columns_of_an_onnx_matrix(tmp_path, capsys):
    proto = exported(DecisionTreeClassifier(max_depth=3), DATA, TARGET, matrix=True)
    folder, table, proof = (str(tmp_path / name) for name in ("model", "rows.csv", "proof.json"))
    mlflow.onnx.save_model(proto, folder, signature=infer_signature(DATA.astype(np.float32)), **QUICKLY)
    backwards = MIXED.iloc[:, ::-1]
    assert (xlogic.Explainer(xlogic.load_model(folder), backwards).predict(backwards) == truth(proto)(DATA)).all()
    backwards.to_csv(table, index=False)
    assert main(["explain", folder, table, "--row", "0", "--certificate", proof]) == 0
    assert main(["check", proof, "--model", folder]) == 0
    assert main(["audit", folder, table, "--out", str(tmp_path / "audit"), "--jobs", "1"]) == 0
    assert main(["explain", folder, table, "--row", "0", "--certificate", f"{folder}/model.onnx"]) == 2
    assert "one of the inputs" in capsys.readouterr().err


@pytest.fixture
def folder(tmp_path):
    mlflow.xgboost.save_model(boosted().fit(DATA, TARGET), tmp_path / "run" / "model", **QUICKLY)
    return tmp_path / "run" / "model"


def describe(folder, flavor, **changes):
    document = yaml.safe_load((folder / "MLmodel").read_text())
    document["flavors"][flavor] |= changes
    (folder / "MLmodel").write_text(yaml.safe_dump(document))


def test_no_path_leads_out_of_the_folder(folder):
    outside = (folder / "model.ubj").rename(folder.parent / "model.ubj")
    with pytest.raises(xlogic.ModelError, match=r"has no file 'model\.ubj'"):
        xlogic.load_model(folder)
    (folder / "link").symlink_to(outside)
    for name in "../model.ubj", str(outside), "link":
        describe(folder, "xgboost", data=name)
        with pytest.raises(xlogic.ModelError, match="lies outside the folder"):
            xlogic.load_model(folder)


def test_a_model_that_is_served_by_its_own_code_is_refused(folder):
    describe(folder, "python_function", loader_module="mlflow.pyfunc.model")
    with pytest.raises(xlogic.ModelError, match=r"served by mlflow\.pyfunc\.model"):
        xlogic.load_model(folder, trust_pickle=True)


def test_a_path_near_the_folder_is_pointed_to_it(folder):
    for path in folder.parent, folder / "MLmodel":
        with pytest.raises(xlogic.ModelError, match=f"(did you mean|give its folder,) {folder}"):
            xlogic.load_model(path)


@pytest.mark.parametrize(
    "text",
    ["flavors: [", "- 1", "flavors: {onnx: {data: 3}}", "flavors: !!python/object/apply:print [1]", "flavors: {}"],
)
def test_a_damaged_description(text, folder):
    (folder / "MLmodel").write_text(text)
    with pytest.raises(xlogic.ModelError, match="MLmodel"):
        xlogic.load_model(folder)
