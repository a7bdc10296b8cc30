"""The result of a fit: values, covariance, scores, diagnostics and validation."""
