"""The scikit-learn estimators."""

import logging
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.datasets import make_regression
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import gpm
from gpm import BMAClassifier, BMARegressor

BOTH = [BMARegressor, BMAClassifier]


def sample(name, columns=None):
    data = gpm.load_data(name)
    y = data.pop("y")
    return data if columns is None else data[columns], y


def simulated(kind, slopes, rows=200):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, len(slopes)))
    y = X @ slopes + rng.logistic(size=rows)
    return X, y > 0 if kind is BMAClassifier else y


@parametrize_with_checks([BMARegressor(), BMAClassifier()])
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", BOTH)
def test_new_rows_must_have_the_fitted_names(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())


def test_the_regressor_gives_the_brute_force_posterior():
    X, y = sample("uscrime", ["Ed", "Po1", "Po2", "Ineq", "So"])
    settings = {"prior": gpm.FixedG("n"), "model_prior": gpm.Bernoulli(0.3), "max_size": 3}
    fitted = BMARegressor(**settings).fit(X, y)
    model = gpm.Model.from_arrays(X, y, **settings)
    exact = gpm.reference.posterior(model)
    assert gpm.inclusion(fitted.idata_).index.tolist() == X.columns.tolist()
    np.testing.assert_allclose(fitted.inclusion_, exact.inclusion, atol=1e-9)
    mean, sd = fitted.predict(X, return_std=True)
    np.testing.assert_allclose(mean, y.mean() + (X - X.mean()) @ exact.mean, rtol=1e-5)
    np.testing.assert_allclose(sd, model.predict(fitted.idata_, X)["sd"])


def test_the_classifier_averages_the_chance_of_its_second_class():
    X, y = sample("birthwt", ["lwt", "smoke", "ht", "ui"])
    fitted = BMAClassifier(random_state=1).fit(X, y.map({0: "normal", 1: "low"}))
    assert fitted.classes_.tolist() == ["low", "normal"]
    exact = gpm.reference.posterior(gpm.Model.from_arrays(X, y))
    np.testing.assert_allclose(fitted.inclusion_, exact.inclusion, atol=1e-4)
    assert np.sign(fitted.slopes_).tolist() == [1, -1, -1, -1]
    low = fitted.predict_proba(X)[:, 0]
    assert low.mean() == pytest.approx(y.mean(), abs=0.01)
    assert ((fitted.predict(X) == "low") == (low > 0.5)).all()


def test_counts_are_predicted_on_their_own_scale():
    X, y = sample("biochemists", ["kid5", "ment"])
    fitted = BMARegressor(family="poisson", random_state=1).fit(X, y)
    assert fitted.predict(X).mean() == pytest.approx(y.mean(), rel=0.01)


@pytest.mark.parametrize("kind", BOTH)
@pytest.mark.parametrize("slopes", [[3, 0, 1.5, 0, 0, 0], [3, 2, 1.2], [0, 0, 0]])
def test_the_default_selection_is_the_real_features_in_any_units(kind, slopes):
    X, y = simulated(kind, slopes)
    selector = SelectFromModel(kind()).fit(X * 1e3 ** -np.arange(len(slopes)), y)
    assert selector.get_support().tolist() == [slope != 0 for slope in slopes]


def test_a_threshold_is_a_probability():
    X, y = sample("uscrime")
    selector = SelectFromModel(BMARegressor(), threshold=0.9).fit(X, y)
    probability = gpm.inclusion(gpm.Model.from_arrays(X, y).fit())["probability"]
    assert selector.get_feature_names_out().tolist() == X.columns[probability > 0.9].tolist()
    with pytest.raises(AttributeError, match="slopes_"):
        _ = selector.estimator_.coef_


@pytest.mark.parametrize("kind", BOTH)
def test_constant_and_copied_columns_pass_in_silence(kind):
    X, y = simulated(kind, [3, 0])
    fitted = kind().fit(np.column_stack([X, X[:, 0], np.ones(len(y))]), y)
    np.testing.assert_allclose(fitted.inclusion_[[0, 2, 3]], [0.5, 0.5, 0], atol=1e-6)
    assert fitted.support_[[0, 2]].sum() == fitted.support_.sum() == 1


