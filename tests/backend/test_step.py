"""The step under the options and mishaps of `pm.sample`."""

import warnings

import numpy as np
import pytest
from problems import mixed_model

import gpm

SHORT = {"draws": 60, "tune": 20, "chains": 2, "sweeps": 4, "cores": 1, "random_seed": 1}
SHORT["progressbar"] = False


@pytest.fixture(scope="module")
def model():
    return mixed_model()


def interrupt_at(chain, number):
    def callback(trace, draw):
        if (draw.chain, draw.draw_idx) == (chain, number):
            raise KeyboardInterrupt

    return callback


def zarr_trace():
    from pymc.backends.zarr import ZarrTrace
    from zarr.storage import MemoryStore

    return ZarrTrace(MemoryStore(), draws_per_chunk=10)


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"compute_convergence_checks": True, "draws": 100},
        lambda: {"compile_kwargs": {"mode": "FAST_COMPILE"}},
        lambda: {"backend": "numba"},
        lambda: {"trace": zarr_trace()},
        lambda: {"discard_tuned_samples": False},
    ],
)
def test_options_of_pm_sample_leave_the_draws_alone(model, options):
    options = options()
    expected = model.sample(**SHORT | {"draws": options.get("draws", 60)})
    found = model.sample(**SHORT | options)
    np.testing.assert_array_equal(found.posterior["gamma"], expected.posterior["gamma"])
    np.testing.assert_allclose(found.sampled["inclusion"], expected.sampled["inclusion"])
    assert ("warmup_posterior" in found.children) == ("discard_tuned_samples" in options)


@pytest.mark.parametrize(
    "options", [dict, lambda: {"discard_tuned_samples": False}, lambda: {"trace": zarr_trace()}]
)
def test_ctrl_c_keeps_the_draws_if_there_are_any(model, options):
    with pytest.raises(KeyboardInterrupt):
        model.sample(callback=interrupt_at(0, 5), **SHORT | options())
    for chain, number, shape in [(0, 49, (1, 30)), (1, 69, (2, 50)), (1, 5, (1, 60))]:
        idata = model.sample(callback=interrupt_at(chain, number), **SHORT | options())
        assert idata.posterior["sigma"].shape == shape
        assert idata.attrs["interrupted"]


def test_an_error_in_tuning_is_not_taken_for_ctrl_c(model):
    with pytest.raises(ValueError, match="invalid literal"):
        model.sample(callback=lambda trace, draw: int("x"), **SHORT)


@pytest.mark.parametrize("saved_at", [7, 33])
def test_a_restored_sampling_state_goes_on_as_the_same_chain(model, saved_at):
    built = model.to_pymc()
    first, second = (gpm.ModelSpaceStep([built["gamma"]], sweeps=2, model=built) for _ in "ab")
    first.setup_chain(np.random.default_rng(0), 20, 60)
    point = {"gamma": np.zeros(8, np.int8)}
    for _ in range(saved_at):
        point = first.step(point)[0]
    second.sampling_state, twin = first.sampling_state, point
    for _ in range(40):
        (point, stats), (twin, twin_stats) = first.step(point), second.step(twin)
        np.testing.assert_equal((point, stats), (twin, twin_stats))


def test_making_the_step_leaves_the_warning_filters_alone(model):
    built, before = model.to_pymc(), list(warnings.filters)
    gpm.ModelSpaceStep([built["gamma"]], model=built)
    assert warnings.filters == before
