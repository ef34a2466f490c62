"""The rule on arrays: the admissible submodel of least complexity, then of largest p-value."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.by_tests.calibration import CALIBRATIONS, statistic


@dataclass(frozen=True, eq=False)
class Rule:
    """The tests of some submodels, one of which is the full model with its k parameters.

    Methods take `ratio` = (S − R)/R, of shape (..., submodels): leading axes run over responses.
    """

    n: int
    k: int
    parameters: Ints
    complexities: Ints
    levels: Floats
    """That of the full model is ignored."""
    calibration: str

    @cached_property
    def thresholds(self) -> Floats:
        """The largest admissible statistic of each submodel."""
        tested = self.parameters < self.k
        tests, test_of = np.unique(
            np.rec.fromarrays([self.levels[tested], self.parameters[tested]]), return_inverse=True
        )
        thresholds = np.full(len(tested), np.inf)
        null = CALIBRATIONS[self.calibration](self.n, self.k)
        thresholds[tested] = null.threshold(tests["f0"], tests["f1"])[test_of]
        return thresholds

    def statistics(self, ratio: Floats) -> Floats:
        return statistic(ratio, self.n, self.parameters)

    def admissible(self, ratio: Floats) -> Flags:
        return self.statistics(ratio) <= self.thresholds

    def largest_ratios(self) -> Floats:
        """The largest that is admissible. With few rows, the χ² test may admit any."""
        with np.errstate(divide="ignore"):
            return 1 / np.maximum((self.n - self.parameters) / self.thresholds - 1, 0)

    def log_p_values(self, ratio: Floats, wanted: Flags | bool = True) -> Floats:
        """0 for the full model, and −inf where not `wanted`."""
        parameters = np.broadcast_to(self.parameters, ratio.shape)
        log_p = np.where(wanted, np.zeros(ratio.shape), -np.inf)
        tested = wanted & (parameters < self.k)
        null = CALIBRATIONS[self.calibration](self.n, self.k)
        log_p[tested] = null.log_p_value(ratio[tested], parameters[tested])
        return log_p

    def choose(self, ratio: Floats) -> Ints:
        """The index of the chosen submodel, for each response."""
        ranks = np.where(self.admissible(ratio), self.complexities, np.iinfo(np.int64).max)
        simplest = ranks == ranks.min(axis=-1, keepdims=True)
        tied = simplest.sum(axis=-1, keepdims=True) > 1
        log_p = self.log_p_values(ratio, simplest & tied)
        return np.where(tied, log_p, simplest).argmax(axis=-1)

    def best_of_each_complexity(self, ratio: Floats) -> Ints:
        """For one response: what would be chosen at each complexity, or else comes nearest."""
        order = np.lexsort((-self.log_p_values(ratio), ~self.admissible(ratio), self.complexities))
        return order[np.unique(self.complexities[order], return_index=True)[1]]
