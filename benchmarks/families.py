"""Binary and count responses beside BAS and mombf, in CPU time on one core.

Sampling cost is as in `sampling.py`. gpm's time runs from the data frame to the result of `fit`.
"""

import io
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import gpm
from benchmarks.peers import installed, run_r
from benchmarks.sampling import cost

RUNS = 4
MORE_RUNS = {"gusto.csv": 12, "sonar.csv": 12}
"""Where a ratio lies near its target."""
TARGET = 0.02
"""It keeps the runs short, so that the fixed costs of a fit count against gpm."""
WIDE = [(3, 2.0, 11), (4, 1.5, 12), (5, 1.2, 1), (5, 1.2, 5), (8, 1.0, 13)]
WIDE += [(4, 2.0, 31), (6, 1.0, 32), (10, 0.7, 33)]
"""The number of slopes, their size and a seed."""
QUIET = {"cores": 1, "progressbar": False}
R_FAMILIES = {"bernoulli": "binomial", "poisson": "poisson"}
PEER_CALLS = {
    "BAS": "BAS::bas.glm(y ~ X, family = {family}(), betaprior = BAS::g.prior(nrow(X)), "
    "modelprior = BAS::Bernoulli({q}), method = 'MCMC', MCMC.iterations = {length}, "
    "n.models = {length})$probne0.MCMC[-1]",
    "mombf": "tail(mombf::modelSelection(y, cbind(1, X), family = '{family}', "
    "includevars = c(TRUE, rep(FALSE, ncol(X))), priorCoef = mombf::zellnerprior(tau = nrow(X)), "
    "priorDelta = mombf::modelbinomprior({q}), method = 'Laplace', enumerate = FALSE, "
    "niter = {length}, center = FALSE, scale = FALSE, verbose = FALSE)$margpp, -1)",
}

type Case = tuple[str, pd.DataFrame, str, float, dict[str, int]]
"""A name, the data, its family, q, and the length of each peer's runs."""


def first_terms(data: pd.DataFrame, terms: slice) -> pd.DataFrame:
    return data.drop(columns="y").iloc[:, terms].assign(y=data.y)


def enumerate_by_bas(data: pd.DataFrame) -> float:
    """Microseconds a model, at g = n."""
    code = """
        invisible(loadNamespace("BAS"))
        spent <- system.time(BAS::bas.glm(y ~ ., data = d, family = binomial(),
            betaprior = BAS::g.prior(nrow(d)),
            modelprior = BAS::uniform(), method = "deterministic"))
        cat(spent[[1]] + spent[[2]])"""
    return float(run_r(code, data)) * 1e6 / 2 ** (data.shape[1] - 1)


def enumerate_by_gpm(data: pd.DataFrame, prior: object) -> float:
    """Microseconds a model, over the whole call. BAS makes no draws, so this makes four."""
    times = []
    for _ in range(3):
        model = gpm.Model("y ~ .", data, prior=prior, model_prior=gpm.Uniform())
        start = time.process_time()
        model.enumerate(draws=1, random_seed=0, **QUIET)
        times.append(time.process_time() - start)
    return min(times) * 1e6 / 2 ** (data.shape[1] - 1)


def compare_enumeration(name: str, data: pd.DataFrame) -> float:
    fixed, robust = (enumerate_by_gpm(data, prior) for prior in (gpm.FixedG("n"), gpm.Robust()))
    peer = enumerate_by_bas(data) if installed("BAS") else np.nan
    print(
        f"{name}, µs a model: BAS {peer:.0f}; gpm {fixed:.1f} at g = n ({peer / fixed:.0f} ×), "
        f"and {robust:.1f} under the robust prior ({peer / robust:.0f} ×)",
        flush=True,
    )
    return peer


def default_fit(data: pd.DataFrame, peer_microseconds: float) -> None:
    """BAS's time is scaled up from fewer terms, whose models are smaller and so quicker."""
    exact = gpm.inclusion(gpm.Model("y ~ .", data).enumerate(draws=1, **QUIET))["probability"]
    times, gaps = [], []
    for seed in range(RUNS):
        start = time.process_time()
        idata = gpm.Model("y ~ .", data).fit(random_seed=seed, log_verdict=False, **QUIET)
        times.append(time.process_time() - start)
        gaps.append((gpm.inclusion(idata)["probability"] - exact).abs().max())
    ratio = peer_microseconds * 2 ** len(exact) / 1e6 / np.mean(times)
    print(f"A default fit: {np.mean(times):.2f} s ({ratio:.0f} ×), off by at most {max(gaps):.4f}")


