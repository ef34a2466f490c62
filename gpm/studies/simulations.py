"""The simulations in section 7 of Mukhopadhyay and Samanta, under a uniform prior on models."""

from importlib.resources import files
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpm.basics.arrays import Flags, Floats
from gpm.model import Model
from gpm.priors.models import Uniform
from gpm.studies.fitting import PRIORS, exact_probability, noise, visits
from gpm.studies.runner import Row, Study, grid, means


class Truth(NamedTuple):
    centres: Floats
    """The means of the regressors."""
    intercept: float
    slopes: Floats
    target: Flags
    """The model whose posterior probability is measured."""


def table_truth(n: int, p: int, draw: int = 0) -> Truth:
    """Half of the terms and the intercept take distinct values among −0.2, 0.4, …, ±0.2p.

    The paper does not print its draw. Ours depends on n, p and `draw` alone.
    """
    rng, steps = np.random.default_rng([n, p, draw]), np.arange(1, p + 1)
    values = rng.choice(0.2 * steps * (-1) ** steps, p // 2 + 1, replace=False)
    slopes = rng.permutation(np.pad(values[1:], (0, p - p // 2)))
    return Truth(rng.permutation(0.2 * steps), values[0], slopes, slopes != 0)


def figure_truth(scheme: int, p: int = 30) -> Truth:
    """Scheme 1 is the null model. Scheme 2 has four large slopes, and eleven negligible ones."""
    rng, slopes = np.random.default_rng(scheme), np.zeros(p)
    if scheme == 2:
        slopes[:4], slopes[4:15] = [2, 3, 4, 5], rng.uniform(-0.008, 0.008, 11)
    centres = rng.permutation(0.2 * np.arange(1, p + 1))
    return Truth(centres, 5 if scheme == 1 else 1, slopes, slopes > 1)


def _simulate(truth: Truth, n: int, errors: str, rng: np.random.Generator) -> Model:
    X = truth.centres + rng.standard_normal((n, len(truth.centres)))
    y = truth.intercept + X @ truth.slopes + noise(errors, n, rng)
    return Model.from_arrays(X, y, model_prior=Uniform())


def _under_each_prior(truth: Truth, n: int, errors: str, rng: np.random.Generator) -> list[Row]:
    model = _simulate(truth, n, errors, rng)
    return [
        {"prior": name, "probability": visits(model.with_priors(prior), truth.target, rng)}
        for name, prior in PRIORS.items()
    ]


def _measure_table(rng: np.random.Generator, errors: str, p: int, n: int) -> list[Row]:
    return _under_each_prior(table_truth(n, p), n, errors, rng)


def _measure_figures(rng: np.random.Generator, scheme: int, n: int) -> list[Row]:
    return _under_each_prior(figure_truth(scheme), n, "normal", rng)


def _measure_spread(rng: np.random.Generator, p: int, n: int, draw: int) -> list[Row]:
    truth = table_truth(n, p, draw)
    model = _simulate(truth, n, "normal", rng).with_priors(PRIORS["nu=p"])
    smallest = round(np.abs(truth.slopes[truth.target]).min(), 1)
    return [{"smallest_slope": smallest, "probability": visits(model, truth.target, rng)}]


def _measure_exact(rng: np.random.Generator, p: int, n: int, prior: str) -> list[Row]:
    truth = table_truth(n, p)
    model = _simulate(truth, n, "normal", rng).with_priors(PRIORS[prior])
    chains = pd.Series([visits(model, truth.target, rng) for _ in range(20)])
    exact = exact_probability(model, truth.target)
    return [{"exact": exact, "sampled": chains.mean(), "sampled_se": chains.sem()}]


def _mean_and_mse(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    return means(rows.assign(mse=(1 - rows.probability) ** 2), [*by, "prior"], "probability", "mse")


def _summarize_table(rows: pd.DataFrame) -> pd.DataFrame:
    with (files("gpm.studies") / "table1.csv").open() as file:
        return _mean_and_mse(rows, ["errors", "p", "n"]).merge(pd.read_csv(file), how="left")


def _summarize_spread(rows: pd.DataFrame) -> pd.DataFrame:
    kind = ["n", "smallest_slope"]
    draws = rows.groupby([*kind, "draw"]).probability.mean().groupby(kind)
    return draws.agg(draws="size", mean="mean", se="sem", least="min", most="max").reset_index()


STUDIES = [
    Study(
        "table1",
        _measure_table,
        _summarize_table,
        cases=grid(errors=["normal", "laplace", "t3"], p=[29, 49], n=[50, 100, 150]),
        replications=100,
        quick_cases=grid(errors=["laplace", "t3"], p=[29], n=[100]),
    ),
    Study(
        "table1-spread",
        _measure_spread,
        _summarize_spread,
        cases=grid(p=[29], n=[100, 150], draw=range(40)),
        replications=25,
        quick_cases=grid(p=[29], n=[100], draw=range(3)),
    ),
    Study(
        "table1-exact",
        _measure_exact,
        lambda rows: rows.sort_values(["prior", "replication"]),
        cases=grid(p=[29], n=[100], prior=["nu=p", "robust"]),
        replications=5,
        quick_cases=grid(p=[13], n=[100], prior=["nu=p", "robust"]),
    ),
    Study(
        "figures",
        _measure_figures,
        lambda rows: _mean_and_mse(rows, ["scheme", "n"]),
        cases=grid(scheme=[1, 2], n=[50, 100, 150]),
        replications=200,
        quick_cases=grid(scheme=[1, 2], n=[150]),
    ),
]
