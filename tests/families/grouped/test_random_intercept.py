import itertools
import math
import pickle

import arviz as az
import numpy as np
import pandas as pd
import pytest
from grouped import QUIET, sites
from scipy import integrate, stats
from scipy.special import expit, logsumexp

import gpm
from gpm import reference
from gpm.families.grouped import whitened

FORMULA = "y ~ a + u + f + (1|site)"


def every_model(model):
    return np.array([*itertools.product([0, 1], repeat=model.space.n_terms)], dtype=np.int8)


def log_marginals(model, models):
    return model.problem.log_null_marginal + model.problem.log_bayes_factors(models)


def by_reference(model, models):
    names = np.array(model.design.terms.candidates)
    return [reference.log_marginal(model, names[gamma != 0].tolist()) for gamma in models]


def dense(data, columns, g, ratio):
    """log p(y, log λ) and the mean of σ², from the rows' whole covariance. λ is for weight 1."""
    same = np.equal.outer(data.site.to_numpy(), data.site.to_numpy())
    V, one, y = np.diag(1 / data.w) + ratio * same, np.ones(len(data)), data.y.to_numpy()
    precision, X = np.linalg.inv(V), data[columns].to_numpy()
    X = X - one @ precision @ X / (one @ precision @ one)
    inverse = np.linalg.inv(V + g * X @ np.linalg.solve(X.T @ precision @ X, X.T))
    level, half = one @ inverse @ one, (len(y) - 1) / 2
    squares = y @ inverse @ y - (one @ inverse @ y) ** 2 / level
    value = math.lgamma(half) - half * math.log(math.pi * squares) - math.log(level) / 2
    prior = stats.logistic(math.log(100 / data.w.mean())).logpdf(math.log(ratio))
    return value + np.linalg.slogdet(inverse)[1] / 2 + prior, squares / (2 * half - 2)


def test_the_posterior_is_that_of_the_dense_covariance():
    data, u = sites(groups=10, most=7), np.arange(-25, 15, 0.2)
    model = gpm.Model("y ~ a + u + (1|site)", data, weights="w", prior=gpm.FixedG(30))
    logs, noise = np.array([dense(data, ["a", "u"], 30, math.exp(each)) for each in u]).T
    both, mass = np.ones((1, 2), np.int8), np.exp(logs - logsumexp(logs))
    assert log_marginals(model, both) == pytest.approx(logsumexp(logs) + math.log(0.2), abs=1e-7)

    drawn = model.problem.draw_parameters(np.tile(both, (1, 8000, 1)), np.random.default_rng(0))
    sigma, spread = drawn.shapes["sigma"][0], drawn.shapes["group_sigma"][0]
    cumulative = integrate.cumulative_simpson(mass, initial=0)
    log_ratio = 2 * np.log(spread / sigma)
    assert stats.kstest(log_ratio, lambda x: np.interp(x, u, cumulative)).pvalue > 0.001
    assert abs(np.mean(sigma**2) - mass @ noise) < 4 * stats.sem(sigma**2)


@pytest.mark.parametrize(
    "prior",
    [
        gpm.Robust(),
        gpm.HyperG(),
        gpm.GeneralizedG(),
        gpm.ScaledInvChi2("p"),
        gpm.ScaledInvChi2(approximate=True),
        gpm.LocalEmpiricalBayes(),
        gpm.BIC(),
    ],
    ids=repr,
)
def test_every_prior_matches_the_reference(prior):
    formula = "y ~ a + b + u + f + offset(known) + (1|site)"
    model = gpm.Model(formula, sites(), weights="w", always=["b"], prior=prior)
    models = every_model(model)[[0, 6, 7]]
    kinked = isinstance(prior, gpm.LocalEmpiricalBayes)
    expected = pytest.approx(by_reference(model, models), abs=1e-3 if kinked else 1e-6)
    assert log_marginals(model, models) == expected


@pytest.mark.parametrize(("groups", "spread"), [(2, 1), (3, 0), (40, 0), (40, 0.2), (40, 3000)])
def test_any_spread_and_number_of_groups(groups, spread):
    model = gpm.Model(FORMULA, sites(4, groups, 20, spread), prior=gpm.FixedG())
    models = every_model(model)
    assert log_marginals(model, models) == pytest.approx(by_reference(model, models), abs=1e-6)


