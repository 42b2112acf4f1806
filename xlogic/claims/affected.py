"""The rows of the data whose class a change of protected features can alter."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from xlogic.arrays import Array, Floats, Ints, same
from xlogic.claims.rows import BLOCK_ROWS, flip_by, in_domain, moved_to
from xlogic.clock import Deadline, Unsettled
from xlogic.model.decision import UNSURE
from xlogic.model.ensembles import Ensemble
from xlogic.model.network import Network
from xlogic.model.variations import clear_classes
from xlogic.queries.context import QueryContext

MOST_SETTINGS = 500  # Beyond that many combinations of values, one search for each row is quicker.
UNBOUNDED = 1e30  # A range that reaches this far has no end that could be tried.


class Affected:
    """Finds them in two passes, each of which can stop at a deadline: `try_each_value`, then `search_the_rest`."""

    def __init__(self, context: QueryContext, features: Ints) -> None:
        self.context, self.features, self.rows = context, features, context.reference.rows
        self.tried = 0  # The first pass is done with this many rows.
        self.classes = np.full(len(self.rows), UNSURE)  # It is filled in only for rows that are not cleared at once.
        self.cleared = np.zeros(len(self.rows), bool)  # These lie outside the domain, or are not affected.
        self.flipped = np.zeros(len(self.rows), bool)
        self.changes = np.empty((len(self.rows), len(features)))  # For a flipped row, the values that flip it.

    @classmethod
    def among(cls, context: QueryContext, rows: Floats, features: Ints, deadline: Deadline) -> "Affected":
        """Both passes, over other rows than the data's."""
        affected = cls(replace(context, reference=replace(context.reference, rows=rows)), features)
        affected.try_each_value(deadline)
        affected.search_the_rest(deadline)
        return affected

    @property
    def found(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self.flipped).tolist())

    @property
    def is_complete(self) -> bool:
        return bool((self.flipped | self.cleared).all())

    def pairs(self) -> Iterator[tuple[Floats, Floats]]:
        """Each row that is found, with its change that has another class."""
        for k in np.flatnonzero(self.flipped):
            partner = self.rows[k].copy()
            partner[self.features] = self.changes[k]
            yield self.rows[k], partner

    def try_each_value(self, deadline: Deadline) -> None:
        """Block by block, from where the last call stopped."""
        with suppress(Unsettled):
            while self.tried < len(self.rows):
                deadline.check()
                block = self.tried + np.flatnonzero(~self.cleared[self.tried : self.tried + BLOCK_ROWS])
                if len(block):
                    self._try_block(block, deadline)
                self.tried += BLOCK_ROWS

    def _try_block(self, block: Ints, deadline: Deadline) -> None:
        """Put each setting of the features at once into all the rows that it changes."""
        model = self.context.model
        self.cleared[block] = ~in_domain(model, self.rows[block])
        block = block[~self.cleared[block]]
        known = self._known_classes(self.rows[block], deadline)
        if len(self._settings):
            self.cleared[block] = (known[:, 0] != UNSURE) & (known == known[:, :1]).all(axis=1)
        known, block = known[~self.cleared[block]], block[~self.cleared[block]]
        if not len(block):
            return
        rows = self.rows[block]
        classes = self.classes[block] = model.classifier.classify(rows)
        keeps = classes != UNSURE
        for ranges, outcomes in zip(self._settings, known.T, strict=True):
            deadline.check()
            tried = np.flatnonzero((classes != UNSURE) & ~self.flipped[block] & (outcomes != classes))
            own = rows[tried[:, None], self.features]
            values = np.clip(np.nan_to_num(own), *ranges.T)
            if not (changes := ~same(values, own).all(axis=1)).any():
                continue
            tried, values = tried[changes], values[changes]
            variants = rows[tried]
            variants[:, self.features] = values
            new_classes = model.classifier.classify(variants)
            differs = np.flatnonzero(new_classes != classes[tried])
            differs = differs[in_domain(model, variants[differs])]
            flips = differs[new_classes[differs] != UNSURE]
            keeps[tried[differs]] = False
            self.flipped[block[tried[flips]]], self.changes[block[tried[flips]]] = True, values[flips]
        if len(self._settings) and self._ends_suffice:
            self.cleared[block] = keeps & ~self.flipped[block]

    @cached_property
    def _settings(self) -> Floats:
        """Each combination of the features' ranges, or none if there are too many."""
        choices = [self._ranges(v) for v in self.features]
        settings = list(product(*choices)) if prod(map(len, choices)) <= MOST_SETTINGS else []
        return np.array(settings).reshape(-1, len(choices), 2)

    def _known_classes(self, rows: Floats, deadline: Deadline) -> Array:
        """For each row and each setting of the features, its class if trees alone give that clearly."""
        model, classifier = self.context.model, self.context.model.classifier
        if classifier.linear or model.continuous[self.features].any():
            return np.broadcast_to(UNSURE, (len(rows), len(self._settings)))
        points = np.zeros((len(self._settings), rows.shape[1]))
        points[:, self.features] = self._settings[..., 0]
        cells = classifier.grid.locate(points)[:, self.features]
        return clear_classes(classifier, classifier.completed(rows), self.features, cells, deadline)

    def _ranges(self, v: int) -> list[tuple[float, float]]:
        """Each open cell or, where the value in it matters, each of its ends."""
        space = self.context.space
        cells = space.grid.starts[v] + np.flatnonzero(space.open[space.grid.cells(v)])
        if self.context.model.continuous[v]:
            return [(end, end) for end in np.unique([space.low[cells], space.high[cells]]) if not abs(end) > UNBOUNDED]
        return list(zip(space.low[cells], space.high[cells], strict=True))

    @cached_property
    def _ends_suffice(self) -> bool:
        """A class with only one disjunct is convex, so it holds between corners that have it."""
        model, classifier = self.context.model, self.context.model.classifier
        compared = [v for comparison in model.comparisons for v, _ in comparison.terms]
        compared += model.layout.definitions.tied  # A formula may turn anywhere between two ends.
        ways = (len(classifier.rule.disjuncts_for(label)) for label in range(len(self.context.labels)))
        is_convex = set(ways) == {1} and not isinstance(classifier, Ensemble | Network)
        sloped = self.features[classifier.sloped[self.features]]
        is_bounded = (model.space.reach[np.isin(model.space.grid.owners, sloped)] <= UNBOUNDED).all()
        return not np.isin(self.features, compared).any() and (not len(sloped) or bool(is_convex and is_bounded))

    def search_the_rest(self, deadline: Deadline) -> None:
        """One search for each row that trying values did not settle."""
        for k in np.flatnonzero(~self.cleared & ~self.flipped & (self.classes != UNSURE)):
            if not deadline.remaining:
                return
            there = moved_to(self.context, self.rows[k], int(self.classes[k]))
            with suppress(Unsettled):  # A hard row may take only half of the time, so that later rows get some.
                if (partner := flip_by(there, self.features, deadline.share(0.5))) is None:
                    self.cleared[k] = True
                else:
                    self.flipped[k], self.changes[k] = True, partner[self.features]
