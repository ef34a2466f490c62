"""Interactions of factors whose table of levels has empty cells."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpm


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"f": rng.choice([*"abc"], 150), "g": rng.choice([*"uvw"], 150)})
    table = table.assign(cell=table.f + table.g, w=rng.uniform(1, 2, 150)).query("cell != 'cw'")
    table["x"] = rng.normal(size=len(table))
    return table.assign(y=1.5 * (table.cell == "bv") + rng.normal(size=len(table)))


def exact_inclusion(data, models):
    """Under g = n and a uniform prior, from each model's factors as plain indicator columns."""
    n, y = len(data), data.y - data.y.mean()
    weights = []
    for factors in models:
        X = np.column_stack([np.ones(n), *(pd.get_dummies(data[name]) for name in factors)])
        slopes, _, rank, _ = np.linalg.lstsq(X, y)
        z = ((y - X @ slopes) ** 2).sum() / (y @ y)
        weights.append((n - rank) / 2 * np.log1p(n) - (n - 1) / 2 * np.log1p(n * z))
    return 1 / np.exp(np.array(weights) - weights[-1]).sum()


@pytest.mark.parametrize("order", ["abc", "cab"])
@pytest.mark.parametrize(
    ("formula", "models"),
    [
        ("y ~ f * g", [[], ["f"], ["g"], ["f", "g"], ["cell"]]),
        ("y ~ f:g", [[], ["cell"]]),
        ("y ~ f / cell", [[], ["f"], ["cell"]]),
    ],
)
def test_the_interaction_has_the_probability_of_the_cell_means(data, formula, models, order):
    data["f"] = pd.Categorical(data.f, [*order])
    model = gpm.Model(formula, data, prior=gpm.FixedG("n"), model_prior=gpm.Uniform())
    found = gpm.inclusion(model.enumerate(draws=10)).probability.iloc[-1]
    assert len(model.design.terms.columns) == 7
    assert found == pytest.approx(exact_inclusion(data, models), rel=1e-8)


@pytest.mark.parametrize("order", ["abc", "cab"])
def test_only_the_cells_that_were_seen_are_predicted(data, order):
    data["f"] = pd.Categorical(data.f, [*order])
    model = gpm.Model("y ~ x + f * g", data, always=["f", "g", "f:g"], weights="w")
    assert_allclose(model.design.encode(data), model.design.rows.X)
    assert np.isnan(model.design.encode({"x": 0, "f": None, "g": "u"})).all()
    new = pd.DataFrame({"x": 0, "f": ["a", "c"], "g": "w"}, index=["seen", "unseen"])
    with pytest.raises(ValueError, match="nothing about 'f:g' in row unseen"):
        model.design.encode(new)


def test_streamed_data_keeps_the_same_columns(data, tmp_path):
    data.to_parquet(tmp_path / "data.parquet", row_group_size=20)
    held, streamed = (gpm.Model("y ~ f * g * x", one) for one in (data, tmp_path / "data.parquet"))
    assert len(held.design.terms.columns) == 15
    assert streamed.design.terms.columns == held.design.terms.columns
    assert_allclose(streamed.design.encode(data), held.design.rows.X)


def test_an_interaction_that_adds_nothing_is_warned_of(data):
    data = data.assign(b=data.f == "b", g=data.g.where(data.f == "a", "u"))
    with pytest.warns(UserWarning, match="constant"):
        model = gpm.Model("y ~ b * g", data)
    assert gpm.inclusion(model.enumerate(draws=10)).probability["b:g"] == 0
