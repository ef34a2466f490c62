"""The indicators and the Potential as parts of a PyMC model."""

import dataclasses
import itertools
import logging

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from known import CRIME_INCLUSION, LOG_BAYES_FACTORS, PRIORS, crime_model
from problems import mixed_frame, mixed_model, z_scores
from scipy import stats
from scipy.special import logsumexp, softmax

import gpm
from gpm.backend.marginal import MarginalOp

RUN = {
    "chains": 4,
    "cores": 1,
    "random_seed": 1,
    "quiet": True,
    "compute_convergence_checks": False,
}


@pytest.mark.parametrize("name", LOG_BAYES_FACTORS.prior.unique())
def test_the_potential_matches_forty_digit_quadrature(name):
    """Orthonormal columns and a chosen response give each (n, k, p, z) without making n rows."""
    base = gpm.Model.from_arrays(np.eye(5)[:, :2], np.arange(5.0)).problem
    for (n, k, p), rows in LOG_BAYES_FACTORS.query("prior == @name").groupby(["n", "k", "p"]):
        statistics = dataclasses.replace(
            base.statistics, n=n, columns=np.eye(p, k + 1), starts=np.arange(p + 1)
        )
        op = MarginalOp(dataclasses.replace(base, statistics=statistics, prior=PRIORS[name]), False)
        gamma, response = pt.bvector(), pt.dvector()
        # The Python and the Numba linker call the same code; the first is quick to set up.
        mode = "NUMBA" if (n, k) == (47, 8) else "FAST_COMPILE"
        potential = pm.compile([gamma, response], op(gamma, response)[0], mode=mode)
        for z, expected in zip(rows.one_minus_r2, rows.log_bf, strict=True):
            y = np.append(np.full(k, np.sqrt((1 - z) / k)), np.sqrt(z))
            found = potential((np.arange(p) < k).astype("int8"), y) - potential(
                np.zeros(p, "int8"), y
            )
            assert found == pytest.approx(expected, rel=1e-8, abs=1e-8)


def test_the_model_density_is_the_true_joint():
    model = mixed_model(weights="w", always=["d"], heredity="weak", max_size=5)
    built, exact = model.to_pymc(), gpm.reference.posterior(model)
    logp = built.compile_logp()
    models = np.array(list(itertools.product([0, 1], repeat=7)), dtype="int8")
    values = np.array([logp({"gamma": gamma}) for gamma in models])
    assert logsumexp(values) == pytest.approx(exact.log_evidence, abs=1e-8)
    np.testing.assert_allclose(softmax(values) @ models, exact.inclusion.drop("d"), atol=1e-9)


def test_a_singular_model_has_no_density():
    with pytest.warns(UserWarning, match="probability zero"):
        logp = mixed_model("y ~ a + twin + c").to_pymc().compile_logp()
    assert logp({"gamma": np.array([1, 1, 0], "int8")}) == -np.inf
    assert np.isfinite(logp({"gamma": np.array([0, 1, 1], "int8")}))


@pytest.mark.parametrize("prior", [gpm.BetaBinomial(2, 3), gpm.Bernoulli(np.linspace(0.2, 0.8, 8))])
def test_prior_draws_have_the_reported_prior(prior):
    model = mixed_model(model_prior=prior, max_size=5)
    draws = pm.draw(model.to_pymc()["gamma"], 2000, random_seed=0, mode="FAST_COMPILE")
    expected = model.prior_summary.inclusion
    assert np.abs(draws.mean(axis=0) - expected).max() < 4.5 * 0.5 / np.sqrt(2000)


def test_a_bare_pm_sample_picks_the_step_and_warns_of_nothing(caplog):
    setting = ("scaled-inv-chi2-p", "uniform", "")
    model = crime_model(*setting)
    with model.to_pymc():
        raw = pm.sample(random_seed=1)
    assert z_scores(model.complete(raw), CRIME_INCLUSION[setting]).abs().max() < 4.5
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []
    with pytest.raises(ValueError, match="other data or another prior"):
        model.with_priors(gpm.HyperG()).complete(raw)


