from pathlib import Path

import pytest

collect_ignore = ["deployed"]  # It runs only when it is named, as by `make test-deployed`.


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are absent")
    return folder
