"""Verdicts on what others claim about a decision or a model. Each is written once, over the engine interface."""

from xlogic.claims import records  # noqa: F401  Importing it registers what claims do with records.
