"""Credible sets beside susieR's, on real genotypes with simulated effects.

Coverage is the share of sets that hold a true effect. Power is the share of true effects that are
in some set. Both sides get the same responses and one core.
"""

import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import gpm
from benchmarks.peers import installed, run_r
from gpm.data.rank import SingularWarning

RESPONSES = 100
EXPLAINED = 0.2
LINKAGE = 0.7, 0.95
"""The range of the correlation between two effects of opposite signs."""
CALLS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "gpm, default": ({}, {}),
    "gpm, quick": ({"max_size": 10}, {"chains": 2, "draws": 500, "target_mcse": 0.05, "budget": 1}),
}
"""The arguments of the model, and of `fit`."""


class Response(NamedTuple):
    y: np.ndarray
    effects: np.ndarray


class Found(NamedTuple):
    seconds: float
    sets: list[list[int]]


type Effects = tuple[np.ndarray, np.ndarray]
"""Columns and their slopes."""


def scattered(standardised: np.ndarray, rng: np.random.Generator) -> Effects:
    count = rng.integers(1, 6)
    return rng.choice(standardised.shape[1], count, replace=False), rng.standard_normal(count)


def opposed(standardised: np.ndarray, rng: np.random.Generator) -> Effects:
    """Two columns in linkage, whose equal effects mask each other."""
    while True:
        first = rng.integers(standardised.shape[1])
        correlation = standardised[:, first] @ standardised / len(standardised)
        linked = np.flatnonzero((abs(correlation) > LINKAGE[0]) & (abs(correlation) < LINKAGE[1]))
        if len(linked):
            second = rng.choice(linked)
            return np.array([first, second]), np.array([1, -np.sign(correlation[second])])


SCENARIOS = {"One to five effects": scattered, "Two of opposite signs, in linkage": opposed}


def simulate(X: np.ndarray, effects: Callable[..., Effects], seed: int) -> Response:
    rng, standardised = np.random.default_rng(seed), (X - X.mean(axis=0)) / X.std(axis=0)
    columns, slopes = effects(standardised, rng)
    mean = standardised[:, columns] @ slopes
    noise = mean.std() * np.sqrt(1 / EXPLAINED - 1) * rng.standard_normal(len(X))
    return Response(mean + noise, columns)


def own_sets(X: np.ndarray, y: np.ndarray, call: str) -> Found:
    """The time runs from the arrays to the table of sets."""
    start, (of_model, of_fit) = time.process_time(), CALLS[call]
    with warnings.catch_warnings(category=SingularWarning, action="ignore"):
        model = gpm.Model.from_arrays(X, y, names=list(map(str, range(X.shape[1]))), **of_model)
    quiet = {"progressbar": False, "log_engine": False, "log_verdict": False}
    sets = gpm.credible_sets(model.fit(cores=1, random_seed=1, **quiet, **of_fit))["terms"]
    return Found(time.process_time() - start, [list(map(int, terms)) for terms in sets])


def peer_sets(X: np.ndarray, responses: Sequence[Response]) -> list[Found]:
    """With susie's defaults: up to ten effects, and 95% sets whose correlations reach 0.5."""
    frame = pd.DataFrame(np.column_stack([X, *(each.y for each in responses)]))
    code = f"""
        X <- as.matrix(d[1:{X.shape[1]}])
        invisible(susieR::susie(X, d[[ncol(d)]]))
        for (y in d[-(1:ncol(X))]) {{
            spent <- system.time(sets <- susieR::susie(X, y)$sets$cs)
            members <- vapply(sets, function(set) paste(set - 1, collapse = ","), "")
            cat(spent[[1]] + spent[[2]], members, "\\n")
        }}"""
    lines = (line.split() for line in run_r(code, frame).splitlines())
    return [
        Found(float(seconds), [list(map(int, members.split(","))) for members in sets])
        for seconds, *sets in lines
    ]


def figures(found: Sequence[Found], responses: Sequence[Response]) -> dict[str, float]:
    hits, sizes, caught = [], [], []
    for (_, sets), (_, effects) in zip(found, responses, strict=True):
        hits += [np.isin(members, effects).any() for members in sets]
        sizes += map(len, sets)
        caught += [any(effect in members for members in sets) for effect in effects]
    return {
        "sets": len(hits),
        "coverage": np.mean(hits),
        "power": np.mean(caught),
        "mean size": np.mean(sizes),
        "median size": np.median(sizes),
        "seconds": np.mean([each.seconds for each in found]),
    }


def main(data_folder: Path | None) -> None:
    if data_folder is None:
        print("This needs --data, with a folder that holds genotypes.csv.gz.")
        return
    X = pd.read_csv(data_folder / "genotypes.csv.gz").to_numpy(float)
    for name, effects in SCENARIOS.items():
        responses = [simulate(X, effects, seed) for seed in range(RESPONSES)]
        with threadpool_limits(1):
            own_sets(X, responses[0].y, "gpm, quick")  # loads the kernels
            found = {call: [own_sets(X, each.y, call) for each in responses] for call in CALLS}
        if installed("susieR"):
            found["susieR"] = peer_sets(X, responses)
        table = pd.DataFrame({who: figures(each, responses) for who, each in found.items()})
        print(f"\n{name}\n{table.T.round(3)}", flush=True)
