"""Responses of two values, p(), Surv(), offsets and random intercepts."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpm
from gpm.data.formula import from_formula
from gpm.data.matrix import from_arrays

N = 60


@pytest.fixture
def data():
    rng = np.random.default_rng(5)
    return pd.DataFrame({name: rng.uniform(1, 3, N) for name in "yxz"}).assign(
        hits=rng.integers(5, size=N),
        tries=rng.integers(5, 9, size=N),
        status=rng.choice(["dead", "alive"], N),
        site=rng.choice([*"cab"], N),
    )


@pytest.mark.parametrize("function", ["p", "prop", "proportion"])
def test_proportions(data, function):
    design = from_formula(f"{function}(hits, tries) ~ .", data)
    assert design.terms.names == ("y", "x", "z", "status", "site")
    assert (design.response, design.outcomes) == (f"{function}(hits, tries)", None)
    assert_array_equal([design.rows.y, design.rows.trials], [data.hits, data.tries])
    assert_array_equal(design.new_rows(data).trials, data.tries)
    assert design.new_rows(data.drop(columns="tries")).trials is None


def test_trials_may_be_a_number_or_computed(data):
    assert_array_equal(from_formula("p(hits, 9) ~ x", data).new_rows({"x": [1, 2]}).trials, [9, 9])
    design = from_formula("p(hits, hits + `a b`) ~ x", data.assign(**{"a b": 2}))
    assert_array_equal(design.rows.trials, data.hits + 2)


def test_survival(data):
    design = from_formula('Surv(y, status == "dead") ~ .', data)
    assert design.terms.names == ("x", "z", "hits", "tries", "site")
    assert_array_equal([design.rows.y, design.rows.event], [data.y, data.status == "dead"])
    assert_array_equal(from_formula("Surv(y, event=hits) ~ x", data).rows.event, data.hits)


@pytest.mark.parametrize(
    ("code", "outcomes"),
    [
        (lambda on: on, ("False", "True")),
        (lambda on: on.astype(float), ("0", "1")),
        (lambda on: np.where(on, "1", "0"), ("0", "1")),
        (lambda on: np.where(on, "yes", "no"), ("no", "yes")),
        (lambda on: pd.Categorical(np.where(on, "a", "b"), [*"bqa"]), ("b", "a")),
    ],
)
def test_two_values_become_zero_and_one(data, code, outcomes):
    data = data.sort_values("x", ignore_index=True)
    frame = data.assign(y=code(data.x > 2), same=data.x > 2)
    for design in (
        from_formula("y ~ x + same", frame),
        from_arrays(frame[["x", "same"]], code(data.x > 2)),
    ):
        assert design.outcomes == outcomes
        assert_array_equal(design.rows.y, data.x > 2)
    assert from_formula("y ~ x", dd.from_pandas(frame, npartitions=3)).outcomes == outcomes
    with pytest.raises(ValueError, match="fitted perfectly"):
        from_formula("y ~ x + same", frame, normal=True)


def test_two_other_numbers_stay(data):
    design = from_formula("I(1 + (x > 2)) ~ z", data)
    assert design.outcomes is None
    assert_array_equal(design.rows.y, 1 + (data.x > 2))


def test_only_a_normal_response_must_have_noise(data):
    for y in (2 * data.x, 0):
        assert from_formula("y ~ x + z", data.assign(y=y), normal=False).statistics.n == N


def test_offsets_add_up(data):
    formula = "y ~ offset(log(tries)) + . - site + offset(center(z))"
    design = pickle.loads(pickle.dumps(from_formula(formula, data)))
    offset = np.log(data.tries) + data.z - data.z.mean()
    assert design.terms.names == ("x", "hits", "status")
    assert_allclose([design.rows.y, design.rows.offset], [data.y, offset])
    assert_allclose(design.new_rows(data.head(2)).offset, offset[:2])


def test_statistics_are_those_of_the_response_less_the_offset(data):
    expected = from_formula("I(y - z) ~ x", data).statistics
    for design in (
        from_formula("y ~ x + offset(z)", data),
        from_formula("y ~ x + offset(z)", dd.from_pandas(data, npartitions=2)),
        from_arrays(data.x, data.y, offset=data.z),
    ):
        assert_allclose(design.statistics.log_null_marginal, expected.log_null_marginal)
        assert_allclose(design.statistics.response_on_forced, expected.response_on_forced)


def test_groups_and_incomplete_new_rows(data):
    design = from_formula("y ~ . - hits - tries - status + (1 | site) + offset(z)", data)
    assert design.terms.names == ("x",)
    assert (design.grouping.name, design.grouping.levels) == ("site", ("a", "b", "c"))
    assert_array_equal(np.array(design.grouping.levels)[design.rows.groups], data.site)
    new = design.new_rows({"x": [1] * 4, "z": [2, 2, 2, None], "site": ["b", "new", None, "b"]})
    assert_array_equal(new.groups, [1, -1, -1, -1])
    assert_array_equal(np.c_[new.X, new.offset], [[1, 2]] * 2 + [[np.nan] * 2] * 2)
    assert_array_equal(design.new_rows({"x": [1], "z": [2]}).groups, [-1])


def test_many_groups_take_no_columns():
    x, y = np.random.default_rng(0).normal(size=(2, 40_000))
    design = from_formula("y ~ . + (1|id)", {"x": x, "y": y, "id": np.arange(40_000) // 2})
    assert (design.rows.X.shape[1], len(design.grouping.levels)) == (1, 20_000)


@pytest.mark.parametrize("column", ["hits", "tries", "z", "site"])
def test_missing_values_count(data, column):
    formula, data = (
        "p(hits, tries) ~ x + offset(z) + (1|site)",
        data.assign(**{column: data[column].mask(data.index == 3)}),
    )
    with pytest.raises(ValueError, match=f"row 3 has a missing value in '{column}'"):
        from_formula(formula, data)
    assert len(from_formula(formula, data, drop_missing=True).rows.groups) == N - 1


def test_arrays(data):
    design = from_arrays(data[["x"]], data.y, event=data.status == "dead", offset=data.z)
    assert_array_equal([design.rows.event, design.rows.offset], [data.status == "dead", data.z])
    assert_array_equal(design.new_rows([1, 2], offset=3).offset, [3, 3])
    with pytest.raises(ValueError, match="new rows need offset="):
        design.new_rows([1, 2])
    assert_array_equal(from_arrays(data.x, data.hits, trials=data.tries).rows.trials, data.tries)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(y, status) ~ x", r'Surv\(y, status == "dead"\)'),
        ("Surv(x) ~ z", r"expected Surv\(time, event\)"),
        ("Surv(y, hits) ~ hits", "also among the predictors"),
        ("p(hits) ~ x", r"expected p\(successes, trials\)"),
        ("I(x > 0) ~ z", "constant: every row has 'True'"),
        ("y ~ x * offset(z)", "on its own"),
        ("y ~ x + offset(site)", "must be numeric"),
        ("y ~ x + offset(poly(z, 2))", "one column"),
        ("y ~ x + offset(log(hits))", "infinite"),
        *[
            (f"y ~ z + {term}", "one random intercept")
            for term in [
                "(x|site)",
                "(1|site/status)",
                "(1|site) + (1|status)",
                "x:(1|site)",
                "(1||site)",
            ]
        ],
    ],
)
def test_refusals(data, formula, message):
    with pytest.raises(ValueError, match=message):
        from_formula(formula, data)


@pytest.mark.parametrize(
    "formula", ["p(hits, tries) ~ site", "Surv(y, hits) ~ site", "y ~ status + (1|site)"]
)
def test_streams_and_tests_refuse_what_they_cannot_fit(data, formula):
    with pytest.raises(ValueError, match="cannot be streamed"):
        from_formula(formula, dd.from_pandas(data, npartitions=2))
    for family in (gpm.Subsets(), gpm.Partitions()):
        with pytest.raises(ValueError, match=r"normal errors|one column on its right"):
            gpm.select_by_tests(formula, data, family=family)


def test_selection_by_tests_takes_off_the_offset(data):
    one, other = (
        gpm.select_by_tests(formula, data, family=gpm.Polynomials(2)).table.statistic
        for formula in ("y ~ x + offset(z)", "I(y - z) ~ x")
    )
    assert_allclose(one, other)


@pytest.mark.parametrize("response", ["Surv(x, y, hits)", "Surv(x, time2=y, event=hits)"])
def test_delayed_entry_is_refused_by_name(data, response):
    with pytest.raises(ValueError, match="delayed entry is unsupported"):
        gpm.Model(f"{response} ~ z", data)


def test_the_advice_for_an_exposure_of_zero_works(data):
    data.loc[7, "z"] = 0
    formula = "hits ~ x + offset(log(z))"
    with pytest.raises(ValueError, match=r'row 7.*data\[data\["z"\] != 0\].*--drop-missing'):
        gpm.Model(formula, data, family="poisson")
    emptied = data.assign(z=data.z.replace(0, np.nan))
    for rows in data[data["z"] != 0], emptied:
        model = gpm.Model(formula, rows, family="poisson", drop_missing=True)
        assert len(model.design.rows.y) == N - 1


@pytest.mark.parametrize(("groups", "advice"), [(2, "list it in always"), (30, "is no cure")])
def test_a_forced_factor_is_advised_only_for_large_groups(data, groups, advice):
    with pytest.raises(ValueError, match=f"needs normal errors.*{advice}"):
        gpm.Model("status ~ x + (1|site)", data.assign(site=np.arange(N) % groups))
