"""Limits on the size of what is read."""

from robustid.errors import InputError

MAX_BYTES = 4 << 30
"""Of a file, after decompression."""
MAX_COLUMNS = 5000
MAX_ROW_LENGTH_SUM = 20_000
"""Of the different lengths that rows have, in cells: every length up to 199, or four of 5,000. Each costs a parse."""
MAX_TABLES = 1000
"""In a text file or a sheet."""
MAX_LINE_BYTES = 1 << 20
MAX_NESTING_DEPTH = 32
"""Of structs and groups."""
MAX_EXPANSION_RATIO = 200
"""Logs compress 3 to 80 times. Deflate reaches about 1,000 on repeated bytes."""
UNCHECKED_EXPANSION_BYTES = 32 << 20
"""Up to this size any ratio is accepted, since a short log can be mostly constant."""


def check_size(byte_count: int, source_name: str) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(f"{source_name} holds more than the limit of {MAX_BYTES >> 30} GiB of data. Split it.")


def check_expansion(expanded_bytes: int, compressed_bytes: int, source_name: str) -> None:
    check_size(expanded_bytes, source_name)
    if expanded_bytes > max(UNCHECKED_EXPANSION_BYTES, MAX_EXPANSION_RATIO * compressed_bytes):
        raise InputError(
            f"{source_name} expands to more than {MAX_EXPANSION_RATIO} times its size, which is the limit. "
            "If it holds measurements, save it without compression."
        )
