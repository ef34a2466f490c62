"""The scaled inverse chi-square prior, in the plainest PyMC program: build, sample, complete."""

import pymc as pm

import gpm

model = gpm.Model("y ~ .", gpm.load_data("uscrime"), prior=gpm.ScaledInvChi2(nu="p"))

with model.to_pymc():
    raw = pm.sample(chains=4, cores=1, random_seed=1)

idata = model.complete(raw, random_seed=1)
print(gpm.inclusion(idata))
