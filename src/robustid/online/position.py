"""A checkpoint's record of the files and pipes that it has consumed."""

import hashlib
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from robustid.numerics.arrays import Floats

type TimeKind = Literal["none", "elapsed", "time_of_day", "date"]

MAX_TAIL_ROWS, MAX_SOURCES = 4096, 1024  # they bound the size of a checkpoint
PIPE_NAME = "-"

_FIRST_DIGEST_ROWS, _DIGEST_GROWTH_FACTOR = 8, 1.25


@dataclass(frozen=True)
class LegacyFingerprint:
    """What a version 1 checkpoint stores to identify its last source."""

    prefix_digest: str
    """The digest of the first 8 rows."""
    last_outputs: list[float | None]
    """The outputs of the rows just before the last row, which may have been truncated. None matches any value."""


@dataclass(frozen=True)
class SourceSummary:
    """The consumed part of one file or pipe. Times are absolute: see `Origin.time_offset`."""

    name: str
    time_kind: TimeKind
    start_time: float
    end_time: float
    time_shift: float
    """Added to these times, it gives the tracker's. It changes only when the logger's clock restarts."""
    row_count: int
    digests: dict[int, str]
    """Maps n to the digest of the inputs and outputs in the first n rows. The largest n covers every complete line."""
    legacy: LegacyFingerprint | None = None


@dataclass(eq=False)
class StreamPosition:
    """What `find_resume_point` needs to recognize the rows that a tracker has consumed."""

    sources: list[SourceSummary] = field(default_factory=list)
    """The sources that supplied rows, oldest first."""
    tail: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """The last rows consumed since the logger's clock last restarted. NaN matches any value."""
    clock_start_time: float = 0.0
    """The first time since that restart."""
    time_shift: float = 0.0
    """Added to the last source's absolute times, it gives the tracker's."""


class PrefixHasher:
    """Hashes rows as they are appended, and keeps the digests at geometrically spaced row counts.

    Times are left out, because the reader's corrections to them may depend on later rows.
    """

    def __init__(self) -> None:
        self.row_count, self._next_count = 0, _FIRST_DIGEST_ROWS
        self._hash, self._digests = hashlib.blake2b(digest_size=8), dict[int, str]()

    def append_rows(self, rows: Floats) -> None:
        while len(rows):
            block, rows = np.split(rows, [self._next_count - self.row_count])
            self._hash.update(encode_values(block))
            self.row_count += len(block)
            if self.row_count == self._next_count:
                self._digests[self.row_count] = self._hash.hexdigest()
                self._next_count = int(_DIGEST_GROWTH_FACTOR * self.row_count)

    def get_digests(self) -> dict[int, str]:
        """Return the spaced digests, and that of all rows."""
        return self._digests | {self.row_count: self._hash.hexdigest()}


def encode_values(rows: Floats) -> bytes:
    """Return the inputs and outputs as bytes, with one representation of NaN and of zero."""
    values = rows[:, 1:] + 0.0
    return np.where(np.isnan(values), np.nan, values).astype("<f8").tobytes()


def compute_digest(rows: Floats) -> str:
    """Return the digest that `PrefixHasher` gives after these rows."""
    return hashlib.blake2b(encode_values(rows), digest_size=8).hexdigest()
