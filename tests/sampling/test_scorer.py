"""With a scorer, the moves sample its posterior, however far least squares is from it."""

import dataclasses
from typing import NamedTuple

import numba
import numpy as np
import pytest
from problems import mixed_model, z_scores
from scipy.special import softmax

import gpm
from gpm.compiled.seam import implements
from gpm.problem import Problem
from gpm.sampling import schedule
from gpm.sampling.estimates import estimate_inclusion
from gpm.sampling.guide import Correction, Lesson, correction_from, planned_guide
from gpm.sampling.kernels.records import Curve, Guide
from gpm.sampling.stopping import sample_to_target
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


def fields_of(problem):
    return {each.name: getattr(problem, each.name) for each in dataclasses.fields(Problem)}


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

        def nanoseconds(self, columns):
            return 1000.0

        def scorer(self):
            return Listed(scores)

    with pytest.MonkeyPatch.context() as patch:
        # Another process could not read a cache that names this module's class.
        patch.setattr("numba.core.caching.Cache.save_overload", lambda *_: None)
        yield Walker(Distorted(**fields_of(model.problem))), models, logs


def crooked_guide(reach, is_close):
    """Nothing in it is right, which may cost time and must not change the answer."""
    curve = Curve(3.0, 4.0, 0.2, 0.5, 1.0, 0.5, -0.4, 0.2, -0.1, 0.3)
    leanings = np.array([1, 0, -1, 0, 1, -1, 0, -1], np.int8)
    return Guide(
        curve, np.array([1, -1, -4, 0.5, 4, 0, 0, -1]), 2, reach, 0.2, 1.0, is_close, leanings
    )


@pytest.mark.parametrize(("reach", "is_close"), [(None, False), (0.3, False), (2.0, True)])
def test_draws_and_sums_follow_the_scorer(distorted, reach, is_close):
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
    if reach:
        plan = plan._replace(guide=crooked_guide(reach, is_close), swaps=0.05)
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


def test_a_correction_recovers_the_offsets_and_the_error_that_is_left():
    rng = np.random.default_rng(0)
    models, offsets = (rng.random((3000, 20)) < 0.3).astype(np.int8), rng.normal(size=20)
    offsets -= offsets.mean()  # Their mean belongs to the curve's slope in the size.
    guide_scores = rng.normal(50, 4, 3000)
    scores = 1.2 * guide_scores + models @ offsets + rng.normal(0, 0.5, 3000)
    found = correction_from(
        [Lesson(np.packbits(models, axis=1), guide_scores, scores)], np.ones(20, int)
    )
    np.testing.assert_allclose(found.offsets, offsets, atol=0.1)
    assert found.curve.score * found.curve.score_scale == pytest.approx(0.2, abs=0.01)
    assert found.error == pytest.approx(0.5, abs=0.03)


def test_a_few_models_teach_no_correction():
    models = np.tile(np.eye(5, dtype=np.int8), (100, 1))
    scores = models @ np.arange(5.0)
    assert (
        correction_from([Lesson(np.packbits(models, axis=1), scores, scores)], np.ones(5, int))
        is None
    )


@pytest.mark.parametrize("family", ["bernoulli", "poisson"])
def test_excursions_give_the_enumerated_posterior(family):
    rng = np.random.default_rng(3)
    X = rng.standard_normal((70, 14)) + rng.standard_normal((70, 1))
    eta = X[:, :3] @ [1.5, -1.5, 0.7]
    y = rng.poisson(np.exp(eta / 2)) if family == "poisson" else eta + rng.logistic(size=70) > 0
    odds = gpm.Bernoulli([0.4] * 12 + [1e-5, 1 - 1e-5])
    model = gpm.Model.from_arrays(X, y, family=family, model_prior=odds)
    with model.to_pymc() as built:
        assert gpm.ModelSpaceStep([built["gamma"]])._tuning.schedule.guide.excursions
    exact = gpm.inclusion(model.enumerate(progressbar=False))
    idata = model.fit(exact_seconds=1e-9, target_mcse=0.002, random_seed=1, progressbar=False)
    assert z_scores(idata, exact.probability).abs().max() < 4.5
    remote = gpm.inclusion(idata).log_bayes_factor - exact.log_bayes_factor
    assert remote.iloc[-2:].abs().max() < 0.5


def test_a_model_that_the_guide_despises_is_found_at_a_size_limit(distorted):
    """Only an exchange of both terms joins the two good models."""
    limited = mixed_model(model_prior=gpm.Uniform(), heredity="none", max_size=2)
    guided = gpm.reference.posterior(limited)
    models, order = np.asarray(guided.gamma, np.int8), np.argsort(-np.asarray(guided.probability))
    liked = next(each for each in models[order] if each.sum() == 2)
    despised = next(each for each in models[order[::-1]] if each.sum() == 2 and not each @ liked)
    scores = np.full(2**8, -60.0)
    scores[np.stack([liked, despised]) @ 2 ** np.arange(8)] = np.log([0.7, 0.3])

    class Blind(type(distorted[0].problem)):
        def scorer(self):
            return Listed(scores)

    problem = Blind(**fields_of(limited.problem))
    options = {"budget": 5, "draws": 500, "chains": 4, "cores": 1, "progressbar": False}
    output, notes = sample_to_target(problem, target=0.01, rng=np.random.default_rng(0), **options)
    found = estimate_inclusion(output)
    assert "under the target" in notes["stopped"]
    assert np.all(np.abs(found.inclusion - 0.7 * liked - 0.3 * despised) < 4.5 * found.mcse + 1e-9)


def test_every_guide_has_the_same_types_and_so_one_compiled_kernel(distorted):
    problem, half = distorted[0].problem, np.full(8, 0.5)
    curve = crooked_guide(1.0, False).curve
    corrections = [None, *(Correction(curve, half, error) for error in (0.1, 5.0))]
    guides = [
        planned_guide(problem, each, half, window) for each in corrections for window in (8, 99.0)
    ]
    assert len({numba.typeof(guide) for guide in guides}) == 1
