"""Rao-Blackwellised inclusion probabilities, on their way through PyMC's sampler statistics.

They travel as log odds, which keep their precision near 0 and near 1. On wide data a draw carries
only one slice of the terms, averaged since that slice's last turn, which bounds the trace's size.
"""

import numpy as np

from gpm.arrays import Floats


def stat_names(var_name: str) -> tuple[str, ...]:
    return tuple(f"{var_name}_{each}" for each in ("log_odds", "log_bayes_factor", "inflation"))


def slice_length(p: int) -> int:
    return -(-p // _slices(p))


def _slices(p: int) -> int:
    return min(-(-p // 1024), 25)


class Recorder:
    def __init__(self, p: int, tune: int) -> None:
        self.p, self.slices, self.turn = p, _slices(p), -tune
        self.sums = np.zeros((2, self.slices, slice_length(p)))

    def record(self, conditionals: Floats, sweeps: int) -> Floats:
        """Take a `Tally.conditionals`, and give this draw's statistic."""
        self.turn += 1
        if self.turn <= 0:
            return self.sums[0, 0]
        inside, outside = self.sums.reshape(2, -1)[:, : self.p]
        inside += conditionals[0]
        outside += conditionals[1] + (sweeps - conditionals[2])
        due = self.sums[:, (self.turn - 1) % self.slices]
        logs = np.log(due + 1e-300)
        due[:] = 0
        return logs[0] - logs[1]


def gather(stat: np.ndarray, draw_numbers: np.ndarray, p: int) -> np.ndarray:
    """From (chain, draw, slice) to log odds of shape (chain, batch, p). There may be no batch."""
    turns = [np.flatnonzero(draw_numbers % _slices(p) == each) for each in range(_slices(p))]
    batches = min(map(len, turns))
    return np.concatenate([stat[:, turn[:batches]] for turn in turns], axis=-1)[..., :p]
