"""What the default priors make of plain cases, and priors that are set by their expected size."""

import numpy as np
import pandas as pd
import pytest
from known import DATA
from results import ENGINES, frame, run
from scipy import integrate, stats

import gpm
from gpm.cli import priors


def robust_probability(n, k, r2):
    """For one term of k columns at even prior odds, from the formula of Bayarri et al. (2012)."""
    start = (n + 1) / (k + 1)

    def integrand(u):  # u = log(1 + g)
        log_fit = (n - 1 - k) * u / 2 - (n - 1) * np.log1p(np.expm1(u) * (1 - r2)) / 2
        return np.exp(log_fit - u / 2) * np.sqrt(start) / 2

    bayes_factor = integrate.quad(integrand, np.log(start), 60)[0]
    return bayes_factor / (1 + bayes_factor)


def explained(data, response, factor):
    return data.groupby(factor)[response].transform("mean").var() / data[response].var()


@pytest.mark.parametrize("engine", ENGINES)
def test_tension_matters_for_warp_breaks(engine):
    data = pd.read_csv(DATA / "warpbreaks.csv")
    found = gpm.inclusion(run(gpm.Model("breaks ~ tension", data), engine)).loc["tension"]
    expected = robust_probability(54, 2, explained(data, "breaks", "tension"))
    assert expected == pytest.approx(0.91, abs=0.01)
    assert found.probability == pytest.approx(expected, abs=1e-6 + 5 * found.mcse)


def test_a_highly_significant_factor_of_twelve_levels_is_in():
    rng = np.random.default_rng(0)
    level = np.arange(400) % 12
    noise = rng.standard_normal(400)
    noise -= pd.Series(noise).groupby(level).transform("mean").to_numpy()
    data = pd.DataFrame({"f": level.astype(str), "y": noise + 0.42 * (-1) ** level})
    assert 1e-10 < stats.f_oneway(*(y for _, y in data.groupby("f").y)).pvalue < 1e-8
    found = gpm.inclusion(run(gpm.Model("y ~ C(f)", data), "enumerate", draws=10))
    assert found.probability.item() > 0.999
    expected = robust_probability(400, 11, explained(data, "y", "f"))
    assert found.probability.item() == pytest.approx(expected, abs=1e-7)


def test_one_more_noise_column_hardly_changes_a_term():
    rng = np.random.default_rng(1)
    X = rng.standard_normal((100, 50))
    y = X[:, :3] @ [1, 0.5, 0.35] + rng.standard_normal(100)
    fewer, more = (
        gpm.inclusion(run(gpm.Model.from_arrays(X[:, :p], y), "sample", draws=400)).probability
        for p in (49, 50)
    )
    assert fewer.between(0.2, 0.95).any()
    assert (fewer - more).abs().max() < 0.03


def test_the_default_counts_terms_and_the_null_models_freedom():
    model = gpm.Model("y ~ .", frame(), always=["a"])
    b = 1 + 2 * 4 * np.log(4) / (60 - 2)
    assert (model.prior, model.model_prior.a) == (gpm.Robust(), 1)
    assert model.model_prior.b == pytest.approx(b)
    assert f"Prior on models: expected size {4 / (1 + b):.1f}," in repr(model)


def test_the_printed_size_allows_for_heredity():
    model = gpm.Model("y ~ a * b", frame(), model_prior=gpm.Uniform())
    assert f"expected size {(0 + 1 + 1 + 2 + 3) / 5}," in repr(model)


@pytest.mark.parametrize(
    ("by_size", "same"),
    [
        (gpm.Bernoulli(mean_size=1), gpm.Bernoulli(0.2)),
        (gpm.BetaBinomial(mean_size=1), gpm.BetaBinomial(1, 4)),
        (gpm.BetaBinomial(3, mean_size=2), gpm.BetaBinomial(3, 4.5)),
    ],
    ids=repr,
)
def test_mean_size_sets_the_expected_size(by_size, same):
    found, expected = (
        gpm.Model("y ~ .", frame(), model_prior=each).prior_summary for each in (by_size, same)
    )
    assert found.mean_size == pytest.approx(by_size.mean_size)
    np.testing.assert_allclose(found.size_probability, expected.size_probability)


def test_the_command_line_takes_mean_size():
    found = priors.prior_of("--model-prior", "beta-binomial:mean_size=7", priors.ON_MODELS)
    assert found == gpm.BetaBinomial(mean_size=7)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: gpm.Bernoulli(), "either q or mean_size"),
        (lambda: gpm.Bernoulli(0.2, mean_size=1), "either q or mean_size"),
        (lambda: gpm.BetaBinomial(1, 1, mean_size=1), "either b or mean_size"),
        (lambda: gpm.BetaBinomial(mean_size=0), "mean_size must be a finite number above 0"),
        (lambda: gpm.Bernoulli(mean_size=5), "below the 5 candidate terms"),
        (lambda: gpm.BetaBinomial(mean_size=7), "below the 5 candidate terms"),
    ],
)
def test_a_bad_mean_size_is_named(build, cause):
    with pytest.raises(ValueError, match=cause):
        gpm.Model("y ~ .", frame(), model_prior=build())
