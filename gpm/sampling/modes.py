"""A search for the posterior's separate modes, made before the chains start.

Greedy climbs start from the best models on the paths, and from sets of terms that work only
together: correlated pairs, and interactions with their parents. They are repeated with each term of
the best model barred. The differences between the summits become the sampler's jumps.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.sampling.exchanges import best_exchanges
from gpm.sampling.kernels.records import Schedule
from gpm.sampling.paths import Paths
from gpm.sampling.schedule import climbing
from gpm.sampling.screen import Screen
from gpm.sampling.shortcuts import Jump
from gpm.sampling.walker import Walker

MOST_MODES = 40
_MARGIN = 12.0
"""How far below the best a mode's log posterior may lie."""
_EXCHANGE_MARGIN = 7.0
"""The same for a neighbour of the best model that is to get a jump."""
_NEXT_TO = 2
"""A swap or two flips join models that differ by so many terms."""
_FAR_MARGIN = 50.0
"""The same for the summit of a climb from nothing, whose breadth may make up for its height."""
_MOST_EXPLORATIONS = 60
_LEAST_EXPLORATIONS = 6
_EXPLORING_BUDGET = 1e10
"""In multiplications. It leaves large models fewer explorations."""
_MOST_ELIMINATION_STEPS = 3000
_LEAST_STAND_IN = 0.4
"""A strong term is worth barring if another column or pair makes up this share of its loss."""

type Terms = frozenset[int]


@dataclass(frozen=True, eq=False)
class Survey:
    modes: list[Ints]
    """The terms of each mode, the best first."""
    hub: Indicators
    """The best mode."""
    best_score: float
    far_start: Ints
    """No terms, or the best mode's if a climb from no terms ends hopelessly far below it."""
    jumps: list[Jump]
    inclusion: Floats
    """A rough first guess."""


