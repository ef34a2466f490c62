"""Integrals over g, and draws of g, under any mixture.

The variable of integration u maps the real line onto the support, and is log(g − lower) when the
support has no upper end. There the integrand is smooth with fading tails, so the trapezoid rule
converges geometrically once a window has been put around the peak.
"""

import numpy as np

from gpm.basics.arrays import Floats
from gpm.priors.g import GPrior, MixturePrior, PointPrior, Sizes

_NEGLIGIBLE = 36.0
"""How far below its peak the log integrand is at the ends of the window."""
_SURVEY = 8 * np.sinh(np.linspace(-5.0, 5.0, 321))
"""Values of u that reach almost as far as a float does, and are dense near zero."""
_MOST_NODES = 2**17
_CLOSEST_FIT = 1e-10


def log_likelihood(g: Floats, z: Floats, sizes: Sizes) -> Floats:
    """log[(1+g)^((n−k0−k)/2) (1+gz)^(−(n−k0)/2)], arranged so that nothing large cancels."""
    return (sizes.freedom * np.log1p(g * (1 - z) / (1 + g * z)) - sizes.k * np.log1p(g)) / 2


def log_expectation(prior: MixturePrior, z: Floats, sizes: Sizes) -> Floats:
    """The log of the likelihood's integral against the prior, for each of a few nearby z."""
    low, high = _window(prior, z, sizes)
    if low == _SURVEY[0] or high == _SURVEY[-1]:
        raise ValueError(f"{prior!r} is improper, or its tails are too heavy to integrate")
    intervals = 128
    while intervals <= _MOST_NODES:
        logs = _log_integrand(prior, np.linspace(low, high, intervals + 1), z, sizes)
        peak = logs.max(axis=1)
        values = np.exp(logs - peak[:, None])
        fine, coarse = values.sum(axis=1), 2 * values[:, ::2].sum(axis=1)
        if np.all(np.abs(coarse / fine - 1) < 1e-9 + 1e-14 * np.abs(peak)):
            return peak + np.log(fine * (high - low) / intervals)
        intervals *= 2
    raise ValueError(
        f"the integral over g does not settle under {prior!r}. The density must be smooth on "
        "its support; if it jumps to zero, give that point as its lower or upper end"
    )