@pytest.mark.parametrize("kind", BOTH)
def test_cross_validation_is_quiet_and_finds_the_better_setting(kind, caplog, capsys):
    X, y = simulated(kind, [3, 3, 0])
    kind().fit(X, y).predict(X)  # The first use may say that it compiles.
    caplog.clear(), capsys.readouterr()
    pipeline = make_pipeline(StandardScaler(), kind(prior=gpm.ZellnerSiow(), random_state=1))
    size = f"{kind.__name__.lower()}__max_size"
    with caplog.at_level(logging.INFO, "gpm"):
        search = GridSearchCV(pipeline, {size: [1, 2]}, cv=3).fit(X, y)
        assert cross_val_score(pipeline, X, y, cv=3).min() > 0.7
    assert search.best_params_ == {size: 2}
    assert (caplog.text, *capsys.readouterr()) == ("", "", "")


@pytest.mark.parametrize("kind", BOTH)
def test_a_sampled_fit_repeats_with_its_seed_and_survives_pickling(kind):
    X, y = simulated(kind, [4, 4] + [0] * 98, rows=80)
    fitted = kind(random_state=1).fit(X, y)
    assert np.flatnonzero(fitted.support_).tolist() == [0, 1]
    for other in pickle.loads(pickle.dumps(fitted)), clone(fitted).fit(X, y):
        np.testing.assert_array_equal(other.inclusion_, fitted.inclusion_)
        np.testing.assert_array_equal(other.predict(X), fitted.predict(X))


def test_a_fit_that_misses_its_target_warns():
    X, y = sample("growth")
    with pytest.warns(ConvergenceWarning, match="Raise budget"):
        BMARegressor(target_mcse=1e-5, budget=1, random_state=1).fit(X, y)


@pytest.mark.parametrize(("rows", "columns"), [(100, 10), (100, 100), (50, 200)])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_a_target_without_noise_is_recovered(rows, columns, form):
    shape = {"n_samples": rows, "n_features": columns, "n_informative": 4}
    X, y, slopes = make_regression(**shape, bias=7, coef=True, random_state=0)
    units = 10.0 ** np.linspace(-5, 5, columns)
    fitted = BMARegressor(random_state=1).fit(form(X * units), y)
    np.testing.assert_array_equal(fitted.inclusion_, slopes != 0)
    np.testing.assert_allclose(fitted.slopes_ * units, slopes)
    np.testing.assert_allclose(fitted.predict(form(X * units)), y)


def test_a_constant_target_is_predicted_and_replaces_the_last_fit():
    X, y = simulated(BMARegressor, [3, 0])
    fitted = BMARegressor(always=["x1"]).fit(X, y).fit(X, np.full(len(y), 2.5))
    assert fitted.idata_ is None
    assert fitted.support_.tolist() == [False, True]
    np.testing.assert_allclose(fitted.predict(X[:1], return_std=True), [[2.5], [0]])


def test_three_classes_need_one_model_each():
    X, y = simulated(BMARegressor, [8, 0])
    labels = np.digitize(y, [-4, 4])
    with pytest.raises(ValueError, match="Only binary.*3 classes.*OneVsRestClassifier"):
        BMAClassifier().fit(X, labels)
    assert OneVsRestClassifier(BMAClassifier(random_state=1)).fit(X, labels).score(X, labels) > 0.7


@pytest.mark.parametrize(
    ("estimator", "shape", "message"),
    [
        (BMARegressor(), (2, 3), "2 sample.*minimum of 3"),
        (BMAClassifier(), (2, 3), "2 sample.*minimum of 3"),
        (BMARegressor(), (4, 200_001), "200,001 columns are over the limit"),
        (BMARegressor(family="bernoulli"), (9, 2), "family must be.*'gaussian'"),
        (BMAClassifier(always=["age"]), (9, 2), "always names 'age'.*'x0', 'x1'"),
    ],
)
def test_refusals_name_the_cause(estimator, shape, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(np.random.default_rng(0).normal(size=shape), np.arange(shape[0]) % 2)


def test_gpm_does_without_scikit_learn_and_says_what_to_install():
    code = (
        "import sys; sys.modules['sklearn'] = None; import gpm;"
        "print([name for name in gpm.__all__ + dir(gpm) if 'BMA' in name]); gpm.BMARegressor"
    )
    run = subprocess.run([sys.executable, "-c", code], text=True, capture_output=True)
    assert run.stdout.strip() == "[]"
    assert 'pip install "scikit-learn' in run.stderr.splitlines()[-1]
