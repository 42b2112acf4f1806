"""A decision's principal reasons and advice, for a letter to the person whom it is about."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from xlogic.arguments import require_count
from xlogic.clock import NEVER, Deadline, OutOfTime
from xlogic.errors import DataError, QueryError, suggestion
from xlogic.queries.advice import better_values, trend
from xlogic.queries.context import QueryContext, listed
from xlogic.queries.counted_reasons import principal_reasons
from xlogic.queries.counterfactual import Request, counterfactuals
from xlogic.queries.moves import features_named
from xlogic.queries.plausible import within_region
from xlogic.queries.precision import after_compiling, rows_to_mix
from xlogic.render.values import joined, shown
from xlogic.results import Counterfactual, Notice
from xlogic.spelling import spelt


@dataclass(frozen=True)
class NoticeRequest:
    """The options of a notice, as `Explainer.notice` takes them."""

    declined: Any = None
    target: Any = None
    reasons: int = 4
    advice: int = 3
    max_changes: int | None = 3
    immutable: Iterable[str] | None = None
    protected: Iterable[str] = ()
    limits: Mapping[str, Mapping[str, Any]] | None = None
    cost: str = "quantile"
    weights: Mapping[str, float] | None = None
    margin: float = 0.01
    plausible: bool = True

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "NoticeRequest":
        for name in options.keys() - cls.__dataclass_fields__.keys():
            raise QueryError(f"{name!r} is not an option of a notice; {suggestion(name, cls.__dataclass_fields__)}")
        return cls(**options)

    def __post_init__(self) -> None:
        require_count("reasons", self.reasons, 1)
        require_count("advice", self.advice, 0)
        if not isinstance(self.plausible, bool):
            raise QueryError(f"plausible is {self.plausible!r}; give True or False, and any share to the Explainer")
        for names in "immutable", "protected":  # They are read more than once, so they cannot stay iterators.
            if (given := getattr(self, names)) is not None:
                object.__setattr__(self, names, listed(given))

    def counterfactual(self, target: Any) -> Request:
        held = [*listed(self.immutable), *listed(self.protected)]
        return Request(target, self.cost, self.weights, held, self.max_changes, self.limits, margin=self.margin)


class Classes(NamedTuple):
    """The classes that are declined, if anyone has said, and the one that advice leads to."""

    declined: tuple[Any, ...]
    target: Any


def declined_in(context: QueryContext, request: NoticeRequest) -> tuple[Any, ...]:
    """The classes that the request or else the schema names as declined, in the model's order."""
    given = context.subject.mapping.schema.declined if request.declined is None else request.declined
    several = given if isinstance(given, list | tuple | set) else [given]
    named = [_class_named(name, context.labels, "declined") for name in several]
    return tuple(label for label in context.labels if label in named)


def classes_of(context: QueryContext, request: NoticeRequest) -> Classes:
    """Nothing is guessed. If no class is named as declined, the notice is a neutral one about the row's own."""
    labels, declined = context.labels, declined_in(context, request)
    others = [label for label in labels if label not in (declined or [context.subject.prediction])]
    if not others:
        raise QueryError("every class is named as declined, so there is none that advice could lead to")
    if request.target is None and len(others) > 1:
        raise QueryError(f"advice could lead to {joined(map(shown, others), ' or ')}; give one of them as the target")
    target = others[0] if request.target is None else _class_named(request.target, labels, "the target")
    if target not in others:
        raise QueryError(f"the target {shown(target)} is {'declined' if declined else 'the class that the row has'}")
    return Classes(declined, target)


def _class_named(name: Any, labels: Sequence[Any], argument: str) -> Any:
    if (label := spelt(name, labels)) not in labels:
        raise QueryError(f"{argument} is {name!r}, which is not a class of the model; {suggestion(name, labels)}")
    return label


def withholds_advice(context: QueryContext, request: NoticeRequest) -> bool:
    """Until someone has said what a person cannot change, advice could be to grow younger. An empty list says it."""
    is_declared = any(attribute.immutable for attribute in context.subject.mapping.schema.attributes)
    return bool(request.advice) and request.immutable is None and not is_declared