def draw_g(prior: MixturePrior, z: Floats, sizes: Sizes, rng: np.random.Generator) -> Floats:
    """One posterior draw of g for each z, with the log density linear between close nodes."""
    g = np.empty_like(z)
    octaves = np.floor(np.log2(z / (1 + 1 / sizes.n - z)))
    for octave in np.unique(octaves):
        members = np.flatnonzero(octaves == octave)
        nodes = np.linspace(*_window(prior, z[members], sizes), 385)
        for chunk in np.array_split(members, 1 + len(members) // 256):
            distinct, rows = np.unique(z[chunk], return_inverse=True)
            logs = _log_integrand(prior, nodes, distinct, sizes)
            g[chunk] = _to_support(prior, draw_log_linear(nodes, logs, rows, rng), sizes)[0]
    return g


def posterior_nodes(prior: MixturePrior, z: Floats, sizes: Sizes) -> tuple[Floats, Floats]:
    """Values of g, and their posterior probabilities as (z, node)."""
    low, high = _window(prior, z, sizes)
    u = np.linspace(low, high, max(129, int((high - low) * np.sqrt(sizes.k + 4))))
    logs = _log_integrand(prior, u, z, sizes)
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    return _to_support(prior, u, sizes)[0], weights / weights.sum(axis=1, keepdims=True)


def draw_prior_g(prior: GPrior, sizes: Sizes, count: int, rng: np.random.Generator) -> Floats:
    """Draws of g before any data, for a model of `sizes.k` columns."""
    if isinstance(prior, PointPrior):
        return prior.value(np.ones(count), sizes)
    logs = _log_prior(prior, _SURVEY, sizes)
    held = np.flatnonzero(logs > logs.max() - _NEGLIGIBLE)
    low, high = _SURVEY[np.clip([held[0] - 1, held[-1] + 1], 0, len(_SURVEY) - 1)]
    u = np.linspace(low, high, 1025)
    drawn = draw_log_linear(u, _log_prior(prior, u, sizes)[None], np.zeros(count, int), rng)
    return _to_support(prior, drawn, sizes)[0]


def nodes(prior: MixturePrior, sizes: Sizes, fineness: int) -> tuple[Floats, Floats]:
    """Values of g and their log weights: one rule for all models of `sizes.k` columns.

    It reaches from a model that explains nothing to one that fits all but perfectly, and is good
    to about 1e-6. In u, a likelihood peaks with a standard deviation of at least √(2/k).
    """
    extremes = np.array([_CLOSEST_FIT, 1.0])
    narrowest = float(np.diff(_window(prior, extremes[1:], sizes))[0])
    step = min(np.sqrt(1.6 / (sizes.k + 4)), narrowest / 24) / fineness
    low, high = _window(prior, extremes, sizes)
    u = np.arange(low, high + step, step)
    logs = _log_integrand(prior, u, extremes, sizes)
    held = np.flatnonzero((logs > logs.max(axis=1, keepdims=True) - _NEGLIGIBLE / 2).any(axis=0))
    u = u[held[0] : held[-1] + 1]
    return _to_support(prior, u, sizes)[0], _log_prior(prior, u, sizes) + np.log(step)


def draw_log_linear(
    nodes: Floats, logs: Floats, rows: np.ndarray, rng: np.random.Generator
) -> Floats:
    """A draw for each of `rows` of the log densities `logs`, given at evenly spaced nodes."""
    logs = np.maximum(logs - logs.max(axis=1, keepdims=True), -200)
    rises = np.diff(logs)
    rises[rises == 0] = 1e-300
    cumulative = np.cumsum(np.exp(logs[:, :-1]) * (np.expm1(rises) / rises), axis=1)[rows]
    cells = (cumulative < cumulative[:, -1:] * rng.random((len(rows), 1))).sum(axis=1)
    rise = rises[rows, cells]
    within = np.log1p(rng.random(len(rows)) * np.expm1(rise)) / rise
    return nodes[cells] + within * (nodes[1] - nodes[0])


def _to_support(prior: MixturePrior, u: Floats, sizes: Sizes) -> tuple[Floats, Floats]:
    """g and log dg/du."""
    lower, upper = prior.support(sizes)
    excess = 1 / (np.exp(-u) + 1 / (upper - lower))
    return lower + excess, 2 * np.log(excess) - u


def _log_prior(prior: MixturePrior, u: Floats, sizes: Sizes) -> Floats:
    """The log density of u."""
    g, log_jacobian = _to_support(prior, u, sizes)
    with np.errstate(over="ignore", divide="ignore", under="ignore"):
        log_density = prior.log_density(g, sizes)
    if not np.all(log_density < np.inf):
        where = g[np.argmin(log_density < np.inf)]
        raise ValueError(f"the log density of {prior!r} is not a number at g = {where:.3g}")
    return log_density + log_jacobian


def _log_integrand(prior: MixturePrior, u: Floats, z: Floats, sizes: Sizes) -> Floats:
    """An array of shape (len(z), len(u))."""
    g = _to_support(prior, u, sizes)[0]
    return _log_prior(prior, u, sizes) + log_likelihood(g, z[:, None], sizes)


def _window(prior: MixturePrior, z: Floats, sizes: Sizes) -> tuple[float, float]:
    """An interval of u that holds the mass for every z.

    The posterior of g falls stochastically as z rises, so the two extreme z decide it.
    """
    u, extremes = _SURVEY, np.array([z.min(), z.max()])
    while True:
        logs = _log_integrand(prior, u, extremes, sizes)
        held = np.flatnonzero((logs >= logs.max(axis=1, keepdims=True) - _NEGLIGIBLE).any(axis=0))
        low, high = u[max(held[0] - 1, 0)], u[min(held[-1] + 1, len(u) - 1)]
        if len(held) > 16 or high - low > (u[-1] - u[0]) / 2:
            return low, high
        u = np.linspace(low, high, 65)
