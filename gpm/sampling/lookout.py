"""What a thread needs to scout: a rough fitter, and every column in a byte a row."""

import numpy as np

from gpm.basics.arrays import Floats
from gpm.compiled.seam import Bound, bind
from gpm.problem import Problem
from gpm.sampling.kernels.records import Lookout

_ROWS_AT_ONCE = 64
"""Rows are padded to a multiple of this, which the compiled sum takes in one step."""
_BLOCK_CELLS = 2**20


def lookout_of(problem: Problem) -> Lookout:
    fitter = problem.rough_fitter()
    codes = _in_bytes(fitter.columns)
    squares = np.einsum("ij,ij->i", codes, codes, dtype=float)
    return Lookout(
        fitter=bind(fitter.scorer),
        residuals=fitter.residuals,
        residual_codes=np.zeros(codes.shape[1], np.int16),
        codes=codes,
        weights=fitter.columns.shape[1] / squares.clip(1),
        toll=-float(problem.bayes_factors(np.ones(1, np.int64), np.ones(1))[0]),
        log_odds=np.zeros(problem.space.n_terms),
    )


def idle_lookout(scorer: Bound) -> Lookout:
    """For a run that does not scout. It has the same types, so the kernel is compiled once."""
    none, codes = np.zeros(0), np.zeros((0, 0), np.int8)
    return Lookout(scorer, none, np.zeros(0, np.int16), codes, none, 0.0, none)


def _in_bytes(columns: Floats) -> np.ndarray:
    count, rows = columns.shape
    codes, step = np.zeros((count, rows + -rows % _ROWS_AT_ONCE), np.int8), _BLOCK_CELLS // rows + 1
    for start in range(0, count, step):
        block = columns[start : start + step]
        largest = np.abs(block).max(axis=1, keepdims=True).clip(1e-300)
        codes[start : start + step, :rows] = np.rint(block / largest * 127)
    return codes
