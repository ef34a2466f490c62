"""Pruning to a tolerance.

Each pass scores the nodes whose bound lies between a floor and the floor before it, and sums the
bounds of all that it skips. The floor falls until that sum is a small enough share of the total.
"""

import math
from collections.abc import Callable

import numpy as np

from gpm.basics.messages import progress
from gpm.enumeration.passes import Dispatcher, Pass
from gpm.enumeration.shards import Limits
from gpm.enumeration.tally import Tally

_GROWTH = 5
"""The aim for a pass's work, as a multiple of that of the pass before."""
_EVIDENCE = 2e9
"""The nominal nanoseconds of work after which the passes so far are taken to show a trend."""
_NOTICEABLE = 3e7
"""Those after which a pass may last long enough to get a progress bar."""


def prune(
    dispatcher: Dispatcher,
    tolerance: float,
    progressbar: bool,
    foresee: Callable[[float, float], None],
) -> Pass:
    """`foresee` gets the bound so far and the seconds that the trend says are needed in all."""
    job, aim = dispatcher.job, math.log(tolerance) - math.log1p(-tolerance)
    done = Pass(Tally.empty(len(job.order), job.max_size), log_skipped=np.inf)
    floor, ceiling, step, spent = float(np.finfo(float).max), np.inf, 2.0, 0.0
    while True:
        with progress(_label(done), 1.0, progressbar and spent > _NOTICEABLE) as advance:
            before, done = done, dispatcher.run(done.tally, Limits(floor, ceiling), advance)
        excess, spent = _log_odds_skipped(done) - aim, spent + done.work
        if done.log_skipped == -np.inf or excess <= 0:
            return done
        gain = _log_odds_skipped(before) - _log_odds_skipped(done)
        growth = math.log(max(done.work / max(before.work, 1), 1.1))
        needed = excess / gain if 0 < gain < np.inf else np.inf
        if spent > _EVIDENCE:
            foresee(_bound(done), spent / 1e9 * math.exp(min(needed * growth, 700)))
        # The last step goes a little further than the trend asks, to spare one more pass.
        steady, last = step * min(math.log(_GROWTH) / growth, 2), 1.1 * step * needed + 0.05
        step = max(min(steady, last), 0.1)
        floor, ceiling = min(floor - step, done.highest_skipped), floor


def _log_odds_skipped(done: Pass) -> float:
    return done.log_skipped - done.tally.log_total


def _bound(done: Pass) -> float:
    return float(np.exp(-np.logaddexp(0, -_log_odds_skipped(done))))


def _label(done: Pass) -> str:
    return f"Enumerating, error at most {_bound(done):.2g} so far"
