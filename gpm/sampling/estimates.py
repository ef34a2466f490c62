"""Estimates from a chain's output, with their Monte Carlo errors."""

from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.problem import Figures
from gpm.sampling.output import Output

_TOP_MODELS = 100
_CAREFUL_TERMS = 30
_LEAST_REVISITS = 10
_LEAST_BATCHES = 4
_BATCH_CELLS = 250_000
"""Batches × terms that a result keeps for each chain, within 20 to 250 batches."""


class Inclusion(NamedTuple):
    inclusion: Floats
    exclusion: Floats
    mcse: Floats
    batches: Floats
    """(chain, batch, p): the inclusion probabilities along the chains."""


def estimate_inclusion(output: Output) -> Inclusion:
    inside, outside = _batch_sums(output.gamma, output.sums)
    total = (inside + outside).mean(axis=(0, 1))
    unseen = total < 1e-200  # No sweep visited the term, so count its draws.
    total[unseen] = 1
    inclusion, exclusion = inside.mean(axis=(0, 1)) / total, outside.mean(axis=(0, 1)) / total
    inclusion[unseen] = output.gamma[..., unseen].mean(axis=(0, 1))
    exclusion[unseen] = 1 - inclusion[unseen]
    # To first order, each batch moves the ratio by this much.
    deviations = inside * (exclusion / total) - outside * (inclusion / total)
    return Inclusion(inclusion, exclusion, _mcse(deviations), inclusion + deviations)


def estimate(output: Output, scores: Floats | None, max_size: int) -> tuple[Figures, Floats]:
    """The figures, and the inclusion probabilities along the chains."""
    models, found = output.gamma.reshape(-1, output.gamma.shape[-1]), estimate_inclusion(output)
    top, top_probability = _top_models(models, scores)
    sizes = models.sum(axis=1, dtype=np.int32)
    figures = Figures(
        inclusion=found.inclusion,
        exclusion=found.exclusion,
        mcse=found.mcse,
        size_probability=np.bincount(sizes, minlength=max_size + 1) / len(models),
        top_gamma=models[top],
        top_probability=top_probability,
    )
    return figures, found.batches


def _batch_sums(gamma: Indicators, sums: Floats | None) -> tuple[Floats, Floats]:
    """Two arrays (chain, batch, p). Where the sums are too few, indicators are counted."""
    kept = int(np.clip(_BATCH_CELLS // gamma.shape[-1], 20, 250))
    if sums is None or sums.shape[1] < min(_LEAST_BATCHES, gamma.shape[1]):
        runs = np.array_split(gamma, min(kept, gamma.shape[1]), axis=1)
        merged = [np.stack([run.sum(axis=1), (1 - run).sum(axis=1)]) for run in runs]
    else:
        runs = np.array_split(sums, min(kept, sums.shape[1]), axis=1)
        merged = [run.sum(axis=1).swapaxes(0, 1) for run in runs]
    inside, outside = np.stack(merged, axis=2, dtype=float)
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
    if length < _LEAST_BATCHES:
        return np.full(p, np.nan)
    parts = np.array_split(series, min(length, -(-32 // chains)), axis=1)
    means = np.concatenate([part.mean(axis=1) for part in parts])
    errors = means.std(axis=0, ddof=1) / np.sqrt(len(means))
    careful = np.argsort(-errors)[: min(_CAREFUL_TERMS, np.count_nonzero(errors > 1e-12))]
    if len(careful):
        errors[careful] = array_stats.mcse(series[..., careful], chain_axis=0, draw_axis=1)
    return errors
