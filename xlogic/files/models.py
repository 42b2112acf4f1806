"""Load a model file. Its content tells the format; its name is never believed."""

import json
import re
from collections.abc import Sequence
from importlib import import_module
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

from xlogic.dmn.reading import read_table
from xlogic.errors import ModelError, require
from xlogic.files.boosters import check_catboost, check_cbm, check_xgboost
from xlogic.files.content import ZIP_MAGIC, parsing, reading
from xlogic.files.decisions import XML, located
from xlogic.files.mlflow import DESCRIPTION, read_folder
from xlogic.importers import ubjson

# Pickle from protocol 2, its older protocols, then joblib's compressors: zlib, gzip, bz2, xz, lzma, lz4.
_PICKLE = re.compile(
    rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\x5d\0\0|\x04\x22\x4d\x18"
)
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')
_UBJSON = re.compile(rb"\{[iUIlL]")
_PMML = re.compile(rb"<([\w.-]{1,99}:)?PMML[\s>]")  # Its root element, which comes near the start.
_LIGHTGBM = re.compile(rb"(\xef\xbb\xbf)?tree\r?\n")
_ONNX = re.compile(rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]")  # The format's version, then another field.


def load_model(path: str | PathLike[str], trust_pickle: bool = False) -> object:
    """The fitted model in a file or an MLflow folder. A pickle is loaded only with `trust_pickle`."""
    path = Path(path)
    if path.is_dir():
        file, columns = read_folder(path)
        return _load_file(file, trust_pickle, columns)
    return _load_file(path, trust_pickle)


def _load_file(path: Path, trust_pickle: bool, columns: Sequence[str] | None = None) -> object:
    """`columns` name those of an ONNX model that takes them as one matrix."""
    file, name = located(path)
    with reading(file, ModelError) as content:
        if XML.match(content) and _PMML.search(content[:100_000].replace(b"\0", b"")):
            from xlogic.pmml.model import PmmlModel  # Other files are spared its import.

            return PmmlModel(content, name)
        if XML.match(content):
            return read_table(content, name)
        if name is not None:
            raise ModelError(f"only a DMN or PMML file has parts to name, as #{name} does")
        if content.startswith(ZIP_MAGIC):
            from xlogic.files.trust import load_skops  # Importing skops takes a second.

            return load_skops(content)
        if content.startswith(b"CBM1"):
            with parsing("a CatBoost model"):
                check_cbm(content)
            return _catboost(path, "cbm")
        if _LIGHTGBM.match(content):
            return _lightgbm(content)
        if _UBJSON.match(content):
            with parsing("an XGBoost model"):
                document = ubjson.loads(content)  # XGBoost reads past the end of one cut short, and crashes.
            return _xgboost(content, document)
        if _JSON.match(content):
            return _from_json(path, content)
        if _ONNX.match(content):
            from xlogic.importers.onnx.model import OnnxModel  # It needs the extra.

            return OnnxModel(content, columns)
        if _PICKLE.match(content):
            return _unpickle(content, trust_pickle)
        if path.name == DESCRIPTION:
            raise ModelError(f"this only describes a model; give its folder, {path.parent}")
        raise ModelError(
            "not a model file; give a skops, ONNX or PMML file, XGBoost JSON or UBJ, LightGBM text, "
            "CatBoost cbm or JSON, DMN, or an MLflow folder"
        )


def _from_json(path: Path, content: bytes) -> object:
    with parsing("JSON"):
        text = content.decode("utf-8-sig").strip()
        document = json.loads(text)
    if "learner" in document:
        return _xgboost(text.encode(), document)
    if "features_info" in document:
        with parsing("a CatBoost model"):
            check_catboost(document)
        return _catboost(path, "json")
    raise ModelError("this JSON is no XGBoost or CatBoost model; write one with save_model, not dump_model")


def _xgboost(content: bytes, document: dict[str, Any]) -> object:
    xgboost = require("xgboost", "xgboost")
    with parsing("an XGBoost model"):
        check_xgboost(document)
        booster = xgboost.Booster(model_file=bytearray(content))
        learner = json.loads(booster.save_config())["learner"]
        objective, classes = learner["objective"]["name"], int(learner["learner_model_param"]["num_class"])
        # Only the scikit-learn wrappers write this attribute. Without it, a bare Booster was saved.
        wrapper = booster.attr("scikit_learn")
        if (kind := json.loads(wrapper or "{}").get("_estimator_type", "classifier")) == "regressor":
            regressor = xgboost.XGBRegressor()
            regressor.load_model(bytearray(content))
            return regressor
        needs_booster = objective == "multi:softprob" and classes == 2  # The wrapper gives no classes for it.
        if needs_booster or kind != "classifier" or not (wrapper or objective.startswith(("binary:", "multi:"))):
            return booster
        classifier = xgboost.XGBClassifier()
        classifier.load_model(bytearray(content))
        if not wrapper:  # The wrapper would stop at the best round, whereas a Booster uses all its trees.
            classifier.get_booster().set_attr(best_iteration=None, best_score=None)
        return classifier


def _lightgbm(content: bytes) -> object:
    lightgbm = require("lightgbm", "lightgbm")
    with parsing("a LightGBM model"):
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
        # LightGBM takes a file with a part missing for a smaller model, or crashes on it.
        if "\nend of trees\n" not in text or ("\nparameters:" in text and "\nend of parameters" not in text):
            raise ValueError("its end is missing")
        parameters = text.partition("\nparameters:")[2].partition("\nend of parameters")[0]
        if not all(re.fullmatch(r"(\[\w+: .*\])?", line) for line in parameters.split("\n")):
            raise ValueError("its parameters are garbled")
        if sizes := re.search(r"\ntree_sizes=(.*)", text):
            if sum(map(int, sizes[1].split())) != text.find("\nend of trees") - text.find("\nTree=0\n"):
                raise ValueError("its trees do not have the sizes that it states")
            # Given the sizes, it parses the trees in threads, where an error aborts the process.
            text = text.replace(sizes[0], "", 1)
        import_module("xlogic.importers.lightgbm").parse(text)  # It crashes on a column that does not exist.
        return lightgbm.Booster(model_str=text)


def _catboost(path: Path, form: str) -> object:
    catboost = require("catboost", "catboost")
    with parsing("a CatBoost model"):
        model = catboost.CatBoostClassifier().load_model(str(path), format=form)
        notes = model.get_metadata()
        about = {name: json.loads(notes[name]) for name in ("params", "class_params") if name in notes}
        if import_module("xlogic.importers.catboost").is_classifier(about):
            return model
        return catboost.CatBoostRegressor().load_model(str(path), format=form)


def _unpickle(content: bytes, trusted: bool) -> object:
    if not trusted:
        raise ModelError(
            "this looks like a pickle or joblib file, and loading one runs any code in it. Pass "
            '--trust-pickle if you trust its author, or save it with skops.io.dump(model, "model.skops")'
        )
    import joblib

    from xlogic.files.versions import of_this_release

    with parsing("a pickle"), of_this_release():
        try:
            return joblib.load(BytesIO(content))
        except (ImportError, AttributeError) as error:
            raise ModelError(f"it needs code that is absent here, or of another version ({error})") from error
