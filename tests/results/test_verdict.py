"""What the verdict says of the model. test_diagnostics.py has what it says of the chains."""

import logging
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from known import DATA
from results import ENGINES, run
from scipy import stats

import gpm
from gpm.cli import main
from gpm.families.gaussian.nearby import search
from gpm.families.gaussian.noise import kurtosis_p_value

both = pytest.mark.parametrize("engine", ENGINES)


def clean(n=100, seed=1):
    """Of five columns, a and b matter."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde"))
    return data.assign(y=data.a + 0.7 * data.b + rng.normal(size=n)), rng


def fit(data, engine="enumerate", **options):
    return run(gpm.Model("y ~ .", data, **options), engine, draws=250)


def objections(idata):
    return {objection.kind: objection.text for objection in gpm.diagnose(idata).objections}


@both
def test_a_typo_is_named_by_its_label_with_what_a_fit_without_it_gives(engine, tmp_path):
    data = clean()[0].assign(rare=np.arange(100) < 4).rename(index="id{}".format)
    data.loc["id0", "c"], data.loc["id2", "y"] = np.nan, 60
    idata = fit(data, engine, drop_missing=True)
    gpm.save(idata, tmp_path / "typo.nc")
    text = objections(gpm.load(tmp_path / "typo.nc"))["outliers"]
    assert text.startswith("Row 'id2' lies")
    assert 'family="t"' in text
    before, after = gpm.inclusion(idata), gpm.inclusion(fit(data.drop(["id0", "id2"])))
    changes = re.findall(r"'(\w+)' goes from ([\d.]+) to about (\d\.\d)", text)
    assert {"b", "rare"} <= {term for term, _, _ in changes}
    for term, old, new in changes:
        assert float(old) == pytest.approx(before.probability[term], abs=0.005)
        assert float(new) == pytest.approx(after.probability[term], abs=0.051)
    assert gpm.diagnose(idata).mixed


@pytest.mark.parametrize(
    ("n", "rows", "columns", "value", "kind"),
    [
        (100, [3, 4], ["y"], 60, "outliers"),
        (30, [3, 4, 5], ["y"], 40, "outliers"),
        (100, [3], ["y"], 1e12, "outliers"),
        (100, [3, 4, 5], ["c", "y"], 30, "leverage"),  # they make a term, and fit it well
        (100, [3], ["a"], 4000, "leverage"),  # it hides a term, and leaves no residual
        (50_000, [31_234], ["y"], 900, "outliers"),
        (50_000, [31_234], ["a"], 1e6, "leverage"),
    ],
)
def test_just_the_wrong_rows_are_named(n, rows, columns, value, kind):
    data = clean(n)[0]
    data.loc[rows, columns] = value
    found = objections(fit(data))
    assert list(found) == [kind]
    assert re.match(rf"Rows? {', '.join(map(str, rows))} lie", found[kind])


def assert_quotes_refit(text, refitted, tolerance):
    changes = re.findall(r"'(\w+)' goes from [\d.]+ to about (\d\.\d)", text)
    assert changes
    for term, new in changes:
        expected = gpm.inclusion(refitted).probability[term]
        assert float(new) == pytest.approx(expected, abs=tolerance)


def test_the_growth_datas_far_rows_are_quoted_with_what_a_refit_gives():
    """A short search alone has 'Confucian' and 'Muslim' fall, and they do not."""
    data = gpm.load_data("growth")
    options = {"target_mcse": 0.01, "random_seed": 1, "progressbar": False}
    text = objections(gpm.Model("y ~ .", data).fit(**options))["leverage"]
    assert text.startswith("Rows 29, 31, 66 lie")
    assert re.findall(r"'(\w+)' goes", text) in (["Hindu", "Buddha"], ["Buddha", "Hindu"])
    assert_quotes_refit(text, gpm.Model("y ~ .", data.drop([29, 31, 66])).fit(**options), 0.08)


def test_among_too_many_models_to_enumerate_the_figures_are_a_refits():
    data = gpm.load_data("growth")
    data.loc[5, "y"] = 2.0
    options = {"target_mcse": 0.01, "random_seed": 1, "progressbar": False}
    text = objections(gpm.Model("y ~ .", data).fit(**options))["outliers"]
    assert text.startswith("Row 5 lies")
    assert_quotes_refit(text, gpm.Model("y ~ .", data.drop(5)).fit(**options), 0.1)


@pytest.mark.parametrize(
    ("terms", "options"),
    [("(1|site)", {}), ("site", {"always": ["site"]}), ("d", {"family": "poisson"})],
)
def test_in_groups_and_other_families_the_figures_are_a_refits(terms, options):
    data, rng = clean(240)
    data["site"] = [f"s{row // 4}" for row in range(240)]
    if "family" in options:
        data["y"] = rng.poisson(np.exp(3 + data.a / 5 + data.b / 30))
    data.loc[5, "y"] = 900
    before, after = (
        run(gpm.Model(f"y ~ a + b + c + {terms}", rows, **options), "enumerate", draws=100)
        for rows in (data, data.drop(5))
    )
    assert_quotes_refit(objections(before)["outliers"], after, 0.051)


def test_the_seed_does_not_change_what_an_exact_fit_says_of_groups():
    data, rng = clean(120)
    site = np.arange(120) // 10
    data["site"], data["c"] = [f"s{each}" for each in site], rng.normal(size=12)[site]
    data["y"] = data.y + rng.normal(size=12)[site]
    model = gpm.Model("y ~ a + b + c", data)
    fits = (model.enumerate(draws=50, random_seed=seed, progressbar=False) for seed in range(5))
    assert len({objections(idata)["groups"] for idata in fits}) == 1


def test_of_a_levels_two_rows_the_mistyped_one_is_named():
    data = clean()[0].assign(rare=np.arange(100) < 2)
    data.loc[1, "y"] = 60
    assert objections(fit(data))["outliers"].startswith("Row 1 lies")


def test_a_forced_term_and_an_exact_fit_do_not_upset_the_checks():
    data = clean()[0]
    data["y"] = 2 * data.a + data.b
    data.loc[7, "y"] = 60
    assert objections(fit(data, always=["a"]))["outliers"].startswith("Row 7 lies")


def test_a_noisy_group_is_found_and_weights_cure_it():
    named = objected = cured = 0
    for seed in range(20):
        data, rng = clean(200, seed)
        sd = np.where(np.arange(200) < 20, 4, 1)
        data = data.assign(group=1.0 * (sd > 1), y=data.a + sd * rng.normal(size=200))
        found = objections(fit(data))
        objected += bool(found)
        named += "where 'group' is high" in found.get("unequal spread", "")
        cured += not objections(fit(data, weights=1 / sd**2))
    assert objected == 20
    assert named >= 18
    assert cured >= 18


@pytest.mark.parametrize(
    ("kind", "advice", "response"),
    [
        ("count", '"poisson"', lambda a, rng: rng.poisson(np.exp(a / 2))),
        ("binary", '"bernoulli"', lambda a, rng: 1.0 * (a > rng.normal(size=len(a)))),
        ("positive", '"gamma"', lambda a, rng: rng.exponential(np.exp(a / 2))),
        ("heavy tails", '"t"', lambda a, rng: a + rng.laplace(size=len(a))),
        ("unequal spread", "log", lambda a, rng: np.exp(a / 3 + rng.normal(size=len(a)) / 9)),
    ],
)
def test_another_kind_of_response_is_told_its_cure(kind, advice, response):
    data, rng = clean(600)
    model = gpm.Model.from_arrays(data.drop(columns="y"), response(data.a, rng), family="gaussian")
    assert advice in objections(run(model, "enumerate", draws=100))[kind]


@pytest.mark.parametrize(("column", "code"), [("a", -999), ("b", 99), ("y", -99.9)])
def test_a_code_for_missing_values_is_named_and_the_advice_works(column, code, tmp_path, capsys):
    data = clean()[0]
    data.loc[:24, column] = code
    text = objections(fit(data))["missing code"]
    assert f"{code} in" in text
    data.to_csv(path := tmp_path / "coded.csv", index=False)
    advice = re.search("--missing .* --drop-missing", text)[0].split()
    assert main(["fit", str(path), "--response", "y", *advice]) == 0
    assert "No problem found" in capsys.readouterr().out


def test_99_among_ages_is_no_code():
    data, rng = clean()
    assert not objections(fit(data.assign(c=[99, *rng.integers(18, 80, 99)])))


@pytest.mark.parametrize("seed", range(4))
def test_a_slip_in_a_predictor_is_found_though_another_stands_in_for_it(seed):
    data, rng = clean(50, seed)
    data["c"] = data.a + 0.5 * rng.normal(size=50)
    right = gpm.inclusion(fit(data)).probability
    data.loc[7, "a"] = 500
    idata = fit(data)
    assert abs(gpm.inclusion(idata).probability - right).max() > 0.3
    assert "Row 7 lies far from the others in 'a'" in objections(idata)["leverage"]


def test_whole_numbers_far_from_zero_are_fine():
    data = clean()[0]
    assert not objections(fit(data.assign(y=(100 + 10 * data.y).round())))


@both
def test_a_signal_that_eight_copies_share_is_kept(engine, tmp_path):
    data, rng = clean()
    truth, names = data.pop("a"), [f"copy{number}" for number in range(8)]
    data[names] = truth.to_numpy()[:, None] + 0.01 * rng.normal(size=(100, 8))
    data["y"] = truth + rng.normal(size=100) / 2
    model = gpm.Model("y ~ .", data, always=["b"])
    idata = run(model, engine, draws=500)
    inclusion = gpm.inclusion(idata).probability[names]
    assert inclusion.max() < 0.5
    assert gpm.median_model(idata) == ["b", inclusion.idxmax()]
    assert np.corrcoef(model.predict(idata, data, estimator="median")["mean"], truth)[0, 1] > 0.99
    assert repr(inclusion.idxmax()) in objections(idata)["shared signal"]
    assert not gpm.diagnose(idata).ok
    assert "Read this result by sets" in str(gpm.diagnose(idata))
    assert "Do not rely" not in str(gpm.diagnose(idata))
    if engine == "enumerate":
        gpm.write_report(fit(data), tmp_path / "report.html")
        headlines = (tmp_path / "report.html").read_text("utf-8").split("<h2>Coefficients")[0]
        assert "the intercept alone" not in headlines
        assert "at least one of" in headlines


def test_most_rows_dropped():
    data = clean(260)[0]
    data["notes"] = np.where(np.arange(260) < 8, np.sin(np.arange(260)), np.nan)
    assert "Only 8 of 260 rows" in objections(fit(data, drop_missing=True))["dropped rows"]


def test_other_samplers_trouble_is_apart_from_the_models_mixing():
    idata, steps = fit(clean()[0], "sample").copy(), ("chain", "draw")
    spread = np.random.default_rng(0).normal(size=(4, 250))
    idata["posterior/spread"] = xr.DataArray(spread, dims=steps)
    idata["sample_stats/diverging"] = xr.DataArray(spread > 9, dims=steps)
    assert not objections(idata)
    idata["posterior/spread"] = xr.DataArray(spread + np.c_[[0.8, 0, 0, 0]], dims=steps)
    idata["sample_stats/diverging"].values[0, :3] = True
    assert "3 of 1,000 draws" in objections(idata)["divergences"]
    assert "'spread'" in objections(idata)["other samplers"]
    assert gpm.diagnose(idata).mixed


def test_what_was_not_checked_is_not_promised(tmp_path):
    data = clean()[0]
    data.to_parquet(tmp_path / "rows.parquet")
    assert "No problem found" in str(gpm.diagnose(fit(data)))
    old = gpm.load(DATA / "format_1_enumerate.nc")
    for idata in fit(tmp_path / "rows.parquet"), fit(data.head(7)), old:
        diagnosis = gpm.diagnose(idata)
        assert not diagnosis.rows_checked
        assert "No problem found" not in str(diagnosis)
        assert "not checked" in str(diagnosis)


def test_fit_logs_an_objection_unless_told_not_to(caplog):
    data = clean()[0]
    data.loc[3, "y"] = 60
    for log_verdict in False, True:
        with caplog.at_level(logging.WARNING, "gpm"):
            gpm.Model("y ~ .", data).fit(progressbar=False, log_verdict=log_verdict)
        assert ("Row 3 lies" in caplog.text) == log_verdict


@pytest.mark.parametrize(("n", "correlation"), [(25, 0), (100, 0.9), (3000, 0)])
def test_clean_data_passes(n, correlation):
    objected = 0
    for seed in range(40):
        data, rng = clean(n, seed)
        data["c"] = correlation * data.a + np.sqrt(1 - correlation**2) * data.c
        data["f"] = rng.choice(["u", "v", "w"], n, p=[0.6, 0.3, 0.1])
        objected += bool(objections(fit(data)))
    assert objected <= 2


def test_the_rough_search_is_near_the_exact_posterior():
    data, rng = clean(200)
    data["f"], data["h"] = rng.choice(list("uvw"), (2, 200))
    data["y"] += (data.f == "u") + data.a * data.b
    model = gpm.Model("y ~ a * b + c + d + f + h", data)
    idata = run(model, "enumerate", draws=10)
    found = search(model.problem, model.design.statistics, np.zeros(7, np.int8))
    assert found.best.tolist() == idata["exact/top_gamma"].values[0].tolist()
    assert found.inclusion == pytest.approx(gpm.inclusion(idata).probability, abs=0.1)


@pytest.mark.parametrize("n", [25, 2000])
def test_the_test_of_kurtosis_is_scipys(n):
    values = np.random.default_rng(0).standard_t(8, n)
    expected = stats.kurtosistest(values, alternative="greater").pvalue
    assert kurtosis_p_value(stats.kurtosis(values) + 3, n) == pytest.approx(expected)
