"""Presentation of a fit: terminal text, JSON, plots and the HTML report."""
