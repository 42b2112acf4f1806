"""The operators after the estimator, which turn its sums into probabilities, a regressor's number or a class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from xlogic.arrays import Array
from xlogic.importers.floats import Function
from xlogic.importers.onnx.graph import TYPES, Node
from xlogic.importers.onnx.preprocessing import ARITHMETIC, OPERATORS, encoded, line_of, table_of
from xlogic.importers.onnx.tracing import (
    MOVES,
    Operators,
    Untraceable,
    along,
    constant,
    each,
    inner_axis,
    is_traced,
    only_axis,
    tensor_of,
)
from xlogic.importers.spec import ModelSpec
from xlogic.importers.thresholds import FAR, deciding_at, last_zero
from xlogic.model.decision import FirstMaximum

LINKS = Operators(MOVES)
# onnxruntime approximates exp and the logistic function. Its errors reach 2 epsilons; this allows four times as much.
EPSILONS = 8
RAW_SCORES = "export the model with options={'raw_scores': True}"


@dataclass(frozen=True)
class Link:
    """A monotone function of one of the estimator's sums."""

    place: int  # Which sum it is.
    dtype: np.dtype
    of: Function = np.asarray
    rises: bool = True
    factor: float = 0.0  # If it is not 0, the link is exactly this times the sum, followed by `squash`.
    squash: Literal["", "logistic", "softmax"] = ""  # A softmax depends on the other sums too, so `of` leaves it out.
    relative: float = 0.0  # onnxruntime's value is within `relative * abs(value) + absolute` of that which `of` gives.
    absolute: float = 0.0
    is_share: bool = False  # It is a forest's share of votes.

    @property
    def is_exact(self) -> bool:
        return not (self.relative or self.absolute)

    @property
    def ends(self) -> Array:
        with np.errstate(all="ignore"):
            return self.of(np.array([-FAR, FAR], self.dtype))

    @property
    def is_probability(self) -> bool:
        return self.is_share or bool(self.squash) or bool(((self.ends >= 0) & (self.ends <= 1)).all())

    def then(self, function: Function, dtype: np.dtype, slope: float = 1.0, factor: float = 0.0) -> "Link":
        """The link after an affine function with this slope, which is exactly a multiple if there is a `factor`."""
        if not slope or self.squash == "softmax":
            raise Untraceable("does not keep the order of one score")
        made = Link(self.place, dtype, lambda sums: function(self.of(sums)), self.rises == (slope > 0))
        if self.is_exact:
            return replace(made, factor=self.factor * factor)
        epsilon, shift = float(np.finfo(dtype).eps), abs(float(function(np.zeros(1))[0]))
        absolute = abs(slope) * self.absolute + self.relative * shift
        if self.relative:
            return replace(made, relative=self.relative + epsilon, absolute=absolute)
        return replace(made, absolute=absolute + epsilon * float(abs(made.ends).max()))

    def through(self, curve: Function) -> "Link":
        """The link after a rising curve. The caller states its error."""
        if not self.is_exact:
            raise Untraceable("follows another curve")
        return Link(self.place, self.dtype, lambda sums: curve(self.of(sums).astype(np.float64)), self.rises)

    @property
    def error(self) -> float:
        """That of a curve in this link's type."""
        return EPSILONS * float(np.finfo(self.dtype).eps)


@dataclass(frozen=True)
class Choice:
    """The class that the graph chooses, and the label that it has for each class at this point."""

    labels: Array
    decided: Callable[[ModelSpec], ModelSpec]  # It gives a spec the rule by which the class is chosen.


class One:
    """The sum of two probabilities that are each other's complement."""


def sum_at(place: int, dtype: np.dtype) -> Link:
    return Link(place, dtype, factor=1.0)


def negated(link: Link) -> Link:
    return link.then(np.negative, link.dtype, -1.0, -1.0)


def logistic(link: Link) -> Link:
    return replace(link.through(expit), factor=link.factor, squash="logistic", absolute=link.error)


