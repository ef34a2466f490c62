"""Positive amounts whose spread grows with their mean, with the log link."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import gammainc, gammaincc, logsumexp

from gpm.basics.arrays import Floats
from gpm.basics.objections import Objection
from gpm.data.design import Design, Rows
from gpm.families.base import Shapes, refuse_rows
from gpm.families.doubts import Refit
from gpm.families.gaussian import noise
from gpm.families.gaussian.residuals import normal_scores
from gpm.families.laplace.kernels import records
from gpm.families.laplace.likelihood import Likelihood
from gpm.families.laplace.residuals import RowChecks, central_fit
from gpm.families.laplace.response import pack, tally
from gpm.problem import Draws, Figures, Problem

_FAR = 3.0
"""A normal score."""


@dataclass(frozen=True)
class Gamma(Likelihood):
    """y has the mean e^η and the shape α × weight. The prior on β scales with 1/α; p(α) ∝ 1/α."""

    name = "gamma"
    link = "log"
    ratio = "ratio of means"
    shape_names = ("alpha",)

    def checked(self, design: Design) -> Design:
        y = self.kept_rows(design).y
        refuse_rows(design, y <= 0, y, "family 'gamma' needs a response above 0")
        return super().checked(design)

    def objections(
        self, design: Design, problem: Problem, draws: Draws, figures: Figures, refit: Refit
    ) -> list[Objection] | None:
        """On the normal scores of the rows' places in their distributions (Dunn and Smyth 1996)."""
        rows = self.kept_rows(design)
        eta, shapes = central_fit(rows, draws)
        shape = shapes["alpha"] * rows.weights_or_ones()
        scaled = shape * rows.y / self.mean(eta)
        scores = normal_scores(gammainc(shape, scaled), gammaincc(shape, scaled))
        stand_in = replace(rows, y=eta + scores / np.sqrt(shape))
        checks = RowChecks(self, design, problem, figures, refit, stand_in)
        if not noise.can_judge(checks.fit()):
            return None
        outliers = checks.outliers(scores)
        # A gross error lowers α, which squeezes the other scores until ordinary ones stand out.
        outliers = outliers[np.abs(scores[outliers]) >= min(_FAR, np.abs(scores).max() / 2)]
        fit, cure = checks.fit(without=outliers), 'fit the log of the response with family="t"'
        # Rows that sway the answer also distort the residuals of the others.
        found = checks.effect_of(outliers, cure) or checks.leverage(fit) + checks.spread(fit)
        return checks.groups(scores) + found

    def response(self, rows: Rows) -> records.Response:
        logs, weights = np.log(rows.y), rows.weights_or_ones()
        packed = pack(records.GAMMA, logs, weights, constant=-logs.sum())
        return packed._replace(shapes=1, dispersed=True, tallies=tally(weights, np.ones(len(logs))))

    def first_guess(self, rows: Rows, offset: Floats) -> list[float]:
        logs, weights = np.log(rows.y) - offset, rows.weights_or_ones()
        level = logsumexp(logs, b=weights / weights.sum())
        deviance = 2 * weights @ (level - logs)
        return [np.log(deviance / len(logs)), level]

    def shapes(self, logs: Floats) -> Shapes:
        return {"alpha": np.exp(-logs[..., 0])}

    def dispersion(self, shapes: Shapes) -> Floats:
        return 1 / shapes["alpha"]

    def information(self, rows: Rows, eta: Floats, shapes: Shapes, observed: Floats) -> Floats:
        return rows.weights_or_ones() * shapes["alpha"]

    def distribution(self, eta: Floats, shapes: Shapes, sizes: Floats) -> Any:
        from scipy import stats

        shape = shapes["alpha"] * sizes
        return stats.gamma(shape, scale=self.mean(eta) / shape)
