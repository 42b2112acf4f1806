"""What an answer claims, as data. Certificates, SMT-LIB export and a surrogate's checks read nothing else of it.

An obligation about one row names it by its `Subject`, and the model around that row is built again when it is
needed. Classes are positions, and a point is a row of encoded features.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from xlogic.arrays import Bools, Floats
from xlogic.model.scoring import Scorer
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.results.condition import Condition
from xlogic.results.subject import Subject

Obligations = tuple[Any, ...]


class IsAxp(NamedTuple):
    """The row's values of these groups force its class. If `minimal`, none can be dropped."""

    subject: Subject
    groups: tuple[str, ...]
    minimal: bool
    smallest: bool
    conditions: tuple[Condition, ...]  # These state the values, or wider ranges that also suffice.
    excluded: tuple[str, ...] = ()  # If it is `smallest`, that is among the reasons without these, by these weights.
    weights: Mapping[str, float] | None = None


class IsCxp(NamedTuple):
    """A change of only these groups, to `point`, gives another class. If `minimal`, none can be left as it is."""

    subject: Subject
    groups: tuple[str, ...]
    minimal: bool
    smallest: bool
    point: Floats | None
    excluded: tuple[str, ...] = ()  # If it is `smallest`, that is among the sets without these.


class IsIrrelevant(NamedTuple):
    """This group is in no minimal sufficient reason."""

    subject: Subject
    group: str


class HasAttribution(NamedTuple):
    """Each group is in this share of all the minimal sufficient reasons."""

    subject: Subject
    shares: Mapping[str, float]


class IsNearest(NamedTuple):
    """No row that the request allows costs less than `lower_bound`, and `point` is one that costs `row_cost`."""

    subject: Subject
    request: Any
    point: Floats | None
    lower_bound: float
    row_cost: float
    avoided: tuple[tuple[str, ...], ...] = ()  # Only rows count that leave a group of each of these sets as it is.


class IsRobust(NamedTuple):
    """No change of numbers alone within less than `lower_bound` flips the class, and the change to `point` does."""

    subject: Subject
    lower_bound: float
    point: Floats | None


class HasResponsibility(NamedTuple):
    """Each group's responsibility lies within the bounds of its `Cause`."""

    subject: Subject
    kind: str
    causes: Mapping[str, Any]
    ties: Sequence[Any] = ()  # Each `Tie` has its joint score.


class BoxImpliesClass(NamedTuple):
    """Every point of the domain in the box has this class, unless there is a `counterexample` in it."""

    model: ModelOnDomain
    box: Bools
    label: int
    counterexample: Floats | None = None
    conditions: tuple[Condition, ...] | None = None  # A box around the explained row is also stated as conditions.


class Independent(NamedTuple):
    """No two points of the domain that differ only in these features have different classes, unless `pair` has."""

    model: ModelOnDomain
    features: tuple[int, ...]
    pair: tuple[Floats, ...] = ()


class IsMonotone(NamedTuple):
    """No point of this class loses it when the feature alone moves in the direction of `sign`, unless `pair` does."""

    model: ModelOnDomain
    feature: int
    sign: int
    label: int
    pair: tuple[Floats, ...]
    ranks: Floats  # For each of the feature's cells, rising along the move. One without a rank (NaN) takes no part.
    step: float  # The least move, where values matter within cells. Elsewhere it is 0.


class ScoreWithin(NamedTuple):
    """Every point's score lies within the limits, which any `points` reach. If `refuted`, its one point lies beyond."""

    model: ModelOnDomain  # Its classifier is the scorer's.
    scorer: Scorer
    limits: tuple[float, float]  # Either may be infinite.
    points: tuple[Floats, ...]
    refuted: bool = False


class GapAtMost(NamedTuple):
    """The same for the difference between the scores of two points that differ only in these features."""

    model: ModelOnDomain
    scorer: Scorer
    features: tuple[int, ...]
    bound: float
    pair: tuple[Floats, ...]
    refuted: bool = False


class Agree(NamedTuple):
    """The two members of a paired classifier give every point the same class, unless there is a `counterexample`."""

    model: ModelOnDomain
    joint: Any  # This is a `binding.joining.Joint`, unless the answer was pickled.
    counterexample: Floats | None
    but_for_ties: bool  # Whether it leaves out the points at which both are within rounding of a tie.
    is_copy: bool  # Whether it rests on their being one computation.


class RulesHold(NamedTuple):
    """Every point of the domain on which one of these rules fires has that rule's class."""

    model: ModelOnDomain
    rules: Sequence[Any]


class Replayed(NamedTuple):
    """These points have the classes that the answer gives them. A certificate shows that within its other claims."""

    name: str
    points: Sequence[Floats]


class Supporting(NamedTuple):
    """What an answer rests on without itself saying it, such as the claims of the answers inside it."""

    obligations: Obligations


class Uncertifiable(NamedTuple):
    """The answer rests on something that none of the other obligations can state."""

    reason: str