class ModeSearch:
    def __init__(self, walker: Walker) -> None:
        self.walker, self.space = walker, walker.problem.space
        self.screen = Screen(walker.problem.statistics)
        self.paths = Paths(walker.problem, self.screen)
        self.eliminations_left = _MOST_ELIMINATION_STEPS // len(self.screen.term_of)
        self.summits: dict[Terms, float] = {}
        self.explored: set[tuple[Terms, Terms]] = set()
        self._settled: Terms | None = None
        self.plain = self._explore(frozenset(), frozenset())[0]
        for terms in self.paths.starts():
            self._explore(frozenset(terms.tolist()), frozenset())

    def survey(self, known: Iterable[Indicators] = ()) -> Survey:
        """Search on, also from `known` models, such as the best that the chains have drawn."""
        for gamma in known:
            self._climb_within(frozenset(np.flatnonzero(gamma).tolist()))
        if self._settle():
            self._bar_each_term()
            self._settle()
        best = self._best
        modes = self._distinct_modes()
        far = [self.plain] if self._is_close(self.plain, _FAR_MARGIN) else []
        differences = [_array(mode ^ best) for mode in dict.fromkeys(modes + far)]
        hub = self._indicators(best)
        found = Survey(
            modes=[_array(mode) for mode in modes],
            hub=hub,
            best_score=self.summits[best],
            far_start=_array(frozenset() if far else best),
            jumps=[Jump(terms, hub[terms]) for terms in differences if len(terms) > 1],
            inclusion=self._guess_inclusion(modes),
        )
        self.walker.shrink()
        return found

    @property
    def _best(self) -> Terms:
        return max(self.summits, key=self.summits.__getitem__)

    def _is_close(self, mode: Terms, margin: float = _MARGIN) -> bool:
        return self.summits[mode] >= self.summits[self._best] - margin

    def _distinct_modes(self) -> list[Terms]:
        """The highest summits. Where they are too many, those next to a higher one go first."""
        close = filter(self._is_close, self.summits)
        ranked = sorted(close, key=self.summits.__getitem__, reverse=True)
        apart: list[Terms] = []
        for mode in ranked:
            if len(apart) < MOST_MODES and all(len(mode ^ each) > _NEXT_TO for each in apart[1:]):
                apart.append(mode)
        others = [mode for mode in ranked if mode not in apart][: MOST_MODES - len(apart)]
        return sorted(apart + others, key=self.summits.__getitem__, reverse=True)

    def _settle(self) -> bool:
        """Explore from the best model until that finds no better one. Say if that model is new."""
        while (self._best, frozenset()) not in self.explored:
            self._explore(self._best, frozenset())
        if self.walker.problem.has_scorer and self._best != self._settled:
            self._try_exchanges()
        is_new, self._settled = self._best != self._settled, self._best
        return is_new

    def _try_exchanges(self) -> None:
        """Around the best model, and again around any better one that they find."""
        best, problem = self._best, self.walker.problem
        for gamma, score in zip(*best_exchanges(problem, self._indicators(best)), strict=True):
            if score > self.summits[best] - _EXCHANGE_MARGIN:
                self.summits.setdefault(frozenset(np.flatnonzero(gamma).tolist()), float(score))
        if self._best != best:
            self._explore(self._best, frozenset())
            self._try_exchanges()

    def _bar_each_term(self) -> None:
        """Bar each term of the best model and then, as well, a term that took its place."""
        best, statistics = self._best, self.screen.statistics
        queue = deque((best, frozenset({term})) for term in self._replaceable(_array(best)))
        k = int(statistics.widths[_array(best)].sum()) + 1
        # An exploration projects every column once, and then climbs with some thousand updates.
        affordable = _EXPLORING_BUDGET / (k * (statistics.columns.size + 5000 * (k + 128)))
        for _ in range(int(np.clip(affordable, _LEAST_EXPLORATIONS, _MOST_EXPLORATIONS))):
            if not queue:
                return
            (mode, barred), known = queue.popleft(), set(self.summits)
            for found in self._explore(mode - barred, barred):
                if found not in known and self._is_close(found) and (fresh := found - mode):
                    known.add(found)
                    queue.append((found, barred | {min(fresh)}))
            if len(barred) == 1:
                # A rival that is already known would hide any third one.
                rivals = (each for each in known if not each & barred and self._is_close(each))
                rival = max(rivals, key=self.summits.__getitem__, default=mode)
                if fresh := rival - mode:
                    queue.append((rival, barred | {min(fresh)}))

    def _replaceable(self, terms: Ints) -> list[int]:
        """Those of a model's terms that a rival might do without, the likeliest first."""
        losses, shares, _ = self.screen.stand_ins(terms)
        # A rival may bring three more terms than it takes out.
        bearable = _MARGIN + 3 * np.log(self.screen.statistics.n)
        if (in_full := self.paths.losses_in_full_model()) is not None:
            keep = self.screen.by_term(in_full)[terms] < bearable
        else:
            keep = (losses < _MARGIN) | (shares > _LEAST_STAND_IN) | self.paths.can_eliminate_all
        return terms[keep][np.argsort(-shares[keep], kind="stable")].tolist()

    def _explore(self, base: Terms, barred: Terms) -> list[Terms]:
        """The summits reached from `base` alone, and from `base` with each promising set."""
        if (base, barred) in self.explored:
            return []
        self.explored.add((base, barred))
        singles, groups = self.screen.promising(_array(base), _array(barred))
        if barred and self.paths.can_eliminate_all and self.eliminations_left > 0:
            self.eliminations_left -= 1
            closed = self.screen.columns_of(_array(barred))
            groups += [terms.tolist() for terms in self.paths.survivors(closed)[:1]]
        tied = [[term] for term in singles if self.space.parents[term]][:3]
        starts = dict.fromkeys(
            self._with_parents(base.union(each)) for each in [[], *groups, *tied]
        )
        window = self._with_parents(frozenset(singles)).union(barred, *starts)
        narrow, wide = (
            climbing(self.walker.problem, _array(terms)) for terms in (window - barred, window)
        )
        lower = [self._climb(self._indicators(start - barred), narrow) for start in starts]
        distinct = {each.tobytes(): each for each in lower}.values()
        return [self._note_summit(gamma, wide) for gamma in distinct]

    def _climb_within(self, terms: Terms) -> None:
        if terms not in self.summits:
            self._note_summit(self._indicators(terms), climbing(self.walker.problem, _array(terms)))

    def _note_summit(self, gamma: Indicators, schedule: Schedule) -> Terms:
        summit = frozenset(np.flatnonzero(self._climb(gamma, schedule)).tolist())
        self.summits[summit] = self.walker.score
        return summit

    def _guess_inclusion(self, modes: list[Terms]) -> Floats:
        """By the modes' heights, by flips of the best one, and by what other terms would add."""
        best, hub = _array(modes[0]), self._indicators(modes[0])
        gains = self.screen.log_gains(best)
        gains[best] = -np.inf
        fifth_best = np.sort(gains)[-5:].clip(0).min()
        guess = np.exp(np.minimum(gains - fifth_best, 0)) / 10
        # A near copy of a chosen term adds nothing to it, and yet may be as probable.
        if len(best):
            swap_odds = np.exp(self.screen.stand_ins(best).swap_gains.clip(max=0))
            guess = np.maximum(guess, swap_odds * min(0.5, len(best) / (swap_odds.sum() + 1)))
        flipped = np.union1d(best, np.flatnonzero(self.screen.statistics.widths > 1))
        sums = self.walker.walk(hub, climbing(self.walker.problem, flipped), 1, seed=0)[1].terms[
            flipped
        ]
        unvisited = sums["inside"] + sums["outside"] == 0
        guess[flipped] = np.where(unvisited, hub[flipped], sums["inside"])
        for mode in modes[1:]:
            odds = np.exp(self.summits[mode] - self.summits[modes[0]])
            gained, lost = _array(mode - modes[0]), _array(modes[0] - mode)
            guess[gained] = np.maximum(guess[gained], odds / (1 + odds))
            guess[lost] = np.minimum(guess[lost], 1 / (1 + odds))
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

    def _indicators(self, terms: Terms) -> Indicators:
        gamma = np.zeros(self.space.n_terms, np.int8)
        gamma[list(terms)] = 1
        return gamma


def best_of_parts(models: Indicators, scores: Floats, parts: int) -> Indicators:
    """The best of consecutive draws in each of some equal parts: starts for the search."""
    places = np.array_split(np.arange(len(scores)), min(parts, len(scores)))
    return models[[part[scores[part].argmax()] for part in places]]


def _array(terms: Terms) -> Ints:
    return np.array(sorted(terms), dtype=np.int64)
