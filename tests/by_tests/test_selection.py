"""Selection by tests as a user meets it: levels, the result, refusals and the command."""

import io
import math
import re
import signal
import threading

import matplotlib
import numpy as np
import pandas as pd
import pytest
from known import DATA
from scipy import special, stats

import gpm
from gpm.by_tests import select
from gpm.by_tests.calibration import ChiSquare, Exact
from gpm.by_tests.full import excess_of
from gpm.by_tests.rule import Rule
from gpm.cli import main
from gpm.studies import run_study

CRIME_TERMS = ["M", "Ed", "Po1", "U2", "Ineq", "Prob"]


@pytest.fixture(scope="module")
def crime():
    return gpm.load_data("uscrime")


def noise_frame(n, p, seed=0):
    values = np.random.default_rng(seed).normal(size=(n, p + 1))
    return pd.DataFrame(values, columns=["y", *(f"x{j}" for j in range(p))])


def equal_effects(n, p):
    """The hardest case: all subsets of a size fit about equally well."""
    frame = noise_frame(n, p)
    return frame.assign(y=frame.sum(axis=1))


@pytest.mark.parametrize("level", [0.01, 0.05, 0.3])
def test_exact_calibration_holds_its_level_at_twenty_rows_and_chi2_is_conservative(level):
    rng, count = np.random.default_rng(1), 200_000
    X = rng.normal(size=(20, 6))
    y = X[:, :2] @ [3, -1] + rng.normal(size=(count, 20))
    full = excess_of(X, y)
    ratio = np.column_stack([excess_of(X[:, :2], y) / full - 1, np.zeros(count)])
    sizes, error = np.array([2, 6]), math.sqrt(level * (1 - level) / count)
    exact, chi2 = (
        Rule(20, 6, sizes, sizes, np.full(2, level), name).choose(ratio).mean()
        for name in ("exact", "chi2")
    )
    assert abs(exact - level) < 4 * error
    assert level > 0.05 or chi2 < level - 4 * error


@pytest.mark.parametrize("n", [50, 5000, 10**7])
@pytest.mark.parametrize("dropped", [2, 40])
def test_log_p_values_match_the_finite_sums_far_past_underflow(n, dropped):
    ratio, size = np.geomspace(30 / n, 1e20, 200), np.full(200, 1)
    j, b = np.arange(dropped // 2)[:, None], (n - dropped - 1) / 2
    rising = np.cumsum(np.log(b + j), axis=0) - np.log(b + j)
    terms = rising - special.gammaln(j + 1) - j * np.log1p(1 / ratio)
    expected = special.logsumexp(terms, axis=0) - b * np.log1p(ratio)
    found = Exact(n, dropped + 1).log_p_value(ratio, size)
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-8)
    half = (n - 1) * ratio / (1 + ratio) / 2
    expected = special.logsumexp(j * np.log(half) - special.gammaln(j + 1), axis=0) - half
    found = ChiSquare(n, dropped + 1).log_p_value(ratio, size)
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-8)


def test_candidates_are_ranked_and_printed_when_their_p_values_underflow():
    frame = noise_frame(5000, 3)
    frame["y"] += frame["x0"] * 10 + frame["x1"] * 30 + frame["x2"] * 20
    choice = gpm.select_by_tests("y ~ .", frame, complexity=lambda m: len(m.terms))
    assert [m.terms for m in choice.table["model"]][1:3] == [("x1",), ("x1", "x2")]
    exponent = math.floor(choice.table["log_p_value"][1] / math.log(10))
    assert exponent < -1000
    assert f"e{exponent} " in repr(choice)


