"""One row under question, and the engines that answer about it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from xlogic.arrays import Bools, Floats, Ints
from xlogic.engines import open_engine
from xlogic.engines.base import Engine, Limit
from xlogic.engines.walk import Steps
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

    def is_alone(self, group: int) -> bool:
        """Whether a group is one feature that no other group holds."""
        own = self.members[group]
        return len(own) == 1 and not (self.overlaps and sum(own[0] in some for some in self.members) > 1)

    def named(self, groups: Iterable[int]) -> tuple[str, ...]:
        return tuple([self.names[group] for group in sorted(groups)])

    def groups(self, names: str | Iterable[str], argument: str) -> list[int]:
        return [place_of(name, self.names, argument) for name in listed(names)]


def listed(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(names)


def place_of(name: str, known: Sequence[str], argument: str) -> int:
    if name not in known:
        raise QueryError(f"{argument} names {name!r}, which the model does not have; {suggestion(name, known)}")
    return known.index(name)


def weights_of(given: Mapping[str, float] | None, known: Sequence[str], default: Floats | float = 1.0) -> Floats:
    if given is not None and not hasattr(given, "items"):
        raise QueryError("weights must be a dict from names to numbers")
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
    """A problem in which each group is a set of variables that no other group shares: a step."""

    engine: Engine
    steps: Steps
    values: Floats  # The row.
    cells: Ints

    @cached_property
    def row_box(self) -> Bools:
        """The box in which every group is fixed."""
        box = self.engine.problem.space.open & (self.steps.of_cell == len(self.steps))
        box[self.cells] = True
        return box

    @cached_property
    def nearby(self) -> Limit:
        """No limit, but a preference for witnesses that change little."""
        return Limit(Cost(np.where(self.row_box, 0.0, 1.0), np.zeros(len(self.values)), self.values))

    def box(self, fixed: Iterable[int] | Ints) -> Bools:
        is_fixed = np.zeros(len(self.steps) + 1, bool)
        is_fixed[fixed if isinstance(fixed, np.ndarray) else np.fromiter(fixed, np.int64)] = True
        return self.row_box | (self.engine.problem.space.open > is_fixed[self.steps.of_cell])

    def changed(self, values: Floats) -> frozenset[int]:
        cells = self.engine.problem.space.locate(values)
        return frozenset(self.steps.of_cell[cells[cells != self.cells]].tolist()) - {len(self.steps)}

    def cost(self, weights: Floats | Bools | float = 1.0) -> Cost:
        """Each changed group costs its weight. Every group must be a single variable."""
        space = self.engine.problem.space
        fees = np.zeros(len(space))
        fees[self.steps.variables] = weights
        by_cell = fees[space.grid.owners]
        by_cell[self.cells] = 0
        return Cost(by_cell, np.zeros(len(space)), self.values, fees[fees > 0].min(initial=1.0))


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
        if self.level.overlaps:
            return self.counting
        steps = self.keep(self.level, lambda: Steps(self.level.members, self.scope.space.grid))
        return Board(self.flips, steps, self.values, self.cells)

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
        switched = [g for g, variables in enumerate(members) if len(variables) != 1 or len(owners[variables[0]]) > 1]
        switch = {group: len(problem.space) + place for place, group in enumerate(switched)}
        values = np.append(values, np.zeros(len(switched)))
        if switched:
            space = problem.space.with_switches(len(switched))
            cells, rules = space.locate(values), []
            for variable, groups in owners.items():
                if groups[0] in switch:
                    stays, all_off = (cell_box([cells[variable]], space.grid), {switch[group]: ~ON for group in groups})
                    rules.append([stays, *(outside(stays)[0] | some_on for some_on in outside(all_off))])
            problem = problem.in_larger(space).obeying(*rules)
        variables_of = [[switch[group]] if group in switch else own for group, own in enumerate(members)]
        engine = engine if engine and not switched else self.open(problem)
        return Board(engine, Steps(variables_of, problem.space.grid), values, problem.space.locate(values))

    @property
    def ranking(self) -> Ints:
        """The groups, least influential first. Freeing those first leaves a short reason."""

        def ranked() -> Ints:
            influence = self.flips.problem.influence(self.values).tolist()
            return np.argsort([sum(influence[v] for v in group) for group in self.level.members], kind="stable")

        return self.keep(("ranking", self.label, self.level), ranked)

    @cached_property
    def order(self) -> list[int]:
        return self.ranking.tolist()

    def in_order(self, groups: Collection[int]) -> list[int]:
        return [group for group in self.order if group in groups]

    def held(self, fixed: Collection[int]) -> Ints:
        """The features that cannot change: a derived one is held only while all its groups are."""
        free = [v for group, members in enumerate(self.level.members) if group not in fixed for v in members]
        return np.delete(np.arange(len(self.subject.row.values)), free)

    def may_matter(self, group: int) -> bool:
        """False if the group is in no explanation, since neither the model nor a constraint looks at it."""
        return bool(self.scope.domain.constraints or self.flips.problem.reads[list(self.level.members[group])].any())

    def class_of(self, values: Floats) -> int:
        return int(self.scope.classifier.classify(values[None, : len(self.scope.layout.features)])[0])

    def obeys(self, values: Floats) -> bool:
        return not (self.scope.domain.constraints and self.scope.broken(self.scope.completed(values)))
