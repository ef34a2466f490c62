import numpy as np
import pymc as pm
import pytest
from problems import mixed_model, two_modes

import gpm
from gpm.sampling.chain import Chain

QUIET = {"cores": 1, "progressbar": False, "random_seed": 1}


@pytest.fixture(scope="module")
def growth():
    return gpm.Model("y ~ .", gpm.load_data("growth"))


@pytest.fixture(scope="module")
def tecator():
    return gpm.Model("fat ~ .", gpm.load_data("tecator"), model_prior=gpm.Bernoulli(0.05))


def test_healthy_runs_pass(growth):
    diagnosis = gpm.diagnose(growth.sample(draws=500, **QUIET))
    assert diagnosis.ok
    assert diagnosis.table.loc["log posterior", "ess"] > 1000
    assert gpm.diagnose(mixed_model().enumerate(progressbar=False)).ok


def test_a_starved_run_is_flagged(tecator):
    diagnosis = gpm.diagnose(tecator.sample(draws=100, tune=0, sweeps=1, **QUIET))
    assert not diagnosis.mixed
    assert "chains disagree" in str(diagnosis)
    assert "Run longer" in str(diagnosis)


def test_chains_stuck_in_different_modes_are_flagged():
    model = gpm.Model("y ~ .", two_modes())
    starts = [{"gamma": np.isin(np.arange(14), pair).astype("int8")} for pair in ([0, 1], [2, 3])]
    with model.to_pymc() as built:
        step = pm.BinaryGibbsMetropolis([built["gamma"]])
        raw = pm.sample(
            200,
            tune=0,
            chains=2,
            step=step,
            initvals=starts,
            compute_convergence_checks=False,
            **QUIET,
        )
    diagnosis = gpm.diagnose(model.complete(raw))
    assert diagnosis.never_moved == ("x1", "x2", "x3", "x4")
    assert diagnosis.largest_mcse > 0.2


def test_mass_at_the_size_limit_is_flagged():
    model = gpm.Model("y ~ .", gpm.load_data("uscrime"), max_size=3)
    for idata in (model.enumerate(progressbar=False), model.sample(draws=200, **QUIET)):
        diagnosis = gpm.diagnose(idata)
        assert diagnosis.mixed
        assert "size limit of 3" in diagnosis.problems[0]


def test_fit_samples_on_to_the_target(growth):
    first = gpm.diagnose(growth.sample(draws=100, **QUIET)).largest_mcse
    idata = growth.fit(draws=100, target_mcse=first / 2, **QUIET)
    assert gpm.inclusion(idata).mcse.max() < first / 2
    assert "under the target" in str(gpm.diagnose(idata))


def test_fit_says_when_the_budget_ends(growth):
    idata = growth.fit(draws=100, target_mcse=1e-6, budget=4, **QUIET)
    assert "budget of 4" in str(gpm.diagnose(idata))


@pytest.mark.parametrize(("at", "shape"), [(100, (1, 49)), (400, (2, 99)), (1010, (4, 200))])
def test_ctrl_c_keeps_the_draws_so_far(growth, monkeypatch, at, shape):
    draw, calls = Chain.draw, iter(range(1, 10**9))

    def interrupted(*arguments):
        if next(calls) == at:
            raise KeyboardInterrupt
        return draw(*arguments)

    monkeypatch.setattr(Chain, "draw", interrupted)
    idata = growth.fit(draws=200, target_mcse=1e-6, **QUIET)
    assert idata.posterior["sigma"].shape in (shape, (1, 200))
    assert "interrupted" in str(gpm.diagnose(idata))
    assert next(calls) < at + 5


def test_fit_spends_no_budget_on_having_one_chain(growth):
    diagnosis = gpm.diagnose(growth.fit(chains=1, draws=100, target_mcse=0.1, budget=5, **QUIET))
    assert "under the target" in diagnosis.summary
    assert "too little to judge" in diagnosis.problems[0]
