"""Cox's model: enumeration beside a loop over R's coxph.fit, growth with n, and false alarms."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import gpm
from benchmarks.peers import installed, run_r
from gpm.enumeration.engine import enumerate_models

FORMULA = "Surv(time, event) ~ ."
PEER_MODELS = 300
PEER = f"""
library(survival)
X <- as.matrix(d[, setdiff(names(d), c("time", "event"))])
y <- Surv(d$time, d$event)
control <- coxph.control()
set.seed(1)
models <- lapply(1:{PEER_MODELS}, function(i) which(runif(ncol(X)) < 0.5))
used <- system.time(for (columns in models) coxph.fit(
  X[, columns, drop = FALSE], y, NULL, NULL, NULL, control, NULL, "efron", NULL, resid = FALSE
))
cat((used[["user.self"]] + used[["sys.self"]]) / {PEER_MODELS})
"""


def main(data_folder: Path | None) -> None:
    with threadpool_limits(1):
        _enumeration()
        _growth()
        _false_alarms()


def simulated(n: int, p: int, seed: int = 0) -> pd.DataFrame:
    """Correlated columns, three effects, times in whole days, and about a third censored."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    X[:, 2::3] = X[:, 2::3] > 1
    failure = rng.exponential(size=n) / np.exp(X[:, :3] @ [0.6, -0.4, 0.5])
    ended = np.minimum(failure, rng.exponential(2, n))
    return pd.DataFrame(X).add_prefix("x").assign(time=np.ceil(365 * ended), event=ended == failure)


def _seconds(data: pd.DataFrame, **options: object) -> float:
    start = time.process_time()
    gpm.Model(FORMULA, data).enumerate(cores=1, random_seed=1, progressbar=False, **options)
    return time.process_time() - start


def _enumeration_seconds(data: pd.DataFrame) -> float:
    """From the design to the probabilities of all models."""
    model, rng = gpm.Model(FORMULA, data), np.random.default_rng(1)
    options = {"tolerance": 0.0, "n_draws": 1, "top": 100, "cores": 1, "client": None}
    start = time.process_time()
    enumerate_models(model.problem, rng=rng, progressbar=False, **options)
    return time.process_time() - start


def _enumeration() -> None:
    rng, veteran = np.random.default_rng(0), gpm.load_data("veteran")
    veteran = pd.get_dummies(veteran, drop_first=True, dtype=float)
    frames = {
        "veteran and noise": veteran.assign(**{f"z{j}": rng.normal(size=137) for j in range(8)}),
        "simulated": simulated(1000, 15),
    }
    _seconds(veteran)  # compiles
    rows = []
    for name, data in frames.items():
        terms = data.shape[1] - 2
        row = {"data": name, "rows": len(data), "terms": terms}
        row["enumeration"] = 1e6 * _enumeration_seconds(data) / 2**terms
        row["whole result"] = 1e6 * _seconds(data) / 2**terms
        if installed("survival"):
            row["coxph.fit"] = 1e6 * float(run_r(PEER, data.astype(float)))
            row["ratio"] = row["coxph.fit"] / row["enumeration"]
            row["whole ratio"] = row["coxph.fit"] / row["whole result"]
        rows.append(row)
    print("CPU µs a model. The whole result adds the formula, 4,000 draws and the checks")
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format))


def _growth() -> None:
    print("\nCPU seconds from the formula to the result, for 6 terms and 400 draws")
    for n in 10**4, 10**5, 10**6:
        print(f"{n:>9,} rows: {_seconds(simulated(n, 6), draws=100):.3g}", flush=True)


def _false_alarms(runs: int = 100) -> None:
    print(f"\nObjections in {runs} data sets whose hazards are proportional")
    for n, p in (40, 4), (150, 8), (1000, 6):
        kinds = []
        for seed in range(runs):
            model = gpm.Model(FORMULA, simulated(n, p, seed))
            idata = model.enumerate(draws=100, cores=1, random_seed=seed, progressbar=False)
            kinds += [objection.kind for objection in gpm.diagnose(idata).objections]
        print(f"{n:>5,} × {p}: {pd.Series(kinds).value_counts().to_dict()}", flush=True)
