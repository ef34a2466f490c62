"""Independent answers, and the priors that their files name."""

from pathlib import Path

import pandas as pd

import gpm

DATA = Path(__file__).parent / "data"
PRIORS = {
    "scaled-inv-chi2-1": gpm.ScaledInvChi2(nu=1),
    "scaled-inv-chi2-p": gpm.ScaledInvChi2(nu="p"),
    "zellner-siow": gpm.ZellnerSiow(),
    "hyper-g": gpm.HyperG(),
    "hyper-g-n": gpm.HyperGN(),
    "generalized-g": gpm.GeneralizedG(),
    "robust": gpm.Robust(),
    "fixed-g-n": gpm.FixedG("n"),
}
MODEL_PRIORS = {"uniform": gpm.Uniform(), "beta-binomial": gpm.BetaBinomial(1, 1)}

LOG_BAYES_FACTORS = pd.read_csv(DATA / "log_bayes_factors.csv")
CRIME_COEFFICIENTS = pd.read_csv(DATA / "uscrime_coefficients.csv")
CRIME_INCLUSION = {
    setting: rows.set_index("term").probability
    for setting, rows in pd.read_csv(DATA / "uscrime_inclusion.csv", keep_default_na=False).groupby(
        ["prior", "model_prior", "always"]
    )
}
"""Inclusion probabilities by (prior, model prior, forced term or "")."""


def crime_model(prior, model_prior, always=""):
    return gpm.Model(
        "y ~ .",
        gpm.load_data("uscrime"),
        prior=PRIORS[prior],
        model_prior=MODEL_PRIORS[model_prior],
        always=[always] if always else [],
    )
