"""Whether what a certificate says is true, by listing every row. It shares no code with the checker.

It knows certificates whose features are whole numbers that are never missing, and whose model is trees or linear.
"""

from fractions import Fraction
from functools import cached_property
from itertools import combinations, product

import numpy as np


def subsets(count):
    return [frozenset(some) for size in range(count + 1) for some in combinations(range(count), size)]


def minimal(sets):
    return [one for one in sets if not any(other < one for other in sets)]


def bounds_in(line):
    said = line.rpartition(": ")[2].removeprefix("from ").split(" to ")
    return Fraction(said[0]), Fraction(said[-1])


def is_within(lines, scores):
    return all(low <= score <= high for (low, high), score in zip(map(bounds_in, lines), scores, strict=True))


class Meaning:
    """The last claim of a certificate, and the lines that the checker printed."""

    def __init__(self, certificate, lines):
        self.model, self.claim, self.lines = certificate["model"], certificate["claims"][-1], lines
        self.domain = certificate["domains"][self.claim["domain"]]
        values = [range(int(np.ceil(one["min"])), int(one["max"]) + 1) for one in self.domain["features"]]
        self.points = np.array(list(product(*values)), float)
        self.cells = np.transpose([np.searchsorted(self._cuts(f), column) for f, column in enumerate(self.points.T)])
        self.classes = self._scores().argmax(axis=1)
        self.obeys = np.all([self._obeys(one) for one in [{"boxes": [{}]}, *self.domain["constraints"]]], axis=0)
        self.row, self.groups = self.claim.get("row"), list(self.claim.get("groups", {}).values())
        self.flips = self.obeys & (self.classes != self.claim["class"])

    def is_true(self):
        is_the_rows = self.row is None or self.classes[self._at(self.row)] == self.claim["class"]
        return is_the_rows and getattr(self, self.claim["kind"])()

    def _at(self, point):
        return (self.points == point).all(axis=1).argmax()

    def _cuts(self, f):
        nodes = (node for tree in self.model["trees"] for node in tree["nodes"] if len(node) > 1 and node[0] == f)
        linear = self.model["linear"][f]["cuts"] if self.model["linear"] else []
        return sorted({*self.domain["features"][f]["cuts"], *linear, *(cut for node in nodes for cut in node[2])})

    def _scores(self):
        def tree(nodes, place):
            if len(nodes[place]) == 1:
                return np.array(nodes[place][0])
            f, starts_right, thresholds, _, left, right = nodes[place]
            is_right = (bool(starts_right) + (self.points[:, [f]] > np.array(thresholds)).sum(axis=1)) % 2
            return np.where(is_right[:, None], tree(nodes, right), tree(nodes, left))

        total = np.tile(self.model["start"], (len(self.points), 1)).astype(float)
        for one in self.model["trees"]:
            total += tree(one["nodes"], 0)
        for terms, values in zip(self.model["linear"], self.points.T, strict=False):
            own = np.searchsorted(terms["cuts"], values)
            total += np.array(terms["offsets"])[own] + np.array(terms["slopes"])[own] * values[:, None]
        return total / self.model["divisor"]

    def _inside(self, box):
        compared = [
            sum(top / bottom * self.points[:, int(f)] for f, (top, bottom) in one["factors"].items())
            + (one["constant"][0] / one["constant"][1] + one["slack"] + (-1e-9 if one["strict"] else 1e-9))
            > 0
            for one in self.domain.get("comparisons", ())
        ]
        cells, inside = np.column_stack([self.cells, *compared]), np.ones(len(self.points), bool)
        for v, ranges in box.items():
            inside &= np.isin(cells[:, int(v)], [cell for first, end in ranges for cell in range(first, end)])
        return inside

    def _obeys(self, constraint):
        return np.any([self._inside(box) for box in constraint["boxes"]], axis=0)

    def _within(self, free):
        held = [f for f in range(len(self.row)) if not any(f in self.groups[g] for g in free)]
        return (self.points == self.row)[:, held].all(axis=1)

    @cached_property
    def sizes(self):
        """For each set of groups, the points that change no others."""
        return {some: self._within(some) for some in subsets(len(self.groups))}

    def family(self):
        return all(map(self._is_fact, self.claim["facts"]))

    def _is_fact(self, fact):
        every = frozenset(range(len(self.groups)))
        flipping = [free for free, points in self.sizes.items() if self.flips[points].any()]
        reasons = minimal([every - free for free in self.sizes if free not in flipping])
        if fact["kind"] == "irrelevance":
            return not any(fact["group"] in reason for reason in reasons)
        if fact["kind"] == "smallest":
            weights = (sum(fact["weights"][g] for g in one) for one in reasons if one.isdisjoint(fact["excluded"]))
            return min(weights, default=np.inf) >= sum(fact["weights"][g] for g in set(fact["groups"])) - 1e-9
        if fact["kind"] == "attribution":
            scores = [Fraction(sum(g in reason for reason in reasons), len(reasons)) for g in sorted(every)]
        else:
            scores = [max((Fraction(1, len(one)) for one in minimal(flipping) if g in one), default=0) for g in every]
        return is_within(self.lines[-len(scores) :], scores)

    def responsibility(self):
        causes = self.claim["causes"].values()
        return is_within(self.lines[-len(causes) :], [self._expected(*pair) for pair in enumerate(causes)])

    def _expected(self, group, cause):
        (f,), flipping, allowed = self.groups[group], 0, 0
        line = np.unique(np.delete(self.points, f, axis=1), axis=0, return_inverse=True)[1].ravel()
        for (value,), times in cause["draws"]:
            drawn = times * (self.points[:, f] == value)
            flipping, allowed = (
                total + np.bincount(line, drawn * some).astype(int)[line]
                for total, some in ((flipping, self.flips), (allowed, self.obeys))
            )
        for size in range(len(self.groups)):
            kept = np.any([one for some, one in self.sizes.items() if len(some) == size and group not in some], axis=0)
            if (kept := kept & self.obeys & ~self.flips & (flipping > 0)).any():
                return max(map(Fraction, flipping[kept].tolist(), allowed[kept].tolist())) / (1 + size)
        return 0

    def monotone(self):
        claim, f = self.claim, self.claim["feature"]
        moves = claim["sign"] * (self.points[None, :, f] - self.points[:, None, f])
        is_move = (np.delete(self.points[:, None] == self.points, f, axis=2)).all(axis=2) & (moves > 0)
        is_lost = is_move & (moves >= claim["step"]) & (self.obeys & ~self.flips)[:, None] & self.flips
        return is_lost.any() == (claim["pair"] is not None)

    def _costs(self):
        cost, weights, moved = self.claim["cost"], self.claim["weights"], abs(self.points - self.row)
        if cost == "table":
            return sum(np.array(fees)[self.cells[:, f]] for f, fees in enumerate(weights))
        if cost == "l0":
            paid = [np.where(one, sum(weights[g] for g in some), np.inf) for some, one in self.sizes.items()]
            return np.min(paid, axis=0)
        fees, rates = np.transpose(weights)
        return np.linalg.norm(fees * (moved > 0) + rates * moved, {"l1": 1, "l2": 2, "linf": np.inf}[cost], axis=1)

    def nearest(self):
        claim, changed = self.claim, self.points != self.row
        wanted = self.classes != claim["class"] if claim["target"] is None else self.classes == claim["target"]
        allowed = self.obeys & self._inside(claim["moves"])
        for f, unit in claim.get("units", ()):
            allowed &= (self.points[:, f] - self.row[f]) % unit == 0
        if "max_changes" in claim:
            few = [one for some, one in self.sizes.items() if len(some) <= claim["max_changes"]]
            allowed &= np.any(few, axis=0)
        for names in claim.get("unlike", ()):
            allowed &= ~np.all([changed[:, claim["groups"][name]].any(axis=1) for name in names], axis=0)

        def safe(key):
            widths = changed * (claim["margin"][key] if "margin" in claim else 0)
            return allowed & ((abs(self.points[:, None] - self.points) > widths[:, None]).any(axis=2) | wanted).all(1)

        is_cheap = self._costs() <= (np.inf if claim["budget"] is None else claim["budget"] - 1e-12)
        is_shown = claim["point"] is None or safe("widths")[self._at(claim["point"])]
        return is_shown and not (safe("wider") & is_cheap).any()
