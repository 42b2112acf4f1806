"""What a verdict rests on, in the few forms that a certificate can hold. Classes are indexes."""

from typing import NamedTuple

from xlogic.arrays import Bools, Floats
from xlogic.problem.model_on_domain import ModelOnDomain


class BoxImpliesClass(NamedTuple):
    """Every point of the domain in the box has this class, unless there is a `counterexample` in it."""

    model: ModelOnDomain
    box: Bools
    label: int
    counterexample: Floats | None = None


class Independent(NamedTuple):
    """No two points in the box that differ only in these features have different classes, unless `pair` has."""

    model: ModelOnDomain
    box: Bools
    features: tuple[int, ...]
    pair: tuple[Floats, Floats] | None = None


class Uncertifiable(NamedTuple):
    reason: str
