"""`Model.fit` where it samples."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from known import CRIME_INCLUSION, crime_model
from problems import two_modes

import gpm
from gpm.sampling.chain import Chain

QUIET = {"cores": 1, "progressbar": False, "random_seed": 1}


@pytest.fixture(scope="module")
def growth():
    return gpm.Model("y ~ .", gpm.load_data("growth"))


@pytest.fixture(scope="module")
def tidy():
    """No row is suspect, so the verdict runs no chains of its own."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((72, 41))
    return gpm.Model.from_arrays(X, X[:, :8].sum(axis=1) / 3 + rng.normal(size=72))


@pytest.fixture
def never_enumerate(monkeypatch):
    monkeypatch.setattr("gpm.enumeration.engine.is_quick", lambda problem, seconds: False)


@pytest.mark.parametrize("target", [0.003, 0.002])
def test_fit_stops_soon_after_the_target(growth, target):
    idata = growth.fit(draws=150, target_mcse=target, **QUIET)
    assert idata.posterior["sigma"].shape == (4, 150)
    assert target / 2 < gpm.inclusion(idata).mcse.max() <= target
    assert "under the target" in str(gpm.diagnose(idata))


@pytest.mark.usefixtures("never_enumerate")
def test_errors_after_an_early_stop_match_the_spread_over_seeds():
    setting = ("scaled-inv-chi2-p", "uniform", "")
    model, z = crime_model(*setting), []
    for seed in range(25):
        idata = model.fit(draws=100, target_mcse=0.003, **QUIET | {"random_seed": seed})
        found = gpm.inclusion(idata)
        z.append((found.probability - CRIME_INCLUSION[setting]) / found.mcse)
    assert 0.8 < np.sqrt(np.mean(np.square(z))) < 1.25


def test_twins_share_their_place_in_a_large_model():
    """Among 50 certain terms, swaps are kept for the twins, which no flip can exchange."""
    rng = np.random.default_rng(4)
    X = rng.standard_normal((250, 200))
    X[:, 50] = X[:, 0] + 0.02 * X[:, 50]
    model = gpm.Model.from_arrays(X, X[:, :50].sum(axis=1) + rng.standard_normal(250))
    idata, others = model.fit(draws=100, **QUIET), [f"x{number}" for number in range(2, 51)]
    twins = gpm.inclusion(idata).probability[["x1", "x51"]]
    first, second = (model.log_bayes_factor([twin, *others]) for twin in twins.index)
    assert gpm.diagnose(idata).mixed
    assert twins.sum() == pytest.approx(1, abs=0.08)
    assert np.log(twins["x1"] / twins["x51"]) == pytest.approx(first - second, abs=0.3)


def test_a_run_that_mixes_quickly_discards_no_draws(tidy, monkeypatch):
    draw, spent = Chain.draw, []

    def counted(chain, walker, count, sweeps):
        spent.append(count * sweeps * (count > 1))  # Tuning keeps one draw of each stretch.
        return draw(chain, walker, count, sweeps)

    monkeypatch.setattr(Chain, "draw", counted)
    idata = tidy.fit(draws=128, target_mcse=0.0003, **QUIET)
    assert sum(spent) > 4 * 4 * 32 * max(spent[:20])
    assert idata.attrs["sweeps"] == sum(spent) // (4 * 128)


def test_fit_keeps_to_its_budget(tidy, monkeypatch):
    default = tidy.sample(1, tune=0, chains=1, **QUIET).attrs["sweeps"] * 1250
    draw, spent = Chain.draw, []

    def counted(chain, walker, count, sweeps):
        spent.append(count * sweeps)
        return draw(chain, walker, count, sweeps)

    monkeypatch.setattr(Chain, "draw", counted)
    idata = tidy.fit(draws=100, chains=2, target_mcse=1e-6, budget=2, **QUIET)
    assert "budget of 2" in str(gpm.diagnose(idata))
    assert 0.9 < sum(spent) / (2 * 2 * default) < 1.02


@pytest.mark.parametrize(("at", "draws"), [(5, None), (30, 21), (150, 200)])
def test_ctrl_c_keeps_the_draws_so_far(tidy, monkeypatch, at, draws):
    """Tuning takes 16 calls, and each batch of seven draws one for each of four chains."""
    draw, calls = Chain.draw, itertools.count(1)

    def interrupted(*arguments):
        if next(calls) == at:
            raise KeyboardInterrupt
        return draw(*arguments)

    monkeypatch.setattr(Chain, "draw", interrupted)
    if draws is None:
        with pytest.raises(KeyboardInterrupt):
            tidy.fit(draws=200, **QUIET)
        return
    idata = tidy.fit(draws=200, target_mcse=1e-6, **QUIET)
    assert idata.posterior["sigma"].shape == (4, draws)
    assert "interrupted" in str(gpm.diagnose(idata))
    assert next(calls) < at + 5


@pytest.mark.parametrize("shape", [{"chains": 1, "draws": 100}, {"chains": 2, "draws": 1}])
def test_fit_spends_no_budget_on_having_too_little_to_judge(growth, shape):
    diagnosis = gpm.diagnose(growth.fit(target_mcse=0.1, budget=5, **shape, **QUIET))
    assert "under the target" in diagnosis.summary
    assert "too little to judge" in diagnosis.problems[0]


def test_a_seed_gives_the_same_result_on_any_number_of_cores():
    model = gpm.Model("y ~ .", two_modes(300))
    one, three = (model.fit(draws=100, **QUIET | {"cores": cores}) for cores in (1, 3))
    assert one.posterior.equals(three.posterior)
    assert one.sampled.equals(three.sampled)


def test_an_unguarded_script_needs_neither_pymc_nor_a_process(tmp_path):
    (tmp_path / "script.py").write_text(
        "import multiprocessing, sys, gpm\n"
        "multiprocessing.set_start_method('spawn')\n"
        "idata = gpm.Model('y ~ .', gpm.load_data('growth')).fit(cores=2, draws=100)\n"
        "print(idata.attrs['engine'], 'pymc' in sys.modules)\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert done.stdout.split() == ["sampling", "False"], done.stderr
