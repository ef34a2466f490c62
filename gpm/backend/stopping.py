"""Sampling until the Monte Carlo error is small enough."""

import math
from collections.abc import Callable

import xarray as xr

from gpm.basics.messages import log
from gpm.results.verdict import can_judge, diagnose


def sample_to_target(sample: Callable[..., xr.DataTree], target: float, budget: int) -> xr.DataTree:
    """Repeat `sample` with more sweeps in a draw, which keeps the result's size.

    A run learns of the best models of the last, so a mode that trapped one chain gets its jump.
    All runs together do at most `budget` times the work of the first. The result's attribute
    "stopped" says why it ended.
    """
    effort = spent = 1
    idata = sample()
    sweeps = idata.attrs["sweeps"]
    while not idata.attrs["interrupted"]:
        diagnosis = diagnose(idata)
        error = diagnosis.largest_mcse
        # More sweeps are no cure for too few chains or draws.
        settled = diagnosis.mixed or not can_judge(*idata["posterior"]["sigma"].shape)
        if error <= target and settled:
            return _stopped(idata, f"the Monte Carlo errors are under the target of {target:g}")
        wanted = math.ceil(effort * min(max(3, 1.5 * (error / target) ** 2), 8))
        left = budget - spent
        if left <= effort:
            return _stopped(idata, f"the budget of {budget} was spent before the target was met")
        effort = left if left < 3 * wanted else wanted
        spent += effort
        log.info(
            "The largest Monte Carlo error is %.2g. Sampling with %d× the work.", error, effort
        )
        best = idata["sampled/top_gamma"].values[:, idata["design/forced"].values == 0]
        try:
            longer = sample(sweeps=effort * sweeps, known_models=best)
        except KeyboardInterrupt:
            break
        if longer.attrs["interrupted"] and _work(longer) < _work(idata):
            break
        idata = longer
    return _stopped(idata, "it was interrupted")


def _work(idata: xr.DataTree) -> int:
    return idata["posterior"]["sigma"].size * idata.attrs["sweeps"]


def _stopped(idata: xr.DataTree, reason: str) -> xr.DataTree:
    idata.attrs["stopped"] = reason
    return idata
