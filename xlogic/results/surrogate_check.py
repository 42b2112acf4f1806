"""How an answer about a surrogate fares on the opaque model that it stands in for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from xlogic.render.diagram import Layer


@dataclass(frozen=True)
class StandIn:
    """Marks the explained model as the surrogate of an opaque one."""

    opaque: str  # That model's name.
    fidelity: float  # The share of held-out rows on which the two agree.

    def __str__(self) -> str:
        fidelity = math.floor(round(1000 * self.fidelity, 6)) / 10  # Rounded down: 100% means every row.
        return (
            f"the proof is about a surrogate, not about the {self.opaque} itself; "
            f"they agree on {fidelity}% of held-out rows"
        )

    def to_dict(self) -> dict[str, Any]:
        return {"opaque": self.opaque, "fidelity": self.fidelity, "remark": str(self)}

    def captioned(self, layer: Layer) -> Layer:
        return replace(layer, title=f"{layer.title} ({self})" if layer.title else f"Note: {self}")


@dataclass(frozen=True, eq=False)
class Perturbation:
    """A claim about all rows, tried on the opaque model for some."""

    samples: int
    failures: int
    upper: float  # The failure rate is at most this ...
    confidence: float  # ... with this confidence.
    counterexample: pd.DataFrame | None  # A row, or a pair, on which it failed.

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def __str__(self) -> str:
        if not self.samples:
            return "no held-out row could be used to test it"
        bound = f"at most {math.ceil(1000 * self.upper) / 10}%, with {100 * self.confidence:g}% confidence"
        return f"it fails {self.failures:,} of {self.samples:,} tests made from held-out rows ({bound})"


@dataclass(frozen=True, eq=False)
class Alternative:
    """A row that does give the class sought on the opaque model. It need not be the nearest."""

    row: pd.DataFrame
    changes: Mapping[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def __str__(self) -> str:
        return f"this works instead: {', '.join(f'{name} {change}' for name, change in self.changes.items())}"


@dataclass(frozen=True, eq=False)
class SurrogateCheck:
    stand_in: StandIn
    proved: bool  # Of the surrogate, like `holds`.
    holds: bool | None = None
    replayed: Mapping[str, bool] = field(default_factory=dict)  # Whether each witness has the same classes there.
    perturbation: Perturbation | None = None
    alternative: Alternative | None = None  # To a counterfactual that is not confirmed.

    @property
    def opaque(self) -> str:
        return self.stand_in.opaque

    @property
    def fidelity(self) -> float:
        return self.stand_in.fidelity

    @property
    def confirmed(self) -> bool | None:
        """Whether the opaque model passed all that it was asked. None if it was asked nothing."""
        test = self.perturbation
        passed = [*self.replayed.values(), *([not test.failures] if test and test.samples else [])]
        return all(passed) if passed else None

    def to_dict(self) -> dict[str, Any]:
        names = "proved", "holds", "confirmed", "replayed", "perturbation", "alternative"
        return self.stand_in.to_dict() | {name: getattr(self, name) for name in names}

    def lines(self) -> list[str]:
        findings = [
            f"{words}: {', '.join(names)}"
            for passed, words in ((True, "confirmed"), (False, "NOT confirmed"))
            if (names := [name for name, outcome in self.replayed.items() if outcome == passed])
        ]
        findings += [str(part) for part in (self.perturbation, self.alternative) if part]
        return [f"  On the {self.opaque}, {finding}." for finding in findings]
