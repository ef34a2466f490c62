"""Enumeration beside BayesVarSel, the fastest of the peers.

Both get weak signals and the same rows. BayesVarSel's time a model grows with the rows and the
columns, so it gets few of both, and every prior of gpm is compared with its fastest. gpm's time is
that of the whole call, its table of Bayes factors and 4,000 posterior draws included.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import gpm
from benchmarks.peers import installed, run_r

ROWS, TERMS, PEER_TERMS = 72, 29, 16
PRIORS = [
    gpm.ScaledInvChi2(nu=1),
    gpm.ScaledInvChi2(nu="p"),
    gpm.ZellnerSiow(),
    gpm.HyperG(),
    gpm.HyperGN(),
    gpm.BetaPrime(0.5, 0.5),
    gpm.GeneralizedG(),
    gpm.Robust(),
    gpm.FixedG("n"),
    gpm.LocalEmpiricalBayes(),
    gpm.BIC(),
]


def weak_signals(n: int, p: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((n, p))).add_prefix("x")
    return X.assign(y=0.15 * X.iloc[:, :5].sum(axis=1) + rng.standard_normal(n))


def timed(model: gpm.Model, **options: Any) -> tuple[xr.DataTree, float, float]:
    """The result, and the CPU and the wall seconds."""
    cpu, wall = time.process_time(), time.perf_counter()
    idata = model.enumerate(random_seed=0, progressbar=False, **options)
    return idata, time.process_time() - cpu, time.perf_counter() - wall


def peer_nanoseconds(data: pd.DataFrame) -> float:
    code = """
        invisible(loadNamespace("BayesVarSel"))
        for (prior in c("gZellner", "Robust")) {
            spent <- system.time(capture.output(
                BayesVarSel::Bvs(y ~ ., data = d, prior.betas = prior, time.test = FALSE)
            ))
            cat(spent[[1]] + spent[[2]], "")
        }"""
    seconds = run_r(code, data[["y", *data.columns[:PEER_TERMS]]]).split()
    return min(map(float, seconds)) * 1e9 / 2**PEER_TERMS


def against_the_peer() -> None:
    data = weak_signals(ROWS, TERMS)
    peer = peer_nanoseconds(data) if installed("BayesVarSel") else None
    print(f"CPU time a model on one core, for 2^{TERMS} models")
    print(f"BayesVarSel: {peer:,.0f} ns" if peer else "BayesVarSel is not installed")
    for prior in PRIORS:
        ours = timed(gpm.Model("y ~ .", data, prior=prior), cores=1)[1] * 1e9 / 2**TERMS
        print(f"{prior!r:<56}{ours:5.2f} ns" + (f"{peer / ours:8,.0f} ×" if peer else ""))


def two_cores() -> None:
    model = gpm.Model("y ~ .", weak_signals(ROWS, TERMS + 2))
    one, two = (timed(model, cores=cores)[2] for cores in (1, 2))
    print(f"2^{TERMS + 2} models: {one:.2f} s on one core, {two:.2f} s on two: {one / two:.2f} ×")


def other_shapes() -> None:
    factors = weak_signals(400, 26)
    factors = (
        (factors.drop(columns="y").rank() % 3).replace({0: "a", 1: "b", 2: "c"}).assign(y=factors.y)
    )
    models = {
        "26 factors of three levels": gpm.Model("y ~ .", factors),
        "up to 3 of 1,000, 100 rows": gpm.Model("y ~ .", weak_signals(100, 1000), max_size=3),
        "up to 2 of 20,000, 100 rows": gpm.Model("y ~ .", weak_signals(100, 20_000), max_size=2),
    }
    for name, model in models.items():
        idata, cpu, _ = timed(model, cores=1, draws=100)
        count = float(idata["exact"]["models_scored"])
        print(f"{name}: {count:.3g} models in {cpu:.1f} s, {cpu * 1e9 / count:.1f} ns each")


def against_the_sampler(path: Path) -> None:
    model = gpm.Model("y ~ .", pd.read_csv(path))
    idata, cpu, wall = timed(model)
    sampled = gpm.inclusion(model.sample(random_seed=0, progressbar=False))
    errors = (sampled["probability"] - gpm.inclusion(idata)["probability"]).abs()
    scores = errors / sampled["mcse"]
    print(
        f"{path.name}: {wall:.0f} s, {cpu:.0f} s of CPU. The sampler is off by at most "
        f"{errors.max():.1e}; in its standard errors by {np.sqrt(np.mean(scores**2)):.2f} "
        f"(root mean square) and at most {scores.max():.2f}"
    )


def main(data_folder: Path | None) -> None:
    timed(gpm.Model("y ~ .", weak_signals(50, 8)))  # loads or compiles the kernels
    against_the_peer()
    two_cores()
    other_shapes()
    if data_folder is not None:
        against_the_sampler(data_folder / "ozone35.csv")
