"""Offsets: known or random amounts taken off the response in a user's own PyMC model."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpm.basics.arrays import Floats
from gpm.data.design import Design
from gpm.data.statistics import Moments, project
from gpm.problem import Problem

OFFSET = "offset"
"""Its name in a result's posterior."""


class Offsets:
    """Maps offsets onto `problem`, whose statistics keep an entry for each row."""

    def __init__(self, design: Design, problem: Problem) -> None:
        rows = design.rows
        if rows is None:
            raise ValueError(
                f"an offset needs the rows in memory, and this data {design.without_rows}"
            )
        moments = Moments.of_rows(rows.X, rows.less_offset(), rows.weights)
        self.problem = replace(problem, statistics=project(moments, design.terms))
        self._roots = np.sqrt(rows.weights_or_ones())
        forced = np.column_stack([np.ones(len(rows.y)), rows.X[:, design.terms.forced_columns]])
        self._basis, self._triangle = np.linalg.qr(forced * self._roots[:, None])

    def remainder(self, offsets: Any) -> Any:
        """What the forced columns leave of offsets of shape (..., n), as arrays or tensors."""
        weighted = offsets * self._roots
        return weighted - weighted @ self._basis @ self._basis.T

    def for_draws(self, offsets: Floats) -> Floats:
        """Offsets of shape (draws, n), as `draw_parameters` takes them."""
        on_forced = np.linalg.solve(self._triangle, (offsets * self._roots @ self._basis).T).T
        return np.hstack([on_forced, self.remainder(offsets)])
