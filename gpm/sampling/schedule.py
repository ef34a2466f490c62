"""How a chain shares out its effort, from counts made while tuning and never from a clock."""

import os

import numpy as np

from gpm.arrays import Floats, Ints
from gpm.kernels.sampling.records import Schedule, Tally
from gpm.priors.space import ModelSpace
from gpm.sampling.walker import pack

K = eval(os.environ.get("K", "{}"))
LEAST_WINDOW = K.get("W", 96)


def sampling(
    space: ModelSpace, inclusion: Floats, jump_sets: list[Ints], tally: Tally | None
) -> Schedule:
    """A schedule for these estimates of the inclusion probabilities and, if any, these counts."""
    swaps, jump_rates = 0.5, np.full(len(jump_sets), 0.5 / max(len(jump_sets), 1))
    if tally is not None:
        swaps = K.get("S", 0.5)
        success = tally.jumps[1] / (tally.jumps[0] + 1)
        jump_rates = 0.02 / max(len(jump_sets), 1) + K.get("J", 0.5) * success / max(1, success.sum())
    chances = _chances(inclusion)
    for terms in jump_sets:
        chances[terms] = 1
    idle = chances < 1
    return Schedule(
        busy=np.flatnonzero(~idle),
        log_chances=np.log(chances),
        arrivals=np.cumsum(-np.log1p(-chances * idle)),
        swaps=float(swaps),
        jump_sets=pack(jump_sets),
        jump_rates=np.cumsum(jump_rates),
        stride=1 if space.nested else int(np.diff(allowed_sizes(space)).max(initial=1)),
        round_sweeps=K.get("R", 8) if idle.any() else 32,
        greedy=False,
    )


def climbing(space: ModelSpace, terms: Ints) -> Schedule:
    """A schedule for a greedy climb among `terms`."""
    return Schedule(
        busy=terms,
        log_chances=np.zeros(space.n_terms),
        arrivals=np.zeros(1),
        swaps=2.0,
        jump_sets=pack([]),
        jump_rates=np.zeros(0),
        stride=1,
        round_sweeps=50,
        greedy=True,
    )


def allowed_sizes(space: ModelSpace) -> Ints:
    return np.flatnonzero(space.log_size_weights > -np.inf)


def _chances(inclusion: Floats) -> Floats:
    """Chances of joining a window that rise with the root of the inclusion probability."""
    p, wanted = len(inclusion), max(LEAST_WINDOW, 6 * inclusion.sum())
    if p <= 1.25 * wanted:
        return np.ones(p)
    claims = (inclusion + 1e-300) ** K.get("E", 0.5)
    claims += claims.mean() * K.get("F", 0.25)
    chances = claims * (wanted / claims.sum())
    for _ in range(8):
        chances = np.minimum(chances * (wanted / chances.sum()), 1)
    return np.where((chances > 0.5) | (inclusion > 0.1), 1.0, chances)
