"""Logistic regression: which facts about a mother predict a low birth weight?"""

import pymc as pm

import gpm

model = gpm.Model("y ~ .", gpm.load_data("birthwt"), family="bernoulli")

with model.to_pymc():
    raw = pm.sample(chains=4, cores=1, random_seed=1, compute_convergence_checks=False)

idata = model.complete(raw, random_seed=1)
print(gpm.inclusion(idata))
print(gpm.coefficients(idata, conditional=True, ratios=True))
print(gpm.diagnose(idata))
