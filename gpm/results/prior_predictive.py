"""Responses simulated from the prior. The user supplies whatever has a flat one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy.linalg import solve_triangular

from gpm.basics.arrays import Floats, Indicators
from gpm.basics.messages import listed
from gpm.data.design import Design, Rows
from gpm.data.singular import is_singular
from gpm.families.base import Family
from gpm.families.grouped.effects import SPREAD
from gpm.priors.g import BIC, LocalEmpiricalBayes, Sizes
from gpm.priors.quadrature import draw_prior_g
from gpm.priors.ratio import draw_ratios
from gpm.priors.simulation import draw_model
from gpm.problem import Problem
from gpm.results.layout import observed_group, with_forced
from gpm.results.predictive import kept_rows, refuse_oversized

_MOST_SINGULAR = 1000
"""Models in a row, after which the prior is taken to allow next to no others."""


def sample_prior_predictive(
    family: Family,
    design: Design,
    problem: Problem,
    draws: int,
    supplied: Mapping[str, Any],
    rng: np.random.Generator,
) -> xr.DataTree:
    """`supplied` has the intercept, the family's shapes and the forced columns, by name."""
    rows, terms, information = kept_rows(design), design.terms, problem.information
    if isinstance(problem.prior, BIC | LocalEmpiricalBayes):
        raise ValueError(f"{problem.prior!r} sets no prior on the coefficients to simulate from")
    family.require_distribution("a prior predictive")
    if design.grouping and design.grouping.absorbed:
        raise ValueError(
            f"the effects of {design.grouping.name!r} have flat priors, and are too many to be "
            "supplied. Make it a random intercept to simulate from the prior"
        )
    refuse_oversized(draws, len(rows.y))
    forced = np.array(terms.columns)[terms.forced_columns].tolist()
    proper = {SPREAD: _draw_relative_spread(rows, draws, rng)} if design.grouping else {}
    proper |= family.draw_prior_shapes(draws, rng)
    values = _values(supplied, proper, family, forced, draws, rng)
    if design.grouping and SPREAD not in supplied:
        values[SPREAD] *= values["sigma"]
    shapes = {name: values[name] for name in family.shape_names}
    dispersion = np.broadcast_to(family.dispersion(shapes), draws)

    gamma = np.array([_regular_model(problem, rng) for _ in range(draws)])
    ks, g = gamma @ information.widths, np.empty(draws)
    for k in np.unique(ks).tolist():
        sizes = Sizes(family.count_rows(design), k, len(information.columns), information.k0)
        g[ks == k] = draw_prior_g(problem.prior, sizes, int(np.sum(ks == k)), rng)
    slopes = np.zeros((draws, len(information.columns)))
    for draw, model in enumerate(gamma):
        columns = np.flatnonzero(np.repeat(model, information.widths))
        own = problem.information_given({name: each[draw] for name, each in shapes.items()})
        triangle = np.linalg.qr(own.columns[columns].T, mode="r")
        standard = solve_triangular(triangle, rng.standard_normal(len(columns)))
        spread = np.sqrt(g[draw] * dispersion[draw])
        slopes[draw, columns] = spread * standard / own.column_scales[columns]

    # What the user supplies holds for the average row, whichever terms are chosen.
    on_forced = np.column_stack([values[name] for name in ["intercept", *forced]])
    means = information.forced_factor[0, 1:] / information.forced_factor[0, 0]
    on_forced[:, 0] -= on_forced[:, 1:] @ means
    on_forced -= slopes @ information.columns_on_forced.T
    beta = np.zeros((draws, len(terms.columns)))
    beta[:, terms.forced_columns], beta[:, ~terms.forced_columns] = on_forced[:, 1:], slopes
    eta = rows.X @ beta.T + on_forced[:, 0] + (0 if rows.offset is None else rows.offset[:, None])
    if rows.groups is not None:
        eta += rng.normal(0, shapes[SPREAD], (rows.groups.max() + 1, draws))[rows.groups]
    y = family.simulate(eta, shapes, family.sizes(rows)[:, None], rng).T

    each = ("chain", "draw")
    steps = {"chain": [0], "draw": np.arange(draws)}
    scalars = {"intercept": on_forced[:, 0], **shapes, "g": g}
    prior = {
        "gamma": ((*each, "term"), with_forced(gamma, terms.forced, 1)[None]),
        "beta": ((*each, "coefficient"), beta[None]),
    } | {name: (each, drawn[None]) for name, drawn in scalars.items()}
    labels = {"term": list(terms.names), "coefficient": list(terms.columns)}
    observed = observed_group(rows, family)
    simulated = xr.Dataset({"y": ((*each, "row"), y[None])}, steps | {"row": observed["row"]})
    return xr.DataTree.from_dict(
        {
            "prior": xr.Dataset(prior, steps | labels),
            "prior_predictive": simulated,
            "observed_data": observed,
        }
    )


def _draw_relative_spread(rows: Rows, draws: int, rng: np.random.Generator) -> Floats:
    """A random intercept's standard deviation over σ."""
    return np.sqrt(draw_ratios(draws, rng) / (1 if rows.weights is None else rows.weights.mean()))


def _values(
    supplied: Mapping[str, Any],
    proper: Mapping[str, Floats],
    family: Family,
    forced: list[str],
    draws: int,
    rng: np.random.Generator,
) -> dict[str, Floats]:
    """A value for each draw, from a number, an array or a scipy.stats distribution."""
    known = ["intercept", *family.shape_names, *forced]
    if unknown := [name for name in supplied if name not in known]:
        raise ValueError(f"{listed(unknown)} is not among {listed(known)}")
    if lacking := [name for name in known if name not in supplied and name not in proper]:
        raise ValueError(
            f"the prior on {listed(lacking)} is flat, so it cannot be simulated. Give each a "
            "number, an array of draws or a scipy.stats distribution, as in intercept=norm(0, 1)"
        )
    values = dict(proper)
    for name, given in supplied.items():
        drawn = given.rvs(size=draws, random_state=rng) if hasattr(given, "rvs") else given
        drawn, least = np.asarray(drawn, dtype=float), 0 if name in family.shape_names else -np.inf
        if drawn.shape not in ((), (draws,)) or not np.all((least < drawn) & (drawn < np.inf)):
            kind = "positive" if least == 0 else "finite"
            raise ValueError(f"{name} must be a {kind} number, or one for each of {draws:,} draws")
        values[name] = np.full(draws, drawn)
    return values


def _regular_model(problem: Problem, rng: np.random.Generator) -> Indicators:
    information = problem.information
    for _ in range(_MOST_SINGULAR):
        chosen = draw_model(problem.space, rng)
        if not is_singular(information.columns[np.repeat(chosen, information.widths)]):
            return chosen.astype(np.int8)
    raise ValueError("nearly every model that the prior draws has dependent columns")
