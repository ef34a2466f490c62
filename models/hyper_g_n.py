"""The hyper-g/n prior, with predictive checks through PyMC's own tools."""

import arviz as az
import pymc as pm

import gpm

model = gpm.Model("y ~ .", gpm.load_data("uscrime"), prior=gpm.HyperGN(), model_prior=gpm.Uniform())

with model.to_pymc():
    raw = pm.sample(chains=4, cores=1, random_seed=1)

idata = model.complete(raw, random_seed=1)
with model.companion():
    pm.sample_posterior_predictive(idata, extend_inferencedata=True, random_seed=1)

print(az.summary(idata, group="posterior_predictive", kind="stats").head())
