"""Check xlogic certificates: `python checker.py CERTIFICATE...`. This file needs only the standard library.

A certificate holds a model and claims about it. For each claim the checker works out by itself what has to be
shown. That a row exists is shown by the row. That none exists is shown by a tree of splits that ends, in every
branch, in a bound: with the certificate's *messages* added to the leaves and taken off the features, which
changes no row's total, even the best leaves fall short. Where values matter within cells, a bound also adds linear
inequalities with Farkas multipliers. For a ReLU network, it gives each hidden unit a multiplier. There is no search,
and bounds are exact.
Anything is true of no rows, so each claim also shows a row that it is about.

Cuts divide each feature into cells, the last of which is missing. A set of cells is a bit mask, and a *box* has
one for each variable. docs/certificates.md describes the format.

To audit it, read `World`, which is a model over a domain and judges single rows. Then `Question.refute`, through which
every proof goes. Each function of `CLAIMS` turns one kind of claim into such questions, and into words. `Curve`,
`Network` and `Units`, `Definition` and `Room`, and `Records` matter only for averages of models, networks, formulas
and related records. The `limit` functions can only refuse a file.
"""

# ruff: noqa: RUF012  # No default of a NamedTuple is ever changed.

import json
import math
import re
import struct
import sys
from argparse import ArgumentParser
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from copy import copy
from fractions import Fraction
from functools import cached_property, lru_cache, partial, reduce
from hashlib import sha256
from itertools import accumulate, chain, combinations, groupby, pairwise, product
from operator import add, mul, or_, sub
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, TypeVar

VERSION = 2
ONE = 2**80  # Weights are whole multiples of 1 / ONE, rounded against the claim.
OFF, ON = 0b01, 0b10  # The cells of an indicator, which says whether a group changes or a comparison holds.
TRUSTED = "Trusted: that the model in the certificate is the one in use, which `xlogic check --model` checks."
OTHER_TRUSTED = "Trusted: that its other model is the one compared with, which `xlogic check --other` checks."
MODELS = "models"  # The folder, beside an audit's certificates, in which they share their model.
NUMBER_TYPES, LEVEL_TYPES = ("float64", "int64"), ("bool", "object", "str", "category")  # They go without saying.
NO_HELP = {"price": 0, "shift": 0, "trees": (), "variables": (), "firsts": (), "messages": ()}  # A bound's defaults.
NORMS = {  # For each cost that is made of a term for each feature: the power of the terms, and its words.
    "l1": (1, "changes cost"),
    "l2": (2, "the cost is the root of the sum of the squares of"),
    "linf": (1, "the cost is the greatest of"),
    "table": (1, "each value costs what a table in the file says, on trust. By itself, one is within that bound if"),
}
LINKS: dict[str, Callable[[float], float]] = {
    "line": float,
    "logistic": lambda raw: 1 / (1 + math.exp(min(-raw, 700))),
    "exp": lambda raw: math.exp(min(raw, 700)),
}
ARITHMETIC = "start", "bits", "repeatable", "divisor", "blur", "intervals", "pairwise", "members", "network"
SECONDS = 600.0  # The default time limit stops a hostile file, and leaves room for a long honest proof.
LIMITS = {  # They bound the memory that a file can demand. docs/limits.md says how each is counted.
    "bytes": 500_000_000,
    "lists and objects": 20_000_000,
    "cells of one feature": 1_000_000,
    "conditions": 100_000_000,
    "conditions on two rows": 20_000_000,
    "leaves times steps": 10_000_000_000,
    "leaves times nested splits": 300_000_000,
    "characters to print": 200_000_000,
}

Json = Any
Item = TypeVar("Item")
Box = dict[int, int]
Messages = dict[int, list[tuple[int, int]]]  # For some variables, each segment's cells and its amount.
Point = list[float | None]
ScoreComparison = tuple[int, int]  # One score beats another, or ties with it and belongs to an earlier class.
Factors = dict[int, float]  # A weighted sum of scores.
Steps = dict[int, tuple[int, int]]  # For some of a disjunct's curves, the first and the end of the steps in question.
Range = tuple[float, float]  # The least and the greatest value.
Lines = dict[int, list[tuple[Fraction, Fraction]]]  # For some variables, an offset and a slope in each cell.
Corners = list[list[tuple[int, int]]]  # For each curve and each step that it can be on: least argument, most height.
FINE_STEPS = 64  # A Farkas step bounds a curve by a staircase of so many steps.
FAR = 1e100  # It stands for an infinite score, at which every curve is level.


class Invalid(Exception):
    """The certificate does not prove what it claims."""


class Unreadable(Exception):
    """The file is not a certificate that this checker knows, or is too large."""


class Undecided(Exception):
    """The certificate may be valid or not."""


class OutOfTime(Undecided):
    """Checking reached its time limit."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Invalid(complaint)


def limit(count: int, what: str) -> None:
    if count > LIMITS[what]:
        raise Unreadable(f"it is too large: the limit is {LIMITS[what]:,} {what}")


def exact(value: float) -> Fraction:
    """Fraction itself would take text too, and work out "1e999999999"."""
    return Fraction(*value.as_integer_ratio())


@lru_cache(2**16)  # Each step weighs the same leaves again. This holds those of a large ensemble.
def up(value: float | Fraction) -> int:
    top, bottom = value.as_integer_ratio()
    return -(-top * ONE // bottom)


def float32(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])


def span(first: int, end: int, size: int) -> int:
    require(0 <= first <= end <= size, "a range of cells is out of order")
    return (1 << end) - (1 << first)


def runs(mask: int) -> Iterator[tuple[int, int]]:
    while mask:
        lowest = mask & -mask
        after = (mask + lowest) & ~mask
        yield lowest.bit_length() - 1, after.bit_length() - 1
        mask &= mask + lowest


def index(number: Json, count: int) -> int:
    require(type(number) is int and 0 <= number < count, f"{number!r} is not an index below {count}")
    return int(number)


def cells_beyond(heights: dict[int, Any], strict: bool) -> Callable[[Any], int]:
    """A function that gives the cells whose height is at least some least one or, if strict, above it."""
    order, place = sorted(heights, key=heights.__getitem__), bisect_right if strict else bisect_left
    masks = [*accumulate((1 << cell for cell in reversed(order)), initial=0)][::-1]
    return lambda least: masks[place(order, least, key=heights.__getitem__)]


def nearest_in(value: Fraction, low: float, high: float) -> Fraction:
    return Fraction(high) if value > high or low > high else Fraction(low) if value < low else value


def multiplier(number: Json) -> int:
    require(type(number) is int and number >= 0, "a multiplier is not a whole number of at least 0")
    return int(number)


def ratio(pair: Json) -> Fraction:
    require(all(type(number) is int for number in pair), "a ratio is not of whole numbers")
    top, bottom = pair
    return Fraction(top, bottom)


def quantum_of(values: Sequence[float]) -> Fraction:
    return Fraction(1, max((value.as_integer_ratio()[1] for value in values), default=1))


class Lattice(NamedTuple):
    """The values that a variable takes: floats of so many bits, or with 0 bits any real numbers.

    Given a unit, only `anchor + unit * k` for whole k. That is worked out in floats, and rounded to 10 decimals.
    """

    bits: int
    unit: float = 0.0
    anchor: float = 0.0

    def at_least(self, value: float) -> float:
        """The least value that is not below this one. Where floats are too coarse to tell, one that is no greater."""
        if self.unit == 1 and not self.anchor:
            value = float(math.ceil(value))
        elif self.unit and abs(value) < 1e15:
            k = math.ceil((value - self.anchor) / self.unit)
            near = [self._point(k + offset) for offset in range(-2, 2)]
            value = min(point for point in near if point >= value) if near[0] < value <= near[-1] else value
        if self.bits != 32 or abs(value) > 3.4e38 or float32(value) >= value:
            return float32(value) if self.bits == 32 and abs(value) <= 3.4e38 else value
        bits = struct.unpack("i", struct.pack("f", value))[0]
        return float(struct.unpack("f", struct.pack("i", bits + (1 if value > 0 else -1)))[0])

    def _point(self, k: int) -> float:
        value = self.anchor + self.unit * k
        value = round(value * 1e10) / 1e10 if k and value % 1 else value
        return float32(value) if self.bits == 32 else value

    def within(self, low: float, high: float) -> Range:
        return 0.0 + self.at_least(low), 0.0 - self._replace(anchor=-self.anchor).at_least(-high)

    def halves(self, low: float, middle: float, high: float) -> tuple[Range, Range]:
        """The values up to the middle, and those above it."""
        if not self.bits:
            return (low, middle), (middle, high)
        return self.within(low, middle), self.within(math.nextafter(middle, math.inf), high)


class Inequality(NamedTuple):
    """The constant plus each variable's value times its factor is at least 0, or above 0, in the box `guard`."""

    factors: Mapping[int, Fraction | int]  # A missing value counts as 0.
    constant: Fraction | int
    strict: bool = False
    guard: Box = {}

    def holds(self, values: Sequence[Any]) -> bool:
        total = self.constant + sum(factor * exact(values[v] or 0) for v, factor in self.factors.items())
        return bool(total > 0 if self.strict else total >= 0)


NEVER = Inequality({}, Fraction(0), guard={0: 0})  # It holds a place in a list, and applies in no branch.


class Price(NamedTuple):
    """What a value costs in one cell: a fee, and a rate on a power, 1 or 2, of its distance from the origin."""

    fee: Fraction
    rate: Fraction = Fraction(0)
    origin: Fraction = Fraction(0)
    power: int = 1

    def at(self, value: float | Fraction) -> Fraction:
        return self.fee + self.rate * abs(Fraction(value) - self.origin) ** self.power if self.rate else self.fee

    def least(self, low: float, high: float) -> Fraction:
        return self.at(nearest_in(self.origin, low, high)) if self.rate else self.fee

    def peaks(self, slope: Fraction | int, weight: int, low: float, high: float) -> set[Fraction]:
        """The values among which `slope * value - weight * cost` is greatest. It is concave, so they are few."""
        is_curved = self.power == 2 and weight * self.rate
        peak = self.origin + slope / (2 * weight * self.rate) if is_curved else self.origin
        return {Fraction(low), Fraction(high), nearest_in(peak, low, high)}


FREE, ALWAYS = Price(Fraction(0)), Inequality({}, 0)


class Outline(NamedTuple):
    """What can be told of a model without building it."""

    cuts: list[set[float]]
    splits: Counter[int]  # By feature.
    trees: int
    leaves: int
    conditions: int
    classes: list[Json]
    features: list[Json]
    is_linear: bool

    @classmethod
    def of(cls, model: Json) -> "Outline":
        cuts = [set(terms["cuts"]) for terms in model["linear"]] or [set() for _ in model["features"]]
        splits, leaves, conditions = Counter[int](), 0, 0
        for nodes in (tree["nodes"] for tree in model["trees"]):
            pending, seen = [(0, 0)], set()
            while pending:
                place, depth = pending.pop()
                require(index(place, len(nodes)) not in seen, "a tree has a loop")
                seen.add(place)
                if len(nodes[place]) == 1:
                    leaves, conditions = leaves + 1, conditions + min(depth, len(cuts))
                    continue
                f, _, thresholds, _, left, right = nodes[place]
                cuts[index(f, len(cuts))].update(thresholds)
                splits[f] += 1
                pending += [(left, depth + 1), (right, depth + 1)]
        counts = len(model["trees"]), leaves, conditions
        return cls(cuts, splits, *counts, model["classes"], model["features"], bool(model["linear"]))


class Leaf(NamedTuple):
    """A box of one tree, or of one constraint. Only the leaves of the model's trees have values."""

    box: Box
    values: tuple[dict[int, float], ...]  # What it adds to each score: for the row and, in a pair, for its twin.
    plausibility: tuple[float, float] = (0.0, 0.0)  # What it adds to the plausible region's sum, for each of the two.


class Shown(NamedTuple):
    """A row that a claim rests on, and the classes that it may have if the claim is true."""

    row: Point
    labels: Container[int]


class Curve:
    """A term of an ensemble: links that are applied in turn to a member's score, each monotone to within an error."""

    def __init__(self, term: Json, scores: int) -> None:
        self.total, self.score, self.links = term["total"], index(term["score"], scores), term["links"]
        self.knots, self.direction = term["knots"], 1
        self.line: tuple[float, float, float] | None = (1.0, 0.0, 0.0)  # If it is straight: slope, intercept, error.
        for kind, first, second, error in self.links:
            require(kind in ("line", "logistic", "logit", "polyline") and error >= 0, "a curve has an odd link")
            if kind == "polyline":
                rises = all(a < b for a, b in pairwise(first)) and second == sorted(second)
                require(rises and len(first) == len(second) > 0, "a polyline does not rise")
            elif kind == "logit":
                require(0 < first < second < 1, "a logit is not clipped to between 0 and 1")
            elif first < 0:
                self.direction = -self.direction
            if kind == "line" and self.line:
                self.line = first * self.line[0], first * self.line[1] + second, abs(first) * self.line[2] + error
            else:
                self.line = None
        require(self.knots == sorted(self.knots), "a curve's knots are out of order")
        self.staircase = lru_cache(2)(self._staircase)

    def bounds(self, low: float, high: float) -> tuple[float, float]:
        """The least and the most that the library can make of scores between these."""
        for kind, first, second, error in self.links:
            low, high = sorted(self._link(kind, first, second, x) for x in (low, high))
            low, high = low - error, high + error
        return low - 1e-15 * abs(low), high + 1e-15 * abs(high)  # This covers the float arithmetic here.

    @staticmethod
    def _link(kind: str, first: Json, second: Json, x: float) -> float:
        if kind == "logit":
            return math.log((clipped := min(max(x, first), second)) / (1 - clipped))
        if kind != "polyline":
            return float(first * x + second if kind == "line" else 1 / (1 + math.exp(min(-(first * x + second), 700))))
        if not 0 < (k := bisect_left(first, x)) < len(first):
            return float(second[min(k, len(first) - 1)])
        return float(second[k] - (second[k] - second[k - 1]) * ((first[k] - x) / (first[k] - first[k - 1])))

    def most(self, sign: int, argument: float) -> int:
        """The most that `sign * curve` is up to an argument, which is the score with the sign that makes it rise."""
        score = sign * self.direction * max(-FAR, min(argument, FAR))
        return up(max(sign * end for end in self.bounds(score, score)))

    def _staircase(self, sign: int) -> tuple[list[int], list[int]]:
        """The argument at which each step ends, but for the last, and the most that the curve is on each."""
        knots = sorted(sign * self.direction * knot for knot in self.knots)
        return [-up(-knot) for knot in knots], [self.most(sign, knot) for knot in (*knots, FAR)]


class Unit(NamedTuple):
    """A hidden unit, or a difference of two scores. Each number is less than 2 / ONE too high."""

    bias: int
    first: int  # The first of the earlier units that it reads.
    weights: list[int]  # There are none in the first layer, which reads the linear terms.


