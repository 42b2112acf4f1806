"""Load a skops file without letting it run code.

skops trusts a name for every use, and one use is to call it with arguments from the file. So each name
here is trusted only for the one kind of node that skops writes it as. Scorers and some wrappers call a
method whose name the file gives, which could be a booster's `save_model`, so those names are checked too.
skops also trusts every estimator, even one that reads the files that its input names, so only some are let in.
"""

import json
import re
import warnings
from functools import partial
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import skops.io

from xlogic.errors import ModelError, require
from xlogic.files.boosters import check_cbm, check_xgboost
from xlogic.files.content import open_archive, parsing
from xlogic.files.soundness import make_sound
from xlogic.files.versions import of_this_release, require_this_release
from xlogic.importers import lightgbm, ubjson
from xlogic.importers.registry import is_trusted

Node = dict[str, Any]


def _within(module: str, names: str) -> list[str]:
    return [f"{module}.{name}" for name in names.split()]


_TRUSTED_AS = {
    "ConstructorFromReduceNode": ["builtins.range"],
    "DTypeNode": ["numpy.dtype"],
    "DictNode": ["sklearn.utils._bunch.Bunch"],
    "PartialNode": ["functools.partial"],
    "SparseMatrixNode": _within("scipy.sparse._csr", "csr_array csr_matrix"),
    "TreeNode": ["sklearn.tree._tree.Tree"],
    "TypeNode": ["builtins.object", "collections.OrderedDict", *_within("numpy", "floating integer number")],
    "FunctionNode": [
        "sklearn.feature_selection._mutual_info.mutual_info_classif",
        "sklearn.utils.validation.check_array",
        *_within("sklearn.feature_selection._univariate_selection", "chi2 f_classif f_regression r_regression"),
        *_within("sklearn.metrics._ranking", "average_precision_score roc_auc_score top_k_accuracy_score"),
        *_within(
            "sklearn.metrics._classification",
            "accuracy_score balanced_accuracy_score brier_score_loss cohen_kappa_score f1_score fbeta_score "
            "jaccard_score log_loss matthews_corrcoef precision_score recall_score",
        ),
    ],
    "ObjectNode": [
        *_within("catboost.core", "CatBoostClassifier CatBoostRegressor"),
        "lightgbm.basic.Booster",
        *_within("lightgbm.sklearn", "LGBMClassifier LGBMRegressor"),
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "xgboost.callback.EarlyStopping",
        "xgboost.core.Booster",
        *_within("xgboost.sklearn", "XGBClassifier XGBRFClassifier XGBRegressor XGBRFRegressor"),
        *_within("sklearn.calibration", "_CalibratedClassifier _SigmoidCalibration"),
        *_within("sklearn.neural_network._stochastic_optimizers", "AdamOptimizer SGDOptimizer"),
        *_within("sklearn.metrics._scorer", "_CurveScorer _MultimetricScorer _PassthroughScorer _Scorer"),
        *_within("sklearn.utils._metadata_requests", "MetadataRequest MethodMetadataRequest"),
        *_within("sklearn.model_selection._search_successive_halving", "HalvingGridSearchCV HalvingRandomSearchCV"),
        *_within(
            "sklearn.model_selection._split",
            "GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut PredefinedSplit RepeatedKFold "
            "RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold StratifiedKFold "
            "StratifiedShuffleSplit TimeSeriesSplit _CVIterableWrapper",
        ),
    ],
}
_LOADERS = {name: {loader} for loader, names in _TRUSTED_AS.items() for name in names}
for _splitter in _within("sklearn.model_selection._split", "KFold StratifiedKFold"):
    _LOADERS[_splitter].add("TypeNode")  # A repeated splitter holds the class that it repeats.

