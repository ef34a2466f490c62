"""The groups' effects, which are normal given a draw of the other parameters.

So a result need not hold draws of them: they follow from it and from the groups' means.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.data.design import Design
from gpm.data.groups import GroupMeans

SPREAD = "group_sigma"
"""The standard deviation of a random intercept, in a result's posterior."""


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """Those of a factor that was absorbed have a weighted mean of zero."""

    means: GroupMeans
    columns: np.ndarray | slice
    slopes: Any
    """(draws, those columns), dense or sparse."""
    intercept: Floats
    shapes: Mapping[str, Floats]

    @classmethod
    def of(cls, design: Design, *draws: Any) -> "GroupEffects | None":
        """None for a design without groups. The `draws` are the fields from `columns` on."""
        rows = design.rows
        return None if rows is None or rows.groups is None else cls(GroupMeans.of(rows), *draws)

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
        return (1 - pooled) * gaps, spread * np.sqrt(pooled)

    def draw(self, rng: np.random.Generator) -> Floats:
        """All groups' effects, as (group, draw)."""
        mean, sd = self.moments(np.arange(len(self.means.sizes)))
        return mean + sd * rng.standard_normal(sd.shape)
