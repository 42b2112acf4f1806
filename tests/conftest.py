from pathlib import Path

import pytest

from xlogic.importers import registry

collect_ignore = ["deployed"]  # It runs only when it is named, as by `make test-deployed`.


@pytest.fixture(autouse=True)
def plugins_of_one_test():
    """Whatever a test registers is forgotten after it."""
    before = registry.plugins()
    yield
    for key in registry.plugins().keys() - before.keys():
        del registry._importers[key]


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are absent")
    return folder
