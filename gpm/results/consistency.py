"""Finding wiped values in a result whose file had no seal, from what the result says twice."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from gpm.results.layout import figures_of

_TOLERANCE = 1e-4
_LABELLED = "term", "coefficient", "size", "rank"
_NEVER_ZERO = "intercept", "sigma", "lp"


def require_consistent(idata: xr.DataTree) -> None:
    for name, is_whole in _comparisons(idata):
        if not is_whole:
            raise ValueError(f"{name!r} holds values that no result can have")


def _comparisons(idata: xr.DataTree) -> Iterator[tuple[str, object]]:
    """A variable that the user has dropped, to save space, is not compared."""
    figures, design = figures_of(idata), idata["design"]
    yield "inclusion", _is_one(figures["inclusion"].values + figures["exclusion"].values)
    yield "size_probability", _is_one(figures["size_probability"].values.sum())
    yield "prior_size_probability", _is_one(design["prior_size_probability"].values.sum())
    top, probability = figures["top_gamma"].values, figures["top_probability"].values
    yield "top_gamma", len(set(map(bytes, top))) == len(top) or not _has_all_terms(design)
    yield "top_probability", not np.any((probability[:-1] == 0) & (probability[1:] > _TOLERANCE))
    drawn: dict[str, np.ndarray] = {}
    for node in idata.subtree:
        for dim in set(_LABELLED).intersection(node.indexes):
            yield dim, node.indexes[dim].is_unique
        if "draw" in node.indexes:
            draws = node.indexes["draw"]
            yield "draw", not np.any((draws[:-1] == 0) & (draws[1:] == 0))
        if node.name in ("posterior", "sample_stats"):
            drawn |= {name: variable.values for name, variable in node.data_vars.items()}
    for name in drawn.keys() & _NEVER_ZERO:
        yield name, drawn[name].all()
    if {"gamma", "beta", "g", "model_size"} <= drawn.keys() and _has_all_terms(design):
        gamma, forced = drawn["gamma"], design["forced"].values != 0
        if drawn["model_size"].shape == gamma.shape[:-1]:
            yield "gamma", np.array_equal(gamma.sum(axis=-1) - forced.sum(), drawn["model_size"])
        # Empirical Bayes can set g to zero, and with it the slopes of all chosen terms.
        inside = (gamma != 0) & (forced | (drawn["g"][..., None] != 0))
        yield (
            "beta",
            np.array_equal(drawn["beta"] != 0, inside[..., design["term_of_column"].values]),
        )


def _has_all_terms(design: xr.DataTree) -> bool:
    """False once the user has selected some terms or coefficients."""
    return set(design["term_of_column"].values.tolist()) == set(range(design.sizes["term"]))


def _is_one(values: np.ndarray) -> bool:
    """NaN, which stands for a figure that cannot be computed, passes."""
    return not np.any(np.abs(values - 1) > _TOLERANCE)
