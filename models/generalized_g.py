"""The generalized g-prior, with more columns than rows: 100 wavelengths and 60 meat samples."""

import pymc as pm

import gpm

model = gpm.Model(
    "fat ~ .",
    gpm.load_data("tecator").head(60),
    prior=gpm.GeneralizedG(),
    model_prior=gpm.Bernoulli(0.03),
    max_size=20,
)

with model.to_pymc():
    raw = pm.sample(chains=4, cores=1, random_seed=1, compute_convergence_checks=False)

idata = model.complete(raw, random_seed=1)
print(gpm.inclusion(idata).nlargest(8, "probability"))
print(gpm.diagnose(idata))
