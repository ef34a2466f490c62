"""How a random intercept treats null predictors and new groups, and what a million rows cost."""

import logging
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

import gpm

QUIET = {"progressbar": False, "random_seed": 1, "cores": 1}
_RUNS = 200
_ROWS_IN_A_GROUP = 10


def main(data: Path | None = None) -> None:
    logging.getLogger("gpm").setLevel(logging.ERROR)
    for groups in (8, 30, 100):
        for spread in (0.3, 1.0):
            print_calibration(groups, spread)
    print_costs()


def simulate(rng: np.random.Generator, n: int, groups: int, each: int, sd: float) -> pd.DataFrame:
    """So many predictors at each level, of which the first matters."""
    site = np.arange(n) % groups
    rows = pd.DataFrame(rng.standard_normal((n, each))).add_prefix("row")
    data = rows.join(pd.DataFrame(rng.standard_normal((groups, each))[site]).add_prefix("group"))
    y = 0.5 * data.row0 + sd * (data.group0 + rng.normal(size=groups)[site]) + rng.normal(size=n)
    return data.assign(y=y, site=site)


def print_calibration(groups: int, spread: float) -> None:
    rng, runs = np.random.default_rng(groups), []
    for _ in range(_RUNS):
        data = simulate(rng, groups * _ROWS_IN_A_GROUP, groups, 4, spread)
        model = gpm.Model("y ~ . + (1|site)", data)
        idata = model.enumerate(draws=250, **QUIET)
        nulls = gpm.inclusion(idata).probability.to_numpy().reshape(2, -1)[:, 1:]
        new = simulate(rng, 50, 50, 4, spread)
        table = model.predict(idata, new.drop(columns="site"))
        covered = new.y.between(table.lower, table.upper).mean()
        runs.append([*nulls.mean(1), *(nulls > 0.5).mean(1), covered, not gpm.diagnose(idata).ok])
    labels = "row mean", "group mean", "row over ½", "group over ½", "coverage", "objections"
    figures = zip(labels, np.mean(runs, axis=0), np.std(runs, axis=0) / _RUNS**0.5, strict=True)
    shown = ", ".join(f"{label} {mean:.3f} ± {error:.3f}" for label, mean, error in figures)
    print(f"{groups} groups, spread {spread}: {shown}", flush=True)


def print_costs() -> None:
    """The first of two runs gives the memory, and loads the kernels."""
    data = simulate(np.random.default_rng(0), 1_000_000, 50_000, 10, 1.0)
    within = data.assign(**{f"group{j}": np.roll(data[f"row{j}"], 1) for j in range(10)})
    for formula, frame, always in (
        ("y ~ . + (1|site)", data, []),
        ("y ~ . - site + C(site)", within, ["C(site)"]),
    ):
        tracemalloc.start()
        gpm.Model(formula, frame, always=always).fit(**QUIET)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        start = time.perf_counter()
        gpm.Model(formula, frame, always=always).fit(**QUIET)
        print(f"{formula}: {time.perf_counter() - start:.1f} s, {peak / 1e9:.2f} GB", flush=True)
