"""Verdicts on what others claim about a decision or a model. Each is written once, over the engine interface."""
