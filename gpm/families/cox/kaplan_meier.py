"""A posterior predictive check: Kaplan-Meier curves of the data and of replicates of it.

The curve of all rows would fit by construction, so the rows are grouped by their fitted risk.
Time is counted in *ticks*, which are the distinct times of the events. A row's *reach* is the
number of ticks at which it is at risk.
"""

from dataclasses import replace

import numpy as np
import xarray as xr

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.data.design import Rows
from gpm.families.cox.risk_sets import RiskSets, arranged, events_of
from gpm.problem import Draws

KAPLAN_MEIER = "kaplan_meier"
"""The group of a result that holds the check."""
PROB = 0.9
_REPLICATES = 200
_MOST_INDIVIDUALS = 20_000
_MOST_TIMES = 200
_GROUP_NAMES = {1: ["all"], 2: ["low", "high"], 3: ["low", "middle", "high"]}


def predictive_check(rows: Rows, draws: Draws) -> xr.Dataset:
    rng = np.random.default_rng(0)
    sets = RiskSets.of(arranged(_individuals(rows, rng)))
    rows, ticks = sets.rows, sets.times[::-1]
    beta = draws.beta.reshape(-1, draws.beta.shape[-1])
    offset = 0 if rows.offset is None else rows.offset
    # Improbable terms are left out of the grouping: among many, their sum would trace the noise.
    group = _risk_groups(rows.X @ (beta.mean(axis=0) * ((beta != 0).mean(axis=0) > 0.5)) + offset)
    eta = beta[np.linspace(0, len(beta) - 1, _REPLICATES).astype(int)] @ rows.X.T + offset

    reach, event = np.searchsorted(ticks, rows.y, "right"), events_of(rows) == 1
    shown = evenly_among(np.arange(len(ticks)), _MOST_TIMES)
    censoring, replicates = _censoring_hazard(reach, event), []
    for own, log_hazards in zip(eta, sets.draw_log_hazards(eta, rng), strict=True):
        failure = 1 + np.searchsorted(log_hazards, np.log(rng.exponential(size=len(own))) - own)
        # A censored row keeps its follow-up. That of an event is known only to be no shorter.
        drawn = np.searchsorted(censoring, censoring[reach - 1] + rng.exponential(size=len(own)))
        followed = np.where(event, drawn, reach).clip(max=len(ticks))
        outcome = np.minimum(failure, followed), failure <= followed
        replicates.append(_estimate(*outcome, group, len(ticks))[0][:, shown])

    observed, at_risk = (each[:, shown] for each in _estimate(reach, event, group, len(ticks)))
    lower, median, upper = np.quantile(replicates, [(1 - PROB) / 2, 0.5, (1 + PROB) / 2], axis=0)
    curves = {"observed": observed, "predicted": median, "lower": lower, "upper": upper}
    return xr.Dataset(
        {name: (("risk", "time"), each) for name, each in (curves | {"at_risk": at_risk}).items()},
        {"risk": _GROUP_NAMES[len(observed)], "time": ticks[shown]},
    )


def evenly_among(values: np.ndarray, most: int) -> np.ndarray:
    """All of the values, or so many at even ranks, with the first and the last."""
    return values[np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)]


def _individuals(rows: Rows, rng: np.random.Generator) -> Rows:
    """Each row as often as its weight says. Of too many, a sample with an event in it."""
    ends = np.cumsum(rows.weights_or_ones())
    total = max(round(ends[-1]), 1)
    picked = np.sort(rng.choice(total, min(total, _MOST_INDIVIDUALS), replace=False))
    at = np.searchsorted(ends, picked + 0.5).clip(max=len(ends) - 1)
    if not events_of(rows)[at].any():
        at[0] = events_of(rows).argmax()
    return replace(rows.taken(at), weights=None)


def _risk_groups(score: Floats) -> Ints:
    """Thirds of the rows, as nearly as equal scores allow."""
    _, kind, counts = np.unique(score, return_inverse=True, return_counts=True)
    if len(counts) <= len(_GROUP_NAMES):
        return kind
    thirds = (3 * (np.cumsum(counts) - counts / 2) / len(score)).astype(int)
    return np.unique(thirds, return_inverse=True)[1][kind]


def _at_risk(counts: Ints) -> Ints:
    """From the numbers of rows by their reach."""
    return counts[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _censoring_hazard(reach: Ints, event: Flags) -> Floats:
    """Cumulative, by reach. It is Kaplan-Meier's estimate with the roles reversed."""
    counts = np.bincount(reach)
    censored = np.bincount(reach[~event], minlength=len(counts))
    survivors = _at_risk(counts) - counts + censored
    with np.errstate(divide="ignore"):
        return -np.log1p(-censored / survivors.clip(min=1)).cumsum()


def _estimate(reach: Ints, event: Flags, group: Ints, ticks: int) -> tuple[Floats, Ints]:
    """Kaplan-Meier's curve and the number at risk, as (group, tick)."""
    shape, cell = (group.max() + 1, ticks + 1), group * (ticks + 1) + reach
    counts, events = (
        np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)[:, 1:]
        for cells in (cell, cell[event])
    )
    at_risk = _at_risk(counts)
    return np.cumprod(1 - events / at_risk.clip(min=1), axis=1), at_risk
