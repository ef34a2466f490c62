"""How a chain shares out its effort, from counts made while tuning and never from a clock."""

import math

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.priors.space import ModelSpace
from gpm.sampling.kernels.records import Ledger, Schedule
from gpm.sampling.walker import pack


def sampling(
    space: ModelSpace,
    inclusion: Floats,
    hub: Indicators,
    jump_sets: list[Ints],
    ledger: Ledger | None,
) -> Schedule:
    """A schedule for these estimates of the inclusion probabilities and, if any, these counts."""
    chances = _chances(inclusion)
    for terms in jump_sets:
        chances[terms] = 1
    idle = chances < 1
    swaps, jumps = 0.5, np.ones(len(jump_sets)) / max(len(jump_sets), 1)
    if ledger is not None:
        jumps = _jumps(ledger, jump_sets)
        swaps = _swaps(ledger, chances.sum() * (1.5 if idle.any() else 1)) / max(inclusion.sum(), 1)
    return Schedule(
        busy=np.flatnonzero(~idle),
        log_chances=np.log(chances),
        arrivals=np.cumsum(-np.log1p(-chances * idle)),
        swaps=float(swaps),
        hub=hub,
        jump_sets=pack(jump_sets),
        jump_rates=np.cumsum(jumps),
        stride=1 if space.nested else int(np.diff(space.allowed_sizes).max(initial=1)),
        round_sweeps=8 if idle.any() else 32,
        greedy=False,
    )


def climbing(space: ModelSpace, terms: Ints) -> Schedule:
    """A schedule for a greedy climb among `terms`."""
    return Schedule(
        busy=terms,
        log_chances=np.zeros(space.n_terms),
        arrivals=np.zeros(1),
        swaps=min(2.0, 100 / max(len(terms), 1)),
        hub=np.zeros(0, np.int8),
        jump_sets=pack([]),
        jump_rates=np.zeros(0),
        stride=1,
        round_sweeps=50,
        greedy=True,
    )


def default_sweeps(widths: Ints, best: Ints) -> int:
    """Sweeps in a draw: about 400 µs of work, which makes PyMC's own cost for a draw small."""
    p, k = len(widths), widths[best].sum()
    window = min(p, _window_size(p, len(best)))
    scan = window / (100 if window == p else 15)
    wide_terms = window * np.mean((widths - 1.0) ** 2 * (widths / 6 + k / 2)) / 1000
    updates = (3 + k / 2) * (0.1 + k * window * widths.mean() / 5000)
    return int(np.clip(400 / (scan + wide_terms + updates), 1, 128))


def _window_size(p: int, size: float) -> float:
    return p if p <= 128 else max(64, 6 * size, math.sqrt(p))


def _swaps(ledger: Ledger, window: float) -> float:
    """Swaps a sweep. They pay where they succeed and where a sweep is long but flips little."""
    terms = ledger.terms
    success = (terms["swaps_made"].sum() + 1) / (terms["swaps_tried"].sum() + 10)
    idle_scan = max(window / 8 - terms["flips"].sum() / ledger.sweeps / 2, 0.5)
    return 0.6 * math.sqrt(success) * idle_scan


def _jumps(ledger: Ledger, jump_sets: list[Ints]) -> Floats:
    """Picks a sweep. A jump pays where it succeeds and single flips of its terms are rare.

    A pick that is not aligned costs almost nothing, so a set that seldom is gets picked more.
    """
    sums = ledger.terms
    picked, tried, made = (ledger.jumps[name] for name in ("picked", "tried", "made"))
    sweeps_a_flip = sums["inside"] * sums["outside"] / ledger.sweeps / (sums["undecided"] + 1e-3)
    need = np.array([min(sweeps_a_flip[terms].max() / 200, 1) for terms in jump_sets])
    tries = need * np.sqrt(made / (tried + 1))
    tries = tries / max(2 * tries.sum(), 1) + 0.04 / max(len(jump_sets), 1)
    picks = np.minimum(tries * (picked + 1) / (tried + 1), np.maximum(tries, 0.25))
    return picks / max(picks.sum() / 4, 1)


def _chances(inclusion: Floats) -> Floats:
    """Chances of joining a window that rise with the root of the inclusion probability."""
    wanted = _window_size(len(inclusion), inclusion.sum())
    if len(inclusion) <= 1.25 * wanted:
        return np.ones(len(inclusion))
    chances = np.sqrt(inclusion + 1e-300)
    chances += chances.mean() / 4
    for _ in range(8):
        chances = np.minimum(chances * (wanted / chances.sum()), 1)
    return np.where((chances > 0.5) | (inclusion > 0.1), 1.0, chances)
