"""Reading what `pm.sample` returned."""

import numpy as np
import xarray as xr

from gpm.design.design import Design
from gpm.design.statistics import DEPENDENT
from gpm.draws import Draws, draw_parameters
from gpm.messages import listed
from gpm.offsets import HAS_OFFSET, HAS_OWN_PRIOR, OFFSET, Offsets
from gpm.problem import Problem
from gpm.result import Figures, refuse_oversized, with_forced
from gpm.sampling import conditionals
from gpm.sampling.estimates import estimate

_TOLERATED_ERROR = 0.01
"""In the sampler's log Bayes factors, averaged over the draws."""
_TOLERATED_SHARE = 0.01


class Trace:
    def __init__(self, raw: xr.DataTree, var_name: str, design: Design, problem: Problem) -> None:
        self.raw, self.var_name, self.design, self.problem = raw, var_name, design, problem
        if "gpm_format" in raw.attrs:
            raise ValueError("this result is complete already")
        if var_name not in raw["posterior"]:
            raise ValueError(f"the posterior has no {var_name!r}; name the indicators in var_name")
        indicators = raw["posterior"][var_name]
        if tuple(indicators[indicators.dims[-1]].values) != design.terms.candidates:
            raise ValueError(f"{var_name!r} is not over this model's candidate terms")
        self.gamma = np.asarray(indicators.values, dtype=np.int8)
        chains, draws, _ = self.gamma.shape
        refuse_oversized(chains, draws, len(design.terms.columns))
        self.stats, self.marks = (
            raw[group].to_dataset() if group in raw.children else xr.Dataset()
            for group in ("sample_stats", "constant_data")
        )
        self.sums_name, self.score_name, self.inflation_name = conditionals.stat_names(var_name)

    def draw_parameters(self, rng: np.random.Generator) -> Draws:
        self._check_inflation()
        if HAS_OFFSET not in self.marks:
            draws = draw_parameters(self.problem, self.gamma, rng)
            self._check_scores(draws)
            return draws
        if OFFSET not in self.raw["posterior"]:
            raise ValueError(f"the parameters depend on {OFFSET!r}; keep it among the var_names")
        offsets = Offsets(self.design, self.problem)
        values = self.raw["posterior"][OFFSET].values.reshape(-1, self.design.statistics.n)
        return draw_parameters(offsets.problem, self.gamma, rng, offsets.for_draws(values))

    def estimates(self, draws: Draws) -> tuple[Figures, xr.Dataset]:
        log_sums = None
        if self.sums_name in self.stats:
            stat = self.stats[self.sums_name]
            log_sums = conditionals.gather(stat.values, stat["draw"].values, self.gamma.shape[-1])
        plain = HAS_OFFSET not in self.marks and HAS_OWN_PRIOR not in self.marks
        scores = draws.log_weight + draws.log_bayes_factor if plain else None
        figures, batches = estimate(self.gamma, log_sums, scores, self.problem.space.max_size)
        batches = with_forced(batches.astype(np.float32), self.design.terms.forced, 1)
        return figures, xr.Dataset({"batch_inclusion": (("chain", "batch", "term"), batches)})

    def carry_over(self, idata: xr.DataTree) -> xr.DataTree:
        """Add what else the user's model recorded, and drop what their own prior makes untrue."""
        ours = [self.var_name, self.sums_name, self.score_name, self.inflation_name, "lp"]
        for group in {"posterior", "sample_stats"} & set(self.raw.children):
            for name, values in self.raw[group].data_vars.items():
                if name not in ours:
                    self._carry(str(name), values, idata[group])
        if HAS_OWN_PRIOR in self.marks:
            design = idata["design"]
            design["prior_inclusion"] = design["prior_inclusion"].where(design["forced"] == 1)
            design["prior_size_probability"] = design["prior_size_probability"] * np.nan
            idata.attrs["model"] = idata.attrs["model"].replace(idata.attrs["model_prior"], "own")
            idata.attrs["model_prior"] = "own"
        idata.attrs.update(self.raw.attrs)
        return idata

    def _carry(self, name: str, values: xr.DataArray, group: xr.DataTree) -> None:
        if name in group:
            raise ValueError(f"a result has its own {name!r}; rename that variable in your model")
        values = values.assign_coords(chain=group["chain"].values, draw=group["draw"].values)
        group[name] = values.reindex(term=group["term"].values) if "term" in values.dims else values

    def _terms_of(self, chain: int, draw: int) -> str:
        return listed(np.array(self.design.terms.candidates)[self.gamma[chain, draw] == 1])

    def _check_inflation(self) -> None:
        """Refuse chains that press against the limit past which the step calls a model singular."""
        if self.inflation_name not in self.stats:
            return
        factors = self.stats[self.inflation_name].values
        if np.mean(factors * DEPENDENT > 0.1) > _TOLERATED_SHARE:
            raise ValueError(
                f"the terms {self._terms_of(*np.argwhere(factors == factors.max())[0])} are too "
                "close to dependent for the sampler. Remove some, write powers as poly(x, degree), "
                "or enumerate"
            )

    def _check_scores(self, draws: Draws) -> None:
        """Compare the step's Bayes factors, from inner products, with those from QR."""
        if self.score_name not in self.stats:
            return
        errors = np.abs(self.stats[self.score_name].values - draws.log_bayes_factor)
        if errors.mean() <= _TOLERATED_ERROR:
            return
        worst = tuple(np.argwhere(errors == errors.max())[0])
        names = self._terms_of(*worst)
        if draws.z[worst] < 1e-9:
            raise ValueError(
                f"the terms {names} fit the response almost perfectly (1 − R² = "
                f"{draws.z[worst]:.1g}), which is past the sampler's precision. If one restates "
                "the response, remove it; if they belong in every model, list them in always"
            )
        raise ValueError(
            f"the sampled Bayes factor of the terms {names} is off by {errors.max():.2g} in the "
            "log. Either the draws come from other data or another prior, or these terms are too "
            "close to dependent for the sampler: remove some, or enumerate"
        )
