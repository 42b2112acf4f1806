"""The data sets and models that the benchmarks run on, and how they are timed and reported."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple, TypeVar

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

import xlogic

Answer = TypeVar("Answer")
LIMIT = 10.0  # Seconds a row, for every tool.
MODELS: dict[str, Callable[[], Any]] = {
    "XGBoost 50x4": lambda: XGBClassifier(n_estimators=50, max_depth=4, n_jobs=1),
    "XGBoost default": lambda: XGBClassifier(n_jobs=1),
    "Forest 100x6": lambda: RandomForestClassifier(100, max_depth=6, random_state=0),
}


class Case(NamedTuple):
    data_name: str
    model_name: str
    model: Any
    train: pd.DataFrame
    test: pd.DataFrame


def cases(folder: Path, models: Sequence[str] = tuple(MODELS), only: Sequence[str] = ()) -> Iterator[Case]:
    """Each CSV file, whose last column is the class, split 80/20. All columns are real numbers for every tool."""
    for path in sorted(folder.glob("*.csv")):
        if not only or path.stem in only:
            table = pd.read_csv(path)
            rows, classes = table.iloc[:, :-1].astype(float), pd.factorize(table.iloc[:, -1], sort=True)[0]
            train, test, known, _ = train_test_split(rows, classes, test_size=0.2, random_state=0)
            for name in models:
                yield Case(path.stem, name, MODELS[name]().fit(train, known), train, test)


def warmed(case: Case) -> xlogic.Explainer:
    """An Explainer that has set up its problem for each class, as the peer has."""
    explainer = xlogic.Explainer(case.model, case.train, time_limit=LIMIT)
    for _, row in case.train.groupby(case.model.predict(case.train)).head(1).iterrows():
        explainer.abductive(row)
    return explainer


def timed(work: Callable[..., Answer], *arguments: Any, **options: Any) -> tuple[Answer, float]:
    began = process_time()
    return work(*arguments, **options), process_time() - began


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def milliseconds(seconds: float) -> str:
    return "-" if seconds > LIMIT else f"{1000 * seconds:,.0f}" if seconds >= 0.1 else f"{1000 * seconds:.3g}"
