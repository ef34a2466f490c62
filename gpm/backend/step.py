"""The PyMC step method over models."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import BlockedStep, Competence, StepMethodState
from pytensor.graph import Constant, Variable, ancestors

from gpm.backend.indicators import IndicatorRV, space_of
from gpm.backend.marginal import MarginalOp
from gpm.backend.names import Names
from gpm.basics import validate
from gpm.basics.arrays import Floats
from gpm.basics.messages import listed
from gpm.enumeration.nested import best_nested
from gpm.sampling import conditionals
from gpm.sampling.chain import Chain
from gpm.sampling.modes import MOST_MODES, survey
from gpm.sampling.schedule import default_sweeps
from gpm.sampling.walker import Walker


class ModelSpaceStep(BlockedStep):
    """Gibbs sweeps, informed swaps and jumps between modes, on `gpm.Indicators`.

    `pm.sample` picks it by itself. Each draw makes `sweeps` sweeps. `known_models` are rows of
    indicators from which the search for modes also starts.
    """

    name = "model_space"
    default_blocked = False
    default_tune_steps = 250
    _state_class = StepMethodState

    def __init__(
        self,
        vars: Any,
        *,
        sweeps: int | None = None,
        known_models: Any = (),
        model: pm.Model | None = None,
        initial_point: dict[str, Any] | None = None,
        compile_kwargs: dict[str, Any] | None = None,
        rng: Any = None,
        blocked: bool = False,
    ) -> None:
        model = pm.modelcontext(model)
        (given,) = vars if isinstance(vars, list | tuple) else [vars]
        gamma = model.values_to_rvs.get(given, given)
        self.vars, self.var_names = [model.rvs_to_values[gamma]], [gamma.name]
        self.rng, self.tune = np.random.default_rng(rng), True
        potential = _potential_of(gamma, model)
        log_in, log_out, *structure = gamma.owner.op.dist_params(gamma.owner)
        inputs = [potential.owner.inputs[1], log_in, log_out]
        if all(isinstance(each, Constant) for each in inputs):
            self._inputs_at, values = None, [each.data for each in inputs]
        else:
            self._inputs_at = model.compile_fn(
                model.replace_rvs_by_values(inputs),
                inputs=model.value_vars,
                on_unused_input="ignore",
                **(compile_kwargs or {}),
            )
            values = self._inputs_at(initial_point or model.initial_point())
        response, log_odds = _checked(*values)
        space = space_of(log_odds, *(np.array(each.data) for each in structure))
        problem = replace(potential.owner.op.problem, space=space)
        self._walker = Walker(problem)
        self._walker.set_response(response)
        if space.nested:  # A climb cannot cross a run of idle terms, and one QR sees past them all.
            known_models = [*known_models, *best_nested(problem, MOST_MODES)]
        self._survey = survey(self._walker, known_models)
        if sweeps is None:
            sweeps = default_sweeps(problem.statistics.widths, self._survey.modes[0])
            sweeps = 1 if self._walker.scorer is not None else sweeps
        self.sweeps = validate.count("sweeps", sweeps)
        # pm.sample ends with an R-hat for each indicator, which is 0/0 for a certain term.
        warnings.filterwarnings(
            "ignore", "invalid value encountered in scalar divide", module=r"arviz_stats\."
        )
        self._names = Names.of(gamma.name)
        dtypes = _stat_types(self._names, space.n_terms)
        self.stats_dtypes = [dtypes]
        self.stats_dtypes_shapes = {name: (dtype, ()) for name, dtype in dtypes.items()}

    @staticmethod
    def competence(var: Variable, has_grad: bool = False) -> Competence:
        ours = var.owner is not None and isinstance(var.owner.op, IndicatorRV)
        return Competence.IDEAL if ours else Competence.INCOMPATIBLE

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self._chain = Chain(self._walker, self._survey, tune, self.rng)
        self._recorder = conditionals.Recorder(self._walker.problem.space.n_terms, tune)

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        name, chain = self.var_names[0], self._chain
        if self._inputs_at is not None:
            response, log_odds = _checked(*self._inputs_at(point))
            self._walker.set_response(response)
            self._walker.set_log_odds(log_odds)
        gamma = point[name] if chain.drawn else chain.start(point[name], self.sweeps)
        gamma, ledger = chain.draw(gamma, self.sweeps)
        log_sums, slice_number = self._recorder.record(ledger.terms)
        stats = {
            self._names.log_sums: log_sums,
            self._names.slice_number: slice_number,
            self._names.log_bayes_factor: self._walker.log_bayes_factor,
            self._names.inflation: self._walker.inflation,
        }
        return point | {name: gamma}, [stats]


def _stat_types(names: Names, p: int) -> dict[str, Any]:
    return {
        names.log_sums: np.dtype((np.float32, conditionals.slice_shape(p))),
        names.slice_number: np.int8,
        names.log_bayes_factor: np.float64,
        names.inflation: np.float64,
    }


def _checked(response: Floats, log_in: Floats, log_out: Floats) -> tuple[Floats, Floats]:
    """The response, and prior log odds whose exponential is finite."""
    log_odds = log_in - log_out
    if np.isnan(log_odds).any() or not np.isfinite(response).all():
        raise ValueError("probability must lie between 0 and 1, and offset must be finite")
    return response, log_odds.clip(-600, 600)


def _potential_of(gamma: Variable, model: pm.Model) -> Any:
    """The one term of the model that depends on `gamma`, which must be its log marginal."""
    if not ModelSpaceStep.competence(gamma):
        raise ValueError(f"ModelSpaceStep samples gpm.Indicators, which {gamma.name!r} is not")
    terms = [each for each in model.basic_RVs + model.potentials if each is not gamma]
    dependent = [each for each in terms if gamma in ancestors([each])]
    marginals = [
        each
        for each in dependent
        if isinstance(each.owner.op, MarginalOp)
        and each.owner.inputs[0] is gamma
        and gamma not in ancestors(each.owner.inputs[1:])
    ]
    if others := [each.name for each in dependent if each not in marginals[:1]]:
        raise ValueError(
            f"{listed(others)} depends on the indicators {gamma.name!r}, and gpm's step would "
            "ignore that. Remove the dependence, or use PyMC's slower general step: "
            f"pm.sample(step=pm.BinaryGibbsMetropolis([{gamma.name}]))"
        )
    if not marginals:
        raise ValueError(f"the model has no gpm.LogMarginal for the indicators {gamma.name!r}")
    return marginals[0]


STEP_METHODS.append(ModelSpaceStep)
