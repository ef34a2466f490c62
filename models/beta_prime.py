"""The beta prime prior, with interactions that enter only beside their main effects."""

import pymc as pm

import gpm

model = gpm.Model(
    "y ~ (Ed + Po1 + Ineq + Prob + M)^2",
    gpm.load_data("uscrime"),
    prior=gpm.BetaPrime(gamma0=20, gamma1=0.5),
    heredity="strong",
)

with model.to_pymc() as selection:
    step = gpm.ModelSpaceStep([selection["gamma"]], sweeps=32)
    raw = pm.sample(step=step, chains=4, cores=1, random_seed=1)

idata = model.complete(raw, random_seed=1)
print(gpm.top_models(idata, 5))
