"""A coefficient means the same in every model, and results with plain products still predict."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from known import DATA
from numpy.testing import assert_allclose

import gpm
from gpm.data.formula import from_formula

N = 200
HEREDITIES = ["strong", "weak", "none"]


@pytest.fixture
def data():
    rng = np.random.default_rng(4)
    x = rng.normal(60, 10, N)
    return pd.DataFrame(
        {"y": rng.normal(size=N), "x": x, "z": x / 9 + rng.exponential(size=N)}
    ).assign(
        trt=rng.binomial(1, 0.3, N),
        f=rng.choice([*"abc"], N, p=[0.2, 0.3, 0.5]),
        g=rng.choice([*"uv"], N, p=[0.3, 0.7]),
    )


def block(design, term):
    return design.rows.X[:, design.terms.term_of_column == design.terms.names.index(term)]


@pytest.mark.parametrize("heredity", HEREDITIES)
@pytest.mark.parametrize(
    "right", ["x * z", "trt * x", "f * x", "f * g", "x * f * trt", "poly(x, 2, raw=True) * f"]
)
def test_an_interaction_is_the_product_of_centred_columns(data, right, heredity):
    design = from_formula(f"y ~ {right}", data, heredity=heredity, weights="z")
    for term in (name for name in design.terms.names if ":" in name):
        expected = np.ones((N, 1))
        for part in (block(design, name) for name in term.split(":")):
            expected = np.einsum("ij,ik->ijk", expected, part - part.mean(axis=0)).reshape(N, -1)
        assert_allclose(block(design, term), expected, atol=1e-9)
    streamed = from_formula(
        f"y ~ {right}", dd.from_pandas(data, npartitions=3), heredity=heredity, weights="z"
    )
    assert_allclose(streamed.encode(data), design.rows.X, atol=1e-9)
    fitted = np.linalg.lstsq(design.statistics.columns.T, design.statistics.response)[1]
    root = np.sqrt(data.z.to_numpy())
    rss = np.linalg.lstsq(np.c_[np.ones(N), design.rows.X] * root[:, None], data.y * root)[1]
    assert_allclose(fitted * design.statistics.response_scale**2, rss)


def test_only_lower_terms_that_are_written_are_taken_out(data):
    centred = data.x - data.x.mean()
    assert_allclose(block(from_formula("y ~ z + z:x", data), "z:x")[:, 0], data.z * centred)
    assert_allclose(block(from_formula("y ~ z:x", data), "z:x")[:, 0], data.z * data.x)
    slopes = pd.get_dummies(data.f).mul(centred, axis=0)
    assert_allclose(block(from_formula("y ~ f / x", data), "f:x"), slopes, atol=1e-10)


def test_with_nested_factors_the_outer_coefficients_do_not_move(data):
    design = from_formula("y ~ f / room", data.assign(room=data.f + data.g))
    X = np.c_[np.ones(N), design.rows.X]
    assert_allclose(np.linalg.lstsq(X, data.y)[0][:3], np.linalg.lstsq(X[:, :3], data.y)[0])


def test_a_product_with_a_constant_does_not_become_rounding_noise(data):
    with pytest.warns(UserWarning, match="'x', 'x:z' are linearly dependent"):
        from_formula("y ~ x * z", data.assign(z=0.1))


@pytest.mark.parametrize("right", ["x * f * g", "bs(x, df=4) * trt", "f / x + z + z:x"])
def test_probabilities_under_strong_heredity_are_those_of_plain_products(data, right):
    design = from_formula(f"y ~ {right}", data)
    for term in range(len(design.terms.names)):
        columns = np.isin(design.terms.term_of_column, [*design.terms.ancestors(term), term])
        centred, plain = (
            np.linalg.lstsq(one.columns[columns].T, one.response)[1]
            for one in (design.statistics, design.uncentred().statistics)
        )
        assert_allclose(centred, plain)


def test_the_treatment_effect_does_not_depend_on_the_origin_of_age(data):
    data["y"] += data.trt * (1 + 0.03 * (data.x - 60)) + 0.05 * data.x
    results = [
        gpm.Model(f"y ~ trt * {age}", data).enumerate(random_seed=1) for age in ("x", "center(x)")
    ]
    assert 0.1 < gpm.inclusion(results[0]).probability["trt:x"] < 0.95
    plain, centred = (gpm.coefficients(idata).loc["trt"] for idata in results)
    assert_allclose(plain, centred, atol=0.02)
    assert plain.lower < 1 < plain.upper
    assert plain.sd == pytest.approx((data.trt.var() * N) ** -0.5, rel=0.15)


@pytest.mark.parametrize("heredity", ["strong", "none"])
def test_a_result_of_format_1_predicts_as_it_did(heredity):
    known, path = (
        pd.read_csv(DATA / "format_1_interactions.csv"),
        DATA / f"format_1_interactions_{heredity}.nc",
    )
    priors = {"prior": gpm.Robust(), "model_prior": gpm.Uniform()}
    model = gpm.Model("y ~ (trt + site) * age", known, heredity=heredity, **priors)
    old = gpm.load(path)
    for idata in (old, xr.load_datatree(path, engine="h5netcdf")):
        average, best = (model.predict(idata, known, estimator=one) for one in ("average", "best"))
        assert_allclose(average["mean"], known[f"{heredity}_average_mean"], atol=1e-8)
        assert_allclose(average.upper, known[f"{heredity}_average_upper"], atol=1e-6)
        assert_allclose(best["mean"], known[f"{heredity}_best_mean"], atol=1e-3)
        assert_allclose(best.upper, known[f"{heredity}_best_upper"], atol=0.02)
    pointwise = model.add_predictive(old)["log_likelihood/y"]
    assert_allclose(
        pointwise.mean(("chain", "draw")), known[f"{heredity}_log_likelihood"], atol=1e-8
    )
    for idata in (old, model.add_predictive(model.enumerate(draws=20, random_seed=1))):
        with model.companion():
            again = pm.compute_log_likelihood(idata, extend_inferencedata=False, progressbar=False)
        assert_allclose(again["y"], idata["log_likelihood/y"])
