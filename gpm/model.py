"""The model that users build, fit and predict from."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xarray as xr

from gpm.basics import validate
from gpm.basics.arrays import Seed
from gpm.basics.messages import log
from gpm.families import names as families
from gpm.families.base import Family
from gpm.priors.g import GPrior
from gpm.priors.models import ModelPrior
from gpm.results import layout
from gpm.results.answers import Answers
from gpm.results.assembly import exact_result, sampled_result
from gpm.results.verdict import diagnose
from gpm.specification import Specification
from gpm.treatment.confounders import protected

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm


class Model(Answers):
    """A regression whose terms are uncertain.

    `data` is a pandas, Polars or Dask data frame. The `family` follows from the response's form
    unless it is stated. Terms in `always` are in every model, with flat priors. So is a
    `treatment`, together with the `confounders` whose loss would bias its effect. `weights` are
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
        treatment: str | Sequence[str] | None = None,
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
            finds_groups=True,
            absorbs=family is None or family.name == "gaussian",
        )
        design = protected(design, family, treatment, max_size, heredity)
        super().__init__(design, family, prior, model_prior, max_size, heredity)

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
        treatment: str | Sequence[str] | None = None,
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
        design = protected(design, family, treatment, max_size, "strong")
        return cls._of(design, family, prior, model_prior, max_size, "strong")

    @classmethod
    def from_summary(
        cls,
        z: Any,
        correlation: Any,
        n: int,
        *,
        names: Sequence[str] | None = None,
        panel_rows: int | None = None,
        own_sample: bool = False,
        prior: GPrior | None = None,
        model_prior: ModelPrior | None = None,
        always: Sequence[str] = (),
        max_size: int | None = None,
    ) -> Self:
        """A normal model from each column's t statistic on its own, in `n` rows.

        With those rows' `correlation` it is the model of the standardised rows. For that of other
        rows, give their number as `panel_rows`. Impossible figures are refused, and the verdict
        objects to suspect ones unless `own_sample` vouches for them.
        """
        from gpm.data.summary import from_summary

        design = from_summary(
            z, correlation, n, names, always=always, panel_rows=panel_rows, own_sample=own_sample
        )
        return cls._of(design, None, prior, model_prior, max_size, "strong")

    @classmethod
    def _of(cls, *specification: Any) -> Self:
        model = cls.__new__(cls)
        Specification.__init__(model, *specification)
        return model

    def with_priors(
        self, prior: GPrior | None = None, model_prior: ModelPrior | None = None
    ) -> Self:
        """The same data and limits, with either prior replaced."""
        priors = prior or self.prior, model_prior or self.model_prior
        return self._of(self.design, self.family, *priors, self.max_size, self.heredity)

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
        parameters = self.problem.draw_parameters(found.gamma.reshape(chains, draws, -1), rng)
        return exact_result(self, found, parameters)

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
        exact_seconds: float = 10,
        draws: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        random_seed: Seed = None,
        progressbar: bool = True,
        log_engine: bool = True,
        log_verdict: bool = True,
    ) -> xr.DataTree:
        """Enumerate if that takes under about `exact_seconds` on one core, and else sample.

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
        if is_quick(self.problem, validate.number("exact_seconds", exact_seconds, above=0)):
            log.log(level, "Enumerating the models, so there is no Monte Carlo error.")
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
        idata = sampled_result(self, trace.output, parameters, plain, trace.shifted_design())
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
        Cox's model gives the hazard relative to that of the average fitted row.
        """
        from gpm.results.prediction import predict
        from gpm.results.regressions import as_fitted, regressions_of

        fitted = as_fitted(self, idata)
        regressions = regressions_of(fitted, idata, estimator)
        new = fitted.design.new_rows(new_data, offset=offset, trials=trials)
        options: dict[str, Any] = {"prob": prob, "interval": interval, "weights": weights}
        return predict(self.family, regressions, new, new_data, **options)

    def survival(
        self,
        idata: xr.DataTree,
        new_data: Any,
        times: Any = None,
        prob: float = 0.9,
        *,
        estimator: str = "average",
        offset: Any = None,
    ) -> "pd.DataFrame":
        """Under Cox's model, the chance that each row of `new_data` has no event up to `times`.

        The table has a line for each (row, time), with the mean, sd and central interval. By
        default the times span the follow-up, and past its end the figures are NaN.
        """
        from gpm.results.regressions import as_fitted, regressions_of
        from gpm.results.survival import survival_curves

        if self.family.name != "cox":
            raise ValueError("survival curves need a model of Surv(time, event)")
        fitted = as_fitted(self, idata)
        regressions = regressions_of(fitted, idata, estimator)
        new = fitted.design.new_rows(new_data, offset=offset)
        return survival_curves(fitted.design, regressions, new, new_data, times, prob)

    def add_predictive(self, idata: xr.DataTree, random_seed: Seed = None) -> xr.DataTree:
        """Add the posterior predictive and the pointwise log likelihood to `idata`; return it."""
        from gpm.results.predictive import add_predictive
        from gpm.results.regressions import as_fitted

        design, rng = as_fitted(self, idata).design, np.random.default_rng(random_seed)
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
        idata = sampled_result(self, output, parameters, plain=True)
        idata.attrs.update(attrs)
        return idata
