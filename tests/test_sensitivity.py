import numpy as np
import pytest
from known import CRIME_INCLUSION, crime_model
from results import frame

import gpm


def test_each_column_replaces_only_the_priors_that_it_names():
    priors = {
        "robust": gpm.Robust(),
        "sizes": gpm.BetaBinomial(),
        "both": (gpm.HyperG(), gpm.BetaBinomial()),
    }
    table = gpm.prior_sensitivity(crime_model("fixed-g-n", "uniform"), priors, progressbar=False)
    expected = {
        "robust": CRIME_INCLUSION["robust", "uniform", ""],
        "sizes": CRIME_INCLUSION["fixed-g-n", "beta-binomial", ""],
        "both": CRIME_INCLUSION["hyper-g", "beta-binomial", ""],
    }
    assert list(table.columns) == list(expected)
    for name, probability in expected.items():
        assert np.allclose(table[name], probability[table.index], atol=1e-8)
    assert table.attrs["mcse"] == dict.fromkeys(expected, 0.0)


def test_the_default_starts_with_the_models_own_prior_and_repeats_none():
    model = gpm.Model("y ~ .", frame(), prior=gpm.Robust())
    table = gpm.prior_sensitivity(model, progressbar=False)
    assert table.shape == (5, 7)
    assert table.columns[0] == repr(gpm.Robust())
    assert np.allclose(table[repr(gpm.Robust())], gpm.reference.posterior(model).inclusion)


def test_priors_that_print_alike_each_get_a_column():
    priors = [gpm.Bernoulli([0.1, 0.2]), gpm.Bernoulli([0.1, 0.9])]
    table = gpm.prior_sensitivity(gpm.Model("y ~ a + d", frame()), priors, progressbar=False)
    odds = table.loc["d"] / (1 - table.loc["d"])
    assert odds.iloc[1] / odds.iloc[0] == pytest.approx(36)


@pytest.mark.parametrize("priors", [[], ["robust"], "robust", [gpm.Robust], [None], [()]])
def test_anything_but_priors_is_refused(priors):
    with pytest.raises(ValueError, match="prior"):
        gpm.prior_sensitivity(gpm.Model("y ~ .", frame()), priors)


def test_the_default_has_the_papers_priors_and_varies_the_expected_size():
    model = gpm.Model("y ~ .", gpm.load_data("uscrime"), model_prior=gpm.BetaBinomial(mean_size=3))
    table = gpm.prior_sensitivity(model, draws=10, progressbar=False)
    paper = CRIME_INCLUSION["scaled-inv-chi2-p", "uniform", ""]
    assert np.allclose(table["Mukhopadhyay and Samanta"], paper[table.index], atol=1e-8)
    for size in (1.5, 6):
        other = gpm.BetaBinomial(1, 15 / size - 1)
        expected = gpm.inclusion(model.with_priors(model_prior=other).enumerate(draws=10))
        assert np.allclose(table[f"BetaBinomial(a=1, mean_size={size})"], expected.probability)


def test_a_nested_prior_is_kept_in_every_column():
    table = gpm.prior_sensitivity(gpm.Model("y ~ d + a", frame(), model_prior=gpm.Nested()))
    assert table.shape == (2, 5)
    assert (table.loc["d"] >= table.loc["a"]).all()


def test_the_engine_and_an_objection_are_given_once(caplog):
    model = gpm.Model("y ~ a + b", frame(), max_size=1)
    with caplog.at_level("INFO", "gpm"):
        gpm.prior_sensitivity(model, {"one": gpm.Robust(), "two": gpm.Robust()})
    engine, objection = (line for line in caplog.messages if not line.startswith("Compiling"))
    assert engine.startswith("Enumerating")
    assert objection.startswith("Under one; two:")
