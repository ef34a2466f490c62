"""The layout of a result, which every engine shares. `docs/results.md` describes it."""

from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from gpm.basics import validate
from gpm.basics.arrays import Indicators
from gpm.data.design import Design, Rows
from gpm.data.terms import Terms
from gpm.families.base import Family
from gpm.families.gaussian.offsets import OFFSET
from gpm.problem import Draws, Figures

if TYPE_CHECKING:
    from gpm.priors.summary import PriorSummary

FORMAT_VERSION = 2
_VERSION = version("pymc-gpm")
CENTRED = "centred"
"""1 if `beta` is for centred interactions, and 0 for the plain products of format 1.

It is in the posterior because that is all that PyMC hands to the companion model.
"""
OFFSETS = "offsets"
"""The group for a PyMC model's offset, whose value for each row would swamp ArviZ's summaries."""
FLAG = np.float32
"""For zeros and ones in the posterior. Several of ArviZ's plots crash on a constant integer."""
MOST_CELLS = 500_000_000
"""The limit on chains × draws × columns. Each takes twelve bytes."""


def refuse_oversized(chains: int, draws: int, columns: int) -> None:
    if chains * draws * columns > MOST_CELLS:
        raise ValueError(
            f"{chains:,} chains × {draws:,} draws × {columns:,} columns is over the limit of "
            f"{MOST_CELLS:,} stored coefficients. Ask for fewer draws"
        )


