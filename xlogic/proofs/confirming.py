"""Checking a certificate with the real model as judge."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from xlogic.arrays import Floats, Ints
from xlogic.binding.agreement import SAMPLE
from xlogic.binding.scoring import MEASURES, is_between
from xlogic.errors import DataError, XlogicError
from xlogic.importers.source import Source
from xlogic.model.decision import UNSURE
from xlogic.model.grid import HUGE, LARGEST
from xlogic.proofs.checker import LINKS, OTHER_TRUSTED, Invalid, Json, Point, World, require
from xlogic.proofs.declarations import ANOTHER_MODEL, Declarations, range_of
from xlogic.proofs.identity import fingerprint
from xlogic.proofs.searching import SearchingJudge
from xlogic.render.values import as_json


class ModelJudge(SearchingJudge):
    """Holds a certificate's declarations against a model, and replays its rows through the model's own `predict`."""

    def __init__(self, model: Any, other: Any = None) -> None:
        self.model, self.other = model, None if other is None else ModelJudge(other)

    def of_model(self, certificate: Json) -> list[str]:
        remarks = [
            "The model in the certificate is the given one.",
            *self._confirm(certificate, "other" in certificate),
        ]
        if "other" in certificate and self.other:
            remarks += ["So is the other model.", *self.other._confirm(certificate["other"], True)]
        return remarks + [OTHER_TRUSTED] * ("other" in certificate and not self.other)

    def _confirm(self, about: Json, is_compared: bool) -> list[str]:
        with _invalid_on_error():
            source = Source(self.model, about["threshold"], dict(about["bands"]) if "bands" in about else None)
        require(about["fingerprint"] == fingerprint(source), ANOTHER_MODEL)
        return self.declare(source, about["model"], is_compared)

    def declare(self, source: Source, form: Json, is_compared: bool = False) -> list[str]:
        """Take the form that later domains are about."""
        with _invalid_on_error():
            self.declared = Declarations(source, form, is_compared)
        return self.declared.remarks

    def of_domain(self, world: World) -> list[str]:
        remarks = list(self.declared.about(world))
        shown = self._completed(world, [row for row, _ in world.shown])
        rows = np.vstack([shown, self._probes(world)])
        theirs, ours = self._predict(rows), self.declared.classifier.classify(rows)
        wrong = (ours != UNSURE) & (ours != theirs)
        wrong[: len(shown)] |= [label not in labels for (_, labels), label in zip(world.shown, theirs, strict=False)]
        for place in np.flatnonzero(wrong)[:1]:
            row = world.values([None if np.isnan(v) else v for v in rows[place].tolist()], range(world.count))
            raise Invalid(f"the model's own predict contradicts it on the row with {row}")
        for score in world.scores:
            self._require_own(score, rows)
        if world.other and self.other:
            remarks += [f"of the other model: {remark}" for remark in self.other.of_domain(world.other)]
        return remarks

    def _require_own(self, score: Json, rows: Floats) -> None:
        """The link that a claim gives for a score must give the model's own score, under the name that it has."""
        source, classifier, (kind, slope, intercept, _) = self.declared.source, self.declared.classifier, score["link"]
        method, labels = source.spec.score.method if source.spec.score else score["method"], source.spec.labels.tolist()
        is_named = score["measure"] == MEASURES.get(method, "score") and (score["target"] is None) == bool(
            source.spec.score
        )
        require(is_named and (source.spec.score or method in MEASURES), "the model has no such score")
        sums, margins = classifier.scores(full := classifier.completed(rows), classifier.grid.locate(full))
        raw, margins = score["sign"] * sums[:, score["sum"]], np.maximum(margins, classifier.margin)
        low, high = (
            np.array([LINKS[kind](slope * one + intercept) for one in raw + side * margins]) for side in (-1, 1)
        )
        label = -1 if source.spec.score else as_json(labels).index(score["target"])
        with _invalid_on_error():
            is_true = is_between(low, high, source, self.declared.layout.frame(rows), method, label)
        require(is_true, "the model's own scores contradict the link that it gives")

    def _completed(self, world: World, rows: list[Point]) -> Floats:
        """The rows with the columns that the schema's formulas give. The model computes its own."""
        count = len(self.declared.layout.features)
        completed = np.array([next(world.completed(row))[:count] for row in rows], float).reshape(-1, count)
        derived = completed[:, world.count :]
        derived[abs(derived) == LARGEST] *= np.inf
        return completed

    def _probes(self, world: World) -> Floats:
        """Rows at the edges of cells, where a type that the importer follows wrongly would show first."""
        random, columns = np.random.default_rng(0), []
        for f, feature in enumerate(self.declared.layout.features[: world.count]):
            low, high = (-np.inf, np.inf) if feature.levels else np.clip(range_of(feature.dtype), -HUGE, HUGE)
            edges = [end for ends in world.ranges(f) for end in ends if low <= end <= high]
            if feature.levels is None and feature.dtype.kind in "iu":
                edges = [end for end in edges if end % 1 == 0 and abs(end) <= 2**53]
            edges += [np.nan] * world.may_be_missing(f)
            columns.append(random.choice(np.array(edges or world.shown[0].row[f : f + 1], float), SAMPLE))
        rows = np.stack(columns, axis=1)
        if not (self.declared.source.spec.limits.constraints or world.definitions):
            return rows
        points = ([None if np.isnan(value) else value for value in row] for row in rows.tolist())
        kept = [point for point in points if world.has(point)]  # Other rows may have no class.
        return self._completed(world, [point for point in kept if _is_tame(next(world.completed(point)))])

    def _predict(self, rows: Floats) -> Ints:
        """Each row's class. A value that its type cannot hold widens its whole column, so such rows go apart."""
        source, layout = self.declared.source, self.declared.layout
        misfits = np.zeros(rows.shape, bool)
        for f, feature in enumerate(layout.features):
            if feature.levels is None and feature.dtype.kind in "iu":
                misfits[:, f] = rows[:, f] != np.clip(np.round(rows[:, f]), *range_of(feature.dtype))
        batches = np.unique(misfits, axis=0, return_inverse=True)[1].ravel()
        labels, classes = source.spec.labels.tolist(), np.empty(len(rows), np.int64)
        for batch in np.unique(batches):
            try:
                answers = source.predict(layout.frame(rows[batches == batch]))
            except DataError as error:
                raise Invalid(f"a row of its domain cannot be replayed: {error}") from None
            classes[batches == batch] = list(map(labels.index, answers.tolist()))
        return classes


def _is_tame(row: Point) -> bool:
    """Near the largest floats, a model's steps may overflow."""
    return not any(HUGE < abs(value or 0) < LARGEST for value in row)


@contextmanager
def _invalid_on_error() -> Iterator[None]:
    try:
        yield
    except XlogicError as error:
        raise Invalid(f"{ANOTHER_MODEL} ({error})") from None
