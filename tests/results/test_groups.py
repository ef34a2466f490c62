"""The verdict on rows in groups, and how results show groups and forced columns."""

import numpy as np
import pandas as pd
import pytest
from grouped import QUIET, sites
from matplotlib.figure import Figure

import gpm
from gpm.cli import main


def objections(formula, data, **options):
    idata = gpm.Model(formula, data, **options).enumerate(draws=100, **QUIET)
    return {objection.kind: objection.text for objection in gpm.diagnose(idata).objections}


@pytest.mark.parametrize("numbered", [False, True])
def test_a_plain_fit_names_the_grouping_that_it_ignores(numbered):
    data = sites()
    data = data.assign(site=data.site.str[1:].astype(int)) if numbered else data
    assert "Add (1|site) to the formula" in objections("y ~ a + u + v", data)["groups"]
    assert not objections("y ~ a + u + v + (1|site)", data)


@pytest.mark.parametrize("spread", [0, 1.5])
@pytest.mark.parametrize("family", ["bernoulli", "negativebinomial", "gamma", "t", "cox"])
def test_other_families_name_a_grouping_only_if_it_matters(family, spread):
    rng, site = np.random.default_rng(0), np.arange(600) % 30
    a, u = rng.normal(size=600), rng.normal(size=30)[site]
    eta = a / 2 + spread * rng.normal(size=30)[site]
    y = {
        "bernoulli": eta > rng.logistic(size=600),
        "negativebinomial": rng.poisson(np.exp(eta)),
        "t": eta + rng.standard_t(3, 600),
    }.get(family, rng.exponential(np.exp(eta)))
    data = pd.DataFrame({"y": y, "a": a, "u": u, "site": site, "seen": 1})
    response = "Surv(y, seen)" if family == "cox" else "y"
    found = objections(f"{response} ~ a + u", data, family=family)
    assert ("the slope of 'u'" in found.get("groups", "")) == (spread > 0)


def test_a_chosen_factor_that_shuts_terms_out_is_named():
    with pytest.warns(UserWarning, match="dependent"):
        assert "'u' is shut out" in objections("y ~ a + u + site", sites(spread=2))["groups"]


def test_harmless_groupings_and_quantities_pass():
    assert not objections("y ~ a + u + v", sites(spread=0))
    assert not objections("y ~ a + b", sites())
    data = sites(groups=200, spread=0)
    data["age"] = np.random.default_rng(0).integers(20, 70, len(data))
    data = data.assign(y=data.y + np.sin(data.age / 8), b=data.b + data.age / 10)
    assert "groups" not in objections("y ~ a + b + u", data.drop(columns="site"))


@pytest.mark.parametrize("part", ["(1|site)", "site"])
def test_the_rows_are_checked_less_their_groups_effects(part):
    options = {"always": ["site"] * (part == "site")}
    found = [
        objections(f"y ~ a + b + {part}", sites(seed, 120, 8, 5), **options) for seed in range(12)
    ]
    assert sum(map(bool, found)) <= 1
    data = sites(0, 120, 8, 5)
    row = data.index[data.groupby("site").y.transform("size") == 8][0]
    data.loc[row, "y"] += 30
    assert f"Row {row} lies" in objections(f"y ~ a + b + {part}", data, **options)["outliers"]


def test_effects_that_go_with_a_predictor_are_named_and_the_cure_works():
    data = sites(groups=300, most=5)
    data["b"] += data.effect
    assert "slope of 'b'" in objections("y ~ a + b + u + (1|site)", data)["confounded groups"]
    data["mean_b"] = data.groupby("site").b.transform("mean")
    assert not objections("y ~ a + b + u + mean_b + (1|site)", data)


def test_forced_columns_leave_room_for_the_candidates():
    data = sites(groups=40).join(pd.DataFrame(np.random.default_rng(0).normal(size=(600, 30))))
    data["b"], forced = data.b + data.y / 10, ["site", "w", *map(str, range(30))]
    formula = "y ~ site + a + b + f + w + " + " + ".join(f"`{name}`" for name in forced[2:])
    idata = gpm.Model(formula, data, always=forced).enumerate(draws=50, **QUIET)

    panels = gpm.plot_coefficients(idata, figure=Figure()).get_viz("figure").axes
    assert {"a", "b", "f[T.q]", "f[T.r]", "w"} < {axes.get_title() for axes in panels}
    for plot in gpm.plot_inclusion, gpm.plot_top_models:
        axes = plot(idata, figure=Figure()).get_viz("figure").axes[-1]
        assert {"a", "b", "f"} < {label.get_text() for label in axes.get_yticklabels()}


@pytest.mark.parametrize(
    ("options", "line"),
    [
        (["--formula", "y ~ a + u + (1|site)"], "Groups' sd:"),
        (["--formula", "y ~ a + b + site", "--always", "site"], "site (120 levels)"),
    ],
)
def test_the_command_and_the_report(options, line, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    data = sites(groups=120, most=6)
    data.loc[data.site == "s00000", ["site", "y"]] = "<b>top</b>", 9.0
    data.to_csv("sites.csv", index=False)
    data.head(3).to_csv("new.csv", index=False)
    files = ["--save", "r.nc", "--report", "r.html", "--predict", "new.csv"]
    assert not main(["fit", "sites.csv", *options, *files])
    assert line in capsys.readouterr().out
    assert gpm.group_effects(gpm.load("r.nc"))["mean"].idxmax() == "<b>top</b>"
    assert "&lt;b&gt;top" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("size", [2, 20])
def test_a_forced_effect_for_each_matched_pair_is_objected_to(size):
    rng, row = np.random.default_rng(0), np.arange(15 * size)
    data = pd.DataFrame({"case": row % 2, "pair": row // size, "x": rng.normal(row % 2 / 2)})
    found = objections("case ~ x + C(pair)", data, always=["C(pair)"])
    assert ("small groups" in found) == (size == 2)


@pytest.mark.parametrize(
    ("formula", "cure"),
    [
        ("cbind(a, b) ~ u", "successes, trials"),
        ("y ~ factor(u)", "Write C"),
        ("y ~ strata(u)", "no strata"),
    ],
)
def test_functions_of_r_get_their_counterparts(formula, cure):
    with pytest.raises(ValueError, match=cure):
        gpm.Model(formula, sites())
