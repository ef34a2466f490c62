"""The probabilities of models under Laplace's method, against independent answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from problems import z_scores
from responses import FAMILIES, SEPARATED, TRUE_INCLUSION, frame, real_model, simulated_model
from results import run
from scipy.special import logsumexp

import gpm

BAS_GLM = {
    "birthwt": [0.17455628, 0.63874654, 0.31208104, 0.45774781, 0.64329278, 0.33130706, 0.07547184],
    "biochemists": [0.99660347, 0.42823233, 0.99413176, 0.03411367, 1.0],
}
"""From R's BAS 2.0.2, with bic.prior(n) and uniform(), and without `race`."""


def exact(model, **options):
    return gpm.inclusion(run(model, "enumerate", draws=5, **options)).probability


@pytest.mark.parametrize("setting", TRUE_INCLUSION, ids="/".join)
def test_both_engines_match_the_true_integral(setting):
    model, most = real_model(*setting), 0.04 if setting[0] in SEPARATED else 0.025
    enumerated, sampled = exact(model), run(model, "sample", draws=300, sweeps=64)
    assert_allclose(enumerated[TRUE_INCLUSION[setting].index], TRUE_INCLUSION[setting], atol=most)
    assert z_scores(sampled, enumerated).abs().max() < 4.5


@pytest.mark.parametrize("name", BAS_GLM)
def test_bic_matches_bas_glm(name):
    data = gpm.load_data(name).drop(columns="race", errors="ignore")
    family = "poisson" if name == "biochemists" else None
    model = gpm.Model("y ~ .", data, family=family, prior=gpm.BIC(), model_prior=gpm.Uniform())
    assert_allclose(exact(model), BAS_GLM[name], atol=1e-5)


PRIORS = [
    gpm.Robust(),
    gpm.ScaledInvChi2("p"),
    gpm.ScaledInvChi2(),
    gpm.ZellnerSiow(),
    gpm.HyperG(),
    gpm.HyperGN(),
    gpm.BetaPrime(2, 0.7),
    gpm.GeneralizedG(),
    gpm.CustomPrior(lambda g: -np.log(g), 1, 1e3),
    gpm.FixedG(30),
    gpm.LocalEmpiricalBayes(),
    gpm.BIC(),
]


PERFECT_ORDER = [
    *(1, 2, 3, 6, 27, 43, 51, 66, 74, 86, 92, 166, 180, 202, 208),
    *(228, 229, 271, 287, 352, 363, 383, 387, 423, 434, 450, 452, 520, 572, 581),
]


def assert_matches_reference(model, most=1e-3):
    idata, expected = run(model, "enumerate", draws=5), gpm.reference.posterior(model)
    assert_allclose(gpm.inclusion(idata).probability, expected.inclusion, atol=most)
    assert float(idata["exact/log_evidence"]) == pytest.approx(expected.log_evidence, abs=0.02)


@pytest.mark.parametrize("prior", PRIORS, ids=lambda prior: type(prior).__name__)
def test_every_prior_matches_the_reference(prior):
    assert_matches_reference(simulated_model("bernoulli", prior=prior))


@pytest.mark.parametrize("prior", [gpm.HyperGN(), gpm.FixedG("n"), gpm.BIC()], ids=repr)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_matches_the_reference_with_weights_and_forced_terms(family, prior):
    assert_matches_reference(simulated_model(family, prior=prior, weights="w", always=["b"]))


@pytest.mark.parametrize("family", FAMILIES)
def test_inner_products_need_not_be_listed(family, monkeypatch):
    listed = exact(simulated_model(family, always=["b"]))
    monkeypatch.setattr("gpm.families.laplace.coordinates._MOST_LISTED_COLUMNS", 0)
    assert_allclose(exact(simulated_model(family, always=["b"])), listed, atol=1e-9)


