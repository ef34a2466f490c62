"""A treatment, the terms that are kept for it, and the verdict on a term that is merely forced."""

import re
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import gpm
from benchmarks.treatment import STUDIES, Study, full_interval
from gpm.cli import main
from gpm.data.forcing import with_forced_terms
from gpm.data.formula import from_formula
from gpm.data.rank import SingularWarning
from gpm.results.fingerprint import fingerprint
from gpm.treatment.comparison import compare

FOUR = ["x1", "x2", "x3", "x4"]
CONFOUNDED = Study(300, 8, 4, on_treatment=0.7, on_response=0.12)
QUIET = {"random_seed": 0, "progressbar": False, "cores": 1}


def interval(idata, name="trt"):
    return np.quantile(idata["posterior/beta"].sel(coefficient=name), [0.025, 0.975])


def doubts(idata):
    return [each.text for each in gpm.diagnose(idata).objections if each.kind == "confounding"]


@pytest.mark.parametrize("name", ["four confounders", "many weak confounders", "binary"])
def test_intervals_cover_and_are_no_wider_than_the_full_model(name):
    study, runs, ours, full = STUDIES[name], 25, [], []
    for seed in range(runs):
        data = study.data(seed)
        idata = gpm.Model("y ~ .", data, treatment="trt").enumerate(**QUIET | {"random_seed": seed})
        ours.append(interval(idata))
        full.append(full_interval(data, study.binary))
    (lower, upper), ratios = np.transpose(ours), np.diff(ours) / np.diff(full)
    covered = np.sum((lower <= study.effect) & (study.effect <= upper))
    assert covered >= stats.binom.ppf(0.01, runs, 0.95)
    assert ratios.mean() <= 1 + 2 * stats.sem(ratios.ravel())
    # Coverage over so few runs says little. Centres that stay by the full model's say more.
    gaps = (np.mean(ours, axis=1) - np.mean(full, axis=1)) / np.diff(full).ravel() * 2 * 1.96
    assert abs(gaps.mean()) < 0.25


def test_the_output_names_the_terms_that_were_kept(tmp_path):
    data = CONFOUNDED.data(0)
    model = gpm.Model("y ~ .", data, treatment="trt", always=["x8"])
    assert model.confounders == FOUR
    lines = "intercept, x8\nTreatment:       trt\nKept for it:     x1, x2, x3, x4 (possible"
    assert lines in repr(model)
    gpm.save(model.enumerate(**QUIET), tmp_path / "result.nc")
    idata = gpm.load(tmp_path / "result.nc")
    flags = idata["design"].to_dataset()[["treatment", "confounder"]].to_pandas()
    assert list(flags.index[flags["confounder"] == 1]) == FOUR
    assert list(flags.index[flags["treatment"] == 1]) == ["trt"]
    assert lines in idata.attrs["model"]
    again = gpm.Model("y ~ .", data, treatment="trt", always=["x8"], model_prior=gpm.Uniform())
    assert again.predict(idata, data.head()).shape == (5, 4)
    with pytest.raises(ValueError, match="another model"):
        gpm.Model("y ~ .", data, always=["trt", "x8", *FOUR]).predict(idata, data.head())


def test_the_posterior_is_that_of_forcing_the_same_terms_with_any_engine():
    data = CONFOUNDED.data(0)
    model = gpm.Model.from_arrays(data.drop(columns="y"), data["y"], treatment="trt")
    forced = gpm.Model("y ~ .", data, always=["trt", *FOUR]).enumerate(**QUIET)["exact"]
    exact = model.enumerate(**QUIET)["exact"]
    np.testing.assert_allclose(exact["inclusion"], forced["inclusion"], atol=1e-9)
    assert float(exact["log_evidence"]) == pytest.approx(float(forced["log_evidence"]))
    sampled = model.sample(300, chains=2, **QUIET)
    gap = np.abs(sampled["sampled/inclusion"] - exact["inclusion"])
    assert np.all(gap <= 4 * sampled["sampled/mcse"] + 1e-3)
    assert sampled["design/confounder"].sum() == 4


@pytest.mark.parametrize("rows", [12, 200])
def test_forcing_from_the_statistics_equals_forcing_from_the_rows(rows):
    data = Study(rows, 14, 2, 0.5, 0.5).data(1) * 3 + 10
    options = {"weights": np.linspace(1, 2, rows), "formula": "y ~ . + x1:x2", "data": data}
    direct = from_formula(always=["x3", "x1", "trt"], **options)
    later = with_forced_terms(from_formula(always=["x3"], **options), direct.terms.forced, True)
    assert fingerprint(later) == pytest.approx(fingerprint(direct), abs=1e-9)
    for field in fields(direct.statistics):
        pair = [getattr(each.statistics, field.name) for each in (later, direct)]
        if field.name in ("columns", "forced_factor"):
            pair = [each @ each.T if field.name == "columns" else each.T @ each for each in pair]
        if field.name != "response":
            np.testing.assert_allclose(*pair, atol=1e-8, err_msg=field.name)


