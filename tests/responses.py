"""Real and simulated responses of each family that Laplace's method fits."""

import numpy as np
import pandas as pd
from known import DATA, PRIORS
from scipy.special import expit

import gpm

FAMILIES = ["bernoulli", "binomial", "poisson", "negativebinomial", "gamma", "t"]
SEPARATED = ["endometrial", "urinary"]
TRUE_INCLUSION = {
    setting: rows.set_index("term").probability
    for setting, rows in pd.read_csv(DATA / "family_inclusion.csv").groupby(["data", "prior"])
    if setting[0] != "veteran"
}


def real_model(name, prior="robust", **options):
    shipped = name in ("birthwt", "biochemists")
    data = gpm.load_data(name) if shipped else pd.read_csv(DATA / f"{name}.csv")
    formula = "y ~ . + offset(log(exposure))" if name == "insurance" else "y ~ ."
    family = "poisson" if name in ("insurance", "biochemists") else None
    defaults = {"prior": PRIORS.get(prior, prior), "model_prior": gpm.BetaBinomial(1, 1)}
    return gpm.Model(formula, data, family=family, **defaults | options)


def respond(family, eta, trials, rng, shape=3.0):
    """`shape` is the negative binomial's or the gamma's α, or the t's ν."""
    match family:
        case "bernoulli":
            return rng.binomial(1, expit(eta))
        case "binomial":
            return rng.binomial(trials, expit(eta))
        case "poisson":
            return rng.poisson(np.exp(eta))
        case "negativebinomial":
            return rng.poisson(np.exp(eta) * rng.gamma(shape, 1 / shape, len(eta)))
        case "gamma":
            return np.exp(eta) * rng.gamma(shape, 1 / shape, len(eta))
    return eta + rng.standard_t(shape, len(eta))


def frame(family, n=120, seed=0):
    """Three numbers, a factor, an offset `o`, whole weights `w`, and trials `m`."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.standard_normal((n, 3)), columns=list("abc"))
    data["b"] = 40 + 5 * (data.b + data.a)
    data["f"] = np.resize(list("uvw"), n)
    data["o"], data["w"], data["m"] = rng.normal(0, 0.3, n), *rng.integers(1, 5, (2, n))
    eta = 0.3 + 0.35 * data.a + 0.4 * (data.f == "v") + data.o
    return data.assign(y=respond(family, eta, data.m, rng))


def simulated_model(family, terms="a + b + c + f + offset(o)", data=None, **options):
    response = "p(y, m)" if family == "binomial" else "y"
    data = frame(family) if data is None else data
    return gpm.Model(f"{response} ~ {terms}", data, family=family, **options)


def survival_frame(n=150, seed=0, rounded=False):
    """Three numbers and a factor. The hazard is e^(0.7 a + 0.5 [f = v]); a third is censored."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.standard_normal((n, 3)), columns=list("abc"))
    data["f"] = np.resize(list("uvw"), n)
    failure = rng.exponential(size=n) / np.exp(0.7 * data.a + 0.5 * (data.f == "v"))
    time = np.minimum(failure, rng.exponential(2, n))
    return data.assign(time=np.ceil(5 * time) if rounded else time, event=(time == failure) * 1)
