"""The nested sequence of models, from one QR decomposition."""

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.basics.floors import PERFECT
from gpm.data.singular import count_regular
from gpm.enumeration.job import triangulate
from gpm.enumeration.tally import Enumeration, nothing_allowed, panel_size, perfect_fit
from gpm.problem import Figures, Problem


def _scores(problem: Problem) -> tuple[Ints, Floats]:
    """The allowed sizes, and their log posteriors up to a constant."""
    statistics, space = problem.statistics, problem.space
    ks = statistics.starts[: space.max_size + 1]
    ks = ks[ks < statistics.freedom]
    factor, response = triangulate(statistics, np.arange(ks[-1]))
    priors = space.log_size_weights + np.append(0, np.cumsum(space.log_odds[: space.max_size]))
    sizes = np.flatnonzero((ks <= count_regular(factor)) & (priors[: len(ks)] > -np.inf))
    if not len(sizes):
        raise nothing_allowed()
    z = np.cumsum(response[::-1] ** 2)[::-1][ks[sizes]]
    if z[-1] < PERFECT:
        raise perfect_fit(problem.terms, np.arange(sizes[np.argmax(z < PERFECT)]))
    return sizes, priors[sizes] + problem.bayes_factors(ks[sizes], z)


def _models(problem: Problem, sizes: Ints) -> Indicators:
    return (np.arange(problem.space.n_terms) < sizes[:, None]).view(np.int8)


def best_nested(problem: Problem, count: int) -> Indicators:
    sizes, scores = _scores(problem)
    return _models(problem, sizes[np.argsort(-scores)[:count]])


def enumerate_nested(
    problem: Problem, n_draws: int, top: int, rng: np.random.Generator
) -> Enumeration:
    space, (sizes, scores) = problem.space, _scores(problem)
    masses = np.zeros(space.n_terms + 1)
    masses[sizes] = np.exp(scores - scores.max())
    probability = masses / masses.sum()
    best = sizes[np.argsort(-scores, kind="stable")[:top]]
    drawn = rng.choice(len(probability), n_draws, p=probability)
    fixed = np.random.default_rng(0).choice(len(masses), panel_size(space.n_terms), p=probability)
    figures = Figures(
        inclusion=np.minimum(np.cumsum(probability[:0:-1])[::-1], 1),
        exclusion=np.minimum(np.cumsum(probability[:-1]), 1),
        mcse=np.zeros(space.n_terms),
        size_probability=probability[: space.max_size + 1],
        top_gamma=_models(problem, best),
        top_probability=probability[best],
    )
    log_total = float(scores.max() + np.log(masses.sum()))
    draws, panel = _models(problem, drawn), _models(problem, fixed)
    return Enumeration(figures, draws, log_total, 0.0, len(sizes), panel)
