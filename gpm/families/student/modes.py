"""Finding the highest of the t likelihood's modes, from which every model's fit then starts.

Newton's method can settle where a small group with a large effect passes for outliers, or where a
row that is far out in one column holds that column's slope. So each term that either could be true
of is fitted again, from the least absolute deviations of the residuals on its columns. In a
small sample the same is done for all columns at once, on subsets of the rows.
"""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.basics.messages import listed
from gpm.data.statistics import unit_rows
from gpm.families.gaussian.residuals import sampled_rows
from gpm.priors.space import ModelSpace

if TYPE_CHECKING:
    from gpm.families.laplace.fitter import Fitter

_OUTLYING = 4.0
"""In units of the t's scale."""
_FAR = 6.0
"""From a column's median, in its median absolute deviations: four sds of a normal column."""
_TELLING = 2.5
"""The z of a column's correlation with the residuals, from which its term is tried."""
_TRIED_TERMS = 4
_MOST_JUMPS = 10
_LEAST_GAIN = 0.1
"""In log mass. Fits that end at the same modes differ by less."""
_NARROWEST = 1e-3
"""A start's scale, as a share of the last fit's."""
_LEAST_MOVE = 2.0
"""Of some row's fitted value, in units of the scale, for a start to be another one."""
_SMALL_SAMPLE, _TINY_SAMPLE = 200, 50
"""The most rows for starts without `_DROPPED_ROWS` of high leverage, and from random halves."""
_RANDOM_HALVES = 12
_ROWS_A_COLUMN = 3
"""With fewer, only the model's own columns are fitted to those subsets."""
_DROPPED_ROWS = 0, 2, 4
_REWEIGHTINGS = 25
_ROUNDING = 1e-12
"""A residual this small beside the response is none."""


def central_model(fitter: "Fitter", space: ModelSpace) -> Ints:
    """A probable model's terms. The fitter is left to start near that model's highest mode."""
    terms = fitter.climb(space)
    for _ in range(_MOST_JUMPS):
        if (larger := _jump(fitter, terms, space)) is None:
            break
        terms = fitter.climb(space, larger)
    _refuse_perfect_fit(fitter, terms)
    return terms


def _refuse_perfect_fit(fitter: "Fitter", terms: Ints) -> None:
    fitter.fit(terms)
    rows, bench = fitter.rows, fitter.scorer.bench
    gaps = np.abs(rows.y - bench.predictor[: len(rows.y)])
    exact = np.count_nonzero(gaps <= _ROUNDING * np.median(np.abs(rows.y)))
    if 2 * exact > len(gaps):
        names = listed(fitter.design.terms.candidates[term] for term in terms) or "the forced terms"
        raise ValueError(
            f"{exact:,} of {len(gaps):,} rows are fitted perfectly by {names}, which leaves no "
            "noise to weigh models against. Leave out any column that the response is computed from"
        )


def _jump(fitter: "Fitter", terms: Ints, space: ModelSpace) -> Ints | None:
    """If another start gives the models near `terms` more mass, take it and return their best."""
    fitter.fit(terms)
    rows, kept, known = fitter.rows, fitter.scorer, fitter.design.terms
    eta = kept.bench.predictor[: len(rows.y)].copy()
    logs = kept.bench.point[: kept.regression.response.shapes].copy()
    units = np.exp(logs[0] / 2) / np.sqrt(rows.weights_or_ones())
    standard = (rows.y - eta) / units
    for columns, used in chain(_suspects(fitter, standard), _subsets(fitter, terms)):
        tried = np.isin(np.arange(len(known.names)), known.term_of_column[columns])
        X = _with_intercept(rows.X[:, tried[known.term_of_column]]) / units[:, None]
        moved = X @ _least_deviations(X[used], standard[used])
        if np.abs(moved).max() < _LEAST_MOVE:
            continue
        models = _near(terms, np.flatnonzero(tried[~known.forced]))
        before = _log_posteriors(fitter, models, space)
        narrowing = np.clip(np.median(np.abs(standard - moved)) / ndtri(0.75), _NARROWEST, 1)
        fitter.start_at(eta + moved * units, np.append(logs[0] + 2 * np.log(narrowing), logs[1:]))
        after = _log_posteriors(fitter, models, space)
        if np.logaddexp.reduce(after) > np.logaddexp.reduce(before) + _LEAST_GAIN:
            return models[after.argmax()]
        fitter.scorer = kept
    return None


