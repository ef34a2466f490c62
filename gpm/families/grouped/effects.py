"""The groups' effects, which are normal given a draw of the other parameters.

So a result need not hold draws of them: they follow from it and from the groups' means.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from gpm.basics.arrays import Floats, Ints
from gpm.data.groups import GroupMeans

SPREAD = "group_sigma"
"""The standard deviation of a random intercept, in a result's posterior."""
_BLOCK_CELLS = 100_000


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """Those of a factor that was absorbed have a weighted mean of zero."""

    means: GroupMeans
    columns: np.ndarray | slice
    slopes: Any
    """(draws, those columns), dense or sparse."""
    intercept: Floats
    shapes: Mapping[str, Floats]

    def moments(self, groups: Ints) -> tuple[Floats, Floats]:
        """The mean and the sd of each effect, as (group, draw). Group −1 is a new one."""
        means, sigma = self.means, self.shapes["sigma"]
        deviations, sizes = means.deviations[:, groups].T, means.sizes[groups, None]
        gaps = deviations[:, -1:] - deviations[:, :-1][:, self.columns] @ self.slopes.T
        if SPREAD not in self.shapes:
            return gaps, sigma * np.sqrt(1 / sizes - 1 / means.sizes.sum())
        gaps += means.overall[-1] - self.intercept - self.slopes @ means.overall[:-1][self.columns]
        spread = self.shapes[SPREAD]
        pooled = 1 / (1 + np.where(groups[:, None] < 0, 0, sizes) * (spread / sigma) ** 2)
        return (1 - pooled) * gaps, spread * pooled**0.5

    def draw(self, rng: np.random.Generator) -> Floats:
        """All groups' effects, as (group, draw)."""
        effects = rng.standard_normal((len(self.means.sizes), len(self.intercept)))
        for groups in self._blocks():
            mean, sd = self.moments(groups)
            effects[groups] = mean + sd * effects[groups]
        return effects

    def spread_evenly(self, groups: Ints) -> Floats:
        """Like draws for each group on its own, but always the same, and with the exact mean."""
        mean, sd = self.moments(groups)
        noise = sd * _normal_scores(len(self.intercept))
        return mean + noise - noise.mean(axis=1, keepdims=True)

    def summary(self) -> Floats:
        """Each effect's posterior mean and sd, as (2, group)."""
        table = np.empty((2, len(self.means.sizes)))
        for groups in self._blocks():
            mean, sd = self.moments(groups)
            table[:, groups] = mean.mean(axis=1), np.sqrt(mean.var(axis=1) + (sd * sd).mean(axis=1))
        return table

    def _blocks(self) -> list[Ints]:
        count, step = len(self.means.sizes), max(_BLOCK_CELLS // len(self.intercept), 1)
        return np.split(np.arange(count), np.arange(step, count, step))


@lru_cache(maxsize=4)
def _normal_scores(count: int) -> Floats:
    return np.random.default_rng(0).permutation(ndtri((np.arange(count) + 0.5) / count))
