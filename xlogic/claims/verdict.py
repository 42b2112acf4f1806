"""The fields that every verdict starts with."""

from typing import Any, NamedTuple

from xlogic.arrays import Floats
from xlogic.model.decision import UNSURE
from xlogic.queries.context import QueryContext
from xlogic.results.obligations import Obligations
from xlogic.results.origin import Origin
from xlogic.results.subject import Subject


class Finding(NamedTuple):
    """Whether a claim holds, what that rests on, and the rows of a counterexample. By default it is undecided."""

    holds: bool | None = None
    basis: Obligations = ()
    points: tuple[Floats, ...] = ()
    origin: Origin | None = None

    def about(
        self, context: QueryContext, complete: bool = True
    ) -> tuple[Subject, str, bool, bool | None, Obligations, tuple[Floats, ...], Origin | None]:
        """The fields of a `Judgement`. It is proved if it is decided and all else that it reports is `complete`."""
        return *context.answered(complete and self.holds is not None), *self

    def predictions(self, context: QueryContext) -> tuple[Any, ...]:
        return tuple(None if label == UNSURE else context.labels[label] for label in map(context.class_of, self.points))
