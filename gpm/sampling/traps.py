"""Noticing that a chain has fallen into a narrow mode that neither search nor tuning found."""

import numpy as np

from gpm.basics.arrays import Ints
from gpm.sampling.chain import Stretch, Tuning
from gpm.sampling.shortcuts import Jump

_LONG = 700
"""Sweeps. Chance does not keep improbable terms in a model for so long."""
_LEAST_STRANGERS = 3
_MOST_TRAPS = 8
"""So a chain changes its moves only a few times, and still converges to the posterior."""
_PICKS = 0.5
"""In a sweep. Most find the terms out of line, and cost nothing."""


class TrapWatch:
    """Gives such a mode its jump, by which the chain then leaves and returns in due proportion."""

    def __init__(self) -> None:
        self.found = self._sweeps = self._draws = 0
        self._counts: Ints | int = 0

    def escape(self, stretch: Stretch, tuning: Tuning) -> Jump | None:
        """A jump to the best mode, if improbable terms have long stayed in the model."""
        self._counts = self._counts + stretch.models.sum(axis=0)
        self._draws += len(stretch.models)
        self._sweeps += stretch.ledger.sweeps
        if self._sweeps < _LONG:
            return None
        shares = np.divide(self._counts, self._draws)
        self._counts = self._sweeps = self._draws = 0
        strangers = np.setdiff1d(np.flatnonzero(shares > 0.8), tuning.schedule.busy)
        if len(strangers) < _LEAST_STRANGERS or self.found == _MOST_TRAPS:
            return None
        self.found, hub = self.found + 1, tuning.found.hub
        terms = np.flatnonzero((shares > 0.5) != hub)
        return Jump(terms, hub[terms], least_picks=_PICKS)
