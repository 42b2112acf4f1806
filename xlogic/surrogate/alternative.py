"""A counterfactual that works on the opaque model, by local search.

The surrogate's nearest seldom does: it tends to lie just where the surrogate's border is nearer than the true one.
"""

from collections.abc import Callable

import numpy as np

from xlogic.arrays import Bools, Floats, same
from xlogic.claims.rows import allowed, in_domain
from xlogic.queries.context import QueryContext
from xlogic.queries.costs import distance_factors
from xlogic.queries.counterfactual import Request

# Each round is one call of the opaque model, which may be slow. These bound its rows, the number of rounds, and the
# values that a round tries for each feature.
MOST_TRIED, MOST_ROUNDS, VALUES_TRIED = 500, 60, 8


def alternative(
    context: QueryContext, request: Request, point: Floats, flips: Callable[[Floats], Bools]
) -> Floats | None:
    """Starts from the data's rows and from the neighbours of a point, then takes changes back while it can."""
    moves = request.moves(context)
    own, data = context.row, context.reference.rows
    data = np.where(allowed(moves, data), data, own)
    seen = [np.unique(column) for column in data.T]
    fees, rates = distance_factors(context, None if request.cost in ("l0", "quantile") else request.weights)
    most = np.inf if request.max_changes is None else request.max_changes

    def cheapest(rows: Floats) -> Floats | None:
        rows = rows[in_domain(context.model, rows)]
        changed = ~same(rows, own)
        distances = changed @ fees + np.nan_to_num(abs(rows - own)) @ rates
        counts = changed.sum(axis=1) if request.cost == "l0" else np.maximum(changed.sum(axis=1) - most, 0)
        rows = rows[np.lexsort([distances, counts])]
        # The data's nearest rows may all keep the class, so some further ones are tried too.
        rows = np.vstack([rows[:MOST_TRIED], _spread(rows[MOST_TRIED:], MOST_TRIED)])
        return next(iter(rows[flips(rows)]), None)

    def varied(base: Floats, v: int, values: Floats) -> Floats:
        return np.where(np.arange(len(own)) == v, values[:, None], base)

    def nearer(base: Floats, v: int) -> Floats:
        low, high = sorted([own[v], base[v]])
        between = seen[v][(low < seen[v]) & (seen[v] < high) & moves.space.ordered[v]]
        return varied(base, v, np.append(own[v], _spread(between, VALUES_TRIED)))

    neighbours = [varied(point, v, _spread(values, VALUES_TRIED)) for v, values in enumerate(seen)]
    best = cheapest(np.vstack([*neighbours, data]))
    for _ in range(MOST_ROUNDS):
        if best is None or not (changed := np.flatnonzero(~same(best, own)).tolist()):
            break
        if (better := cheapest(np.vstack([nearer(best, v) for v in changed]))) is None:
            break
        best = better
    return best if best is not None and (~same(best, own)).sum() <= most else None


def _spread(items: Floats, count: int) -> Floats:
    return items[np.unique(np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int))]
