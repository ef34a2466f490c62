import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from known import CRIME_COEFFICIENTS, CRIME_INCLUSION, LOG_BAYES_FACTORS, PRIORS, crime_model
from scipy import stats
from scipy.special import hyp2f1

import gpm
from gpm import reference


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal([0, 5, -2], size=(20, 3)), columns=list("abc"))
    return frame.assign(y=frame.a + rng.normal(size=20), w=rng.uniform(0.2, 4, size=20))


@pytest.mark.parametrize("name", LOG_BAYES_FACTORS.prior.unique())
def test_bayes_factors_match_forty_digit_quadrature(name):
    for row in LOG_BAYES_FACTORS.query("prior == @name").itertuples():
        value = reference.log_bayes_factor(
            PRIORS[name], row.one_minus_r2, n=row.n, k=row.k, p=row.p
        )
        assert value == pytest.approx(row.log_bf, rel=1e-8, abs=1e-8), row


def test_hyper_g_with_forced_columns_matches_its_hypergeometric_form():
    expected = np.log(2 / (5 + 2) * hyp2f1((30 - 4) / 2, 1, (5 + 4) / 2, 1 - 0.4))
    value = reference.log_bayes_factor(gpm.HyperG(a=4), 0.4, n=30, k=5, p=9, k0=4)
    assert value == pytest.approx(expected, abs=1e-10)


def test_the_approximation_is_off_by_the_known_amounts():
    def error(z, **sizes):
        exact, rough = (
            reference.log_bayes_factor(gpm.ScaledInvChi2(approximate=flag), z, p=20, **sizes)
            for flag in (False, True)
        )
        return abs(rough - exact)

    assert error(0.5, n=1000, k=5) == pytest.approx(0.003, abs=5e-4)
    assert error(0.16, n=47, k=8) == pytest.approx(0.47, abs=0.01)


@pytest.mark.parametrize(
    ("name", "value"), [("one_minus_r2", 0), ("one_minus_r2", 1.1), ("k", 9), ("k", -1), ("n", 2.5)]
)
def test_impossible_arguments_are_named(name, value):
    arguments = {"one_minus_r2": 0.5, "n": 10, "k": 2, "p": 20, name: value}
    with pytest.raises(ValueError, match=f"^{name} must"):
        reference.log_bayes_factor(gpm.Robust(), **arguments)


@pytest.mark.parametrize(
    "setting", [("fixed-g-n", "uniform", ""), ("fixed-g-n", "beta-binomial", "Ed")], ids=str
)
def test_crime_posterior_matches_other_packages(setting):
    found = reference.posterior(crime_model(*setting))
    expected = CRIME_INCLUSION[setting]
    np.testing.assert_allclose(found.inclusion[expected.index], expected, rtol=0, atol=1e-8)
    if setting[1] == "uniform":
        rows = CRIME_COEFFICIENTS.query("prior == 'fixed-g-n' and model_prior == 'uniform'")
        np.testing.assert_allclose(found.mean[rows.term], rows["mean"], rtol=1e-6)
        np.testing.assert_allclose(found.sd[rows.term], rows.sd, rtol=1e-6)


def test_log_marginal_is_the_limit_of_proper_priors(data):
    """A diffuse normal prior on the forced coefficients, less its constant, and a grid over σ."""
    model = gpm.Model("y ~ a + b + c", data, prior=gpm.FixedG(7), always=["b"], weights="w")
    root = np.sqrt(data.w.to_numpy())[:, None]
    forced = np.column_stack([np.ones(20), data.b])
    chosen = data[["a", "c"]].to_numpy()
    chosen = chosen - forced @ np.linalg.lstsq(root * forced, root * chosen)[0]
    wide = 1e6
    shape = np.diag(1 / data.w) + wide * forced @ forced.T
    shape += 7 * chosen @ np.linalg.inv((root * chosen).T @ (root * chosen)) @ chosen.T
    quadratic = data.y @ np.linalg.solve(shape, data.y)
    sigmas = np.exp(np.linspace(-3, 3, 601))
    normal = stats.multivariate_normal(np.zeros(20), shape).logpdf(np.zeros(20))
    logs = normal - 20 * np.log(sigmas) - quadratic / (2 * sigmas**2)
    logs += np.log(2 * np.pi * wide * sigmas**2)
    expected = np.log(np.exp(logs).sum() * 2 * 0.01)
    assert reference.log_marginal(model, ["a", "c"]) == pytest.approx(expected, abs=1e-4)


def test_unshrunk_moments_are_those_of_weighted_least_squares(data):
    model = gpm.Model("y ~ a + b + c", data, prior=gpm.BIC(), always=["b"], weights="w")
    root = np.sqrt(data.w.to_numpy())
    X = root[:, None] * np.column_stack([np.ones(20), data.a, data.b])
    fitted, (rss,), *_ = np.linalg.lstsq(X, root * data.y)
    given = reference.conditional(model, ["a"])
    np.testing.assert_allclose(given.mean, [*fitted, 0])
    np.testing.assert_allclose(given.covariance[:3, :3], rss / 15 * np.linalg.inv(X.T @ X))


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 5),
        ({"heredity": "weak"}, 7),
        ({"heredity": "none"}, 8),
        ({"max_size": 1}, 3),
        ({"always": ["a"]}, 3),
        ({"model_prior": gpm.Nested()}, 4),
    ],
    ids=str,
)
def test_the_evidence_averages_over_the_allowed_models(data, options, count):
    model = gpm.Model("y ~ a * b", data, **{"model_prior": gpm.Uniform(), **options})
    found, names = reference.posterior(model), np.array(model.design.terms.candidates)
    marginals = np.exp([reference.log_marginal(model, names[on == 1]) for on in found.gamma])
    assert len(marginals) == count
    assert found.log_evidence == pytest.approx(np.log(marginals.mean()))
    np.testing.assert_allclose(found.probability, marginals / marginals.sum())


def test_singular_and_saturated_models_get_zero(data):
    with pytest.warns(UserWarning, match="linearly dependent"):
        model = gpm.Model("y ~ a + b + twin", data.assign(twin=3 * data.a + 1))
    found = reference.posterior(model)
    np.testing.assert_array_equal(found.probability == 0, found.gamma[:, 0] & found.gamma[:, 2])
    assert reference.log_marginal(gpm.Model("y ~ a + b + c", data[:4]), list("abc")) == -np.inf


def test_large_spaces_and_unknown_terms_are_refused():
    model = gpm.Model("y ~ .", gpm.load_data("growth_fls"))
    with pytest.raises(ValueError, match="41 candidate terms"):
        reference.posterior(model)
    with pytest.raises(ValueError, match="no term 'nothing'"):
        reference.log_marginal(model, ["nothing"])


def test_the_reference_loads_none_of_the_code_that_it_checks():
    checked = {"numba", "gpm.model", "gpm.families", "gpm.compiled", "gpm.priors.quadrature"}
    code = f"import sys, gpm.reference; assert not {checked} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
