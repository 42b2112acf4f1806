"""Read a column of categories for a model that stores only hashes of its levels, as CatBoost does.

A hash cannot be turned back into its level, but a spelling can be tested against it. The model stores the hashes
of only those levels that it splits on, so a value without one may well be a level of training, and stays as written.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from difflib import get_close_matches
from itertools import islice, product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from xlogic.errors import DataError
from xlogic.files.columns import Column
from xlogic.files.numerals import TRUTHS, readings
from xlogic.spelling import Spellings, is_missing, tidy

if TYPE_CHECKING:
    from xlogic.importers.columns import Keys

_log = logging.getLogger("xlogic")
# Hashing takes some microseconds a text, so this many take about a second. Among them all, the chance that one
# has a given 32-bit hash by accident is 1 in 40,000.
MOST_SPELLINGS = 100_000
MOST_WORDS = 4  # Up to this many words take each case by themselves, which gives 3 ** 4 spellings.
RARE = 3  # A second spelling is taken for a slip if the stored one is at least this many times as common.
NEAR = 0.85  # By difflib's ratio: one slip in a word of seven letters, but not "One year" against "Two year".
_DIGITS = re.compile(r"\d+")
_MISSING = ("", " ", "nan", "None", "NA", "N/A", "?")  # What a missing value is commonly turned into for training.
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


def read_hashed(column: Column, hashes: "Keys", declared: tuple = ()) -> pd.Series:
    """Each value as written, unless the model stores the hash of another spelling of it that the file lacks.

    The `declared` levels are the schema's, and always stay as written.
    """
    texts = column.texts
    keys = hashes.of(np.array([*texts, np.nan], object)).tolist()
    takes_missing = np.isfinite(keys.pop())
    known = [text for text, key in zip(texts, keys, strict=True) if key in hashes.tested]
    others = [text for text, key in zip(texts, keys, strict=True) if key not in hashes.tested]
    sure = set(map(str, declared))
    others = [text for text in others if text not in sure]
    # If training had no level but those stored, a second spelling in the file cannot be a level of its own.
    sought = hashes.tested.difference(keys) if hashes.others else hashes.tested
    column.respelled |= _respellings(column, others, hashes, sought) if sought else {}
    others = [text for text in others if text not in column.respelled]
    gaps = {text for text in others if not text.strip() or (takes_missing and not column.typed and is_missing(text))}
    _check_doubles(column, [text for text in others if text not in gaps], known, not hashes.others)
    return column.fill(_typed(texts, [np.nan if text in gaps else column.respelled.get(text, text) for text in texts]))


def _respellings(column: Column, texts: list[str], hashes: "Keys", sought: frozenset[Any]) -> dict[str, str]:
    share = MOST_SPELLINGS // max(len(texts), 1)
    pairs = [(text, other) for text in texts for other in dict.fromkeys(islice(_spellings(text), share))]
    keys = hashes.of(np.array([other for _, other in pairs], object)).tolist() if pairs else []
    found: dict[str, dict[Any, str]] = defaultdict(dict)
    for (text, other), key in zip(pairs, keys, strict=True):
        if key in sought:
            found[text].setdefault(key, other)
    for text, matches in found.items():
        if len(matches) > 1:
            choices = " or ".join(map(repr, matches.values()))
            place = column.locate(column.texts.index(text))
            raise DataError(f"{place} could be the level {choices}; write the one you mean")
    return {text: next(iter(matches.values())) for text, matches in found.items()}


def _spellings(text: str) -> Iterator[str]:
    """What a text may have been before a spreadsheet, an editor or a typist changed it, the likeliest first."""
    bare = tidy(text)
    yield from (text.strip(), bare, f" {bare}", f"{bare} ")
    if is_missing(text):
        yield from _MISSING
    truth = TRUTHS.get(bare.casefold())
    for number in sorted(readings(bare)) if truth is None else [Decimal(truth)]:
        yield str(float(number))
        if abs(number) < 2**63 and number == int(number):
            yield from (f"{int(number):0{width}d}" for width in range(1, 11))
            yield f"{int(number):+d}"
    words = re.split(r"([\W_]+)", bare)
    cases = [bare.lower(), bare.upper(), bare.capitalize(), bare.title(), bare]
    if len(words) < 2 * MOST_WORDS:
        cases += map("".join, product(*(dict.fromkeys([w.lower(), w.upper(), w.capitalize()]) for w in words)))
    for cased in cases:
        yield from (cased, f" {cased}", cased.replace("_", " "), cased.replace(" ", "_"))


def _check_doubles(column: Column, others: list[str], known: list[str], is_complete: bool) -> None:
    """A value that is nearly a stored level may be a slip, or another level of training. A rare one is likely a slip.

    If the stored levels are known to be all that training had, every other value is reported.
    """
    spellings, counts, doubts = Spellings(known), column.counts(), []
    for text in others:
        if found := spellings.find(text):
            level = known[found[0]]
            if RARE * counts[text] <= counts[level]:
                raise DataError(
                    f"{column.locate(column.texts.index(text))} could be the model's level {level!r}, or a level of "
                    "its own whose name the model does not store; correct it, or list it among the schema's `levels`"
                )
            doubts.append((text, level))
    for text in others[: MOST_SPELLINGS // max(len(known), 1) // 10]:  # Comparing takes ten times as long as hashing.
        near = get_close_matches(text, known, 1, 0 if is_complete else NEAR)
        if near and (is_complete or _DIGITS.findall(text) == _DIGITS.findall(near[0])):
            doubts.append((text, near[0]))
    if doubts:
        (text, level), more = doubts[0], list(dict(doubts))[1:6]
        _log.warning(
            "%s is read as written, and the model does not take it for %r; correct it if that is meant%s",
            column.locate(column.texts.index(text)),
            level,
            f", and check {', '.join(map(repr, more))} too" if more else "",
        )


def _typed(texts: list[str], levels: list[Any]) -> list[Any]:
    """Levels as truths or whole numbers, if that is what they are. The model hashes both by their digits."""
    truths = [TRUTHS.get(tidy(text).casefold()) for text in texts]
    if None not in truths and any(level in ("0", "1") for level in levels):
        return truths
    is_whole = all(isinstance(level, str) and _WHOLE.fullmatch(level) for level in levels)
    return list(map(int, levels)) if is_whole else levels
