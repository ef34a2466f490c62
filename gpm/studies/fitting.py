"""What the Bayesian studies share: the paper's priors and errors, and calls of the engines."""

import math

import numpy as np
import xarray as xr

from gpm.basics.arrays import Flags, Floats, Indicators
from gpm.model import Model
from gpm.priors.g import GeneralizedG, HyperGN, Robust, ScaledInvChi2, ZellnerSiow
from gpm.reference import log_marginal
from gpm.results.layout import figures_of
from gpm.sampling.chain import draw_models

PRIORS = {
    "zellner-siow": ZellnerSiow(),
    "hyper-g/n": HyperGN(),
    "generalized-g": GeneralizedG(),
    "robust": Robust(),
    "nu=1": ScaledInvChi2(nu=1),
    "nu=p": ScaledInvChi2(nu="p"),
}


def noise(errors: str, n: int, rng: np.random.Generator) -> Floats:
    """Errors of variance one: "normal", "laplace" or "t3"."""
    if errors == "laplace":
        return rng.laplace(size=n) / np.sqrt(2)
    if errors == "t3":
        return rng.standard_t(3, size=n) / np.sqrt(3)
    return rng.standard_normal(n)


def visited_models(model: Model, rng: np.random.Generator, draws: int) -> Indicators:
    """One chain of gpm's sampler, with four sweeps between draws and a fifth as many to tune."""
    return draw_models(model.problem, draws=draws, tune=draws // 5, sweeps=4, rng=rng)


def visits(model: Model, target: Flags, rng: np.random.Generator) -> float:
    """The share of a chain's draws that are the target model: an estimate of its probability."""
    return float(np.all(visited_models(model, rng, draws=250) == target, axis=1).mean())


def enumerated(model: Model) -> xr.Dataset:
    """The exact figures, on one core and without pruning."""
    return figures_of(model.enumerate(draws=1, chains=1, top=1, cores=1, progressbar=False))


def exact_probability(model: Model, target: Flags) -> float:
    """The posterior probability of one model."""
    log_prior = model.problem.space.log_weight(target) - model.prior_summary.log_total
    names = np.array(model.design.terms.candidates)[target]
    return math.exp(log_prior + log_marginal(model, names) - enumerated(model).log_evidence.item())