def softmax(links: list[Link]) -> list[Link]:
    if _are_opposite(links, ""):
        return [logistic(link.then(lambda sums: 2 * sums, link.dtype, 2.0, 2.0)) for link in links]
    if not _are_sums(links, ""):
        raise Untraceable("is not applied to the estimator's own scores")
    return [replace(link, squash="softmax", absolute=link.error) for link in links]


def rounded(link: Link, dtype: np.dtype) -> Link:
    if dtype.itemsize >= link.dtype.itemsize:  # The values stay the same, but later operators compute in that type.
        return replace(link, dtype=dtype)
    made = link.then(lambda values: values.astype(dtype), dtype)
    return replace(made, is_share=link.is_share)


def above(link: Link, cut: float, labels: Array) -> Choice:
    """The second class where an exact link is above a cut."""
    return Choice(labels, lambda spec: deciding_at(spec, last_zero(lambda sums: link.of(sums) > cut, spec.start.dtype)))


def first_maximum(links: list[Link]) -> Choice:
    labels = np.arange(len(links))
    if _are_sums(links, "") or _are_sums(links, "softmax"):
        blur = links[0].absolute  # A smaller lead may be lost in a softmax.
        rule = FirstMaximum(len(links), margin=blur, softmax_tolerance=blur)
        return Choice(labels, lambda spec: _with_a_score_each(spec, rule))
    first, second = links[0], links[-1]
    is_pair = len(links) == 2 and first.place == second.place and second.rises and not first.rises
    if not is_pair or first.relative or second.relative:
        raise Untraceable("chooses among scores that are no longer the estimator's own", RAW_SCORES)

    def decided(spec: ModelSpec) -> ModelSpec:
        def cut_at(lead: float) -> float:
            return last_zero(lambda sums: second.of(sums) > first.of(sums) + lead, spec.start.dtype)

        cut, slack = cut_at(0.0), first.absolute + second.absolute
        doubt = max((abs(other - cut) for other in map(cut_at, (-slack, slack)) if other != cut), default=0.0)
        if np.isinf(doubt):
            raise Untraceable("chooses between two scores that differ only by rounding")
        return deciding_at(spec, cut, doubt)

    return Choice(labels, decided)


def _with_a_score_each(spec: ModelSpec, rule: FirstMaximum) -> ModelSpec:
    if len(spec.start) != rule.count:
        raise Untraceable("chooses among only some of the estimator's scores")
    return replace(spec, rule=rule)


def _are_sums(links: list[Link], squash: str) -> bool:
    return len(links) > 1 and all((one.place, one.factor, one.squash) == (k, 1, squash) for k, one in enumerate(links))


def _are_opposite(links: list[Link], squash: str) -> bool:
    is_pair = len(links) == 2 and links[0].place == links[1].place and links[0].squash == links[1].squash == squash
    return is_pair and links[0].factor == -links[1].factor != 0


def _link(item: Any) -> Link:
    if not isinstance(item, Link):
        raise Untraceable("computes with something other than the estimator's scores")
    return item


def _links(tensor: Array) -> Array:
    return each(_link, tensor)


def _relabelled(tensor: Array, relabel: Function) -> Array:
    if tensor.size != 1 or not isinstance(choice := tensor.item(), Choice):
        raise Untraceable("looks up something other than the class")
    return tensor_of([replace(choice, labels=relabel(choice.labels))], tensor.shape)


@LINKS.named("Cast")
def _cast(node: Node, tensor: Array) -> Array:
    dtype = TYPES.get(node.get("to"))
    if not is_traced(tensor) or dtype is None:
        return OPERATORS["Cast"](node, tensor)
    if isinstance(choice := tensor.flat[0], Choice):
        return _relabelled(tensor, lambda _: OPERATORS["Cast"](node, choice.labels))
    if dtype.kind != "f":
        raise Untraceable("rounds a score to a whole number")
    return each(partial(rounded, dtype=dtype), _links(tensor))


