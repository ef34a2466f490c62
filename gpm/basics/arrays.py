"""Names for the array types in signatures, and memory for vector loads."""

import math

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]
type Indicators = NDArray[np.int8]
type Seed = int | np.random.Generator | None


def aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line, where a vector is read in one go."""
    size = math.prod(shape)
    spare = np.zeros(size + 8)
    skip = -spare.ctypes.data % 64 // 8
    return spare[skip : skip + size].reshape(shape)


def distinct_rows(matrix: np.ndarray) -> tuple[Ints, Ints]:
    """Where each distinct row first occurs, and which of those each row is."""
    keys = np.ascontiguousarray(matrix).view(f"V{matrix.shape[1] * matrix.itemsize}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
