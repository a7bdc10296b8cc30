"""Initial guesses: one file for each initializer, and the searches that they share."""
