"""What chains learn as they go, and the schedule that follows from it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Indicators, Ints
from gpm.priors.space import ModelSpace
from gpm.problem import Problem
from gpm.sampling import schedule
from gpm.sampling.experience import Experience
from gpm.sampling.far_moves import with_leaps
from gpm.sampling.guide import correction_from
from gpm.sampling.kernels.records import JUMP_SUMS, Ledger, Schedule
from gpm.sampling.model_types import planned_types
from gpm.sampling.modes import Survey
from gpm.sampling.shortcuts import Jump

_TRAP_PICKS = 0.5
"""In a sweep. Most find the terms out of line, and cost nothing."""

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
        return with_leaps(self.schedule, types)


def _over_gaps(space: ModelSpace) -> list[Jump]:
    """Jumps over the sizes that a nested prior rules out."""
    sizes = space.allowed_sizes.tolist() if space.nested else []
    gaps = [np.arange(low, high) for low, high in pairwise(sizes) if high > low + 1]
    return [Jump(terms, np.zeros(len(terms), np.int8)) for terms in gaps]


def reviews(tune: int) -> list[int]:
    """The draws after which the schedule is renewed."""
    return sorted({tune // 8, tune // 4, tune // 2, tune} - {0})
