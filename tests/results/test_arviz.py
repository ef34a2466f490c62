"""ArviZ's everyday plots and summaries, on each kind of result."""

from functools import cache

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from known import DATA
from results import ENGINES, frame, run

import gpm

# ArviZ divides by the variance of a term that is always in, and calls outdated xarray methods.
pytestmark = pytest.mark.filterwarnings(
    "ignore:(divide by zero|invalid value) encountered:RuntimeWarning",
    "ignore:Your data appears to have a single value",
    "ignore:Estimated shape parameter of Pareto",  # there are few draws
    "ignore:.* is deprecated:FutureWarning",
)
KINDS = [*ENGINES, "offset"]
MODEL = gpm.Model("y ~ a * b + f", frame())


@cache
def result(kind):
    idata = with_idle_groups() if kind == "offset" else run(MODEL, kind, draws=100, chains=2)
    return MODEL.add_predictive(idata, random_seed=1)


def with_idle_groups():
    """Centred group effects where the groups do not differ: a funnel, which NUTS cannot follow."""
    with pm.Model():
        level = pm.Normal("level", sigma=pm.HalfNormal("spread", 2), shape=10)
        gamma = gpm.Indicators("gamma", MODEL)
        gpm.LogMarginal("log_marginal", MODEL, gamma, offset=level[np.arange(60) // 6])
        options = {"cores": 1, "progressbar": False, "compute_convergence_checks": False}
        raw = pm.sample(
            300, tune=200, chains=2, random_seed=1, nuts={"target_accept": 0.6}, **options
        )
    return MODEL.complete(raw, random_seed=1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("plot", ["forest", "ridge", "trace_dist", "rank_dist", "ppc_dist"])
def test_a_plot_draws(kind, plot):
    figure = getattr(az, f"plot_{plot}")(result(kind)).get_viz("figure")
    assert any(axes.lines or axes.collections for axes in figure.axes)
    if plot in ("forest", "ridge"):
        assert "f[T.low]" in {text.get_text() for axes in figure.axes for text in axes.texts}
    plt.close(figure)


@pytest.mark.parametrize("kind", KINDS)
def test_the_summary_has_a_row_for_each_parameter_and_none_for_a_row(kind):
    table = az.summary(result(kind), round_to="none")
    assert len(table) == 4 + 5 + 4 + (11 if kind == "offset" else 0)
    expected = result(kind)["posterior/beta"].sel(coefficient="a").mean().item()
    assert table.loc["beta[a]", "mean"] == pytest.approx(expected)
    assert -100 < az.loo(result(kind)).elpd < -80


@pytest.mark.parametrize("plot", ["ridge", "rank_dist"])
def test_a_plot_draws_where_g_and_every_indicator_are_constant(plot):
    model = gpm.Model("y ~ a", frame(), prior=gpm.FixedG("n"))
    figure = getattr(az, f"plot_{plot}")(run(model, "enumerate", draws=100)).get_viz("figure")
    assert any(axes.lines for axes in figure.axes)
    plt.close(figure)


def test_a_result_of_format_1_plots_once_loaded():
    idata = gpm.load(DATA / "format_1_sample.nc").sel(term=["Ineq"], coefficient=["Ineq"])
    idata["posterior/gamma"].values[:] = 1
    figure = az.plot_rank_dist(idata, var_names=["gamma", "beta"]).get_viz("figure")
    assert len(figure.axes) == 4
    plt.close(figure)


def test_an_offset_of_format_1_moves_to_its_own_group(tmp_path):
    old = xr.load_datatree(DATA / "format_1_sample.nc")
    offsets = np.random.default_rng(0).normal(size=(*old["posterior/sigma"].shape, 47))
    old["posterior/offset"] = xr.DataArray(offsets, dims=("chain", "draw", "offset_dim_0"))
    old.to_netcdf(tmp_path / "old.nc")
    idata = gpm.load(tmp_path / "old.nc")
    assert "offset" not in idata["posterior"]
    np.testing.assert_array_equal(idata["offsets/offset"], offsets)


def test_the_verdict_sees_the_trouble_of_nuts():
    idata = result("offset").copy(deep=True)
    idata["posterior/spread"].values[0] += 1  # Whether the chains part by themselves is luck.
    objections = {each.kind: each.text for each in gpm.diagnose(idata).objections}
    assert "divergences" in objections
    assert "'spread'" in objections["other samplers"]
    assert gpm.diagnose(result("offset")).rows_checked
