"""Numbers that follow from one or two others, as a total does from its parts, or a charge from a rate and minutes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from xlogic.arrays import Bools, Floats
from xlogic.model.features import Feature
from xlogic.model.grid import Grid
from xlogic.model.plausible import Relation

FEWEST_VALUES = 16  # With fewer, the pairs of cells that occur already say as much.
FEWEST_ROWS = 100  # That have all the numbers of a law. Fewer could fit one by chance.
UNEXPLAINED = 0.005  # A law leaves at most this share of a number's variance, which allows for rounding and discounts.
BETTER = 10  # A third number is brought in only if it leaves this many times less unexplained.
OUTLIERS = 0.025  # This share on each side does not widen the band. Whole cells are allowed, which takes in most of it.
MOST_LAWS = 20  # Each may add a thousand boxes to every problem.
# A relation ties only cells, so a law's numbers are cut into steps, of which this many span its band. An exact law has
# no band, and gets the most steps that its number of features allows.
STEPS_IN_BAND, MOST_STEPS = 4, {2: 200, 3: 64}


class Law(NamedTuple):
    """A weighted sum of two or three numbers, or of their logarithms, that stays between two bounds."""

    features: tuple[int, ...]
    factors: Floats
    wholes: Bools  # Which of the numbers are always whole.
    in_logs: bool
    low: float
    high: float

    def steps(self, v: int, values: Floats) -> Floats:
        """Cuts of one of its numbers, at even steps of its term."""
        terms = np.log(values[values > 0]) if self.in_logs else values
        reach = abs(self.factors[self.features.index(v)]) * np.ptp(terms)
        with np.errstate(all="ignore"):
            count = np.fmin(STEPS_IN_BAND * reach / (self.high - self.low), MOST_STEPS[len(self.features)])
        cuts = np.linspace(terms.min(), terms.max(), int(count) + 1)[1:-1]
        cuts = np.exp(cuts) if self.in_logs else cuts
        return np.floor(cuts) + 0.5 if self.wholes[self.features.index(v)] else cuts

    def relation(self, grid: Grid) -> Relation:
        """The combinations of cells in which it can hold. It says nothing where a number is missing."""
        least, most = np.zeros(()), np.zeros(())
        with np.errstate(all="ignore"):
            for v, factor, is_whole in zip(self.features, self.factors, self.wholes, strict=True):
                ends = np.array([grid.bottoms[grid.cells(v)], grid.tops[grid.cells(v)]])
                ends = np.array([np.ceil(ends[0]), np.floor(ends[1])]) if is_whole else ends
                terms = np.sort(factor * (np.log(np.maximum(ends, 0)) if self.in_logs else ends), axis=0)
                least, most = np.add.outer(least, terms[0]), np.add.outer(most, terms[1])
        return Relation(self.features, ~((most < self.low) | (least > self.high)))


def laws_in(features: Sequence[Feature], rows: Floats) -> list[Law]:
    """For each number, the law that best gives it from earlier ones, if any does well enough. The best come first."""
    numbers = [v for v, f in enumerate(features) if f.levels is None and len(np.unique(rows[:, v])) >= FEWEST_VALUES]
    with np.errstate(all="ignore"):
        values = rows[:, numbers], np.log(rows[:, numbers])
        tables = [pd.DataFrame(np.where(np.isfinite(some), some, np.nan), columns=numbers) for some in values]
        found = sorted((*one, bool(k)) for k, table in enumerate(tables) for one in _candidates(table))
    laws: dict[int, Law] = {}
    for _, own, in_logs in found:
        complete = tables[in_logs][list(own)].dropna().to_numpy()
        if own[-1] not in laws and len(complete) >= FEWEST_ROWS and len(laws) < MOST_LAWS:
            centred = complete - complete.mean(axis=0)
            factors = np.append(-np.linalg.lstsq(centred[:, :-1], centred[:, -1])[0], 1.0)
            wholes = np.count_nonzero(np.nan_to_num(rows[:, own]) % 1, axis=0) == 0
            laws[own[-1]] = Law(
                own, factors, wholes, in_logs, *np.quantile(complete @ factors, [OUTLIERS, 1 - OUTLIERS])
            )
    return list(laws.values())


def _candidates(table: pd.DataFrame) -> Iterator[tuple[float, tuple[int, ...]]]:
    """Each column with the one or two earlier ones that predict it best, and the share of variance that they leave."""
    r, names = table.corr(min_periods=FEWEST_ROWS).to_numpy(), table.columns.tolist()
    for last in range(1, len(r)):
        own, among = r[last, :last], r[:last, :last]
        by_one = np.nan_to_num(1 - own**2, nan=1.0)
        by_two = 1 - (own**2 + own[:, None] ** 2 - 2 * own * own[:, None] * among) / (1 - among**2)
        by_two = np.where((1 - among**2 > UNEXPLAINED) & np.isfinite(by_two), abs(by_two), 1.0)
        if by_one.min() <= UNEXPLAINED:
            yield max(float(by_one.min()), 0.0), (names[by_one.argmin()], names[last])
        if by_two.min() <= UNEXPLAINED and BETTER * by_two.min() < by_one.min():
            first, second = divmod(int(by_two.argmin()), last)
            yield float(by_two.min()), (names[first], names[second], names[last])
