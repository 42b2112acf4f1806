"""What a PMML document computes, as a graph of expressions over its input fields.

A value is a float, a text, None if it is missing, or INVALID. True and false are 1.0 and 0.0, and unknown is None.
A predicate, a derived field and a model's prediction are all expressions. Nodes compare by identity, so one that
several others use is computed once.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import special

Type = Literal["string", "boolean", "integer", "float", "double"]


class Invalid(Enum):
    """The value that makes a model refuse a row, such as a level that is not listed, or the logarithm of 0."""

    INVALID = "invalid"


INVALID = Invalid.INVALID

# The inverse link functions of regression models. Each rises strictly.
LINKS: dict[str, Callable[[Any], Any]] = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda y: -np.expm1(-np.exp(y)),
    "loglog": lambda y: np.exp(-np.exp(-y)),
    "cauchit": lambda y: 0.5 + np.arctan(y) / np.pi,
    "exp": np.exp,
}
# The functions of one number. None of them ever falls.
RISING: dict[str, Callable[[Any], Any]] = {
    **LINKS,
    "ln": np.log,
    "log10": np.log10,
    "ln1p": np.log1p,
    "sqrt": np.sqrt,
    "expm1": np.expm1,
    "erf": special.erf,
    "tanh": np.tanh,
    "sinh": np.sinh,
    "atan": np.arctan,
    "stdNormalCDF": special.ndtr,
    "floor": np.floor,
    "ceil": np.ceil,
    "rint": np.rint,
    "round": lambda x: np.floor(x + 0.5),
    "trunc": np.trunc,
}
# The functions of a text, and perhaps of constants after it.
TEXTUAL: dict[str, Callable[..., str]] = {
    "uppercase": str.upper,
    "lowercase": str.lower,
    "trimBlanks": str.strip,
    "substring": lambda text, first, length: text[int(first) - 1 :][: int(length)],
}


@dataclass(frozen=True, eq=False, slots=True)
class Constant:
    """A value that is the same for every row."""

    value: Any
    type: Type = "double"


@dataclass(frozen=True, eq=False, slots=True)
class Input:
    """A column of the data, read in its field's type."""

    name: str
    type: Type
    levels: tuple[Any, ...] | None  # For a category, the valid values that are listed. None for a number.
    marks: tuple[str, ...]  # The texts that stand for a missing value.
    unreadable: Any  # What a value becomes if it is not of the type.

    def read(self, given: Any) -> Any:
        """The value of a cell that is not empty. Tables often hold codes as numbers where a document has text."""
        is_truth = isinstance(given, bool | np.bool_)
        if self.type == "string":
            text = str(given).lower() if is_truth else given if isinstance(given, str) else as_text(given)
            if not isinstance(given, str) and self.levels and text not in self.levels:
                text = next((level for level in self.levels if as_number(level) == given), text)
            return None if text in self.marks else text
        if given in self.marks:
            return None
        number = as_number(given)
        if (
            number is None
            or (self.type == "integer" and number % 1)
            or (self.type == "boolean" and number not in (0, 1))
        ):
            return self.unreadable
        return number


@dataclass(frozen=True, eq=False, slots=True)
class Apply:
    """A function of its arguments, which is missing if any of them is. The result is rounded to `type`.

    Beside PMML's own functions there are `cast`, which only converts; `softmax`, the share of its first argument
    among the others; and `lenient`, which makes an invalid value missing.
    """

    function: str
    arguments: tuple["Expression", ...]
    type: Type = "double"


@dataclass(frozen=True, eq=False, slots=True)
class Test:
    """A comparison with constants, or `isMissing`. Any other test of a missing value is unknown."""

    operator: str
    subject: "Expression"
    values: tuple[Any, ...] = ()
    type: Type = "boolean"


@dataclass(frozen=True, eq=False, slots=True)
class Compound:
    """`and`, `or`, `xor` or `surrogate`, in PMML's logic of three values."""

    operator: str
    parts: tuple["Expression", ...]
    type: Type = "boolean"


@dataclass(frozen=True, eq=False, slots=True)
class Choice:
    """The value of the first case whose condition is true."""

    cases: tuple[tuple["Expression", "Expression"], ...]
    otherwise: "Expression"
    type: Type


@dataclass(frozen=True, eq=False, slots=True)
class Lookup:
    """The entry of a table for the values of its keys. It is missing if a key is."""

    keys: tuple["Expression", ...]
    table: Mapping[tuple[Any, ...], Any]
    default: Any
    type: Type


TRUE, FALSE, MISSING = Constant(1.0, "boolean"), Constant(0.0, "boolean"), Constant(None)


class Addend(NamedTuple):
    """A part of a total, which counts only where its condition is true."""

    weight: float
    value: "Expression"
    condition: "Expression" = TRUE


@dataclass(frozen=True, eq=False, slots=True)
class Total:
    """`start` plus the addends, added in order and rounded to `type`. It is missing if no addend counts."""

    start: float
    addends: tuple[Addend, ...]
    type: Type = "double"
    is_mean: bool = False  # It is divided by the weight of the addends that count.
    tolerance: float | None = None  # If it is given, missing addends are skipped, up to this share of the weight.


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """A node of a tree. Its tuples have an entry for each class."""

    predicate: "Expression"
    score: Any
    probabilities: tuple[float, ...] | None
    evidence: tuple[float, ...]  # Its confidences under weightedConfidence, and its counts under aggregateNodes.
    share: float  # What its evidence is multiplied by when it is joined with that of its siblings.
    children: tuple["Node", ...]
    default_child: int | None


@dataclass(frozen=True, eq=False, slots=True)
class Tree:
    """The score of the node that a row ends at."""

    root: Node
    strategy: str  # PMML's missingValueStrategy.
    keeps_last: bool  # A row that no child takes ends at their parent.
    classes: tuple[Any, ...]
    type: Type


@dataclass(frozen=True, eq=False, slots=True)
class Probability:
    """The probability of one class at the node that a row ends at."""

    tree: Tree
    place: int
    type: Type = "double"


@dataclass(frozen=True, eq=False, slots=True)
class Winner:
    """The class with the highest rank, and the earliest on a tie. The last class may be None, for no prediction."""

    classes: tuple[Any, ...]
    ranks: tuple["Expression", ...]
    type: Type


Expression: TypeAlias = (
    Constant | Input | Apply | Test | Compound | Choice | Lookup | Total | Tree | Probability | Winner
)


class Outcome(NamedTuple):
    """What a model gives: its predicted value and, if it is a classifier, each class's probability."""

    value: Expression
    classes: tuple[Any, ...] = ()
    probabilities: Mapping[Any, Expression] = {}


def filled(value: Expression, replacement: Any) -> Expression:
    """The value with a replacement where it is missing, if one is given."""
    if replacement is None:
        return value
    return Choice(((Test("isMissing", value), Constant(replacement, value.type)),), value, value.type)


def as_number(given: Any) -> float | None:
    try:
        return float({"true": 1, "false": 0}.get(given.strip().lower(), given) if isinstance(given, str) else given)
    except (TypeError, ValueError, OverflowError):
        return None


def as_text(value: Any) -> str:
    """A whole number is spelt without a point, whichever type holds it."""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)
