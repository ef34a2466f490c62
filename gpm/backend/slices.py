"""Rao-Blackwell sums, on their way through PyMC's sampler statistics.

A draw carries only one slice of the terms, summed since that slice's last turn, which bounds the
trace's size.
"""

import numpy as np

from gpm.basics.arrays import Floats
from gpm.sampling.kernels.records import ESTIMATED_FROM

_NARROW, _WIDE = 128, 5120


def slice_count(p: int) -> int:
    """Also the number of draws in a batch. Both divide the default number of draws."""
    if p <= _NARROW:  # More batches fit the control variates better.
        return 4
    return 25 if p > _WIDE else 10


def slice_shape(p: int) -> tuple[int, int]:
    return len(ESTIMATED_FROM), -(-p // slice_count(p))


class Slicer:
    def __init__(self, p: int) -> None:
        self.p, self.turn = p, 0
        self.sums = np.zeros((len(ESTIMATED_FROM), slice_count(p), slice_shape(p)[1]))

    def add(self, terms: np.ndarray) -> None:
        """Take a `Ledger.terms`."""
        self.sums.reshape(len(self.sums), -1)[:, : self.p] += [
            terms[name] for name in ESTIMATED_FROM
        ]

    def take(self, tuning: bool) -> tuple[Floats, int]:
        """The slice that is due, and its number, which is −1 while tuning."""
        if tuning:
            return np.zeros(slice_shape(self.p)), -1
        number, self.turn = self.turn, (self.turn + 1) % self.sums.shape[1]
        due = self.sums[:, number].copy()
        self.sums[:, number] = 0
        return due, number


def gather(stat: np.ndarray, slice_numbers: np.ndarray, p: int) -> Floats:
    """From (chain, draw, 3, slice) to (chain, batch, 3, p). There may be no batch."""
    turns = [np.flatnonzero(slice_numbers == each) for each in range(slice_count(p))]
    batches = min(map(len, turns))
    return np.concatenate([stat[:, turn[:batches]] for turn in turns], axis=-1)[..., :p]
