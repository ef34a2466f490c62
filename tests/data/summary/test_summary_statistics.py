import numpy as np
import pandas as pd
import pytest
from results import ENGINES, assert_inclusion, run

import gpm

pytestmark = pytest.mark.filterwarnings("ignore::gpm.data.rank.SingularWarning")


def summary_of(X, y):
    """The arguments of from_summary, with each t statistic from its own regression."""
    X, y = pd.DataFrame(X).rename(columns=str), np.asarray(y)
    x, y = X - X.mean(), y - y.mean()
    squares = (x**2).sum()
    slopes = y @ x / squares
    errors = np.sqrt((y @ y - slopes**2 * squares) / (len(y) - 2) / squares)
    return {"z": slopes / errors, "correlation": np.corrcoef(X.T), "n": len(y)}


def chain(n, p, seed, rho=0.9):
    X = np.random.default_rng(seed).normal(size=(n, p))
    for column in range(1, p):
        X[:, column] = rho * X[:, column - 1] + np.sqrt(1 - rho**2) * X[:, column]
    return X


def study(n, p, slope, seed=0):
    """The column "5" alone has an effect."""
    X = chain(n, p, seed)
    return summary_of(X, slope * X[:, 5] + np.random.default_rng([seed, 1]).normal(size=n))


def objections(idata):
    return [each.text for each in gpm.diagnose(idata).objections if "summary" in each.kind]


def crime():
    data = gpm.load_data("uscrime")
    data = (data - data.mean()) / data.std()
    return data, summary_of(data.drop(columns="y"), data["y"])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("options", [{}, {"always": ["Ed"], "prior": gpm.HyperG(), "max_size": 6}])
def test_own_correlations_give_the_fit_on_the_standardised_rows(engine, options):
    data, given = crime()
    rows = run(gpm.Model("y ~ .", data, **options), "enumerate")
    idata = run(gpm.Model.from_summary(**given, **options), engine, draws=250)
    assert_inclusion(idata, gpm.inclusion(rows)["probability"])
    assert not objections(idata)
    assert "summary statistics" in str(gpm.diagnose(idata))
    if engine == "enumerate":
        ours, theirs = (gpm.coefficients(each)[["mean", "sd"]] for each in (idata, rows))
        pd.testing.assert_frame_equal(ours, theirs, atol=2e-3)
        assert float(idata["exact/log_evidence"]) == pytest.approx(rows["exact/log_evidence"])


def wide():
    X = chain(40, 90, 0).round()
    X[:, 6] = X[:, 5]
    return X, X[:, 5] - X[:, 60] + np.random.default_rng(1).normal(size=40)


def test_more_columns_than_rows_and_copies_give_the_fit_on_the_rows():
    rows = run(gpm.Model.from_arrays(*wide(), max_size=3), "enumerate")
    idata = run(gpm.Model.from_summary(**summary_of(*wide()), max_size=3), "enumerate")
    assert_inclusion(idata, gpm.inclusion(rows)["probability"])


def test_nearly_dependent_columns_give_the_fit_on_the_rows():
    data = gpm.load_data("tecator")
    X, y = data.drop(columns="fat"), data["fat"]
    rows = run(gpm.Model.from_arrays(X, y, max_size=2), "enumerate")
    idata = run(gpm.Model.from_summary(**summary_of(X, y), max_size=2), "enumerate")
    np.testing.assert_allclose(*(gpm.inclusion(r)["probability"] for r in (idata, rows)), atol=1e-4)


@pytest.mark.parametrize(("places", "gap"), [(6, 0.01), (4, 0.02), (3, 0.1)])
def test_rounded_figures_are_accepted_and_change_little(places, gap):
    given = summary_of(*wide())
    exact = run(gpm.Model.from_summary(**given, max_size=3), "enumerate")
    rounded = given["z"].round(3), given["correlation"].round(places), given["n"]
    model = gpm.Model.from_summary(*rounded, max_size=3)
    assert "allowing for rounding" in repr(model)
    found = (gpm.inclusion(each)["probability"] for each in (run(model, "enumerate"), exact))
    np.testing.assert_allclose(*found, atol=gap)


def test_labels_are_matched_by_name():
    data, given = crime()
    shuffled = data.drop(columns="y").corr().iloc[::-1, np.roll(np.arange(15), 4)]
    models = (gpm.Model.from_summary(given["z"], R, 47) for R in (given["correlation"], shuffled))
    first, second = (model.log_bayes_factor(["Ed", "Po1", "Ineq"]) for model in models)
    assert first == pytest.approx(second)


def test_impossible_correlations_name_their_columns():
    R = np.eye(6)
    R[1, 2] = R[2, 1] = R[2, 4] = R[4, 2] = 0.9
    R[1, 4] = R[4, 1] = -0.9
    with pytest.raises(ValueError, match="not positive semidefinite") as error:
        gpm.Model.from_summary(np.ones(6), R, 500, names=list("abcdef"))
    assert {name for name in "abcdef" if repr(name) in str(error.value)} == set("bce")


@pytest.mark.parametrize(("n", "p"), [(200, 12), (60, 100)])
def test_a_reversed_sign_that_no_rows_could_give_is_refused(n, p):
    given = study(n, p, 1.0)
    given["z"]["6"] *= -1
    with pytest.raises(ValueError, match=r"z contradicts.* reversed in or beside '6'"):
        gpm.Model.from_summary(**given)


