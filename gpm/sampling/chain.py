"""One chain over models: its start, its tuning and its draws."""

from itertools import pairwise

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.priors.space import ModelSpace
from gpm.problem import Problem
from gpm.sampling import schedule
from gpm.sampling.kernels.records import Ledger
from gpm.sampling.modes import Survey, survey
from gpm.sampling.walker import Walker


class Chain:
    """Adapts its schedule four times in the first `tune` draws, and never after them."""

    def __init__(self, walker: Walker, found: Survey, tune: int, rng: np.random.Generator) -> None:
        self.walker, self.found, self.rng = walker, found, rng
        self.space = walker.problem.space
        self.jump_sets = found.jump_sets + _nested_steps(self.space)
        self._plan(found.inclusion, None)
        self.tune, self.drawn = tune, 0
        self._reviews = {tune // 8, tune // 4, tune // 2, tune}
        self._sums: Ledger | None = None

    def start(self, wish: Indicators, sweeps: int) -> Indicators:
        """An allowed model, some sweeps away from `wish` or, if that is empty, a random start."""
        wish = (wish != 0).astype(np.int8) if wish.any() else self._dispersed()
        return self.walker.walk(wish, self.schedule, sweeps, self._seed(), propose=True)[0]

    def _dispersed(self) -> Indicators:
        """One of the modes or none, with random terms on top."""
        p, modes = self.space.n_terms, self.found.modes
        wish = np.zeros(p, np.int8)
        if self.rng.random() < 0.5:
            wish[modes[self.rng.integers(len(modes))]] = 1
        most = min(20, self.space.max_size // 2)
        wish[self.rng.choice(p, self.rng.integers(most + 1), replace=False)] = 1
        return wish

    def draw(self, gamma: Indicators, sweeps: int) -> tuple[Indicators, Ledger]:
        gamma, ledger = self.walker.walk(gamma, self.schedule, sweeps, self._seed())
        self.drawn += 1
        if self.drawn <= self.tune:
            self._learn(ledger)
        return gamma, ledger

    def _plan(self, inclusion: Floats, sums: Ledger | None) -> None:
        self.schedule = schedule.sampling(
            self.space, inclusion, self.found.hub, self.jump_sets, sums
        )

    def _seed(self) -> int:
        return self.rng.bit_generator.random_raw()

    def _learn(self, ledger: Ledger) -> None:
        sums = ledger if self._sums is None else self._sums.plus(ledger)
        self._sums = sums
        if self.drawn in self._reviews:
            # The first guess counts as much as one visit to a window.
            visit = self.schedule.round_sweeps * np.exp(-self.schedule.log_chances)
            inside, outside = sums.terms["inside"], sums.terms["outside"]
            inclusion = (inside + self.found.inclusion * visit) / (inside + outside + visit)
            self._plan(inclusion, sums)


def _nested_steps(space: ModelSpace) -> list[Ints]:
    """The jumps over sizes that a nested prior rules out."""
    sizes = space.allowed_sizes.tolist() if space.nested else []
    return [np.arange(low, high) for low, high in pairwise(sizes) if high > low + 1]


def draw_models(
    problem: Problem, *, draws: int, tune: int, sweeps: int, rng: np.random.Generator
) -> Indicators:
    """The indicators of one chain, as (draws, p), without PyMC."""
    walker = Walker(problem)
    chain = Chain(walker, survey(walker), tune, rng)
    models = np.zeros((tune + draws, problem.space.n_terms), np.int8)
    gamma = chain.start(models[0], sweeps)
    for row in models:
        row[:] = gamma = chain.draw(gamma, sweeps)[0]
    return models[tune:]