def test_a_beta_hyperprior_gives_the_beta_binomial():
    model = crime_model("robust", "uniform")
    with pm.Model():
        gamma = gpm.Indicators("gamma", model, probability=pm.Beta("q", 1, 1))
        gpm.LogMarginal("log_marginal", model, gamma)
        idata = model.complete(pm.sample(model_space={"sweeps": 4}, **RUN))
    assert z_scores(idata, CRIME_INCLUSION["robust", "beta-binomial", ""]).abs().max() < 4.5
    assert gpm.inclusion(idata).prior.isna().all()
    assert idata.posterior["q"].shape == (4, 1000)


def test_random_effects_match_a_direct_computation():
    """Under fixed g and effects of known sd τ, y given the model and σ is multivariate normal."""
    rng, n, g, tau = np.random.default_rng(2), 40, 40.0, 0.8
    group, X = np.arange(n) % 5, rng.standard_normal((n, 3))
    X[:, 1] += 0.5 * group
    y = 0.5 * X[:, 0] + tau * rng.standard_normal(5)[group] + rng.standard_normal(n)
    model = gpm.Model.from_arrays(X, y, prior=gpm.FixedG(g), model_prior=gpm.Uniform())
    with pm.Model():
        effect = pm.Normal("effect", 0, tau, shape=5)
        gpm.LogMarginal("log_marginal", model, gpm.Indicators("gamma", model), offset=effect[group])
        idata = model.complete(pm.sample(model_space={"sweeps": 4}, **RUN), random_seed=0)

    contrasts = np.linalg.svd(np.ones((1, n)))[2][1:]
    Z, response = contrasts @ np.eye(5)[group], contrasts @ y
    logs, models, slopes, effects = [], [], [], []
    for gamma in itertools.product([0, 1], repeat=3):
        chosen = contrasts @ X * gamma
        hat = np.linalg.pinv(chosen)
        for sigma in np.geomspace(0.4, 3, 60):
            covariance = sigma**2 * (np.eye(n - 1) + g * chosen @ hat) + tau**2 * Z @ Z.T
            scaled = np.linalg.solve(covariance, response)
            logs.append(stats.multivariate_normal(cov=covariance).logpdf(response))
            models.append(gamma)
            slopes.append(g * sigma**2 * hat @ scaled)
            effects.append(tau**2 * Z.T @ scaled)
    weights = softmax(logs)
    assert z_scores(idata, pd.Series(weights @ models, model.design.terms.names)).abs().max() < 4.5
    for name, means in (("beta", slopes), ("effect", effects)):
        error = idata.posterior[name].mean(("chain", "draw")) - weights @ means
        assert np.abs(error / az.mcse(idata, var_names=name)[name]).max() < 4.5


def test_the_gradient_in_the_offset_matches_differences():
    model = mixed_model(weights="w", always=["d"])
    with pm.Model() as built:
        offset = pm.Flat("u", shape=60)
        gpm.LogMarginal("log_marginal", model, gpm.Indicators("gamma", model), offset=offset)
    logp, slope = built.compile_logp(mode="FAST_COMPILE"), built.compile_dlogp(mode="FAST_COMPILE")
    u, direction = np.random.default_rng(0).standard_normal((2, 60)) / 3
    gamma = np.array([1, 0, 1, 1, 0, 1, 0], "int8")
    ends = [logp({"gamma": gamma, "u": u + step * direction}) for step in (-1e-4, 1e-4)]
    assert slope({"gamma": gamma, "u": u}) @ direction == pytest.approx(
        np.diff(ends)[0] / 2e-4, 1e-4
    )


