"""Models as Nyoka exports them, against the models themselves."""

import nyoka
import pytest
from conformance import sample
from lightgbm import LGBMClassifier
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xlogic
from xlogic.plugins import check_importer

EXPORTS = {
    "logistic": (LogisticRegression, nyoka.skl_to_pmml),
    "forest": (lambda: RandomForestClassifier(5, max_depth=4, random_state=0), nyoka.skl_to_pmml),
    "boosting": (lambda: GradientBoostingClassifier(n_estimators=5, random_state=0), nyoka.skl_to_pmml),
    "LightGBM": (lambda: LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1), nyoka.lgb_to_pmml),
}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", EXPORTS)
def test_an_export_predicts_as_its_model_and_is_explained(tmp_path, kind, classes):
    (make, export), (rows, target) = EXPORTS[kind], sample(classes)
    rows, target = rows.astype(float)[1:], target[1:]  # With even classes, Nyoka would leave out the intercept of 0.
    original = make_pipeline(StandardScaler(), make()).fit(rows, target)
    export(original, list(rows), "y", str(tmp_path / "model.pmml"))
    pmml = xlogic.load_model(tmp_path / "model.pmml")
    # Nyoka rounds the thresholds of scikit-learn's trees, which can move a row that lies on one.
    assert (pmml.predict(rows) == original.predict(rows)).mean() >= (0.99 if kind in ("forest", "boosting") else 1)
    check_importer(pmml, rows)
    assert xlogic.Explainer(pmml, rows).abductive(rows.iloc[0]).proved
