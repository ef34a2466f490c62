"""Small and awkward regressions for the sampler's tests."""

import numpy as np
import pandas as pd
from known import DATA

import gpm


def mixed_frame(seed=0, n=60):
    """Two correlated numbers, two others and two factors, with modest effects."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.standard_normal((n, 4)), columns=list("abcd"))
    data["b"] = data.a + 0.3 * data.b
    data["f"] = rng.permutation(np.resize(list("uvw"), n))
    data["h"] = rng.permutation(np.resize(list("pqrs"), n))
    data["w"] = rng.uniform(0.5, 2, n)
    signal = 0.5 * data.a + 0.4 * data.a * data.c + 0.7 * (data.f == "v") + 0.5 * (data.h == "p")
    return data.assign(y=signal + rng.standard_normal(n), twin=2 * data.a)


MIXED = "y ~ a + b + c + d + f + h + a:c + a:f"


def mixed_model(formula=MIXED, **options):
    return gpm.Model(formula, mixed_frame(), **{"prior": gpm.HyperGN(), **options})


def two_modes(noise=0):
    data = pd.read_csv(DATA / "two_modes.csv")
    extra = np.random.default_rng(noise).standard_normal((len(data), noise))
    return data.join(pd.DataFrame(extra).add_prefix("noise"))


def rival_groups(group, rivals, n, noise, seed):
    """Each of `rivals` groups of columns explains y, but only with all of its `group` columns."""
    rng = np.random.default_rng(seed)
    signal, columns = rng.standard_normal(n), []
    y = signal + 0.5 * rng.standard_normal(n)
    frame = np.linalg.qr(
        np.column_stack([np.ones(n), signal, y, rng.standard_normal((n, rivals))])
    )[0]
    for rival in range(rivals):
        parts = rng.standard_normal((n, group - 1))
        version = signal + (0.002 + 0.002 * rival) * np.sqrt(n) * frame[:, 3 + rival]
        columns += [*parts.T, parts.sum(axis=1) + 0.03 * version]
    return np.column_stack([*columns, rng.standard_normal((n, noise))]), y


def z_scores(idata, exact):
    """Errors in reported standard errors. The floor covers what no run of this length can see."""
    found = gpm.inclusion(idata).loc[exact.index]
    return (found.probability - exact) / np.hypot(found.mcse, 2e-5)
