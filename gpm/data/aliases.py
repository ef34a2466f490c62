"""Dropping the columns of an interaction that the data cannot tell apart, as with an empty cell.

Only a column that adds nothing to any model that may hold its term is dropped, so each model keeps
its column space, whichever reference levels were chosen.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import orth, pinv, qr

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.data.statistics import DEPENDENT, NEGLIGIBLE, Moments, lengths_of
from gpm.data.terms import Terms


@dataclass(frozen=True, eq=False)
class Alias:
    """In the training rows, X[:, dropped] = intercepts + X[:, sources] @ slopes."""

    term: str
    dropped: Ints
    sources: Ints
    intercepts: Floats
    slopes: Floats
    scales: Floats
    """The sizes of the numbers that cancel in `intercepts`, for judging rounding errors."""

    def broken(self, X: Floats) -> Flags:
        """The rows in which that does not hold."""
        sources = X[:, self.sources]
        gaps = X[:, self.dropped] - self.intercepts - sources @ self.slopes
        sizes = self.scales + np.abs(sources) @ np.abs(self.slopes)
        return (np.abs(gaps) > NEGLIGIBLE * sizes).any(axis=1)


def find_aliases(
    moments: Moments, terms: Terms, interactions: Sequence[int], strong_heredity: bool
) -> list[Alias]:
    starts = np.append(0, np.cumsum(terms.widths))
    found = []
    for term in interactions:
        if terms.widths[term] > 1:
            owners = [*(terms.ancestors(term) if strong_heredity else ()), term]
            places = np.concatenate([np.arange(starts[one], starts[one + 1]) for one in owners])
            found.append(_alias(terms.names[term], moments, places, int(terms.widths[term])))
    return [alias for alias in found if alias is not None]


def _alias(term: str, moments: Moments, places: Ints, width: int) -> Alias | None:
    """The term has the last `width` of `places`. One that adds nothing at all is left whole."""
    lengths = lengths_of(moments.root[places])
    varying, drop = lengths > 0, np.arange(len(places)) >= len(places) - width
    lengths[~varying] = 1
    columns = moments.root[places].T / lengths
    candidates = np.flatnonzero(drop & varying)
    basis, own = orth(columns[:, ~drop], NEGLIGIBLE), columns[:, candidates]
    # The slope settles ties for the earlier column, where rounding would settle them by chance.
    own = (own - basis @ (basis.T @ own)) * np.linspace(1, 0.99, len(candidates))
    triangle, order = qr(own, mode="r", pivoting=True)
    rank = int((np.abs(np.diag(triangle)) > NEGLIGIBLE).sum())
    if rank in (0, width):
        return None
    drop[candidates[order[:rank]]] = False
    slopes = pinv(columns[:, ~drop], rtol=DEPENDENT) @ columns[:, drop]
    slopes *= lengths[drop] / lengths[~drop, None]
    sources, dropped = places[~drop], places[drop]
    intercepts = moments.means[dropped] - moments.means[sources] @ slopes
    scales = np.abs(moments.means[dropped]) + np.abs(moments.means[sources]) @ np.abs(slopes)
    return Alias(term, dropped, sources, intercepts, slopes, scales)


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
