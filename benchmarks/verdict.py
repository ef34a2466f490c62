"""How often the verdict objects to clean data, and what its checks cost."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import gpm

SHAPES: dict[str, dict[str, Any]] = {
    "25 × 5": {"n": 25, "p": 5},
    "50 × 15": {"n": 50, "p": 15},
    "200 × 10, no signal": {"n": 200, "p": 10, "effects": 0},
    "5,000 × 10": {"n": 5000, "p": 10},
    "60 × 300": {"n": 60, "p": 300},
    "100 × 6 and two factors": {"n": 100, "p": 6, "factors": True},
    "100 × 10, weighted": {"n": 100, "p": 10, "weighted": True},
    "100 × 12, correlated 0.9": {"n": 100, "p": 12, "correlation": 0.9},
    "100 × 10, log-normal": {"n": 100, "p": 10, "skewed": True},
    "100 × 10, one forced": {"n": 100, "p": 10, "forced": 1},
    "100 × 12, correlated 0.9, three forced": {"n": 100, "p": 12, "correlation": 0.9, "forced": 3},
}
LARGE: dict[str, dict[str, Any]] = {
    "100 × 5,000": {"n": 100, "p": 5000},
    "100,000 × 10": {"n": 100_000, "p": 10},
    "1,000,000 × 10": {"n": 1_000_000, "p": 10},
}
_CHECKS = (
    "gpm.families.gaussian.family.Gaussian.objections",
    "gpm.results.assembly.confounding",
    "gpm.results.assembly.missing_codes",
    "gpm.results.assembly.find_sets",
    "gpm.model.diagnose",
)
_RUNS, _SAMPLED_RUNS, _TIMED_RUNS = 200, 40, 20


def main(data: Path | None = None) -> None:
    logging.getLogger("gpm").setLevel(logging.ERROR)
    for name, shape in SHAPES.items():
        runs = _SAMPLED_RUNS if shape["p"] > shape["n"] else _RUNS
        objected, kinds = false_alarms(shape, runs)
        print(f"{name}: objects in {objected} of {runs} runs {dict(kinds)}", flush=True)
    print_costs()


def print_costs() -> None:
    for name, shape in (SHAPES | LARGE).items():
        build, fit, checks = cost(shape, _TIMED_RUNS if shape["n"] * shape["p"] < 1e4 else 5)
        print(
            f"{name}: model {build * 1e3:.1f} ms, fit {fit * 1e3:.1f} ms, checks "
            f"{checks * 1e3:.1f} ms, which add {checks / (build + fit):.1%}",
            flush=True,
        )


def clean_model(
    seed: int,
    n: int,
    p: int,
    effects: int = 3,
    correlation: float = 0.0,
    factors: bool = False,
    weighted: bool = False,
    skewed: bool = False,
    forced: int = 0,
) -> Callable[[], gpm.Model]:
    """Builds a model of rows with normal errors, and some slopes drawn from N(0, 1)."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for column in range(1, p if correlation else 0):
        X[:, column] = correlation * X[:, column - 1] + np.sqrt(1 - correlation**2) * X[:, column]
    data = pd.DataFrame(np.exp(X) if skewed else X).add_prefix("x")
    mean = data.to_numpy()[:, rng.choice(p, effects, replace=False)] @ rng.normal(size=effects)
    if factors:
        even, uneven = rng.integers(4, size=n), rng.geometric(0.35, size=n)
        data["even"], data["uneven"] = pd.Categorical(even), pd.Categorical(uneven)
        mean += rng.normal(size=4)[even]
    weights = rng.lognormal(size=n) if weighted else None
    data["y"] = mean + rng.standard_normal(n) / np.sqrt(1 if weights is None else weights)
    always = [f"x{4 * j + 1}" for j in range(forced)]
    return partial(gpm.Model, "y ~ .", data, weights=weights, always=always)


def false_alarms(shape: dict[str, Any], runs: int) -> tuple[int, Counter[str]]:
    """The number of runs with any objection, and of objections of each kind."""
    kinds, objected = Counter[str](), 0
    for seed in range(runs):
        idata = _fit(clean_model(seed, **shape)(), log_verdict=False)
        objections = gpm.diagnose(idata).objections
        kinds.update(objection.kind for objection in objections)
        objected += bool(objections)
    return objected, kinds


def cost(shape: dict[str, Any], runs: int) -> tuple[float, float, float]:
    """Mean seconds to build the model, to fit it without the checks, and for the checks."""
    spent = Counter[str]()

    def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            value = function(*arguments)
            spent[name] += time.perf_counter() - start
            return value

        return call

    _fit(clean_model(runs, **shape)())
    with ExitStack() as stack:
        for name in _CHECKS:
            stack.enter_context(patch(name, timed("checks", resolve_name(name))))
        for seed in range(runs):
            timed("fit", _fit)(timed("build", clean_model(seed, **shape))())
    return spent["build"] / runs, (spent["fit"] - spent["checks"]) / runs, spent["checks"] / runs


def _fit(model: gpm.Model, **options: Any) -> Any:
    return model.fit(random_seed=0, progressbar=False, **options)
