"""Scoring and making the flip of one whole term of the window."""

import numpy as np

from gpm.basics.floors import SMALLEST_UPDATED_Z
from gpm.compiled.jit import apart, inlined
from gpm.compiled.lookup import Table, log_bayes_factor
from gpm.compiled.seam import Bound, exact_score
from gpm.sampling.kernels.fit import (
    add_column,
    inflation_with,
    remove_column,
    suspect_below,
    z_after_block,
)
from gpm.sampling.kernels.records import Guide, LeastSquares, Needs, Target, Window, Work
from gpm.sampling.kernels.window import list_members, need_gram_row

LEAST_GAIN = 1e-6
"""What a greedy move must gain in the log, so that rounding cannot make a climb go round."""
HOPELESS = -5.0
"""A climb spends no exact score on a move that the guide puts below this."""
_WIDE_CAUTION = 1000
"""A block's pivots bound inflation less tightly than one column's, so suspect them sooner."""


@inlined
def guide_score(table: Table, needs: Needs, k: int, z: float) -> float:
    """The least-squares log Bayes factor. One that the table lacks is noted, and −inf for now."""
    if k >= len(table.stretch) or z == np.inf:
        return -np.inf
    value = log_bayes_factor(table, k, max(z, SMALLEST_UPDATED_Z))
    if value == value:
        return value
    at = min(needs.counts.scores, len(needs.k) - 1)
    needs.k[at], needs.z[at], needs.counts.scores = k, max(z, SMALLEST_UPDATED_Z), at + 1
    return -np.inf


@inlined
def corrected(guide: Guide, k: int, guide_score: float) -> float:
    """The guide's score plus the part of its error that the curve foresees."""
    if guide_score == -np.inf:
        return guide_score
    curve = guide.curve
    score = (guide_score - curve.mean_score) * curve.score_scale
    size = (k - curve.mean_size) * curve.size_scale
    near_score = min(max(score, -curve.extent), curve.extent)
    near_size = min(max(size, -curve.extent), curve.extent)
    return (
        guide_score
        + curve.score * score
        + curve.size * size
        + curve.score_squared * near_score * (2 * score - near_score)
        + curve.size_squared * near_size * (2 * size - near_size)
        + curve.crossed * (near_score * size + near_size * (score - near_score))
    )


@inlined
def true_score(scorer: Bound | None, window: Window, work: Work, guide: float) -> float:
    """The log Bayes factor of the model `work.gamma`, which least squares scores as `guide`."""
    if scorer is None:
        return guide
    if guide == -np.inf:
        return guide
    return exact_score(scorer, work.listed, list_members(window, work, work.listed))


@inlined
def width_of(window: Window, term: int) -> int:
    return window.starts[np.uint64(term + 1)] - window.starts[np.uint64(term)]


@inlined
def z_after_flip(
    target: Target, window: Window, fit: LeastSquares, work: Work, needs: Needs, term: int
) -> float:
    """inf if the term would make the model singular."""
    first = window.starts[np.uint64(term)]
    if width_of(window, term) > 1:
        return _z_after_wide_flip(target, window, fit, work, needs, term)
    at = np.uint64(fit.entry[np.uint64(first)])
    if abs(fit.left[at]) <= suspect_below(fit, target.dependent) and _refused(target, fit, first):
        return np.inf
    return fit.state.z - fit.along[at] * fit.along[at] / fit.left[at]


@inlined
def _refused(target: Target, fit: LeastSquares, column: int) -> bool:
    outside = fit.entry[np.uint64(column)] == column
    return outside and inflation_with(fit, column) * target.dependent >= 1


@apart
def _z_after_wide_flip(
    target: Target, window: Window, fit: LeastSquares, work: Work, needs: Needs, term: int
) -> float:
    first, width = window.starts[term], width_of(window, term)
    columns = work.flipped[:width]
    for at in range(width):
        columns[at] = first + at
    if fit.entry[first] != first:
        return z_after_block(fit, window.gram, work.block, columns, 0.0)
    for column in range(first, first + width):
        need_gram_row(target.columns, window, column)
    suspect = _WIDE_CAUTION * suspect_below(fit, target.dependent)
    z = z_after_block(fit, window.gram, work.block, columns, suspect)
    if z == np.inf and add_term(target, window, fit, needs, term, True):
        z = fit.state.z
        remove_term(window, fit, term)
    return z


@inlined
def add_term(
    target: Target, window: Window, fit: LeastSquares, needs: Needs, term: int, checked: bool
) -> bool:
    """Add a term to the fit. If `checked`, one that makes the model singular is refused."""
    first, width = window.starts[np.uint64(term)], width_of(window, term)
    if fit.state.columns + width > len(fit.slots):
        needs.counts.model_columns = max(needs.counts.model_columns, fit.state.columns + width)
        return False
    for column in range(first, first + width):
        suspect = fit.left[np.uint64(column)] <= suspect_below(fit, target.dependent)
        if checked and suspect and _refused(target, fit, column):
            for added in range(first, column):
                remove_column(fit, added)
            return False
        need_gram_row(target.columns, window, column)
        add_column(fit, window.gram, column)
    fit.state.terms += 1
    return True


@inlined
def remove_term(window: Window, fit: LeastSquares, term: int) -> None:
    for column in range(window.starts[np.uint64(term)], window.starts[np.uint64(term + 1)]):
        remove_column(fit, column)
    fit.state.terms -= 1
