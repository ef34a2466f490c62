"""The objections that hold for any family, and those that a result carries from its own."""

import json
from dataclasses import asdict

import numpy as np
import xarray as xr

from gpm.basics.messages import listed
from gpm.basics.objections import Objection
from gpm.results.layout import chains_and_draws
from gpm.results.sets import shared_signals

_STORED = "objections"
_STORED_OF_ESTIMATES = "objections_to_estimates"
_MOST_AT_LIMIT = 0.05
_MOST_NAMED_SETS = 3
_MOST_RHAT = 1.02
_LEAST_ESS = 100
_WATCHED_ENTRIES = 30
_DRAWN_GIVEN_THE_MODEL = {
    "gamma",
    "beta",
    "intercept",
    "sigma",
    "group_sigma",
    "alpha",
    "nu",
    "g",
    "centred",
    "offset",
}


def as_attributes(of_rows: list[Objection] | None, of_estimates: list[Objection]) -> dict[str, str]:
    """Objections for a result's root. The family's are None if it could not look at the rows."""
    return {
        name: json.dumps([asdict(objection) for objection in objections])
        for name, objections in {
            _STORED: of_rows,
            _STORED_OF_ESTIMATES: of_estimates or None,
        }.items()
        if objections is not None
    }


def rows_were_checked(idata: xr.DataTree) -> bool:
    return _STORED in idata.attrs


def objections_to(idata: xr.DataTree, figures: xr.Dataset) -> list[Objection]:
    stored = [
        Objection(**fields)
        for name in (_STORED_OF_ESTIMATES, _STORED)
        for fields in json.loads(idata.attrs.get(name, "[]"))
    ]
    return [
        *_size_limit(idata, figures),
        *_dropped_rows(idata),
        *stored,
        *_shared_signals(figures),
        *_divergences(idata),
        *_other_variables(idata),
    ]


def _size_limit(idata: xr.DataTree, figures: xr.Dataset) -> list[Objection]:
    sizes = figures.variables["size_probability"].values
    limit = len(sizes) - 1
    if sizes[-1] <= _MOST_AT_LIMIT or limit == np.count_nonzero(idata["design/forced"].values == 0):
        return []
    text = (
        f"{sizes[-1]:.0%} of the posterior lies at the size limit of {limit}, so that limit shapes "
        "the answer. Unless you mean it to, raise max_size or extend the size prior. If the rows "
        "set the limit, use a prior on models that favours smaller ones."
    )
    return [Objection("size limit", text)]


def _dropped_rows(idata: xr.DataTree) -> list[Objection]:
    kept, dropped = idata.attrs["rows"], idata.attrs["dropped_rows"]
    if dropped <= kept:
        return []
    text = (
        f"Only {kept:,} of {kept + dropped:,} rows were fitted, as the others have missing values. "
        "Leave out the columns with the most gaps (--exclude), or fill them in. Without "
        "drop_missing, the error names those columns."
    )
    return [Objection("dropped rows", text)]


def _shared_signals(figures: xr.Dataset) -> list[Objection]:
    if not (signals := shared_signals(figures)):
        return []
    sentences = [
        f"{listed(names)} share a signal: at least one is in with probability {probability:.2f}, "
        "though none reaches 0.5."
        for names, probability in signals[:_MOST_NAMED_SETS]
    ]
    if len(signals) > _MOST_NAMED_SETS:
        sentences.append(f"There are {len(signals):,} such sets in all.")
    advice = (
        "The data cannot tell them apart, and the median model keeps the first as a stand-in. "
        "Report the set (gpm.credible_sets), or merge its columns."
    )
    return [Objection("shared signal", " ".join([*sentences, advice]))]


def _divergences(idata: xr.DataTree) -> list[Objection]:
    stats = idata["sample_stats"]
    if "diverging" not in stats:
        return []
    diverging = stats["diverging"].values.reshape(*chains_and_draws(idata), -1).any(axis=-1)
    if not diverging.any():
        return []
    text = (
        f"NUTS diverged in {diverging.sum():,} of {diverging.size:,} draws, so it may have missed "
        "part of the posterior. Raise target_accept, or write group effects in non-centred form."
    )
    return [Objection("divergences", text)]


def _other_variables(idata: xr.DataTree) -> list[Objection]:
    """The chains of what a user's own PyMC model adds to the posterior."""
    chains, draws = chains_and_draws(idata)
    if idata.attrs["engine"] != "sampling" or chains < 2 or draws < _LEAST_ESS:
        return []
    faults = {}
    for name, variable in idata["posterior"].data_vars.items():
        is_drawn = variable.dims[:2] == ("chain", "draw") and variable.dtype.kind in "biuf"
        if is_drawn and name not in _DRAWN_GIVEN_THE_MODEL:
            r_hat, ess = _worst_figures(variable.values.reshape(chains, draws, -1).astype(float))
            if r_hat > _MOST_RHAT or ess < _LEAST_ESS:
                faults[name] = r_hat, ess
    if not faults:
        return []
    r_hats, sizes = zip(*faults.values(), strict=True)
    text = (
        f"The chains have not mixed in {listed(faults)}: R-hat is up to {max(r_hats):.2f}, and the "
        f"effective sample size as low as {min(sizes):.0f}. Tune and draw for longer, or write "
        "group effects in non-centred form."
    )
    return [Objection("other samplers", text)]


def _worst_figures(values: np.ndarray) -> tuple[float, float]:
    """The largest R-hat and least bulk ESS, over the entries whose chains differ most."""
    from arviz_stats.base import array_stats

    values = values[..., np.isfinite(values).all(axis=(0, 1))]
    values = values[..., np.ptp(values, axis=(0, 1)) > 0]
    if not values.size:
        return 1.0, np.inf
    apart = values.mean(axis=1).std(axis=0) / values.std(axis=(0, 1))
    watched = np.moveaxis(values[..., np.argsort(-apart)[:_WATCHED_ENTRIES]], 2, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hats, sizes = array_stats.rhat(watched), array_stats.ess(watched, method="bulk")
    return float(np.fmax.reduce(r_hats, initial=1)), float(np.fmin.reduce(sizes, initial=np.inf))
