"""Whether a certificate's domain keeps to the constraints that the model itself puts on rows."""

import numpy as np

from xlogic.binding.extents import respelt
from xlogic.conditions import Constraint
from xlogic.model.features import Layout
from xlogic.model.grid import Grid
from xlogic.model.leaves import edges_of
from xlogic.model.space import Space
from xlogic.problem.constraints import Lowering, around, borders
from xlogic.proofs.checker import World, meets


def obeys(world: World, layout: Layout, constraint: Constraint) -> bool:
    """Whether the domain has this very constraint, as the boxes that it makes on the domain's own cells."""
    constraint = respelt(constraint, layout)
    grid = Grid.cut_at([np.array(cuts, float) for cuts in world.cuts])
    finer = grid.split_at({v: around(values) for v, values in borders([constraint], layout).items()})
    ordered, single = np.array([(f.levels is None, f.single) for f in layout.features]).T
    lowering = Lowering(layout, Space.everything(grid, ordered, single))
    boxes = lowering.boxes(constraint)
    if lowering.comparisons or len(finer.tops) > len(grid.tops):
        return False
    own = (world.box({f: edges_of(cells).reshape(-1, 2).tolist() for f, cells in box.items()}) for box in boxes)
    return [box for box in own if meets(box, world.open)] in world.constraints