@pytest.mark.parametrize("spread", [0, 0.5])
def test_narrow_posteriors_that_lie_far_apart(spread):
    """Each model's integral is a sum over a fine grid, from a balanced design's sums of squares."""
    rng, groups, g = np.random.default_rng(0), 50_000, 1e5
    x = np.repeat(rng.standard_normal(groups), 2)
    y = 2 * x + np.repeat(rng.normal(0, spread, groups), 2) + rng.standard_normal(2 * groups)
    data = {"x": x, "y": y, "site": np.repeat(np.arange(groups), 2)}
    model = gpm.Model("y ~ x + (1|site)", data, prior=gpm.FixedG(g))
    means, u = (y[::2] + y[1::2]) / 2, np.arange(-32, 4, 5e-4)
    within, between = np.sum((y[::2] - y[1::2]) ** 2) / 2, 2 * groups * means.var()

    def log_integral(explained):
        inflation = 1 + 2 * np.exp(u)
        squares = within + between * (1 - explained) / inflation
        logs = -(groups - 1) * np.log(inflation) - (2 * groups - 1) * np.log(squares)
        return logsumexp(logs / 2 + stats.logistic(math.log(100)).logpdf(u))

    explained = np.corrcoef(x[::2], means)[0, 1] ** 2 * g / (1 + g)
    expected = log_integral(explained) - log_integral(0) - math.log1p(g) / 2
    assert model.problem.log_bayes_factors(np.ones((1, 1), np.int8)) == pytest.approx(
        expected, abs=1e-6
    )


def test_a_posterior_with_two_peaks():
    """The slope within sites is not that between them, and each has its own ratio."""
    rng, site = np.random.default_rng(0), np.repeat(np.arange(30), 5)
    level, own = 10 * rng.standard_normal(30)[site], rng.standard_normal(150)
    data = {"x": level + own, "y": level - 0.8 * own + rng.standard_normal(150), "site": site}
    model, one = gpm.Model("y ~ x + (1|site)", data, prior=gpm.FixedG(1e4)), np.ones((1, 1), "i1")
    (logs,) = model.problem.integral.traces(one)
    is_peak = (logs[1:-1] > np.maximum(logs[:-2], logs[2:])) & (logs[1:-1] > logs.max() - 15)
    assert is_peak.sum() == 2
    assert log_marginals(model, one) == pytest.approx(by_reference(model, one), abs=1e-6)


def test_products_that_are_too_many_to_keep_give_the_same(monkeypatch):
    kept = gpm.Model(FORMULA, sites(groups=60), weights="w")
    expected = log_marginals(kept, every_model(kept))
    monkeypatch.setattr(whitened, "_MOST_KEPT_PRODUCTS", 0)
    summed = kept.with_priors()
    assert not summed.problem.integral.vectors.products.size
    assert log_marginals(summed, every_model(kept)) == pytest.approx(expected, abs=1e-9)


def test_units_do_not_matter():
    data = sites()
    other = data.assign(w=1e6 * data.w, a=1e-9 * data.a, u=data.u + 1e6, y=1e12 * data.y)
    one, two = (gpm.Model(FORMULA, each, weights="w") for each in (data, other))
    expected = pytest.approx(one.problem.log_bayes_factors(every_model(one)), abs=1e-7)
    assert two.problem.log_bayes_factors(every_model(one)) == expected


def test_enumeration_and_its_draws_match_the_reference():
    options = {"weights": "w", "always": ["b"], "prior": gpm.FixedG(20)}
    model = gpm.Model("y ~ a * u + b + f + (1|site)", sites(), **options)
    idata, exact = model.enumerate(**QUIET), reference.posterior(model)
    assert gpm.inclusion(idata).probability.to_numpy() == pytest.approx(exact.inclusion, abs=1e-7)
    assert float(idata["exact/log_evidence"]) == pytest.approx(exact.log_evidence, abs=1e-6)

    given = reference.conditional(model, model.design.terms.names)
    drawn = model.problem.draw_parameters(np.ones((1, 6000, 4), "i1"), np.random.default_rng(0))
    gaps = np.column_stack([drawn.intercept[0], drawn.beta[0]]) - given.mean
    standard = np.linalg.solve(np.linalg.cholesky(given.covariance), gaps.T)
    assert np.abs(standard.mean(axis=1)).max() < 4 / math.sqrt(6000)
    assert np.abs(np.cov(standard) - np.eye(len(standard))).max() < 4 * math.sqrt(2.5 / 6000)


