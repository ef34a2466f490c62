"""A trial chain that tunes for chains which cannot share their tuning, as under `pm.sample`.

Narrow modes are found by wandering into them. One longer walk finds more of them than each chain's
own tuning would, and then every chain has their jumps.
"""

from itertools import pairwise

import numpy as np

from gpm.sampling.chain import Chain, Tuning, reviews
from gpm.sampling.modes import ModeSearch, best_of_parts

_WARM_UP = 24
_LEGS = 32, 64, 128, 192, 256
"""In default draws. The walk ends after a leg that finds no new mode."""
_SHORT_DRAWS = 4
"""For each default draw. A narrow mode may hold the chain for less than one of those."""
_CLIMBS = 32
"""After each leg, from the best draws of as many parts of it."""


def tune_by_pilot(tuning: Tuning, search: ModeSearch, sweeps: int) -> None:
    """`sweeps` make a default draw. The seed is fixed, as it is in the rest of the search."""
    walker, problem = search.walker, search.walker.problem
    chain = Chain(tuning, np.random.default_rng(0))
    for done, due in pairwise([0, *reviews(_WARM_UP)]):
        chain.learn_from(chain.draw(walker, due - done, sweeps))
        tuning.review(problem)
    spacing = max(sweeps // _SHORT_DRAWS, 1)
    for leg in _LEGS:
        stretch = chain.draw(walker, leg * sweeps // spacing, spacing)
        chain.learn_from(stretch)
        known = {mode.tobytes() for mode in tuning.found.modes}
        found = search.survey(best_of_parts(stretch.models, stretch.draws["score"], _CLIMBS))
        is_new = any(mode.tobytes() not in known for mode in found.modes)
        if is_new:
            tuning.take(problem.space, found, [])
        tuning.review(problem)
        if not is_new:
            return
