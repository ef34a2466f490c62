"""A default `fit` beside scikit-learn's cross-validated lasso, in CPU time on one core."""

import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import gpm
from gpm.families.gaussian import table
from gpm.results.verdict import Diagnosis

SEEDS = 7
FURTHER = [(400, 5000, 15, 0.5), (800, 3000, 30, 0.0), (600, 4000, 80, 0.3)]
FURTHER += [(350, 3000, 12, 0.7), (700, 6000, 25, 0.2), (450, 2500, 70, 0.4)]
HELD_OUT = [(320, 2400, 14, 0.4), (900, 8000, 18, 0.6), (550, 3000, 90, 0.2)]
"""No setting of the sampler was fitted to these."""

type Data = tuple[np.ndarray, np.ndarray]


def simulate(n: int, p: int, effects: int, correlation: float = 0.0, seed: int = 0) -> Data:
    """Normal columns, each correlated with the last, with slopes of ±1 and noise of sd 1."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for column in range(1, p if correlation else 0):
        X[:, column] = correlation * X[:, column - 1] + np.sqrt(1 - correlation**2) * X[:, column]
    true = rng.choice(p, effects, replace=False)
    return X, X[:, true] @ rng.choice([-1.0, 1.0], effects) + rng.standard_normal(n)


def split(frame: pd.DataFrame, response: str) -> Data:
    return frame.drop(columns=response).to_numpy(), frame[response].to_numpy()


def cases(data_folder: Path | None) -> Iterator[tuple[str, Callable[[], Data]]]:
    for shape in [(300, 2000, 10), (1000, 10_000, 20), (300, 2000, 50), (500, 2000, 100)]:
        yield "{:,} × {:,}, {} effects".format(*shape), lambda shape=shape: simulate(*shape)
    yield "tecator", lambda: split(gpm.load_data("tecator"), "fat")
    if data_folder is not None:
        yield "riboflavin", lambda: split(pd.read_csv(data_folder / "riboflavin.csv.gz"), "y")
    for shape in FURTHER + HELD_OUT:
        name = "{:,} × {:,}, {} effects, correlated {}".format(*shape)
        yield name, lambda shape=shape: simulate(*shape, seed=1)


def fit_seconds(X: np.ndarray, y: np.ndarray, seed: int) -> tuple[float, Diagnosis]:
    """From the arrays to the verdict, with no Bayes factor left over from an earlier fit."""
    table._shared.cache_clear()
    start = time.process_time()
    model = gpm.Model.from_arrays(X, y)
    idata = model.fit(cores=1, random_seed=seed, progressbar=False, log_verdict=False)
    diagnosis = gpm.diagnose(idata)
    return time.process_time() - start, diagnosis


def lasso_seconds(X: np.ndarray, y: np.ndarray) -> float:
    start = time.process_time()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        LassoCV(cv=10).fit(scale(X), y)
    return time.process_time() - start


def compare(name: str, X: np.ndarray, y: np.ndarray) -> None:
    seconds, verdicts = zip(*(fit_seconds(X, y, seed) for seed in range(SEEDS)), strict=True)
    ours, theirs = np.median(seconds), lasso_seconds(X, y)
    print(
        f"{name:<44}fit {ours:.2f} s   lasso {theirs:.2f} s   ratio {ours / theirs:.2f}   "
        f"largest error {max(each.largest_mcse for each in verdicts):.4f}   "
        f"mixed {sum(each.mixed for each in verdicts)} of {SEEDS}",
        flush=True,
    )


def warm_up() -> None:
    """Load the kernels and the libraries."""
    X, y = simulate(40, 200, 2)
    fit_seconds(X, y, 0)
    lasso_seconds(X, y)


def main(data_folder: Path | None) -> None:
    with threadpool_limits(1):
        warm_up()
        for name, make in cases(data_folder):
            compare(name, *make())
