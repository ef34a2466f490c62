"""Estimates from a chain's output, with their Monte Carlo errors."""

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.problem import Figures

_TOP_MODELS = 100
_CAREFUL_TERMS = 100
_LEAST_REVISITS = 10


def estimate(
    gamma: Indicators, log_sums: np.ndarray | None, scores: Floats | None, max_size: int
) -> tuple[Figures, Floats]:
    """Figures from indicators (chain, draw, p) and the step's sums (chain, batch, 2, p), if any.

    Also the inclusion probabilities along the chains, in at most 250 batches each.
    """
    models = gamma.reshape(-1, gamma.shape[-1])
    inside, outside = _batch_sums(gamma, log_sums)
    total = (inside + outside).mean(axis=(0, 1))
    inclusion, exclusion = inside.mean(axis=(0, 1)) / total, outside.mean(axis=(0, 1)) / total
    unseen = total < 1e-200  # No sweep visited the term, so count its draws.
    inclusion[unseen] = models[:, unseen].mean(axis=0)
    exclusion[unseen] = 1 - inclusion[unseen]
    # To first order, each batch moves the ratio by this much.
    deviations = np.where(unseen, 0, inside * exclusion - outside * inclusion) / total
    top, top_probability = _top_models(models, scores)
    figures = Figures(
        inclusion=inclusion,
        exclusion=exclusion,
        mcse=_mcse(deviations),
        size_probability=np.bincount(models.sum(axis=1), minlength=max_size + 1) / len(models),
        top_gamma=models[top],
        top_probability=top_probability,
    )
    return figures, inclusion + deviations


def _batch_sums(gamma: Indicators, log_sums: np.ndarray | None) -> tuple[Floats, Floats]:
    """Two arrays (chain, batch, p). Where the step's sums are too few, indicators are counted."""
    kept = int(np.clip(250_000 // gamma.shape[-1], 20, 250))
    if log_sums is None or log_sums.shape[1] < min(4, gamma.shape[1]):
        runs = np.array_split(gamma, min(kept, gamma.shape[1]), axis=1)
        sums = [np.stack([run.sum(axis=1), (1 - run).sum(axis=1)]) for run in runs]
    else:
        runs = np.array_split(log_sums, min(kept, log_sums.shape[1]), axis=1)
        sums = [np.exp(run, dtype=float).sum(axis=1).swapaxes(0, 1) for run in runs]
    inside, outside = np.stack(sums, axis=2, dtype=float)
    return inside, outside


def _top_models(models: Indicators, scores: Floats | None) -> tuple[Ints, Floats]:
    """A draw of each of the best models, and their probabilities.

    With the models' log posteriors up to a constant, that constant comes from how often the second
    half of the draws revisits the first (George and McCulloch 1997). Without, visits are counted.
    Where models hardly recur, their probabilities are too small to estimate, and NaN.
    """
    packed = np.packbits(models, axis=1)
    keys = packed.view(f"V{packed.shape[1]}")
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    half = len(models) // 2
    early = first < half
    revisits = int(counts[early].sum()) - half
    weights = counts if scores is None else np.exp(scores.ravel()[first] - scores.max())
    total = weights.sum()
    if revisits < _LEAST_REVISITS:
        total = np.nan
    elif scores is not None:
        total = max(total, weights[early].sum() * (len(models) - half) / revisits)
    top = np.argsort(-weights, kind="stable")[:_TOP_MODELS]
    return first[top], weights[top] / total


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
