import numpy as np
import pandas as pd
import polars as pl
import pytest
from results import ENGINES, crime, frame, run, standard_error
from scipy import stats
from scipy.special import ndtr, ndtri

import gpm
from gpm.families.counts import Poisson
from gpm.families.gaussian.kernels.mixture import solve_intervals
from gpm.results.kernels.ranks import rank_intervals

both = pytest.mark.parametrize("engine", ENGINES)


@pytest.mark.parametrize("draws", [1, 13, 1001])
@pytest.mark.parametrize("spread", [0.3, 5, 1e3, 1e9])
@pytest.mark.parametrize("tail", [0.4999, 0.05, 1e-4])
def test_the_kernel_brackets_the_quantiles_of_a_spiky_mixture(draws, spread, tail):
    rng = np.random.default_rng(draws)
    centres = spread * rng.normal(size=(20, draws)) * (rng.random((20, draws)) < 0.3)
    centres -= centres.mean(axis=1, keepdims=True)
    sigma, roots = rng.lognormal(0, 0.3, draws), rng.uniform(0.5, 2, 20)
    sd = np.sqrt(centres.var(axis=1) + np.mean(sigma**2) / roots**2)
    bounds = np.outer([1, -1], ndtri(tail) * sd)
    solve_intervals(centres, sigma, roots, sd, tail, bounds)
    for sign, bound in zip([1, -1], bounds, strict=True):
        outside, inside = (
            ndtr((sign * (bound[:, None] - centres) + step[:, None]) * roots[:, None] / sigma)
            for step in (-2e-4 * sd, 2e-4 * sd)
        )
        assert np.all(outside.mean(axis=1) <= tail)
        assert np.all(inside.mean(axis=1) >= tail)


@pytest.mark.parametrize("draws", [1, 2, 13, 1001])
@pytest.mark.parametrize("tail", [0.4999, 0.05, 1e-9])
def test_the_kernel_gives_numpys_quantiles_with_ties_and_outliers(draws, tail):
    values = np.random.default_rng(draws).standard_cauchy((40, draws))
    values[:20], values[0] = values[:20].round(), 1
    values -= values.mean(axis=1, keepdims=True)
    bounds = np.empty((2, 40))
    rank_intervals(values, values.std(axis=1), tail, bounds)
    assert np.allclose(bounds, np.quantile(values, [tail, 1 - tail], axis=1), rtol=1e-10, atol=1e-9)


@both
def test_the_average_matches_brute_force(engine):
    data, new = frame(), frame(6, seed=1)
    model = gpm.Model("y ~ .", data, prior=gpm.HyperG())
    idata, exact = run(model, engine), gpm.reference.posterior(model)
    X = np.column_stack([np.ones(6), model.design.encode(new)])
    names = np.array(model.design.terms.candidates)
    given = [gpm.reference.conditional(model, names[gamma == 1]) for gamma in exact.gamma]
    means = np.array([X @ each.mean for each in given])
    variances = np.array([np.diag(X @ each.covariance @ X.T) for each in given])
    mean = exact.probability @ means
    sd = np.sqrt(exact.probability @ (variances + (means - mean) ** 2))
    noise = exact.probability @ [each.noise_variance for each in given]
    close = 4 * standard_error(idata)
    line, observation = model.predict(idata, new, interval="mean"), model.predict(idata, new)
    assert np.all(np.abs(line["mean"] - mean) < close * sd)
    assert np.allclose(line.sd, sd, rtol=close)
    assert np.allclose(observation["mean"], line["mean"])
    assert np.allclose(observation.sd, np.sqrt(sd**2 + noise), rtol=close / 3)


@pytest.mark.parametrize("columns", [5, 300])
def test_intervals_are_the_quantiles_of_the_draws_dense_or_sparse(columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(190, columns))
    model = gpm.Model.from_arrays(X[:40], X[:40, 1] + rng.normal(size=40), max_size=2)
    idata = run(model, "enumerate")
    posterior = idata["posterior"].to_dataset().stack(sample=("chain", "draw"))
    means = X @ posterior["beta"].values + posterior["intercept"].values
    line = model.predict(idata, X, 0.8, interval="mean")
    assert np.allclose(line[["lower", "upper"]].T, np.quantile(means, [0.1, 0.9], axis=1))
    table = model.predict(idata, X, 0.8)
    for bound, share in ("lower", 0.1), ("upper", 0.9):
        z = (table[[bound]].to_numpy() - means) / posterior["sigma"].values
        assert np.allclose(ndtr(z).mean(axis=1), share, atol=1e-5)


