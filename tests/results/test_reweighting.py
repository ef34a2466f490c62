import numpy as np
import pytest
import responses
from known import CRIME_INCLUSION, MODEL_PRIORS, PRIORS
from results import ENGINES, crime, run

import gpm
from gpm.results.reweighting import sensitivity_to_size


@pytest.mark.parametrize("engine", ENGINES)
def test_sensitivity_from_a_result_matches_the_exact_answers(engine):
    model, idata = crime(engine)
    settings = [("robust", "uniform"), ("hyper-g", "beta-binomial")]
    priors = {prior: (PRIORS[prior], MODEL_PRIORS[on_models]) for prior, on_models in settings}
    table = gpm.prior_sensitivity(model, priors, idata=idata)
    for prior, on_models in settings:
        errors = table[prior] - CRIME_INCLUSION[prior, on_models, ""]
        assert errors.abs().max() <= 4 * table.attrs["mcse"][prior] + 1e-7
    assert any(table.attrs["mcse"].values()) == (engine == "sample")


def test_a_prior_too_far_from_the_draws_is_named_and_left_out():
    model, idata = crime("sample")
    table = gpm.prior_sensitivity(model, [gpm.Uniform(), gpm.Bernoulli(0.001)], idata=idata)
    assert (list(table), table.attrs["omitted"]) == (["Uniform()"], ["Bernoulli(q=0.001)"])
    with pytest.raises(ValueError, match="another prior on models"):
        gpm.prior_sensitivity(model.with_priors(model_prior=gpm.Bernoulli(0.3)), idata=idata)


def test_another_family_is_reweighted_by_its_own_scores(monkeypatch):
    monkeypatch.setattr("gpm.results.reweighting.FEW_MODELS", 0)
    model = responses.simulated_model("poisson", always=["c"])
    table = gpm.prior_sensitivity(model, gpm.FixedG(5), idata=run(model, "enumerate"))
    exact = gpm.inclusion(run(model.with_priors(gpm.FixedG(5)), "enumerate", draws=5))
    assert np.allclose(table.iloc[:, 0], exact.probability, atol=0.03)


def test_doubled_odds_need_no_model():
    model, idata = crime("enumerate")
    exact = run(model.with_priors(model_prior=gpm.Bernoulli(2 / 3)), "enumerate", draws=5)
    doubled = sensitivity_to_size(idata).iloc[:, -1]
    assert np.allclose(doubled, gpm.inclusion(exact).probability, atol=0.05)
