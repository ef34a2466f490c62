"""Noticing that a chain has fallen into a narrow mode that neither search nor tuning found."""

from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Indicators, Ints


class TrapRule(NamedTuple):
    sweeps: int
    """Chance does not keep improbable terms in a model for so long."""
    strangers: int
    """The fewest such terms that make a trap."""
    most_traps: int
    """So a chain changes its moves only so often, and still converges to the posterior."""


BY_JUMPS = TrapRule(sweeps=700, strangers=3, most_traps=8)
BY_LEAPS = TrapRule(sweeps=300, strangers=2, most_traps=24)
"""A jump's terms are in every window, while a type costs next to nothing."""
_LEAST_DRAWS = 4
_STAYING = 0.8
"""Of the draws."""


class TrapWatch:
    def __init__(self, rule: TrapRule) -> None:
        self.rule = rule
        self.found = self._sweeps = self._draws = 0
        self._counts: Ints | int = 0

    def find(self, models: Indicators, sweeps: int, expected: Ints) -> Ints | None:
        """After further draws: the usual terms of late, if some not `expected` have stayed."""
        if len(expected) == models.shape[1]:
            return None
        self._counts = self._counts + models.sum(axis=0)
        self._draws += len(models)
        self._sweeps += sweeps
        if self._sweeps < self.rule.sweeps or self._draws < _LEAST_DRAWS:
            return None
        shares = np.divide(self._counts, self._draws)
        self._counts = self._sweeps = self._draws = 0
        strangers = np.setdiff1d(np.flatnonzero(shares > _STAYING), expected)
        if len(strangers) < self.rule.strangers or self.found == self.rule.most_traps:
            return None
        self.found += 1
        return np.flatnonzero(shares > 0.5)
