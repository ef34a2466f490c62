"""How often 95% intervals cover a treatment's effect, and how often the verdict sees a bias."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import gpm


@dataclass(frozen=True)
class Study:
    """Independent N(0, 1) columns. The first `confounders` act on the treatment and the response.

    The next two act on the response alone, with slopes of ½, and the others on neither.
    """

    rows: int
    terms: int
    confounders: int
    on_treatment: float = 0.0
    on_response: float = 0.0
    effect: float = 0.0
    binary: bool = False
    """For both the treatment and the response, whose slopes are then log odds ratios."""

    def data(self, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)

        def observed(mean: np.ndarray) -> np.ndarray:
            return rng.binomial(1, expit(mean)) if self.binary else rng.normal(mean)

        X = rng.standard_normal((self.rows, self.terms))
        shared, own = X[:, : self.confounders].sum(axis=1), X[:, self.confounders :][:, :2]
        trt = observed(self.on_treatment * shared)
        y = observed(self.effect * trt + self.on_response * shared + own.sum(axis=1) / 2)
        columns = {f"x{j + 1}": column for j, column in enumerate(X.T)}
        return pd.DataFrame({"trt": trt, **columns, "y": y})


STUDIES = {
    "four confounders": Study(300, 10, 4, on_treatment=0.7, on_response=0.12),
    "many weak confounders": Study(300, 20, 15, on_treatment=0.1, on_response=0.1, effect=0.5),
    "binary": Study(500, 10, 4, on_treatment=0.8, on_response=0.2, effect=0.5, binary=True),
    "few rows to a term": Study(100, 40, 8, on_treatment=0.2, on_response=0.15, effect=0.5),
    "randomised": Study(300, 10, 0, effect=0.5),
    "more terms than rows": Study(100, 200, 4, on_treatment=0.7, on_response=0.2, effect=0.5),
}
_RUNS = dict(zip(STUDIES, (400, 200, 400, 100, 100, 40), strict=True))
"""Fewer where a fit takes longer."""


def main(data: Path | None = None) -> None:
    logging.getLogger("gpm").setLevel(logging.ERROR)
    for name, study in STUDIES.items():
        runs = _RUNS[name]
        print(f"\n{name}, {runs} data sets\n{summary(study, range(runs)).round(3)}", flush=True)


def summary(study: Study, seeds: range) -> pd.DataFrame:
    """For each method, the means of `outcomes` over the data sets."""
    return pd.concat(outcomes(study, seed) for seed in seeds).groupby(level=0, sort=False).mean()


def outcomes(study: Study, seed: int) -> pd.DataFrame:
    """For each method: whether it covers, its width, the terms it kept, whether it was doubted."""
    data, found = study.data(seed), {}
    methods: dict[str, Callable[[], tuple[float, float, float, float]]] = {
        "always=": partial(_averaged, data, seed, always=["trt"]),
        "treatment=": partial(_averaged, data, seed, treatment="trt"),
    }
    if study.terms + 2 < study.rows:
        methods["full model"] = lambda: (*full_interval(data, study.binary), study.terms, np.nan)
    if study.binary:  # Wald's interval is only an approximation. Under normal errors t is exact.
        every = {"always": data.columns[:-2], "model_prior": gpm.SizePrior([0, 1])}
        methods["full model's posterior"] = partial(_averaged, data, seed, **every)
    for name, method in methods.items():
        lower, upper, kept, objected = method()
        found[name] = [lower <= study.effect <= upper, upper - lower, kept, objected]
    columns = ["coverage", "width", "kept", "objections"]
    return pd.DataFrame.from_dict(found, orient="index", columns=columns, dtype=float)


def _averaged(data: pd.DataFrame, seed: int, **role: object) -> tuple[float, float, float, float]:
    model = gpm.Model("y ~ .", data, **role)  # type: ignore[arg-type]
    idata = model.fit(target_mcse=0.02, cores=1, random_seed=seed, progressbar=False)
    lower, upper = np.quantile(idata["posterior/beta"].sel(coefficient="trt"), [0.025, 0.975])
    objected = any(each.kind == "confounding" for each in gpm.diagnose(idata).objections)
    return lower, upper, len(model.confounders), objected


def full_interval(data: pd.DataFrame, binary: bool) -> tuple[float, float]:
    """The t interval of least squares, or Wald's for logistic regression, with every column."""
    y, X = data["y"].to_numpy(), data.assign(y=1.0).to_numpy(dtype=float)
    if binary:
        slopes = np.zeros(X.shape[1])
        for _ in range(12):
            mean = expit(X @ slopes)
            covariance = np.linalg.inv(X.T * (mean * (1 - mean)) @ X)
            slopes += covariance @ X.T @ (y - mean)
        return stats.norm.interval(0.95, slopes[0], np.sqrt(covariance[0, 0]))
    slopes, (squares,), *_ = np.linalg.lstsq(X, y)
    freedom = len(y) - len(slopes)
    error = np.sqrt(squares / freedom * np.linalg.inv(X.T @ X)[0, 0])
    return stats.t.interval(0.95, freedom, slopes[0], error)
