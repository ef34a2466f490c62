"""Survival curves for new rows. One result always gives the same curves."""

from typing import Any

import numpy as np
import pandas as pd

from gpm.basics import validate
from gpm.basics.arrays import Floats
from gpm.data.design import Design, NewRows
from gpm.families.cox.kaplan_meier import evenly_among
from gpm.families.cox.risk_sets import RiskSets, arranged
from gpm.results.prediction import describe
from gpm.results.regressions import Regressions

MOST_POINTS = 2_000_000
"""The limit on rows × times."""
_DEFAULT_TIMES = 100
_BASELINE_CELLS = 100_000_000
"""Draws × fitted rows that take seconds. Past it the draws are thinned, down to `_FEWEST_DRAWS`."""
_FEWEST_DRAWS = 400
_BLOCK_CELLS = 2**19


def survival_curves(
    design: Design, regressions: Regressions, new: NewRows, new_data: Any, times: Any, prob: float
) -> pd.DataFrame:
    """See `Model.survival`."""
    tail = (1 - validate.number("prob", prob, above=0, below=1)) / 2
    assert design.rows is not None
    sets, last = RiskSets.of(arranged(design.rows)), design.rows.y.max()
    times = checked_times(times, len(new.X), design)
    draws = max(_BASELINE_CELLS // len(sets.rows.y), _FEWEST_DRAWS)
    regressions = regressions.taken(evenly_among(np.arange(len(regressions.intercept)), draws))
    followed = np.flatnonzero(times <= last)
    baseline = _log_baseline(sets, regressions, times[followed])

    table = np.full((len(new.X), len(times), 4), np.nan)
    known = np.flatnonzero(np.isfinite(new.X).all(axis=1))
    step = max(_BLOCK_CELLS // max(baseline.size, 1), 1)
    for start in range(0, len(known) if len(followed) else 0, step):
        rows = known[start : start + step]
        eta = regressions.predictors(new.X[rows], new.offset[rows])
        with np.errstate(over="ignore"):
            chances = np.exp(-np.exp(eta[:, None] + baseline))
        described = describe(chances.reshape(-1, eta.shape[1]), tail)
        table[np.ix_(rows, followed)] = described.reshape(len(rows), -1, 4).clip(0, 1)
    labels = new_data.index if isinstance(new_data, pd.DataFrame) else pd.RangeIndex(len(new.X))
    index = pd.MultiIndex.from_product([labels.to_flat_index(), times], names=["row", "time"])
    return pd.DataFrame(table.reshape(-1, 4), index, ["mean", "sd", "lower", "upper"])


def checked_times(given: Any, rows: int, design: Design) -> Floats:
    """By default 0, the times of the events or an even choice of them, and the follow-up's end."""
    if given is None:
        assert design.rows is not None
        events = np.unique(design.rows.y[design.rows.event == 1])
        times = np.unique([0, *evenly_among(events, _DEFAULT_TIMES), design.rows.y.max()])
    else:
        times = np.atleast_1d(given)
        is_numeric = times.dtype.kind in "iuf" and times.ndim == 1 and len(times) > 0
        if not (is_numeric and np.all((times >= 0) & (times < np.inf))):
            raise ValueError(f"times must be one or more numbers of at least 0; got {given!r}")
    if rows * len(times) > MOST_POINTS:
        raise ValueError(
            f"{rows:,} rows × {len(times):,} times is over the limit of {MOST_POINTS:,} points on "
            "survival curves. Ask for fewer times, or for some of the rows at a time"
        )
    return pd.unique(times.astype(float))


def _log_baseline(sets: RiskSets, regressions: Regressions, times: Floats) -> Floats:
    """Draws of the log cumulative hazard at η = 0, as (time, draw)."""
    rng, count = np.random.default_rng(0), len(regressions.intercept)
    passed = np.searchsorted(sets.times[::-1], times, "right")
    logs = np.empty((len(times), count))
    step = max(8 * _BLOCK_CELLS // max(len(sets.rows.y), len(sets.tie)), 1)
    for start in range(0, count, step):
        draws = np.arange(start, min(start + step, count))
        eta = regressions.taken(draws).predictors(sets.rows.X, sets.rows.offset)
        logs[:, draws] = sets.draw_log_hazards(np.ascontiguousarray(eta.T), rng).T[passed - 1]
    logs[passed == 0] = -np.inf
    return logs
