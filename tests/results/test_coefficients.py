import numpy as np
import pandas as pd
import pytest
from known import CRIME_COEFFICIENTS, DATA, PRIORS, crime_model
from responses import FAMILIES, simulated_model
from results import crime, frame, run

import gpm
from gpm.results.coefficients.marginals import of_draws
from gpm.results.coefficients.shapes import Mixtures

POINTS = [gpm.FixedG(2), gpm.LocalEmpiricalBayes(), gpm.BIC()]


def awkward_model(prior, **options):
    """Few rows, columns far from zero in unlike units, a factor, a forced term and weights."""
    data = frame(24).eval("b = 1e3 * (b + a + 3)").eval("c = 1e-2 * (c + a + 3)")
    weights = np.random.default_rng(0).uniform(0.2, 5, 24)
    return gpm.Model("y ~ .", data, prior=prior, always=["b"], weights=weights, **options)


def draws_of(idata):
    posterior = idata["posterior"]
    return np.dstack([posterior["intercept"], posterior["beta"]]).reshape(posterior["g"].size, -1)


@pytest.mark.parametrize("prior", CRIME_COEFFICIENTS.prior.unique())
def test_crime_means_and_sds_are_exact(prior):
    expected = CRIME_COEFFICIENTS.query("prior == @prior").set_index("term")
    found = gpm.coefficients(run(crime_model(prior, "uniform"), "enumerate", draws=5))
    assert list(found.columns[:4]) == ["mean", "sd", "lower", "upper"]
    for figure in "mean", "sd":
        assert ((found[figure] - expected[figure]) / expected.sd).abs().max() < 1e-4


@pytest.mark.parametrize("prior", [*PRIORS.values(), *POINTS], ids=repr)
def test_moments_match_the_reference_under_every_prior(prior):
    model = awkward_model(prior)
    found, exact = (
        gpm.coefficients(run(model, "enumerate", draws=5)),
        gpm.reference.posterior(model),
    )
    for figure in "mean", "sd":
        assert np.allclose((found[figure][1:] - getattr(exact, figure)) / exact.sd, 0, atol=1e-6)
    one, given = model.coefficients(["f", "a"]), gpm.reference.conditional(model, ["f", "a"])
    held = found.index.isin(one.index)
    assert list(found.index[~held]) == ["c", "d"]
    assert np.allclose(one["mean"], np.asarray(given.mean)[held], rtol=1e-6)
    assert np.allclose(one.sd**2, np.diag(given.covariance)[held], rtol=1e-6)


@pytest.mark.parametrize("prior", [gpm.HyperG(), gpm.LocalEmpiricalBayes(), gpm.BIC()], ids=repr)
@pytest.mark.parametrize("conditional", [False, True])
def test_intervals_and_signs_agree_with_many_draws(prior, conditional):
    idata = run(awkward_model(prior, model_prior=gpm.Uniform()), "enumerate", draws=10_000)
    owner = idata["design/term_of_column"].values
    inside = np.insert(idata["posterior/gamma"].values[..., owner], 0, 1, axis=-1) == 1
    table, inside = (
        gpm.coefficients(idata, 0.8, conditional=conditional),
        inside.reshape(40_000, -1),
    )
    for row, drawn, held in zip(table.itertuples(), draws_of(idata).T, inside.T, strict=True):
        drawn = drawn[held] if conditional else drawn
        slack, nudge = 4.5 * np.sqrt(0.25 / len(drawn)), 1e-9 * row.sd
        assert np.mean(drawn > 0) == pytest.approx(row.positive, abs=slack)
        assert np.mean(drawn < 0) == pytest.approx(row.negative, abs=slack)
        for bound, level in (row.lower, 0.1), (row.upper, 0.9):
            assert np.mean(drawn < bound - nudge) - slack < level
            assert np.mean(drawn <= bound + nudge) + slack > level


def test_one_model_under_bic_is_least_squares():
    from scipy import stats

    data = frame(15)
    line = stats.linregress(data.a, data.y)
    row = gpm.Model("y ~ .", data, prior=gpm.BIC()).coefficients("a", 0.99).loc["a"]
    expected = stats.t(13, line.slope, line.stderr)
    assert np.allclose([row.lower, row.upper], expected.interval(0.99), rtol=1e-7)
    assert row.negative == pytest.approx(line.pvalue / 2)


@pytest.mark.parametrize("columns", [10, 22])
def test_exact_figures_depend_on_neither_the_seed_nor_the_order(columns):
    data = gpm.load_data("growth")
    names = list(data.columns.drop("y")[:columns])
    first, second = (
        gpm.coefficients(
            run(gpm.Model("y ~ .", data[["y", *order]]), "enumerate", draws=seed, random_seed=seed)
        )
        for order, seed in [(names, 3), (names[::-1], 4)]
    )
    pd.testing.assert_frame_equal(first, second.loc[first.index], rtol=1e-7, atol=1e-13)


@pytest.mark.parametrize("engine", ["enumerate", "sample"])
def test_the_stated_error_covers_the_true_one(engine, monkeypatch):
    model, exact = crime("enumerate")
    monkeypatch.setattr("gpm.enumeration.engine._LEADING_OF_SMALL_SPACE", 50)
    idata = run(model, engine, draws=500)
    found, truth = gpm.coefficients(idata), gpm.coefficients(exact)
    errors = (found["mean"] - truth["mean"]) / found.mcse
    assert errors.abs().max() < 4.5
    assert errors.std() > 0.3
    assert (found.mcse < 0.025 * found.sd).all()
    middle = gpm.load_data("uscrime").mean()
    line = found["mean"].iloc[0] + found["mean"].iloc[1:] @ middle.drop("y")
    assert line == pytest.approx(middle["y"])


