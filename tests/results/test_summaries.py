import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from known import CRIME_INCLUSION
from results import ENGINES, assert_inclusion, crime, frame, run, standard_error
from scipy.special import logsumexp

import gpm

both = pytest.mark.parametrize("engine", ENGINES)


@both
def test_inclusion_is_in_design_order(engine):
    _, idata = crime(engine)
    table, expected = gpm.inclusion(idata), CRIME_INCLUSION["fixed-g-n", "uniform", ""]
    assert list(table.columns) == ["probability", "mcse", "prior", "log_bayes_factor", "is_bound"]
    assert list(table.index) == list(gpm.load_data("uscrime").columns.drop("y"))
    assert_inclusion(idata, expected[table.index])
    assert np.allclose(table.prior, 0.5)


def test_the_bayes_factor_survives_a_probability_that_rounds_to_one():
    data = frame().eval("y = y + 3 * a")
    model = gpm.Model("y ~ a + b", data, model_prior=gpm.Bernoulli(0.2))
    table = gpm.inclusion(run(model, "enumerate"))

    def evidence(*terms):
        without, with_b = (gpm.reference.log_marginal(model, [*terms, *b]) for b in ("", "b"))
        return logsumexp([without, with_b], b=[0.8, 0.2])

    assert table.probability["a"] == pytest.approx(1, abs=1e-15)
    assert table.log_bayes_factor["a"] == pytest.approx(evidence("a") - evidence(), abs=1e-6)


@both
def test_models_sizes_and_pairs_match_brute_force(engine):
    data = frame().eval("c = a + 0.1 * c")
    model = gpm.Model("y ~ .", data, prior=gpm.Robust(), model_prior=gpm.Uniform(), always=["d"])
    idata, exact = run(model, engine), gpm.reference.posterior(model)
    close = 1e-7 if engine == "enumerate" else 2.5 * standard_error(idata)
    names = np.array(model.design.terms.candidates)
    by_terms = {
        frozenset(["d", *names[gamma == 1]]): probability
        for gamma, probability in zip(exact.gamma, exact.probability, strict=True)
    }
    top = gpm.top_models(idata, 3)
    assert list(top.index) == [1, 2, 3]
    assert np.allclose(top.probability, np.sort(exact.probability)[:-4:-1], atol=close)
    assert np.allclose(top.probability, [by_terms[frozenset(t)] for t in top.terms], atol=close)
    assert list(top["size"]) == [len(terms) - 1 for terms in top.terms]
    assert len(gpm.top_models(idata, 1000)) <= 16

    sizes = gpm.model_size(idata)
    assert np.allclose(sizes.probability, exact.size_probability, atol=close)
    assert np.allclose(sizes.prior, np.array([1, 4, 6, 4, 1]) / 16)

    pairs = gpm.joint_inclusion(idata, names)
    assert pairs.index[0] == ("a", "c")
    for (i, first), (j, second) in itertools.combinations(enumerate(names), 2):
        one, other, row = exact.gamma[:, i], exact.gamma[:, j], pairs.loc[first, second]
        expected = exact.probability @ np.column_stack([one & other, one | other])
        assert np.allclose(row[["both", "either"]], expected, atol=2.5 * standard_error(idata))
    draws = idata["posterior/gamma"].sel(term=["a", "c"]).values.reshape(-1, 2)
    assert pairs.jointness.iloc[0] == pytest.approx(draws.all(1).sum() / np.sum(draws.sum(1) == 1))
    assert pairs.correlation.iloc[0] == pytest.approx(np.corrcoef(draws.T)[0, 1])
    assert gpm.joint_inclusion(idata, ["a", "d"]).correlation.isna().all()


def test_the_median_model_has_the_terms_above_one_half():
    expected = CRIME_INCLUSION["fixed-g-n", "uniform", ""]
    assert set(gpm.median_model(crime("enumerate")[1])) == set(expected.index[expected > 0.5])


def symmetric_data():
    """Three orthogonal columns with equal effects, so that any two are as good as any other."""
    data = pd.DataFrame(itertools.product([-1.0, 1.0], repeat=5), columns=list("abcde"))
    return data.eval("y = a + b + c + d * e / 2")