@pytest.mark.parametrize("unit", [1, 1e-170, 1e170])
def test_the_fit_is_weighted_least_squares_in_the_units_of_the_data(crime, unit):
    weights = np.linspace(0.5, 2, 47)
    frame = crime.assign(y=crime["y"] * unit)
    choice = gpm.select_by_tests("y ~ .", frame, weights=weights, always=["Time"])
    assert "Time" in choice.terms
    X, y = np.column_stack([np.ones(47), crime[choice.terms]]), crime["y"].to_numpy()
    inverse = np.linalg.inv(X.T * weights @ X)
    beta = inverse @ (X.T * weights @ y)
    rss = weights @ (y - X @ beta) ** 2
    sigma = math.sqrt(rss / (47 - len(beta)))
    table = choice.fit.coefficients.loc[["Intercept", *choice.terms]] / unit
    np.testing.assert_allclose(table, np.c_[beta, sigma * np.diag(inverse) ** 0.5], rtol=1e-7)
    total = weights @ (y - np.average(y, weights=weights)) ** 2
    assert choice.fit.r2 == pytest.approx(1 - rss / total)


def test_best_subsets_has_the_textbook_criteria(crime):
    row = gpm.best_subsets("y ~ .", crime).loc[2]
    rss = 47 * crime["y"].var(ddof=0) * (1 - stats.pearsonr(crime["Po1"], crime["y"])[0] ** 2)
    assert row["terms"] == ["Po1"]
    prices = 2 * np.array([math.log(47), 2 * math.log(math.log(47)), 2])
    expected = [rss, *(47 * math.log(rss / 47) + prices)]
    assert row[["rss", "bic", "hqic", "aic"]].tolist() == pytest.approx(expected)


def test_no_column_at_all_can_be_chosen():
    choice = gpm.select_by_tests("y ~ .", noise_frame(50, 3), family=gpm.Subsets(True))
    assert (choice.terms, choice.model.intercept, choice.fit.degrees_of_freedom) == ([], False, 50)
    assert "Chosen:     0\n" in repr(choice)


def test_a_level_by_size_keeps_the_fast_search():
    frame = noise_frame(80, 30)
    frame["y"] += 3 * frame["x7"]
    assert gpm.select_by_tests("y ~ .", frame, level=lambda m: 0.01 / m.complexity).terms == ["x7"]


def test_a_table_of_complexities_takes_terms_in_any_order():
    frame = noise_frame(50, 2)
    frame["x1"] = frame["x0"] + frame["x1"] / 100
    frame["y"] += 3 * frame["x0"]
    for simple, other in [("x0", "x1"), ("x1", "x0")]:
        table = {(): 0, simple: 1, (other,): 2, ("x1", "x0"): 3}
        assert gpm.select_by_tests("y ~ .", frame, complexity=table).terms == [simple]


def test_a_labelled_matrix_is_matched_by_name():
    frame = noise_frame(50, 2)
    frame["y"] += 2 * frame["x0"] - 2 * frame["x1"]
    matrix = pd.DataFrame({"difference": {"x1": -1, "x0": 1, "Intercept": 0}})
    choice = gpm.select_by_tests("y ~ .", frame, family=gpm.Matrices({"opposite": matrix}))
    gap = frame["x0"] - frame["x1"]
    slope = gap @ frame["y"] / (gap @ gap)
    assert choice.model.name == "opposite"
    assert choice.fit.coefficients["estimate"].to_dict() == pytest.approx(
        {"x0": slope, "x1": -slope}
    )


@pytest.mark.parametrize("formula", ["y ~ dose", "y ~ C(dose)", "y ~ .", "I(y + 0 * dose) ~ dose"])
def test_five_hundred_levels_fall_into_their_three_blocks(formula):
    dose = np.repeat(np.arange(500), 1 + np.arange(500) % 5)
    y = 1e6 + 30 * (dose % 3) + np.random.default_rng(0).normal(size=len(dose))
    frame = pd.DataFrame({"dose": dose, "y": y})
    choice = gpm.select_by_tests(formula, frame, family=gpm.Partitions(), level=0.001)
    assert choice.model.blocks == tuple(tuple(range(start, 500, 3)) for start in range(3))
    assert choice.fit.coefficients["estimate"]["4"] == pytest.approx(y[dose % 3 == 1].mean(), 1e-12)
    assert len(repr(choice).splitlines()) < 100


