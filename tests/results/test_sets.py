from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from known import DATA
from matplotlib.figure import Figure
from results import ENGINES, crime, run

import gpm
from gpm.cli import main
from gpm.results.sets import Neighbours, find_sets, shared_sets

RNG = np.random.default_rng(0)
SIGNALS = RNG.normal(size=(200, 3))
# Three near copies of one column, three of another, and one column on its own.
X = SIGNALS[:, [0, 0, 0, 1, 1, 1, 2]] * [1, -1, 1, 1, 1, 1, 1] + 0.1 * RNG.normal(size=(200, 7))
STATISTICS = gpm.Model.from_arrays(X, RNG.normal(size=200)).design.statistics
COPIES = [f"c{j}" for j in range(8)]


def one_of(shares):
    """1,000 draws, each of which holds one term."""
    return np.repeat(np.eye(7, dtype=np.int8), shares, axis=0)


def found_in(gamma, statistics=STATISTICS, **options):
    inclusion = gamma.mean(axis=0)
    neighbours = Neighbours.of_columns(gamma, inclusion, statistics)
    return find_sets(gamma, inclusion, neighbours, **options)


def sets_of(gamma, **options):
    return [(s.terms.tolist(), round(s.probability, 3)) for s in found_in(gamma, **options)]


def copies(n=150):
    """y depends on what eight columns measure, and on `own`."""
    rng = np.random.default_rng(2)
    hidden, own, idle, kept = rng.normal(size=(4, n))
    data = pd.DataFrame(hidden[:, None] + 0.01 * rng.normal(size=(n, 8)), columns=COPIES)
    data.insert(0, "kept", kept)
    return data.assign(own=own, idle=idle, y=hidden + own + rng.normal(size=n))


@cache
def shared(engine):
    model = gpm.Model("y ~ .", copies(), always=["kept"])
    return model, run(model, engine, draws=500)


def assert_one_of_the_copies(idata):
    table = gpm.credible_sets(idata)
    assert table["terms"][1] == ("own",)
    assert len(table) == 2
    assert set(table["terms"][2]) <= set(COPIES)
    assert table["size"][2] >= 6
    assert table["probability"].min() >= 0.95
    assert len(set(gpm.median_model(idata)) & set(COPIES)) == 1


def test_each_signal_gets_the_fewest_terms_that_reach_the_probability():
    gamma = one_of([300, 670, 30, 0, 0, 0, 0]) + one_of([0, 0, 0, 400, 350, 250, 0])
    gamma[:, 6] = 1
    assert sets_of(gamma) == [([6], 1), ([1, 0], 0.97), ([3, 4, 5], 1)]
    assert sets_of(gamma, prob=0.7) == [([6], 1), ([1, 0], 0.97), ([3, 4], 0.75)]


def test_two_signals_among_correlated_terms_get_a_set_each():
    columns = SIGNALS[:, :1] + 0.3 * np.random.default_rng(4).normal(size=(200, 7))
    statistics = gpm.Model.from_arrays(columns, SIGNALS[:, 1]).design.statistics
    second = np.random.default_rng(5).permutation(one_of([0, 0, 0, 0, 450, 350, 200]))
    found = found_in(one_of([500, 170, 170, 160, 0, 0, 0]) + second, statistics)
    assert [sorted(each.terms) for each in found] == [[0, 1, 2, 3], [4, 5, 6]]


def test_uncorrelated_terms_make_no_set():
    assert sets_of(one_of([400, 0, 0, 300, 0, 0, 300])) == []


def test_idle_terms_that_cover_the_draws_by_chance_hide_no_signal():
    gamma = (np.random.default_rng(1).random((1000, 7)) < 0.45).astype(np.int8)
    found = found_in(gamma, prob=0.75)
    assert len(found) == 2
    assert not any(each.hides_a_signal(gamma.mean(axis=0)) for each in found)


