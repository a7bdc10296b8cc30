"""Recursive estimation. Throughout, a sample is a row of (time, inputs..., output)."""
