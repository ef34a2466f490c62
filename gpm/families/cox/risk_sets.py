"""Who is at risk at each event, by Efron's rule for tied times."""

import re
from dataclasses import dataclass, replace

import numpy as np

from gpm.basics.arrays import Floats, Ints
from gpm.data.design import Design, Rows
from gpm.families.laplace.kernels.cox import WIDEST_RANGE
from gpm.families.laplace.kernels.records import Deaths
from gpm.families.laplace.response import padded

_MOST_STEPS_A_ROW = 64
"""A row that stands for more events than this leaves its risk set in so many equal steps."""


def events_of(rows: Rows) -> Floats:
    assert rows.event is not None
    return rows.event


def written_names(design: Design) -> tuple[str, str]:
    """The time and the status, for advice that can be typed."""
    plain = re.fullmatch(r"Surv\(\s*(\w+)\s*,\s*(\w+)\s*\)", design.response)
    return (plain[1], plain[2]) if plain else ("time", "status")


def arranged(rows: Rows) -> Rows:
    """From the latest time to the earliest, with the events last among equal times.

    Rows that are censored before the first event are in no risk set, and are left out.
    """
    order = np.lexsort((events_of(rows), -rows.y))
    return rows.taken(order[: np.flatnonzero(events_of(rows)[order])[-1] + 1])


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Over `arranged` rows. The events at one time are a *tie*, also if there is only one.

    A tie leaves the risk set in *steps*, one for each event. Arrays of rows, ties and steps all go
    from the latest time to the earliest, along their last axis.
    """

    rows: Rows
    first: Ints
    """Each tie's first row."""
    end: Ints
    """One past its last."""
    tie: Ints
    """Each step's."""
    gone: Floats
    """The share of that tie which has left the risk set before the step."""
    weights: Floats
    """The events that a step stands for."""

    @classmethod
    def of(cls, rows: Rows) -> "RiskSets":
        """Whole weights give what repeated rows would. Others are treated as in R's coxph."""
        events, weights = np.flatnonzero(events_of(rows)), rows.weights_or_ones()
        starts = np.flatnonzero(np.diff(rows.y[events], prepend=np.inf))
        members = np.diff(starts, append=len(events))
        totals = np.add.reduceat(weights[events], starts)
        counts = members if (weights % 1).any() else totals
        steps = np.minimum(counts, _MOST_STEPS_A_ROW * members).astype(np.int64)
        tie = np.repeat(np.arange(len(starts)), steps)
        step = np.arange(len(tie)) - (np.cumsum(steps) - steps)[tie]
        gone = (step + 0.5) / steps[tie] - 0.5 / counts[tie]
        return cls(rows, events[starts], events[starts] + members, tie, gone, (totals / steps)[tie])

    @property
    def times(self) -> Floats:
        return self.rows.y[self.first]

    def packed(self) -> Deaths:
        """The steps that fill the last vector repeat the last one, with a weight of zero."""
        weights = padded(self.weights)
        step = np.arange(len(weights)).clip(max=len(self.tie) - 1)
        return Deaths(
            self.first[self.tie[step]], self.end[self.tie[step]], self.gone[step], weights
        )

    def risks(self, eta: Floats) -> Floats:
        """Each row's weight times its hazard, relative to the highest and never zero."""
        return self.rows.weights_or_ones() * np.exp((eta - eta.max()).clip(min=-WIDEST_RANGE))

    def sums(self, values: Floats) -> Floats:
        """The sum of the rows' values over each step's risk set."""
        running = np.concatenate([np.zeros_like(values[..., :1]), values], axis=-1).cumsum(axis=-1)
        without, within = running[..., self.first[self.tie]], running[..., self.end[self.tie]]
        return within + self.gone * (without - within)

    def by_tie(self, values: Floats) -> Floats:
        """The sum of the steps' values."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.tie, prepend=-1)), axis=-1)

    def log_hazards(self, eta: Floats, events: Floats) -> Floats:
        """The log cumulative hazard at η = 0, from the earliest tie on, for `events` by step."""
        running = np.logaddexp.accumulate(eta + np.log(self.rows.weights_or_ones()), axis=-1)
        first, within = self.first[self.tie], running[..., self.end[self.tie] - 1]
        others = np.exp(np.where(first > 0, running[..., first - 1], -np.inf) - within)
        with np.errstate(divide="ignore"):
            added = np.log(events / (1 - self.gone * (1 - others))) - within
        summed = np.logaddexp.accumulate(added[..., ::-1], axis=-1)
        return summed[..., np.flatnonzero(np.diff(self.tie[::-1], append=-1))]

    def draw_log_hazards(self, eta: Floats, rng: np.random.Generator) -> Floats:
        """For η as (draw, row), from a gamma process of no prior weight (Kalbfleisch 1978)."""
        return self.log_hazards(eta, rng.standard_gamma(self.weights, (len(eta), len(self.tie))))


def with_near_ties_joined(rows: Rows) -> Rows:
    """Times that differ by rounding alone, as 0.1 + 0.2 and 0.3 do, become equal."""
    times, place = np.unique(rows.y, return_inverse=True)
    apart = np.diff(times, prepend=-np.inf) > 1e-12 * times
    return rows if apart.all() else replace(rows, y=times[apart][np.cumsum(apart) - 1][place])
