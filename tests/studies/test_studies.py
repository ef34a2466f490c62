import json
from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import gpm
from gpm import reference
from gpm.cli import main
from gpm.studies import STUDIES, run_study
from gpm.studies.fitting import exact_probability, noise
from gpm.studies.runner import Study, grid, means, run
from gpm.studies.simulations import figure_truth, table_truth

TOY = Study(
    "toy",
    lambda rng, centre: [{"value": rng.normal(centre), "count": np.int64(1)}],
    lambda rows: means(rows, ["centre"], "value"),
    cases=grid(centre=[0, 10]),
    replications=3,
    quick_cases=grid(centre=[0]),
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.jsonl"


def test_tasks_are_independent_and_summarized_with_standard_errors(path):
    outcome = run(TOY, path, replications=400)
    values = outcome.rows.pivot(index="replication", columns="centre", values="value")
    assert abs(values.corr().iloc[0, 1]) < 4 / 20
    np.testing.assert_allclose(outcome.table.value, [0, 10], atol=4 / 20)
    np.testing.assert_allclose(outcome.table.value_se, values.std() / 20)
    assert not run(TOY, path.with_name("other"), random_seed=1).rows.value.isin(values[0]).any()


def test_a_run_resumes_from_a_kill_at_any_byte(path):
    expected, whole = run(TOY, path).rows, path.read_bytes()
    for length in [0, *range(whole.index(b"\n") + 1, len(whole), 23), len(whole) - 1]:
        path.write_bytes(whole[:length])
        pd.testing.assert_frame_equal(run(TOY, path).rows, expected)
        assert len([json.loads(line) for line in path.read_text().splitlines()]) == 7


def test_only_missing_tasks_are_done(path):
    calls = []
    counted = replace(TOY, measure=lambda rng, centre: calls.append(1) or TOY.measure(rng, centre))
    first = run(counted, path, replications=2)
    assert len(run(counted, path, replications=5).rows) == len(calls) == 10
    again = run(counted, path, replications=2)
    pd.testing.assert_frame_equal(again.table, first.table)
    assert (len(calls), again.cpu_seconds) == (10, first.cpu_seconds)


def test_a_failing_task_stops_the_run_and_keeps_earlier_ones(path):
    def measure(rng, centre):
        return [{"value": 1 / (10 - centre)}]

    run(TOY, path, replications=1)
    before = path.read_bytes()
    with pytest.raises(ZeroDivisionError):
        run(replace(TOY, measure=measure), path)
    assert path.read_bytes().startswith(before)


@pytest.mark.parametrize(
    ("study", "options", "cause"),
    [
        (TOY, {"random_seed": 1}, "differs in 'seed'"),
        (TOY, {"quick": True}, "differs in 'cases'"),
        (replace(TOY, name="another"), {}, "differs in 'study'"),
        (TOY, {"replications": 0}, "replications must"),
        (TOY, {"random_seed": -1}, "random_seed must"),
    ],
)
def test_other_settings_are_refused(path, study, options, cause):
    run(TOY, path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=cause):
        run(study, path, **options)
    assert path.read_bytes() == before


@pytest.mark.parametrize("content", [b"x,y\n1,2", b"no newline", b"\xff\x00\n", b"[1]\n"])
def test_a_file_of_another_kind_is_left_alone(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a study's file"):
        run(TOY, path)
    assert path.read_bytes() == content


def test_a_damaged_line_is_named(path):
    run(TOY, path)
    path.write_bytes(path.read_bytes().replace(b'{"case"', b"?", 1))
    with pytest.raises(ValueError, match="line 2 of"):
        run(TOY, path)


def test_a_cluster_and_local_processes_give_the_same_results(path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        remote = run_study("table1-spread", path, quick=True, client=client)
    for cores in (1, 2):
        local = run_study("table1-spread", path.with_name(str(cores)), quick=True, cores=cores)
        pd.testing.assert_frame_equal(remote.rows, local.rows)


@pytest.mark.parametrize("errors", ["normal", "laplace", "t3"])
def test_errors_have_the_scale_of_variance_one(errors):
    sizes = np.abs(noise(errors, 100_000, np.random.default_rng(0)))
    expected = {"normal": np.sqrt(2 / np.pi), "laplace": np.sqrt(0.5), "t3": 2 / np.pi}[errors]
    assert sizes.mean() == pytest.approx(expected, abs=4 * sizes.std() / np.sqrt(len(sizes)))


def test_the_true_models_follow_the_paper():
    truth = table_truth(n=100, p=29)
    steps = np.round(5 * np.append(truth.slopes[truth.target], truth.intercept)).astype(int)
    assert len(set(steps)) == 15
    assert set(steps) <= {(-1) ** step * step for step in range(1, 30)}
    sparse = figure_truth(2)
    assert list(sparse.slopes[sparse.target]) == [2, 3, 4, 5]
    assert np.count_nonzero((sparse.slopes != 0) & (np.abs(sparse.slopes) < 0.008)) == 11
    assert not figure_truth(1).slopes.any()


def test_the_exact_probability_of_one_model_matches_brute_force():
    data = gpm.load_data("uscrime")
    model = gpm.Model("y ~ M + Ed + Po1 + Ineq + Prob", data, model_prior=gpm.BetaBinomial(1, 3))
    brute = reference.posterior(model)
    assert exact_probability(model, brute.gamma[20] == 1) == pytest.approx(brute.probability[20])


def test_the_list_of_studies_is_complete():
    modules = {module for module, _ in STUDIES.values()}
    found = [each.name for name in modules for each in import_module(f"gpm.studies.{name}").STUDIES]
    assert sorted(found) == sorted(STUDIES)


def quick(name, path, **options):
    return run_study(name, path, quick=True, **options).table


def test_sampled_and_exact_probabilities_agree(path):
    table = quick("table1-exact", path)
    assert np.all(np.abs(table.sampled - table.exact) < 5 * table.sampled_se)


def test_the_proposed_priors_find_the_null_model(path):
    table = quick("figures", path, replications=6).query("scheme == 1").set_index("prior")
    assert abs(table.probability["nu=p"] - 0.60) < 4 * table.probability_se["nu=p"]
    assert table.probability[["zellner-siow", "hyper-g/n", "robust"]].max() < 0.03


def test_the_approximation_improves_at_the_papers_rates(path):
    first, second = (row for _, row in quick("approximation", path).iterrows())
    assert first["nu=p"] / second["nu=p"] == pytest.approx(10, rel=0.1)
    assert first["nu=1"] / second["nu=1"] == pytest.approx(10**0.5, rel=0.1)


def test_information_consistency_takes_more_than_twice_p_rows(path):
    table = quick("information", path).set_index(["prior", "n"])
    growth = table["z=1e-18"] - table["z=1e-12"]
    assert max(growth["nu=p", 20], growth["g=n", 21]) < 1e-3
    assert min(growth["nu=p", 21], growth["nu=1", 20]) > 0.5


def test_the_true_model_leads_among_subsets_and_nested_models(path):
    assert quick("consistency", path)["nu=p"].between(0.5, 1).all()


def test_the_distance_from_a_false_truth_falls_toward_one(path):
    small, large = quick("model-false", path, replications=6)["nu=p"]
    assert 1 <= large < small


def test_a_vaguer_prior_picks_more_false_terms(path):
    table = quick("priors", path, replications=5).set_index("priors")
    assert table.false["paper"] < table.false["robust, uniform"]
    assert table.brier["default"] < table.brier["robust, uniform"]
    # A term on the wrong side of a half adds at least a quarter to the Brier score.
    assert (table.brier >= (table.false + table.missed) / 4).all()
    assert table.excess_error.between(0, 0.5).all()


def test_the_spread_is_grouped_by_the_smallest_slope(path):
    outcome = run_study("table1-spread", path, quick=True)
    expected = {}
    for draw, rows in outcome.rows.groupby("draw"):
        slopes = table_truth(n=100, p=29, draw=draw).slopes
        smallest = round(np.abs(slopes[slopes != 0]).min(), 1)
        expected.setdefault(smallest, []).append(rows.probability.mean())
    table = outcome.table.set_index("smallest_slope")[["draws", "mean", "least", "most"]]
    assert sorted(table.index) == sorted(expected)
    for smallest, each in expected.items():
        assert list(table.loc[smallest]) == pytest.approx(
            [len(each), np.mean(each), min(each), max(each)]
        )


def test_the_command_prints_the_paper_beside_our_figures(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["study", "table1", "--quick", "--cores", "1"]) == 0
    printed = capsys.readouterr().out
    assert "0.6593" in printed
    assert main(["study", "table1", "--quick"]) == 0
    assert capsys.readouterr().out == printed
    assert main(["study", "table1", "--results", "table1-quick.jsonl"]) == 1
    assert "other settings" in capsys.readouterr().err
