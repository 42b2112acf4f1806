"""What a query works on: one row, the model around it, the groups of a level, and the oracles for them."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from cachetools import LRUCache

from xlogic.algorithms.group_oracle import GroupOracle
from xlogic.algorithms.refuted import RefutedBoxes
from xlogic.arrays import Floats, Ints
from xlogic.clock import Deadline
from xlogic.errors import QueryError, UnknownName, suggestion
from xlogic.model.ensembles import Summed
from xlogic.model.features import Layout
from xlogic.model.network import Network
from xlogic.model.plausible import Region
from xlogic.model.space import Space
from xlogic.problem.builder import ProblemBuilder
from xlogic.problem.model_on_domain import Cuts, ModelOnDomain
from xlogic.problem.problem import Problem
from xlogic.problem.variables import Point, VariableGroups
from xlogic.results.condition import Condition
from xlogic.results.subject import Subject
from xlogic.solvers import open_oracle
from xlogic.solvers.options import Options
from xlogic.solvers.oracle import Oracle

if TYPE_CHECKING:
    from xlogic.solvers.pivot_search.search import PivotSearch

Query = TypeVar("Query", bound=Callable[..., Any])
PAIR_RUNS = 5_000_000  # Two-point problems are kept up to this many runs: about 250 MB, with their derived tables.
PIVOT_WORDS = 24_000_000  # Searches for pivots, of which each class and level has its own, are kept up to 200 MB.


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
        return [self.place(name, argument) for name in listed(names)]

    def place(self, name: str, argument: str) -> int:
        return place_of(name, self.names, argument)


def over_records(query: Query) -> Query:
    """Mark a query as one that the record level solves. Any other is refused there."""
    vars(query)["is_over_records"] = True
    return query


def require_over_records(query: object) -> None:
    if not hasattr(query, "is_over_records"):
        raise QueryError(
            "the record level answers only reasons, contrastive explanations, counterfactuals, responsibility and "
            "claims about those; ask this at another level"
        )


def listed(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(names)


def place_of(name: str, known: Sequence[str], argument: str) -> int:
    if name not in known:
        raise UnknownName(f"{argument} names {name!r}, which the model does not have; {suggestion(name, known)}", name)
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


@dataclass(frozen=True, eq=False)
class Reference:
    """What the data and the model say beyond the domain."""

    rows: Floats
    spreads: Floats  # Each number's range, or 1 if it has none.
    medians: Floats
    labels: tuple[Any, ...]
    table: pd.DataFrame  # The same rows as the user gave them, with the columns that the model lacks.
    region: Callable[[Deadline], Region]  # The rows' plausible region, which is learnt when it is first wanted.
    # What queries have worked out from the data, for every row. Each key starts with the function that fills it.
    memo: dict[Hashable, Any] = field(default_factory=dict)
    _sorted: dict[int, Floats] = field(default_factory=dict)

    def sorted_column(self, v: int) -> Floats:
        """A feature's values in the data, rising, without those that are missing."""
        if v not in self._sorted:
            self._sorted[v] = np.sort(self.rows[~np.isnan(self.rows[:, v]), v])
        return self._sorted[v]


def _recent_pairs() -> MutableMapping[Hashable, tuple[Problem, Point]]:
    return LRUCache(PAIR_RUNS, lambda pair: min(len(pair[0].leaves.runs) + len(pair[0].space.open), PAIR_RUNS))


def _recent_searches() -> "MutableMapping[Hashable, PivotSearch | None]":
    return LRUCache(PIVOT_WORDS, lambda search: search.words if search else 1)


@dataclass(eq=False)
class Cache:
    """What has been worked out for one model on its domain, and so serves every row that lies in that domain."""

    oracles: dict[tuple[int, bool], Oracle] = field(default_factory=dict)  # By a class, and whether it is wanted.
    groups: dict[Level, VariableGroups] = field(default_factory=dict)
    rankings: dict[tuple[int, Level], Ints] = field(default_factory=dict)
    pairs: MutableMapping[Hashable, tuple[Problem, Point]] = field(default_factory=_recent_pairs)
    pivots: "MutableMapping[Hashable, PivotSearch | None]" = field(default_factory=_recent_searches)
    refuted: dict[int, RefutedBoxes] = field(default_factory=dict)  # For each class, boxes that have no other.
    ties: dict[Level, dict[int, frozenset[int]]] = field(default_factory=dict)  # The groups that constraints link.
    facts: dict[Hashable, bool] = field(default_factory=dict)  # Settled questions about a few features' cells.
    narrowed: "dict[Region, tuple[ModelOnDomain, Cache]]" = field(default_factory=dict)  # To a plausible region.

    def clear(self) -> None:
        for table in vars(self).values():
            table.clear()


