"""Where a counterexample comes from."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Origin:
    """Whether a counterexample is a row of the data, a plausible row, or any row of the domain.

    Attributes:
        kind: `"real"`, `"plausible"` or `"any"`. A pair is real if its first row is, and plausible if both are.
        row: For a real one, its position in the data.
        note: For any other row, what is known of plausible ones, in words.
    """

    kind: str
    row: int | None = None
    note: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The three, by name."""
        return {"kind": self.kind, "row": self.row, "note": self.note}

    def __str__(self) -> str:
        if self.kind == "real":
            return f"The counterexample is real: it comes from row {self.row} of the data."
        if self.kind == "plausible":
            return "The counterexample is made up, but plausible: it looks like the data's rows."
        return f"The counterexample is made up, and {self.note}."
