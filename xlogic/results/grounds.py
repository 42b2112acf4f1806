"""What a verdict rests on, in the few forms that a certificate can hold. Classes are indexes."""

from typing import NamedTuple

from xlogic.arrays import Bools, Floats
from xlogic.model.scope import Scope


class Forces(NamedTuple):
    """Every point of the domain in the box has this class, unless there is a `counterexample` in it."""

    scope: Scope
    box: Bools
    label: int
    counterexample: Floats | None = None


class Ignores(NamedTuple):
    """No two points in the box that differ only in these features have different classes, unless `pair` has."""

    scope: Scope
    box: Bools
    features: tuple[int, ...]
    pair: tuple[Floats, Floats] | None = None


class Uncertifiable(NamedTuple):
    reason: str
