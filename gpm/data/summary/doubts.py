"""Objections to figures that n rows could have given, but that other rows would explain better."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from gpm.basics.arrays import Floats, Indicators
from gpm.basics.objections import Objection
from gpm.data.statistics import Statistics
from gpm.data.summary.conflicts import Conflicts
from gpm.data.summary.inputs import Summary

_KIND = "summary statistics"
_RIDGE = 1e-6
_MOST_SIGNALS = 10
_CLEAR_MARGIN = 10.0
"""A clear signal has this much more χ² than the 2 log p of the best of p idle columns."""
_FALSE_ALARMS = 1e-4
_SMALLEST_PANEL = 50
_OWN = "If the correlations are of the very rows that gave z, say so with own_sample=True."


@dataclass(frozen=True)
class Doubts:
    signs: str | None
    most_surprising: str
    rank: int
    unexplained: float
    """The share of the response that all columns leave."""

    @classmethod
    def of(cls, summary: Summary, root: Floats) -> "Doubts | None":
        """None if the columns span the rows, as only those rows' own could fit the statistics.

        A sign that is reversed beyond doubt is an error.
        """
        if (rank := root.shape[1] - 1) >= summary.n - 2:
            return None
        least = min(np.linalg.eigvalsh(summary.correlation)[0], 0) if rank < len(root) - 1 else 0
        conflicts = Conflicts(summary, _RIDGE - 2 * least)
        if conflicts.signs_are_beyond_doubt():
            raise ValueError(f"z contradicts the correlations. {conflicts.reversed_signs()} {_OWN}")
        return cls(conflicts.reversed_signs(), conflicts.most_surprising(), rank, root[-1, -1] ** 2)

    def objections(self, statistics: Statistics, best: Indicators) -> list[Objection]:
        if self.signs:
            text = f"{self.signs} Two true effects of opposite signs can look the same. {_OWN}"
        elif ratio := self._overdispersion(statistics, best):
            text = (
                f"Beside the strongest signals, z varies {ratio:.2g} times as much as the "
                f"correlations allow, most at {self.most_surprising}. Correlations from other rows "
                "do that, and make idle terms look certain: give the number of those rows as "
                f"panel_rows=. Many true effects do it too. {_OWN}"
            )
        else:
            return []
        return [Objection(_KIND, text)]

    def _overdispersion(self, statistics: Statistics, best: Indicators) -> float | None:
        """The F ratio of all columns beyond the clear signals, if a panel could cause it.

        A signal is clear if it stands out from what the other columns explain. A panel of m rows
        makes the ratio about (m + S)/(m − p), for p columns and signals of χ² = S.
        """
        free, freedom = self.rank - (statistics.k0 - 1), statistics.n - 1 - self.rank
        total = statistics.response_scale**2 / (statistics.n - 1)
        steps = _forward_gains(statistics.columns[best != 0], statistics.response)[: free // 2]
        if (variance := self.unexplained / freedom) <= 0 or free < 2:
            return None
        gains = np.array([0, *steps]) * total / variance
        others = free - np.arange(len(gains))
        ratios = ((total - self.unexplained) / variance - gains.cumsum()) / others
        is_clear = gains > (2 * np.log(free) + _CLEAR_MARGIN) * ratios
        signals = np.flatnonzero(is_clear).max(initial=0)
        ratio = float(ratios[signals])
        if ratio <= 1 or fdtrc(others[signals], freedom, ratio) > _FALSE_ALARMS:
            return None
        panel = (gains[: signals + 1].sum() + ratio * self.rank) / (ratio - 1)
        return ratio if panel >= _SMALLEST_PANEL else None


def _forward_gains(columns: Floats, response: Floats) -> list[float]:
    """What each of the first steps of forward selection explains. The columns are independent."""
    gains = []
    for _ in range(min(len(columns), _MOST_SIGNALS)):
        columns = columns / np.linalg.norm(columns, axis=1, keepdims=True)
        along = columns @ response
        best = np.abs(along).argmax()
        gains.append(float(along[best] ** 2))
        rest = np.delete(columns, best, axis=0)
        columns = rest - np.outer(rest @ columns[best], columns[best])
    return gains
