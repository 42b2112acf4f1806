"""What an audit asks of each row. All of it is checked before the first row is solved."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import pandas as pd

from xlogic import schema
from xlogic.arrays import Ints
from xlogic.audit.claims import RowFinder, verdict_on
from xlogic.binding.binding import Binding
from xlogic.binding.decisions import Decisions
from xlogic.binding.records import require_records
from xlogic.claims.names import protected_by_schema, protected_features
from xlogic.claims.whole import whole_context
from xlogic.core import Core
from xlogic.errors import DataError, QueryError, XlogicError, suggestion
from xlogic.files.claims import Claim
from xlogic.presentation.notices import NAME_IMMUTABLE
from xlogic.queries.context import listed, require_over_records
from xlogic.queries.counterfactual import Request, question_of
from xlogic.queries.moves import unless_allowed
from xlogic.queries.notice import NoticeRequest, classes_of, declined_in, notice, plausibly, withholds_advice
from xlogic.queries.radius import robustness
from xlogic.queries.records.deletions import require_supported
from xlogic.render.values import joined, shown
from xlogic.schema.eer import RECORD_LEVEL

QUERIES = ("abductive", "counterfactual", "responsibility", "robustness", "notice")
MOST_TRIED = 200  # Only so many claims are tried in advance, since a file may hold one for every row.


class Auditable(Protocol):
    """What an audit needs of an Explainer, besides the methods that claims name."""

    engine: str
    core: Core


class Placed(NamedTuple):
    """A claim, with the positions of its rows. It has none if it is about the whole model."""

    claim: Claim
    rows: Sequence[int]


@dataclass(frozen=True)
class Plan:
    """The checked settings of an audit, which are sent to every worker."""

    queries: tuple[str, ...]
    level: str
    score_levels: tuple[str, ...]
    time_limit: float
    request: Request
    protected: Mapping[str, tuple[str, ...]]  # By its title, each set of names that is judged for fairness.
    claims: tuple[Placed, ...]
    certificates: bool
    decisions: Ints | None = None  # For each row, the position of the class that is recorded as its decision.
    notice: NoticeRequest | None = None  # It is given if notices are among the queries.

    def __post_init__(self) -> None:
        if self.over_records and "robustness" in self.queries:
            require_over_records(robustness)

    @property
    def over_records(self) -> bool:
        """Whether it is at the record level, which has no mean scores: each row has records of its own."""
        return self.level not in self.score_levels

    def claims_about(self, position: int) -> list[tuple[int, Claim]]:
        """The claims about a row, each with its number in the file, counted from 1."""
        numbers = sorted([*self._numbers.get(None, ()), *self._numbers.get(position, ())])
        return [(number, self.claims[number - 1].claim) for number in numbers]

    @cached_property
    def _numbers(self) -> dict[int | None, list[int]]:
        numbers = defaultdict(list)
        for number, (_, rows) in enumerate(self.claims, start=1):
            for position in [None] if isinstance(rows, range) else set(rows):
                numbers[position].append(number)
        return numbers

    def about_the_model(self) -> Iterator[tuple[str, int, Claim]]:
        """The questions that concern no row, each with its kind and its number within that kind."""
        for number, (title, names) in enumerate(self.protected.items(), start=1):
            yield "fairness", number, Claim(title, "fairness", (), {"protected": names, "level": "feature"})
        for number, (claim, rows) in enumerate(self.claims, start=1):
            if not rows:
                yield "claim", number, claim
        for number, name in enumerate((names[0] for names in self.protected.values() if len(names) == 1), start=1):
            yield "proxies", number, Claim(name, "proxies", (), {"protected": name, "level": "feature"})


def chosen_queries(given: str | Iterable[str]) -> tuple[str, ...]:
    names = listed(given)
    for name in sorted(set(names) - set(QUERIES), key=str):
        raise QueryError(f"an audit has no query {name!r}; {suggestion(name, QUERIES)}")
    return tuple(name for name in QUERIES if name in names)


def chosen_levels(mapping: schema.Mapping, level: str, given: str | Iterable[str] | None) -> tuple[str, ...]:
    """The levels to score at: by default all of the schema's. One with the groups of an earlier one is left out."""
    over_features = [name for name in mapping.levels if name not in mapping.value_levels]
    levels: list[str] = []
    level = "feature" if _is_over_records(mapping, level) else level
    for name in [level, *(over_features if given is None else listed(given))]:
        if name in mapping.value_levels:
            raise QueryError(f"{name!r} is a level of value_groups, at which an audit is not solved; choose another")
        if not _is_over_records(mapping, name) and mapping.groups(name) not in map(mapping.groups, levels):
            levels.append(name)
    return tuple(levels)


