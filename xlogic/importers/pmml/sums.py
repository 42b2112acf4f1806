"""Scores: sums of diagrams, and the monotone function that a model applies to such a sum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from xlogic.errors import Unsupported
from xlogic.importers.pmml.diagrams import Diagram
from xlogic.importers.pmml.leaves import STARTS, not_one_column
from xlogic.importers.pmml.monotone import DOUBLE, EPSILON, Monotone, computed
from xlogic.pmml.expressions import RISING, Type


def itself(leaf: Any) -> Any:
    return leaf


class Term(NamedTuple):
    """A weight times the number that `pick` takes from a leaf. One diagram may so serve all the classes."""

    diagram: Diagram
    weight: float = 1.0
    pick: Callable[[Any], Any] = itself


@dataclass(frozen=True)
class Sum:
    """`link` of the sum of `start` and the terms.

    The document's own sum differs from the true one by at most `rounding` times the sizes of the terms plus `size`.
    """

    terms: tuple[Term, ...] = ()
    start: float = 0.0
    type: Type = "double"
    is_replayed: bool = True  # The document adds these very terms, in this order, rounding to `type`.
    rounding: float = 0.0
    size: float = 0.0
    link: Monotone = field(default_factory=Monotone)

    def unlinked(self, weight: float = 1.0) -> "Sum":
        """A multiple of this, with the link, which must be affine, taken into the weights."""
        link = self.link
        if link.slope is None:
            raise Unsupported(
                "this PMML model adds up or compares curves of several scores, such as their probabilities, which is "
                "not supported; export one of its inner models, or load the original model"
            )
        factor = weight * link.slope
        return Sum(
            tuple(term._replace(weight=term.weight * factor) for term in self.terms),
            self.start * factor + weight * link.offset,
            self.type,
            self.is_replayed and not link.steps and weight == 1,
            self.rounding + 2 * link.rounding + DOUBLE,
            self.size * abs(factor) + abs(weight) * link.size,
        )

    def applied(self, name: str, kind: Type, before: tuple[float, ...], after: tuple[float, ...]) -> "Sum":
        """A function of this between constant arguments."""
        constant = (*before, *after, 1.0)[0]
        is_monotone = name in ("cast", "+", "-", "*", "min", "max", *RISING) or (name == "/" and after and constant)
        if not is_monotone or name in STARTS or kind == "string":
            raise not_one_column(f"applies {name!r} to a sum of several columns")
        if name == "+" and kind == self.type and not self.link.steps and computed("cast", kind, constant) == constant:
            # As one more term, a constant is replayed even where scores are compared with each other.
            return replace(self, terms=(*self.terms, Term(constant)), rounding=self.rounding + _epsilon(kind))
        rises = constant >= 0 if name in ("*", "/") else not (name == "-" and before)
        return replace(self, link=self.link.then(name, kind, before, after, rises))


def added(start: float, parts: Sequence[tuple[float, Term | Sum]], kind: Type) -> Sum:
    """`start` plus each weight times its part, added in order."""
    terms: list[Term] = []
    inner: list[Sum] = []
    start = float(computed("cast", kind, start))
    for weight, part in parts:
        weight = float(computed("cast", kind, weight))
        if isinstance(part, Term):
            terms.append(part._replace(weight=weight))
        else:
            inner.append(part.unlinked(weight))
            terms += inner[-1].terms
    rounding = (len(parts) + 2) * _epsilon(kind) + max((one.rounding for one in inner), default=0.0)
    size = abs(start) + sum(one.size for one in inner)
    return Sum(tuple(terms), start + sum(one.start for one in inner), kind, not inner, rounding, size)


def _epsilon(kind: Type) -> float:
    """One operation errs by half an epsilon. The hundredth more covers the errors of errors."""
    return 0.51 * EPSILON.get(kind, DOUBLE)
