import numpy as np
import pytest
from known import LOG_BAYES_FACTORS, PRIORS

import gpm
from gpm.families.gaussian.direct import log_bayes_factor
from gpm.families.gaussian.table import BayesFactors

OTHERS = [
    gpm.LocalEmpiricalBayes(),
    gpm.BIC(),
    gpm.ScaledInvChi2(approximate=True),
    gpm.BetaPrime(0.3, 2),
    gpm.Robust(rho=0.5),
    gpm.CustomPrior(lambda g: -np.log(g), lower=1, upper=1e4),
]


@pytest.mark.parametrize("name", LOG_BAYES_FACTORS.prior.unique())
def test_tables_match_forty_digit_quadrature(name):
    for row in LOG_BAYES_FACTORS.query("prior == @name").itertuples():
        value = BayesFactors(PRIORS[name], row.n, row.p)(row.k, row.one_minus_r2)
        assert value == pytest.approx(row.log_bf, rel=1e-8, abs=1e-8), row


@pytest.mark.parametrize("prior", [*PRIORS.values(), *OTHERS], ids=repr)
def test_tables_match_direct_evaluation_anywhere(prior):
    rng = np.random.default_rng(0)
    for _ in range(25):
        n, p = int(10 ** rng.uniform(0.8, 7)), int(10 ** rng.uniform(0, 3.7))
        table = BayesFactors(prior, n, p, k0=int(rng.integers(1, 4)))
        k = rng.integers(1, table.max_columns + 1)
        z = rng.choice([10 ** rng.uniform(-20, 0), 1 - 10 ** rng.uniform(-8, 0), 1 - k / n, 1])
        expected = log_bayes_factor(prior, np.array([z]), table.sizes(k))[0]
        assert table(k, z) == pytest.approx(expected, rel=1e-9, abs=1e-8), (n, p, k, z)


def test_values_do_not_depend_on_the_order_of_building():
    z = np.geomspace(1e-9, 1, 200)
    forward, backward = BayesFactors(gpm.Robust(), 90, 9), BayesFactors(gpm.Robust(), 90, 9)
    one_by_one = [backward(4, each) for each in z[::-1]][::-1]
    np.testing.assert_array_equal(forward(4, z), one_by_one)
