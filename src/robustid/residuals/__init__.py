"""Residuals and their Jacobian, for each kind of dataset and noise model."""
