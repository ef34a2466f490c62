"""Leaps and scouts leave the posterior invariant, and carry chains where windows are slow to."""

import numpy as np
import pandas as pd
import pytest
from problems import MIXED, mixed_frame, z_scores

import gpm
from gpm.families.gaussian.conditionals import sizes_and_residuals
from gpm.sampling import far_moves, schedule
from gpm.sampling.chain import Chain
from gpm.sampling.experience import Experience
from gpm.sampling.guide import correction_from
from gpm.sampling.kernels.records import Scouting
from gpm.sampling.model_types import Mixture, fit_types, planned_types
from gpm.sampling.modes import Survey
from gpm.sampling.tuning import Tuning
from gpm.sampling.walker import Walker

QUIET = {"progressbar": False, "random_seed": 0}


def awkward(family):
    """Factors, heredity, a column and its twin, a size limit, and a prior that prefers some."""
    data = mixed_frame()
    y = {"bernoulli": data.y > 0.5, "poisson": np.exp(data.y / 2).round(), "t": data.y}[family]
    prior = gpm.Bernoulli(np.linspace(0.3, 0.7, 9).tolist())
    options = {"family": family, "model_prior": prior, "max_size": 5, "prior": gpm.FixedG(3)}
    with pytest.warns(UserWarning, match="linearly dependent"):
        return gpm.Model(MIXED + " + twin", data.assign(y=y), **options)


@pytest.mark.parametrize("family", ["bernoulli", "poisson", "t"])
@pytest.mark.parametrize("move", ["leap", "scout"])
def test_a_far_move_leaves_the_posterior_invariant(family, move):
    """Nothing in its settings is right. It is made so often that it would outvote the sweeps."""
    model, rng = awkward(family), np.random.default_rng(0)
    plan = schedule.sampling(model.problem, np.full(9, 0.5), [], None)._replace(round_sweeps=1)
    if move == "leap":
        mixture = Mixture(np.arange(1, 9), rng.uniform(0.05, 0.7, (5, 8)), rng.dirichlet([1] * 5))
        types = planned_types(mixture, (np.array([0, 2]),), np.full(9, 0.2))
        plan = plan._replace(types=types, leaps=100.0)
    else:
        plan = plan._replace(scouting=Scouting(25.0, 1.5, -0.5, rng.uniform(0.2, 1, 9)))
    walker, start = Walker(model.problem), np.zeros(9, np.int8)
    draws = walker.draw(start, plan, 8000, 1, seed=1)[0].models
    assert (model.problem.log_posteriors(draws) > -np.inf).all()
    batches = draws.reshape(40, -1, 9).mean(axis=1)
    errors = batches.mean(axis=0) - gpm.inclusion(model.enumerate(**QUIET)).probability
    assert np.abs(errors / (batches.std(axis=0) / np.sqrt(40) + 1e-4)).max() < 4.5


def test_types_recover_two_patterns_and_their_shares():
    rng = np.random.default_rng(0)
    chances = np.array([[0.95] * 5 + [0.02] * 75, [0.02] * 75 + [0.95] * 5])
    found = fit_types((rng.random((2000, 80)) < chances[(rng.random(2000) < 0.2) * 1]) * 1)
    first, last = (found.chances[:, found.terms == term][:, 0] > 0.5 for term in (0, 79))
    assert not (first & last).any()
    assert found.shares[last].sum() == pytest.approx(0.2, abs=0.03)
    assert found.shares[first].sum() == pytest.approx(0.8, abs=0.05)


def test_a_scout_finds_a_term_that_no_window_holds():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((150, 500))
    problem = gpm.Model.from_arrays(X, 2 * X[:, 321] + rng.logistic(size=150) > 0).problem
    plan = schedule.sampling(problem, np.full(500, 0.01), [], None)
    plan = plan._replace(log_chances=np.full(500, -30.0), arrivals=np.zeros(500))
    walker, start = Walker(problem), np.zeros(500, np.int8)
    assert not walker.walk(start, plan, 8, seed=0)[0].any()
    scouting = Scouting(1.0, 2.0, -3.0, np.ones(500))
    assert walker.walk(start, plan._replace(scouting=scouting), 8, seed=0)[0][321]


def test_a_chain_in_an_unknown_narrow_mode_leaps_and_gives_it_its_share():
    """The sum of four columns is the signal, and no three of them explain anything."""
    rng = np.random.default_rng(0)
    X, signal = rng.standard_normal((200, 200)), rng.standard_normal(200)
    X[:, 3] = 0.01 * signal - X[:, :3].sum(axis=1)
    y, group = 2 * signal + rng.logistic(size=200) > 0, (np.arange(200) < 4).astype(np.int8)
    evidence = gpm.Model.from_arrays(X, y).problem.log_bayes_factors(group[None])[0]
    odds = np.where(group, np.exp(-evidence / 4) / 2, 1e-12)
    problem = gpm.Model.from_arrays(X, y, model_prior=gpm.Bernoulli(odds.tolist())).problem
    unaware = Survey([np.arange(0)], 0 * group, 0.0, np.arange(0), [], np.full(200, 1e-4))
    tuning = Tuning(problem, unaware)
    chain, walker = Chain(tuning, rng), Walker(problem)
    chain.gamma = group
    assert chain.draw(walker, 100, 10).models[[0, 20], :4].all()
    chain.share_traps()
    batches = Chain(tuning, rng).draw(walker, 4000, 4).models[:, 0].reshape(40, -1).mean(axis=1)
    assert abs(batches.mean() - 1 / 17) < 4.5 * batches.std() / np.sqrt(40) < 0.03


@pytest.fixture(scope="module")
def nearly_separated():
    rng = np.random.default_rng(1)
    X = rng.standard_normal((70, 150))
    y = X[:, :3] @ [2.0, -2.0, 1.5] + rng.logistic(size=70) > 0
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def test_digesting_the_draws_lowers_the_error_of_the_guide(nearly_separated):
    model = gpm.Model("y ~ .", nearly_separated)
    models = model.fit(target_mcse=0.03, **QUIET)["posterior/gamma"].values[0].astype(np.int8)
    problem, scores = model.problem, model.problem.log_bayes_factors(models)
    guide_scores = problem.bayes_factors(*sizes_and_residuals(problem.statistics, models))
    before = Experience().with_draws(models, guide_scores, scores)
    after, guided = before.digested(problem)
    errors = [correction_from(each.lessons, np.ones(150, int)).error for each in (before, after)]
    assert errors[1] < 0.95 * errors[0]
    np.testing.assert_array_equal(guided.log_bayes_factors(models), scores)


def test_a_fit_with_far_moves_gives_the_enumerated_posterior(nearly_separated, monkeypatch):
    model, plans = gpm.Model("y ~ .", nearly_separated, max_size=3), []
    monkeypatch.setattr(far_moves, "_POOR_GUIDE", 0.01)
    draw = Walker.draw

    def watched(walker, gamma, plan, *rest):
        plans.append(plan)
        return draw(walker, gamma, plan, *rest)

    monkeypatch.setattr(Walker, "draw", watched)
    idata = model.fit(exact_seconds=1e-9, target_mcse=0.001, **QUIET)
    assert plans[-1].leaps > 0 < plans[-1].scouting.rate
    assert z_scores(idata, gpm.inclusion(model.enumerate(**QUIET)).probability).abs().max() < 4.5