def test_a_signal_that_takes_any_three_of_sixteen_copies_is_not_put_down_to_chance():
    rng = np.random.default_rng(3)
    columns = SIGNALS[:, :1] + 0.2 * rng.normal(size=(200, 16))
    statistics = gpm.Model.from_arrays(columns, SIGNALS[:, 1]).design.statistics
    gamma = rng.permuted(np.tile(np.arange(16) < 3, (4000, 1)), axis=1).astype(np.int8)
    [found] = found_in(gamma, statistics)
    assert found.hides_a_signal(gamma.mean(axis=0))


@pytest.mark.parametrize("engine", ENGINES)
def test_eight_copies_make_one_set_and_keep_their_signal_in_the_median_model(engine):
    model, idata = shared(engine)
    assert_one_of_the_copies(idata)
    assert gpm.credible_sets(idata)["correlation"].tolist() == [1, 1]
    median, average = (model.predict(idata, copies(), estimator=e) for e in ("median", "average"))
    assert np.abs(median["mean"] - average["mean"]).max() < 0.1
    [signal] = shared_sets(idata)
    assert signal.hidden
    assert str(signal).startswith("At least one of these eight matters (over 99%): c")


@pytest.mark.parametrize("family", ["bernoulli", "poisson", "cox"])
def test_other_families_have_sets(family):
    data, rng = copies(), np.random.default_rng(0)
    X, risk = data[[*COPIES, "own"]], np.exp(data["y"] / 2)
    y = {"bernoulli": risk > 1, "poisson": rng.poisson(risk), "cox": 1 / risk}[family]
    event = np.ones(len(y)) if family == "cox" else None
    model = gpm.Model.from_arrays(X, np.asarray(y, float), family=family, event=event, max_size=2)
    table = gpm.credible_sets(run(model, "enumerate", draws=100))
    assert table["terms"][1] == ("own",)
    assert set(table["terms"][2]) <= set(COPIES)


def test_sets_lead_the_command_line_and_the_report(tmp_path, capsys):
    copies().to_csv(tmp_path / "data.csv", index=False)
    report = tmp_path / "report.html"
    main(["fit", str(tmp_path / "data.csv"), "--response", "y", "--report", str(report)])
    printed, page = capsys.readouterr().out, report.read_text(encoding="utf-8")
    assert printed.index("At least one of these eight matters") < printed.index("probability")
    assert page.index("At least one of these eight matters") < page.index("evidence is strong")
    assert "Predictors that share a signal" in page


def test_a_pymc_model_has_sets():
    model = shared("sample")[0]
    with model.to_pymc():
        raw = pm.sample(
            300, tune=50, chains=2, cores=1, quiet=True, compute_convergence_checks=False
        )
    assert_one_of_the_copies(model.complete(raw, random_seed=1))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("prob", [0.5, 0.8, 0.95, 0.99])
def test_probabilities_agree_with_the_reference(engine, prob):
    data = gpm.load_data("uscrime")
    model = gpm.Model("y ~ Po1 + Po2 + GDP + Ineq + U1 + U2 + Ed", data)
    names, exact = np.array(model.design.terms.names), reference_of_seven()
    idata = run(model, engine)
    sets = gpm.credible_sets(idata, prob)
    groups = {**sets["terms"], "jobs": ["U1", "U2"], "rare": ["U1", "GDP"], "one": "Ed"}
    table = gpm.inclusion(idata, groups=groups)
    for name, terms in groups.items():
        truth = exact.probability @ exact.gamma[:, np.isin(names, terms)].any(axis=1)
        assert abs(table["probability"][name] - truth) <= 4 * table["mcse"][name] + 1e-3
    assert table["mcse"].max() < 0.006
    np.testing.assert_allclose(table["probability"][: len(sets)], sets["probability"])
    assert sets["probability"].min() >= prob
    for terms, least in zip(sets["terms"], sets["correlation"], strict=True):
        assert least == pytest.approx(data[list(terms)].corr().abs().min(axis=None), abs=0.0051)
    assert any({"Po1", "Po2"} & set(terms) for terms in sets["terms"])


