"""The graph of which terms need which, and the ways to make it smaller."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.priors.space import ModelSpace

NONE = -1
"""Pads a row of parents. An array that parents index has one more entry at its end, for this."""


@dataclass(frozen=True, eq=False)
class Graph:
    """Undecided terms, parents first, with the parents that each still waits for."""

    parents: Ints
    """(terms, most parents)."""
    log_odds: Floats
    weak: bool

    @classmethod
    def of(cls, space: ModelSpace) -> "Graph":
        parents = np.full((space.n_terms, max(map(len, space.parents))), NONE)
        for term in space.dependents:
            parents[term, : len(space.parents[term])] = space.parents[term]
        return cls(parents, space.log_odds, space.weak)

    def __len__(self) -> int:
        return len(self.log_odds)

    @cached_property
    def waiting(self) -> Flags:
        return np.any(self.parents != NONE, axis=1)

    @cached_property
    def children(self) -> Ints:
        """How many each term has."""
        return np.bincount(self.parents[self.parents != NONE], minlength=len(self))

    def select(self, terms: Ints) -> "Graph":
        """The graph of these ascending terms. Other parents are no longer waited for."""
        parents = self.parents[terms]
        position = np.searchsorted(terms, parents)
        known = np.append(terms, len(self))[position] == parents
        return Graph(np.where(known, position, NONE), self.log_odds[terms], self.weak)

    def components(self) -> Iterator[Ints]:
        """The sets of two or more terms that heredity ties together."""
        child, slot = np.nonzero(self.parents != NONE)
        if len(child):
            labels = connected(len(self), child, self.parents[child, slot])
            tied = np.flatnonzero(self.waiting | (self.children > 0))
            tied = tied[np.argsort(labels[tied], kind="stable")]
            yield from np.split(tied, np.flatnonzero(np.diff(labels[tied])) + 1)

    def given(self, present: Ints, absent: Ints) -> tuple[Ints, "Graph"]:
        """The terms that are still open once these parentless ones are decided, and their graph."""
        on, off = np.zeros((2, len(self) + 1), dtype=bool)
        on[present], off[absent], off[NONE] = True, True, self.weak
        blocked = np.all if self.weak else np.any
        while (lost := self.waiting & ~off[:-1] & blocked(off[self.parents], axis=1)).any():
            off[:-1] |= lost
        met = self.weak & on[self.parents].any(axis=1, keepdims=True)
        terms = np.flatnonzero(~(on | off)[:-1])
        relaxed = Graph(np.where(met, NONE, self.parents), self.log_odds, self.weak)
        return terms, relaxed.select(terms)

    def hubs(self) -> tuple[Ints, Ints]:
        """Exchangeable parentless terms with the most children, and a label for each term.

        Terms share a label if exchanging the hubs can turn one into the other.
        """
        children = np.where(self.waiting, 0, self.children)
        rivals = np.flatnonzero(children == children.max())
        hub = int(rivals[len(rivals) // 2])  # In a chain, the middle cuts the graph in half.
        rivals = rivals[self.log_odds[rivals] == self.log_odds[hub]]
        swaps = {rival: swap for rival in rivals.tolist() if (swap := self._swap(hub, rival))}
        pairs = np.array([pair for swap in swaps.values() for pair in swap.items()])
        return np.array(list(swaps)), connected(len(self), *pairs.T)

    def _swap(self, first: int, second: int) -> dict[int, int] | None:
        """Where terms go when two parentless ones trade places, if the graph stays the same."""
        roles, players, descendants = self._roles
        moved = {first: second, second: first}
        for term in sorted(descendants[first] | descendants[second]):
            parents, *rest = roles[term]
            image = players.get((frozenset([moved.get(each, each) for each in parents]), *rest))
            if image is None:
                return None
            moved[term] = image
        return moved

    @cached_property
    def _roles(self) -> tuple[list[tuple], dict[tuple, int], dict[int, set[int]]]:
        """Each term's parents, odds and rank among its twins; the inverse; and descendants."""
        roles: list[tuple] = []
        twins: Counter[tuple] = Counter()
        for row, odds in zip(self.parents.tolist(), self.log_odds.tolist(), strict=True):
            kind = frozenset(row) - {NONE}, odds
            twins[kind] += 1
            roles.append((*kind, twins[kind]))
        descendants: dict[int, set[int]] = defaultdict(set)
        for term in reversed(range(len(self))):
            for parent in roles[term][0]:
                descendants[parent].update([term], descendants.get(term, ()))
        return roles, {role: term for term, role in enumerate(roles)}, descendants


def connected(count: int, first: Ints, second: Ints) -> Ints:
    """Label the nodes so that the two ends of each edge agree."""
    from scipy.sparse import coo_array, csgraph

    edges = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return csgraph.connected_components(edges, directed=False)[1]