def test_the_comparison_matches_separate_least_squares_fits():
    data = CONFOUNDED.data(2)
    model, selected = gpm.Model("y ~ .", data, always=["trt"]), np.isin(np.arange(8), [4, 5])
    found = compare(model, model.design.statistics, model.design.terms.forced, selected)

    def fitted(names):
        X = data[["trt", *names]].assign(one=1.0).to_numpy()
        slopes, (squares,), *_ = np.linalg.lstsq(X, data["y"])
        return slopes[0], np.linalg.inv(X.T @ X)[0, 0], squares / (len(X) - len(slopes))

    full, variance, noise = fitted([f"x{j + 1}" for j in range(8)])
    path = np.array([fitted([f"x{j + 1}" for j in (4, 5, *found.added[:k])]) for k in range(7)])
    assert found.estimates[0] == pytest.approx(full)
    gaps = np.abs(path[:, 0] - full)
    np.testing.assert_allclose(found.shifts(), gaps / np.sqrt(noise * variance), atol=1e-9)
    np.testing.assert_allclose(found.variance_shares(), 1 - path[:, 1] / variance, atol=1e-9)
    t = gaps[0] / np.sqrt(noise * (variance - path[0, 1]))
    assert found.p_value() == pytest.approx(2 * stats.t.sf(t, 290))


def test_a_randomised_treatment_seldom_keeps_a_term():
    models = (gpm.Model("y ~ .", STUDIES["randomised"].data(s), treatment="trt") for s in range(40))
    assert sum(bool(model.confounders) for model in models) <= 10


@pytest.mark.parametrize(
    "family", ["poisson", "negativebinomial", "gamma", "t", "binomial", "cox", "groups", "absorbed"]
)
def test_every_family_keeps_the_confounders(family):
    rng, data = np.random.default_rng(3), Study(400, 7, 4, on_treatment=0.7).data(3)
    eta = 0.3 * data["trt"] + 0.08 * data[FOUR].sum(axis=1) + 0.5 * data["x5"]
    formula, options, site = "y ~ .", {"family": family}, np.arange(400) % 130
    if family == "binomial":
        data["y"], data["m"], formula = rng.binomial(5, expit(eta)), 5, "p(y, m) ~ ."
    elif family == "cox":
        data["y"], data["died"] = rng.exponential(np.exp(-eta)), (site % 5 > 0).astype(int)
        formula = "Surv(y, died) ~ ."
    elif family in ("groups", "absorbed"):
        data["y"], data["site"] = rng.normal(eta + rng.normal(size=130)[site]), pd.Categorical(site)
        formula = "y ~ . - site + (1|site)" if family == "groups" else "y ~ ."
        options = {} if family == "groups" else {"always": ["site"]}
    else:
        draw = {"t": rng.normal(eta), "gamma": rng.gamma(3, np.exp(eta) / 3)}
        data["y"] = draw.get(family, rng.poisson(np.exp(eta)))
    model = gpm.Model(formula, data, treatment="trt", **options)
    assert set(FOUR) <= set(model.confounders)
    idata = model.enumerate(draws=200, **QUIET)
    lower, upper = interval(idata)
    assert abs((lower + upper) / 2 - 0.3) < upper - lower
    assert not doubts(idata)


def test_streamed_data_keeps_the_same_terms(tmp_path):
    data = STUDIES["many weak confounders"].data(1)
    data.to_parquet(tmp_path / "rows.parquet")
    streamed = gpm.Model("y ~ .", tmp_path / "rows.parquet", treatment="trt")
    assert streamed.design.rows is None
    assert streamed.confounders == gpm.Model("y ~ .", data, treatment="trt").confounders != []


def test_a_factor_keeps_the_same_terms_under_any_reference_level():
    data = Study(400, 8, 0).data(4)
    utility = np.column_stack([data["x7"], data["x8"], np.zeros(400)]) * 1.5
    arm = (utility + np.random.default_rng(4).gumbel(size=(400, 3))).argmax(axis=1)
    codings = (data.assign(trt=np.array(list(labels))[arm]) for labels in ("abc", "cab", "bca"))
    first, *others = (gpm.Model("y ~ .", each, treatment="trt").confounders for each in codings)
    assert others == [first, first]
    assert {"x7", "x8"} <= set(first)
    assert len(first) <= 3


def test_terms_made_from_the_treatment_stay_candidates():
    data = CONFOUNDED.data(0).assign(trt=lambda rows: rows["trt"] + 8)
    model = gpm.Model("y ~ . + I(trt**2) + trt:x1 + I(trt * x5)", data, treatment="trt")
    assert model.confounders == FOUR


@pytest.mark.parametrize(
    ("heredity", "kept"), [("strong", ["x3", "x4", "x3:x4"]), ("none", ["x3:x4"])]
)
def test_a_confounding_interaction_brings_its_parts(heredity, kept):
    data = Study(3000, 4, 0).data(6)
    data["trt"] += data["x3"] * data["x4"]
    assert gpm.Model("y ~ . + x3:x4", data, treatment="trt", heredity=heredity).confounders == kept


def test_an_interaction_as_the_treatment_forces_its_parts():
    model = gpm.Model("y ~ . + trt:x8", CONFOUNDED.data(0), treatment="trt:x8")
    assert "Always in:       intercept, trt, x8\nTreatment:       trt:x8" in repr(model)


