"""`pm.sample` on the plain selection model."""

import traceback
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from gpm.backend.step import ModelSpaceStep


def sample_indicators(
    model: pm.Model, *, draws: int, chains: int, sweeps: int | None, **options: Any
) -> xr.DataTree:
    """After Ctrl-C this returns the draws so far, and marks them as interrupted."""
    known = options.pop("known_models", ())
    step = ModelSpaceStep([model["gamma"]], sweeps=sweeps, known_models=known, model=model)
    watch = _Watch(step, chains, options.pop("callback", None))
    options.setdefault("quiet", not options["progressbar"])
    # Diagnostics of bare indicators are slow and mislead; gpm.diagnose replaces them.
    options.setdefault("compute_convergence_checks", False)
    if "backend" not in options:
        # The only graphs are the start and the identity, which no compiler would speed up.
        options["compile_kwargs"] = {"mode": "FAST_COMPILE"} | (options.get("compile_kwargs") or {})
    try:
        with np.errstate(invalid="ignore"):  # The R-hat of a certain term is 0/0.
            raw = pm.sample(draws, chains=chains, step=step, model=model, callback=watch, **options)
    except ValueError as error:
        # PyMC swallows Ctrl-C, and then fails if that left it nothing but tuning.
        if watch.started and not watch.kept.any() and not _comes_from_a_draw(error):
            raise KeyboardInterrupt from None
        raise
    if interrupted := watch.kept.min() < draws:
        raw = _what_was_drawn(raw, watch.kept)
    raw.attrs.update(interrupted=int(interrupted), sweeps=step.sweeps)
    return raw


def _comes_from_a_draw(error: Exception) -> bool:
    ours = ModelSpaceStep.step.__code__, _Watch.__call__.__code__
    return any(frame.f_code in ours for frame, _ in traceback.walk_tb(error.__traceback__))


def _what_was_drawn(raw: xr.DataTree, kept: np.ndarray) -> xr.DataTree:
    """The most draws that chains of one length hold. A ZarrTrace has blanks past each one's end."""
    if "posterior" not in raw.children or not kept.any():
        raise KeyboardInterrupt
    kept = kept[raw["posterior"]["chain"].values].clip(max=raw["posterior"].sizes["draw"])
    length = max(kept, key=lambda length: length * np.sum(kept >= length))
    if not length:
        raise KeyboardInterrupt
    for group in ("posterior", "sample_stats"):
        raw[group] = raw[group].to_dataset().isel(chain=kept >= length, draw=slice(length))
    return raw


class _Watch:
    """Counts each chain's draws, and passes Ctrl-C on to the chains that have yet to start.

    On one core PyMC answers Ctrl-C by starting the next chain.
    """

    def __init__(self, step: ModelSpaceStep, chains: int, callback: Any) -> None:
        self.step, self.callback = step, callback
        self.started, self.kept = False, np.zeros(chains, np.int64)

    def __call__(self, trace: Any, draw: Any) -> None:
        if self.step.was_cut_short:
            raise KeyboardInterrupt
        self.started = True
        self.kept[draw.chain] += not draw.tuning
        if self.callback is not None:
            self.callback(trace=trace, draw=draw)
