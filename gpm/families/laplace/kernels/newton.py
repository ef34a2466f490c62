"""One model's posterior mode by Newton's method, and Laplace's score from it.

Each fit begins at the `Start`. Unless that follows the fits, a score depends on the model alone.
"""

import math
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Ints
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, load, store
from gpm.families.laplace.kernels import matrices
from gpm.families.laplace.kernels.matrices import multiply, solve_lower, solve_upper, stride_for
from gpm.families.laplace.kernels.products import gather
from gpm.families.laplace.kernels.records import (
    EMPIRICAL,
    FIXED,
    FLAT,
    MIXTURE,
    NO,
    YES,
    ZERO,
    Bench,
    Laplace,
)
from gpm.families.laplace.kernels.rows import curve, evaluate
from gpm.families.laplace.kernels.spread import (
    Evidence,
    best_spread,
    evidence_of,
    integrate,
    log_evidence,
)

SETTLED = 2e-3
"""The squared length of a last step, in posterior sds. A score is then usually good to 0.005."""
FLAT_G = 1e14
"""It stands for infinity, and keeps the fit of separated data finite."""
_MOST_STEPS = 200
_BORROWED_GAIN = 40
_LEAST_BORROWED_GAIN = 8
"""By what factor a step on a borrowed curvature usually cuts the next one's square, and must."""
_LONGEST_SHAPE_STEP = 1.5
COLLAPSED = 0.4
"""Under separation the information is below this share of G."""
_FIRST_REACH, _LEAST_MOVE = 2.0, 0.4
"""There a fit says little of distant values of g, so log g moves by at most its reach. That halves
at each turn. A move under the least is left out, as `bends.py` does the rest."""
_FLAT_STEP, _MOST_FLAT_STEPS = 0.1, 100
"""Where the likelihood is all but flat, a step of few posterior sds can still change its curvature
much. So the last one's squared length in the null model's sds must be under this too."""
_CROWDED_STEP = 0.01
"""Among k columns, a last step of squared length d moves the log determinant by about
k √(d/rows), where rows count by their information. So k² d/rows must be under this."""


class Mode(NamedTuple):
    """A finished fit. The bench holds its point, and its derivatives a last step away."""

    score: float
    """The log marginal likelihood, but for a constant; −inf if the fit failed."""
    peak: float
    """The log likelihood."""
    g: float
    log_volume: float
    """log |G|."""
    evidence: Evidence
    level: float
    """The score at one g is about this plus the log evidence there."""


@hot
def choose(scorer: Laplace, terms: Ints, count: int) -> int:
    """Put a model's columns on the bench in order. Return how many are chosen; −1 if too many."""
    regression, columns = scorer.regression, scorer.bench.columns
    first = end = len(regression.forced)
    for term in terms[:count]:
        start, width = (
            regression.starts[term],
            regression.starts[term + 1] - regression.starts[term],
        )
        if end + width > len(columns):
            return -1
        place = end
        while place > first and columns[place - 1] > start:
            columns[place - 1 + width], place = columns[place - 1], place - 1
        for column in range(width):
            columns[place + column] = start + column
        end += width
    return end - first


@inlined
def count_unknowns(scorer: Laplace, k: int) -> int:
    return scorer.regression.response.shapes + len(scorer.regression.forced) + k


@inlined
def dispersion_at(scorer: Laplace, log_dispersion: float) -> float:
    """The spread over g."""
    dispersed = scorer.regression.response.dispersed
    return math.exp(log_dispersion - scorer.mixing.log_dispersion) if dispersed else 1.0


@hot
def fit(scorer: Laplace, k: int, treatment: int, g: float, settled: float) -> Mode:
    """Fit the model on the bench. A `g` that the `treatment` does not fix is a first guess."""
    size = count_unknowns(scorer, k)
    log_volume = _set_prior(scorer, size - k, size)
    if log_volume > -np.inf and _start(scorer, size, g):
        return climb(scorer, k, treatment, g, settled, log_volume, YES)
    return _failed(k)


@inlined
def _failed(k: int) -> Mode:
    return Mode(-np.inf, -np.inf, 1.0, 0.0, Evidence(k, 1.0, 1.0, 0.0), 0.0)


