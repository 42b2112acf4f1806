"""The laws that tie aggregates together. Each is written as a schema's constraint would be.

One aggregate is *within* another if both have the same chain, and every record of the first is one of the second.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import permutations

import numpy as np

from xlogic.binding.ties.populations import Facts, Populations, Span, facts_of, without
from xlogic.conditions import Not, Or, name_text, parse_condition
from xlogic.problem.boxes import both
from xlogic.related.tables import Tables
from xlogic.schema.aggregates import Aggregation, Tie

POINTS = ("min", "mean", "max")  # These lie among their records' values, and are missing over no record.

Law = str | tuple[str, str]  # A condition, or a premise and its consequence.


def ties_of(aggregations: Mapping[str, Aggregation], tables: Tables | None) -> tuple[Tie, ...]:
    """The ties between some features. Those that rest on what the tables hold, and not on the schema, say so."""
    if not aggregations:
        return ()
    declared = dict.fromkeys(Laws(aggregations, facts_of(aggregations.values(), None)))
    known = dict.fromkeys(Laws(aggregations, facts_of(aggregations.values(), tables))) if tables else declared
    return tuple(_tie(law, law not in declared) for law in known)


def _tie(law: Law, from_tables: bool) -> Tie:
    remark = " (as in the tables)" * from_tables
    if isinstance(law, str):
        return Tie(law + remark, parse_condition(law), from_tables)
    premise, consequence = map(parse_condition, law)
    return Tie(f"if {law[0]} then {law[1]}{remark}", Or((Not(premise), consequence)), from_tables)


class Laws:
    """The laws of some aggregates, which are known here by their names as a condition spells them."""

    def __init__(self, aggregations: Mapping[str, Aggregation], facts: dict[str, Facts]) -> None:
        self.all = {name_text(feature): one for feature, one in aggregations.items()}
        self.axes = Populations(aggregations.values(), facts)
        self.records = {name: self.axes.of(one) for name, one in self.all.items()}
        self.function = {name: one.function for name, one in self.all.items()}
        self.value = {name: one.value and one.function != "count" and one.value.name for name, one in self.all.items()}
        self.meets_condition_of = cache(lambda part, whole: not without(self.records[part], self.records[whole]))
        self.apart = cache(lambda one, other: not both(self.records[one], self.records[other]))

    def __iter__(self) -> Iterator[Law]:
        for laws in self.bounds, self.emptiness, self.orders, self.totals, self.extremes, self.sameness, self.by_count:
            yield from laws()

    def within(self, part: str, whole: str) -> bool:
        return self.all[part].chain == self.all[whole].chain and self.meets_condition_of(part, whole)

    def same(self, one: str, other: str) -> bool:
        return self.within(one, other) and self.within(other, one)

    def named(self, *functions: str) -> list[str]:
        return [name for name, function in self.function.items() if function in functions]

    def span(self, name: str, *others: str) -> Span:
        """Bounds on what each of an aggregate's records adds, leaving out those of the others. It adds 1 to a count."""
        records = without(self.records[name], *(self.records[other] for other in others))
        if value := self.value[name]:
            return self.axes.span(records, value)
        return Span(1, 1) if records else Span(np.inf, -np.inf)

    def empty(self, name: str) -> str:
        """What an aggregate is over no record."""
        return f"{name} is None" if self.function[name] in POINTS else f"{name} == 0"

    def bounds(self) -> Iterator[Law]:
        """A point lies between the bounds of its records, and a total has their sign."""
        for name, function in self.function.items():
            low, high = self.span(name)
            if low > high:
                yield self.empty(name)
            elif function in POINTS:
                yield from (f"{name} {op} {_number(b)}" for op, b in ((">=", low), ("<=", high)) if np.isfinite(b))
            elif low >= 0 or high <= 0:
                yield f"{name} {'>=' if low >= 0 else '<='} 0"

    def emptiness(self) -> Iterator[Law]:
        """Where the whole has no record, neither has a part, nor anything further along the chain."""

        def empties(whole: str, part: str) -> bool:
            chain, own = self.all[whole].chain, self.all[part].chain
            return self.function[whole] != "sum" and own[: len(chain)] == chain and self.meets_condition_of(part, whole)

        pairs = [pair for pair in permutations(self.all, 2) if empties(*pair)]
        for whole, part in list(pairs):
            if any((whole, middle) in pairs and (middle, part) in pairs for middle in self.all):
                pairs.remove((whole, part))
        yield from ((self.empty(whole), self.empty(part)) for whole, part in pairs)

    def orders(self) -> Iterator[Law]:
        """A part's points lie between the whole's min and max, and below its sum if no value is negative."""

        def bounded_by(point: str, whole: str, sign: int) -> bool:
            if not (self.function[point] in POINTS and self.within(point, whole)):
                return False
            low, high = self.span(whole)
            is_one_sided = self.function[whole] == "sum" and (low >= 0 if sign > 0 else high <= 0)
            return is_one_sided or self.function[whole] == ("max" if sign > 0 else "min")

        alike = ((a, b) for a, b in permutations(self.all, 2) if self.value[a] and self.value[a] == self.value[b])
        pairs = [(a, b) for a, b in alike if bounded_by(a, b, 1) or bounded_by(b, a, -1)]
        for a, b in list(pairs):
            # A missing value breaks no constraint, so an order passes only through what is present when its ends are.
            middles = (m for m in self.all if self.within(a, m) or self.within(b, m))
            if any((a, middle) in pairs and (middle, b) in pairs for middle in middles):
                pairs.remove((a, b))
        yield from (f"{a} <= {b}" for a, b in pairs)

    def families(self, whole: str) -> list[list[str]]:
        """Sets of the same aggregate over parts that share no record. Each part starts one, which is then filled up."""
        kind = self.function[whole], self.value[whole]
        parts = [
            p for p in self.all if p != whole and (self.function[p], self.value[p]) == kind and self.within(p, whole)
        ]
        found = []
        for first in parts:
            family = [first]
            for part in parts:
                family += [part] * (part not in family and all(self.apart(part, member) for member in family))
            if (family := sorted(family, key=parts.index)) not in found:
                found.append(family)

        def is_implied(family: list[str], middle: str) -> bool:
            """Whether the laws of a part that gathers some of the family say as much."""
            inside = [member for member in family if self.within(member, middle)]
            is_between = bool(inside) and not any(self.within(middle, member) for member in family)
            others = (member for member in family if member not in inside)
            return is_between and not self.same(middle, whole) and all(self.apart(middle, one) for one in others)

        return [family for family in found if not any(is_implied(family, middle) for middle in parts)]

    def totals(self) -> Iterator[Law]:
        """A count or a sum exceeds those of its parts by what the remaining records add."""
        for whole in self.named("count", "sum"):
            for family in self.families(whole):
                low, high = self.span(whole, *family)
                if low >= 0 or high <= 0:
                    yield f"{' + '.join(family)} {'==' if low >= 0 >= high else '<=' if low >= 0 else '>='} {whole}"

    def extremes(self) -> Iterator[Law]:
        """If some parts hold all the records, then one of them holds the min, and one the max."""
        for whole in self.named("min", "max"):
            for family in self.families(whole):
                if len(family) > 1 and not without(self.records[whole], *(self.records[part] for part in family)):
                    op = ">=" if self.function[whole] == "max" else "<="
                    yield f"{whole} is not None", " or ".join(f"{p} is not None and {p} {op} {whole}" for p in family)

    def sameness(self) -> Iterator[Law]:
        """A part that has as many records as the whole has the same ones."""
        counts = self.named("count")
        for few, many in ((a, b) for a, b in permutations(counts, 2) if self.within(a, b) and not self.within(b, a)):
            equal = [
                f"{part} == {whole}"
                for part, whole in permutations(self.named("sum", *POINTS), 2)
                if (self.function[part], self.value[part]) == (self.function[whole], self.value[whole])
                and self.same(part, few)
                and self.same(whole, many)
            ]
            if equal:
                yield f"{few} >= {many}", " and ".join(equal)

    def by_count(self) -> Iterator[Law]:
        """What the number of records says of their other aggregates."""
        for count in self.named("count"):
            own = [name for name in self.named("sum", *POINTS) if self.same(name, count)]
            for value in dict.fromkeys(self.value[name] for name in own):
                of = {self.function[name]: name for name in own if self.value[name] == value}
                if len(names := list(of.values())) > 1:
                    yield f"{count} == 1", " == ".join(names)
                if total := of.get("sum"):
                    bounds = zip((">=", "<="), self.span(total), strict=True)
                    yield from (f"{total} {op} {_number(b)} * {count}" for op, b in bounds if b and np.isfinite(b))


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")
