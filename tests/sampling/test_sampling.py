"""`Model.sample` against independent answers, in Monte Carlo standard errors."""

import logging

import arviz as az
import numpy as np
import pandas as pd
import pytest
from known import CRIME_COEFFICIENTS, CRIME_INCLUSION, crime_model
from problems import mixed_frame, mixed_model, rival_groups, two_modes, z_scores
from scipy.special import softmax

import gpm

QUICK = {"draws": 400, "sweeps": 24, "cores": 1, "progressbar": False}


@pytest.mark.parametrize("setting", CRIME_INCLUSION, ids="/".join)
def test_crime_inclusion_is_within_its_errors(setting):
    idata = crime_model(*setting).sample(random_seed=1, **QUICK)
    assert z_scores(idata, CRIME_INCLUSION[setting]).abs().max() < 4.5


@pytest.mark.parametrize("prior", CRIME_COEFFICIENTS.prior.unique())
def test_crime_coefficients_match_in_mean_and_sd(prior):
    idata = crime_model(prior, "uniform").sample(random_seed=2, **QUICK | {"draws": 2500})
    expected = CRIME_COEFFICIENTS.query("prior == @prior").set_index("term")
    found = gpm.coefficients(idata).loc[expected.index]
    for figure in ("mean", "sd"):
        error = az.mcse(idata, var_names="beta", method=figure)["beta"].to_series()
        assert ((found[figure] - expected[figure]) / error).abs().max() < 4.5


def test_reported_errors_match_the_spread_over_seeds():
    setting = ("scaled-inv-chi2-p", "uniform", "")
    model, options = crime_model(*setting), QUICK | {"draws": 200, "sweeps": 8}
    runs = [gpm.inclusion(model.sample(random_seed=seed, **options)) for seed in range(30)]
    z = pd.concat([(run.probability - CRIME_INCLUSION[setting]) / run.mcse for run in runs], axis=1)
    assert 0.8 < np.sqrt((z**2).mean(axis=None)) < 1.25


@pytest.mark.parametrize(
    "options",
    [
        {"weights": "w", "always": ["c"]},
        {"heredity": "weak", "max_size": 3, "model_prior": gpm.BetaBinomial(2, 1)},
        {"heredity": "none", "prior": gpm.LocalEmpiricalBayes()},
        {"prior": gpm.BIC(), "model_prior": gpm.SizePrior([0, 0, 1, 0, 0, 2])},
        {"prior": gpm.ScaledInvChi2(approximate=True), "model_prior": gpm.Nested()},
        {"model_prior": gpm.Nested([1, 0, 0, 1, 0, 1])},
        {"prior": gpm.CustomPrior(lambda g: -np.log(g), 1, 1e3), "max_size": 1},
        {"formula": "y ~ d"},
    ],
    ids=lambda options: ",".join(options),
)
def test_sampler_enumerator_and_reference_agree(options):
    model = mixed_model(**options)
    exact = gpm.reference.posterior(model).inclusion
    assert z_scores(model.sample(random_seed=3, **QUICK), exact).abs().max() < 4.5
    enumerated = gpm.inclusion(model.enumerate(progressbar=False)).probability
    np.testing.assert_allclose(enumerated, exact, atol=1e-8)


def test_wide_data_matches_enumeration():
    rng = np.random.default_rng(4)
    X = rng.standard_normal((50, 1500)) + rng.standard_normal((50, 1))
    y = X[:, 7] + 0.6 * X[:, 1400] + rng.standard_normal(50)
    model = gpm.Model.from_arrays(X, y, prior=gpm.FixedG("n"), max_size=2)
    exact = gpm.inclusion(model.enumerate(progressbar=False)).probability
    z = z_scores(model.sample(random_seed=4, cores=1, progressbar=False), exact)
    assert z[exact > 1e-3].abs().max() < 4.5
    assert np.sqrt((z**2).mean()) < 1.5


@pytest.mark.parametrize("seed", range(3))
def test_two_modes_get_their_shares(seed):
    found = gpm.inclusion(gpm.Model("y ~ .", two_modes()).sample(random_seed=seed, **QUICK))
    np.testing.assert_allclose(found.probability[:4], [0.7, 0.7, 0.3, 0.3], atol=0.02)


@pytest.mark.parametrize("noise", [100, 101, 102])
def test_two_modes_get_their_shares_among_noise(noise):
    """Noise moves the exact shares by a few hundredths. The size limit lets them be enumerated."""
    priors = {"prior": gpm.ScaledInvChi2("p"), "model_prior": gpm.Uniform()}
    model = gpm.Model("y ~ .", two_modes(noise), max_size=5, **priors)
    exact = gpm.inclusion(model.enumerate(progressbar=False)).probability[:4]
    np.testing.assert_allclose(exact, [0.7, 0.7, 0.3, 0.3], atol=0.05)
    assert z_scores(model.sample(random_seed=noise, **QUICK), exact).abs().max() < 4.5


@pytest.mark.parametrize(
    ("group", "rivals", "n", "noise"),
    [(2, 3, 200, 40), (3, 2, 300, 100), (4, 3, 400, 30), (2, 2, 100, 2000)],
)
def test_rival_groups_get_their_shares(group, rivals, n, noise):
    X, y = rival_groups(group, rivals, n, noise, seed=group)
    model = gpm.Model.from_arrays(X, y, prior=gpm.FixedG(1e14))
    names = np.reshape(model.design.terms.names[: group * rivals], (rivals, group))
    shares = softmax([gpm.reference.log_marginal(model, list(each)) for each in names])
    exact = pd.Series(np.repeat(shares, group), names.ravel())
    assert shares.min() > 0.05
    assert z_scores(model.sample(random_seed=0, **QUICK), exact).abs().max() < 4.5


