"""Measured data: records, spectra, their validation, and test signals."""
