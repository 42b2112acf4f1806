"""One row under question, and the engines that answer about it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.engines import open_engine
from xlogic.engines.base import Engine, Steps
from xlogic.errors import QueryError, suggestion
from xlogic.model.problem import Cost, Problem
from xlogic.model.rules import ON, cell_box, outside
from xlogic.model.scope import Cuts, Scope
from xlogic.results.base import Subject


@dataclass(frozen=True, eq=False)
class Level:
    """The groups of features that a query is solved over. A derived feature may be in several."""

    names: tuple[str, ...]
    members: tuple[tuple[int, ...], ...]

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def overlaps(self) -> bool:
        return sum(map(len, self.members)) > len({feature for group in self.members for feature in group})

    def named(self, groups: Iterable[int]) -> tuple[str, ...]:
        return tuple([self.names[group] for group in sorted(groups)])

    def groups(self, names: str | Iterable[str], argument: str) -> list[int]:
        return [
            place_of(name, self.names, argument) for name in ([names] if isinstance(names, str) else names)
        ]


def place_of(name: str, known: Sequence[str], argument: str) -> int:
    if name not in known:
        raise QueryError(
            f"{argument} names {name!r}, which the model does not have; {suggestion(name, known)}"
        )
    return known.index(name)


def weights_of(
    given: Mapping[str, float] | None, known: Sequence[str], default: Floats | float = 1.0
) -> Floats:
    weights = np.ones(len(known)) * default
    for name, weight in ({} if given is None else given).items():
        if not isinstance(weight, int | float | np.number) or not 0 <= weight < np.inf:
            raise QueryError(f"the weight of {name!r} is {weight!r}; it must be a finite number, at least 0")
        weights[place_of(name, known, "weights")] = weight
    return weights


class Reference(NamedTuple):
    """What the data and the model say beyond the domain."""

    rows: Floats
    spreads: Floats  # Each number's range, or 1 if it has none.
    medians: Floats
    labels: tuple[Any, ...]


@dataclass(eq=False)
class Board:
    """A problem in which each group is a set of variables that no other group shares."""

    engine: Engine
    variables: Sequence[Sequence[int]]
    values: Floats  # The row.
    cells: Ints

    def box(self, fixed: Iterable[int]) -> Bools:
        return self.engine.problem.space.fixing(
            self.cells[[v for group in fixed for v in self.variables[group]]]
        )

    def steps(self, groups: Iterable[int]) -> Steps:
        return Steps([self.variables[group] for group in groups])

    def changed(self, values: Floats) -> frozenset[int]:
        differs = (self.engine.problem.space.locate(values) != self.cells).tolist()
        return frozenset(
            group for group, variables in enumerate(self.variables) if any(differs[v] for v in variables)
        )

    def cost(self, weights: Floats | float = 1.0) -> Cost:
        """Each changed group costs its weight. Every group must be a single variable."""
        space = self.engine.problem.space
        fees = np.zeros(len(space))
        fees[[variable for (variable,) in self.variables]] = weights
        by_cell = fees[space.grid.owners]
        by_cell[self.cells] = 0
        return Cost(by_cell, np.zeros(len(space)), self.values)


@dataclass(eq=False)
class Case:
    subject: Subject
    reference: Reference
    level: Level
    scope: Scope
    values: Floats  # The row in the scope's variables.
    cells: Ints
    label: int
    sure: bool  # False if the row lies so near a tie that the library's own answer can vary.
    engine_name: str
    kept: dict[Any, Any]  # What is worked out for the scope, and serves other rows too.
    used: list[Engine] = field(default_factory=list)

    def keep(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self.kept:
            self.kept[key] = make()
        return self.kept[key]

    def open(self, problem: Problem) -> Engine:
        engine = open_engine(self.engine_name, problem)
        self.used += [engine] * bool(problem.continuous.any())
        return engine

    @property
    def flips(self) -> Engine:
        """The engine that looks for any other class."""
        return self.keep(("leaving", self.label), lambda: self.open(self.scope.leaving(self.label)))

    def answered(self, proved: bool) -> tuple[Subject, str, bool]:
        """The fields that every result starts with."""
        name = "search" if self.engine_name == "auto" else self.engine_name
        return (
            self.subject,
            "smt" if any(engine.name == "smt" for engine in self.used) else name,
            bool(proved and self.sure),
        )

    def finer(self, cuts: Cuts) -> "Case":
        scope = self.scope.finer(cuts, self.subject.row.values)
        return replace(self, scope=scope, cells=scope.space.locate(self.values), kept={})

    @cached_property
    def board(self) -> Board:
        """The flips, to be asked about with groups fixed or free."""
        return (
            self.counting
            if self.level.overlaps
            else Board(self.flips, self.level.members, self.values, self.cells)
        )

    @cached_property
    def counting(self) -> Board:
        """The flips, with one variable for each group, so that changed groups can be counted."""
        return self.counted(self.flips.problem, self.level.members, self.values, self.flips)

    def counted(
        self, problem: Problem, members: Sequence[Sequence[int]], values: Floats, engine: Engine | None = None
    ) -> Board:
        """Unless a group is one variable of its own, it gets a switch that must be on for its members to change."""
        owners: dict[int, list[int]] = {}
        for group, variables in enumerate(members):
            for variable in variables:
                owners.setdefault(variable, []).append(group)
        switched = [
            g for g, variables in enumerate(members) if len(variables) != 1 or len(owners[variables[0]]) > 1
        ]
        switch = {group: len(problem.space) + place for place, group in enumerate(switched)}
        values = np.append(values, np.zeros(len(switched)))
        if switched:
            space = problem.space.with_switches(len(switched))
            cells, rules = space.locate(values), []
            for variable, groups in owners.items():
                if groups[0] in switch:
                    stays, all_off = (
                        cell_box([cells[variable]], space.grid),
                        {switch[group]: ~ON for group in groups},
                    )
                    rules.append([stays, *(outside(stays)[0] | some_on for some_on in outside(all_off))])
            problem = problem.in_larger(space).obeying(*rules)
        variables_of = [[switch[group]] if group in switch else own for group, own in enumerate(members)]
        engine = engine if engine and not switched else self.open(problem)
        return Board(engine, variables_of, values, problem.space.locate(values))

    @property
    def order(self) -> list[int]:
        """The groups, least influential first. Freeing those first leaves a short reason."""

        def ranked() -> list[int]:
            influence = self.flips.problem.influence(self.values)
            return np.argsort(
                [influence[list(group)].sum() for group in self.level.members], kind="stable"
            ).tolist()

        return self.keep(("order", self.label, self.level), ranked)

    def in_order(self, groups: Collection[int]) -> list[int]:
        return [group for group in self.order if group in groups]

    def may_matter(self, group: int) -> bool:
        """False if the group is in no explanation, since neither the model nor a constraint looks at it."""
        return bool(
            self.scope.domain.constraints or self.flips.problem.reads[list(self.level.members[group])].any()
        )

    def class_of(self, values: Floats) -> int:
        return int(self.scope.classifier.classify(values[None, : len(self.scope.layout.features)])[0])

    def obeys(self, values: Floats) -> bool:
        return not (self.scope.domain.constraints and self.scope.broken(self.scope.completed(values)))
