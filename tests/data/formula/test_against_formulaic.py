"""On random formulas, the terms and the space that they span are formulaic's."""

import warnings

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gpm.data.formula import from_formula

N = 300
VARIABLES = ["x", "log(z)", "poly(w, 2)", "f", "g", "C(k)"]


def random_terms(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(VARIABLES)
    left, right = (random_terms(rng, depth - 1) for _ in range(2))
    if rng.random() < 0.1:
        return f"(({left} + x + f)**2)"
    return f"({left} {rng.choice([*'+++*:/'])} {right})"


@pytest.mark.parametrize("seed", range(40))
def test_terms_and_span(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({name: rng.uniform(1, 3, N) for name in "yxzw"}).assign(
        f=rng.choice([*"abc"], N), g=rng.choice([*"uv"], N), k=rng.choice([3, 8], N)
    )
    formula = f"y ~ {random_terms(rng, 3)} - x:g"
    with warnings.catch_warnings(action="ignore"):
        theirs = formulaic.model_matrix(formula, data).rhs
    ours = from_formula(formula, data, heredity=rng.choice(["strong", "weak", "none"]))
    assert [{*name.split(":")} for name in ours.terms.names] == [
        {*map(str, term.factors)} for term in theirs.model_spec.terms[1:]
    ]
    X = np.c_[np.ones(N), ours.rows.X]
    assert X.shape == theirs.shape
    assert_allclose(X @ np.linalg.lstsq(X, theirs)[0], theirs, atol=1e-7)
