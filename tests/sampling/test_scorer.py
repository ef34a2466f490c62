"""With a scorer, the moves sample its posterior, however far least squares is from it."""

import dataclasses
from typing import NamedTuple

import numba
import numpy as np
import pytest
from problems import mixed_model
from scipy.special import softmax

import gpm
from gpm.compiled.seam import implements
from gpm.problem import Problem
from gpm.sampling import schedule
from gpm.sampling.walker import Walker, pack


class Listed(NamedTuple):
    """The score of each model, by the bits of its terms."""

    scores: np.ndarray


@implements(Listed)
@numba.njit(_nrt=False)
def _look_up(scorer, terms, count):
    bits = 0
    for term in terms[:count]:
        bits |= 1 << term
    return scorer.scores[bits]


@pytest.fixture(scope="module")
def distorted():
    """A walker whose truth is least squares plus noise, its models and their log posteriors."""
    model = mixed_model(model_prior=gpm.Uniform())
    exact = gpm.reference.posterior(model)
    models = np.ascontiguousarray(exact.gamma, dtype=np.int8)
    noise = np.random.default_rng(0).normal(0, 1.5, len(models))
    noise[models.sum(axis=1) > 6] = -np.inf
    with np.errstate(divide="ignore"):
        logs = np.log(np.asarray(exact.probability)) + noise
    scores = np.full(2**8, -np.inf)
    scores[models @ 2 ** np.arange(8)] = logs

    class Distorted(type(model.problem)):
        has_scorer = True

        def scorer(self):
            return Listed(scores)

    fields = {each.name: getattr(model.problem, each.name) for each in dataclasses.fields(Problem)}
    with pytest.MonkeyPatch.context() as patch:
        # Another process could not read a cache that names this module's class.
        patch.setattr("numba.core.caching.Cache.save_overload", lambda *_: None)
        yield Walker(Distorted(**fields)), models, logs


def test_draws_and_sums_follow_the_scorer(distorted):
    walker, models, logs = distorted
    chances = np.append(1, np.linspace(0.3, 0.8, 7))
    plan = schedule.sampling(walker.problem, np.full(8, 0.5), [], None)._replace(
        busy=np.array([0]),
        log_chances=np.log(chances),
        arrivals=np.cumsum(-np.log1p(-chances * (chances < 1))),
        jump_sets=pack([[0, 1], [0, 2, 6]]),
        jump_sides=np.zeros(5, np.int8),
        jump_rates=np.array([0.5, 1.0]),
    )
    gamma, sums, draws = walker.walk(np.ones(8, np.int8), plan, 0, 0, propose=True)[0], [], []
    for seed in np.random.default_rng(1).integers(2**62, size=1000):
        gamma, ledger = walker.walk(gamma, plan, 400, seed)
        assert walker.log_bayes_factor == logs[(models == gamma).all(axis=1)].item() > -np.inf
        draws.append(gamma)
        sums.append(ledger.terms["inside"] / 400)
        sums.append(1 - ledger.terms["outside"] / 400)
    for series in map(np.array, (draws, sums[::2], sums[1::2])):
        error = series.std(axis=0) / np.sqrt(len(series)) + 1e-4
        assert np.abs((series.mean(axis=0) - softmax(logs) @ models) / error).max() < 4.5


def test_a_climb_never_lowers_the_true_score(distorted):
    walker, models, logs = distorted
    plan, gains = schedule.climbing(walker.problem, np.arange(8)), []
    for start, score in zip(models[logs > -np.inf], logs[logs > -np.inf], strict=True):
        walker.walk(start, plan, 50, 0, propose=True)
        gains.append(walker.log_bayes_factor - score)
    assert min(gains) == 0 < np.median(gains)
