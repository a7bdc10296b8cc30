"""The free parameters of a fit: constraints, and well-conditioned coordinates for block-oriented models."""
