"""What an installed xlogic needs and says. .ci/wheel runs this on the wheel, with no extras."""

import os
import shlex
import sys
import tomllib
from importlib.resources import files
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from xlogic.compiled import compiled
from xlogic.errors import EXTRAS, XlogicError, require

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def packages(extra):
    for one in map(Requirement, PROJECT["optional-dependencies"][extra]):
        if one.name == "xlogic":
            yield from packages(*one.extras)
        elif not one.marker or one.marker.evaluate():
            yield str(one).partition(";")[0]


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_missing_extra_gives_a_command_for_this_interpreter(extra):
    with pytest.raises(XlogicError, match=rf"xlogic\[{extra}\]") as caught:
        require("an_absent_module", extra)
    command = shlex.split(str(caught.value).partition("run: ")[2])
    assert command == [sys.executable, "-m", "pip", "install", *packages(extra)]


def test_every_extra_that_users_need_has_its_command():
    assert Requirement(*PROJECT["optional-dependencies"]["all"]).extras == set(EXTRAS)


def test_the_package_holds_its_other_files():
    assert all(files("xlogic").joinpath(name).is_file() for name in ("py.typed", "demo/telco.yaml"))


def test_code_is_compiled_even_where_it_cannot_be_kept(monkeypatch):
    def add(a, b):
        return a + b

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", lambda _: os.mkdir(os.devnull))
    assert compiled(add)(1, 2) == 3
