"""The PyMC step method over models."""

import math
import pickle
from collections import deque
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import BlockedStep, Competence, StepMethodState
from pymc.step_methods.state import dataclass_state
from pytensor.graph import Constant, Variable, ancestors

from gpm.backend.indicators import IndicatorRV, space_of
from gpm.backend.marginal import MarginalOp
from gpm.backend.names import Names
from gpm.backend.slices import Slicer, slice_count, slice_shape
from gpm.basics import validate
from gpm.basics.arrays import Floats, Indicators
from gpm.basics.messages import listed
from gpm.enumeration.nested import best_nested
from gpm.sampling.chain import Chain
from gpm.sampling.cost import default_sweeps
from gpm.sampling.modes import MOST_MODES, ModeSearch
from gpm.sampling.pilot import tune_by_pilot
from gpm.sampling.traps import BY_JUMPS, TrapWatch
from gpm.sampling.tuning import Stretch, Tuning, reviews
from gpm.sampling.walker import Walker

_LARGEST_LOG_ODDS = 600
"""Their exponential stays finite, also when divided by a chance of joining the window."""


@dataclass_state
class ModelSpaceState(StepMethodState):
    progress: bytes


class _Progress:
    """All that one chain needs to go on.

    It draws up to `block` draws at a time, which spares the kernel a fresh fit for each.
    """

    def __init__(self, chain: Chain, tune: int, block: int) -> None:
        self.chain, self.tune, self.block = chain, tune, block
        self.slicer, self.drawn = Slicer(len(chain.gamma)), 0
        self.watch = TrapWatch(BY_JUMPS)
        self.ahead: deque[tuple[Indicators, np.void]] = deque()
        self.last: Indicators | None = None

    def draw(self, walker: Walker, gamma: Indicators, sweeps: int) -> tuple[Indicators, np.void]:
        chain = self.chain
        if self.last is None:
            wish = gamma != 0 if gamma.any() else chain.anywhere(walker.problem.space)
            chain.start(walker, wish, sweeps)
        elif gamma is not self.last and not np.array_equal(gamma, self.last):
            chain.gamma = gamma  # Something else has moved the indicators.
            self.ahead.clear()
        if not self.ahead:
            self._draw_ahead(walker, sweeps)
        self.drawn += 1
        self.last, figures = self.ahead.popleft()
        return self.last, figures

    def _draw_ahead(self, walker: Walker, sweeps: int) -> None:
        due = next((each for each in reviews(self.tune) if each > self.drawn), None)
        count = self.block if due is None else min(self.block, due - self.drawn)
        if due is not None and self.block > 1:
            sweeps = math.isqrt(sweeps)  # The pilot has done most of the tuning.
        stretch = self.chain.draw(walker, count, sweeps)
        self.ahead.extend(zip(stretch.models, stretch.draws, strict=True))
        if due is None:
            self.slicer.add(stretch.ledger.terms)
            if self.block > 1 and not walker.problem.allows_far_moves:
                self._watch_for_trap(walker, stretch)
            return
        self.chain.learn_from(stretch)
        if self.drawn + count == due:
            self.chain.tuning.review(walker.problem)

    def _watch_for_trap(self, walker: Walker, stretch: Stretch) -> None:
        tuning = self.chain.tuning
        trap = self.watch.find(stretch.models, stretch.ledger.sweeps, tuning.schedule.busy)
        if trap is not None:
            tuning.add_jump_to(trap)
            tuning.review(walker.problem)


class ModelSpaceStep(BlockedStep):
    """Gibbs sweeps, informed swaps and jumps between modes, on `gpm.Indicators`.

    `pm.sample` picks it by itself. Each draw makes `sweeps` sweeps. `known_models` are rows of
    indicators from which the search for modes also starts.
    """

    name = "model_space"
    default_blocked = False
    default_tune_steps = 250
    _state_class = ModelSpaceState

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
        search = ModeSearch(self._walker)
        found = search.survey(known_models)
        if self._inputs_at is not None:  # Scores change from draw to draw, so none is the best.
            found = replace(found, best_score=np.nan)
        self._tuning = Tuning(problem, found)
        usual = default_sweeps(problem, self._tuning.schedule, found.modes[0])
        self.sweeps = validate.count("sweeps", usual if sweeps is None else sweeps)
        if self._inputs_at is None:
            self._walker = tune_by_pilot(self._tuning, search, min(self.sweeps, usual))
        self._progress: _Progress | None = None
        self._draws_left, self.was_cut_short = 0, False
        """Whether a chain was begun in this process before the last one had ended."""
        self._names = names = Names.of(gamma.name)
        self.stats_dtypes_shapes = {
            names.sums: (np.float64, slice_shape(space.n_terms)),
            names.slice_number: (np.int8, ()),
            names.log_bayes_factor: (np.float64, ()),
            names.inflation: (np.float64, ()),
            names.shortfall: (np.float64, ()),
        }
        # PyMC's default trace reads the shapes from these.
        self.stats_dtypes = [
            {key: np.dtype(each) for key, each in self.stats_dtypes_shapes.items()}
        ]

    @property
    def progress(self) -> bytes:
        """The chain's part of `sampling_state`."""
        return pickle.dumps(self._progress)

    @progress.setter
    def progress(self, pickled: bytes) -> None:
        self._progress = pickle.loads(pickled)

    @staticmethod
    def competence(var: Variable, has_grad: bool = False) -> Competence:
        ours = var.owner is not None and isinstance(var.owner.op, IndicatorRV)
        return Competence.IDEAL if ours else Competence.INCOMPATIBLE

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        problem = self._walker.problem
        chain = Chain(copy(self._tuning), self.rng)
        block = slice_count(problem.space.n_terms) if self._inputs_at is None else 1
        self._progress = _Progress(chain, tune, block)
        self.was_cut_short |= self._draws_left > 0
        self._draws_left = tune + draws

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        name, names, progress = self.var_names[0], self._names, self._progress
        if progress is None:
            raise ValueError("call setup_chain, or set sampling_state, before the first step")
        if self._inputs_at is not None:
            response, log_odds = _checked(*self._inputs_at(point))
            self._walker.set_response(response)
            self._walker.set_log_odds(log_odds)
        gamma, figures = progress.draw(self._walker, point[name], self.sweeps)
        self._draws_left -= 1
        sums, slice_number = progress.slicer.take(tuning=progress.drawn <= progress.tune)
        stats = {
            names.sums: sums,
            names.slice_number: slice_number,
            names.log_bayes_factor: figures["log_bayes_factor"],
            names.inflation: figures["inflation"],
            names.shortfall: self._tuning.found.best_score - figures["score"],
        }
        return point | {name: gamma}, [stats]


def _checked(response: Floats, log_in: Floats, log_out: Floats) -> tuple[Floats, Floats]:
    """The response, and prior log odds whose exponential is finite."""
    log_odds = log_in - log_out
    if np.isnan(log_odds).any() or not np.isfinite(response).all():
        raise ValueError("probability must lie between 0 and 1, and offset must be finite")
    return response, log_odds.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)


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
