"""The kinds of fault that users of other variable-selection tools report, through both engines."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from results import ENGINES, assert_inclusion, frame, run, standard_error
from scipy import stats

import gpm

pytestmark = pytest.mark.parametrize("engine", ENGINES)

PRIORS = [
    gpm.ScaledInvChi2(nu=1),
    gpm.ScaledInvChi2(nu="p"),
    gpm.ScaledInvChi2(approximate=True),
    gpm.ZellnerSiow(),
    gpm.HyperG(),
    gpm.HyperGN(),
    gpm.BetaPrime(2, 0.5),
    gpm.GeneralizedG(),
    gpm.Robust(),
    gpm.FixedG("n"),
    gpm.LocalEmpiricalBayes(),
    gpm.BIC(),
    gpm.CustomPrior(lambda g: -2 * np.log1p(g)),
]


def checked(model, engine):
    """A result whose probabilities and coefficients agree with brute force."""
    idata, exact = run(model, engine, draws=400), gpm.reference.posterior(model)
    assert_inclusion(idata, exact.inclusion)
    assert gpm.model_size(idata).probability.sum() == pytest.approx(1)
    table = gpm.coefficients(idata)
    assert np.isfinite(table).all(axis=None)
    # A term that only a few draws hold has a skewed mean, far from normal.
    often = exact.inclusion.to_numpy()[model.design.terms.term_of_column] > 0.02
    error = np.abs(table["mean"].iloc[1:].to_numpy() - exact.mean)
    assert np.all((error <= 5 * standard_error(idata) * exact.sd)[often])
    return idata


def assert_same_posterior(model, other, engine):
    assert_inclusion(run(model, engine, draws=400), gpm.reference.posterior(other).inclusion)


def drawn(idata, *terms):
    return idata["posterior/gamma"].sel(term=list(terms)).values.reshape(-1, len(terms)) == 1


class TestOverflow:
    @pytest.mark.parametrize("prior", [gpm.HyperG(), gpm.Robust(), gpm.ZellnerSiow()], ids=repr)
    @pytest.mark.parametrize(("n", "noise"), [(100_000, 1.0), (200, 1e-4)])
    def test_many_rows_or_a_very_strong_signal(self, engine, prior, n, noise):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n, 3))
        y = X @ [3, 3 * noise / np.sqrt(n), 0] + noise * rng.normal(size=n)
        idata = checked(gpm.Model.from_arrays(X, y, prior=prior), engine)
        g = idata["posterior/g"].values
        assert np.all(np.isfinite(idata["sample_stats/lp"]))
        assert np.all((g > 0) & (g / (1 + g) <= 1))
        assert gpm.inclusion(idata).probability.iloc[0] == pytest.approx(1, abs=1e-12)
        assert gpm.inclusion(idata).log_bayes_factor.iloc[0] > 100
        assert gpm.top_models(idata).probability.sum() == pytest.approx(1, abs=0.01)


class TestRank:
    def test_a_duplicated_column(self, engine):
        with pytest.warns(UserWarning, match="'copy'"):
            model = gpm.Model("y ~ a + b + copy", frame().eval("copy = a"))
        idata = checked(model, engine)
        assert not drawn(idata, "a", "copy").all(axis=1).any()
        assert np.allclose(gpm.inclusion(idata).probability[["a", "copy"]], 0.5, atol=0.03)
        assert gpm.joint_inclusion(idata).either["a", "copy"] > 0.99

    def test_a_full_set_of_dummies(self, engine):
        data = pd.get_dummies(frame(), dtype=float)
        with pytest.warns(UserWarning, match="f_mid"):
            model = gpm.Model("y ~ a + f_high + f_low + f_mid", data, prior=gpm.HyperG())
        idata = checked(model, engine)
        assert not drawn(idata, "f_high", "f_low", "f_mid").all(axis=1).any()
        assert np.isfinite(model.predict(idata, data)).all(axis=None)

    @pytest.mark.parametrize("p", [7, 9])
    def test_no_more_rows_than_columns(self, engine, p):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(7, p))
        model = gpm.Model.from_arrays(X, 2 * X[:, 0] + rng.normal(size=7), prior=gpm.FixedG("n"))
        idata = checked(model, engine)
        assert gpm.model_size(idata).index.max() == 5
        for estimator in "average", "best", "median":
            table = model.predict(idata, X, estimator=estimator)
            assert np.all((table.lower < table["mean"]) & (table["mean"] < table.upper))


class TestPriorBookkeeping:
    def test_forced_terms_with_bernoulli(self, engine):
        model = gpm.Model("y ~ .", frame(), always=["d", "f"], model_prior=gpm.Bernoulli(0.2))
        idata = checked(model, engine)
        table = gpm.inclusion(idata)
        assert np.allclose(table.prior, [0.2, 0.2, 0.2, 1, 1])
        assert list(table.probability[["d", "f"]]) == [1, 1]
        assert drawn(idata, "d", "f").all()
        assert np.allclose(gpm.model_size(idata).prior, stats.binom.pmf(range(4), 3, 0.2))

    @pytest.mark.parametrize(
        ("options", "sizes"),
        [
            ({"model_prior": gpm.BetaBinomial(), "max_size": 2}, [1, 1, 1]),
            ({"model_prior": gpm.Uniform(), "max_size": 2}, [1, 5, 10]),
            ({"model_prior": gpm.SizePrior([1, 0, 2, 5])}, [1, 0, 2, 5]),
        ],
    )
    def test_a_truncated_or_given_size_prior(self, engine, options, sizes):
        idata = checked(gpm.Model("y ~ .", frame(), **options), engine)
        sizes = np.array(sizes) / sum(sizes)
        assert np.allclose(gpm.model_size(idata).prior, sizes)
        assert np.allclose(gpm.inclusion(idata).prior, sizes @ np.arange(len(sizes)) / 5)

    @pytest.mark.parametrize(
        ("heredity", "prior"),
        [("strong", [3 / 5, 3 / 5, 1 / 5]), ("weak", [4 / 7, 4 / 7, 3 / 7]), ("none", [0.5] * 3)],
    )
    def test_heredity(self, engine, heredity, prior):
        data = frame().eval("y = y - a + 0.5 * c * d")
        model = gpm.Model("y ~ c * d", data, heredity=heredity, model_prior=gpm.Uniform())
        idata = checked(model, engine)
        assert np.allclose(gpm.inclusion(idata).prior, prior)

    @pytest.mark.parametrize("prior", PRIORS, ids=repr)
    def test_every_prior_with_a_factor_heredity_weights_and_a_forced_term(self, engine, prior):
        options = {"always": ["a"], "weights": np.resize([1.0, 3.0], 60), "prior": prior}
        checked(gpm.Model("y ~ a + b * f", frame(), **options), engine)

    @pytest.mark.parametrize(
        ("model_prior", "expected"),
        [
            (gpm.Bernoulli([0.1, 0.5, 0.9]), [0.1, 0.5, 0.9]),
            (gpm.BetaBinomial(1, 3), [0.25] * 3),
            (gpm.Nested(), [0.75, 0.5, 0.25]),
        ],
        ids=repr,
    )
    def test_every_prior_on_models(self, engine, model_prior, expected):
        idata = checked(gpm.Model("y ~ a + f + b", frame(), model_prior=model_prior), engine)
        assert np.allclose(gpm.inclusion(idata).prior, expected)


class TestShapes:
    def test_one_predictor_and_one_new_row(self, engine):
        data = frame()
        model = gpm.Model("y ~ b", data)
        idata = checked(model, engine)
        assert idata["posterior/beta"].shape == idata["posterior/gamma"].shape == (4, 400, 1)
        assert len(gpm.inclusion(idata)) == 1
        assert len(gpm.coefficients(idata)) == 2
        assert gpm.top_models(idata).shape == (2, 3)
        assert gpm.joint_inclusion(idata).empty
        for estimator, interval in itertools.product(["average", "best"], ["observation", "mean"]):
            options = {"estimator": estimator, "interval": interval}
            one = model.predict(idata, data[5:6], **options)
            pd.testing.assert_frame_equal(one, model.predict(idata, data, **options)[5:6])


class TestNewData:
    @pytest.fixture
    def predict(self, engine):
        model = gpm.Model("y ~ scale(a) + poly(b, 2) + c + f", frame(), prior=gpm.HyperG())
        idata = run(model, engine, draws=100)
        return lambda new: model.predict(idata, new)

    def test_a_missing_value_spoils_its_own_row_alone(self, predict):
        new = frame()[:6].drop(columns="y")
        expected = predict(new)
        for row, column in enumerate("abcfd"):
            new.loc[row, column] = np.nan
        expected[:4] = np.nan
        pd.testing.assert_frame_equal(predict(new), expected)

    def test_columns_are_matched_by_name(self, predict):
        pd.testing.assert_frame_equal(predict(frame().iloc[:, ::-1]), predict(frame()))

    def test_transforms_and_levels_are_those_of_the_training_data(self, predict):
        data = frame()
        few = data[(data.f == "mid") & (data.a > 0)]
        pd.testing.assert_frame_equal(predict(few), predict(data).loc[few.index])

    def test_an_unseen_level_and_an_absent_column_are_named(self, predict):
        with pytest.raises(ValueError, match="extreme"):
            predict(frame().replace({"f": {"mid": "extreme"}}))
        with pytest.raises(ValueError, match="'c'"):
            predict(frame().drop(columns="c"))


class TestWeights:
    def test_unequal_weights_give_weighted_least_squares(self, engine):
        data = frame().eval("y = y + 2 * b")
        weights = np.random.default_rng(0).lognormal(size=60)
        model = gpm.Model("y ~ a + b", data, weights=weights, always=["a"], prior=gpm.BIC())
        idata = checked(model, engine)
        X = np.column_stack([np.ones(60), data[["a", "b"]]])
        inverse = np.linalg.inv(X.T * weights @ X)
        beta = inverse @ (X.T * weights) @ data.y
        sd = np.sqrt(np.diag(inverse) * (weights @ (data.y - X @ beta) ** 2) / (57 - 2))
        table, close = gpm.coefficients(idata), 4 * standard_error(idata)
        assert np.all(np.abs(table["mean"] - beta) < close * sd)
        assert np.allclose(table.sd, sd, rtol=close)
        assert np.allclose(model.predict(idata, data, estimator="best")["mean"], X @ beta)

    def test_only_the_ratios_of_weights_matter(self, engine):
        weights = np.resize([1.0, 5.0], 60)
        models = (gpm.Model("y ~ .", frame(), weights=c * weights) for c in (1e6, 1))
        assert_same_posterior(*models, engine)


class TestFactors:
    def test_one_name_is_a_prefix_of_another(self, engine):
        data = frame().assign(fl=np.resize(["ow", "a"], 60), f2=np.resize(list("wxyz"), 60))
        data["f2"] = data.f2.sample(frac=1, random_state=0).to_numpy()
        model = gpm.Model("y ~ f + fl + f2", data, prior=gpm.HyperG())
        idata = checked(model, engine)
        assert list(gpm.inclusion(idata).index) == ["f", "fl", "f2"]
        nonzero = idata["posterior/beta"].values.reshape(-1, 6) != 0
        assert np.array_equal(nonzero, np.repeat(drawn(idata, "f", "fl", "f2"), [2, 1, 3], axis=1))

    @pytest.mark.parametrize("heredity", ["strong", "weak", "none"])
    def test_another_reference_level(self, engine, heredity):
        data = frame()
        moved = data.assign(f=pd.Categorical(data.f, ["mid", "low", "high"]))
        options = {"prior": gpm.HyperG(), "heredity": heredity}
        model, other = (gpm.Model("y ~ a + b * f", each, **options) for each in (moved, data))
        assert_same_posterior(model, other, engine)


class TestUnits:
    def test_the_intercept_and_slopes_are_in_the_units_of_the_data(self, engine):
        data = frame().eval("y = y + 2 * b")
        data = data.assign(a=5e4 + 1e3 * data.a, b=-3 + 1e-4 * data.b, y=1e3 + 20 * data.y)
        idata = checked(gpm.Model("y ~ a + b", data, prior=gpm.FixedG(9)), engine)
        X = data[["a", "b"]]
        slopes = 0.9 * np.linalg.lstsq(X - X.mean(), data.y - data.y.mean())[0]
        expected = [data.y.mean() - X.mean() @ slopes, *slopes]
        table = gpm.coefficients(idata)
        assert np.all(np.abs(table["mean"] - expected) < 4 * standard_error(idata) * table.sd)


class TestMemory:
    def test_memory_does_not_grow_with_the_number_of_models(self, engine):
        rng, peaks = np.random.default_rng(0), []
        X, y = rng.normal(size=(100, 26)), rng.normal(size=100)
        for p in 20, 20, 26:
            model = gpm.Model.from_arrays(X[:, :p], y, prior=gpm.FixedG("n"))
            tracemalloc.start()
            run(model, engine, draws=50)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        assert peaks[2] < 2 * peaks[1] + 10e6
