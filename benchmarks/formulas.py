"""Reasons and counterfactuals over the sources of three ratios, before default LightGBM, within the default limit.

Each data set is run with the sources unbounded, and with a schema that keeps them from being negative. pandas computes
the ratios of each counterfactual again, and the model must then give the other class.
"""

from statistics import median

import pandas as pd
from sklearn.pipeline import make_pipeline

import xlogic
from benchmarks.cases import MODELS, Case, Run, milliseconds, preparing, print_header, print_row, timed

# In the first three, any two ratios determine the third.
RATIOS = {
    "german": [("credit_amount", "duration"), ("credit_amount", "age"), ("duration", "age")],
    "telco": [("TotalCharges", "tenure"), ("TotalCharges", "MonthlyCharges"), ("MonthlyCharges", "tenure")],
    "adult": [("capital-gain", "age"), ("hours-per-week", "age"), ("capital-gain", "hours-per-week")],
    "magic": [(1, 0), (4, 3), (5, 0)],
    "wdbc": [(3, 0), (23, 3), (20, 0)],
}
MODEL = "LightGBM default"


def main(run: Run) -> None:
    print_header("Data", "Sources", "Reasons proved", "Median", "Counterfactuals proved", "Median", "Hold in pandas")
    files = {path.stem: path for path in sorted(run.data.rglob("*.csv"))}
    for name in (name for name in RATIOS if name in files and run.wants(name, MODEL)):
        train, test, known = run.split(files[name])
        pairs = [tuple(train.columns[one] if isinstance(one, int) else one for one in pair) for pair in RATIOS[name]]
        train, test = (_with_ratios(part, pairs) for part in (train, test))
        model = make_pipeline(preparing(train), MODELS[MODEL]().set_params(random_state=run.seed)).fit(train, known)
        for is_bounded in False, True:
            _measure(Case(name, MODEL, model, train, test[: run.rows or 20]), pairs, is_bounded)


def _with_ratios(table: pd.DataFrame, pairs: list[tuple[str, ...]]) -> pd.DataFrame:
    return table.assign(**{f"ratio {k}": table[top] / table[bottom] for k, (top, bottom) in enumerate(pairs)})


def _measure(case: Case, pairs: list[tuple[str, ...]], is_bounded: bool) -> None:
    sources = {name for pair in pairs for name in pair if is_bounded and case.train[name].min() >= 0}
    attributes = {f"ratio {k}": {"formula": f"`{top}` / `{bottom}`"} for k, (top, bottom) in enumerate(pairs)}
    schema = xlogic.Schema.from_dict({"attributes": attributes | {name: {"min": 0} for name in sorted(sources)}})
    explainer = xlogic.Explainer(case.model, case.train, schema)
    reasons, nearest = (
        [timed(query, row) for row in case.rows()] for query in (explainer.abductive, explainer.counterfactual)
    )
    found = [one for one, _ in nearest if one.row is not None]
    holding = sum(case.model.predict(_with_ratios(one.row, pairs))[0] != one.prediction for one in found)
    cells = [
        cell
        for answers in (reasons, nearest)
        for cell in (
            f"{sum(one.proved for one, _ in answers)} of {len(answers)}",
            milliseconds(median(t for _, t in answers)),
        )
    ]
    print_row(case.data_name, "at least 0" if is_bounded else "unbounded", *cells, f"{holding} of {len(found)}")
