"""Enumeration against a QR decomposition for every model."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from known import CRIME_INCLUSION, DATA, PRIORS, crime_model
from scipy import stats
from scipy.special import logsumexp

import gpm
from gpm.data.rank import SingularWarning
from gpm.enumeration import job, passes, pruning
from gpm.enumeration.engine import enumerate_models, is_quick
from gpm.enumeration.shards import Shard

OTHER_PRIORS = [gpm.LocalEmpiricalBayes(), gpm.BIC(), gpm.ScaledInvChi2(approximate=True)]


def run(model, seed=0, **options):
    defaults = {"tolerance": 0, "n_draws": 200, "top": 20, "cores": 1, "client": None}
    rng = np.random.default_rng(seed)
    return enumerate_models(model.problem, rng=rng, progressbar=False, **defaults | options)


def quietly(build, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SingularWarning)
        return build(*arguments, **options)


def simulated(n, p, effect=0.3, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.6 * rng.normal(size=(n, 1))
    return X, effect * X[:, [0, p // 2, p - 1]].sum(axis=1) + noise * rng.normal(size=n)


def brute_force(model):
    """Every allowed model, and its log prior weight plus log Bayes factor.

    Each column's inflation factor comes from the model's singular value decomposition.
    """
    problem, p = model.problem, model.problem.space.n_terms
    data, sizes = problem.statistics, range(problem.space.max_size + 1)
    sets = [each for size in sizes for each in itertools.combinations(range(p), size)]
    gamma = np.zeros((len(sets), p), dtype=np.int8)
    for row, each in zip(gamma, sets, strict=True):
        row[list(each)] = 1
    scores, members = problem.space.log_weight(gamma), np.repeat(gamma, data.widths, axis=1)
    ks = members.sum(axis=1)
    scores[ks >= data.freedom] = -np.inf
    vectors = np.vstack([data.columns, data.response])
    for k in np.unique(ks[scores > -np.inf]):
        rows = np.flatnonzero((ks == k) & (scores > -np.inf))
        picked = np.nonzero(np.pad(members[rows], ((0, 0), (0, 1)), constant_values=1))[1]
        triangles = np.linalg.qr(vectors[picked.reshape(-1, k + 1)].mT, mode="r")
        _, values, directions = np.linalg.svd(triangles[:, :k, :k])
        inflation = np.sum((directions / np.maximum(values, 1e-16)[..., None]) ** 2, axis=1)
        regular = np.all(inflation < 1e12, axis=1)
        scores[rows[~regular]] = -np.inf
        scores[rows[regular]] += problem.bayes_factors(k, triangles[regular, k, k] ** 2)
    return gamma[scores > -np.inf], scores[scores > -np.inf]


def assert_exact(model, error=2e-8):
    """All figures are right in relative terms, however small they are."""
    gamma, scores = brute_force(model)
    found, log_total = run(model), logsumexp(scores)
    figures, probability = found.figures, np.exp(scores - log_total)
    sizes = np.bincount(gamma.sum(axis=1), probability, model.problem.space.max_size + 1)
    close = {"rtol": error, "atol": 1e-290}
    assert (found.models_scored, found.error_bound) == (len(gamma), 0)
    assert found.log_total == pytest.approx(log_total, abs=error, rel=1e-13)
    np.testing.assert_allclose(figures.inclusion, probability @ gamma, **close)
    np.testing.assert_allclose(figures.exclusion, probability @ (1 - gamma), **close)
    np.testing.assert_allclose(figures.size_probability, sizes, **close)
    np.testing.assert_allclose(figures.top_probability, -np.sort(-probability)[:20], **close)
    of_model = dict(zip(map(bytes, gamma), probability, strict=True))
    listed = [of_model[bytes(row)] for row in figures.top_gamma]
    np.testing.assert_allclose(figures.top_probability, listed, **close)
    assert len(np.unique(figures.top_gamma, axis=0)) == len(listed)
    assert all(of_model[bytes(row)] > 1e-12 for row in found.gamma)
    return found


def random_model(seed):
    """Factors, interactions, duplicates, few rows, size limits and every kind of model prior."""
    rng = np.random.default_rng(seed)
    n, p = rng.choice([12, 40, 300]), rng.integers(1, 11)
    X, y = simulated(n, p, rng.choice([0, 0.4, 3]), seed)
    data = pd.DataFrame(X).add_prefix("x").assign(y=y)
    terms = list(data.columns[:-1])
    for name in "fg"[: rng.integers(3)]:
        data[name] = rng.permutation(np.resize(list("abcd"[: rng.integers(2, 5)]), n))
        terms.append(name)
    if p > 2 and rng.random() < 0.5:
        terms += ["x0:x1", "x1:x2"]
    if rng.random() < 0.3:
        data["copy"] = 2 * data.x0
        terms.append("copy")
    weights = np.append(1, rng.integers(3, size=len(terms)))
    own_table = gpm.FixedG(n + seed / 1e4)  # so that no other test has filled its cells
    model_priors = [
        gpm.Uniform(),
        gpm.BetaBinomial(1, 3),
        gpm.Bernoulli(rng.uniform(0.02, 0.98, len(terms))),
        gpm.SizePrior(weights),
    ]
    return quietly(
        gpm.Model,
        "y ~ " + " + ".join(terms),
        data,
        prior=[own_table, gpm.BIC(), gpm.LocalEmpiricalBayes()][rng.integers(3)],
        model_prior=model_priors[rng.integers(4)],
        max_size=[None, None, 1, 2, 3, 5][rng.integers(6)],
        heredity=rng.choice(["strong", "weak", "none"]),
    )


@pytest.fixture(autouse=True)
def shortcuts_at_any_size(monkeypatch):
    """Only small problems have a brute force, and by default they take no shortcuts."""
    monkeypatch.setattr(job, "FEW_MODELS", 1)


@pytest.fixture
def tiny_shards(monkeypatch):
    """Hand the walk back after every few nodes, so that it is cut and resumed everywhere."""
    monkeypatch.setattr(passes, "Shard", lambda start: Shard(start, budget=100.0))
    monkeypatch.setattr(passes, "_LARGEST_BUDGET", 20_000.0)


@pytest.mark.parametrize("setting", CRIME_INCLUSION, ids=str)
def test_crime_inclusion_matches_the_reference_file(setting):
    idata = crime_model(*setting).enumerate(draws=2, progressbar=False)
    expected = CRIME_INCLUSION[setting]
    found = gpm.inclusion(idata).probability[expected.index]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("prior", [*PRIORS.values(), *OTHER_PRIORS], ids=repr)
@pytest.mark.parametrize("effect", [0, 2])
def test_every_prior_on_g(prior, effect):
    assert_exact(gpm.Model.from_arrays(*simulated(60, 13, effect), prior=prior))


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("few_models", [1, job.FEW_MODELS])
def test_random_problems(seed, few_models, monkeypatch):
    monkeypatch.setattr(job, "FEW_MODELS", few_models)
    assert_exact(random_model(seed))


@pytest.mark.parametrize("seed", range(60, 80))
def test_random_problems_in_tiny_shards(seed, tiny_shards):
    assert_exact(random_model(seed))


@pytest.mark.parametrize(("n", "p", "max_size"), [(30, 700, 1), (20, 150, 2), (25, 40, 3)])
@pytest.mark.parametrize("noise", [1, 1e-4])
def test_size_limits_on_wide_data(n, p, max_size, noise, tiny_shards):
    X, y = simulated(n, p, noise=noise)
    X[:, 3], X[:, 5], X[:, 7] = X[:, 2], 1.0, X[:, 0] + 1e-5 * X[:, 7]
    options = {"max_size": max_size, "prior": gpm.FixedG("p^2")}
    assert_exact(quietly(gpm.Model.from_arrays, X, y, **options))


def test_a_block_may_reach_column_counts_that_no_allowed_model_has():
    model = random_model(1279)
    assert (model.max_size, sorted(set(model.problem.statistics.widths))) == (2, [1, 3])
    assert_exact(model)


def test_factors_alone():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({f"f{i}": rng.choice(list("abcd"[: 3 + i % 2]), 90) for i in range(13)})
    assert_exact(gpm.Model("y ~ .", data.assign(y=rng.normal(size=90) + (data.f3 == "a"))))


def test_sizes_without_weight_are_not_walked_through():
    weights = np.zeros(61)
    weights[[0, 59, 60]] = 1
    model = gpm.Model.from_arrays(
        *simulated(200, 60), prior=gpm.FixedG(), model_prior=gpm.SizePrior(weights)
    )
    assert is_quick(model.problem)
    assert run(model).models_scored == 62


def test_exclusion_survives_where_inclusion_rounds_to_one():
    found = assert_exact(gpm.Model.from_arrays(*simulated(400, 9, effect=1.2)))
    assert 0 < found.figures.exclusion[0] < 1e-40


def test_log_bayes_factors_in_the_millions():
    model = gpm.Model.from_arrays(*simulated(1_000_000, 8, effect=10), prior=gpm.Robust())
    assert assert_exact(model, error=1e-6).log_total > 2e6


def hard_designs():
    X, y = simulated(50, 10)
    powers = np.linspace(1, 3, 50)[:, None] ** np.arange(1, 9)
    twins = np.column_stack([X[:, :5], X[:, :5] + 1e-5 * X[:, 5:]])
    longley = pd.read_csv(DATA / "longley.csv")
    return {
        "longley": (longley.drop(columns="Employed").to_numpy(), longley.Employed.to_numpy()),
        "raw polynomial": (powers, np.sin(3 * powers[:, 0]) + 0.01 * y),
        "singular polynomial": (powers[:, :1] ** np.arange(1, 11), np.sin(3 * powers[:, 0]) + y),
        "units": (X * np.geomspace(1e-9, 1e9, 10), y),
        "nearly perfect": simulated(50, 10, effect=1, noise=7e-5),
        "near twins": (twins, X[:, 5] + 0.1 * y),
        "duplicates": (np.column_stack([X[:, :8], X[:, 0], X[:, 1] - X[:, 2]]), y),
    }


@pytest.mark.parametrize("name", hard_designs())
def test_hard_designs_match_the_plain_reference(name):
    model = quietly(gpm.Model.from_arrays, *hard_designs()[name], prior=gpm.GeneralizedG())
    idata, expected = model.enumerate(draws=2, progressbar=False), gpm.reference.posterior(model)
    np.testing.assert_allclose(idata["exact"]["inclusion"], expected.inclusion, rtol=1e-6)
    assert float(idata["exact"]["log_evidence"]) == pytest.approx(expected.log_evidence, abs=1e-6)


@pytest.mark.parametrize("model_prior", [gpm.Uniform(), gpm.Nested()], ids=repr)
def test_a_perfect_fit_on_wide_data_names_its_columns(model_prior):
    X, _ = simulated(20, 40)
    names = [f"c{i}" for i in range(40)]
    model = gpm.Model.from_arrays(
        X, X[:, :3].sum(axis=1), names=names, max_size=3, model_prior=model_prior
    )
    with pytest.raises(ValueError, match="'c0', 'c1', 'c2' fit the response perfectly"):
        run(model)


def test_no_allowed_model_is_an_error():
    X, y = simulated(20, 2)
    X[:, 1] = X[:, 0]
    model = quietly(gpm.Model.from_arrays, X, y, model_prior=gpm.SizePrior([0, 0, 1]))
    with pytest.raises(ValueError, match="every model that the prior allows"):
        run(model)


@pytest.mark.parametrize(("n", "duplicate"), [(40, False), (8, False), (40, True)])
def test_nested_models(n, duplicate):
    X, y = simulated(n, 10, effect=1)
    X[:, 7] = X[:, 2 if duplicate else 7]
    prior = gpm.Nested([1, 0, 2, 1, 1, 3, 1, 1, 1, 1, 1])
    assert_exact(quietly(gpm.Model.from_arrays, X, y, model_prior=prior))


def test_nested_models_at_a_large_p():
    model = gpm.Model.from_arrays(*simulated(80, 3000), model_prior=gpm.Nested())
    assert is_quick(model.problem)
    assert run(model).models_scored == 79


@pytest.mark.parametrize(("p", "max_size"), [(8, None), (14, None), (16, 2), (3, None)])
def test_draws_are_independent_and_follow_the_posterior(p, max_size):
    model = gpm.Model.from_arrays(*simulated(40, p), prior=gpm.FixedG(), max_size=max_size)
    gamma, scores = brute_force(model)
    drawn = run(model, n_draws=40_000).gamma
    number = {bytes(row): i for i, row in enumerate(gamma)}
    numbers = np.array([number[bytes(row)] for row in drawn])
    expected = len(drawn) * np.exp(scores - logsumexp(scores))
    cells = np.where(expected > 10, np.arange(len(gamma)), np.argmax(expected <= 10))
    counts, means = (
        np.bincount(cells[numbers], minlength=cells.max() + 1),
        np.bincount(cells, expected),
    )
    assert stats.chisquare(counts[means > 0], means[means > 0]).pvalue > 1e-4
    for other in (np.roll(scores[numbers], 1), np.arange(len(drawn))):
        assert abs(np.corrcoef(scores[numbers], other)[0, 1]) < 4 / np.sqrt(len(drawn))


def assert_identical(first, second):
    for name, values in vars(first.figures).items():
        np.testing.assert_array_equal(values, getattr(second.figures, name), err_msg=name)
    np.testing.assert_array_equal(first.gamma, second.gamma)
    assert (first.log_total, first.error_bound) == (second.log_total, second.error_bound)


@pytest.mark.parametrize("tolerance", [0, 1e-3])
def test_cores_change_no_bit(tolerance, tiny_shards):
    X, y = simulated(60, 20)
    X[:, 1] = X[:, 0]  # makes ties among the best models
    model = quietly(gpm.Model.from_arrays, X, y)
    one = run(model, tolerance=tolerance)
    assert_identical(one, run(model, tolerance=tolerance, cores=5))
    assert not np.array_equal(one.gamma, run(model, seed=1, tolerance=tolerance).gamma)


def assert_bound_holds(model, tolerance):
    full, pruned = run(model), run(model, tolerance=tolerance)
    lost = -np.expm1(pruned.log_total - full.log_total)
    assert -1e-8 <= lost <= pruned.error_bound + 1e-8
    assert pruned.error_bound <= tolerance
    gaps = np.abs(pruned.figures.inclusion - full.figures.inclusion)
    assert gaps.max() <= pruned.error_bound + 1e-8
    return pruned.models_scored / full.models_scored


@pytest.mark.parametrize("seed", range(40))
def test_the_bound_holds_on_random_problems(seed, monkeypatch, tiny_shards):
    monkeypatch.setattr(job, "PRUNED_BLOCK_TERMS", 6 * (seed % 2))
    assert_bound_holds(random_model(seed), [0.5, 0.05, 1e-4][seed % 3])


@pytest.mark.parametrize("prior", [*PRIORS.values(), *OTHER_PRIORS], ids=repr)
def test_pruning_bites_and_keeps_its_bound(prior):
    model = gpm.Model.from_arrays(*simulated(100, 22, effect=1), prior=prior)
    assert assert_bound_holds(model, 1e-3) < 0.25


def test_a_tolerance_reaches_past_what_could_be_enumerated():
    model = gpm.Model.from_arrays(*simulated(2000, 50, effect=1))
    assert not is_quick(model.problem)
    with pytest.raises(ValueError, match=r"about 1\.1e15 models.*sample\(\).*tolerance"):
        run(model)
    found = run(model, tolerance=1e-4)
    assert found.error_bound <= 1e-4
    assert np.flatnonzero(found.figures.top_gamma[0]).tolist() == [0, 25, 49]


def test_hopeless_pruning_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="more rows than columns"):
        run(gpm.Model.from_arrays(*simulated(50, 2000)), tolerance=0.1)
    monkeypatch.setattr(pruning, "_EVIDENCE", 1e8)
    with pytest.raises(ValueError, match="gains too slowly"):
        run(gpm.Model.from_arrays(*simulated(90, 80), prior=gpm.FixedG()), tolerance=1e-4)


@pytest.mark.parametrize("tolerance", [-0.1, 1, np.nan, "0.1", None])
def test_impossible_tolerances(tolerance):
    with pytest.raises(ValueError, match="tolerance must be"):
        run(gpm.Model.from_arrays(*simulated(20, 3)), tolerance=tolerance)


def test_quickness_follows_the_cost_of_the_path():
    def quick(n, p, **options):
        model = gpm.Model.from_arrays(*simulated(n, p), prior=gpm.FixedG(), **options)
        return is_quick(model.problem)

    assert quick(100, 31)
    assert not quick(100, 34)
    assert not quick(22, 31)
    assert quick(100, 1000, max_size=3)
    assert not quick(100, 1000, max_size=4)


def test_too_many_top_models_are_refused_at_once():
    with pytest.raises(ValueError, match="top models are over the limit"):
        gpm.Model("y ~ .", gpm.load_data("uscrime")).enumerate(top=10**9)
