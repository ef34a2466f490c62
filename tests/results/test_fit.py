import numpy as np
import pandas as pd
import pytest
import responses
from known import DATA
from results import ENGINES, crime, frame, run
from scipy import stats

import gpm
from gpm.families.student.family import _SET_ASIDE


def direct_r_squared(mean, y, weights=None):
    """From (draw, row)."""

    def variance(values):
        centred = values - np.average(values, axis=1, weights=weights)[:, None]
        return np.average(centred**2, axis=1, weights=weights)

    return variance(mean) / (variance(mean) + variance(y - mean))


def predictors(model, idata):
    beta, rows = idata["posterior/beta"].values, model.design.rows
    eta = beta.reshape(-1, beta.shape[-1]) @ rows.X.T + (0 if rows.offset is None else rows.offset)
    return eta + idata["posterior/intercept"].values.reshape(-1, 1)


def assert_r_squared(idata, draws):
    found = gpm.r_squared(idata)
    expected = [draws.mean(), draws.std(), *np.quantile(draws, [0.05, 0.95])]
    np.testing.assert_allclose(found, expected, atol=0.25 * draws.std())


@pytest.mark.parametrize("prior", [gpm.HyperG(), gpm.BIC()], ids=repr)
@pytest.mark.parametrize("always", [[], ["b", "f"]])
def test_the_normal_r_squared_is_that_of_the_draws(prior, always):
    data = frame(30).assign(w=np.linspace(0.5, 3, 30))
    model = gpm.Model("y ~ .", data, prior=prior, always=always, weights="w")
    idata = run(model, "enumerate")
    assert_r_squared(idata, direct_r_squared(predictors(model, idata), data.y.values, data.w))


@pytest.mark.parametrize("family", responses.FAMILIES)
def test_r_squared_and_residuals_in_every_family(family):
    data = responses.frame(family, n=600)
    model = responses.simulated_model(family, "a + f + offset(o)", data)
    idata = run(model, "enumerate", draws=200)
    mean, y = model.family.mean(predictors(model, idata)), data.y.to_numpy()
    if family == "binomial":
        y = np.concatenate([np.arange(m) < hits for hits, m in zip(y, data.m, strict=True)])
        mean = mean.repeat(data.m, axis=1)
    if family == "t":
        ordinary = gpm.outliers(idata).residual.sort_index().abs().to_numpy() < _SET_ASIDE
        mean, y = mean[:, ordinary], y[ordinary]
    assert_r_squared(idata, direct_r_squared(mean, y))
    table = gpm.residuals(idata)
    assert stats.kstest(table.residual, "norm").pvalue > 0.01
    assert stats.spearmanr(table.residual, table.observed - table.fitted).statistic > 0.7
    pd.testing.assert_frame_equal(table, model.residuals(idata))


def test_residuals_show_a_wrong_family():
    data = responses.frame("negativebinomial", n=600)
    idata = run(responses.simulated_model("poisson", data=data), "enumerate", draws=50)
    assert gpm.residuals(idata).residual.std() > 1.15


def test_cox_has_both_through_its_hazards():
    rng = np.random.default_rng(0)
    x, end = rng.normal(size=(800, 2)), rng.exponential(2, 800)
    time = rng.exponential(np.exp(-x[:, 0]))
    model = gpm.Model.from_arrays(x + 5, np.minimum(time, end), event=time < end)
    idata = run(model, "enumerate", draws=100)
    assert gpm.r_squared(idata)["mean"] == pytest.approx(1 / (1 + np.pi**2 / 6), abs=0.06)
    residual = gpm.residuals(idata).residual
    assert stats.kstest(residual, "norm").pvalue > 0.01
    truth = stats.norm.isf(np.exp(-time * np.exp(x[:, 0])))
    assert np.median(np.abs(residual - truth)[time < end]) < 0.1


def test_the_effects_of_groups_are_part_of_the_fit():
    data = frame(300).assign(site=np.arange(300) % 10).eval("y = y + site")
    idata = run(gpm.Model("y ~ a + b + f + (1|site)", data), "enumerate", draws=100)
    assert gpm.r_squared(idata)["mean"] == pytest.approx(1 - 1 / data.y.var(), abs=0.03)
    assert gpm.residuals(idata).residual.std() == pytest.approx(1, abs=0.1)


def test_a_result_keeps_a_bounded_sample_of_rows_by_their_labels(tmp_path):
    data = frame(3000).rename(index="id{}".format)
    model = gpm.Model("y ~ .", data)
    gpm.save(run(model, "enumerate", draws=5), tmp_path / "tall.nc")
    idata = gpm.load(tmp_path / "tall.nc")
    some, every = gpm.residuals(idata), model.residuals(idata)
    assert (len(some), len(every)) == (2000, 3000)
    assert np.allclose(some, every.loc[some.index])
    assert np.allclose(every.observed, data.y)
    assert len(gpm.plot_residuals(every).get_viz("figure").axes) == 2


@pytest.mark.parametrize("engine", ENGINES)
def test_the_map_of_top_models_has_each_models_signs(engine):
    model, idata = crime(engine)
    signs = idata[f"{'exact' if engine == 'enumerate' else 'sampled'}/top_sign"].to_pandas()
    for rank, terms in gpm.top_models(idata, 3).terms.items():
        expected = np.sign(model.coefficients(terms)["mean"]).reindex(signs.columns, fill_value=0)
        assert list(signs.loc[rank]) == list(expected)


def test_a_result_of_the_first_format_gives_what_it_can():
    idata = gpm.load(DATA / "format_1_enumerate.nc")
    legend = gpm.plot_top_models(idata, 1).get_viz("figure").legends[0]
    assert "positive" in [text.get_text() for text in legend.get_texts()]
    for summary in gpm.r_squared, gpm.residuals:
        with pytest.raises(ValueError, match=r"gpm 0\.1\.0 does not hold"):
            summary(idata)
