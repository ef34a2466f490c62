"""A trial chain that tunes for chains which cannot share their tuning, as under `pm.sample`.

Narrow modes are found by wandering into them. One longer walk finds more of them than each chain's
own tuning would, and then every chain has their jumps.
"""

from itertools import pairwise

import numpy as np

from gpm.sampling.chain import Chain
from gpm.sampling.estimates import shares_of
from gpm.sampling.modes import ModeSearch, best_of_parts
from gpm.sampling.shortcuts import find_shortcuts
from gpm.sampling.tuning import Stretch, Tuning, reviews
from gpm.sampling.walker import Walker

_WARM_UP = 24
_PARTS = 8
_PART_LENGTHS = 4, 8, 16, 24, 32
"""In default draws, for each leg. It ends at one that mixes well or finds no mode."""
_WELL_MIXED = 0.006
"""A default run has an error of about 0.001, if a draw's estimates vary no more than this."""
_SHORT_DRAWS = 4
"""For each default draw. A narrow mode may hold the chain for less than one of those."""
_CLIMBS = 32
"""After each leg, from the best draws of as many stretches of it."""
_BATCHES, _TRIAL = 64, 64
"""A walk that mixes slowly to its end yields shortcuts or types, tried for so many draws."""


def tune_by_pilot(tuning: Tuning, search: ModeSearch, sweeps: int) -> Walker:
    """Return the walker that suits the tuning. `sweeps` make a default draw.

    The seed is fixed, as it is in the rest of the search.
    """
    walker, problem = search.walker, search.walker.problem
    chain, spacing = Chain(tuning, np.random.default_rng(0)), max(sweeps // _SHORT_DRAWS, 1)
    for done, due in pairwise([0, *reviews(_WARM_UP)]):
        chain.learn_from(chain.draw(walker, due - done, sweeps))
        tuning.review(problem)
    for length in _PART_LENGTHS:
        parts = [chain.draw(walker, length * sweeps // spacing, spacing) for _ in range(_PARTS)]
        for part in parts:
            chain.learn_from(part)
        models = np.vstack([part.models for part in parts])
        scores = np.hstack([part.draws["score"] for part in parts])
        known = {mode.tobytes() for mode in tuning.found.modes}
        found = search.survey(best_of_parts(models, scores, _CLIMBS))
        if is_new := any(mode.tobytes() not in known for mode in found.modes):
            tuning.take(problem.space, found, [])
        tuning.review(problem)
        if not is_new or length * _largest_variance(parts) < _WELL_MIXED:
            return walker
    chain.share_traps()
    if problem.allows_far_moves:
        walker = Walker(tuning.digest(problem))
    else:
        batches = np.stack([each.mean(axis=0) for each in np.array_split(models, _BATCHES)])
        shortcuts = find_shortcuts(models[None], batches[None], len(models) * spacing)
        tuning.take(problem.space, tuning.found, shortcuts)
    tuning.review(walker.problem)
    chain.learn_from(chain.draw(walker, _TRIAL, sweeps))
    tuning.review(walker.problem)
    return walker


def _largest_variance(parts: list[Stretch]) -> float:
    """Between the parts' estimates of an inclusion probability."""
    sums = np.stack([part.ledger.terms for part in parts])[None]
    return float(shares_of(sums["inside"], sums["outside"]).deviations[0].var(axis=0, ddof=1).max())
