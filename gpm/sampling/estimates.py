"""Estimates from a chain's output, with their Monte Carlo errors."""

import numpy as np
from scipy.special import expit

from gpm.arrays import Floats, Indicators, Ints
from gpm.result import Figures

_TOP_MODELS = 100
_CAREFUL_TERMS = 100


def estimate(
    gamma: Indicators, log_odds: np.ndarray, scores: Floats | None, max_size: int
) -> tuple[Figures, Floats]:
    """Figures from indicators (chain, draw, p) and conditional log odds (chain, batch, p).

    Also the conditional inclusion probabilities, averaged over at most 250 batches a chain.
    """
    models = gamma.reshape(-1, gamma.shape[-1])
    kept = int(np.clip(250_000 // gamma.shape[-1], 20, 250))
    runs = np.array_split(log_odds, min(kept, log_odds.shape[1]), axis=1)
    inside, outside = (
        np.stack([expit(sign * run, dtype=float).mean(axis=1) for run in runs], axis=1)
        for sign in (1, -1)
    )
    shares = np.array([run.shape[1] for run in runs]) / log_odds.shape[1]
    inclusion, exclusion = (shares @ each.mean(axis=0) for each in (inside, outside))
    total = inclusion + exclusion
    top, top_probability = _top_models(models, scores)
    figures = Figures(
        inclusion=inclusion / total,
        exclusion=exclusion / total,
        mcse=_mcse(np.where(inclusion < 0.5, inside, outside)),
        size_probability=np.bincount(models.sum(axis=1), minlength=max_size + 1) / len(models),
        top_gamma=models[top],
        top_probability=top_probability,
    )
    return figures, inside


def _top_models(models: Indicators, scores: Floats | None) -> tuple[Ints, Floats]:
    """A draw of each of the best models, and their probabilities.

    With the models' log posteriors up to a constant, that constant comes from how often the second
    half of the draws revisits the first (George and McCulloch 1997). Without, visits are counted.
    """
    packed = np.packbits(models, axis=1)
    keys = packed.view(f"V{packed.shape[1]}")
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    probability = counts / len(models)
    if scores is not None and len(models) > 1:
        weights, half = np.exp(scores.ravel()[first] - scores.max()), len(models) // 2
        early = first < half
        revisited = max(int(counts[early].sum()) - half, 1) / (len(models) - half)
        probability = weights / max(weights[early].sum() / revisited, weights.sum())
    top = np.argsort(-probability, kind="stable")[:_TOP_MODELS]
    return first[top], probability[top]


def _mcse(series: Floats) -> Floats:
    """Batch means for all terms, and for the least certain ArviZ's, which sees further."""
    from arviz_stats.base import array_stats

    chains, length, p = series.shape
    if length < 4:
        return np.full(p, np.nan)
    parts = np.array_split(series, min(length, -(-32 // chains)), axis=1)
    means = np.concatenate([part.mean(axis=1) for part in parts])
    errors = means.std(axis=0, ddof=1) / np.sqrt(len(means))
    careful = np.argsort(-errors)[: min(_CAREFUL_TERMS, np.count_nonzero(errors > 1e-12))]
    if len(careful):
        errors[careful] = array_stats.mcse(series[..., careful], chain_axis=0, draw_axis=1)
    return errors
