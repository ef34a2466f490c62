import numpy as np

import gpm
from gpm.results.sets import find_sets

RNG = np.random.default_rng(0)
SIGNALS = RNG.normal(size=(200, 3))
# Three near copies of one column, three of another, and one column on its own.
X = SIGNALS[:, [0, 0, 0, 1, 1, 1, 2]] * [1, -1, 1, 1, 1, 1, 1] + 0.1 * RNG.normal(size=(200, 7))
STATISTICS = gpm.Model.from_arrays(X, RNG.normal(size=200)).design.statistics


def one_of(shares):
    """1,000 draws, each of which holds one term."""
    return np.repeat(np.eye(7, dtype=np.int8), shares, axis=0)


def sets_of(gamma, **options):
    found = find_sets(gamma, gamma.mean(axis=0), STATISTICS, **options)
    return [(each.terms.tolist(), round(each.probability, 3)) for each in found]


def test_each_signal_gets_the_fewest_terms_that_reach_the_probability():
    gamma = one_of([300, 670, 30, 0, 0, 0, 0]) + one_of([0, 0, 0, 400, 350, 250, 0])
    gamma[:, 6] = 1
    assert sets_of(gamma) == [([6], 1), ([1, 0], 0.97), ([3, 4, 5], 1)]
    assert sets_of(gamma, prob=0.7) == [([6], 1), ([1, 0], 0.97), ([3, 4], 0.75)]


def test_uncorrelated_terms_make_no_set():
    assert sets_of(one_of([400, 0, 0, 300, 0, 0, 300])) == []


def test_idle_terms_that_cover_the_draws_by_chance_hide_no_signal():
    gamma = (np.random.default_rng(1).random((1000, 7)) < 0.45).astype(np.int8)
    found = find_sets(gamma, gamma.mean(axis=0), STATISTICS, prob=0.75)
    assert len(found) == 2
    assert not any(each.hides_a_signal(gamma.mean(axis=0)) for each in found)
