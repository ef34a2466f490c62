"""Rao-Blackwell sums, on their way through PyMC's sampler statistics.

Each term has two sums, which estimate P(in) and P(out). They travel as logarithms, which keep their
precision near 0. A draw carries only one slice of the terms, summed since that slice's last turn,
which bounds the trace's size.
"""

import numpy as np

from gpm.basics.arrays import Floats

_WIDE = 5120


def slice_count(p: int) -> int:
    """Also the number of draws in a batch. Both divide the default number of draws."""
    return 25 if p > _WIDE else 10


def slice_shape(p: int) -> tuple[int, int]:
    return 2, -(-p // slice_count(p))


class Slicer:
    def __init__(self, p: int) -> None:
        self.p, self.turn = p, 0
        self.sums = np.zeros((2, slice_count(p), slice_shape(p)[1]))

    def add(self, terms: np.ndarray) -> None:
        """Take a `Ledger.terms`."""
        self.sums.reshape(2, -1)[:, : self.p] += terms["inside"], terms["outside"]

    def take(self, tuning: bool) -> tuple[Floats, int]:
        """The slice that is due, and its number, which is −1 while tuning."""
        if tuning:
            return np.zeros(slice_shape(self.p)), -1
        number, self.turn = self.turn, (self.turn + 1) % self.sums.shape[1]
        logs = np.log(self.sums[:, number] + 1e-300)
        self.sums[:, number] = 0
        return logs, number


def gather(stat: np.ndarray, slice_numbers: np.ndarray, p: int) -> Floats:
    """From logs (chain, draw, 2, slice) to sums (chain, batch, 2, p). There may be no batch."""
    turns = [np.flatnonzero(slice_numbers == each) for each in range(slice_count(p))]
    batches = min(map(len, turns))
    logs = np.concatenate([stat[:, turn[:batches]] for turn in turns], axis=-1)[..., :p]
    return np.exp(logs, dtype=float)
