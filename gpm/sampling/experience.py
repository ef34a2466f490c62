"""What chains learn from their draws under a scorer: a better guide, and types to leap between."""

from dataclasses import dataclass, replace

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.families.gaussian.conditionals import sizes_and_residuals
from gpm.problem import Problem
from gpm.sampling.guide import Lesson
from gpm.sampling.model_types import ONE_TYPE, Mixture, fit_types

_KEPT_DRAWS = 4000
_LEAST_DRAWS = 200
"""Fewer tell too little of the posterior to be digested."""
_AVERAGED_DRAWS = 128


@dataclass(frozen=True, eq=False)
class Experience:
    lessons: tuple[Lesson, ...] = ()
    types: Mixture = ONE_TYPE
    traps: tuple[Ints, ...] = ()
    """The terms of each."""

    def with_draws(self, models: Indicators, guide_scores: Floats, scores: Floats) -> "Experience":
        """The oldest lessons go, once the others hold enough draws."""
        lessons = *self.lessons, Lesson(np.packbits(models, axis=1), guide_scores, scores)
        counts = np.cumsum([len(each.scores) for each in reversed(lessons)])
        return replace(self, lessons=lessons[-1 - int(np.searchsorted(counts, _KEPT_DRAWS)) :])

    def with_traps(self, traps: tuple[Ints, ...]) -> "Experience":
        return replace(self, traps=self.traps + traps)

    def digested(self, problem: Problem) -> tuple["Experience", Problem]:
        """With types fitted to the draws; and the problem, with a guide that suits them."""
        if sum(len(each.scores) for each in self.lessons) < _LEAST_DRAWS:
            return self, problem
        packed, _, scores = map(np.concatenate, zip(*self.lessons, strict=True))
        models = np.unpackbits(packed, axis=1, count=problem.space.n_terms).view(np.int8)
        problem = problem.guided_for(models[:: len(models) // _AVERAGED_DRAWS])
        guide_scores = problem.bayes_factors(*sizes_and_residuals(problem.statistics, models))
        lesson = Lesson(packed, guide_scores, scores)
        return replace(self, lessons=(lesson,), types=fit_types(models)), problem
