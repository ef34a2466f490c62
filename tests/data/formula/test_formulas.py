"""Formulas on data frames: terms, coding, validation and new data."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gpm.data.advice import quoted
from gpm.data.formula import from_formula
from gpm.data.formula.syntax import excluding

N = 90


@pytest.fixture
def data():
    rng = np.random.default_rng(1)
    numbers = {name: rng.uniform(1, 3, N) for name in "yxz"}
    return pd.DataFrame(numbers | {"f": rng.choice([*"abc"], N), "g": rng.choice([*"uv"], N)})


def projector(*blocks):
    X = np.column_stack([np.ones(N), *blocks])
    return X @ np.linalg.pinv(X, rtol=1e-10)


def span(design, terms):
    return projector(design.rows.X[:, np.isin(design.terms.term_of_column, terms)])


class TestTerms:
    @pytest.mark.parametrize(
        ("formula", "names", "widths", "parents"),
        [
            ("y ~ .", "x z f g", [1, 1, 2, 1], [(), (), (), ()]),
            ("y ~ 1 + . - z - g", "x f", [1, 2], [(), ()]),
            ("y ~ x:f + f + x + f:x", "f x x:f", [2, 1, 2], [(), (), (0, 1)]),
            ("y ~ f / x", "f f:x", [2, 3], [(), (0,)]),
            ("y ~ (x + z + g)^2 - z:x", "x z g x:g z:g", [1] * 5, [(), (), (), (0, 2), (1, 2)]),
            ("y ~ x + x:z + x:z:g", "x x:z x:z:g", [1, 1, 1], [(), (0,), (1,)]),
            ("y ~ poly(x,3) + cr(z,df=4)", "poly(x,3) cr(z,df=4)", [3, 3], [(), ()]),
            ("I(y - x) ~ x + z", "x z", [1, 1], [(), ()]),
        ],
    )
    def test_structure(self, data, formula, names, widths, parents):
        terms = from_formula(formula, data).terms
        assert terms.names == tuple(names.split())
        assert terms.widths.tolist() == widths
        assert list(terms.parents) == parents

    def test_values(self, data):
        design = from_formula("log(y) ~ x * f", data)
        dummies = np.column_stack([data.f == "b", data.f == "c"])
        assert design.terms.columns == ("x", "f[T.b]", "f[T.c]", "x:f[T.b]", "x:f[T.c]")
        products = (data[["x"]] - data.x.mean()).values * (dummies - dummies.mean(axis=0))
        assert_allclose(design.rows.X, np.c_[data.x, dummies, products])
        assert_allclose(design.rows.y, np.log(data.y))

    def test_an_interaction_alone_spans_its_cells(self, data):
        cells = pd.get_dummies(data.f + data.g).to_numpy(float)
        means, slopes = from_formula("y ~ f:g", data), from_formula("y ~ x:f:g", data)
        assert (means.terms.widths[0], slopes.terms.widths[0]) == (5, 6)
        assert_allclose(span(means, [0]), projector(cells), atol=1e-10)
        assert_allclose(span(slopes, [0]), projector(cells * data[["x"]].values), atol=1e-10)

    @pytest.mark.parametrize("heredity", ["strong", "weak", "none"])
    @pytest.mark.parametrize(
        "right", ["x * f * g", "f:g", "x:f + x:g", "f / g", "x + x:f:g", "f:g + g:b", "x * b"]
    )
    def test_no_model_depends_on_the_reference_level(self, data, right, heredity):
        data["b"] = data.z > 2
        turned = data.assign(
            f=pd.Categorical(data.f, [*"cab"]), g=pd.Categorical(data.g, [*"vu"]), b=~data.b
        )
        one, other = (from_formula(f"y ~ {right}", d, heredity=heredity) for d in (data, turned))
        parents = one.terms.parents
        for size in range(1, len(parents) + 1):
            for model in combinations(range(len(parents)), size):
                if heredity != "strong" or all({*parents[term]} <= {*model} for term in model):
                    assert_allclose(span(one, model), span(other, model), atol=1e-9)

    def test_unused_and_chosen_levels(self, data):
        data["f"] = pd.Categorical(data.f, ["never", "c", "a", "b"])
        design = from_formula("y ~ f + C(g, Treatment('v'))", data)
        assert design.terms.columns == ("f[T.a]", "f[T.b]", "C(g, Treatment('v'))[T.u]")

    def test_dates_durations_booleans_and_nullable_numbers(self, data):
        days = np.arange(N) ** 2
        odd = data[["y"]].assign(
            when=pd.Timestamp("1970-01-01", tz="UTC") + pd.to_timedelta(days, "D"),
            lasted=pd.to_timedelta(days % 7 * 12, "h"),
            flag=pd.array(days % 2 == 1, dtype="boolean"),
            count=pd.array(days % 11, dtype="Int64"),
        )
        expected = np.c_[days, days % 7 / 2, days % 2, days % 11]
        for frame in (odd, odd.convert_dtypes(dtype_backend="pyarrow")):
            assert_array_equal(from_formula("y ~ .", frame).rows.X, expected)

    @pytest.mark.parametrize("convert", [pl.from_pandas, lambda frame: frame.to_dict("list")])
    def test_other_frames(self, data, convert):
        design, expected = from_formula("y ~ .", convert(data)), from_formula("y ~ .", data)
        assert_array_equal(design.rows.X, expected.rows.X)
        assert_array_equal(design.encode(convert(data.head(2))), expected.rows.X[:2])

    def test_a_forced_interaction_needs_forced_parts(self, data):
        with pytest.raises(ValueError, match="'x:f' needs its parts forced too: 'f'"):
            from_formula("y ~ z + x * f", data, always=["x", "x:f"])
        design = from_formula("y ~ z + x * f", data, always=["x", "x:f"], heredity="weak")
        assert design.terms.candidates == ("z", "f")

    def test_weights_by_name_or_value(self, data):
        named = from_formula("y ~ .", data, weights="z")
        given = from_formula("y ~ . - z", data, weights=data.z.tolist())
        assert named.terms.names == ("x", "f", "g")
        assert_array_equal(named.statistics.columns, given.statistics.columns)
        assert_allclose(named.statistics.response_on_forced, np.average(data.y, weights=data.z))


class TestNames:
    def test_any_name_works_with_a_dot(self):
        names = [0, ("a", 1), "C", "np", "Intercept", "a`b", "a:b", "1", ".", "", "1/0", "exit()"]
        X = np.random.default_rng(0).normal(size=(N, len(names) + 1))
        frame = pd.DataFrame(X, columns=[*names, "y"])
        design = from_formula("y ~ .", frame)
        assert design.terms.names == tuple(map(str, names))
        assert_array_equal(design.encode(frame.iloc[:, ::-1]), X[:, :-1])

    @settings(max_examples=60, deadline=None, derandomize=True)
    @given(st.text("a `\\'\"().~0{}%\n", min_size=1, max_size=5))
    def test_any_name_can_be_quoted(self, name):
        frame = pd.DataFrame({name: [1.0, 4, 2, 8], "x": [0, 1, 5, 2], "y": [3, 1, 4, 1]})
        assert from_formula(f"{quoted(name)} ~ .", frame).response == name
        assert from_formula(excluding("y~.", [name]), frame).terms.names == ("x",)

    def test_columns_named_like_functions_or_attributes(self, data):
        frame = data.rename(columns={"x": "np", "z": "M.F", "f": "C", "y": "a b"})
        design = from_formula("exp(`a b`) ~ np.log(np) + log(M.F) + C(C)", frame)
        assert_allclose(design.rows.X[:, :2], np.log(data[["x", "z"]]))
        assert_allclose(design.rows.y, np.exp(data.y))

    def test_a_column_named_like_an_interaction_stays_apart(self, data):
        design = from_formula("y ~ `x:z` + x:z", data.assign(**{"x:z": np.sqrt(data.x)}))
        assert design.terms.names == ("x:z", "x:z'")
        assert_allclose(design.rows.X, np.c_[np.sqrt(data.x), data.x * data.z])


def changed(column, row, value):
    return lambda d: d.assign(**{column: [*d[column][:row], value, *d[column][row + 1 :]]})


class TestRefusals:
    @pytest.mark.parametrize(
        ("formula", "message"),
        [
            ("y ~ x - 1", "intercept"),
            ("y ~ 0 + x", "intercept"),
            ("y ~ -1 + x", "intercept"),
            ("y ~ 1", "no terms"),
            ("x + z", "response ~ terms"),
            ("", "response ~ terms"),
            ("y + x ~ z", "one column"),
            ("y ~ x +", "cannot read"),
            ("y ~ (x", "cannot read"),
            ("y ~ x | g", "operator"),
            ("y ~ xx", "no column 'xx'. Did you mean 'x'"),
            ("y ~ . - id", "no column 'id'"),
            ("y ~ x + y", "response 'y' is also among"),
            ("log(y) ~ x:y", "also among"),
            ("f ~ x", "'f' must be numeric or have two values, but it has 'a', 'b', 'c'"),
            ("y ~ log(x - 2)", r"'log\(x - 2\)' is undefined in row"),
            ("y ~ log(f)", r"cannot compute 'log\(f\)'"),
            ("y ~ nope(x)", "no function 'nope'"),
            ("y ~ np.mean(x)", "a value for each row"),
            ("y ~ poly(x, 1000000)", "over the limit"),
            ("y ~ x + x^2", r"write I\(x\*\*2\)"),
            ("y ~ poly(x, 0)", "a value for each row"),
            ("y ~ C(f, levels=3)", "list of levels"),
            ("y ~ C(x)", "90 different values"),
            ("y ~ C(f, Treatment('q'))", "contrasts"),
        ],
    )
    def test_formulas(self, data, formula, message):
        with pytest.raises(ValueError, match=message):
            from_formula(formula, data)

    @pytest.mark.parametrize(
        ("spoil", "message"),
        [
            (changed("x", 4, np.nan), "row 4 has a missing value in 'x'"),
            (changed("f", 5, None), "row 5 has a missing value in 'f'"),
            (changed("f", 5, ""), "row 5 has a missing value in 'f'"),
            (changed("z", 6, np.inf), "'z' is infinite in row 6"),
            (changed("y", 6, -np.inf), "'y' is infinite in row 6"),
            (changed("x", 7, "<0.01"), "'x' looks numeric, but row 7 has '<0.01'"),
            (lambda d: d.assign(x=["0", "1", "n.d."] * 30), "row 2 has 'n.d.'"),
            (lambda d: d.assign(x=["1,500", "2,500"] * 45), "two ways.*decimal"),
            (lambda d: d.assign(x=["1", "2"] * 45), "stored as labels"),
            (lambda d: d.assign(x=["01/02/2024", "02/02/2024"] * 45), "dates as text"),
            (lambda d: d.assign(id=[f"P{i}" for i in range(N)]), "'id' has 90 .* identifier"),
            (lambda d: d.assign(x=d.x * 1j), "'x' holds complex"),
            (lambda d: d.assign(y=0.1), "response 'y' is constant"),
            (lambda d: d.assign(x=np.sign(d.x - 2) * 1.7e308), "overflow"),
            (lambda d: d.head(2), "too few rows"),
            (lambda d: d.head(0), "too few rows"),
            (lambda d: d.rename(columns={"z": "x"}), "more than one column is named 'x'"),
            (lambda d: {"y": d.y.values, "x": d.x.values[1:]}, "'y' has 90, 'x' has 89"),
            (lambda d: pl.from_pandas(d).lazy(), "collect"),
            (lambda d: d.to_numpy(), "expected a data frame"),
        ],
    )
    def test_data(self, data, spoil, message):
        with pytest.raises(ValueError, match=message):
            from_formula("y ~ .", spoil(data))

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"weights": np.arange(N)}, "positive and finite; row 0 has 0"),
            ({"weights": np.ones(3)}, "3 values, but the data has 90 rows"),
            ({"weights": "w"}, "no column 'w'"),
            ({"weights": pd.Series(np.ones(N))[::-1]}, "another order"),
            ({"always": ["w"]}, "always names 'w'"),
        ],
    )
    def test_options(self, data, options, message):
        with pytest.raises(ValueError, match=message):
            from_formula("y ~ .", data, **options)

    @pytest.mark.parametrize("term", ["I(x)", "log(x)", "scale(x)", "x:f"])
    def test_stray_text_is_named_inside_any_term(self, data, term):
        with pytest.raises(ValueError, match="looks numeric, but row 2 has '<1'"):
            from_formula(f"y ~ {term}", data.assign(x=["1", "2", "<1"] * 30))

    def test_limits(self):
        wide = pd.DataFrame(np.zeros((3, 700))).rename(columns={0: "y"})
        with pytest.raises(ValueError, match="interactions are over the limit"):
            from_formula("y ~ .^2", wide)
        rows = np.arange(4000)
        tall = pd.DataFrame({"y": rows, "a": rows % 1001, "b": rows % 400, "c": rows % 401})
        with pytest.raises(ValueError, match=r"1,001 levels of 'C\(a\)'"):
            from_formula("y ~ C(a)", tall)
        with pytest.raises(ValueError, match="cells"):
            from_formula("y ~ C(b) * C(c)", tall)

    def test_dropped_rows_are_counted_and_leave_no_trace(self, data):
        data.loc[3, ["x", "f"]], data.loc[8, "z"] = (np.nan, "rare"), np.nan
        options = {"weights": "z", "drop_missing": True}
        design = from_formula("y ~ scale(x) + f", data.assign(unused=np.nan), **options)
        clean = from_formula("y ~ scale(x) + f", data.dropna(), **options)
        assert (design.dropped_rows, design.statistics.n) == (2, N - 2)
        assert_array_equal(design.rows.X, clean.rows.X)

    def test_a_row_number_is_pointed_out(self, data, caplog):
        from_formula("y ~ . + trend", data.assign(id=range(N), trend=np.arange(N) ** 2))
        assert "'id' counts the rows" in caplog.text


class TestNewData:
    FORMULA = "y ~ scale(x) * f + bs(z, df=4) + poly(x * z, 2) + C(g, contr.sum)"

    def test_transforms_are_reused_on_one_row_in_any_column_order(self, data):
        design = pickle.loads(pickle.dumps(from_formula(self.FORMULA, data)))
        row = data.iloc[5, :0:-1]
        for new in (data.iloc[[5], :0:-1], row, row.to_dict()):
            assert_allclose(design.encode(new), design.rows.X[[5]])

    @pytest.mark.parametrize("column", "xzfg")
    def test_a_missing_value_spoils_its_row_alone(self, data, column):
        design = from_formula(self.FORMULA, data)
        X = design.encode(changed(column, 1, None)(data.head(3)))
        assert np.isnan(X[1]).all()
        assert_allclose(X[::2], design.rows.X[:3:2])
        assert np.isnan(design.encode(data.head(1).assign(**{column: None}))).all()

    def test_a_spline_extends_past_the_training_range(self, data):
        design = from_formula("y ~ bs(x, df=3)", data)
        cubic = np.polynomial.polynomial.polyfit(data.x, design.rows.X, 3)
        assert_allclose(design.encode({"x": [4.0]})[0], 4.0 ** np.arange(4) @ cubic)

    @pytest.mark.parametrize(
        ("spoil", "message"),
        [
            (changed("f", 2, "q"), "'f' has the unseen level 'q' in row 2"),
            (changed("x", 2, "n.d."), "'x' must be numeric, but row 2 has 'n.d.'"),
            (changed("x", 2, np.inf), "'x' is infinite in row 2"),
            (lambda d: d.drop(columns="z"), "no column 'z'"),
        ],
    )
    def test_faults_are_named(self, data, spoil, message):
        with pytest.raises(ValueError, match=message):
            from_formula("y ~ .", data).encode(spoil(data))

    @pytest.mark.parametrize("term", ["I(x - x.mean())", "np.cumsum(x)", "I(x > x.median())"])
    def test_a_transform_that_cannot_be_reused_is_refused(self, data, term):
        with pytest.raises(ValueError, match="depends on the other rows"):
            from_formula(f"y ~ {term}", data).encode(data.head(2))

    def test_dates_and_numbers_do_not_stand_in_for_each_other(self, data):
        dated = data.assign(x=pd.Timestamp("2020") + pd.to_timedelta(data.x, unit="D"))
        for train, new in (data, dated), (dated, data):
            with pytest.raises(ValueError, match="'x' must hold dates or durations in both"):
                from_formula("y ~ x + z", train).encode(new)


def test_conditions_add_up_as_numbers(data):
    design = from_formula("y ~ I((x > 2) + (z > 2)) + I((x > 2) - (z > 2))", data)
    first, second = (data[name].gt(2).astype(int) for name in "xz")
    assert_array_equal(design.rows.X, np.column_stack([first + second, first - second]))


@pytest.mark.parametrize(
    ("term", "message"), [("I(x^2)", r"a power is \*\*"), ("log(x, z)", "takes 1 argument")]
)
def test_habits_from_r_are_refused(data, term, message):
    with pytest.raises(ValueError, match=message):
        from_formula(f"y ~ {term}", data)


@pytest.mark.parametrize("drop_missing", [False, True])
def test_an_empty_column_is_named(data, drop_missing):
    with pytest.raises(ValueError, match="every value of 'notes' is missing"):
        from_formula("y ~ .", data.assign(notes=None), drop_missing=drop_missing)
