"""`gpm fit`, as a user runs it."""

import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from known import CRIME_INCLUSION
from numpy.testing import assert_allclose

import gpm
from gpm.cli import main


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    crime = gpm.load_data("uscrime")
    crime.to_csv("crime.csv", index=False)
    crime.head(3).drop(columns="y").to_csv("new.csv", index=False)
    return lambda line: (main(["fit", *shlex.split(line)]), *capsys.readouterr())


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "gpm", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--response" in done.stdout
    assert "numpy" not in done.stderr


def test_the_table_priors_and_engine(fit):
    status, out, _ = fit(
        "uscrime --response y --prior hyper-g:a=3 --model-prior beta-binomial:1,1 "
        "--top 3 --table all.csv"
    )
    expected = CRIME_INCLUSION["hyper-g", "beta-binomial", ""]
    assert status == 0
    assert ["Ineq", f"{expected['Ineq']:.4f}"] in [line.split()[:2] for line in out.splitlines()]
    for text in ("HyperG(a=3", "BetaBinomial(", "enumeration", "12 more terms", "No problem"):
        assert text in out
    assert_allclose(pd.read_csv("all.csv", index_col=0).probability[expected.index], expected, 1e-6)


def test_options_reach_the_model_and_files_are_written(fit):
    status, *_ = fit(
        "crime.csv --formula 'y ~ .' --exclude So Time --always Ed --weights Pop --max-size 6 "
        "--seed 4 --cores 1 --engine enumerate "
        "--predict new.csv --predictions out.csv --save fit.nc --report fit.html"
    )
    data = gpm.load_data("uscrime")
    model = gpm.Model("y ~ . - So - Time", data, always=["Ed"], weights="Pop", max_size=6)
    idata = model.enumerate(random_seed=4, cores=1)
    assert status == 0
    assert_allclose(gpm.inclusion(gpm.load("fit.nc")), gpm.inclusion(idata))
    predictions = pd.read_csv("out.csv", index_col="row")
    assert predictions.index.tolist() == [1, 2, 3]
    assert_allclose(predictions, model.predict(idata, data.head(3), weights="Pop"))
    assert "Ineq" in Path("fit.html").read_text(encoding="utf-8")


def test_sampling_keeps_standard_output_for_the_result(fit):
    status, out, _ = fit(
        "uscrime --response y --prior robust --model-prior uniform --engine sample "
        "--seed 1 --cores 1 --table all.csv"
    )
    table, expected = pd.read_csv("all.csv", index_col=0), CRIME_INCLUSION["robust", "uniform", ""]
    assert status == 0
    assert out.startswith("Response:")
    assert "mcse" in out
    assert ((table.probability - expected).abs() < 5 * table.mcse).all()


def test_parquet_past_the_limit_is_streamed(fit, monkeypatch):
    gpm.load_data("uscrime").to_parquet("crime.parquet")
    expected = fit("crime.csv --response y --table a.csv")[0], pd.read_csv("a.csv").probability
    monkeypatch.setattr("gpm.data.limits.MOST_CELLS", 100)
    assert fit("crime.parquet --response y --table b.csv")[0] == expected[0] == 0
    assert_allclose(pd.read_csv("b.csv").probability, expected[1])


def test_names_stay_text(fit):
    names = {"y": "a `b` ~ c", "Ed": "[bold]Ed[/]", "Po1": "=1+1", "M": "\x1b[2JM"}
    gpm.load_data("uscrime").rename(columns=names).to_csv("odd.csv", index=False)
    status, out, _ = fit("odd.csv --response 'a `b` ~ c' --table all.csv")
    assert status == 0
    assert "[bold]Ed[/]" in out
    assert r"\x1b[2JM" in out
    assert "'=1+1" in pd.read_csv("all.csv").term.tolist()


def test_a_warning_is_one_line(fit):
    gpm.load_data("uscrime").assign(k=1).to_csv("flat.csv", index=False)
    status, _, err = fit("flat.csv --response y")
    assert status == 0
    assert err.startswith("gpm: warning: 'k' is constant.")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.csv --response y", "no such file"),
        ("crime.csv --response Y1", "no column 'Y1'"),
        ("crime.csv --response y --exclude id", "no column 'id'"),
        ("crime.csv --formula 'y ~ Ed' --exclude M", "has none"),
        ("crime.csv --response y --prior flat", "--prior must be one of"),
        ("crime.csv --response y --prior hyper-g:b=1", "hyper-g takes a"),
        ("crime.csv --response y --model-prior bernoulli:2", "q must be"),
        ("crime.csv --response y --engine sample --budget 9", "auto only"),
        ("crime.csv --response y --seed -1", "--seed must be"),
        ("crime.csv --response y --save ./crime.csv", "would change the input"),
        ("crime.csv --response y --predict new.csv --table new.csv", "would change the input"),
        ("crime.csv --response y --save a --report a", "the same file"),
        ("crime.csv --response y --report nowhere/a.html", "no folder"),
        ("crime.csv --response y --predictions out.csv", "needs --predict"),
        ("crime.csv --response Ed --predict new.csv", "in new.csv: the data has no column 'y'"),
    ],
)
def test_a_mistake_is_one_line_before_any_fitting(fit, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = fit(line)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(("first", "named"), [(0, 3), (100, 102)])
def test_a_parquet_file_keeps_its_own_row_labels(tmp_path, capsys, first, named):
    rows = pd.RangeIndex(first, first + 4)
    pd.DataFrame({"x": [1, 2, None, 3], "y": [3, 1, 4, 1]}, rows).to_parquet(tmp_path / "a.parquet")
    assert main(["fit", str(tmp_path / "a.parquet"), "--response", "y"]) == 1
    assert f"row {named} has a missing value" in capsys.readouterr().err
