"""The t family: mistyped rows, the likelihood's modes, each row's weight, and its verdict."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from results import ENGINES, run
from scipy import stats

import gpm


def clean(n=100, seed=1):
    """Of five columns, a and b matter."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde"))
    return data.assign(y=5 + data.a + 0.7 * data.b + rng.normal(size=n))


def fit(data, family="t", engine="enumerate", draws=100, **options):
    return run(gpm.Model("y ~ .", data, family=family, **options), engine, draws=draws)


def inclusion(data, family="t"):
    return gpm.inclusion(fit(data, family, draws=5)).probability


def objections(idata):
    return {objection.kind: objection.text for objection in gpm.diagnose(idata).objections}


def test_two_mistypes_seldom_move_a_probability_by_a_tenth():
    moved, apart = [], []
    for seed in range(20):
        data = clean(seed=seed)
        mistyped = data.assign(y=data.y.mask(data.index < 2, 60 if seed % 2 else 10 * data.y))
        own = inclusion(data)
        moved.append((inclusion(mistyped) - own).abs().max())
        apart.append((inclusion(data, "gaussian") - own).abs().max())
    assert np.quantile(moved, 0.85) < 0.1
    assert np.quantile(apart, 0.85) < 0.1


@pytest.mark.parametrize("engine", ENGINES)
def test_following_the_normal_familys_objection_gives_the_clean_answer(engine, tmp_path):
    data = clean().assign(rare=np.arange(100) < 4).rename(index="id{}".format)
    expected, explained = inclusion(data, "gaussian"), gpm.r_squared(fit(data, "gaussian"))
    data.loc["id2", "y"] = 60
    assert 'family="t"' in objections(fit(data, "gaussian"))["outliers"]
    gpm.save(fit(data, engine=engine, draws=400), tmp_path / "t.nc")
    idata = gpm.load(tmp_path / "t.nc")
    assert_allclose(gpm.inclusion(idata).probability, expected, atol=0.1)
    assert not objections(idata)
    assert gpm.r_squared(idata)["mean"] == pytest.approx(explained["mean"], abs=0.05)
    table = gpm.outliers(idata)
    assert table.index[0] == "id2"
    assert table.probability.iloc[0] > 0.99 > 0.5 > table.probability.iloc[1]
    assert table.weight.iloc[0] < 0.01
    assert table.weight.median() == pytest.approx(1, abs=0.1)


def test_heavy_tails_are_cured_too():
    data = clean(n=400)
    data["y"] = data.a + 0.5 * data.b + np.random.default_rng(0).standard_t(3, 400)
    assert any('"t"' in text for text in objections(fit(data, "gaussian")).values())
    idata = fit(data)
    assert_allclose(gpm.coefficients(idata)["mean"].iloc[1:], [1, 0.5, 0, 0, 0], atol=0.2)
    assert not objections(idata)
    assert 2 < idata["posterior/nu"].median() < 6


@pytest.mark.parametrize("family", [gpm.StudentT(), gpm.StudentT(gross=0), gpm.StudentT(4, 0.1)])
def test_the_likelihood_with_outliers_matches_the_reference(family):
    data = clean(n=60)[["a", "c", "y"]]
    data.loc[:2, "y"] += [4, -7, 50]
    model = gpm.Model("y ~ .", data, family=family, prior=gpm.FixedG(40))
    idata, expected = run(model, "enumerate", draws=5), gpm.reference.posterior(model)
    assert_allclose(gpm.inclusion(idata).probability, expected.inclusion, atol=2e-3)
    assert float(idata["exact/log_evidence"]) == pytest.approx(expected.log_evidence, abs=0.02)


def test_the_density_and_the_simulation_are_of_one_mixture():
    family, shapes = gpm.StudentT(5, gross=0.2), {"sigma": np.array(2.0), "nu": np.array(5.0)}
    eta, sizes = np.full(20_000, 3.0), np.array(4.0)
    y = family.simulate(eta, shapes, sizes, np.random.default_rng(0))
    ordinary, gross = stats.t(5, 3, 1), stats.cauchy(3, 4)
    assert stats.kstest(y, lambda x: 0.8 * ordinary.cdf(x) + 0.2 * gross.cdf(x)).pvalue > 0.01
    expected = np.log(0.8 * ordinary.pdf(y) + 0.2 * gross.pdf(y))
    assert_allclose(family.log_density(y, eta, shapes, sizes), expected)


