"""Whether the hazards are proportional: Grambsch and Therneau's (1994) score test, by column.

Columns outside the best model are tested too, as an effect that changes its sign averages to none.
"""

import numpy as np
from scipy.special import ndtr

from gpm.basics.arrays import Flags, Floats
from gpm.basics.messages import listed
from gpm.basics.objections import Objection
from gpm.data.design import Design
from gpm.families.cox.risk_sets import RiskSets, events_of, written_names

_LEVEL = 0.01
"""Of each of two tests, of the probable columns and of the others, by Bonferroni's correction."""
_LEAST_CHANGE = 0.15
"""Of the log hazard ratio for one sd, from the earlier half of the events to the later. For two
equal groups it is a factor of 1.35 in the hazard ratio."""
_BLOCK_CELLS = 2**20


def unproportional_hazards(
    design: Design, sets: RiskSets, eta: Floats, probable: Flags
) -> list[Objection]:
    rows, X, risks = sets.rows, sets.rows.X, sets.risks(eta)
    step = max(_BLOCK_CELLS // max(len(X), len(sets.tie)), 1)
    blocks = [X[:, start : start + step].T for start in range(0, X.shape[1], step)]
    z, change = np.hstack([_drift(sets, risks, block) for block in blocks])
    rivals = np.where(probable, probable.sum(), (~probable).sum())
    found = np.flatnonzero((2 * ndtr(-abs(z)) * rivals < _LEVEL) & (abs(change) > _LEAST_CHANGE))
    if not len(found):
        return []
    found = found[np.argsort(-abs(z[found]))]
    names, worst = [design.terms.columns[column] for column in found], found[0]
    middle = np.median(rows.y[events_of(rows) == 1])
    (time, status), code = written_names(design), (design.outcomes or ("0", "1"))[1]
    text = (
        f"The hazards are not proportional in {listed(names)}: the hazard ratio of {names[0]!r} "
        f"{'rises' if z[worst] > 0 else 'falls'} with time (z = {z[worst]:.1f}). The result "
        "averages over the follow-up, which can hide a term and bends the survival curves. Fit "
        f"the early events alone, as in Surv({time}, ({status} == {code}) & "
        f"({time} <= {middle:g})), and then the rows that outlast that time."
    )
    return [Objection("proportional hazards", text)]


def _drift(sets: RiskSets, risks: Floats, columns: Floats) -> Floats:
    """For each of (column, row), the z of a trend in its effect, and the size of that trend.

    Time is measured by the share of the events that have passed. It is centred for each column, so
    that the trend is uncorrelated with the column's own coefficient.
    """
    columns, at_risk = columns - columns[:, :1], sets.sums(risks)
    means = sets.sums(risks * columns) / at_risk
    variances = (sets.sums(risks * columns**2) / at_risk - means**2).clip(min=0)
    counts, information = sets.by_tie(sets.weights), sets.by_tie(sets.weights * variances)
    passed = 1 - (np.cumsum(counts) - counts / 2) / counts.sum()
    events = np.flatnonzero(events_of(sets.rows))
    tie = np.repeat(np.arange(len(counts)), sets.end - sets.first)
    weights = sets.rows.weights_or_ones()
    residuals = columns[:, events] - (sets.by_tie(sets.weights * means) / counts)[:, tie]
    with np.errstate(divide="ignore", invalid="ignore"):
        total = information.sum(axis=1)
        time = passed - (information @ passed / total)[:, None]
        scores, expected = residuals * time[:, tie], np.vecdot(information, time**2)
        slope = scores @ weights[events]
        # The residuals' own variance is the larger where a few rows, as of a rare level, decide.
        z = slope / np.sqrt(np.maximum(expected, scores**2 @ weights[events]))
        return np.nan_to_num([z, slope / expected / 2 * np.sqrt(total / counts.sum())])
