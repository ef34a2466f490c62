"""Finding the columns that depend on others, and those that fit the response perfectly."""

import os
import warnings
from collections.abc import Sequence

import numpy as np
from scipy.linalg import qr_multiply, solve_triangular

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.basics.floors import PERFECT
from gpm.basics.messages import listed
from gpm.data.singular import NEGLIGIBLE, count_regular, is_singular
from gpm.data.statistics import Statistics
from gpm.data.terms import Terms

_GROUPS_SHOWN = 5
_COLUMNS_SHOWN = 4

type Findings = tuple[list[Ints], Ints]
"""Sets of dependent columns, and the columns that give a perfect fit, if any do."""


class SingularWarning(UserWarning):
    """Some candidate columns cannot be in one model."""


class PerfectFitError(ValueError):
    """The intercept, the forced terms and the candidate `columns` leave no noise."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = tuple(columns)


def check_rank(statistics: Statistics, terms: Terms, normal: bool = True) -> list[Ints]:
    """Warn of dependent candidate columns. Refuse a `normal` response's perfect fit.

    It returns the sets of terms that the warning is about. With more columns than degrees of
    freedom, only single columns and pairs are looked at.
    """
    labels = np.array(terms.candidate_columns, dtype=object)
    owners = statistics.term_of_column
    live = statistics.columns.any(axis=1)
    search = _pairs if live.sum() > statistics.freedom else _combinations
    places = np.flatnonzero(live)
    groups, fitting = search(statistics, places) if len(places) else ([], places)
    if normal and len(fitting):
        raise PerfectFitError(
            f"the response is fitted perfectly by {listed(labels[fitting])}, which leaves no "
            "noise to weigh models against. Leave out any column that the response is computed "
            "from",
            labels[fitting].tolist(),
        )
    findings = [
        f"{_named(labels[group].tolist(), owners[group], terms)} are linearly dependent"
        for group in groups[:_GROUPS_SHOWN]
    ]
    if len(groups) > _GROUPS_SHOWN:
        findings.append(f"so are {len(groups) - _GROUPS_SHOWN:,} more sets")
    if not live.all():
        cause = "constant or a combination of forced columns" if statistics.k0 > 1 else "constant"
        verb = "is" if (~live).sum() == 1 else "are each"
        findings.insert(0, f"{listed(labels[~live])} {verb} {cause}")
    if findings:
        warnings.warn(
            f"{'; '.join(findings)}. Models that hold such columns together get probability zero",
            SingularWarning,
            skip_file_prefixes=(os.path.dirname(os.path.dirname(__file__)) + os.sep,),
            stacklevel=2,
        )
    return [np.unique(owners[group]) for group in (*groups, *np.flatnonzero(~live))]


def _named(columns: Sequence[str], owners: Ints, terms: Terms) -> str:
    """A factor's many columns must not crowd out the term that they depend on."""
    if len(columns) <= _COLUMNS_SHOWN or len(np.unique(owners)) == len(owners):
        return listed(columns)
    return f"columns of {listed(terms.candidates[term] for term in np.unique(owners))}"


def _combinations(statistics: Statistics, live: Ints) -> Findings:
    columns, response = statistics.columns[live].T, statistics.response
    along, triangle, order = qr_multiply(columns, response, pivoting=True)
    rank = count_regular(triangle)
    basis, dependent = order[:rank], order[rank:]
    targets = np.column_stack([triangle[:rank, rank:], along[:rank]])
    *slopes, fit = solve_triangular(triangle[:rank, :rank], targets).T
    left = np.linalg.norm(triangle[rank:, rank:], axis=0)
    groups = [
        live[np.sort(np.append(basis[_matters(slope)], column))]
        for column, slope, length in zip(dependent, slopes, left, strict=True)
        if length <= NEGLIGIBLE or is_singular(columns.T[np.append(basis, column)])
    ]
    residual = response - columns[:, basis] @ fit
    perfect = rank < statistics.freedom and residual @ residual < PERFECT
    return sorted(groups, key=tuple), live[np.sort(basis[_matters(fit) & perfect])]


def _matters(slopes: Floats) -> Flags:
    return np.abs(slopes) > NEGLIGIBLE


def _pairs(statistics: Statistics, live: Ints) -> Findings:
    """Columns that are multiples of each other have the same projections, up to their sign."""
    columns, response = statistics.columns, statistics.response
    directions = np.random.default_rng(0).standard_normal((len(response), 4))
    keys = np.round(np.abs(columns @ directions)[live] / (NEGLIGIBLE / 10))
    _, kind, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(counts[kind] > 1)
    repeated = repeated[np.argsort(kind[repeated], kind="stable")]
    groups = np.split(live[repeated], np.cumsum(counts[counts > 1]))[:-1]
    along = columns @ response
    closest = np.abs(along).argmax(keepdims=True)
    residual = response - along[closest] @ columns[closest]
    perfect = statistics.freedom > 1 and residual @ residual < PERFECT
    return sorted(groups, key=tuple), closest[: int(perfect)]
