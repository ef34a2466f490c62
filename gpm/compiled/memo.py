"""A scorer's memory of the models that it has scored."""

from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.jit import inlined
from gpm.compiled.simd import float_bits

_MOST_BITS = 18


class Memo(NamedTuple):
    """Scores by a hash of the model. Threads share it without a lock.

    A tag is the hash xor the score's bits, so a pair that two threads wrote at once is a miss.
    """

    keys: np.ndarray
    """A random uint64 for each term. A model's hash is the sum of its terms'."""
    tags: np.ndarray
    scores: Floats


NO_MEMO = Memo(np.zeros(0, np.uint64), np.zeros(0, np.uint64), np.zeros(0))


def new_memo(n_terms: int) -> Memo:
    """Among few terms a model's hash is its bits, and it has a slot of its own."""
    keys = np.random.default_rng(0).integers(2**64, size=n_terms, dtype=np.uint64)
    if n_terms <= _MOST_BITS:
        keys[:] = keys << _MOST_BITS | 1 << np.arange(n_terms, dtype=np.uint64)
    slots = 2 ** min(n_terms, _MOST_BITS)
    return Memo(keys, np.zeros(slots, np.uint64), np.zeros(slots))


@inlined
def key_of(memo: Memo, terms: Ints, count: int) -> np.uint64:
    key = np.uint64(0)
    for term in terms[:count]:
        key += memo.keys[term]
    return key


@inlined
def recall(memo: Memo, key: np.uint64) -> float:
    """NaN for a model that is not there."""
    slot = key & np.uint64(len(memo.tags) - 1)
    score = memo.scores[slot]
    return score if memo.tags[slot] == key ^ np.uint64(float_bits(score)) else np.nan


@inlined
def remember(memo: Memo, key: np.uint64, score: float) -> None:
    slot = key & np.uint64(len(memo.tags) - 1)
    memo.scores[slot], memo.tags[slot] = score, key ^ np.uint64(float_bits(score))
