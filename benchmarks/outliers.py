"""How far two mistyped responses move the t family's inclusion probabilities, and its modes."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

import gpm
from gpm.basics.arrays import Floats, Indicators

RUNS = 24
"""For each shape and strength."""
SHAPES = {"100 × 4": (4, 0.0), "100 × 8": (8, 0.0), "100 × 8, correlated": (8, 1.0)}
"""The columns, and the sd of the part that they share."""
SLOPES = {"none": (0, 0, 0), "weak": (0.5, 0.35, 0.25), "mixed": (1, 0.5, 0.5), "strong": (1, 1, 1)}
MISTYPES: list[Callable[[Floats], Any]] = [lambda y: 60, lambda y: 10 * y, lambda y: -1000 * y]
FAMILIES = {"t": gpm.StudentT(), "gross=0": gpm.StudentT(gross=0), "nu=4": gpm.StudentT(4)}


def main(data_folder: Path | None) -> None:
    mistypes()
    modes()


def _every_model(terms: int) -> Indicators:
    return np.array(list(itertools.product((0, 1), repeat=terms)), np.int8)


def _inclusion(X: Floats, y: Floats, family: Any) -> Floats:
    model, models = gpm.Model.from_arrays(X, y, family=family), _every_model(X.shape[1])
    if not model.problem.has_scorer:
        idata = model.enumerate(draws=1, chains=1, cores=1, progressbar=False)
        return gpm.inclusion(idata)["probability"].to_numpy()
    return (
        softmax(model.problem.log_bayes_factors(models) + model.space.log_weight(models)) @ models
    )


def mistypes() -> None:
    rows = []
    for seed, (shape, strength, run) in enumerate(itertools.product(SHAPES, SLOPES, range(RUNS))):
        rng, (p, shared) = np.random.default_rng(seed), SHAPES[shape]
        X = rng.normal(size=(100, p)) + shared * rng.normal(size=(100, 1))
        y = 5 + X[:, :3] @ SLOPES[strength] + rng.normal(size=100)
        mistyped = np.append(MISTYPES[run % len(MISTYPES)](y[:2]) * np.ones(2), y[2:])
        normal = _inclusion(X, y, "gaussian")
        changes = {"gaussian, rows deleted": _inclusion(X[2:], y[2:], "gaussian") - normal}
        for name, family in FAMILIES.items():
            clean, spoilt = _inclusion(X, y, family), _inclusion(X, mistyped, family)
            changes[f"{name}: mistyped against clean"] = spoilt - clean
            changes[f"{name}: clean against gaussian"] = clean - normal
            changes[f"{name}: mistyped against clean gaussian"] = spoilt - normal
        rows += [(name, shape, strength, np.abs(each).max()) for name, each in changes.items()]
    table = pd.DataFrame(rows, columns=["comparison", "shape", "strength", "change"])
    table["within"] = table["change"] < 0.1
    changes_by = table.groupby("comparison", sort=False)["change"]
    parts = [changes_by.quantile([0.5, 0.9]).unstack()]
    parts += [table.pivot_table("within", "comparison", by) for by in ("strength", "shape")]
    parts.append(table.groupby("comparison")["within"].mean().rename("all"))
    print("The largest change over the terms: its quantiles, and how often it is under 0.1")
    print(pd.concat(parts, axis="columns").to_string(float_format="{:.2f}".format))


def modes(runs: int = 40, starts: int = 12) -> None:
    print(f"\nThe largest change when each model gets the best of {starts} more starts")
    models = _every_model(4)
    for n, stretch in itertools.product((15, 30, 100), (1, 5)):
        changes = []
        for rng in map(np.random.default_rng, range(runs)):
            X = rng.normal(size=(n, 4))
            X[:2] *= stretch
            y = X[:, :2] @ [2, 1] * rng.choice([0.5, 1, 5]) + rng.normal(size=n)
            y[:2] += rng.choice([6, 12, 60])
            problem: Any = gpm.Model.from_arrays(X, y, family="t").problem
            logs = problem.log_bayes_factors(models) + problem.space.log_weight(models)
            gains = _gains_by_other_starts(problem.fitter, models, starts, rng)
            changes.append(np.abs((softmax(logs + gains) - softmax(logs)) @ models).max())
        over, most = np.count_nonzero(np.array(changes) > 0.1), max(changes)
        print(
            f"{n:>4} rows, the outliers {stretch} times as far out: {over} of {runs} over 0.1",
            end="",
        )
        print(f", at most {most:.2f}", flush=True)


def _gains_by_other_starts(
    fitter: Any, models: Indicators, starts: int, rng: np.random.Generator
) -> Floats:
    """Each start is the least-squares line through a few random rows."""
    y, X = fitter.rows.y, np.column_stack([np.ones(len(fitter.rows.y)), fitter.rows.X])
    scores = []
    for _ in range(1 + starts):
        scores.append([fitter.fit(np.flatnonzero(model)).score for model in models])
        few = rng.choice(len(y), X.shape[1] + 2, replace=False)
        eta = X @ np.linalg.lstsq(X[few], y[few])[0]
        fitter.start_at(eta, np.array([2 * np.log(1.5 * np.median(np.abs(y - eta))), 1.5]))
    return np.max(scores, axis=0) - scores[0]
