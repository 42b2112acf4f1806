"""Where the value of each derived attribute comes from."""

from typing import NamedTuple

from xlogic.formulas import text
from xlogic.schema.aggregates import Chain, aggregations
from xlogic.schema.eer import EER, Attribute


class Lineage(NamedTuple):
    """How an attribute is computed."""

    definition: str  # Its formula or its aggregate, or nothing if the schema names only its sources.
    sources: tuple[Attribute, ...]  # Those whose values go into it.
    tested: tuple[Attribute, ...] = ()  # Those that only choose an aggregate's records.
    chain: Chain = ()  # The links that lead to those.

    @property
    def entity(self) -> str | None:
        """The entity whose records it aggregates."""
        return self.chain[-1].end if self.chain else None


def lineages(schema: EER) -> dict[Attribute, Lineage]:
    """The lineage of every attribute that is derived or aggregated, in the schema's order."""
    found = {}
    aggregated = aggregations(schema)
    for attribute in schema.attributes:
        if one := aggregated.get(attribute):
            sources = (one.value.attribute,) if one.value else ()
            tested = tuple(reading.attribute for reading in one.readings.values() if reading != one.value)
            found[attribute] = Lineage(str(one), sources, tested, one.chain)
        elif parents := schema.parents(attribute):
            found[attribute] = Lineage(
                text(attribute.formula) if attribute.formula else "", tuple(dict.fromkeys(parents))
            )
    return found
