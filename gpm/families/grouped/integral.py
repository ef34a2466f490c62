"""Calling the integral over the variance ratio from Python."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logsumexp

from gpm.basics.arrays import Floats, Indicators, aligned
from gpm.compiled.memo import new_memo
from gpm.compiled.seam import bind, score_models
from gpm.compiled.simd import LANES
from gpm.data.statistics import Statistics
from gpm.families.gaussian.table import BayesFactors
from gpm.families.grouped.kernels.records import Grouped, Lattice, Scratch
from gpm.families.grouped.kernels.score import factorise_models, trace_models
from gpm.families.grouped.whitened import Whitener

_QUADRATURE_ERROR = 1e-5
_FIRST_ROOM = 24
"""In chosen columns."""
_SIZES_AHEAD = 2
"""A run that lacked Bayes factors is repeated, so those of some larger models are built too."""


class Integral:
    """Takes models that are not singular, as (model, term), and works in the `units` given."""

    def __init__(
        self, whitener: Whitener, lattice: Lattice, units: Statistics, table: BayesFactors
    ) -> None:
        self.lattice, self.units, self.table = lattice, units, table
        self.vectors, self.classes = whitener.vectors(units), whitener.classes
        self.memo, self.null_score = new_memo(len(units.widths)), 0.0
        self.null_score = float(logsumexp(self.traces(np.zeros((1, len(units.widths)), np.int8))))

    def scorer(self, room: int = _FIRST_ROOM) -> Grouped:
        parts = self.vectors, self.classes, self.lattice, self.table.table
        scratch = self._scratch(self.units.k0 + min(room, self.table.max_columns) + 1)
        return Grouped(*parts, self.units.freedom, 0, self.null_score, self.memo, scratch)

    def supplied(self, scorer: Grouped) -> Grouped | None:
        """A scorer that has what this one lacked, or None if it lacked nothing."""
        lacking = scorer.scratch.lacking
        if not len(sizes := np.flatnonzero(lacking < np.inf)):
            return None
        for k in sizes.tolist():
            larger = np.arange(k, min(k + _SIZES_AHEAD, self.table.max_columns) + 1)
            self.table(larger[:, None], lacking[k] * np.array([0.5, 1.0, 2.0]))
            self.table(k, _at_each_octave(lacking[k], self.table.table.gap))
        room = len(scorer.scratch.rows) - self.units.k0 - 1
        return self.scorer(room if sizes[-1] <= room else int(sizes[-1]) * 3 // 2)

    def scores(self, models: Indicators) -> Floats:
        def kernel(scorer: Grouped, *arrays: Any) -> None:
            score_models(bind(scorer), *arrays)

        return self._run(kernel, models, np.empty(len(models)))

    def traces(self, models: Indicators, free: int = 0) -> Floats:
        """The log integrand as (model, node), which is −inf where it is negligible."""

        def kernel(scorer: Grouped, *arrays: Any) -> None:
            trace_models(scorer._replace(free=free), *arrays)

        logs = np.full((len(models), len(self.lattice.ratios)), -np.inf)
        return self._run(kernel, models, logs)

    def highest(self, fullest: Indicators, least_columns: int) -> float:
        """A bound on the scores of a model's submodels that have so many columns or more.

        At each ratio, none leaves a smaller residual. So it is the best of that residual's scores
        at each of their sizes.
        """
        columns = int(fullest @ self.units.widths)
        sizes = range(max(least_columns, 1), columns + 1)
        logs = [np.logaddexp.reduce(self.traces(fullest[None], columns - k)[0]) for k in sizes]
        null = -np.inf if least_columns else self.null_score
        return float(max([null, *logs]) - self.null_score + _QUADRATURE_ERROR)

    def triangles(self, models: Indicators, ratios: Floats) -> Floats:
        """For models of equally many columns: R of the forced and the chosen ones, and of y."""
        size = self.units.k0 + int(models[0] @ self.units.widths) + 1
        return self._run(factorise_models, models, ratios, np.zeros((len(models), size, size)))

    def _run(self, kernel: Callable[..., None], models: Indicators, *arrays: Any) -> Floats:
        """The kernel fills the last of the `arrays`."""
        models, terms = np.ascontiguousarray(models, np.int8), np.zeros(models.shape[1] + 1, int)
        widest = np.einsum("ij,j->i", models, self.units.widths).max(initial=0)
        scorer: Grouped | None = self.scorer(int(widest))
        while scorer is not None:
            kernel(scorer, models, terms, *arrays)
            scorer = self.supplied(scorer)
        return arrays[-1]

    def _scratch(self, size: int) -> Scratch:
        pairs, nodes = size * (size + 1) // 2, len(self.lattice.ratios)
        classes = len(self.classes.inverse_sizes)
        return Scratch(
            rows=np.arange(size),
            products=np.zeros((pairs, 1 + classes)),
            precisions=aligned(classes * LANES),
            lower=aligned(pairs * LANES),
            scaled=aligned(size * LANES),
            lanes=aligned(LANES),
            z=aligned(LANES),
            logs=np.zeros(nodes),
            waiting=np.zeros(nodes, np.int64),
            cells=np.zeros(nodes, np.int64),
            finer=np.zeros(nodes, np.int64),
            lacking=np.full(self.table.max_columns + 1, np.inf),
        )


def _at_each_octave(least: float, gap: float) -> Floats:
    """Values of z from `least` to 1 that meet every cell of the table between them."""
    t = 2.0 ** np.arange(np.log2(least / (1 + gap - least)), 1 - np.log2(gap), 0.5)
    return np.minimum(t * (1 + gap) / (1 + t), 1.0)
