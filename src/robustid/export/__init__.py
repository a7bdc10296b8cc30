"""Rational approximations of models, and their export as state-space matrices, C, MATLAB and SPICE."""
