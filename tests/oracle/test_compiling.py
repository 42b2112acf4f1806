"""The cache of compiled code, and the examples in docstrings."""

import doctest
import shutil
import signal
from importlib import import_module
from pathlib import Path

import numba
import pytest

import xlogic
from xlogic.compiled import fingerprint

PACKAGE = Path(xlogic.__file__).parent
WITH_EXAMPLES = [path for path in sorted(PACKAGE.rglob("*.py")) if ">>> " in path.read_text(encoding="utf-8")]


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_in_docstrings(path):
    name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    failed, attempted = doctest.testmod(import_module(name))
    assert attempted and not failed


@pytest.mark.parametrize(
    ("edited", "matters"),
    [("problem/problem.py", True), ("solvers/bnb/dual_bound.py", True), ("compiled.py", True), ("explainer.py", False)],
)
def test_compiled_code_is_keyed_on_each_file_that_it_can_use(tmp_path, edited, matters):
    """`floor_of` is in another package than the search, and a change to it once left the old bound in the cache."""
    copy = shutil.copytree(PACKAGE, tmp_path / "xlogic", ignore=shutil.ignore_patterns("__pycache__"))
    with (copy / edited).open("a") as file:
        file.write("EDITED = 1\n")
    kernel = "solvers/bnb/kernel.py"
    assert (fingerprint(copy / kernel, tmp_path) != fingerprint(PACKAGE / kernel)) == matters


def test_other_peoples_compilations_keep_their_own_handler_for_ctrl_c(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: pytest.fail("the handler was replaced"))
    assert numba.njit(lambda a: a + 1)(1) == 2
