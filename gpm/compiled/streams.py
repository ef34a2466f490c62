"""Random numbers from SplitMix64 (Steele, Lea and Flood), whose streams can be read anywhere."""

import numpy as np

from gpm.compiled.jit import inlined

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@inlined
def scramble(seed: np.uint64) -> np.uint64:
    """The generator's output function, which also serves as a hash."""
    seed = (seed ^ (seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    seed = (seed ^ (seed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return seed ^ (seed >> np.uint64(31))


@inlined
def advanced(seed: np.uint64, count: int) -> np.uint64:
    """The seed of the stream that begins `count` numbers later."""
    return seed + np.uint64(count) * _INCREMENT


@inlined
def uniform_at(seed: np.uint64, index: int) -> float:
    """Number `index` of a stream in the open interval (0, 1)."""
    return (np.int64(scramble(advanced(seed, index)) >> np.uint64(12)) + 0.5) * 2.0**-52


@inlined
def uniform(stream: np.ndarray) -> float:
    """The next number of the stream whose seed is the only entry of a uint64 array."""
    stream[0] += _INCREMENT
    return uniform_at(stream[0], np.int64(0))  # type: ignore[arg-type]


@inlined
def round_at_random(stream: np.ndarray, mean: float) -> int:
    return int(mean + uniform(stream))
