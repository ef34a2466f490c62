"""Each family's log likelihood as a textbook has it. Derivatives are by finite differences."""

from typing import Any

import numpy as np
from scipy.special import gammaln, log_expit

from gpm.basics.arrays import Floats
from gpm.reference.cox import PartialLikelihood

_STEP = 1e-3


class RowLikelihood:
    """For independent rows. `shapes` are on a log scale, and a dispersion comes first."""

    def __init__(self, family: Any, rows: Any) -> None:
        self.name, self.y, self.nu = family.name, rows.y, getattr(family, "nu", None)
        self.weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        self.trials = np.ones(len(rows.y)) if rows.trials is None else rows.trials
        self.gross = getattr(family, "gross", 0.0)
        self.dispersed = self.name in ("gamma", "t")

    def first_guess(self, offset: Floats) -> list[float]:
        """The shapes, and then the intercept."""
        match self.name:
            case "t":
                shapes = [np.log(np.var(self.y - offset)), *([] if self.nu else [2.0])]
                return [*shapes, np.median(self.y - offset)]
            case "bernoulli" | "binomial":
                return [-offset.mean()]
        level = np.log(self.y.sum() / np.exp(offset).sum())
        return [level] if self.name == "poisson" else [0.0, level]

    def by_row(self, eta: Floats, shapes: Floats) -> Floats:
        y, weights = self.y, self.weights
        match self.name:
            case "poisson":
                return weights * (y * eta - np.exp(eta) - gammaln(y + 1))
            case "negativebinomial":
                size, odds = np.exp(shapes[0]), eta - shapes[0]
                ways = gammaln(y + size) - gammaln(size) - gammaln(y + 1)
                return weights * (ways + y * log_expit(odds) + size * log_expit(-odds))
            case "gamma":
                shape, ratio = weights * np.exp(-shapes[0]), y * np.exp(-eta)
                return shape * (np.log(shape * ratio) - ratio) - gammaln(shape) - np.log(y)
            case "t":
                nu, variance = self._nu(shapes), np.exp(shapes[0]) / weights
                height = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(np.pi * nu * variance) / 2
                ordinary = height - (nu + 1) / 2 * np.log1p((y - eta) ** 2 / (nu * variance))
                if not self.gross:
                    return ordinary
                scale = 4 * np.sqrt(variance)
                cauchy = scale / np.pi / (scale**2 + (y - eta) ** 2)
                return np.logaddexp(ordinary + np.log1p(-self.gross), np.log(self.gross * cauchy))
        failures = self.trials - y
        ways = gammaln(self.trials + 1) - gammaln(y + 1) - gammaln(failures + 1)
        return weights * (ways + y * log_expit(eta) + failures * log_expit(-eta))

    def _nu(self, shapes: Floats) -> float:
        return self.nu or 2 + np.exp(shapes[1])

    def value(self, eta: Floats, shapes: Floats) -> float:
        """With the log prior of the shapes, where it is not flat."""
        prior = 0.0
        if self.name == "negativebinomial":  # 1/√size ~ Exponential(1)
            prior = -shapes[0] / 2 - np.exp(-shapes[0] / 2) - np.log(2)
        if self.name == "t" and not self.nu:  # ν − 2 ~ Gamma(2, rate 0.1)
            prior = 2 * (shapes[1] + np.log(0.1)) - 0.1 * np.exp(shapes[1])
        return float(self.by_row(eta, shapes).sum() + prior)

    def derivatives(self, X: Floats, eta: Floats, shapes: Floats) -> tuple[Floats, Floats]:
        """The gradient and the negated Hessian, in the coefficients of X alone."""
        step = _STEP * (np.exp(shapes[0] / 2) if self.name == "t" else 1)
        far_below, below, own, above, far_above = (
            self.by_row(eta + move * step, shapes) for move in range(-2, 3)
        )
        slopes = (8 * (above - below) - (far_above - far_below)) / (12 * step)
        return X.T @ slopes, X.T * ((2 * own - above - below) / step**2) @ X

    def information(self, X: Floats, eta: Floats, shapes: Floats) -> Floats:
        """The expected information about the coefficients of X."""
        match self.name:
            case "negativebinomial":
                each = 1 / (np.exp(-eta) + np.exp(-shapes[0]))
            case "gamma":
                each = np.exp(-shapes[0])
            case "t":
                each = (self._nu(shapes) + 1) / (self._nu(shapes) + 3) * np.exp(-shapes[0])
            case _:
                return self.derivatives(X, eta, shapes)[1]
        return X.T * (self.weights * each) @ X


def likelihood_of(family: Any, rows: Any) -> Any:
    return PartialLikelihood(rows) if family.name == "cox" else RowLikelihood(family, rows)