class Network:
    """A ReLU network's hidden units, layer by layer, and the `output` weights from its last layer to the scores."""

    def __init__(self, model: Json) -> None:
        given = model["network"]
        self.units = [Unit(up(bias), 0, []) for bias in given["biases"]]
        self.width, self.output, self.last = len(self.units), given["output"], 0
        lines = [line for terms in model["linear"] for line in (*terms["offsets"], *terms["slopes"])]
        is_sound = {len(line) for line in lines} == {self.width} and len(self.output) == len(model["start"])
        for weights, biases in given["layers"]:
            is_sound &= {len(row) for row in weights} == {len(self.units) - self.last}
            layer = [Unit(up(bias), self.last, list(map(up, row))) for row, bias in zip(weights, biases, strict=True)]
            self.last, self.units = len(self.units), self.units + layer
        is_sound &= {len(row) for row in self.output} == {len(self.units) - self.last} and self.width > 0
        is_alone = not (model["trees"] or model["grain"] or model.keys() & {"members", "pairwise"})
        require(is_sound and is_alone, "its network is odd")

    def lead(self, comparison: ScoreComparison, row: int = 0) -> Unit:
        """What the last layer adds to a comparison. A twin's units are numbered after the row's."""
        pairs = zip(*(self.output[index(k, len(self.output))] for k in comparison), strict=True)
        return Unit(0, row * len(self.units) + self.last, [up(ahead) + up(-behind) for ahead, behind in pairs])

    def least_lead(self, comparison: ScoreComparison, terms: list[list[int]]) -> int:
        """That at one row, times ONE squared, given what each feature adds. Each output is known to an interval."""
        firsts = [sum(some) for some in zip(*terms, strict=True)]
        outputs: list[tuple[int, int]] = []
        for k, (bias, first, weights) in enumerate([*self.units, self.lead(comparison)]):
            read = outputs[first:]
            middle = ONE * (bias + (0 if weights else firsts[k])) + sum(map(mul, weights, (low for low, _ in read)))
            error = 2 * ONE * (1 + len(terms))
            error += sum(abs(weight) * (high - low) + 2 * high for weight, (low, high) in zip(weights, read))  # noqa: B905
            outputs.append((max((middle - error) // ONE, 0), max((middle + error) // ONE + 1, 0)))
        return middle - error


class Interval(NamedTuple):
    """Some floats, among which -0 comes before 0, and perhaps missing. Without a number, `low` is above `high`."""

    low: float
    high: float
    missing: bool = False

    @classmethod
    def of(cls, values: Sequence[float]) -> "Interval":
        numbers = sorted((value for value in values if value == value), key=signed)
        return cls(*(numbers[0], numbers[-1]) if numbers else (math.inf, -math.inf), len(numbers) < len(values))

    def landmarks(self) -> list[float]:
        """Its ends, and the values between which every operation is monotone. Correct rounding keeps it so."""
        inside = [mark for mark in LANDMARKS if signed(self.low) < signed(mark) < signed(self.high)]
        return [self.low, *inside, self.high] * (self.low <= self.high) + [math.nan] * self.missing


def signed(value: float) -> tuple[float, float]:
    return value, math.copysign(1.0, value)


def _quotient(x: float, y: float) -> float:
    return x / y if y else x * math.copysign(math.inf, y)


def _logarithm(function: Callable[[float], float], least: float = 0.0) -> Callable[[float], float]:
    return lambda x: function(x) if x > least else -math.inf if x == least else math.nan


def _power(x: float, y: float) -> float:
    if y == 0.5 or (-math.inf < x < 0 and y % 1):
        return math.sqrt(x) if x >= 0 else math.nan
    return math.pow(x, y) if x or y >= 0 else _quotient(1.0, math.pow(x, -y))


LANDMARKS = (-sys.float_info.max, -1.0, -5e-324, -0.0, 0.0, 5e-324, sys.float_info.max)
OPERATIONS: dict[str, Callable[..., float]] = {  # As numpy has them. A test gives 1 or 0.
    "+": lambda x, y: x + y,
    "-": lambda x, y: x - y,
    "*": lambda x, y: x * y,
    "/": _quotient,
    "square": lambda x: x * x,
    "neg": lambda x: -x,
    "min": lambda x, y: min(x, y, key=signed) if x == x and y == y else math.nan,
    "max": lambda x, y: max(x, y, key=signed) if x == x and y == y else math.nan,
    "abs": abs,
    "sqrt": lambda x: _power(x, 0.5),
    "float32": lambda x: float32(x) if abs(x) < 2.0**128 - 2.0**103 else x * math.inf,
    "<": lambda x, y: x < y,
    "<=": lambda x, y: x <= y,
    "==": lambda x, y: x == y,
    "present": lambda x: x == x,
    "and": lambda x, y: bool(x and y),
    "or": lambda x, y: bool(x or y),
    "not": lambda x: not x,
}
# Libraries round these in their own ways, by less than a share of the result plus a least amount: in float64 and, with
# "_32" after the name, in float32.
INEXACT: dict[str, Callable[..., float]] = {
    **{function.__name__: _logarithm(function) for function in (math.log, math.log2, math.log10)},
    **{function.__name__: function for function in (math.exp, math.expm1, math.tanh)},
    "log1p": _logarithm(math.log1p, -1.0),
    "**": _power,
}
ERRORS = {False: (4e-15, 1e-322), True: (2.2e-6, 3e-44)}


def enclosure(formula: Json, values: Mapping[int, Interval]) -> Interval:
    """All that a formula can give in floats, for values of its variables in some intervals."""
    kind, *operands = formula
    if kind in ("variable", "number"):
        return values[operands[0]] if kind == "variable" else Interval.of([float(operands[0])])
    parts = [enclosure(operand, values) for operand in operands]
    if kind == "if":
        outcomes = {bool(value) for value in parts[0].landmarks()}
        return Interval.of([value for holds in outcomes for value in parts[2 - holds].landmarks()])
    points = list(product(*(part.landmarks() for part in parts)))
    if kind in OPERATIONS:
        overlaps = kind == "==" and max(part.low for part in parts) <= min(part.high for part in parts)
        return Interval.of([float(OPERATIONS[kind](*point)) for point in points] + [1.0] * overlaps)
    require(kind.removesuffix("_32") != "**" or operands[1][0] == "number", "an exponent is not a number")
    return Interval.of([end for point in points for end in _inexact(kind, point)])


def _inexact(kind: str, point: Sequence[float]) -> list[float]:
    share, least = ERRORS[kind.endswith("_32")]
    try:
        value = INEXACT[kind.removesuffix("_32")](*point)
    except OverflowError:
        value = math.copysign(math.inf, point[0] if point[-1] % 2 == 1 else 1.0)
    sizes = abs(value) * (1 + share) + least, max(abs(value) * (1 - share) - least, 0.0)
    return [math.copysign(size, value) for size in sizes]


def variables_in(formula: Json) -> set[int]:
    kind, *operands = formula
    if kind in ("variable", "number"):
        return set(operands) if kind == "variable" else set()
    return set().union(*map(variables_in, operands))


class Definition(NamedTuple):
    """A derived column's formula, the variable of each that it reads, and whether its value may be infinite."""

    formula: Json
    operands: dict[int, int]
    may_be_infinite: bool

    def reaching(self, cells: Interval) -> Interval:
        """The values that some cells stand for. A zero has either sign, and the largest float may be infinite."""
        low, high = cells.low or -0.0, cells.high or 0.0
        if self.may_be_infinite:
            low, high = (-math.inf if low == LANDMARKS[0] else low), (math.inf if high == LANDMARKS[-1] else high)
        return Interval(low, high, cells.missing)

    def within(self, allowed: Interval, values: Mapping[int, Interval]) -> Interval:
        """The values that it can have among the allowed ones."""
        found = enclosure(self.formula, {f: values[v] for f, v in self.operands.items()})
        low, high = max(allowed.low, found.low, key=signed), min(allowed.high, found.high, key=signed)
        ends = (low, high) if signed(low) <= signed(high) else (math.inf, -math.inf)
        return Interval(*ends, found.missing and allowed.missing)


def clipped(value: float) -> float:
    return min(max(value, LANDMARKS[0]), LANDMARKS[-1])


class World:
    """A model over a domain. A row has `count` features, from which formulas give any further columns."""

    def __init__(self, model: Json, outline: Outline, domain: Json, deadline: float) -> None:
        self.model, self.features, self.classes = model, model["features"], model["classes"]
        self.start, self.linear, self.count = model["start"], model["linear"], len(model["features"])
        self.columns, self.deadline = self.count, deadline
        self.count -= sum("formula" in feature for feature in self.features)
        self.definitions = {f: self._definition(f) for f in range(self.count, self.columns)}
        require(not (self.definitions and "network" in model), "a network reads a formula")
        self.network = Network(model) if "network" in model else None
        self.unit_terms = lru_cache(2**20 // (1 + len(self.network.units) if self.network else 1))(self._unit_terms)
        self.shown: list[Shown] = []  # What the claims rest on, for a judge that has the real model.
        self.scores: list[Json] = []  # For that judge too: the links that the claims take for the model's.
        self.other: World | None = None  # In a comparison, the other model over the same cells.
        # An ensemble's scores are a total for each class, one that is always zero, and then each member's own.
        self.zero, self.is_ensemble = len(self.classes), "members" in model
        whole = model | {"first": 0, "linear": bool(self.linear) and not self.is_ensemble}
        self.members = [whole, *model.get("members", ())]
        self.firsts = [index(member["first"], len(self.start)) for member in self.members]
        scores = 1 + math.comb(self.zero, 2) if "pairwise" in model else self.zero
        require(
            self.firsts[1:2] == [self.zero + 1] if self.is_ensemble else len(self.start) == scores, "the model is odd"
        )
        require("pairwise" not in model or not model.keys() & {"members", "intervals"}, "the model is odd")
        require(all(a < b for a, b in pairwise(self.firsts)), "the members' scores are out of order")
        require(all(member["margin"] >= 0 < member["divisor"] for member in self.members), "the model is odd")
        self.curves = [Curve(term, len(self.start)) for term in model.get("terms", ())]
        require(len(set(map(self.name, range(self.columns)))) == self.columns, "two features have the same name")
        self.cuts = [sorted({*own, *more["cuts"]}) for own, more in zip(outline.cuts, domain["features"], strict=True)]
        self.whole = [extent["whole"] for extent in domain["features"]]
        bits = (32 if feature["float32"] and "formula" not in feature else 64 for feature in self.features)
        self.lattices = [Lattice(size, float(bool(whole))) for size, whole in zip(bits, self.whole, strict=True)]
        self.ends = [self._ends(f, extent) for f, extent in enumerate(domain["features"])]
        self.open = {f: self._open(f, extent["open"]) for f, extent in enumerate(domain["features"])}
        # Each comparison between columns has an indicator, which is on if it holds or one of its values is missing.
        self.compared = {self.columns + k: given for k, given in enumerate(domain.get("comparisons", ()))}
        self.inequalities = {v: self._inequality(v, given) for v, given in self.compared.items()}
        self.declared = len(domain["constraints"])  # After these come the staircases, then the region's relations.
        constraints = [[self.box(box, self.compared) for box in one["boxes"]] for one in constraints_of(domain)]
        pairs = (v for v, inequality in self.inequalities.items() if len(inequality.factors) == 2)
        constraints[self.declared : self.declared] = map(self._staircase, pairs)
        anywhere = self.open | dict.fromkeys(self.compared, OFF | ON)
        self.constraints = [[box for box in boxes if meets(box, anywhere)] for boxes in constraints]
        require(all(self.constraints), "a constraint allows no row")
        self.trees = [list(self._leaves(tree)) for tree in model["trees"]]
        ends = [*self.firsts[1:], len(self.start)]
        self.margins = [
            self._margin(member, range(member["first"], end)) for member, end in zip(self.members, ends, strict=True)
        ]
        self.region = domain.get("region")
        self.region_trees = [] if self.region is None else list(map(self._region_leaves, self.region["trees"]))
        if self.is_ensemble:
            self._check_ensemble()
        elif model.get("intervals"):
            fed = {k for tree in self.trees for leaf in tree for k in leaf.values[0]}
            lines = (line for terms in self.linear for line in (*terms["offsets"], *terms["slopes"]))
            lines = (line for line in zip(*self.network.output, strict=True)) if self.network else lines
            are_constant = fed <= {len(self.start) - 1} and not any(any(line[:-1]) for line in lines)
            require(are_constant and self.start[:-1] == sorted(self.start[:-1]), "the cuts of its bands are odd")

    def _definition(self, f: int) -> Definition:
        formula = self.features[f]["formula"]
        return Definition(formula, {v: index(v, f) for v in variables_in(formula)}, bool(self.features[f]["infinite"]))

    def sources(self, columns: Iterable[int]) -> set[int]:
        """These columns, and all that their formulas read, however indirectly."""
        found = set(columns)
        for f, definition in reversed(self.definitions.items()):
            found |= set(definition.operands) if f in found else set()
        return found

    @cached_property
    def tied(self) -> set[int]:
        return self.sources(self.definitions)

    def cases(self, room: "Room", lemma: Json) -> Json:
        """The cases of a lemma. xlogic's writer overrides this too."""
        return lemma["cases"]

    def _check_ensemble(self) -> None:
        """Only members have trees and linear terms. A vote's coalitions must give the class that its weights do."""
        model, count = self.model, len(self.classes)
        fed = {k for tree in self.trees for leaf in tree for k in leaf.values[0]}
        lines = (line for terms in self.linear for line in (*terms["offsets"], *terms["slopes"]))
        sloped = {k for line in lines for k, value in enumerate(line) if value}
        is_sound = all(k > self.zero for k in (*fed, *(curve.score for curve in self.curves)))
        is_sound &= all(self.member(k)["linear"] for k in sloped) and not self.start[self.zero]
        require(is_sound and not model["repeatable"], "the members of its ensemble are odd")
        totals = {index(curve.total, count) for curve in self.curves}
        if model.get("intervals"):
            are_cuts = totals <= {count - 1} and self.start[: count - 1] == sorted(self.start[: count - 1])
            require(are_cuts, "the cuts of its bands are odd")
        if "coalitions" not in model:
            return
        sizes = (end - first for first, end in pairwise([*self.firsts[1:], len(self.start)]))
        require(min(sizes) >= count == len(model["coalitions"]) and not self.curves, "its vote is odd")
        for votes in self.timed(product(range(count), repeat=len(self.members) - 1)):
            tally = [0.0] * count
            for vote, weight in zip(votes, model["weights"], strict=True):
                tally[vote] += weight
            met = [
                any(all(votes[index(member, len(votes))] == vote for member, vote in one) for one in some)
                for some in model["coalitions"]
            ]
            require(met == [k == tally.index(max(tally)) for k in range(count)], "a coalition of its vote is wrong")

    def member(self, score: int) -> Json:
        """The arithmetic of a score: its member's in an ensemble, and otherwise the model's."""
        return self.members[bisect_left(self.firsts, score + 1) - 1]

    def margin(self, score: int) -> Fraction:
        return self.margins[bisect_left(self.firsts, score + 1) - 1]

    def timed(self, items: Iterable[Item]) -> Iterator[Item]:
        """For each loop whose work can outgrow the file."""
        for item in items:
            if monotonic() >= self.deadline:
                raise OutOfTime
            yield item

    def steps(self, question: "Question", sums: "list[Sum]", proof: Json) -> Json:
        """The steps of a proof. xlogic's writer overrides this, to finish a proof as it is asked for."""
        return proof["steps"]

    def _ends(self, f: int, extent: Json) -> list[Range]:
        """The least and the greatest value in each cell."""
        if (levels := self.features[f]["levels"]) is not None:  # Or else those printed are not those checked.
            require(extent["whole"] and extent["min"] >= 0 and extent["max"] < len(levels), "a category's range is odd")
            require(type(levels) is list and len(set(levels)) == len(levels), "a category has a level twice")
        lows = [extent["min"], *(max(math.nextafter(cut, math.inf), extent["min"]) for cut in self.cuts[f])]
        highs = [*(min(cut, extent["max"]) for cut in self.cuts[f]), extent["max"]]
        return [*map(self.lattices[f].within, lows, highs), (0.0, 0.0)]

    def _inequality(self, indicator: int, given: Json) -> Inequality:
        factors = {index(int(f), self.columns): ratio(factor) for f, factor in given["factors"].items()}
        named = (self.features[f]["levels"] or [] for f in factors)
        require(all(levels == list(range(len(levels))) for levels in named), "a category is compared as a number")
        require(given["slack"] >= 0, "a comparison's slack is negative")
        guard = {indicator: ON} | {f: self.present(f) for f in factors}
        return Inequality(factors, ratio(given["constant"]) + exact(given["slack"]), bool(given["strict"]), guard)

    def present(self, f: int) -> int:
        """All the cells of a feature, except that for missing."""
        return (1 << len(self.cuts[f]) + 1) - 1

    def _staircase(self, indicator: int) -> list[Box]:
        """What a comparison of two columns implies for their cells: the best values of the two must meet it."""
        inequality = self.inequalities[indicator]
        (f, firsts), (g, seconds) = (
            (v, [max(factor * exact(end) for end in ends) for ends in self.ends[v][:-1]])
            for v, factor in inequality.factors.items()
        )
        beyond = cells_beyond(dict(enumerate(seconds)), inequality.strict)
        stairs = [
            {indicator: ON, f: 1 << cell, g: beyond(-inequality.constant - best) | 1 << len(seconds)}
            for cell, best in enumerate(firsts)
        ]
        return [{indicator: OFF}, *stairs, {indicator: ON, f: 1 << len(firsts)}]

    def _open(self, f: int, ranges: Json) -> int:
        filled = sum(1 << cell for cell, (low, high) in enumerate(self.ends[f]) if low <= high)
        return self.box({f: ranges})[f] & filled

    def box(self, given: Json, indicators: Container[int] = ()) -> Box:
        box = dict.fromkeys(map(int, given), 0)
        for v, ranges in given.items():
            size = 2 if int(v) in indicators else len(self.ends[index(int(v), self.columns)])
            for first, end in ranges:
                box[int(v)] |= span(first, end, size)
        return box

    def within(self, box: Box) -> Box:
        return {f: cells & box.get(f, -1) for f, cells in self.open.items()}

    def _leaves(self, tree: Json) -> Iterator[Leaf]:
        nodes = tree["nodes"]
        pending: list[tuple[int, Box]] = [(0, {})]
        while pending:
            place, box = pending.pop()
            if len(nodes[place]) == 1:
                scores = {index(tree["first"] + k, len(self.start)): v + 0.0 for k, v in enumerate(nodes[place][0])}
                yield Leaf(box, (scores,))
                continue
            f, starts_right, thresholds, missing_right, *children = nodes[place]
            missing = len(self.cuts[f]) + 1
            right = span(0, missing, missing) * bool(starts_right) | bool(missing_right) << missing
            for threshold in thresholds:
                right ^= span(bisect_left(self.cuts[f], threshold) + 1, missing, missing)
            for child, side in zip(children, (~right, right), strict=True):
                if cells := box.get(f, self.open[f]) & side:
                    pending.append((child, box | {f: cells}))

    def _region_leaves(self, tree: Json) -> list[Leaf]:
        tests = ((self.cuts[node[0]], cut) for node in tree["nodes"] if len(node) > 1 for cut in node[2])
        are_cuts = all(cuts[bisect_left(cuts, cut)] == cut for cuts, cut in tests)
        require(are_cuts, "the plausible region has a threshold that is not a cut of its domain")
        return [Leaf(leaf.box, (), (leaf.values[0][0], 0.0)) for leaf in self._leaves(tree)]

    def _margin(self, model: Json, scores: range) -> Fraction:
        """How far the library's rounding can move a difference. Each addition errs by half an epsilon of its result."""
        worst = Fraction(0)
        epsilon = Fraction(1005, 1000) / 2 ** {32: 23, 64: 52}[model["bits"]]
        for score, start in self.timed((score, self.start[score]) for score in scores):
            own = [tree for tree in self.trees if tree and score in tree[0].values[0]]
            sizes = [Fraction(max(abs(leaf.values[0][score]) for leaf in tree)) for tree in own]
            sizes = sizes if model["repeatable"] else sorted(sizes, reverse=True)
            worst = max(worst, sum(accumulate(sizes, initial=Fraction(abs(start))), Fraction(0)))
        margin = Fraction(model["margin"]) + worst * epsilon
        return margin + (self.worst_errors if model["linear"] else 0)

    def error(self, f: int, cell: int, value: float) -> Fraction:
        """How far the rounding of a feature's linear term can move a difference, at a value."""
        flat, per_unit = (Fraction(abs(error)) for error in self.term(f, cell, "errors"))
        return 2 * (flat + per_unit * Fraction(abs(value)))

    @cached_property
    def worst_errors(self) -> Fraction:
        """The most that those errors can add up to in the domain."""
        cells = ((f, self.cells(self.open[f])) for f in range(len(self.linear)))
        errors = ([self.error(f, cell, end) for cell in own for end in self.ends[f][cell]] for f, own in cells)
        return sum((max(own, default=Fraction(0)) for own in errors), Fraction(0))

    def error_line(self, f: int, cell: int) -> tuple[Fraction, Fraction]:
        """The offset and slope of the error's chord in a cell. The error is convex, so it lies below that."""
        low, high = self.ends[f][cell] if self.open[f] >> cell & 1 else (0.0, 0.0)
        rise = self.error(f, cell, high) - self.error(f, cell, low)
        slope = rise / (Fraction(high) - Fraction(low)) if rise else Fraction(0)
        return self.error(f, cell, low) - slope * Fraction(low), slope

    @cached_property
    def rounds_terms(self) -> bool:
        """Whether each floor allows for the worst errors, where a point's own would do."""
        is_linear = bool(self.linear) and not self.is_ensemble and self.member(0)["linear"]
        return is_linear and self.linear_quantum <= self.margin(0)

    @cached_property
    def linear_quantum(self) -> Fraction:
        """The unit of a linear model's scores, or 0."""
        return exact(self.model["grain"]) * all(self.whole[f] for f in filter(self.is_sloped, self.open))

    @staticmethod
    def cells(mask: int) -> Iterator[int]:
        return (cell for first, end in runs(mask) for cell in range(first, end))

    def term(self, f: int, cell: int, part: str) -> Json:
        terms, cuts = self.linear[f], self.cuts[f]
        top = cuts[cell] if cell < len(cuts) else math.inf
        return terms[part][-1 if cell > len(cuts) else bisect_left(terms["cuts"], top)]

    def line(self, f: int, cell: int, comparison: ScoreComparison, value: float) -> Fraction:
        """What a feature's linear term adds to a score comparison."""
        require(not self.network, "a network's scores are not sums of terms")
        offsets, slopes = self.term(f, cell, "offsets"), self.term(f, cell, "slopes")
        ahead, behind = (exact(offsets[k]) + exact(slopes[k]) * Fraction(value) for k in comparison)
        return ahead - behind

    def _unit_terms(self, f: int, cell: int, value: float) -> list[int]:
        """What a value adds to each unit of a network's first layer. Each is less than 2 / ONE too high."""
        (top, bottom), lines = value.as_integer_ratio(), (self.term(f, cell, part) for part in ("offsets", "slopes"))
        ratios = ((offset, *slope.as_integer_ratio()) for offset, slope in zip(*lines, strict=True))
        return [up(offset) - (-above * top * ONE // (below * bottom)) for offset, above, below in ratios]

    def is_sloped(self, f: int) -> bool:
        """Whether a feature's value can move a score within one cell."""
        return bool(self.linear) and any(map(any, self.linear[f]["slopes"]))

    def is_still(self, f: int, cell: int) -> bool:
        """Whether the model makes the same of all the values in a cell."""
        return self.ends[f][cell][0] == self.ends[f][cell][1] or not (self.is_sloped(f) or f in self.tied)

    @cached_property
    def idle(self) -> set[int]:
        """The features that neither the model nor the domain looks at."""
        boxes = chain((leaf.box for tree in (*self.trees, *self.region_trees) for leaf in tree), *self.constraints)
        used = {f for box in boxes for f, cells in box.items() if self.open.get(f, 0) & ~cells}
        used |= {f for inequality in self.inequalities.values() for f in inequality.factors}
        return set(range(self.count)) - self.tied - used - {f for f in range(len(self.linear)) if self.has_terms(f)}

    def has_terms(self, f: int) -> bool:
        """Whether a feature's linear terms differ anywhere in the domain."""
        offsets = {tuple(self.term(f, cell, "offsets")) for cell in self.cells(self.open[f])}
        return len(offsets) > 1 or self.is_sloped(f)

    def cell_upper_bound(self, f: int, cell: int, comparison: ScoreComparison) -> Fraction:
        return max(self.line(f, cell, comparison, end) for end in self.ends[f][cell])

    def floor(self, comparison: ScoreComparison, leaves: Sequence[dict[int, float]]) -> Fraction:
        """A total of terms below which a score comparison surely fails, if only these leaves can be reached."""
        needed = Fraction(self.start[comparison[1]]) - Fraction(self.start[comparison[0]])
        model, margin = self.member(comparison[0]), self.margin(comparison[0])
        if model["linear"]:
            quantum = self.linear_quantum
        else:
            added = [k for k in comparison if model["margin"] or any(k in leaf for leaf in leaves)]
            terms = (leaf.get(k, 0.0) for leaf in leaves for k in comparison)
            quantum = quantum_of([*terms, *(self.start[k] for k in added)])
        if quantum <= margin:
            return needed - margin
        # No sum of multiples of the quantum is rounded, so the next multiple is needed.
        return quantum * (needed // quantum + 1 if comparison[1] < comparison[0] else -(-needed // quantum))

    def replayed(self, comparison: ScoreComparison, leaves: Sequence[dict[int, float]]) -> bool | None:
        """Whether a score comparison holds in the library's own arithmetic. None if that cannot be replayed."""
        scores, model = [self.start[k] for k in comparison], self.member(comparison[0])
        for leaf in leaves:
            scores = [score + leaf.get(k, 0.0) for k, score in zip(comparison, scores, strict=True)]
            scores = list(map(float32, scores)) if model["bits"] == 32 else scores
        is_earlier = comparison[0] < comparison[1]  # A tie goes to the earlier class anyway.
        earlier, later = scores if is_earlier else scores[::-1]
        if model["linear"] or not model["repeatable"] or 0 < later - earlier <= model["blur"]:
            return None
        ahead, behind = (score / model["divisor"] for score in scores)
        return bool(ahead > behind or (ahead == behind and is_earlier))

    def cell_of(self, f: int, value: float | None) -> int:
        """The cell of a value as a set, which is empty if the value is outside the domain."""
        cell = len(self.cuts[f]) + 1 if value is None else bisect_left(self.cuts[f], value)
        low, high = self.ends[f][cell]
        fits = value is None or (low <= value <= high and not (self.whole[f] and value % 1))
        return self.open[f] & fits << cell

    def has(self, point: Point) -> bool:
        try:
            return bool(self.locate(point))
        except Invalid:
            return False

    def locate(self, point: Point) -> Box:
        """The cells of a row, which must belong to the domain."""
        boxes = [self._cells_of(row) for row in self.completed(point)]
        return {f: boxes[0][f] for f in range(self.count)}

    def completed(self, point: Point) -> Iterator[Point]:
        """A row with its derived columns, at each corner of what the rounding of inexact functions leaves open."""
        require(len(point) == self.count, "a row has the wrong length")
        values = {f: Interval.of([math.nan if x is None else x + 0.0]) for f, x in enumerate(point) if f in self.tied}
        corners: list[Sequence[float | None]] = []
        for f, definition in self.definitions.items():
            low, high, missing = values[f] = definition.within(Interval(-math.inf, math.inf, True), values)
            require(definition.may_be_infinite or math.inf not in (-low, high), f"a row's {self.name(f)} is infinite")
            crossed = [cut for cut in self.cuts[f] if low <= cut < high]
            numbers = {*map(clipped, (low, high) if low <= high else ()), *crossed}
            ends = [*sorted(numbers | {math.nextafter(cut, math.inf) for cut in crossed}), *[None] * missing]
            is_read = any(f in inequality.factors for inequality in self.inequalities.values()) or self.is_sloped(f)
            corners.append(ends if is_read or crossed or missing else ends[:1])
        return ([*point, *corner] for corner in self.timed(product(*corners)))

    def _cells_of(self, point: Point) -> Box:
        box = {f: self.cell_of(f, value) for f, value in enumerate(point)}
        if not all(box.values()):
            raise Invalid(f"a row's {self.name(min(box, key=box.__getitem__))} is outside the domain")
        full = dict(box)
        for v, inequality in self.inequalities.items():
            full[v] = ON if any(point[f] is None for f in inequality.factors) or inequality.holds(point) else OFF
        require(all(any(meets(b, full) for b in boxes) for boxes in self.constraints), "a row breaks a constraint")
        if self.region is not None:
            total = sum(
                exact(leaf.plausibility[0]) for tree in self.region_trees for leaf in tree if meets(leaf.box, box)
            )
            require(total >= exact(self.region["floor"]), "a row is outside the plausible region")
        return box

    def holds(self, comparison: ScoreComparison, point: Point) -> bool:
        """Whether a score comparison surely holds at a row."""
        return all(self._holds(comparison, row) for row in self.completed(point))

    def _holds(self, comparison: ScoreComparison, point: Point) -> bool:
        cells = self._cells_of(point)
        leaves = [next(leaf.values[0] for leaf in tree if meets(leaf.box, cells)) for tree in self.trees]
        if self.is_of_totals(comparison):
            return self.difference(comparison, leaves, (cells, point))[0] > 0
        if (answer := self.replayed(comparison, leaves)) is not None:
            return answer
        ahead, behind = comparison
        total: Fraction | int = sum(Fraction(leaf.get(ahead, 0)) - Fraction(leaf.get(behind, 0)) for leaf in leaves)
        if self.network:
            terms = (self.unit_terms(f, cells[f].bit_length() - 1, point[f] or 0.0) for f in range(self.count))
            return -self.network.least_lead(comparison, list(terms)) < ONE**2 * self.floor((behind, ahead), [])
        for f in range(len(self.linear)):
            cell, value = cells[f].bit_length() - 1, point[f] or 0.0
            total += self.line(f, cell, comparison, value) - self.rounds_terms * self.error(f, cell, value)
        total += self.worst_errors if self.rounds_terms else 0
        return -total < self.floor((behind, ahead), leaves)

    def sum_at(self, k: int, point: Point) -> tuple[Fraction, Fraction]:
        """Bounds on one score of a completed row, as the library rounds it."""
        cells = self._cells_of(point)
        leaves = [next(leaf.values[0] for leaf in tree if meets(leaf.box, cells)) for tree in self.trees]
        if self.is_ensemble:
            return self.difference((k, self.zero), leaves, (cells, point))
        total = sum((exact(leaf.get(k, 0.0)) for leaf in leaves), exact(self.start[k]))
        for f in range(len(self.linear)):
            offset, slope = (self.term(f, cells[f].bit_length() - 1, part)[k] for part in ("offsets", "slopes"))
            total += exact(offset) + exact(slope) * exact(point[f] or 0.0)
        return total - self.margin(k), total + self.margin(k)

    def is_of_totals(self, comparison: ScoreComparison) -> bool:
        return self.is_ensemble and comparison[0] < self.zero

    def terms(self, comparison: ScoreComparison) -> list[tuple[Curve, int]]:
        """The terms of a difference of two totals, each with the sign that it is added with."""
        signs = zip(comparison, (1, -1), strict=True)
        return [(curve, sign) for total, sign in signs for curve in self.curves if curve.total == total]

    def term_margin(self, curve: Curve) -> Fraction:
        """The margin on a term's score. A straight term's also covers the rounding of its product, and of adding it."""
        return self.margin(curve.score) * (1 + len(self.curves) * bool(curve.line))

    def difference(
        self, comparison: ScoreComparison, leaves: Sequence[dict[int, float]], row: tuple[Box, Point] | None
    ) -> tuple[Fraction, Fraction]:
        """Bounds on a difference of two totals, given a leaf of each tree and, if a member is linear, the row."""
        middle = exact(self.start[comparison[0]]) - exact(self.start[comparison[1]])
        low, high = middle - self.margins[0], middle + self.margins[0]
        for curve, sign in self.terms(comparison):
            k, member = curve.score, self.member(curve.score)
            addends, margin = [self.start[k], *(leaf[k] for leaf in leaves if k in leaf)], self.term_margin(curve)
            score = sum(map(exact, addends), Fraction(0))
            for f, cell in row[0].items() if row and member["linear"] else ():
                score += self.line(f, cell.bit_length() - 1, (k, self.zero), (row and row[1][f]) or 0.0)
            if member["repeatable"] and not (member["linear"] or curve.line):
                rounded = float32 if member["bits"] == 32 else float
                *_, replayed = accumulate(addends, lambda total, addend: rounded(total + addend))  # noqa: B023
                score, margin = exact(replayed), Fraction(0)
            ends = sorted(sign * exact(end) for end in curve.bounds(float(score - margin), float(score + margin)))
            low, high = low + ends[0], high + ends[1]
        return low, high

    def has_class(self, point: Point, label: int) -> bool:
        has_it = self._meets_any(self.disjuncts_for(label), point)
        self.shown += [Shown(point, [label])] * has_it
        return has_it

    def leaves_class(self, point: Point, label: int) -> bool:
        leaves_it = self._meets_any(self.disjuncts_against(label), point)
        self.shown += [Shown(point, self.others(label))] * leaves_it
        return leaves_it

    def _meets_any(self, disjuncts: list[list[ScoreComparison]], point: Point) -> bool:
        holds = lru_cache(None)(lambda comparison: self.holds(comparison, point))
        return any(all(map(holds, self.timed(disjunct))) for disjunct in disjuncts)

    def row_at(self, box: Box) -> Point:
        """The row of a box whose values are nearest to 0, and so least likely to overflow."""
        choices = (
            [min(max(0.0, low), high) for cell, (low, high) in enumerate(ends[:-1]) if box[f] >> cell & 1]
            for f, ends in enumerate(self.ends[: self.count])
        )
        return [min(values, key=abs, default=None) for values in choices]

    def others(self, label: int) -> list[int]:
        return [other for other in range(len(self.classes)) if other != index(label, len(self.classes))]

    def comparisons(self, label: int) -> list[ScoreComparison]:
        """A row has a class if all these hold. With intervals, the last score is a sum and the others are its cuts."""
        others, last = self.others(label), len(self.classes) - 1
        if self.model.get("intervals"):
            return [(last, label - 1)] * (label > 0) + [(label, last)] * (label < last)
        return [(label, other) for other in others]

    def disjuncts_for(self, label: int) -> list[list[ScoreComparison]]:
        """A row has a class if all the comparisons of some disjunct hold. In a vote, each coalition gives one."""
        if "pairwise" in self.model:
            return self._outcomes([winner == index(label, len(self.classes)) for winner in self._winners], 1)
        if "coalitions" not in self.model:
            return [self.comparisons(label)]
        firsts = self.firsts[1:]
        return [
            [(firsts[member] + vote, firsts[member] + other) for member, vote in one for other in self.others(vote)]
            for one in self.model["coalitions"][index(label, len(self.classes))]
        ]

    @cached_property
    def _winners(self) -> list[int]:
        """The class for each outcome of pairwise votes. A score above the first, which is 0, votes for the earlier."""
        limit(len(self.classes) << min(len(self.start), 64), "conditions")
        outcomes = product(*combinations(range(len(self.classes)), 2))
        return [max(range(len(self.classes)), key=votes.count) for votes in self.timed(outcomes)]

    def _outcomes(self, wanted: list[bool], score: int) -> list[list[ScoreComparison]]:
        """The paths of a decision tree over the votes from this score on that end in a wanted outcome."""
        if all(wanted) or not any(wanted):
            return [[]] * all(wanted)
        won, lost = wanted[: len(wanted) // 2], wanted[len(wanted) // 2 :]
        if won == lost:
            return self._outcomes(won, score + 1)
        sides = ((score, 0), won), ((0, score), lost)
        return [[vote, *rest] for vote, left in sides for rest in self._outcomes(left, score + 1)]

    def disjuncts_against(self, label: int) -> list[list[ScoreComparison]]:
        if "pairwise" in self.model:
            return self._outcomes([winner != index(label, len(self.classes)) for winner in self._winners], 1)
        if "coalitions" not in self.model:
            return [[(rival, own)] for own, rival in self.comparisons(label)]
        return [disjunct for other in self.others(label) for disjunct in self.disjuncts_for(other)]

    def name(self, f: int) -> str:
        return json.dumps(self.features[f]["name"], ensure_ascii=False)

    def value(self, f: int, value: float | None) -> str:
        levels = self.features[f]["levels"]
        return "missing" if value is None else json.dumps(value if levels is None else levels[int(value)])

    def values(self, point: Point, features: Sequence[int]) -> str:
        return ", ".join(f"{self.name(f)} = {self.value(f, point[f])}" for f in features) or "nothing"

    def allowing(self, f: int, mask: int) -> str:
        """Some cells of a feature, in words. Cells without a value of their type are passed over."""
        ends, parts = self.ends[f][:-1], []
        filled = [cell for cell, (low, high) in enumerate(ends) if low <= high]
        for _, some in filter(lambda run: run[0], groupby(filled, lambda cell: mask >> cell & 1)):
            first, *_, last = [*(cells := list(some)), cells[-1]]
            low, high = ends[first][0], ends[last][1]
            if self.features[f]["levels"] is not None:
                parts += [self.value(f, code) for code in range(int(low), int(high) + 1)]
            else:
                ranges = [f"from {low!r}"] * (low > -3.4e38) + [f"to {high!r}"] * (high < 3.4e38)
                parts.append(repr(low) if low == high else " ".join(ranges) or "any number")
        return f"{self.name(f)} is " + (" or ".join(parts + ["missing"] * (mask >> len(ends) & 1)) or "nothing")

    def described(self, box: Box) -> str:
        narrowed = [f for f, cells in box.items() if f not in self.compared and self.open[f] & ~cells]
        parts = [self.allowing(f, box[f] & self.open[f]) for f in narrowed]
        parts += [self._comparing(v, box[v]) for v in box if v in self.compared and box[v] != OFF | ON]
        return " and ".join(parts) or "anything holds"

    def _comparing(self, indicator: int, cells: int) -> str:
        inequality, slack = self.inequalities[indicator], self.compared[indicator]["slack"]
        terms = " ".join(
            f"{'-' if factor < 0 else '+'} {f'{abs(factor)} * ' * (abs(factor) != 1)}{self.name(f)}"
            for f, factor in inequality.factors.items()
        )
        words = f"{terms.removeprefix('+ ')} {'>' if inequality.strict else '>='} {exact(slack) - inequality.constant}"
        words += f" to within {slack}" * bool(slack)
        if any(map(self.may_be_missing, inequality.factors)):
            words = f"({words}, or one of those is missing)"
        return words if cells == ON else f"not {words}"

    def assumptions(self) -> Iterator[str]:
        for f, cells in self.open.items():
            feature = self.features[f]
            dtype = "float32" if feature["float32"] else feature["dtype"]  # The model's steps compute in that type.
            is_number, is_usual = feature["levels"] is None, dtype in NUMBER_TYPES + LEVEL_TYPES
            require(not is_number or feature["dtype"] not in LEVEL_TYPES, f"the number {self.name(f)} has a wrong type")
            remarks = [", whole"] * (is_number and bool(self.whole[f])) + [f", as {dtype}"] * (not is_usual)
            if not is_number and (others := sorted(set(range(len(feature["levels"]))) - set(self.codes(f)))):
                remarks.append(f", and never {' or '.join(self.value(f, code) for code in others)}")
            if definition := self.definitions.get(f):
                remarks += [", or infinite"] * (definition.may_be_infinite and is_number and self._is_unbounded(f))
                remarks.append(f", and is {self._spelt(definition.formula)}")
            yield self.allowing(f, cells) + "".join(remarks)
            if feature["dummies"] is not None:  # Its name is then only a label.
                pairs = json.dumps(list(zip(feature["levels"], feature["dummies"], strict=True)), ensure_ascii=False)
                yield f"the levels of {self.name(f)} stand for the model's 0/1 columns: {pairs}"
        for constraint in self.constraints[: self.declared]:
            yield " OR ".join(f"({self.described(box)})" for box in constraint)
        if self.region is not None:
            share, rows = (json.dumps(self.region[key]) for key in ("share", "rows"))
            yield (
                f"every row is plausible: it lies in a region that the file defines by {len(self.region_trees)} "
                f"trees and {len(self.region['relations'])} relations. That this was learnt from {rows} rows, "
                f"and holds a share of {share} of real ones, is not checked"
            )
        yield "no value is missing, unless that is listed above"

    def _is_unbounded(self, f: int) -> bool:
        return any(abs(end) == LANDMARKS[-1] for ends in self.ranges(f) for end in ends)

    def _spelt(self, formula: Json) -> str:
        kind, *operands = formula
        if kind == "number":
            return repr(float(operands[0]))
        if kind == "variable":
            is_category = self.features[operands[0]]["levels"] is not None
            return "the place among its levels of " * is_category + self.name(operands[0])
        require(kind == "if" or kind in OPERATIONS or kind.removesuffix("_32") in INEXACT, "a formula is odd")
        parts = list(map(self._spelt, operands))
        return f"{kind}({', '.join(parts)})" if kind[0].isalpha() else f"({f' {kind} '.join(parts)})"

    def ranges(self, f: int) -> list[tuple[float, float]]:
        """The least and the greatest value of each cell in the domain, other than missing."""
        return [self.ends[f][cell] for cell in self.cells(self.open[f]) if cell <= len(self.cuts[f])]

    def may_be_missing(self, f: int) -> bool:
        return bool(self.open[f] >> len(self.cuts[f]) + 1)

    def codes(self, f: int) -> list[int]:
        """A category's levels that are in the domain."""
        return [code for low, high in self.ranges(f) for code in range(int(low), int(high) + 1)]


def constraints_of(domain: Json) -> list[Json]:
    """A domain's own, and then the relations of its plausible region."""
    return [*domain["constraints"], *(domain["region"]["relations"] if "region" in domain else ())]


def meets(box: Box, other: Box) -> bool:
    for v, cells in box.items():  # noqa: SIM110  # Checking spends much of its time here, and `all` is slower.
        if not cells & other[v]:
            return False
    return True


def lies_in(box: Box, outer: Box) -> bool:
    return not any(box[v] & ~cells for v, cells in outer.items())


class Sum(NamedTuple):
    """Something that a wanted row must bring up to a floor."""

    weigh: Callable[[Leaf], int]
    tables: dict[int, list[int]]  # For some variables, the most that each cell adds.
    floor: Callable[[list[Leaf]], Fraction]
    replay: Callable[[list[list[Leaf]]], bool | None] = lambda trees: None  # If the trees leave it no choice.
    of_region: bool = False  # Whether it weighs the plausible region's leaves, and not the model's.
    curves: "tuple[tuple[Sum, Curve, int], ...]" = ()  # It also adds these: an argument, its curve, and a sign.
    score: int | None = None  # The one score that it reads, if it is an argument. Its floor is then where that is 0.
    lines: Lines = {}  # What each value of a sloped variable adds. A Farkas step reads this in place of its table.
    lead: tuple[Unit, Fraction] | None = None  # A network's sum, with its floor. Only `Units` can show that it fails.


TRUE = Sum(lambda leaf: 0, {}, lambda _: Fraction(0))


class Branch(NamedTuple):
    """The rows that are left after some splits."""

    box: Box
    trees: list[list[Leaf]]
    steps: Steps = {}
    ranges: dict[int, Range] = {}  # For each variable that was split at a value: what is left of its values.
    phases: dict[int, int] = {}  # For each hidden unit that was split: 1 if it is active, and -1 if it is not.
    arguments: dict[int, Range] = {}  # For each curve whose argument was split at a value: what is left of that.


class Order(NamedTuple):
    """That a row lies beyond its twin in one feature."""

    feature: int
    later: dict[int, int]  # For each cell that the twin may be in, the cells that the row may then be in.
    sign: int  # Whether, within one cell, the row's value is greater (1) or less (-1). For a category it is 0.


class Image(NamedTuple):
    """For each value of one cell, a *neighbour* in some cells and a range: the value plus any shift, to an error."""

    cells: int
    low: float
    high: float
    shift: Fraction | None
    error: Fraction


class Question:
    """Is there a row of the domain in this box, within this budget, that satisfies all the sums of some disjunct?"""

    def __init__(self, world: World, box: Box) -> None:
        self.world, self.box, self.trees = world, world.within(box), world.trees
        self.constraints, self.sizes = list(world.constraints), [len(ends) for ends in world.ends]
        self.region_trees, self.region_sums = list(world.region_trees), self._plausible(0)
        self.ends, self.lattices = list(world.ends), list(world.lattices)
        for _ in world.compared:
            self.new_indicator()
        self.twin = list(range(len(self.sizes)))  # Each of those variables' own in the twin row.
        # What every wanted row meets. A function gives one that holds throughout a branch, such as an envelope.
        self.inequalities: list[Inequality | Callable[[Branch], Inequality]] = list(world.inequalities.values())
        self.definitions = dict(world.definitions)  # By the variable that each defines, and after those that it reads.
        self.records = range(0)  # The variables that say whether each related record is present.
        self.further_sums: list[Sum] = []  # They join every disjunct.
        self.learnt: list[list[Box]] = []  # The constraints that the lemmas of the proof in hand add.
        self.order: Order | None = None
        self.neighbours: list[dict[int, dict[int, Image]]] = []  # By feature and cell. Other values are their own.
        self.costs: dict[int, list[int]] = {}  # The least that each cell costs.
        self.prices: dict[int, list[Price]] = {}  # For a variable whose values differ in cost within a cell.
        self.budget = 0
        # The least cost among some cells of a variable. The sets of cells that are remembered take a few megabytes.
        costs, remembering = self.costs, lru_cache(2**24 // (256 + max(self.sizes)))
        self.cheapest = remembering(lambda v, mask: min(min(costs[v][first:end]) for first, end in runs(mask)))

    def _plausible(self, row: int) -> list[Sum]:
        """The sum that keeps the row, or its twin, in the plausible region, if the domain has one."""
        if (region := self.world.region) is None:
            return []
        return [Sum(lambda leaf: up(leaf.plausibility[row]), {}, lambda _: exact(region["floor"]), of_region=True)]

    def sum_of(self, comparison: ScoreComparison, row: int = 0) -> Sum:
        world = self.world
        if world.is_of_totals(comparison):
            return self.difference_of_totals(comparison, row)
        if world.network:
            require(not self.neighbours, "a network's counterfactual has a margin")
            return TRUE._replace(lead=(world.network.lead(comparison, row), world.floor(comparison, [])))

        def replay(trees: list[list[Leaf]]) -> bool | None:
            choices = ({tuple(leaf.values[row].get(k, 0.0) for k in comparison) for leaf in tree} for tree in trees)
            is_decided = all(len(some) == 1 for some in choices)
            return world.replayed(comparison, [tree[0].values[row] for tree in trees]) if is_decided else None

        total = Sum(
            lambda leaf: up(leaf.values[row].get(comparison[0], 0.0)) + up(-leaf.values[row].get(comparison[1], 0.0)),
            {},
            lambda leaves: world.floor(comparison, [leaf.values[row] for leaf in leaves]),
            replay,
        )
        lines = self._lines(list(zip(comparison, (1.0, -1.0), strict=True)), row)
        if not world.rounds_terms or self.neighbours or self.twin != list(range(len(self.twin))):
            return self.with_lines(total, lines)
        for f, own in lines.items():  # On one row each term carries its own error, and the floor no longer the worst.
            errors = (world.error_line(f, cell) for cell in range(len(own)))
            lines[f] = [(offset + a, slope + b) for (offset, slope), (a, b) in zip(own, errors, strict=True)]
        return self.with_lines(total._replace(floor=lambda leaves: total.floor(leaves) + world.worst_errors), lines)

    def _lines(self, factors: list[tuple[int, float]], row: int) -> Lines:
        """The linear terms of a weighted sum of scores."""
        world = self.world
        require(not world.network, "a network's scores are not sums of terms")

        def line(f: int, cell: int) -> tuple[Fraction, Fraction]:
            offset, slope = (
                sum((exact(factor) * exact(world.term(f, cell, part)[k]) for k, factor in factors), Fraction(0))
                for part in ("offsets", "slopes")
            )
            return offset, slope

        def at_most(f: int, cell: int) -> tuple[Fraction, Fraction]:
            if not self.neighbours or not (image := self.neighbours[row].get(f, {}).get(cell)):
                return line(f, cell)
            (offset, slope), *others = lines = {line(f, one) for one in World.cells(image.cells)}
            if image.shift is not None and not others:
                return offset + slope * image.shift + abs(slope) * image.error, slope
            return max(a + b * exact(end) for a, b in lines for end in (image.low, image.high)), Fraction(0)

        features = world.timed(range(len(world.linear) if factors else 0))
        return {self.twin[f] if row else f: [at_most(f, cell) for cell in range(self.sizes[f])] for f in features}

    def with_lines(self, total: Sum, lines: Lines) -> Sum:
        """A sum of leaves, with linear terms added."""
        tables = {
            v: [
                up(offset + slope * exact(high if slope > 0 else low))
                for (offset, slope), (low, high) in zip(own, self.ends[v], strict=True)
            ]
            for v, own in lines.items()
        }
        sloped = {v: own for v, own in lines.items() if any(slope for _, slope in own)}
        return total._replace(tables=tables, lines=sloped)

    def difference_of_totals(self, comparison: ScoreComparison, row: int) -> Sum:
        """Straight terms join in one sum, and each other term is a curve of a sum of its own."""
        world, factors, curves = self.world, Counter[int](), []
        floor = exact(world.start[comparison[1]]) - exact(world.start[comparison[0]]) - world.margins[0]
        for curve, sign in world.terms(comparison):
            start, margin = exact(world.start[curve.score]), world.term_margin(curve)
            if curve.line:
                slope, intercept, error = map(exact, curve.line)
                factors[curve.score] += sign * curve.line[0]  # type: ignore[assignment]
                floor -= sign * (slope * start + intercept) + abs(slope) * margin + error
            else:
                direction = sign * curve.direction
                argument = self.weighted({curve.score: direction}, row, -direction * start - margin)
                curves.append((argument._replace(score=curve.score), curve, sign))

        def replay(trees: list[list[Leaf]]) -> bool | None:
            if world.linear or any(leaf.values[row] != tree[0].values[row] for tree in trees for leaf in tree):
                return None
            return False if world.difference(comparison, [tree[0].values[row] for tree in trees], None)[1] < 0 else None

        return self.weighted(dict(factors), row, floor)._replace(replay=replay, curves=tuple(curves))

    def weighted(self, factors: Factors, row: int, floor: Fraction) -> Sum:
        linear = [(k, factor) for k, factor in factors.items() if self.world.member(k)["linear"]]
        total = Sum(
            lambda leaf: sum(up(factors[k] * value) for k, value in leaf.values[row].items() if k in factors),
            {},
            lambda _: floor,
        )
        return self.with_lines(total, self._lines(linear, row))

    def mixed(self, terms: list[tuple[Fraction, Sum]], least: Fraction = Fraction(0)) -> Sum:
        """Sums without curves, each times a positive factor, added up. It must exceed their floors by `least`."""
        require(not any(total.curves or total.lead for _, total in terms), "a sum that is not plain is mixed")
        lines: Lines = {}
        for factor, total in terms:
            for v, table in total.tables.items():
                own = total.lines.get(v) or [(Fraction(most, ONE), Fraction(0)) for most in table]
                before = lines.get(v) or [(Fraction(0), Fraction(0))] * len(own)
                lines[v] = [(a + factor * c, b + factor * d) for (a, b), (c, d) in zip(before, own, strict=True)]
        ratios = [(*factor.as_integer_ratio(), total.weigh) for factor, total in terms]
        mixture = Sum(
            lambda leaf: sum(-(-top * weigh(leaf) // bottom) for top, bottom, weigh in ratios),
            {},
            lambda leaves: least + sum(factor * total.floor(leaves) for factor, total in terms),
        )
        return self.with_lines(mixture, lines)

    def most_of(self, total: Sum) -> Fraction:
        """The most by which a sum without curves can exceed its floor."""
        parts = [max(map(total.weigh, tree)) for tree in self.trees]
        parts += [max(table[cell] for cell in World.cells(self.box[v])) for v, table in total.tables.items()]
        return Fraction(sum(parts), ONE) - total.floor([])

    def add_twin(self, differing: Sequence[int], known: Box) -> None:
        """Ask about a second row too, which shares all other features. A leaf then holds a leaf of each row."""
        redefined = [f for f in self.world.definitions if not self.world.sources([f]).isdisjoint(differing)]
        for v in (*differing, *redefined, *self.world.compared):
            self.twin[v] = self.new_variable(self.ends[v], self.lattices[v], self.box[v] & known.get(v, -1))
        for f in redefined:
            operands = {v: self.twin[v] for v in self.definitions[f].operands}
            self.definitions[self.twin[f]] = self.definitions[f]._replace(operands=operands)
        self.constraints += [[self._of_twin(box) for box in constraint] for constraint in self.world.constraints]
        for inequality in self.world.inequalities.values():
            factors = {self.twin[f]: factor for f, factor in inequality.factors.items()}
            self.inequalities.append(inequality._replace(factors=factors, guard=self._of_twin(inequality.guard)))
        if order := self.order:
            f = order.feature
            self.constraints.append([{self.twin[f]: 1 << cell, f: later} for cell, later in order.later.items()])
        for tree in self.world.region_trees:
            self.region_trees.append([Leaf(self._of_twin(leaf.box), (), leaf.plausibility[::-1]) for leaf in tree])
        self.region_sums += self._plausible(1)
        singles, self.trees, leaves, conditions = self.trees, [], 0, 0
        widest = max(self.sizes)
        for tree in singles:
            self.trees.append([])
            for leaf in self._pairs(tree):
                self.trees[-1].append(leaf)
                leaves, conditions = leaves + 1, conditions + len(leaf.box)
                limit_pairs(leaves, conditions, widest)

    def add_neighbours(self, given: Json, row: Point, widths: list[Fraction]) -> None:
        """Ask about some neighbours of the row in its place. Each has a copy of the trees, and its own sums."""
        require(given, "a margin has no neighbour")
        singles, self.trees, leaves = self.trees, [], sum(map(len, self.trees)) * len(given)
        limit_pairs(leaves * len(given), sum(len(leaf.box) for leaf in chain(*singles)) * len(given), max(self.sizes))
        for place, entries in enumerate(given):
            self.neighbours.append(images := dict[int, dict[int, Image]]())
            for f, cell, *image in self.world.timed(entries):
                low, high = self.ends[index(f, len(row))][index(cell, self.sizes[f] - 1)]
                require(row[f] is None or not low <= row[f] <= high, "a number that does not change is off")
                images.setdefault(f, {})[cell] = self._image(f, (low, high), widths[f], *image)
            pulled = lru_cache(2**16)(partial(_pulled_back, images))
            before, after = ((dict[int, float](),) * count for count in (place, len(given) - place - 1))
            for tree in self.world.timed(singles):
                boxes = ({f: pulled(f, cells) for f, cells in leaf.box.items()} for leaf in tree)
                self.trees.append(
                    [Leaf(box, before + leaf.values + after) for box, leaf in zip(boxes, tree, strict=True)]
                )

    def _image(self, f: int, own: Range, width: Fraction, low: float, high: float, shift: float | None = None) -> Image:
        """Each of some values has a neighbour in the domain between these: the nearest to it, or to it shifted."""
        world, lattice, error = self.world, self.world.lattices[f], Fraction(0)
        first, last = world.cell_of(f, low), world.cell_of(f, high)
        require(low <= high and first and last and lattice.within(low, high) == (low, high), "a neighbour is odd")
        cells = 2 * last - first
        are_empty = (world.ends[f][c][0] > world.ends[f][c][1] for c in World.cells(cells & ~world.open[f]))
        require(all(are_empty), "a neighbour is outside the domain")
        moved, reach = exact(shift or 0), width
        if shift is not None:  # Rounding the shifted value errs by less than the gap between two values there.
            gap = exact(math.ulp(max(-low, high, 2.0**-126))) * (2**29 if lattice.bits == 32 else 1)
            error = reach = max(gap, Fraction(1)) * (gap > 1 or moved % 1 != 0) if lattice.unit else 2 * gap
            require(abs(moved) + error <= width, "a neighbour is too far off")
        is_near = exact(low) - reach <= exact(own[0]) + moved and exact(own[1]) + moved <= exact(high) + reach
        require(is_near, "a neighbour is too far off")
        return Image(cells & world.open[f], low, high, None if shift is None else moved, error)

    def _of_twin(self, box: Box) -> Box:
        return {self.twin[f]: cells for f, cells in box.items()}

    def _pairs(self, tree: list[Leaf]) -> Iterator[Leaf]:
        for twin in self.world.timed(tree):
            if meets(box := self._of_twin(twin.box), self.box):
                reached = self.box | {v: cells & self.box[v] for v, cells in box.items()}
                if order := self.order:
                    reached[order.feature] &= self._after(reached[self.twin[order.feature]])
                for leaf in tree if box != twin.box else [twin]:
                    if meets(leaf.box, reached):
                        both = box | {f: cells & box.get(f, -1) for f, cells in leaf.box.items()}
                        yield Leaf(both, leaf.values + twin.values)

    def _after(self, before: int) -> int:
        """The cells that the row may be in, if its twin is in one of these."""
        assert self.order
        return reduce(or_, (self.order.later.get(cell, 0) for cell in World.cells(before)), 0)

    def difference_cut(self, rival: int, label: int, epsilon: float) -> Sum:
        """(rival - label) in the row plus (label - rival) in the twin, with epsilon added for each term that helps.

        If no term moved the rival up or the label down, the class could not change. So the floor is one epsilon.
        """
        world, extra = self.world, up(max(0.0, epsilon))
        if world.network:  # Nothing cancels, so the cut says only that a feature which differs must be read.
            is_read = any(world.has_terms(f) for f in range(world.count) if self.twin[f] != f)
            return TRUE._replace(floor=lambda _: Fraction(not is_read))
        flip, stay = self.sum_of((rival, label)), self.sum_of((label, rival), 1)

        drivers, margin = [(rival, label)], 2 * world.margin(rival)
        if world.is_of_totals((rival, label)):
            terms = world.terms((rival, label))
            drivers = [(curve.score, world.zero)[:: sign * curve.direction] for curve, sign in terms]  # type: ignore[misc]
            margin = -flip.floor([]) - stay.floor([])
        if flip.curves:  # Nothing cancels under curves, so only the terms that help are counted.
            flip = stay = Sum(lambda leaf: 0, {}, lambda _: Fraction(0))
            margin = Fraction(0)

        def helps(leaf: Leaf) -> bool:
            now, before = leaf.values
            return any(now.get(a, 0) > before.get(a, 0) or now.get(b, 0) < before.get(b, 0) for a, b in drivers)

        tables = {v: table for v, table in stay.tables.items() if v >= world.columns}
        for f in (f for f in range(len(world.linear)) if self.twin[f] != f):
            gains = list(
                map(any, zip([False] * self.sizes[f], *(self._gains(f, *pair) for pair in drivers), strict=True))
            )
            weights = flip.tables.get(f, [0] * len(gains))
            tables[f] = [weight + extra * gain for weight, gain in zip(weights, gains, strict=True)]
        floor = Fraction(extra, ONE) - margin
        return Sum(lambda leaf: flip.weigh(leaf) + stay.weigh(leaf) + extra * helps(leaf), tables, lambda _: floor)

    def _gains(self, f: int, ahead: int, behind: int) -> Iterator[bool]:
        """For each cell, whether a linear term can add more to a comparison there than it does for the twin."""
        world, order = self.world, None if f in self.world.definitions else self.order
        lowest = {c: -world.cell_upper_bound(f, c, (behind, ahead)) for c in world.cells(self.box[self.twin[f]])}
        lines = {
            str([world.term(f, c, part) for part in ("offsets", "slopes")]) for c in lowest if c <= len(world.cuts[f])
        }
        rising, least = sorted(lowest, key=lowest.__getitem__), min(lowest.values(), default=0)
        for cell in world.timed(range(self.sizes[f])):
            most = world.cell_upper_bound(f, cell, (ahead, behind))
            if not order or (world.is_sloped(f) and (len(lines) > 1 or not order.sign)):
                yield most > least  # Several lines may be chords, which hide the moves of their curve.
            elif world.is_sloped(f):
                yield world.line(f, cell, (ahead, behind), order.sign) > world.line(f, cell, (ahead, behind), 0)
            else:
                yield next((most > lowest[c] for c in rising if order.later.get(c, 0) >> cell & 1), False)

    def restrict(self, v: int, ends: list[Range]) -> None:
        """Leave a feature only these values in each cell but that for missing. It must come before any sum or cost."""
        self.ends[v] = [*(self.lattices[v].within(*some) if some[0] <= some[1] else some for some in ends), (0.0, 0.0)]
        self.box[v] &= sum(1 << cell for cell, (low, high) in enumerate(self.ends[v]) if low <= high)

    def new_variable(self, ends: list[Range], lattice: Lattice, cells: int = -1) -> int:
        """A further variable, given the ends of each of its cells, and those that are open."""
        self.box[len(self.sizes)] = cells & span(0, len(ends), len(ends))
        self.sizes.append(len(ends))
        self.ends.append(ends)
        self.lattices.append(lattice)
        return len(self.sizes) - 1

    def new_indicator(self) -> int:
        return self.new_variable([(0.0, 0.0), (1.0, 1.0)], Lattice(64, 1.0))

    def group_variables(self, groups: Sequence[Sequence[int]], row: Box) -> Box:
        """For each group in turn a variable, with the cell that it may stay in unless the group differs from the row.

        A lone variable stands for itself, and any other group has an indicator.
        """
        owners: dict[int, list[int]] = {}
        for group, members in enumerate(groups):
            for v in members:
                owners.setdefault(v, []).append(group)
        indicators, unchanged = {}, {}
        for group, members in enumerate(groups):
            if len(members) == 1 and len(owners[members[0]]) == 1:
                unchanged[members[0]] = row[members[0]]
            else:
                indicators[group] = self.new_indicator()
                unchanged[indicators[group]] = OFF
        for v, own_groups in owners.items():
            if own_groups[0] in indicators:
                self.constraints.append([{v: row[v]}, *({v: ~row[v], indicators[group]: ON} for group in own_groups)])
        return unchanged

    def charge_groups(self, groups: Sequence[Sequence[int]], weights: Sequence[float], row: Box) -> None:
        """Each group that differs from the row costs its weight."""
        self.charge_changes(self.group_variables(groups, row), weights)

    def charge_changes(self, unchanged: Box, weights: Sequence[float]) -> None:
        for (v, own), weight in zip(unchanged.items(), weights, strict=True):
            require(weight >= 0, "a weight is negative")
            self.costs[v] = [0 if own >> cell & 1 else -up(-weight) for cell in range(self.sizes[v])]

    def charge(self, v: int, prices: list[Price]) -> None:
        """Each cell of a variable has its price."""
        require(all(price.fee >= 0 <= price.rate for price in prices), "a weight is negative")
        self.costs[v] = [-up(-price.least(*ends)) for price, ends in zip(prices, self.ends[v], strict=True)]
        if any(price.rate for price in prices):
            self.prices[v] = prices

    def sums_of(self, disjuncts: list[list[ScoreComparison]], row: int = 0) -> list[list[Sum]]:
        sum_of = lru_cache(None)(lambda comparison: self.sum_of(comparison, row))
        return [list(map(sum_of, disjunct)) for disjunct in self.world.timed(disjuncts)]

    def refute_leaving(self, label: int, proofs: Json) -> None:
        self.refute(self.sums_of(self.world.disjuncts_against(label)), proofs)

    def refute_pairs(self, label: int, proofs: Json) -> None:
        """No row has another class while its twin has this one. A comparison that the two disagree on gives a cut."""
        against, towards = self.world.disjuncts_against(label), self.world.disjuncts_for(label)
        require(len(against) * len(towards) == len(proofs), "a class has no proof")
        cut, cuts = lru_cache(None)(self.difference_cut), []
        for (lost, kept), proof in zip(self.world.timed(product(against, towards)), proofs, strict=True):
            shared, given = [one for one in lost if one[::-1] in kept], proof["bonus"]
            epsilons = given if type(given) is list else [given] * len(shared)
            cuts.append([cut(*one, epsilon) for one, epsilon in zip(shared, epsilons, strict=True)])
        pairs = product(self.sums_of(against), self.sums_of(towards, 1))
        self.refute([flips + stays for flips, stays in pairs], proofs, cuts)

    def constraint_trees(self) -> list[list[Leaf]]:
        """Each as a tree that has leaves only where it holds."""
        return [[Leaf(box, ()) for box in constraint] for constraint in (*self.constraints, *self.learnt)]

    def _lemmas(self, sums: list[Sum], lemmas: Json) -> Iterator[list[Box]]:
        """Constraints that every wanted row meets: a formula's table, or that the row is outside a box."""
        self.learnt, root = [], None
        for lemma in self.world.timed(lemmas):
            root = root or self.settled(self.root())
            if "table" in lemma:
                yield list(self._table(root.box, lemma["table"], lemma["splits"]))
                continue
            sides = [
                (int(v), reduce(or_, (span(first, end, self.sizes[int(v)]) for first, end in some), 0))
                for v, some in lemma["box"].items()
            ]
            Room(self, sums, root, dict(sides)).refute(lemma)
            yield [dict(sides[:k]) | {v: ~cells} for k, (v, cells) in enumerate(sides)]

    def _table(self, box: Box, defined: int, splits: Json) -> Iterator[Box]:
        """The operands' cells are split breadth first. Each part leaves the variable the cells that its formula can."""
        definition, whole = self.definitions[defined], self.hull(defined, box[defined])
        limit(len(splits) * (8 + max(self.sizes) // 128), "conditions on two rows")
        parts = [{v: box[v] for v in definition.operands.values()}]
        for part, split in zip(parts, self.world.timed(splits), strict=True):  # The parts grow as they are read.
            if split:
                v, before = split[0], span(0, split[1], self.sizes[split[0]])
                parts += [part | {v: part[v] & side} for side in (before, ~before)]
            elif cells := self.meeting(defined, definition.within(whole, {v: self.hull(v, part[v]) for v in part})):
                yield part | {defined: cells}

    def hull(self, v: int, cells: int) -> Interval:
        """The values in some cells of a column, or of its twin."""
        numbers, missing = cells & ~(1 << self.sizes[v] - 1), bool(cells >> self.sizes[v] - 1 & 1)
        if not numbers:
            return Interval(math.inf, -math.inf, missing)
        low, high = self.ends[v][(numbers & -numbers).bit_length() - 1][0], self.ends[v][numbers.bit_length() - 1][1]
        if v not in self.definitions:
            return Interval(low + 0.0, high + 0.0, missing)
        return self.definitions[v].reaching(Interval(low, high, missing))

    def meeting(self, v: int, values: Interval) -> int:
        """The cells of a defined variable that may hold one of some values."""
        cuts = self.world.cuts[self.twin.index(v) if v >= self.world.columns else v]
        first, last = (bisect_left(cuts, clipped(end)) for end in values[:2])
        numbers = span(first, last + 1, self.sizes[v]) if values.low <= values.high else 0
        return numbers | values.missing << len(cuts) + 1

    def refute(self, disjuncts: list[list[Sum]], proofs: Json, cuts: list[list[Sum]] | None = None) -> None:
        """A proof numbers the sums of its disjunct, those of the plausible region, further ones, and then its cut."""
        require(len(disjuncts) == len(proofs), "a class has no proof")
        for own, cut, proof in zip(disjuncts, cuts or [[]] * len(proofs), proofs, strict=True):
            sums = [*own, *self.region_sums, *self.further_sums, *cut]
            self.learnt = list(self._lemmas(sums, proof.get("lemmas", ())))
            pending = [self.root()]
            for step in self.world.timed(self.world.steps(self, sums, proof)):
                require(pending, "a proof goes on after its end")
                branch = self.settled(pending.pop())
                if "split" in step:
                    pending += self.sides(sums, branch, step)
                else:
                    require(self.rules_out(sums, branch, step), "a branch of a proof does not rule out its rows")
            require(not pending, "a branch of a proof is missing")

    def root(self) -> Branch:
        return Branch(self.box, [*self.region_trees, *self.trees, *self.constraint_trees()])

    def settled(self, branch: Branch) -> Branch:
        box, trees = self.propagated(branch.box, branch.trees)
        return branch._replace(box=box, trees=trees)

    def range_in(self, branch: Branch, v: int, cell: int) -> Range:
        """The values that a branch leaves a variable in one of its cells."""
        (low, high), (least, most) = self.ends[v][cell], branch.ranges.get(v, (-math.inf, math.inf))
        return max(low, least), min(high, most)

    def _confined(self, branch: Branch, v: int, side: Range) -> Branch:
        """The part of a branch in which a variable lies in a range. A missing value counts as 0."""
        part = branch._replace(ranges=branch.ranges | {v: side})
        ranges = ((cell, *self.range_in(part, v, cell)) for cell in World.cells(branch.box[v]))
        return part._replace(box=branch.box | {v: sum(1 << cell for cell, low, high in ranges if low <= high)})

    def sides(self, sums: list[Sum], branch: Branch, step: Json) -> list[Branch]:
        """Two branches that cover one. The proof goes on with the second."""
        if "step" in step:  # The argument of a curve is on this step or a later one, or else on an earlier one.
            curves = [curve for total in sums for _, curve, _ in total.curves]
            k = index(step["split"], len(curves))
            first, end = branch.steps.get(k, (0, len(curves[k].knots) + 1))
            middle = first + index(step["step"] - first, end - first)
            return [branch._replace(steps=branch.steps | {k: side}) for side in ((first, middle), (middle, end))]
        require((order := step.get("order", 1)) in (1, -1), "a split has lost a side")
        if "phase" in step:  # A hidden unit is active, or else it is not.
            return [branch._replace(phases=branch.phases | {step["split"]: phase}) for phase in (-order, order)]
        if "argument" in step:  # That of a curve, as a Farkas step reckons it, is at most this or else at least this.
            k, middle = multiplier(step["split"]), up(step["argument"])
            low, high = branch.arguments.get(k, (-math.inf, math.inf))
            halves = (max(low, middle), high), (low, min(high, middle))
            return [branch._replace(arguments=branch.arguments | {k: side}) for side in halves]
        v = index(step["split"], len(branch.box))
        if "at" in step:  # Its value is at most this, or else above it.
            may_be_missing = branch.box[v] >> self.sizes[v] - 1  # It counts as 0, which may lie between two steps.
            require(not (self.lattices[v].anchor and may_be_missing), "a split would lose a missing value")
            ends = [end for cell in World.cells(branch.box[v]) for end in self.range_in(branch, v, cell)] or [0.0]
            below, above = self.lattices[v].halves(min(ends), step["at"], max(ends))
            return [self._confined(branch, v, side) for side in (above, below)[::order]]
        first, end = step["cells"]
        inside = span(first, end, self.sizes[v])
        boxes = [branch.box | {v: branch.box[v] & side} for side in (~inside, inside)[::order]]
        return [branch._replace(box=box) for box in boxes]

    def rules_out(self, sums: list[Sum], branch: Branch, step: Json) -> bool:
        corners_of = self.fine_corners if step and "farkas" in step else self.corners
        if not all(branch.box.values()) or not all(corners := corners_of(sums, branch)):
            return True
        if leads := [total.lead for total in sums if total.lead]:
            fails = Units(self, branch, leads).rule_out(step)
            return fails or (not step and self._plainly_fails(sums, branch, corners))
        return self._falls_short(sums, branch, corners, step) if step else self._plainly_fails(sums, branch, corners)

    def propagated(self, box: Box, trees: list[list[Leaf]]) -> tuple[Box, list[list[Leaf]]]:
        """Drop the leaves and cells that no affordable row of the box can be in, until there are none."""
        before: Box = {}
        while box != before and all(box.values()):
            before, box = box, dict(box)
            least = {v: self.cheapest(v, box[v]) for v in self.costs}
            remaining_budget = self.budget - sum(least.values())
            trees = [self._affordable(tree, box, least, remaining_budget) for tree in self.world.timed(trees)]
            for v in least:
                box[v] = sum(1 << c for c in World.cells(box[v]) if self.costs[v][c] - least[v] <= remaining_budget)
            for tree in trees:
                for v in tree[0].box if tree else box:
                    allowed = 0
                    for leaf in tree:
                        allowed |= leaf.box.get(v, -1)
                        if allowed & box[v] == box[v]:
                            break
                    box[v] &= allowed
        return box, trees

    def _affordable(self, tree: list[Leaf], box: Box, least: dict[int, int], remaining_budget: int) -> list[Leaf]:
        """The leaves in the box that add no more than the remaining budget to each variable's least cost."""
        if not least:
            return [leaf for leaf in tree if meets(leaf.box, box)]
        kept = []
        for leaf in tree:
            left = remaining_budget
            for v, cells in leaf.box.items():
                if not (inside := cells & box[v]):
                    break
                if inside != box[v] and v in least:
                    left -= self.cheapest(v, inside) - least[v]
            else:
                kept += [leaf] * (left >= 0)
        return kept

    def corners(self, sums: list[Sum], branch: Branch) -> Corners:
        """An argument is confined by its leaves and cells. It is counted here without its constant and its margin."""
        box, trees, steps, found = branch.box, branch.trees, branch.steps, []
        for k, (argument, curve, sign) in self.world.timed(enumerate(one for total in sums for one in total.curves)):
            parts = [list(map(argument.weigh, tree)) for tree in trees if _reads(argument, tree)]
            parts += [[table[cell] for cell in World.cells(box[v])] for v, table in argument.tables.items()]
            low, high, offset = sum(map(min, parts)), sum(map(max, parts)), up(-argument.floor([]))
            (ends, heights), (first, end) = curve.staircase(sign), steps.get(k, (0, len(curve.knots) + 1))
            first, end = max(first, bisect_left(ends, low + offset)), min(end, bisect_left(ends, high + offset) + 1)
            top = curve.most(sign, math.nextafter((high + offset) / ONE, math.inf))
            found.append(
                [(max(low, ends[i - 1] - offset) if i else low, min(heights[i], top)) for i in range(first, end)]
            )
        return found

    def fine_corners(self, sums: list[Sum], branch: Branch) -> Corners:
        """The same for a Farkas step, in which an argument follows the values. Its range is cut into even steps."""
        found = []
        for k, (argument, curve, sign) in self.world.timed(enumerate(one for total in sums for one in total.curves)):
            parts: list[list[Any]] = [
                list(map(argument.weigh, tree)) for tree in branch.trees if _reads(argument, tree)
            ]
            for v, table in argument.tables.items():
                ends = ((c, exact(end)) for c in World.cells(branch.box[v]) for end in self.range_in(branch, v, c))
                own = argument.lines.get(v)
                parts.append([ONE * (own[c][0] + own[c][1] * end) if own else table[c] for c, end in ends])
            (low, high), offset = branch.arguments.get(k, (-math.inf, math.inf)), up(-argument.floor([]))
            low, high = math.floor(max(low, sum(map(min, parts)))), math.ceil(min(high, sum(map(max, parts))))
            marks = [low + (high - low) * i // FINE_STEPS for i in range(FINE_STEPS + 1) if low <= high]
            tops = (curve.most(sign, math.nextafter((mark + offset) / ONE, math.inf)) for mark in marks[1:])
            found.append(list(zip(marks, tops, strict=False)))
        return found

    def _plainly_fails(self, sums: list[Sum], branch: Branch, corners: Corners) -> bool:
        """One sum falls short without messages, or fails in the library's own arithmetic."""
        scored = branch.trees[len(self.region_trees) :][: len(self.trees)]
        for place, total in self.world.timed(enumerate(sums)):
            step = {"mix": [int(j == place) for j in range(len(sums))]}
            if self._falls_short(sums, branch, corners, step) or total.replay(scored) is False:
                return True
        return False

    def _falls_short(self, sums: list[Sum], branch: Branch, corners: Corners, step: Json) -> bool:
        """Whether no row in the box brings a mixture of the sums, less its priced cost, up to the floor.

        A curve's argument joins the mixture with any slope, and the curve adds the most by which it exceeds that line.
        In a Farkas step inequalities join it too, and each variable has one value for all of it, not the best for each.
        """
        box, trees, step = branch.box, branch.trees, NO_HELP | step
        cost_multiplier, shift = multiplier(step["price"]), index(step["shift"], 1200)
        mixture = [(share, total) for share, total in zip(step["mix"], sums, strict=True) if multiplier(share)]
        changes = {v: [0] * (size + 1) for v, size in enumerate(self.sizes)}
        messages: list[Messages] = [{} for _ in trees]
        # Each pair of a tree and a variable has a message for each segment of cells. Its first segment starts at 0.
        begins = [place for place, first in enumerate(step["firsts"]) if first == 0]
        parts = pairwise([*begins, len(step["firsts"])])
        for tree, v, (begin, stop) in zip(step["trees"], step["variables"], parts, strict=True):
            require(index(v, len(box)) not in messages[index(tree, len(trees))], "a message is given twice")
            segments, spans = messages[tree].setdefault(v, []), pairwise([*step["firsts"][begin:stop], self.sizes[v]])
            for (first, end), amount in zip(spans, step["messages"][begin:stop], strict=True):
                segments.append((span(first, end, self.sizes[v]) & box[v], amount << shift))
                changes[v][first] -= amount << shift
                changes[v][end] += amount << shift
        bound: Fraction | int
        bound, leaves = cost_multiplier * self.budget, [leaf for tree in trees for leaf in tree if leaf.values]
        floor = ONE * sum(share * total.floor(leaves) for share, total in mixture)
        arguments: list[tuple[int, Sum]] = []
        curves = [(share, one[0]) for share, total in zip(step["mix"], sums, strict=True) for one in total.curves]
        for (share, argument), slope, some in zip(curves, step.get("slopes", [0] * len(curves)), corners, strict=True):
            arguments += [(slope, argument)] * bool(multiplier(slope))
            bound += max(share * most - slope * least for least, most in some)
        mixture += arguments
        for tree, own in zip(trees, messages, strict=True):
            reading = [(share, total) for share, total in mixture if _reads(total, tree)]
            bound += max(_adjusted(self.world.timed(tree), reading, own))
        if "farkas" in step:
            added = self._combined(branch, step["farkas"])
            for v, change in self.world.timed(changes.items()):
                worth, factor = list(accumulate(change)), added.factors.get(v, 0)
                bound += max(
                    worth[c] + self._most(branch, v, c, mixture, cost_multiplier, factor) for c in World.cells(box[v])
                )
            gap = floor - bound - ONE * added.constant
            return bool(gap > 0 or (gap == 0 and added.strict))
        for v, cells in box.items():
            tables = [(share, total.tables[v]) for share, total in mixture if v in total.tables]
            tables += [(-cost_multiplier, self.costs[v])] if v in self.costs else []
            worth = list(accumulate(changes[v]))
            bound += max(worth[c] + sum(share * table[c] for share, table in tables) for c in World.cells(cells))
        return bool(bound < floor)

    def inequality(self, branch: Branch, place: int) -> Inequality:
        found = self.inequalities[index(place, len(self.inequalities))]
        return found if isinstance(found, Inequality) else found(branch)

    def _combined(self, branch: Branch, farkas: Json) -> Inequality:
        """Some inequalities that hold throughout a branch, each times its multiplier, added up."""
        factors: dict[int, Fraction] = {}
        constant, strict = Fraction(0), False
        for place, share in self.world.timed(farkas):
            inequality = self.inequality(branch, place)
            require(lies_in(branch.box, inequality.guard), "an inequality is used where it need not hold")
            constant, strict = constant + multiplier(share) * inequality.constant, strict or share * inequality.strict
            for v, factor in inequality.factors.items():
                factors[v] = factors.get(v, 0) + share * factor
        return Inequality(factors, constant, bool(strict))

    def _most(
        self, branch: Branch, v: int, cell: int, mixture: list[tuple[int, Sum]], weight: int, factor: Fraction | int
    ) -> Fraction | int:
        """The most that one value of a cell adds to a mixture, less its weighted cost, plus a multiple of itself."""
        flat, offset, slope = 0, Fraction(0), factor
        for share, total in mixture:
            if v in total.lines:
                offset, slope = offset + share * total.lines[v][cell][0], slope + share * total.lines[v][cell][1]
            elif v in total.tables:
                flat += share * total.tables[v][cell]
        price = self.prices[v][cell] if v in self.prices else FREE
        if v in self.costs and v not in self.prices:
            flat -= weight * self.costs[v][cell]
        values = price.peaks(slope, weight, *self.range_in(branch, v, cell))
        return flat + ONE * (offset + max(slope * value - weight * price.at(value) for value in values))


class Units:
    """A network's hidden units in one branch: the row's, and then any twin's.

    Each variable has a few *corners*, between which its terms and its cost are linear, and the cheapest is its *base*.
    A corner's *share* is what it costs beyond that, as a share of the budget that the bases leave.
    """

    def __init__(self, question: Question, branch: Branch, leads: list[tuple[Unit, Fraction]]) -> None:
        network = question.world.network
        assert network
        self.question, self.branch, self.leads, size = question, branch, leads, len(network.units)
        rows = range(1 + max(lead.first for lead, _ in leads) // size)
        self.units = [unit._replace(first=row * size + unit.first) for row in rows for unit in network.units]
        self.fuzz = 8 * (len(branch.box) + 2)  # More than all the rounding in one unit's terms, times ONE.
        bases = {v: min(self._corners(v), key=lambda corner: corner[2]) for v in branch.box}
        spare = question.budget - sum(cost for _, _, cost in bases.values()) if question.costs else 0
        self.corners: list[tuple[int, int, float]] = []  # Each one's variable, cell and value.
        self.shares: list[int] = []
        self.spans: dict[int, slice] = {}
        for v, (_, _, least) in question.world.timed(bases.items()):
            own = [corner for corner in self._corners(v, least + spare) if corner[2] <= least + spare]
            self.spans[v] = slice(len(self.corners), len(self.corners) + len(own))
            self.corners += [(v, cell, value) for cell, value, _ in own]
            self.shares += [(cost - least) * ONE // max(spare, 1) for _, _, cost in own]
        self.moving = [span for v, span in self.spans.items() if self.corners[span] != [(v, *bases[v][:2])]]
        limit(8 * len(self.corners) * len(self.units), "conditions")
        self.at_base, self.moves = [unit.bias for unit in self.units], dict[int, Sequence[int]]()
        for row in rows:
            self._add_terms(row * size, question.twin if row else range(question.world.count), bases, network.width)
        self.bounds: list[tuple[int, int]] = []
        self.is_empty = spare < 0 or any(span.start == span.stop for span in self.spans.values())

    def _corners(self, v: int, most: int | None = None) -> Iterator[tuple[int, float, int]]:
        """Each one's cell, value and cost. Given a cost, each cell is first cut down to the values within that."""
        question = self.question
        for cell in World.cells(self.branch.box[v]):
            low, high = question.range_in(self.branch, v, cell)
            price = question.prices[v][cell] if v in question.prices else FREE
            if not price.rate or price.power != 1:
                yield from (
                    (cell, end, question.costs[v][cell] if v in question.costs else 0) for end in sorted({low, high})
                )
                continue
            if most is not None:
                reach = (Fraction(most + 1, ONE) - price.fee) / price.rate
                ends = (math.nextafter(_float(price.origin + sign * reach), sign * math.inf) for sign in (-1, 1))
                low, high = max(low, next(ends)), min(high, next(ends))
                low, high = question.lattices[v].within(low, high) if low <= high else (low, high)
            for value in sorted({low, min(max(float(price.origin), low), high), high}) if low <= high else ():
                cost = -up(-price.at(value))
                yield cell, value, cost if most is None else min(cost, most)

    def _add_terms(self, first: int, variables: Sequence[int], bases: dict[int, Any], width: int) -> None:
        """For each first-layer unit of one row: its value at the bases, and what a move to each corner adds."""
        world, moves = self.question.world, [[0] * width] * len(self.corners)
        for f, v in zip(range(world.count), variables, strict=False):
            base, span = world.unit_terms(f, *bases[v][:2]), self.spans[v]
            self.at_base[first : first + width] = map(add, self.at_base[first : first + width], base)
            moves[span] = [list(map(sub, world.unit_terms(f, *corner[1:]), base)) for corner in self.corners[span]]
        self.moves.update(enumerate(zip(*moves, strict=True), first))

    def rule_out(self, step: Json) -> bool:
        """By a bound, or by a proof about the trees and constraints of the rows that a bound or the budget leaves."""
        if self.is_empty:
            return True
        if "units" not in step:
            return "discrete" in step and self._refute_cells(self.question.costs, self.question.budget, step)
        for k in self.question.world.timed(range(len(self.units))):
            low, high, phase = -self._highest(k, -ONE), self._highest(k, ONE), self.branch.phases.get(k, 0)
            self.bounds.append((max(low, 0) if phase > 0 else low, min(high, 0) if phase < 0 else high))
        if any(low > high for low, high in self.bounds):
            return True
        slack, gains = self._mixture(step)
        best = {v: max(gains[span]) for v, span in self.spans.items()}
        if (slack := slack + sum(best.values())) < 0 or "discrete" not in step:
            return slack < 0
        losses = {v: [slack + ONE] * size for v, size in enumerate(self.question.sizes)}
        for (v, cell, _), gain in zip(self.corners, gains, strict=True):
            losses[v][cell] = min(losses[v][cell], best[v] - gain)
        return self._refute_cells({v: [loss // ONE for loss in own] for v, own in losses.items()}, slack // ONE, step)

    def _refute_cells(self, costs: dict[int, list[int]], budget: int, step: Json) -> bool:
        question, depths = copy(self.question), accumulate(1 if "split" in one else -1 for one in step["discrete"])
        limit(sum(map(len, question.root().trees)) * max(depths), "leaves times nested splits")
        question.box = dict.fromkeys(self.spans, 0)
        for v, cell, _ in self.corners:
            question.box[v] |= 1 << cell
        question.costs, question.prices, question.budget = costs, {}, budget
        question.cheapest = lru_cache(2**12)(lambda v, mask: min(costs[v][cell] for cell in World.cells(mask)))
        question.refute([[]], [{"steps": step["discrete"]}])
        return True

    def _highest(self, k: int, sign: int) -> int:
        """A bound on a unit's input times a sign. Each earlier unit takes the slope of a line above or below it."""

        def slope(j: int, pull: int) -> int:
            low, high = self.bounds[j]
            return pull * high // (high - low) if pull > 0 and low < 0 < high else pull * (high > max(-low, 0))

        total, gains = self._substituted([(sign, self.units[k], k)], slope, {})
        pairs = zip(gains, self.shares, strict=True)
        ratio = max((gain // share for gain, share in pairs if gain > 0 and share > ONE // 10**9), default=0)
        worths = (
            (p, [g - p * t for g, t in zip(gains, self.shares, strict=True)] if p else gains)
            for p in {0, ratio // 2, ratio}
        )
        return (total + min(p * ONE + sum(max(own[span]) for span in self.moving) for p, own in worths)) // ONE + 1

    def _mixture(self, step: Json) -> tuple[int, list[int]]:
        """The sums, the budget and the budget cuts, times their multipliers: a constant and a gain at each corner."""
        further, given = self.question.further_sums, list(map(up, step["units"]))
        mix, price = [multiplier(up(one)) for one in step["mix"]], multiplier(up(step["price"]))
        cuts = {int(k): multiplier(up(cut)) for k, cut in step["cuts"].items()}
        require(len(mix) == len(self.leads) + len(further) and len(given) == len(self.units), "a bound is odd")
        seeds = [(share, lead, None) for share, (lead, _) in zip(mix, self.leads, strict=False)]
        total, gains = self._substituted(seeds, lambda j, _: given[j], cuts)
        total += price * ONE + sum(share * up(-floor) for share, (_, floor) in zip(mix, self.leads, strict=False))
        gains = [gain - price * share for gain, share in zip(gains, self.shares, strict=True)]
        for k, cut in cuts.items():  # relu(z) <= relu(z0) + sum of (relu(share * z0 + move) - share * relu(z0)).
            base, moves = self.at_base[k], zip(gains, self.moves[k], self.shares, strict=True)
            total += cut * (max(base, 0) + self.fuzz)
            gains = [g + cut * (max(t * base // ONE + move, 0) - t * max(base, 0) // ONE) for g, move, t in moves]
        for share, one in zip(mix[len(self.leads) :], further, strict=True):
            require(not (one.lines or one.curves), "a bound is odd")
            total += share * up(-one.floor([]))
            gains = [
                g + share * (one.tables[v][c] if v in one.tables else 0)
                for g, (v, c, _) in zip(gains, self.corners, strict=True)
            ]
        return total, gains

    def _substituted(
        self, seeds: list[tuple[int, Unit, Any]], chosen: Callable[[int, int], int], cuts: dict[int, int]
    ) -> tuple[int, list[int]]:
        """A bound on some multiples of units' inputs, times ONE squared, as a constant and a gain at each corner.

        Going back, each output that is read with some `pull` gets a multiplier m. Its input z is added m times, and
        pull * relu(z) - m * z is greatest at a bound of z or at 0.
        """
        end = len(self.bounds) if any(unit.weights for _, unit, _ in seeds) else 0
        pulls, total, gains = [0] * end, 0, [0] * len(self.corners)

        def add_input(factor: int, unit: Unit, k: int | None) -> None:
            nonlocal total, gains
            total += 0 if k is None else factor * self.at_base[k] + abs(factor) * self.fuzz
            for j, weight in enumerate(unit.weights, unit.first):
                pulls[j] += factor * weight + 2 * abs(factor)
            if k in self.moves:
                gains = [gain + factor * move for gain, move in zip(gains, self.moves[k], strict=True)]

        for seed in seeds:
            add_input(*seed)
        for j in reversed(range(end)):
            (low, high), pull = self.bounds[j], -(-pulls[j] // ONE)
            factor, pull = chosen(j, pull), pull - cuts.get(j, 0)
            total += max(pull * max(z, 0) - factor * z for z in (low, min(max(low, 0), high), high))
            if factor:
                add_input(factor, self.units[j], j)
        return total, gains


def _pulled_back(images: dict[int, dict[int, Image]], f: int, cells: int) -> int:
    """The cells whose neighbours can lie in these."""
    reaching = cells
    for cell, image in images.get(f, {}).items():
        reaching = reaching & ~(1 << cell) | bool(image.cells & cells) << cell
    return reaching


class Room:
    """A box that a lemma rules out, by cases of its variables' values. No messages are needed for that."""

    def __init__(self, question: Question, sums: list[Sum], root: Branch, sides: Box) -> None:
        self.question, self.sums = question, [total for total in sums if not total.curves]
        self.box = box = root.box | {v: root.box[v] & cells for v, cells in sides.items()}
        self.trees = [[leaf for leaf in tree if meets(leaf.box, box)] for tree in root.trees]
        given = (one for one in question.inequalities if isinstance(one, Inequality))
        self.inequalities = [one for one in given if lies_in(box, one.guard)]
        moving = {v for f, definition in question.definitions.items() for v in (f, *definition.operands.values())}
        moving = moving.union(*(one.factors for one in self.inequalities), *(total.lines for total in self.sums))
        self.start = {v: question.hull(v, box[v]) for v in sorted(moving)}
        self.is_empty = not (all(box.values()) and all(self.trees))

    def refute(self, lemma: Json) -> None:
        """A case is 0 if it plainly fails. Else it splits a variable at a value or, given null, takes missing apart."""
        pending = [self.start]
        for case in self.question.world.timed(self.question.world.cases(self, lemma)):
            require(pending, "a lemma goes on after its end")
            if case:
                pending += self.sides(pending.pop(), *case)[::-1]
            else:
                require(self.fails(pending.pop()), "a case of a lemma does not rule out its rows")
        require(not pending, "a case of a lemma is missing")

    def sides(self, values: dict[int, Interval], v: int, at: float | None) -> list[dict[int, Interval]]:
        require(v not in self.question.definitions, "a lemma splits a derived column")
        low, high, missing = values[v]
        if at is None:
            return [values | {v: Interval(low, high)}, values | {v: Interval(math.inf, -math.inf, missing)}]
        halves = self.question.lattices[v].halves(low, at, high)
        return [values | {v: Interval(first + 0.0, last + 0.0, missing)} for first, last in halves]

    def fails(self, values: dict[int, Interval]) -> bool:
        """Whether a formula, the budget, an inequality or a sum leaves no row with values in these intervals."""
        values = dict(values)
        for v, definition in () if self.is_empty else self.question.definitions.items():
            values[v] = definition.within(values[v], values)
        if self.is_empty or any(low > high and not missing for low, high, missing in values.values()):
            return True
        # A missing value counts as 0.
        ends = {
            v: [*map(clipped, one[:2] if one.low <= one.high else ()), *[0.0] * one.missing]
            for v, one in values.items()
        }
        if self._cost(ends) > self.question.budget:
            return True
        for one in self.inequalities:
            most = one.constant + sum(max(factor * exact(end) for end in ends[v]) for v, factor in one.factors.items())
            if most < 0 or (most == 0 and one.strict):
                return True
        return any(
            lead
            + sum(max(offset + slope * exact(end) for offset, slope in some for end in ends[v]) for v, some in lines)
            < 0
            for lead, lines in self._leads
        )

    def _cost(self, ends: dict[int, list[float]]) -> Fraction:
        fixed, prices = self._prices
        return fixed + ONE * sum(min(one.least(min(ends[v]), max(ends[v])) for one in some) for v, some in prices)

    @cached_property
    def _prices(self) -> tuple[Fraction, list[tuple[int, set[Price]]]]:
        """What the other variables cost at least, and the prices in the cells of each that moves."""
        question, box = self.question, self.box
        priced = [v for v in self.start if v in question.prices]
        fixed = Fraction(sum(question.cheapest(v, box[v]) for v in question.costs if v not in priced))
        return fixed, [(v, {question.prices[v][cell] for cell in World.cells(box[v])}) for v in priced]

    @cached_property
    def _leads(self) -> list[tuple[Fraction, list[tuple[int, set[tuple[Fraction, Fraction]]]]]]:
        """For each sum: the most by which all but its lines can exceed its floor, and the lines of each variable."""
        leaves, found = [leaf for tree in self.trees for leaf in tree if leaf.values], []
        scored = self.trees[len(self.question.region_trees) :][: len(self.question.trees)]
        for total in self.question.world.timed(self.sums):
            most = sum(max(_adjusted(tree, [(1, total)], {})) for tree in self.trees)
            tables = ((table, World.cells(self.box[v])) for v, table in total.tables.items() if v not in total.lines)
            most += sum(max(table[cell] for cell in cells) for table, cells in tables)
            lines = [(v, {some[cell] for cell in World.cells(self.box[v])}) for v, some in total.lines.items()]
            is_lost = total.replay(scored) is False
            found.append((Fraction(-1), []) if is_lost else (Fraction(most, ONE) - total.floor(leaves), lines))
        return found


def _reads(total: Sum, tree: list[Leaf]) -> bool:
    """An argument reads only the trees of its own member."""
    return total.score is None or any(total.score in values for values in tree[0].values)


def _adjusted(tree: Iterable[Leaf], multipliers: list[tuple[int, Sum]], messages: Messages) -> Iterator[int]:
    """Each leaf's weight in a mixture of sums, plus the greatest message that it allows from each variable."""
    ranked = {
        v: sorted((part for part in parts if part[0]), key=lambda part: -part[1]) for v, parts in messages.items()
    }
    untested = sum(parts[0][1] for parts in ranked.values())
    of_model, of_region = ([pair for pair in multipliers if pair[1].of_region == kind] for kind in (False, True))
    for leaf in tree:
        worth = untested
        for share, total in of_model if leaf.values else of_region:
            worth += share * total.weigh(leaf)
        for v, allowed in leaf.box.items():
            for cells, amount in ranked.get(v, ()):
                if cells & allowed:
                    worth += amount - ranked[v][0][1]
                    break
        yield worth


class Judge:
    """What a certificate cannot settle by itself. `xlogic check` has judges that search, and that know the model."""

    def of_model(self, certificate: Json) -> list[str]:
        """Remarks on the model. It is asked first."""
        return [TRUSTED, *[OTHER_TRUSTED] * ("other" in certificate)]

    def of_domain(self, world: World) -> list[str]:
        """Remarks on a domain. It is asked after the claims over that domain are checked."""
        return []

    def row_in(self, world: World, box: Box) -> Point | None:
        """A row of the domain in a box, or None if there is none. A choice that has been made is never taken back."""
        question = Question(world, box)
        box, constraints = question.propagated(question.box, question.constraint_trees())
        if not all(box.values()):
            return None
        for place in range(len(constraints)):
            if (chosen := next(choices(question, box, constraints, place), None)) is None:
                raise Undecided("since it shows no row of its domain; `xlogic check` can search for one")
            box, constraints = chosen
        return world.row_at(box)


def choices(question: Question, box: Box, constraints: list[list[Leaf]], place: int) -> Iterator[tuple[Box, Any]]:
    """What is left of a box and the constraints for each box of one of them, unless nothing is."""
    for leaf in constraints[place]:
        inside, left = question.propagated(box | {f: box[f] & cells for f, cells in leaf.box.items()}, constraints)
        if all(inside.values()):
            yield inside, left


def lacks_example(claim: Json) -> bool:
    """Other claims show a row anyway: the one explained, or a counterexample."""
    against = {"forces": "counterexample", "ignores": "pair", "monotone": "pair"}.get(claim["kind"])
    return against is not None and claim[against] is None and "example" not in claim


def _example(world: World, box: Box, claim: Json) -> Point:
    require(claim["example"] is not None, "no row meets its assumptions and conditions, so it proves nothing")
    require(meets(box, world.locate(claim["example"])), "the example is outside the claim's conditions")
    return list(claim["example"])


def _groups(world: World, claim: Json) -> dict[str, list[int]]:
    groups = {name: sorted({index(f, world.count) for f in members}) for name, members in claim["groups"].items()}
    require({f for members in groups.values() for f in members} == set(range(world.count)), "a feature has no group")
    return groups


def _group_name(world: World, name: str, members: list[int]) -> str:
    """A group's name is only a label, so its features are spelt out."""
    own = ", ".join(map(world.name, members))
    return own if len(members) == 1 else f"{json.dumps(name, ensure_ascii=False)} ({own})"


def _grouping(world: World, groups: dict[str, list[int]]) -> str:
    """Nothing, if each feature is a group by itself."""
    if sorted(groups.values()) == [[f] for f in range(world.count)]:
        return ""
    return f" (of the groups {'; '.join(_group_name(world, *group) for group in groups.items())})"


def _changed(row: Point, point: Point) -> list[int]:
    return [f for f, (old, new) in enumerate(zip(row, point, strict=True)) if old != new]


def _class(world: World, label: int) -> str:
    return json.dumps(world.classes[index(label, len(world.classes))], ensure_ascii=False)


def check_reason(world: World, claim: Json) -> Iterator[str]:
    row, label, groups = claim["row"], claim["class"], _groups(world, claim)
    cells, fixed = world.locate(row), {name: groups[name] for name in claim["fixed"]}
    free = {f for name, members in groups.items() if name not in fixed for f in members}
    Question(world, {f: cells[f] for f in cells if f not in free}).refute_leaving(label, claim["proofs"])
    world.shown.append(Shown(row, [label]))
    kept = world.values(row, [f for f in cells if f not in free])
    yield f"Sufficient: every row with {kept} is predicted {_class(world, label)}."
    if claim["needed"] is not None:
        for name, members in fixed.items():
            point = claim["needed"][name]
            require(set(_changed(row, point)) <= free | set(members), f"the witness for {name!r} changes too much")
            require(world.leaves_class(point, label), f"the witness for {name!r} keeps the class")
        names = "; ".join(_group_name(world, *group) for group in fixed.items())
        yield f"Minimal: that fails without any one of: {names}." if fixed else "Minimal: nothing is fixed."


def check_forces(world: World, claim: Json) -> Iterator[str]:
    box, label = world.box(claim["box"]), claim["class"]
    statement = f"every row where {world.described(box)} is predicted {_class(world, label)}"
    if (point := claim["counterexample"]) is None:
        world.shown.append(Shown(_example(world, box, claim), [label]))
        Question(world, box).refute_leaving(label, claim["proofs"])
        yield f"Holds: {statement}."
    else:
        require(meets(box, world.locate(point)) and world.leaves_class(point, label), "the counterexample is none")
        yield f"Refuted: {statement}. This one is not: {world.values(point, range(world.count))}."


def check_nearest(world: World, claim: Json) -> Iterator[str]:
    row, label, target, point = claim["row"], claim["class"], claim["target"], claim["point"]
    question, cells = Question(world, moves := world.box(claim["moves"])), world.locate(row)
    require(world.has_class(row, label), "the row has another class")
    require(meets(moves, cells), "the allowed changes leave out the row itself")
    groups = _groups(world, claim) if "groups" in claim else {}
    unchanged = question.group_variables(list(groups.values()), cells)
    rules = [world.described(moves), *_steps(question, claim), *_few_changes(question, claim, groups, unchanged)]
    wanted = "of another class" if target is None else f"predicted {_class(world, target)}"
    yield f"From the row with {world.values(row, list(cells))}, predicted {_class(world, label)}:"
    if point is not None:
        flips = world.leaves_class(point, label) if target is None else world.has_class(point, target)
        require(flips and meets(moves, world.locate(point)), "the counterfactual is none")
        yield f"  Changing to {world.values(point, _changed(row, point))} gives a row {wanted}."
    cost, budget = claim.get("cost", "l0" if groups else "l1"), claim["budget"]
    paid, prices = _count(question, claim, groups, unchanged) if cost == "l0" else _distance(question, claim, cost)
    if budget is None:
        question.costs.clear()
        question.prices.clear()
    disjuncts = world.disjuncts_against(label) if target is None else world.disjuncts_for(target)
    if "margin" in claim:
        require(not world.definitions, "no claim states a margin beside a formula")
        yield from _safe(world, claim) if point is not None else ()
        widths, words = _widths(world, claim["margin"]["wider"], range(world.count))
        question.add_neighbours(claim["margin"]["neighbours"], row, widths)
        rules.append(f"each new number may be off by as much as {words}")
    each = [question.sums_of(disjuncts, place) for place in range(len(question.neighbours) or 1)]
    require(math.prod(map(len, each)) == len(claim["proofs"]), "a class has no proof")
    question.refute([list(chain(*some)) for some in product(*each)], claim["proofs"])
    paid = f"That costs {paid}. " * (point is not None)
    verdict = "exists" if budget is None else f"costs {budget} or less, where {prices}"
    rules = rules[rules[0] == "anything holds" and len(rules) > 1 :]
    yield f"  {paid}No row {wanted} where {' and '.join(rules)} {verdict}."


def _widths(world: World, given: Json, features: Iterable[int]) -> tuple[list[Fraction], str]:
    """How far each feature may be off, and that in words for some."""
    pairs = zip(world.features, given, strict=True)
    require(all(width == 0 or (width > 0 and one["levels"] is None) for one, width in pairs), "a margin is odd")
    return list(map(exact, given)), ", ".join(f"{world.name(f)} {given[f]}" for f in features if given[f]) or "nothing"


def _safe(world: World, claim: Json) -> Iterator[str]:
    """Every neighbour of the counterfactual has the wanted class. An error keeps to the ranges, and to nothing else."""
    question, point, target = Question(world, {}), claim["point"], claim["target"]
    question.constraints, question.inequalities, question.region_trees, question.region_sums = [], [], [], []
    widths, words = _widths(world, claim["margin"]["widths"], changed := _changed(claim["row"], point))
    for f, value in enumerate(point):
        question.box[f] &= ~world.present(f) if value is None else world.present(f)
        distances = [*[Price(Fraction(0), Fraction(1), exact(value or 0))] * (question.sizes[f] - 1), FREE]
        _keep_within(question, f, distances, widths[f] * (f in changed))
    unwanted = world.disjuncts_for(claim["class"]) if target is None else world.disjuncts_against(target)
    question.refute(question.sums_of(unwanted), claim["margin"]["proofs"])
    yield f"  That holds too, constraints aside, if the new numbers are off by as much as {words}."


def _steps(question: Question, claim: Json) -> Iterator[str]:
    """Some numbers move only by multiples of a step."""
    world, row, point = question.world, claim["row"], claim["point"]
    for f, unit in claim.get("units", ()):
        require(unit >= 1e-9 and question.ends[index(f, world.count)] is world.ends[f], "a step is odd")
        lattice = question.lattices[f] = world.lattices[f]._replace(unit=unit, anchor=row[f] or 0.0)
        question.restrict(f, world.ends[f][:-1])
        new = point and point[f]
        require(new is None or lattice.within(new, new) == (new, new), "the counterfactual is between two steps")
        yield f"{world.name(f)} moves from {lattice.anchor} in steps of {unit}"


def _few_changes(question: Question, claim: Json, groups: dict[str, list[int]], unchanged: Box) -> Iterator[str]:
    """Only so many groups change, and not all those that an earlier counterfactual did."""
    world, point, names = question.world, claim["point"], list(groups)
    changed = [] if point is None else _changed(claim["row"], point)
    if (most := claim.get("max_changes")) is not None:
        tables = {v: [0 if own >> c & 1 else -ONE for c in range(question.sizes[v])] for v, own in unchanged.items()}
        question.further_sums.append(Sum(lambda leaf: 0, tables, lambda _: Fraction(-most)))
        paid = _paid_groups(world, groups, changed, [1.0] * len(groups))[0]
        require(groups and len(paid) <= multiplier(most), "the counterfactual changes too much")
        yield f"there are at most {most} changes{_grouping(world, groups)}"
    for earlier in world.timed(claim.get("unlike", ())):
        own = [list(unchanged.items())[names.index(name)] for name in earlier]
        question.constraints.append([{v: ~c for v, c in own[:k]} | dict([one]) for k, one in enumerate(own)])
        is_unlike = point is None or any(set(changed).isdisjoint(groups[name]) for name in earlier)
        require(is_unlike and 0 < len(own) == len(set(own)), "the counterfactual is like an earlier one")
        yield f"not all of {', '.join(_group_name(world, name, groups[name]) for name in earlier)} change"


def _paid_groups(
    world: World, groups: dict[str, list[int]], changed: list[int], weights: Json
) -> tuple[set[int], bool]:
    """Groups that hold some features, and whether they are the cheapest. Where groups overlap, they may not be."""
    paid, is_cheapest = set[int](), True
    owners = ([g for g, members in enumerate(groups.values()) if f in members] for f in world.timed(changed))
    for some in sorted(owners, key=len):
        if paid.isdisjoint(some):
            paid.add(min(some, key=weights.__getitem__))
            is_cheapest &= len(some) == 1
    return paid, is_cheapest


def _count(question: Question, claim: Json, groups: dict[str, list[int]], unchanged: Box) -> tuple[str, str]:
    """Charge for each group that changes. Returns in words what the counterfactual costs, and the prices."""
    world, row, weights = question.world, claim["row"], claim["weights"]
    require(groups, "no group is counted")
    question.charge_changes(unchanged, weights)
    question.budget = up(claim["budget"] or 0)
    paid, is_cheapest = _paid_groups(world, groups, _changed(row, claim["point"] or row), weights)
    prices = [f"{_group_name(world, *group)} {weight}" for group, weight in zip(groups.items(), weights, strict=True)]
    total = _float(sum(exact(weights[g]) for g in paid))
    return "at most " * (not is_cheapest) + repr(total), f"changes cost: {', '.join(prices)}"


def _distance(question: Question, claim: Json, cost: str) -> tuple[str, str]:
    """The same for a cost that gives each feature a term, and takes their sum, their Euclidean norm or the greatest."""
    world, row, point, budget = question.world, claim["row"], claim["point"] or claim["row"], claim["budget"]
    power, norm = NORMS[cost]
    cells, new_cells, terms, words = world.locate(row), world.locate(point), [], []
    for f, given in zip(world.timed(cells), claim["weights"], strict=True):
        fee, rate = (0, 0) if cost == "table" else given
        fees = given if cost == "table" else [fee * (1 << cell != cells[f]) for cell in range(question.sizes[f])]
        require(min(*fees, rate) >= 0, "a weight is negative")
        moved = exact(rate) ** power * (row[f] is not None), exact(row[f] or 0), power
        prices = [*(Price(exact(one) ** power, *moved) for one in fees[:-1]), Price(exact(fees[-1]) ** power)]
        paid = prices[new_cells[f].bit_length() - 1]
        paid = paid if cost == "table" else paid._replace(fee=exact(fee * (point[f] != row[f])) ** power)
        terms.append(paid.at(point[f] or 0))
        if cost != "linf":
            question.charge(f, prices)
        elif budget is not None:
            _keep_within(question, f, prices, exact(budget))
        if cost == "table":
            within = sum(1 << cell for cell, one in enumerate(fees) if one <= (budget or 0))
            words.append(world.allowing(f, within & question.box[f]))
        else:
            words.append(f"{world.name(f)} {fee}" + f" + {rate} a unit" * bool(rate))
        require(cost != "l2" or not (fee and rate and row[f] is not None), "a squared term has a fee and a rate")
    question.budget = 0 if cost == "linf" else up(exact(budget or 0) * abs(exact(budget or 0)) ** (power - 1))
    return repr(_float(max(terms) if cost == "linf" else sum(terms)) ** (1 / power)), f"{norm}: {', '.join(words)}"


def _keep_within(question: Question, f: int, prices: list[Price], budget: Fraction) -> None:
    """Leave a feature only the values that by themselves cost no more than the budget."""
    ends = []
    for price, (low, high) in zip(prices[:-1], question.ends[f][:-1], strict=True):
        if price.rate and price.fee <= budget:
            reach = (budget - price.fee) / price.rate
            low = max(low, math.nextafter(_float(price.origin - reach), -math.inf))
            high = min(high, math.nextafter(_float(price.origin + reach), math.inf))
        ends.append((low, high))
    question.box[f] &= sum(1 << c for c, price in enumerate(prices) if price.least(*question.ends[f][c]) <= budget)
    question.restrict(f, ends)


def _float(number: Fraction | int) -> float:
    return float(number) if -LANDMARKS[-1] <= number <= LANDMARKS[-1] else math.inf if number > 0 else -math.inf


def check_responsibility(world: World, claim: Json) -> Iterator[str]:
    row, label, groups = claim["row"], claim["class"], _groups(world, claim)
    cells, is_expected = world.locate(row), bool(claim.get("expected"))
    require(world.has_class(row, label), "the row has another class")
    kind = "Expected responsibility" if is_expected else "Responsibility"
    yield f"{kind} for {_class(world, label)} in the row with {world.values(row, list(cells))}:"
    if is_expected:
        yield "  Assumed: new values are drawn as often as the file says, which is not checked against any data."
    require(claim["causes"].keys() == groups.keys(), "a group has no score")  # It would count, and not be shown.
    alone = [([name], cause) for name, cause in claim["causes"].items()]
    for names, cause in world.timed([*alone, *claim.get("joint", ())]):
        own = sorted({f for name in names for f in groups[name]})
        others = {name: members for name, members in groups.items() if name not in names}
        index(0 if cause["fewest"] is None else cause["fewest"], len(groups) + 1)
        contingencies = Contingencies(world, row, label, own, others)
        least, most = contingencies.expected(cause) if is_expected else contingencies.plain(cause)
        named = " with ".join(_group_name(world, name, groups[name]) for name in names)
        yield f"  {named}{', as one' * (len(names) > 1)}: {_between(least, most)}"


def _between(least: Fraction, most: Fraction) -> str:
    return str(least) if least == most else f"from {least} to {most}"


class Draw(NamedTuple):
    """New values for some features, their cells, and how often they are drawn."""

    values: dict[int, float | None]
    cells: Box
    times: int


class Contingencies:
    """Changes of other groups that keep a row's class, and after which a change of some features `own` flips it."""

    def __init__(self, world: World, row: Point, label: int, own: list[int], others: dict[str, list[int]]) -> None:
        self.world, self.row, self.label, self.own, self.others = world, row, label, own, others
        self.cells, self.shared = world.locate(row), {f for members in others.values() for f in members}

    def plain(self, cause: Json) -> tuple[Fraction, Fraction]:
        """Bounds on 1 / (1 + the fewest other groups that must change)."""
        least = Fraction(0) if cause["witness"] is None else Fraction(1, 1 + self._size(cause))
        if (fewest := cause["fewest"]) != 0:
            question = self._question(cause["pairs"], fewest)
            (question.refute_pairs if cause["pairs"] else question.refute_leaving)(self.label, cause["proofs"])
        return least, Fraction(0) if fewest is None else Fraction(1, 1 + fewest)

    def _size(self, cause: Json) -> int:
        """How many other groups its witness changes."""
        (kept, flipped), contingency = cause["witness"], set(cause["contingency"]) & self.others.keys()
        allowed = {f for other in contingency for f in self.others[other]}
        require(set(_changed(self.row, kept)) <= allowed, "a contingency is too small")
        require(set(_changed(kept, flipped)) <= set(self.own), "the witness of a cause changes too much")
        flips = self.world.has_class(kept, self.label) and self.world.leaves_class(flipped, self.label)
        require(flips, "the witness of a cause does not flip the class")
        return len(contingency)

    def _question(self, of_pairs: bool, fewest: int | None) -> Question:
        """Is there a contingency of fewer groups than this? It is the twin of the row that flips."""
        question, own = Question(self.world, {}), self.own
        if of_pairs:
            question.add_twin(own, {f: self.cells[f] for f in own if f not in self.shared})
        else:  # It is enough that no row which changes these features and so few others has another class.
            require(self.shared.isdisjoint(own), "a group that shares features needs a proof about pairs")
        if len(own) == 1 and self._is_the_rows({own[0]: self.cells[own[0]]}):
            question.box[own[0]] &= ~self.cells[own[0]]  # It has to change.
        twin_row = {question.twin[f]: cells for f, cells in self.cells.items()}
        counted = [[question.twin[f] for f in members] for members in self.others.values()]
        question.charge_groups(counted, [1.0] * len(counted), twin_row)
        question.budget = ONE * (len(counted) if fewest is None else fewest - 1)
        return question

    def _is_the_rows(self, cells: Box) -> bool:
        """Whether values in these cells are, to the model and under any contingency, no change at all."""
        is_still = (self.world.is_still(f, cell.bit_length() - 1) for f, cell in cells.items())
        return self.shared.isdisjoint(cells) and meets(cells, self.cells) and all(is_still)

    def expected(self, cause: Json) -> tuple[Fraction, Fraction]:
        """Bounds on the greatest chance that a drawn value flips the class under a smallest contingency, over its size.

        `draws` lists values of the features, each with how often it is drawn. Those outside the domain are not drawn.
        """
        draws = [self._draw(*given) for given in self.world.timed(cause["draws"])]
        fewest, chance, most = cause["fewest"], Fraction(0), Fraction(1)
        if fewest != 0:
            self._refute_draws(draws, fewest, {}, cause["proofs"])
        if fewest is None:
            return Fraction(0), Fraction(0)
        if cause["witness"] is not None and self._size(cause) == fewest:  # Or a smaller one might set the score.
            chance = self._chance(cause["witness"][0], draws)
        if chance and cause["parts"] is not None:
            most = max(self._chances(cause["parts"], fewest, draws))
        return chance / (1 + fewest), most / (1 + fewest)

    def _draw(self, given: Json, count: Json) -> Draw:
        values = dict(zip(self.own, given, strict=True))
        return Draw(values, {f: self.world.cell_of(f, value) for f, value in values.items()}, multiplier(count))

    def _chance(self, kept: Point, draws: list[Draw]) -> Fraction:
        flipping = allowed = 0
        for draw in self.world.timed(draws):
            if self.world.has(point := [draw.values.get(f, old) for f, old in enumerate(kept)]):
                allowed += draw.times
                flipping += draw.times * self.world.leaves_class(point, self.label)
        return Fraction(flipping, allowed or 1)

    def _chances(self, parts: Json, size: int, draws: list[Draw]) -> Iterator[Fraction]:
        """Splits divide the contingencies into parts. In each, only the draws that it lists may flip the class."""
        pending = [self.world.open]
        for part in self.world.timed(parts):
            box = pending.pop()
            if "split" in part:
                f, (first, end) = index(part["split"], self.world.count), part["cells"]
                inside = span(first, end, len(self.world.ends[f]))
                pending += [box | {f: box[f] & side} for side in (~inside, inside)]
                continue
            listed = {index(k, len(draws)) for k in part["flipping"]}
            self._refute_draws(
                rest := [d for k, d in enumerate(draws) if k not in listed], size + 1, box, part["proofs"]
            )
            flipping = sum(draws[k].times for k in listed)
            keeping = sum(draw.times for draw in self.world.timed(rest) if self._is_always_allowed(draw, box))
            yield Fraction(flipping, flipping + keeping or 1)
        require(not pending, "a part of the contingencies is missing")

    def _refute_draws(self, draws: list[Draw], fewest: int | None, part: Box, proofs: Json) -> None:
        """None of these draws flips the class under a contingency in this box, of fewer groups than this."""
        if not (draws := [draw for draw in draws if all(draw.cells.values()) and not self._is_the_rows(draw.cells)]):
            return
        question = self._question(True, fewest)
        question.box |= {question.twin[f]: question.box[question.twin[f]] & cells for f, cells in part.items()}
        for f in self.own:  # In each cell, it lies between the least and the greatest value that is drawn.
            drawn: list[list[float]] = [[] for _ in question.ends[f]]
            for draw in draws:
                drawn[draw.cells[f].bit_length() - 1].append(draw.values[f] or 0.0)
            question.restrict(f, [(min(some, default=1.0), max(some, default=0.0)) for some in drawn[:-1]])
            question.box[f] &= -1 if drawn[-1] else self.world.present(f)
        question.constraints += [[draw.cells for draw in draws]] * (len(self.own) > 1)
        question.refute_pairs(self.label, proofs)

    def _is_always_allowed(self, draw: Draw, part: Box) -> bool:
        """Whether every contingency in a box surely stays in the domain, once it is given a draw."""
        world, after, moved = self.world, part | draw.cells, set(draw.cells)
        if world.tied & moved:  # A derived column would move too.
            return self._is_the_rows(draw.cells) and len(moved) == 1
        for v, inequality in world.inequalities.items():
            after[v] = OFF | ON
            if not draw.cells.keys().isdisjoint(inequality.factors):
                after[v] &= ON if self._always_meets(inequality, draw, part) else OFF | ON
                moved.add(v)
        if self._is_the_rows(draw.cells) and moved == draw.cells.keys():
            return True
        touched = (boxes for boxes in world.constraints[: world.declared] if any(moved & box.keys() for box in boxes))
        is_met = all(any(lies_in(after, box) for box in boxes) for boxes in touched)
        return all(draw.cells.values()) and world.region is None and is_met

    def _always_meets(self, inequality: Inequality, draw: Draw, part: Box) -> bool:
        world, worst = self.world, [draw.values.get(f) for f in range(self.world.columns)]
        for f in inequality.factors.keys() - draw.values.keys():
            ends = (end for cell in world.cells(part[f] & world.present(f)) for end in world.ends[f][cell])
            worst[f] = (min if inequality.factors[f] > 0 else max)(ends, default=None)
        return any(worst[f] is None for f in inequality.factors) or inequality.holds(worst)


def check_family(world: World, claim: Json) -> Iterator[str]:
    family = Family(world, claim)
    row = world.values(claim["row"], range(world.count))
    groups = _grouping(world, _groups(world, claim))
    yield f"Of all the explanations{groups} for {_class(world, claim['class'])} in the row with {row}:"
    for fact in world.timed(claim["facts"]):
        yield from (f"  {line}" for line in FACTS[fact["kind"]](family, fact))


class Family:
    """Some sets of groups that suffice for a row's class, and some whose change flips it. Each set is a bit mask.

    A set of fixed groups suffices if it holds one of the first kind, and does not if it misses one of the second. A
    *cover* shows that every set in question does one or the other, so that the unlisted sets hold no surprise.
    """

    def __init__(self, world: World, claim: Json) -> None:
        row, label, groups = claim["row"], claim["class"], _groups(world, claim)
        self.world, self.members, cells = world, list(groups.values()), world.locate(row)
        self.names, self.count = [_group_name(world, *group) for group in groups.items()], len(groups)
        require(world.has_class(row, label), "the row has another class")
        self.reasons = [self.set_of(reason["fixed"]) for reason in claim["reasons"]]
        self.flips = [self.set_of(flip["free"]) for flip in claim["flips"]]
        for fixed, reason in zip(world.timed(self.reasons), claim["reasons"], strict=True):
            held = cells.keys() - self.features(~fixed)
            Question(world, {f: cells[f] for f in held}).refute_leaving(label, reason["proofs"])
        for free, flip in zip(world.timed(self.flips), claim["flips"], strict=True):
            require(set(_changed(row, flip["row"])) <= self.features(free), "a witness changes too much")
            require(world.leaves_class(flip["row"], label), "a witness keeps the class")

    def set_of(self, groups: Json) -> int:
        return sum({1 << index(g, self.count) for g in groups})

    def features(self, groups: int) -> set[int]:
        return {f for g, members in enumerate(self.members) if groups >> g & 1 for f in members}

    def named(self, groups: int) -> str:
        return "{" + ", ".join(self.names[g] for g in World.cells(groups)) + "}"

    def cover(self, steps: Json, free: int = 0, unused: int = 0, budget: Inequality = ALWAYS) -> None:
        """No set within the budget that leaves these groups `free` is undecided by the sets without an `unused` group.

        Each group is a variable that is 1 if it is fixed. For an undecided set each listed one gives an inequality,
        and the budget is the last. Splits fix or free a group, and each branch ends in a Farkas step.
        """
        listed, pending = [*((one, -1) for one in self.reasons), *((one, 1) for one in self.flips)], [(0, free)]
        for step in self.world.timed(steps):
            fixed, free = pending.pop()
            if "split" in step:
                group = 1 << index(step["split"], self.count)
                pending += [(fixed | group, free), (fixed, free | group)]
                continue
            factors, most = Counter[int](), Fraction(0)
            for place, share in step["farkas"]:
                inequality = budget
                if index(place, len(listed) + 1) < len(listed):
                    groups, sign = listed[place]
                    require(not groups & unused, "a cover uses a set that has the group in question")
                    inequality = Inequality(
                        dict.fromkeys(World.cells(groups), sign), groups.bit_count() * (sign < 0) - 1
                    )
                most += multiplier(share) * inequality.constant
                factors.update({g: share * factor for g, factor in inequality.factors.items()})
            most += sum(w if fixed >> g & 1 else 0 if free >> g & 1 else max(w, 0) for g, w in factors.items())
            require(most < 0, "a branch of a cover does not rule out its sets")
        require(not pending, "a branch of a cover is missing")

    def minimal(self, sets: list[int]) -> list[int]:
        found: list[int] = []
        for one in self.world.timed(sorted(set(sets), key=lambda one: (one.bit_count(), one))):
            found += [one] * all(smaller & ~one for smaller in found)
        return found

    def attribution(self, fact: Json) -> Iterator[str]:
        """With every set decided, the minimal reasons are the minimal ones among those listed."""
        self.cover(fact["cover"])
        reasons = self.minimal(self.reasons)
        yield f"Minimal sufficient reasons: exactly {len(reasons)}. The share of them that each group is in:"
        for g, name in enumerate(self.names):
            yield f"  {name}: {Fraction(sum(reason >> g & 1 for reason in reasons), len(reasons))}"

    def smallest(self, fact: Json) -> Iterator[str]:
        """Weights are read as the decimals that they are written as, so that 0.1 + 0.2 ties with 0.3."""
        require(all(type(weight) is float and weight >= 0 for weight in fact["weights"]), "a weight is odd")
        weights = {g: Fraction(repr(weight)) for g, weight in zip(range(self.count), fact["weights"], strict=True)}
        given, excluded = self.set_of(fact["groups"]), self.set_of(fact["excluded"])
        least, unit = sum(weights[g] for g in World.cells(given)), math.lcm(*(w.denominator for w in weights.values()))
        lighter = Inequality({g: -weight * unit for g, weight in weights.items()}, least * unit - 1)
        require(not self.reasons, "a smallest reason lists other reasons")  # A set that is decided then fails.
        self.cover(fact["cover"], excluded, budget=lighter)
        without = f" without any of {self.named(excluded)}" * bool(excluded)
        if set(weights.values()) == {1}:
            yield f"Smallest: no sufficient reason{without} has fewer groups than the {least} of {self.named(given)}."
        else:
            prices = ", ".join(f"{name} {weight}" for name, weight in zip(self.names, fact["weights"], strict=True))
            said = f"weighs less than the {_float(least)} of {self.named(given)}"
            yield f"Smallest: no sufficient reason{without} {said}, where the weights are: {prices}."

    def irrelevance(self, fact: Json) -> Iterator[str]:
        """A group is in some minimal reason exactly if it is in some minimal set whose change flips the class."""
        self._in_none(group := index(fact["group"], self.count), None, fact["cover"])
        yield f"Irrelevant: {self.names[group]} is in no minimal sufficient reason."

    def _in_none(self, group: int, size: int | None, cover: Json) -> None:
        """No minimal flipping set of at most this size has the group: it would not flip, or would without the group."""
        if size != 0 and not (cover is None and self.world.idle >= set(self.members[group])):
            few = Inequality(dict.fromkeys(range(self.count), 1), (size or self.count) - self.count)
            self.cover(cover, 1 << group, 1 << group, few)

    def responsibility(self, fact: Json) -> Iterator[str]:
        yield "Minimal responsibility, 1 / the size of the smallest minimal set that has the group and flips the class:"
        for group, cause in zip(self.world.timed(range(self.count)), fact["causes"], strict=True):
            least, fewest = Fraction(0), cause["fewest"]
            if cause["flip"] is not None:  # It flips, and without the group it would leave a reason fixed.
                flip = self.flips[index(cause["flip"], len(self.flips))]
                reason = self.reasons[index(cause["reason"], len(self.reasons))]
                require(flip & reason == 1 << group, "a set flips the class without the group in question")
                least = Fraction(1, flip.bit_count())
            self._in_none(group, fewest if fewest is None else index(fewest, self.count + 1), cause["cover"])
            most = Fraction(0) if fewest is None else Fraction(1, 1 + fewest)
            yield f"  {self.names[group]}: {_between(least, most)}"


FACTS = {
    "attribution": Family.attribution,
    "smallest": Family.smallest,
    "irrelevance": Family.irrelevance,
    "responsibility": Family.responsibility,
}


def check_monotone(world: World, claim: Json) -> Iterator[str]:
    """A number's rank is its value times a sign. A category's is its level's place in a list."""
    f, label, sign, step = index(claim["feature"], world.count), claim["class"], claim["sign"], claim["step"]
    require(sign in (1, -1) and step >= 0, "a move is odd")
    if (levels := world.features[f]["levels"]) is None:
        rank: Callable[[float], float | None] = lambda value: sign * value  # noqa: E731
        move = f"{'raising' if sign > 0 else 'lowering'} {world.name(f)} alone" + f", by {step} or more," * bool(step)
    else:
        places = {index(code, len(levels)): place for place, code in enumerate(claim["order"])}
        require(len(places) == len(claim["order"]) and not step, "the order of a category's levels is odd")
        rank = places.get  # type: ignore[assignment]
        move = f"moving {world.name(f)} alone to a later one of {', '.join(world.value(f, code) for code in places)}"
    statement = f"{move} never loses the class {_class(world, label)}"
    if claim["pair"] is not None:
        before, after = claim["pair"]
        is_move = _changed(before, after) == [f] and rank(before[f]) < rank(after[f])  # type: ignore[operator]
        is_lost = world.has_class(before, label) and world.leaves_class(after, label)
        require(
            is_move and is_lost and abs(exact(after[f]) - exact(before[f])) >= step, "the pair is no counterexample"
        )
        rows = f"{world.values(before, range(world.count))} loses it with {world.values(after, [f])}"
        yield f"Refuted: {statement}. The row with {rows}."
        return
    world.shown.append(Shown(_example(world, {}, claim), range(len(world.classes))))
    question, ranks = Question(world, {}), {}
    for cell in world.timed(world.cells(world.open[f] & world.present(f))):
        low, high = world.ends[f][cell]
        values = [low, high] if levels is None else range(int(low), int(high) + 1)
        ranks[cell] = [own for own in map(rank, values) if own is not None]
    beyond = cells_beyond({cell: max(some) for cell, some in ranks.items() if some}, True)
    later = {c: beyond(min(some)) & ~(world.is_still(f, c) << c) for c, some in ranks.items() if some}
    question.order = Order(f, later, sign if levels is None else 0)
    question.add_twin([f], {})
    if levels is None:
        question.inequalities.append(Inequality({f: Fraction(sign), question.twin[f]: Fraction(-sign)}, -exact(step)))
    question.refute_pairs(label, claim["proofs"])
    yield f"Holds: {statement}."
    yield from _hindrances(world, {}, [f])


def check_ignores(world: World, claim: Json) -> Iterator[str]:
    box, features = world.box(claim["box"]), sorted({index(f, world.count) for f in claim["features"]})
    names = ", ".join(map(world.name, features))
    statement = f"rows where {world.described(box)} that differ only in {names} have the same class"
    if claim["pair"] is None and not features:
        world.shown.append(Shown(_example(world, box, claim), range(len(world.classes))))
        names = ", ".join(map(world.name, range(world.count)))
        yield f"Holds: the model has no features but {names}. That does not exclude proxies."
    elif claim["pair"] is None:
        world.shown.append(Shown(_example(world, box, claim), range(len(world.classes))))
        # Of two different classes, one is not the last.
        for label, proofs in zip(range(len(world.classes) - 1), claim["proofs"], strict=True):
            question = Question(world, box)
            question.add_twin(features, {})
            question.refute_pairs(label, proofs)
        yield f"Holds: {statement}. That does not exclude proxies."
        yield from _hindrances(world, box, features)
    else:
        one, other = claim["pair"]
        is_inside = meets(box, world.locate(one)) and meets(box, world.locate(other))
        differ = any(world.has_class(one, k) and world.leaves_class(other, k) for k in range(len(world.classes)))
        require(is_inside and differ and set(_changed(one, other)) <= set(features), "the pair is no counterexample")
        changed = world.values(other, _changed(one, other))
        yield f"Refuted: {statement}. The class of {world.values(one, range(world.count))} changes with {changed}."


def _hindrances(world: World, box: Box, features: list[int]) -> Iterator[str]:
    """Whatever keeps a feature from differing makes a claim about two rows say less."""
    inside = world.within(box)
    constrained = {f for boxes in world.constraints[: world.declared] for some in boxes for f in some}
    constrained |= {f for inequality in world.inequalities.values() for f in inequality.factors}
    constrained = world.sources(constrained)
    if world.region is not None:
        yield "  But this says nothing of changes that lead out of the plausible region."
    for f in features:
        if len({(cell, end) for cell in world.cells(inside[f]) for end in world.ends[f][cell]}) < 2:
            yield f"  But {world.name(f)} has only one value there, so this says nothing about it."
        elif f in constrained:
            yield f"  But the constraints limit {world.name(f)}, and this says nothing of changes that break them."


class Aggregate(NamedTuple):
    """A feature that is a function of the values of the records that are present."""

    function: str
    values: dict[int, Fraction]  # By record, for those that count.
    noise: Fraction  # How far the feature may lie from the true value, by the rounding of any order of addition.

    @classmethod
    def of(cls, given: Json, stored: float | None, bits: int) -> "Aggregate":
        function, values = given["function"], {k: exact(x) for k, x in enumerate(given["values"]) if x is not None}
        is_known = function in ("sum", "mean", "min", "max") or (function == "count" and set(values.values()) <= {1})
        require(is_known, "an aggregate is odd")
        total, largest = (
            sum(map(abs, values.values()), Fraction(0)),
            max(map(abs, values.values()), default=Fraction(0)),
        )
        is_whole = all(x.denominator == 1 for x in values.values()) and total < 2 ** {32: 24, 64: 53}[bits]
        adding, last = total / 2**52 * (not is_whole), Fraction(1, 2 ** {32: 23, 64: 52}[bits])
        noises = {"sum": (len(values) * adding + last * total) * (not is_whole), "mean": adding + last * largest}
        one = cls(function, values, noises.get(function, Fraction(0)))
        error = one.error(stored, values)  # The row's own value may have been worked out less precisely.
        require(error <= total / 2**20, "an aggregate of the row is not that of its records")
        return one._replace(noise=max(one.noise, Fraction(error)))

    def error(self, value: float | None, present: Container[int]) -> Fraction | float:
        """How far a value is from the aggregate of some records."""
        some = [x for record, x in self.values.items() if record in present]
        if value is None or (not some and self.function not in ("count", "sum")):
            return 0 if value is None and not some and self.function not in ("count", "sum") else math.inf
        true = min(some) if self.function == "min" else max(some) if self.function == "max" else sum(some)
        return abs(exact(value) - (Fraction(true, len(some)) if self.function == "mean" else true))

    def inequality(self, question: Question, v: int, first: int, kind: int, branch: Branch) -> Inequality:
        """One of six that tie the variable `v` to the records' own, which are numbered from `first` and 1 if present.

        The kinds come in pairs: the records reach the variable's least value, or keep to its greatest; some count, or
        none does; and the variable is at most, or at least, what the records that may be present can give.
        """
        sign, cells, missing = 1 - 2 * (kind % 2), branch.box[v], 1 << question.sizes[v] - 1
        values = {first + record: sign * x for record, x in self.values.items()}
        if self.function in ("count", "sum"):
            return Inequality(values | {v: -sign}, self.noise) if kind < 2 else NEVER
        if kind in (2, 3):
            applies = cells == missing if kind == 3 else not cells & missing
            return Inequality(dict.fromkeys(values, sign), kind - 3) if applies else NEVER
        by_all = self.function == ("min" if sign > 0 else "max")  # Every record, and not just one, must reach its end.
        if kind < 2 and (numbers := list(World.cells(cells & ~missing))):
            end = sign * exact(question.range_in(branch, v, numbers[-kind])[kind]) - self.noise
            if self.function == "mean":
                return Inequality({p: x - end for p, x in values.items()}, 0)
            if by_all:
                return Inequality({p: -1 for p, x in values.items() if x < end}, 0)
            return Inequality({p: 1 for p, x in values.items() if x >= end}, -1, guard={v: ~missing})
        if kind < 2 or not (possible := {p: x for p, x in values.items() if branch.box[p] & ON}):
            return NEVER
        top = min([max(possible.values()), *(x for p, x in possible.items() if by_all and branch.box[p] == ON)])
        shortfalls = {p: (x - top) / len(possible) for p, x in possible.items() if self.function == "mean"}
        return Inequality(shortfalls | {v: -sign}, top + self.noise, guard={v: ~missing})


class Records:
    """A row's related records. Deleting one takes along its children, and moves the features that are aggregates."""

    def __init__(self, world: World, claim: Json) -> None:
        self.world, self.row, self.label, self.names = world, claim["row"], claim["class"], claim["records"]
        require(not world.definitions, "a model with formulas has no claim about records")
        require(world.has_class(self.row, self.label), "the row has another class")
        self.every = range(len(self.names))
        pairs = zip(self.every, claim["parents"], strict=True)
        self.parents = {record: index(parent, record) for record, parent in pairs if parent is not None}
        self.aggregates = {}
        for given in world.timed(claim["aggregates"]):
            require(len(given["values"]) == len(self.names), "an aggregate is odd")
            f = index(given["feature"], len(self.row))
            self.aggregates[f] = Aggregate.of(given, self.row[f], world.lattices[f].bits)

    def set_of(self, records: Json) -> set[int]:
        return {index(record, len(self.names)) for record in records}

    def named(self, records: Iterable[int]) -> str:
        return ", ".join(json.dumps(self.names[record], ensure_ascii=False) for record in sorted(records)) or "nothing"

    def present(self, deleted: set[int]) -> set[int]:
        present = set(self.every) - deleted
        for record, parent in self.parents.items():
            present -= {record} if parent not in present else set()
        return present

    def deleted(self, witness: Json) -> set[int]:
        """The records that a witness deletes. Its row must be the one that this leaves."""
        present, row = self.present(deleted := self.set_of(witness["deleted"])), witness["row"]
        are_right = all(one.error(row[f], present) <= one.noise for f, one in self.world.timed(self.aggregates.items()))
        require(are_right and set(_changed(self.row, row)) <= set(self.aggregates), "a row is not that of its records")
        return deleted

    def question(self, kept: set[int], weights: Json = None, budget: float = 0, cause: Json = None) -> Question:
        """About the deletions of other records whose weights are within a budget.

        A `cause` is a record that is deleted too. If it has `differing` features, a twin row keeps that record.
        """
        cells, copies = self.world.locate(self.row), dict(self.aggregates)
        question = Question(self.world, {f: cells[f] for f in range(len(self.row)) if f not in copies})
        if is_pair := bool(cause) and cause["differing"] is not None:
            question.add_twin(differing := sorted({index(f, len(self.row)) for f in cause["differing"]}), {})
            left = self.present({cause["record"]})
            for f, one in self.aggregates.items():
                require(
                    f in differing or f in self.world.idle or one.values.keys() <= left, "a twin differs too little"
                )
                copies[question.twin[f]] = one
                copies[f] = one._replace(values={record: x for record, x in one.values.items() if record in left})
        first = len(question.sizes)
        for record in self.every:
            p, is_gone = question.new_indicator(), bool(cause) and record == cause["record"] and not is_pair
            question.box[p] = OFF if is_gone else ON if record in kept and record not in self.parents else OFF | ON
        rows: list[Any] = [self._budget(first, weights, budget)]
        for v, kind in self.world.timed(product(range(first), range(6))):
            rows.append(partial(copies[v].inequality, question, v, first, kind) if v in copies else NEVER)
        for record, parent in self.parents.items():
            rows.append(Inequality({first + parent: 1, first + record: -1}, 0))
            rows.append(Inequality({first + parent: -1, first + record: 1}, 0) if record in kept else NEVER)
        question.inequalities[:0], question.records = rows, range(first, len(question.sizes))
        return question

    def _budget(self, first: int, weights: Json, budget: float) -> Inequality:
        """A record costs its weight if it is absent although its parent is present."""
        factors, constant = Counter[int](), exact(budget)
        for record, weight in zip(self.every, map(exact, weights), strict=True) if weights else ():
            require(weight >= 0, "a weight is negative")
            factors.update({first + record: weight})
            factors.subtract({first + self.parents[record]: weight} if record in self.parents else {})
            constant -= weight * (record not in self.parents)
        return Inequality(dict(factors), constant) if weights else NEVER

    def reason(self, fact: Json) -> Iterator[str]:
        self.question(kept := self.set_of(fact["kept"])).refute_leaving(self.label, fact["proofs"])
        yield f"  Sufficient: with {self.named(kept)} kept, no deletion of other records gives another class."
        if fact["needed"] is not None:
            for record, witness in zip(sorted(kept), fact["needed"], strict=True):
                is_flip = self.deleted(witness) & kept <= {record} and self.world.leaves_class(
                    witness["row"], self.label
                )
                require(is_flip, f"the witness for {self.named([record])} is none")
            yield "  Minimal: that fails without any one of them."

    def flip(self, fact: Json) -> Iterator[str]:
        deleted, row, target = self.deleted(fact), fact["row"], fact["target"]
        flips = self.world.leaves_class(row, self.label) if target is None else self.world.has_class(row, target)
        require(flips, "a deletion does not give the class that it claims")
        moved = self.world.values(row, _changed(self.row, row))
        yield f"  Deleting {self.named(deleted)} changes to {moved}, and gives {self._wanted(target)}."

    def least(self, fact: Json) -> Iterator[str]:
        held, weights, budget, target = self.set_of(fact["held"]), fact["weights"], fact["budget"], fact["target"]
        question = self.question(held, None if budget is None else weights, budget or 0)
        wanted = self.world.disjuncts_against(self.label) if target is None else self.world.disjuncts_for(target)
        question.refute(question.sums_of(wanted), fact["proofs"])
        others = set(self.every) - held
        among = (
            f" among {self.named(others)}"
            if len(others) < len(held)
            else f" that spares {self.named(held)}" * bool(held)
        )
        limit = (
            ""
            if budget is None
            else f" of {math.floor(budget)} records or fewer"
            if set(weights) <= {1}
            else f" of weight {budget} or less"
        )
        priced = "" if budget is None or set(weights) <= {1} else f" The records weigh, in order: {weights}."
        yield f"  No deletion{limit}{among} gives {self._wanted(target)}.{priced}"

    def _wanted(self, target: int | None) -> str:
        return "another class" if target is None else _class(self.world, target)

    def responsibility(self, fact: Json) -> Iterator[str]:
        """No flip has at most `common` deletions, so no contingency has fewer. A cause may prove more of its own."""
        ones, common = [1] * len(self.names), fact["common"]
        if common != 0:
            self.question(set(), ones, index(common, len(ones) + 1)).refute_leaving(self.label, fact["proofs"])
        yield "  Responsibility:"
        for record, cause in zip(self.world.timed(self.every), fact["causes"], strict=True):
            least, fewest = Fraction(0), index(cause["fewest"], len(ones) + 1)
            if cause["witness"] is not None:
                (before, after), first = cause["witness"], self.deleted(cause["witness"][0])
                flips = self.world.has_class(before["row"], self.label) and self.world.leaves_class(
                    after["row"], self.label
                )
                require(flips and self.deleted(after) == first | {record}, f"{self.named([record])} does not flip it")
                least = Fraction(1, 1 + len(first))
            if fewest > common:
                self._refute_contingencies(cause | {"record": record})
            yield f"    {self.named([record])}: {_between(least, Fraction(fewest < len(ones), 1 + fewest))}"

    def _refute_contingencies(self, cause: Json) -> None:
        """None has fewer than `fewest` records. The cause can matter only while its ancestors are present."""
        lineage, weights = [cause["record"]], [int(record != cause["record"]) for record in self.every]
        while lineage[-1] in self.parents:
            lineage.append(self.parents[lineage[-1]])
        question = self.question(set(lineage[cause["differing"] is None :]), weights, cause["fewest"] - 1, cause)
        if cause["differing"] is None:
            question.refute_leaving(self.label, cause["proofs"])
        elif cause["differing"]:  # Otherwise the twin is the same row.
            question.refute_pairs(self.label, cause["proofs"])


def check_records(world: World, claim: Json) -> Iterator[str]:
    records = Records(world, claim)
    world.shown.append(Shown(records.row, [records.label]))
    yield f"The row with {world.values(records.row, range(world.count))} is predicted {_class(world, records.label)}."
    functions = ", ".join(f"{world.name(f)} (a {one.function})" for f, one in records.aggregates.items()) or "none"
    yield f"On trust, the file has its {len(records.names)} records, and what each gives these aggregates: {functions}."
    yield "With its other features held, and among the deletions that leave a row of the domain:"
    for fact in world.timed(claim["facts"]):
        checks = {"reason": records.reason, "flip": records.flip, "least": records.least}
        yield from (checks | {"responsibility": records.responsibility})[fact["kind"]](fact)


class Score:
    """A model's score. It is a rising link of its *raw* number, which is one of the model's sums times a sign."""

    def __init__(self, world: World, given: Json) -> None:
        self.world, self.sign, (self.kind, self.slope, self.intercept, self.error) = world, given["sign"], given["link"]
        self.k = index(given["sum"], world.zero if world.is_ensemble else len(world.start))
        require(self.kind in LINKS and self.sign in (1, -1) and self.slope > 0, "its score is odd")
        require(self.error >= 1e-12, "its score allows too little for the rounding of a link")
        require(not world.network and "coalitions" not in world.model, "its model has no such score")
        self.words = f"the {json.dumps(given['measure'])}"
        self.words += "" if given["target"] is None else f" of {json.dumps(given['target'], ensure_ascii=False)}"
        world.scores.append(given)

    def assumption(self) -> str:
        link = f"{self.kind}({self.slope * self.sign} * sum {self.k} + {self.intercept})"
        return f"Trusted, unless `--model` is given: that {self.words} is {link}, to within a share {self.error}."

    def bounds(self, raw: float | Fraction) -> Range:
        """The least and the most that the library can make of a raw number."""
        score = LINKS[self.kind](self.slope * float(raw) + self.intercept)
        return score - (error := self.error * max(1.0, abs(score))), score + error

    def at(self, point: Point) -> Range:
        """The least and the most that the library's score of a row can be."""
        world = self.world
        world.shown.append(Shown(point, range(len(world.classes))))
        raws = [self.sign * end for row in world.completed(point) for end in world.sum_at(self.k, row)]
        return self.bounds(min(raws))[0], self.bounds(max(raws))[1]

    def reaching(self, question: Question, sign: int, least: Fraction, row: int = 0) -> Sum:
        """The sum that holds wherever the raw number, times a sign, may be at least this."""
        world, k, factor = self.world, self.k, sign * self.sign
        if not world.is_ensemble:
            return question.weighted({k: factor}, row, least - factor * exact(world.start[k]) - world.margin(k))
        total = question.difference_of_totals((k, world.zero) if factor > 0 else (world.zero, k), row)
        return total._replace(floor=lambda leaves: total.floor(leaves) + least, replay=lambda _: None)

    def tangent(self, question: Question, height: float, width: float) -> Sum:
        """The pairs whose links are this far apart are a convex set. This touches it where the lower has a height."""
        of_high, of_low, low, high = Fraction(1), Fraction(1), 0.0, width
        if self.kind != "line":
            require(self.kind == "logistic" and 1e-12 < height < height + width < 1 - 1e-12, "a tangent is odd")
            ends = exact(height + width), exact(height)
            of_high, of_low = (p * (1 - p) / max(q * (1 - q) for q in ends) for p in ends)
            high, low = (math.log(p / (1 - p)) for p in ends)
        # What is taken off covers the rounding of the logarithms, and of the sum of the height and the width.
        least = of_high * exact(high - self.intercept) - of_low * exact(low - self.intercept) - exact(self.error) / 100
        sums = (self.reaching(question, sign, Fraction(0), row) for sign, row in ((1, 1), (-1, 0)))
        return question.mixed(list(zip((of_high, of_low), sums, strict=True)), least / exact(self.slope))


def _scored(score: Score, point: Point) -> str:
    low, high = score.at(point)
    return f"It is from {low!r} to {high!r} in the row with {score.world.values(point, range(score.world.count))}."


def check_scores(world: World, claim: Json) -> Iterator[str]:
    score, (least, most), rows = Score(world, claim["score"]), claim["limits"], claim["rows"]
    limits = [f"at {end} {given + 0.0!r}" for end, given in (("least", least), ("most", most)) if given is not None]
    statement = f"{score.words} is always {' and '.join(limits) or 'within its own range'}"
    low, high = score.at(rows[0])
    yield score.assumption()
    if claim["refuted"]:
        require((least is not None and high < least) or (most is not None and low > most), "the counterexample is none")
    for sign, end, raw, proofs in zip((-1, 1), (least, most), claim["raws"], claim["proofs"], strict=True):
        if end is not None and not claim["refuted"]:
            require(sign * score.bounds(raw)[sign > 0] <= sign * end, "a raw number's score is beyond its limit")
            question = Question(world, {})
            question.refute([[score.reaching(question, sign, sign * exact(raw))]], proofs)
    yield f"{'Refuted' if claim['refuted'] else 'Holds'}: {statement}."
    yield from (f"  {_scored(score, row)}" for row in rows)


def check_gap(world: World, claim: Json) -> Iterator[str]:
    score, most, (one, other) = Score(world, claim["score"]), claim["most"] + 0.0, claim["rows"]
    features = sorted({index(f, world.count) for f in claim["features"]})
    require(set(_changed(one, other)) <= set(features) and most >= 0, "the pair differs in too much")
    lower, higher = sorted(map(score.at, (one, other)))
    yield score.assumption()
    if claim["refuted"]:
        require(higher[0] - lower[1] > most, "the pair is no counterexample")
    elif claim["proofs"] is None:
        require(world.idle >= set(features) or (score.kind == "logistic" and most >= 1), "a gap has no proof")
    else:
        (question := Question(world, {})).add_twin(features, {})
        if score.kind == "line":  # Its error grows with the score, which no row's leaves and terms can take further.
            tops = (question.most_of(score.reaching(question, sign, Fraction(0))) for sign in (1, -1))
            size = max(1.0, score.slope * float(max(tops)) + abs(score.intercept))
        width, error = claim["width"], 2 * score.error * (size if score.kind == "line" else 1.0)
        require(0 < width <= most - error and claim["tangents"], "a gap leaves no room for rounding")
        question.refute([[score.tangent(question, height, width) for height in claim["tangents"]]], claim["proofs"])
    statement = f"changing only {', '.join(map(world.name, features))} moves {score.words} by at most {most!r}"
    yield f"{'Refuted' if claim['refuted'] else 'Holds'}: {statement}."
    yield from (f"  {_scored(score, row)}" for row in (one, other)[: 1 + (one != other)])
    yield from () if claim["refuted"] else _hindrances(world, {}, features)


class Rivals(Question):
    """A question about a row under two models. A leaf holds one of the first model's and one of the other's.

    The trees are the other model's, each walked together with any tree that it `matches`, and then the first's rest.
    """

    def __init__(self, world: World, other: World, matches: Json) -> None:
        super().__init__(world, {})
        require(not (world.network or other.network), "a network is compared with another model")
        matched = [index(tree, len(world.trees)) for tree in matches if tree is not None]
        require(len(set(matched)) == len(matched) and len(matches) == len(other.trees), "a tree is matched twice")
        rest, nothing = sorted(set(range(len(world.trees))).difference(matched)), [Leaf({}, ({},))]
        firsts = [nothing if tree is None else world.trees[tree] for tree in (*matches, *rest)]
        pairs = list(zip(firsts, [*other.trees, *[nothing] * len(rest)], strict=True))
        self.held = 0  # The conditions of the leaves so far.
        self.trees, self.second = [list(self._together(*pair)) for pair in pairs], Question(other, {})
        places = {tree: place for place, tree in enumerate((*matches, *rest))}
        self.homes = [places[tree] for tree in range(len(world.trees))]
        # Whether they can differ only where their leaves do, since both add and decide in the same way.
        same = all(world.model.get(key) == other.model.get(key) for key in ARITHMETIC)
        is_plain = world.model["repeatable"] and not (world.linear or other.linear)
        self.round_alike = same and is_plain and matched == sorted(matched)

    def _together(self, first: list[Leaf], second: list[Leaf]) -> Iterator[Leaf]:
        for one in self.world.timed(first):
            reached = self.box | one.box
            for leaf in (leaf for leaf in second if meets(leaf.box, reached)):
                self.held += 1 + len(one.box) + len(leaf.box)
                limit_pairs(0, self.held, max(self.sizes))
                yield Leaf(one.box | {f: cells & reached[f] for f, cells in leaf.box.items()}, one.values + leaf.values)

    def refute_differing(self, label: int, theirs: int, proofs: Json, is_renamed: bool) -> Iterator[Range]:
        """No row has a class by the first model and lacks it by the other. It gives each cut's scale and tolerance."""
        pairs = list(product(self.world.disjuncts_for(label), self.second.world.disjuncts_against(theirs)))
        disjuncts, cuts = [], []
        for (kept, lost), proof in zip(self.world.timed(pairs), proofs, strict=True):
            flips, stays = [self.second.sum_of(one, 1) for one in lost], list(map(self._in_own_order, kept))
            disjuncts.append(flips + stays)
            cuts.append(own := list[Sum]())
            for j, k, scale, epsilon, tolerance in proof["cuts"]:
                require(scale > 0 <= tolerance and epsilon >= 0, "a cut is odd")
                cut = self.mixed(
                    [(Fraction(1), flips[index(j, len(lost))]), (exact(scale), stays[index(k, len(kept))])]
                )
                if epsilon:
                    is_mirrored = lost[j] == kept[k][::-1] and scale == 1 and not (tolerance or is_renamed)
                    require(self.round_alike and is_mirrored, "a cut counts leaves, but the models round apart")
                    cut = self._counting(cut, lost[j], exact(epsilon))
                if tolerance:
                    cut = self._beyond(cut, lost[j], kept[k], exact(scale), exact(tolerance))
                    yield scale, tolerance
                own.append(cut)
        self.refute(disjuncts, proofs, cuts)

    def _in_own_order(self, comparison: ScoreComparison) -> Sum:
        total = self.sum_of(comparison)
        return total._replace(replay=lambda trees: total.replay([trees[place] for place in self.homes]))

    @staticmethod
    def _counting(cut: Sum, lost: ScoreComparison, epsilon: Fraction) -> Sum:
        """As between twins, the class cannot change unless some leaf moves the rival up or the class down."""

        def weigh(leaf: Leaf) -> int:
            (before, now), (rival, own) = leaf.values, lost
            helps = now.get(rival, 0) > before.get(rival, 0) or now.get(own, 0) < before.get(own, 0)
            return cut.weigh(leaf) + up(epsilon) * helps

        return cut._replace(weigh=weigh, floor=lambda leaves: cut.floor(leaves) + epsilon)

    def _beyond(self, cut: Sum, lost: ScoreComparison, kept: ScoreComparison, scale: Fraction, least: Fraction) -> Sum:
        """The cut for the rows in which the two leads add up to at least this."""
        require(not (self.world.is_ensemble or self.second.world.is_ensemble), "ties are left out of an ensemble")
        for (ahead, behind), world, factor in (lost, self.second.world, 1), (kept, self.world, scale):
            least -= factor * (exact(world.start[ahead]) - exact(world.start[behind]))
        return cut._replace(floor=lambda _: least)


def _rival(world: World) -> World:
    if world.other is None:
        raise Invalid("it has no other model")
    return world.other


def _pair_of(world: World, labels: Json) -> str:
    return f"{_class(world, labels[0])} by the model and {_class(_rival(world), labels[1])} by the other"


def check_agree(world: World, claim: Json) -> Iterator[str]:
    other, row, places, labels = _rival(world), claim["row"], claim["places"], range(len(world.classes))
    require(sorted(places) == list(labels) == list(range(len(other.classes))), "the two models' classes do not match")
    statement, ties = "the two models give every row the same class", list[Range]()
    if other.classes != [world.classes[places.index(label)] for label in labels]:
        statement += f", where {', '.join(f'{_class(other, places[k])} means {_class(world, k)}' for k in labels)}"
    if claim["refuted"]:
        own = next(label for label in labels if world.has_class(row, label))
        require(other.leaves_class(row, places[own]), "the counterexample is none")
        yield f"Refuted: {statement}. They differ on the row with {world.values(row, range(world.count))}."
        return
    for one in world, other:
        one.locate(row)
        one.shown.append(Shown(row, labels))
    if claim["proofs"] is None:
        require(world.model == other.model and places == list(labels), "the other model is no copy")
    else:
        question = Rivals(world, other, claim["matches"])
        for label, proofs in zip(labels, claim["proofs"], strict=True):
            ties += question.refute_differing(label, places[label], proofs, places != list(labels))
    yield f"Holds: {statement}{', except near ties' * bool(ties)}."
    if claim["proofs"] is None and not world.model["repeatable"]:
        yield "  That rests on their having the same form, which does not say how each rounds at a tie."
    if ties:
        scale, tolerance = min(scale for scale, _ in ties), max(tolerance for _, tolerance in ties)
        yield f"  Where they differ, the other's lead plus {scale} times the model's lead is below {tolerance}."


def check_differ(world: World, claim: Json) -> Iterator[str]:
    box, worlds = world.box(claim["box"]), (world, _rival(world))
    for one, label, proofs in zip(worlds, claim["classes"], claim["proofs"], strict=True):
        require(meets(box, one.locate(claim["row"])), "the example is outside the claim's conditions")
        one.shown.append(Shown(claim["row"], [label]))
        Question(one, box).refute_leaving(label, proofs)
    yield f"Holds: every row where {world.described(box)} is predicted {_pair_of(world, claim['classes'])}."


CLAIMS = {
    "scores": check_scores,
    "gap": check_gap,
    "agree": check_agree,
    "differ": check_differ,
    "records": check_records,
    "reason": check_reason,
    "forces": check_forces,
    "nearest": check_nearest,
    "responsibility": check_responsibility,
    "ignores": check_ignores,
    "family": check_family,
    "monotone": check_monotone,
}


def limit_text(content: bytes) -> None:
    limit(len(content), "bytes")
    limit(content.count(b"[") + content.count(b"{"), "lists and objects")


def limit_pairs(leaves: int, conditions: int, cells: int) -> None:
    limit((8 * leaves + conditions) * (1 + cells // 1024), "conditions on two rows")


def limit_claims(outline: Outline, domains: Json, claims: Json) -> None:
    """Work out from the counts alone what checking would hold, do and print."""
    classes, work, printed = len(outline.classes), 0, 0
    named, described = len(str(outline.classes)), [len(str(feature)) for feature in outline.features]
    for domain, some in _by_domain(domains, claims):
        extents, constraints = domain["features"], constraints_of(domain)
        trees = domain["region"]["trees"] if "region" in domain else []
        region = Outline.of({"trees": trees, "features": extents, "classes": [], "linear": []})
        cells = [len(own) + len(more["cuts"]) + 2 for own, more in zip(outline.cuts, extents, strict=True)]
        limit(max(cells), "cells of one feature")
        boxes = [box for constraint in constraints for box in constraint["boxes"]]
        compared = [[index(int(f), len(cells)) for f in one["factors"]] for one in domain.get("comparisons", ())]
        stairs = [sum(cells[f] for f in some) for some in compared if len(some) == 2]
        cells += [2] * len(compared)
        members = [f for claim in some for group in claim.get("groups", {}).values() for f in group]
        mentions = Counter([*(int(f) for box in boxes for f in box), *members])
        proofs = [proof["steps"] for claim in some for proof in _proofs(claim)]
        lemmas = (proof.get("lemmas", ()) for claim in some for proof in _proofs(claim))
        learnt = max(
            (sum(len(one.get("splits", ())) + len(one.get("box", ())) ** 2 for one in own) for own in lemmas), default=0
        )

        segments = max((len(step.get("firsts", ())) for steps in proofs for step in steps), default=0)
        sets = sum(count * (1 + cells[f] // 128) for f, count in (outline.splits + region.splits + mentions).items())
        tables = sum(cells) * (4 + 2 * classes * outline.is_linear) + classes**2
        conditions = outline.conditions + 2 * region.conditions  # A twin has the region's trees again.
        conditions += sum(count * (3 + count // 128) for count in stairs)
        limit(conditions + sets + tables + segments * (8 + max(cells) // 256), "conditions")

        leaves = outline.leaves + len(boxes) + 8 * (outline.trees + len(constraints) + len(cells)) + sum(cells) // 64
        leaves += 2 * (region.leaves + 8 * region.trees) + sum(stairs) + learnt
        depths = (depth for steps in proofs for depth in accumulate(1 if "split" in step else -1 for step in steps))
        limit(leaves * max(depths, default=0), "leaves times nested splits")
        limit(work := work + leaves * (len(some) + sum(map(len, proofs))), "leaves times steps")

        words = [own + 60 * len(extent["open"]) for own, extent in zip(described, extents, strict=True)]
        words += [len(str(one)) + sum(words[int(f)] for f in one["factors"]) for one in domain.get("comparisons", ())]
        printed += sum(count * words[f] for f, count in mentions.items()) + len(some) * (named + sum(words))
        limit(printed, "characters to print")


def _by_domain(domains: Json, claims: Json) -> list[tuple[Json, list[Json]]]:
    sharing: dict[int, list[Json]] = {}
    for claim in claims:
        sharing.setdefault(index(claim["domain"], len(domains)), []).append(claim)
    return [(domains[place], some) for place, some in sharing.items()]


def _proofs(part: Json) -> Iterator[Json]:
    """Every proof in a claim, or in a part of one."""
    if type(part) is dict:  # A group can be named "steps" too, but then it holds no objects.
        is_proof = type(steps := part.get("steps")) is list and dict in map(type, steps)
        yield from [part] * is_proof
        part = [inner for key, inner in part.items() if key != "steps" or not is_proof]
    yield from (proof for inner in part if type(inner) in (dict, list) for proof in _proofs(inner))


def _parsed(content: bytes) -> Json:
    def finite(text: str) -> float:
        require(math.isfinite(number := float(text)), "a number is not finite")
        return number

    limit_text(content)
    try:
        return json.loads(content, parse_float=finite, parse_constant=finite)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"it is not a whole xlogic certificate ({error})") from None


def read(content: bytes) -> Json:
    certificate = _parsed(content)
    try:
        is_known, version = certificate["format"] == "xlogic certificate", certificate["version"]
    except (KeyError, TypeError) as error:
        raise Unreadable(f"it is not a whole xlogic certificate ({error})") from None
    if not is_known or version not in range(1, VERSION + 1):
        raise Unreadable(f"it is not an xlogic certificate of version 1 to {VERSION}; a newer xlogic may read it")
    return certificate


def load(path: Path) -> Json:
    """A certificate. One of an audit gives in place of its model the SHA-256 of a file in `models`, beside it."""
    certificate = read(_content(path))
    if type(digest := certificate.get("model")) is not str:
        return certificate
    require(re.fullmatch("[0-9a-f]{64}", digest), "its model is neither a model nor a digest")
    if not (stored := path.parent / MODELS / f"{digest}.json").is_file():
        raise Unreadable(f"its model is stored once for the whole audit, and belongs in {_printable(str(stored))}")
    require(sha256(content := _content(stored)).hexdigest() == digest, "the file of its model has been changed")
    return certificate | {"model": _parsed(content)}


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(LIMITS["bytes"] + 1)


def check_claims(world: World, claims: Json, judge: Judge) -> list[str]:
    """What is assumed, then what is proved."""
    world.shown.clear()
    world.scores.clear()
    proved, printed = [], 0
    for line in (line for claim in world.timed(claims) for line in CLAIMS[claim["kind"]](world, claim)):
        limit(printed := printed + len(line), "characters to print")
        proved.append(line)
    return ["Assumed:", *(f"  {line}" for line in [*world.assumptions(), *judge.of_domain(world)]), *proved]


def with_example(world: World, claim: Json, judge: Judge) -> Json:
    return claim | {"example": judge.row_in(world, world.box(claim.get("box", {})))} if lacks_example(claim) else claim


def beside(world: World, model: Json, domain: Json, kind: type[World] = World) -> World:
    """Another model over the same features, cells and domain."""
    outline, keys = Outline.of(model), ("name", "levels", "float32", "formula")
    one, other = (
        [[feature.get(key) for key in keys] for feature in some] for some in (world.features, model["features"])
    )
    has_cuts = all(own <= set(cuts) for own, cuts in zip(outline.cuts, world.cuts, strict=True))
    require(one == other and has_cuts, "the other model is over other features or cells")
    return kind(model, outline._replace(cuts=list(map(set, world.cuts))), domain, world.deadline)


def _cut_offs(about: Json, whose: str) -> Iterator[str]:
    if (threshold := about.get("threshold")) is not None:
        cut = json.dumps(threshold)
        yield f"Assumed: {whose} score is cut at {cut}, in place of the decision that it makes itself."
    if "bands" in about:
        least = ", ".join(f"{json.dumps(band)} from {json.dumps(cut)}" for band, cut in about["bands"][1:])
        yield f"Assumed: the classes are bands of {whose} score: {least}."


def check(certificate: Json, seconds: float = SECONDS, judge: Judge | None = None) -> list[str]:
    """What the certificate proves, in plain words. Raises Invalid, Unreadable or Undecided otherwise."""
    lines, deadline, judge = [], monotonic() + seconds, judge or Judge()
    try:
        model, domains, claims = (certificate[part] for part in ("model", "domains", "claims"))
        require(claims, "it claims nothing")
        limit_claims(outline := Outline.of(model), domains, claims)
        if "surrogate" in certificate:
            opaque, fidelity = (json.dumps(certificate["surrogate"][key]) for key in ("opaque", "fidelity"))
            lines.append(
                f"This is about a surrogate, not about {opaque}. Its held-out fidelity, unchecked: {fidelity}."
            )
        lines += judge.of_model(certificate)
        lines += _cut_offs(certificate, "the model's")
        if "other" in certificate:
            limit_claims(Outline.of(certificate["other"]["model"]), domains, claims)
            lines += _cut_offs(certificate["other"], "the other model's")
        for domain, some in _by_domain(domains, claims):
            world = World(model, outline, domain, deadline)
            world.other = beside(world, certificate["other"]["model"], domain) if "other" in certificate else None
            if certificate["version"] == 1:  # It holds no examples.
                some = [with_example(world, claim, judge) for claim in some]
            require(not any(map(lacks_example, some)), "a claim shows no row that it is about")
            lines += check_claims(world, some, judge)
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, StopIteration, TypeError, ValueError) as error:
        raise Invalid(f"it is malformed ({error!r})") from None
    return list(map(_printable, lines))


def _printable(line: str) -> str:
    """No text of the file may forge a line."""
    return line if line.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def _certificates_in(given: str) -> list[str]:
    """Those of a folder, or of an audit's. Anything else is taken for one, so that a folder with none is an error."""
    folder = inner if (inner := Path(given, "certificates")).is_dir() else Path(given)
    is_audit = (folder / "manifest.json").exists()
    return sorted(map(str, folder.glob("*.json") if folder.is_dir() and not is_audit else ())) or [given]


def main(paths: Sequence[str], judge: Judge | None = None, seconds: float = SECONDS) -> int:
    """The exit status: 2 if one cannot be read, else 1 if one is invalid, else 3 if one is undecided, else 0."""
    statuses = {0 if paths else 2}
    for path in (one for given in paths for one in _certificates_in(given)):
        name = _printable(path)
        try:
            print(f"{name}: valid", *check(load(Path(path)), seconds, judge), sep="\n  ")
        except Invalid as error:
            print(f"{name}: INVALID: {_printable(str(error))}")
            statuses.add(1)
        except Undecided as error:
            print(f"{name}: undecided", str(error) or f"after {seconds:g} s; raise --time-limit")
            statuses.add(3)
        except (OSError, MemoryError, Unreadable) as error:
            print(f"{name}: cannot be checked: {str(error) or 'memory ran out'}", file=sys.stderr)
            statuses.add(2)
    return max(statuses, key=[0, 3, 1, 2].index)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("certificates", nargs="+", metavar="CERTIFICATE", help="a file that xlogic wrote, or a folder")
    each = f"for each certificate (default: {SECONDS:g})"
    parser.add_argument("--time-limit", type=float, default=SECONDS, metavar="SECONDS", help=each)


if __name__ == "__main__":
    add_arguments(command := ArgumentParser(description="Check xlogic certificates."))
    given = command.parse_args()
    sys.exit(main(given.certificates, seconds=given.time_limit))
