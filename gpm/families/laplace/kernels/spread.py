"""A model's evidence as a function of the spread τ of its prior, from a fit at one spread.

With the likelihood taken as quadratic, and its information about the k chosen coefficients as one
multiple of G, that is  −(k/2) log(1 + τ·information) + (signal/2)·τ/(1 + τ·along)  and a constant.
The three numbers are matched to the fit, so the curve is exact at the fit's own spread.
"""

import math
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled.elementary import exp, log
from gpm.compiled.jit import hot, inlined
from gpm.compiled.simd import LANES, Vector, larger, largest, load, splat, store, total
from gpm.families.laplace.kernels.records import Mixing

_LEAST_SHARE = 1e-9
"""Of the prior's precision: a floor for the data's, which rounding could take below zero."""


class Evidence(NamedTuple):
    k: int
    information: float
    """The geometric mean of the eigenvalues of the information relative to G."""
    along: float
    """The same ratio in the direction of the coefficients."""
    signal: float


@inlined
def evidence_of(k: int, spread: float, log_ratio: float, length: float, turn: float) -> Evidence:
    """For a posterior precision M, `log_ratio` is log |M|/|G|, `length` is β'Gβ,
    and `turn` is β'GM⁻¹Gβ.
    """
    floor = _LEAST_SHARE / spread
    information = max(math.exp(log_ratio / max(k, 1)) - 1 / spread, floor)
    precision = length / turn if turn > 0 else information + 1 / spread
    return Evidence(
        k, information, max(precision - 1 / spread, floor), length * precision * precision
    )


@inlined
def log_evidence(evidence: Evidence, spread: float) -> float:
    k, information, along, signal = evidence
    return (signal * spread / (1 + spread * along) - k * math.log1p(spread * information)) / 2


@inlined
def count_nodes(mixing: Mixing, k: int) -> int:
    return mixing.starts[k + 1] - mixing.starts[k]


@inlined
def log_masses(mixing: Mixing, evidence: Evidence, dispersion: float, node: int) -> Vector:
    """The log evidence plus the log weight, at the nodes from this one on."""
    k, information, along, signal = evidence
    spread = load(mixing.g, node) * dispersion
    logs = signal * spread / (1.0 + spread * along) - k * log(1.0 + spread * information)
    return logs * 0.5 + load(mixing.log_weights, node)


@hot
def integrate(
    mixing: Mixing, evidence: Evidence, dispersion: float, masses: Floats
) -> tuple[float, float]:
    """The log of the evidence's mean under the prior on g, and a central spread of the posterior.

    That is the spread which shrinks by the mean amount. `masses` get the posterior on the nodes.
    """
    k, information, first = evidence.k, evidence.information, mixing.starts[evidence.k]
    count, peaks = count_nodes(mixing, k), splat(-np.inf)
    for at in range(0, count, LANES):
        logs = log_masses(mixing, evidence, dispersion, first + at)
        store(masses, at, logs)
        peaks = larger(peaks, logs)
    peak = largest(peaks)
    summed = shrunk = kept = splat(0.0)
    for at in range(0, count, LANES):
        mass, spread = exp(load(masses, at) - peak), load(mixing.g, first + at) * dispersion
        store(masses, at, mass)
        share = mass / (1.0 + spread * information)
        summed, shrunk, kept = summed + mass, shrunk + share, kept + share * spread
    return peak + math.log(total(summed)), total(kept) / total(shrunk)


@inlined
def best_spread(evidence: Evidence) -> float:
    """Where the evidence peaks: the root of a quadratic, or next to nothing if it has none."""
    k, information, along, signal = evidence
    squared, linear = k * information * along * along, information * (2 * k * along - signal)
    discriminant = linear * linear - 4 * squared * (k * information - signal)
    root = (math.sqrt(discriminant) - linear) / (2 * squared) if discriminant > 0 else 0.0
    least = 1e-6 / information
    return root if root > least and log_evidence(evidence, root) > 0 else least