@both
def test_the_median_model_keeps_to_the_size_limit(engine):
    idata = run(gpm.Model("y ~ a + b + c", symmetric_data(), max_size=2), engine)
    assert gpm.inclusion(idata).probability.min() > 0.5
    assert len(gpm.median_model(idata)) == 2


@both
def test_the_median_model_is_not_singular(engine):
    data = symmetric_data().eval("c = a - b")
    with pytest.warns(UserWarning, match="probability zero"):
        model = gpm.Model("y ~ a + b + c", data.eval("y = y + 2 * a"))
    idata = run(model, engine)
    assert gpm.inclusion(idata).probability.min() > 0.5
    assert len(gpm.median_model(idata)) == 2


@both
def test_the_median_model_keeps_to_weak_heredity(engine):
    data = symmetric_data().eval("y = a * b * c + d * e / 2")
    idata = run(gpm.Model("y ~ a + b + c + a:b:c", data, heredity="weak"), engine)
    probability = gpm.inclusion(idata).probability
    assert list(probability.index[probability > 0.5]) == ["a:b:c"]
    assert gpm.median_model(idata) in [[parent, "a:b:c"] for parent in "abc"]


@pytest.mark.parametrize("level", [1e-6, 0.01, 0.05, 0.2, 0.9])
def test_selection_by_fdr_is_the_longest_list_within_the_level(level):
    idata = run(gpm.Model("y ~ .", gpm.load_data("uscrime"), always=["So"]), "enumerate", draws=5)
    wrong = (1 - gpm.inclusion(idata).probability.drop("So")).sort_values()
    longest = max((k for k in range(1, 15) if wrong[:k].mean() <= level), default=0)
    assert set(gpm.select_by_fdr(idata, level)) == {"So", *wrong.index[:longest]}


def test_summaries_of_wide_data_copy_neither_the_draws_nor_form_all_pairs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 5000))
    model = gpm.Model.from_arrays(X, X[:, 7] + rng.normal(size=40), max_size=1)
    idata = run(model, "enumerate")
    tracemalloc.start()
    for summary in gpm.inclusion, gpm.coefficients, gpm.top_models, gpm.joint_inclusion:
        summary(idata)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < idata["posterior/beta"].nbytes / 5
    with pytest.raises(ValueError, match="limit is 1,000"):
        gpm.joint_inclusion(idata, 5000)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda idata: gpm.coefficients(idata, 90), "prob must"),
        (lambda idata: gpm.top_models(idata, 0), "n must"),
        (lambda idata: gpm.select_by_fdr(idata, 5), "level must"),
        (lambda idata: gpm.joint_inclusion(idata, ["Ed", "ed"]), "cannot find 'ed'"),
        (lambda idata: gpm.joint_inclusion(idata, []), "empty"),
        (lambda idata: gpm.inclusion(xr.DataTree()), "expected a result"),
        (lambda idata: gpm.median_model(idata["posterior"]), "expected a result"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(crime("enumerate")[1])


def test_pruning_never_overstates_the_evidence():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 22))
    model = gpm.Model.from_arrays(X, 5 * X[:, 0] + X[:, 1] + rng.normal(size=120))
    exact, pruned = (
        gpm.inclusion(model.enumerate(tolerance=tolerance, draws=10)).log_bayes_factor
        for tolerance in (0, 1e-3)
    )
    assert (pruned / exact).between(0, 1 + 1e-9).all()
    assert pruned["x1"] > np.log(1e3) - 0.01
    assert np.allclose(pruned[2:], exact[2:], atol=0.05)


def test_a_predictor_named_intercept_has_a_row_of_its_own():
    data = frame()[["y", "a"]].rename(columns={"a": "Intercept"})
    for model in gpm.Model("y ~ .", data), gpm.Model.from_arrays(data[["Intercept"]], data.y):
        assert list(gpm.coefficients(run(model, "enumerate")).index) == ["Intercept", "Intercept'"]