def _near(terms: Ints, tried: Ints) -> list[Ints]:
    """The model, the model with all `tried` terms, and the model with each of them flipped."""
    return [terms, np.union1d(terms, tried), *(np.setxor1d(terms, [term]) for term in tried)]


def _log_posteriors(fitter: "Fitter", models: list[Ints], space: ModelSpace) -> Floats:
    return np.array([fitter.rough_log_posterior(terms, space) for terms in models])


def _with_intercept(X: Floats) -> Floats:
    return np.column_stack([np.ones(len(X)), X - np.median(X, axis=0)])


def _subsets(fitter: "Fitter", terms: Ints) -> Iterator[tuple[Ints, Flags]]:
    """In a small sample, all columns or else the model's, each time with some of the rows."""
    X, known = fitter.rows.X, fitter.design.terms
    inside = known.in_model(np.isin(np.arange(len(known.candidates)), terms).astype(np.int8))
    columns = np.flatnonzero(inside | (_ROWS_A_COLUMN * X.shape[1] <= len(X)))
    if len(X) > _SMALL_SAMPLE or not len(columns):
        return
    basis = np.linalg.qr(_with_intercept(X[:, columns]))[0]
    by_leverage = np.argsort(np.argsort(-np.vecdot(basis, basis)))
    for dropped in _DROPPED_ROWS:
        yield columns, by_leverage >= dropped
    rng = np.random.default_rng(0)
    for _ in range(_RANDOM_HALVES if len(X) <= _TINY_SAMPLE else 0):
        yield columns, rng.permutation(len(X)) < (len(X) + len(columns) + 1) // 2


def _suspects(fitter: "Fitter", standard: Floats) -> Iterator[tuple[Ints, Flags]]:
    """Columns to fit again, each with the rows to use."""
    X, at = fitter.rows.X, sampled_rows(len(standard))
    outlying = np.abs(standard) > _OUTLYING
    if outlying.any():
        seen = np.union1d(at, np.flatnonzero(outlying)[sampled_rows(int(outlying.sum()))])
        for column in _correlated(X[seen].T, (np.sign(standard) * outlying)[seen]):
            yield np.array([column]), np.ones(len(X), bool)
    middle = np.median(X[at], axis=0)
    reach = _FAR * np.median(np.abs(X[at] - middle), axis=0)
    furthest = np.maximum(X.max(axis=0) - middle, middle - X.min(axis=0))
    far = np.flatnonzero((reach > 0) & (furthest > reach))
    gaps = X[np.ix_(at, far)] - middle[far]
    near = np.where(np.abs(gaps) > reach[far], 0, gaps)
    for column in far[_correlated(near.T, standard[at].clip(-2, 2))]:
        yield np.array([column]), np.abs(X[:, column] - middle[column]) <= reach[column]


def _correlated(columns: Floats, values: Floats) -> Ints:
    """Those of (column, row) that go with the values, the closest first."""
    vectors = np.vstack([columns, values])
    vectors = unit_rows(vectors - vectors.mean(axis=1, keepdims=True))[0]
    z = np.abs(vectors[:-1] @ vectors[-1]) * np.sqrt(len(values))
    closest = np.argsort(-z, kind="stable")[:_TRIED_TERMS]
    return closest[z[closest] > _TELLING]


def _least_deviations(X: Floats, y: Floats) -> Floats:
    """By reweighted least squares. Residuals under 1 count by their squares, as in Huber's loss."""
    columns, lengths = unit_rows(X.T)
    weights = np.ones(len(y))
    for _ in range(_REWEIGHTINGS):
        weighted = columns * weights
        slopes = np.linalg.lstsq(weighted @ columns.T, weighted @ y)[0]
        weights = 1 / np.abs(y - slopes @ columns).clip(min=1)
    return slopes / lengths
