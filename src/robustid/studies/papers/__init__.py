"""Reproduction of the correntropy paper and of the hierarchical gradient paper (see docs/papers.md)."""
