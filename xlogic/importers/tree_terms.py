"""Linear scores in which trees stand for some of the columns."""

from dataclasses import dataclass, field, replace

from xlogic.arrays import owners_of
from xlogic.importers.nodes import Nodes
from xlogic.importers.spec import Weights


@dataclass(frozen=True, eq=False)
class TreesAndWeights(Weights):
    """The last columns, one for each tree, hold zero. Their weights multiply the leaves of those trees instead."""

    trees: Nodes = field(kw_only=True)

    def weighted_trees(self) -> Nodes:
        """The trees, with what each leaf adds to every score."""
        trees, count = self.trees, len(self.trees.first_score)
        weights = self.matrix[:, -count:].T[owners_of(trees.starts)]
        return replace(trees, values=trees.values * weights, first_score=0 * trees.first_score)