def test_partitions_drop_incomplete_rows_and_the_levels_that_go_with_them():
    frame = pd.DataFrame({"g": [*"aabbc", None], "y": [1, 1.1, 5, 5.1, np.nan, 9]})
    before = frame.copy()
    choice = gpm.select_by_tests("y ~ g", frame, family=gpm.Partitions(), drop_missing=True)
    assert choice.terms == ["a", "b"]
    assert "4 (2 dropped" in repr(choice)
    pd.testing.assert_frame_equal(frame, before)
    with pytest.raises(ValueError, match="missing"):
        gpm.select_by_tests("y ~ g", frame, family=gpm.Partitions())


@pytest.mark.parametrize("family", [gpm.Partitions(), gpm.Polynomials(1)])
def test_families_that_need_rows_refuse_streamed_data(tmp_path, crime, family):
    crime.to_parquet(path := tmp_path / "crime.parquet")
    assert gpm.select_by_tests("y ~ .", path).terms == CRIME_TERMS
    with pytest.raises(ValueError, match="in memory"):
        gpm.select_by_tests("y ~ So", path, family=family)


SMALL = noise_frame(30, 3)
REFUSALS = [
    ("level must be", {"level": 0}),
    ("level must be", {"level": 1}),
    ("level must be", {"level": math.nan}),
    ("level must be", {"level": lambda m: 2}),
    ("complexity must be", {"complexity": lambda m: 0.5}),
    ("complexity must be", {"complexity": "size"}),
    ("needs family=gpm.Polynomials", {"complexity": "degree"}),
    (r"no entry for \('x2',\)", {"complexity": {(): 0}}),
    ("calibration must be", {"calibration": "F"}),
    ("heredity must be", {"heredity": "some"}),
    ("family must be", {"family": "subsets"}),
    ("rank deficient.*'x0', 'x1', 'sum'", {"data": SMALL.assign(sum=SMALL.x0 + SMALL.x1)}),
    ("rank deficient.*'far'", {"data": SMALL.assign(far=SMALL.x0 + 1e9)}),
    ("constant", {"data": SMALL.assign(one=1.0)}),
    ("more than 4 rows; got 4", {"data": SMALL.head(4)}),
    ("perfectly", {"data": SMALL.assign(y=SMALL.x0 + 2 * SMALL.x1)}),
    ("nothing to select", {"always": ["x0", "x1", "x2"]}),
    (r"2\^70 subsets", {"data": noise_frame(100, 70)}),
    (
        "1,073,741,824 submodels",
        {"data": noise_frame(50, 30), "complexity": lambda m: len(m.terms)},
    ),
    ("'D1' does not have full column rank", {"family": gpm.Matrices([np.ones((4, 2))])}),
    ("'D1' does not have full column rank", {"family": gpm.Matrices([np.zeros((4, 1))])}),
    (r"shape \(4, parameters\)", {"family": gpm.Matrices([np.eye(3)])}),
    ("missing or infinite", {"family": gpm.Matrices([np.full((4, 1), np.nan)])}),
    ("one numeric term", {"family": gpm.Polynomials(2)}),
    ("distinct values", {"formula": "y ~ x0", "data": SMALL.round(), "family": gpm.Polynomials(9)}),
    ("one column on its right", {"family": gpm.Partitions()}),
    ("more than 30 rows", {"formula": "y ~ x0", "family": gpm.Partitions()}),
    (
        "4,213,597 submodels",
        {
            "formula": "y ~ g",
            "data": SMALL.assign(g=np.arange(30) % 12),
            "family": gpm.Partitions(),
            "complexity": lambda m: len(m.blocks[0]),
        },
    ),
]


