"""Each kind of move, applied last to exact posterior draws, must give exact posterior draws."""

import numpy as np
import pytest
from problems import MIXED, mixed_model
from scipy import stats

import gpm
from gpm.sampling import schedule
from gpm.sampling.walker import Walker, pack

DRAWS = 12_000
SPACES = {
    "strong heredity": {},
    "weak heredity, size limit": {"heredity": "weak", "max_size": 3},
    "odds by term, weights, forced": {
        "heredity": "none",
        "weights": "w",
        "always": ["d"],
        "model_prior": gpm.Bernoulli([0.2, 0.7, 0.5, 0.3, 0.6, 0.4, 0.8]),
    },
    "gaps in the sizes": {"model_prior": gpm.SizePrior([0, 1, 0, 1, 0, 0, 3])},
    "a duplicate": {"formula": MIXED + " + twin", "prior": gpm.FixedG(10)},
}
JUMPS = [[0, 1], [0, 2, 6], [4, 5], [1, 3, 4, 5], [2, 3]]


def only(move, problem):
    p = problem.space.n_terms
    sides = (np.concatenate(JUMPS) % 3 == 0).astype(np.int8)
    plain = schedule.sampling(problem, np.full(p, 0.5), [], None)._replace(
        swaps=0.0, stride=1, mobility=np.ones(p)
    )
    chances = np.append(1, np.linspace(0.2, 0.8, p - 1))
    window = {
        "busy": np.array([0]),
        "log_chances": np.log(chances),
        "arrivals": np.cumsum(-np.log1p(-chances * (chances < 1))),
    }
    jumps = {"jump_sets": pack(JUMPS), "jump_sides": sides, "jump_rates": np.arange(1.0, 6.0)}
    changes = {
        "sweep": {},
        "swap": {"swaps": 4.0, "mobility": np.linspace(0.3, 1, p)},
        "jump": jumps,
        "random jump": {"stride": 4},
        "window": window,
        "all in a window": window | jumps | {"swaps": 2.0, "stride": 3, "visits": chances},
    }
    return plain._replace(**changes[move])


@pytest.fixture(scope="module", params=SPACES)
def exact(request):
    if request.param == "a duplicate":
        with pytest.warns(UserWarning, match="probability zero"):
            model = mixed_model(**SPACES[request.param])
    else:
        model = mixed_model(**SPACES[request.param])
    return model, gpm.reference.posterior(model)


@pytest.mark.parametrize(
    "move", ["sweep", "swap", "jump", "random jump", "window", "all in a window"]
)
def test_move_leaves_the_posterior_invariant(exact, move):
    model, posterior = exact
    rng, models = np.random.default_rng(1), np.asarray(posterior.gamma, dtype=np.int8)
    number = {gamma.tobytes(): at for at, gamma in enumerate(models)}
    walker, plan = Walker(model.problem), only(move, model.problem)
    plain, counts, changed = only("sweep", model.problem), np.zeros(len(models)), 0
    for seed, start in enumerate(rng.choice(len(models), DRAWS, p=posterior.probability)):
        key = int(rng.integers(2**62))
        end = walker.walk(models[start], plan, 1, key)[0]
        counts[number[end.tobytes()]] += 1
        if seed < 500:
            before = (
                models[start] if move == "sweep" else walker.walk(models[start], plain, 1, key)[0]
            )
            changed += (end != before).any()
    expected = DRAWS * np.asarray(posterior.probability)
    assert not counts[expected == 0].any()
    common = expected >= 5
    pooled = [np.append(each[common], each[~common].sum() + 5) for each in (counts, expected)]
    assert stats.chisquare(*pooled).pvalue > 1e-4
    if len(model.problem.space.allowed_sizes) > 3 or move not in ("sweep", "window"):
        assert changed > 5


def test_a_walk_does_not_depend_on_earlier_walks():
    model = mixed_model(prior=gpm.BetaPrime(1.234, 0.7))
    plan, start = only("all in a window", model.problem), np.zeros(8, np.int8)
    walker = Walker(model.problem)
    first = walker.walk(start, plan, 200, 5)
    walker.walk(start, only("swap", model.problem), 5000, 6)
    again = walker.walk(start, plan, 200, 5)
    np.testing.assert_array_equal(first[1].terms, again[1].terms)


@pytest.mark.parametrize(("n", "p", "size"), [(7, 30, 2), (90, 300, 4), (260, 200, 150)])
def test_updated_scores_match_a_fresh_fit(n, p, size):
    rng = np.random.default_rng(p)
    X = rng.standard_normal((n, p)).cumsum(axis=1)
    y = np.diff(X, axis=1)[:, :size].sum(axis=1) + 0.1 * rng.standard_normal(n)
    model = gpm.Model.from_arrays(X, y, prior=gpm.ZellnerSiow(), model_prior=gpm.Bernoulli(0.4))
    walker, gamma = Walker(model.problem), np.zeros(p, np.int8)
    plan = schedule.sampling(model.problem, np.full(p, size / p), [], None)
    for seed in range(5):
        gamma = walker.walk(gamma, plan, 31, seed)[0]
        design = np.column_stack([np.ones(n), X[:, gamma == 1]])
        z = np.sum((y - design @ np.linalg.lstsq(design, y)[0]) ** 2) / (n * y.var())
        expected = gpm.reference.log_bayes_factor(model.prior, z, n=n, k=int(gamma.sum()), p=p)
        assert walker.log_bayes_factor == pytest.approx(expected, abs=1e-4)
