"""Numerical checks of the theorems of Mukhopadhyay and Samanta, which the paper only proves."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gpm.basics.arrays import Floats
from gpm.families.gaussian.table import bayes_factors
from gpm.model import Model
from gpm.priors.g import FixedG, GPrior, ScaledInvChi2
from gpm.priors.models import Nested, Uniform
from gpm.studies.fitting import PRIORS, enumerated, exact_probability, noise, visits
from gpm.studies.runner import Row, Study, grid, means

_CONTRASTED = ("hyper-g/n", "robust", "nu=1", "nu=p")


def _measure_approximation(rng: np.random.Generator, z: float, n: int, b: float) -> list[Row]:
    """Result 2.1 for a model with half of the p = n^b columns: the closed form's log BF error."""
    p = round(n**b)

    def error(exact: ScaledInvChi2) -> float:
        rough = replace(exact, approximate=True)
        return float(bayes_factors(rough, n, p)(p // 2, z) - bayes_factors(exact, n, p)(p // 2, z))

    return [{"p": p, **{f"nu={nu}": error(ScaledInvChi2(nu)) for nu in (1, "p")}}]


def _measure_consistency(
    rng: np.random.Generator, space: str, true_terms: int, b: float, n: int
) -> list[Row]:
    """Theorem 3.1 for all subsets and normal errors; 3.2 for nested models and Laplace errors."""
    p, nested = round(n**b), space == "nested"
    X, target = rng.standard_normal((n, p)), np.arange(p) < true_terms
    y = X @ target + noise("laplace" if nested else "normal", n, rng)
    model = Model.from_arrays(X, y, model_prior=Nested() if nested else Uniform())

    def probability(model: Model) -> float:
        return exact_probability(model, target) if nested else visits(model, target, rng)

    return [
        {"p": p, **{name: probability(model.with_priors(PRIORS[name])) for name in _CONTRASTED}}
    ]


def _measure_model_false(rng: np.random.Generator, errors: str, n: int) -> list[Row]:
    """(5.3) for the best model, with p = n^0.4 slopes 1/j, and a product that no model holds."""
    p = round(n**0.4)
    X = rng.standard_normal((n, p))
    mean = X @ (1 / np.arange(1, p + 1)) + X[:, 0] * X[:, 1] / 2
    model = Model.from_arrays(X, mean + noise(errors, n, rng), model_prior=Uniform())

    def ratio(name: str) -> float:
        best = enumerated(model.with_priors(PRIORS[name])).top_gamma.values[0] == 1
        return _distance(X[:, best], mean) / _distance(X, mean)

    return [{"p": p, **{name: ratio(name) for name in _CONTRASTED}}]


def _distance(X: Floats, mean: Floats) -> float:
    """μ'(I − P)μ, where P projects onto the intercept and X."""
    return float(np.linalg.qr(np.column_stack([np.ones(len(X)), X, mean]), mode="r")[-1, -1] ** 2)


def _measure_information(rng: np.random.Generator, p: int, n: int) -> list[Row]:
    """Result 6.1: the full model's log BF at 1 − R² = 1e-6, 1e-12 and 1e-18."""
    zs = [1e-6, 1e-12, 1e-18]
    priors: dict[str, GPrior] = {**PRIORS, "g=n": FixedG("n")}
    return [
        {
            "prior": name,
            **dict(zip(map("z={:g}".format, zs), bayes_factors(prior, n, p)(p, zs), strict=True)),
        }
        for name, prior in priors.items()
    ]


def _as_measured(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns="replication").drop_duplicates()


STUDIES = [
    Study(
        "approximation",
        _measure_approximation,
        _as_measured,
        cases=grid(z=[0.5, 0.006], b=[0.5, 0.85], n=[50, 500, 5000, 50_000]),
        replications=1,
        quick_cases=grid(z=[0.5], b=[0.5], n=[500, 5000]),
    ),
    Study(
        "consistency",
        _measure_consistency,
        lambda rows: means(rows, ["space", "true_terms", "b", "n", "p"], *_CONTRASTED),
        cases=grid(
            space=["subsets", "nested"], true_terms=[0, 3], b=[0.3, 0.45, 0.7], n=[100, 400, 1600]
        ),
        replications=20,
        quick_cases=grid(space=["subsets", "nested"], true_terms=[3], b=[0.45], n=[400]),
    ),
    Study(
        "model-false",
        _measure_model_false,
        lambda rows: means(rows, ["errors", "n", "p"], *_CONTRASTED),
        cases=grid(errors=["normal", "laplace"], n=[50, 200, 800, 3200]),
        replications=25,
        quick_cases=grid(errors=["laplace"], n=[50, 400]),
    ),
    Study(
        "information",
        _measure_information,
        _as_measured,
        cases=grid(p=[10], n=[12, 20, 21, 30]),
        replications=1,
        quick_cases=grid(p=[10], n=[20, 21]),
    ),
]
