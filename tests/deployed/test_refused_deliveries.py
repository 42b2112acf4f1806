"""What is refused of these libraries is named, and a surrogate explains it as the message says."""

import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
import skrub
import statsmodels.api as sm
from conformance import sample
from deliveries import automl, ebm, formula
from feature_engine.imputation import RandomSampleImputer
from model_zoo import forest, hist
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import xlogic

pytestmark = pytest.mark.filterwarnings("ignore")

REFUSED = {
    "category_encoders.HashingEncoder": make_pipeline(ce.HashingEncoder(max_process=1), forest()).fit,
    "category_encoders.TargetEncoder.*composite_cols": make_pipeline(
        ce.TargetEncoder(composite_cols=[("colour", "count")]), forest()
    ).fit,
    "feature_engine.RandomSampleImputer": make_pipeline(RandomSampleImputer(), ce.WOEEncoder(), forest()).fit,
    "SGDEstimator.*flaml.AutoML": lambda data, target: automl(data, target, "sgd"),
    "term real:colour .*statsmodels.BinaryResultsWrapper": lambda data, target: formula("real * colour", data, target),
    r"term np.sin\(real\) ": lambda data, target: formula("np.sin(real) + count", data, target),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_surrogate_explains_what_is_refused(words):
    data, target = sample(text=True)
    model = REFUSED[words](data, target)
    with pytest.raises(xlogic.ModelError, match=f"{words}.*xlogic.Surrogate") as caught:
        xlogic.Explainer(model, data)
    surrogate = xlogic.Surrogate(model, data, threshold=0.5 if "with a threshold" in str(caught.value) else None)
    assert np.mean(surrogate.predict(data) == (np.asarray(model.predict(data)) >= 0.5)) > 0.75


def test_dates_and_offsets():
    data, target = sample()
    dated = data.assign(day=pd.date_range("2020-01-01", periods=len(data)))
    with pytest.raises(xlogic.ModelError, match=r"skrub.TableVectorizer .*'day' as a date"):
        xlogic.Explainer(skrub.tabular_pipeline(hist()).fit(dated, target), dated)
    with pytest.raises(xlogic.ModelError, match="Logit with an offset"):
        xlogic.Explainer(sm.Logit(target, data[["real"]], offset=data["count"]).fit(disp=0), data)


def test_unfitted_models():
    data, target = sample()
    for model in ebm(), Scorecard(BinningProcess(list(data)), LogisticRegression()):
        with pytest.raises(xlogic.ModelError, match="is not fitted"):
            xlogic.Explainer(model, data)
    with pytest.raises(xlogic.ModelError, match=r"pass the results that its fit\(\) returns"):
        xlogic.Explainer(sm.Logit(target, data[["real"]]), data)
