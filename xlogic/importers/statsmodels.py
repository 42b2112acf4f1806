"""The fitted results of statsmodels' Logit, Probit, GLM and least squares, from a table or from a formula."""

from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Array
from xlogic.errors import ModelError, Unsupported
from xlogic.importers.columns import Columns
from xlogic.importers.constructors import linear
from xlogic.importers.formulas import Formula
from xlogic.importers.registry import register_model
from xlogic.importers.spec import ModelSpec, Native, Score, library_name, probability

BINARY, LEAST_SQUARES = ("Logit", "Probit"), ("GLS", "OLS", "WLS")
RISING_LINKS = ("Cauchy", "CLogLog", "Identity", "Log", "Logit", "LogLog", "Probit")  # Their inverses never fall.
LINK_ERROR = 1e-14  # A link's inverse is not quite monotone in its last bits.
RESULTS = ("Binary", "GLM", "L1Binary", "Regression", "Regularized")


@register_model(*(f"statsmodels.{name}" for name in (*BINARY, *LEAST_SQUARES, "GLM")))
def _unfitted(model: Any) -> ModelSpec:
    raise ModelError(f"this {type(model).__name__} holds no coefficients; pass the results that its fit() returns")


@register_model(*(f"statsmodels.{kind}ResultsWrapper" for kind in RESULTS))
def _results(results: Any) -> ModelSpec:
    model, weights = results.model, np.asarray(results._results.params, np.float64)
    link, is_binary = _inverse_link(model)
    if any(getattr(model, name, None) is not None for name in ("offset", "exposure")):
        raise Unsupported(f"{type(model).__name__} with an offset or an exposure, which no row holds, is not supported")
    inputs = Formula(model) if hasattr(model, "formula") else _Table(model, len(weights))
    intercept = weights[inputs.constant].sum()

    def outputs(rows: pd.DataFrame) -> Array:
        made = np.asarray(results.predict(inputs.completed(rows)), np.float64)
        if len(made) != len(rows) or np.isnan(made).any():
            raise ValueError("its prediction is not a number")
        return made

    spec = linear(
        np.delete(weights, inputs.constant),
        intercept,
        [0, 1] if is_binary else None,
        prepare=inputs.prepare,
        positive=(lambda scores: link(scores) > 0.5) if is_binary else None,
        score=Score(link, LINK_ERROR * (link is not np.asarray)),
    )
    spec = replace(spec, names=inputs.names, width=inputs.width)
    if not is_binary:
        return replace(spec, native=SimpleNamespace(predict=outputs))
    # A score within rounding of 0 can give a probability of exactly a half.
    rule = replace(spec.rule, margin=spec.rule.margin + LINK_ERROR)
    return replace(spec, rule=rule, native=Native(outputs), responses={"predict_proba": probability(link, LINK_ERROR)})


def _inverse_link(model: Any) -> tuple[Callable[[Array], Array], bool]:
    """The function from the linear score to the prediction, and whether that is the probability of class 1."""
    name = library_name(model, "statsmodels")
    if name in BINARY:
        return model.cdf, True
    if name in LEAST_SQUARES:
        return np.asarray, False
    if name != "GLM":
        raise Unsupported(f"the results of {type(model).__name__} are not supported")
    family = model.family
    if library_name(family.link, "statsmodels") not in RISING_LINKS:
        raise Unsupported(f"GLM with the link {type(family.link).__name__} is not supported")
    return family.link.inverse, library_name(family, "statsmodels") == "Binomial"


class _Table:
    """The columns of a model that was fitted without a formula. A column of ones is the intercept, and no feature."""

    def __init__(self, model: Any, count: int) -> None:
        place, labels = model.data.const_idx, model.exog_names  # remove_data() takes the table, and may take the names.
        is_ones = place is not None and (model.exog is None or (model.exog[:, place] == 1).all())
        self.constant = [place] if is_ones else []
        self.width = count - len(self.constant)
        is_unnamed = labels is None or type(model.data).__name__ == "ModelData"  # The second was given an array.
        self.names = None if is_unnamed else tuple(str(one) for j, one in enumerate(labels) if j not in self.constant)

    def prepare(self, columns: Columns) -> Columns:
        return columns

    def completed(self, rows: pd.DataFrame) -> Array:
        return np.insert(rows.to_numpy(np.float64), self.constant, 1.0, axis=1)
