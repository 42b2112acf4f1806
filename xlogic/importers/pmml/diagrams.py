"""Decision diagrams over raw columns. A diagram is a `Fork`, or else any hashable leaf."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from xlogic.errors import Unsupported
from xlogic.importers.pmml.variables import Variable

Diagram = Any
Box = Mapping[Variable, Any]  # For some variables, the set of values that the forks above allow.
PENDING = object()


@dataclass(frozen=True, eq=False, slots=True)
class Fork:
    """A choice among branches, whose sets divide the values that the variable may have there."""

    variable: Variable
    branches: Sequence[tuple[Any, Diagram]]


class TooManyCases(Unsupported):
    """A diagram has grown far beyond the document that it comes from."""


class Diagrams:
    """Composes diagrams, within a budget of steps."""

    def __init__(self, most_steps: int) -> None:
        self.steps_left = most_steps

    def bind(self, diagram: Diagram, grow: Callable[[Any, Box], Diagram], box: Box) -> Diagram:
        """The part of a diagram inside a box, with each leaf replaced by the diagram that it grows in its own box."""
        if type(diagram) is not Fork:
            return grow(diagram, box)
        self.steps_left -= len(diagram.branches)
        if self.steps_left < 0:
            raise TooManyCases(
                "this PMML model's predicates overlap in too many ways; export it with fewer surrogate splits, "
                "or with rules that overlap less"
            )
        variable, merged = diagram.variable, dict[Any, Any]()
        allowed = box.get(variable)
        for some, child in diagram.branches:
            if some := some if allowed is None else some & allowed:
                grown = self.bind(child, grow, {**box, variable: some})
                is_same = type(grown) is Fork and grown.variable is variable
                for part, below in grown.branches if is_same else [(some, grown)]:
                    merged[below] = merged[below] | part if below in merged else part
        return (
            Fork(variable, [(some, child) for child, some in merged.items()]) if len(merged) > 1 else next(iter(merged))
        )

    def map(self, diagram: Diagram, function: Callable[[Any], Any], box: Box | None = None) -> Diagram:
        return self.bind(diagram, lambda leaf, _: function(leaf), box or {})

    def joined(self, diagrams: Sequence[Diagram], grow: Callable[[tuple[Any, ...], Box], Diagram], box: Box) -> Diagram:
        """As `bind`, for each way in which leaves of several diagrams occur together."""

        def extended(diagram: Diagram, known: tuple[Any, ...], inner: Box) -> Diagram:
            return self.map(diagram, lambda leaf: (*known, leaf), inner)

        together: Diagram = ()
        for diagram in diagrams:
            together = self.bind(together, partial(extended, diagram), box)
        return self.bind(together, grow, box)

    def first(
        self, diagrams: Iterable[Diagram], settle: Callable[[int, Any], Any], otherwise: Any, box: Box
    ) -> Diagram:
        """What `settle` makes of the place and the leaf of the first diagram for which that is not PENDING."""
        result: Diagram = PENDING
        for place, diagram in enumerate(diagrams):

            def grow(leaf: Any, inner: Box, place: int = place, diagram: Diagram = diagram) -> Diagram:
                return self.bind(diagram, lambda own, _: settle(place, own), inner) if leaf is PENDING else leaf

            result = self.bind(result, grow, box)
            if PENDING not in leaves(result):
                return result
        return self.map(result, lambda leaf: otherwise if leaf is PENDING else leaf, box)


def parts(diagram: Diagram) -> Iterator[Any]:
    """Every fork and leaf."""
    waiting = [diagram]
    while waiting:
        yield (part := waiting.pop())
        if type(part) is Fork:
            waiting += [child for _, child in part.branches]


def leaves(diagram: Diagram) -> Iterator[Any]:
    return (part for part in parts(diagram) if type(part) is not Fork)


def variables(diagram: Diagram) -> set[Variable]:
    return {part.variable for part in parts(diagram) if type(part) is Fork}
