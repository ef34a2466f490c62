"""Each feature of each family, at a usual size and at ten times that in one direction.

It prints the CPU seconds of each, and then the slowest. Kernels are compiled beforehand.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import gpm


class Size(NamedTuple):
    rows: int = 400
    columns: int = 10
    levels: int = 4
    groups: int = 15


SIZES = {
    "usual": Size(),
    "rows": Size(rows=4000),
    "columns": Size(columns=100),
    "levels": Size(levels=40),
    "groups": Size(groups=150),
}
CASES = {
    "gaussian": ("y ~ . - site", "gaussian"),
    "random intercept": ("y ~ . + (1|site)", "gaussian"),
    "bernoulli": ("y ~ . - site", "bernoulli"),
    "binomial": ("p(y, 8) ~ . - site", "binomial"),
    "poisson": ("y ~ . - site", "poisson"),
    "negativebinomial": ("y ~ . - site", "negativebinomial"),
    "gamma": ("y ~ . - site", "gamma"),
    "t": ("y ~ . - site", "t"),
    "cox": ("Surv(y, seen) ~ . - site", "cox"),
}


def simulate(family: str, size: Size) -> pd.DataFrame:
    rng, n = np.random.default_rng(size), size.rows
    data = pd.DataFrame(rng.standard_normal((n, size.columns))).add_prefix("x")
    eta = 0.5 * data.x0 - 0.3 * data.x1 + 0.15 * data.x2
    data["kind"] = [f"k{level}" for level in rng.integers(size.levels, size=n)]
    data["site"] = [f"s{group}" for group in rng.integers(size.groups, size=n)]
    chance, mean = 1 / (1 + np.exp(-eta)), np.exp(eta)
    if family == "cox":
        return data.assign(y=rng.exponential(1 / mean), seen=rng.random(n) < 0.7)
    responses = {
        "bernoulli": rng.binomial(1, chance),
        "binomial": rng.binomial(8, chance),
        "poisson": rng.poisson(mean),
        "negativebinomial": rng.negative_binomial(3, 3 / (3 + mean)),
        "gamma": rng.gamma(3, mean / 3),
    }
    return data.assign(y=responses.get(family, eta + rng.standard_normal(n)))


def features(
    formula: str, family: str, data: pd.DataFrame, folder: Path
) -> Iterator[tuple[str, Callable[[], object]]]:
    """The work up to the first is the fit."""
    model = gpm.Model(formula, data, family=family)
    idata = model.fit(random_seed=1, progressbar=False, log_verdict=False, log_engine=False)
    yield "fit", lambda: gpm.diagnose(idata)
    yield "tables", lambda: (gpm.coefficients(idata), gpm.credible_sets(idata))
    yield "predict", lambda: model.predict(idata, data)
    yield "effect", lambda: model.effect(idata, "x0", data)
    yield "save", lambda: (gpm.save(idata, folder / "fit.nc"), gpm.load(folder / "fit.nc"))
    yield "report", lambda: gpm.write_report(idata, folder / "fit.html")
    if family == "cox":
        yield "curves", lambda: model.survival(idata, data.head(10))
    else:
        yield "predictive", lambda: model.add_predictive(idata, random_seed=1)


def time_python(formula: str, family: str, data: pd.DataFrame, folder: Path) -> dict[str, float]:
    seconds, start = {}, time.process_time()
    for name, work in features(formula, family, data, folder):
        work()
        seconds[name], start = time.process_time() - start, time.process_time()
    return seconds


def time_command(formula: str, family: str, data: pd.DataFrame, folder: Path) -> float:
    """Elapsed, with the start of the process and the report."""
    data.to_csv(folder / "data.csv", index=False)
    options = ["--formula", formula, "--family", family, "--report", str(folder / "fit.html")]
    start = time.perf_counter()
    command = [sys.executable, "-m", "gpm", "fit", str(folder / "data.csv"), *options]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main(data_folder: Path | None) -> None:
    table = {}
    with tempfile.TemporaryDirectory() as scratch:
        for case, (formula, family) in CASES.items():
            for columns in 3, 40:  # Both engines compile.
                time_python(formula, family, simulate(family, Size(200, columns)), Path(scratch))
            for name, size in SIZES.items():
                if name == "groups" and "|" not in formula:
                    continue
                arguments = formula, family, simulate(family, size), Path(scratch)
                seconds = time_python(*arguments)
                if name in ("usual", "rows"):
                    seconds["command"] = time_command(*arguments)
                print(case, name, *(f"{key} {value:.2f}" for key, value in seconds.items()))
                table |= {(case, name, key): value for key, value in seconds.items()}
    print(pd.Series(table).nlargest(10).round(1).to_string())