@cache
def reference_of_seven():
    formula = "y ~ Po1 + Po2 + GDP + Ineq + U1 + U2 + Ed"
    return gpm.reference.posterior(gpm.Model(formula, gpm.load_data("uscrime")))


@pytest.mark.parametrize("prob", [0.8, 0.95])
def test_a_likely_term_does_not_break_up_a_true_pair(prob):
    idata = run(gpm.Model("y ~ .", gpm.load_data("uscrime")), "enumerate")
    assert ("Po1", "Po2") in gpm.credible_sets(idata, prob)["terms"].tolist()
    assert [each.terms for each in shared_sets(idata)] == [("Po1", "Po2")]


def test_a_saved_result_gives_the_same_sets_at_any_level(tmp_path):
    idata = shared("enumerate")[1]
    gpm.save(idata, tmp_path / "result.nc")
    again = gpm.load(tmp_path / "result.nc")
    for prob in 0.6, 0.95:
        pd.testing.assert_frame_equal(*(gpm.credible_sets(each, prob) for each in (idata, again)))
    assert gpm.credible_sets(again, 0.6)["size"][2] < gpm.credible_sets(again)["size"][2]


def test_without_correlations_sets_are_of_terms_that_exclude_each_other():
    strict = shared("enumerate")[0].with_priors(gpm.ScaledInvChi2("p"), gpm.Uniform())
    idata = run(strict, "enumerate")
    figures = idata["exact"].to_dataset()
    idata["exact"] = figures.drop_vars([name for name in figures if "set" in name])
    assert_one_of_the_copies(idata)
    assert np.isnan(gpm.credible_sets(idata)["correlation"][2])


@pytest.mark.parametrize("name", ["defaults", "enumerate", "sample"])
def test_a_result_of_format_1_has_sets_and_groups(name):
    idata = gpm.load(DATA / f"format_1_{name}.nc")
    gamma = idata["posterior/gamma"]
    if gamma[..., 0].size < 100:
        idata = idata.isel(draw=np.resize(gamma["draw"], 100))
    sets = gpm.credible_sets(idata, 0.9)
    assert len(sets)
    assert gpm.inclusion(idata, groups=sets["terms"].to_dict())["probability"].min() >= 0.9


def test_noise_has_no_set_and_stores_no_correlations():
    rng = np.random.default_rng(0)
    idata = run(gpm.Model.from_arrays(rng.normal(size=(50, 9)), rng.normal(size=50)), "enumerate")
    assert "neighbour" not in idata["exact"].dims
    for prob in 0.8, 0.95:
        table = gpm.credible_sets(idata, prob)
        assert table.empty
        assert list(table) == ["terms", "probability", "size", "correlation"]
    assert not gpm.plot_credible_sets(idata, figure=Figure()).get_viz("figure").legends


def test_a_group_with_a_forced_term_is_certain():
    table = gpm.inclusion(shared("enumerate")[1], groups={"both": ["idle", "kept"]})
    assert table["probability"].tolist() == [1]


def test_the_plot_marks_each_set_at_its_place():
    idata = shared("enumerate")[1]
    figure = gpm.plot_credible_sets(idata, figure=Figure()).get_viz("figure")
    idle, several, one = (sorted(line.get_xdata()) for line in figure.axes[0].lines)
    assert (idle, several, one) == ([10], list(range(1, 9)), [9])
    assert "or 7 more" in figure.legends[0].get_texts()[0].get_text()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda idata: gpm.credible_sets(idata, 95), "prob must be from 0.5 to 0.999"),
        (lambda idata: gpm.credible_sets(idata.isel(draw=slice(9))), "at least 100 draws; got 36"),
        (lambda idata: gpm.inclusion(idata, groups=["Po1"]), "must map names to lists"),
        (lambda idata: gpm.inclusion(idata, groups={"a": []}), "'a' has no terms"),
        (lambda idata: gpm.inclusion(idata, groups={"a": ["Po1", "Po3"]}), "'a' names 'Po3'"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(crime("enumerate")[1])
