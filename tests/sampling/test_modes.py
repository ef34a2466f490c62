"""Modes that no single flip leads to."""

import numpy as np
import pandas as pd
import pytest
from problems import z_scores
from scipy.special import expit, logsumexp
from sklearn.linear_model import lars_path

import gpm
from gpm.priors.defaults import paper_priors
from gpm.sampling.chain import Chain
from gpm.sampling.modes import ModeSearch, Survey
from gpm.sampling.pilot import tune_by_pilot
from gpm.sampling.screen import Screen
from gpm.sampling.shortcuts import find_shortcuts
from gpm.sampling.traps import BY_JUMPS, TrapWatch
from gpm.sampling.tuning import Tuning
from gpm.sampling.walker import Walker

QUICK = {"draws": 100, "cores": 1, "progressbar": False, "random_seed": 0}


def dense(n, p, k, sd, seed=0):
    """The first k of p independent columns have slopes of ±1."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, X[:, :k] @ rng.choice([-1.0, 1.0], k) + sd * rng.standard_normal(n)


def under_the_papers_prior(X, y):
    return gpm.Model.from_arrays(X, y).with_priors(*paper_priors(*X.shape))


def log_posterior(model, terms):
    gamma = np.isin(np.arange(model.space.n_terms), terms)
    names = [model.design.terms.names[term] for term in terms]
    return gpm.reference.log_marginal(model, names) + model.space.log_weight(gamma)


@pytest.mark.parametrize(
    "case",
    [
        (200, 2000, 30, 0.5),
        (100, 200, 30, 0.1),
        (100, 95, 50, 0.1),
        (60, 56, 25, 0.3),
        (500, 2000, 100, 1),
    ],
    ids=str,
)
def test_many_equal_effects_are_found(case):
    idata = under_the_papers_prior(*dense(*case)).fit(target_mcse=0.02, **QUICK)
    assert gpm.inclusion(idata).probability[: case[2]].min() > 0.99
    assert gpm.diagnose(idata).mixed


def test_sample_finds_them_too():
    idata = under_the_papers_prior(*dense(100, 200, 30, 0.1)).sample(**QUICK)
    assert gpm.inclusion(idata).probability[:30].min() > 0.99


def forward_selection(X, y, steps):
    X, y, chosen = X - X.mean(axis=0), y - y.mean(), []
    for _ in range(steps):
        chosen.append(np.argmax((y @ X) ** 2 / ((X**2).sum(axis=0) + 1e-9)))
        unit = X[:, chosen[-1]] / np.linalg.norm(X[:, chosen[-1]])
        X, y = X - np.outer(unit, unit @ X), y - unit * (unit @ y)
    return chosen


def test_the_search_matches_the_truth_wherever_forward_selection_or_the_lasso_passes_through_it():
    """The verdict objects to chains that miss the search's best model, so this carries over."""
    found, beyond_climbs = [], 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        n = rng.choice([40, 60, 100])
        p = int(n * rng.choice([0.8, 0.95, 1, 1.05, 1.5, 2, 4, 10]))
        k = int(n * rng.uniform(0.3, 0.8) / (1 + 1.6 * np.log(p / n + 0.5)))
        X, y = dense(n, p, k, rng.choice([0.1, 0.3, 1]), seed)
        held = lars_path(X - X.mean(axis=0), y - y.mean(), method="lasso")[2] != 0
        by_lasso = (held[:k].all(axis=0) & (held.sum(axis=0) < 0.8 * n)).any()
        if by_lasso or set(range(k)) <= set(forward_selection(X, y, min(p, int(0.8 * n)))):
            model = under_the_papers_prior(X, y) if seed % 2 else gpm.Model.from_arrays(X, y)
            search, truth = ModeSearch(Walker(model.problem)), log_posterior(model, range(k))
            found.append(log_posterior(model, search.survey().modes[0]) - truth)
            beyond_climbs += log_posterior(model, sorted(search.plain)) < truth - 10
    assert len(found) > 25
    assert beyond_climbs > 5
    assert min(found) > -1e-6


def test_a_difference_of_two_near_copies_is_found_among_many():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.standard_normal((100, 1000)), 5, axis=1)
    X += 0.05 * rng.standard_normal(X.shape)
    pair = list(np.unravel_index(np.corrcoef(X[:, :5].T).argmin(), (5, 5)))
    difference = X[:, pair[0]] - X[:, pair[1]]
    y = 0.8 * difference / difference.std() + 0.6 * rng.standard_normal(100)
    idata = under_the_papers_prior(X, y).fit(target_mcse=0.02, **QUICK)
    assert gpm.inclusion(idata).probability.iloc[pair].min() > 0.99


def test_the_near_copy_of_a_chosen_term_is_in_every_window_from_the_start():
    X, y = dense(200, 2000, 2, 1)
    X[:, 7] = X[:, 0] + 0.01 * X[:, 7]
    problem = gpm.Model.from_arrays(X, y).problem
    assert {0, 1, 7} <= set(Tuning(problem, ModeSearch(Walker(problem)).survey()).schedule.busy)


@pytest.fixture(scope="module")
def tied():
    """Twenty effects, at a price that makes them about as probable as none. Return that share."""
    X, y = dense(100, 150, 20, 0.1)
    model = gpm.Model.from_arrays(X, y, prior=gpm.FixedG(1e4), model_prior=gpm.Uniform())
    lead = log_posterior(model, range(20)) - log_posterior(model, [])
    odds = np.where(np.arange(150) < 20, (1 - lead) / 20, -20)
    model = model.with_priors(model_prior=gpm.Bernoulli(expit(odds)))
    singles = [log_posterior(model, [term]) for term in range(20)]
    small = np.logaddexp.reduce([log_posterior(model, []), *singles])
    return model, expit(log_posterior(model, range(20)) - small)


