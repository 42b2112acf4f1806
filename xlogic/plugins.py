"""Teach xlogic to read your own models, steps and wrappers. Its built-in importers are registered in the same way.

An importer states the shape of what a fitted object computes, with the constructors below. xlogic traces that back to
the raw columns, and compares the result with the model's own `predict` before it proves anything.
"""

from xlogic.binding.conformance import check_importer
from xlogic.errors import Unsupported
from xlogic.importers.columns import Column
from xlogic.importers.constructors import REJECT, Split, bins, clip, curve, fill, linear, lookup, scale, trees
from xlogic.importers.registry import register_model, register_step, register_wrapper
from xlogic.importers.spec import ModelSpec, Score
from xlogic.importers.steps.arithmetic import formula, traced
from xlogic.importers.steps.trace import follow
from xlogic.importers.storage import as_array
from xlogic.importers.thresholds import Threshold
from xlogic.importers.wrappers import Wrapped

__all__ = [
    "REJECT",
    "Column",
    "ModelSpec",
    "Score",
    "Split",
    "Threshold",
    "Unsupported",
    "Wrapped",
    "as_array",
    "bins",
    "check_importer",
    "clip",
    "curve",
    "fill",
    "follow",
    "formula",
    "linear",
    "lookup",
    "register_model",
    "register_step",
    "register_wrapper",
    "scale",
    "traced",
    "trees",
]
