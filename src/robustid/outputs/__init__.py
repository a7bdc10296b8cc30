"""Atomic writing of output files, with a policy that protects the user's files from being overwritten."""
