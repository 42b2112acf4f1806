"""Cuts that line a source's cells up with those of a variable that is defined by it.

While the other sources keep the row's values, each such cell of the source gives one cell of the defined variable.
"""

import numpy as np

from xlogic.arrays import Floats, Ints, ranges
from xlogic.model.definitions import Definitions

# A formula is sampled at these multiples of a source's size, away from 0 and from the row's value.
SAMPLES = np.concatenate([-(2.0 ** np.arange(-12, 13)), [0.0], 2.0 ** np.arange(-12, 13)])
HALVINGS = 58  # They take two samples down to neighbouring floats.


def lined_up(
    definitions: Definitions, variable: int, cuts: Floats, row: Floats, ranges_of: dict[int, tuple[float, float]]
) -> dict[int, Floats]:
    """For each source that has a range: its last values before the defined variable crosses one of its cuts."""
    is_read = definitions.ancestors(np.arange(len(row) + len(definitions)) == variable)
    chain = Definitions(definition for definition in definitions if is_read[definition.variable])

    def values_at(sources: Ints, values: Floats) -> Floats:
        rows = np.repeat(row[None], len(sources), axis=0)
        rows[np.arange(len(sources)), sources] = values
        return chain.computed(rows)[:, variable]

    own = np.nan_to_num(row)
    samples = {
        v: np.unique(np.clip(np.append(own[v] + SAMPLES * (abs(own[v]) or 1), SAMPLES * (abs(own[v]) or 1)), *ends))
        for v, ends in ranges_of.items()
        if is_read[v] and abs(own[v]) < 1e300
    }
    if not (samples and len(cuts)):
        return {}
    sources, points = np.repeat(list(samples), list(map(len, samples.values()))), np.concatenate(list(samples.values()))
    cells = np.searchsorted(cuts, values := values_at(sources, points))
    pairs = np.flatnonzero((sources[:-1] == sources[1:]) & ~np.isnan(values[:-1]) & ~np.isnan(values[1:]))
    firsts, ends = np.sort([cells[pairs], cells[pairs + 1]], axis=0)
    pairs, crossed = np.repeat(pairs, ends - firsts), cuts[ranges(firsts, ends)]
    sources, low, high, starts_below = sources[pairs], points[pairs], points[pairs + 1], values[pairs] <= crossed
    for _ in range(HALVINGS):
        is_before = (values_at(sources, middle := low / 2 + high / 2) <= crossed) == starts_below
        low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
    return {v: low[sources == v] for v in samples}
