"""Cox's partial likelihood with Efron's ties, one risk set at a time."""

from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from gpm.basics.arrays import Floats


class PartialLikelihood:
    """It holds the share of each row in each event's risk set, so it suits hundreds of rows."""

    dispersed = False

    def __init__(self, rows: Any) -> None:
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        self.events = weights * rows.event
        repeated = bool(np.all(weights % 1 == 0))
        shares, counts = [], []
        for time in np.unique(rows.y[rows.event == 1]):
            tied = (rows.y == time) & (rows.event == 1)
            steps = int(weights[tied].sum() if repeated else tied.sum())
            for step in range(steps):
                shares.append(weights * ((rows.y >= time) - tied * step / steps))
                counts.append(weights[tied].sum() / steps)
        with np.errstate(divide="ignore"):
            self.log_shares, self.counts = np.log(shares), np.array(counts)

    def first_guess(self, offset: Floats) -> list[float]:
        return []

    def value(self, eta: Floats, shapes: Floats) -> float:
        return float(self.events @ eta - self.counts @ logsumexp(self.log_shares + eta, axis=1))

    def derivatives(self, X: Floats, eta: Floats, shapes: Floats) -> tuple[Floats, Floats]:
        """The gradient and the negated Hessian."""
        chances = softmax(self.log_shares + eta, axis=1)
        expected, means = self.counts @ chances, chances @ X
        return (self.events - expected) @ X, X.T * expected @ X - means.T * self.counts @ means

    def information(self, X: Floats, eta: Floats, shapes: Floats) -> Floats:
        return self.derivatives(X, eta, shapes)[1]
