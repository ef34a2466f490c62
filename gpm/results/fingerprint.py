"""Telling whether a result came from a given model."""

import re

import numpy as np
import xarray as xr

from gpm.basics.arrays import Floats
from gpm.data.design import Design, Rows
from gpm.data.statistics import unit_rows
from gpm.families.base import Family
from gpm.families.gaussian.direct import log_bayes_factor
from gpm.priors import g as on_g_priors
from gpm.priors.g import GPrior, Sizes
from gpm.results.layout import coefficient_names, figures_of

_STATED_T = "student_t"
_ROUNDING = 1e-7
_T_SQUARED = (0.5, 10.0, 1e3, 1e6)
"""Strengths of evidence that between them weigh small, middling and large g."""
_NUMBER = re.compile(r"(?<==)(?:np\.\w+\()?(-?\d[\d.]*(?:e[-+]?\d+)?)\)?")
"""A numeric argument in a printed prior, such as 10, 1e-05 or np.float64(10.0)."""


def attributes(family: Family, design: Design, prior: GPrior) -> dict[str, float | str]:
    """What a result keeps in order to be recognised."""
    return {
        "fingerprint": fingerprint(design),
        **({_STATED_T: repr(family)} if family.name == "t" else {}),
        "prior_fingerprint": _prior_fingerprint(prior, family.largest_model(design)),
    }


def fingerprint(design: Design) -> float:
    """A number that changes with the data, its units and its weights, but not with rounding.

    It is a fixed, irregular sum of each column's scale, offset and correlation with the response.
    Interactions count as plain products, as they did in format 1.
    """
    statistics = (design.centring or design).statistics
    forced_scales = np.abs(np.diag(statistics.forced_factor))
    scales = np.r_[forced_scales, statistics.column_scales, statistics.response_scale]
    offsets = np.r_[
        statistics.forced_factor[0] / statistics.forced_factor[0, 0],
        statistics.columns_on_forced[0],
        statistics.response_on_forced[0],
    ]
    correlations = statistics.columns @ statistics.response
    treatment = design.treatment
    treated = np.isin(design.terms.names, treatment.terms) if treatment else np.zeros(0)
    return _blend(
        np.r_[np.log(scales), np.arcsinh(offsets / scales), correlations, _beside(design), treated]
    )


def _beside(design: Design) -> list[float]:
    """Features of the trials, events and groups, which the statistics do not hold."""
    if (rows := design.rows) is None:
        return []
    present = [values for values in (rows.trials, rows.event, rows.groups) if values is not None]
    sums = [np.arcsinh(np.sum(values * by)) for values in present for by in (1, np.abs(rows.y))]
    if rows.event is None:
        return sums
    return [*sums, *(unit_rows((rows.X - rows.X.mean(axis=0)).T)[0] @ rows.event)]


def _prior_fingerprint(prior: GPrior, largest: Sizes) -> float:
    """A number that depends on what a prior on g does, and not on how it was written.

    It is a fixed, irregular sum of the log Bayes factors of a few imagined fits.
    """
    zs = largest.freedom / (largest.freedom + np.array(_T_SQUARED)[:, None])
    sizes = [largest._replace(k=k) for k in (1, 2) if k <= largest.k]
    logs = [log_bayes_factor(prior, z, each) for each in sizes for z in zs]
    return _blend(np.ravel(logs))


def require_same_model(family: Family, design: Design, prior: GPrior, idata: xr.DataTree) -> None:
    """Refuse a result from another family, design or prior on g.

    The prior on models may differ: all that it decided is in the result's draws and figures.
    """
    require_same_family(family, idata)
    require_same_design(design, idata)
    if "prior_fingerprint" in idata.attrs:
        own = _prior_fingerprint(prior, family.largest_model(design))
        same = abs(idata.attrs["prior_fingerprint"] - own) < _ROUNDING
    else:  # Format 1 has only the printed prior.
        same = _plain_numbers(idata.attrs["prior"]) == _plain_numbers(repr(prior))
    if not same:
        raise ValueError(f"this result is from another model: {_other_prior(idata, prior)}")


def require_same_family(family: Family, idata: xr.DataTree) -> None:
    figures_of(idata)
    if (name := idata.attrs.get("family", "gaussian")) != family.name:
        raise ValueError(f"this result is from another model: build it with family={name!r}")
    if (stated := idata.attrs.get(_STATED_T, repr(family))) != repr(family):
        raise ValueError(f"this result is from another model: build it with family=gpm.{stated}")


def require_same_design(design: Design, idata: xr.DataTree) -> None:
    """Refuse a result that was fitted with other columns or to other data."""
    figures_of(idata)
    if tuple(coefficient_names(idata).tolist()) != design.terms.columns:
        raise ValueError("this result is from another model: its columns differ")
    if abs(idata.attrs["fingerprint"] - fingerprint(design)) > _ROUNDING:
        raise ValueError(
            "this result is from another model: its data, weights or forced terms differ"
        )


def require_same_order(rows: Rows, idata: xr.DataTree) -> None:
    """For work that pairs a result's rows with the model's. The fingerprint ignores their order."""
    if not np.allclose(idata["observed_data/y"], rows.y, rtol=1e-12, atol=0):
        raise ValueError("this result is from another model: its rows are in another order")


def _other_prior(idata: xr.DataTree, prior: GPrior) -> str:
    """How the priors differ, with the arguments that rebuild the result's where they can."""
    on_g, on_models = idata.attrs["prior"], idata.attrs["model_prior"]
    if on_g == repr(prior):
        return f"its prior on g also prints as {on_g}, but has another density"
    difference = f"its prior on g is {on_g}, and not {prior!r}"
    if not hasattr(on_g_priors, on_g.partition("(")[0]):
        return difference
    line = f"prior=gpm.{on_g}"
    if on_models != "own" and "by term" not in on_models:
        line += f", model_prior=gpm.{on_models}"
    return f"{difference}. Build the model with {line}"


def _plain_numbers(printed: str) -> str:
    return _NUMBER.sub(lambda found: repr(float(found[1])), printed).removesuffix(")")


def _blend(features: Floats) -> float:
    return float(features @ np.cos(np.arange(len(features)) ** 2))
