"""The reported prior, where the data rules some models out."""

import itertools

import numpy as np
import pandas as pd
import pytest
from results import ENGINES, frame, run
from scipy.special import softmax

import gpm

pytestmark = pytest.mark.filterwarnings("ignore:.*get probability zero")


def brute_force(model):
    """The prior of every model whose matrix has full rank and leaves a degree of freedom."""
    X, terms, space = model.design.rows.X, model.design.terms, model.problem.space
    gamma = np.array(list(itertools.product([0, 1], repeat=space.n_terms)))

    def possible(on):
        matrix = np.column_stack([np.ones(len(X)), X[:, on[terms.term_of_column] == 1]])
        return np.linalg.matrix_rank(matrix) == matrix.shape[1] < len(X)

    probability = softmax(np.where(list(map(possible, gamma)), space.log_weight(gamma), -np.inf))
    return probability @ gamma, np.bincount(gamma.sum(axis=1), probability)[: space.max_size + 1]


@pytest.mark.parametrize("engine", ENGINES)
def test_three_copies_of_a_decisive_predictor(engine):
    data = frame().eval("y = y + 3 * a").assign(b=lambda d: d.a, c=lambda d: d.a)
    model = gpm.Model("y ~ a + b + c", data, model_prior=gpm.Uniform())
    table = gpm.inclusion(run(model, engine))
    assert np.allclose(table.prior, 1 / 4)
    errors = table.mcse / (table.probability * (1 - table.probability))
    assert np.all(np.abs(table.log_bayes_factor - np.log(3 / 2)) < 1e-7 + 5 * errors)


@pytest.mark.parametrize(
    ("formula", "n"),
    [
        ("y ~ a + b + twin + c", 60),
        ("y ~ a + b + total + c", 60),
        ("y ~ a + b + total + twin + f + high", 60),
        ("y ~ a * b + twin + c * d", 60),
        ("y ~ a * b + total", 60),
        ("y ~ a + constant + b", 60),
        ("y ~ a + b + c + d + f + poly(e, 3)", 8),
        ("y ~ a * f + b + twin + c + d", 7),
    ],
)
@pytest.mark.parametrize("prior", ["default", "by term", "nested", "limited"])
def test_the_prior_is_that_of_the_possible_models(formula, n, prior):
    data = frame(n).eval("twin = 2 * a \n total = a + b \n constant = 1")
    data = data.assign(high=1.0 * (data.f == "high"), e=np.sin(np.arange(n)))
    p = gpm.Model(formula, data).problem.space.n_terms
    options = {
        "default": {},
        "by term": {"model_prior": gpm.Bernoulli(np.linspace(0.2, 0.7, p)), "heredity": "weak"},
        "nested": {"model_prior": gpm.Nested()},
        "limited": {"max_size": 2},
    }
    model = gpm.Model(formula, data, **options[prior])
    inclusion, sizes = brute_force(model)
    np.testing.assert_allclose(model.prior_summary.inclusion, inclusion, atol=1e-12)
    np.testing.assert_allclose(model.prior_summary.size_probability, sizes, atol=1e-12)


def test_many_copies_and_a_full_set_of_dummies_are_counted():
    rng = np.random.default_rng(0)
    copies, dummies = np.tile(rng.standard_normal((400, 1)), 150), np.tile(np.eye(40), (10, 1))
    model = gpm.Model.from_arrays(
        np.hstack([copies, dummies]), rng.standard_normal(400), model_prior=gpm.Bernoulli(0.9)
    )
    all_in = 0.9**40
    expected = np.repeat([9 / (1 + 150 * 9), (0.9 - all_in) / (1 - all_in)], [150, 40])
    np.testing.assert_allclose(model.prior_summary.inclusion, expected)


def test_what_cannot_be_counted_is_nan_and_the_evidence_remains():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 12))
    X = pd.DataFrame(np.hstack([X, X @ rng.standard_normal((12, 6))])).add_prefix("x")
    idata = run(gpm.Model.from_arrays(X, rng.standard_normal(60)), "enumerate", draws=10)
    assert gpm.inclusion(idata)[["prior", "log_bayes_factor"]].isna().all(axis=None)
    assert np.isfinite(idata["exact/log_evidence"])
