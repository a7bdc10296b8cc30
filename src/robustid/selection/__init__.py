"""Selecting a model: among the user's own, or by a stepwise search."""
