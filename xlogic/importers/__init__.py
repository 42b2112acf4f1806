"""Fitted models, with their preprocessing, turned into the one form over raw columns."""