def test_pruning_and_dependent_columns():
    data = sites(groups=60)
    noise = pd.DataFrame(np.random.default_rng(1).standard_normal((len(data), 9))).add_prefix("n")
    model = gpm.Model("y ~ . + (1|site)", noise.join(data[["y", "a", "u", "site"]]))
    whole, pruned = model.enumerate(**QUIET), model.enumerate(tolerance=1e-3, **QUIET)
    gap = np.abs(whole["exact/inclusion"] - pruned["exact/inclusion"]).max()
    assert pruned["exact/models_scored"] < whole["exact/models_scored"]
    assert gap <= pruned["exact/error_bound"] <= 1e-3
    with pytest.warns(UserWarning, match="dependent"):
        model = gpm.Model("y ~ u + I(2 * u) + (1|site)", data)
    assert np.isfinite(log_marginals(model, every_model(model))).tolist() == [1, 1, 1, 0]


def test_the_sampler_and_the_pymc_model_agree_with_enumeration():
    # A prior that no other test has tabulated makes the sampler ask for Bayes factors.
    model = gpm.Model("y ~ a * u + b + v + f + (1|site)", sites(), prior=gpm.HyperGN(3.21))
    sampled = model.sample(1500, cores=1, **QUIET)
    exact, table = pickle.loads(pickle.dumps(model)).enumerate(**QUIET), gpm.inclusion(sampled)
    assert np.all(np.abs(table.probability - exact["exact/inclusion"]) < 4 * table.mcse + 1e-4)
    assert gpm.diagnose(sampled).mixed

    gamma = exact["exact/top_gamma"][1].to_numpy()
    log_posterior = model.to_pymc().compile_logp()({"gamma": gamma}) - exact["exact/log_evidence"]
    assert np.exp(log_posterior) == pytest.approx(float(exact["exact/top_probability"][1]))


def test_null_predictors_are_chosen_as_rarely_at_either_level():
    rng, site, each, means = np.random.default_rng(0), np.repeat(np.arange(20), 8), 10, []
    for _ in range(40):
        X = np.hstack([rng.normal(size=(160, each)), rng.normal(size=(20, each))[site]])
        y = rng.normal(0, 0.5, 20)[site] + rng.normal(size=160)
        data = pd.DataFrame(X).add_prefix("x").assign(y=y, site=site)
        problem = gpm.Model("y ~ . + (1|site)", data, max_size=1).problem
        chances = expit(problem.log_bayes_factors(np.eye(2 * each, dtype=np.int8)))
        means.append(chances[each:].mean() - chances[:each].mean())
    assert np.mean(means) < 2 * stats.sem(means) < 0.02


@pytest.fixture(scope="module")
def fitted():
    data = sites(groups=150, spread=1.5)
    model = gpm.Model(FORMULA, data)
    return data, model, model.enumerate(draws=250, **QUIET)


def test_the_result_holds_the_spread_and_a_summary_of_the_effects(fitted, tmp_path):
    data, _, idata = fitted
    gpm.save(idata, tmp_path / "result.nc")
    table, truth = gpm.group_effects(gpm.load(tmp_path / "result.nc")), data.groupby("site").effect
    assert table.rows.to_dict() == truth.size().to_dict()
    assert ((table["mean"] - truth.first()) / table.sd).std() == pytest.approx(1, abs=0.2)
    summary = az.summary(idata, kind="stats", round_to="none")
    assert len(summary) < 15
    assert abs(summary.at["group_sigma", "mean"] - 1.5) < 3 * summary.at["group_sigma", "sd"]


