"""Keeping the best models, and posterior draws, in fixed memory.

Let each model send out a Poisson process whose rate is its mass. The first N arrivals of them all
are N independent draws from the posterior, and the first N of two parts of the tree merge by time.
A node's arrivals depend on its seed alone, so not on how the tree was shared out.
"""

import math

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.compiled.jit import hot, inlined
from gpm.compiled.streams import uniform_at
from gpm.enumeration.kernels.records import ZERO, Shortlist


@inlined
def wait(seed: np.uint64, arrival: int) -> float:
    """The time from the previous arrival at unit rate. Odd numbers of the stream are left free."""
    return -math.log(uniform_at(seed, 2 * arrival))


@inlined
def bar(shortlist: Shortlist) -> float:
    """The key that a model must be below."""
    return shortlist.heap[0, 0]


@inlined
def _worse(heap: Floats, first: int, second: int) -> bool:
    tied = heap[first, 0] == heap[second, 0]
    return heap[first, 1] > heap[second, 1] if tied else heap[first, 0] > heap[second, 0]


@hot
def admit(shortlist: Shortlist, key: float, terms: Ints, size: int, first: int, bits: int) -> None:
    """Replace the worst model by terms[:size] and, for each set bit b, the term first + b."""
    heap, models, row = shortlist.heap, shortlist.models, int(shortlist.heap[0, 2])
    for i in range(models.shape[1]):
        models[row, i] = terms[i] if i < size else -1
    while bits:
        if bits & 1:
            models[row, size] = first
            size += 1
        first, bits = first + 1, bits >> 1
    heap[0, 0], heap[0, 1] = key, shortlist.offered[0]
    shortlist.offered[0] += 1
    parent, child = ZERO, ZERO + 1
    while child < len(heap):
        child += child + 1 < len(heap) and _worse(heap, child + 1, child)
        if not _worse(heap, child, parent):
            break
        for i in range(3):
            heap[parent, i], heap[child, i] = heap[child, i], heap[parent, i]
        parent, child = child, 2 * child + 1
