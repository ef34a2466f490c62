"""Selection beside group-level random effects, which NUTS samples.

The data is simulated: only `a` and `b` matter, and each of 12 groups has its own level.

For a plain random intercept, write "y ~ . + (1|group)" instead, which is exact and needs no NUTS
(docs/groups.md). This pattern is for other priors, random slopes and several groupings.
"""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import gpm

rng = np.random.default_rng(1)
group = np.repeat(np.arange(12), 10)
data = pd.DataFrame(rng.standard_normal((120, 6)), columns=list("abcdef"))
data["y"] = data.a - 0.6 * data.b + rng.normal(0, 1.5, 12)[group] + rng.standard_normal(120)
model = gpm.Model("y ~ .", data)

with pm.Model():
    spread = pm.HalfNormal("spread", 2)
    # Scaling standard effects keeps NUTS from diverging where the groups hardly differ.
    level = spread * pm.ZeroSumNormal("standard_level", shape=12)
    gamma = gpm.Indicators("gamma", model)
    gpm.LogMarginal("log_marginal", model, gamma, offset=level[group])
    raw = pm.sample(2000, chains=4, cores=1, random_seed=1, model_space={"sweeps": 8})

idata = model.complete(raw, random_seed=1)
print(az.summary(idata, var_names=["spread", "sigma"]))
print(gpm.inclusion(idata))
