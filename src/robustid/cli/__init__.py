"""The command line: each command parses its options, calls the library and prints the result.

Modules that load NumPy or another heavy library are imported inside functions, so that `robustid --help` loads none.
"""