def checked_draws(chains: int, draws: int | None, columns: int) -> int:
    """By default 1,000 draws a chain, or as many as keep the coefficients within 400 MB."""
    chains = validate.count("chains", chains)
    if draws is None:
        draws = int(np.clip(50_000_000 // (chains * columns), 100, 1000))
    refuse_oversized(chains, validate.count("draws", draws), columns)
    return draws


def assemble(
    family: Family,
    design: Design,
    prior: "PriorSummary",
    log_null_marginal: float,
    draws: Draws,
    figures: Figures,
    median: Indicators,
    group: str,
    extras: xr.Dataset,
    attrs: dict[str, str | int | float],
) -> xr.DataTree:
    """Label the arrays. `group` is "exact" or "sampled", and gets the figures and the extras."""
    terms, each = design.terms, ("chain", "draw")
    steps = dict(zip(each, map(np.arange, draws.gamma.shape[:2]), strict=True))
    constant = log_null_marginal - np.nan_to_num(prior.log_total)
    scalars = {"intercept": draws.intercept, **draws.shapes, "g": draws.g}
    stamp = {"gpm_format": FORMAT_VERSION, "gpm_version": _VERSION}
    groups = {
        "/": xr.Dataset(attrs={**stamp, **attrs}),
        "posterior": xr.Dataset(
            {
                "gamma": ((*each, "term"), with_forced(draws.gamma, terms.forced, 1).astype(FLAG)),
                "beta": ((*each, "coefficient"), draws.beta),
                **{name: (each, values) for name, values in scalars.items() if values is not None},
            },
            coords=steps | _labels(terms),
        ),
        "sample_stats": xr.Dataset(
            {
                "lp": (each, draws.log_weight + draws.log_bayes_factor + constant),
                "model_size": (each, draws.gamma.sum(axis=-1, dtype=np.int64)),
            },
            coords=steps,
        ),
        "design": _design_group(terms, prior),
        group: _figures_group(terms, figures, median).assign(extras.data_vars),
    }
    if treatment := design.treatment:
        for name, members in ("treatment", treatment.terms), ("confounder", treatment.confounders):
            groups["design"][name] = "term", np.isin(terms.names, members).astype(np.int8)
    if design.centring:
        groups["posterior"][CENTRED] = each, np.ones(draws.gamma.shape[:2], dtype=FLAG)
    if design.rows is not None:
        groups["observed_data"] = observed_group(design.rows, family)
    return xr.DataTree.from_dict(groups)


def observed_group(rows: Rows, family: Family) -> xr.Dataset:
    """ArviZ tells counts from amounts by their type."""
    y = rows.y.astype(np.int64) if family.discrete else rows.y
    observed = xr.Dataset({"y": ("row", y)}, {"row": np.arange(len(y))})
    return observed if rows.event is None else observed.assign(event=("row", rows.event))


def _labels(terms: Terms) -> dict[str, list[str]]:
    return {"term": list(terms.names), "coefficient": list(terms.columns)}


def _design_group(terms: Terms, prior: "PriorSummary") -> xr.Dataset:
    return xr.Dataset(
        {
            "forced": ("term", terms.forced.astype(np.int8)),
            "term_of_column": ("coefficient", terms.term_of_column),
            "prior_inclusion": ("term", with_forced(prior.inclusion, terms.forced, 1)),
            "removable": ("term", with_forced(prior.removable.astype(np.int8), terms.forced, 0)),
            "prior_size_probability": ("size", prior.size_probability),
        },
        coords={**_labels(terms), "size": np.arange(len(prior.size_probability))},
    )


def _figures_group(terms: Terms, figures: Figures, median: Indicators) -> xr.Dataset:
    return xr.Dataset(
        {
            "inclusion": ("term", with_forced(figures.inclusion, terms.forced, 1)),
            "exclusion": ("term", with_forced(figures.exclusion, terms.forced, 0)),
            "mcse": ("term", with_forced(figures.mcse, terms.forced, 0)),
            "size_probability": ("size", figures.size_probability),
            "median_gamma": ("term", with_forced(median, terms.forced, 1)),
            "top_gamma": (("rank", "term"), with_forced(figures.top_gamma, terms.forced, 1)),
            "top_probability": ("rank", figures.top_probability),
        },
        coords={
            "term": list(terms.names),
            "rank": 1 + np.arange(len(figures.top_gamma)),
            "size": np.arange(len(figures.size_probability)),
        },
    )


def with_forced(values: np.ndarray, forced: np.ndarray, fill: float) -> np.ndarray:
    """Widen the last axis from the candidate terms to all terms."""
    if not forced.any():
        return values
    widened = np.full((*values.shape[:-1], len(forced)), fill, dtype=values.dtype)
    widened[..., ~forced] = values
    return widened


def figures_of(idata: xr.DataTree) -> xr.Dataset:
    """The "exact" or the "sampled" group, whichever the result has."""
    found = idata.attrs.get("gpm_format") if isinstance(idata, xr.DataTree) else None
    if found is None:
        raise ValueError(
            "expected a result of fit, enumerate or sample. "
            "Pass the output of a bare pm.sample through model.complete first"
        )
    if found > FORMAT_VERSION:
        raise ValueError(f"this result has format {found}, which needs a newer gpm")
    return idata["exact" if "exact" in idata.children else "sampled"].to_dataset()


def chains_and_draws(idata: xr.DataTree) -> tuple[int, int]:
    sizes = idata["posterior"].sizes
    return sizes["chain"], sizes["draw"]


def coefficient_names(idata: xr.DataTree) -> np.ndarray:
    """Also of a format 1 result that xarray opened, where the dimension has another name."""
    positions = idata["design/term_of_column"]
    return positions[positions.dims[0]].to_numpy()


def offsets_group(offsets: np.ndarray, posterior: xr.DataTree | xr.Dataset) -> xr.Dataset:
    coords = {dim: posterior[dim].to_numpy() for dim in ("chain", "draw")}
    coords["row"] = np.arange(offsets.shape[-1])
    return xr.Dataset({OFFSET: (tuple(coords), offsets)}, coords)


def offset_of(idata: xr.DataTree) -> np.ndarray | None:
    """(chain, draw, row), if a PyMC model took an offset. Format 1 has it in the posterior."""
    group = idata[OFFSETS if OFFSETS in idata.children else "posterior"]
    return group[OFFSET].to_numpy() if OFFSET in group else None
