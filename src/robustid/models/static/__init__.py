"""Static curves and baselines."""
