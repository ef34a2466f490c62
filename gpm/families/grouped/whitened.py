"""A regression in groups, as least squares sees it once the variance ratio λ is given."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from gpm.basics.arrays import Floats
from gpm.data.design import Design
from gpm.data.groups import within_and_between
from gpm.data.statistics import Moments, Statistics, lengths_of, project, unit_rows
from gpm.families.grouped.classes import classes_of, products_of
from gpm.families.grouped.kernels.records import Vectors

_MOST_KEPT_PRODUCTS = 2**24
"""128 MB. Past that, each model's products are summed afresh."""


class Whitener:
    def __init__(self, design: Design) -> None:
        assert design.rows is not None
        self.terms, self.plain = design.terms, design.statistics
        self.within, self.means = within_and_between(design.rows)
        self.classes = classes_of(self.means.sizes)

    @property
    def freedom_within(self) -> int:
        return self.within.n - len(self.means.sizes)

    def moments(self, ratio: float) -> Moments:
        """The products are those within groups plus Σ x̄ x̄' / (λ + 1/m), about their own means."""
        means = self.means
        precisions = 1 / (ratio + 1 / means.sizes)
        shift = means.deviations @ (precisions / precisions.sum())
        between = (means.deviations - shift[:, None]) * np.sqrt(precisions)
        return replace(
            self.within,
            total_weight=precisions.sum(),
            log_weights=self.within.log_weights - np.log1p(ratio * means.sizes).sum(),
            means=means.overall + shift,
            root=np.hstack([self.within.root, between]),
        )

    def statistics(self, ratio: float) -> Statistics:
        statistics = project(self.moments(ratio).compressed(), self.terms, overwrite=True)
        statistics.columns[~self.plain.columns.any(axis=1)] = 0
        return replace(statistics, dependent=self.plain.dependent)

    def vectors(self, units: Statistics) -> Vectors:
        """With the forced columns orthonormal, and taken out of the others, as in `units`."""
        ones = np.ones((1, len(self.means.sizes)))
        within = self._in_units(units, 0 * self.within.root[:1], self.within.root)
        means = self._in_units(units, ones, self.means.deviations + self.means.overall[:, None])
        products = np.zeros((0, 0, 0))
        if len(within) ** 2 * len(self.classes.starts) <= _MOST_KEPT_PRODUCTS:
            products = products_of(within, means, self.classes)
        return Vectors(within, means, products, units.k0 + units.starts)

    def _in_units(self, units: Statistics, intercept: Floats, values: Floats) -> Floats:
        is_forced = np.append(self.terms.forced_columns, False)
        forced = np.vstack([intercept, values[is_forced]])
        slopes = np.column_stack([units.columns_on_forced, units.response_on_forced])
        scales = np.append(units.column_scales, units.response_scale)
        rest = (values[~is_forced] - slopes.T @ forced) / scales[:, None]
        basis = solve_triangular(units.forced_factor, forced, trans="T")
        return np.ascontiguousarray(np.vstack([basis, rest]))

    def share_of_noise(self) -> float:
        """The share of the response's sum of squares that the groups and the columns leave.

        Columns that are enough to fit any response within the groups are not counted.
        """
        columns, response = unit_rows(self.within.root[:-1])[0], self.within.root[-1]
        if np.count_nonzero(columns.any(axis=1)) < self.freedom_within:
            response = response - np.linalg.lstsq(columns.T, response)[0] @ columns
        return float(lengths_of(response[None])[0] / self.plain.response_scale) ** 2
