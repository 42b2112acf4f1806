"""The laws of a model's aggregates as constraints."""

from xlogic.binding.formulas import tested
from xlogic.binding.ties.laws import Laws, Product
from xlogic.binding.ties.populations import facts_of
from xlogic.binding.ties.rounding import within_rounding
from xlogic.conditions import And, Condition, Missing, Not, Or, parse_condition
from xlogic.importers.layers import Layers
from xlogic.importers.source import Source
from xlogic.model.features import Layout
from xlogic.related.tables import Tables
from xlogic.schema import Mapping
from xlogic.schema.aggregates import Tie


def with_ties(
    layout: Layout, mapping: Mapping, source: Source, tables: Tables | None
) -> tuple[Layout, tuple[Tie, ...]]:
    """The layout with a hidden variable for each product, and the ties. One that rests on the tables says so."""
    numbers = {feature.name for feature in layout.features if feature.levels is None}
    aggregations = {name: aggregation for name, aggregation in mapping.aggregates.items() if name in numbers}
    if not aggregations:
        return layout, ()
    declared = dict.fromkeys(Laws(aggregations, facts_of(aggregations.values(), None)))
    known = dict.fromkeys(Laws(aggregations, facts_of(aggregations.values(), tables))) if tables else declared
    ties, is_network = [], any(isinstance(spec.body, Layers) for spec in source.branches)
    for law in known:
        test = None
        if isinstance(law, Product):
            if is_network:  # Its solver takes no defined variables.
                continue
            layout, constraint = tested(layout, label := " ".join(law), within_rounding(law, layout), "constraint")
            condition: Condition = And((constraint.condition, Not(Missing(test := layout.derived[-1].name))))
        elif isinstance(law, str):
            label, condition = law, parse_condition(law)
        else:
            label, condition = "if {} then {}".format(*law), Or((Not(parse_condition(law[0])), parse_condition(law[1])))
        from_tables = law not in declared
        ties.append(Tie(label + " (as in the tables)" * from_tables, condition, from_tables, test))
    return layout, tuple(ties)
