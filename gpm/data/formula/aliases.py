"""Dropping the columns of an interaction that the data cannot tell apart, as with an empty cell.

Only a column that adds nothing to any model that may hold its term is dropped, so each model keeps
its column space, whichever reference levels were chosen.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import orth, qr

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.data.singular import NEGLIGIBLE
from gpm.data.statistics import Moments, unit_rows
from gpm.data.terms import Terms


@dataclass(frozen=True, eq=False)
class Alias:
    """In the training rows, X[:, dropped] = fit[0] + X[:, sources] @ fit[1:]."""

    term: str
    dropped: Ints
    sources: Ints
    fit: Floats
    scales: Floats
    """The sizes of the numbers that cancel in the intercepts, for judging rounding errors."""

    def broken(self, X: Floats) -> Flags:
        """The rows in which that does not hold."""
        gaps = X[:, self.dropped] - self.fit[0] - X[:, self.sources] @ self.fit[1:]
        sizes = self.scales + np.abs(X[:, self.sources]) @ np.abs(self.fit[1:])
        return (np.abs(gaps) > NEGLIGIBLE * sizes).any(axis=1)


def alias_of(term: int, terms: Terms, moments: Moments, strong_heredity: bool) -> Alias | None:
    """None if the term needs all of its columns. One that adds nothing at all is left whole."""
    if (width := terms.widths[term]) == 1:
        return None
    places = terms.columns_of([*(terms.ancestors(term) if strong_heredity else ()), term])
    columns = unit_rows(moments.root[places])[0].T
    drop = terms.term_of_column[places] == term
    candidates = np.flatnonzero(drop & columns.any(axis=0))
    basis, own = orth(columns[:, ~drop], NEGLIGIBLE), columns[:, candidates]
    # The slope settles ties for the earlier column, where rounding would settle them by chance.
    own = (own - basis @ (basis.T @ own)) * np.linspace(1, 0.99, len(candidates))
    triangle, order = qr(own, mode="r", pivoting=True)
    rank = int((np.abs(np.diag(triangle)) > NEGLIGIBLE).sum())
    if rank in (0, width):
        return None
    drop[candidates[order[:rank]]] = False
    sources, dropped = places[~drop], places[drop]
    fit = moments.regression(dropped, sources)
    scales = np.abs(moments.means[dropped]) + np.abs(moments.means[sources]) @ np.abs(fit[1:])
    return Alias(terms.names[term], dropped, sources, fit, scales)


def without_columns(moments: Moments, terms: Terms, dropped: Ints) -> tuple[Moments, Terms]:
    means, root = np.delete(moments.means, dropped), np.delete(moments.root, dropped, axis=0)
    columns = tuple(np.delete(np.array(terms.columns, dtype=object), dropped))
    widths = np.bincount(np.delete(terms.term_of_column, dropped))
    moments = replace(moments, means=means, root=root).compressed()
    return moments, replace(terms, columns=columns, widths=widths)


def encode_estimable(
    encode: Callable[[Any], Floats], aliases: Sequence[Alias], data: Any
) -> Floats:
    """Encode new rows without the dropped columns. A row that needs one has no prediction."""
    X = encode(data)
    for alias in aliases:
        if (broken := alias.broken(X)).any():
            rows = data.index if isinstance(data, pd.DataFrame) else range(len(X))
            raise ValueError(
                f"the training data says nothing about {alias.term!r} in row "
                f"{rows[int(broken.argmax())]}: it has no rows, or too few, with those levels. "
                "Leave out that row or that term"
            )
    return np.delete(X, np.concatenate([alias.dropped for alias in aliases]), axis=1)
