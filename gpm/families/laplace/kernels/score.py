"""The scorer's face: to the engines' kernels, and to Python."""

import numpy as np

from gpm.basics.arrays import Ints
from gpm.compiled.jit import entry, hot, inlined
from gpm.compiled.memo import key_of, recall, remember
from gpm.compiled.seam import implements
from gpm.families.laplace.kernels.bends import bends, peak_along_g, refit_along_g
from gpm.families.laplace.kernels.matrices import multiply
from gpm.families.laplace.kernels.newton import (
    FLAT_G,
    Mode,
    choose,
    correct_start,
    count_unknowns,
    fit,
)
from gpm.families.laplace.kernels.records import EMPIRICAL, FLAT, MIXTURE, Laplace

SETTLED_PEAK = 1e-6
"""BIC is held to more digits. Under separation, the likelihood gains about this much more."""
_FIRM = 0.25
"""The data's precision over the null model's, in a fit that the next one may start from."""
STILL_MOVING = 1e-3
"""The squared length of such a fit's last step, in the null model's sds, if it has no end."""


@inlined
def fit_under_prior(scorer: Laplace, k: int) -> Mode:
    treatment = scorer.mixing.treatment
    if treatment == FLAT:
        return fit(scorer, k, treatment, FLAT_G, SETTLED_PEAK)
    mode = fit(scorer, k, treatment, scorer.start.g, scorer.start.settled)
    return peak_along_g(scorer, mode) if bends(scorer, mode, EMPIRICAL) else mode


@inlined
def is_separated(scorer: Laplace, k: int) -> bool:
    """Whether a fit without a prior was still moving when its likelihood had stopped rising."""
    bench, size = scorer.bench, count_unknowns(scorer, k)
    return multiply(bench.prior, size - k, size, bench.step, bench.turn) > STILL_MOVING


@inlined
def log_bayes_factor_of(scorer: Laplace, mode: Mode) -> float:
    if scorer.mixing.treatment == FLAT:
        return mode.peak - scorer.null_peak - mode.evidence.k * scorer.mixing.log_rows / 2
    return mode.score - scorer.null_score


@implements(Laplace)
@inlined
def log_bayes_factor(scorer: Laplace, terms: Ints, count: int) -> float:
    if len(scorer.memo.tags) == 0:  # Even the null model is fitted, for its residuals.
        score = _fit_and_score(scorer, terms, count)
        return score if count else 0.0
    if count == 0:
        return 0.0
    key = key_of(scorer.memo, terms, count)
    score = recall(scorer.memo, key)
    if score != score:
        score = _fit_and_score(scorer, terms, count)
        remember(scorer.memo, key, score)
    return score


@hot
def _fit_and_score(scorer: Laplace, terms: Ints, count: int) -> float:
    k = choose(scorer, terms, count)
    if k < 0:
        return -np.inf
    mode = fit_under_prior(scorer, k)
    # A fit that only the prior holds would lead the next one far astray.
    if scorer.start.follows and mode.score > -np.inf and mode.evidence.information > _FIRM:
        correct_start(scorer, k, scorer.start.g)
    score = log_bayes_factor_of(scorer, mode)
    if bends(scorer, mode, MIXTURE):
        score += refit_along_g(scorer, mode, np.inf)
    return score


@entry
def fit_model(scorer: Laplace, terms: Ints, treatment: int, g: float, settled: float) -> Mode:
    """Leave the fit of a model that is not too large on the bench."""
    return fit(scorer, choose(scorer, terms, len(terms)), treatment, g, settled)
