import math

import numpy as np
import pytest
from known import PRIORS
from scipy import integrate, stats

import gpm
from gpm import reference
from gpm.families.gaussian.table import BayesFactors
from gpm.priors.g import Sizes
from gpm.priors.space import ModelSpace
from gpm.priors.summary import summarize

SIZES = Sizes(n=40, k=3, p=12, k0=2)
MIXTURES = [
    *(prior for prior in PRIORS.values() if isinstance(prior, gpm.MixturePrior)),
    gpm.ScaledInvChi2(nu=3.5, tau2="n"),
    gpm.HyperG(a=4),
    gpm.HyperGN(a=2.5),
    gpm.BetaPrime(0.4, 2),
    gpm.Robust(a=2, b=3, rho=0.5),
    gpm.CustomPrior(lambda g: -g / 30),
    gpm.CustomPrior(lambda g: 0.0, lower=2, upper=90),
    gpm.CustomPrior(lambda g: np.logaddexp(-(np.log(g) ** 2), -((np.log(g) - 9) ** 2)) - np.log(g)),
]


@pytest.mark.parametrize("prior", MIXTURES, ids=repr)
def test_densities_integrate_to_one(prior):
    lower, upper = prior.support(SIZES)
    u = np.linspace(-150, min(math.log(upper - lower), 150), 100_001)
    density = np.exp(prior.log_density(lower + np.exp(u), SIZES) + u)
    assert integrate.simpson(density, x=u) == pytest.approx(1, abs=1e-8)


@pytest.mark.parametrize(
    ("prior", "distribution"),
    [
        (gpm.ScaledInvChi2(nu="p"), stats.invgamma(6, scale=6 * 40**2)),
        (gpm.ZellnerSiow(), stats.invgamma(0.5, scale=20)),
        (gpm.HyperG(a=5), stats.lomax(1.5)),
        (gpm.HyperGN(), stats.lomax(0.5, scale=40)),
        (gpm.BetaPrime(2, 3), stats.betaprime(2, 3)),
        (gpm.GeneralizedG(), stats.betaprime(17.25, 0.25)),
        (gpm.Robust(), stats.pareto(0.5, loc=-1, scale=41 / 5)),
    ],
)
def test_densities_are_the_named_distributions(prior, distribution):
    g = np.geomspace(8, 1e7, 9)
    np.testing.assert_allclose(prior.log_density(g, SIZES), distribution.logpdf(g))
    assert prior.support(SIZES) == pytest.approx(distribution.support())


@pytest.mark.parametrize(
    "prior",
    [*MIXTURES, gpm.FixedG("p^2"), gpm.LocalEmpiricalBayes(), gpm.BIC()],
    ids=repr,
)
def test_tables_agree_with_the_reference(prior):
    rng = np.random.default_rng(0)
    for _ in range(12):
        n, p = int(10 ** rng.uniform(1, 6)), int(10 ** rng.uniform(0, 4.7))
        table = BayesFactors(prior, n, p, k0=int(rng.integers(1, 4)))
        k = int(rng.integers(1, table.max_columns + 1))
        z = rng.choice([10 ** rng.uniform(-14, 0), 1 - 10 ** rng.uniform(-6, 0), 1 - k / n])
        expected = reference.log_bayes_factor(prior, z, n=n, k=k, p=p, k0=table.k0)
        assert table(k, z) == pytest.approx(expected, rel=1e-8, abs=1e-8), (n, p, k, z)


@pytest.mark.parametrize("z", [0.01, 0.6, 0.95])
def test_local_empirical_bayes_takes_the_best_g(z):
    def score(prior):
        return reference.log_bayes_factor(prior, z, n=40, k=3, p=12, k0=2)

    best = max(score(gpm.FixedG(g)) for g in np.geomspace(1e-5, 1e5, 2000))
    assert 0 <= score(gpm.LocalEmpiricalBayes()) - best < 1e-4


def test_a_custom_prior_needs_no_normalising_constant():
    custom = gpm.CustomPrior(lambda g: 700 - 1.5 * np.log1p(g))
    z = np.array([1e-6, 0.3, 1])
    tables = BayesFactors(custom, 47, 15), BayesFactors(gpm.HyperG(), 47, 15)
    np.testing.assert_allclose(tables[0](8, z), tables[1](8, z), rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda g: -np.log(g), "improper"),
        (lambda g: np.zeros_like(g), "improper"),
        (lambda g: np.where(g < 7, 0, -np.inf), "smooth"),
        (lambda g: np.where(g < 7, np.nan, -g), "not a number"),
        (3, "callable"),
    ],
)
def test_an_unusable_custom_density_is_refused(function, cause):
    with pytest.raises(ValueError, match=cause):
        gpm.CustomPrior(function)


@pytest.mark.parametrize(
    ("kind", "arguments", "name"),
    [
        (gpm.ScaledInvChi2, {"nu": 0}, "nu"),
        (gpm.ScaledInvChi2, {"nu": "q"}, "nu"),
        (gpm.ScaledInvChi2, {"tau2": math.inf}, "tau2"),
        (gpm.HyperG, {"a": 2}, "a"),
        (gpm.HyperGN, {"a": math.nan}, "a"),
        (gpm.BetaPrime, {"gamma0": 0, "gamma1": 1}, "gamma0"),
        (gpm.BetaPrime, {"gamma0": 1, "gamma1": -1}, "gamma1"),
        (gpm.GeneralizedG, {"a": -1}, "a"),
        (gpm.Robust, {"a": 0}, "a"),
        (gpm.Robust, {"b": -1}, "b"),
        (gpm.Robust, {"rho": 0}, "rho"),
        (gpm.FixedG, {"g": -1}, "g"),
        (gpm.FixedG, {"g": True}, "g"),
        (gpm.CustomPrior, {"function": np.negative, "lower": 3, "upper": 2}, "lower"),
        (gpm.Bernoulli, {"q": 1}, "q"),
        (gpm.Bernoulli, {"q": [0.5, 0]}, r"q\[1\]"),
        (gpm.Bernoulli, {"q": {"Ed": 2}}, r"q\['Ed'\]"),
        (gpm.BetaBinomial, {"b": 0}, "b"),
        (gpm.SizePrior, {"weights": [0, 0]}, "weights"),
        (gpm.Nested, {"weights": [1, -1]}, "weights"),
    ],
)
def test_impossible_parameters_are_named(kind, arguments, name):
    with pytest.raises(ValueError, match=f"^(need 0 <= )?{name} "):
        kind(**arguments)


def test_a_robust_prior_that_allows_negative_g_is_refused_with_the_data():
    with pytest.raises(ValueError, match="rho must be at least"):
        gpm.Model("y ~ .", gpm.load_data("uscrime"), prior=gpm.Robust(rho=0.001))


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        (gpm.Uniform(), stats.binom.pmf(range(7), 6, 0.5)),
        (gpm.Bernoulli(0.2), stats.binom.pmf(range(7), 6, 0.2)),
        (gpm.Bernoulli(dict.fromkeys("fedcba", 0.2)), stats.binom.pmf(range(7), 6, 0.2)),
        (gpm.BetaBinomial(2, 5), stats.betabinom.pmf(range(7), 6, 2, 5)),
        (gpm.SizePrior([1, 0, 3]), [0.25, 0, 0.75]),
        (gpm.Nested(), np.full(7, 1 / 7)),
    ],
)
def test_model_priors_give_their_size_distributions(prior, expected):
    space = ModelSpace.build(prior, "abcdef", ((),) * 6, weak=False, max_size=6)
    np.testing.assert_allclose(summarize(space).size_probability, expected)
