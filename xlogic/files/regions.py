"""A saved plausible region."""

import json
from pathlib import Path

from xlogic.binding.plausible.saved import MOST_BYTES, PlausibleRegion
from xlogic.errors import DataError
from xlogic.files.content import parsing, reading


def load_region(path: Path) -> PlausibleRegion:
    with reading(path, DataError) as content:
        if len(content) > MOST_BYTES:
            raise DataError(f"it holds {len(content):,} bytes, and the limit of a plausible region is {MOST_BYTES:,}")
        with parsing("a plausible region"):
            document = json.loads(content)
        return PlausibleRegion(document)
