"""Telling the user of levels that the model does not know, which are often misspelt."""

import logging
from typing import Any

import numpy as np

from xlogic.arrays import Floats
from xlogic.model.features import Layout

_log = logging.getLogger("xlogic")
MOST_NAMED = 5  # More levels than this would bury the warning.


class UnknownLevels:
    """Warns once of each such level among the rows that are asked about."""

    def __init__(self) -> None:
        self._told: set[tuple[int, Any]] = set()

    def warn(self, layout: Layout, rows: Floats) -> None:
        for v in layout.with_unknown_levels:
            feature = layout.features[v]
            held = map(feature.decode, np.unique(rows[:, v]))
            new = [level for level in held if feature.is_unknown(level) and (v, level) not in self._told]
            self._told.update((v, level) for level in new)
            for level in new[:MOST_NAMED]:
                message, named = "%s = %r is not a level that the model knows; %s", {(feature.name, str(level))}
                _log.warning(message, feature.name, level, feature.hint(level), extra={"levels": named})
            if len(new) > MOST_NAMED:
                _log.warning("%s has %d more levels that the model does not know", feature.name, len(new) - MOST_NAMED)
