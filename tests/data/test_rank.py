"""Dependent columns and perfect fits are named when a model is built."""

import numpy as np
import pytest

import gpm


def arrays(p):
    rng = np.random.default_rng(p)
    return rng.normal(size=(30, p)), rng.normal(size=30)


def warning(X, y, **options):
    with pytest.warns(UserWarning, match="probability zero") as caught:
        gpm.Model.from_arrays(X, y, **options)
    [one] = caught
    assert one.filename == __file__
    return str(one.message)


@pytest.mark.parametrize("p", [6, 29, 500])
def test_constants_and_multiples(p):
    X, y = arrays(p)
    X[:, 1], X[:, 4], X[:, 5] = 0.1, 3 - 1e9 * X[:, 0], X[:, 2]
    assert warning(X, y).startswith(
        "'x2' is constant; 'x1', 'x5' are linearly dependent; 'x3', 'x6' are linearly dependent."
    )


def test_a_full_set_of_dummies():
    X, y = arrays(6)
    X[:, 1:4] = np.eye(3)[np.arange(30) % 3]
    assert warning(X, y).startswith("'x2', 'x3', 'x4' are linearly dependent.")


def test_a_copy_of_a_forced_column():
    X, y = arrays(3)
    X[:, 2] = X[:, 0]
    assert "'x3' is constant or a combination of forced" in warning(X, y, always=["x1"])


@pytest.mark.parametrize(("p", "used"), [(6, [1, 4]), (28, [1, 4]), (500, [4])])
def test_a_perfect_fit(p, used):
    X, _ = arrays(p)
    names = ", ".join(f"'x{j + 1}'" for j in used)
    with pytest.raises(ValueError, match=f"perfectly by {names}, which"):
        gpm.Model.from_arrays(X, 2 + X[:, used].sum(axis=1))


def test_near_misses_and_saturated_designs_pass():
    X, y = arrays(29)
    assert gpm.Model.from_arrays(X, y).design.statistics.max_size == 28
    X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
    assert gpm.Model.from_arrays(X[:, :5], X[:, 2] + 1e-8 * y).design.statistics.n == 30


def test_a_factor_of_many_levels_does_not_hide_the_term_that_it_determines():
    maker = np.arange(120) % 24
    data = {"maker": maker, "foreign": maker % 2, "y": np.random.default_rng(0).normal(size=120)}
    with pytest.warns(UserWarning, match="^columns of 'C.maker.', 'foreign' are linearly"):
        gpm.Model("y ~ C(maker) + foreign", data)
