"""The nearest counterfactual, proved, beside treecf and oceanpy. A change costs its size over the column's range."""

import warnings
from collections.abc import Iterator
from functools import partial
from math import isclose

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import xlogic
from benchmarks.cases import BINARY, LIMIT, Case, Run, warmed
from benchmarks.cpsat_peer import TUNED
from benchmarks.race import Job, each_row, race, tried


def main(run: Run) -> None:
    """treecf takes only two classes. With more, xlogic runs alone, on the forests."""
    for case in run.cases(10):
        is_binary = case.data_name in BINARY
        if is_binary or isinstance(case.model, RandomForestClassifier):
            explainer = warmed(case)
            explainer.counterfactual(case.train.iloc[0], time_limit=0.1)
            ours = {"xlogic": tried(each_row(partial(_cost, explainer), case))}
            peers = {"treecf": _treecf, "oceanpy": _oceanpy} if is_binary else {}
            race(run, "counterfactual", case, ours, peers, lambda _, a, b: isclose(a, b, abs_tol=1e-5))


def _cost(explainer: xlogic.Explainer, row: pd.Series) -> float | None:
    result = explainer.counterfactual(row)
    return result.cost if result.proved else None


def _ranges(case: Case) -> np.ndarray:
    return (case.train.max() - case.train.min()).replace(0, 1).to_numpy()


def _treecf(case: Case) -> Iterator[Job]:
    import treecf

    warnings.simplefilter("ignore", treecf.TreecfWarning)
    explainer = treecf.Explainer(case.model, normalizers=_ranges(case))
    border = 0.5 if isinstance(case.model, RandomForestClassifier) else 0.0
    options = {"backend": "exact", "search": "refine", "node_budget": 2**62, "seed": 0}

    def cost(row: np.ndarray, label: int, seconds: float = LIMIT) -> float | None:
        target = treecf.Target.raw(op="<=" if label else ">=", value=border)
        result = explainer.explain(row, target, time_budget_s=seconds, **options)
        return result.distance if result.proof == "optimal" else None

    cost(case.train.to_numpy()[0], 0, 0.1)  # The first call hands the model to its Rust core.
    return (partial(cost, *labelled) for labelled in case.labelled_rows())


def _oceanpy(case: Case) -> Iterator[Job]:
    from ocean import ConstraintProgrammingExplainer
    from ocean.abc import Mapper
    from ocean.feature import Feature

    warnings.simplefilter("ignore", UserWarning)
    rates, every = 1 / _ranges(case), pd.concat([case.train, case.test])

    class Weighted(ConstraintProgrammingExplainer):
        """oceanpy has no weights: it expects a model that was trained on columns of range 1."""

        def get_intervals_cost(self, levels: np.ndarray, x: float, *, norm: int) -> list[int]:
            return super().get_intervals_cost(levels * self.rate, x * self.rate, norm=norm)

        def Lp(self, x: float, v: object, **options: object) -> object:
            self.rate = next(rate for rate, other in zip(rates, self.mapper.values(), strict=True) if other is v)
            return super().Lp(x, v, **options)

    ends = {name: (column.min() - 1, column.max() + 1) for name, column in every.items()}
    features = {name: Feature(Feature.Type.CONTINUOUS, levels=levels) for name, levels in ends.items()}
    explainer = Weighted(case.model, mapper=Mapper(features, columns=every.columns))
    for name, value in TUNED.items():
        setattr(explainer.solver.parameters, name, value)

    def cost(row: np.ndarray, label: int) -> float | None:
        explainer.explain(row, y=1 - label, norm=1, max_time=LIMIT, num_workers=1)
        return explainer.get_objective_value() if explainer.get_solving_status() == "OPTIMAL" else None

    return (partial(cost, row.astype(np.float32).astype(float), label) for row, label in case.labelled_rows())