@hot
def climb(
    scorer: Laplace,
    k: int,
    treatment: int,
    g: float,
    settled: float,
    log_volume: float,
    borrowed: bool,
) -> Mode:
    """Newton's steps from `bench.point`. If `borrowed`, the first uses the factor on the bench."""
    regression, bench, size = scorer.regression, scorer.bench, count_unknowns(scorer, k)
    free, point = size - k, bench.point
    scaled = regression.response.dispersed and treatment != FLAT
    free_g = k > 0 and treatment not in (FIXED, FLAT)
    # A step that loses ground is halved. The first point must beat the null model's.
    for at in range(size):
        bench.previous[at] = scorer.start.retreat[at] if at < free else 0.0
    last_peak, last_length, last_distance = scorer.null_peak, 0.0, np.inf
    reach, move = _FIRST_REACH, 0.0
    for taken in range(_MOST_STEPS):
        peak = evaluate(regression, bench, size, NO)
        length = multiply(bench.prior, free, size, point, bench.pull)
        spread = g * dispersion_at(scorer, point[0])
        last_spread = g * dispersion_at(scorer, bench.previous[0])
        gain = peak - last_peak - (length / spread - last_length / last_spread) / 2
        if scaled:
            gain -= k * (point[0] - bench.previous[0]) / 2
        if not gain > -1e-6 - 1e-13 * abs(last_peak):
            for at in range(size):
                point[at] = (point[at] + bench.previous[at]) / 2
            borrowed = False
            continue
        if not borrowed and not _refactor(scorer, size, spread, length, scaled):
            break
        distance = find_step(bench, size, spread, length, k if scaled else -1)
        last_peak, last_length = peak, length
        _take_step(bench, size, regression.response.shapes)
        if borrowed:  # A true curvature costs several steps, so it should be needed only once.
            gaining = distance * _LEAST_BORROWED_GAIN < last_distance
            gain = min(last_distance / distance, _BORROWED_GAIN)
            borrowed, last_distance = gaining and distance > gain * settled, distance
            continue
        is_settled = distance < settled
        if not is_settled and not free_g:
            continue
        log_ratio = matrices.log_determinant(bench.factor, free, size, size) - log_volume
        if is_settled and treatment != FLAT and taken < _MOST_FLAT_STEPS:
            slack = max(settled / SETTLED, 1.0)
            is_settled = _keeps_curvature(scorer, k, distance, log_ratio, slack)
        score = peak + (distance - length / spread - log_ratio - k * math.log(spread)) / 2
        score -= matrices.log_determinant(bench.factor, ZERO, free, size) / 2
        highest, evidence = peak + distance / 2, evidence_of(k, spread, log_ratio, 0.0, 0.0)
        if scorer.mixing.treatment in (MIXTURE, EMPIRICAL):
            evidence = _evidence(bench, k, size, spread, log_ratio)
        level = score - log_evidence(evidence, spread)
        if free_g:
            value, better = _respread(scorer, evidence, treatment, spread / g)
            if evidence.along * spread / g < COLLAPSED:
                move, reach = _within_reach(math.log(better / spread), move, reach)
                better = spread * math.exp(move)
                is_settled = is_settled and abs(move) < reach
                value = value if treatment == MIXTURE else log_evidence(evidence, better)
            score, g = level + value, g * better / spread
            is_settled &= distance + follow(bench, size, evidence, spread, better) < settled
        if is_settled:
            return Mode(score, highest, g, log_volume, evidence, level)
    return _failed(k)


@inlined
def _keeps_curvature(
    scorer: Laplace, k: int, distance: float, log_ratio: float, slack: float
) -> bool:
    """Whether the last step was so short that the curvature before it serves for the score."""
    bench, size = scorer.bench, count_unknowns(scorer, k)
    rows = math.exp(scorer.mixing.log_rows + min(log_ratio / max(k, 1), 0.0))
    if k * k * distance > _CROWDED_STEP * slack * rows:
        return False
    return multiply(bench.prior, size - k, size, bench.step, bench.turn) < _FLAT_STEP * slack


@inlined
def _within_reach(wanted: float, last_move: float, reach: float) -> tuple[float, float]:
    """The move to make in log g, and the reach from now on."""
    if wanted * last_move < 0:
        reach /= 2
    is_worth_making = min(abs(wanted), reach) > _LEAST_MOVE
    return min(max(wanted, -reach), reach) if is_worth_making else 0.0, reach


@inlined
def _set_prior(scorer: Laplace, free: int, size: int) -> float:
    """Put G on the bench, and return its log determinant, which is −inf if it is singular."""
    bench, shapes = scorer.bench, scorer.regression.response.shapes
    gather(scorer.regression.information, bench.columns, free, shapes, size, bench.prior)
    for at in range(0, size * stride_for(size), LANES):
        store(bench.factor, at, load(bench.prior, at))
    if not matrices.cholesky(bench.factor, free, size):
        return -np.inf
    log_volume, dependent = (
        matrices.log_determinant(bench.factor, free, size, size),
        scorer.regression.dependent,
    )
    # G has a unit diagonal, so no inflation factor is over e/|G|.
    suspect = dependent > 0 and log_volume < 1 + math.log(dependent)
    if (
        suspect
        and matrices.largest_inflation(bench.factor, free, size, bench.step) * dependent >= 1
    ):
        return -np.inf
    return log_volume


