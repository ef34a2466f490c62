"""The draws of parameters under Laplace's method follow the true posterior."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from responses import FAMILIES, SEPARATED, real_model, respond
from results import run
from scipy import stats

import gpm

REPLICATIONS, ROWS, G, DRAWS = 160, 150, 8.0, 19
INTERCEPT, TRIALS = 0.4, 3
INFORMATION = {
    "bernoulli": 0.24,
    "binomial": 0.24 * TRIALS,
    "poisson": np.exp(INTERCEPT),
    "negativebinomial": 1 / (np.exp(-INTERCEPT) + 1 / 3),
    "gamma": 3.0,
    "t": 4 / 6,
}
"""Of one row at the null model, with the shapes of `respond`."""


@pytest.mark.parametrize("family", FAMILIES)
def test_simulation_based_calibration(family):
    """Truths from the prior have uniform ranks among the draws (Talts et al. 2018).

    What has a flat prior is fixed, and G is taken at its true value.
    """
    rng, ranks, surprises = np.random.default_rng(0), [], []
    X = rng.standard_normal((ROWS, 3)) @ [[1, 0.6, 0], [0, 0.8, 0], [0, 0, 1]]
    X -= X.mean(axis=0)
    stated, trials = gpm.StudentT(3) if family == "t" else family, np.full(ROWS, TRIALS)
    options = {"family": stated, "prior": gpm.FixedG(G), "model_prior": gpm.Uniform()}
    options["trials"] = trials if family == "binomial" else None
    models = (np.arange(8)[:, None] >> np.arange(3) & 1).astype(np.int8)
    for _ in range(REPLICATIONS):
        gamma, beta = rng.random(3) < 0.5, np.zeros(3)
        root = np.linalg.cholesky(INFORMATION[family] * X[:, gamma].T @ X[:, gamma])
        beta[gamma] = np.linalg.solve(root.T, np.sqrt(G) * rng.standard_normal(gamma.sum()))
        y = respond(family, INTERCEPT + X @ beta, trials, rng)
        problem = gpm.Model.from_arrays(X, y, **options).problem
        masses = np.exp(problem.log_bayes_factors(models))
        inclusion = masses @ models / masses.sum()
        drawn = models[rng.choice(8, (1, DRAWS), p=masses / masses.sum())]
        slopes = problem.draw_parameters(drawn, rng).beta[0]
        ties = (slopes == beta).sum(axis=0) + 1
        ranks.append(((slopes < beta).sum(axis=0) + ties * rng.random(3)) / (DRAWS + 1))
        surprises.append([gamma - inclusion, inclusion * (1 - inclusion)])
    assert min(stats.kstest(each, "uniform").pvalue for each in np.transpose(ranks)) > 1e-3
    errors, variances = np.sum(surprises, axis=0)
    assert np.abs(errors / np.sqrt(variances)).max() < 3.5


def test_draws_under_complete_separation_agree_with_nuts():
    model = real_model("urinary", gpm.FixedG("n"), model_prior=gpm.SizePrior([0, 0, 0, 1]))
    rows = model.design.rows
    X, share = rows.X - rows.X.mean(axis=0), rows.y.mean()
    root = np.linalg.cholesky(np.linalg.inv(share * (1 - share) * X.T @ X) * len(X))
    with pm.Model():
        beta = pm.Deterministic("beta", root @ pm.Normal("z", shape=3))
        pm.Bernoulli("y", logit_p=pm.Flat("level") + X @ beta, observed=rows.y)
        nuts = pm.sample(1500, tune=400, chains=2, cores=1, random_seed=1, quiet=True)
    ours = run(model, "enumerate")["posterior/beta"].values.reshape(-1, 3)
    theirs = nuts["posterior/beta"].values.reshape(-1, 3)
    ess = az.ess(nuts, var_names="beta", method="tail")["beta"].values
    for level in (0.05, 0.5, 0.95):
        error = np.sqrt(level * (1 - level) * (1 / ess + 1 / len(ours)))
        below = np.mean(theirs < np.quantile(ours, level, axis=0), axis=0)
        assert np.abs((below - level) / error).max() < 4
    assert np.abs(stats.skew(ours)).max() > 0.3


def test_a_dispersion_and_its_slope_match_a_grid():
    """With twelve rows the posterior is far from normal, and the prior moves with the shape."""
    rng, g = np.random.default_rng(3), 4.0
    x = rng.standard_normal(12)
    x -= x.mean()
    y = respond("gamma", x, None, rng)
    options = {"family": "gamma", "prior": gpm.FixedG(g), "model_prior": gpm.SizePrior([0, 1])}
    posterior = run(gpm.Model.from_arrays(x, y, **options), "enumerate")["posterior"]
    level, slope, alpha = np.meshgrid(
        np.linspace(-2, 2, 50), np.linspace(-1, 2.5, 50), np.geomspace(0.1, 20, 50), indexing="ij"
    )
    means = np.exp(level[..., None] + slope[..., None] * x)
    logs = stats.gamma.logpdf(y, alpha[..., None], scale=means / alpha[..., None]).sum(axis=-1)
    weights = np.exp(logs + stats.norm.logpdf(slope, 0, np.sqrt(g / alpha / (x @ x))))
    for grid, name in (level, "intercept"), (slope, "beta"), (alpha, "alpha"):
        mean, drawn = np.average(grid, weights=weights), posterior[name].values.ravel()
        for power in (1, 2):
            expected, found = (
                np.average((grid - mean) ** power, weights=weights),
                (drawn - mean) ** power,
            )
            assert abs(found.mean() - expected) < 4.5 * found.std() / np.sqrt(len(found))


def test_draws_of_g_follow_the_normal_model_where_the_likelihood_is_normal():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 4))
    y = X.sum(axis=1) / 4 + rng.standard_normal(300)
    drawn = [
        run(gpm.Model.from_arrays(X, y, family=family, prior=gpm.HyperG()), "enumerate")
        for family in ("gaussian", gpm.StudentT(1e6))
    ]
    for name in ("g", "sigma", "intercept"):
        samples = (each["posterior"][name].values.ravel() for each in drawn)
        assert stats.ks_2samp(*samples).pvalue > 1e-3


@pytest.mark.parametrize("prior", ["robust", "fixed-g-n", gpm.BIC()], ids=str)
@pytest.mark.parametrize("name", SEPARATED)
def test_separation_leaves_every_figure_sensible_and_is_named(name, prior):
    model = real_model(name, prior)
    idata, rows = run(model, "enumerate", draws=500), model.design.rows
    table = gpm.coefficients(idata).iloc[1:]
    assert np.all((table[["mean", "sd"]].abs().T * rows.X.std(axis=0)) < 15)
    predicted = model.predict(idata, dict(zip(table.index, rows.X.T, strict=True)))
    assert np.all((predicted >= 0) & (predicted <= 1))
    assert np.mean((predicted["mean"] > 0.5) == rows.y) > 0.8
    (found,) = [each for each in gpm.diagnose(idata).objections if each.kind == "separation"]
    assert ("'NV' can" if name == "endometrial" else "'x1', 'x2', 'x3' can") in found.text
