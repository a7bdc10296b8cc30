"""From time columns to seconds."""