@pytest.mark.parametrize(("message", "arguments"), REFUSALS)
def test_refusals(message, arguments):
    with pytest.raises(ValueError, match=message):
        gpm.select_by_tests(**{"formula": "y ~ .", "data": SMALL} | arguments)


@pytest.mark.parametrize("seed", range(12))
def test_a_shortened_search_makes_the_same_choices(monkeypatch, seed):
    frame = noise_frame(60, 18, seed)
    frame["y"] += frame.iloc[:, 1 : 6 + seed].sum(axis=1) / 2
    options = {"calibration": ["exact", "chi2"][seed % 2], "level": lambda m: 0.02 * m.dropped}
    options["complexity"] = lambda m: m.parameters // (1 + seed % 3)
    whole = gpm.select_by_tests("y ~ .", frame, **options)
    monkeypatch.setattr("gpm.by_tests.lattice._WORK_A_ROUND", 1)
    monkeypatch.setattr("gpm.by_tests.lattice._PATIENT_ROUNDS", 1)
    short = gpm.select_by_tests("y ~ .", frame, **options)
    assert (short.model, short.criteria) == (whole.model, whole.criteria)
    proven = short.table["proven_best"]
    assert whole.table["proven_best"].all()
    assert not proven.all()
    assert short.table["model"][proven].equals(whole.table["model"][proven])


def test_the_choice_is_made_where_the_best_of_every_size_is_out_of_reach(monkeypatch):
    monkeypatch.setattr("gpm.by_tests.lattice._PATIENT_ROUNDS", 2)
    choice = gpm.select_by_tests("y ~ .", equal_effects(2000, 60))
    assert len(choice.terms) == 60
    assert "* The best found" in repr(choice)


@pytest.mark.parametrize("seed", range(4))
def test_criteria_that_run_out_of_time_are_marked_and_the_rule_stays_exact(monkeypatch, seed):
    frame = noise_frame(200, 26, seed)
    frame["y"] += frame.iloc[:, 1:].sum(axis=1) / 5
    whole = gpm.select_by_tests("y ~ .", frame)
    monkeypatch.setattr("gpm.by_tests.lattice._WORK_A_ROUND", 1)
    monkeypatch.setattr("gpm.by_tests.lattice._PATIENT_ROUNDS", 1)
    monkeypatch.setitem(select._PATIENCE, "bic", 0)
    short = gpm.select_by_tests("y ~ .", frame, max_seconds=math.inf)
    assert (whole.unproven_criteria, short.unproven_criteria) == ((), ("bic",))
    assert (short.model, short.criteria["aic"]) == (whole.model, whole.criteria["aic"])
    assert "(the best found, not proven)" in repr(short)


def test_sixty_weak_effects_finish_or_are_refused(monkeypatch):
    monkeypatch.setattr("gpm.by_tests.lattice._PATIENT_ROUNDS", 2)
    frame = noise_frame(1000, 60)
    frame["y"] += frame.iloc[:, 1:].sum(axis=1) / 10
    choice = gpm.select_by_tests("y ~ .", frame, max_seconds=1)
    assert choice.table.index[choice.table["admissible"]][0] == choice.model.parameters
    assert "bic" in choice.unproven_criteria
    with pytest.raises(ValueError, match=r"did not end in max_seconds=0\.1\. Raise that"):
        gpm.best_subsets("y ~ .", frame, max_seconds=0.1)


def test_a_wide_factor_without_an_effect_is_decided_first(monkeypatch):
    monkeypatch.setattr("gpm.by_tests.lattice._PATIENT_ROUNDS", 1)
    frame = equal_effects(600, 14).assign(site=[f"site {i % 200}" for i in range(600)])
    frame["y"] += np.random.default_rng(1).normal(size=600)
    choice = gpm.select_by_tests("y ~ .", frame, max_seconds=0.05)
    assert choice.terms == [f"x{j}" for j in range(14)]