@dataclass(eq=False)
class QueryContext:
    """One row under question. For a question about the whole model, the row is only a point to start from."""

    subject: Subject
    reference: Reference
    level: Level
    model: ModelOnDomain
    values: Floats  # The row in the model's variables.
    cells: Ints
    label: int
    sure: bool  # False if the row lies so near a tie that the library's own answer can vary.
    options: Options
    cache: Cache
    continuous_oracles: list[Oracle] = field(default_factory=list)  # Any of these may have had to go to SMT.
    # If only the scores of responsibility are read, its witnesses may be rough, and may depend on earlier rows.
    shows_witnesses: bool = field(default=True, kw_only=True)

    @property
    def row(self) -> Floats:
        """The row's encoded features. Unlike `values`, it has no indicators."""
        return self.subject.row.values

    @property
    def layout(self) -> Layout:
        return self.model.layout

    @property
    def space(self) -> Space:
        return self.model.space

    @property
    def labels(self) -> tuple[Any, ...]:
        return self.reference.labels

    def open(self, problem: Problem) -> Oracle:
        oracle = open_oracle(problem, self.options, self.cache.oracles.values())
        if problem.continuous.any():
            self.continuous_oracles.append(oracle)
        return oracle

    def class_oracle(self, label: int, has_class: bool) -> Oracle:
        """The oracle for the points that have a class or, unless `has_class`, any other."""
        if (label, has_class) not in (oracles := self.cache.oracles):
            oracles[label, has_class] = self.open((self.model.is_class if has_class else self.model.not_class)(label))
        return oracles[label, has_class]

    @property
    def oracle(self) -> Oracle:
        """The oracle for any class but the row's."""
        return self.class_oracle(self.label, False)

    @property
    def domain_oracle(self) -> Oracle:
        """The oracle for any point of the domain, which is one that lacks a class that does not exist."""
        if (key := (len(self.labels), False)) not in self.cache.oracles:
            self.cache.oracles[key] = self.open(self.model.any_class())
        return self.cache.oracles[key]

    @property
    def refuted(self) -> RefutedBoxes:
        """Boxes in which that oracle is known to have no witness."""
        if self.label not in self.cache.refuted:
            self.cache.refuted[self.label] = RefutedBoxes(len(self.space.open))
        return self.cache.refuted[self.label]

    def answered(self, proved: bool) -> tuple[Subject, str, bool]:
        """The fields that every result starts with."""
        engine, classifier = self.options.engine, self.model.classifier
        if (
            self.layout.derived
            or isinstance(classifier, Network)
            or (isinstance(classifier, Summed) and classifier.curved)
        ):
            engine = "search"  # No other engine knows formulas, networks or curves.
        engine = "smt" if any(oracle.engine == "smt" for oracle in self.continuous_oracles) else engine
        return self.subject, engine, bool(proved and self.sure)

    def finer(self, cuts: Cuts) -> "QueryContext":
        model = self.model.finer(cuts, self.row)
        return replace(self, model=model, cells=model.space.locate(self.values), cache=Cache())

    @cached_property
    def grouped(self) -> GroupOracle:
        """The oracle for another class, to be asked with the level's groups fixed or free."""
        if self.level.overlaps:
            return self.counting
        if self.level not in self.cache.groups:
            self.cache.groups[self.level] = VariableGroups(self.level.members, self.model.space.grid)
        return GroupOracle(self.oracle, self.cache.groups[self.level], self.values, self.cells, self.options)

    @cached_property
    def counting(self) -> GroupOracle:
        """The same with one variable for each group, so that changed groups can be counted."""
        return self.counted(self.oracle.problem, self.level.members, self.values, self.oracle)

    def counted(
        self, problem: Problem, members: Sequence[Sequence[int]], values: Floats, oracle: Oracle | None = None
    ) -> GroupOracle:
        """Any problem with one variable for each group. Its `oracle` is used again if that needs no new variable."""
        builder = ProblemBuilder(self.model, problem)
        groups, space = builder.groups(members, values), builder.problem.space
        oracle = oracle if oracle and builder.problem is problem else self.open(builder.problem)
        values = np.append(values, np.zeros(len(space) - len(values)))
        return GroupOracle(oracle, groups, values, space.locate(values), self.options)

    @property
    def ranking(self) -> Ints:
        """The groups, least influential first. Freeing those first leaves a short AXp."""
        if (key := (self.label, self.level)) not in self.cache.rankings:
            influence = self.oracle.problem.influence(self.values).tolist()
            totals = [sum(influence[v] for v in group) for group in self.level.members]
            self.cache.rankings[key] = np.argsort(totals, kind="stable")
        return self.cache.rankings[key]

    @cached_property
    def order(self) -> list[int]:
        return self.ranking.tolist()

    def in_order(self, groups: Collection[int]) -> list[int]:
        return [group for group in self.order if group in groups]

    def held(self, fixed: Collection[int]) -> Ints:
        """The features that cannot change: a derived one is held only while all its groups are."""
        free = [v for group, members in enumerate(self.level.members) if group not in fixed for v in members]
        return np.delete(np.arange(len(self.row)), free)

    def exactly(self, feature: int) -> Condition:
        """The condition that a feature has the row's value."""
        return Condition.exactly(self.layout.names[feature], self.subject.value(feature))

    def others(self, groups: Collection[int]) -> list[int]:
        """All groups but these, least influential first."""
        return [group for group in self.order if group not in groups]

    def may_matter(self, group: int) -> bool:
        """False if the group is in no explanation, since neither the model nor the domain looks at it."""
        return self.model.domain.ties_features or bool(self.oracle.problem.reads[list(self.level.members[group])].any())

    def class_of(self, row: Floats) -> int:
        return int(self.model.classifier.classify(self.model.point.read(row)[None])[0])

    def obeys(self, row: Floats) -> bool:
        return self.model.obeys(row)
