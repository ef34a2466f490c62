"""Reading what `pm.sample` returned."""

import re
from dataclasses import replace

import numpy as np
import xarray as xr

from gpm.backend.names import Names
from gpm.backend.slices import gather
from gpm.basics.arrays import Floats
from gpm.data.assembly import moments_of
from gpm.data.design import Design
from gpm.data.statistics import project
from gpm.families.gaussian.draws import draw_parameters
from gpm.families.gaussian.offsets import OFFSET, Offsets
from gpm.problem import Draws, Problem
from gpm.results.layout import OFFSETS, offsets_group, refuse_oversized
from gpm.sampling.output import Output

_STEPS = ("chain", "draw")


def _indicators_of(raw: xr.DataTree, var_name: str, terms: tuple[str, ...]) -> xr.DataArray:
    if not isinstance(raw, xr.DataTree) or "posterior" not in raw.children:
        raise ValueError("expected the whole output of pm.sample, with its posterior group")
    if "gpm_format" in raw.attrs:
        raise ValueError("this result is complete already")
    if var_name not in raw["posterior"]:
        raise ValueError(f"the posterior has no {var_name!r}; name the indicators in var_name")
    indicators = raw["posterior"].to_dataset()[var_name]
    if indicators.dims[:-1] != _STEPS or not indicators.size:
        raise ValueError(
            f"{var_name!r} must have chains and draws; got {dict(indicators.sizes)}. "
            "To keep one chain, select it by a list, as in sel(chain=[0])"
        )
    if tuple(indicators[indicators.dims[-1]].values) != terms:
        raise ValueError(f"{var_name!r} is not over this model's candidate terms")
    return indicators


def _require_same_prior(sampled: Floats, own: Floats) -> None:
    if sampled.shape != own.shape or not np.allclose(sampled, own):
        raise ValueError(
            "these draws come from another prior on models, size limit or heredity. "
            "Complete them with the model that was sampled"
        )


class Trace:
    def __init__(self, raw: xr.DataTree, var_name: str, design: Design, problem: Problem) -> None:
        self.raw, self.var_name, self.design, self.problem = raw, var_name, design, problem
        indicators = _indicators_of(raw, var_name, design.terms.candidates)
        self.names, self.term_dim = Names.of(var_name), indicators.dims[-1]
        self.gamma = np.asarray(indicators.values, dtype=np.int8)
        chains, draws, _ = self.gamma.shape
        refuse_oversized(chains, draws, len(design.terms.columns))
        self.posterior, self.stats, marks = (
            raw[group].to_dataset() if group in raw.children else xr.Dataset()
            for group in ("posterior", "sample_stats", "constant_data")
        )
        # A ZarrTrace puts the number of the step before the name of each statistic.
        bare = {name: re.sub(r"^sampler_\d+__", "", str(name)) for name in self.stats}
        self.stats = self.stats.rename({old: new for old, new in bare.items() if new in self.names})
        if self.stats and not all(self.stats[dim].equals(indicators[dim]) for dim in _STEPS):
            raise ValueError("posterior and sample_stats hold different draws; slice both alike")
        if self.names.prior in marks:
            _require_same_prior(marks[self.names.prior].values, problem.space.signature)
        self.has_offset = self.names.has_offset in marks
        self.has_own_prior = self.names.has_own_prior in marks
        self.output = self._output()

    def draw_parameters(self, rng: np.random.Generator) -> Draws:
        if not self.has_own_prior:
            self.output.check_sizes(self.problem)
        self.output.check_inflation(self.problem)
        if not self.has_offset:
            draws = self.problem.draw_parameters(self.gamma, rng)
            self.output.check_scores(self.problem, draws)
            return draws
        if (name := self.names.offset) not in self.posterior:
            raise ValueError(f"the parameters depend on {name!r}; keep it among the var_names")
        offsets = Offsets(self.design, self.problem)
        values = self.posterior[name].values.reshape(-1, self.design.statistics.n)
        return draw_parameters(offsets.problem, self.gamma, rng, offsets.for_draws(values))

    def shifted_design(self) -> Design | None:
        """The design less the offset's posterior mean, if there is an offset."""
        if not self.has_offset or (rows := self.design.rows) is None:
            return None
        offset = self.posterior[self.names.offset].values.mean(axis=(0, 1))
        rows = rows.plus_offset(offset)
        statistics = project(moments_of(rows), self.design.terms)
        return replace(self.design, rows=rows, statistics=statistics)

    def _stat(self, name: str) -> Floats | None:
        return self.stats[name].values if name in self.stats else None

    def _output(self) -> Output:
        names, sums = self.names, None
        if names.sums in self.stats:
            slices, numbers = self.stats[names.sums], self.stats[names.slice_number]
            sums = gather(slices.values, numbers.values[0], self.gamma.shape[-1])
        each = map(self._stat, (names.log_bayes_factor, names.inflation, names.shortfall))
        return Output(self.gamma, sums, *each)

    def carry_over(self, idata: xr.DataTree) -> xr.DataTree:
        """Add what else the user's model recorded, and drop what their own prior makes untrue."""
        ours = [self.var_name, *self.names, "lp"]
        if self.has_offset:
            offsets = self.posterior[self.names.offset].values
            idata[OFFSETS] = xr.DataTree(offsets_group(offsets, idata["posterior"]))
            if OFFSET in self.posterior and np.array_equal(self.posterior[OFFSET], offsets):
                ours.append(OFFSET)
        for group, recorded in (("posterior", self.posterior), ("sample_stats", self.stats)):
            for name, values in recorded.data_vars.items():
                if name not in ours:
                    self._carry(str(name), values, idata[group])
        if self.has_own_prior:
            design = idata["design"]
            design["prior_inclusion"] = design["prior_inclusion"].where(design["forced"] == 1)
            design["prior_size_probability"] = design["prior_size_probability"] * np.nan
            idata.attrs["model"] = re.sub(
                "(?m)^(Prior on models: ).*", r"\1own", idata.attrs["model"]
            )
            idata.attrs["model_prior"] = "own"
        if "warmup_posterior" in self.raw.children:
            idata["warmup_posterior"] = self.raw["warmup_posterior"].to_dataset()
        idata.attrs.update(self.raw.attrs)
        return idata

    def _carry(self, name: str, values: xr.DataArray, group: xr.DataTree) -> None:
        if name in group or name == OFFSET:
            raise ValueError(f"a result has its own {name!r}; rename that variable in your model")
        values = values.assign_coords({dim: group[dim].values for dim in _STEPS})
        for dim in {"term", "coefficient", "column"}.intersection(values.dims) - {self.term_dim}:
            if dim not in group or not values[dim].equals(group[dim]):
                values = values.rename({dim: f"own_{dim}"})
        if self.term_dim in values.dims:
            values = values.rename({self.term_dim: "term"})
        group[name] = values.reindex(term=group["term"].values) if "term" in values.dims else values
