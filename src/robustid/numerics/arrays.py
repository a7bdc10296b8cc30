"""Type aliases for NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Complexes = NDArray[np.complex128]
type Indices = NDArray[np.intp]
type Flags = NDArray[np.bool_]
type Numbers = NDArray[Any]
"""Real or complex, following the argument."""
