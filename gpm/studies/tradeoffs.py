"""What each pair of priors gains and loses on simulated data. See `docs/choosing-a-prior.md`."""

import numpy as np
from scipy.linalg import toeplitz

from gpm.families.gaussian.draws import Draws, draw_parameters
from gpm.model import Model
from gpm.priors.models import BetaBinomial, Uniform
from gpm.studies.fitting import PRIORS, visited_models
from gpm.studies.runner import Row, Study, means

PAIRS = {
    "nu=p, uniform": (PRIORS["nu=p"], Uniform()),
    "nu=1, uniform": (PRIORS["nu=1"], Uniform()),
    "nu=1, beta-binomial": (PRIORS["nu=1"], BetaBinomial()),
    "robust, uniform": (PRIORS["robust"], Uniform()),
    "robust, beta-binomial": (PRIORS["robust"], BetaBinomial()),
    "hyper-g/n, beta-binomial": (PRIORS["hyper-g/n"], BetaBinomial()),
}
_SETTINGS = ("n", "p", "effects", "slope", "correlation")


def posterior_draws(model: Model, rng: np.random.Generator, draws: int = 500) -> Draws:
    """One chain, with the parameters of each of its models."""
    return draw_parameters(model.problem, visited_models(model, rng, draws)[None], rng)


def _measure(
    rng: np.random.Generator, n: int, p: int, effects: int, slope: float, correlation: float
) -> list[Row]:
    """Effects of random sign and place among AR(1) regressors, with errors of variance one.

    Terms with inclusion above a half count as chosen. `excess_error` is what the model-averaged
    prediction adds to the expected squared error of a new observation.
    """
    covariance = toeplitz(correlation ** np.arange(p))
    X = rng.multivariate_normal(np.zeros(p), covariance, n, method="cholesky")
    slopes = rng.permutation(np.pad(rng.choice([-slope, slope], effects), (0, p - effects)))
    model = Model.from_arrays(X, X @ slopes + rng.standard_normal(n))

    def judged(draws: Draws) -> Row:
        chosen, error = draws.gamma[0].mean(axis=0) > 0.5, draws.beta[0].mean(axis=0) - slopes
        return {
            "false": np.sum(chosen & (slopes == 0)),
            "missed": np.sum(~chosen & (slopes != 0)),
            "excess_error": error @ covariance @ error + draws.intercept.mean() ** 2,
        }

    return [
        {"priors": name, **judged(posterior_draws(model.with_priors(*pair), rng))}
        for name, pair in PAIRS.items()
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
        lambda rows: means(rows, [*_SETTINGS, "priors"], "false", "missed", "excess_error"),
        cases=_CASES,
        replications=25,
        quick_cases=_CASES[1:2],
    )
]
