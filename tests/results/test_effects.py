import numpy as np
import pandas as pd
import pytest
import responses
from known import DATA
from results import frame, run
from scipy.special import expit

import gpm


def trial(binary):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"trt": rng.integers(2, size=300), "age": rng.normal(60, 10, 300)})
    eta = 0.8 * data.trt + (data.age - 60) * (0.03 + 0.05 * data.trt)
    return data.assign(y=rng.binomial(1, expit(eta)) if binary else rng.normal(eta))


def assert_describes(row, draws):
    expected = [draws.mean(), draws.std(), *np.quantile(draws, [0.05, 0.95])]
    np.testing.assert_allclose(row[["mean", "sd", "lower", "upper"]], expected, rtol=1e-5)


@pytest.mark.parametrize("binary", [False, True])
def test_effects_match_a_direct_computation_through_an_interaction(binary):
    data = trial(binary)
    model = gpm.Model("y ~ trt * age", data)
    idata = run(model, "enumerate", draws=200)
    level = idata["posterior/intercept"].values.reshape(-1, 1)
    by_trt, by_age, by_both = idata["posterior/beta"].values.reshape(-1, 3).T[..., None]
    age, mean = data.age.to_numpy(), expit if binary else np.positive

    def predicted(trt, years=age):
        product = (trt - data.trt.mean()) * (years - age.mean())
        return mean(level + by_trt * trt + by_age * years + by_both * product)

    contrast = model.effect(idata, "trt", data)
    assert_describes(contrast.loc["1 - 0"], (predicted(1) - predicted(0)).mean(axis=1))
    trt = data.trt.to_numpy()
    chance = predicted(trt)
    slopes = (by_age + by_both * (trt - trt.mean())) * (chance * (1 - chance) if binary else 1)
    assert_describes(model.effect(idata, "age", data).loc["slope"], slopes.mean(axis=1))
    treated = model.effect(idata, "trt", data[data.trt == 1]).iloc[0]
    assert_describes(treated, (predicted(1) - predicted(0))[:, trt == 1].mean(axis=1))
    curve = model.partial_effect(idata, "age", data, values=[50, 70])
    assert_describes(curve.loc[70], predicted(trt, 70).mean(axis=1))
    step = model.effect(idata, "age", data, values=[50, 70]).loc["70 - 50", "mean"]
    assert step == pytest.approx(curve["mean"].diff()[70])


@pytest.mark.parametrize("term", ["bs(x, df=5)", "poly(x, 3)", "x + I(x**2)"])
def test_the_slope_of_a_curve_is_that_of_its_predictions(term):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.uniform(1, 4, 200)})
    data["y"] = data.x**2 + rng.normal(0, 0.1, 200)
    model = gpm.Model(f"y ~ {term}", data)
    idata = run(model, "enumerate", draws=50)
    assert model.effect(idata, "x", data)["mean"].item() == pytest.approx(
        2 * data.x.mean(), rel=0.03
    )
    curve = model.partial_effect(idata, "x", data)
    assert np.allclose(curve["mean"], model.predict(idata, {"x": curve.index})["mean"])
    assert gpm.plot_effect(curve).get_viz("figure").axes[0].get_ylabel() == "Mean of y"


@pytest.mark.parametrize("family", responses.FAMILIES)
def test_a_factor_is_compared_with_its_first_level_in_every_family(family):
    data, model = responses.frame(family), responses.simulated_model(family)
    idata = run(model, "enumerate", draws=50)
    means = [model.predict(idata, data.assign(f=f), interval="mean")["mean"].mean() for f in "uvw"]
    table = model.effect(idata, "f", data)
    assert list(table.index) == ["v - u", "w - u"]
    assert np.allclose(table["mean"], np.subtract(means[1:], means[0]))


def test_other_kinds_of_model_and_of_column():
    data = frame().assign(site=np.arange(60) % 6, old=lambda d: d.b > 0, k=np.arange(60) % 3)
    data["mass"] = [f"{value:.2f} kg" for value in 50 + data.a]
    model = gpm.Model("y ~ mass + old + C(k) + (1|site)", data)
    idata = run(model, "enumerate", draws=50)
    beta = idata["posterior/beta"].mean(("chain", "draw")).values
    found = pd.concat(model.effect(idata, name, data) for name in ("mass", "old", "k"))
    assert list(found.index) == ["slope", "True - False", "1 - 0", "2 - 0"]
    assert np.allclose(found["mean"], beta)

    X = data[["a", "b"]].to_numpy()
    model = gpm.Model.from_arrays(X, data.y, offset=data.c)
    idata = run(model, "enumerate", draws=50)
    assert_describes(
        model.effect(idata, "x1", X, offset=data.c).iloc[0], idata["posterior/beta"].values[..., 0]
    )

    data = gpm.load_data("veteran")
    model = gpm.Model("Surv(time, event) ~ karno + age", data)
    idata = run(model, "enumerate", draws=50)
    assert_describes(
        model.effect(idata, "karno", data).iloc[0], idata["posterior/beta"].values[..., 0]
    )


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("z", {}, "cannot find the variable 'z'"),
        ("d", {}, "no term uses it"),
        ("d", {"values": [0, 1]}, "no term of the model changes"),
        ("b", {}, r"values=\[reference, other\]"),
        ("a", {"values": [1]}, "values must be a list of 2"),
        ("a", {"values": [1, np.nan]}, "cannot be evaluated"),
        ("f", {"values": ["low", "top"]}, "top"),
    ],
)
def test_an_effect_that_has_no_meaning_is_refused(name, options, message):
    model = gpm.Model("y ~ a + I(b > 0) + f", frame())
    with pytest.raises(ValueError, match=message):
        model.effect(run(model, "enumerate", draws=5), name, frame(), **options)


def test_a_result_of_the_first_format_keeps_its_plain_products():
    data = pd.read_csv(DATA / "format_1_interactions.csv")
    idata = gpm.load(DATA / "format_1_interactions_strong.nc")
    model = gpm.Model(f"y ~ {' + '.join(idata['design/term'].values)}", data)
    beta = idata["posterior/beta"].sel(coefficient=["trt", "trt:age"]).values
    assert_describes(model.effect(idata, "trt", data).iloc[0], beta @ [1, data.age.mean()])
    residuals = model.residuals(idata)
    assert np.allclose(residuals.fitted, model.predict(idata, data)["mean"])
