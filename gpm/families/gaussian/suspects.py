"""Finding the few rows that could drive an answer, also when they mask each other."""

import numpy as np
from scipy.special import stdtr

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.basics.floors import SMALLEST_Z
from gpm.data.design import Design, Rows
from gpm.families import doubts
from gpm.families.gaussian.residuals import FITTED_EXACTLY, Residuals, root_weights

MOST_OUTLIERS = 8
_LEVEL = 0.005
FREEDOM_PER_OUTLIER = 6
"""Taking more rows than this allows would make the rest look too good."""
_ROUNDING = 1e-26
"""A sum of squared residuals below this, in the first fit's sds, is rounding error alone."""
_FAR_ROWS = 3
_TIMES_AS_FAR = 3
"""As the furthest of the other rows: so the long tail of a skewed column does not count."""
_TIMES_AS_FAR_IF_GROSS = 8
_GROSS_UP_TO_COLUMNS = 100
"""Among thousands of skewed columns, some have such a row by chance."""
_BLOCK_CELLS = 2**20
_MOST_SCANNED_COLUMNS = 10
_HIDDEN_FROM_T = 3


def with_worst_rows(rows: Rows, sample: Ints, beta: Floats, intercept: float) -> Ints:
    """The sample and, after it, the other rows that lie furthest from a fitted line."""
    if len(sample) == len(rows.y):
        return sample
    gaps = rows.X @ beta
    gaps -= rows.less_offset()
    gaps += intercept
    np.abs(gaps, out=gaps)
    if rows.weights is not None:
        gaps *= np.sqrt(rows.weights)
    # The worst rows of all are at least as bad as the sample's.
    least = np.partition(gaps[sample], -MOST_OUTLIERS)[-MOST_OUTLIERS]
    gaps[sample] = 0
    beyond = np.flatnonzero(gaps > least)
    return np.append(sample, beyond[np.argsort(-gaps[beyond])[:MOST_OUTLIERS]])


