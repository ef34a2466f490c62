"""Whether a random intercept is independent of the predictors, as its prior says."""

import numpy as np
from scipy.special import ndtr

from gpm.basics.objections import Objection
from gpm.data.singular import NEGLIGIBLE
from gpm.families.grouped.effects import SPREAD
from gpm.families.grouped.problem import GroupedProblem
from gpm.problem import Draws

_LEVEL = 0.002
_LEAST_SHIFT = 1.5
"""In standard deviations of the slope."""


def confounded_groups(problem: GroupedProblem, draws: Draws, name: str) -> list[Objection]:
    """Hausman's (1978) test for each column of the likeliest model, against its slope in groups."""
    best = draws.likeliest
    terms, whitener = problem.terms, problem.whitener
    columns, sigma = np.flatnonzero(terms.in_model(draws.gamma[best])), draws.shapes["sigma"][best]
    root = whitener.moments((draws.shapes[SPREAD][best] / sigma) ** 2).root
    X, y = root[columns], root[-1] / sigma
    scales, split = np.hypot.reduce(X, axis=1), whitener.within.root.shape[1]
    X = X / scales[:, None]
    overall, within = np.linalg.pinv(X.T), np.linalg.pinv(X[:, :split].T, rtol=NEGLIGIBLE)
    slopes, own_slopes = overall @ y, within @ y[:split]
    variances, shifts = np.vecdot(overall, overall), np.abs(slopes - own_slopes)
    spreads = np.sqrt((np.vecdot(within, within) - variances).clip(min=NEGLIGIBLE * variances))
    has_own = np.vecdot(within, X[:, :split]) > 1 - NEGLIGIBLE
    is_clear = has_own & (2 * ndtr(-shifts / spreads) * has_own.sum() < _LEVEL)
    sizes = is_clear * shifts / np.sqrt(variances)
    if sizes.max(initial=0) < _LEAST_SHIFT:
        return []
    worst = sizes.argmax()
    column, unit = terms.columns[columns[worst]], sigma / scales[worst]
    text = (
        f"The slope of {column!r} is {slopes[worst] * unit:.3g}, but within the groups of {name!r} "
        f"it is {own_slopes[worst] * unit:.3g}. So the groups' effects go with that column. Add "
        f"each group's mean of it as a term, or force {name!r} as a factor."
    )
    return [Objection("confounded groups", text)]
