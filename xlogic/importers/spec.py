"""What an importer reads from an estimator, in terms of the estimator's own input columns."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from xlogic.arrays import Array, Floats
from xlogic.conditions import Constraint
from xlogic.errors import ModelError, Unsupported
from xlogic.importers.columns import STEP_ROUNDINGS, Columns
from xlogic.importers.nodes import Nodes
from xlogic.importers.registry import library_of, name_of
from xlogic.model.curves import Curve
from xlogic.model.decision import DecisionRule, FirstMaximum
from xlogic.model.ensembles import Replay, Term

# A bound on the relative error of numpy's or CatBoost's `exp`. Neither promises to be monotone in the last bits.
EXP_ERROR = 1e-13


@dataclass(frozen=True, eq=False)
class Weights:
    """Linear scores."""

    matrix: Array  # It has a row for each score, in the library's precision.
    sizes: Floats | None = None  # If the library reaches each weight by a sum, this is the sum of absolute values.
    extra_terms: int = 0  # The number of terms in such a sum, which bounds its rounding.

    def gain(self, weights: Array) -> Array:
        """The most by which each column of some weights, laid out as the matrix is, moves a score."""
        return abs(weights).max(axis=0)

    def constant_gain(self, start: Array) -> float:
        """The most that the constants add to a score."""
        return float(abs(start).max(initial=0))

    def terms(self, columns: int) -> int:
        """Any order of n additions errs by less than n half-epsilons of the total size. The rest is for the steps."""
        return columns + STEP_ROUNDINGS

    def silenced(self) -> "Weights":
        """Weights that add nothing to any score."""
        return Weights(0 * self.matrix)


@dataclass(frozen=True, eq=False)
class Members:
    """An ensemble's members, none of which has members itself. They vote by `weights`, or else `terms` are added up."""

    specs: "tuple[ModelSpec, ...]"
    terms: tuple[tuple[Term, ...], ...] = ()  # Those of each of the last scores.
    replay: Replay | None = None
    weights: Floats | None = None


class Response(NamedTuple):
    """A method of a binary model, such as `predict_proba`."""

    of: Callable[[Array, int], Array]  # It maps score 1 and a class, 0 or 1, to the method's value.
    error: float = 0.0  # The relative error of a probability that is not replayed bit for bit.
    absolute: float = 0.0  # Any further error that does not shrink with the value, as that of 1 - p in float32.


class Score(NamedTuple):
    """How a model's one raw sum becomes the number that its user cuts into bands, such as a regressor's prediction."""

    link: Callable[[Array], Array] = np.asarray  # It maps raw sums to scores, and either never falls or never rises.
    error: float = 0.0  # The relative error of a link that is not replayed bit for bit.
    method: str = "predict"  # This method of the model, or of `native`, gives the true scores.
    absolute: float = 0.0  # Any further error that does not shrink with the score.


class Limits(NamedTuple):
    """What a model asks of a row, and cells cannot say. Its form is true only of such rows, so they are its domain."""

    wholes: frozenset[str] = frozenset()
    constraints: tuple[Constraint, ...] = ()


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """An estimator as scores and a decision rule. Each score is a constant plus leaves of trees or linear terms."""

    body: Nodes | Weights | Members
    start: Array  # Each score's constant, in the precision that the library adds in.
    rule: DecisionRule
    labels: Array  # The classes, as `predict` gives them.
    width: int = 0  # The number of input columns. With 0, it and the names are taken from scikit-learn's attributes.
    names: tuple[str, ...] | None = None
    spelled: Callable[[Any], str] = str  # It gives the name by which the estimator knows a DataFrame's column.
    takes_missing: bool = False
    takes_infinite: bool = False
    ignored: frozenset[int] = frozenset()  # The columns that the estimator was told to ignore.
    absent: float = 0  # The estimator reads this where a sparse matrix has no entry.
    repeatable: bool = True  # Adding the leaves in order gives the library's scores, bit for bit.
    prepare: Callable[[Columns], Columns] = list  # These are the steps inside the estimator itself.
    responses: Mapping[str, Response] = field(default_factory=dict)  # Each is under the name of its method.
    # If a binary model's terms feed both scores, this gives a spec that feeds only score 1, to respond about a class.
    on_one_score: "Callable[[ModelSpec, int], ModelSpec] | None" = None
    native: Any = None  # For a bare booster, this has the `predict` and `predict_proba` of a wrapper.
    limits: Limits = field(default_factory=Limits)  # If there are any, `native` is the model without them.
    may_abstain: bool = False  # Outside its domain, the model gives None or a score of NaN, and does not raise.
    prepared_width: int | None = None  # The number of columns that `prepare` makes, if it is not `width`.
    score: Score | None = None  # A regressor has this in place of `labels`. Its terms all feed score 1, of two.
    points: "ModelSpec | None" = None  # A classifier's own score, as a regressor. Bands cut that, not a probability.
    steps: tuple[Any, ...] = ()  # The fitted steps that an ensemble sends rows through to this estimator.
    scores_method: str = ""  # The method, if any, that gives each class's score over the rule's divisor.
    probability_curve: Curve | None = None  # `predict_proba` as a curve of score 1, if it is no single plain link.

    @property
    def branches(self) -> "list[ModelSpec]":
        """The estimators that read columns, each with all the steps before it."""
        if not isinstance(self.body, Members):
            return [self]
        return [replace(spec, steps=(*self.steps, *spec.steps)) for spec in self.body.specs]

    digest: str = ""  # It identifies `prepare` and the links, if their own constants are in no other field.
    adapted: Callable[[Any], Any] | None = None  # It turns a DataFrame into the form in which the library takes it.