def simulate(n: int, p: int, family: str, correlation: float, size: float) -> pd.DataFrame:
    rng = np.random.default_rng([n, p])
    X = rng.standard_normal((n, p))
    for column in range(1, p):
        X[:, column] = correlation * X[:, column - 1] + np.sqrt(1 - correlation**2) * X[:, column]
    eta = X[:, rng.choice(p, 8, replace=False)] @ (
        size * np.linspace(0.2, 1, 8) * (-1) ** np.arange(8)
    )
    y = rng.poisson(np.exp(eta)) if family == "poisson" else eta + rng.logistic(size=n) > 0
    return pd.DataFrame(X).add_prefix("x").assign(y=y.astype(int))


def cases(data_folder: Path | None) -> Iterator[Case]:
    if data_folder is not None:
        for name, lengths in {
            "gusto.csv": {"mombf": 1000},
            "sonar.csv": {"BAS": 20_000, "mombf": 60},
            "spam.csv.gz": {"mombf": 6},
        }.items():
            yield name, pd.read_csv(data_folder / name), "bernoulli", 0.25, lengths
    counts, wide = (
        simulate(600, 45, "poisson", 0.7, 0.25),
        simulate(250, 400, "bernoulli", 0.5, 1.2),
    )
    yield "Poisson, 600 × 45", counts, "poisson", 0.25, {"BAS": 10_000, "mombf": 150}
    yield "binary, 250 × 400", wide, "bernoulli", 0.02, {"BAS": 40_000, "mombf": 30}


def peer_runs(
    data: pd.DataFrame, family: str, q: float, peer: str, length: int, runs: int
) -> np.ndarray:
    """A row for each run: its CPU seconds, and then the inclusion probabilities."""
    call = PEER_CALLS[peer].format(family=R_FAMILIES[family], q=q, length=length)
    code = f"""
        invisible(loadNamespace("{peer}"))
        y <- d$y; X <- scale(as.matrix(d[names(d) != "y"]))
        for (seed in 1:{runs}) {{
            set.seed(seed)
            spent <- system.time(capture.output(found <- {call}))
            cat(spent[[1]] + spent[[2]], format(found, digits = 12), "\\n")
        }}"""
    return np.loadtxt(io.StringIO(run_r(code, data)))


def own_runs(data: pd.DataFrame, family: str, q: float, runs: int) -> np.ndarray:
    rows, priors = [], {"prior": gpm.FixedG("n"), "model_prior": gpm.Bernoulli(q)}
    for seed in range(runs):
        start = time.process_time()
        model = gpm.Model("y ~ .", data, family=family, **priors)
        idata = model.fit(target_mcse=TARGET, random_seed=seed, log_verdict=False, **QUIET)
        rows.append([time.process_time() - start, *gpm.inclusion(idata)["probability"]])
    return np.array(rows)


def compare_sampling(
    name: str, data: pd.DataFrame, family: str, q: float, lengths: dict[str, int]
) -> None:
    runs = MORE_RUNS.get(name, RUNS)
    ours = own_runs(data, family, q, runs)
    line = f"{name:<20}gpm {cost(ours):.1e} ({ours[:, 0].mean():.1f} s a run)"
    for peer in filter(installed, lengths):
        theirs = peer_runs(data, family, q, peer, lengths[peer], runs)
        line += f"   {peer} {cost(theirs):.1e} ({theirs[:, 0].mean():.1f} s a run)"
        line += f", ratio {cost(theirs) / cost(ours):,.0f}"
    print(line, flush=True)


def wide_fits() -> None:
    """Default logistic fits at 200 × 5,000, elapsed on all cores."""
    for slopes, size, seed in WIDE:
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((200, 5000))
        y = X[:, :slopes] @ (size * (-1) ** np.arange(slopes)) + rng.logistic(size=200) > 0
        start = time.perf_counter()
        model = gpm.Model.from_arrays(X, y)
        verdict = gpm.diagnose(model.fit(random_seed=1, progressbar=False, log_verdict=False))
        print(
            f"200 × 5,000, {slopes} slopes of ±{size}: {time.perf_counter() - start:.0f} s, "
            f"largest error {verdict.largest_mcse:.4f}, mixed {verdict.mixed}",
            flush=True,
        )


def main(data_folder: Path | None) -> None:
    small = simulate(50, 20, "poisson", 0, 0.1)
    gpm.Model("y ~ .", small, family="poisson").fit(**QUIET)  # compiles
    with threadpool_limits(1):
        if data_folder is not None:
            gusto, sonar = (pd.read_csv(data_folder / name) for name in ("gusto.csv", "sonar.csv"))
            compare_enumeration("Every fourth term of sonar", first_terms(sonar, slice(0, 56, 4)))
            default_fit(
                gusto, compare_enumeration("12 terms of gusto", first_terms(gusto, slice(12)))
            )
        for case in cases(data_folder):
            compare_sampling(*case)
    wide_fits()
