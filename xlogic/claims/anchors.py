"""An explanation from anchor-exp as a rule: its conditions, at the true edges of its bins, and its class."""

import re
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from xlogic.arrays import Floats
from xlogic.conditions import Compare, Condition, Member
from xlogic.errors import QueryError, suggestion
from xlogic.model.features import Feature, plain
from xlogic.queries.context import QueryContext
from xlogic.spelling import spelt

NUMBER = r"-?\d+(?:\.\d+)?"
COVERAGE_SAMPLES = 10_000  # How many training rows Anchor draws, by default, to estimate a coverage.
DEVIATIONS = 5  # An estimate is this many standard errors off less than once in a million times.
MOST_CANDIDATES = 2_000  # When this many sets of bins fit an Anchor, the rest of it will not single out one.

# For each column, the first and last bin that the Anchor covers. A category's bin is its level's code.
Bins = dict[int, tuple[int, int]]


def anchor_rule(context: QueryContext, explanation: Any, target: Any) -> tuple[tuple[Condition, ...], Any]:
    """An Anchor's conditions, and its class unless one is given."""
    if not hasattr(explanation, "exp_map"):
        raise QueryError(f"this {type(explanation).__name__} is not the explanation of one row of a table")
    columns = dict.fromkeys(explanation.features())
    printed = {column: _printed(context, text) for column, text in zip(columns, explanation.names(), strict=True)}
    ranges = {column: found for column, (_, found) in printed.items() if _ends(found) != (None, None)}
    bounds = _true_bounds(explanation, ranges) if ranges else {}
    parts: list[Condition] = []
    for column, (feature, found) in printed.items():
        term = ((feature.name, Fraction(1)),)
        if column in bounds:
            low, high = bounds[column]
            parts += [Compare(term, ">", Fraction(repr(low)))] if low > -np.inf else []
            parts += [Compare(term, "<=", Fraction(repr(high)))] if high < np.inf else []
        else:
            level = spelt(found[0] if found["level"] is None else found["level"], feature.levels or ())
            is_number = isinstance(level, str) and level not in (feature.levels or ()) and re.fullmatch(NUMBER, level)
            parts.append(Compare(term, "==", Fraction(level)) if is_number else Member(feature.name, (level,)))
    return tuple(parts), _predicted(context, explanation) if target is None else target


def feature_in(context: QueryContext, text: str) -> Feature | None:
    """The raw feature that one of an Anchor's printed conditions is about."""
    features = [feature for feature in context.layout.features if _match(feature, text)]
    return features[0] if len(features) == 1 else None


def _match(feature: Feature, text: str) -> re.Match[str] | None:
    name = re.escape(feature.name)
    bounded = rf"(?:(?P<low>{NUMBER}) < )?{name} <= (?P<high>{NUMBER})|{name} > (?P<above>{NUMBER})"
    # Anchor leaves the feature's name out before a level that holds < or >.
    bare = [re.escape(level) for level in feature.levels or () if isinstance(level, str) and set(level) & set("<>")]
    return re.fullmatch("|".join([bounded, rf"{name} = (?P<level>.*)", *bare]), text, re.S)


def _printed(context: QueryContext, text: str) -> tuple[Feature, re.Match[str]]:
    feature = feature_in(context, text)
    if feature is None or (found := _match(feature, text)) is None:
        hint = suggestion(text, context.layout.names)
        raise QueryError(f"the Anchor's condition {text!r} is not about one raw feature; {hint}")
    return feature, found


def _ends(found: re.Match[str]) -> tuple[str | None, str | None]:
    return found["low"] or found["above"], found["high"]


def _maker(explanation: Any) -> Any:
    """The AnchorTabularExplainer that made an explanation, which keeps one of its bound methods."""
    return getattr(getattr(explanation, "as_html_fn", None), "__self__", None)


