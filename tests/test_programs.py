"""The programs in models/ run, and give right answers."""

import runpy
from pathlib import Path

import pytest
from known import CRIME_INCLUSION
from problems import z_scores

import gpm

PROGRAMS = sorted((Path(__file__).parents[1] / "models").glob("*.py"))
KNOWN = {
    "scaled_inv_chi2": ("scaled-inv-chi2-p", "uniform", ""),
    "zellner_siow": ("zellner-siow", "uniform", "Ed"),
    "hyper_g": ("hyper-g", "uniform", ""),
    "hyper_g_n": ("hyper-g-n", "uniform", ""),
    "robust": ("robust", "beta-binomial", ""),
}


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_program(program):
    names = runpy.run_path(str(program))
    idata = names["idata"]
    # Neighbouring wavelengths do stand in for each other.
    expected = ["shared signal"] if program.stem == "generalized_g" else []
    assert [objection.kind for objection in gpm.diagnose(idata).objections] == expected
    if program.stem in KNOWN:
        assert z_scores(idata, CRIME_INCLUSION[KNOWN[program.stem]]).abs().max() < 4.5
    if program.stem == "beta_prime":
        exact = gpm.inclusion(names["model"].enumerate(progressbar=False)).probability
        assert z_scores(idata, exact).abs().max() < 4.5
    if program.stem == "random_effects":
        assert gpm.median_model(idata) == ["a", "b"]
