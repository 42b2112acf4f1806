"""Counterfactuals under the plausible region: how many look unreal beside plain ones and the peers', and their time."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from itertools import pairwise
from statistics import median

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest

import xlogic
from benchmarks.cases import LIMIT, Case, Run, milliseconds, print_header, print_row, timed

SHARE = 0.95
JUDGE_KEEPS = 0.99  # A row looks unreal if the judge scores it below this share of held-out real rows.
JUDGE_ROWS = 40_000  # Of each kind.
PEER_ROWS, PEER_SECONDS, GENERATIONS = 10, 0.5, 20  # The peers are slow, so they get only the first rows.

Tool = Callable[[pd.DataFrame], pd.DataFrame | None]


class Judge:
    """A larger ensemble that tells real rows from redrawn ones. It shares no code and no split with the region."""

    def __init__(self, train: pd.DataFrame, seed: int) -> None:
        random, (count, width) = np.random.default_rng(seed), train.shape
        self.types = {name: pd.CategoricalDtype(sorted(set(train[name]))) for name in _texts(train)}
        shuffled = train.astype(self.types).sample(frac=1, random_state=random)

        def drawn() -> pd.DataFrame:
            return shuffled[count // 4 :].sample(JUDGE_ROWS, replace=True, random_state=random, ignore_index=True)

        turns = random.random((JUDGE_ROWS, width)).argsort(axis=1)
        is_redrawn, fakes = turns < random.integers(1, width // 2 + 1, (JUDGE_ROWS, 1)), drawn()
        for place, name in enumerate(train):
            fakes[name] = fakes[name].mask(is_redrawn[:, place], drawn()[name])
        self.model = HistGradientBoostingClassifier(max_iter=300, max_leaf_nodes=48, early_stopping=False)
        self.model.set_params(random_state=seed).fit(pd.concat([drawn(), fakes]), np.repeat([1, 0], JUDGE_ROWS))
        self.floor = np.quantile(self.model.decision_function(shuffled[: count // 4]), 1 - JUDGE_KEEPS)

    def rejects(self, rows: pd.DataFrame) -> np.ndarray:
        known = rows.assign(**{name: rows[name].where(rows[name].isin(t.categories)) for name, t in self.types.items()})
        return self.model.decision_function(known.astype(self.types)) < self.floor


def main(run: Run) -> None:
    judges: dict[str, Judge] = {}
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    costs: dict[str, list[float]] = defaultdict(list)
    print_header(
        "Case",
        "Learning, s",
        "Test rows held",
        "Unreal: plain",
        "plausible",
        "Proved",
        "ms: plain",
        "plausible",
        "Ratio",
    )
    for case in run._replace(rows=None).people(10**6):
        judge = judges[case.data_name] = judges.get(case.data_name) or Judge(case.train, run.seed)
        rows = case.test[~judge.rejects(case.test)][: run.rows or 50]
        singles = [rows.iloc[[k]] for k in range(len(rows))]
        plain = xlogic.Explainer(case.model, case.train, time_limit=LIMIT)
        learning = timed(plain.is_plausible, rows)[1]
        narrowed = xlogic.Explainer(case.model, case.train, time_limit=LIMIT, plausible=SHARE)
        found, seconds, proved = {}, {}, {}
        for name, explainer in ("plain", plain), ("plausible", narrowed):
            for _, row in case.train.groupby(case.model.predict(case.train)).head(1).iterrows():
                explainer.counterfactual(row, time_limit=1)
            results, seconds[name] = zip(*(timed(explainer.counterfactual, row) for row in singles), strict=True)
            found[name], proved[name] = [one.row for one in results], sum(one.proved for one in results)
        answers = {f"xlogic, {name}": some[:PEER_ROWS] for name, some in found.items()}
        answers |= {name: list(map(tool, singles[:PEER_ROWS])) for name, tool in _peers(case, run.seed).items()}
        for name, some in answers.items():
            flips = [(a, b) for a, b in zip(singles, some, strict=False) if _flips(case, a, b)]
            unreal = _unreal(judge, [new for _, new in flips])
            totals[name].update(rows=len(some), flips=len(flips), unreal=unreal)
            totals[name].update(
                {} if "Logistic" in case.model_name else {"tree flips": len(flips), "tree unreal": unreal}
            )
            costs[name] += [_cost(case, *pair) for pair in flips]
        unreal = {name: _unreal(judge, some) for name, some in found.items()}
        totals["all"].update(unreal, rows=len(rows), proved=proved["plausible"])
        before, after = (median(seconds[name]) for name in found)
        print_row(
            f"{case.data_name}, {case.model_name}",
            f"{learning:.1f}",
            f"{narrowed.is_plausible(case.test).mean():.1%}",
            *unreal.values(),
            f"{proved['plausible']}/{len(rows)}",
            *map(milliseconds, (before, after)),
            f"{after / before:.1f}",
        )
    every = totals.pop("all")
    print_row("All", "", "", every["plain"], every["plausible"], f"{every['proved']}/{every['rows']}", "", "", "")
    print()
    print_header("Tool", "Rows flipped", "Unreal", "Unreal, tree models only", "Median cost")
    for name, own in totals.items():
        counts = f"{own['flips']}/{own['rows']}", own["unreal"], f"{own['tree unreal']}/{own['tree flips']}"
        print_row(name, *counts, f"{median(costs[name] or [np.nan]):.2f}")


def _texts(table: pd.DataFrame) -> list[str]:
    return list(table.select_dtypes(exclude="number"))


def _flips(case: Case, row: pd.DataFrame, new: pd.DataFrame | None) -> bool:
    return new is not None and case.model.predict(new)[0] != case.model.predict(row)[0]


def _unreal(judge: Judge, rows: list[pd.DataFrame | None]) -> int:
    found = [row for row in rows if row is not None]
    return int(judge.rejects(pd.concat(found)).sum()) if found else 0


def _cost(case: Case, row: pd.DataFrame, new: pd.DataFrame) -> float:
    """A number costs its change over its range, and a category 1."""
    texts, (old, changed) = _texts(row), (row.iloc[0], new.iloc[0])
    numbers = case.train.drop(columns=texts)
    moves = (changed[numbers.columns] - old[numbers.columns]).abs() / (numbers.max() - numbers.min())
    return float(moves.sum() + (changed[texts] != old[texts]).sum())


def _peers(case: Case, seed: int) -> dict[str, Tool]:
    tools = {f"DiCE, {method}": _dice(case, method, seed) for method in ("genetic", "kdtree")}
    return tools if "Logistic" in case.model_name else tools | {"treecf, isolation forest": _treecf(case, seed)}


def _dice(case: Case, method: str, seed: int) -> Tool:
    """Both methods owe their plausibility to the data: one starts from its nearest rows, and the other returns one."""
    import random

    import dice_ml
    from raiutils.exceptions import UserConfigValidationException

    texts = dict.fromkeys(_texts(case.train), object)
    numbers = [name for name in case.train if name not in texts]
    table = case.train.astype(texts).assign(outcome=case.model.predict(case.train))
    data = dice_ml.Data(dataframe=table, continuous_features=numbers, outcome_name="outcome")
    dice = dice_ml.Dice(data, dice_ml.Model(model=case.model, backend="sklearn"), method=method)
    options = {"posthoc_sparsity_param": 0} | ({"maxiterations": GENERATIONS} if method == "genetic" else {})
    random.seed(seed)
    np.random.seed(seed)

    def counterfactual(row: pd.DataFrame) -> pd.DataFrame | None:
        quiet = StringIO()
        with suppress(UserConfigValidationException), redirect_stdout(quiet), redirect_stderr(quiet):
            (found,) = dice.generate_counterfactuals(row.astype(texts), total_CFs=1, **options).cf_examples_list
            if found.final_cfs_df is not None and len(found.final_cfs_df):
                return found.final_cfs_df[list(row)][:1].astype(dict.fromkeys(numbers, float))
        return None

    return counterfactual


def _treecf(case: Case, seed: int) -> Tool:
    """It reads the columns that the Pipeline makes. Its isolation forest keeps the same share of held-out rows."""
    import treecf

    warnings.simplefilter("ignore", treecf.TreecfWarning)
    steps, estimator = case.model
    made, (encoder, scaler) = steps.transform(case.train), (one for _, one, _ in steps.transformers_)
    forest = IsolationForest(random_state=seed).fit(made[len(made) // 4 :])
    limit = float(np.quantile(-forest.score_samples(made[: len(made) // 4]), SHARE))
    ends = np.cumsum([0, *map(len, encoder.categories_)])
    ranges = np.where(np.arange(made.shape[1]) < ends[-1], 2.0, np.ptp(made, axis=0))
    names = treecf.Explainer(estimator, normalizers=ranges).ir.feature_names
    one_hots = [treecf.OneHot(tuple(names[first:end])) for first, end in pairwise(ends)]
    plausibility = treecf.Plausibility.isolation_forest(forest, limit)
    explainer = treecf.Explainer(estimator, constraints=one_hots, normalizers=ranges, plausibility=plausibility)

    def counterfactual(row: pd.DataFrame) -> pd.DataFrame | None:
        target = treecf.Target.raw(op="<=" if case.model.predict(row)[0] else ">=", value=0.0)
        found = explainer.explain(steps.transform(row)[0], target, time_budget_s=PEER_SECONDS, seed=seed)
        if not isinstance(found, treecf.Counterfactual):
            return None
        levels = encoder.inverse_transform(found.x_cf[None, : ends[-1]].round())[0]
        numbers = scaler.inverse_transform(found.x_cf[None, ends[-1] :])[0]
        values = zip([*encoder.feature_names_in_, *scaler.feature_names_in_], [*levels, *numbers], strict=True)
        return row.assign(**dict(values))

    return counterfactual
