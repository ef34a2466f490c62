"""What `gpm fit` prints of the coefficients, and writes with --table."""

import shlex

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from results import frame

import gpm
from gpm.cli import main


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame().to_csv("data.csv", index=False)
    return lambda line: (main(["fit", *shlex.split(line)]), *capsys.readouterr())


def test_levels_have_rows_below_their_factor(fit):
    _, out, _ = fit("data.csv --response y --conditional --standardized --table all.csv")
    idata = gpm.Model("y ~ .", frame()).enumerate(draws=5)
    expected = gpm.coefficients(idata, conditional=True, standardized=True)
    table = pd.read_csv("all.csv", index_col=0)
    assert list(table.index) == [*"abcdf", "f[T.low]", "f[T.mid]"]
    assert_allclose(table.probability.dropna(), gpm.inclusion(idata).probability)
    assert_allclose(table.coefficient.dropna(), expected["mean"])
    starts = [line.split()[0] for line in out.splitlines() if line]
    assert starts[starts.index("f") :][:3] == ["f", "f[T.low]", "f[T.mid]"]


def test_an_exact_output_is_the_same_for_any_seed(fit):
    assert fit("data.csv --response y --seed 1")[1] == fit("data.csv --response y --seed 2")[1]


def test_ratios_are_for_the_families_that_have_them(fit):
    _, out, _ = fit("birthwt --formula 'y ~ ht + lwt' --ratios --seed 1 --table all.csv")
    model = gpm.Model("y ~ ht + lwt", gpm.load_data("birthwt"))
    expected = gpm.coefficients(model.fit(random_seed=1), ratios=True)
    assert_allclose(pd.read_csv("all.csv").ratio, expected.ratio)
    assert "Each odds ratio is averaged over all models" in out
    status, out, err = fit("data.csv --response y --ratios")
    assert (status, out) == (1, "")
    assert "has no ratio" in err
