"""A schema laid over a model's columns: features, their groups at each level, and their constraints."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from xlogic.conditions import Condition, Constraint, Member, atoms, names_in, renamed
from xlogic.errors import QueryError, suggestion
from xlogic.schema.aggregates import aggregations
from xlogic.schema.eer import BUILT_IN_LEVELS, EER, Attribute, flattened
from xlogic.schema.formulas import constrained_formulas, formulas_of, sources_beside
from xlogic.schema.matching import match_columns
from xlogic.schema.origin import Place
from xlogic.schema.specialisation import definition, implied_constraints

Groups = dict[str, tuple[str, ...]]


class Mapping:
    """How a model's columns relate to a schema. Building it checks every name in the schema against the columns.

    A column with a formula is no feature, and its sources are. The data's `others` columns may hold those, and if they
    are not given, a source that the model does not read is taken to be there.
    """

    def __init__(self, schema: EER, columns: Sequence[str], others: Sequence[str] | None = None) -> None:
        self.schema = schema
        self.columns = tuple(columns)
        self._aggregations = aggregations(schema)
        self._attributes = self._features()
        self._attributes |= (sources := sources_beside(schema, self._attributes, others))
        self.beside = tuple(sources)  # The columns that the model does not take, and that its formulas read.
        self._attributes |= constrained_formulas(schema, self._attributes)
        self.features = tuple(name for name, attribute in self._attributes.items() if attribute.formula is None)
        self.formulas = formulas_of(schema, self._attributes)  # Over columns, and each after those that it reads.
        self._feature_of = {attribute: feature for feature, attribute in self._attributes.items()}
        self._ancestry = {feature: schema.ancestry(held) for feature, held in self._attributes.items()}
        self._dependents: dict[Attribute, list[int]] = defaultdict(list)  # Positions in `features`.
        for position, feature in enumerate(self.features):
            for attribute in self._ancestry[feature]:
                self._dependents[attribute].append(position)

        self.unmapped = tuple(f for f in self.features if not any(a.owner for a in self.sources(f)))
        self.aggregates = {f: self._aggregations[a] for f, a in self._attributes.items() if a.aggregate}
        self.protected = tuple(f for f in self.features if any(a.protected for a in self._read_for(f)))
        used = {schema.target_attribute, *(attribute for f in self._attributes for attribute in self._read_for(f))}
        self.unused = tuple(a for a in schema.attributes if used.isdisjoint(flattened([a])))

        self.constraints, self.ignored_constraints = self._constraints()
        self.levels = (*BUILT_IN_LEVELS, *schema.hierarchies)
        over_values = (level for feature in self.features for level in self.value_groups(feature))
        self.value_levels = tuple(level for level in dict.fromkeys(over_values) if level not in self.levels)
        self.levels += self.value_levels
        self._groups: dict[str, Groups] = {
            "feature": {feature: (feature,) for feature in self.features},
            "attribute": self._completed(self._attribute_groups()),
            "entity": self._completed(self._entity_groups()),
        }
        self._groups |= dict.fromkeys(self.value_levels, self._groups["feature"])
        named: Groups = {}
        for level in schema.hierarchies:
            named |= (groups := self._hierarchy_groups(level, below=named))
            self._groups[level] = self._completed(groups)

    def attribute(self, feature: str) -> Attribute:
        """What the schema says of a feature; all defaults, if it says nothing."""
        attribute = self._attributes[self._known(feature)]
        if attribute.aggregate and attribute.aggregate.function in ("count", "sum"):
            kind = attribute.type or ("integer" if attribute.aggregate.function == "count" else None)
            return replace(attribute, type=kind, missing=False)
        # If the model takes the original column, its own pipeline encodes it, and the dummies do not apply.
        return (
            replace(attribute, dummies=None)
            if attribute.dummies and feature in (*self.columns, *self.beside)
            else attribute
        )

    def feature(self, attribute: Attribute) -> str | None:
        """The feature, or the column with a formula, that holds this very attribute, if the model has one."""
        return self._feature_of.get(attribute)

    def sources(self, feature: str) -> tuple[Attribute, ...]:
        """The underived attributes that a feature traces back to: its own, unless it is derived."""
        return tuple(step for step in self._ancestry[self._known(feature)] if not step.derived_from)

    def groups(self, level: str) -> Groups:
        """The features of each group. A derived feature is in the group of each of its sources."""
        if level not in self._groups:
            raise QueryError(f"unknown level {level!r}; {suggestion(level, self.levels)}")
        return dict(self._groups[level])

    def entities_of(self, features: Iterable[str]) -> tuple[str, ...]:
        """The entities that the features touch. A relationship counts as one for its own attributes."""
        owners = {source.owner for feature in features for source in self.sources(feature)}
        return tuple(name for name in {**self.schema.entities, **self.schema.relationships} if name in owners)

    def value_groups(self, feature: str) -> dict[str, dict[str, tuple[Any, ...]]]:
        return self.attribute(feature).value_groups

    def _read_for(self, feature: str) -> list[Attribute]:
        """A feature's ancestry, and the attributes of records that the aggregates in it read."""
        readings = (self._aggregations[step].readings.values() for step in self._ancestry[feature] if step.aggregate)
        read = (step for some in readings for reading in some for step in self.schema.ancestry(reading.attribute))
        return [*self._ancestry[feature], *read]

    def _known(self, feature: str) -> str:
        if feature not in self._attributes:
            raise QueryError(f"unknown feature {feature!r}; {suggestion(feature, self.features)}")
        return feature

    def _features(self) -> dict[str, Attribute]:
        related = {entity for aggregation in self._aggregations.values() for entity in aggregation.related}
        matched = match_columns(self.schema, self.columns, related)
        features: dict[str, Attribute] = {}
        for column in self.columns:
            feature, attribute = column, matched.get(column, Attribute(column))
            if attribute.dummies and column in attribute.dummies.values():
                feature = attribute.name
            if features.setdefault(feature, attribute) != attribute:
                message = f"{feature!r} names both a set of dummies and another feature; rename the attribute"
                raise self.schema.origin.error(attribute.place or features[feature].place, message)
        return features

    def _tracing_to(self, attributes: Iterable[Attribute]) -> tuple[str, ...]:
        found = {position for part in flattened(attributes) for position in self._dependents[part]}
        return tuple(self.features[position] for position in sorted(found))

    def _attribute_groups(self) -> Groups:
        underived = [attribute for attribute in self.schema.outermost if not attribute.derived_from]
        used = {attribute: group for attribute in underived if (group := self._tracing_to([attribute]))}
        uses = Counter(attribute.name for attribute in used)
        return {a.name if uses[a.name] == 1 else a.qualified: group for a, group in used.items()}

    def _entity_groups(self) -> Groups:
        touched = {feature: self.entities_of([feature]) for feature in self.features}
        owners = self.entities_of(self.features)
        return {owner: tuple(feature for feature, own in touched.items() if owner in own) for owner in owners}

    def _hierarchy_groups(self, level: str, below: Groups) -> Groups:
        """A member is a group of an earlier level, else an attribute or a column, else an entity."""
        owners = self._entity_groups()
        groups: Groups = {}
        group_of: dict[str, str] = {}
        for name, members in self.schema.hierarchies[level].items():
            place = ("hierarchies", level, name)
            features: set[str] = set()
            for member in members:
                if member in below:
                    features.update(below[member])
                elif self._is_owner(member, place):
                    features.update(owners.get(member, ()))
                else:
                    features.update(self._tracing_to(self._sources_of(self._named(member, place))))
            groups[name] = tuple(feature for feature in self.features if feature in features)
            for feature in groups[name]:
                if group_of.setdefault(feature, name) != name and not self.attribute(feature).derived_from:
                    raise self.schema.origin.error(place, f"{feature!r} is already in {group_of[feature]!r}")
        return groups

    def _sources_of(self, attribute: Attribute) -> list[Attribute]:
        """The attribute or, if it has a formula, those that stand for it in answers."""
        parents = self.schema.parents(attribute) if attribute.formula else None
        return [attribute] if parents is None else [one for parent in parents for one in self._sources_of(parent)]

    def _is_owner(self, name: str, place: Place) -> bool:
        declared = name in self.schema.entities or name in self.schema.relationships
        return declared and name not in self.features and self.schema.find(name, place) is None

    def _completed(self, groups: Groups) -> Groups:
        """Drop the empty groups; each feature left over forms one, with those derived from it."""
        complete = {name: group for name, group in groups.items() if group}
        grouped = {feature for group in complete.values() for feature in group}
        for feature in sorted(self.features, key=lambda feature: len(self._ancestry[feature])):
            if feature not in grouped:
                name = feature
                while name in complete:
                    name += " (feature)"
                complete[name] = self._tracing_to([self._attributes[feature]])
                grouped.update(complete[name])
        return complete

    def _named(self, name: str, place: Place) -> Attribute:
        """The attribute that a constraint or a hierarchy means by a name, which may be a column's."""
        own = self._attributes.get(name)
        if own and own.name == name and own.place:
            return own
        if attribute := self.schema.find(name, place) or own:
            return attribute
        if name in self.columns:
            whole = next(f for f, held in self._attributes.items() if name in (held.dummies or {}).values())
            raise self.schema.origin.error(place, f"{name!r} is a dummy column; write {whole!r} instead")
        known = [*self.features, *(attribute.name for attribute in self.schema.attributes)]
        message = f"{name!r} is neither an attribute nor a column (text needs quotes)"
        raise self.schema.origin.error(place, f"{message}; {suggestion(name, known)}")

    def _constraints(self) -> tuple[tuple[Constraint, ...], tuple[Constraint, ...]]:
        """The constraints whose attributes the model has as features, and then those that must be ignored."""
        for entity in self.schema.entities.values():
            if entity.when:  # A misspelt name is reported at its own line.
                self._on_features(definition(self.schema, entity), ("entities", entity.name, "when"))
        stated = [(("constraints", position), rule) for position, rule in enumerate(self.schema.constraints)]
        obeyed, ignored = [], []
        for place, constraint in [*stated, *implied_constraints(self.schema)]:
            if condition := self._on_features(constraint.condition, place):
                obeyed.append(Constraint(constraint.label, condition))
            else:
                ignored.append(Constraint(constraint.label, constraint.condition))
        return tuple(obeyed), tuple(ignored)

    def _on_features(self, condition: Condition, place: Place) -> Condition | None:
        named = {name: self._named(name, place) for name in sorted(names_in(condition))}
        for name, attribute in named.items():
            if attribute.parts:
                raise self.schema.origin.error(place, f"{name!r} is a composite; name one of its parts")
        for atom in atoms(condition):
            if isinstance(atom, Member) and (levels := named[atom.name].levels):
                for value in atom.values:
                    if value not in levels:
                        message = f"{value!r} is not a level of {atom.name!r}; {suggestion(value, levels)}"
                        raise self.schema.origin.error(place, message)
        features = {name: feature for name, held in named.items() if (feature := self.feature(held))}
        return renamed(condition, features) if len(features) == len(named) else None