@LINKS.named("Gather", "ArrayFeatureExtractor")
def _extract(node: Node, tensor: Array, places: Array) -> Array:
    """With a choice for its index, it gives each class its label."""
    if not is_traced(places):
        return MOVES[node.operator](node, tensor, places)
    if constant(tensor).ndim != 1:
        raise Untraceable("looks up several labels for a class")
    return _relabelled(places, lambda classes: tensor[classes])


@LINKS.named("LabelEncoder")
def _label_encoder(node: Node, tensor: Array) -> Array:
    return _relabelled(tensor, partial(encoded, *table_of(node)))


@LINKS.named(*ARITHMETIC)
def _arithmetic(node: Node, left: Array, right: Array) -> Array:
    def computed(first: Any, second: Any) -> Link:
        if node.operator == "Div" and isinstance(second, One):
            return _normalised(_link(first))
        link, function, slope = line_of(node.operator, first, second)
        is_multiple = node.operator in ("Mul", "Div") and abs(slope) == 1
        return _link(link).then(function, link.dtype, slope, slope * is_multiple)

    return each(computed, left, right)


def _normalised(link: Link) -> Link:
    """The total that it is divided by carries the errors of both probabilities, and the division adds its own."""
    if link.squash != "logistic":
        raise Untraceable("normalises something other than a probability")
    return replace(link, absolute=4 * link.absolute)


@LINKS.named("Neg")
def _negation(node: Node, tensor: Array) -> Array:
    return each(negated, _links(tensor))


@LINKS.named("Abs")
def _absolute(node: Node, tensor: Array) -> Array:
    if any(link.squash != "logistic" for link in _links(tensor).flat):
        raise Untraceable("does not keep the order of a score")
    return tensor


@LINKS.named("Sigmoid")
def _sigmoid(node: Node, tensor: Array) -> Array:
    return each(logistic, _links(tensor))


@LINKS.named("Exp")
def _exponential(node: Node, tensor: Array) -> Array:
    def raised(link: Link) -> Link:
        return replace(link.through(np.exp), relative=link.error, absolute=float(np.finfo(link.dtype).tiny))

    return each(raised, _links(tensor))


def _row(tensor: Array, axis: int = 1) -> list[Link]:
    if tensor.ndim != 2 or inner_axis(tensor, axis) != 1:
        raise Untraceable("is not given a row of scores for each case")
    return _links(tensor)[0].tolist()


@LINKS.named("Softmax")
def _softmax(node: Node, tensor: Array) -> Array:
    return tensor_of(softmax(_row(tensor, node.get("axis", default=-1))))


def _total(links: list[Link]) -> One:
    if not _are_opposite(links, "logistic"):
        raise Untraceable("adds up scores other than the two probabilities of a binary model", RAW_SCORES)
    return One()


@LINKS.named("Reciprocal", "Log", "ReduceLogSumExp")
def _probabilities_by_hand(node: Node, *tensors: Array) -> Array:
    raise Untraceable("makes probabilities in a way that xlogic does not follow", RAW_SCORES)


@LINKS.named("ReduceSum")
def _reduce_sum(node: Node, tensor: Array, axes: Array | None = None) -> Array:
    return along(_total, _links(tensor), only_axis(node, axes), node.get("keepdims", default=1))


@LINKS.named("Normalizer")
def _normalizer(node: Node, tensor: Array) -> Array:
    if node.get("norm") != "L1":
        raise Untraceable("does not divide by the total")
    _total(links := _row(tensor))
    return tensor_of(rounded(_normalised(link), np.dtype(np.float32)) for link in links)


@LINKS.named("ArgMax")
def _arg_max(node: Node, tensor: Array) -> Array:
    if node.get("select_last_index"):
        raise Untraceable("takes the last of equal scores")
    return along(first_maximum, _links(tensor), node.get("axis", default=0), node.get("keepdims", default=1))
