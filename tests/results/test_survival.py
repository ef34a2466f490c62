"""What users do with the result of Cox's model."""

from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from problems import z_scores
from responses import survival_frame
from results import run

import gpm

NEW = pd.DataFrame({"karno": [40, 80], "age": 60, "trt": 1}, index=["weak", "fit"])
SURVFIT = np.array([[0.54402, 0.16960, 0.00870], [0.85377, 0.63080, 0.29167]])
SURVFIT_ERRORS = np.array([[0.05527, 0.04473, 0.00658], [0.03030, 0.05058, 0.05892]])
"""From R's survfit of coxph(Surv(time, event) ~ karno + age), at 30, 100 and 300 days."""
KARNO, KARNO_ERROR = -0.0337068, 0.0051985


@cache
def veteran():
    """In effect, the one model with karno and age under flat priors."""
    formula, data = "Surv(time, event) ~ karno + age + trt", gpm.load_data("veteran")
    model = gpm.Model(formula, data, always=["karno", "age"], prior=gpm.FixedG(1e12))
    return model, run(model, "enumerate")


def test_hazard_ratios_are_those_of_coxph():
    model, idata = veteran()
    table = gpm.coefficients(idata)
    assert table.index.tolist() == ["karno", "age", "trt"]
    assert table["mean"]["karno"] == pytest.approx(KARNO, abs=0.08 * KARNO_ERROR)
    assert table["sd"]["karno"] == pytest.approx(KARNO_ERROR, rel=0.05)
    average = gpm.load_data("veteran")[list(NEW)].mean().to_frame().T
    assert_allclose(model.predict(idata, average), [[1, 0, 1, 1]], atol=1e-9)
    higher = model.predict(idata, average.assign(karno=average.karno + 10))
    bounds = np.exp(10 * (KARNO + 1.645 * KARNO_ERROR * np.array([-1, 1])))
    assert_allclose(higher[["lower", "upper"]], [bounds], rtol=0.01)


@pytest.mark.parametrize("estimator", ["average", "best"])
def test_curves_and_their_errors_are_those_of_survfit(estimator):
    model, idata = veteran()
    curves = model.survival(idata, NEW, [30, 100, 300], prob=1e-3, estimator=estimator)
    assert curves.index[1] == ("weak", 100)
    median, sd = (curves[name].to_numpy().reshape(2, 3) for name in ("lower", "sd"))
    # An estimate and a posterior's median differ by a fraction of a standard error.
    assert_allclose((median - SURVFIT) / SURVFIT_ERRORS, 0, atol=0.25)
    assert_allclose(sd, SURVFIT_ERRORS, atol=0.003)


def test_bands_cover_the_true_curve():
    covered, times = [], np.array([0.2, 0.6, 1.2])
    for seed in range(30):
        data = survival_frame(seed=seed)
        model = gpm.Model("Surv(time, event) ~ a + b + offset(0.5 * (f == 'v'))", data)
        new = data.head(3)
        curves = model.survival(run(model, "enumerate", draws=100), new, times)
        truth = np.exp(-np.outer(np.exp(0.7 * new.a + 0.5 * (new.f == "v")), times)).ravel()
        covered.append(np.mean((curves.lower < truth) & (truth < curves.upper)))
    assert np.mean(covered) == pytest.approx(0.9, abs=3 * np.std(covered) / np.sqrt(30))


def test_a_curve_spans_the_follow_up_and_says_nothing_beyond_it():
    model, idata = veteran()
    curve = model.survival(idata, NEW).loc["fit"]
    assert (curve.index[0], curve.index[-1]) == (0, 999)
    assert curve.iloc[0].tolist() == [1, 0, 1, 1]
    assert curve[["mean", "lower", "upper"]].diff().max().max() <= 1e-12
    gaps = model.survival(idata, NEW.assign(age=[np.nan, 60]), [10, 1000])["mean"]
    assert gaps.isna().tolist() == [True, True, False, True]
    assert model.survival(idata, NEW, 1000).isna().all(axis=None)
    for times in -1, [], "soon", [np.nan]:
        with pytest.raises(ValueError, match="times must be"):
            model.survival(idata, NEW, times)
    with pytest.raises(ValueError, match="over the limit"):
        model.survival(idata, NEW, np.arange(1e6 + 1))


def test_the_check_holds_kaplan_meier_and_its_bands_tell_a_misfit():
    data = gpm.load_data("veteran")
    alone = run(gpm.Model("Surv(time, event) ~ age", data), "enumerate", draws=50)
    observed = (
        alone["kaplan_meier/observed"].sel(risk="all").sel(time=[30, 100, 300], method="ffill")
    )
    assert_allclose(observed, [0.700435007004350, 0.417994507196793, 0.117058638789024])

    def share_outside(data):
        idata = run(gpm.Model("Surv(time, event) ~ .", data), "enumerate", draws=50)
        check = idata["kaplan_meier"]
        return float(((check.observed < check.lower) | (check.observed > check.upper)).mean())

    data = survival_frame(n=1000)
    assert share_outside(data) < 0.15
    assert share_outside(data.assign(time=data.time.where(data.a < 0, data.time**2))) > 0.3


def test_a_saved_result_gives_the_same_curves_plots_and_report(tmp_path):
    model, idata = veteran()
    gpm.save(idata, tmp_path / "cox.nc")
    loaded = gpm.load(tmp_path / "cox.nc")
    curves = model.survival(loaded, NEW)
    pd.testing.assert_frame_equal(curves, model.survival(idata, NEW))
    lines = gpm.plot_survival(curves, figure=Figure()).get_viz("plot").lines
    assert_allclose(lines[1].get_ydata(), curves.loc["fit", "mean"])
    assert len(gpm.plot_kaplan_meier(loaded, figure=Figure()).get_viz("plot").lines) == 3
    gpm.write_report(loaded, tmp_path / "cox.html")
    assert "against Kaplan-Meier" in (tmp_path / "cox.html").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="1 to 10 rows"):
        gpm.plot_survival(model.survival(idata, gpm.load_data("veteran"), 5))


def test_a_result_for_other_events_is_refused():
    data = survival_frame(rounded=True)
    idata = run(gpm.Model("Surv(time, event) ~ .", data), "enumerate", draws=5)
    pair = data[data.time == 1].groupby("event").head(1).index
    data.loc[pair, "event"] = 1 - data.event[pair]
    with pytest.raises(ValueError, match="another model"):
        gpm.Model("Surv(time, event) ~ .", data).survival(idata, data.head())


def test_what_needs_a_distribution_of_the_times_is_refused_by_name():
    model, idata = veteran()
    for call in (
        model.companion,
        model.sample_prior_predictive,
        lambda: model.add_predictive(idata),
        lambda: model.predict(idata, NEW, interval="observation"),
    ):
        with pytest.raises(ValueError, match="family 'cox' cannot give"):
            call()


def test_the_pymc_model_gives_the_same_result():
    model = gpm.Model("Surv(time, event) ~ .", survival_frame())
    with model.to_pymc():
        options = {"progressbar": False, "compute_convergence_checks": False, "random_seed": 1}
        idata = model.complete(pm.sample(200, tune=50, chains=2, cores=1, **options))
    exact = gpm.inclusion(run(model, "enumerate", draws=5)).probability
    assert z_scores(idata, exact).abs().max() < 4.5
    assert "kaplan_meier" in idata.children
