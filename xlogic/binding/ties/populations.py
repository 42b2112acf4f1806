"""The kinds of record that each aggregate is taken over, as boxes, so that two aggregates can be compared.

Each attribute that a condition tests is an axis, on which a few values stand for all that the conditions cannot tell
apart. A sum of attributes, such as `date - Loan.date`, is one more axis, which is taken to be independent of the
others. The boxes so hold every record that can exist and perhaps more, and what is true of them is true of records.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xlogic.conditions import Compare, Member, Missing, Not, atoms, names_in
from xlogic.model.leaves import CellSets
from xlogic.problem.boxes import both, boxes_of, outside
from xlogic.related.cells import meets
from xlogic.related.tables import Tables
from xlogic.schema.aggregates import Aggregation, Reading

Population = list[CellSets]
ANY_OTHER = "\0"  # This stands for every level that no condition names.


class Span(NamedTuple):
    """Bounds on the values of some records. An empty population has `low` above `high`."""

    low: float
    high: float


@dataclass(frozen=True)
class Facts:
    """What is known of an attribute's values, from the schema or else from its whole table."""

    low: float = -np.inf
    high: float = np.inf
    levels: tuple[Any, ...] | None = None
    missing: bool = True


def facts_of(aggregations: Collection[Aggregation], tables: Tables | None) -> dict[str, Facts]:
    """Of a table's range only its sign is taken, since any later record may be larger than all before it."""
    valued = {one.value.name for one in aggregations if one.value and one.function != "count"}
    tests = [atom for one in aggregations if one.where for atom in atoms(one.where)]
    equated = {name for atom in tests if _is_equation(atom) for name in names_in(atom)} - valued

    def facts(reading: Reading, is_of_records: bool) -> Facts:
        attribute, is_valued = reading.attribute, reading.name in valued
        low, high, levels, missing = attribute.min, attribute.max, attribute.levels, attribute.missing
        if tables and is_of_records:
            missing = tables.survey("has_missing", reading) if missing is None else missing
            levels = tables.survey("levels", reading) if levels is None and reading.name in equated else levels
            if is_valued and low is None:
                least, greatest = tables.survey("extremes", reading)
                low, high = 0.0 if least >= 0 else None, 0.0 if high is None and least < 0 >= greatest else high
        return Facts(
            -np.inf if low is None else low,
            np.inf if high is None else high,
            None if is_valued else levels,
            not is_valued if missing is None else missing,  # As of features, no value is missing unless one is seen.
        )

    return {
        name: facts(reading, reading.entity != one.attribute.owner)
        for one in aggregations
        for name, reading in one.readings.items()
    }


def _is_equation(atom: Member | Missing | Compare) -> bool:
    return isinstance(atom, Member) or (isinstance(atom, Compare) and atom.op == "==" and len(atom.terms) == 1)


class Populations:
    """The axes of some aggregates, and the boxes of their records on those."""

    def __init__(self, aggregations: Collection[Aggregation], facts: dict[str, Facts]) -> None:
        self.facts = dict(facts)
        conditions = [one.where for one in aggregations if one.where]
        valued = {one.value.name for one in aggregations if one.value and one.function != "count"}
        compared = (atom for one in conditions for atom in atoms(one) if isinstance(atom, Compare))
        self.numeric = valued | {atom.terms[0][0] for atom in compared if len(atom.terms) == 1}
        self.tests: dict[str, list[Member | Missing | Compare]] = defaultdict(list)
        for atom in (self._on_one_axis(atom) for one in conditions for atom in atoms(one)):
            self.tests[min(names_in(atom))].append(atom)
        self.axes = {name: pd.Series(self._values(name), dtype=object, name=name) for name in self.facts}
        self.places = {name: place for place, name in enumerate(self.axes)}

    def of(self, aggregation: Aggregation) -> Population:
        """The records that meet its condition and have a value."""
        needs = [] if aggregation.value is None else [Not(Missing(aggregation.value.name))]
        needs += [] if aggregation.where is None else [aggregation.where]  # type: ignore[list-item]
        return reduce(both, (boxes_of(need, self._atom_boxes) for need in needs), [{}])

    def span(self, population: Population, name: str) -> Span:
        """The borders between which a number lies in a population."""
        values, borders = self.axes[name].to_numpy(float, na_value=np.nan), self._borders(name)
        taken = [values[box.get(self.places[name], slice(None))] for box in population]
        low, high = (
            np.fmin.reduce(found := np.concatenate([[], *taken]), initial=np.inf),
            np.fmax.reduce(found, initial=-np.inf),
        )
        if low > high:
            return Span(np.inf, -np.inf)
        return Span(
            max((b for b in borders if b <= low), default=-np.inf),
            min((b for b in borders if b >= high), default=np.inf),
        )

    def _on_one_axis(self, atom: Member | Missing | Compare) -> Member | Missing | Compare:
        """A sum of attributes gets an axis of its own. So does text in an attribute that is also read as a number."""
        if isinstance(atom, Compare) and len(atom.terms) != 1:
            terms = sorted((name, factor) for name, factor in atom.terms if factor)
            scale = terms[0][1] if terms else Fraction(1)
            axis = repr([(name, factor / scale) for name, factor in terms])
            self.facts[axis] = Facts(missing=any(self.facts[name].missing for name, _ in atom.terms))
            self.numeric.add(axis)
            return replace(atom, terms=((axis, scale),))
        if isinstance(atom, Member) and atom.name in self.numeric and any(isinstance(v, str) for v in atom.values):
            self.facts[axis := f"text of {atom.name}"] = Facts(missing=self.facts[atom.name].missing)
            return replace(atom, name=axis)
        return atom

    def _borders(self, name: str) -> list[float]:
        facts, tests = self.facts[name], self.tests[name]
        compared = (atom.constant / atom.terms[0][1] for atom in tests if isinstance(atom, Compare))
        listed = (value for atom in tests if isinstance(atom, Member) for value in atom.values)
        borders = {0.0, facts.low, facts.high, *map(float, compared), *map(float, listed)}
        return sorted(border for border in borders if np.isfinite(border))

    def _values(self, name: str) -> list[Any]:
        facts = self.facts[name]
        if facts.levels:
            values = list(facts.levels)
        elif name in self.numeric:
            borders = self._borders(name)
            between = [low / 2 + high / 2 for low, high in pairwise(borders)]
            around = [2 * borders[0] - 1, *borders, *between, 2 * borders[-1] + 1]
            values = [value for value in around if facts.low <= value <= facts.high]
        else:
            values = [
                *(value for atom in self.tests[name] if isinstance(atom, Member) for value in atom.values),
                ANY_OTHER,
            ]
        return values + [None] * facts.missing

    def _atom_boxes(self, condition: Member | Missing | Compare, truth: bool) -> Population:
        atom = self._on_one_axis(condition)
        cells = meets(atom, self.axes.__getitem__, truth)
        return [{self.places[min(names_in(atom))]: cells}] if cells.any() else []


def without(population: Population, *others: Population) -> Population:
    """The records of a population that are in none of the others."""
    return reduce(both, (outside(box) for other in others for box in other), population)