@pytest.mark.parametrize(
    "other",
    [
        lambda gamma: pm.Potential("other", -gamma.sum()),
        lambda gamma: pm.Normal("other", gamma[0], observed=1.0),
        lambda gamma: pm.Normal("other", pm.Deterministic("size", gamma.sum())),
        lambda gamma: gpm.LogMarginal("other", mixed_model(), gamma),
    ],
)
def test_another_term_on_the_indicators_is_refused(other):
    with mixed_model().to_pymc() as built:
        other(built["gamma"])
        with pytest.raises(ValueError, match="'other' depends on the indicators"):
            gpm.ModelSpaceStep([built["gamma"]])


SHORT = RUN | {"draws": 50, "tune": 10, "chains": 2, "compile_kwargs": {"mode": "FAST_COMPILE"}}


def test_each_vector_of_indicators_keeps_its_own_prior_offset_and_terms():
    first = mixed_model("y ~ a + c", model_prior=gpm.Uniform())
    second = mixed_model("y ~ c + d + b", prior=gpm.FixedG(1e4))
    shift = 5 * mixed_frame().d.to_numpy()
    with pm.Model("top"):
        gpm.LogMarginal("plain", first, gpm.Indicators("first", first))
        gamma = gpm.Indicators("second", second, probability=pm.Data("q", 0.3))
        with pm.Model("inner"):
            gpm.LogMarginal("shifted", second, gamma, offset=pm.Data("offset", shift))
        raw = pm.sample(**SHORT)
    plain, shifted = (
        first.complete(raw, var_name="top::first"),
        second.complete(raw, var_name="top::second", random_seed=0),
    )
    np.testing.assert_allclose(gpm.inclusion(plain).prior, first.prior_summary.inclusion)
    assert "offsets" not in plain.children
    assert gpm.inclusion(shifted).prior.isna().all()
    assert gpm.coefficients(shifted).loc["d", "mean"] == pytest.approx(-5, abs=0.5)
    np.testing.assert_array_equal(shifted["offsets/offset"][0, 0], shift)
    np.testing.assert_array_equal(shifted.posterior["top::first"], raw.posterior["top::first"])


def test_another_variable_is_never_taken_for_the_offset():
    model = mixed_model()
    with model.to_pymc() as built:
        pm.Deterministic("offset", pt.ones(60) * built["gamma"].sum())
        raw = pm.sample(**SHORT)
    with pytest.raises(ValueError, match="its own 'offset'"):
        model.complete(raw)


def test_sliced_and_renumbered_draws_of_wide_data_keep_their_terms():
    X = np.random.default_rng(0).standard_normal((40, 1101))
    model = gpm.Model.from_arrays(X[:, 1:], X[:, 1] + 0.3 * X[:, 0], max_size=3)
    with model.to_pymc():
        raw = pm.sample(**SHORT)
    late = raw.isel(draw=slice(10, None))
    for group in ("posterior", "sample_stats"):
        late[group] = late[group].to_dataset().assign_coords(draw=np.arange(40))
    assert gpm.inclusion(model.complete(late)).probability.iloc[0] == pytest.approx(1)
    late["sample_stats"] = raw["sample_stats"]
    for wrong, cause in ((late, "alike"), (raw.isel(chain=0), "list"), (raw.posterior, "whole")):
        with pytest.raises(ValueError, match=cause):
            model.complete(wrong)


def test_a_wide_factor_lowers_the_default_sweeps():
    data = pd.DataFrame(np.random.default_rng(0).standard_normal((900, 2)), columns=["y", "a"])
    built = gpm.Model("y ~ .", data.assign(f=[f"l{i % 150}" for i in range(900)])).to_pymc()
    assert gpm.ModelSpaceStep([built["gamma"]], model=built).sweeps == 1


def test_draws_of_another_prior_on_models_are_refused():
    with mixed_model().to_pymc():
        raw = pm.sample(**SHORT)
    for other in ({"model_prior": gpm.Bernoulli(0.2)}, {"heredity": "weak"}, {"max_size": 7}):
        with pytest.raises(ValueError, match="another prior on models"):
            mixed_model(**other).complete(raw)
