"""From summary statistics to made-up columns and a response with the same inner products.

A root has a row for each column and, last, the response. `docs/correlated.md` has the method.
"""

import math
from typing import NamedTuple, NoReturn

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf
from scipy.optimize import minimize_scalar
from scipy.special import chdtri

from gpm.basics.arrays import Floats
from gpm.basics.messages import listed
from gpm.data.summary.conflicts import Conflicts, worst
from gpm.data.summary.inputs import Summary

_LEAST_PIVOT = 1e-11
"""Rounding leaves about a tenth of this in the correlations of dependent columns."""
_EXACT = 1e-9
_EXACT_WITH_RESPONSE = 1e-5
"""A direction that is too short to be a pivot still holds the root of that much of the response."""
_Z_ERROR, _RELATIVE_Z_ERROR = 0.01, 0.002
"""What printing may do to a statistic, or to the estimate and the error that it came from."""
_FALSE_REFUSALS = 1e-6
_SLACK = 1.01
_LEAST_UNEXPLAINED = 0.1
"""Of the response, since inexact correlations cannot show that a fit is nearly perfect."""
_CLEAR_SCORE, _MOST_SIGNALS = 4.0, 20
_NOISE_MARGIN = 2.0
"""A panel errs more for some columns than for others, so the average noise is not enough."""
_MOST_NOISE_FOR_SIGNS = 0.25
"""A reversed sign raises the fitted noise, which would then hide it."""


class Root(NamedTuple):
    vectors: Floats
    n: int
    """The rows that the statistics are worth."""


class Spectrum(NamedTuple):
    values: Floats
    """Of the correlations, rising, with those below zero raised to it."""
    vectors: Floats
    noise: float
    """The variance that rounding may have added to each score."""


def exact_root(summary: Summary) -> Floats | None:
    """None unless n rows could give just these figures. The last entry is the residual's."""
    triangle, order, rank, _ = dpstrf(summary.correlation, tol=_LEAST_PIVOT, lower=True)
    triangle, order = np.tril(triangle)[:, :rank], order - 1
    along = solve_triangular(triangle[:rank], summary.marginal[order[:rank]], lower=True)
    root = np.zeros((len(order) + 1, rank + 1))
    root[order, :-1], root[-1] = triangle, np.append(along, math.sqrt(max(1 - along @ along, 0)))
    columns = root[:-1]
    errors = np.append(columns @ root[-1] - summary.marginal, max(along @ along - 1, 0))
    if rank >= summary.n or np.abs(errors).max() > _EXACT_WITH_RESPONSE:
        return None
    return root if np.abs(columns @ columns.T - summary.correlation).max() < _EXACT else None


def rounded_root(summary: Summary) -> Root:
    """For figures that n rows could have given before they were rounded."""
    values, vectors, noise = spectrum = _spectrum(summary)
    squares, is_empty = (summary.scores @ vectors) ** 2 / (values + noise), values < noise
    if squares[is_empty].sum() > chdtri(max(is_empty.sum(), 1), _FALSE_REFUSALS):
        _refuse(summary, noise, "columns that depend on each other have statistics that do not")
    if np.count_nonzero(~is_empty) >= summary.n:
        _refuse(summary, noise, f"{summary.n:,} rows cannot give so many independent columns")
    if (explained := squares[~is_empty].sum() / (summary.n - 1)) > _SLACK:
        _refuse(summary, noise, f"together they would explain {explained:.0%} of the response")
    return Root(_whitened(summary, spectrum, noise, summary.n), summary.n)


def panel_root(summary: Summary, panel_rows: int) -> Root:
    """For the correlations of other rows, which give the scores the covariance φR + λI.

    With S the signals' χ² and m the panel's rows, φ = 1 + S/m. λ is fitted to what they leave.
    """
    spectrum = _spectrum(summary)
    signal, left = _strongest_signals(summary, panel_rows)
    inflation = 1 + signal / max(1 - signal / summary.n, _LEAST_UNEXPLAINED) / panel_rows
    squares = (left @ spectrum.vectors) ** 2

    def deviance(log_noise: float) -> float:
        variances = inflation * spectrum.values + math.exp(log_noise)
        return np.sum(np.log(variances) + squares / variances)

    bounds = math.log(spectrum.noise), math.log(spectrum.noise + squares.max() + 1)
    noise = _NOISE_MARGIN * math.exp(minimize_scalar(deviance, bounds=bounds).x)
    for_signs = max(min(noise, _MOST_NOISE_FOR_SIGNS * inflation), spectrum.noise)
    if signs := Conflicts(summary, for_signs, inflation).reversed_signs():
        raise ValueError(f"z contradicts the panel's correlations. {signs}")
    n = max(round(summary.n / inflation), 3)
    return Root(_whitened(summary, spectrum, noise / inflation, n), n)


def _spectrum(summary: Summary) -> Spectrum:
    values, vectors = np.linalg.eigh(summary.correlation)
    # Errors of up to half the last place move an eigenvalue by under 0.6 of it times √p.
    if values[0] < -summary.rounding * math.sqrt(len(values)):
        faults = vectors**2 @ np.minimum(values, 0) ** 2
        raise ValueError(
            f"correlation is not positive semidefinite, so no data has these correlations: its "
            f"least eigenvalue is {values[0]:.2g}, and the fault lies most with "
            f"{listed(summary.names[worst(np.sqrt(faults))])}. Compute all of the correlations "
            "from the same complete rows, or leave those columns out"
        )
    error = _Z_ERROR + (_RELATIVE_Z_ERROR + summary.rounding) * np.abs(summary.scores).max()
    return Spectrum(values.clip(0), vectors, error**2 + 2 * max(-values[0], 0))


def _whitened(summary: Summary, spectrum: Spectrum, noise: float, n: int) -> Floats:
    """The regression of the scores on R, in which errors of covariance R + noise × I are white."""
    kept = np.flatnonzero(spectrum.values > _LEAST_PIVOT)[-(n - 1) :]
    values, vectors = spectrum.values[kept], spectrum.vectors[:, kept]
    root = np.vstack([vectors * values, summary.marginal @ vectors]) / np.sqrt(values + noise)
    rest = np.zeros((len(root), 1))
    least = _LEAST_UNEXPLAINED * (1 - len(kept) / (n - 1))
    rest[-1] = math.sqrt(max(1 - root[-1] @ root[-1], least))
    return np.ascontiguousarray(np.hstack([root, rest]))


def _strongest_signals(summary: Summary, panel_rows: int) -> tuple[float, Floats]:
    """Their χ², and the scores without them. No inverse is taken, as that magnifies errors."""
    signal, left = 0.0, summary.scores.copy()
    for _ in range(_MOST_SIGNALS):
        score = left[column := np.abs(left).argmax()]
        if abs(score) < _CLEAR_SCORE * math.sqrt(1 + signal / panel_rows):
            break
        signal += score**2
        left -= score * summary.correlation[column]
    return signal, left


def _refuse(summary: Summary, noise: float, reason: str) -> NoReturn:
    conflicts = Conflicts(summary, noise)
    signs = conflicts.reversed_signs() or "Check their signs and their order, and n."
    raise ValueError(
        f"z contradicts the correlations: {reason}. The conflict is greatest at "
        f"{conflicts.most_surprising()}. {signs} If the correlations are from other rows than z, "
        "give the number of those rows as panel_rows="
    )
