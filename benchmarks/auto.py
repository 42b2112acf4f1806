"""The engine `auto` beside each of the others, on questions that suit the search and on questions that defeat it."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean
from timeit import repeat
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xlogic
from benchmarks.cases import Run, milliseconds, print_header, print_row, timed

ENGINES = "auto", "search", "sat", "smt"
LIMIT = 2.0  # Seconds a question. Most questions take SMT that long.
HARD = 0.1  # A question that takes longer is also timed on two cores.
QUESTIONS: dict[str, Callable[[xlogic.Explainer, pd.Series], Any]] = {
    "reason": lambda explainer, row: explainer.abductive(row),
    "smallest reason": lambda explainer, row: explainer.abductive(row, smallest=True),
    "counterfactual": lambda explainer, row: explainer.counterfactual(row),
    "responsibility": lambda explainer, row: explainer.responsibility(row),
    "fairness": lambda explainer, row: explainer.fairness([row.index[0]]),
    "monotonicity": lambda explainer, row: explainer.monotonicity(row.index[4], "down"),
    "range": lambda explainer, row: explainer.score_range(),
}


class Setting(NamedTuple):
    name: str
    model: Any
    data: pd.DataFrame  # Its first row is the one that is explained.
    schema: dict[str, Any] | None = None


def main(run: Run) -> None:
    """`--matching` takes words of the settings' names. With `--patience 0`, SMT is left out."""
    engines, ratios, gains = ENGINES if run.patience else ENGINES[:-1], [], []
    print_header("Setting", "Question", *(f"{engine}, ms" for engine in engines), "auto over the best other")
    for name, model, data, schema in (one for one in _settings(run) if run.wants(one.name, "")):
        explainers = [xlogic.Explainer(model, data, schema, engine=engine, time_limit=LIMIT) for engine in engines]
        for question, ask in QUESTIONS.items():
            if question != "range" or hasattr(model, "predict_proba"):
                own, *others = seconds = [_seconds(ask, explainer, data.iloc[0]) for explainer in explainers]
                ratios += [own / min(others)] if min(others) < np.inf else []
                ratio = f"{own / min(others):.1f}" if min(others) < np.inf else "-"
                print_row(name, question, *map(milliseconds, seconds), ratio)
                gains += [_gain_of_second_core(ask, explainers[0], data.iloc[0])] if HARD < own < np.inf else []
    print(f"\nauto over the best other engine: {geometric_mean(ratios):.2f}x, at most {max(ratios):.1f}x")
    if gains:
        print(f"A second core, on {len(gains)} hard questions: {geometric_mean(gains):.2f}x, at most {max(gains):.2f}x")


def _gain_of_second_core(ask: Callable[..., Any], explainer: xlogic.Explainer, row: pd.Series) -> float:
    """In time on the clock, at the best of three tries."""

    def seconds(threads: str) -> float:
        with patch.dict(os.environ, OMP_NUM_THREADS=threads):
            return min(repeat(partial(ask, explainer, row), number=1, repeat=3))

    return seconds("1") / seconds("2")


def _seconds(ask: Callable[..., Any], explainer: xlogic.Explainer, row: pd.Series) -> float:
    """The time of a proved answer. A first try, about another row, loads code and builds the problems."""
    explainer.time_limit = LIMIT / 10
    ask(explainer, explainer.data.iloc[1])
    explainer.time_limit = LIMIT
    result, seconds = timed(ask, explainer, row)
    return seconds if result.proved else np.inf


def _settings(run: Run) -> Iterator[Setting]:
    train, _, classes = run.split(next(run.data.rglob("telco.csv")), coded=True)
    falling = tuple(-int(name == "tenure") for name in train)
    trees = [(str(k), DecisionTreeClassifier(max_depth=8, max_features=0.3, random_state=k)) for k in range(7)]
    models = {
        "monotone booster": XGBClassifier(monotone_constraints=falling, n_jobs=1),
        "deep forest": RandomForestClassifier(10, random_state=run.seed),
        "hard vote": VotingClassifier(trees),
    }
    for name, model in models.items():
        if run.wants(name, ""):
            yield Setting(name, model.fit(train, classes), train)
    for options, rules in (40, 140), (80, 300), (150, 450), (150, 600):
        yield _configured(np.random.default_rng(run.seed), options, rules)


def _configured(random: np.random.Generator, options: int, rules: int) -> Setting:
    """A booster on yes-or-no options, which rules of three options each tie together. Two rows obey the rules."""
    table = pd.DataFrame(random.integers(2, size=(2000, options))).add_prefix("f")
    model = XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1).fit(table, table.iloc[:, :15].sum(axis=1) > 7)
    rows, constraints = table[:2].to_numpy(), list[str]()
    while len(constraints) < rules:
        columns, values = random.choice(options, 3, replace=False), random.integers(2, size=3)
        if (rows[:, columns] == values).any(axis=1).all():
            constraints.append(" or ".join(f"f{k} == {value}" for k, value in zip(columns, values, strict=True)))
    schema = {"entities": {"Order": {"attributes": list(table)}}, "constraints": constraints}
    return Setting(f"{options} options, {rules} rules", model, table[:22], schema)