def test_an_interaction_without_main_effects_is_found():
    rng = np.random.default_rng(5)
    data = pd.DataFrame(rng.standard_normal((3000, 4)), columns=list("abcd"))
    data["y"] = 0.15 * data.a * data.b + rng.standard_normal(3000)
    model = gpm.Model("y ~ (a + b + c + d)^2", data)
    exact = gpm.reference.posterior(model).inclusion
    assert exact["a:b"] > 0.05
    assert z_scores(model.sample(random_seed=0, **QUICK), exact).abs().max() < 4.5


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_a_seed_gives_the_same_draws_on_any_number_of_cores(start_method):
    model = gpm.Model("y ~ .", two_modes(150))
    options = {"draws": 100, "chains": 2, "sweeps": 16, "random_seed": 7, "progressbar": False}
    one, two = (
        model.sample(cores=1, **options),
        model.sample(cores=2, mp_ctx=start_method, **options),
    )
    assert one.posterior.equals(two.posterior)
    assert one.sampled.equals(two.sampled)


def test_a_default_run_warns_of_nothing(caplog):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((72, 41))
    idata = gpm.Model.from_arrays(X, X[:, :4].sum(axis=1) + rng.normal(size=72)).fit(random_seed=1)
    assert "sampled" in idata.children
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []


@pytest.mark.parametrize("factor", [False, True])
def test_a_dependence_with_large_coefficients_gets_no_probability(factor):
    data = mixed_frame()
    data["sum"] = 3 * data.a - 0.003 * (data.f == "v" if factor else data.c)
    with pytest.warns(UserWarning, match="probability zero"):
        model = gpm.Model("y ~ a + c + d + f + sum", data, prior=gpm.HyperG())
    exact = gpm.reference.posterior(model).inclusion
    assert z_scores(model.sample(random_seed=0, **QUICK), exact).abs().max() < 4.5


def test_raw_powers_past_the_samplers_precision_are_refused_by_name():
    x = np.linspace(1, 2, 90)
    y = np.sin(12 * x) + 0.01 * np.random.default_rng(0).standard_normal(90)
    with pytest.warns(UserWarning, match="probability zero"):
        model = gpm.Model.from_arrays(np.vander(x, 8, increasing=True)[:, 1:], y)
    with pytest.raises(ValueError, match="'x1'.*too close to dependent"):
        model.sample(random_seed=0, **QUICK)


def test_top_model_probabilities_match_enumeration():
    model = crime_model("robust", "uniform")
    exact = gpm.top_models(model.enumerate(progressbar=False), 5)
    found = gpm.top_models(model.sample(random_seed=0, **QUICK | {"draws": 1000}), 5)
    assert found.terms.tolist() == exact.terms.tolist()
    # About half of 2,000 draws revisit a model, which is a relative standard error of 2.2%.
    np.testing.assert_allclose(found.probability, exact.probability, rtol=4.5 * 0.022)


def test_models_that_never_recur_have_no_probability(tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((200, 60)), rng.standard_normal(200)
    model = gpm.Model.from_arrays(X, y, prior=gpm.FixedG(1), model_prior=gpm.Uniform())
    idata = model.sample(random_seed=0, **QUICK)
    assert gpm.top_models(idata).probability.isna().all()
    gpm.write_report(idata, tmp_path / "report.html")
    assert ">nan<" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_nearly_perfect_fit_is_refused_by_name():
    rng = np.random.default_rng(6)
    X = rng.standard_normal((40, 200))
    model = gpm.Model.from_arrays(X, X[:, 0] + 3 * X[:, 1], names=[f"v{j}" for j in range(200)])
    with pytest.raises(ValueError, match="'v0', 'v1'.*perfectly"):
        model.sample(random_seed=0, **QUICK)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"draws": 0}, "draws"), ({"sweeps": 0.5}, "sweeps"), ({"draws": 10**8}, "over the limit")],
)
def test_impossible_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        mixed_model().sample(**options)


@pytest.mark.parametrize("gaps", [False, True])
def test_nested_modes_far_apart_get_their_shares(gaps):
    """The effect of the 60th term is set to pay for the idle ones before it."""
    frame = np.random.default_rng(0).standard_normal((400, 152))
    frame = np.linalg.qr(frame - frame.mean(axis=0))[0]
    X, noise = frame[:, :150], frame[:, 150]
    weights = [1.0] * 59 + [0.0] * gaps + [1.0] * 20
    y = 0.5 * X[:, 0] + 0.79 * X[:, 59] + noise
    model = gpm.Model.from_arrays(X, y, prior=gpm.FixedG(20), model_prior=gpm.Nested(weights))
    exact = gpm.inclusion(model.enumerate(progressbar=False)).probability
    assert 0.05 < exact.iloc[30] < 0.95
    assert z_scores(model.sample(random_seed=0, **QUICK), exact)[exact > 1e-3].abs().max() < 4.5


def test_a_prior_that_allows_only_singular_models_is_refused():
    with pytest.warns(UserWarning, match="probability zero"):
        model = mixed_model("y ~ a + twin + c", model_prior=gpm.SizePrior([0, 0, 0, 1]))
    with pytest.raises(ValueError, match="models of 2 terms, which the prior on models rules out"):
        model.sample(random_seed=0, **QUICK)


def test_nearly_saturated_models_are_sampled_without_bias():
    """A swap's weights span many more digits here than a float holds."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((6, 14)), rng.standard_normal(6)
    model = gpm.Model.from_arrays(X, y, prior=gpm.HyperGN(), model_prior=gpm.Uniform())
    idata = model.sample(random_seed=0, **QUICK | {"draws": 1000, "sweeps": 512})
    assert z_scores(idata, gpm.reference.posterior(model).inclusion).abs().max() < 4.5
