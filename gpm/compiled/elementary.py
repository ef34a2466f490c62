"""The exponential and the logarithm of a vector."""

import math

import numpy as np

from gpm.compiled.jit import inlined
from gpm.compiled.simd import Vector, if_less, low_bits_as_exponent, split_float

_LOG_2 = math.log(2)
_ROOT_2 = math.sqrt(2)
_BIAS = 1023.0
"""Of a float's exponent. The bits of 2 to the power −_BIAS are those of zero."""
_LARGEST_POWER = 1000.0
"""It leaves room to add up millions of results without overflow."""
_ROUNDER = 1.5 * 2.0**52 + _BIAS
"""Adding this rounds a float, and leaves it in the low bits with the exponent's bias."""
_NODES = np.polynomial.chebyshev.chebpts1(10) / 2
_POWER = (1.0, *np.polynomial.polynomial.polyfit(_NODES, (2**_NODES - 1) / _NODES, 8).tolist())
"""The coefficients of 2^f for |f| ≤ ½, which is exact at 0."""


@inlined
def exp(x: Vector) -> Vector:
    """e^x to a relative 1e-13. It is 0 below 2e-308 and for NaN, and never over 2¹⁰⁰⁰."""
    power = x * (1 / _LOG_2)
    power = if_less(-_BIAS, power, if_less(power, _LARGEST_POWER, power, _LARGEST_POWER), -_BIAS)
    rounded = power + _ROUNDER
    f = power - (rounded - _ROUNDER)
    c, square = _POWER, f * f
    odd = (((c[9] * square + c[7]) * square + c[5]) * square + c[3]) * square + c[1]
    even = (((c[8] * square + c[6]) * square + c[4]) * square + c[2]) * square + c[0]
    return (odd * f + even) * low_bits_as_exponent(rounded)


@inlined
def log(x: Vector) -> Vector:
    """log x for x from 1e-307 to 1e307, to within 2e-14 and rounding.

    With x = m 2^e and m near 1, log m is the series of 2 artanh((m − 1) / (m + 1)).
    """
    exponent, scaled = split_float(x * _ROOT_2)
    r = (scaled - _ROOT_2) / (scaled + _ROOT_2)
    s = r * r
    tail = 2 / 9 + s * (2 / 11 + s * (2 / 13 + s * (2 / 15)))
    return exponent * _LOG_2 + r * (2.0 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * tail))))
