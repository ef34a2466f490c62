"""The sampler beside its peers.

Cost is the CPU time of a run times the variance of the inclusion probabilities between runs,
summed over terms. Both sides use g = n, a Bernoulli prior and one core.
"""

import io
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
from threadpoolctl import threadpool_limits

import gpm
from benchmarks.peers import installed, run_r
from gpm.priors.g import GPrior

RUNS = 8
MORE_RUNS = {"growth": 128, "chain, 90 × 2,000": 16}
"""Where a ratio lies near its target, or rare modes make eight runs too few."""
PEER_CALLS = {
    "scaleBVS": "scaleBVS::samplingBVS(y, X, c = nrow(X), h = {q}, n_iter = {length}, "
    "burn_in = 0.1)$PIP",
    "BAS": "BAS::bas.lm(y ~ X, prior = 'g-prior', alpha = nrow(X), "
    "modelprior = BAS::Bernoulli({q}), method = 'MCMC', MCMC.iterations = {length}, "
    "n.models = {length})$probne0.MCMC[-1]",
}

type Case = tuple[str, pd.DataFrame, float, str, int]
"""A name, the data with its response first, q, the best peer and the length of its runs."""


def simulate(n: int, p: int, structure: str, effects: list[float], seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    if structure == "chain":
        for column in range(1, p):
            X[:, column] = 0.9 * X[:, column - 1] + np.sqrt(1 - 0.9**2) * X[:, column]
    if structure == "blocks":
        shared = np.repeat(rng.standard_normal((n, p // 20)), 20, axis=1)
        X = np.sqrt(0.8) * shared + np.sqrt(0.2) * X
    y = X[:, rng.choice(p, len(effects), replace=False)] @ effects + rng.standard_normal(n)
    return pd.DataFrame(np.column_stack([y, X]), columns=["y", *(f"x{j}" for j in range(p))])


def cases(data_folder: Path | None) -> Iterator[Case]:
    tecator = gpm.load_data("tecator").rename(columns={"fat": "y"})
    yield "growth", gpm.load_data("growth"), 0.25, "scaleBVS", 400_000
    yield "tecator", tecator, 0.05, "BAS", 1_000_000
    if data_folder is not None:
        riboflavin = pd.read_csv(data_folder / "riboflavin.csv.gz")
        yield "riboflavin", riboflavin, 5 / 4088, "scaleBVS", 1_500
    effects = [1, -0.8, 0.6, -0.5, 0.4, 0.3]
    yield "chain, 100 × 200", simulate(100, 200, "chain", effects, 1), 5 / 200, "scaleBVS", 200_000
    blocks = simulate(200, 1000, "blocks", effects, 2)
    yield "blocks, 200 × 1,000", blocks, 5 / 1000, "scaleBVS", 50_000
    independent = simulate(300, 5000, "independent", effects, 3)
    yield "independent, 300 × 5,000", independent, 5 / 5000, "scaleBVS", 8_000
    effects = [0.9, 0.9, -0.7, 0.5, -0.45, 0.35, 0.3, -0.25]
    for n, p, structure in [(150, 400, "independent"), (90, 2000, "chain"), (400, 4000, "blocks")]:
        data = simulate(n, p, structure, effects, p)
        yield f"{structure}, {n} × {p:,}", data, 8 / p, "scaleBVS", 40_000_000 // p


def peer_runs(data: pd.DataFrame, q: float, peer: str, length: int, runs: int) -> np.ndarray:
    """A row for each run: its CPU seconds, and then the inclusion probabilities."""
    code = f"""
        y <- as.vector(scale(d$y)); X <- scale(as.matrix(d[names(d) != "y"]))
        for (seed in 1:{runs}) {{
            set.seed(seed)
            spent <- system.time(found <- {PEER_CALLS[peer].format(q=q, length=length)})
            cat(spent[[1]] + spent[[2]], format(found, digits = 12), "\\n")
        }}"""
    return np.loadtxt(io.StringIO(run_r(code, data)))


def own_runs(data: pd.DataFrame, q: float, runs: int) -> np.ndarray:
    """The same for gpm. The time covers everything from the data frame to the result."""
    rows = []
    for seed in range(runs):
        start = time.process_time()
        model = gpm.Model("y ~ .", data, prior=gpm.FixedG("n"), model_prior=gpm.Bernoulli(q))
        idata = model.sample(cores=1, random_seed=seed, progressbar=False)
        rows.append([time.process_time() - start, *gpm.inclusion(idata)["probability"]])
    return np.array(rows)


def cost(runs: np.ndarray) -> float:
    return runs[:, 0].mean() * runs[:, 1:].var(axis=0, ddof=1).sum()


def compare(name: str, data: pd.DataFrame, q: float, peer: str, length: int) -> None:
    runs = MORE_RUNS.get(name, RUNS)
    ours = own_runs(data, q, runs)
    line = f"{name:<26}gpm {cost(ours):.1e} ({ours[:, 0].mean():.1f} s a run)"
    if installed(peer):
        theirs = peer_runs(data, q, peer, length, runs)
        gap = np.abs(ours.mean(axis=0) - theirs.mean(axis=0))[1:].max()
        line += f"   {peer} {cost(theirs):.1e} ({theirs[:, 0].mean():.1f} s a run)"
        line += f"   ratio {cost(theirs) / cost(ours):,.0f}   largest gap in answers {gap:.3f}"
    print(line, flush=True)


def seconds_a_sweep(model: gpm.Model, draws: int, general: bool = False) -> float:
    """Through pm.sample, with gpm's step or PyMC's general one. Compilation is left out."""
    with model.to_pymc() as built:
        gamma = [built["gamma"]]
        step = pm.BinaryGibbsMetropolis(gamma) if general else gpm.ModelSpaceStep(gamma)
        options = {"chains": 1, "quiet": True, "compute_convergence_checks": False, "step": step}
        pm.sample(10, tune=0, **options)
        start = time.process_time()
        pm.sample(draws, tune=draws // 4, random_seed=1, **options)
    sweeps = (draws + draws // 4) * (1 if general else step.sweeps)
    return (time.process_time() - start) / sweeps


def compare_sweeps() -> None:
    data = simulate(150, 49, "independent", list(np.linspace(0.2, 3, 24)), 0)
    model = gpm.Model("y ~ .", data)
    ours, general = seconds_a_sweep(model, 8000), seconds_a_sweep(model, 2000, general=True)
    print(
        f"Sweeps a second at 150 × 49: gpm {1 / ours:,.0f}, "
        f"BinaryGibbsMetropolis {1 / general:,.0f}, ratio {general / ours:,.0f}"
    )


def compare_priors() -> None:
    growth = gpm.Model("y ~ .", gpm.load_data("growth"), model_prior=gpm.Bernoulli(0.25))

    def least_of_three(prior: GPrior) -> float:
        return min(seconds_a_sweep(growth.with_priors(prior), 3000) for _ in range(3))

    fixed = least_of_three(gpm.FixedG("n"))
    mixtures = [gpm.ScaledInvChi2(), gpm.ScaledInvChi2("p"), gpm.ZellnerSiow(), gpm.HyperG()]
    for prior in [*mixtures, gpm.HyperGN(), gpm.GeneralizedG(), gpm.Robust()]:
        ratio = least_of_three(prior) / fixed
        print(f"A sweep under {prior!r} takes {ratio:.2f} of one under g = n", flush=True)


def main(data_folder: Path | None) -> None:
    with threadpool_limits(1):
        compare_sweeps()
        compare_priors()
        for case in cases(data_folder):
            compare(*case)
