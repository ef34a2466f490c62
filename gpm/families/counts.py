"""Counts, with the log link."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln, logsumexp, rel_entr

from gpm.basics.arrays import Floats
from gpm.data.design import Design, Rows
from gpm.families.base import Shapes, refuse_rows
from gpm.families.laplace.kernels import records
from gpm.families.laplace.likelihood import Likelihood
from gpm.families.laplace.response import pack, tally

LOG_LARGEST_COUNT = 36.0
"""Of a mean. Beyond it a float no longer holds whole numbers, and NumPy cannot draw them."""


@dataclass(frozen=True)
class Poisson(Likelihood):
    """y ~ Poisson(e^η)."""

    name = "poisson"
    link = "log"
    ratio = "rate ratio"
    discrete = True
    weights_count_rows = True
    cure_for_overdispersion: ClassVar[str | None] = "Use family='negativebinomial'."

    def checked(self, design: Design) -> Design:
        y = self.kept_rows(design).y
        refuse_rows(design, y < 0, y, "a count cannot be negative")
        rule = "a count must be a whole number (for a rate, add offset(log(exposure)) to the count)"
        refuse_rows(design, y % 1 != 0, y, rule)
        return super().checked(design)

    def response(self, rows: Rows) -> records.Response:
        weights = rows.weights_or_ones()
        return pack(records.POISSON, rows.y, weights, constant=-weights @ gammaln(rows.y + 1))

    def first_guess(self, rows: Rows, offset: Floats) -> list[float]:
        weights = rows.weights_or_ones()
        return [np.log(weights @ rows.y) - logsumexp(offset, b=weights)]

    def surprises(self, y: Floats, mean: Floats, shapes: Shapes) -> Floats:
        return 2 * (rel_entr(y, mean) - y + mean)

    def distribution(self, eta: Floats, shapes: Shapes, sizes: Floats) -> Any:
        from scipy import stats

        return stats.poisson(self.mean(eta.clip(max=LOG_LARGEST_COUNT)))


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Counts of mean μ = e^η and variance μ + μ²/α, where 1/√α ~ Exponential(1)."""

    name = "negativebinomial"
    shape_names = ("alpha",)
    cure_for_overdispersion = None

    def response(self, rows: Rows) -> records.Response:
        tallies = tally(rows.y, rows.weights_or_ones())
        counts = super().response(rows)
        return counts._replace(likelihood=records.NEGATIVE_BINOMIAL, shapes=1, tallies=tallies)

    def first_guess(self, rows: Rows, offset: Floats) -> list[float]:
        return [0.0, *super().first_guess(rows, offset)]

    def shapes(self, logs: Floats) -> Shapes:
        return {"alpha": np.exp(logs[..., 0])}

    def draw_prior_shapes(self, count: int, rng: np.random.Generator) -> Shapes:
        return {"alpha": rng.exponential(size=count) ** -2}

    def information(self, rows: Rows, eta: Floats, shapes: Shapes, observed: Floats) -> Floats:
        return rows.weights_or_ones() / (np.exp(-eta) + 1 / shapes["alpha"])

    def surprises(self, y: Floats, mean: Floats, shapes: Shapes) -> Floats:
        return 2 * (rel_entr(y, mean) - rel_entr(y + shapes["alpha"], mean + shapes["alpha"]))

    def distribution(self, eta: Floats, shapes: Shapes, sizes: Floats) -> Any:
        from scipy import stats

        alpha, mean = shapes["alpha"], self.mean(eta.clip(max=LOG_LARGEST_COUNT))
        return stats.nbinom(alpha, alpha / (alpha + mean))