def test_two_far_modes_get_their_shares(tied):
    model, share = tied
    idata = model.fit(**QUICK)
    found = gpm.inclusion(idata).iloc[:20].median()
    assert 0.1 < share < 0.9
    assert abs(found.probability - share) < 4.5 * found.mcse < 0.025
    assert gpm.diagnose(idata).mixed


def test_a_chain_in_an_unknown_narrow_mode_gets_a_jump_and_gives_it_its_share(tied):
    model, share = tied
    problem, nothing = model.problem, np.zeros(150, np.int8)
    unaware = Survey([np.arange(0)], nothing, 0.0, np.arange(0), [], np.full(150, 0.01))
    walker, tuning, watch = Walker(problem), Tuning(problem, unaware), TrapWatch(BY_JUMPS)
    tuning.schedule = tuning.schedule._replace(busy=np.arange(0))
    chain = Chain(tuning, np.random.default_rng(0))
    assert watch.find(chain.draw(walker, 10, 100).models, 1000, np.arange(0)) is None
    chain.gamma = (np.arange(150) < 20).astype(np.int8)
    trap = watch.find(chain.draw(walker, 10, 100).models, 1000, np.arange(0))
    assert trap.tolist() == list(range(20))
    tuning.add_jump_to(trap)
    tuning.review(problem)
    inside = chain.draw(walker, 2000, 100).models[:, 0]
    batches = inside.reshape(40, -1).mean(axis=1)
    assert abs(inside.mean() - share) < 4.5 * batches.std() / np.sqrt(40) < 0.1


def test_the_pilot_finds_modes_that_the_search_does_not():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 12)) @ rng.standard_normal((12, 1000)) / 3
    X += rng.standard_normal(X.shape)
    y = X[:, :8].sum(axis=1) + 2 * rng.standard_normal(60)
    problem = gpm.Model.from_arrays(X, y, model_prior=gpm.Bernoulli(0.005)).problem
    search = ModeSearch(Walker(problem))
    tuning = Tuning(problem, searched := search.survey())
    tune_by_pilot(tuning, search, 50)
    heights = [
        [search.summits[frozenset(each)] for each in found.modes]
        for found in (searched, tuning.found)
    ]
    assert logsumexp(heights[1]) > logsumexp(heights[0]) + 0.1


@pytest.mark.parametrize("columns", [2, 300, 700])
def test_each_column_is_paired_with_its_closest(columns):
    rng = np.random.default_rng(columns)
    X = rng.standard_normal((30, columns))
    screen = Screen(gpm.Model.from_arrays(X, rng.standard_normal(30)).problem.statistics)
    closest = np.abs(np.corrcoef(X.T) - np.eye(columns)).argmax(axis=1)
    pairs = set(zip(screen.first.tolist(), screen.second.tolist(), strict=True))
    assert pairs == {(min(pair), max(pair)) for pair in enumerate(closest.tolist())}


def test_chains_that_miss_a_known_better_model_are_flagged():
    model = under_the_papers_prior(*dense(100, 200, 30, 0.1))
    start = {"gamma": (np.arange(200) == 199).astype(np.int8)}
    stuck = model.sample(tune=0, sweeps=2, initvals=start, **QUICK)
    assert gpm.inclusion(stuck).probability.sum() < 3
    assert "missed a known model" in str(gpm.diagnose(stuck))
    tuned = model.sample(sweeps=2, initvals=start, **QUICK)
    assert gpm.inclusion(tuned).probability[:30].min() > 0.99


def test_a_certain_factor_of_many_levels_is_seldom_scored_or_moved():
    rng = np.random.default_rng(0)
    data, level = (
        pd.DataFrame(rng.standard_normal((1500, 6))).add_prefix("x"),
        np.arange(1500) % 150,
    )
    data["f"] = [f"level {each}" for each in level]
    data["y"] = 0.07 * data.x0 + rng.standard_normal(150)[level] + rng.standard_normal(1500)
    model = gpm.Model("y ~ .", data)
    plan = Tuning(model.problem, ModeSearch(Walker(model.problem)).survey()).schedule
    assert plan.visits[-1] < 0.01
    assert plan.mobility[-1] < 1e-4
    exact = gpm.inclusion(model.enumerate(progressbar=False)).probability
    assert z_scores(model.sample(**QUICK | {"draws": 500}), exact).abs().max() < 4.5


def test_a_shortcut_joins_the_two_sides_on_which_chains_linger():
    rng = np.random.default_rng(0)
    gamma, side = (rng.random((2, 1000, 12)) < 0.3).astype(np.int8), np.arange(1000) // 250 % 2
    gamma[..., 2:5], gamma[..., 7:9] = side[:, None], 1 - side[:, None]
    jumps = find_shortcuts(gamma, gamma.reshape(2, 20, 50, 12).mean(axis=2), 10_000)
    patterns = [dict(zip(jump.terms.tolist(), jump.side.tolist(), strict=True)) for jump in jumps]
    assert any(
        each in patterns for each in ({2: a, 3: a, 4: a, 7: 1 - a, 8: 1 - a} for a in (0, 1))
    )
