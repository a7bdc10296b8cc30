"""Numerical routines and compiled kernels on plain arrays. They know nothing of records or models."""
