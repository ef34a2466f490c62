"""Summary statistics as the user gives them, checked one by one and matched by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpm.basics import validate
from gpm.basics.arrays import Flags, Floats
from gpm.basics.messages import listed
from gpm.data import limits
from gpm.data.columns import refuse_repeated

_SINGLE_PRECISION = 1e-6
"""An entry may be this far from what it should be, as after six digits were printed."""


@dataclass(frozen=True, eq=False)
class Summary:
    names: np.ndarray
    marginal: Floats
    """Each column's correlation with the response."""
    correlation: Floats
    n: int

    @cached_property
    def scores(self) -> Floats:
        """Roughly N(Rb, R), where R is `correlation` and b is √n times the standardised slopes."""
        return self.marginal * np.sqrt(self.n - 1)

    @cached_property
    def rounding(self) -> float:
        """The last place of `correlation`, if it seems to have been printed with 2 to 5."""
        for places in range(2, 6):
            if np.abs(self.correlation - self.correlation.round(places)).max() < 1e-7:
                return 10.0**-places
        return _SINGLE_PRECISION


def read_summary(z: Any, correlation: Any, n: int, names: Sequence[str] | None) -> Summary:
    n = validate.count("n", n, least=3)
    if len(shape := np.shape(z)) != 1 or not shape[0]:
        raise ValueError(f"z must hold one statistic for each column; got shape {shape}")
    p = shape[0]
    if np.shape(correlation) != (p, p):
        raise ValueError(
            f"correlation must have a row and a column for each of the {p:,} statistics in z; "
            f"got shape {np.shape(correlation)}"
        )
    limits.refuse_over(limits.MOST_CELLS, p * p, f"correlations (of {p:,} columns)")
    own, correlation = _matched(z, correlation)
    labels = np.array(own if names is None else [str(name) for name in names], dtype=object)
    if len(labels) != p:
        raise ValueError(f"names has {len(labels):,} entries, but z has {p:,}")
    refuse_repeated(labels.tolist())
    t, matrix = _numbers("z", z), _numbers("correlation", correlation)
    _refuse(labels, ~np.isfinite(t), "z is missing or infinite for")
    return Summary(labels, t / np.hypot(t, np.sqrt(n - 2)), _checked_matrix(labels, matrix), n)


def _matched(z: Any, correlation: Any) -> tuple[list[str], Any]:
    """The labels that came with either, and the correlations in the order of z."""
    of_z = _labels(z.index) if isinstance(z, pd.Series) else None
    of_rows = of_columns = None
    if isinstance(correlation, pd.DataFrame):
        of_rows, of_columns = _labels(correlation.index), _labels(correlation.columns)
    labels = of_z or of_columns or of_rows or [f"x{j + 1}" for j in range(len(z))]
    if (of_columns := of_columns or of_rows) is None:
        return labels, correlation
    places = []
    for given in of_rows or of_columns, of_columns:
        refuse_repeated(given)
        if unmatched := sorted(set(given) ^ set(labels)):
            raise ValueError(
                f"z and the rows and columns of correlation must have the same labels, "
                f"but differ in {listed(unmatched)}"
            )
        places.append(pd.Index(given).get_indexer(labels))
    return labels, correlation.iloc[places[0], places[1]]


def _labels(index: pd.Index) -> list[str] | None:
    """Whole numbers are pandas' own row numbers, and name nothing."""
    return None if index.dtype.kind in "iu" else [str(label) for label in index]


def _numbers(name: str, values: Any) -> Floats:
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def _checked_matrix(labels: np.ndarray, matrix: Floats) -> Floats:
    gaps = (~np.isfinite(matrix)).sum(axis=1)
    _refuse(labels, gaps >= max(gaps.max(), 1), "correlation is missing or infinite for")
    _refuse(
        labels,
        np.abs(matrix.diagonal() - 1) > _SINGLE_PRECISION,
        "correlation must be 1 on its diagonal, as covariances are not; it is not for",
    )
    for fault, text in (
        (np.abs(matrix) - 1, "lies outside -1 to 1 for"),
        (np.abs(matrix - matrix.T), "is not symmetric in"),
    ):
        _refuse(labels, fault.max(axis=1) > _SINGLE_PRECISION, f"correlation {text}")
    matrix = np.clip((matrix + matrix.T) / 2, -1, 1)
    np.fill_diagonal(matrix, 1)
    return matrix


def _refuse(labels: np.ndarray, wrong: Flags, text: str) -> None:
    if wrong.any():
        raise ValueError(f"{text} {listed(labels[wrong])}")
