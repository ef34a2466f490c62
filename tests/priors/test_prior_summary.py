import math
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit, logsumexp

import gpm
from gpm.priors import counting
from gpm.priors.polynomials import multiply
from gpm.priors.space import ModelSpace
from gpm.priors.summary import log_model_count, summarize


def space_of(parents, prior=None, weak=False, max_size=None):
    names = [f"x{term}" for term in range(len(parents))]
    return ModelSpace.build(
        prior or gpm.Uniform(), names, tuple(parents), weak, max_size or len(names)
    )


def interactions(mains, order):
    """The parents in (x1 + x2 + …)^order."""
    terms = [each for size in range(order) for each in combinations(range(mains), size + 1)]
    number = {term: i for i, term in enumerate(terms)}
    return [
        tuple(number[part] for part in combinations(term, len(term) - 1) if part) for term in terms
    ]


def moderated(mains):
    """The parents in t * (x1 + x2 + …)."""
    return [()] * (mains + 1) + [(0, 1 + each) for each in range(mains)]


def random_space(rng):
    tangle = [
        tuple(np.flatnonzero(rng.random(term) < rng.choice([0, 0.15, 0.4])).tolist())
        for term in range(rng.integers(1, 13))
    ]
    regular = [interactions(4, 2), interactions(4, 3), moderated(5), moderated(3) + [(0, 1)] * 2]
    regular += [[()] * 6 + [(0, 1), (2, 3), (4, 5)], [()] * 9]
    parents = tangle if rng.random() < 0.5 else regular[rng.integers(len(regular))]
    p = len(parents)
    odds = [np.zeros(p), rng.normal(0, 3, p), rng.choice([-1.0, 2.0], p, p=[0.8, 0.2])]
    weights = rng.normal(0, 2, rng.integers(1, p + 1) + 1)
    weights[:-1][rng.random(len(weights) - 1) < 0.2] = -np.inf
    return ModelSpace(weights, odds[rng.integers(3)], tuple(parents), bool(rng.integers(2)))


def assert_matches_brute_force(space):
    gamma = (np.arange(2**space.n_terms)[:, None] >> np.arange(space.n_terms)) & 1
    logs = space.log_weight(gamma)
    probability, found = np.exp(logs - logsumexp(logs)), summarize(space)
    by_size = np.bincount(gamma.sum(axis=1), probability)[: space.max_size + 1]
    assert found.log_total == pytest.approx(logsumexp(logs), abs=1e-11)
    np.testing.assert_allclose(found.inclusion, probability @ gamma, rtol=1e-10)
    np.testing.assert_allclose(found.size_probability, by_size, rtol=1e-10)
    assert math.exp(log_model_count(space)) == pytest.approx(np.isfinite(logs).sum())


@pytest.mark.parametrize("table_cells", [0, 40, counting._TABLE_CELLS])
def test_random_spaces_match_brute_force(table_cells, monkeypatch):
    monkeypatch.setattr(counting, "_TABLE_CELLS", table_cells)
    rng = np.random.default_rng(table_cells)
    for _ in range(100):
        assert_matches_brute_force(random_space(rng))


def test_long_products_keep_every_coefficient():
    rng = np.random.default_rng(0)
    first, second = np.cumsum(rng.normal(20, 90, (2, 150)), axis=1)
    first[rng.random(150) < 0.1] = -np.inf
    expected = np.full(299, -np.inf)
    np.logaddexp.at(expected, np.add.outer(range(150), range(150)), np.add.outer(first, second))
    np.testing.assert_allclose(multiply(first, second, 250), expected[:251], rtol=0, atol=1e-10)


def test_nested_models_at_any_size():
    assert_matches_brute_force(space_of([()] * 6, gpm.Nested([1, 0, 3, 2])))
    space = space_of([()] * 50_000, gpm.Nested())
    np.testing.assert_allclose(summarize(space).inclusion, np.arange(50_000, 0, -1) / 50_001)
    assert log_model_count(space) == pytest.approx(math.log(50_001))


def test_many_terms_with_their_own_odds_take_little_memory():
    q = np.random.default_rng(0).uniform(0.001, 0.6, 10_000)
    space = space_of([()] * len(q), gpm.Bernoulli(q))
    tracemalloc.start()
    found = summarize(space)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * len(q)
    np.testing.assert_allclose(found.inclusion, q, rtol=1e-8)
    assert found.log_total == pytest.approx(-np.log1p(-q).sum())
    variance = found.size_probability @ (np.arange(len(q) + 1) - q.sum()) ** 2
    assert variance == pytest.approx(q @ (1 - q))


def test_a_size_limit_far_below_the_expected_size():
    found = summarize(space_of([()] * 50_000, gpm.Bernoulli([0.1, 0.5] * 25_000), max_size=200))
    low, high = np.ogrid[:201, :201]
    logs = stats.binom.logpmf(low, 25_000, 0.1) + stats.binom.logpmf(high, 25_000, 0.5)
    logs[low + high > 200] = -np.inf
    probability = np.exp(logs - logsumexp(logs))
    expected = [(probability * count).sum() / 25_000 for count in (low, high)]
    np.testing.assert_allclose(found.inclusion, expected * 25_000, rtol=1e-8)


@pytest.mark.parametrize("weak", [False, True])
def test_all_pairs_of_thirty(weak):
    def models(present):
        pairs = 435 - math.comb(30 - present, 2) if weak else math.comb(present, 2)
        return math.comb(30, present) * 2**pairs

    space, total = space_of(interactions(30, 2), weak=weak), sum(map(models, range(31)))
    assert log_model_count(space) == pytest.approx(math.log(total), rel=1e-12)
    main = sum(present * models(present) for present in range(31)) / (30 * total)
    np.testing.assert_allclose(summarize(space).inclusion[:30], main, rtol=1e-10)


def test_one_moderator_of_two_hundred_terms_with_their_own_odds():
    q = np.random.default_rng(0).uniform(0.001, 0.1, 401)
    t, x, tx = np.split(np.exp(logit(q)), [1, 201])
    moderator = expit(np.log(t) + np.log((1 + x + x * tx) / (1 + x)).sum())
    found = summarize(space_of(moderated(200), gpm.Bernoulli(q)))
    np.testing.assert_allclose(found.inclusion[:1], moderator)
    np.testing.assert_allclose(found.inclusion[201:], moderator * x * tx / (1 + x + x * tx))


@pytest.mark.parametrize(("mains", "count"), [(4, 167), (5, 7580)])
def test_full_factorials_give_dedekind_numbers_less_one(mains, count):
    assert math.exp(log_model_count(space_of(interactions(mains, mains)))) == pytest.approx(count)


@pytest.mark.parametrize("weak", [False, True])
def test_triples_of_six_agree_with_the_size_distribution(weak):
    found = summarize(space_of(interactions(6, 3), gpm.BetaBinomial(), weak))
    assert found.inclusion.sum() == pytest.approx(found.size_probability @ np.arange(42))
    assert len(np.unique(found.inclusion.round(10))) == 3


def test_a_space_too_tangled_to_count_gives_nan_and_a_bound():
    space = space_of(interactions(10, 3))
    found = summarize(space)
    assert np.isnan([found.log_total, *found.inclusion, *found.size_probability]).all()
    assert log_model_count(space) == pytest.approx(175 * math.log(2))
