"""The hyper-g prior: what the data say about g, and so about the shrinkage g/(1+g)."""

import arviz as az
import pymc as pm

import gpm

model = gpm.Model(
    "y ~ .", gpm.load_data("uscrime"), prior=gpm.HyperG(a=3), model_prior=gpm.Uniform()
)

with model.to_pymc():
    raw = pm.sample(chains=4, cores=1, random_seed=1)

idata = model.complete(raw, random_seed=1)
idata.posterior["shrinkage"] = idata.posterior["g"] / (1 + idata.posterior["g"])
print(az.summary(idata, var_names=["shrinkage", "sigma"]))
