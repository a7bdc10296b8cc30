"""Linear dynamics: transfer functions, circuits and difference equations."""