def test_the_companion_has_that_mixture_too():
    data = clean()
    data.loc[0, "y"] = 60
    model = gpm.Model("y ~ .", data, family="t")
    idata = run(model, "enumerate", draws=5)
    options = {"progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    theirs = pm.compute_log_likelihood(idata.copy(), model=model.companion(), **options)
    assert_allclose(model.add_predictive(idata)["log_likelihood/y"], theirs["log_likelihood/y"])


@pytest.mark.parametrize("family", ["t", gpm.StudentT(4)])
@pytest.mark.parametrize(("rows", "effect"), [(4, 100), (10, 50), (10, 1e4)])
def test_a_small_group_with_a_large_effect_does_not_pass_for_outliers(rows, effect, family):
    data = clean().assign(c=np.arange(100) < rows)
    data["y"] += effect * data.c
    data.loc[99, "y"] = 1e6
    idata = fit(data, family)
    assert gpm.coefficients(idata)["mean"].iloc[3] == pytest.approx(effect, abs=2)
    assert (gpm.outliers(idata).weight < 0.05).sum() == 1


@pytest.mark.parametrize(("rows", "value"), [(1, 999), (3, 100), (5, 10)])
def test_rows_with_a_mistyped_predictor_do_not_hold_its_slope(rows, value):
    data = clean()
    data["y"] += 2 * data.a
    data.loc[: rows - 1, "a"] = value
    idata = fit(data)
    assert gpm.coefficients(idata)["mean"]["a"] == pytest.approx(3, abs=0.35)
    assert set(gpm.outliers(idata).index[:rows]) == set(range(rows))


def test_a_small_sample_is_not_swayed_by_outliers_of_high_leverage():
    for seed in range(8):
        data = clean(n=16, seed=seed).drop(columns="e")
        data.loc[:1, list("abcd")] *= 4
        data["y"] = 10 * data.a + 5 * data.b + np.random.default_rng(seed).normal(size=16)
        data.loc[:1, "y"] += 60
        assert set(gpm.outliers(fit(data, draws=25)).index[:2]) == {0, 1}


def test_a_stated_t_gives_the_weights_of_its_formula():
    data = clean().assign(w=np.resize([1.0, 4.0], 100))
    idata = fit(data, gpm.StudentT(4), weights="w")
    draws = idata["posterior"].to_dataset().stack(each=("chain", "draw"))
    fitted = data[list("abcde")].to_numpy() @ draws.beta.values + draws.intercept.values
    standard = (
        (data[["y"]].to_numpy() - fitted) * data[["w"]].to_numpy() ** 0.5 / draws.sigma.values
    )
    table = gpm.outliers(idata).sort_index()
    assert list(table) == ["residual", "weight"]
    assert_allclose(table.residual, standard.mean(axis=1))
    assert_allclose(table.weight, (5 / (4 + standard**2)).mean(axis=1))
    with pytest.raises(ValueError, match=r"family=gpm.StudentT\(nu=4.0, gross=0.0\)"):
        gpm.Model("y ~ .", data, family="t", weights="w").predict(idata, data)


@pytest.mark.parametrize(
    "labels",
    [
        pd.date_range("2020-01-01", periods=100),
        pd.date_range("2020-01-01", periods=100, tz="UTC"),
        pd.MultiIndex.from_product([list("xy"), range(50)]),
        pd.Index([7] * 100),
    ],
    ids=["dates", "zoned", "pairs", "repeated"],
)
def test_any_row_labels_can_be_saved(labels, tmp_path):
    data = clean().set_axis(labels)
    data.iloc[3, -1] = 60
    gpm.save(fit(data, draws=5), tmp_path / "t.nc")
    assert str(gpm.outliers(gpm.load(tmp_path / "t.nc")).index[0]) == str(labels[3])


def test_what_the_t_cannot_fit_is_refused():
    data = clean()
    with pytest.raises(ValueError, match=r"60 of the 100 rows .* have the value 0"):
        fit(data.assign(y=data.y.where(data.index >= 60, 0)))
    with pytest.raises(ValueError, match="98 of 100 rows are fitted perfectly by 'a'"):
        fit(data.assign(y=(3 + 2 * data.a).where(data.index > 1, 60)))
    with pytest.raises(ValueError, match="gross must be"):
        gpm.StudentT(gross=0.5)
    with pytest.raises(ValueError, match="only a result of family='t'"):
        gpm.outliers(fit(data, "gaussian"))


def as_family(family, data, rng, spread=1.0):
    eta = 0.5 * data.a + 0.3 * data.b
    if family == "t":
        return data.assign(y=eta + 0.5 * spread * rng.standard_t(5, len(data)))
    return data.assign(y=np.exp(eta) * rng.gamma(16 / spread**2, spread**2 / 16, len(data)))


@pytest.mark.parametrize("family", ["t", "gamma"])
def test_the_verdict_looks_at_the_rows(family):
    rng, data = np.random.default_rng(0), clean(n=200).assign(c=np.arange(200) < 40)
    assert sum(bool(objections(fit(as_family(family, data, rng), family))) for _ in range(10)) <= 1
    noisy = as_family(family, data, rng, spread=1 + 3 * data.c)
    assert "where 'c" in objections(fit(noisy, family))["unequal spread"]
    alone = as_family(family, data.assign(c=data.index == 9), rng)
    alone.loc[9, "y"] = 60
    assert "Row 9 lies far from the others in 'c" in objections(fit(alone, family))["leverage"]
    assert not gpm.diagnose(fit(as_family(family, clean(n=12), rng), family)).rows_checked


def test_a_mistyped_amount_is_named_under_the_gamma_family():
    data = as_family("gamma", clean(), np.random.default_rng(0))
    data.loc[5, "y"] *= 1000
    text = objections(fit(data, "gamma"))["outliers"]
    assert text.startswith("Row 5 lies")
    assert 'the log of the response with family="t"' in text
    assert gpm.median_model(fit(data.assign(y=np.log(data.y)))) == ["a", "b"]
