"""The rows of the data whose class a change of protected features can alter."""

from contextlib import suppress
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from xlogic.arrays import Array, Floats, Ints, same
from xlogic.claims.rows import in_domain, moved_to
from xlogic.clock import Deadline, Unsettled
from xlogic.engines.walk import Witness
from xlogic.model.classifier import UNSURE
from xlogic.model.variations import clear_classes
from xlogic.queries.case import Case

MOST_TRIALS = 500  # Beyond that, one search for each row is quicker.


class Affected:
    def __init__(self, case: Case, features: Ints) -> None:
        self.case, self.features = case, features
        self.positions = np.flatnonzero(in_domain(case.scope, case.reference.rows))
        self.rows = case.reference.rows[self.positions]
        self.partners: dict[int, Floats] = {}  # For some rows, a change that gives another class.
        self.cleared = np.zeros(len(self.rows), bool)  # The rows proved to have none.

    @cached_property
    def classes(self) -> Ints:
        """Of the rows that are not cleared by the time that this is asked; else UNSURE."""
        classes = np.full(len(self.rows), UNSURE)
        if not self.cleared.all():
            classes[~self.cleared] = self.case.scope.classifier.classify(self.rows[~self.cleared])
        return classes

    @property
    def found(self) -> tuple[int, ...]:
        return tuple(self.positions[sorted(self.partners)].tolist())

    @property
    def is_complete(self) -> bool:
        return bool(len(self.partners) + self.cleared.sum() == len(self.rows))

    def try_each_value(self, deadline: Deadline) -> None:
        """Put each combination of cells at once into all the rows that it changes, if there are few."""
        scope, choices = self.case.scope, [self._ranges(v) for v in self.features]
        if not 0 < prod(map(len, choices)) <= MOST_TRIALS or not len(self.rows):
            return
        settings = np.array(list(product(*choices)))
        with suppress(Unsettled):
            known = self._known_classes(settings[..., 0], deadline)
            self.cleared = (known[:, 0] != UNSURE) & (known == known[:, :1]).all(axis=1)
            keeps = self.classes != UNSURE
            sought = keeps.copy()
            for ranges, outcomes in zip(settings, known.T, strict=True):
                deadline.check()
                tried = np.flatnonzero(sought & (outcomes != self.classes))
                own = self.rows[tried[:, None], self.features]
                values = np.clip(np.nan_to_num(own), *ranges.T)
                if not (changes := ~same(values, own).all(axis=1)).any():
                    continue
                trials = self.rows[tried := tried[changes]]
                trials[:, self.features] = values[changes]
                classes = scope.classifier.classify(trials)
                differs = np.flatnonzero(classes != self.classes[tried])
                differs = differs[in_domain(scope, trials[differs])]
                flips = differs[classes[differs] != UNSURE]
                keeps[tried[differs]] = sought[tried[flips]] = False
                self.partners.update(zip(tried[flips].tolist(), trials[flips], strict=True))
            self.cleared |= keeps & self._ends_suffice

    def _known_classes(self, settings: Floats, deadline: Deadline) -> Array:
        """For each row and each setting of the features, its class if trees alone give that clearly."""
        scope, model = self.case.scope, self.case.scope.classifier
        if model.linear or scope.continuous[self.features].any():
            return np.broadcast_to(UNSURE, (len(self.rows), len(settings)))
        points = np.zeros((len(settings), self.rows.shape[1]))
        points[:, self.features] = settings
        return clear_classes(model, self.rows, self.features, model.grid.locate(points)[:, self.features], deadline)

    def _ranges(self, v: int) -> list[tuple[float, float]]:
        """Each open cell or, where the value in it matters, each of its ends."""
        space = self.case.scope.space
        cells = space.grid.starts[v] + np.flatnonzero(space.open[space.grid.cells(v)])
        if self.case.scope.continuous[v]:
            return [(end, end) for end in np.unique([space.low[cells], space.high[cells]]) if not abs(end) > 1e30]
        return list(zip(space.low[cells], space.high[cells], strict=True))

    @property
    def _ends_suffice(self) -> bool:
        """A class that has one way to come about is convex, so it holds between corners that have it."""
        scope, model = self.case.scope, self.case.scope.classifier
        compared = [v for comparison in scope.comparisons for v, _ in comparison.terms]
        is_convex = all(len(model.rule.ways_to(label)) == 1 for label in range(len(self.case.reference.labels)))
        sloped = self.features[model.sloped[self.features]]
        is_bounded = (scope.space.reach[np.isin(scope.space.grid.owners, sloped)] <= 1e30).all()
        return not np.isin(self.features, compared).any() and (not len(sloped) or bool(is_convex and is_bounded))

    def search_the_rest(self, deadline: Deadline) -> None:
        held = np.setdiff1d(np.arange(self.rows.shape[1]), self.features)
        for k in np.flatnonzero(~self.cleared & (self.classes != UNSURE)).tolist():
            if k not in self.partners and deadline.remaining:
                there = moved_to(self.case, self.rows[k], int(self.classes[k]))
                with suppress(Unsettled):
                    answer = there.flips.find(there.scope.space.fixing(there.cells[held]), deadline.share(0.5))
                    if isinstance(answer, Witness):
                        self.partners[k] = answer.values
                    else:
                        self.cleared[k] = True
