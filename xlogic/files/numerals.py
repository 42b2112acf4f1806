"""Read numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 or $1234.50."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd

from xlogic.errors import DataError
from xlogic.files.columns import Column, is_number
from xlogic.spelling import is_missing, tidy

TRUTHS = {"true": True, "false": False}


def _grammar(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{other} ']\d{{3}})+|(?:{other}\d\d)+{other}\d{{3}})"  # Also lakhs.
    digits = rf"(?:\d+|{grouped})(?:{mark}\d*)?|{mark}\d+"
    return re.compile(rf"[+-]?(?:(?:{digits})(?:e[+-]?\d{{1,4}})?|inf(?:inity)?)|nan", re.I | re.A)


_GRAMMARS = {".": _grammar(r"\.", ","), ",": _grammar(",", r"\.")}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_PLAIN = re.compile(r"-?\d+(?:\.\d+)?", re.A)
_CURRENCY = re.compile(r" ?([$€£¥₹]) ?")
_SIGNS = str.maketrans("\u2212\u2019", "-'")


def readings(text: str) -> set[Decimal]:
    """Every number that a text could mean: none, one, or two for the likes of 1,234."""
    text = _normal(text)
    marks = [mark for mark, grammar in _GRAMMARS.items() if text != "nan" and grammar.fullmatch(text)]
    return {Decimal(text.translate(_TO_PYTHON[mark])) for mark in marks}


def _normal(text: str) -> str:
    return "nan" if is_missing(text) else tidy(text).translate(_SIGNS)


class Numerals:
    """A column of numbers whose decimal mark may depend on the rest of the file."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self._stored = {at: v for at, v in enumerate(column.values) if not isinstance(v, str) and is_number(v)}
        self._texts = [text if _PLAIN.fullmatch(text) else _normal(text) for text in column.texts]
        for position in self._stored:  # It shows no decimal mark, and none applies to it.
            self._texts[position] = "0"
        if len(set(_CURRENCY.findall("".join(self._texts)))) == 1:
            self._texts = [_CURRENCY.sub("", text, count=1) for text in self._texts]
        self.marks = [mark for mark, grammar in _GRAMMARS.items() if all(map(grammar.fullmatch, self._texts))]

    def read(self, file_mark: str | None) -> pd.Series:
        """int64 if all values are whole, however written, else float64. `file_mark` settles the likes of 1.234."""
        if not self.marks:
            raise self._unreadable()
        mark = self.marks[0] if len(self.marks) == 1 else file_mark or self._needless_mark()
        plain = (written := "\n".join(self._texts)).translate(_TO_PYTHON[mark])
        texts = list(self._texts) if plain == written else plain.split()  # Splitting would copy every text.
        for position, number in self._stored.items():
            texts[position] = str(number + 0)
        try:
            return self.column.fill(np.fromiter(map(int, texts), np.int64))
        except (ValueError, OverflowError):
            numbers = np.fromiter(map(float, texts), np.float64)
        is_whole = ((numbers == np.round(numbers)) & (abs(numbers) < 2**53)).all()
        return self.column.fill(numbers.astype(np.int64) if is_whole else numbers)

    def _needless_mark(self) -> str:
        for position, text in enumerate(self._texts):
            if "." in text or "," in text:
                small, large = sorted(readings(text), key=abs)
                raise DataError(
                    f"{self.column.locate(position)} could be {small} or {large}; remove the thousands "
                    "separators, or save the file with commas between cells and decimal points"
                )
        return "."

    def words(self) -> list[str]:
        """The texts that are no number, however they are read."""
        pairs = zip(self.column.texts, self._texts, strict=True) if not self.marks else ()
        return [given for given, text in pairs if text != "nan" and not readings(text)]

    def _unreadable(self) -> DataError:
        for word in self.words():
            return DataError(
                f"{self.column.locate(self.column.texts.index(word))} is not a number; correct it, empty the cell "
                "if the value is missing, or delete the row if it is not data"
            )
        comma, point = (
            next(position for position, text in enumerate(self._texts) if not grammar.fullmatch(text))
            for grammar in _GRAMMARS.values()
        )
        return DataError(
            f"{self.column.locate(comma)} has a decimal comma, but {self.column.locate(point)} has a "
            "decimal point; use one of them"
        )


def decimal_mark(columns: list[Numerals], default: str | None) -> str | None:
    """The mark that the unambiguous columns agree on, or the default if there are none."""
    shown = {column.marks[0] for column in columns if len(column.marks) == 1}
    if not shown:
        return default
    return shown.pop() if len(shown) == 1 else None
