"""Contexts for questions about the whole domain, or about the part of it that meets some conditions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from xlogic.arrays import Floats
from xlogic.binding.binding import Binding
from xlogic.claims.rows import fitting
from xlogic.clock import Deadline
from xlogic.conditions import And, Condition, Constraint, Missing, Not, Or, names_in, parse_condition, text
from xlogic.errors import QueryError, SchemaError
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.problem import Problem
from xlogic.queries.context import Cache, QueryContext, place_of
from xlogic.solvers.oracle import Sat


def whole_context(binding: Binding, level: str) -> QueryContext:
    """Its row is only where continuous searches start: it fits each extent, but need not obey the constraints."""
    space, layout, first = binding.model.space, binding.layout, binding.reference.rows[0]
    open_cells = np.array([space.grid.starts[v] + space.open[space.grid.cells(v)].argmax() for v in range(len(first))])
    start = np.where(fitting(space, first[None])[0], first, space.nearest(open_cells, np.zeros(len(first))))
    subject = binding.subject(binding.model, layout.row_at(start), None, level)
    model, cache = binding.model, binding.cache
    if binding.is_continuous:
        model, cache = model.finer({}, start), Cache()
    cells, groups = model.space.locate(values := model.completed(start)), binding.level(level)
    return QueryContext(subject, binding.reference, groups, model, values, cells, 0, True, binding.options, cache)


def conjuncts(condition: str | None) -> tuple[Condition, ...]:
    """The parts of a condition that `and` joins."""
    if condition is not None and not isinstance(condition, str):
        raise QueryError(f"a condition must be text such as 'tenure > 12', not {type(condition).__name__}")
    with _blaming_the_query():
        return () if condition is None else tuple(_parts(parse_condition(condition)))


def _parts(condition: Condition) -> list[Condition]:
    return [part for one in condition.operands for part in _parts(one)] if isinstance(condition, And) else [condition]


def among(context: QueryContext, conditions: Sequence[Condition]) -> QueryContext:
    """The context of only those points that meet the conditions. They become its last constraints."""
    if not conditions:
        return context
    model, start = context.model, context.row
    for name in sorted(set().union(*map(names_in, conditions))):
        place_of(name, [one.name for one in model.layout.flat.features if not one.hidden], "the condition")
    added = (Constraint(text(condition), _surely(condition), noun="condition") for condition in conditions)
    with _blaming_the_query():
        domain = replace(model.domain, constraints=(*model.domain.constraints, *added))
        model = ModelOnDomain(model.coarse, model.layout, domain, start)
    return over(context, model)


def over(context: QueryContext, model: ModelOnDomain) -> QueryContext:
    """The context of the same classifier on another domain."""
    values = model.completed(context.row)
    return replace(context, model=model, values=values, cells=model.space.locate(values), cache=Cache())


def _surely(condition: Condition, positive: bool = True) -> Condition:
    """A test on a missing value does not break a constraint, but it does not meet a condition."""
    match condition:
        case Not(operand):
            return _surely(operand, not positive)
        case And(operands) | Or(operands):
            join = And if isinstance(condition, And) == positive else Or
            return join(tuple(_surely(operand, positive) for operand in operands))
    present = () if isinstance(condition, Missing) else (Not(Missing(name)) for name in sorted(names_in(condition)))
    return And((condition if positive else Not(condition), *present))


@contextmanager
def _blaming_the_query() -> Iterator[None]:
    try:
        yield
    except SchemaError as error:
        raise QueryError(str(error)) from None


def witness(context: QueryContext, problem: Problem, deadline: Deadline) -> Floats | None:
    """A point that solves the problem, or None if it is proved that there is none. Raises Unsettled."""
    deadline.check()
    answer = context.open(problem).solve(problem.space.open, deadline)
    return answer.values if isinstance(answer, Sat) else None
