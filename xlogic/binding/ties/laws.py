"""The laws that tie aggregates together. Each is written as a schema's constraint would be.

One aggregate is *within* another if both have the same chain, and every record of the first is one of the second.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from xlogic.binding.ties.populations import Facts, Populations, Span, without
from xlogic.conditions import name_text
from xlogic.problem.boxes import both
from xlogic.schema.aggregates import Aggregation

POINTS = ("min", "mean", "max")  # These lie among their records' values, and are missing over no record.


class Product(NamedTuple):
    """A law that multiplies a count by another aggregate, so that only a formula can state it."""

    left: str
    op: str
    right: str


Law = str | tuple[str, str] | Product  # A condition, or a premise and its consequence, or that.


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
        self.features = list(self.all)
        # Where the model reads no sum of some records, their count times their mean takes its place.
        for count, mean in product(self.named("count"), self.named("mean")):
            if self.same(count, mean) and not self.alike("sum", mean):
                name = f"{count} * {mean}"
                self.all[name], self.records[name] = self.all[mean], self.records[mean]
                self.function[name], self.value[name] = "sum", self.value[mean]

    def __iter__(self) -> Iterator[Law]:
        for laws in self.bounds, self.emptiness, self.orders, self.totals, self.extremes, self.sameness, self.by_count:
            yield from laws()
        yield from self.products()

    def within(self, part: str, whole: str) -> bool:
        return self.all[part].chain == self.all[whole].chain and self.meets_condition_of(part, whole)

    def same(self, one: str, other: str) -> bool:
        return self.within(one, other) and self.within(other, one)

    def named(self, *functions: str) -> list[str]:
        """The features that are one of these functions."""
        return [name for name in self.features if self.function[name] in functions]

    def sums(self) -> list[str]:
        return [name for name, function in self.function.items() if function == "sum"]

    def alike(self, function: str, name: str) -> list[str]:
        """The features that are this function of the same values, over the same records."""
        return [one for one in self.named(function) if self.value[one] == self.value[name] and self.same(one, name)]

    def compared(self, terms: list[str], op: str, right: str) -> Law:
        is_linear = all(name in self.features for name in (*terms, right))
        return f"{' + '.join(terms)} {op} {right}" if is_linear else Product(" + ".join(terms), op, right)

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
        for name in self.features:
            function, (low, high) = self.function[name], self.span(name)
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

        pairs = [pair for pair in permutations(self.features, 2) if empties(*pair)]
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
        yield from (
            self.compared([a], "<=", b) for a, b in pairs if not (b.endswith(f" * {a}") or a.endswith(f" * {b}"))
        )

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
        for whole in self.named("count") + self.sums():
            for family in self.families(whole):
                low, high = self.span(whole, *family)
                if low >= 0 or high <= 0:
                    yield self.compared(family, "==" if low >= 0 >= high else "<=" if low >= 0 else ">=", whole)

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

    def products(self) -> Iterator[Law]:
        """A sum is the count times the mean. It lies between the count times the min, and the count times the max."""
        for total in self.sums():
            count = next((name for name in self.named("count") if self.same(name, total)), None)
            least, greatest = self.nearest("min", total), self.nearest("max", total)
            if count is None:
                # The sum of no record is 0, so the wider max must have the sign of the sum too, as must the wider min.
                most = self.most_records(total)
                if most and greatest and self.span(greatest).low >= 0:
                    yield Product(total, "<=", f"{most} * {greatest}")
                if most and least and self.span(least).high <= 0:
                    yield Product(total, ">=", f"{most} * {least}")
                continue
            means = self.alike("mean", total)
            yield from (Product(total, "==", f"{count} * {mean}") for mean in means if total in self.features)
            for op, end, other in ("<=", greatest, "min"), (">=", least, "max"):
                # One of the records is at the other end.
                own = self.alike(other, total)
                if end and own and means:  # In this form the count stands once, which interval arithmetic needs.
                    yield Product(f"{own[0]} - {end}", "<=" if op == ">=" else ">=", f"{count} * ({means[0]} - {end})")
                elif end and own:
                    yield Product(total, op, f"({count} - 1) * {end} + {own[0]}")
                elif end and not (means and self.same(end, total)):
                    yield Product(total, op, f"{count} * {end}")

    def nearest(self, function: str, name: str) -> str | None:
        """The min, the max or the count over the fewest records that include all those of an aggregate."""
        kinds = (one for one in self.named(function) if function == "count" or self.value[one] == self.value[name])
        found = [one for one in kinds if self.within(name, one)]
        return min(found, key=lambda one: sum(self.within(other, one) for other in found), default=None)

    def most_records(self, name: str) -> str | None:
        """A bound on how many records an aggregate has: a wider count, less those of parts that hold none of them."""
        if (whole := self.nearest("count", name)) is None:
            return None
        others = max(
            ([part for part in family if self.apart(part, name)] for family in self.families(whole)),
            key=len,
            default=[],
        )
        return f"({' - '.join([whole, *others])})" if others else whole


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")
