"""Ties: the constraints that hold between aggregates, whatever their records are."""
