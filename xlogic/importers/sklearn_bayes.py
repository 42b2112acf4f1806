"""Naive Bayes: the first maximum of joint log-likelihoods, which are linear in counts or tables of levels."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from xlogic.arrays import Array, Floats
from xlogic.errors import ModelError
from xlogic.importers.columns import Columns
from xlogic.importers.mixes import refuse_mixes
from xlogic.importers.nodes import Nodes
from xlogic.importers.registry import register_model
from xlogic.importers.spec import ModelSpec, Response, Weights
from xlogic.importers.steps.curves import even_power
from xlogic.importers.steps.discrete import binarized
from xlogic.importers.storage import as_array
from xlogic.model.decision import FirstMaximum

RESPONSES = {"predict_proba": Response(lambda lead, label: expit(lead if label else -lead), error=1e-9)}
LARGEST_LOG_ODDS = 750.0  # No float64 probability strictly between 0 and 1 has larger log odds.


def _linear(model: Any, matrix: Floats, start: Floats, prepare: Any = lambda columns: columns) -> ModelSpec:
    if not (np.isfinite(matrix).all() and np.isfinite(start).all()):
        raise ModelError(
            f"this {type(model).__name__} has a probability of zero, which makes its own scores NaN; "
            "fit it with alpha above 0 and no zero prior, or use CategoricalNB"
        )

    def on_one_score(spec: ModelSpec, _: int) -> ModelSpec:
        lead = Weights(matrix - matrix[0], abs(matrix).sum(axis=0, keepdims=True))
        return replace(spec, body=lead, start=start - start[0])

    rule = FirstMaximum(len(start))
    return ModelSpec(
        Weights(matrix), start, rule, model.classes_, prepare=prepare, responses=RESPONSES, on_one_score=on_one_score
    )


@register_model("sklearn.MultinomialNB")
def read_multinomial(model: Any) -> ModelSpec:
    return _linear(model, model.feature_log_prob_, model.class_log_prior_)


@register_model("sklearn.ComplementNB")
def read_complement(model: Any) -> ModelSpec:
    return _linear(model, model.feature_log_prob_, np.zeros(len(model.classes_)))


@register_model("sklearn.BernoulliNB")
def read_bernoulli(model: Any) -> ModelSpec:
    def prepare(columns: Columns) -> Columns:
        refuse_mixes(columns, "BernoulliNB")
        return columns if model.binarize is None else binarized(columns, model.binarize)

    with np.errstate(all="ignore"):
        absent = np.log(1 - np.exp(model.feature_log_prob_))
        matrix, start = model.feature_log_prob_ - absent, model.class_log_prior_ + absent.sum(axis=1)
    return _linear(model, matrix, start, prepare)


@register_model("sklearn.GaussianNB")
def read_gaussian(model: Any) -> ModelSpec:
    """Each score is linear in the squared distances from its class's means, which are curves of single columns."""
    if not (model.var_ > 0).all():
        raise ModelError("this GaussianNB has a variance of zero, which makes its own scores NaN; see var_smoothing")

    def prepare(columns: Columns) -> Columns:
        refuse_mixes(columns, "GaussianNB")
        given = as_array(columns)
        return [even_power(c, 2, mean) for means in model.theta_ for c, mean in zip(given, means, strict=True)]

    with np.errstate(divide="ignore"):
        start = np.log(model.class_prior_) - np.log(2 * np.pi * model.var_).sum(axis=1) / 2
    return _linear(model, block_diag(*(-0.5 / model.var_)), start.astype(np.float64), prepare)


@register_model("sklearn.CategoricalNB")
def read_categorical(model: Any) -> ModelSpec:
    """A tree for each column and then one for the prior, which is the order in which the library adds."""
    tables = [*(table.T for table in model.feature_log_prob_), model.class_log_prior_[None]]

    def prepare(columns: Columns) -> Columns:
        sizes = map(len, tables)
        return [c.looked_up(range(n), partial(_code, n)) for c, n in zip(columns, sizes, strict=False)]

    def on_one_score(spec: ModelSpec, label: int) -> ModelSpec:
        # Where both classes are impossible the probability is NaN, which reaches no threshold.
        finite = _without_zeros(tables, 1 - label, LARGEST_LOG_ODDS)
        return replace(spec, body=_lookups([table[:, 1:] - table[:, :1] for table in finite], 1))

    classes = len(model.classes_)
    return ModelSpec(
        _lookups(_without_zeros(tables, 0, 1.0), 0),
        np.zeros(classes),
        FirstMaximum(classes),
        model.classes_,
        prepare=prepare,
        responses=RESPONSES,
        on_one_score=on_one_score,
    )


def _code(count: int, values: Array) -> Floats:
    codes = np.trunc(values.astype(np.float64))
    return np.where((codes >= 0) & (codes < count), codes, np.inf)


def _without_zeros(tables: list[Floats], fallback: int, lead: float) -> list[Floats]:
    """Finite stand-ins for log 0 that change no decision.

    The scores of possible classes keep their bits, and lie within `spread` of zero. One stand-in puts a class
    `lead` below any of them. Where no class is possible the library gives `fallback`, so one stand-in of any
    other class outweighs all of that one's together.
    """
    spread = sum(abs(table[~np.isinf(table)]).max(initial=0) for table in tables)
    mild = 2 * spread + lead
    severe = mild * (1 + sum(np.isinf(table[:, fallback]).any() for table in tables))
    stand_ins = np.where(np.arange(tables[0].shape[1]) == fallback, -mild, -severe)
    return [np.where(np.isinf(table), stand_ins, table) for table in tables]


def _lookups(tables: list[Floats], first_score: int) -> Nodes:
    """For each column, a chain of tests. Node 2k parts the leaf of level k from all later levels."""
    sizes = [2 * len(table) - 1 for table in tables]
    places = np.concatenate([np.arange(size) for size in sizes])
    is_test = (places % 2 == 0) & (places < np.repeat(sizes, sizes) - 1)
    return Nodes.of(
        sizes,
        np.where(is_test, places + 1, -1),
        places + 2,
        np.repeat(np.arange(len(tables)), sizes),
        places / 2 + 0.5,
        np.zeros(len(places), bool),
        np.concatenate([np.repeat(table, 2, axis=0)[:-1] for table in tables]),
        [first_score] * len(tables),
    )
