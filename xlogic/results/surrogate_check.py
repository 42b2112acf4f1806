"""How an answer about a surrogate fares on the opaque model that it stands in for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class StandIn:
    """Marks the explained model as the surrogate of an opaque one.

    Attributes:
        opaque: The name of the opaque model.
        fidelity: The share of held-out rows on which the two models agree.
    """

    opaque: str
    fidelity: float

    def __str__(self) -> str:
        fidelity = math.floor(round(1000 * self.fidelity, 6)) / 10  # It is rounded down, so 100% means every row.
        agreement = f"they agree on {fidelity}% of held-out rows"
        return f"the proof is about a surrogate, not about the {self.opaque} itself; {agreement}"


@dataclass(frozen=True, eq=False)
class Perturbation:
    """A claim about all rows, tested on the opaque model for some.

    Attributes:
        samples: How many rows, or pairs of rows, were tested.
        failures: On how many the claim failed.
        upper: The one-sided Clopper-Pearson bound on the failure rate.
        confidence: The confidence of that bound.
        counterexample: A row, or a pair, on which it failed.
    """

    samples: int
    failures: int
    upper: float
    confidence: float
    counterexample: pd.DataFrame | None

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name."""
        return dict(vars(self))


@dataclass(frozen=True, eq=False)
class Alternative:
    """A row that does give the class sought on the opaque model. It need not be the nearest.

    Attributes:
        row: The row, as the opaque model's `predict` takes it.
        changes: A `Change` for each feature in which it differs from the explained row.
    """

    row: pd.DataFrame
    changes: Mapping[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name."""
        return dict(vars(self))


@dataclass(frozen=True, eq=False)
class SurrogateCheck(StandIn):
    """What is proved of a surrogate, and how that fared on the opaque model.

    Attributes:
        proved: Whether the answer is proved of the surrogate.
        holds: For a verdict, whether the claim holds of the surrogate.
        replayed: For each witness, whether the opaque model gives its rows the same classes.
        perturbation: The `Perturbation` test of a claim about all rows, or None.
        alternative: For a counterfactual that is not confirmed, an `Alternative` if one was found.
    """

    proved: bool
    holds: bool | None = None
    replayed: Mapping[str, bool] = field(default_factory=dict)
    perturbation: Perturbation | None = None
    alternative: Alternative | None = None

    @property
    def confirmed(self) -> bool | None:
        """Whether the opaque model passed all that it was asked. None if it was asked nothing."""
        test = self.perturbation
        passed = [*self.replayed.values(), *([not test.failures] if test and test.samples else [])]
        return all(passed) if passed else None

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name, and a `remark` that says what the proof is about."""
        names = "proved", "holds", "confirmed", "replayed", "perturbation", "alternative"
        models = {"opaque": self.opaque, "fidelity": self.fidelity, "remark": str(self)}
        return models | {name: getattr(self, name) for name in names}
