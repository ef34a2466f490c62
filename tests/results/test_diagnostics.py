import numpy as np
import pymc as pm
import pytest
from problems import mixed_model, two_modes

import gpm

QUIET = {"cores": 1, "progressbar": False, "random_seed": 1}


@pytest.fixture(scope="module")
def growth():
    return gpm.Model("y ~ .", gpm.load_data("growth"))


@pytest.fixture(scope="module")
def tecator():
    return gpm.Model("fat ~ .", gpm.load_data("tecator"), model_prior=gpm.Bernoulli(0.05))


def test_healthy_runs_pass(growth):
    diagnosis = gpm.diagnose(growth.sample(draws=500, **QUIET))
    assert diagnosis.mixed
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
