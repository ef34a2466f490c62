"""The model that users build, fit and predict from."""

import logging
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xarray as xr

from gpm.basics import validate
from gpm.basics.arrays import Seed
from gpm.basics.messages import log
from gpm.data.design import Design
from gpm.families import names as families
from gpm.families.base import Family
from gpm.priors.defaults import default_model_prior, default_prior
from gpm.priors.g import GPrior, MixturePrior, PointPrior
from gpm.priors.models import ModelPrior
from gpm.priors.space import ModelSpace
from gpm.priors.summary import PriorSummary, summarize
from gpm.problem import Draws, Figures, Problem
from gpm.results import fingerprint, layout
from gpm.results.median import median_gamma
from gpm.results.objections import as_attributes
from gpm.results.sets import as_variables, find_sets
from gpm.results.verdict import diagnose

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

    from gpm.results.regressions import Regressions
    from gpm.sampling.output import Output


class Model:
    """A regression whose terms are uncertain.

    `data` is a pandas, Polars or Dask data frame. The `family` follows from the response's form
    unless it is stated. Terms in `always` are in every model, with flat priors. `weights` are
    values or a column's name: relative precisions or, for a discrete response, counts of rows.
    `max_size` limits the number of chosen terms. Under "strong" `heredity` an interaction needs
    all of its parts, and under "weak" one. Rows with missing values are an error unless
    `drop_missing` is set.
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        family: str | Family | None = None,
        prior: GPrior | None = None,
        model_prior: ModelPrior | None = None,
        always: Sequence[str] = (),
        weights: Any = None,
        max_size: int | None = None,
        heredity: str = "strong",
        drop_missing: bool = False,
    ) -> None:
        from gpm.data.formula import from_formula

        validate.choice("heredity", heredity, ("strong", "weak", "none"))
        family = families.named(family)
        design = from_formula(
            formula,
            data,
            always=always,
            weights=weights,
            heredity=heredity,
            drop_missing=drop_missing,
            normal=families.has_normal_errors(family),
        )
        self._set_up(design, family, prior, model_prior, max_size, heredity)

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        y: Any,
        *,
        names: Sequence[str] | None = None,
        family: str | Family | None = None,
        prior: GPrior | None = None,
        model_prior: ModelPrior | None = None,
        always: Sequence[str] = (),
        weights: Any = None,
        offset: Any = None,
        trials: Any = None,
        event: Any = None,
        max_size: int | None = None,
        drop_missing: bool = False,
    ) -> Self:
        """A model in which each column of `X` is a term. The intercept is added.

        With `trials`, `y` counts successes. With `event`, it holds survival times.
        """
        from gpm.data.matrix import from_arrays

        family = families.named(family)
        design = from_arrays(
            X,
            y,
            names=names,
            always=always,
            weights=weights,
            drop_missing=drop_missing,
            offset=offset,
            trials=trials,
            event=event,
            normal=families.has_normal_errors(family),
        )
        return cls.__new__(cls)._set_up(design, family, prior, model_prior, max_size, "strong")

    def with_priors(
        self, prior: GPrior | None = None, model_prior: ModelPrior | None = None
    ) -> Self:
        """The same data and limits, with either prior replaced."""
        priors = prior or self.prior, model_prior or self.model_prior
        return self.__new__(type(self))._set_up(
            self.design, self.family, *priors, self.max_size, self.heredity
        )

    def _set_up(
        self,
        design: Design,
        family: Family | None,
        prior: GPrior | None,
        model_prior: ModelPrior | None,
        max_size: int | None,
        heredity: str,
    ) -> Self:
        self.family = families.family_for(design, family)
        design = self.family.checked(design)
        statistics, terms = design.statistics, design.terms
        sizes = self.family.largest_model(design)
        if not terms.candidates:
            raise ValueError("there is nothing to select: the model has no term that is not forced")
        self.design, self.max_size, self.heredity = design, max_size, heredity
        self.prior = default_prior() if prior is None else prior
        usual = default_model_prior(len(terms.candidates), sizes.freedom)
        self.model_prior = usual if model_prior is None else model_prior
        if not isinstance(self.prior, MixturePrior | PointPrior):
            raise ValueError(f"prior must be a prior on g, such as gpm.Robust(); got {prior!r}")
        if not isinstance(self.model_prior, ModelPrior):
            raise ValueError(
                f"model_prior must be a prior on models, such as gpm.Uniform(); got {model_prior!r}"
            )
        limit = int(np.searchsorted(np.cumsum(np.sort(statistics.widths)), sizes.k, "right"))
        if max_size is not None:
            limit = min(limit, validate.count("max_size", max_size))
        parents = terms.candidate_parents(heredity)
        self.space = ModelSpace.build(
            self.model_prior, terms.candidates, parents, heredity == "weak", limit
        )
        if isinstance(self.prior, MixturePrior):
            self.prior.support(sizes)
        return self

    @cached_property
    def problem(self) -> Problem:
        return self.family.problem(self.design, self.prior, self.space)

    @cached_property
    def prior_summary(self) -> PriorSummary:
        rows = self.family.count_rows(self.design)
        return summarize(self.space, replace(self.design.statistics, n=rows))

    def __repr__(self) -> str:
        design, space = self.design, self.space
        forced = [
            name for name, on in zip(design.terms.names, design.terms.forced, strict=True) if on
        ]
        dropped = f" ({design.dropped_rows:,} dropped for missing values)" * bool(
            design.dropped_rows
        )
        lines = {
            "Response": design.response,
            "Family": self.family.describe(design),
            "Rows": f"{design.statistics.n:,}{dropped}",
            "Candidate terms": f"{space.n_terms:,} ({len(design.statistics.columns):,} columns)",
            "Always in": ", ".join(["intercept", *forced]),
            "Prior on g": repr(self.prior),
            "Prior on models": self.prior_summary.describe(self.model_prior),
        }
        if design.offset_name:
            lines["Offset"] = design.offset_name
        if space.max_size < space.n_terms:
            lines["Largest model"] = f"{space.max_size:,} terms"
        if any(design.terms.parents):
            lines["Heredity"] = self.heredity
        return "\n".join(f"{label + ':':<17}{text}" for label, text in lines.items())

    def enumerate(
        self,
        *,
        tolerance: float = 0.0,
        draws: int | None = None,
        chains: int = 4,
        top: int = 100,
        cores: int | None = None,
        client: Any = None,
        random_seed: Seed = None,
        progressbar: bool = True,
    ) -> xr.DataTree:
        """The exact posterior, with independent draws from it.

        With a `tolerance`, models that provably hold less than that much probability in all may be
        skipped. The `top` best models are kept. A dask.distributed `client` replaces local threads.
        """
        from gpm.enumeration.engine import enumerate_models

        draws = layout.checked_draws(chains, draws, len(self.design.terms.columns))
        rng = np.random.default_rng(random_seed)
        found = enumerate_models(
            self.problem,
            tolerance=tolerance,
            n_draws=chains * draws,
            top=validate.count("top", top),
            cores=cores,
            client=client,
            rng=rng,
            progressbar=progressbar,
        )
        log_evidence = found.log_total - self.prior_summary.log_total
        extras = {
            "log_evidence": log_evidence + self.problem.log_null_marginal,
            "error_bound": found.error_bound,
            "models_scored": float(found.models_scored),
        }
        parameters = self.problem.draw_parameters(found.gamma.reshape(chains, draws, -1), rng)
        return self._result(parameters, found.figures, "exact", xr.Dataset(extras))

    def sample(
        self,
        draws: int | None = None,
        *,
        tune: int | None = None,
        chains: int = 4,
        sweeps: int | None = None,
        cores: int | None = None,
        random_seed: Seed = None,
        progressbar: bool = True,
        **options: Any,
    ) -> xr.DataTree:
        """Sample models through `pm.sample`, which also gets any other `options`.

        Each draw makes `sweeps` sweeps. By default `tune` is a quarter of `draws`.
        """
        from gpm.backend.sampler import sample_indicators

        draws = layout.checked_draws(chains, draws, len(self.design.terms.columns))
        rng = np.random.default_rng(random_seed)
        raw = sample_indicators(
            self.to_pymc(),
            draws=draws,
            tune=draws // 4 if tune is None else validate.count("tune", tune, least=0),
            chains=chains,
            sweeps=sweeps,
            cores=None if cores is None else validate.count("cores", cores),
            random_seed=int(rng.integers(2**62)),
            progressbar=progressbar,
            **options,
        )
        return self.complete(raw, random_seed=rng)

    def fit(
        self,
        *,
        target_mcse: float = 0.005,
        budget: int = 50,
        draws: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        random_seed: Seed = None,
        progressbar: bool = True,
        log_engine: bool = True,
        log_verdict: bool = True,
    ) -> xr.DataTree:
        """Enumerate if that takes seconds, and else sample.

        Sampling goes on until every inclusion probability has a Monte Carlo error under
        `target_mcse`, or it has done `budget` times the work of a default `sample`. With
        `log_verdict`, what `diagnose` says is logged after sampling, and whenever it objects.
        With `log_engine`, so is which engine runs.
        """
        from gpm.enumeration.engine import is_quick

        validate.number("target_mcse", target_mcse, above=0)
        validate.count("budget", budget)
        shared: dict[str, Any] = {
            "draws": draws,
            "chains": chains,
            "cores": cores,
            "random_seed": np.random.default_rng(random_seed),
            "progressbar": progressbar,
        }
        level = logging.INFO if log_engine else logging.DEBUG
        if is_quick(self.problem):
            log.log(level, "Enumerating the models, so the probabilities are exact.")
            idata = self.enumerate(**shared)
        else:
            log.log(level, "Sampling the models, as there are too many to enumerate in seconds.")
            idata = self._sample_to_target(target_mcse, budget, **shared)
        if log_verdict:
            diagnosis = diagnose(idata)
            if diagnosis.engine == "sampling" or not diagnosis.ok:
                log.log(logging.INFO if diagnosis.ok else logging.WARNING, "%s", diagnosis)
        return idata

    def to_pymc(self) -> "pm.Model":
        """A PyMC model of the indicators "gamma" and the Potential "log_marginal"."""
        from gpm.backend.blocks import selection_model

        return selection_model(self)

    def complete(
        self, raw: xr.DataTree, *, var_name: str = "gamma", random_seed: Seed = None
    ) -> xr.DataTree:
        """Turn the output of `pm.sample` into a result. Other variables in it are kept."""
        from gpm.backend.trace import Trace

        trace = Trace(raw, var_name, self.design, self.problem)
        parameters = trace.draw_parameters(np.random.default_rng(random_seed))
        plain = not (trace.has_offset or trace.has_own_prior)
        idata = self._sampled_result(trace.output, parameters, plain, trace.shifted_design())
        return trace.carry_over(idata)

    def predict(
        self,
        idata: xr.DataTree,
        new_data: Any,
        prob: float = 0.9,
        *,
        estimator: str = "average",
        interval: str | None = None,
        weights: Any = None,
        offset: Any = None,
        trials: Any = None,
    ) -> "pd.DataFrame":
        """The mean, sd and central interval for each row of `new_data`, on the response's scale.

        `estimator` is "average" over all models, or the "best" or the "median" model. `interval` is
        for a new "observation", whose precision is `weights`, or for the "mean", which is the
        default for a probability. A model from arrays takes the new rows' `offset` and `trials`.
        """
        from gpm.results.prediction import predict

        fitted = self._as_fitted(idata)
        regressions = fitted._regressions(idata, estimator)
        new = fitted.design.new_rows(new_data, offset=offset, trials=trials)
        options: dict[str, Any] = {"prob": prob, "interval": interval, "weights": weights}
        return predict(self.family, regressions, new, new_data, **options)

    def add_predictive(self, idata: xr.DataTree, random_seed: Seed = None) -> xr.DataTree:
        """Add the posterior predictive and the pointwise log likelihood to `idata`; return it."""
        from gpm.results.predictive import add_predictive

        design, rng = self._as_fitted(idata).design, np.random.default_rng(random_seed)
        return add_predictive(self.family, design, idata, rng)

    def sample_prior_predictive(
        self,
        draws: int = 500,
        *,
        forced: Mapping[str, Any] | None = None,
        random_seed: Seed = None,
        **flat: Any,
    ) -> xr.DataTree:
        """Parameters and responses drawn from the prior, in ArviZ's groups.

        What has a flat prior must be supplied, as a number, an array of draws or a scipy.stats
        distribution: `intercept`, which is the linear predictor of the average row; `sigma` or the
        like; and the coefficient of each `forced` column.
        """
        from gpm.results.prior_predictive import sample_prior_predictive

        return sample_prior_predictive(
            self.family,
            self.design,
            self.problem,
            validate.count("draws", draws),
            {**(forced or {}), **flat},
            np.random.default_rng(random_seed),
        )

    def companion(self) -> "pm.Model":
        """An ordinary PyMC regression over this model's parameters, for PyMC's predictive tools."""
        from gpm.backend.companion import companion

        return companion(self.family, self.design)

    def _regressions(self, idata: xr.DataTree, estimator: str) -> "Regressions":
        from gpm.results.regressions import Regressions

        validate.choice("estimator", estimator, ("average", "best", "median"))
        fingerprint.require_same_model(self.family, self.design, self.prior, idata)
        if estimator == "average":
            return Regressions.of_result(self.family, idata)
        if "offset" in idata["posterior"]:
            raise ValueError(
                f"a result with an offset predicts by 'average' only; got {estimator!r}"
            )
        figures = layout.figures_of(idata)
        gamma = figures["top_gamma"][0] if estimator == "best" else figures["median_gamma"]
        return Regressions.of_model(self.problem, gamma.values.astype(np.int8))

    def _as_fitted(self, idata: xr.DataTree) -> Self:
        """This model, with plain products for interactions if `idata` was fitted with those."""
        fingerprint.require_same_family(self.family, idata)
        if not self.design.centring or np.all(idata["posterior"].get(layout.CENTRED, 0)):
            return self
        plain = copy(self)
        plain.design = self.design.uncentred()
        vars(plain).pop("problem", None)
        return plain

    def _sample_to_target(
        self, target: float, budget: int, *, draws: int | None, random_seed: Seed, **options: Any
    ) -> xr.DataTree:
        from gpm.sampling.stopping import sample_to_target

        draws = layout.checked_draws(options["chains"], draws, len(self.design.terms.columns))
        rng = np.random.default_rng(random_seed)
        output, attrs = sample_to_target(
            self.problem, target=target, budget=budget, draws=draws, rng=rng, **options
        )
        parameters = self.problem.draw_parameters(output.gamma, rng)
        output.check_scores(self.problem, parameters)
        idata = self._sampled_result(output, parameters, plain=True)
        idata.attrs.update(attrs)
        return idata

    def _sampled_result(
        self, output: "Output", draws: Draws, plain: bool, shifted: Design | None = None
    ) -> xr.DataTree:
        """Unless `plain`, the user's own prior or offset has a part in the models' scores."""
        from gpm.sampling.estimates import estimate

        scores = draws.log_weight + draws.log_bayes_factor if plain else None
        figures, batches = estimate(output, scores, self.problem.space.max_size)
        batches = layout.with_forced(batches.astype(np.float32), self.design.terms.forced, 1)
        extras = {
            "batch_inclusion": (("chain", "batch", "term"), batches),
            "shortfall": np.nan if output.shortfall is None else output.shortfall.mean(),
        }
        return self._result(draws, figures, "sampled", xr.Dataset(extras), shifted)

    def _result(
        self,
        draws: Draws,
        figures: Figures,
        group: str,
        extras: xr.Dataset,
        judged: Design | None = None,
    ) -> xr.DataTree:
        """`judged` is the design to check, where a PyMC model has shifted the response."""
        attrs: dict[str, str | int | float] = {
            "engine": "enumeration" if group == "exact" else "sampling",
            "model": repr(self),
            "response": self.design.response,
            "family": self.family.name,
            "prior": repr(self.prior),
            "model_prior": repr(self.model_prior),
            "rows": self.design.statistics.n,
            "dropped_rows": self.design.dropped_rows,
            **fingerprint.attributes(self.family, self.design, self.prior),
        }
        objections = self.family.objections(judged or self.design, self.problem, draws, figures)
        attrs |= as_attributes(objections)
        sets = find_sets(draws.gamma, figures.inclusion, self.design.statistics)
        extras = extras.assign(as_variables(sets, self.design.terms.forced))
        median = median_gamma(self.problem, figures.inclusion, figures.top_gamma, sets)
        return layout.assemble(
            self.family,
            self.design,
            self.prior_summary,
            self.problem.log_null_marginal,
            draws,
            figures,
            median,
            group,
            extras,
            attrs,
        )
