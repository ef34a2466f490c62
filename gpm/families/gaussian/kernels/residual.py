"""The residual of one model, by modified Gram-Schmidt, for the Potential."""

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.compiled.jit import kernel
from gpm.compiled.simd import LANES, dot, load, store


@kernel
def residual_of(
    vectors: Floats, starts: Ints, gamma: Indicators, response: Floats, dependent: float, most: int
) -> tuple[int, Floats]:
    """The number of columns and the residual. That number is −1 if singular or over `most`."""
    k, length = 0, len(response)
    for term in range(len(gamma)):
        k += (starts[term + 1] - starts[term]) * (gamma[term] != 0)
    if k > most:
        return -1, response
    # Each row is a vector and then its coefficients on the model's columns.
    offset = -(-length // LANES) * LANES
    rows, row = np.zeros((k + 1, offset + -(-k // LANES) * LANES)), 0
    for term in range(len(gamma)):
        for column in range(starts[term], starts[term + 1] if gamma[term] else 0):
            for i in range(length):
                rows[row, i] = vectors[column, i]
            rows[row, offset + row] = 1.0
            row += 1
    for i in range(length):
        rows[k, i] = response[i]
    inflation = np.zeros(k)
    for row in range(k):
        square = dot(rows, row, row, offset)
        for column in range(row + 1):
            inflation[column] += rows[row, offset + column] ** 2 / square
            if not inflation[column] * dependent < 1:
                return -1, response
        for later in range(row + 1, k + 1):
            share = dot(rows, row, later, offset) / square
            for i in range(0, offset + row + 1, LANES):
                at = later * rows.shape[1] + i
                store(rows, at, load(rows, at) - share * load(rows, row * rows.shape[1] + i))
    return k, rows[k, :length]
