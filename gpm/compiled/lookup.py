"""Reading log Bayes factors from a table of polynomial pieces.

The index is t = z / (1 + gap − z). Its octaves are dense near z = 0 and near z = 1, the two places
where the function bends, and a float's leading bits name its octave and piece without a logarithm.
"""

from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.basics.floors import SMALLEST_Z
from gpm.compiled.jit import inlined, kernel
from gpm.compiled.simd import bits_float, float_bits

COEFFICIENTS = 8
LOWEST_OCTAVE = round(np.log2(SMALLEST_Z)) - 1
_MANTISSA = (1 << 52) - 1
_ONE = 1023 << 52


class Table(NamedTuple):
    cells: np.ndarray
    """(k, octave), int32: 32 × the first piece + log2 of the number of pieces; −1 if not built."""
    pieces: Floats
    """(piece, power): polynomials in the position within the piece, from −½ to ½."""
    stretch: Floats
    """(k,): z is first multiplied by this, and capped at 1."""
    gap: float
    """A power of two of about 1/n."""


@inlined
def locate(table: Table, k: int, z: float) -> tuple[int, int]:
    """The octave of z, counted from the lowest, and the mantissa of t."""
    z = min(max(z * table.stretch[np.uint64(k)], SMALLEST_Z), 1.0)
    bits = float_bits(z / (1.0 - z + table.gap)) - 1  # keeps z = 1 inside the last octave
    return (bits >> 52) - (1023 + LOWEST_OCTAVE), bits & _MANTISSA


@inlined
def log_bayes_factor(table: Table, k: int, z: float) -> float:
    """log BF of a model with k columns, or NaN if its cell is not built."""
    octave, mantissa = locate(table, k, z)
    cell = table.cells[np.uint64(k), np.uint64(octave)]
    if cell < 0:
        return np.nan
    shifted = cell & 31
    piece = np.uint64((cell >> 5) + (mantissa >> (52 - shifted)))
    x = bits_float(((mantissa << shifted) & _MANTISSA) | _ONE) - 1.5
    c, square = table.pieces, x * x
    low = c[piece, 0] + c[piece, 1] * x + (c[piece, 2] + c[piece, 3] * x) * square
    high = c[piece, 4] + c[piece, 5] * x + (c[piece, 6] + c[piece, 7] * x) * square
    return low + high * (square * square)


@kernel
def look_up(table: Table, k: Ints, z: Floats, values: Floats, octaves: Ints) -> None:
    """Fill `values` with log Bayes factors, and `octaves` with the cells that hold them."""
    for i in range(len(z)):
        values[i] = log_bayes_factor(table, k[i], z[i])
        octaves[i] = locate(table, k[i], z[i])[0]


@kernel
def look_up_one(table: Table, k: int, z: float) -> float:
    return log_bayes_factor(table, k, z)
