"""What each pair of priors gains and loses on simulated data. See `docs/choosing-a-prior.md`."""

import numpy as np
from scipy.linalg import toeplitz

from gpm.families.gaussian.draws import GaussianDraws, draw_parameters
from gpm.model import Model
from gpm.priors.defaults import paper_priors
from gpm.priors.models import BetaBinomial, Uniform
from gpm.studies.fitting import PRIORS, visited_models
from gpm.studies.runner import Row, Study, means

_SETTINGS = ("n", "p", "effects", "slope", "correlation")
_MEASURES = ("brier", "false", "missed", "excess_error")


def under_each_pair(model: Model) -> dict[str, Model]:
    """A model that has the default priors, and the same data under their rivals."""
    statistics = model.design.statistics
    pairs = {
        "paper": paper_priors(statistics.n, len(statistics.columns)),
        "robust, beta-binomial": (PRIORS["robust"], BetaBinomial(1, 1)),
        "hyper-g/n, beta-binomial": (PRIORS["hyper-g/n"], BetaBinomial(1, 1)),
    }
    # On wide data a uniform prior piles up at the largest size that the rows allow.
    if len(statistics.columns) < statistics.freedom:
        pairs["robust, uniform"] = PRIORS["robust"], Uniform()
    return {"default": model} | {name: model.with_priors(*pair) for name, pair in pairs.items()}


def posterior_draws(model: Model, rng: np.random.Generator, draws: int = 500) -> GaussianDraws:
    """One chain, with the parameters of each of its models."""
    return draw_parameters(model.problem, visited_models(model, rng, draws)[None], rng)


def _measure(
    rng: np.random.Generator, n: int, p: int, effects: int, slope: float, correlation: float
) -> list[Row]:
    """Effects of random sign and place among AR(1) regressors, with errors of variance one.

    `brier` is Σ (inclusion probability − truth)², over the terms. Those with inclusion above a half
    count as chosen. `excess_error` is what the model-averaged prediction adds to the expected
    squared error of a new observation.
    """
    covariance = toeplitz(correlation ** np.arange(p))
    X = rng.multivariate_normal(np.zeros(p), covariance, n, method="cholesky")
    slopes = rng.permutation(np.pad(rng.choice([-slope, slope], effects), (0, p - effects)))
    model = Model.from_arrays(X, X @ slopes + rng.standard_normal(n))

    def judged(draws: GaussianDraws) -> Row:
        inclusion, error = draws.gamma[0].mean(axis=0), draws.beta[0].mean(axis=0) - slopes
        chosen = inclusion > 0.5
        return {
            "brier": np.sum((inclusion - (slopes != 0)) ** 2),
            "false": np.sum(chosen & (slopes == 0)),
            "missed": np.sum(~chosen & (slopes != 0)),
            "excess_error": error @ covariance @ error + draws.intercept.mean() ** 2,
        }

    return [
        {"priors": name, **judged(posterior_draws(each, rng))}
        for name, each in under_each_pair(model).items()
    ]


_CASES = [
    dict(zip(_SETTINGS, values, strict=True))
    for values in [
        (100, 30, 0, 0.0, 0.0),
        (100, 30, 5, 0.5, 0.0),
        (100, 30, 5, 0.5, 0.8),
        (100, 30, 15, 0.25, 0.0),
        (60, 40, 5, 0.5, 0.0),
        (60, 150, 0, 0.0, 0.0),
        (60, 150, 5, 1.0, 0.0),
        (60, 150, 5, 0.5, 0.0),
    ]
]
STUDIES = [
    Study(
        "priors",
        _measure,
        lambda rows: means(rows, [*_SETTINGS, "priors"], *_MEASURES),
        cases=_CASES,
        replications=100,
        quick_cases=_CASES[1:2],
    )
]
