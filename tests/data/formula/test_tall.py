"""Streamed data gives the design that the same data gives in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpm
from gpm.data.files import sources
from gpm.data.formula import from_formula

N = 600
FORMULA = "log(y) ~ x * f + far + poly(z, 2, raw=True) + C(k) + when"


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(sources, "_BATCH_CELLS", 2000)


@pytest.fixture
def data():
    rng = np.random.default_rng(3)
    return pd.DataFrame({name: rng.uniform(1, 3, N) for name in "yxzw"}).assign(
        far=1e7 + rng.normal(size=N),
        f=np.repeat([*"cab"], N // 3),
        k=rng.choice([2, 10, 5], N),
        when=pd.Timestamp("2020") + pd.to_timedelta(rng.integers(99, size=N), "D"),
    )


@pytest.fixture(params=["file", "folder", "dask"])
def stream(request, tmp_path):
    def streamed(frame):
        if request.param == "dask":
            return dd.from_pandas(frame, npartitions=5)
        keys = ["f"] if request.param == "folder" else None
        frame.to_parquet(tmp_path / "tall.parquet", partition_cols=keys, row_group_size=250)
        return tmp_path / "tall.parquet"

    return streamed


def test_the_same_design(data, stream):
    data.loc[:130, "x"], data.loc[7, "k"], data.loc[400, "w"] = np.nan, 99, np.nan
    options = {"weights": "w", "always": ["far"], "drop_missing": True}
    tall, whole = (from_formula(FORMULA, given, **options) for given in (stream(data), data))
    assert (tall.rows, tall.dropped_rows, tall.terms.columns) == (None, 132, whole.terms.columns)
    one, other = tall.statistics, whole.statistics
    for figure in (
        lambda s: s.columns @ s.columns.T,
        lambda s: s.columns @ s.response,
        lambda s: s.column_scales,
        lambda s: s.log_null_marginal,
    ):
        assert_allclose(figure(one), figure(other), rtol=1e-7, atol=1e-8)
    assert_allclose(one.columns_on_forced, other.columns_on_forced, rtol=1e-5)
    assert_allclose(tall.encode(data.tail(3)), whole.rows.X[-3:])


def test_the_same_answers(data, tmp_path):
    data.set_index(data.index.astype(str)).to_parquet(tmp_path / "tall.parquet")
    answers = []
    for given in (str(tmp_path / "tall.parquet"), data):
        model = gpm.Model("y ~ . - far", given, prior=gpm.FixedG("n"))
        idata = model.enumerate(random_seed=1)
        predicted = model.predict(idata, data.head(3))["mean"]
        answers.append([*gpm.inclusion(idata).probability, *predicted])
    assert_allclose(answers[0][:-3], answers[1][:-3], rtol=1e-9)
    assert_allclose(answers[0][-3:], answers[1][-3:], atol=0.01)


@pytest.mark.parametrize("term", ["scale(x)", "poly(x, 2)", "bs(x, df=4)", "I(x / x.max())"])
def test_transforms_of_all_rows_are_refused(data, term):
    with pytest.raises(ValueError, match="needs all of the rows") as caught:
        from_formula(f"y ~ z + {term}", dd.from_pandas(data, npartitions=2))
    assert term in str(caught.value)


def test_transforms_with_given_constants(data):
    formula = "y ~ scale(x, center=2, scale=3) + bs(z, knots=[2], lower_bound=1, upper_bound=3)"
    tall = from_formula(formula, dd.from_pandas(data, npartitions=2))
    assert_allclose(tall.encode(data), from_formula(formula, data).rows.X)


def test_a_late_fault_is_named(data, stream):
    data.loc[150, "z"] = np.nan
    with pytest.raises(ValueError, match=r"row [15]50 has a missing value in 'z'"):
        from_formula("y ~ z", stream(data))


def test_refusals(data, tmp_path):
    data.to_csv(tmp_path / "plain.csv")
    data.head(0).to_parquet(tmp_path / "empty.parquet")
    cases = {"plain.csv": "read_table", "absent": "no file", "empty.parquet": "too few rows"}
    for name, message in cases.items():
        with pytest.raises(ValueError, match=message):
            from_formula("y ~ x", tmp_path / name)
    with pytest.raises(ValueError, match="name of a column"):
        from_formula("y ~ x", tmp_path / "empty.parquet", weights=data.w)
