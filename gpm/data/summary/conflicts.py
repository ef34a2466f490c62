"""Naming the columns whose statistics the correlations contradict.

Given the others, a column's score has a mean and a variance that follow from the inverse of the
scores' covariance. Zou, Carbonetto, Wang and Stephens (2022) use the same check.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from gpm.basics.arrays import Floats, Ints
from gpm.basics.messages import listed
from gpm.data.summary.inputs import Summary

_MOST_NAMED = 5
_LEAST_SHARE = 0.7
"""Of the worst column's fault, for another to be named with it."""
_LEAST_SURPRISE = 5.0
"""In standard deviations, for a sign to be doubted."""
_CURED_TO = 1 / 3
"""The most of that surprise which the other sign may leave."""
_LEAST_SCORE = 2.0
_TIED = 0.95
_FEW_EFFECTS, _DECISIVE_RATIO = 5, 3.0
_LEAST_LEFT = 1e-4


def worst(faults: Floats) -> Ints:
    order = np.argsort(-faults, kind="stable")[:_MOST_NAMED]
    return order[faults[order] >= _LEAST_SHARE * faults.max()]


class Conflicts:
    """With the scores' covariance taken as `inflation` × correlation + `noise` × identity."""

    def __init__(self, summary: Summary, noise: float, inflation: float = 1.0) -> None:
        self.summary, identity = summary, np.eye(len(summary.names))
        factor = cho_factor(inflation * summary.correlation + noise * identity)
        self.precision = cho_solve(factor, identity)

    def surprises(self, scores: Floats) -> Floats:
        """How many standard deviations each score lies from what the others predict."""
        return self.precision @ scores / np.sqrt(self.precision.diagonal())

    def most_surprising(self) -> str:
        return listed(self.summary.names[worst(np.abs(self.surprises(self.summary.scores)))])

    def reversed_signs(self) -> str | None:
        """A sentence on the scores that would be no surprise with the other sign, if any."""
        if not (suspects := self._mended[1]):
            return None
        names = listed(self.summary.names[list(dict.fromkeys(suspects))])
        return (
            f"A sign seems reversed in or beside {names}: the correlations predict about the "
            "opposite of z there. Check that z and the correlations count the same allele or level."
        )

    def signs_are_beyond_doubt(self) -> bool:
        """Whether a few effects explain the mended scores, and come nowhere near the given ones.

        True effects of opposite signs leave their mark on every correlated column, and a reversed
        sign on one alone.
        """
        scores, suspects = self._mended
        if not suspects:
            return False
        given, mended = (self._unexplained(s, suspects[0]) for s in (self.summary.scores, scores))
        return given > _DECISIVE_RATIO * (mended + _LEAST_SURPRISE**2)

    @cached_property
    def _mended(self) -> tuple[Floats, list[int]]:
        """The scores with the suspect signs reversed. Where either of two would do, both count."""
        scores, suspects = self.summary.scores.copy(), []
        for _ in range(_MOST_NAMED):
            now = self.surprises(scores)
            after = now - 2 * scores * np.sqrt(self.precision.diagonal())
            cured = (np.abs(now) > _LEAST_SURPRISE) & (np.abs(after) < _CURED_TO * np.abs(now))
            cured &= np.abs(scores) > _LEAST_SCORE
            if not cured.any():
                break
            gains = np.where(cured, now**2 - after**2, 0)
            suspects += np.flatnonzero(gains >= _TIED * gains.max()).tolist()
            scores[gains.argmax()] *= -1
        return scores, suspects

    def _unexplained(self, scores: Floats, first: int) -> float:
        """The χ² that is left after the column `first` and a few steps of forward selection."""
        left, column = float(scores @ self.precision @ scores), first
        along, lengths, steps = scores.copy(), np.ones(len(scores)), np.zeros((0, len(scores)))
        for _ in range(_FEW_EFFECTS):
            root = np.sqrt(lengths[column])
            step = (self.summary.correlation[column] - steps[:, column] @ steps) / root
            left -= (along[column] / root) ** 2
            along, lengths = along - step * along[column] / root, lengths - step**2
            steps, is_open = np.vstack([steps, step]), lengths > _LEAST_LEFT
            if not is_open.any():
                break
            column = int(np.argmax(is_open * along**2 / lengths.clip(_LEAST_LEFT)))
        return max(left, 0)
