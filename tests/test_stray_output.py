"""A query prints nothing, even if a compiled library does."""

import ctypes
import os

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint

from xlogic.descriptors import without_lines
from xlogic.solvers.polishing import solve_quietly


@pytest.mark.skipif(os.name == "nt", reason="it flushes the C library of POSIX")
def test_highs_is_quiet_where_a_programme_is_within_its_tolerance_of_holding(capfd):
    random = np.random.default_rng(0)
    for _ in range(60):
        spans = np.ceil(10 ** random.uniform(0, 5, 4))
        needed = LinearConstraint(random.uniform(0.1, 30, (2, 4)) / spans, 10 ** random.uniform(-7, -4, 2))
        solve_quietly(1 / spans, needed, Bounds(0, spans), np.arange(4) < 2)
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr() == ("", "")


def test_what_others_print_meanwhile_is_kept(capfd):
    with without_lines(b"noise"):
        os.write(1, b"one\nnoise here\ntwo\n")
    os.write(1, b"noise later\n")
    assert capfd.readouterr().out == "one\ntwo\nnoise later\n"
