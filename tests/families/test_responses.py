"""What users do with a response that is not normal: build, predict, check and save."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from responses import FAMILIES, frame, real_model, respond, simulated_model
from results import run
from scipy import stats
from scipy.special import expit

import gpm
from gpm.cli import main
from gpm.sampling import schedule
from gpm.sampling.cost import dearness


@pytest.mark.parametrize(
    ("values", "event"),
    [([0, 1], "1"), ([False, True], "True"), (["no", "yes"], "yes"), ([1, 2], "2"), ([-1, 1], "1")],
)
def test_two_values_are_bernoulli_and_the_event_is_named(values, event):
    data = frame("bernoulli")
    model = gpm.Model("y ~ a + f", data.assign(y=np.array(values)[data.y]))
    assert f"bernoulli, with the logit link; the event is {event}," in repr(model)
    assert_allclose(model.design.rows.y, data.y)
    assert gpm.Model("y ~ a", data, family="gaussian").family.name == "gaussian"


@pytest.mark.parametrize(
    ("formula", "family", "y", "message"),
    [
        ("y", "poisson", [0, 2, -1, 3], "cannot be negative; row 2 .* -1"),
        ("y", "negativebinomial", [0, 2, 1.5, 3], "whole number.*offset.*row 2 .* 1.5"),
        ("y", "poisson", [0, 0, 0, 0], "one value|constant"),
        ("y", "gamma", [1, 2, 0, 3], "above 0; row 2"),
        ("y", "bernoulli", [0, 1, 2, 1], "two values.*has 3"),
        ("y", None, list("abca"), "'a', 'b', 'c'"),
        ("p(y, m)", None, [0, 1, 7, 2], "more successes than trials; row 2"),
        ("p(y, m)", None, [0, 1, 0.5, 2], "whole numbers"),
        ("p(y, m)", None, [5, 5, 5, 5], "one value"),
        ("p(y, m)", "poisson", [0, 1, 2, 2], "needs family 'binomial'"),
        ("y", "logistic", [0, 1, 0, 1], "family must be one of"),
    ],
)
def test_a_bad_response_names_its_cause(formula, family, y, message):
    data = pd.DataFrame({"y": y * 2, "m": 5, "x": np.arange(8.0) ** 2})
    with pytest.raises(ValueError, match=message):
        gpm.Model(f"{formula} ~ x", data, family=family)


def test_what_cannot_work_is_refused_by_name(tmp_path):
    data = frame("bernoulli")
    data.to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(ValueError, match="'bernoulli' needs the rows in memory"):
        gpm.Model("y ~ a", tmp_path / "rows.parquet")
    with pytest.raises(ValueError, match="closed form for normal errors"):
        gpm.Model("y ~ a", data, prior=gpm.ScaledInvChi2(approximate=True)).fit()
    with pytest.raises(ValueError, match="how often its row occurs"):
        gpm.Model("y ~ a", data, weights=data.w / data.w.sum())
    with pytest.raises(ValueError, match=r"forced columns 'f\[T.w\]' separate"):
        gpm.Model("y ~ a + f", data.assign(y=data.y * (data.f != "w")), always=["f"]).fit()
    model = gpm.Model("y ~ a", data)
    with pm.Model(), pytest.raises(ValueError, match="family 'bernoulli'"):
        gpm.LogMarginal("marginal", model, gpm.Indicators("gamma", model), offset=data.o)


@pytest.fixture(scope="module", params=FAMILIES)
def fitted(request):
    model = simulated_model(request.param)
    return request.param, model, run(model, "enumerate", draws=500)


def predictors(model, idata, new):
    posterior = idata["posterior"]
    slopes = posterior["beta"].values.reshape(-1, posterior.sizes["coefficient"])
    return (
        model.design.encode(new) @ slopes.T
        + posterior["intercept"].values.ravel()
        + new[["o"]].values
    )


def test_predictions_are_on_the_scale_of_the_response(fitted):
    family, model, idata = fitted
    new = frame(family, 6, seed=1).assign(o=np.linspace(-1, 3, 6), m=np.arange(1, 61, 10))
    link = {"bernoulli": expit, "binomial": expit, "t": np.positive}.get(family, np.exp)
    means, found = link(predictors(model, idata, new)), model.predict(idata, new, interval="mean")
    assert_allclose(found["mean"], means.mean(axis=1))
    assert_allclose(found[["lower", "upper"]].T, np.quantile(means, [0.05, 0.95], axis=1))
    assert model.predict(idata, new).equals(found) == (link is expit)
    best = model.predict(idata, new, estimator="best", interval="mean")
    assert np.all(np.abs(best["mean"] - found["mean"]) < 2 * found["sd"])


def test_an_observations_interval_matches_pymc_on_the_companion(fitted):
    family, model, idata = fitted
    if family == "t":  # `predict` is for a row that is no gross error.
        model = simulated_model(gpm.StudentT(gross=0), data=frame(family))
        idata = run(model, "enumerate", draws=500)
    new = frame(family, 6, seed=1).assign(o=np.linspace(-1, 3, 6), m=np.arange(1, 61, 10))
    data = {"X": model.design.encode(new), "offset": new.o}
    data |= {"trials": new.m} if family == "binomial" else {}
    with model.companion():
        pm.set_data(data, coords={"row": new.index})
        drawn = (
            pm.sample_posterior_predictive(
                idata,
                predictions=True,
                random_seed=1,
                progressbar=False,
                compile_kwargs={"mode": "FAST_COMPILE"},
            )["predictions/y"].values.reshape(-1, 6)
            / data.get("trials", new.m * 0 + 1).values
        )
    found = model.predict(idata, new, prob=0.8, interval="observation")
    assert np.all(np.abs(drawn.mean(axis=0) - found["mean"]) < 4.5 * found["sd"] / np.sqrt(2000))
    squares = (drawn - found["mean"].values) ** 2
    error = squares.std(axis=0) / np.sqrt(2000)
    assert np.all(np.abs(squares.mean(axis=0) - found["sd"] ** 2) < 4.5 * error + 1e-3)
    slack = 4.5 * np.sqrt(0.09 / 2000)
    for bound, level in (found.lower.values, 0.1), (found.upper.values, 0.9):
        assert np.all(np.mean(drawn < bound, axis=0) < level + slack)
        assert np.all(np.mean(drawn <= bound, axis=0) > level - slack)


def test_checks_and_files_work(fitted, tmp_path):
    family, model, idata = fitted
    idata, data = model.add_predictive(idata.copy(), random_seed=1), frame(family)
    if family == "poisson":
        expected = stats.poisson.logpmf(data[["y"]], np.exp(predictors(model, idata, data)))
        assert_allclose(idata["log_likelihood/y"].values.reshape(-1, len(data)), expected.T)
    assert 1 < az.loo(idata).p < 9
    assert gpm.diagnose(idata).ok
    gpm.save(idata, tmp_path / "result.nc")
    xr.testing.assert_identical(gpm.load(tmp_path / "result.nc"), idata)
    other = "t" if family != "t" else "gaussian"
    with pytest.raises(ValueError, match=f"family=.{family}"):
        gpm.Model("y ~ a + b + c + f + offset(o)", data, family=other).predict(idata, data)


def test_a_normal_model_takes_an_offset():
    data = frame("t")
    model, moved = (
        gpm.Model("y ~ a + f + offset(o)", data),
        gpm.Model("y ~ a + f", data.assign(y=data.y - data.o)),
    )
    idata, plain = run(model, "enumerate"), run(moved, "enumerate")
    assert_allclose(gpm.inclusion(idata).probability, gpm.reference.posterior(model).inclusion)
    assert_allclose(model.predict(idata, data).upper, moved.predict(plain, data).upper + data.o)
    logs = (
        each.add_predictive(it)["log_likelihood/y"] for each, it in [(model, idata), (moved, plain)]
    )
    assert_allclose(*logs)


def kinds(model, **options):
    return [each.kind for each in gpm.diagnose(run(model, "enumerate", **options)).objections]


def test_overdispersion_is_named_and_its_cure_works():
    data = gpm.load_data("biochemists")
    assert kinds(real_model("biochemists"), draws=100) == ["overdispersion"]
    assert kinds(gpm.Model("y ~ .", data, family="negativebinomial"), draws=100) == []
    assert kinds(real_model("insurance"), draws=100) == []
    rng = np.random.default_rng(0)
    x = rng.standard_normal(80)
    y = rng.binomial(30, expit(x + rng.standard_normal(80)))
    assert kinds(gpm.Model.from_arrays(x, y, trials=np.full(80, 30)), draws=100) == [
        "overdispersion"
    ]


@pytest.mark.parametrize("family", ["bernoulli", "poisson", "negativebinomial"])
def test_a_mistyped_predictor_that_hides_an_effect_is_named(family):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((200, 4))
    y = X[:, 0] + rng.logistic(size=200) > 0
    y = y if family == "bernoulli" else rng.poisson(np.exp(0.5 * X[:, 0]))
    assert kinds(gpm.Model.from_arrays(X, y, family=family)) == []
    X[np.flatnonzero(y == 0)[0], 0] = 999
    assert "leverage" in kinds(gpm.Model.from_arrays(X, y, family=family))


@pytest.mark.parametrize("family", ["poisson", "negativebinomial"])
def test_a_mistyped_count_that_sways_the_answer_is_named(family):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((300, 4))
    y = rng.poisson(np.exp(1 + 0.3 * X[:, 0]))
    y[X[:, 1].argmax()] = 999
    assert "outliers" in kinds(gpm.Model.from_arrays(X, y, family=family))


def test_a_laplace_error_that_matters_is_named():
    rng = np.random.default_rng(1)
    X = 1.0 * (rng.random((100, 12)) < 0.03)  # Each column is set in about three rows.
    y = 2 * X[:, :6].sum(axis=1) + rng.logistic(size=100) > 1.5
    model = gpm.Model.from_arrays(X[:, X.any(axis=0)], y)
    assert "laplace error" in kinds(model, draws=16_000)
    assert kinds(real_model("birthwt")) == []


@pytest.mark.parametrize("family", ["bernoulli", "poisson", "gamma"])
def test_clean_data_seldom_meets_an_objection(family):
    rng, objected = np.random.default_rng(0), 0
    for _ in range(20):
        X = rng.standard_normal((200, 5))
        y = respond(family, 0.5 * X[:, 0] - 0.3 * X[:, 1], None, rng)
        objected += bool(kinds(gpm.Model.from_arrays(X, y, family=family), draws=50))
    assert objected <= 2


@pytest.mark.parametrize(
    ("family", "flat", "information"),
    [("gaussian", {"sigma": 2.0}, 1 / 4), ("poisson", {}, None), ("gamma", {"alpha": 5.0}, 5)],
)
def test_the_prior_predictive_has_the_stated_prior(family, flat, information):
    data = frame("gamma" if family == "gaussian" else family)
    model = gpm.Model("y ~ b", data, family=family, prior=gpm.FixedG(9), model_prior=gpm.Uniform())
    drawn = model.sample_prior_predictive(2000, intercept=stats.norm(1, 0.1), random_seed=0, **flat)
    slopes = drawn["prior/beta"].values.ravel()
    sd = np.sqrt(9 / ((information or data.y.mean()) * len(data) * data.b.var(ddof=0)))
    assert stats.kstest(slopes[slopes != 0], stats.norm(0, sd).cdf).pvalue > 1e-3
    assert stats.binomtest(np.count_nonzero(slopes), 2000).pvalue > 1e-3
    levels = drawn["prior/intercept"].values.ravel() + slopes * data.b.mean()
    assert stats.kstest(levels, stats.norm(1, 0.1).cdf).pvalue > 1e-3
    typical = float(drawn["prior_predictive/y"].mean())
    assert typical == pytest.approx(1 if family == "gaussian" else np.e, rel=0.05)


def test_the_prior_predictive_asks_for_what_is_flat():
    model = gpm.Model("y ~ a + c", frame("t"), always=["c"])
    with pytest.raises(ValueError, match="'intercept', 'sigma', 'c' is flat"):
        model.sample_prior_predictive()
    drawn = model.sample_prior_predictive(50, intercept=0, sigma=stats.halfnorm(), forced={"c": 2})
    slopes = drawn["prior/beta"].values[0]
    assert np.all(slopes[slopes[:, 0] == 0, 1] == 2)
    assert az.plot_ppc_dist(drawn, group="prior_predictive", num_samples=5).viz is not None


def test_the_command_takes_a_family(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = frame("poisson")
    data.to_csv("rows.csv", index=False)
    options = "--family poisson --weights w --seed 1 --predict rows.csv --predictions out.csv"
    formula = ["--formula", "y ~ a + f + offset(o)"]
    assert main(["fit", "rows.csv", *formula, *options.split(), "--report", "fit.html"]) == 0
    assert "poisson, with the log link" in capsys.readouterr().out
    model = gpm.Model(formula[1], data, family="poisson", weights="w")
    expected = model.predict(model.fit(random_seed=1), data)
    assert_allclose(pd.read_csv("out.csv", index_col=0), expected)
    assert "poisson" in (tmp_path / "fit.html").read_text(encoding="utf-8")


def test_the_budget_counts_the_work_of_dear_scores():
    rng = np.random.default_rng(0)
    spent = []
    for rows in 200, 20_000:
        X = rng.standard_normal((rows, 40))
        problem = gpm.Model.from_arrays(X, rng.random(rows) < 0.5).problem
        varied = (rng.random((100, 40)) < 0.2).astype(np.int8)
        plan = schedule.sampling(problem, varied.mean(axis=0), [], None)
        spent.append(dearness(problem, plan, varied, sweeps=1))
    assert spent[1] > 20 * spent[0]
    assert dearness(problem, plan, varied[np.zeros(100, int)], sweeps=1) < spent[1] / 20