def _is_over_records(mapping: schema.Mapping, level: str) -> bool:
    return level == RECORD_LEVEL and level not in mapping.levels


def checked_request(binding: Binding, level: str, options: Mapping[str, Any], protected: Iterable[str]) -> Request:
    """What is protected only for this audit is made immutable, since the schema does not hold it."""
    is_over_records = _is_over_records(binding.mapping, level)
    context, request = whole_context(binding, "feature" if is_over_records else level), Request.of(options)
    features = protected_features(whole_context(binding, "feature"), protected).tolist() if protected else []
    names = {binding.layout.names[v] for v in unless_allowed(context, features, request.allow_protected)}
    request = replace(request, immutable=sorted({*request.immutable, *names - {*binding.mapping.protected}}, key=str))
    if is_over_records:
        require_records(binding)
        require_supported(request)
    else:
        question_of(context, request)
    return request


def checked_notice(binding: Binding, level: str, options: Mapping[str, Any], protected: Iterable[str]) -> NoticeRequest:
    """The request with its classes settled. What is protected for the audit is protected in its notices too."""
    if _is_over_records(binding.mapping, level):
        require_over_records(notice)
    context, request = whole_context(binding, level), NoticeRequest.of(options)
    if not declined_in(context, request):
        raise QueryError(
            f"notices go only to declined rows, so say which of {joined(map(shown, context.labels))} is declined: "
            "give --declined CLASS, or notice={'declined': CLASS}, or `declined` in the schema"
        )
    declined, target = classes_of(context, request)
    features = protected_features(whole_context(binding, "feature"), protected).tolist() if protected else []
    names = sorted({*request.protected, *(binding.layout.names[v] for v in features)}, key=str)
    request = replace(request, declined=declined, target=target, protected=names)
    if withholds_advice(context, request):
        raise QueryError(f"notices give advice, so {NAME_IMMUTABLE}")
    request.counterfactual(target).moves(context)  # A wrong name or limit is refused before any row is solved.
    if request.advice and request.plausible:
        plausibly(context)
    return request


def recorded_decisions(core: Core, rows: Any, table: pd.DataFrame, given: Any) -> Ints | None:
    """By default the explainer's own. With None, it finds any that it has by the values of each row."""
    if given is None and (own := core.decisions) is not None:
        if rows is core.data:
            return own.made
        given = own.column if own.column in table else None
    return None if given is None else Decisions(given, table, core.binding).made


def protected_sets(binding: Binding, given: str | Iterable[str] | None) -> dict[str, tuple[str, ...]]:
    """Each protected name alone, and all together: a decision may turn only on a change of several."""
    context = whole_context(binding, "feature")
    names = tuple(sorted(set(protected_by_schema(context) if given is None else listed(given)), key=str))
    if names:
        protected_features(context, names)
    return {name: (name,) for name in names} | ({" and ".join(names): names} if len(names) > 1 else {})


def placed(claims: Iterable[Claim], explainer: Auditable, level: str, rows_of: RowFinder) -> Iterator[Placed]:
    """The first claims are tried with no time, so that a mistake in the file shows now, and not after hours."""
    for number, claim in enumerate(claims):
        try:
            rows = rows_of(claim)
            with suppress(DataError):  # A fault of the row is recorded with the row.
                if number < MOST_TRIED:
                    verdict_on(claim, explainer, level, rows_of.table.iloc[[rows[0]]] if rows else None, time_limit=0)
        except XlogicError as error:
            raise QueryError(f"claim {claim.name}: {error}") from error
        yield Placed(claim, rows)
