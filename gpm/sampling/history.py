"""The draws and sums of chains that go on for as long as it takes, in bounded memory."""

import math
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats, Indicators
from gpm.sampling.kernels.records import ESTIMATED_FROM
from gpm.sampling.output import Output
from gpm.sampling.tuning import Stretch

_BATCHES = 32
"""The fewest in a chain. With four chains they give a standard error to about a tenth of itself."""


class _Batch(NamedTuple):
    """Arrays whose first axis is the chain."""

    models: Indicators
    draws: np.ndarray
    sums: Floats


class History:
    """Batches of equally many sweeps.

    Once it holds twice the draws wanted, neighbouring batches merge and keep every second draw.
    No sweep is lost to the sums.
    """

    def __init__(self, draws: int, length: float) -> None:
        """For at least `draws` draws within about `length` sweeps of each chain."""
        self.draws, self.batch_draws = draws, math.ceil(draws / _BATCHES)
        self.sweeps = max(round(length / (_BATCHES * self.batch_draws)), 1)
        self._batches: list[_Batch] = []

    @property
    def batch_length(self) -> int:
        return self.batch_draws * self.sweeps

    @property
    def length(self) -> int:
        """The sweeps of each chain."""
        return len(self._batches) * self.batch_length

    @property
    def is_full(self) -> bool:
        return len(self._batches) >= _BATCHES

    def plan(self, length: float) -> list[int]:
        """The spacing of the draws in each batch that would fill it and bring it near `length`."""
        count, sweeps, plan = len(self._batches), self.sweeps, []
        while count < _BATCHES or (count + 1) * self.batch_draws * sweeps <= length:
            plan.append(sweeps)
            count, sweeps = _with_one_more(count, sweeps)
        return plan

    def add(self, stretches: list[Stretch]) -> None:
        """Take `batch_draws` draws of each chain, made `sweeps` sweeps apart."""
        sums = [[each.ledger.terms[name] for name in ESTIMATED_FROM] for each in stretches]
        models = np.stack([each.models for each in stretches])
        batch = _Batch(models, np.stack([each.draws for each in stretches]), np.array(sums))
        count, sweeps = _with_one_more(len(self._batches), self.sweeps)
        batches = [*self._batches, batch]
        if count < len(batches):
            batches = list(map(_merged, batches[::2], batches[1::2]))
        self._batches, self.sweeps = batches, sweeps

    def output(self, best_score: float) -> Output:
        """With the draws wanted, or all if they are fewer, spread over the whole length."""
        draws = np.hstack([batch.draws for batch in self._batches])
        count = min(self.draws, draws.shape[1])
        kept = np.arange(1, count + 1) * draws.shape[1] // count - 1
        draws, (batches, places) = draws[:, kept], np.divmod(kept, self.batch_draws)
        models = [
            self._batches[b].models[:, place] for b, place in zip(batches, places, strict=True)
        ]
        return Output(
            gamma=np.stack(models, axis=1),
            sums=np.stack([batch.sums for batch in self._batches], axis=1),
            log_bayes_factor=draws["log_bayes_factor"],
            inflation=draws["inflation"],
            shortfall=best_score - draws["score"],
        )


def _with_one_more(count: int, sweeps: int) -> tuple[int, int]:
    """The number of batches and the spacing of their draws, after any merger."""
    return (_BATCHES, 2 * sweeps) if count + 1 == 2 * _BATCHES else (count + 1, sweeps)


def _merged(first: _Batch, second: _Batch) -> _Batch:
    return _Batch(
        models=np.hstack([first.models, second.models])[:, 1::2].copy(),
        draws=np.hstack([first.draws, second.draws])[:, 1::2],
        sums=first.sums + second.sums,
    )
