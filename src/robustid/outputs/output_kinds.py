"""The kinds of file that robustid writes, each recognized by its content.

Every recognizer must accept the output of all earlier releases: see `tests/outputs/released` and `tests/saved`.
"""

import csv
import io
import re
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

_EXCERPT_BYTES = 1 << 18
_UTF8_BOM = b"\xef\xbb\xbf"
PLOT_CREATOR = "robustid track"
"""Stored in the metadata of every plot."""


class OutputKind(NamedTuple):
    """A kind of output file, and the test that recognizes it."""

    description: str
    """A noun phrase for messages, with its article."""
    matches_content: Callable[[bytes, bytes], bool]
    """Tests the first and the last `_EXCERPT_BYTES` of a file, which overlap in a short one."""

    def matches_file(self, path: Path) -> bool:
        """Whether `path` is a readable regular file of this kind."""
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    prefix = file.read(_EXCERPT_BYTES)
                    file.seek(max(path.stat().st_size - _EXCERPT_BYTES, 0))
                    return self.matches_content(prefix.removeprefix(_UTF8_BOM), file.read(_EXCERPT_BYTES))
        return False


def _define_kind(description: str, start_pattern: bytes, end_pattern: bytes = b"") -> OutputKind:
    """Return a kind whose files begin and end with these regular expressions."""

    def matches_content(prefix: bytes, suffix: bytes) -> bool:
        return bool(re.match(start_pattern, prefix) and re.search(end_pattern + rb"\Z", suffix[-1024:].rstrip()))

    return OutputKind(description, matches_content)


def _parse_header(prefix: bytes) -> list[str]:
    try:
        return next(csv.reader(io.StringIO(prefix.decode(errors="replace"), newline="")), [])
    except csv.Error:
        return []


def _is_batch_table(prefix: bytes, suffix: bytes) -> bool:
    header = _parse_header(prefix)
    return header[:1] == ["file"] and header[-3:] == ["converged", "findings", "error"]


def _is_simulation(prefix: bytes, suffix: bytes) -> bool:
    names = [re.sub(r" \[.*\]\Z", "", label) for label in _parse_header(prefix)]
    return len(names) >= 3 and (names[0], names[-1]) == ("time", "simulated")


def _is_resume_file(prefix: bytes, suffix: bytes) -> bool:
    """Each line is `{"<32 hexadecimal digits>": [rows]}`, and even the first may be truncated."""
    template = b'{"' + b"0" * 32 + b'": ['
    start = prefix[: len(template)]
    return bool(start) and template.startswith(re.sub(rb"[0-9a-f]", b"0", start))


def _is_example(prefix: bytes, suffix: bytes) -> bool:
    return any(prefix == sample.read_bytes() for sample in (files("robustid") / "samples").iterdir())


def _is_reproduction_table(prefix: bytes, suffix: bytes) -> bool:
    return not {"median_error", "default_fit"}.isdisjoint(_parse_header(prefix)) and not _is_batch_table(prefix, suffix)


def _is_reproduction_figure(prefix: bytes, suffix: bytes) -> bool:
    return b"Matplotlib" in prefix and _parse_png_size(prefix) is not None


def _parse_png_size(prefix: bytes) -> tuple[float, float] | None:
    """Return the width and height in inches of a 110 dpi (4,331 pixels per metre) PNG image, or else None."""
    if match := re.match(rb"(?s)\x89PNG.{8}IHDR(.{8}).*?pHYs\x00\x00\x10\xeb", prefix):
        width, height = struct.unpack(">II", match[1])
        return width / 110, height / 110
    return None


def _is_plot(prefix: bytes, suffix: bytes) -> bool:
    if not prefix.startswith((b"\x89PNG", b"<?xml", b"%PDF")) or b"Matplotlib" not in prefix + suffix:
        return False
    return PLOT_CREATOR.encode() in prefix + suffix or _is_unmarked_plot(prefix)


def _is_unmarked_plot(prefix: bytes) -> bool:
    """Release 0.1.0 stored no creator. Its plots are 8 by 1 + 1.5·n inches, at 110 dpi or with lines in #0b5cad."""
    if size := _parse_png_size(prefix):
        width, height = size
    elif match := re.search(rb'<svg [^>]*width="(\d+)pt" height="(\d+)pt"', prefix):
        width, height = (int(points) / 72 for points in match.groups())
        if b"#0b5cad" not in prefix:
            return False
    elif match := re.search(rb"(?s)/MediaBox \[ 0 0 (\d+) (\d+) \].*?stream\n", prefix):
        width, height = (int(points) / 72 for points in match.groups())
        try:
            page = zlib.decompressobj().decompress(prefix[match.end() :], _EXCERPT_BYTES)
        except zlib.error:
            return False
        if not re.search(rb"0\.0431\d*\s0\.3607\d*\s0\.6784\d*\sRG", page):  # the stroke color #0b5cad
            return False
    else:
        return False
    return width == 8 and height > 1 and (height - 1) % 1.5 == 0


_SAVED_FILE_PATTERN = rb'\s*\{\s*"format":\s*"robustid",\s*"format_version":\s*\d+,\s*"holds":\s*'

SAVED_MODEL = _define_kind("a saved model or fit", _SAVED_FILE_PATTERN + rb'"(model|fit)"')
SAVED_TRACKER = _define_kind("a tracker checkpoint", _SAVED_FILE_PATTERN + rb'"tracker"')
SIMULATION = OutputKind("a simulated response", _is_simulation)
PLOT = OutputKind("a tracker plot", _is_plot)
BATCH_TABLE = OutputKind("a batch table", _is_batch_table)
RESUME_FILE = OutputKind("a resume file", _is_resume_file)
EXAMPLE = OutputKind("an example record", _is_example)
REPORT = _define_kind(
    "a report", rb"(?s)\s*<!doctype html>.{,500}<title>Model fit", rb'<p class="aside">robustid .*\s*</body>\s*</html>'
)
REPRODUCTION_PAGE = _define_kind(
    "a reproduction page", rb'(?s).{,500}<meta name="generator" content="robustid reproduce">'
)
REPRODUCTION_TABLE = OutputKind("a reproduction table", _is_reproduction_table)
REPRODUCTION_FIGURE = OutputKind("a reproduction figure", _is_reproduction_figure)
# The end is checked too: replacing an export would lose any code that the user has appended.
EXPORTS = {
    "c": _define_kind("a C export", rb"/\*\s+\* Made by robustid ", rb"\n#endif.*"),
    "spice": _define_kind("a SPICE export", rb"\* Made by robustid ", rb"\n\.ends \w+"),
    "matlab": _define_kind("a MATLAB export", rb"% Made by robustid ", rb"\n\w+ = ss\(.*"),
    "python": _define_kind("a Python export", rb"# Made by robustid ", rb"\ndt = .*"),
}
