"""The log marginal likelihood of a model, as a PyTensor operation."""

import math
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type, grad_undefined
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from gpm.basics.arrays import Floats, Indicators
from gpm.basics.floors import SMALLEST_Z
from gpm.data.singular import DEPENDENT
from gpm.families.gaussian.kernels.residual import residual_of
from gpm.problem import Problem

_NUDGE = 1e-5


class MarginalOp(Op):
    """(gamma, response) → the log marginal, and its gradient in the response if `sloped`.

    The response is in the basis and units of `problem.statistics.response`. With y'y = t and
    residual r, the value is  log m0 − (f/2) log t + log BF(k, r'r/t),  where f = n − k0. Where a
    family has a scorer, that gives the value, and least squares only says what is singular.
    """

    def __init__(self, problem: Problem, sloped: bool) -> None:
        self.problem, self.sloped = problem, sloped
        self._constant = problem.log_null_marginal

    def make_node(self, gamma: Any, response: Any) -> Apply:
        inputs = pt.as_tensor(gamma).astype("int8"), pt.as_tensor(response).astype("float64")
        return Apply(self, inputs, [pt.dscalar(), pt.dvector()])

    def evaluate(self, gamma: Indicators, response: Floats) -> tuple[float, Floats]:
        statistics, table = self.problem.statistics, self.problem.bayes_factors
        if gamma.shape != statistics.widths.shape:
            raise ValueError(f"expected {len(statistics.widths)} indicators; got {len(gamma)}")
        response, gradient = np.array(response), np.zeros(len(response))
        k, residual = residual_of(
            statistics.columns, statistics.starts, gamma, response, DEPENDENT, table.max_columns
        )
        total = response @ response
        if k < 0 or not 0 < total < math.inf:
            return -math.inf, gradient
        if self.problem.has_scorer:
            return self._constant + float(self.problem.log_bayes_factors(gamma[None])[0]), gradient
        z = max(float(residual @ residual / total), SMALLEST_Z)
        if self.sloped:
            low, high = z * (1 - _NUDGE), min(z * (1 + _NUDGE), 1.0)
            slope = (table.at(k, high) - table.at(k, low)) / (high - low)
            gradient = (
                2 * slope * (residual - z * response) - statistics.freedom * response
            ) / total
        return self._constant - statistics.freedom / 2 * math.log(total) + table.at(k, z), gradient

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: Any) -> None:
        value, output_storage[1][0] = self.evaluate(*inputs)
        output_storage[0][0] = np.asarray(value)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [(), arguments[-1][1]]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[False, False], [True, True]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        if not self.sloped or cotangents[1].type != disconnected_type:
            return [disconnected_type(), grad_undefined(self, 1, inputs[1])]
        return [disconnected_type(), cotangents[0] * outputs[1]]


@numba_funcify.register(MarginalOp)
def _compile_marginal(op: MarginalOp, **_: Any) -> Any:
    # The table of Bayes factors grows in Python, so the compiled graph calls back.
    evaluate = op.evaluate

    @numba.njit
    def marginal(gamma: Indicators, response: Floats) -> tuple[Floats, Floats]:
        with numba.objmode(value="float64", gradient="float64[::1]"):
            value, gradient = evaluate(gamma, response)
        return np.asarray(value), gradient

    return marginal
