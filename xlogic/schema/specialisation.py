"""The constraints that disjoint and total subtypes imply."""

from collections.abc import Iterator
from itertools import combinations

from xlogic.conditions import And, Condition, Constraint, Not, Or, names_in, renamed
from xlogic.schema.eer import EER, Entity
from xlogic.schema.origin import Place

MAX_DISJOINT = 200  # Every pair makes a constraint, so their number grows with the square of this.


def implied_constraints(schema: EER) -> Iterator[tuple[Place, Constraint]]:
    """Only defining conditions tell which rows belong to a subtype, so nothing follows without them."""
    for name, entity in schema.entities.items():
        supertypes = [schema.entities[step] for step in schema.lineage(name) if schema.entities[step].is_a]
        if not all(supertype.when for supertype in supertypes):
            continue
        outside = tuple(Not(definition(schema, supertype)) for supertype in supertypes)
        subtypes = schema.subtypes(name)
        # A subtype with a second supertype has conditions that `name` alone does not settle.
        defined = {kind.name: definition(schema, kind) for kind in subtypes if kind.when}
        single = [kind.name for kind in subtypes if kind.when and len(kind.is_a) == 1]
        if entity.disjoint:
            if len(single) > MAX_DISJOINT:
                message = f"it has {len(single):,} disjoint subtypes with `when`, and the limit is {MAX_DISJOINT}"
                raise schema.origin.error(("entities", name), message)
            for one, other in combinations(single, 2):
                apart = Not(And((defined[one], defined[other])))
                label = f"no {name} is both {one} and {other}"
                yield ("entities", name), Constraint(label, Or((*outside, apart)) if outside else apart)
        if entity.total and subtypes and len(defined) == len(subtypes):
            label = f"every {name} is {' or '.join(defined)}"
            yield ("entities", name), Constraint(label, Or((*outside, *defined.values())))


def definition(schema: EER, subtype: Entity) -> Condition:
    """The subtype's `when`, with its names qualified so that they mean the same anywhere."""
    assert subtype.when is not None
    place = ("entities", subtype.name, "when")
    found = {name: schema.find(name, place, within=subtype.name) for name in names_in(subtype.when)}
    return renamed(subtype.when, {name: held.qualified for name, held in found.items() if held})
