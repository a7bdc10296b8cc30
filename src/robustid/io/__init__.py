"""Readers for measurement files, and unit conversion."""
