"""Draws of one model's unknowns from their true posterior, given g.

A draw starts from Laplace's normal approximation, and Hamiltonian steps with a Metropolis test
correct it. In coordinates z where that approximation is standard, its own flow is a rotation, and
only the rest of the log posterior needs kicks (Shahbaba, Lan, Johnson and Neal 2014).
"""

import math
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.compiled.jit import entry, hot, inlined
from gpm.compiled.seam import list_terms
from gpm.compiled.streams import uniform
from gpm.families.laplace.kernels import newton
from gpm.families.laplace.kernels.bends import bends, refit_along_g
from gpm.families.laplace.kernels.matrices import multiply, solve_upper
from gpm.families.laplace.kernels.records import FIXED, FLAT, MIXTURE, NO, Laplace
from gpm.families.laplace.kernels.rows import curve, evaluate
from gpm.families.laplace.kernels.score import fit_under_prior, is_separated
from gpm.families.laplace.kernels.spread import count_nodes

_TAIL = 1.75
"""So far above the median of log g, its posterior starts to fall as under a quadratic likelihood.

Under complete separation it would keep the prior's tail, and a coefficient might have no mean.
"""


class Effort(NamedTuple):
    weigh: bool
    """Whether to find each start's importance weight."""
    refit: bool
    """Whether to fit again at each drawn g, and not take the likelihood as quadratic."""
    transitions: int
    kicks: int
    """In a transition, which turns by about a right angle."""


class Drawn(NamedTuple):
    """A row for each draw."""

    unknowns: Floats
    node: Ints
    """Under a mixture, the node of the quadrature that g was drawn at."""
    g: Floats
    log_weights: Floats
    """Of the true posterior against Laplace's: a mean over a start and its mirror image."""
    log_ratios: Floats
    """The same for the start alone."""


class Flight(NamedTuple):
    """Scratch vectors."""

    mode: Floats
    centre: Floats
    z: Floats
    force: Floats
    trial: Floats
    trial_force: Floats
    momentum: Floats


@entry
def draw_models(
    scorer: Laplace,
    models: Indicators,
    ends: Ints,
    terms: Ints,
    effort: Effort,
    flight: Flight,
    stream: np.ndarray,
    drawn: Drawn,
) -> None:
    """Fill the draws from ends[i] up to ends[i + 1] for each model i."""
    bench, mixing = scorer.bench, scorer.mixing
    for index in range(len(models)):
        k = newton.choose(scorer, terms, list_terms(models[index], terms))
        size, mode = newton.count_unknowns(scorer, k), fit_under_prior(scorer, k)
        flat = mixing.treatment == FLAT
        if flat and is_separated(scorer, k):
            flat, unit = False, math.exp(mixing.log_rows)
            mode = newton.fit(scorer, k, FIXED, unit, newton.SETTLED)
        scaled_k = k if scorer.regression.response.dispersed and not flat else -1
        mixed = mixing.treatment == MIXTURE and k > 0
        for draw in range(ends[index], ends[index + 1]):
            drawn.g[draw] = mode.g
        refit = effort.refit
        if bends(scorer, mode, MIXTURE):
            refit_along_g(scorer, mode, _TAIL)
            refit = True
        if mixed:
            for draw in range(ends[index], ends[index + 1]):
                count = count_nodes(mixing, k)
                drawn.node[draw] = mixing.starts[k] + _pick(bench.masses, count, stream)
                drawn.g[draw] = mixing.g[drawn.node[draw]]
        for at in range(size):
            flight.mode[at] = flight.centre[at] = bench.point[at]
        for draw in range(ends[index], ends[index + 1]):
            g = drawn.g[draw]
            if mixed and refit:
                newton.fit(scorer, k, FIXED, g, newton.SETTLED)
                for at in range(size):
                    flight.centre[at] = bench.point[at]
            elif mixed:
                _recentre(scorer, k, scaled_k, mode.g, g, flight)
            _draw(scorer, k, scaled_k, g, effort, flight, stream, drawn, draw)


@inlined
def _pick(masses: Floats, count: int, stream: np.ndarray) -> int:
    whole = 0.0
    for at in range(count):
        whole += masses[at]
    mark, picked = whole * uniform(stream), 0
    for at in range(count):
        if mark > 0 and masses[at] > 0:
            picked = at
        mark -= masses[at]
    return picked