# The modules whose estimators compute in NumPy, or in native code whose input `make_sound` checks.
_ESTIMATORS = re.compile(
    r"sklearn\.(_loss|calibration|compose|covariance|discriminant_analysis|dummy|ensemble|feature_selection|frozen"
    r"|impute|isotonic|kernel_approximation|linear_model|model_selection|multiclass|naive_bayes|neural_network|pipeline"
    r"|preprocessing|random_projection|tree|decomposition\._(pca|incremental_pca|truncated_svd|fastica|factor_analysis)"
    r"|neighbors\._(classification|nca|nearest_centroid))\..*|sklearn\.svm\._classes\.(LinearSV[CR]|NuSVC|SVC)"
)
_REBUILT = ("sklearn.metrics._dist_metrics", "sklearn.neighbors._ball_tree", "sklearn.neighbors._kd_tree")
_NONE = {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode", "content": "null", "is_json": True}
_OLDEST_PROTOCOL = 2  # Before it, a node could build another type than the one that it names.
_OPTIONAL_LIBRARIES = ("catboost", "lightgbm", "xgboost")
_METHOD_ATTRIBUTES = {"response_method", "_response_method", "stack_method_", "chain_method_"}
_METHODS = {"auto", "decision_function", "drop", "predict", "predict_log_proba", "predict_proba"}


class _Unusual(ModelError):
    """A trusted name is put to another use."""


def load_skops(content: bytes) -> object:
    with parsing("a skops file"), of_this_release():
        archive = open_archive(content)
        if "schema.json" not in archive.namelist():
            raise ModelError("this zip archive is not a skops file")
        try:
            schema = json.loads(archive.read("schema.json"), object_hook=partial(_vet, archive))
        except _Unusual as error:
            if not (names := _classifiers(archive.read("schema.json"))):
                raise
            raise ModelError(f"{error}. Its model is {', '.join(names)}; see the supported models") from None
        if schema["protocol"] < _OLDEST_PROTOCOL:
            raise ModelError("it is in an old format of skops, which could run code; save it again")
        vetted = _with_schema(archive, schema)
        needed = skops.io.get_untrusted_types(data=vetted)
        if unknown := [name for name in needed if not _loaders(name)]:
            raise _distrust(", ".join(unknown))
        for library in _OPTIONAL_LIBRARIES:
            if any(name.startswith(library) for name in needed):
                require(library, library)
        model = skops.io.loads(vetted, trusted=needed)
        with warnings.catch_warnings(action="ignore"):
            make_sound(model)
        return model


def _loaders(name: str) -> set[str]:
    """The kinds of node as which a name is trusted. A class that an importer vouches for may only be an object."""
    return _LOADERS.get(name) or ({"ObjectNode"} if is_trusted(name) else set())


def _distrust(names: str) -> ModelError:
    return ModelError(
        f"it holds {names}, which xlogic does not trust. Save the model without "
        "them (of a search, save best_estimator_), name a --plugin that registers them as trusted, "
        "or load it yourself and use xlogic from Python"
    )


def _classifiers(schema: bytes) -> list[str]:
    """An unsupported model is the likeliest reason for an unusual type, and the name that its owner knows."""
    names = []

    def note(node: Node) -> Node:
        state = node.get("content")
        if isinstance(state, dict) and isinstance(state.get("content"), dict) and "classes_" in state["content"]:
            names.append(str(node.get("__class__")))
        return node

    json.loads(schema, object_hook=note)
    return list(dict.fromkeys(names))


def _with_schema(archive: ZipFile, schema: Node) -> bytes:
    copy = BytesIO()
    with ZipFile(copy, "w") as target:
        for name in set(archive.namelist()):
            target.writestr(name, json.dumps(schema) if name == "schema.json" else archive.read(name))
    return copy.getvalue()


def _vet(archive: ZipFile, node: Node) -> Node:
    # skops swaps a node for an earlier one of the same id. Without ids, what is checked is what is built.
    node.pop("__id__", None)
    if "__loader__" in node:
        name = f"{node['__module__']}.{node['__class__']}"
        if node["__module__"] in _REBUILT:
            return _NONE
        if name.startswith("sklearn.") and name not in _LOADERS and not _ESTIMATORS.fullmatch(name):
            raise _distrust(name)
        if not _is_ordinary(name, node):
            raise _Unusual(f"it uses {name} in a way that could run code, so xlogic does not load it")
        if node["__loader__"] == "DictNode" and (stored := node["content"].get("_sklearn_version")):
            require_this_release(json.loads(stored["content"]))  # Before its types, which releases rename, are judged.
        if name == "lightgbm.basic.Booster":
            for stored in filter(None, (_attribute(node, "_handle"), _attribute(node, "handle"))):
                lightgbm.parse(json.loads(stored["content"]))  # LightGBM crashes on a column that does not exist.
        if name == "xgboost.core.Booster" and (stored := _attribute(node, "handle")):
            check_xgboost(ubjson.loads(archive.read(stored["file"]))["Model"])
        is_object = node["__loader__"] == "ObjectNode"
        if name.startswith("catboost.") and is_object and (stored := _attribute(node, "__model")):
            check_cbm(archive.read(stored["file"]))
    return node


def _attribute(node: Node, name: str) -> Node | None:
    stored = node["content"]["content"].get(name)
    return None if stored is None or stored.get("content") == "null" else stored


def _is_ordinary(name: str, node: Node) -> bool:
    loader, content = node["__loader__"], node.get("content")
    if (loaders := _loaders(name)) and loader not in loaders:
        return False
    if loader == "DictNode":
        key_types = node["key_types"]  # Each is called on its key.
        return (
            key_types["__loader__"] == "ListNode"
            and all(key_type["__loader__"] == "TypeNode" for key_type in key_types["content"])
            and not any("\0" in key for key in node["content"])  # A NumPy string drops them, and is another key.
            and all(_names_predictions(value) for key, value in node["content"].items() if key in _METHOD_ATTRIBUTES)
        )
    if loader == "PartialNode":  # With arguments before the rows, it could return anything, such as a path.
        return node["content"]["func"]["__loader__"] == "FunctionNode" and node["content"]["args"]["content"] == []
    if loader == "ObjectNode" and content is not None and (loaders or name.startswith("sklearn.")):
        # Attributes given in any other form would escape the checks.
        return content["__loader__"] == "DictNode" or content.get("content") == "null"
    return name != "builtins.map"


def _names_predictions(node: Node) -> bool:
    if node["__loader__"] in ("ListNode", "TupleNode"):
        return all(map(_names_predictions, node["content"]))
    return node["__loader__"] == "JsonNode" and json.loads(node["content"]) in (None, *_METHODS)
