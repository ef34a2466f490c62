"""Whether chains have mixed.

Bare indicators make poor diagnostics: one that never moves has a full effective sample size. So
this looks at the log posterior, the model size and the Rao-Blackwellised probabilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import entr

from gpm.basics.arrays import Floats, Indicators
from gpm.basics.messages import listed

_MOST_RHAT = 1.02
_LEAST_ESS = 100
_MOST_SPREAD = 0.05
_MOST_TERM_RHAT = 1.1
"""Terms come in few batches, where R-hat is noisy. It counts once their spread could matter."""
_TELLING_SPREAD = 0.01
_WATCHED_TERMS = 30
_LEAST_VARIATION = 1e-3
"""A probability that varies less cannot mislead, whatever its autocorrelation."""
_UNCERTAIN = 0.1, 0.9
_SAME_LP = 0.1
_TELLING_MASS = 0.01


@dataclass(frozen=True, eq=False)
class Agreement:
    problems: tuple[str, ...]
    table: pd.DataFrame
    """r_hat, ess and spread (between chain means) of lp, the size and the least certain terms."""
    never_moved: tuple[str, ...]
    """Uncertain terms that kept one value throughout some chain."""


def can_judge(chains: int, draws: int) -> bool:
    return chains >= 2 and draws >= 100


def judge_mixing(
    names: Sequence[str] | np.ndarray,
    gamma: Indicators,
    lp: Floats,
    inclusion: Floats,
    batches: Floats,
    shortfall: float = np.nan,
) -> Agreement:
    """`gamma` is (chain, draw, term), `lp` (chain, draw) and `batches` (chain, batch, term).

    `shortfall` is how far the mean of `lp` lies below that of the best model known, if any is.
    """
    spreads = np.ptp(batches.mean(axis=1, dtype=float), axis=0)
    watched = np.argsort(-spreads, kind="stable")[:_WATCHED_TERMS]
    watched = watched[batches[..., watched].std(axis=(0, 1)) > _LEAST_VARIATION]
    series: list[np.ndarray] = [
        lp,
        gamma.sum(axis=-1, dtype=np.int32),
        *np.moveaxis(batches[..., watched], 2, 0),
    ]
    labels = ["log posterior", "model size", *(str(names[term]) for term in watched)]
    table = pd.DataFrame(map(_row, series), labels, ["r_hat", "ess", "spread"])
    uncertain = np.flatnonzero((inclusion > _UNCERTAIN[0]) & (inclusion < _UNCERTAIN[1]))
    still = (np.ptp(gamma[..., uncertain], axis=1) == 0).any(axis=0)
    stuck = tuple(str(names[term]) for term in uncertain[still])
    problems = _problems(table, stuck, *lp.shape) + _missed_model(lp, inclusion, shortfall)
    return Agreement(tuple(problems), table, stuck)


def most_entropy(inclusion: Floats) -> float:
    """The entropy of independent terms, which no other distribution with these margins exceeds."""
    inclusion = inclusion.clip(0, 1)
    return float((entr(inclusion) + entr(1 - inclusion)).sum())


def _missed_model(lp: Floats, inclusion: Floats, shortfall: float) -> list[str]:
    """Object if the best model known was not drawn, though it must be too probable to miss.

    The log of the mass that the chains cover is their mean lp plus their entropy.
    """
    least_log_probability = shortfall - most_entropy(inclusion)
    lead = lp.mean() + shortfall - lp.max()
    if lead > _SAME_LP and least_log_probability > np.log(max(_TELLING_MASS, 10 / lp.size)):
        return [f"The chains missed a known model, whose log posterior beats theirs by {lead:.3g}."]
    return []


def _row(series: np.ndarray) -> tuple[float, float, float]:
    from arviz_stats.base import array_stats

    series = series.astype(float)
    spread = float(np.ptp(series.mean(axis=1)))
    if series.shape[1] < 4 or np.ptp(series) <= 1e-9 * np.abs(series).max():
        return np.nan, np.nan, spread
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = array_stats.rhat(series, method="split") if len(series) > 1 else np.nan
        return float(r_hat), float(array_stats.ess(series, method="mean")), spread


def _problems(table: pd.DataFrame, stuck: tuple[str, ...], chains: int, draws: int) -> list[str]:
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
    unsettled = terms[(terms["r_hat"] > _MOST_TERM_RHAT) & (terms["spread"] > _TELLING_SPREAD)]
    if len(high := pd.concat([whole[whole["r_hat"] > _MOST_RHAT], unsettled])["r_hat"]):
        problems.append(f"R-hat is up to {high.max():.2f}, for {listed(high.index)}.")
    if len(low := whole["ess"][whole["ess"] < _LEAST_ESS]):
        problems.append(
            f"The effective sample size is as low as {low.min():.0f}, for {listed(low.index)}."
        )
    return problems
