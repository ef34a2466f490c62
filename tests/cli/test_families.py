"""Survival and outliers on the command line."""

import shlex
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpm
from gpm.cli import main

COX = "veteran --formula 'Surv(time, event) ~ karno + celltype' --seed 1"
T = "typo.csv --formula 'y ~ Ed + Po1 + Ineq' --seed 1"


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    gpm.load_data("veteran")[["karno", "celltype"]].head(2).to_csv("new.csv", index=False)
    crime = gpm.load_data("uscrime")
    crime.assign(y=crime.y.mask(crime.index == 12, 68)).to_csv("typo.csv", index=False)
    return lambda line: (main(["fit", *shlex.split(line)]), *capsys.readouterr())


def test_survival_curves_are_printed_written_and_drawn(fit):
    model = gpm.Model("Surv(time, event) ~ karno + celltype", gpm.load_data("veteran"))
    expected = model.survival(model.fit(random_seed=1), pd.read_csv("new.csv"), [30, 90])
    status, out, _ = fit(f"{COX} --predict new.csv --times 30 90")
    assert status == 0
    assert "relative to the average row" in out
    assert f"{expected['mean'].iloc[-1]:.4f}" in out.splitlines()[-1]
    assert fit(f"{COX} --predict new.csv --times 30 90 --curves c.csv --curves-plot c.png")[0] == 0
    assert_allclose(pd.read_csv("c.csv", index_col=["row", "time"]), expected)
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("family", "freedom"), [("t", "estimated"), ("t:4", "4")])
def test_outliers_are_named_by_their_rows(fit, family, freedom):
    status, out, _ = fit(f"{T} --family {family} --outliers rows.csv")
    assert status == 0
    assert f"with {freedom} degrees of freedom" in out
    assert out.split("Outliers")[1].splitlines()[2].split()[0] == "13"
    table = pd.read_csv("rows.csv", index_col="row")
    assert (len(table), table.index[0]) == (47, 13)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{COX} --times 30", "--times needs --predict"),
        (f"{COX} --predict new.csv --times -1", "times must be"),
        (f"{COX} --predict new.csv --curves-plot c.bmp", "must end in"),
        (f"{COX} --predict new.csv --curves new.csv", "would change the input"),
        (f"{T} --curves c.csv", "Surv(time, event)"),
        (f"{T} --outliers rows.csv", "--family t only"),
        (f"{T} --family t:0", "nu must be"),
    ],
)
def test_a_misplaced_option_is_refused_before_the_fit(fit, line, message):
    status, out, err = fit(line)
    assert (status, out) == (1, "")
    assert message in err
