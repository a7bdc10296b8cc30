"""Saving and loading.

The `Saved*` structs define the file format, and contain no class of the rest of the library. A field that is named
differently from its JSON key states the key with `field(name=...)`. Changing a key needs a new format version.
"""
