"""The prior of Mukhopadhyay and Samanta, in the plainest PyMC program: build, sample, complete."""

import pymc as pm

import gpm

data = gpm.load_data("uscrime")
model = gpm.Model("y ~ .", data, prior=gpm.ScaledInvChi2(nu="p"), model_prior=gpm.Uniform())

with model.to_pymc():
    raw = pm.sample(chains=4, cores=1, random_seed=1)

idata = model.complete(raw, random_seed=1)
print(gpm.inclusion(idata))
