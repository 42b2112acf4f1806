"""The part of FEEL that a decision table's cells need: literals and simple unary tests. It is parsed, never run.

A float stands for the decimal that it prints as, so a bound that is written and read again is the same bound.

>>> test = parse_test('< 0.1, [5..10), null')
>>> test.passes(np.array([0.1, 5, 10, None])).tolist(), str(test)
([False, True, False, True], '< 0.1, [5..10), null')
"""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import takewhile
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from xlogic.arrays import Array, Bools
from xlogic.conditions import Operator
from xlogic.errors import ModelError

_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "\\": "\\"}
_ESCAPED = {character: f"\\{letter}" for letter, character in _ESCAPES.items() if letter != "'"}
_TEXT, _NUMBER = r'"(?:[^"\\]|\\.)*+"', r"(?:-\s*)?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_COMMENT, _UNCLOSED, _THOUSANDS = r"//[^\n]*|/\*.*?\*/", r'".*|/\*.*', r"(?<=[0-9]),0[0-9]{2}"
_TOKEN = re.compile(rf"\s*(?:{_COMMENT}|({_TEXT}|{_NUMBER}|{_UNCLOSED}|{_THOUSANDS}|\w+|\.\.|[<>!]=|\S))", re.S)
_WORDS = {"true": True, "false": False, "null": None}
RESERVED = frozenset(
    {*_WORDS, "and", "or", "not", "if", "then", "else", "for", "in", "return", "some", "every", "satisfies"}
    | {"between", "instance", "of", "function", "external", "floor", "date", "time", "duration"}
)


class Range(NamedTuple):
    """An interval of floats that includes both its ends."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def sides(self) -> list[tuple[Operator, str]]:
        """The comparison with each finite end. It is strict if the neighbouring float prints much shorter."""
        low = [] if self.low == -math.inf else [_side(self.low, -math.inf, ">=", ">")]
        return low + ([] if self.high == math.inf else [_side(self.high, math.inf, "<=", "<")])

    def __str__(self) -> str:
        if len(sides := self.sides) == 1:
            return " ".join(sides[0])
        (above, low), (below, high) = sides
        return f"{'[' if above == '>=' else '('}{low}..{high}{']' if below == '<=' else ')'}"


def _side(bound: float, outward: float, weak: Operator, strict: Operator) -> tuple[Operator, str]:
    own = literal(bound)
    other = literal(math.nextafter(bound, outward)) if abs(bound) < 2**52 else own
    return (strict, other) if len(other) + 3 < len(own) else (weak, own)


@dataclass(frozen=True)
class Test:
    """A value passes if it is listed or in a range, or, if `negated`, neither. Null passes if `null`."""

    values: tuple[Any, ...] = ()
    ranges: tuple[Range, ...] = ()
    negated: bool = False
    null: bool = False

    def passes(self, values: Array) -> Bools:
        """Which values pass, in an array of floats or of objects."""
        if values.dtype.kind == "f" or self.ranges:
            values = values.astype(float)
            found = np.isin(values, [value for value in self.values if not isinstance(value, str)])
        else:
            found = np.fromiter(map(set(self.values).__contains__, values), bool, len(values))
        for low, high in self.ranges:
            found |= (low <= values) & (values <= high)
        return np.where(pd.isna(values), self.null, found != self.negated)

    def __invert__(self) -> "Test":
        return replace(self, negated=not self.negated, null=not self.null)

    def entries(self) -> list[str]:
        """Tests that together mean this one. Some engines misread an interval in a list, so none has that."""
        assert self != Test(), "an empty entry would let anything pass"
        spans = sorted([*self.ranges, *(Range(value, value) for value in self.values)]) if self.ranges else []
        if self.negated or len(spans) + self.null < 2 or all(len(span.sides) < 2 for span in self.ranges):
            return [str(self)]
        highs, lows = [-math.inf, *(span.high for span in spans)], [*(span.low for span in spans), math.inf]
        beside = zip(highs, lows, strict=True)
        gaps = ([Range(high=high)] * (high > -math.inf) + [Range(low)] * (low < math.inf) for high, low in beside)
        return [str(Test(ranges=tuple(around), null=self.null)) for around in gaps if around]

    def __str__(self) -> str:
        if self == ANYTHING:
            return "-"
        items = [*map(literal, self.values), *map(str, self.ranges), *["null"] * (self.null != self.negated)]
        return f"not({', '.join(items)})" if self.negated else ", ".join(items)


ANYTHING = Test(negated=True, null=True)
NOT_NULL = Test(negated=True)
ANY_NUMBER_OR_NULL = Test(ranges=(Range(high=math.nextafter(0, -1)), Range(low=0.0)), null=True)


def literal(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, str):
        return f'"{escaped(value)}"'
    if not math.isfinite(value):
        raise ModelError(f"FEEL has no number {value}")
    return f"{Decimal(repr(value + 0)):f}".removesuffix(".0")  # DMN 1.3 has no exponents.


def escaped(text: str) -> str:
    """Text with FEEL's escapes. The result is also safe in XML, which cannot hold control characters."""

    def spelt(character: str) -> str:
        if character in _ESCAPED or character.isprintable():
            return _ESCAPED.get(character, character)
        units = character.encode("utf-16-be", "surrogatepass").hex()
        return "".join(f"\\u{units[k : k + 4]}" for k in range(0, len(units), 4))

    return "".join(map(spelt, text))


