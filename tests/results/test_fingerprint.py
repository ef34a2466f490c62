"""Whether a result's prior on g is the model's."""

import numpy as np
import pytest
from known import DATA
from results import frame, run

import gpm
from gpm.results.fingerprint import fingerprint

PREDICTED = {"average": [6.6471569, 7.1192431], "best": [6.6416946, 7.1759128]}
"""What gpm 0.1.0 gave for the first two rows, from format_1_defaults.nc."""


def predicts(fitted, other):
    data = frame()
    model = gpm.Model("y ~ a + b", data, prior=fitted)
    return model.with_priors(other).predict(run(model, "enumerate", draws=10), data.head(2))


def custom(power):
    return gpm.CustomPrior(lambda g: -power * np.log1p(g))


@pytest.mark.parametrize(
    ("fitted", "other"),
    [
        (gpm.FixedG(10), gpm.FixedG(10.0)),
        (gpm.FixedG("n"), gpm.FixedG(np.int64(60))),
        (custom(1.5), custom(1.5)),
        (custom(1.5), gpm.HyperG(3)),
    ],
    ids=repr,
)
def test_the_same_prior_written_otherwise_is_accepted(fitted, other):
    assert predicts(fitted, other).shape == (2, 4)


@pytest.mark.parametrize(
    ("fitted", "other"),
    [
        (custom(1.5), custom(1.6)),
        (gpm.FixedG(10), gpm.FixedG(10.01)),
        (gpm.Robust(), gpm.Robust(rho=0.5)),
        (gpm.ScaledInvChi2(), gpm.ScaledInvChi2(approximate=True)),
    ],
    ids=repr,
)
def test_another_prior_is_refused(fitted, other):
    with pytest.raises(ValueError, match="another model: its prior on g"):
        predicts(fitted, other)


def test_a_result_under_the_defaults_of_format_1_names_them_and_then_predicts_as_it_did():
    data, idata = gpm.load_data("uscrime"), gpm.load(DATA / "format_1_defaults.nc")
    with pytest.raises(
        ValueError, match=r"Build the model with prior=gpm\.ScaledInvChi2"
    ) as refusal:
        gpm.Model("y ~ Ed * Po1 + Ineq", data).predict(idata, data)
    line = str(refusal.value).partition("Build the model with ")[2]
    model = eval(f"gpm.Model('y ~ Ed * Po1 + Ineq', data, {line})")
    assert (model.prior, model.model_prior) == (gpm.ScaledInvChi2("p"), gpm.Uniform())
    for estimator, expected in PREDICTED.items():
        found = model.predict(idata, data.head(2), estimator=estimator)["mean"]
        np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("printed", ["10", "10.0", "np.float64(10.0)", "np.int64(10)"])
def test_format_1_compares_printed_priors_by_their_numbers(printed):
    data, idata = gpm.load_data("uscrime"), gpm.load(DATA / "format_1_enumerate.nc")
    idata.attrs["prior"] = f"FixedG(g={printed})"
    model = gpm.Model("y ~ .", data, prior=gpm.FixedG(10))
    assert model.predict(idata, data.head(2)).shape == (2, 4)
    with pytest.raises(ValueError, match="another model"):
        model.with_priors(gpm.FixedG(100)).predict(idata, data.head(2))


def test_the_fingerprint_sees_the_trials_but_not_the_order_of_the_rows():
    data = frame().assign(hits=np.arange(60) % 4, tries=5)
    same, reversed_rows, other = (
        fingerprint(gpm.Model("p(hits, tries) ~ a + b", rows).design)
        for rows in (data, data[::-1], data.assign(tries=6))
    )
    assert same == pytest.approx(reversed_rows, abs=1e-9)
    assert abs(same - other) > 1e-3
