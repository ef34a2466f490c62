"""`pm.sample` on the plain selection model."""

from typing import Any

import pymc as pm
import xarray as xr

from gpm.backend.step import ModelSpaceStep


def sample_indicators(
    model: pm.Model, *, draws: int, chains: int, sweeps: int | None, **options: Any
) -> xr.DataTree:
    """After Ctrl-C this returns the draws so far, and marks them as interrupted."""
    known = options.pop("known_models", ())
    step = ModelSpaceStep([model["gamma"]], sweeps=sweeps, known_models=known, model=model)
    watch = _Watch(draws + options["tune"], options.pop("callback", None))
    options.setdefault("quiet", not options["progressbar"])
    try:
        raw = pm.sample(
            draws,
            chains=chains,
            step=step,
            model=model,
            callback=watch,
            # Diagnostics of bare indicators are slow and mislead; gpm.diagnose replaces them.
            compute_convergence_checks=False,
            # The only graphs are the start and the identity, which no compiler would speed up.
            compile_kwargs={"mode": "FAST_COMPILE"},
            **options,
        )
    except ValueError as error:
        if "Not enough samples" in str(error):
            raise KeyboardInterrupt from None
        raise
    raw.attrs["interrupted"] = int(raw.posterior["gamma"].shape[:2] != (chains, draws))
    raw.attrs["sweeps"] = step.sweeps
    return raw


class _Watch:
    """On one core PyMC answers Ctrl-C by starting the next chain. This stops the later ones too."""

    def __init__(self, length: int, callback: Any) -> None:
        self.length, self.callback = length, callback
        self.cut_short, self.trace = False, None

    def __call__(self, trace: Any, draw: Any) -> None:
        last, self.trace = self.trace, trace
        if last is not None and last is not trace and self._was_closed_early(last):
            self.cut_short = True
        if self.cut_short:
            raise KeyboardInterrupt
        if self.callback is not None:
            self.callback(trace=trace, draw=draw)

    def _was_closed_early(self, trace: Any) -> bool:
        return len(trace.get_values("gamma")) < self.length