def outliers(fit: Residuals, rows: Rows) -> Ints:
    """Rosner's (1983) test for many outliers, on a regression's studentised residuals.

    The worst row is deleted again and again. All rows up to the last significant one count, so
    an outlier is found even if others had inflated the noise when its turn came.
    """
    values, leverage = fit.values / fit.sd, fit.leverage.copy()
    inverse = np.eye(fit.basis.shape[1])
    y = rows.less_offset(fit.at)
    # The two rows of a level have equal residuals. The odder response breaks the tie.
    oddness = np.abs(y - y.mean())
    preference = 1 + 1e-6 * oddness / oddness.max()
    deleted: list[int] = []
    found = 0
    for step in range(min(MOST_OUTLIERS, fit.freedom // FREEDOM_PER_OUTLIER)):
        gains = np.where(leverage < FITTED_EXACTLY, values**2 / (1 - leverage).clip(min=1e-9), 0)
        row = int(np.argmax(gains * preference))
        direction = inverse @ fit.basis[row]
        pull, room = fit.basis @ direction, 1 - leverage[row]
        values += pull * (values[row] / room)
        leverage += pull**2 / room
        inverse += np.outer(direction, direction / room)
        deleted.append(row)
        values[deleted], leverage[deleted] = 0, 1
        freedom, left = fit.freedom - len(deleted), values @ values
        t = np.sqrt(gains[row] * freedom / max(left, SMALLEST_Z))
        if 2 * stdtr(freedom, -t) * (len(rows.y) - step) < _LEVEL:
            found = len(deleted)
        if left < _ROUNDING:
            break
    return fit.at[deleted[:found]]


def far_rows(design: Design, rows: Rows, fit: Residuals, in_model: Flags) -> dict[int, int]:
    """Rows that hold most of a column's variation, each with that column.

    Such a row can make a term or hide one, and leave no large residual.
    """
    at = fit.at
    found: dict[int, int] = {}
    for column in _dominated_columns(design, rows, at, in_model):
        far, is_gross = _far_in(rows, at, column)
        if len(far) and (in_model[column] or is_gross or _is_hidden(rows, fit, column, far)):
            found |= dict.fromkeys(far.tolist(), int(column))
    return dict(list(found.items())[:MOST_OUTLIERS])


def trials(rows: Rows, fit: Residuals, far: dict[int, int]) -> list[tuple[dict[int, int], float]]:
    """Sets of the far rows to delete, each with the change in a probability that counts.

    A grossly far row is judged as an outlier is, but only for what it changes itself.
    """
    columns = {column for column in set(far.values()) if _far_in(rows, fit.at, column)[1]}
    gross = {row: column for row, column in far.items() if column in columns}
    found = [(far, doubts.CHANGE_BY_FAR_ROWS)] if gross != far else []
    return [*found, (gross, doubts.CHANGE_BY_OUTLIERS)] if gross else found


def _far_in(rows: Rows, at: Ints, column: int) -> tuple[Ints, bool]:
    """A column's far rows, and whether one is so far that a slip is likelier than a long tail."""
    x = rows.X[:, column]
    gaps = np.abs(x - np.median(x[at]))
    furthest = np.argpartition(gaps, -_FAR_ROWS)[-_FAR_ROWS:]
    distances = gaps[furthest]
    gaps[furthest] = 0
    usual = gaps.max()
    is_gross = 0 < _TIMES_AS_FAR_IF_GROSS * usual < distances.max()
    far = furthest[distances > _TIMES_AS_FAR * usual]
    return far, bool(is_gross and rows.X.shape[1] <= _GROSS_UP_TO_COLUMNS)


def _dominated_columns(design: Design, rows: Rows, at: Ints, in_model: Flags) -> Ints:
    """Candidate columns in which the ordinary rows hold under half of the sum of squares."""
    candidates = np.flatnonzero(~design.terms.forced_columns)
    if len(at) < _FAR_ROWS * FREEDOM_PER_OUTLIER:
        return candidates[:0]
    blocks = np.array_split(
        np.arange(len(candidates)), 1 + len(at) * len(candidates) // _BLOCK_CELLS
    )
    scales, chosen = design.statistics.column_scales, in_model[candidates]
    ordinary = np.concatenate(
        [
            _ordinary_shares(rows, at, candidates[some], scales[some], chosen[some])
            for some in blocks
        ]
    )
    dominated = np.flatnonzero(ordinary < 0.5)
    return candidates[dominated[np.argsort(ordinary[dominated])[:_MOST_SCANNED_COLUMNS]]]


def _ordinary_shares(rows: Rows, at: Ints, columns: Ints, scales: Floats, chosen: Flags) -> Floats:
    """Of each column's sum of squares, without its farthest rows; 1 where that is not in doubt."""
    X, weights = rows.X[np.ix_(at, columns)].T, root_weights(rows, at) ** 2
    X -= (X @ weights / weights.sum())[:, None]
    X /= scales[:, None]
    squares = X * X * weights
    bulk = squares.sum(axis=1) - _FAR_ROWS * squares.max(axis=1)
    doubtful, shares = np.flatnonzero(bulk * len(rows.y) < len(at) / 2), np.ones(len(columns))
    # An excluded dummy hides nothing: without its rows it is constant.
    values = X[doubtful]
    ends = (values == values.min(axis=1)[:, None]) | (values == values.max(axis=1)[:, None])
    doubtful = doubtful[chosen[doubtful] | ~ends.all(axis=1)]
    shares[doubtful] = (
        np.sort(squares[doubtful])[:, :-_FAR_ROWS].sum(axis=1) * len(rows.y) / len(at)
    )
    return shares


def _is_hidden(rows: Rows, fit: Residuals, column: int, far: Ints) -> bool:
    """Whether the column explains the residuals of the other rows."""
    others = ~np.isin(fit.at, far)
    at, basis = fit.at[others], fit.basis[others]
    x = rows.X[at, column]
    x = (x - x.mean()) * root_weights(rows, at)
    x -= basis @ (x @ basis)
    return abs(x @ (fit.values[others] / fit.sd)) > _HIDDEN_FROM_T * np.hypot.reduce(x)
