"""Rows in groups, for the tests of random intercepts and absorbed factors."""

import numpy as np
import pandas as pd

QUIET = {"progressbar": False, "random_seed": 1}


def sites(seed=0, groups=25, most=14, spread=1.0):
    """Of the predictors, u and v are at the level of the site. Only a and u matter."""
    rng = np.random.default_rng(seed)
    site = rng.permutation(np.repeat(np.arange(groups), rng.integers(1, most + 1, groups)))
    n = len(site)
    data = pd.DataFrame(rng.standard_normal((n, 3)), columns=["a", "b", "known"])
    data["u"], data["v"], data["effect"] = rng.standard_normal((3, groups))[:, site]
    data["f"], data["w"] = rng.choice(list("pqr"), n), rng.uniform(0.5, 20, n)
    data["effect"] *= spread
    y = 3 + 0.25 * data.a + 0.5 * data.u + data.effect + rng.standard_normal(n)
    return data.assign(site=[f"s{each:05}" for each in site], y=y)
