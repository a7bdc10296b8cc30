"""Refiners: one file for each alternative to an estimate that a descent cannot reach."""