@both
@pytest.mark.parametrize("interval", ["observation", "mean"])
def test_the_best_model_under_bic_gives_the_classical_intervals(engine, interval):
    data, new = frame(), frame(5, seed=1)
    data["y"] += data.c
    weights, new_weights = np.resize([1.0, 4.0], 60), np.array([1, 2, 3, 4, 5.0])
    model = gpm.Model("y ~ a + c + d", data, prior=gpm.BIC(), always=["a"], weights=weights)
    idata = run(model, engine)
    terms = gpm.top_models(idata).terms[1]
    X, Z = (np.column_stack([np.ones(len(rows)), rows[terms]]) for rows in (data, new))
    inverse, freedom = np.linalg.inv(X.T * weights @ X), 60 - X.shape[1]
    beta = inverse @ (X.T * weights) @ data.y
    leverage = np.diag(Z @ inverse @ Z.T) + (interval == "observation") / new_weights
    scale = np.sqrt(weights @ (data.y - X @ beta) ** 2 / freedom * leverage)
    table = model.predict(idata, new, estimator="best", interval=interval, weights=new_weights)
    assert np.allclose(table["mean"], Z @ beta, rtol=1e-10)
    # The 5% point of 4,000 draws has a standard error of 0.034, and far less when noise dominates.
    close = 4 * (0.034 if interval == "mean" else 0.005)
    bounds = table[["lower", "upper"]].sub(Z @ beta, axis=0).div(scale, axis=0)
    assert np.allclose(bounds, stats.t.interval(0.9, freedom), atol=close)


@both
def test_the_median_model_predicts_with_its_own_shrunk_coefficients(engine):
    model, idata = crime(engine)
    data = gpm.load_data("uscrime")
    given = gpm.reference.conditional(model, gpm.median_model(idata))
    table = model.predict(idata, data, estimator="median")
    assert np.allclose(table["mean"], given.mean[0] + model.design.rows.X @ given.mean[1:])


@pytest.mark.parametrize("estimator", ["average", "best", "median"])
def test_a_row_gets_the_same_prediction_whatever_comes_with_it(estimator):
    model, idata = crime("enumerate")
    new = gpm.load_data("uscrime").sample(200, replace=True, random_state=0)
    table = model.predict(idata, new, estimator=estimator)
    assert table.index.equals(new.index)
    pd.testing.assert_frame_equal(table, model.predict(idata, new, estimator=estimator))
    assert np.allclose(table[-1:], model.predict(idata, new[-1:], estimator=estimator), rtol=1e-9)
    assert np.allclose(table, model.predict(idata, pl.from_pandas(new), estimator=estimator))
    assert model.predict(idata, new[:0], estimator=estimator).shape == (0, 4)


def test_weights_of_new_rows_scale_the_noise():
    data = frame().assign(w=np.resize([1.0, 9.0], 60))
    model = gpm.Model("y ~ a + b", data, weights="w")
    idata = run(model, "enumerate")
    line, noise = model.predict(idata, data, interval="mean"), idata["posterior/sigma"].values ** 2
    for weights, values in ("w", data.w), (data.w, data.w), (4, 4):
        table = model.predict(idata, data, weights=weights)
        assert np.allclose(table.sd**2, line.sd**2 + noise.mean() / values)
    gap = model.predict(idata, data[:2], weights=[1, np.nan])
    assert list(gap.upper.isna()) == [False, True]


