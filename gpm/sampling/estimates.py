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
_MOST_CONTROLS, _BATCHES_A_CONTROL = 40, 8
_LEAST_DOUBT = 0.01
"""A probability closer to 0 or 1 is left alone, and so keeps its relative precision."""
_LEAST_FLIPS = 1000
"""The sum of a surplus's squares counts flips. Over few, it is far from averaging to zero."""
_WORTHWHILE = 0.9
"""Controls are used for a term if they leave less than this share of its variance."""
_BATCH_CELLS = 250_000
"""Batches × terms that a result keeps for each chain, within 20 to 250 batches."""


class Inclusion(NamedTuple):
    inclusion: Floats
    exclusion: Floats
    mcse: Floats
    batches: Floats
    """(chain, batch, p): the inclusion probabilities along the chains."""


class Shares(NamedTuple):
    inclusion: Floats
    exclusion: Floats
    deviations: Floats
    """(chain, batch, p): how far each batch moves `inclusion`, to first order."""


def shares_of(inside: Floats, outside: Floats) -> Shares:
    """From sums (chain, batch, p). Both shares are 0 for a term that no sweep visited."""
    total = (inside + outside).mean(axis=(0, 1))
    total[total < 1e-200] = np.inf
    inclusion, exclusion = inside.mean(axis=(0, 1)) / total, outside.mean(axis=(0, 1)) / total
    return Shares(
        inclusion, exclusion, inside * (exclusion / total) - outside * (inclusion / total)
    )


def estimate_inclusion(output: Output) -> Inclusion:
    inside, outside, surplus = _batch_sums(output.gamma, output.sums)
    inclusion, exclusion, deviations = shares_of(inside, outside)
    unseen = inclusion + exclusion == 0
    inclusion[unseen] = output.gamma[..., unseen].mean(axis=(0, 1))
    exclusion[unseen] = 1 - inclusion[unseen]
    terms, noise = _explained_noise(deviations, surplus, np.minimum(inclusion, exclusion))
    shift = noise.mean(axis=(0, 1))
    deviations[..., terms] -= noise - shift
    inclusion[terms], exclusion[terms] = inclusion[terms] - shift, exclusion[terms] + shift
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


def _explained_noise(deviations: Floats, surplus: Floats, doubt: Floats) -> tuple[Ints, Floats]:
    """Some terms, and the part of their deviations that chance flips explain.

    A surplus has mean zero, so it is a control variate. Each chain's coefficients come from the
    other chains, which leaves the estimates unbiased and their errors honest.
    """
    chains, length, _ = deviations.shape
    flipping = (doubt > _LEAST_DOUBT) & ((surplus**2).sum(axis=(0, 1)) > _LEAST_FLIPS)
    variances = np.where(flipping, (deviations**2).mean(axis=(0, 1)), 0)
    count = min((chains - 1) * length // _BATCHES_A_CONTROL, _MOST_CONTROLS)
    terms = np.argsort(-variances, kind="stable")[: min(count, np.count_nonzero(variances))]
    own, controls = deviations[..., terms], surplus[..., terms]
    noise, ridge = np.zeros_like(own), _LEAST_FLIPS / 10 * np.eye(len(terms))
    for chain in range(chains if len(terms) else 0):
        x, y = (np.delete(each, chain, 0).reshape(-1, len(terms)) for each in (controls, own))
        noise[chain] = controls[chain] @ np.linalg.solve(x.T @ x + ridge, x.T @ y)
    helped = ((own - noise) ** 2).mean(axis=(0, 1)) < _WORTHWHILE * variances[terms]
    helped &= np.abs(noise.mean(axis=(0, 1))) < doubt[terms]
    return terms[helped], noise[..., helped]


def _batch_sums(gamma: Indicators, sums: Floats | None) -> Floats:
    """(3, chain, batch, p). Where the sums are too few, indicators are counted."""
    kept = int(np.clip(_BATCH_CELLS // gamma.shape[-1], 20, 250))
    if sums is None or sums.shape[1] < min(_LEAST_BATCHES, gamma.shape[1]):
        runs = np.array_split(gamma, min(kept, gamma.shape[1]), axis=1)
        merged = [np.stack([run, 1 - run, 0 * run]).sum(axis=2) for run in runs]
    else:
        runs = np.array_split(sums, min(kept, sums.shape[1]), axis=1)
        merged = [run.sum(axis=1).swapaxes(0, 1) for run in runs]
    return np.stack(merged, axis=2, dtype=float)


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
