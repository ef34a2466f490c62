"""Cross-validated prediction error under each pair of priors, beside the lasso.

    python -m benchmarks.prediction [--data FILE:RESPONSE ...]

The error is the mean squared error of 10-fold cross-validation, as a share of the response's
variance. `minus_lasso` is its difference from the lasso's, with a standard error over the rows.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoLarsCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpm
from gpm.cli.terminal import show_table
from gpm.data.samples import SAMPLES
from gpm.studies.runner import Row, Study, grid, means, run
from gpm.studies.tradeoffs import posterior_draws, under_each_pair

FOLDS = 10


def measure(rng: np.random.Generator, data: str, shuffle: int, fold: int) -> list[Row]:
    """Each method's squared error at each row of one fold."""
    source, response = data.rsplit(":", 1)
    table = gpm.load_data(source) if source in SAMPLES else gpm.read_table(source)
    X, y = table.drop(columns=response).to_numpy(float), table[response].to_numpy(float)
    held = np.random.default_rng(shuffle).permutation(len(y)) % FOLDS == fold
    # LARS warns whenever it drops one of two almost equal spectral channels.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        lasso = make_pipeline(StandardScaler(), LassoLarsCV(cv=FOLDS)).fit(X[~held], y[~held])
    fits = {"lasso": (lasso.predict(X[held]), np.count_nonzero(lasso[-1].coef_))}
    model = gpm.Model.from_arrays(X[~held], y[~held])
    for name, each in under_each_pair(model).items():
        draws = posterior_draws(each, rng)
        predicted = draws.intercept.mean() + X[held] @ draws.beta[0].mean(axis=0)
        fits[name] = predicted, draws.gamma[0].sum(axis=1).mean()
    return [
        {"method": name, "row": row, "error": (value - y[row]) ** 2 / y.var(), "terms": terms}
        for name, (predicted, terms) in fits.items()
        for row, value in zip(np.flatnonzero(held), predicted, strict=True)
    ]


def summarize(rows: pd.DataFrame) -> pd.DataFrame:
    each = rows.groupby(["data", "method", "row"], sort=False)[["error", "terms"]].mean()
    each["minus_lasso"] = (
        each.error
        - each.error.xs("lasso", level="method").reindex(each.index.droplevel("method")).to_numpy()
    )
    table = means(each.reset_index(), ["data", "method"], "error", "minus_lasso", "terms")
    return table.drop(columns="terms_se")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--data",
        nargs="+",
        default=["uscrime:y", "growth:y", "tecator:fat"],
        metavar="FILE:RESPONSE",
        help="numeric tables, or names of sample data sets",
    )
    parser.add_argument("--results", default="prediction.jsonl", help="a rerun resumes this file")
    parser.add_argument("--cores", type=int)
    parser.add_argument("--shuffles", type=int, default=3, help="of the rows into folds")
    arguments = parser.parse_args()
    cases = grid(data=arguments.data, shuffle=range(arguments.shuffles), fold=range(FOLDS))
    study = Study("prediction", measure, summarize, cases, replications=1, quick_cases=cases[:1])
    show_table(run(study, arguments.results, cores=arguments.cores).table)


if __name__ == "__main__":
    main()
