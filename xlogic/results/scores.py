"""Results that give each feature a score."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import pandas as pd

from xlogic.arrays import Floats
from xlogic.render.diagram import Layer
from xlogic.results.base import Change, Result, counted


class Cause(NamedTuple):
    """What is known of one feature's responsibility."""

    score: float
    upper: float
    kept: Floats | None = None  # The row under the contingency, still of its class ...
    flipped: Floats | None = None  # ... and after the feature has changed too.


class Tie(NamedTuple):
    """Features that constraints let change only together, and their responsibility as one."""

    features: tuple[str, ...]
    score: float

    def to_dict(self) -> dict[str, object]:
        return self._asdict()


@dataclass(frozen=True, eq=False, repr=False)
class Responsibility(Result):
    kind: str
    causes: Mapping[str, Cause]
    tied: Mapping[str, Tie]

    reported = ("kind", "scores", "upper", "contingencies", "witnesses", "tied", "entities")

    @property
    def scores(self) -> pd.Series:
        return pd.Series({name: cause.score for name, cause in self.causes.items()}, dtype=float, name="score")

    @property
    def upper(self) -> pd.Series:
        return pd.Series({name: cause.upper for name, cause in self.causes.items()}, dtype=float, name="upper")

    @property
    def witnesses(self) -> dict[str, pd.DataFrame]:
        """For each cause, two rows: one under the contingency, and one where the cause has changed too."""
        return {name: self.subject.frame(kept, flipped) for name, kept, flipped in self.witnessed()}

    @property
    def contingencies(self) -> dict[str, dict[str, Change]]:
        return {name: self.subject.changes(kept) for name, kept, _ in self.witnessed()}

    @property
    def entities(self) -> tuple[str, ...]:
        """The entities that hold a cause."""
        return self.subject.entities([name for name, cause in self.causes.items() if cause.score])

    def witnessed(self) -> list[tuple[str, Floats, Floats]]:
        return [
            (name, c.kept, c.flipped) for name, c in self.causes.items() if c.kept is not None and c.flipped is not None
        ]

    def layer(self) -> Layer:
        return self.subject.scored("responsibility", self.scores.to_dict())

    def lines(self) -> list[str]:
        ranked = sorted(self.causes, key=lambda name: -self.causes[name].score)
        scores = {name: _span(self.causes[name]) for name in ranked}
        widths = max(map(len, ranked)), max(map(len, scores.values()))
        lines = {
            name: f"{name:{widths[0]}}  {scores[name]:{widths[1]}}  {self._story(name)}".rstrip() for name in ranked
        }
        kind = "" if self.kind == "contingency" else f", {self.kind}"
        body = self.subject.listed(lines) if self.level == "feature" else [f"  {line}" for line in lines.values()]
        return [f"Responsibility ({self._standing('exact')}{kind}):", *body]

    def _story(self, name: str) -> str:
        cause = self.causes[name]
        if tie := self.tied.get(name):
            others = [one for one in tie.features if one != name]
            partners = others[0] if len(others) == 1 else f"the {len(others)} others tied to it"
            return f"cannot change alone; together with {partners}: {_fraction(tie.score)}"
        if cause.kept is None or cause.flipped is None:
            return ""
        given, after = self.subject.changes(cause.kept), self.subject.changes(cause.flipped)
        own = [str(c) if f == name else f"{f} {c}" for f, c in after.items() if str(given.get(f)) != str(c)]
        contingency = ", ".join(f"{feature} {change}" for feature, change in given.items())
        return f"{', '.join(own)} flips it{', given ' + contingency if given else ''}"


@dataclass(frozen=True, eq=False, repr=False)
class Attribution(Result):
    """For each feature, the share of the sufficient reasons that contain it. Proved if it rests on them all."""

    shares: Mapping[str, float]
    count: int

    reported = ("scores", "count")

    @property
    def scores(self) -> pd.Series:
        return pd.Series(self.shares, dtype=float, name="score")

    def layer(self) -> Layer:
        return self.subject.scored("share of reasons", self.shares)

    def lines(self) -> list[str]:
        if not self.count:
            return ["Attribution: no sufficient reason was found in time."]
        extent = f"proved{self._of_whom} to be all" if self.settled else "there may be more"
        width, ranked = max(map(len, self.shares)), sorted(self.shares, key=lambda name: -self.shares[name])
        return [
            f"Attribution, over {counted(self.count, 'sufficient reason')} ({extent}):",
            *(f"  {name:{width}}  {self.shares[name]:.3f}" for name in ranked),
        ]


def _span(cause: Cause) -> str:
    return _fraction(cause.score) + ("" if cause.score == cause.upper else f" to {_fraction(cause.upper)}")


def _fraction(score: float) -> str:
    simple = Fraction(score).limit_denominator(100)
    return str(simple) if abs(simple - score) < 1e-12 else f"{score:.3g}"
