"""A search for the posterior's separate modes, made once before the chains start.

Greedy climbs start from sets of terms that work only together: correlated pairs, the survivors
of backward elimination, interactions with their parents. They are repeated with each term of
the best model barred. The differences between the summits become the sampler's jumps.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.sampling.kernels.records import Schedule
from gpm.sampling.schedule import climbing
from gpm.sampling.screen import Screen
from gpm.sampling.walker import Walker

MARGIN = 12.0
"""How far below the best a mode's log posterior may lie."""
MOST_MODES = 40
_MOST_EXPLORATIONS = 60

type Terms = frozenset[int]


@dataclass(frozen=True, eq=False)
class Survey:
    modes: list[Ints]
    """The terms of each mode, the best first."""
    hub: Indicators
    """The best mode."""
    jump_sets: list[Ints]
    inclusion: Floats
    """A rough first guess."""


def survey(walker: Walker, known: Iterable[Indicators] = ()) -> Survey:
    """Search, also from `known` models, such as the best of an earlier run."""
    search = _Search(walker)
    plain = search.explore(frozenset(), frozenset())[0]
    for gamma in known:
        search.note_summit(gamma, climbing(search.space, np.flatnonzero(gamma)))
    search.settle()
    search.bar_each_term()
    search.settle()
    best = search.best
    ranked = sorted(search.summits, key=search.summits.__getitem__, reverse=True)[:MOST_MODES]
    modes = [mode for mode in ranked if search.is_close(mode)]
    # A chain that climbs from nothing may end on `plain`, however low, and needs a way off it.
    differences = [mode ^ best for mode in dict.fromkeys([*modes, plain])]
    return Survey(
        modes=[_array(mode) for mode in modes],
        hub=search.indicators(best),
        jump_sets=[_array(terms) for terms in differences if len(terms) > 1],
        inclusion=search.guess_inclusion(modes),
    )


class _Search:
    def __init__(self, walker: Walker) -> None:
        self.walker, self.space = walker, walker.problem.space
        self.screen = Screen(walker.problem.statistics)
        self.summits: dict[Terms, float] = {}
        self.explored: set[tuple[Terms, Terms]] = set()

    @property
    def best(self) -> Terms:
        return max(self.summits, key=self.summits.__getitem__)

    def is_close(self, mode: Terms) -> bool:
        return self.summits[mode] >= self.summits[self.best] - MARGIN

    def settle(self) -> None:
        """Explore from the best model until that finds no better one."""
        while (self.best, frozenset()) not in self.explored:
            self.explore(self.best, frozenset())

    def bar_each_term(self) -> None:
        """Bar each term of the best model and then, as well, a term that took its place."""
        replaceable = self.best.difference(self.screen.indispensable(MARGIN).tolist())
        queue = deque((self.best, frozenset({term})) for term in sorted(replaceable))
        for _ in range(_MOST_EXPLORATIONS):
            if not queue:
                return
            (mode, barred), known = queue.popleft(), set(self.summits)
            for found in self.explore(mode - barred, barred):
                if found not in known and self.is_close(found) and (fresh := found - mode):
                    known.add(found)
                    queue.append((found, barred | {min(fresh)}))
            if len(barred) == 1:
                # A rival that is already known would hide any third one.
                rivals = (each for each in known if not each & barred and self.is_close(each))
                rival = max(rivals, key=self.summits.__getitem__, default=mode)
                if fresh := rival - mode:
                    queue.append((rival, barred | {min(fresh)}))

    def explore(self, base: Terms, barred: Terms) -> list[Terms]:
        """The summits reached from `base` alone, and from `base` with each promising set."""
        if (base, barred) in self.explored:
            return []
        self.explored.add((base, barred))
        singles, groups = self.screen.promising(_array(base), _array(barred))
        tied = [[term] for term in singles if self.space.parents[term]][:3]
        starts = dict.fromkeys(
            self._with_parents(base.union(each)) for each in [[], *groups, *tied]
        )
        window = self._with_parents(frozenset(singles)).union(barred, *starts)
        narrow, wide = (climbing(self.space, _array(terms)) for terms in (window - barred, window))
        lower = [self._climb(self.indicators(start - barred), narrow) for start in starts]
        distinct = {each.tobytes(): each for each in lower}.values()
        return [self.note_summit(gamma, wide) for gamma in distinct]

    def note_summit(self, gamma: Indicators, schedule: Schedule) -> Terms:
        summit = frozenset(np.flatnonzero(self._climb(gamma, schedule)).tolist())
        self.summits[summit] = self.walker.score
        return summit

    def guess_inclusion(self, modes: list[Terms]) -> Floats:
        best = _array(modes[0])
        gains = self.screen.log_gains(best)
        gains[best] = -np.inf
        guess = (
            np.exp(gains - np.sort(gains)[max(len(gains) - 5, 0) :].clip(0).min()).clip(max=1) / 10
        )
        for mode in modes:
            weight = np.exp(self.summits[mode] - self.summits[modes[0]])
            guess[_array(mode)] = np.maximum(guess[_array(mode)], weight)
        return guess

    def _climb(self, gamma: Indicators, schedule: Schedule) -> Indicators:
        return self.walker.walk(gamma, schedule, schedule.round_sweeps, seed=0, propose=True)[0]

    def _with_parents(self, terms: Terms) -> Terms:
        closed, waiting = set(terms), list(terms)
        while waiting:
            parents = self.space.parents[waiting.pop()]
            if not (self.space.weak and closed.intersection(parents)):
                waiting.extend(set(parents) - closed)
                closed.update(parents)
        return frozenset(closed)

    def indicators(self, terms: Terms) -> Indicators:
        gamma = np.zeros(self.space.n_terms, np.int8)
        gamma[list(terms)] = 1
        return gamma


def _array(terms: Terms) -> Ints:
    return np.array(sorted(terms), dtype=np.int64)