@pytest.mark.parametrize("estimator", ["average", "median"])
def test_predictions_cover_in_known_and_in_new_groups(fitted, estimator):
    data, model, idata = fitted
    rng = np.random.default_rng(5)
    line = 3 + 0.25 * data.a + 0.5 * data.u + rng.standard_normal(len(data))
    known = model.predict(idata, data, estimator=estimator)
    new = model.predict(idata, data.assign(site="elsewhere"), estimator=estimator)
    for table, effect in (known, data.effect), (new, rng.normal(0, 1.5, len(data))):
        assert (line + effect).between(table.lower, table.upper).mean() == pytest.approx(
            0.9, abs=0.035
        )
    assert (known.sd < 0.85 * new.sd).all()
    assert new.equals(model.predict(idata, data.drop(columns="site"), estimator=estimator))


def test_the_predictive_and_the_companion_hold_the_effects(fitted):
    import pymc as pm

    data, model, idata = fitted
    expected, ours = model.predict(idata, data), model.add_predictive(idata.copy(), random_seed=1)
    theirs = pm.sample_posterior_predictive(idata, model.companion(), **QUIET)
    for result in ours, theirs:
        y = result["posterior_predictive/y"].to_numpy()
        assert np.abs((y.mean(axis=(0, 1)) - expected["mean"]) / expected.sd).max() < 5 / 1000**0.5
        assert np.mean(y.std(axis=(0, 1)) / expected.sd) == pytest.approx(1, abs=0.01)
    assert ours["log_likelihood/y"].mean() == pytest.approx(stats.norm.entropy() * -1, abs=0.06)


def test_a_result_belongs_to_its_groups(fitted):
    data, _, idata = fitted
    for other in gpm.Model("y ~ a + u + f", data), gpm.Model("y ~ a + u + f + (1|f)", data):
        with pytest.raises(ValueError, match="another model"):
            other.predict(idata, data)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (FORMULA, {"family": "t"}, r"\(1\|site\) needs normal errors"),
        ("I(y > 3) ~ a + (1|site)", {}, "the family is 'bernoulli'"),
        ("y ~ a + (1|w)", {}, "each group has one row"),
        ("y ~ a + (1|I(0 * a))", {}, "two groups or more"),
        ("y ~ a + f + (1|f)", {"always": ["f"]}, "leaves nothing to"),
        ("effect ~ a + (1|site)", {}, "too little noise"),
        ("I(effect + a) ~ a + (1|site)", {}, "too little noise"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(ValueError, match=message):
        gpm.Model(formula, sites(), **options).enumerate(**QUIET)


def test_more_columns_than_freedom_within_the_groups():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((16, 9))).add_prefix("x")
    data = data.assign(site=np.arange(16) % 11, y=data.x0 + rng.standard_normal(16))
    model, full = gpm.Model("y ~ . + (1|site)", data), np.ones((1, 9), np.int8)
    assert log_marginals(model, full) == pytest.approx(by_reference(model, full), abs=1e-6)
    with pytest.raises(ValueError, match="degrees of freedom within the groups"):
        model.with_priors(gpm.BIC()).enumerate(**QUIET)


def test_the_prior_predictive_has_the_prior_of_the_fit():
    data = sites().assign(w=4.0)
    model = gpm.Model("y ~ u + (1|site)", data, weights="w", prior=gpm.FixedG(9))
    drawn = model.sample_prior_predictive(600, intercept=0, sigma=3, random_seed=0)
    prior, by_site = drawn["prior"].to_dataset().isel(chain=0), data.groupby("site")
    ratio = (prior["group_sigma"].to_numpy() / 3) ** 2
    assert stats.kstest(4 * ratio / (4 * ratio + 100), "uniform").pvalue > 0.001

    u, precisions = (
        by_site.u.first().to_numpy(),
        1 / np.add.outer(ratio, 1 / by_site.w.sum().values),
    )
    G = precisions @ u**2 - (precisions @ u) ** 2 / precisions.sum(axis=1)
    slope = prior["beta"].to_numpy()[:, 0]
    assert stats.kstest((slope * np.sqrt(G) / 9)[slope != 0], "norm").pvalue > 0.001
    first = drawn["prior_predictive/y"][0, :, 0] - prior["intercept"] - slope * data.u[0]
    assert stats.kstest(first / 3 / np.sqrt(ratio + 1 / 4), "norm").pvalue > 0.001