def test_kept_terms_do_not_count_towards_max_size():
    idata = gpm.Model("y ~ .", CONFOUNDED.data(0), treatment="trt", max_size=2).enumerate(**QUIET)
    assert gpm.median_model(idata) == ["trt", *FOUR, "x5", "x6"]


@pytest.mark.parametrize("engine", ["enumerate", "sample"])
def test_every_term_may_be_a_confounder(engine):
    data = CONFOUNDED.data(0)[["trt", *FOUR, "y"]]
    model = gpm.Model("y ~ .", data, treatment="trt")
    idata = getattr(model, engine)(draws=1000, chains=2, **QUIET)
    assert model.confounders == FOUR
    assert (gpm.inclusion(idata)["probability"] == 1).all()
    full = full_interval(data, binary=False)
    np.testing.assert_allclose(interval(idata), full, atol=0.06 * np.diff(full)[0])
    assert gpm.diagnose(idata).ok


def test_more_terms_than_rows():
    data = Study(100, 300, 2, on_treatment=1.0, on_response=0.1).data(0)
    kept = gpm.Model("y ~ .", data, treatment="trt").confounders
    assert kept[:2] == ["x1", "x2"]
    assert len(kept) <= 5


def test_a_stated_prior_on_models_may_be_written_for_all_terms():
    model = gpm.Model("y ~ .", CONFOUNDED.data(0), treatment="trt")
    q = np.linspace(0.1, 0.8, 8)
    by_name = {f"x{j + 1}": each for j, each in enumerate(q)}
    for prior in gpm.Bernoulli(q), gpm.Bernoulli(by_name):
        summary = model.with_priors(model_prior=prior).prior_summary
        np.testing.assert_allclose(summary.inclusion, q[4:])
    halved = model.with_priors(model_prior=gpm.BetaBinomial(mean_size=6))
    assert halved.prior_summary.mean_size == pytest.approx(3)
    flat = model.with_priors(model_prior=gpm.SizePrior(np.ones(9)))
    np.testing.assert_allclose(flat.prior_summary.size_probability, 0.2)
    for each in model, halved:
        table = gpm.prior_sensitivity(each, draws=10, **QUIET)
        assert (table.loc[FOUR] == 1).all(axis=None)


def test_a_confounder_that_separates_the_response_stays_a_candidate(caplog):
    data = STUDIES["binary"].data(0)
    data["rare"] = ((data["y"] == 0) & (data["trt"] == 1) & (data.index < 300)).astype(int)
    model = gpm.Model("y ~ .", data, treatment="trt")
    assert "'rare' cannot be kept for the treatment" in caplog.text
    assert "rare" in model.design.terms.candidates
    assert np.isfinite(interval(model.enumerate(draws=100, **QUIET))).all()


def test_faults_are_named():
    data = CONFOUNDED.data(0)
    with pytest.raises(ValueError, match="treatment names 'dose', but the terms are 'trt'"):
        gpm.Model("y ~ .", data, treatment="dose")
    with pytest.raises(ValueError, match="nothing to select"):
        gpm.Model("y ~ trt", data, treatment="trt")
    made = data.assign(trt=data["x2"] - data["x7"])
    fault = "the treatment 'trt' is predicted perfectly by 'x2', 'x7', so"
    with pytest.warns(SingularWarning), pytest.raises(ValueError, match=fault):
        gpm.Model("y ~ .", made, treatment="trt")


def test_the_verdict_names_the_cure_for_a_merely_forced_term():
    data = Study(300, 16, 14, on_treatment=0.3, on_response=0.07).data(0)
    (text,) = doubts(gpm.Model("y ~ .", data, always=["trt"]).enumerate(**QUIET))
    assert "treatment='trt'" in text
    assert f"about {np.mean(full_interval(data, binary=False)):.3g} in the full model" in text
    assert not doubts(gpm.Model("y ~ .", data, treatment="trt").enumerate(**QUIET))


def test_the_verdict_seldom_doubts_a_term_whose_correlates_do_nothing():
    study = Study(200, 8, 4, on_treatment=0.7)
    models = (gpm.Model("y ~ .", study.data(seed), always=["trt"]) for seed in range(60))
    assert sum(bool(doubts(model.enumerate(draws=200, **QUIET))) for model in models) <= 3


@pytest.mark.parametrize("others", [[], ["x5", "x6"]])
def test_the_command_and_the_report_say_what_was_kept(others, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    CONFOUNDED.data(0)[["trt", *FOUR, *others, "y"]].to_csv("study.csv", index=False)
    assert not main(["fit", "study.csv", "--response=y", "--treatment=trt", "--report=out.html"])
    assert "Kept for it:     x1, x2, x3, x4 (possible confounders)" in capsys.readouterr().out
    page = re.sub("<.*?>", "", (tmp_path / "out.html").read_text(encoding="utf-8"))
    assert "the effect of trt from confounding, every model keeps x1, x2, x3 and x4." in page
    assert "for one unit more of trt" in page
    assert "evidence is strong for x4" not in page
