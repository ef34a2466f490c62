"""One chain over models: its start, its tuning and its draws.

The PyMC step, `fit` and the studies all drive this class. It holds no kernel memory, so it is small
to copy, and any thread's walker can move it on.
"""

from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Indicators, Ints
from gpm.priors.space import ModelSpace
from gpm.problem import Problem
from gpm.sampling import schedule
from gpm.sampling.experience import Experience
from gpm.sampling.guide import correction_from
from gpm.sampling.kernels.records import JUMP_SUMS, Ledger, Schedule
from gpm.sampling.mixing import most_entropy
from gpm.sampling.model_types import planned_types
from gpm.sampling.modes import ModeSearch, Survey
from gpm.sampling.shortcuts import Jump
from gpm.sampling.traps import BY_LEAPS, TrapWatch
from gpm.sampling.walker import Walker

_MOST_RANDOM_TERMS = 6
_TRAP_PICKS = 0.5
"""In a sweep. Most find the terms out of line, and cost nothing."""
_LIKELY = 0.1
"""Such a term may stay in the model for long without a trap."""
_NEGLIGIBLE = 10.0
"""A chain is lost if all that it roams has this much less log probability than the best model."""

DRAW = np.dtype(
    [(name, float) for name in ("log_bayes_factor", "score", "guide_score", "inflation")]
)
"""`score` is the log posterior up to a constant. The last two are as in `FIT_STATE`."""


class Stretch(NamedTuple):
    """Consecutive draws, and the sums over their sweeps."""

    models: Indicators
    draws: np.ndarray
    """`DRAW` for each."""
    ledger: Ledger


class Tuning:
    """The schedule of one chain or of several, and what has been learnt for it.

    No attribute is changed in place, so a shallow copy is independent.
    """

    def __init__(self, problem: Problem, found: Survey) -> None:
        self._learnt: Ledger | None = None
        self._experience = Experience() if problem.has_scorer else None
        self.take(problem.space, found, [])
        self.review(problem)

    def take(self, space: ModelSpace, found: Survey, shortcuts: list[Jump]) -> None:
        """Replace the jumps, from the next review on."""
        self.found, self._jumps = found, found.jumps + _over_gaps(space) + shortcuts
        if self._learnt is not None:
            self._learnt = self._learnt._replace(jumps=np.zeros(len(self._jumps), JUMP_SUMS))

    def add_jump_to(self, trap: Ints) -> None:
        """From the best mode to the model of these terms, from the next review on."""
        terms = np.setxor1d(trap, self.found.modes[0])
        self._jumps = [*self._jumps, Jump(terms, self.found.hub[terms], least_picks=_TRAP_PICKS)]
        if self._learnt is not None:
            sums = np.append(self._learnt.jumps, np.zeros(1, JUMP_SUMS))
            self._learnt = self._learnt._replace(jumps=sums)

    @property
    def shortcuts(self) -> list[Jump]:
        """Those that have proved worth their time."""
        rates = np.diff(self.schedule.jump_rates, prepend=0)
        return [
            jump for jump, rate in zip(self._jumps, rates, strict=True) if jump.leverage and rate
        ]

    def learn(self, stretch: Stretch) -> None:
        models, draws, ledger = stretch
        if self._experience:
            scores = draws["guide_score"], draws["log_bayes_factor"]
            self._experience = self._experience.with_draws(models, *scores)
        self._learnt = ledger if self._learnt is None else self._learnt.plus(ledger)

    def digest(self, problem: Problem) -> Problem:
        """Fit types to the draws. From the next review on, the chains must walk on the result."""
        if self._experience:
            self._experience, problem = self._experience.digested(problem)
        return problem

    def review(self, problem: Problem) -> None:
        """Renew the schedule from all that has been learnt."""
        inclusion, correction = self.found.inclusion, None
        if self._learnt is not None:
            # The first guess counts as much as one visit to a window.
            visit = self.schedule.round_sweeps * np.exp(-self.schedule.log_chances)
            inside, outside = (self._learnt.terms[name].clip(0) for name in ("inside", "outside"))
            inclusion = (inside + inclusion * visit) / (inside + outside + visit)
        if self._experience:
            correction = correction_from(self._experience.lessons, problem.statistics.widths)
        self.inclusion = inclusion
        plan = schedule.sampling(problem, inclusion, self._jumps, self._learnt, correction)
        self.schedule: Schedule = plan
        self.share(())

    def share(self, traps: tuple[Ints, ...]) -> None:
        """Let every chain leap to and from these."""
        if self._experience:
            self.schedule = self.schedule_with(traps)
            self._experience = self._experience.with_traps(traps)

    def schedule_with(self, traps: tuple[Ints, ...]) -> Schedule:
        """For a chain that has met traps of its own, under a scorer."""
        assert self._experience is not None
        known = self._experience.with_traps(traps)
        types = planned_types(known.types, known.traps, self.inclusion)
        return schedule.with_leaps(self.schedule, types)


def _over_gaps(space: ModelSpace) -> list[Jump]:
    """Jumps over the sizes that a nested prior rules out."""
    sizes = space.allowed_sizes.tolist() if space.nested else []
    gaps = [np.arange(low, high) for low, high in pairwise(sizes) if high > low + 1]
    return [Jump(terms, np.zeros(len(terms), np.int8)) for terms in gaps]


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


def reviews(tune: int) -> list[int]:
    """The draws after which the schedule is renewed."""
    return sorted({tune // 8, tune // 4, tune // 2, tune} - {0})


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
