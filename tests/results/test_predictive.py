import dataclasses

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
from results import ENGINES, frame, run
from scipy import stats

import gpm

WEIGHTS = np.resize([1.0, 2.0, 3.0, 4.0], 60)


@pytest.fixture(scope="module", params=ENGINES)
def checked(request):
    model = gpm.Model("y ~ .", frame(), weights=WEIGHTS, prior=gpm.Robust())
    return model, model.add_predictive(run(model, request.param, draws=500), random_seed=1)


def means_and_scales(model, idata):
    beta, intercept, sigma = (idata["posterior"][v].values for v in ("beta", "intercept", "sigma"))
    return beta @ model.design.rows.X.T + intercept[..., None], sigma[..., None] / np.sqrt(WEIGHTS)


def test_the_groups_hold_normal_replicates_and_densities(checked):
    means, scales = means_and_scales(*checked)
    idata = checked[1]
    assert np.allclose(idata["log_likelihood/y"], stats.norm.logpdf(frame().y, means, scales))
    residuals = (idata["posterior_predictive/y"].values - means) / scales
    assert stats.kstest(residuals.ravel(), "norm").pvalue > 1e-3


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # inside ArviZ
@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")  # a row may pass 0.7
def test_arviz_checks_and_compares(checked):
    _, idata = checked
    poor = gpm.Model("y ~ c + d", frame(), weights=WEIGHTS)
    other = poor.add_predictive(run(poor, "enumerate"), random_seed=1)
    assert list(az.compare({"poor": other, "good": idata}).index) == ["good", "poor"]
    assert 3 < az.loo(idata).p < 10
    for plot in az.plot_ppc_dist, az.plot_loo_pit:
        figure = plot(idata, backend="matplotlib").get_viz("figure")
        assert figure.axes[0].has_data()
        plt.close(figure)


def test_the_companion_gives_the_same_likelihood_and_predicts_new_rows(checked):
    model, idata = checked
    new, weights = frame(7, seed=1), np.arange(1.0, 8)
    with model.companion():
        computed = pm.compute_log_likelihood(idata, extend_inferencedata=False, progressbar=False)
        again = pm.sample_posterior_predictive(idata, random_seed=1, progressbar=False)
        pm.set_data({"X": model.design.encode(new), "weights": weights}, coords={"row": new.index})
        drawn = pm.sample_posterior_predictive(
            idata, predictions=True, random_seed=1, progressbar=False
        )
    assert np.allclose(computed["y"], idata["log_likelihood/y"])
    assert again["posterior_predictive/y"].shape == (4, 500, 60)
    table, y = model.predict(idata, new, weights=weights), drawn["predictions/y"].values
    assert np.all(np.abs(y.mean((0, 1)) - table["mean"]) < 4 * table.sd / np.sqrt(2000))
    assert np.allclose(y.std((0, 1)), table.sd, rtol=4 / np.sqrt(4000))


def test_too_many_values_are_refused_and_the_advice_works(monkeypatch):
    model = gpm.Model("y ~ .", frame())
    idata = run(model, "enumerate")
    monkeypatch.setattr("gpm.results.predictive.MOST_CELLS", 6000)
    with pytest.raises(ValueError, match="at most 100 draws"):
        model.add_predictive(idata)
    assert "log_likelihood" not in idata.children
    fewer = model.add_predictive(idata.isel(draw=slice(25), missing_dims="ignore"))
    assert fewer["log_likelihood/y"].shape == (4, 25, 60)


def test_other_data_and_streamed_rows_are_refused():
    model = gpm.Model("y ~ .", frame())
    idata = run(model, "enumerate", draws=10)
    for other in frame(seed=1), frame()[::-1]:
        with pytest.raises(ValueError, match="another model"):
            gpm.Model("y ~ .", other).add_predictive(idata)
    model.design = dataclasses.replace(model.design, rows=None)
    for call in model.companion, lambda: model.add_predictive(idata):
        with pytest.raises(ValueError, match="streamed"):
            call()


def test_a_bare_sample_with_an_offset_and_an_own_prior(tmp_path):
    data, shift = frame(), np.linspace(-5, 5, 60)
    model = gpm.Model("y ~ a + b", data.assign(y=data.y + shift))
    with pm.Model():
        gamma = gpm.Indicators("gamma", model, probability=0.3)
        gpm.LogMarginal("log_marginal", model, gamma, offset=shift)
        raw = pm.sample(
            300,
            tune=50,
            chains=2,
            cores=1,
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
        )
    idata = model.add_predictive(model.complete(raw, random_seed=1), random_seed=1)
    table, replicates = model.predict(idata, data), idata["posterior_predictive/y"].values
    error = replicates.mean((0, 1)) - shift - table["mean"]
    assert np.all(np.abs(error) < 5 * table.sd / np.sqrt(600))
    with pytest.raises(ValueError, match="offset"):
        model.predict(idata, data, estimator="best")
    assert gpm.inclusion(idata).log_bayes_factor.isna().all()
    gpm.write_report(idata, tmp_path / "report.html")
    assert ">nan<" not in (tmp_path / "report.html").read_text(encoding="utf-8")
