"""Tests of the noise's shape. Each objects only to a fault that is both significant and large."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.basics.objections import Objection
from gpm.data.design import Design, Rows
from gpm.data.statistics import lengths_of
from gpm.families.gaussian.residuals import TINY, Residuals, root_weights

_FEWEST_ROWS = 20
"""Below this the approximations fail, and the tests would have no power anyway."""
_LEVEL = 0.004
"""Of each of four tests: the tails, and the spread along the fit, its columns and the others."""
_MOST_LEVERAGE = 0.45
"""Leaves out the levels of two rows, whose residuals are copies of each other."""
_LEAST_SPREAD_RATIO = 1.5
_LEAST_EXCESS_KURTOSIS = 1.0
"""That of Student's t with 10 degrees of freedom."""
_MOST_BELOW_ZERO = 0.05
_TELLING_ABSENCE = 7
"""If so many negative responses are expected, seeing none has a chance of 1 in 1,000."""


def impossible_values(design: Design, rows: Rows, fit: Residuals) -> list[Objection]:
    """A response that is never negative, though the fitted model often is."""
    y, roots = rows.y[fit.at], root_weights(rows, fit.at)
    if y.min() < 0 or rows.y.min() < 0:
        return []
    share = float(ndtr((fit.values - y * roots) / fit.sd).mean())
    if share < _MOST_BELOW_ZERO:
        return []
    below = f"but normal errors put {share:.0%} of its predictions below zero"
    if np.isin(y, (0, 1)).all():
        text = f'{design.response!r} is 0 or 1, {below}. Use family="bernoulli".'
        return [Objection("binary", text)]
    if np.all(y == y.round()):
        text = (
            f'{design.response!r} looks like a count, {below}. Use family="poisson" or '
            '"negativebinomial" (--family poisson).'
        )
        return [Objection("count", text)]
    if share * len(y) < _TELLING_ABSENCE:
        return []
    advice = 'its log, or use family="gamma" (--family gamma)' if y.min() > 0 else "its square root"
    return [Objection("positive", f"{design.response!r} is never negative, {below}. Fit {advice}.")]


def can_judge(fit: Residuals) -> bool:
    return int(np.count_nonzero(fit.leverage < _MOST_LEVERAGE)) >= _FEWEST_ROWS


def _studentised(fit: Residuals, random_rows: int) -> tuple[Ints, Floats]:
    """Rows past the random ones were picked for their residuals, and would bias a test of those."""
    usable = np.flatnonzero(fit.leverage[:random_rows] < _MOST_LEVERAGE)
    return usable, fit.values[usable] / fit.sd / np.sqrt(1 - fit.leverage[usable])


def kurtosis_p_value(kurtosis: float, n: int) -> float:
    """The chance that n normal values have more, as Anscombe and Glynn (1983) approximate it."""
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    standard = (kurtosis - 3 * (n - 1) / (n + 1)) / math.sqrt(variance)
    skewness = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    skewness *= math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    shape = 6 + 8 / skewness * (2 / skewness + math.sqrt(1 + 4 / skewness**2))
    root = math.cbrt((1 - 2 / shape) / (1 + standard * math.sqrt(2 / (shape - 4))))
    return float(ndtr((root - 1 + 2 / (9 * shape)) / math.sqrt(2 / (9 * shape))))


def heavy_tails(fit: Residuals, random_rows: int) -> list[Objection]:
    squares = _studentised(fit, random_rows)[1] ** 2
    if len(squares) < _FEWEST_ROWS or not squares.any():
        return []
    kurtosis = float(np.mean(squares**2) / squares.mean() ** 2)
    if kurtosis - 3 < _LEAST_EXCESS_KURTOSIS or kurtosis_p_value(kurtosis, len(squares)) > _LEVEL:
        return []
    text = (
        f"The residuals have heavy tails: their kurtosis is {kurtosis:.1f}, and that of normal "
        'errors is 3. Use family="t" (--family t), or fit the log of a skewed response.'
    )
    return [Objection("heavy tails", text)]


def unequal_spread(
    design: Design, rows: Rows, fit: Residuals, random_rows: int, outliers: Ints, in_model: Flags
) -> list[Objection]:
    """Correlates the size of the residuals with the fitted values and with every column.

    Sizes enter as the normal scores of their ranks. So heavy tails do not pass for unequal spread,
    and the test holds its level for a dummy of a few rows too. The `outliers`, which were left out
    of the fit, rank highest.
    """
    usable, values = _studentised(fit, random_rows)
    if len(values) < _FEWEST_ROWS:
        return []
    at = fit.at[usable]
    # Without a term, the fitted values would differ by rounding alone.
    fitted = (rows.y[at] - fit.values[usable] / root_weights(rows, at)) * in_model.any()
    at = np.append(at, outliers)
    n, added = len(at), len(at) - len(values)
    sizes = np.append(np.abs(values), [np.abs(values).max()] * added)
    scores = np.empty(n)
    scores[np.argsort(sizes)] = ndtri((np.arange(n) + 0.5) / n)
    X = np.empty((len(in_model) + 1, n))
    X[:-1], X[-1] = rows.X[at].T, np.append(fitted, [fitted.mean()] * added)
    X -= X[:, :1].copy()  # so that a constant column is exactly zero
    X -= X.mean(axis=1, keepdims=True)
    rivals = np.append(np.where(in_model, in_model.sum(), (~in_model).sum()), 1)
    z = np.abs(X @ scores) / lengths_of(X).clip(min=TINY)
    significant = np.flatnonzero(2 * ndtr(-z) * rivals < _LEVEL)
    for column in significant[np.argsort(-z[significant])]:
        high = X[column] > 0
        with np.errstate(divide="ignore"):
            ratio = sizes[high].mean() / sizes[~high].mean()
            times = max(ratio, 1 / ratio)
        if times >= _LEAST_SPREAD_RATIO:
            is_fit = column == len(in_model)
            name = "the fitted value" if is_fit else repr(design.terms.columns[column])
            text = (
                f"The spread is unequal: the residuals are {times:.2g} times as large where {name} "
                f"is {'high' if ratio > 1 else 'low'}, which can make or hide a term. Give noisier "
                "rows less weight (weights=, --weights), or fit the log of a positive response."
            )
            return [Objection("unequal spread", text)]
    return []
