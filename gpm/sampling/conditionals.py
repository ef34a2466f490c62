"""Rao-Blackwellised inclusion probabilities, on their way through PyMC's sampler statistics.

Each term has two sums, which estimate P(in) and P(out). Their ratio does not depend on how often
the term happened to join a window. They travel as logarithms, which keep their precision near 0. On
wide data a draw carries only one slice of the terms, summed since that slice's last turn, which
bounds the trace's size.
"""

import numpy as np

from gpm.basics.arrays import Floats


def slice_shape(p: int) -> tuple[int, int]:
    return 2, -(-p // _slices(p))


def _slices(p: int) -> int:
    return min(-(-p // 512), 25)


class Recorder:
    def __init__(self, p: int, tune: int) -> None:
        self.p, self.slices, self.turn = p, _slices(p), -tune
        self.sums = np.zeros((2, self.slices, slice_shape(p)[1]))

    def record(self, terms: np.ndarray) -> tuple[Floats, int]:
        """Take a `Ledger.terms`, and give this draw's slice and its number."""
        self.turn += 1
        if self.turn <= 0:
            return self.sums[:, 0], -1
        self.sums.reshape(2, -1)[:, : self.p] += terms["inside"], terms["outside"]
        number = (self.turn - 1) % self.slices
        due = self.sums[:, number]
        logs = np.log(due + 1e-300)
        due[:] = 0
        return logs, number


def gather(stat: np.ndarray, slice_numbers: np.ndarray, p: int) -> np.ndarray:
    """From (chain, draw, 2, slice) to (chain, batch, 2, p). There may be no batch."""
    turns = [np.flatnonzero(slice_numbers == each) for each in range(_slices(p))]
    batches = min(map(len, turns))
    return np.concatenate([stat[:, turn[:batches]] for turn in turns], axis=-1)[..., :p]
