"""Keeping the best models, and posterior draws, in fixed memory.

Let each model send out a Poisson process whose rate is its mass. The first N arrivals of them all
are N independent draws from the posterior, and the first N of two parts of the tree merge by time.
A node's arrivals depend on its seed alone, so not on how the tree was shared out.
"""

import math

import numpy as np

from gpm.basics.arrays import Ints
from gpm.compiled.jit import inlined
from gpm.compiled.streams import uniform_at
from gpm.enumeration.kernels.records import Record, Shortlist


@inlined
def wait(seed: np.uint64, arrival: int) -> float:
    """The time from the previous arrival at unit rate. Odd numbers of the stream are left free."""
    return -math.log(uniform_at(seed, 2 * arrival))


@inlined
def bar(shortlist: Shortlist) -> float:
    """The key that a model must be below."""
    return shortlist.heap[0].key


@inlined
def _worse(first: Record, second: Record) -> bool:
    return first.serial > second.serial if first.key == second.key else first.key > second.key


@inlined  # Left to LLVM, this depended on the order of compiling, and cost pruning a third.
def admit(
    shortlist: Shortlist, totals: Record, key: float, terms: Ints, size: int, first: int, bits: int
) -> None:
    """Replace the worst model by terms[:size] and, for each set bit b, the term first + b."""
    heap, models, row = shortlist.heap, shortlist.models, shortlist.heap[0].row
    for i in range(models.shape[1]):
        models[row, i] = terms[i] if i < size else -1
    while bits:
        if bits & 1:
            models[row, size] = first
            size += 1
        first, bits = first + 1, bits >> 1
    hole, child = 0, 1
    while child < len(heap):
        child += child + 1 < len(heap) and _worse(heap[child + 1], heap[child])
        if heap[child].key <= key:
            break
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    heap[hole].key, heap[hole].serial, heap[hole].row = key, totals.offered, row
    totals.offered += 1
