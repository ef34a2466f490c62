"""One chain over models: its start, its tuning and its draws.

The PyMC step, `fit` and the studies all drive this class. It holds no kernel memory, so it is small
to copy, and any thread's walker can move it on.
"""

from functools import reduce
from itertools import pairwise

import numpy as np

from gpm.basics.arrays import Indicators, Ints
from gpm.priors.space import ModelSpace
from gpm.problem import Problem
from gpm.sampling.kernels.records import Ledger, Schedule
from gpm.sampling.mixing import most_entropy
from gpm.sampling.modes import ModeSearch
from gpm.sampling.traps import BY_LEAPS, TrapWatch
from gpm.sampling.tuning import DRAW, Stretch, Tuning, reviews
from gpm.sampling.walker import Walker

_MOST_RANDOM_TERMS = 6
_LIKELY = 0.1
"""Such a term may stay in the model for long without a trap."""
_NEGLIGIBLE = 10.0
"""A chain is lost if all that it roams has this much less log probability than the best model."""


class Chain:
    def __init__(self, tuning: Tuning, rng: np.random.Generator) -> None:
        self.tuning, self.rng = tuning, rng
        self.gamma = tuning.found.hub
        self._traps: tuple[Ints, ...] = ()
        self._watch = TrapWatch(BY_LEAPS)

    def start(self, walker: Walker, wish: Indicators, sweeps: int) -> None:
        """Go to an allowed model, some sweeps away from `wish`."""
        plan = self.tuning.schedule
        self.gamma = walker.walk(wish, plan, sweeps, self._seed(), propose=True)[0]

    def near(self, terms: Ints, space: ModelSpace) -> Indicators:
        """A wish for these terms, with random others on top."""
        wish, most = np.zeros(space.n_terms, np.int8), min(_MOST_RANDOM_TERMS, space.max_size // 2)
        wish[terms] = 1
        count = min(int(self.rng.integers(most + 1)), space.max_size - len(terms))
        wish[self.rng.choice(space.n_terms, count, replace=False)] = 1
        return wish

    def anywhere(self, space: ModelSpace) -> Indicators:
        """A wish near one of the modes or, as often, near the far start."""
        found = self.tuning.found
        mode = found.modes[self.rng.integers(len(found.modes))]
        return self.near(mode if self.rng.random() < 0.5 else found.far_start, space)

    def draw(self, walker: Walker, count: int, sweeps: int) -> Stretch:
        """A chain that can leap, and whose windows change, stops often to look for a trap."""
        plan = self.tuning.schedule
        if not walker.problem.allows_far_moves or len(plan.busy) == len(self.gamma):
            return self._draw(walker, plan, count, sweeps)
        likely = np.flatnonzero(self.tuning.inclusion > _LIKELY)
        parts, length = [], -(-BY_LEAPS.sweeps // sweeps)
        for done in range(0, count, length):
            own = self.tuning.schedule_with(self._traps) if self._traps else plan
            parts.append(part := self._draw(walker, own, min(length, count - done), sweeps))
            if (trap := self._watch.find(part.models, part.ledger.sweeps, likely)) is not None:
                self._traps += (trap,)
        models, draws, ledgers = zip(*parts, strict=True)
        return Stretch(np.vstack(models), np.hstack(draws), reduce(Ledger.plus, ledgers))

    def share_traps(self) -> None:
        """With the chains that have the same tuning, while none of them is drawing."""
        if self._traps:
            self.tuning.share(self._traps)
            self._traps = ()

    def _draw(self, walker: Walker, plan: Schedule, count: int, sweeps: int) -> Stretch:
        trail, ledger = walker.draw(self.gamma, plan, count, sweeps, self._seed())
        self.gamma, draws = trail.models[-1], np.empty(count, DRAW)
        draws["log_bayes_factor"] = trail.states["score"]
        draws[["guide_score", "inflation"]] = trail.states[["guide_score", "inflation"]]
        draws["score"] = trail.states["score"] + walker.log_weights(trail.models)
        return Stretch(trail.models, draws, ledger)

    def learn_from(self, stretch: Stretch) -> None:
        """While tuning. A lost chain has nothing to teach, and goes to the best mode instead."""
        found, ledger = self.tuning.found, stretch.ledger
        breadth = most_entropy(ledger.terms["inside"] / ledger.sweeps)
        if stretch.draws["score"].max() + breadth < found.best_score - _NEGLIGIBLE:
            self.gamma = found.hub
        else:
            self.tuning.learn(stretch)

    def _seed(self) -> int:
        return self.rng.bit_generator.random_raw()


def draw_models(
    problem: Problem, *, draws: int, tune: int, sweeps: int, rng: np.random.Generator
) -> Indicators:
    """The indicators of one chain, as (draws, p)."""
    walker = Walker(problem)
    chain = Chain(Tuning(problem, ModeSearch(walker).survey()), rng)
    chain.start(walker, chain.anywhere(problem.space), sweeps)
    for done, due in pairwise([0, *reviews(tune)]):
        chain.learn_from(chain.draw(walker, due - done, sweeps))
        chain.tuning.review(problem)
    return chain.draw(walker, draws, sweeps).models