@pytest.mark.parametrize("options", [{}, {"panel_rows": 5_000}])
def test_a_reversed_sign_that_no_few_effects_explain_is_refused(options):
    rng = np.random.default_rng(0)
    X = 2 * rng.normal(size=(20_000, 1)) + rng.normal(size=(20_000, 30))
    given = summary_of(X, 0.03 * X[:, 5] + rng.normal(size=20_000))
    assert not objections(run(gpm.Model.from_summary(**given, max_size=3, **options), "enumerate"))
    given["z"]["6"] *= -1
    with pytest.raises(ValueError, match="reversed in or beside '6'"):
        gpm.Model.from_summary(**given, **options)


def test_true_effects_of_opposite_signs_are_fitted_and_objected_to_unless_vouched_for():
    X = chain(5_000, 12, 0)
    y = 0.5 * (X[:, 5] - X[:, 6]) + np.random.default_rng(1).normal(size=5_000)
    rows = run(gpm.Model.from_arrays(X[:, 5:], y), "enumerate")
    idata = run(gpm.Model.from_summary(**summary_of(X[:, 5:], y)), "enumerate")
    assert_inclusion(idata, gpm.inclusion(rows)["probability"])
    assert "A sign seems reversed" in objections(idata)[0]
    vouched = gpm.Model.from_summary(**summary_of(X[:, 5:], y), own_sample=True)
    assert not objections(run(vouched, "enumerate"))


@pytest.mark.parametrize("options", [{}, {"panel_rows": 500}])
def test_both_engines_agree_on_inexact_correlations(options):
    given = summary_of(*wide())
    model = gpm.Model.from_summary(
        given["z"].round(2), given["correlation"], 40, max_size=2, **options
    )
    exact = gpm.inclusion(run(model, "enumerate"))["probability"]
    assert_inclusion(run(model, "sample", draws=200), exact)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("panel_rows", "p"), [(200, 20), (40, 60)])
def test_a_panel_is_caught_and_once_declared_makes_no_false_certainty(seed, panel_rows, p):
    given = study(20_000, p, 0.3, seed)
    given["correlation"] = np.corrcoef(chain(panel_rows, p, 100 + seed).T)
    options = {"max_size": 4 if p > 20 else None}
    if panel_rows < p:
        with pytest.raises(ValueError, match=r"z contradicts.*panel_rows="):
            gpm.Model.from_summary(**given)
    else:
        assert "panel_rows=" in objections(run(gpm.Model.from_summary(**given), "enumerate"))[0]
    idata = run(gpm.Model.from_summary(**given, panel_rows=panel_rows, **options), "enumerate")
    assert gpm.inclusion(idata)["probability"].drop("5").max() < 0.9
    assert all("5" in terms for terms in gpm.credible_sets(idata)["terms"])
    assert gpm.inclusion(idata, groups={"near": list("34567")})["probability"]["near"] > 0.5


def test_many_true_effects_are_not_taken_for_a_panel():
    X = chain(5_000, 15, 0, rho=0.2)
    y = X[:, :10].sum(axis=1) + 5 * np.random.default_rng(1).normal(size=5_000)
    assert not objections(run(gpm.Model.from_summary(**summary_of(X, y)), "enumerate"))


def test_a_result_is_saved_and_reported(tmp_path):
    model = gpm.Model.from_summary([8, -8], [[1, 0.9], [0.9, 1]], 5_000)
    gpm.save(run(model, "enumerate"), tmp_path / "result.nc")
    gpm.write_report(gpm.load(tmp_path / "result.nc"), tmp_path / "report.html")
    assert "A sign seems reversed" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "call",
    [
        lambda model, idata: model.predict(idata, crime()[0]),
        lambda model, idata: model.add_predictive(idata),
        lambda model, idata: model.sample_prior_predictive(intercept=0, sigma=1),
        lambda model, idata: model.companion(),
        lambda model, idata: model.effect(idata, "Ed", crime()[0]),
        lambda model, idata: model.residuals(idata),
        lambda model, idata: gpm.residuals(idata),
        lambda model, idata: gpm.reference.posterior(model),
    ],
)
def test_what_needs_rows_is_refused(call):
    model = gpm.Model.from_summary(**crime()[1], max_size=2)
    with pytest.raises(ValueError, match="summary statistics"):
        call(model, run(model, "enumerate", draws=10))


PAIR = np.array([[1, 0.5], [0.5, 1]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": [1, np.nan]}, "z is missing or infinite for 'x2'"),
        ({"z": [[1, 2]]}, "one statistic for each column"),
        ({"z": ["a", "b"]}, "z must hold numbers"),
        ({"z": [1, 2, 3]}, "each of the 3 statistics"),
        ({"z": [30, -30]}, r"would explain \d+% of the response"),
        ({"correlation": 2 * PAIR}, "1 on its diagonal"),
        ({"correlation": np.triu(PAIR)}, "not symmetric in 'x1', 'x2'"),
        ({"correlation": [[1, 2], [2, 1]]}, "outside -1 to 1"),
        ({"correlation": [[1, np.nan], [np.nan, np.nan]]}, "missing or infinite for 'x2'"),
        ({"correlation": np.ones((2, 2))}, "columns that depend on each other"),
        (
            {
                "z": pd.Series({"a": 1, "b": 2}),
                "correlation": pd.DataFrame(PAIR, *[["a", "c"]] * 2),
            },
            "differ in 'b', 'c'",
        ),
        ({"n": 2}, "n must be a whole number of at least 3"),
        ({"names": ["a"]}, "names has 1 entries"),
        ({"names": ["a", "a"]}, "'a'"),
        ({"panel_rows": 50, "own_sample": True}, "but not both"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        gpm.Model.from_summary(**{"z": [1, 2], "correlation": PAIR, "n": 100} | change)