def test_large_models_near_separation_match_the_reference():
    """Most of g's posterior lies far above the first fit's g, so the score takes many knots."""
    rng = np.random.default_rng(3)
    X = rng.standard_normal((120, 24))
    y = X @ np.linspace(-1.5, 1.5, 24) + rng.logistic(size=120) > 0
    model = gpm.Model.from_arrays(X, y)
    for left_out in 0, 6, 12, 18:
        columns = np.delete(np.arange(24), slice(12 - left_out // 2, 12 + left_out // 2))
        terms = [f"x{column + 1}" for column in columns]
        expected = gpm.reference.log_marginal(model, terms) - gpm.reference.log_marginal(model, [])
        assert model.log_bayes_factor(terms) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("prior", [gpm.Robust(), gpm.HyperGN(), gpm.FixedG(55)], ids=repr)
@pytest.mark.parametrize("family", ["bernoulli", "gamma"])
def test_crowded_models_that_fit_all_but_perfectly_match_the_reference(family, prior):
    """Thirty columns, for ten events or for sixty amounts with next to no noise."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120 if family == "bernoulli" else 60, 30))
    eta = X @ rng.standard_normal(30) / 5
    y = np.exp(eta) * rng.gamma(1e4, 1e-4, len(X))
    y = eta > np.quantile(eta, 0.92) if family == "bernoulli" else y
    model = gpm.Model.from_arrays(X, y, family=family, prior=prior)
    terms = [f"x{column + 1}" for column in range(30)]
    expected = gpm.reference.log_marginal(model, terms) - gpm.reference.log_marginal(model, [])
    assert model.log_bayes_factor(terms) == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize("name", SEPARATED)
def test_separated_data_match_the_reference(name):
    assert_matches_reference(real_model(name), most=0.004)


@pytest.mark.parametrize(
    "prior", [gpm.Robust(), gpm.LocalEmpiricalBayes(), gpm.FixedG(1e9)], ids=repr
)
@pytest.mark.parametrize("family", ["cox", "bernoulli"])
def test_models_that_fit_perfectly_pay_for_their_size(family, prior):
    """Thirty well-chosen columns put all 40 events in order, and a few separate the classes."""
    rng = np.random.default_rng(21)
    X = rng.standard_normal((60, 600))
    times, event = rng.exponential(np.exp(X[:, :3] @ [-1.5, 1.2, -0.9])), rng.random(60) < 0.7
    response = {"y": times, "event": event} if family == "cox" else {"y": times < 1}
    model = gpm.Model.from_arrays(X, **response, prior=prior)
    for columns in PERFECT_ORDER, [*PERFECT_ORDER, 5, 6, 7]:
        terms = [f"x{column}" for column in columns]
        expected = gpm.reference.log_marginal(model, terms) - gpm.reference.log_marginal(model, [])
        assert model.log_bayes_factor(terms) == pytest.approx(expected, abs=0.25)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"heredity": "weak", "max_size": 3},
        {"heredity": "none", "model_prior": gpm.Bernoulli([0.2, 0.7, 0.5, 0.3, 0.6, 0.4])},
        {"model_prior": gpm.SizePrior([0, 1, 0, 2])},
        {"model_prior": gpm.Nested()},
    ],
    ids=lambda options: ",".join(options),
)
def test_both_engines_honour_each_space_of_models(options):
    model = simulated_model("poisson", "(a + c + f)^2", prior=gpm.FixedG(20), **options)
    expected = gpm.reference.posterior(model).inclusion
    assert_allclose(exact(model), expected, atol=1e-3)
    assert z_scores(run(model, "sample", draws=300, sweeps=32), exact(model)).abs().max() < 4.5


def test_singular_models_have_no_probability():
    data = frame("bernoulli").eval("total = 3 * a - 0.003 * c")
    with pytest.warns(UserWarning, match="probability zero"):
        model = simulated_model("bernoulli", "a + c + total + f", data, prior=gpm.FixedG(10))
    assert_matches_reference(model)
    assert z_scores(run(model, "sample", draws=300, sweeps=32), exact(model)).abs().max() < 4.5


def test_grouped_ungrouped_and_weighted_rows_agree():
    cells = pd.DataFrame({"a": [0, 0, 1, 1], "f": list("uvuv"), "y": [3, 12, 11, 6], "m": 20})
    counted = pd.concat([cells.assign(w=cells.y, y=1), cells.assign(w=cells.m - cells.y, y=0)])
    counted = counted.reset_index(drop=True)
    grouped = gpm.Model("p(y, m) ~ a * f", cells)
    weighted = gpm.Model("y ~ a * f", counted, weights="w")
    ungrouped = gpm.Model("y ~ a * f", counted.loc[counted.index.repeat(counted.w)])
    assert exact(grouped)["a:f"] > 0.05  # The saturated model has four rows and four parameters.
    for model in (weighted, ungrouped):
        assert_allclose(exact(model), exact(grouped), atol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_units_and_the_order_of_terms_change_nothing(family):
    data = frame(family)
    other = data.assign(a=1e6 + 1e-3 * data.a, b=-1e9 * data.b)
    plain = exact(simulated_model(family, "a + b + c + f", data))
    moved = exact(simulated_model(family, "f + c + b + a", other))
    assert_allclose(moved[plain.index], plain, atol=2e-4)


def test_huge_counts_and_strong_effects_are_fitted():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 4))
    y = rng.poisson(np.exp(9 + 3 * X[:, 0] - 2 * X[:, 1]))
    model = gpm.Model.from_arrays(X, y, family="poisson")
    idata = run(model, "enumerate", draws=100)
    assert gpm.median_model(idata) == ["x1", "x2"]
    assert_allclose(gpm.coefficients(idata)["mean"][:3], [9, 3, -2], atol=1e-3)
    assert np.isfinite(model.problem.log_bayes_factors(np.eye(4, dtype=np.int8))).all()


@pytest.fixture(scope="module")
def clear_effects():
    rng = np.random.default_rng(1)
    X = rng.standard_normal((400, 13))
    return gpm.Model.from_arrays(X, rng.poisson(np.exp(X[:, :4].sum(axis=1) / 2)), family="poisson")


def test_pruning_skips_most_models_within_its_bound(clear_effects):
    whole, pruned = (run(clear_effects, "enumerate", draws=5, tolerance=t) for t in (0, 1e-4))
    assert pruned["exact/models_scored"] < whole["exact/models_scored"] / 8
    gap = np.abs(pruned["exact/inclusion"] - whole["exact/inclusion"]).max()
    # The fits of improbable models start from their neighbours, which pruning changes.
    assert gap - 1e-7 <= pruned["exact/error_bound"] <= 1e-4


@pytest.mark.parametrize("name", [*SEPARATED, "insurance"])
@pytest.mark.parametrize("prior", [gpm.Robust(), gpm.FixedG(0.1), gpm.FixedG(1e6), gpm.BIC()])
def test_no_model_scores_above_the_bound_of_a_fuller_one(name, prior):
    problem = real_model(name, prior).problem
    models = (np.arange(8)[:, None] >> np.arange(3) & 1).astype(np.int8)
    bounds = [problem.highest_log_bayes_factor(each, np.zeros(0, int)) for each in models]
    assert np.all(problem.log_bayes_factors(models) <= bounds)


def test_a_seed_gives_one_result_on_any_workers(clear_effects, monkeypatch):
    from dask.distributed import Client

    monkeypatch.setattr("gpm.enumeration.scored._TASK_NANOSECONDS", 5e6)
    one, two = (run(clear_effects, "enumerate", draws=50, cores=cores) for cores in (1, 2))
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        cluster = run(clear_effects, "enumerate", draws=50, client=client)
    assert one.equals(two)
    assert one.equals(cluster)


def test_enumerated_draws_follow_the_probabilities(clear_effects, monkeypatch):
    monkeypatch.setattr("gpm.enumeration.scored._TASK_NANOSECONDS", 5e6)
    idata = run(clear_effects, "enumerate")
    p, shares = idata["exact/inclusion"].values, idata["posterior/gamma"].values.mean(axis=(0, 1))
    assert np.all(np.abs(shares - p) <= 4.5 * np.sqrt(p * (1 - p) / 4000) + 1e-9)


def test_too_many_models_are_refused_at_once():
    rng = np.random.default_rng(0)
    model = gpm.Model.from_arrays(rng.standard_normal((100, 45)), rng.integers(2, size=100))
    with pytest.raises(ValueError, match="3.5e13 models.*sample"):
        model.enumerate()


def test_wide_data_matches_enumeration():
    rng = np.random.default_rng(4)
    X = rng.standard_normal((90, 200))
    model = gpm.Model.from_arrays(X, X[:, 7] + X[:, 150] + rng.logistic(size=90) > 0, max_size=2)
    expected = exact(model)
    z = z_scores(model.fit(random_seed=1, progressbar=False, log_verdict=False), expected)
    sampled = z_scores(run(model, "sample", draws=500, sweeps=16), expected)
    assert max(z[expected > 0.01].abs().max(), sampled[expected > 0.01].abs().max()) < 4.5


def test_the_pymc_density_is_the_joint():
    model = simulated_model("negativebinomial", always=["c"])
    logp, expected = (
        model.to_pymc().compile_logp(mode="FAST_COMPILE"),
        gpm.reference.posterior(model),
    )
    values = np.array([logp({"gamma": gamma}) for gamma in expected.gamma])
    assert logsumexp(values) == pytest.approx(expected.log_evidence, abs=0.01)
    assert_allclose(np.exp(values - logsumexp(values)), expected.probability, atol=1e-3)
