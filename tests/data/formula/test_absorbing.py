from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from grouped import QUIET, sites

import gpm
from gpm import reference

TERMS = "a + b + f + a:b + w + offset(known)"


@pytest.fixture(scope="module")
def data():
    return sites(groups=130, most=8)


@pytest.fixture(scope="module", params=[None, "w"])
def pair(request, data):
    """Stated contrasts keep a factor's columns."""
    factors = "site", "C(site, contr.treatment)"
    options = {"weights": request.param}
    models = [gpm.Model(f"y ~ {TERMS} + {f}", data, always=[f, "w"], **options) for f in factors]
    return [(model, model.enumerate(**QUIET)) for model in models]


def same(values):
    return pytest.approx(np.asarray(values), rel=0, abs=1e-8)


def test_it_equals_forced_dummies(pair):
    (model, absorbed), (_, dummies) = pair
    terms, columns = list(model.design.terms.names), list(model.design.terms.columns)
    assert len(columns) == 6 == dummies["posterior"].sizes["coefficient"] - 129
    assert gpm.inclusion(absorbed).probability.values == same(
        gpm.inclusion(dummies).probability[terms]
    )
    for name in "exact/log_evidence", "posterior/sigma", "posterior/g":
        assert absorbed[name].values == same(dummies[name])
    columns.remove("w")
    ours, theirs = (each["posterior/beta"].sel(coefficient=columns) for each in (absorbed, dummies))
    assert ours.values == same(theirs)


def test_it_predicts_as_forced_dummies_do(pair, data):
    new = data.head(30).assign(a=2.0)
    best, average = (
        [model.predict(idata, new, estimator=estimator, interval="mean") for model, idata in pair]
        for estimator in ("best", "average")
    )
    assert best[0]["mean"].values == same(best[1]["mean"])
    assert np.abs(average[0].sub(average[1]).div(average[1].sd, axis=0)).max(axis=None) < 0.2
    assert np.mean(average[0].sd / average[1].sd) == pytest.approx(1, abs=0.01)


def test_the_effects_are_the_levels_less_the_intercept(pair):
    (model, absorbed), (_, dummies) = pair
    names = [name for name in dummies["posterior/coefficient"].values if "site" in name]
    levels = np.pad(dummies["posterior/beta"].sel(coefficient=names)[0], ((0, 0), (1, 0)))
    rows = model.design.rows
    effects = levels - np.average(levels, 1, np.bincount(rows.groups, rows.weights))[:, None]
    table = gpm.group_effects(absorbed)
    assert np.abs((table["mean"] - effects.mean(axis=0)) / table.sd).max() < 4.5 / 1000**0.5
    assert np.mean(table.sd / effects.std(axis=0)) == pytest.approx(1, abs=0.01)


def test_it_matches_the_reference(pair):
    model, idata = pair[0]
    exact = reference.posterior(model)
    assert idata["exact/inclusion"].values == same(exact.inclusion)
    assert idata["exact/log_evidence"].values == same(exact.log_evidence)


def test_the_sampler_agrees(pair):
    model, exact = pair[0]
    table = gpm.inclusion(model.sample(500, cores=1, **QUIET))
    assert np.all(np.abs(table.probability - exact["exact/inclusion"]) <= 4 * table.mcse + 1e-4)


def test_a_hundred_thousand_levels_take_no_columns():
    rng, firm = np.random.default_rng(0), np.arange(200_000) // 2
    x = rng.standard_normal(len(firm)) + firm % 7
    data = {"x": x, "firm": firm, "y": x - 3 * (firm % 7) + rng.standard_normal(len(firm))}
    model = gpm.Model("y ~ x + C(firm)", data, always=["C(firm)"])
    assert "C(firm) (100,000 levels)" in repr(model)
    slope = gpm.coefficients(model.enumerate(draws=25, **QUIET)).loc["x"]
    assert abs(slope["mean"] - 1) < 4 * slope["sd"] < 0.02


def test_what_is_constant_within_levels_cannot_be_chosen_or_forced(data):
    with pytest.warns(UserWarning, match="'u' is constant or a combination of forced"):
        model = gpm.Model("y ~ a + u + site", data, always=["site"])
    assert gpm.inclusion(model.enumerate(**QUIET)).probability["u"] == 0
    with pytest.raises(ValueError, match="'u' are constant or depend"):
        gpm.Model("y ~ a + u + site", data, always=["site", "u"])
    with pytest.raises(ValueError, match="leave nothing of the response"):
        gpm.Model("effect ~ a + site", data, always=["site"])


def test_new_rows_need_a_known_level(pair, data):
    model, idata = pair[0]
    with pytest.raises(ValueError, match="unseen level 'other'"):
        model.predict(idata, data.assign(site="other"))
    with pytest.raises(ValueError, match="site"):
        model.predict(idata, data.drop(columns="site"))
    assert model.predict(idata, data.head(2).assign(site=[None, "s00001"]))["mean"].isna()[0]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a + site", {"family": "t"}),
        ("I(y > 3) ~ a + site", {}),
        ("y ~ b + site + (1|f)", {}),
    ],
)
def test_a_factor_keeps_its_columns_where_it_cannot_be_absorbed(data, formula, options):
    assert len(gpm.Model(formula, data, always=["site"], **options).design.terms.columns) == 130
    many = pd.concat([sites(groups=1100, most=4)] * 2)
    with pytest.raises(ValueError, match=r"1,100 levels of 'site'.*normal errors"):
        gpm.Model(formula, many, always=["site"], **options)


def test_a_small_factor_keeps_its_columns():
    model = gpm.Model("y ~ a + site", sites(groups=100), always=["site"])
    assert len(model.design.terms.columns) == 100


def test_a_result_of_format_1_with_dummies_predicts_as_it_did():
    path = Path(__file__).parents[1] / "format_1_firms.nc"
    known, old = pd.read_csv(path.with_suffix(".csv")), gpm.load(path)
    formula, forced = "y ~ a + C(firm) + b + a:b", ["C(firm)"]
    model = gpm.Model(formula, known, always=forced)
    assert model.design.grouping.absorbed
    assert model.predict(old, known)["mean"].values == same(known.predicted)
    best = model.predict(old, known, estimator="best")["mean"]
    assert np.corrcoef(best, known.predicted)[0, 1] > 0.98
    assert model.add_predictive(old)["log_likelihood/y"].shape == (2, 10, len(known))
    other = gpm.Model(formula, known.assign(y=known.y + known.b), always=forced)
    with pytest.raises(ValueError, match="another model"):
        other.predict(old, known)
