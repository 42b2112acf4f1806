"""Finding the model file in an MLflow folder. MLflow is not imported, and no code that the folder names is run."""

import json
from pathlib import Path
from typing import NamedTuple

from xlogic.errors import ModelError
from xlogic.files.content import parsing, reading
from xlogic.schema import yaml_text

DESCRIPTION = "MLmodel"
# For each flavor, the key under which it names its file.
FILE_KEYS = {"sklearn": "pickled_model", "xgboost": "data", "lightgbm": "data", "catboost": "data", "onnx": "data"}


class Logged(NamedTuple):
    """What a folder's description says."""

    file: Path
    columns: tuple[str, ...] | None  # The names in its signature, in the model's order.


def read_folder(folder: Path) -> Logged:
    if not (folder / DESCRIPTION).exists():
        inner = next((found.parent for depth in ("*", "*/*") for found in folder.glob(f"{depth}/{DESCRIPTION}")), None)
        remedy = f"did you mean {inner}?" if inner else "give a model file, or the folder that MLflow saved a model in"
        raise ModelError(f"{folder}: this folder has no {DESCRIPTION} file; {remedy}")
    with reading(_inside(folder, DESCRIPTION), ModelError) as content, parsing("an MLflow description"):
        document, _ = yaml_text.read(content.decode("utf-8-sig"), DESCRIPTION)
        flavors = document["flavors"]
        # The loader is what serves the model. With any other, code may change what the stored model decides.
        loader = flavors.get("python_function", {}).get("loader_module")
        flavor = next((name for name in FILE_KEYS if name in flavors and loader in (None, f"mlflow.{name}")), None)
        if flavor is None:
            raise ModelError(
                f"the model is served by {loader or ', '.join(flavors)}, whose code xlogic does not run. Log it with "
                f"one of the flavors {', '.join(FILE_KEYS)}, or load it yourself and give it to xlogic.Surrogate"
            )
        inputs = json.loads((document.get("signature") or {}).get("inputs") or "[]")
        is_tabular = inputs and all(isinstance(one.get("name"), str) and one["type"] != "tensor" for one in inputs)
        columns = tuple(one["name"] for one in inputs) if is_tabular else None
        return Logged(_inside(folder, flavors[flavor][FILE_KEYS[flavor]]), columns)


def _inside(folder: Path, name: str) -> Path:
    """A plain file of the folder. Neither a name nor a link may lead out of it."""
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise ModelError(f"{name!r} lies outside the folder {folder}; copy the file into it, and name it there")
    if not (folder / name).is_file():
        raise ModelError(f"the folder {folder} has no file {name!r}; download the whole folder again")
    return folder / name
