"""imbalanced-learn's Pipeline and ensembles. Samplers act only in `fit`, so each predicts as its base class does."""

from typing import Any

from xlogic.importers.registry import register_model, register_wrapper
from xlogic.importers.sklearn_boosting import read_adaboost
from xlogic.importers.sklearn_trees import read_bagging, read_forest
from xlogic.importers.wrappers import Wrapped

register_model("imblearn.BalancedRandomForestClassifier")(read_forest)
register_model("imblearn.BalancedBaggingClassifier", "imblearn.EasyEnsembleClassifier")(read_bagging)
register_model("imblearn.RUSBoostClassifier")(read_adaboost)


@register_wrapper("imblearn.Pipeline")
def _pipeline(model: Any) -> Wrapped:
    *earlier, last = (step for _, step in model.steps)
    return Wrapped(last, [step for step in earlier if not hasattr(step, "fit_resample")])