def notice(context: QueryContext, deadline: Deadline, request: NoticeRequest) -> Notice:
    declined, target = classes_of(context, request)
    if declined and (prediction := context.subject.prediction) not in declined:
        raise QueryError(
            f"this row is predicted {shown(prediction)}, so it gets no notice: only {joined(map(shown, declined))} "
            "is declined"
        )
    named = features_named(context, request.protected, "protected")
    protected = {*context.subject.mapping.protected, *(context.layout.names[v] for v in named)}
    asked = request.counterfactual(target)
    held, deadline = asked.moves(context).held, after_compiling(deadline)
    # A letter can go without advice but not without reasons, so those may take most of the time.
    reasons = principal_reasons(context, deadline.share(0.7), request.reasons)
    found: tuple[Counterfactual, ...] = ()
    is_withheld = withholds_advice(context, request)
    if request.advice and not is_withheld:
        found = (Counterfactual(*context.answered(False), None),)
        with suppress(OutOfTime):
            found = _advice(context, deadline, request, asked, set(range(len(context.row))) - held.keys())
    subject, engine, proved = context.answered(reasons.proved and all(one.proved for one in found))
    stated = subject.members(reasons.features)
    flags = _flags(context, {*stated, *(name for one in found for name in one.changes)})
    return Notice(
        subject,
        found[-1].engine if found else engine,
        proved,
        reasons,
        found,
        target,
        declined=bool(declined),
        protected=tuple(name for name in stated if name in protected),
        max_changes=request.max_changes,
        flags=flags,
        comparisons=_comparisons(context, set(stated) - flags, context.labels.index(target)),
        is_binary=len(context.labels) == 2,
        is_withheld=is_withheld,
    )


def _flags(context: QueryContext, names: Iterable[str]) -> frozenset[str]:
    """Those of some features that are only ever 0 or 1, and so mean no and yes."""

    def values(v: int) -> Sequence[Any]:
        seen = np.unique(context.reference.sorted_column(v))[:3]
        return context.layout.features[v].levels or seen.tolist()

    return frozenset(name for name in names if set(values(context.layout.index[name])) == {0, 1})


def _comparisons(context: QueryContext, names: Iterable[str], wanted: int) -> dict[str, str]:
    """How each number among some features stands to those of the data's rows of other classes.

    A reader takes "higher" to mean too high, so it is said only of a number whose trend agrees.
    """
    numbers = [name for name in names if context.space.ordered[context.layout.index[name]]]
    others = rows_to_mix(context, NEVER) if numbers else np.zeros((0, 0))  # The reasons have found them already.
    found = {}
    for name in numbers:
        way = trend(context, wanted, v := context.layout.index[name])
        ahead = way * (others[:, v] - context.row[v])
        if (share := (ahead > 0).mean()) > min(0.5, 2 * (ahead < 0).mean()):  # It is a majority, or by far the more.
            found[name] = f"{'lower' if way > 0 else 'higher'} than for {'most' if share > 0.5 else 'some'}"
    return found


def _advice(
    context: QueryContext, deadline: Deadline, request: NoticeRequest, asked: Request, free: set[int]
) -> tuple[Counterfactual, ...]:
    """The cheapest counterfactuals among those that give each feature only one of its better values."""
    deadline.check()
    features, limits = context.layout.features, dict(asked.limits or {})
    own = {v: limits.get(features[v].name, {}) for v in sorted(free) if not features[v].unread}
    better = better_values(context, context.labels.index(asked.target), own, deadline, only_common=request.plausible)
    for v, values in better.items():
        limits[features[v].name] = {**own[v], "values": list(map(features[v].decode, values.tolist()))}
    if request.plausible:
        seconds = deadline.remaining
        context, deadline = plausibly(context), Deadline.after(seconds)
    return counterfactuals(context, deadline, replace(asked, limits=limits), request.advice)


def plausibly(context: QueryContext) -> QueryContext:
    """The region is learnt once, outside the time limit. Under a short limit it would otherwise never be learnt."""
    try:
        return within_region(context, NEVER)
    except DataError as error:
        remedy = "For advice that need not look like the data, give plausible=False (--no-plausible-advice)"
        raise type(error)(f"{error}. {remedy}") from None
