"""A short, real fit without some rows, which confirms or clears what a check suspects."""

from dataclasses import dataclass, replace

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.data.assembly import moments_of
from gpm.data.design import Design
from gpm.data.groups import absorbed_moments
from gpm.data.statistics import project
from gpm.families.doubts import Refitted
from gpm.problem import Figures, Problem
from gpm.specification import Specification

_EXACT_SECONDS = 1
_TARGET_MCSE = 0.015
"""The verdict quotes one decimal."""
_BUDGET = 2
_DRAWS = 250
_CHAINS = 4


@dataclass(frozen=True, eq=False)
class Refitter:
    model: Specification
    design: Design
    """The model's, or the same with the mean of a random offset."""
    figures: Figures
    plain: bool
    """Whether the `figures` are the model's own, with no part of a user's PyMC model in them."""

    def __call__(self, deleted: Ints) -> Refitted:
        inclusion, best = _solve(self.model.problem_of(_without(self.design, deleted)))
        change = np.abs(inclusion - self.figures.inclusion)
        if not self.plain:
            # A refit lacks the user's part, and what that alone changes is not the rows' doing.
            with_all = _solve(self.model.problem_of(self.design))[0]
            change = np.minimum(change, np.abs(inclusion - with_all))
        return Refitted(inclusion, best, change)


def _without(design: Design, deleted: Ints) -> Design:
    assert design.rows is not None
    rows = design.rows.taken(np.delete(np.arange(len(design.rows.y)), deleted))
    if grouping := design.grouping:
        assert rows.groups is not None
        left, groups = np.unique(rows.groups, return_inverse=True)
        rows = replace(rows, groups=groups)
        grouping = replace(grouping, levels=tuple(grouping.levels[place] for place in left))
    moments = absorbed_moments(rows) if grouping and grouping.absorbed else moments_of(rows)
    statistics = project(moments, design.terms, overwrite=True)
    return replace(design, rows=rows, statistics=statistics, grouping=grouping)


def _solve(problem: Problem) -> tuple[Floats, Indicators]:
    """The inclusion probabilities and the best model. The seed is fixed, and so is a verdict."""
    from gpm.enumeration.engine import enumerate_models, is_quick

    rng = np.random.default_rng(0)
    if is_quick(problem, _EXACT_SECONDS):
        figures = enumerate_models(
            problem, tolerance=0, n_draws=1, top=1, cores=1, client=None, rng=rng, progressbar=False
        ).figures
        return figures.inclusion, figures.top_gamma[0]

    from gpm.sampling.estimates import estimate_inclusion
    from gpm.sampling.stopping import sample_to_target

    output, _ = sample_to_target(
        problem,
        target=_TARGET_MCSE,
        budget=_BUDGET,
        draws=_DRAWS,
        chains=_CHAINS,
        cores=1,
        rng=rng,
        progressbar=False,
    )
    assert output.shortfall is not None
    best = np.unravel_index(output.shortfall.argmin(), output.shortfall.shape)
    return estimate_inclusion(output).inclusion, output.gamma[best]
