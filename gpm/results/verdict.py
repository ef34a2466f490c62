"""Whether a result can be trusted.

Bare indicators make poor diagnostics: one that never moves has a full effective sample size. So
these look at the log posterior, the model size and the Rao-Blackwellised probabilities.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from gpm.basics.messages import listed
from gpm.results.layout import chains_and_draws, figures_of

_MOST_RHAT = 1.02
_LEAST_ESS = 100
_MOST_SPREAD = 0.05
_MOST_AT_LIMIT = 0.05
_WATCHED_TERMS = 30
_ADVICE = (
    "Run longer, with more sweeps in sample or a larger budget in fit. With far more columns than "
    "rows, chains can stick in large models that overfit; a max_size keeps them out."
)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    engine: str
    summary: str
    problems: tuple[str, ...]
    mixed: bool
    """Whether the chains show no fault. The size limit does not count here."""
    largest_mcse: float
    table: pd.DataFrame
    """r_hat, ess and spread (between chain means) of lp, the size and the least certain terms."""
    never_moved: tuple[str, ...]
    """Uncertain terms that kept one value throughout some chain."""

    @property
    def ok(self) -> bool:
        return not self.problems

    def __repr__(self) -> str:
        verdict = "No problem found." if self.ok else "Do not rely on this result yet:"
        points = [f"- {problem}" for problem in self.problems]
        return "\n".join([self.summary, verdict, *points, *[_ADVICE] * (not self.mixed)])


def diagnose(idata: xr.DataTree) -> Diagnosis:
    """Check a result. Print it for the verdict and for what to do."""
    figures, engine = figures_of(idata), idata.attrs["engine"]
    at_limit = _size_problems(idata, figures)
    if "batch_inclusion" not in figures:
        bound = float(figures["error_bound"])
        summary = "Exact, by enumeration" + f", to within {bound:.2g}" * (bound > 0) + "."
        table = pd.DataFrame(columns=["r_hat", "ess", "spread"], dtype=float)
        return Diagnosis(engine, summary, tuple(at_limit), True, 0.0, table, ())
    chains, draws = chains_and_draws(idata)
    mcse, stuck = float(figures["mcse"].values.max()), _never_moved(idata, figures)
    table = _table(idata, figures)
    problems = _mixing_problems(table, stuck, chains, draws)
    summary = (
        f"Sampled, with {chains} × {draws:,} draws. The largest Monte Carlo error is {mcse:.2g}."
    )
    if "stopped" in idata.attrs:
        summary += f" Sampling ended because {idata.attrs['stopped']}."
    return Diagnosis(engine, summary, (*problems, *at_limit), not problems, mcse, table, stuck)


def can_judge(chains: int, draws: int) -> bool:
    return chains >= 2 and draws >= 100


def _table(idata: xr.DataTree, figures: xr.Dataset) -> pd.DataFrame:
    batches, stats = figures["batch_inclusion"].values, idata["sample_stats"]
    spreads = np.ptp(batches.mean(axis=1, dtype=float), axis=0)
    # A probability that hardly varies cannot mislead, whatever its autocorrelation.
    watched = np.argsort(-spreads, kind="stable")[:_WATCHED_TERMS]
    watched = watched[batches[..., watched].std(axis=(0, 1)) > 1e-3]
    names = ["log posterior", "model size", *figures["term"].values[watched]]
    series = [
        stats["lp"].values,
        stats["model_size"].values,
        *np.moveaxis(batches[..., watched], 2, 0),
    ]
    return pd.DataFrame(map(_row, series), names, ["r_hat", "ess", "spread"])


def _row(series: np.ndarray) -> tuple[float, float, float]:
    from arviz_stats.base import array_stats

    series = series.astype(float)
    spread = float(np.ptp(series.mean(axis=1)))
    if series.shape[1] < 4 or np.ptp(series) <= 1e-9 * np.abs(series).max():
        return np.nan, np.nan, spread
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = array_stats.rhat(series, method="split") if len(series) > 1 else np.nan
        return float(r_hat), float(array_stats.ess(series, method="mean")), spread


def _never_moved(idata: xr.DataTree, figures: xr.Dataset) -> tuple[str, ...]:
    uncertain = np.flatnonzero(np.abs(figures["inclusion"].values - 0.5) < 0.4)
    still = np.ptp(idata["posterior"]["gamma"].values[..., uncertain], axis=1) == 0
    return tuple(map(str, figures["term"].values[uncertain[still.any(axis=0)]]))


def _mixing_problems(
    table: pd.DataFrame, stuck: tuple[str, ...], chains: int, draws: int
) -> list[str]:
    whole, terms, problems = table.iloc[:2], table.iloc[2:], []
    if not can_judge(chains, draws):
        problems.append("There is too little to judge. Use 2 or more chains of 100 or more draws.")
    if len(apart := terms.index[terms["spread"] > _MOST_SPREAD]):
        problems.append(
            f"The chains disagree by up to {terms['spread'].max():.2f} on the inclusion "
            f"probability of {listed(apart)}."
        )
    if stuck:
        problems.append(f"{listed(stuck)} never moved in some chain, though uncertain.")
    # Terms come in few batches, where R-hat is noisy. It counts once their spread could matter.
    unsettled = terms[(terms["r_hat"] > 1.1) & (terms["spread"] > _MOST_SPREAD / 5)]
    if len(high := pd.concat([whole[whole["r_hat"] > _MOST_RHAT], unsettled])["r_hat"]):
        problems.append(f"R-hat is up to {high.max():.2f}, for {listed(high.index)}.")
    if len(low := whole["ess"][whole["ess"] < _LEAST_ESS]):
        problems.append(
            f"The effective sample size is as low as {low.min():.0f}, for {listed(low.index)}."
        )
    return problems


def _size_problems(idata: xr.DataTree, figures: xr.Dataset) -> list[str]:
    sizes = figures["size_probability"].values
    limit, candidates = len(sizes) - 1, int((idata["design"]["forced"] == 0).sum())
    if limit == candidates or sizes[-1] <= _MOST_AT_LIMIT:
        return []
    return [
        f"{sizes[-1]:.0%} of the posterior lies at the size limit of {limit}, so that limit shapes "
        "the answer. Unless you mean it to, raise max_size or extend the size prior. If the rows "
        "set the limit, use a prior on models that favours smaller ones."
    ]
