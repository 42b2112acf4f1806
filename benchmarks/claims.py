"""How often the explanations of SHAP, LIME and Anchor fail on Telco, and how long the gender question takes."""

from statistics import mean, median
from typing import Any

import numpy as np
import pandas as pd
import shap
from anchor.anchor_tabular import AnchorTabularExplainer
from lime.lime_tabular import LimeTabularExplainer
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

import xlogic
from benchmarks.cases import milliseconds, print_header, print_row, timed
from xlogic.demo.telco import NUMBERS, SCHEMA, Churn, customers, trained

ROWS = 100
TOPS = 3, 5, 8


class Coded:
    """LIME and Anchor take an array of numbers, with each category as a code and no missing value."""

    def __init__(self, churn: Churn) -> None:
        self.model, self.names = churn.model, list(churn.train)
        self.levels = {
            j: sorted(churn.train[name].unique()) for j, name in enumerate(self.names) if name not in NUMBERS
        }
        self.level_names = {j: list(map(str, levels)) for j, levels in self.levels.items()}
        self.train = self.encode(churn.train.dropna())

    def encode(self, rows: pd.DataFrame) -> np.ndarray:
        codes = {self.names[j]: rows.iloc[:, j].map(levels.index) for j, levels in self.levels.items()}
        return rows.assign(**codes).to_numpy(float)

    def chances(self, array: np.ndarray) -> np.ndarray:
        levels = {self.names[j]: np.array(levels)[array[:, j].astype(int)] for j, levels in self.levels.items()}
        return self.model.predict_proba(pd.DataFrame(array, columns=self.names).assign(**levels))


def main() -> None:
    churn = trained()
    _gender(churn)
    _failure_rates(churn)


def _failure_rates(churn: Churn) -> None:
    explainer, rows = xlogic.Explainer(churn.model, churn.train, SCHEMA), churn.test.dropna()[:ROWS]
    coded, classes = Coded(churn), list(churn.model.classes_)
    print_header(f"Claim, {ROWS} test rows", "Refuted", "By a row of the data", "Undecided", "Mean to add", "Median ms")

    def report(title: str, explanations: Any, top: int | None) -> None:
        _report(title, [timed(explainer.verify, rows.iloc[k], explanations[k], top=top) for k in range(ROWS)])

    values = shap.TreeExplainer(churn.model[-1])(churn.model[:-1].transform(rows))
    for top in TOPS:
        report(f"SHAP top {top}", values, top)
    lime = LimeTabularExplainer(
        coded.train,
        feature_names=coded.names,
        categorical_features=list(coded.levels),
        categorical_names=coded.level_names,
        random_state=0,
    )
    limes = [lime.explain_instance(row, coded.chances) for row in coded.encode(rows)]
    for top in TOPS:
        report(f"LIME top {top}", limes, top)
    np.random.seed(0)  # Anchor draws from NumPy's global generator.
    anchor = AnchorTabularExplainer(classes, coded.names, coded.train, coded.level_names)
    anchors = [anchor.explain_instance(row, lambda x: coded.chances(x).argmax(axis=1)) for row in coded.encode(rows)]
    report("Anchor's features", anchors, None)
    _report("Anchor's rule", [timed(explainer.verify_rule, one) for one in anchors])


def _report(title: str, answers: list[tuple[Any, float]]) -> None:
    verdicts, times = zip(*answers, strict=True)
    refuted = [verdict for verdict in verdicts if verdict.holds is False]
    print_row(
        title,
        len(refuted),
        sum(verdict.on_data.failures > 0 for verdict in refuted),
        sum(verdict.holds is None for verdict in verdicts),
        f"{mean([len(verdict.add) for verdict in refuted if verdict.add] or [0]):.1f}",
        milliseconds(median(times)),
    )


def _gender(churn: Churn) -> None:
    churned = customers()["Churn"][churn.train.index] == "Yes"
    boosted = trained().model.set_params(randomforestclassifier=XGBClassifier(n_jobs=1))  # It needs numbered classes.
    models = {
        "Forest 100x6": churn.model,
        "XGBoost default": boosted.fit(churn.train, churned.astype(int)),
        "Logistic": trained(LogisticRegression(max_iter=1000)).model,
    }
    print_header("Gender", "Verdict", "Rows affected", "ms", "With no affected row to go by, ms")
    for name, model in models.items():
        verdict, seconds = timed(xlogic.Explainer(model, churn.train, SCHEMA).fairness, ["gender"])
        others = churn.train.iloc[np.setdiff1d(np.arange(len(churn.train)), verdict.affected)]
        searched, longer = timed(xlogic.Explainer(model, others, SCHEMA).fairness, ["gender"])
        outcome = {True: "holds", False: "refuted", None: "undecided"}
        unaided = milliseconds(longer) if searched.holds is verdict.holds else outcome[searched.holds]
        print_row(name, outcome[verdict.holds], len(verdict.affected), milliseconds(seconds), unaided)
    print()
