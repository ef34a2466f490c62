"""What is known of a set of models, in a form that merges."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpm.basics.arrays import Floats, Indicators, Ints
from gpm.basics.messages import listed
from gpm.data.terms import Terms
from gpm.problem import Figures

_PANEL_DRAWS = 1500
LISTED_CELLS = 4_000_000
"""The most models × terms in a list that the user did not ask for."""


def panel_size(n_terms: int) -> int:
    return min(_PANEL_DRAWS, LISTED_CELLS // n_terms)


@dataclass(frozen=True, eq=False)
class Enumeration:
    """The exact posterior over models."""

    figures: Figures
    gamma: Indicators
    """(draw, term): independent draws, in random order."""
    log_total: float
    """The log of the summed prior weights times Bayes factors."""
    error_bound: float
    """The skipped models hold at most this much posterior probability."""
    models_scored: int
    panel: Indicators
    """More independent draws, which no seed changes. Empty where each model takes a fit."""
    leading: tuple[Indicators, Floats] | None = None
    """The best models and their probabilities, as many as are worth summing over."""

    def split(self, top: int, leading: int) -> "Enumeration":
        """With the one long list of best models cut to these two lengths."""
        gamma, probability = self.figures.top_gamma, self.figures.top_probability
        figures = replace(
            self.figures, top_gamma=gamma[:top].copy(), top_probability=probability[:top]
        )
        return replace(self, figures=figures, leading=(gamma[:leading], probability[:leading]))


class Ranking(NamedTuple):
    """Models as lists of terms padded with −1, by rising key."""

    keys: Floats
    models: np.ndarray

    def merged(self, later: "Ranking", most: int) -> "Ranking":
        if not len(later.keys):
            return self
        keys = np.concatenate([self.keys, later.keys])
        kept = np.argsort(keys, kind="stable")[:most]
        return Ranking(keys[kept], np.concatenate([self.models, later.models])[kept])

    def bar(self, most: int) -> float:
        """The key that a later model must be below to be among the first `most`."""
        return float(self.keys[-1]) if 0 < most == len(self.keys) else np.inf

    def indicators(self, order: Ints) -> Indicators:
        gamma = np.zeros((len(self.keys), len(order) + 1), dtype=np.int8)
        np.put_along_axis(gamma, self.models, 1, axis=1)  # The padding lands in a spare column.
        return gamma.take(np.argsort(order), axis=1)


_NO_PANEL = Ranking(np.empty(0), np.empty((0, 0), dtype=np.int32))


@dataclass(frozen=True, eq=False)
class Tally:
    """Masses are in units of exp(shift), and terms are in the order of the walk."""

    shift: float
    inclusion: Floats
    exclusion: Floats
    sizes: Floats
    top: Ranking
    draws: Ranking
    models: int
    panel: Ranking = _NO_PANEL

    @classmethod
    def empty(cls, n_terms: int, max_size: int) -> "Tally":
        nothing = Ranking(np.empty(0), np.empty((0, max_size), dtype=np.int32))
        zeros = np.zeros(n_terms)
        return cls(-np.inf, zeros, zeros, np.zeros(max_size + 1), nothing, nothing, 0, nothing)

    @property
    def log_total(self) -> float:
        return self.shift + float(np.log(self.sizes.sum())) if self.models else -np.inf

    def merged(self, later: "Tally", top: int, n_draws: int) -> "Tally":
        if not later.models:
            return self
        shift = max(self.shift, later.shift)
        mine, theirs = np.exp(self.shift - shift), np.exp(later.shift - shift)
        return Tally(
            shift,
            mine * self.inclusion + theirs * later.inclusion,
            mine * self.exclusion + theirs * later.exclusion,
            mine * self.sizes + theirs * later.sizes,
            self.top.merged(later.top, top),
            self.draws.merged(later.draws, n_draws),
            self.models + later.models,
            self.panel.merged(later.panel, panel_size(len(self.inclusion))),
        )

    def finished(self, order: Ints, log_skipped: float) -> Enumeration:
        if not self.models:
            raise nothing_allowed()
        back, mass, log_total = np.argsort(order), self.inclusion + self.exclusion, self.log_total
        figures = Figures(
            inclusion=(self.inclusion / mass)[back],
            exclusion=(self.exclusion / mass)[back],
            mcse=np.zeros(len(order)),
            size_probability=self.sizes / self.sizes.sum(),
            top_gamma=self.top.indicators(order),
            top_probability=np.minimum(np.exp(-self.top.keys - self.shift) / self.sizes.sum(), 1),
        )
        bound = float(np.exp(log_skipped - np.logaddexp(log_skipped, log_total)))
        draws, panel = self.draws.indicators(order), self.panel.indicators(order)
        return Enumeration(figures, draws, log_total, bound, self.models, panel)


def nothing_allowed() -> ValueError:
    return ValueError(
        "every model that the prior allows has dependent columns, breaks heredity or leaves no "
        "residual degree of freedom"
    )


def perfect_fit(terms: Terms, candidates: Ints) -> ValueError:
    """The error for a model of these candidate terms, which leaves nothing of the response."""
    chosen = np.isin(terms.term_of_column, np.flatnonzero(~terms.forced)[candidates])
    return ValueError(
        f"the columns {listed(np.array(terms.columns)[chosen])} fit the response perfectly, so "
        "their Bayes factor would be decided by rounding. Remove what the response is made from"
    )
