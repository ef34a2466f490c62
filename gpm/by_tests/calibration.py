"""The null distribution of M = (S − R)/(S/(n − l)), for a submodel with l of the k parameters.

Functions take `ratio` = (S − R)/R, which keeps its precision when S is near R and when far from it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from gpm.basics.arrays import Floats, Ints

_UNDERFLOW = 1e-250


class Calibration(Protocol):
    def threshold(self, level: Floats, parameters: Ints) -> Floats: ...

    def log_p_value(self, ratio: Floats, parameters: Ints) -> Floats: ...


def statistic(ratio: Floats, n: int, parameters: Ints) -> Floats:
    return (n - parameters) * ratio / (1 + ratio)


@dataclass(frozen=True)
class Exact:
    """Under normal errors M/(n − l) is Beta((k − l)/2, (n − k)/2): this is the F test."""

    n: int
    k: int

    def threshold(self, level: Floats, parameters: Ints) -> Floats:
        share = special.betainccinv((self.k - parameters) / 2, (self.n - self.k) / 2, level)
        return (self.n - parameters) * share

    def log_p_value(self, ratio: Floats, parameters: Ints) -> Floats:
        a, b = (self.k - parameters) / 2, (self.n - self.k) / 2
        below = special.betainc(a, b, ratio / (1 + ratio))
        log_p, far = _log_tail(below, special.betainc(b, a, 1 / (1 + ratio)))
        a, start = a[far], np.log1p(ratio[far])
        log_p[far] = _log_integral(
            lambda w: (a - 1) * np.log(-np.expm1(-w)) - b * w - special.betaln(a, b),
            start,
            decay=b - (a - 1) / ratio[far],
        )
        return log_p


@dataclass(frozen=True)
class ChiSquare:
    """As n grows M tends to χ² with k − l degrees of freedom."""

    n: int
    k: int

    def threshold(self, level: Floats, parameters: Ints) -> Floats:
        return special.chdtri(self.k - parameters, level)

    def log_p_value(self, ratio: Floats, parameters: Ints) -> Floats:
        a, start = (self.k - parameters) / 2, statistic(ratio, self.n, parameters) / 2
        log_p, far = _log_tail(special.gammainc(a, start), special.gammaincc(a, start))
        a, start = a[far], start[far]
        log_p[far] = _log_integral(
            lambda w: (a - 1) * np.log(w) - w - special.gammaln(a), start, decay=1 - (a - 1) / start
        )
        return log_p


CALIBRATIONS: dict[str, Callable[[int, int], Calibration]] = {"exact": Exact, "chi2": ChiSquare}


def _log_tail(below: Floats, above: Floats) -> tuple[Floats, np.ndarray]:
    """log(above) from the smaller of the two tails, and where it is too small to be trusted."""
    with np.errstate(divide="ignore"):
        return np.where(below < 0.5, np.log1p(-below), np.log(above)), above < _UNDERFLOW


def _log_integral(log_density: Callable[[Floats], Floats], start: Floats, decay: Floats) -> Floats:
    """The log of a far tail, where the density is nearly exp(−decay · w), by Gauss-Laguerre."""
    nodes, weights = (column[:, None] for column in np.polynomial.laguerre.laggauss(12))
    terms = log_density(start + nodes / decay) + nodes + np.log(weights / decay)
    return np.logaddexp.reduce(terms, axis=0)
