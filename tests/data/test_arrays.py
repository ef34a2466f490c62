"""Designs from arrays, and the sample data."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import gpm
from gpm.data.matrix import from_arrays

rng = np.random.default_rng(2)
X, Y = rng.normal(size=(20, 3)), rng.normal(size=20)


@pytest.mark.parametrize("n", [20, 100_000])
def test_statistics_give_weighted_least_squares(n):
    rng = np.random.default_rng(n)
    X, y, weights = rng.normal(5, size=(n, 3)), rng.normal(size=n), rng.uniform(1, 9, n)
    statistics = from_arrays(X, y, weights=weights, always=["x2"]).statistics
    root = np.sqrt(weights)
    slopes, [rss], *_ = np.linalg.lstsq(np.c_[root, X * root[:, None]], y * root)
    scaled, [z], *_ = np.linalg.lstsq(statistics.columns.T, statistics.response)
    assert_allclose(z * statistics.response_scale**2, rss)
    assert_allclose(scaled * statistics.response_scale / statistics.column_scales, slopes[1::2])


@pytest.mark.parametrize(
    "given", [X.tolist(), csr_array(X), np.asfortranarray(X), X.astype(object)]
)
def test_kinds_of_matrix(given):
    design = from_arrays(given, Y[:, None])
    assert design.terms.names == ("x1", "x2", "x3")
    assert_array_equal(design.rows.X, X)


def test_the_design_keeps_its_own_data():
    given = X.copy(), Y.copy(), np.ones(20)
    design = from_arrays(*given[:2], weights=given[2])
    for array in given:
        array[:] = 7
    assert_array_equal(np.c_[design.rows.X, design.rows.y], np.c_[X, Y])
    assert design.rows.weights.sum() == 20


def test_wide_data_is_copied_twice():
    wide = np.random.default_rng(0).normal(size=(400, 4000))
    tracemalloc.start()
    from_arrays(wide, wide[:, 0] + wide[:, 1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.4 * wide.nbytes


def test_new_rows():
    frame = pd.DataFrame(X, columns=[*"abc"])
    encode = from_arrays(frame, Y).encode
    for new in (X[4], X[[4]], frame.iloc[[4], ::-1], frame.iloc[4, ::-1]):
        assert_array_equal(encode(new), X[[4]])
    assert_array_equal(encode([[1, np.nan, 3], [1, 2, 3]]), [[np.nan] * 3, [1, 2, 3]])
    assert_array_equal(from_arrays(X[:, 0], Y).encode([1, 2]), [[1], [2]])
    with pytest.raises(ValueError, match="2 columns, but the model has 3"):
        encode(X[:, :2])
    with pytest.raises(ValueError, match="no column 'c'"):
        encode(frame.rename(columns={"c": "d"}))


def test_masked_values_are_missing():
    masked = np.ma.masked_equal(X, X[2, 1]), np.ma.masked_equal(Y, Y[5])
    design = from_arrays(*masked, drop_missing=True)
    assert design.dropped_rows == 2
    assert_array_equal(design.rows.X, np.delete(X, [2, 5], axis=0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": Y[1:]}, "y has 19 values, but the data has 20 rows"),
        ({"y": X}, r"one value for each row; got shape \(20, 3\)"),
        ({"y": np.where(np.arange(20) == 3, np.nan, Y)}, "row 3 has a missing value in 'y'"),
        ({"y": np.ones(20)}, "constant"),
        ({"X": np.where(np.equal(X, X[4, 1]), np.inf, X)}, "'x2' is infinite in row 4"),
        ({"X": X[None]}, "rows × columns"),
        ({"X": X[:, :0]}, "no columns"),
        ({"X": np.full((20, 1), "a")}, "'x1' must be numeric"),
        ({"X": X[:4], "y": Y[:4], "always": ["x1", "x2"]}, "at least 5 are needed"),
        ({"X": np.broadcast_to(0.0, (20_000, 20_000))}, "cells"),
        ({"X": csr_array((3, 300_000))}, "300,000 columns"),
        ({"X": pd.DataFrame(X), "y": pd.Series(Y)[::-1]}, "another order"),
        ({"names": ["a", "b"]}, "2 entries, but X has 3"),
        ({"names": ["a", "b", "a"]}, "named 'a'"),
        ({"weights": -np.ones(20)}, "positive"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        from_arrays(**{"X": X, "y": Y} | arguments)


@pytest.mark.parametrize(
    ("name", "response", "shape"),
    [("uscrime", "y", (47, 15)), ("growth", "y", (72, 41)), ("tecator", "fat", (172, 100))],
)
def test_samples(name, response, shape):
    assert gpm.Model(f"{response} ~ .", gpm.load_data(name)).design.rows.X.shape == shape
