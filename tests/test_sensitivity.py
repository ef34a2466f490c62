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
    assert table.shape == (5, 5)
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


def test_the_engine_is_named_once_and_a_warning_names_its_prior(caplog):
    model = gpm.Model("y ~ a + b", frame(), max_size=1)
    with caplog.at_level("INFO", "gpm"):
        gpm.prior_sensitivity(model, {"one": gpm.BIC(), "two": gpm.Robust()})
    assert [line.split()[0] for line in caplog.messages] == ["Enumerating", "one:", "two:"]
