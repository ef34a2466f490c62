"""The Zellner-Siow prior, with a forced term and a quantity derived from the indicators."""

import pymc as pm

import gpm

data = gpm.load_data("uscrime")
model = gpm.Model("y ~ .", data, prior=gpm.ZellnerSiow(), model_prior=gpm.Uniform(), always=["Ed"])

with model.to_pymc() as selection:
    gamma, terms = selection["gamma"], selection.coords["term"]
    pm.Deterministic("any_police", gamma[terms.index("Po1")] | gamma[terms.index("Po2")])
    raw = pm.sample(chains=4, cores=1, random_seed=1)

idata = model.complete(raw, random_seed=1)
print(gpm.inclusion(idata).loc[["Po1", "Po2"]])
print("P(police spending of either year matters) =", float(idata.posterior["any_police"].mean()))
