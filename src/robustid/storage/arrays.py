"""Arrays as the bytes of little-endian doubles. JSON holds them in base 64, which preserves NaN and every digit."""

import numpy as np

from robustid.errors import InputError
from robustid.numerics.arrays import Floats


def pack_array(array: Floats | list[float]) -> bytes:
    return np.asarray(array, dtype="<f8").tobytes()


def unpack_array(content: bytes, *shape: int) -> Floats:
    """Return a writable array of this shape, by default 1-D. Raises `InputError` if the length does not match."""
    try:
        return np.frombuffer(content, "<f8").astype(float).reshape(shape or -1)
    except ValueError:
        raise InputError(f"An array of {len(content)} bytes does not have the shape {shape}.") from None
