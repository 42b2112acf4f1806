"""CatBoost's CTRs: statistics of the target for each level of a category, or for each combination of several.

A combination may also hold the outcomes of numeric and one-hot tests. The model stores counts under a hash of the
combination, and a hash that it lacks, such as that of an unseen level, gets the prior.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Array, Floats
from xlogic.errors import Unsupported
from xlogic.importers.joint import MOST_TUPLES, Part, too_many_tuples
from xlogic.importers.nodes import require_sound

Json = dict[str, Any]
ADVICE = "fit CatBoost with max_ctr_complexity=1, which combines no columns"
FACTOR, WORDS = 0x4906BA494954CB65, 2**64
EMPTY = WORDS - 1  # The key of a bucket that holds nothing.
UNKNOWN = -1  # It stands for a level whose hash cannot be recovered. No real hash is negative.
SETTINGS = ("prior_numerator", "prior_denomerator", "shift", "scale")  # The spelling is CatBoost's.
COUNTERS, MEANS = ("Counter", "FeatureFreq"), ("BinarizedTargetMeanValue", "FloatTargetMeanValue")


class Ctr(NamedTuple):
    """One statistic of one combination, as a joint column."""

    parts: tuple[Part, ...]
    keys: Array  # The hashes that training saw, in rising order.
    values: Array  # One for each key, and last one for any other.

    def of(self, values: Sequence[Floats]) -> Array:
        keys = _keys([_word(np.nan_to_num(some, posinf=0.0)) for some in values])
        places = np.searchsorted(self.keys, keys)
        return self.values[np.where(np.append(self.keys, np.uint64(EMPTY))[places] == keys, places, -1)]


def _word(hashes: Array) -> Array:
    """CatBoost extends the sign of a level's 32-bit hash."""
    return hashes.astype(np.uint32).view(np.int32).astype(np.int64).view(np.uint64)


def _factors(count: int) -> list[int]:
    """CatBoost folds each word v in as h = M * (h + M * v), which is a sum with these factors."""
    return [pow(FACTOR, count + 1 - place, WORDS) for place in range(count)]


def _keys(words: Sequence[Array]) -> Array:
    return reduce(np.add, (np.uint64(factor) * some for factor, some in zip(_factors(len(words)), words, strict=True)))


def ctrs_of(document: Json, part_of: Callable[[Json], Part]) -> list[Ctr]:
    """The CTRs of a model, in the order in which its splits count them."""

    @cache
    def table(identifier: str) -> tuple[Array, Floats, int]:
        stored = document["ctr_data"][identifier]
        flat, stride = stored["hash_map"], stored["hash_stride"]
        require_sound(stride > 1 and len(flat) % stride == 0, "a table of statistics is cut short")
        keys = np.array(list(map(int, flat[::stride])), np.uint64)
        counts = np.array([flat[k::stride] for k in range(1, stride)], np.float64).T
        order = np.argsort(keys)[: np.count_nonzero(keys != EMPTY)]
        return keys[order], np.pad(counts[order], ((0, 1), (0, 0))), stored.get("counter_denominator", 0)

    ctrs = []
    for about in document["features_info"].get("ctrs", ()):
        keys, counts, denominator = table(about["identifier"])
        good, total = (np.asarray(some, np.float32) for some in _fraction(about, counts, denominator))
        above, below, shift, scale = np.array([about[name] for name in SETTINGS], np.float32)
        with np.errstate(all="ignore"):
            values = ((good + above) / (total + below) + shift) * scale
        require_sound(about["elements"], "a combination has no columns")
        ctrs.append(Ctr(tuple(map(part_of, about["elements"])), keys, values))
    return ctrs


def _fraction(about: Json, counts: Floats, denominator: int) -> tuple[Any, Any]:
    """The numerator and the denominator of a statistic, before the prior is added."""
    kind, label = about["ctr_type"], about["target_border_idx"]
    if kind in COUNTERS:
        return counts[:, 0], denominator
    if kind in MEANS:
        return counts[:, 0], counts[:, 1]
    if kind not in ("Borders", "Buckets"):
        raise Unsupported(f"CatBoost's CTR type {kind} is not supported; leave simple_ctr and combinations_ctr unset")
    require_sound(0 <= label < counts.shape[1] - (kind == "Borders"), "a statistic counts a class that does not exist")
    return counts[:, label] if kind == "Buckets" else counts[:, label + 1 :].sum(axis=1), counts.sum(axis=1)


def stored_levels(ctrs: Sequence[Ctr]) -> dict[int, set[int]]:
    """For each column in a CTR, the hashes of the levels that the model has statistics for.

    A key is a sum with odd factors, so it can be solved for one level if the others are known. A wrong guess at those
    gives a number that is no 32-bit hash. Smaller combinations go first, as CatBoost builds larger ones from them.
    """
    known = {part.column: np.zeros(0, np.uint64) for ctr in ctrs for part in ctr.parts if not part.thresholds}
    tables = {(ctr.parts, len(ctr.keys)): ctr for ctr in ctrs}.values()
    waiting = [ctr for ctr in sorted(tables, key=lambda ctr: len(ctr.parts)) if not _solved(ctr, known)]
    doubtful = {part.column for ctr in waiting if not _solved(ctr, known) for part in ctr.parts}
    return {j: {*words.astype(np.uint32).tolist(), *[UNKNOWN] * (j in doubtful)} for j, words in known.items()}


def _solved(ctr: Ctr, known: dict[int, Array]) -> bool:
    """Add the levels that a table's keys show to those known. Returns whether they now account for every key."""

    def keys_without(place: int | None) -> Array:
        words = [np.arange(2, dtype=np.uint64) if part.thresholds else known[part.column] for part in ctr.parts]
        words = [np.zeros(1, np.uint64) if k == place else some for k, some in enumerate(words)]
        if prod(map(len, words)) > MOST_TUPLES:
            raise too_many_tuples(ADVICE)
        return _keys(np.meshgrid(*words, indexing="ij", sparse=True)).ravel()

    left = np.setdiff1d(ctr.keys, keys_without(None), assume_unique=True)
    for place, (part, factor) in enumerate(zip(ctr.parts, _factors(len(ctr.parts)), strict=True)):
        for others in keys_without(place) if len(left) and not part.thresholds else ():
            words = (left - others) * np.uint64(pow(factor, -1, WORDS))
            fits = _word(words) == words
            known[part.column], left = np.union1d(known[part.column], words[fits]), left[~fits]
    return not len(left)
