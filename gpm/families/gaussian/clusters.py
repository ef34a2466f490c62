"""Whether rows that share a label also share their noise, by enough to mislead."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc

from gpm.basics.arrays import Flags, Floats, Indicators
from gpm.basics.messages import listed
from gpm.basics.objections import Objection
from gpm.data.advice import written
from gpm.data.design import Clustering, Design, Rows
from gpm.families.gaussian.problem import shrunk_fit
from gpm.families.gaussian.residuals import TINY

_LEVEL = 1e-4
_LEAST_INFLATION = 2.0
_SMOOTH = 0.5
"""A correlation between the effects of neighbouring numbers that marks them as a quantity."""


def ignored_groups(design: Design, best: Indicators) -> list[Objection]:
    """Names the grouping that does most harm, judged by the best model's least-squares fit."""
    rows, statistics = design.rows, design.statistics
    if rows is None or not design.clusterings:
        return []
    weights = rows.weights_or_ones()
    residuals = rows.less_offset() - rows.X @ shrunk_fit(statistics, design.terms, best, 1)[1]
    residuals -= np.average(residuals, weights=weights)
    residuals *= np.sqrt(weights.sum()) / statistics.response_scale
    found = correlated_rows(design, rows, residuals, weights / weights.mean(), _cure)
    return found or _crowding_factor(design, best)


def correlated_rows(
    design: Design, rows: Rows, residuals: Floats, weights: Floats, cure_for: Callable[[str], str]
) -> list[Objection]:
    """The `residuals` have a mean of 0, and the `weights`, their precisions, one of 1."""
    harms = []
    for clustering in design.clusterings:
        if correlation := _correlation(clustering, residuals, weights):
            inflations = _inflations(design, rows, clustering, weights, correlation)
            harms.append((inflations.max(), int(inflations.argmax()), correlation, clustering.name))
    if not harms or max(harms)[0] < _LEAST_INFLATION:
        return []
    inflation, column, correlation, name = max(harms)
    cure = cure_for(name)
    if name in design.terms.names and any(
        one.name == name and one.is_number for one in design.clusterings
    ):
        cure = (
            f"If {name!r} is a quantity, its effect may be curved: write C({written(name)}) or "
            f"bs({written(name)}, df=4) in its place. Otherwise: {cure}"
        )
    text = (
        f"Rows with the same {name!r} are alike: their residuals are correlated by "
        f"{correlation:.2f}. So the slope of {design.terms.columns[column]!r} looks "
        f"{np.sqrt(inflation):.1f} times as precise as it is, which can make a term. {cure}"
    )
    return [Objection("groups", text)]


def _crowding_factor(design: Design, gamma: Indicators) -> list[Objection]:
    """A chosen factor shuts out every term that is constant within its levels."""
    names, statistics = np.array(design.terms.candidates), design.statistics
    for clustering in design.clusterings:
        is_own = _is_own(names, clustering) & (statistics.widths > 1) & (gamma != 0)
        sets = [terms for terms in statistics.dependent if is_own[terms].any()]
        if rivals := sorted({int(term) for terms in sets for term in terms if not is_own[term]}):
            text = (
                f"The factor {clustering.name!r} is chosen, and so {listed(names[rivals].tolist())}"
                f" is shut out, whatever its effect. {_cure(clustering.name)}"
            )
            return [Objection("groups", text)]
    return []


def _cure(name: str) -> str:
    return f"Add (1|{written(name)}) to the formula, in place of any term {name!r}."


def _is_own(names: ArrayLike, clustering: Clustering) -> Flags:
    return np.isin(names, [clustering.name, f"C({clustering.name})"])


def _correlation(clustering: Clustering, residuals: Floats, weights: Floats) -> float:
    """That within groups, from the analysis of variance, or 0 if chance or a trend explains it."""
    sizes = np.bincount(clustering.codes, weights)
    means = np.bincount(clustering.codes, weights * residuals) / sizes
    n, count, between = len(residuals), len(sizes), sizes @ means**2
    within = max(float(weights @ residuals**2 - between) / (n - count), math.ulp(1))
    ratio = between / (count - 1) / within
    if fdtrc(count - 1, n - count, ratio) > _LEVEL:
        return 0.0
    scores = means * np.sqrt(sizes)
    if clustering.is_number and scores[1:] @ scores[:-1] > _SMOOTH * between:
        return 0.0
    typical_size = (n - sizes @ sizes / n) / (count - 1)
    return float((ratio - 1) / (ratio - 1 + typical_size))


def _inflations(
    design: Design, rows: Rows, clustering: Clustering, weights: Floats, correlation: float
) -> Floats:
    """Moulton's (1986) factor for each column: its slope's true variance over the assumed one."""
    terms, inflations = design.terms, np.ones(rows.X.shape[1])
    others = ~((_is_own(terms.names, clustering) | terms.forced) & (terms.widths > 1))
    for column in np.flatnonzero(others[terms.term_of_column]):
        x = rows.X[:, column] - rows.X[0, column]
        x -= weights @ x / len(x)
        x /= max(np.abs(x).max(), TINY)
        sums = np.bincount(clustering.codes, weights * x)
        inflations[column] += correlation * (sums @ sums / max(weights @ x**2, TINY) - 1)
    return inflations