class Native(NamedTuple):
    """A bare booster, whose own `predict` gives no classes, behaving as its scikit-learn wrapper would."""

    outputs: Callable[[Any], Array]  # It gives class 1's probability, each class's, or the class itself.
    gives_classes: bool = False

    def predict(self, rows: Any) -> Array:
        outputs = self.outputs(rows)
        return outputs.astype(int) if self.gives_classes else _columns(outputs).argmax(axis=1)

    def predict_proba(self, rows: Any) -> Array:
        return _columns(self.outputs(rows))


def _columns(outputs: Array) -> Array:
    return np.stack([1 - outputs, outputs], axis=1) if outputs.ndim == 1 else outputs


def probability(of_class_one: Callable[[Array], Array], error: float = 0.0) -> Response:
    return Response(lambda scores, label: of_class_one(scores) if label else 1 - of_class_one(scores), error)


def decision(of_class_one: Callable[[Array], Array] = lambda scores: scores) -> Response:
    return Response(lambda scores, label: of_class_one(scores) if label else -of_class_one(scores))


def regressor(body: Nodes | Weights | Members, start: Any, score: Score, **fields: Any) -> ModelSpec:
    """A model that gives a number. Its terms feed score 1, and `start` is in the precision that the library adds in."""
    start = np.append(np.zeros(1, np.asarray(start).dtype), start)
    return ModelSpec(body, start, FirstMaximum(2), np.zeros(0), score=score, **fields)


def unnamed(width: int) -> list[str]:
    """The names that are given to the columns of a model that has none."""
    return [f"x{j}" for j in range(width)]


def library_name(thing: object, library: str) -> str | None:
    """The name of an object's class if that library defines it. A user's subclass may compute anything."""
    return type(thing).__name__ if library_of(thing) == library else None


@contextmanager
def reading(thing: object) -> Iterator[None]:
    """Turn an importer's failure on an object, such as an attribute that is absent, into a clear error."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        raise ModelError(
            f"this {type(thing).__name__} is damaged, or from a version of {library_of(thing)} that its importer "
            f"does not know ({cause}); fit or export it again"
        ) from error


def require_fitted(estimator: Any) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise unfitted(estimator) from None


def unfitted(estimator: Any) -> ModelError:
    return ModelError(f"this {type(estimator).__name__} is not fitted; call fit first")


def several_targets(estimator: Any) -> ModelError:
    return ModelError(
        f"this {name_of(estimator)} predicts several targets; fit one model for each, or give xlogic.Surrogate "
        "an object whose predict gives one of them"
    )


def ranker(what: str) -> ModelError:
    return Unsupported(f"{what} is a ranker, whose scores only order rows; fit a classifier or a regressor")


def step_refusal(step: Any, reason: str) -> ModelError:
    return Unsupported(
        f"the step {name_of(step)} is not supported: {reason}; if its outputs are bins, curves or formulas of "
        f"its columns, describe it with xlogic.plugins.register_step({name_of(step)!r})"
    )
