"""A problem, its cost, the kernel width, and the criterion that compares two estimates."""
