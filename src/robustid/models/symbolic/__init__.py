"""Formulas in s: parsing, evaluation and analysis."""
