"""Finding the highest of the t likelihood's modes, from which every model's fit then starts.

Newton's method can settle where a small group with a large effect passes for outliers, or where a
row that is far out in one column holds that column's slope. So each term that either could be true
of is fitted again, from the least absolute deviations of the residuals on its columns.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.basics.messages import listed
from gpm.data.statistics import unit_rows
from gpm.families.gaussian.residuals import sampled_rows
from gpm.families.laplace.likelihood import weights_of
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
_OTHER_MODE = 0.5
"""Two fits of one model that end at the same mode differ by less than this in their scores."""
_HOPELESS = 10.0
"""A model this far below the central one, in log marginal likelihood, is no centre."""
_REWEIGHTINGS = 25
_ROUNDING = 1e-12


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
    """A model, with at most one term more, that the fitter now finds a higher mode of."""
    rows, central, kept = fitter.rows, fitter.fit(terms).score, fitter.scorer
    eta, shapes = kept.bench.predictor[: len(rows.y)].copy(), kept.bench.point.copy()
    units = np.exp(shapes[0] / 2) / np.sqrt(weights_of(rows))
    standard, design = (rows.y - eta) / units, fitter.design
    for column, used in _suspects(fitter, standard):
        term = design.terms.term_of_column[column]
        larger = np.union1d(terms, np.flatnonzero(np.flatnonzero(~design.terms.forced) == term))
        if (
            len(larger) > space.max_size
            or design.statistics.widths[larger].sum() > fitter.largest.k
        ):
            continue
        X = np.column_stack([np.ones(len(eta)), rows.X[:, design.terms.term_of_column == term]])
        X[:, 1:] -= np.median(X[:, 1:], axis=0)
        moved = X @ _least_deviations(X[used] / units[used, None], standard[used])
        if np.abs(moved / units).max() < _OUTLYING:
            continue
        before = fitter.fit(larger).score
        fitter.start_at(eta + moved, shapes[: kept.regression.response.shapes])
        if fitter.fit(larger).score > max(before + _OTHER_MODE, central - _HOPELESS):
            return larger
        fitter.scorer = kept
    return None


def _suspects(fitter: "Fitter", standard: Floats) -> Iterator[tuple[int, Flags]]:
    """Columns to fit again, each with the rows to use."""
    X, at = fitter.rows.X, sampled_rows(len(standard))
    outlying = np.abs(standard) > _OUTLYING
    if outlying.any():
        seen = np.union1d(at, np.flatnonzero(outlying)[sampled_rows(outlying.sum())])
        for column in _correlated(X[seen].T, (np.sign(standard) * outlying)[seen]):
            yield column, np.ones(len(X), bool)
    middle = np.median(X[at], axis=0)
    reach = _FAR * np.median(np.abs(X[at] - middle), axis=0)
    furthest = np.maximum(X.max(axis=0) - middle, middle - X.min(axis=0))
    far = np.flatnonzero((reach > 0) & (furthest > reach))
    gaps = X[np.ix_(at, far)] - middle[far]
    near = np.where(np.abs(gaps) > reach[far], 0, gaps)
    for column in far[_correlated(near.T, standard[at].clip(-2, 2))]:
        yield column, np.abs(X[:, column] - middle[column]) <= reach[column]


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
