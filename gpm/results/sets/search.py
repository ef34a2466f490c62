"""Growing the sets from the draws."""

from dataclasses import dataclass

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.results.sets.neighbours import LEAST_SEED, Neighbours
from gpm.results.sets.union import probability_of_any

USUAL_PROBABILITY = 0.95
FEWEST_DRAWS = 100
_RARER_THAN_BY_CHANCE = 4
_UNRELATED = 0.8
"""Terms count as unrelated if they miss draws this often, beside independent ones."""


@dataclass(frozen=True, eq=False)
class CredibleSet:
    terms: Ints
    """Positions, the most probable term first."""
    probability: float
    is_shared: bool = False
    """Whether its terms stand in for each other. Enough idle terms also make a set, but they miss
    a draw as often as independent ones would."""

    def hides_a_signal(self, inclusion: Floats) -> bool:
        """Whether no member reaches one half, because they stand in for each other."""
        return bool(self.is_shared and inclusion[self.terms].max() < 0.5)


def find_sets(
    gamma: Indicators, inclusion: Floats, neighbours: Neighbours, prob: float = USUAL_PROBABILITY
) -> list[CredibleSet]:
    """Disjoint sets of terms, from draws of shape (..., p).

    A set grows from the most probable term left, among those that are close to every member. The
    next one adds most probability, weighed by the share of its draws that hold no member yet. That
    keeps out the terms of a second signal close by.
    """
    order = np.argsort(-inclusion, kind="stable")
    certain = order[inclusion[order] >= prob]
    sets = [CredibleSet(np.array([term]), float(inclusion[term])) for term in certain]
    draws = gamma.reshape(-1, gamma.shape[-1])
    if len(draws) < FEWEST_DRAWS:
        return sets
    search = _Search(draws, inclusion, neighbours, prob)
    # A likely term could reach `prob` with any neighbour, and so take one from a true pair.
    for seed in np.flatnonzero(search.inclusion >= LEAST_SEED).tolist():
        sets += search.take_set(seed, may_wait=True)
    for seed in search.waiting:
        sets += search.take_set(seed, may_wait=False)
    return sets


class _Search:
    """Terms are numbered as among the neighbours, so the most probable comes first."""

    def __init__(
        self, draws: Indicators, inclusion: Floats, neighbours: Neighbours, prob: float
    ) -> None:
        self.neighbours, self.prob = neighbours, prob
        self.inclusion = inclusion[neighbours.terms]
        self.unused = self.inclusion < prob
        self.waiting: list[int] = []
        self.drawn = np.ascontiguousarray(draws.take(neighbours.terms, axis=1).T != 0)
        self.bits = np.packbits(self.drawn, axis=1)
        self.times_drawn = np.bitwise_count(self.bits).sum(axis=1)

    def take_set(self, seed: int, may_wait: bool) -> list[CredibleSet]:
        """The seed's set, if it has one. One whose terms are unrelated in the draws may wait."""
        if not self.unused[seed]:
            return []
        pool = np.flatnonzero(self.neighbours.close[seed] & self.unused)
        if self.inclusion[pool].sum() < self.prob or (grown := self._grow(seed, pool)) is None:
            return []
        members, probability = self._without_idle(grown)
        if may_wait and 1 - probability > _UNRELATED * np.prod(1 - self.inclusion[members]):
            self.waiting.append(seed)
            return []
        self.unused[members] = False
        is_shared = self._beats_chance(members) or self._beats_chance(pool)
        return [CredibleSet(self.neighbours.terms[members], probability, is_shared)]

    def _grow(self, seed: int, pool: Ints) -> list[int] | None:
        members, counts = [seed], self.drawn[seed].astype(np.int32)
        covered = self.bits[seed]
        while probability_of_any(counts, self.inclusion[members]) < self.prob:
            gains = np.bitwise_count(self.bits[pool] & ~covered).sum(axis=1)
            pool, gains = pool[gains > 0], gains[gains > 0]
            if not len(pool) or self._share_with_any(np.append(members, pool)) < self.prob:
                return None
            fresh = gains / self.times_drawn[pool]
            members.append(best := pool[np.argmax(self.inclusion[pool] * fresh**2)])
            counts += self.drawn[best]
            covered = covered | self.bits[best]
            pool = pool[self.neighbours.close[best, pool]]
        return members

    def _without_idle(self, grown: list[int]) -> tuple[Ints, float]:
        """Drop the members that later ones have made needless, the least probable first."""
        members, counts = np.sort(grown), self.drawn[grown].sum(axis=0)
        probability = probability_of_any(counts, self.inclusion[members])
        for member in members[::-1]:
            rest, fewer = members[members != member], counts - self.drawn[member]
            if (without := probability_of_any(fewer, self.inclusion[rest])) >= self.prob:
                members, counts, probability = rest, fewer, without
        return members, probability

    def _share_with_any(self, terms: Ints) -> float:
        covered = np.bitwise_or.reduce(self.bits[terms], axis=0)
        return np.bitwise_count(covered).sum() / self.drawn.shape[1]

    def _beats_chance(self, terms: Ints) -> bool:
        """Whether draws hold none of the terms far less often than if they were independent."""
        missed = 1 - self._share_with_any(terms) + 1 / self.drawn.shape[1]
        return bool(missed * _RARER_THAN_BY_CHANCE < np.prod(1 - self.inclusion[terms]))
