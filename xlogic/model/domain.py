"""The domain: the rows that "any other values" ranges over."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from xlogic.arrays import Floats
from xlogic.conditions import Constraint, names_in
from xlogic.errors import DataError, SchemaError
from xlogic.formulas import Apply, Formula, Number
from xlogic.model.features import Feature, plain
from xlogic.model.plausible import Region


@dataclass(frozen=True)
class Extent:
    """The values that one feature may take."""

    low: float = -np.inf
    high: float = np.inf
    whole: bool = False
    missing: bool = False
    levels: tuple[object, ...] | None = None
    declared: frozenset[str] = frozenset()  # Which of those the schema set. The rest come from data or model.
    other: object = None  # The level, if any, that stands for all those that neither model nor data names.

    def including(self, feature: Feature, value: float) -> "Extent":
        """The extent widened to hold a value. What the schema declared does not give way."""
        if self.levels is None and self.low <= value <= self.high and not (self.whole and value % 1):
            return self
        wider: dict[str, object] = {}
        if np.isnan(value):
            wider["missing"] = True
        elif self.levels is not None:
            wider["levels"] = tuple(dict.fromkeys((*self.levels, feature.decode(value))))
        else:
            wider.update(low=min(self.low, value), high=max(self.high, value), whole=self.whole and value % 1 == 0)
        for name in sorted(self.declared & wider.keys()):
            if wider[name] != getattr(self, name):
                raise DataError(
                    f"the row has {feature.name} = {feature.decode(value)!r}, but the schema declares "
                    f"{_DECLARED[name].format(getattr(self, name))}; mend the row or the schema"
                )
        return replace(self, **wider)  # type: ignore[arg-type]


_WITHIN = "a number moves by at most {:.4g}% of its range in the data, and does not become missing"
_DECLARED = {
    "low": "a minimum of {:g}",
    "high": "a maximum of {:g}",
    "whole": "whole numbers",
    "missing": "that it is never missing",
    "levels": "the levels {}",
}


@dataclass(frozen=True, eq=False)
class Domain:
    """Each feature's extent, and the constraints and any plausible region that tie features together."""

    features: tuple[Feature, ...]
    extents: tuple[Extent, ...]
    constraints: tuple[Constraint, ...] = ()
    region: Region | None = None
    radius: float | None = field(default=None, kw_only=True)  # If the extents were narrowed to this round a row.

    def __post_init__(self) -> None:
        named = set().union(*(names_in(constraint.condition) for constraint in self.constraints))
        for feature in self.features if named else ():
            if feature.unread and feature.name in named:
                raise SchemaError(
                    f"the model does not read {feature.name!r}, so none of its values is kept; leave it out of the "
                    "condition, which then covers every value of it"
                )

    def including(self, values: Floats) -> "Domain":
        """The row being explained always belongs to its own domain. Its values include the derived columns."""
        triples = zip(self.extents, self.features, values.tolist(), strict=True)
        extents = tuple(extent.including(feature, value) for extent, feature, value in triples)
        region = self.region and self.region.including(values[: len(self.region.grid)])
        is_same = extents == self.extents and region is self.region
        return self if is_same else replace(self, extents=extents, region=region)

    @property
    def ties_features(self) -> bool:
        """Whether the values that one feature may take can depend on the others."""
        return bool(self.constraints or self.region or self.features[-1].formula)

    def __getitem__(self, name: str) -> Extent:
        return self.extents[[feature.name for feature in self.features].index(name)]

    @cached_property
    def assumptions(self) -> tuple[str, ...]:
        """In plain words, what a proof over this domain takes for granted."""
        pairs = [pair for pair in zip(self.features, self.extents, strict=True) if pair[0].formula is None]
        gaps = [feature.name for feature, extent in pairs if extent.missing and not feature.unread]
        unread = [feature.name for feature in self.features if feature.unread]
        wholes = [feature.name for feature, extent in pairs if extent.whole]
        others = "".join(
            f", and {feature.name} = {extent.other!r} stands for every level that the data does not name"
            for feature, extent in pairs
            if extent.other is not None
        )
        derived = zip(self.features, self.extents, strict=True)
        computed = any(feature.written and extent.missing for feature, extent in derived)
        excepted = [f"in {', '.join(gaps)}"] * bool(gaps) + ["where a formula gives none, as 0 / 0 does"] * computed
        return (
            f"no value is missing{', except ' + ', and '.join(excepted) if excepted else ''}",
            *([f"whole numbers only in {', '.join(wholes)}"] if wholes else []),
            *([f"categories take only their known levels{others}"] if any(e.levels for e in self.extents) else []),
            *([f"the model does not read {', '.join(unread)}, whose values are left out"] if unread else []),
            *([] if self.radius is None else [_WITHIN.format(100 * self.radius)]),
            *self.ranges,
            *self.formulas,
            *(constraint.label for constraint in self.constraints),
            *(self.region.assumptions if self.region else ()),
        )

    @cached_property
    def ranges(self) -> tuple[str, ...]:
        """Those of the assumptions that bound a number."""
        pairs = zip(self.features, self.extents, strict=True)
        bounded = ((feature, extent) for feature, extent in pairs if np.isfinite([extent.low, extent.high]).any())
        return tuple(_range(feature, extent, self.radius is None) for feature, extent in bounded)

    @cached_property
    def formulas(self) -> tuple[str, ...]:
        """Those of the assumptions that define a column, or that leave out what the model cannot take of one."""
        said = []
        for feature, extent in zip(self.features, self.extents, strict=True):
            barred = ["missing"] * (not extent.missing) + ["infinite"] * (not feature.may_be_infinite)
            never = f"never {' or '.join(barred)}" if barred and feature.levels is None else ""
            if feature.written:
                said.append(f"{feature.name} = {feature.written}{never and ', '}{never}")
            elif feature.formula and not feature.may_be_infinite and _has_pole(feature.formula):
                said.append(f"the model's own {feature.shown_as or feature.name} is {never}")
        return tuple(said)

    def to_dict(self) -> dict[str, object]:
        def entry(extent: Extent) -> dict[str, object]:
            if extent.levels is not None:
                return {"levels": list(map(plain, extent.levels)), "missing": extent.missing}
            low, high = (bound if np.isfinite(bound) else None for bound in (extent.low, extent.high))
            return {"min": low, "max": high, "whole": extent.whole, "missing": extent.missing}

        pairs = list(zip(self.features, self.extents, strict=True))
        formulas = {feature.name: {"formula": feature.written, **entry(e)} for feature, e in pairs if feature.written}
        return {
            "features": {feature.name: entry(extent) for feature, extent in pairs if feature.formula is None},
            **({"formulas": formulas} if formulas else {}),
            "constraints": [constraint.label for constraint in self.constraints],
            **({"plausible": self.region.to_dict()} if self.region else {}),
            "assumptions": list(self.assumptions),
        }


def _has_pole(formula: Formula) -> bool:
    """Whether it may be infinite or missing at ordinary values, as a ratio or a logarithm may."""
    if not isinstance(formula, Apply):
        return False
    is_by_column = formula.operation == "/" and not isinstance(formula.operands[1], Number)
    return is_by_column or formula.operation.startswith(("log", "sqrt", "**")) or any(map(_has_pole, formula.operands))


def _range(feature: Feature, extent: Extent, is_full: bool) -> str:
    low = f"{extent.low:.15g} <= " if np.isfinite(extent.low) else ""
    high = f" <= {extent.high:.15g}" if np.isfinite(extent.high) else ""
    seen = {name for name in ("low", "high") if np.isfinite(getattr(extent, name))} - extent.declared
    return f"{low}{feature.shown_as or feature.name}{high}{' (as in the data)' if seen and is_full else ''}"