def unescaped(text: str) -> str:
    def meant(match: re.Match[str]) -> str:
        return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else _ESCAPES.get(match[1], match[0])

    units = re.sub(r"\\(u[0-9a-fA-F]{4}|U(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", meant, text, flags=re.S)
    return units.encode("utf-16-be", "surrogatepass").decode("utf-16-be", "surrogatepass")


def identifiers(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """A different FEEL name for each, which every engine reads as one word."""
    names, used, made = list(names), {*RESERVED, *taken}, {}
    # Names that need no change go first, so that a changed name never displaces one of them.
    for place, name in sorted(enumerate(names), key=lambda pair: not pair[1].isidentifier()):
        bare = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
        word = re.sub(r"[^A-Za-z0-9_]+", "_", bare).strip("_")
        word = stem = word if word[:1].isalpha() else f"x{word}"
        count = 1
        while word in used:
            word = f"{stem}_{(count := count + 1)}"
        used.add(word)
        made[place] = word
    return [made[place] for place in range(len(names))]


def parse_test(text: str, dash: Test = ANYTHING) -> Test:
    """`dash` is what `-` means here, which depends on the table's input. An empty text tests nothing."""
    return _Parser(text).whole_test(dash)


def parse_literals(text: str) -> list[Any]:
    """Values, separated by commas."""
    parser, values = _Parser(text), list[Any]()
    while parser.tokens:
        if values:
            parser.expect(",")
        values.append(_plain(parser.value()))
    return values


class _Parser:
    """A recursive-descent parser for one cell. `tokens` is a stack, with the next token last."""

    def __init__(self, text: str) -> None:
        self.text = text = text.strip()
        self.tokens = [token for token in reversed(_TOKEN.findall(text)) if token]

    def whole_test(self, dash: Test) -> Test:
        if self.tokens in ([], ["-"]):
            return dash if self.tokens else ANYTHING
        if self.takes("not"):
            self.expect("(")
            listed = self.tests()
            self.expect(")")
            # Comparing null with a bound gives null, which `not` leaves null.
            test = replace(~listed, null=not (listed.null or listed.ranges))
        else:
            test = ~_one_of([self.value()]) if self.takes("!=") else self.tests()
        if self.tokens:
            self.refuse()
        return test

    def tests(self) -> Test:
        items = [self.item()]
        while self.takes(","):
            items.append(self.item())
        return _one_of(items)

    def item(self) -> Any:
        if sign := self.takes("<", "<="):
            return Range(high=self.bound(-math.inf, sign == "<="))
        if sign := self.takes(">", ">="):
            return Range(low=self.bound(math.inf, sign == ">="))
        if bracket := self.takes("[", "(", "]"):
            low = self.bound(math.inf, bracket == "[")
            self.expect("..")
            high = self.bound(-math.inf, self.tokens[-2:-1] == ["]"])
            self.expect("]", ")", "[")
            return Range(low, high)
        self.takes("=")
        return self.value()

    def bound(self, inward: float, included: bool) -> float:
        """The outermost float that the bound admits."""
        if not isinstance(exact := self.value(), Decimal):
            self.refuse("an order on values other than numbers")
        printed = Decimal(repr(near := float(exact)))
        is_own = exact in (printed, int(near))  # A large whole number prints rounded.
        admitted = included if is_own else (printed > exact) == (inward > 0)
        return near if admitted else math.nextafter(near, inward)

    def value(self) -> Any:
        token = self.tokens[-1] if self.tokens else ""
        if token in _WORDS:
            return _WORDS[self.tokens.pop()]
        if re.fullmatch(_TEXT, token, re.S):
            return unescaped(self.tokens.pop()[1:-1])
        if not re.fullmatch(_NUMBER, token):
            self.refuse()
        if (number := Decimal("".join(self.tokens.pop().split()))).copy_abs() >= Decimal("1e308"):
            self.refuse("a number that is out of range")
        return number

    def takes(self, *tokens: str) -> str:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in tokens else ""

    def expect(self, *tokens: str) -> None:
        if not self.takes(*tokens):
            self.refuse()

    def refuse(self, found: str = "") -> NoReturn:
        shown = self.text if len(self.text) <= 80 else self.text[:80] + "..."
        raise ModelError(
            f"the FEEL {shown!r} has {found or _described(self.tokens[::-1])}; xlogic reads only numbers, "
            '"text", true, false, null, comparisons, ranges, lists and not(...)'
        )


def _described(tokens: list[str]) -> str:
    match tokens:
        case []:
            return "no proper end"
        case [token, *_] if token.startswith(",0"):
            return f"a {token} that could be one number or two"
        case ["?", *_]:
            return "the input placeholder ?"
        case ["@", *_]:
            return "a date or time"
        case ["+" | "-" | "*" | "/" as operator, *_]:
            return f"arithmetic ({operator})"
        case [word, *_] if word in ("and", "or", "if", "for", "some", "every", "in", "between", "instance"):
            return f"the keyword {word}"
        case [word, *rest] if word.isidentifier():
            words = [word, *takewhile(str.isidentifier, rest)]
            is_call = tokens[len(words) : len(words) + 1] == ["("]
            return f"the {'function' if is_call else 'name'} {' '.join(words)[:40]}"
    return f"an unexpected {tokens[0][:40]}"


def _plain(value: Any) -> Any:
    if not isinstance(value, Decimal):
        return value
    return int(value) if value == value.to_integral_value() and abs(value) < 2**63 else float(value)


def _one_of(items: list[Any]) -> Test:
    values = tuple(_plain(item) for item in items if item is not None and not isinstance(item, Range))
    return Test(values, tuple(item for item in items if isinstance(item, Range)), null=None in items)
