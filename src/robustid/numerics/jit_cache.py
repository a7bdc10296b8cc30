"""A Numba cache whose failures cost only a recompilation.

Numba's own cache raises on a truncated file or a full disk, and executes corrupt machine code.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class _VerifiedCacheFile(caching.IndexDataCacheFile):  # type: ignore[misc]
    def save(self, key: Any, data: Any) -> None:
        # The index is written first, so after a failed write it can point to the data of another key or source.
        payload = serialize.dumps((self._source_stamp, key, data))
        super().save(key, hashlib.sha256(payload).digest() + payload)

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling corrupt bytes can raise anything
            content = super().load(key)
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                source_stamp, saved_key, data = pickle.loads(payload)
                if (source_stamp, saved_key) == (self._source_stamp, key):
                    return data
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            index = super()._load_index()
            if all(name.startswith(self._index_name.removesuffix("nbi")) for name in index.values()):
                return index
        return {}


class VerifiedCache(caching.FunctionCache):  # type: ignore[misc]
    """Raises RuntimeError if no cache directory is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # The file names differ from Numba's, whose own cache could not read this format.
        self._cache_file = _VerifiedCacheFile(
            self.cache_path, f"{self._impl.filename_base}.verified", self._impl.locator.get_source_stamp()
        )

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)
