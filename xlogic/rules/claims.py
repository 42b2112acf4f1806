"""A rule of a decision table, as a claim about a model."""

from collections.abc import Iterator
from dataclasses import replace

from xlogic.claims.implication import implication
from xlogic.claims.whole import among
from xlogic.clock import Deadline
from xlogic.conditions import Condition, names_in
from xlogic.dmn.feel import NOT_NULL, Test
from xlogic.dmn.meaning import any_of, escapes, passes
from xlogic.dmn.table import DecisionTable, TableRule, Tests
from xlogic.model.features import is_missing
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.queries.context import Cache, QueryContext
from xlogic.results import Implication


def table_rule(whole: QueryContext, deadline: Deadline, rule: TableRule) -> Implication:
    """A row that the table itself does not allow is no counterexample."""
    rule = rule._replace(tests=_telling(whole, rule.tests), unless=tuple(_telling(whole, some) for some in rule.unless))
    parts = [passes(*pair) for pair in rule.tests]
    parts += [any_of([passes(name, ~test) for name, test in tests], rule.table.names[0]) for tests in rule.unless]
    verdict = implication(whole, deadline, parts, rule.target)
    if verdict.holds is not False:
        return verdict
    context = among(_in_whole_numbers(whole, rule.table), list(_limits(whole, rule.table)))
    if context is whole:
        return verdict
    subject = context.subject._replace(domain=context.model.domain)
    return implication(replace(context, subject=subject), deadline, parts, rule.target)


def _telling(context: QueryContext, tests: Tests) -> Tests:
    """A `-` asks only that a value is present, which says nothing unless the model's domain lets it be missing."""
    extents = zip(context.layout.flat.names, context.model.domain.extents, strict=True)
    optional = {name for name, one in extents if one.missing or any(map(is_missing, one.levels or ()))}
    return tuple((name, test) for name, test in tests if test != NOT_NULL or name in optional)


def _in_whole_numbers(context: QueryContext, table: DecisionTable) -> QueryContext:
    model, wholes = context.model, {one.name for one in table.inputs if one.whole} & set(context.layout.names)
    extents = tuple(
        replace(extent, whole=True) if name in wholes and extent.levels is None else extent
        for name, extent in zip(model.layout.flat.names, model.domain.extents, strict=True)
    )
    if extents == model.domain.extents:
        return context
    domain = replace(model.domain, extents=extents)
    return replace(context, model=ModelOnDomain(model.coarse, model.layout, domain, model.row), cache=Cache())


def _limits(whole: QueryContext, table: DecisionTable) -> Iterator[Condition]:
    """What the table asks of a row, as far as the model's columns and levels go."""
    features = {feature.name: feature for feature in whole.layout.flat.features}

    def known(name: str, test: Test) -> tuple[str, Test]:
        levels = features[name].levels if name in features else None
        return name, replace(test, values=tuple(value for value in test.values if levels is None or value in levels))

    limits = [passes(*known(one.name, test)) for one in table.inputs for test in one.allowed]
    for veto in table.vetoes:
        limits.append(escapes(veto._replace(tests=tuple(known(*pair) for pair in veto.tests)), table.names[0]))
    return (limit for limit in limits if names_in(limit) <= features.keys())
