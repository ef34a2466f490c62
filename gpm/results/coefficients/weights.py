"""Which models a coefficient is averaged over, and with what weights."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import coo_array, csr_array

from gpm.basics.arrays import Floats, Indicators, Ints, distinct_rows
from gpm.data.statistics import Statistics
from gpm.families.gaussian.conditionals import Conditionals, conditionals
from gpm.problem import Draws, Problem

if TYPE_CHECKING:
    from gpm.enumeration.tally import Enumeration

_BATCHES = 20
_MOST_WORK = 4e8
"""For the leading models, in multiplications: about a third of a second."""
_NEGLIGIBLE = 1e-9
"""As a share of the least probable term's probability."""
_MOST_LEFT_OUT = 1e-3
"""Far less than the error of a few thousand draws."""
_TIED = 1 + 1e-7
_SIZE_A_STRIDE, _LONGEST_STRIDE = 30, 4
"""Draws of large models are thinned, which keeps their sum under a tenth of a fit's time."""


@dataclass(frozen=True, eq=False)
class Weights:
    """Of some models: a part that is known, and a part that comes from counting draws."""

    known: Floats
    drawn: csr_array
    """(batch, model), for batches of successive draws."""

    @classmethod
    def of_draws(cls, kinds: Ints, known: Floats, each: float) -> "Weights":
        """`kinds` is each draw's model, or −1 where that model's weight is known."""
        count, at = min(_BATCHES, max(len(kinds), 1)), np.flatnonzero(kinds >= 0)
        cells = np.full(len(at), each), (at * count // max(len(kinds), 1), kinds[at])
        return cls(known, coo_array(cells, shape=(count, len(known))).tocsr())

    @classmethod
    def equal(cls, draws: int) -> "Weights":
        return cls.of_draws(np.arange(draws), np.zeros(draws), 1 / draws)

    @property
    def total(self) -> Floats:
        return self.known + self.drawn.sum(axis=0)


@dataclass(frozen=True, eq=False)
class ModelSum:
    """A posterior under plain normal errors: weighted models, and what holds given each."""

    weights: Weights
    given: list[Conditionals]

    @classmethod
    def of(cls, problem: Problem, models: Indicators, weights: Weights) -> "ModelSum":
        return cls(weights, list(conditionals(problem, models)))


def sum_over_models(problem: Problem, draws: Draws, found: "Enumeration | None") -> ModelSum | None:
    """None where a model's parameters have no closed form."""
    if problem.has_scorer:
        return None
    listed = enumerated_models(found, problem.statistics) if found else drawn_models(draws.gamma)
    return ModelSum.of(problem, *listed)


def fixed_draws(problem: Problem, found: "Enumeration | None", count: int) -> Draws | None:
    """Where there is no closed form: draws that no seed changes, of models in their proportions.

    None unless the leading models of an enumeration hold next to all of the probability.
    """
    if not problem.has_scorer or not found or not found.leading:
        return None
    models, reached = found.leading[0], np.cumsum(found.leading[1])
    if reached[-1] < 1 - _MOST_LEFT_OUT:
        return None
    rng = np.random.default_rng(0)
    picked = np.searchsorted(reached, reached[-1] * (rng.permutation(count) + 0.5) / count)
    return problem.draw_parameters(models[picked][None], rng)


def drawn_models(gamma: Indicators) -> tuple[Indicators, Weights]:
    """The distinct models among draws of shape (chain, draw, term)."""
    draws = gamma.reshape(-1, gamma.shape[-1])
    stride = 1 + np.count_nonzero(draws) // (_SIZE_A_STRIDE * len(draws))
    draws = draws[:: min(stride, _LONGEST_STRIDE)]
    first, kinds = distinct(draws)
    return draws[first], Weights.of_draws(kinds, np.zeros(len(first)), 1 / len(draws))


def enumerated_models(found: "Enumeration", statistics: Statistics) -> tuple[Indicators, Weights]:
    """The leading models at their exact probabilities, and the panel's draws for all the rest."""
    assert found.leading is not None
    gamma, probability = found.leading
    count = _count_summed(found, gamma, probability, statistics)
    models = np.vstack([gamma[:count], found.panel])
    first, kinds = distinct(models)
    known = np.zeros(len(first))
    known[kinds[:count]] = probability[:count]
    kinds = np.where(first[kinds[count:]] < count, -1, kinds[count:])
    each = max(1 - known.sum(), 0) / max(int(np.sum(kinds >= 0)), 1)
    return models[first], Weights.of_draws(kinds, known, each)


def distinct(models: Indicators) -> tuple[Ints, Ints]:
    """Where each distinct model first occurs, and which of those each model is."""
    return distinct_rows(np.packbits(models, axis=1))


def _count_summed(
    found: "Enumeration", gamma: Indicators, probability: Floats, statistics: Statistics
) -> int:
    """Models that tie with the first one left out go too, so that no order decides among them."""
    model, term = np.divmod(np.flatnonzero(gamma != 0), gamma.shape[1])
    columns = np.bincount(model, statistics.widths[term], len(gamma))
    columns = columns + len(statistics.forced_factor)
    work = np.cumsum((columns + 4.0) ** 2 * (columns + len(statistics.response)))
    affordable = int(np.searchsorted(work, _MOST_WORK))
    least = _NEGLIGIBLE * found.figures.inclusion.min()
    if affordable < found.models_scored:
        least = max(least, _TIED * probability[min(affordable, len(probability) - 1)])
    return int(np.count_nonzero(probability > least))
