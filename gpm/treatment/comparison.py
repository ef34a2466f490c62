"""How the estimates of forced terms move on the way from a selected model to the full one.

With the columns made orthonormal in the order of their entry, column i takes a_i b_i off the
estimates and adds σ² a_i a_i' to their variance. Here b_i is its product with the response, and a_i
its coefficients on the forced columns. If the selected model lacks nothing, then each later b_i is
N(0, σ²), which gives the test of Hausman (1978). Beyond normal errors, all this is applied to the
least-squares problem that stands in for the likelihood near its peak.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from gpm.basics.arrays import Flags, Floats, Ints
from gpm.data.singular import NEGLIGIBLE
from gpm.data.statistics import Statistics
from gpm.specification import Specification

_LEAST_FREEDOM = 10
"""A full model that leaves fewer degrees of freedom is no standard to judge by."""
_MOST_COLUMNS = 1000


@dataclass(frozen=True, eq=False)
class Comparison:
    """Of some forced columns. Figures in standard errors are for the contrast that moves most."""

    added: Ints
    """The candidates that the selected model lacks, the closest to the forced columns first."""
    is_full: bool
    """If not, the full model is too large, and only clear correlates have been added."""
    closeness: Floats
    """For each candidate, the square of its largest t statistic for the forced columns."""
    estimates: Floats
    """In the full model, as is their `covariance`."""
    covariance: Floats
    effects: Floats
    """(added columns, forced columns): the a_i, times σ."""
    scores: Floats
    """The b_i, over σ."""
    starts: Ints
    """Where each added term begins among those two."""
    freedom: int

    def shifts(self) -> Floats:
        """In standard errors, after 0, 1, … of the terms are added: the gap to the full model."""
        moves = self._standardised() * self.scores[:, None]
        return np.linalg.norm(self._still_to_come(moves), axis=1)

    def variance_shares(self) -> Floats:
        """Likewise, the share of the full model's variance that is due to the other terms."""
        return self._still_to_come(self._standardised() ** 2).mean(axis=1)

    def p_value(self, columns: Ints | slice = slice(None)) -> float:
        """Of the gap between the selected model and the full one, in some forced columns."""
        directions, lengths, _ = np.linalg.svd(self._standardised(columns), full_matrices=False)
        along = self.scores @ directions[:, lengths > NEGLIGIBLE]
        return float(fdtrc(len(along), self.freedom, np.mean(along**2))) if len(along) else 1.0

    def _standardised(self, columns: Ints | slice = slice(None)) -> Floats:
        root = np.linalg.cholesky(self.covariance[columns][:, columns])
        return np.linalg.solve(root, self.effects[:, columns].T).T

    def _still_to_come(self, parts: Floats) -> Floats:
        sums = np.zeros((len(parts) + 1, parts.shape[1]))
        sums[:-1] = np.cumsum(parts[::-1], axis=0)[::-1]
        return sums[self.starts]


def compare(
    model: Specification, statistics: Statistics, watched: Flags, selected: Flags
) -> Comparison | None:
    """Follow the `watched` forced terms as other candidates are added to the `selected` ones.

    Terms made from the watched ones are not added, as they change what a coefficient means. None
    means that there is nothing to add.
    """
    design = model.design
    places = design.terms.places_among_forced(watched)
    eligible = ~design.terms.made_from(watched)[~design.terms.forced]
    freedom = model.family.largest_model(design).freedom
    spread = np.linalg.inv(statistics.forced_factor)[places]
    slopes = statistics.columns_on_forced[places] / statistics.column_scales
    whitened = np.linalg.solve(np.linalg.qr(spread.T, mode="r").T, slopes)
    squares = freedom * np.vecdot(whitened.T, whitened.T) * statistics.columns.any(axis=1)
    closeness, widths = np.maximum.reduceat(squares, statistics.starts[:-1]), statistics.widths

    first, others = np.flatnonzero(selected), np.flatnonzero(eligible & ~selected)
    others = others[np.argsort(-closeness[others], kind="stable")]
    sizes = widths[first].sum() + np.cumsum(widths[others])
    is_full = bool(np.all(sizes <= min(freedom - _LEAST_FREEDOM, _MOST_COLUMNS)))
    if not is_full:
        by_chance = len(places) - 1 + 2 * math.log(len(others))
        others = others[
            (closeness[others] > by_chance) & (sizes <= min(freedom / 2, _MOST_COLUMNS))
        ]
    terms, columns, triangle = independent(statistics, np.append(first, others))
    added, count = terms[~selected[terms]], len(columns)
    left = statistics.freedom - count
    residual = np.linalg.norm(triangle[count:, count])
    if not len(added) or left < 1 or residual <= NEGLIGIBLE**2:
        return None

    noise, known = residual / math.sqrt(left), count - widths[added].sum()
    sigma = noise * statistics.response_scale
    effects = sigma * np.linalg.solve(triangle[:count, :count].T, slopes[:, columns].T)
    scores = triangle[:count, count] / noise
    return Comparison(
        added=added,
        is_full=is_full,
        closeness=closeness,
        estimates=statistics.response_on_forced[places] - scores @ effects,
        covariance=(sigma * spread) @ (sigma * spread).T + effects.T @ effects,
        effects=effects[known:],
        scores=scores[known:],
        starts=np.append(0, np.cumsum(widths[added])),
        freedom=left,
    )


def independent(statistics: Statistics, terms: Ints) -> tuple[Ints, Ints, Floats]:
    """Those candidates that do not depend on earlier ones, and their columns.

    Last comes the R of a QR factorisation of these columns and the response.
    """
    live = np.logical_and.reduceat(statistics.columns.any(axis=1), statistics.starts[:-1])
    terms = terms[live[terms]]
    while True:
        widths = statistics.widths[terms]
        owners = np.repeat(np.arange(len(terms)), widths)
        columns = np.arange(len(owners)) + (statistics.starts[terms + 1] - widths.cumsum())[owners]
        vectors = np.vstack([statistics.columns[columns], statistics.response])
        triangle = np.linalg.qr(vectors.T, mode="r")
        lengths = np.append(np.abs(triangle.diagonal()), np.zeros(len(columns)))[: len(columns)]
        if np.all(lengths > NEGLIGIBLE):
            return terms, columns, triangle
        # After a dependent column the factorisation takes an arbitrary turn, so only it is certain.
        terms = np.delete(terms, owners[np.argmax(lengths <= NEGLIGIBLE)])