def test_figures_given_inclusion_average_to_the_others():
    model = gpm.Model("y ~ .", frame(), prior=gpm.BIC(), model_prior=gpm.Bernoulli(mean_size=2))
    idata = run(model, "enumerate", draws=5)
    given, averaged = gpm.coefficients(idata, conditional=True), gpm.coefficients(idata)
    assert np.allclose(given.positive + given.negative, 1)
    for figure in "mean", "positive":
        assert np.allclose(given[figure] * given.probability, averaged[figure])


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_standardized_coefficients_are_those_of_scaled_data(family):
    data = frame().eval("b = 50 + 7 * (b + a)")[["y", "a", "b", "c"]]
    data["y"] = data.y.abs().round()
    scales = data.std() if family == "gaussian" else data.std().mask(data.columns == "y", 1)
    plain, scaled = (
        run(gpm.Model("y ~ .", each, always=["a"], family=family), "enumerate")
        for each in (data, data / scales)
    )
    found, expected = gpm.coefficients(plain, standardized=True), gpm.coefficients(scaled)
    pd.testing.assert_frame_equal(found, expected.iloc[1:], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_other_families_join_their_draws_to_the_exact_probabilities(family):
    model = simulated_model(family, always=["a"])
    idata = run(model, "enumerate", draws=250)
    table, draws = gpm.coefficients(idata, conditional=True), draws_of(idata)
    slopes = np.ma.masked_equal(draws[:, 2:], 0)
    slack = 5 * slopes.std(axis=0) * np.sqrt(2 / slopes.count(axis=0))
    assert np.all(np.abs(table["mean"][2:] - slopes.mean(axis=0)) < slack)
    assert np.all(np.abs(table.sd[2:] - slopes.std(axis=0)) < slack)
    ends = table.loc["a", ["lower", "upper"]] - np.quantile(draws[:, 1], [0.05, 0.95])
    assert ends.abs().max() < 0.45 * table.sd["a"]
    other = run(model, "enumerate", draws=250, random_seed=2)
    assert table.equals(gpm.coefficients(other, conditional=True))
    averaged = gpm.coefficients(idata)
    assert np.allclose(averaged["mean"], table["mean"] * table.probability)
    assert (np.abs(averaged["mean"] - draws.mean(axis=0)) < 0.2 * averaged.sd).all()
    one, given = model.coefficients(["f"]), gpm.reference.conditional(model, ["f"])
    assert (np.abs(one["mean"] - np.delete(given.mean, [2, 3])) < 0.25 * one.sd).all()
    if family != "t":
        ratios = gpm.coefficients(idata, ratios=True)[["ratio", "lower", "upper"]]
        assert np.allclose(np.log(ratios), averaged[["mean", "lower", "upper"]][1:])


def test_the_shape_kept_from_draws_has_their_quantiles():
    values = np.random.default_rng(0).gamma(2, size=(20_000, 1)) - 0.5
    given = of_draws(None, values, shaped=True)
    mixture, only = Mixtures(given.components, given.mean, given.sd), np.array([1])
    assert mixture.signs(only)[1].item() == pytest.approx(np.mean(values < 0), abs=1e-3)
    for level in 0.05, 0.5, 0.95:
        found = mixture.quantiles(only, np.ones(1), level).item()
        assert found == pytest.approx(np.quantile(values, level), abs=0.01)


def test_cox_has_hazard_ratios_and_no_intercept():
    model = gpm.Model("Surv(time, event) ~ .", gpm.load_data("veteran"))
    idata = run(model, "enumerate", draws=100)
    assert list(gpm.coefficients(idata).index) == list(model.design.terms.columns)
    assert 0.95 < gpm.coefficients(idata, ratios=True).ratio["karno"] < 0.98


@pytest.mark.parametrize("engine", ["enumerate", "sample"])
def test_a_result_of_the_first_format_is_described_by_its_draws(engine):
    idata = gpm.load(DATA / f"format_1_{engine}.nc")
    draws, table = draws_of(idata), gpm.coefficients(idata)
    expected = [draws.mean(axis=0), draws.std(axis=0), *np.quantile(draws, [0.05, 0.95], axis=0)]
    assert np.allclose(table.iloc[:, :4].T, expected)
    with pytest.raises(ValueError, match="Fit the model again"):
        gpm.coefficients(idata, standardized=True)
    with pytest.raises(ValueError, match=r"'gaussian'.* no ratio"):
        gpm.coefficients(idata, ratios=True)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_bayes_factor_between_two_models(family):
    model = simulated_model("poisson") if family == "poisson" else awkward_model(gpm.Robust())
    model = model.with_priors(model_prior=gpm.SizePrior([1, 1, 0, 0, 0]))
    first, second = (gpm.reference.log_marginal(model, each) for each in (["a", "f", "c"], ["c"]))
    found = model.log_bayes_factor(["a", "f", "c"], against=["c"])
    assert found == pytest.approx(first - second, abs=1e-7 if family == "gaussian" else 0.02)


def test_a_named_model_must_exist():
    with pytest.warns(UserWarning, match="probability zero"):
        model = gpm.Model("y ~ a + b + c", frame().eval("c = a - b"))
    with pytest.raises(ValueError, match="cannot find 'z'"):
        model.coefficients(["a", "z"])
    with pytest.raises(ValueError, match="depend on each other"):
        model.log_bayes_factor(["a", "b", "c"])


def test_a_sum_over_every_model_has_no_error_at_all():
    data = gpm.load_data("uscrime").iloc[:, -9:].assign(y=gpm.load_data("uscrime").y)
    assert not gpm.coefficients(gpm.Model("y ~ .", data).fit(random_seed=1))["mcse"].any()