def test_nothing_is_raised_through_a_function_that_reads_the_terms():
    def cost(submodel):
        try:
            return submodel.parameters + 3 * ("x0" in submodel.terms)
        except BaseException:
            pytest.fail("the function was interrupted")

    def last(submodel):
        return 0 if submodel.parameters == 1 else int(submodel.terms[-1][1:]) + 1

    frame = noise_frame(30, 3)
    assert gpm.select_by_tests("y ~ .", frame, complexity=cost).table.index.max() == 7
    assert gpm.select_by_tests("y ~ .", frame, complexity=last).table.index.max() == 3
    with pytest.raises(ZeroDivisionError):
        gpm.select_by_tests("y ~ .", frame, complexity=lambda m: 1 // m.dropped)


def test_long_candidates_are_printed_so_that_they_can_be_told_apart():
    frame = noise_frame(200, 12).add_prefix("a_rather_long_name_")
    frame["y"] = frame.pop("a_rather_long_name_y") + frame.iloc[:, :6].sum(axis=1)
    choice = gpm.select_by_tests("y ~ .", frame)
    table = repr(choice).split("\n\n")[1]
    cells = re.split(r"(?:rejected|admissible|CHOSEN) +", table)[1:]
    assert len(cells) == len(choice.table)
    for cell, model in zip(cells, choice.table["model"], strict=True):
        named = set(re.findall(r"a_rather\w+", cell))
        relative = cell.startswith(("chosen", "as above"))
        assert (named ^ set(choice.terms) if relative else named) == set(model.terms)
    assert max(map(len, table.splitlines())) <= 100


def test_an_interrupt_stops_a_long_search():
    gpm.best_subsets("y ~ .", SMALL)
    frame = equal_effects(2000, 60)
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        gpm.best_subsets("y ~ .", frame)


def test_compare_sets_the_choice_beside_the_bayesian_models(crime):
    idata = gpm.Model("y ~ .", crime).enumerate(draws=10, progressbar=False)
    table = gpm.select_by_tests("y ~ .", crime).compare(idata)
    assert table.index[table["tests"]].tolist() == CRIME_TERMS
    assert table.index[table["best"]].tolist() == gpm.top_models(idata, 1)["terms"].iloc[0]
    assert table["median"].equals(table["probability"] >= 0.5)
    with pytest.raises(ValueError, match="another model"):
        gpm.select_by_tests("y ~ .", crime.head(40)).compare(idata)


def test_the_plot_shows_the_statistics_and_keeps_names_as_text():
    matplotlib.use("agg")
    frame = SMALL.assign(y=SMALL.y + 3 * SMALL.x0).rename(columns={"x0": r"$\cost$"})
    choice = gpm.select_by_tests("y ~ .", frame)
    figure = choice.plot().get_viz("figure")
    figure.savefig(io.BytesIO())
    matplotlib.pyplot.close(figure)
    assert figure.axes[0].get_title("left") == r"Chosen: 1 + $\cost$"
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_ydata(), choice.table["statistic"])


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        ("--response y", " + ".join(["1", *CRIME_TERMS])),
        ("--formula y~So --partitions", "0 = 1"),
        ("--formula y~Po1 --polynomial 3 --complexity degree", "1 + Po1"),
    ],
)
def test_command(capsys, options, chosen):
    assert main(["select", "uscrime", *options.split()]) == 0
    assert f"Chosen:     {chosen}\n" in capsys.readouterr().out


def test_the_papers_rates_come_out(tmp_path):
    table = run_study("rule", tmp_path / "rule.jsonl", quick=True, progressbar=False).table
    printed = pd.read_csv(DATA / "test_rule_tables.csv")
    assert len(table) == len(printed)
    for method in ["rule", "bic", "hqic"]:
        error = np.sqrt(printed[method] * (100 - printed[method]) / 20_000)
        assert (abs(table[method] - printed[method]) < 4 * error).all()