def _true_bounds(explanation: Any, ranges: dict[int, re.Match[str]]) -> dict[int, tuple[float, float]]:
    """Anchor prints each bound to two decimals. The exact ones are edges of its explainer's bins."""
    remedy = "give the rule as text, with its exact bounds"
    try:
        maker = _maker(explanation)
        # LIME's discretizer keeps a column's edges only as the default argument of its binning function.
        edges = {k: np.r_[-np.inf, maker.disc.lambdas[k].__defaults__[0], np.inf] for k in ranges}
    except (AttributeError, KeyError, TypeError):
        raise QueryError(f"this Anchor prints rounded bounds, and has lost its explainer's bins; {remedy}") from None
    row = maker.disc.discretize(np.asarray(explanation.exp_map["instance"])).astype(int)
    spans = {k: _spans(edges[k], row[k], *_ends(found)) for k, found in ranges.items()}
    if all(len(some) == 1 for some in spans.values()):
        candidates = [{k: some[0] for k, some in spans.items()}]
    else:
        candidates = _fitting(explanation, maker.d_train, row, spans, {k: len(edges[k]) - 2 for k in edges})
    if len(candidates) != 1:
        raise QueryError(f"at two decimals, the Anchor's bounds do not tell which of its bins it means; {remedy}")
    return {k: (float(edges[k][candidates[0][k][0]]), float(edges[k][candidates[0][k][1] + 1])) for k in ranges}


def _spans(edges: Floats, own: int, low: str | None, high: str | None) -> list[tuple[int, int]]:
    """The runs of bins that hold the row's own bin and print as these bounds."""
    printed = [f"{edge:.2f}" if np.isfinite(edge) else None for edge in edges]
    firsts = [k for k in range(own + 1) if printed[k] == low]
    return [(first, last) for first in firsts for last in range(own, len(edges) - 1) if printed[last + 1] == high]


def _fitting(explanation: Any, train: Floats, row: Any, spans: dict[int, list[Any]], top: dict[int, int]) -> list[Bins]:
    """The bins that the Anchor can mean, when several edges print alike.

    It was built one bound at a time, and records the coverage and some covered rows after each. Bins that do not give
    those are ruled out.
    """
    record, discretize = explanation.exp_map, _maker(explanation).disc.discretize
    candidates: list[Bins] = [{}]
    for column, coverage, examples in zip(record["feature"], record["coverage"], record["examples"], strict=True):
        covered, found = discretize(np.asarray(examples["covered"])), {}
        for before in candidates:
            if column in top:
                first, last = before.get(column, (0, top[column]))
                options = [(max(first, k), last) for k in range(1, row[column] + 1)]
                options += [(first, min(last, k)) for k in range(row[column], top[column])]
            else:
                options = [(row[column], row[column])]
            for bins in (before | {column: option} for option in options):
                share = _inside(bins, train).mean()
                slack = DEVIATIONS * np.sqrt((share * (1 - share) + 1 / COVERAGE_SAMPLES) / COVERAGE_SAMPLES)
                if abs(share - coverage) <= slack and _inside(bins, covered).all():
                    found[tuple(bins.values())] = bins
        if len(candidates := list(found.values())) > MOST_CANDIDATES:
            return candidates
    return [bins for bins in candidates if all(bins[column] in some for column, some in spans.items())]


def _inside(bins: Bins, rows: Floats) -> Any:
    return np.all([(first <= rows[:, k]) & (rows[:, k] <= last) for k, (first, last) in bins.items()], axis=0)


def _predicted(context: QueryContext, explanation: Any) -> Any:
    """Anchor records what its `classifier_fn` returned, which may be a class or the place of one.

    Among the classes 1 and 2, a 1 could be either. The model's own class for the Anchor's row then settles it.
    """
    labels, predicted = context.labels, plain(explanation.exp_map["prediction"])
    meanings = {label for place, label in enumerate(labels) if predicted in (label, place)}
    if len(meanings) > 1 and (values := _row(context, explanation)) is not None:
        meanings &= {labels[context.class_of(values)]}
    if len(meanings) != 1:
        raise QueryError(f"the Anchor's prediction {predicted!r} does not name one class; give the target")
    return meanings.pop()


def _row(context: QueryContext, explanation: Any) -> Floats | None:
    """The row that the Anchor explains, as the model's features encode it. None if it lacks one of them."""
    maker, features = _maker(explanation), context.layout.features
    names = list(map(str, getattr(maker, "feature_names", ())))
    if not all(feature.name in names for feature in features):
        return None
    values = []
    for feature in features:
        value = explanation.exp_map["instance"][column := names.index(feature.name)]
        if column not in maker.ordinal_features:
            value = maker.categorical_names[column][int(value)]
        value = float(value) if feature.levels is None else spelt(plain(value), feature.levels)
        values.append(feature.encode_all(pd.Series([value]))[0])
    return np.array(values, float)
