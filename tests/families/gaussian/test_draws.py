import numpy as np
import pandas as pd
import pytest
from known import PRIORS
from scipy import integrate, stats

import gpm
from gpm import reference
from gpm.families.gaussian.draws import draw_parameters
from gpm.priors.g import Sizes
from gpm.priors.quadrature import draw_g

BOUNDED = gpm.CustomPrior(lambda g: 0.0, lower=0.5, upper=3)
MIXTURES = [*(each for each in PRIORS.values() if isinstance(each, gpm.MixturePrior)), BOUNDED]
POINTS = [gpm.FixedG(2), gpm.LocalEmpiricalBayes(), gpm.BIC()]


def awkward_model(prior):
    """Few rows, correlated columns far from zero in unlike units, a factor, a forced term."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(24, 3)) + rng.normal(size=(24, 1))
    data = pd.DataFrame((x + 3) * [1, 1e3, 1e-2], columns=list("abc"))
    data["f"], data["y"] = list("uvw") * 8, 10 + x @ [0.8, 0.5, 0] + rng.normal(size=24)
    weights = rng.uniform(0.2, 5, size=24)
    return gpm.Model("y ~ a + b + f + c", data, prior=prior, always=["b"], weights=weights)


def assert_mean(values, expected):
    error = values.std(axis=0) / np.sqrt(len(values))
    assert np.all(np.abs(values.mean(axis=0) - expected) <= 4.5 * error)


@pytest.mark.parametrize(
    ("prior", "shared"), [*((each, 0) for each in MIXTURES + POINTS), (MIXTURES[0], 1)], ids=repr
)
def test_moments_given_each_model(prior, shared):
    model, rng = awkward_model(prior), np.random.default_rng(1)
    models = np.array([[0, 0, 0], [1, 0, 1], [0, 1, 0], [1, 1, 1]], dtype=np.int8)
    models[:, 1] |= shared
    which = rng.integers(len(models), size=(2, 40_000))
    draws = draw_parameters(model.problem, models[which], rng)
    for number, gamma in enumerate(models):
        names, own = np.array(model.design.terms.candidates)[gamma == 1], which == number
        given = reference.conditional(model, names)
        errors = np.column_stack([draws.intercept[own], draws.beta[own]]) - given.mean
        assert_mean(errors, 0)
        assert_mean(errors[:, :, None] * errors[:, None, :], given.covariance)
        assert_mean(draws.sigma[own] ** 2, given.noise_variance)
        log_bayes_factor = reference.log_marginal(model, names) - reference.log_marginal(model, [])
        np.testing.assert_allclose(draws.log_bayes_factor[own], log_bayes_factor, atol=1e-8)


@pytest.mark.parametrize("prior", MIXTURES, ids=repr)
@pytest.mark.parametrize(
    ("sizes", "zs"),
    [
        (Sizes(12, 0, 5), [1]),
        (Sizes(12, 9, 20, k0=2), [1e-9, 0.3, 0.35, 1]),
        (Sizes(5000, 900, 1000), [0.01, 0.5, 0.55, 0.82]),
    ],
)
def test_draws_of_g_follow_its_posterior(prior, sizes, zs):
    g = draw_g(prior, np.tile(np.array(zs, float), 5000), sizes, np.random.default_rng(2))
    lower, upper = prior.support(sizes)
    grid = lower + 1 / (np.geomspace(1e17, 1e-35, 60_001) + 1 / (upper - lower))
    for z, drawn in zip(zs, g.reshape(-1, len(zs)).T, strict=True):
        logs = (sizes.freedom - sizes.k) * np.log1p(grid) - sizes.freedom * np.log1p(grid * z)
        logs = logs / 2 + prior.log_density(grid, sizes)
        mass = integrate.cumulative_trapezoid(np.exp(logs - logs.max()), grid, initial=0)
        assert stats.kstest(np.interp(drawn, grid, mass / mass[-1]), "uniform").pvalue > 1e-4
