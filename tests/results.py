"""Results of either engine, and made-up data, for the tests of what users do with a result."""

from functools import cache

import numpy as np
import pandas as pd

import gpm

ENGINES = ["enumerate", "sample"]


def run(model, engine, **options):
    defaults = {"draws": 1000, "chains": 4, "cores": 1, "random_seed": 1, "progressbar": False}
    return getattr(model, engine)(**defaults | options)


@cache
def crime(engine):
    """A model and its result, shared between tests, which must not change them."""
    model = gpm.Model(
        "y ~ .", gpm.load_data("uscrime"), prior=gpm.FixedG("n"), model_prior=gpm.Uniform()
    )
    return model, run(model, engine)


def frame(n=60, seed=0):
    """Four numbers, a factor f and a response that depends on a, weakly on b, and on f."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    data["f"] = np.resize(["low", "mid", "high"], n)
    data["y"] = 2 + data.a + 0.3 * data.b + 0.6 * (data.f == "high") + rng.normal(size=n)
    return data


def assert_inclusion(idata, expected):
    """To rounding after enumeration, and within five reported errors after sampling."""
    table = gpm.inclusion(idata)
    slack = 1e-7 if "exact" in idata.children else 1e-3
    error = np.abs(table.probability.to_numpy() - np.asarray(expected))
    assert np.all(error <= 5 * table.mcse + slack), table.assign(expected=np.asarray(expected))


def standard_error(idata):
    """Of a mean over the draws, in standard deviations, if every other sampled draw is wasted."""
    return np.sqrt((1 if "exact" in idata.children else 2) / idata["posterior/sigma"].size)