@inlined
def _recentre(
    scorer: Laplace, k: int, scaled_k: int, fitted_g: float, g: float, flight: Flight
) -> None:
    """The normal approximation at g, from the quadratic likelihood of the fit at `fitted_g`."""
    bench, size = scorer.bench, newton.count_unknowns(scorer, k)
    dispersion = newton.dispersion_at(scorer, flight.mode[0])
    length = multiply(bench.prior, size - k, size, flight.mode, bench.pull)
    for at in range(size):  # At a mode, the likelihood's gradient balances the prior's.
        bench.gradient[at] = bench.pull[at] / (fitted_g * dispersion)
    if scaled_k >= 0:
        bench.gradient[0] -= (length / (fitted_g * dispersion) - k) / 2
    if not newton.factor_posterior(bench, size, g * dispersion, length, scaled_k >= 0):
        newton.fit(scorer, k, FIXED, g, newton.SETTLED)
        for at in range(size):
            flight.centre[at], bench.point[at] = bench.point[at], flight.mode[at]
        evaluate(scorer.regression, bench, size, NO)
        curve(scorer.regression, bench, size)
        return
    newton.find_step(bench, size, g * dispersion, length, scaled_k)
    for at in range(size):
        flight.centre[at] = flight.mode[at] + bench.step[at]


@inlined
def _normal(stream: np.ndarray) -> float:
    return math.sqrt(-2 * math.log(uniform(stream))) * math.cos(2 * math.pi * uniform(stream))


@hot
def _place(scorer: Laplace, size: int, centre: Floats, z: Floats) -> None:
    point = scorer.bench.point
    for at in range(size):
        point[at] = z[at]
    solve_upper(scorer.bench.factor, size, point)
    for at in range(size):
        point[at] += centre[at]


@hot
def _excess(
    scorer: Laplace, k: int, scaled_k: int, g: float, centre: Floats, z: Floats, force: Floats
) -> float:
    """The log posterior less the standard normal's log density at z. `force` is its gradient."""
    bench, size = scorer.bench, newton.count_unknowns(scorer, k)
    _place(scorer, size, centre, z)
    value = evaluate(scorer.regression, bench, size, NO)
    length = multiply(bench.prior, size - k, size, bench.point, bench.pull)
    spread = g * newton.dispersion_at(scorer, bench.point[0])
    newton.whiten_gradient(bench, size, spread, length, scaled_k)
    value -= (length / spread + max(scaled_k, 0) * math.log(spread)) / 2
    for at in range(size):
        force[at] = bench.step[at] + z[at]
        value += z[at] * z[at] / 2
    return value if value == value else -np.inf


@hot
def _draw(
    scorer: Laplace,
    k: int,
    scaled_k: int,
    g: float,
    effort: Effort,
    flight: Flight,
    stream: np.ndarray,
    drawn: Drawn,
    draw: int,
) -> None:
    size = newton.count_unknowns(scorer, k)
    _, centre, z, force, trial, trial_force, momentum = flight
    for at in range(size):
        z[at], trial[at] = _normal(stream), 0.0
    if effort.weigh:
        level = _excess(scorer, k, scaled_k, g, centre, trial, force)
        for at in range(size):
            trial[at] = -z[at]
        mirrored = _excess(scorer, k, scaled_k, g, centre, trial, trial_force)
        excess = _excess(scorer, k, scaled_k, g, centre, z, force)
        drawn.log_ratios[draw] = excess - level
        drawn.log_weights[draw] = np.logaddexp(excess, mirrored) - level - math.log(2)
        # Of the two, the start is drawn by weight, which already undoes most of any skew.
        if uniform(stream) * (1 + math.exp(excess - mirrored)) < 1:
            excess = mirrored
            for at in range(size):
                z[at], force[at] = trial[at], trial_force[at]
        for _ in range(effort.transitions):
            angle, energy = math.pi / effort.kicks * (0.2 + 0.4 * uniform(stream)), -excess
            cos, sin, reached = math.cos(angle), math.sin(angle), excess
            for at in range(size):
                momentum[at], trial[at], trial_force[at] = _normal(stream), z[at], force[at]
                energy += (momentum[at] * momentum[at] + z[at] * z[at]) / 2
            for _ in range(effort.kicks):
                for at in range(size):
                    kicked = momentum[at] + angle / 2 * trial_force[at]
                    momentum[at] = cos * kicked - sin * trial[at]
                    trial[at] = cos * trial[at] + sin * kicked
                reached = _excess(scorer, k, scaled_k, g, centre, trial, trial_force)
                for at in range(size):
                    momentum[at] += angle / 2 * trial_force[at]
            for at in range(size):
                energy -= (momentum[at] * momentum[at] + trial[at] * trial[at]) / 2
            if math.log(uniform(stream)) < energy + reached:
                excess = reached
                for at in range(size):
                    z[at], force[at] = trial[at], trial_force[at]
    _place(scorer, size, centre, z)
    for at in range(size):
        drawn.unknowns[draw, at] = scorer.bench.point[at]
