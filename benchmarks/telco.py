"""The demo model: how much `explain` proves, how closely limits are kept, and whether counterfactuals are valid."""

import os
import resource
import signal
from statistics import median
from threading import Timer
from time import monotonic

import pandas as pd

import xlogic
from benchmarks.cases import milliseconds, print_header, print_row, timed
from xlogic.demo.telco import SCHEMA, Churn, trained

ADD_ONS = ["OnlineSecurity", "OnlineBackup", "DeviceProtection", "TechSupport", "StreamingTV", "StreamingMovies"]


def main() -> None:
    churn = trained()
    _explain(churn)
    _counterfactuals(churn)
    _limits(churn)
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB.")


def _explain(churn: Churn) -> None:
    print_header("`explain`, 100 test rows", "Fully proved", "Median ms", "Slowest s")
    for name, schema in ("No schema", None), ("The demo's schema", SCHEMA):
        print_row(name, *_explained(xlogic.Explainer(churn.model, churn.train, schema), churn.test[:100]))


def _explained(explainer: xlogic.Explainer, rows: pd.DataFrame) -> tuple[object, ...]:
    results, times = zip(*(timed(explainer.explain, row) for _, row in rows.iterrows()), strict=True)
    return sum(result.proved for result in results), milliseconds(median(times)), f"{max(times):.1f}"


def _counterfactuals(churn: Churn) -> None:
    explainer, rows = xlogic.Explainer(churn.model, churn.train, SCHEMA), churn.test[:500]
    results, times = zip(*(timed(explainer.counterfactual, row) for _, row in rows.iterrows()), strict=True)
    exists = [result.row is not None for result in results]
    found = pd.concat([result.row for result in results if result.row is not None], ignore_index=True)
    stuck = churn.model.predict(found) == churn.model.predict(rows[exists])
    broken = (found["PhoneService"] == "No") != (found["MultipleLines"] == "No phone service")
    broken |= (found[ADD_ONS] == "No internet service").ne(found["InternetService"] == "No", axis=0).any(axis=1)
    broken |= (found[["tenure", "MonthlyCharges", "TotalCharges"]] < 0).any(axis=1)
    fixed = ["gender", "SeniorCitizen"]
    broken |= (found[fixed].to_numpy() != rows[exists][fixed].to_numpy()).any(axis=1)
    print(
        f"\nCounterfactuals for {len(rows)} rows: {len(found)} found, {sum(r.proved for r in results)} proved, "
        f"{stuck.sum()} fail to flip, {broken.sum()} break a rule; median {milliseconds(median(times))} ms.\n"
    )


def _limits(churn: Churn) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    print_header("Engine", "Worst overrun of a time limit, ms", "Slowest answer to Ctrl-C, ms")
    for engine in "search", "sat", "smt":
        explainer, row = xlogic.Explainer(churn.model, churn.train, engine=engine), churn.test.iloc[0]
        overruns, delays = [0.0], []
        for seconds in 0.01, 0.1, 0.5, 1.0, 2.0:
            for query in explainer.explain, explainer.abductive, explainer.counterfactual, explainer.responsibility:
                began = monotonic()
                query(row, time_limit=seconds)
                overruns.append(monotonic() - began - seconds)
            began = monotonic()
            try:
                Timer(seconds, os.kill, (os.getpid(), signal.SIGINT)).start()
                while True:
                    explainer.explain(row)
            except KeyboardInterrupt:
                delays.append(monotonic() - began - seconds)
        print_row(engine, milliseconds(max(overruns)), milliseconds(max(delays)))
