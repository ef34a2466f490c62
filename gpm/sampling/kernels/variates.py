"""Random numbers from SplitMix64 (Steele, Lea and Flood), and the vector functions they need."""

import math

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, Vector, if_less, load, split_float, split_power, store

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_LOG_2 = math.log(2)
_WILLING = 0.97
"""The chance that a flip is considered at all. At 1, even odds would make the scan periodic."""


@inlined
def _mix(state: np.uint64) -> float:
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (np.int64((state ^ (state >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


@inlined
def uniform(stream: np.ndarray) -> float:
    """A draw from the open interval (0, 1)."""
    stream[0] += _INCREMENT
    return _mix(stream[0])


@inlined
def round_at_random(stream: np.ndarray, mean: float) -> int:
    return int(mean + uniform(stream))


@inlined
def vector_exp(x: Vector) -> Vector:
    """Good to a relative 3e-10."""
    power, rest = split_power(x * (1 / _LOG_2))
    r = rest * _LOG_2
    high = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320))))
    return power * (1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * high))))


@inlined
def vector_log(x: Vector) -> Vector:
    """Good to an absolute 2e-11, by the series of 2 artanh about √2."""
    exponent, mantissa = split_float(x)
    r = (mantissa - math.sqrt(2)) / (mantissa + math.sqrt(2))
    s = r * r
    series = 2.0 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9 + s * (2 / 11)))))
    return (exponent + 0.5) * _LOG_2 + r * series


@hot
def fill_thresholds(thresholds: Floats, count: int, stream: np.ndarray) -> None:
    """Draw the log odds that a flip must exceed, so it is made with chance ∝ min(1, odds)."""
    state, padded = stream[0], (count + LANES - 1) // LANES * LANES
    for i in range(padded):
        thresholds[np.uint64(i)] = _mix(state + np.uint64(i + 1) * _INCREMENT)
    stream[0] = state + np.uint64(padded) * _INCREMENT
    for i in range(0, padded, LANES):
        u = load(thresholds, i) * (1 / _WILLING)
        store(thresholds, i, if_less(u, 1.0, vector_log(u), np.inf))
