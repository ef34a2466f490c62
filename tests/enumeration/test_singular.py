"""One definition of singular, in both engines and in any order of the columns."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from known import DATA

import gpm
from gpm.data.rank import SingularWarning
from gpm.enumeration import job
from gpm.results.median import median_gamma

NEAR_SUM = ["salary", "bonus", "total"]


def build(terms, data, **options):
    """The model, and whether it came with the warning."""
    options = {"prior": gpm.FixedG(), "model_prior": gpm.Uniform()} | options
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SingularWarning)
        model = gpm.Model("y ~ " + " + ".join(terms), data, **options)
    return model, bool(caught)


def enumerated(model):
    return model.enumerate(draws=2, progressbar=False)


def singular_by_regression(data, terms, always=()):
    """Regress each column on all the others."""

    def columns(names):
        frame = pd.get_dummies(data[list(names)].assign(one=1), drop_first=True)
        return frame.to_numpy(float)

    def left(target, others):
        return target - others @ np.linalg.lstsq(others, target)[0]

    free = left(columns(terms), columns(always))
    free = np.delete(free, sum(data[name].dtype == float for name in terms), axis=1)
    free /= np.linalg.norm(free, axis=0)
    residuals = [left(column, np.delete(free, j, axis=1)) for j, column in enumerate(free.T)]
    return any(each @ each <= 1e-12 for each in residuals)


@pytest.mark.parametrize("order", itertools.permutations(NEAR_SUM), ids="+".join)
def test_a_total_in_single_precision(order):
    data, terms = pd.read_csv(DATA / "near_sum.csv"), [*order, "other"]
    model, warned = build(terms, data, prior=gpm.Robust())
    idata = enumerated(model)
    assert warned
    assert idata["exact"]["models_scored"] == 16 - 2
    expected = gpm.reference.posterior(model).inclusion
    np.testing.assert_allclose(idata["exact"]["inclusion"], expected, rtol=1e-6)
    median = median_gamma(model.problem, np.full(4, 0.6), np.zeros((1, 4), dtype=np.int8))
    assert median[:3].sum() == 2
    assert enumerated(build(terms, data, model_prior=gpm.Nested())[0])["exact"].models_scored == 3
    with pytest.raises(ValueError, match="depend on other forced columns"):
        build(terms, data, always=order)


def borderline(seed):
    """Sums with small parts, whose inflation factors lie on both sides of the limit."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(40, 6)), columns=list("abcdeu"))
    data["f"] = rng.permutation(np.resize(list("pqr"), 40))
    small, noise = 10 ** rng.uniform(-3, -1, 2), 10 ** rng.uniform(-7.5, -5.7, 2)
    data["s"] = data.a + small[0] * data.b + data.u + noise[0] * rng.normal(size=40)
    data["t"] = (data.f == "q") + small[1] * data.c + noise[1] * rng.normal(size=40)
    data["y"] = 0.5 * (data.a + data.b + data.c + data.t) + rng.normal(size=40)
    return data, ["u"] if seed % 2 else [], [None, None, 3, 4][seed // 2 % 4]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("few_models", [1, job.FEW_MODELS])
def test_enumeration_in_any_order(seed, few_models, monkeypatch):
    monkeypatch.setattr(job, "FEW_MODELS", few_models)
    data, always, max_size = borderline(seed)
    terms = [name for name in data.columns if name not in ["y", *always]]
    subsets = [
        each
        for size in range(1, 1 + (max_size or len(terms)))
        for each in itertools.combinations(terms, size)
    ]
    regular = 1 + sum(not singular_by_regression(data, each, always) for each in subsets)
    expected = None
    for order in np.random.default_rng(seed).permuted(np.tile([*terms, *always], (3, 1)), axis=1):
        model, warned = build(order, data, always=always, max_size=max_size)
        idata = enumerated(model)
        found = gpm.inclusion(idata).probability[terms]
        expected = found if expected is None else expected
        assert warned == singular_by_regression(data, terms, always)
        assert idata["exact"]["models_scored"] == regular
        np.testing.assert_allclose(found, expected, atol=1e-7)
    np.testing.assert_allclose(
        idata["exact"]["inclusion"], gpm.reference.posterior(model).inclusion, atol=1e-7
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_sampler_rules_out_the_same_models(seed):
    data, always, _ = borderline(seed)
    data["s"] = (data.a + 0.003 * data.b + data.u).astype(np.float32).astype(float)
    data["t"] = ((data.f == "q") + 0.003 * data.c + 1).astype(np.float32).astype(float)
    order = np.random.default_rng(seed).permutation(data.columns.drop("y"))
    model, _ = build(order, data, always=always)
    options = {"draws": 1000, "tune": 200, "chains": 2, "cores": 1, "progressbar": False}
    sampled = gpm.inclusion(model.sample(random_seed=seed, **options))
    errors = sampled.probability - gpm.inclusion(enumerated(model)).probability
    assert np.all(errors.abs() <= 4 * sampled.mcse.loc[errors.index] + 1e-6)