def coverage(n, p, engine, replications):
    """The share of 200 new responses in their 90% intervals, for each simulated data set.

    The truth is drawn from the prior, and so the expected share is 90% exactly.
    """
    rng, shares = np.random.default_rng(p), []
    priors = {"prior": gpm.FixedG("n"), "model_prior": gpm.Bernoulli(3 / p)}
    for seed in range(replications):
        X = rng.normal(size=(n + 200, p)) + 0.5 * rng.normal(size=(n + 200, 1))
        true = X[:, rng.random(p) < 3 / p]
        root = np.linalg.qr(true[:n] - true[:n].mean(axis=0), mode="r")
        beta = np.sqrt(n) * np.linalg.solve(root, rng.normal(size=len(root)))
        y = 1 + true @ beta + rng.normal(size=n + 200)
        model = gpm.Model.from_arrays(X[:n], y[:n], **priors)
        table = model.predict(run(model, engine, draws=200, chains=2, random_seed=seed), X[n:])
        shares.append(np.mean((table.lower < y[n:]) & (y[n:] < table.upper)))
    return np.array(shares)


@pytest.mark.parametrize(
    ("n", "p", "engine", "replications"), [(60, 10, "enumerate", 100), (60, 150, "sample", 25)]
)
def test_ninety_percent_intervals_cover_ninety_percent(n, p, engine, replications):
    shares = coverage(n, p, engine, replications)
    assert abs(shares.mean() - 0.9) < 3 * stats.sem(shares) < 0.035


@pytest.mark.parametrize(
    "other",
    [
        lambda data: gpm.Model("y ~ a + c", data),
        lambda data: gpm.Model("y ~ a + b", data[1:]),
        lambda data: gpm.Model("y ~ a + b", data.eval("a = 2 * a")),
        lambda data: gpm.Model("y ~ a + b", data.eval("b = b + 1")),
        lambda data: gpm.Model("y ~ a + b", data.eval("y = -y")),
        lambda data: gpm.Model("y ~ a + b", data, weights=np.full(60, 2.0)),
        lambda data: gpm.Model("y ~ a + b", data, always=["a"]),
        lambda data: gpm.Model("y ~ a + b", data, prior=gpm.HyperG()),
    ],
)
def test_a_result_of_another_model_is_refused(other):
    data = frame()
    idata = run(gpm.Model("y ~ a + b", data), "enumerate", draws=10)
    assert gpm.Model("y ~ a + b", data[::-1]).predict(idata, data).shape == (60, 4)
    with pytest.raises(ValueError, match="another model"):
        other(data).predict(idata, data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prob": 90}, "prob must"),
        ({"estimator": "BMA"}, "estimator must"),
        ({"interval": "confidence"}, "interval must"),
        ({"weights": [1, 2]}, "has 47 rows"),
        ({"weights": 0}, "above 0"),
        ({"weights": np.arange(47)}, "positive"),
        ({"weights": pd.Series(1.0, index=range(47)[::-1])}, "another order"),
        ({"weights": "w"}, "no column 'w'"),
    ],
)
def test_bad_options_are_named(options, message):
    model, idata = crime("enumerate")
    with pytest.raises(ValueError, match=message):
        model.predict(idata, gpm.load_data("uscrime"), **options)


@pytest.mark.parametrize("slope", [0, 0.03])
def test_a_count_far_from_the_data_is_refused_by_its_row(slope):
    rng = np.random.default_rng(1)
    year = rng.integers(60, 80, 100)
    data = pd.DataFrame({"year": year, "y": rng.poisson(3 * np.exp(slope * (year - 70)))})
    model = gpm.Model("y ~ year", data, family="poisson")
    idata, new = model.fit(random_seed=1), pd.DataFrame({"year": [75, 1975]}, ["near", "far"])
    for interval in "observation", "mean":
        with pytest.raises(ValueError, match="row far is too far"):
            model.predict(idata, new, interval=interval)
    assert model.predict(idata, new[:1]).eval("lower < mean < upper").all()


@pytest.mark.parametrize(("centre", "spread"), [(28, 0.5), (20, 4)])
def test_the_interval_of_a_huge_count_is_that_of_its_mean(centre, spread):
    eta = centre + spread * ndtri((np.arange(4000) + 0.5) / 4000)
    bounds = Poisson().forecast(eta[None], {}, np.ones(1), 0.05)[0, 2:]
    np.testing.assert_allclose((np.log(bounds) - centre) / spread, ndtri([0.05, 0.95]), atol=0.05)
