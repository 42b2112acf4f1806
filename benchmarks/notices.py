"""Principal reasons beside SHAP's top four, and notices: how long they take, and whether their advice works."""

from collections.abc import Sequence
from statistics import mean, median
from typing import Any

import numpy as np
import pandas as pd
import shap

import xlogic
from benchmarks.cases import Case, Run, milliseconds, print_header, print_row, timed

NUDGE = 1.02
# What is declined, and what a sender would at least protect or hold. All else is left free, which is the harder case.
DECLINED = {"telco": 1, "adult": 0, "german": 0, "compas": 1}
PROTECTED = {
    "telco": ["gender", "SeniorCitizen"],
    "adult": ["age", "sex", "race", "native-country", "marital-status", "relationship"],
    "german": ["age", "age_cat", "personal_status", "foreign_worker"],
    "compas": ["age", "sex", "race"],
}
IMMUTABLE = {"adult": ["fnlwgt"]}


def schema_of(name: str) -> dict[str, Any]:
    attributes = {column: {"protected": True} for column in PROTECTED[name]}
    attributes |= {column: {"immutable": True} for column in IMMUTABLE.get(name, ())}
    return {"declined": DECLINED[name], "attributes": attributes}


def declined_rows(case: Case, count: int) -> pd.DataFrame:
    return case.test[case.model.predict(case.test) == DECLINED[case.data_name]][:count]


def main(run: Run) -> None:
    reasons = "Precision", "SHAP's", "Changed", "SHAP's"
    print_header("Data", "Model", *reasons, "Median ms", "Slowest ms", "With advice", "Pieces that flip", "Proved")
    for case in run._replace(rows=None).people(10_000):
        rows = declined_rows(case, run.rows or 20)
        explainer = xlogic.Explainer(case.model, case.train, schema_of(case.data_name))
        print_row(case.data_name, case.model_name, *_reasons(case, explainer, rows), *_notices(case, explainer, rows))


def _reasons(case: Case, explainer: xlogic.Explainer, rows: pd.DataFrame) -> tuple[str, ...]:
    """Both precisions are counted here, with `predict`."""
    nudged, owners = _nudged(case, rows)
    both = pd.concat([rows, nudged])
    ours = [set(explainer.principal_reasons(both.iloc[[k]]).features) for k in range(len(both))]
    others = case.train[case.model.predict(case.train) != DECLINED[case.data_name]]
    precisions, changes = [], []
    for sets in ours, _top_four(case, both):
        precisions.append(mean(_precision(case, others, rows.iloc[k], sets[k]) for k in range(len(rows))))
        changes.append(sum(sets[owner] != after for owner, after in zip(owners, sets[len(rows) :], strict=True)))
    return *(f"{one:.3f}" for one in precisions), *(f"{count}/{len(nudged)}" for count in changes)


def _nudged(case: Case, rows: pd.DataFrame) -> tuple[pd.DataFrame, Sequence[int]]:
    """Each row with each of its numbers in turn 2% larger, if that is another value and the row is still declined."""
    copies = []
    for name in rows.select_dtypes("number"):
        values = rows[name] * NUDGE
        values = values.round().astype(rows[name].dtype) if rows[name].dtype.kind == "i" else values
        copies.append(rows.assign(**{name: values}).reset_index(drop=True)[(values != rows[name]).to_numpy()])
    nudged = pd.concat(copies)
    nudged = nudged[case.model.predict(nudged) == DECLINED[case.data_name]]
    return nudged, nudged.index.tolist()


def _precision(case: Case, others: pd.DataFrame, row: pd.Series, features: set[str]) -> float:
    mixes = others.assign(**{name: row[name] for name in features})
    return float((case.model.predict(mixes) == DECLINED[case.data_name]).mean())


def _top_four(case: Case, rows: pd.DataFrame) -> list[set[str]]:
    """The four raw columns whose SHAP values, added up over their dummies, push hardest towards being declined."""
    steps, estimator = case.model[0], case.model[-1]
    if hasattr(estimator, "coef_"):
        known = steps.transform(case.train)
        explainer = shap.LinearExplainer(estimator, (known.mean(axis=0), np.cov(known.T)))
    else:
        explainer = shap.TreeExplainer(estimator)
    (_, encoder, texts), *_ = steps.transformers_
    sources = [name for name, levels in zip(texts, encoder.categories_, strict=True) for _ in levels]
    sources += [name for name in rows if name not in texts]
    values = pd.DataFrame(explainer.shap_values(steps.transform(rows)).T).groupby(np.array(sources)).sum()
    towards = values if DECLINED[case.data_name] == 1 else -values
    return [set(towards[k].nlargest(4).index) for k in towards]


def _notices(case: Case, explainer: xlogic.Explainer, rows: pd.DataFrame) -> tuple[object, ...]:
    def letter(row: pd.Series) -> xlogic.Result:
        notice = explainer.notice(row, immutable=())
        assert notice.text and notice.html
        return notice

    letter(declined_rows(case, len(case.test)).iloc[-1])  # The first notice learns the region and the trends.
    notices, times = zip(*(timed(letter, rows.iloc[k]) for k in range(len(rows))), strict=True)
    flips = [case.model.predict(one.row)[0] != notice.prediction for notice in notices for one in notice.advice]
    advised, proved = sum(bool(notice.advice) for notice in notices), sum(notice.proved for notice in notices)
    speed = milliseconds(median(times)), milliseconds(max(times))
    return *speed, f"{advised}/{len(rows)}", f"{sum(flips)}/{len(flips)}", f"{proved}/{len(rows)}"
