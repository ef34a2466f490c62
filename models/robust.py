"""The robust prior, with a hyperprior: NUTS learns the share of terms that matter."""

import arviz as az
import pymc as pm

import gpm

model = gpm.Model("y ~ .", gpm.load_data("uscrime"), prior=gpm.Robust())

with pm.Model():
    share = pm.Beta("share", 1, 1)
    gamma = gpm.Indicators("gamma", model, probability=share)
    gpm.LogMarginal("log_marginal", model, gamma)
    raw = pm.sample(3000, chains=4, cores=1, random_seed=1, model_space={"sweeps": 8})

idata = model.complete(raw, random_seed=1)
print(az.summary(idata, var_names=["share"]))
print(gpm.inclusion(idata)[["probability", "mcse"]])