@inlined
def _start(scorer: Laplace, size: int, g: float) -> bool:
    """Solve the quadratic stand-in, whose factor then serves for the first step too."""
    bench, start, shapes = scorer.bench, scorer.start, scorer.regression.response.shapes
    gather(start.curvature, bench.columns, shapes, shapes, size, bench.curvature)
    for at in range(size):
        bench.point[at] = start.slope[bench.columns[at - shapes]] if at >= shapes else 0.0
    for shape in range(shapes):
        bench.curvature[shape * (stride_for(size) + 1)] = 1e300  # The shapes stay where they are.
    if not factor_posterior(bench, size, g * dispersion_at(scorer, start.shapes[0]), 0.0, NO):
        return False
    solve_lower(bench.factor, size, bench.point)
    solve_upper(bench.factor, size, bench.point)
    for shape in range(shapes):
        bench.point[shape] = start.shapes[shape]
    return True


@inlined
def correct_start(scorer: Laplace, k: int, g: float) -> None:
    """Change the stand-in's slope so that it would have given the fit on the bench."""
    bench, start, size = scorer.bench, scorer.start, count_unknowns(scorer, k)
    shapes, spread = scorer.regression.response.shapes, g * dispersion_at(scorer, start.shapes[0])
    gather(start.curvature, bench.columns, shapes, shapes, size, bench.curvature)
    multiply(bench.curvature, shapes, size, bench.point, bench.step)
    for at in range(shapes, size):
        start.slope[bench.columns[at - shapes]] = bench.step[at] + bench.pull[at] / spread


@inlined
def _refactor(scorer: Laplace, size: int, spread: float, length: float, scaled: bool) -> bool:
    """Factor the true curvature or, if that is not positive, a cautious one."""
    curve(scorer.regression, scorer.bench, size)
    if factor_posterior(scorer.bench, size, spread, length, scaled):
        return True
    evaluate(scorer.regression, scorer.bench, size, YES)
    curve(scorer.regression, scorer.bench, size)
    return factor_posterior(scorer.bench, size, spread, 0.0, NO)


@hot
def factor_posterior(bench: Bench, size: int, spread: float, length: float, scaled: bool) -> bool:
    """Add the prior's curvature to the likelihood's, and factor the sum."""
    for at in range(0, size * stride_for(size), LANES):
        store(bench.factor, at, load(bench.curvature, at) + load(bench.prior, at) * (1 / spread))
    if scaled:
        bench.factor[0] += length / (2 * spread)
        for at in range(1, size):
            bench.factor[at] -= bench.pull[at] / spread
    return matrices.cholesky(bench.factor, ZERO, size)


@inlined
def whiten_gradient(bench: Bench, size: int, spread: float, length: float, scaled_k: int) -> float:
    """Put U⁻ᵀ times the log posterior's gradient in `bench.step`, and return its squared length.

    `scaled_k` is the number of coefficients whose prior scales with the dispersion, or −1.
    """
    for at in range(size):
        bench.step[at] = bench.gradient[at] - bench.pull[at] / spread
    if scaled_k >= 0:
        bench.step[0] += (length / spread - scaled_k) / 2
    return solve_lower(bench.factor, size, bench.step)


@inlined
def find_step(bench: Bench, size: int, spread: float, length: float, scaled_k: int) -> float:
    """Put Newton's step in `bench.step`, and return its squared length in posterior sds."""
    distance = whiten_gradient(bench, size, spread, length, scaled_k)
    solve_upper(bench.factor, size, bench.step)
    return distance


@inlined
def _take_step(bench: Bench, size: int, shapes: int) -> None:
    share = 1.0
    for shape in range(shapes):
        share = min(share, _LONGEST_SHAPE_STEP / abs(bench.step[shape]))
    for at in range(size):
        bench.previous[at] = bench.point[at]
        bench.point[at] += share * bench.step[at]


@inlined
def _evidence(bench: Bench, k: int, size: int, spread: float, log_ratio: float) -> Evidence:
    """This leaves M⁻¹Gβ in `bench.turn`: the way that the mode moves as the prior tightens."""
    length = multiply(bench.prior, size - k, size, bench.point, bench.turn)
    turn = solve_lower(bench.factor, size, bench.turn)
    solve_upper(bench.factor, size, bench.turn)
    return evidence_of(k, spread, log_ratio, length, turn)


@inlined
def _respread(
    scorer: Laplace, evidence: Evidence, treatment: int, dispersion: float
) -> tuple[float, float]:
    """The evidence with g integrated or maximised out, and the spread at which to fit."""
    if treatment == MIXTURE:
        return integrate(scorer.mixing, evidence, dispersion, scorer.bench.masses)
    spread = best_spread(evidence)
    return log_evidence(evidence, spread), spread


@inlined
def follow(bench: Bench, size: int, evidence: Evidence, spread: float, other: float) -> float:
    """Move the point to the mode under an `other` spread. Return the move's squared length."""
    precision = evidence.along + 1 / spread
    share = (1 / other - 1 / spread) * precision / (evidence.along + 1 / other)
    for at in range(size):
        bench.point[at] -= share * bench.turn[at]
    return share * share * evidence.signal / (precision * precision * precision)
